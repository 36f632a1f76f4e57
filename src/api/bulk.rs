//! Acting on all that a search finds, erasing tickets, and deleting workflows.

use axum::Json;
use axum::body::Body;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::body::Limit;
use super::extract::{DryRun, Path, Query};
use super::tickets::TicketPath;
use super::workflows::WorkflowPath;
use super::{Admin, Api, Code, Problem, Result, TicketFilter};
use crate::store::with_db_timeout;
use crate::ticket::{Action, Actor, Refusal};
use crate::value::TicketId;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(act_in_bulk)).routes(routes!(erase_ticket)).routes(routes!(delete_workflow))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BulkAction {
    Cancel,
    Retry,
    Pause,
    Resume,
    Delete,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkRequest {
    pub action: BulkAction,
    /// With `pause`: stop their clocks too.
    #[serde(default)]
    pub stop_clock: bool,
    /// Why, for the history of each ticket.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct BulkOutcome {
    /// The tickets that were changed, or that would be in a dry run.
    pub changed: u64,
    /// Those that match, but whose state does not allow the action.
    pub refused: u64,
}

/// The parameters of a list, less those that page through it.
struct BulkFilter;

impl IntoParams for BulkFilter {
    fn into_params(location: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = TicketFilter::into_params(location);
        parameters.retain(|parameter| !["limit", "cursor", "sort"].contains(&parameter.name.as_str()));
        let with_example = |parameter: Parameter| match parameter.name.as_str() {
            "key" => ParameterBuilder::from(parameter).example(Some("order-1041".into())).build(),
            _ => parameter,
        };
        parameters.into_iter().map(with_example).collect()
    }
}

impl TicketFilter {
    pub fn check_for_bulk(&self) -> Result<()> {
        if self.limit.is_some() || self.cursor.is_some() || self.sort.is_some() {
            return Err(Problem::new(
                Code::Invalid,
                "this acts on every match, so it takes no `limit`, `cursor` or `sort`",
            ));
        }
        if *self == Self::default() {
            return Err(Problem::new(
                Code::Invalid,
                "give at least one filter, so that this does not act on every ticket",
            ));
        }
        Ok(())
    }
}

impl Api {
    /// It finds all matches, and then acts on them a page at a time, so other tickets get their turns in between.
    pub async fn bulk(
        &self,
        by: &Admin,
        filter: TicketFilter,
        request: BulkRequest,
        dry_run: bool,
    ) -> Result<BulkOutcome> {
        let BulkRequest { action, stop_clock, reason } = request;
        filter.check_for_bulk()?;
        if stop_clock && action != BulkAction::Pause {
            return Err(Problem::invalid("stop_clock", "it goes with the action `pause` only"));
        }
        let (search, actor) = (filter.into_search(by.scope())?, Actor::new(by.name().clone(), reason)?);
        let command = match action {
            BulkAction::Cancel => Some(Action::Cancel),
            BulkAction::Retry => Some(Action::Retry),
            BulkAction::Pause => Some(Action::Pause { stop_clock }),
            BulkAction::Resume => Some(Action::Resume),
            BulkAction::Delete => None,
        };
        let (mut outcome, mut pages, mut after) = (BulkOutcome::default(), Vec::new(), Some(search.start()));
        while let Some(position) = after {
            let page = with_db_timeout(self.store.matching_ids(&search, position)).await?;
            pages.push(page.rows);
            after = page.next;
        }
        // Parents are older than their children, and have to go first: one whose child is cancelled under it fails.
        if command.is_some() {
            pages.reverse();
            pages.iter_mut().for_each(|page| page.reverse());
        }
        for page in pages {
            let results = match &command {
                Some(action) => self.runtime.act_on_each(&page, action, &actor, dry_run).await?,
                None => self.store.erase(&page, dry_run).await?.into_iter().map(|it| it.map(|()| true)).collect(),
            };
            for result in results {
                match result {
                    Ok(changed) => outcome.changed += u64::from(changed),
                    // Leaving quarantine cannot be tried out.
                    Err(Refusal::Quarantined(_)) if dry_run && action == BulkAction::Retry => outcome.changed += 1,
                    Err(Refusal::UnknownTicket(_)) => {}
                    Err(_) => outcome.refused += 1,
                }
            }
        }
        let (BulkOutcome { changed, refused }, reason) = (outcome, actor.reason.as_deref());
        tracing::info!(by = %by.name(), ?action, reason, changed, refused, dry_run, "acted on tickets in bulk");
        Ok(outcome)
    }

    pub async fn erase_ticket(&self, by: &Admin, id: TicketId, reason: Option<String>) -> Result<()> {
        let Actor { reason, .. } = Actor::new(by.name().clone(), reason)?;
        self.store.erase(&[id], false).await?.pop().ok_or(Refusal::UnknownTicket(id))??;
        tracing::info!(by = %by.name(), ticket = %id, reason = reason.as_deref(), "erased a ticket");
        Ok(())
    }

    pub async fn delete_workflow(&self, by: &Admin, name: &str) -> Result<()> {
        with_db_timeout(self.store.workflow(name)).await?.ok_or_else(|| Problem::not_found("workflow", name))?;
        if let Some(user) = self.update_catalog(self.store.delete_workflow(name).err_into()).await? {
            return Err(Problem::new(Code::InUse, format!("the workflow {name:?} is needed by {user}")));
        }
        tracing::info!(by = %by.name(), workflow = name, "deleted a workflow");
        Ok(())
    }
}

/// Act on all tickets that match
///
/// It takes the filters of the list, and needs at least one. Each ticket changes by itself, so if this is interrupted,
/// repeat it.
#[utoipa::path(post, path = "/v1/tickets/bulk", tag = "tickets", security(("key" = ["admin"])), params(BulkFilter, DryRun),
    request_body(content = BulkRequest, example = json!({"action": "pause", "reason": "the supplier is down"})),
    responses((status = 200, description = "How many were changed.", body = BulkOutcome)))]
async fn act_in_bulk(api: Api, by: Admin, RawQuery(query): RawQuery, body: Body) -> Result<Json<BulkOutcome>> {
    let query = query.unwrap_or_default();
    let (dry_run, filter): (Vec<_>, Vec<_>) = query.split('&').partition(|pair| pair.starts_with("dry_run"));
    let (Query(DryRun { dry_run }), Query(filter)) =
        (Query::read(&dry_run.join("&"))?, Query::read(&filter.join("&"))?);
    let (request, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    api.bulk(&by, filter, request, dry_run).await.map(Json)
}

/// Erase a ticket
///
/// Removes a finished or quarantined ticket for good, with its descendants, its history and its unsent webhooks.
#[utoipa::path(delete, path = "/v1/tickets/{id}", tag = "tickets", security(("key" = ["admin"])), params(TicketPath),
    responses((status = 204, description = "It was erased."),
              (status = 409, description = "It, a descendant or the ticket that it is part of has not finished.")))]
async fn erase_ticket(api: Api, by: Admin, Path(path): Path<TicketPath>) -> Result<StatusCode> {
    api.erase_ticket(&by, path.id, None).await.map(|()| StatusCode::NO_CONTENT)
}

/// Delete a workflow
///
/// All of its versions go. A workflow that is published under its name later starts at version 1.
#[utoipa::path(delete, path = "/v1/workflows/{name}", tag = "workflows", security(("key" = ["admin"])),
    params(WorkflowPath),
    responses((status = 204, description = "It was deleted."),
              (status = 409, description = "A ticket, a schedule or another workflow needs it.")))]
async fn delete_workflow(api: Api, by: Admin, Path(path): Path<WorkflowPath>) -> Result<StatusCode> {
    api.delete_workflow(&by, &path.name).await.map(|()| StatusCode::NO_CONTENT)
}
