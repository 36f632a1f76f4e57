//! Sending signals, to a ticket by its id or by its key.

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Path, Query, check_name};
use super::{Api, Client, Code, Problem, Result, scope};
use crate::store::with_db_timeout;
use crate::ticket::{Action, TicketView, UniqueKey, check_key};
use crate::value::{Name, TicketId};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TicketSignal {
    /// The ticket's id.
    id: TicketId,
    /// The signal's name.
    #[param(example = "decision")]
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct WorkflowSignal {
    /// The workflow's name.
    #[param(example = "refund")]
    name: String,
    /// The signal's name.
    #[param(example = "decision")]
    signal: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ForTask {
    /// Refuse the signal unless this task waits for it now, so that an answer never reaches a later question.
    #[param(value_type = Option<String>)]
    task: Option<Name>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ForKey {
    /// The `key` that the ticket was created with.
    #[param(example = "order-1042")]
    key: String,
    /// The ticket's tenant. If absent it is the API key's own, or none.
    tenant: Option<String>,
    /// Refuse the signal unless this task waits for it now, so that an answer never reaches a later question.
    #[param(value_type = Option<String>)]
    task: Option<Name>,
}

impl Api {
    async fn send_signal(
        &self,
        by: &Client,
        id: TicketId,
        name: String,
        task: Option<Name>,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Response> {
        check_name("name", &name)?;
        task.as_deref().map(|task| check_name("task", task)).transpose()?;
        let key = headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().into())).transpose();
        let idempotency_key = key.map_err(|_| Problem::invalid("Idempotency-Key", "it is not UTF-8"))?;
        let (body, _reservation) = self.bodies.payload(body).await?;
        self.show(self.act(by, id, Action::Signal { name: name.into(), body, task, idempotency_key }, None).await?)
            .await
    }
}

/// Send a signal
///
/// The body becomes the output of the task that waits for it. A signal that comes early is kept for that task.
#[utoipa::path(post, path = "/v1/tickets/{id}/signals/{name}", tag = "tickets", security(("key" = ["client"])),
    params(TicketSignal, ForTask, ("Idempotency-Key" = Option<String>, Header, nullable = false,
                                   description = "A later signal to this ticket with the same key is dropped.")),
    request_body(content = Option<Value>, description = "Any JSON, up to 1 MiB.", example = json!({"ok": true})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket has finished, or no task waits for the signal or keeps it.")))]
pub async fn signal_ticket(
    api: Api,
    by: Client,
    Path(TicketSignal { id, name }): Path<TicketSignal>,
    Query(ForTask { task }): Query<ForTask>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    api.send_signal(&by, id, name, task, &headers, body).await
}

/// Send a signal by a ticket's key
///
/// For a sender that knows its own order number, say, and not the ticket's id.
#[utoipa::path(post, path = "/v1/workflows/{name}/signals/{signal}", tag = "tickets", security(("key" = ["client"])),
    params(WorkflowSignal, ForKey, ("Idempotency-Key" = Option<String>, Header, nullable = false,
                                    description = "A later signal to this ticket with the same key is dropped.")),
    request_body(content = Option<Value>, description = "Any JSON, up to 1 MiB.", example = json!({"ok": true})),
    responses((status = 200, description = "The ticket, as changed.", body = TicketView),
              (status = 409, description = "The ticket has finished, or no task waits for the signal or keeps it.")))]
pub async fn signal_by_key(
    api: Api,
    by: Client,
    Path(WorkflowSignal { name, signal }): Path<WorkflowSignal>,
    Query(ForKey { key, tenant, task }): Query<ForKey>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    check_name("name", &name)?;
    check_key("key", &key)?;
    tenant.iter().try_for_each(|tenant| check_name("tenant", tenant))?;
    let tenant = scope::tenant(by.scope(), tenant.as_deref())?.map(Name::from);
    let unknown = || Problem::new(Code::NotFound, format!("workflow {name:?} has no ticket with the key {key:?}"));
    let holder = api.store.ticket_with_key(UniqueKey { key: key.clone(), workflow: name.as_str().into(), tenant });
    let id = with_db_timeout(holder).await?.ok_or_else(unknown)?;
    api.send_signal(&by, id, signal, task, &headers, body).await
}
