//! Changing tickets that exist.

use axum::Json;
use axum::body::Body;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

use super::body::Limit;
use super::extract::{Path, check_name};
use super::tickets::TicketPath;
use super::workflows::WorkflowPath;
use super::{Admin, Api, Client, Result};
use crate::runtime::{LiveTicket, RetryReport};
use crate::ticket::{Action, Actor, Patch, TicketView};
use crate::value::{Name, TicketId};

/// The body of a command that takes nothing else.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reason {
    /// Why, for the ticket's history.
    pub reason: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pause {
    /// Do not count the time paused, as when waiting on a customer: `resume` shifts deadlines and timers by it.
    #[serde(default)]
    stop_clock: bool,
    /// Why, for the ticket's history.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rewind {
    /// A task that the ticket has reached.
    #[schema(value_type = String)]
    task: Name,
    /// Why, for the ticket's history.
    reason: Option<String>,
}

impl Api {
    pub async fn act(&self, by: &Client, id: TicketId, action: Action, reason: Option<String>) -> Result<LiveTicket> {
        Ok(self.runtime.act(id, action, Actor::new(by.name().clone(), reason)?, false).await?)
    }

    pub async fn retry_workflow(&self, by: &Admin, workflow: &str, reason: Option<String>) -> Result<RetryReport> {
        let report = self.runtime.retry_workflow(workflow, Actor::new(by.name().clone(), reason)?).await?;
        tracing::info!(by = %by.name(), workflow, report.retried, report.refused, "retried a workflow's tickets");
        Ok(report)
    }
}

/// An action that takes nothing but a reason.
macro_rules! plain_action {
    ($(#[doc = $doc:tt])* $handler:ident, $path:tt, $action:expr) => {
        $(#[doc = $doc])*
        #[utoipa::path(post, path = $path, tag = "tickets", security(("key" = ["client"])), params(TicketPath),
            request_body(content = Option<Reason>, example = json!({"reason": "the customer asked for it"})),
            responses((status = 200, description = "The ticket, as changed.", body = TicketView),
                      (status = 409, description = "The ticket's `state` does not allow it.")))]
        pub async fn $handler(api: Api, by: Client, Path(path): Path<TicketPath>, body: Body) -> Result<Response> {
            let Reason { reason } = api.bodies.optional(body, Limit::SETTINGS).await?;
            api.show(api.act(&by, path.id, $action, reason).await?).await
        }
    };
}

plain_action! {
    /// Resume a paused ticket
    resume_ticket, "/v1/tickets/{id}/resume", Action::Resume
}

plain_action! {
    /// Cancel a ticket
    ///
    /// Nothing more goes out. Once its open attempts have settled, what it has done is compensated.
    cancel_ticket, "/v1/tickets/{id}/cancel", Action::Cancel
}

plain_action! {
    /// Retry a failed ticket
    ///
    /// Every branch resumes, and only the failed tasks and items run again. It also takes a ticket out of quarantine.
    retry_ticket, "/v1/tickets/{id}/retry", Action::Retry
}

plain_action! {
    /// Compensate a ticket
    ///
    /// Each task's `undo` goes out, in reverse dependency order. It also resumes a compensation that has failed.
    undo_ticket, "/v1/tickets/{id}/undo", Action::Undo
}

/// Pause a ticket
///
/// Nothing more goes out. Open attempts finish, and their results are kept.
#[utoipa::path(post, path = "/v1/tickets/{id}/pause", tag = "tickets", security(("key" = ["client"])), params(TicketPath),
    request_body(content = Option<Pause>, example = json!({"stop_clock": true})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket's `state` does not allow it.")))]
pub async fn pause_ticket(api: Api, by: Client, Path(path): Path<TicketPath>, body: Body) -> Result<Response> {
    let Pause { stop_clock, reason } = api.bodies.optional(body, Limit::SETTINGS).await?;
    api.show(api.act(&by, path.id, Action::Pause { stop_clock }, reason).await?).await
}

/// Change a ticket's data, deadline or labels
///
/// A new deadline reorders its queued tasks at once.
#[utoipa::path(patch, path = "/v1/tickets/{id}", tag = "tickets", security(("key" = ["client"])), params(TicketPath),
    request_body(content = Patch, example = json!({"deadline": "30m", "labels": {"team": "eu"}})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket's `state` does not allow it.")))]
pub async fn patch_ticket(api: Api, by: Client, Path(path): Path<TicketPath>, body: Body) -> Result<Response> {
    let (mut patch, _reservation): (Patch, _) = api.bodies.object(body, Limit::TICKET).await?;
    let reason = patch.reason.take();
    api.show(api.act(&by, path.id, Action::Patch(patch), reason).await?).await
}

/// Go back to a task
///
/// The task and all that have followed from it start a new pass, as by a `back_to`. This also reopens a completed
/// ticket and resumes a failed one, but not one whose compensation has begun.
#[utoipa::path(post, path = "/v1/tickets/{id}/rewind", tag = "tickets", security(("key" = ["client"])), params(TicketPath),
    request_body(content = Rewind, example = json!({"task": "assess", "reason": "the customer has sent a receipt"})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The task has not been reached, or the ticket's `state` does not allow it.")))]
pub async fn rewind_ticket(api: Api, by: Client, Path(path): Path<TicketPath>, body: Body) -> Result<Response> {
    let (Rewind { task, reason }, _reservation) = api.bodies.object(body, Limit::SETTINGS).await?;
    check_name("task", &task)?;
    api.show(api.act(&by, path.id, Action::Rewind { task }, reason).await?).await
}

/// Retry a workflow's failed tickets
///
/// For use after an outage. If it is interrupted, repeat it.
#[utoipa::path(post, path = "/v1/workflows/{name}/retry", tag = "workflows", security(("key" = ["admin"])),
    params(WorkflowPath), request_body(content = Option<Reason>, example = json!({"reason": "the supplier is back"})),
    responses((status = 200, description = "How many were retried.", body = RetryReport)))]
pub async fn retry_workflow(
    api: Api,
    by: Admin,
    Path(path): Path<WorkflowPath>,
    body: Body,
) -> Result<Json<RetryReport>> {
    let Reason { reason } = api.bodies.optional(body, Limit::SETTINGS).await?;
    api.retry_workflow(&by, &path.name, reason).await.map(Json)
}
