//! Registering engines, and taking their heartbeats.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::auth::bearer;
use super::body::Limit;
use super::extract::{DryRun, Path, Query, check_name};
use super::keyring::hash;
use super::response::{Put, Written, time};
use super::{Admin, Api, Code, Page, Paging, Problem, Result, Viewer, endpoint};
use crate::outbound;
use crate::store::{EngineRow, EngineSettings, Role, with_db_timeout};
use crate::value::Rfc3339;

const MAX_SLOTS: i32 = 1_000_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct EnginePath {
    /// The engine's name.
    #[param(example = "worker-1")]
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Registration {
    /// Where tasks are posted.
    #[schema(example = "http://127.0.0.1:9000/tasks")]
    url: String,
    /// How many tasks it takes at a time.
    #[schema(minimum = 1, maximum = 1_000_000, example = 8)]
    slots: i32,
    /// Its pool, which is `default` if none is given.
    #[schema(example = "default")]
    pool: Option<String>,
    /// `whsec_` and then 24 to 64 bytes in base64. Without it, a new engine gets one made and a known one keeps its own.
    secret: Option<String>,
    /// Sent on each call, and never shown. Without it, a known engine keeps its own; `{}` removes them.
    #[schema(example = json!({"Authorization": "Bearer …"}))]
    headers: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Engine {
    name: String,
    /// Credentials in it show as `***`, and so do its path and query to all but admins.
    url: String,
    pool: String,
    slots: i32,
    /// It has been deleted: it gets no more tasks, and goes once its open attempts have ended.
    draining: bool,
    heartbeat: Option<Heartbeat>,
    /// What its calls are signed with. Only the answer that registers it shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

/// The load that an engine last reported.
#[derive(Serialize, ToSchema)]
struct Heartbeat {
    running: i32,
    at: Rfc3339,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Load {
    /// How many tasks it is working on, from any source.
    #[schema(minimum = 0, maximum = 1_000_000, example = 3)]
    running: i32,
}

impl Engine {
    fn redacted(row: EngineRow, to: Role) -> Self {
        let EngineSettings { url, pool, slots, secret: _, headers: _ } = row.settings;
        let heartbeat = row.running.zip(row.heard_at).map(|(running, at)| Heartbeat { running, at: time(at) });
        let url = endpoint::redacted_url(&url, to);
        Self { name: row.name, url, pool, slots, draining: row.draining, heartbeat, secret: None }
    }
}

impl Api {
    async fn register(&self, by: &Admin, name: String, given: Registration, dry_run: bool) -> Result<Put<Engine>> {
        let url = endpoint::checked_url(&given.url)?;
        let pool = given.pool.unwrap_or_else(|| "default".into());
        check_name("name", &name)?;
        check_name("pool", &pool)?;
        if !(1..=MAX_SLOTS).contains(&given.slots) {
            return Err(Problem::invalid("slots", format!("an engine has 1 to {MAX_SLOTS} slots")));
        }
        let refuse_headers = |why| Problem::invalid("headers", why);
        let headers = given.headers.as_ref().map(outbound::check_headers).transpose().map_err(refuse_headers)?;
        let mut change = self.store.change_catalog().await?;
        // A draining engine counts as gone, so the answer does not depend on whether it has been removed yet.
        let known = change.engine(&name).await?.filter(|engine| !engine.draining);
        let secret = endpoint::secret(given.secret.as_deref(), known.as_ref().map(|known| &known.settings.secret))?;
        let headers = headers.or_else(|| Some(known.as_ref()?.settings.headers.clone())).unwrap_or_default();
        outbound::check_one_authorization(&url, &headers).map_err(refuse_headers)?;
        let settings = EngineSettings { url, pool, slots: given.slots, secret, headers };
        if dry_run {
            return Ok(Put::tried(known.as_ref().map(|known| &known.settings), &settings));
        }
        // Engines may register again and again; only a difference changes the catalog.
        if known.as_ref().is_none_or(|known| known.settings != settings) {
            change.put_engine(&name, &settings).await?;
            change.commit().await?;
            tracing::info!(by = %by.name(), engine = name, settings.pool, settings.slots, "registered an engine");
        }
        let secret = known.is_none().then(|| settings.secret.clone());
        let (running, heard_at) = known.map_or((None, None), |known| (known.running, known.heard_at));
        let row = EngineRow { name, settings, draining: false, running, heard_at };
        let (created, value) = (secret.is_some(), Engine { secret, ..Engine::redacted(row, by.role()) });
        Ok(Put::Written(Written { value, created }))
    }

    async fn is_secret_of(&self, name: &str, token: &str) -> Result<bool> {
        if self.runtime.catalog().engines.get(name).is_some_and(|engine| hash(&engine.secret.0) == hash(token)) {
            return Ok(true);
        }
        // Another replica may just have registered it. Only one lookup runs at a time, so that
        // wrong secrets cannot use up the database connections.
        let stored = with_db_timeout(async {
            let _guard = self.secret_lookup.lock().await;
            self.store.engine(name).await
        });
        Ok(stored.await?.is_some_and(|engine| hash(&engine.settings.secret) == hash(token)))
    }

    /// The bearer must be this engine's secret, or an admin's key.
    async fn authorize_heartbeat(&self, name: &str, token: &str) -> Result<()> {
        if outbound::check_secret(token).is_ok() && self.is_secret_of(name, token).await? {
            return Ok(());
        }
        match self.authenticate(token).await {
            Ok(principal) => principal.allowed().map(|_: Admin| ()),
            Err(problem) if problem.code() != Code::Unauthorized => Err(problem),
            Err(_) => Err(Problem::new(Code::Unauthorized, "the bearer is neither this engine's secret nor a key")),
        }
    }
}

/// Register or update an engine
///
/// Hooke posts it the tasks of its pool, as **Run a task** under **Webhooks** describes.
/// An update keeps the engine's open attempts. Giving another secret rotates it: for a while, calls are signed with both.
#[utoipa::path(put, path = "/v1/engines/{name}", tag = "engines", security(("key" = ["admin"])), params(EnginePath, DryRun),
    request_body(content = Registration, example = json!({"url": "http://127.0.0.1:9000/tasks", "slots": 8})),
    responses((status = 201, description = "It was registered. This answer alone shows `secret`.", body = Engine),
              (status = 200, description = "It was updated.", body = Engine)))]
pub async fn put_engine(
    api: Api,
    by: Admin,
    Path(path): Path<EnginePath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Put<Engine>> {
    let (registration, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    api.update_catalog(api.register(&by, path.name, registration, dry_run)).await
}

/// List engines
#[utoipa::path(get, path = "/v1/engines", tag = "engines", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of engines, by name.", body = Page<Engine>)))]
pub async fn list_engines(api: Api, by: Viewer, Query(paging): Query<Paging>) -> Result<Json<Page<Engine>>> {
    let (after, rows) = paging.after_and_rows()?;
    let rows = with_db_timeout(api.store.engines(after, rows)).await?;
    paging.page(rows.into_iter().map(|row| Engine::redacted(row, by.role())), |engine| engine.name.clone()).map(Json)
}

/// Read an engine
#[utoipa::path(get, path = "/v1/engines/{name}", tag = "engines", security(("key" = ["viewer"])), params(EnginePath),
    responses((status = 200, description = "The engine.", body = Engine)))]
pub async fn get_engine(api: Api, by: Viewer, Path(path): Path<EnginePath>) -> Result<Json<Engine>> {
    let engine = with_db_timeout(api.store.engine(&path.name)).await?;
    Ok(Json(Engine::redacted(engine.ok_or_else(|| Problem::not_found("engine", &path.name))?, by.role())))
}

/// Drain and remove an engine
///
/// It gets no more tasks, and is removed once its open attempts have ended.
#[utoipa::path(delete, path = "/v1/engines/{name}", tag = "engines", security(("key" = ["admin"])), params(EnginePath),
    responses((status = 202, description = "It is draining.", body = Engine)))]
pub async fn delete_engine(api: Api, by: Admin, Path(path): Path<EnginePath>) -> Result<(StatusCode, Json<Engine>)> {
    let drained = api.update_catalog(api.store.drain_engine(&path.name).err_into()).await?;
    let engine = drained.ok_or_else(|| Problem::not_found("engine", &path.name))?;
    tracing::info!(by = %by.name(), engine = path.name, "draining an engine");
    Ok((StatusCode::ACCEPTED, Json(Engine::redacted(engine, by.role()))))
}

/// Report an engine's load
///
/// Optional. Hooke compares the figure with its own books, and sends less to an engine that is busier than it knew.
#[utoipa::path(post, path = "/v1/engines/{name}/heartbeat", tag = "engines", params(EnginePath),
    request_body(content = Load, example = json!({"running": 3})),
    security(("engine_secret" = []), ("key" = ["admin"])),
    responses((status = 204, description = "The load was recorded.")))]
pub async fn report_load(api: Api, Path(path): Path<EnginePath>, headers: HeaderMap, body: Body) -> Result<StatusCode> {
    api.authorize_heartbeat(&path.name, bearer(&headers)?).await?;
    let (Load { running }, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    if !(0..=MAX_SLOTS).contains(&running) {
        return Err(Problem::invalid("running", format!("a load is 0 to {MAX_SLOTS} tasks")));
    }
    let known = api.update_catalog(api.store.record_heartbeat(&path.name, running).err_into()).await?;
    known.then_some(StatusCode::NO_CONTENT).ok_or_else(|| Problem::not_found("engine", &path.name))
}
