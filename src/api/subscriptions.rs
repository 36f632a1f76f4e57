//! Subscribing to webhooks.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body::Limit;
use super::extract::{DryRun, Path, Query, check_name};
use super::response::{Put, Written};
use super::{Admin, Api, Page, Paging, Problem, Result, Viewer, endpoint};
use crate::catalog::Topic;
use crate::store::{Backlog, Role, SubscriptionRow, with_db_timeout};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct SubscriptionPath {
    /// The subscription's name.
    #[param(example = "pager")]
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSubscription {
    /// Where webhooks are posted.
    #[schema(example = "http://127.0.0.1:9001/hooks")]
    url: String,
    #[schema(min_items = 1)]
    events: Vec<Topic>,
    /// Tell of this workflow's tickets only.
    workflow: Option<String>,
    /// Tell of this tenant's tickets only.
    tenant: Option<String>,
    /// `whsec_` and then 24 to 64 bytes in base64. Without it, a new subscription gets one made and a known one keeps its own.
    secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Subscription {
    name: String,
    /// Credentials in it show as `***`, and so do its path and query to all but admins.
    url: String,
    #[schema(value_type = Vec<Topic>)]
    events: Vec<String>,
    workflow: Option<String>,
    tenant: Option<String>,
    /// Its webhooks that have yet to be accepted, counted up to 100,000.
    pending: i64,
    /// Why the last call to it failed. Null if that call was accepted.
    #[schema(required)]
    last_error: Option<String>,
    /// What its webhooks are signed with. Only the answer that makes the subscription shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

impl Api {
    async fn show_subscriptions(&self, rows: Vec<SubscriptionRow>, to: Role) -> Result<Vec<Subscription>> {
        let backlogs = self.store.backlogs(&rows.iter().map(|row| row.name.as_str()).collect::<Vec<_>>()).await?;
        let show =
            |(SubscriptionRow { name, url, events, workflow, tenant, secret: _ }, Backlog { pending, last_error })| {
                let url = endpoint::redacted_url(&url, to);
                Subscription { name, url, events, workflow, tenant, pending, last_error, secret: None }
            };
        Ok(rows.into_iter().zip(backlogs).map(show).collect())
    }

    async fn subscribe(
        &self,
        by: &Admin,
        name: String,
        given: NewSubscription,
        dry_run: bool,
    ) -> Result<Put<Subscription>> {
        let url = endpoint::checked_url(&given.url)?;
        check_name("name", &name)?;
        given.workflow.iter().try_for_each(|workflow| check_name("workflow", workflow))?;
        given.tenant.iter().try_for_each(|tenant| check_name("tenant", tenant))?;
        // Topics are stored under the names that they have in JSON.
        let events = serde_json::to_value(&given.events).and_then(serde_json::from_value);
        let mut events: Vec<String> = events.map_err(Problem::internal)?;
        events.sort();
        events.dedup();
        if events.is_empty() {
            return Err(Problem::invalid("events", "name at least one, such as ticket.completed"));
        }
        let mut change = self.store.change_catalog().await?;
        let known = change.subscription(&name).await?;
        let secret = endpoint::secret(given.secret.as_deref(), known.as_ref().map(|known| &known.secret))?;
        let row = SubscriptionRow { name, url, events, workflow: given.workflow, tenant: given.tenant, secret };
        if dry_run {
            return Ok(Put::tried(known.as_ref(), &row));
        }
        if known.as_ref() != Some(&row) {
            change.put_subscription(&row).await?;
            change.commit().await?;
            tracing::info!(by = %by.name(), subscription = row.name, "subscribed");
        } else {
            drop(change);
        }
        let secret = known.is_none().then(|| row.secret.clone());
        let value = Subscription { secret, ..self.show_subscriptions(vec![row], by.role()).await?.remove(0) };
        Ok(Put::Written(Written { value, created: known.is_none() }))
    }
}

/// Subscribe, or change a subscription
///
/// Each webhook, `{type, timestamp, data: {ticket, task?}}`, is committed with the change that it reports,
/// signed as Standard Webhooks says, and sent until it gets a 2xx.
#[utoipa::path(put, path = "/v1/subscriptions/{name}", tag = "subscriptions", security(("key" = ["admin"])),
    params(SubscriptionPath, DryRun),
    request_body(content = NewSubscription,
                 example = json!({"url": "http://127.0.0.1:9001/hooks", "events": ["ticket.late"], "workflow": "refund"})),
    responses((status = 201, description = "It was made. This answer alone shows `secret`.", body = Subscription),
              (status = 200, description = "It was changed.", body = Subscription)))]
pub async fn put_subscription(
    api: Api,
    by: Admin,
    Path(path): Path<SubscriptionPath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Put<Subscription>> {
    let (subscription, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    api.update_catalog(api.subscribe(&by, path.name, subscription, dry_run)).await
}

/// List subscriptions
#[utoipa::path(get, path = "/v1/subscriptions", tag = "subscriptions", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of subscriptions, by name.", body = Page<Subscription>)))]
pub async fn list_subscriptions(
    api: Api,
    by: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Subscription>>> {
    let (after, rows) = paging.after_and_rows()?;
    let rows = with_db_timeout(api.store.subscriptions(after, rows)).await?;
    let shown = with_db_timeout(api.show_subscriptions(rows, by.role())).await?;
    paging.page(shown.into_iter(), |subscription| subscription.name.clone()).map(Json)
}

/// Read a subscription
#[utoipa::path(get, path = "/v1/subscriptions/{name}", tag = "subscriptions", security(("key" = ["viewer"])),
    params(SubscriptionPath), responses((status = 200, description = "The subscription.", body = Subscription)))]
pub async fn get_subscription(api: Api, by: Viewer, Path(path): Path<SubscriptionPath>) -> Result<Json<Subscription>> {
    let row = with_db_timeout(api.store.subscription(&path.name)).await?;
    let row = row.ok_or_else(|| Problem::not_found("subscription", &path.name))?;
    Ok(Json(with_db_timeout(api.show_subscriptions(vec![row], by.role())).await?.remove(0)))
}

/// Delete a subscription
///
/// Its webhooks that have not been delivered are dropped.
#[utoipa::path(delete, path = "/v1/subscriptions/{name}", tag = "subscriptions", security(("key" = ["admin"])),
    params(SubscriptionPath), responses((status = 204, description = "It was deleted.")))]
pub async fn delete_subscription(api: Api, by: Admin, Path(path): Path<SubscriptionPath>) -> Result<StatusCode> {
    if !api.update_catalog(api.store.remove_subscription(&path.name).err_into()).await? {
        return Err(Problem::not_found("subscription", &path.name));
    }
    tracing::info!(by = %by.name(), subscription = path.name, "unsubscribed");
    Ok(StatusCode::NO_CONTENT)
}
