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
use crate::ticket::{Action, Settlement, Summary, TicketView};
use crate::value::{Json, Name, TicketId, limits};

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
    pub async fn team(&self, _: &Client, pool: &str, ticket: Option<&Summary>) -> Result<Vec<Name>> {
        let names = with_db_timeout(self.store.worker_names(pool, ticket, limits::PAGE_ITEMS)).await?;
        Ok(names.into_iter().map(Name::from).collect())
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TaskCompletion)]
struct Complete {
    /// The task's output, or null. For a `for_each` task, a list; without one, the outputs of its items are kept.
    #[schema(value_type = Value)]
    #[serde(default)]
    output: Option<Json>,
    /// Why, for the ticket's history.
    reason: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TaskFailure)]
struct Fail {
    /// The message of the task's error. The `reason` if absent.
    error: Option<String>,
    /// Why, for the ticket's history.
    reason: Option<String>,
}

/// Complete a task by hand
///
/// Whatever is under way for it is called off. If it has failed the ticket, the ticket resumes.
#[utoipa::path(post, path = "/v1/tickets/{id}/tasks/{task}/complete", tag = "tickets", security(("key" = ["client"])), params(TaskPath),
    request_body(content = Option<Complete>, example = json!({"output": {"approved": true}, "reason": "agreed by phone"})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The task is not ready, running or failed, or the ticket's `state` does not allow it.")))]
pub async fn complete_task(
    api: Api,
    by: Client,
    Path(TaskPath { id, task }): Path<TaskPath>,
    body: Body,
) -> Result<Response> {
    let Complete { output, reason } = api.bodies.optional(body, Limit::TICKET).await?;
    let action = Action::Settle { task, settlement: Settlement::Complete(output.unwrap_or_else(Json::null)) };
    api.show(api.act(&by, id, action, reason).await?).await
}

/// Skip a task
///
/// The ticket goes on as if the task's `bypass_if` had held. If it has failed the ticket, the ticket resumes.
#[utoipa::path(post, path = "/v1/tickets/{id}/tasks/{task}/skip", tag = "tickets", security(("key" = ["client"])), params(TaskPath),
    request_body(content = Option<Reason>, example = json!({"reason": "not needed for this customer"})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The task is not ready, running or failed, or the ticket's `state` does not allow it.")))]
pub async fn skip_task(
    api: Api,
    by: Client,
    Path(TaskPath { id, task }): Path<TaskPath>,
    body: Body,
) -> Result<Response> {
    let Reason { reason } = api.bodies.optional(body, Limit::SETTINGS).await?;
    let action = Action::Settle { task, settlement: Settlement::Skip };
    api.show(api.act(&by, id, action, reason).await?).await
}

/// Fail a task
///
/// It gets no more attempts. The ticket goes on by the task's `on_error`, or fails.
#[utoipa::path(post, path = "/v1/tickets/{id}/tasks/{task}/fail", tag = "tickets", security(("key" = ["client"])), params(TaskPath),
    request_body(content = Option<Fail>, example = json!({"reason": "it will never answer"})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The task is not ready, running or failed, or the ticket's `state` does not allow it.")))]
pub async fn fail_task(
    api: Api,
    by: Client,
    Path(TaskPath { id, task }): Path<TaskPath>,
    body: Body,
) -> Result<Response> {
    let Fail { error, reason } = api.bodies.optional(body, Limit::SETTINGS).await?;
    let action = Action::Settle { task, settlement: Settlement::Fail { error } };
    api.show(api.act(&by, id, action, reason).await?).await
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
