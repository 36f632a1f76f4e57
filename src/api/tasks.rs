//! An operator's commands on one task of a ticket.

use axum::body::Body;
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::actions::Reason;
use super::body::Limit;
use super::extract::Path;
use super::{Api, Client, Result};
use crate::store::with_db_timeout;
use crate::ticket::{Action, TicketView};
use crate::value::{Name, TicketId, limits};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TaskPath {
    /// The ticket's id.
    id: TicketId,
    /// The task's id.
    #[param(value_type = String, example = "approve")]
    task: Name,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Assign {
    /// The name of the key that alone may claim the task, or null for any.
    #[schema(value_type = Option<String>, required)]
    #[serde(deserialize_with = "Option::deserialize")]
    assignee: Option<Name>,
    /// Why, for the ticket's history.
    reason: Option<String>,
}

impl Api {
    /// Those to whom a task of this pool can be assigned: the names of its workers' keys.
    pub async fn team(&self, _: &Client, pool: &str) -> Result<Vec<Name>> {
        let names = with_db_timeout(self.store.worker_names(pool, limits::PAGE_ITEMS)).await?;
        Ok(names.into_iter().map(Name::from).collect())
    }
}

/// Assign a task
///
/// Reserves a ready, running or failed task for one person, in place of its `assignee`. Anyone else who holds it loses it.
#[utoipa::path(post, path = "/v1/tickets/{id}/tasks/{task}/assign", tag = "tickets", security(("key" = ["client"])), params(TaskPath),
    request_body(content = Assign, example = json!({"assignee": "ada", "reason": "she knows the customer"})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket's `state`, or the task's, does not allow it.")))]
pub async fn assign_task(
    api: Api,
    by: Client,
    Path(TaskPath { id, task }): Path<TaskPath>,
    body: Body,
) -> Result<Response> {
    let (Assign { assignee, reason }, _reservation) = api.bodies.object(body, Limit::SETTINGS).await?;
    api.show(api.act(&by, id, Action::Assign { task, assignee }, reason).await?).await
}

/// Release a task
///
/// Takes a task from whoever is working on it and queues it again, without using up an attempt. It keeps its assignee.
#[utoipa::path(post, path = "/v1/tickets/{id}/tasks/{task}/release", tag = "tickets", security(("key" = ["client"])), params(TaskPath),
    request_body(content = Option<Reason>, example = json!({"reason": "off sick"})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The task is neither ready nor running.")))]
pub async fn release_task(
    api: Api,
    by: Client,
    Path(TaskPath { id, task }): Path<TaskPath>,
    body: Body,
) -> Result<Response> {
    let Reason { reason } = api.bodies.optional(body, Limit::SETTINGS).await?;
    api.show(api.act(&by, id, Action::Release { task }, reason).await?).await
}
