//! Moving tickets to another version.

use std::collections::BTreeMap;
use std::pin::pin;

use axum::Json;
use axum::body::Body;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

use super::body::{Limit, with_reservation};
use super::extract::{DryRun, Path, Query};
use super::tickets::TicketPath;
use super::workflows::WorkflowPath;
use super::{Admin, Api, Client, Result};
use crate::runtime::{LiveTicket, MigrationReport};
use crate::ticket::{Action, Actor, TicketView};
use crate::value::{Name, TicketId};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TicketMigration {
    /// The version to move to.
    #[schema(minimum = 1, example = 1)]
    pub version: u32,
    /// From the old id of a task to its new one. Other tasks match by id.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub rename: Option<BTreeMap<Name, Name>>,
    /// Why, for the history of each ticket.
    pub reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkflowMigration {
    /// The version to move to.
    #[schema(minimum = 1, example = 1)]
    pub version: u32,
    /// Move only the tickets on this version.
    #[schema(minimum = 1)]
    pub from: Option<u32>,
    /// From the old id of a task to its new one. Other tasks match by id.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub rename: Option<BTreeMap<Name, Name>>,
    /// Why, for the history of each ticket.
    pub reason: Option<String>,
}

impl Api {
    pub async fn migrate_ticket(
        &self,
        by: &Client,
        id: TicketId,
        to: TicketMigration,
        dry_run: bool,
    ) -> Result<LiveTicket> {
        let workflow = self.runtime.ticket(id, None).await?.ticket.header().workflow.clone();
        let migration = self.runtime.migration(&workflow, to.version, to.rename.unwrap_or_default()).await?;
        Ok(self.runtime.act(id, Action::Migrate(migration), Actor::new(by.name().clone(), to.reason)?, dry_run).await?)
    }

    pub async fn migrate_workflow(
        &self,
        by: &Admin,
        workflow: &str,
        to: WorkflowMigration,
        dry_run: bool,
    ) -> Result<MigrationReport> {
        let migration = self.runtime.migration(workflow, to.version, to.rename.unwrap_or_default()).await?;
        let report = self
            .runtime
            .migrate_workflow(migration, to.from, Actor::new(by.name().clone(), to.reason)?, dry_run)
            .await?;
        let version = to.version;
        let MigrationReport { migrated, refused, .. } = report;
        tracing::info!(by = %by.name(), workflow, version, migrated, refused, dry_run, "migrated a workflow's tickets");
        Ok(report)
    }
}

/// Migrate a ticket
///
/// Moves a running, paused or failed ticket to another version, atomically. Finished tasks never run again.
#[utoipa::path(post, path = "/v1/tickets/{id}/migrate", tag = "tickets", security(("key" = ["client"])),
    params(TicketPath, DryRun),
    request_body(content = TicketMigration, example = json!({"version": 1})),
    responses((status = 200, description = "The ticket, on its new version.", body = TicketView),
              (status = 409, description = "The move is unsafe, as `violations` says, or the ticket's `state` forbids it.")))]
pub async fn migrate_ticket(
    api: Api,
    by: Client,
    Path(path): Path<TicketPath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Response> {
    let (to, _reservation) = api.bodies.object(body, Limit::MIGRATION).await?;
    api.show(api.migrate_ticket(&by, path.id, to, dry_run).await?).await
}

/// Migrate a workflow's tickets
///
/// Moves its running and paused tickets, each atomically. If it is interrupted, repeat it.
#[utoipa::path(post, path = "/v1/workflows/{name}/migrate", tag = "workflows", security(("key" = ["admin"])),
    params(WorkflowPath, DryRun),
    request_body(content = WorkflowMigration, example = json!({"version": 1})),
    responses((status = 200, description = "How many moved, and why others did not.", body = MigrationReport)))]
pub async fn migrate_workflow(
    api: Api,
    by: Admin,
    Path(path): Path<WorkflowPath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Json<MigrationReport>> {
    let (to, reservation) = api.bodies.object(body, Limit::MIGRATION).await?;
    with_reservation(reservation, pin!(api.migrate_workflow(&by, &path.name, to, dry_run))).await.map(Json)
}
