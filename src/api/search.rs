//! Lists of tickets, and a ticket's history.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Path, Query, check_name};
use super::tickets::TicketPath;
use super::{Api, Page, Paging, Problem, Result, Viewer};
use crate::store::{Count, Position, ResultPage, Stats, StatusKey, TicketSearch, with_db_timeout};
use crate::ticket::{HistoryEntry, Refusal, Status, Summary};
use crate::value::{Rfc3339, Scope, Span, TicketId, Time, limits};

/// A ticket must meet all that is given.
#[derive(Default, PartialEq, Deserialize, IntoParams)]
#[serde(deny_unknown_fields, default)]
#[into_params(parameter_in = Query)]
pub struct TicketFilter {
    /// The name of their workflow.
    pub workflow: Option<String>,
    /// The name of their tenant.
    pub tenant: Option<String>,
    /// The number of their version.
    #[param(format = Int64)]
    pub version: Option<u32>,
    /// Repeat it for tickets with any of several.
    #[param(required = false)]
    pub status: Vec<Status>,
    /// The `key` that they were made with.
    pub key: Option<String>,
    /// The name of their SLA.
    pub sla: Option<String>,
    /// A part of their key, in upper or lower case. It has no index, so a page may end early, and even be empty.
    pub key_contains: Option<String>,
    /// The name of a pool in which one of their tasks is queued or running.
    pub pool: Option<String>,
    /// A label, as `name=value`. Repeat it for tickets with all of several.
    #[param(required = false)]
    pub label: Vec<String>,
    /// Whether they have missed their deadline.
    pub late: Option<bool>,
    /// Whether they are unfinished and likely to miss it.
    pub at_risk: Option<bool>,
    /// Whether Hooke has set them aside, because they cannot be read, decided or stored.
    pub quarantined: Option<bool>,
    /// The name of a signal that they wait for: an approver's inbox.
    pub awaiting: Option<String>,
    /// Created at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    pub created_after: Option<Rfc3339>,
    /// Created before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub created_before: Option<Rfc3339>,
    /// Finished at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    pub finished_after: Option<Rfc3339>,
    /// Finished before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub finished_before: Option<Rfc3339>,
    /// `deadline` puts the soonest first, and tickets that have none last.
    #[param(inline)]
    pub sort: Option<TicketOrder>,
    /// The most tickets on the page. A page of large tickets holds fewer.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TicketOrder {
    Newest,
    Deadline,
}

impl TicketFilter {
    pub fn by_deadline(self) -> Self {
        Self { sort: Some(TicketOrder::Deadline), ..self }
    }

    pub(super) fn into_search(self, scope: &Scope) -> Result<TicketSearch> {
        if self.label.len() > limits::LABELS || !self.label.iter().all(|label| label.contains('=')) {
            let why = format!("give up to {} of them, each as name=value", limits::LABELS);
            return Err(Problem::invalid("label", why));
        }
        self.awaiting.iter().try_for_each(|signal| check_name("awaiting", signal))?;
        self.pool.iter().try_for_each(|pool| check_name("pool", pool))?;
        if self.key_contains.as_deref() == Some("") {
            return Err(Problem::invalid("key_contains", "it is empty, and would match every key"));
        }
        let or = |time: Option<Rfc3339>, otherwise| time.map_or(otherwise, |time| time.0);
        let finished = (self.finished_after.or(self.finished_before))
            .map(|_| or(self.finished_after, Time::MIN)..or(self.finished_before, Time::MAX));
        self.tenant.iter().try_for_each(|tenant| check_name("tenant", tenant))?;
        self.sla.iter().try_for_each(|sla| check_name("sla", sla))?;
        let status_keys = StatusKey::names_where(|StatusKey { status, late, at_risk }| {
            (self.status.is_empty() || self.status.contains(&status))
                && (finished.is_none() || status.is_finished())
                && self.late.is_none_or(|wanted| wanted == late)
                && self.at_risk.is_none_or(|wanted| wanted == at_risk)
        });
        // No ticket finishes before it is made, though the ids of a batch run a little ahead of the clock.
        let end = or(self.created_before, Time::MAX).min(or(self.finished_before, Time::MAX) + Span::from_secs(1));
        Ok(TicketSearch {
            status_keys,
            scope: scope.narrowed(self.tenant.as_deref(), self.workflow.as_deref()),
            version: self.version.map(i64::from),
            key: self.key,
            key_part: self.key_contains,
            pool: self.pool,
            sla: self.sla,
            quarantined: self.quarantined,
            tags: self.label.into_iter().chain(self.awaiting).collect(),
            ids: TicketId::first_at(or(self.created_after, Time::MIN))..TicketId::first_at(end),
            finished,
            by_deadline: self.sort == Some(TicketOrder::Deadline),
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Start from the end.
    #[serde(default)]
    #[param(required = false)]
    newest_first: bool,
    /// The most entries on the page. A page of large entries holds fewer.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before, which was read in the same order.
    cursor: Option<String>,
}

/// Where a page of history starts. One revision can hold more entries than a page.
struct HistoryCursor {
    revision: i32,
    /// How many of its entries have been read, in the order of the list.
    entry: usize,
}

impl fmt::Display for HistoryCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.revision, self.entry)
    }
}

impl FromStr for HistoryCursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (revision, entry) = text.split_once('.').unwrap_or_default();
        Ok(Self { revision: revision.parse()?, entry: entry.parse()? })
    }
}

impl Api {
    pub async fn tickets(&self, by: &Viewer, mut filter: TicketFilter) -> Result<Page<Summary>> {
        let paging = Paging { limit: filter.limit, cursor: filter.cursor.take() };
        let (search, after) = (filter.into_search(by.scope())?, paging.cursor::<Position>()?);
        if after.is_some_and(|after| after.deadline.is_some()) && !search.by_deadline {
            return Err(Problem::invalid("cursor", "it is from a list with `sort=deadline`"));
        }
        let calendars = &self.runtime.catalog().calendars;
        let ResultPage { rows, next } =
            with_db_timeout(self.store.search(&search, after, paging.limit()?, calendars, self.runtime.now())).await?;
        Ok(Page { items: rows, next_cursor: next.map(|position| position.to_string()) })
    }

    pub async fn stats(&self, by: &Viewer) -> Result<Stats> {
        Ok(with_db_timeout(self.store.stats(by.scope())).await?)
    }

    /// For each of a workflow's versions, how many of its tickets have one of these statuses.
    pub async fn count_on_versions(
        &self,
        by: &Viewer,
        workflow: &str,
        versions: &[i32],
        statuses: &[Status],
    ) -> Result<Vec<Count>> {
        Ok(with_db_timeout(self.store.count_on_versions(by.scope(), workflow, versions, statuses)).await?)
    }

    /// People know a ticket by its key. `ids` must come from a list that the caller was allowed to read.
    pub async fn ticket_keys(&self, ids: Vec<TicketId>) -> Result<HashMap<TicketId, String>> {
        if ids.is_empty() { Ok(HashMap::new()) } else { Ok(with_db_timeout(self.store.ticket_keys(&ids)).await?) }
    }

    pub async fn history(
        &self,
        _: &Viewer,
        id: TicketId,
        newest_first: bool,
        paging: &Paging,
    ) -> Result<Page<HistoryEntry>> {
        let limit = paging.limit()?;
        let start =
            paging.cursor()?.unwrap_or(HistoryCursor { revision: if newest_first { i32::MAX } else { 0 }, entry: 0 });
        let found = with_db_timeout(self.store.history(id, start.revision, newest_first, limit))
            .await?
            .ok_or(Refusal::UnknownTicket(id))?;
        let mut items = Vec::new();
        for (revision, list) in found.rows {
            let mut entries: Vec<HistoryEntry> = serde_json::from_str(&list).map_err(Problem::internal)?;
            if newest_first {
                entries.reverse();
            }
            let seen = if revision == start.revision { start.entry } else { 0 };
            for (entry, item) in entries.into_iter().enumerate().skip(seen) {
                if items.len() == limit {
                    return Ok(Page { items, next_cursor: Some(HistoryCursor { revision, entry }.to_string()) });
                }
                items.push(item);
            }
        }
        Ok(Page { items, next_cursor: found.next.map(|revision| HistoryCursor { revision, entry: 0 }.to_string()) })
    }
}

/// List tickets
#[utoipa::path(get, path = "/v1/tickets", tag = "tickets", security(("key" = ["viewer"])), params(TicketFilter),
    responses((status = 200, description = "A page of tickets without their tasks, by default newest first.", body = Page<Summary>)))]
pub async fn list_tickets(api: Api, by: Viewer, Query(filter): Query<TicketFilter>) -> Result<Json<Page<Summary>>> {
    api.tickets(&by, filter).await.map(Json)
}

/// Read a ticket's history
///
/// Every change and attempt, who caused it, and why each engine was chosen.
#[utoipa::path(get, path = "/v1/tickets/{id}/history", tag = "tickets", security(("key" = ["viewer"])),
    params(TicketPath, HistoryQuery),
    responses((status = 200, description = "A page of entries, by default oldest first.", body = Page<HistoryEntry>)))]
pub async fn list_history(
    api: Api,
    by: Viewer,
    Path(path): Path<TicketPath>,
    Query(HistoryQuery { newest_first, limit, cursor }): Query<HistoryQuery>,
) -> Result<Json<Page<HistoryEntry>>> {
    api.history(&by, path.id, newest_first, &Paging { limit, cursor }).await.map(Json)
}
