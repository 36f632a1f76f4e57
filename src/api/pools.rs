//! The load on pools, and their staffing.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::Limit;
use super::extract::{DryRun, Path, Query, check_name};
use super::response::{Put, Written};
use super::{Admin, Api, Page, Paging, Problem, Result, Viewer};
use crate::scheduler::PoolView;
use crate::store::with_db_timeout;
use crate::ticket::{Status, Summary, Ticket};
use crate::value::{Name, Scope, TicketId, Time};

/// A page ends with the ticket that takes it past this size. Each is read whole, to see where it stands.
const PAGE_BYTES: usize = 8 << 20;
const MAX_STAFF: u32 = 100_000;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Staffing {
    /// How many people work in it at a time. With 0, only those who are claiming count.
    #[schema(maximum = 100_000)]
    slots: u32,
    /// When they work. The pool's queue and the forecasts of its tickets then count those hours only.
    calendar: Option<String>,
}

impl Api {
    pub async fn pools(&self, by: &Viewer, paging: &Paging) -> Result<Page<PoolView>> {
        let (after, rows) = paging.after_and_rows()?;
        let names = with_db_timeout(self.store.pool_names(after, rows)).await?;
        let pools = self.pool_views(by.scope(), names.into_iter().map(Name::from).collect()).await?;
        paging.page(pools.into_iter(), |pool| pool.name.to_string())
    }

    pub async fn pool(&self, by: &Viewer, name: &str) -> Result<PoolView> {
        let exists = with_db_timeout(self.store.has_pool(name)).await?;
        let names = if exists { vec![name.into()] } else { Vec::new() };
        self.pool_views(by.scope(), names).await?.pop().ok_or_else(|| Problem::not_found("pool", name))
    }

    /// The first `limit` of the pools that a ticket has work in.
    pub async fn pools_of(&self, by: &Viewer, ticket: &Ticket, limit: usize) -> Result<Vec<PoolView>> {
        self.pool_views(by.scope(), pools_in_use(ticket, self.now()).into_iter().take(limit).collect()).await
    }

    /// A pool tells of everyone's tickets, so to a limited key there are none.
    async fn pool_views(&self, scope: &Scope, names: Vec<Name>) -> Result<Vec<PoolView>> {
        if scope.is_limited() {
            return Ok(Vec::new());
        }
        let catalog = self.runtime.catalog();
        let link = |pool: PoolView| PoolView {
            calendar: catalog.staffing.get(&pool.name).and_then(|staffing| staffing.calendar.clone()),
            held_up: pool.down.then(|| format!("/v1/pools/{}/tickets", pool.name)),
            ..pool
        };
        Ok(self.runtime.pools(names).await?.into_iter().map(link).collect())
    }

    pub async fn pool_tickets(&self, by: &Viewer, pool: &PoolView, paging: &Paging) -> Result<Page<Summary>> {
        let limit = paging.limit()?;
        let before = paging.cursor()?.unwrap_or(TicketId::first_at(Time::MAX));
        let mut candidates = with_db_timeout(self.store.tickets_in_pool(&pool.name, before, limit + 1)).await?;
        candidates.extend(pool.absent.iter().filter(|&&id| id < before));
        candidates.sort_unstable_by(|a, b| b.cmp(a));
        candidates.dedup();
        let mut page = Page { items: Vec::new(), next_cursor: None };
        let mut bytes = 0;
        for (read, &id) in (1..).zip(&candidates) {
            if let Some(live) = self.ticket_if_readable(by, id).await? {
                bytes += live.ticket.bytes();
                if pools_in_use(&live.ticket, self.now()).contains(&pool.name) {
                    page.items.push(live.summary());
                }
            }
            if read < candidates.len() && (read == limit || bytes > PAGE_BYTES) {
                page.next_cursor = Some(id.to_string());
                break;
            }
        }
        Ok(page)
    }
}

/// The pool of each step that is queued, backing off or running.
fn pools_in_use(ticket: &Ticket, now: Time) -> BTreeSet<Name> {
    let is_active = matches!(ticket.status(), Status::Running | Status::Undoing);
    let frontier = ticket.progress(&Default::default(), now).frontier.into_iter().filter(|_| is_active);
    frontier.filter_map(|task| task.pool).collect()
}

/// List pools
///
/// A pool exists once an engine, a version or a key has named it, or it has been staffed.
#[utoipa::path(get, path = "/v1/pools", tag = "pools", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of pools, by name.", body = Page<PoolView>)))]
pub async fn list_pools(api: Api, by: Viewer, Query(paging): Query<Paging>) -> Result<Json<Page<PoolView>>> {
    api.pools(&by, &paging).await.map(Json)
}

/// Read a pool
#[utoipa::path(get, path = "/v1/pools/{name}", tag = "pools", security(("key" = ["viewer"])),
    params(("name" = String, Path, description = "The pool's name.", example = "default")),
    responses((status = 200, description = "Its slots, its queue and its springs.", body = PoolView)))]
pub async fn get_pool(api: Api, by: Viewer, Path(name): Path<String>) -> Result<Json<PoolView>> {
    api.pool(&by, &name).await.map(Json)
}

/// Staff a pool
///
/// Forecasts then count on a team of this size, also while none of them is claiming. It limits nobody.
#[utoipa::path(put, path = "/v1/pools/{name}", tag = "pools", security(("key" = ["admin"])),
    params(("name" = String, Path, description = "The pool's name.", example = "default"), DryRun),
    request_body(content = Staffing, example = json!({"slots": 5})),
    responses((status = 200, description = "The pool.", body = PoolView)))]
pub async fn put_pool(
    api: Api,
    by: Admin,
    Path(name): Path<String>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Put<PoolView>> {
    let (Staffing { slots, calendar }, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    check_name("name", &name)?;
    if slots > MAX_STAFF {
        return Err(Problem::invalid("slots", format!("the limit is {MAX_STAFF}")));
    }
    calendar.iter().try_for_each(|calendar| check_name("calendar", calendar))?;
    if slots == 0 && calendar.is_some() {
        return Err(Problem::invalid("calendar", "it tells when a team works, so `slots` must be above 0"));
    }
    let tried = api.update_catalog(async {
        let mut change = api.store.change_catalog().await?;
        if let Some(calendar) = &calendar
            && change.calendar(calendar).await?.is_none()
        {
            return Err(Problem::invalid("calendar", format!("there is no calendar {calendar:?}")));
        }
        if dry_run {
            let stored = change.staffing(&name).await?.map(|(slots, calendar)| Staffing { slots, calendar });
            return Ok(Some(Put::tried(stored.as_ref(), &Staffing { slots, calendar: calendar.clone() })));
        }
        change.staff_pool(&name, slots, calendar.as_deref()).await?;
        change.commit().await?;
        Ok(None)
    });
    if let Some(tried) = tried.await? {
        return Ok(tried);
    }
    tracing::info!(by = %by.name(), pool = name, slots, "staffed a pool");
    Ok(Put::Written(Written { value: api.pool_views(by.scope(), vec![name.into()]).await?.remove(0), created: false }))
}

/// List a pool's tickets
///
/// The tickets with a task that is queued or running in the pool, newest first, with or without a deadline.
/// While the pool is down these are the tickets that it holds up, and those that are backing off from it are listed too.
#[utoipa::path(get, path = "/v1/pools/{name}/tickets", tag = "pools", security(("key" = ["viewer"])),
    params(("name" = String, Path, description = "The pool's name.", example = "default"), Paging),
    responses((status = 200, description = "A page of tickets.", body = Page<Summary>)))]
pub async fn list_pool_tickets(
    api: Api,
    by: Viewer,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Summary>>> {
    api.pool_tickets(&by, &api.pool(&by, &name).await?, &paging).await.map(Json)
}
