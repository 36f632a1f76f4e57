//! Changing tickets that exist.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::body::Limit;
use super::extract::{Path, check_name};
use super::tickets::TicketPath;
use super::workflows::WorkflowPath;
use super::{Admin, Api, Client, Problem, Result};
use crate::runtime::{LiveTicket, RetryReport};
use crate::ticket::{Action, Patch, TicketView};
use crate::value::TicketId;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pause {
    /// Do not count the time paused, as when waiting on a customer: `resume` shifts deadlines and timers by it.
    #[serde(default)]
    stop_clock: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct SignalPath {
    /// The ticket's id.
    id: TicketId,
    /// The signal's name.
    #[param(example = "decision")]
    name: String,
}

impl Api {
    pub async fn act(&self, by: &Client, id: TicketId, action: Action) -> Result<LiveTicket> {
        Ok(self.runtime.act(id, action, by.name().clone(), false).await?)
    }

    pub async fn retry_workflow(&self, by: &Admin, workflow: &str) -> Result<RetryReport> {
        let report = self.runtime.retry_workflow(workflow, by.name().clone()).await?;
        tracing::info!(by = %by.name(), workflow, report.retried, report.refused, "retried a workflow's tickets");
        Ok(report)
    }
}

/// An action that takes no body.
macro_rules! plain_action {
    ($(#[doc = $doc:tt])* $handler:ident, $path:tt, $action:expr) => {
        $(#[doc = $doc])*
        #[utoipa::path(post, path = $path, tag = "tickets", security(("key" = ["client"])), params(TicketPath),
            responses((status = 200, description = "The ticket, as changed.", body = TicketView),
                      (status = 409, description = "The ticket's `state` does not allow it.")))]
        pub async fn $handler(api: Api, by: Client, Path(path): Path<TicketPath>) -> Result<Response> {
            api.show(api.act(&by, path.id, $action).await?).await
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
    let Pause { stop_clock } = api.bodies.optional(body, Limit::SETTINGS).await?;
    api.show(api.act(&by, path.id, Action::Pause { stop_clock }).await?).await
}

/// Change a ticket's data, deadline or labels
///
/// A new deadline reorders its queued tasks at once.
#[utoipa::path(patch, path = "/v1/tickets/{id}", tag = "tickets", security(("key" = ["client"])), params(TicketPath),
    request_body(content((Patch = "application/json", example = json!({"deadline": "30m"})),
                         (Patch = "application/merge-patch+json", example = json!({"labels": {"team": "eu"}})))),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket's `state` does not allow it.")))]
pub async fn patch_ticket(api: Api, by: Client, Path(path): Path<TicketPath>, body: Body) -> Result<Response> {
    let (patch, _reservation) = api.bodies.object(body, Limit::TICKET).await?;
    api.show(api.act(&by, path.id, Action::Patch(patch)).await?).await
}

/// Send a signal
///
/// The body becomes the output of the task that waits for it. A signal that comes early is kept for that task.
#[utoipa::path(post, path = "/v1/tickets/{id}/signals/{name}", tag = "tickets", security(("key" = ["client"])),
    params(SignalPath, ("Idempotency-Key" = Option<String>, Header, nullable = false,
                        description = "A later signal to this ticket with the same key is dropped.")),
    request_body(content = Option<Value>, description = "Any JSON, up to 1 MiB.", example = json!({"ok": true})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket has finished, or the task takes no early signals.")))]
pub async fn signal_ticket(
    api: Api,
    by: Client,
    Path(SignalPath { id, name }): Path<SignalPath>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    check_name("name", &name)?;
    let key = headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().into())).transpose();
    let idempotency_key = key.map_err(|_| Problem::invalid("Idempotency-Key", "it is not UTF-8"))?;
    let (body, _reservation) = api.bodies.payload(body).await?;
    api.show(api.act(&by, id, Action::Signal { name: name.into(), body, idempotency_key }).await?).await
}

/// Retry a workflow's failed tickets
///
/// For use after an outage. If it is interrupted, repeat it.
#[utoipa::path(post, path = "/v1/workflows/{name}/retry", tag = "workflows", security(("key" = ["admin"])),
    params(WorkflowPath), responses((status = 200, description = "How many were retried.", body = RetryReport)))]
pub async fn retry_workflow(api: Api, by: Admin, Path(path): Path<WorkflowPath>) -> Result<Json<RetryReport>> {
    api.retry_workflow(&by, &path.name).await.map(Json)
}
