//! Reports over finished tickets, as JSON or CSV.

use std::collections::BTreeMap;
use std::ops::Range;

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::extract::{Query, check_name};
use super::table::{self, Row};
use super::{Api, Problem, Result, Viewer, scope};
use crate::calendar::Zone;
use crate::report::{Outcomes, TimeSpent};
use crate::runtime::RuntimeError;
use crate::store::{Dimension, Group, MAX_GROUPS, ReportFilter};
use crate::value::{Name, Rfc3339, Scope, Span, Time, excerpt};

const MAX_DIMENSIONS: usize = 6;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(report_sla)).routes(routes!(report_time))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields, default)]
#[into_params(parameter_in = Query)]
pub struct SlaQuery {
    /// Finished at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    pub from: Option<Rfc3339>,
    /// Finished before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub to: Option<Rfc3339>,
    /// Only this workflow's tickets.
    pub workflow: Option<String>,
    /// Only this tenant's tickets.
    pub tenant: Option<String>,
    /// `workflow`, `sla`, `tenant`, `day` or `label.NAME`. Repeat it to group by several.
    #[param(required = false)]
    pub group_by: Vec<String>,
    /// The time zone in which a `day` starts. UTC if absent.
    #[param(value_type = Option<String>)]
    pub zone: Option<Zone>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TimeQuery {
    /// Finished at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    pub from: Option<Rfc3339>,
    /// Finished before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub to: Option<Rfc3339>,
    /// Only this workflow's tickets.
    pub workflow: Option<String>,
    /// Only this tenant's tickets.
    pub tenant: Option<String>,
    /// Only those that have missed their deadline, or only the others.
    pub late: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Report<T> {
    pub items: Vec<T>,
}

#[derive(Serialize, ToSchema)]
pub struct SlaRow {
    /// Its value for each `group_by`, which is null for tickets without an SLA, a tenant or that label.
    #[schema(value_type = BTreeMap<String, Option<String>>)]
    pub group: IndexMap<String, Option<String>>,
    pub tickets: u64,
    /// Completed by the deadline, or without one.
    pub on_time: u64,
    /// Completed after it.
    pub late: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// The median of the time that the completed ones used, on their clocks.
    #[schema(required)]
    pub p50_ms: Option<i64>,
    #[schema(required)]
    pub p95_ms: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct TimeRow {
    /// Only in a report over all workflows.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub workflow: Option<Name>,
    #[schema(value_type = String)]
    pub task: Name,
    /// Each pass and each item of a `for_each` is one.
    pub runs: i64,
    /// Ready, and not yet taken by an engine or a worker.
    pub queued_ms: i64,
    /// With an engine or a worker.
    pub working_ms: i64,
    /// For a signal, a sleep or a child, or between attempts.
    pub waiting_ms: i64,
}

impl Row for SlaRow {
    const COLUMNS: &[&str] = &["tickets", "on_time", "late", "failed", "cancelled", "p50_ms", "p95_ms"];

    fn texts(&self) -> Vec<Option<&str>> {
        self.group.values().map(Option::as_deref).collect()
    }

    fn numbers(&self) -> Vec<Option<i64>> {
        let counts = [self.tickets, self.on_time, self.late, self.failed, self.cancelled];
        counts.into_iter().map(|count| Some(count.cast_signed())).chain([self.p50_ms, self.p95_ms]).collect()
    }
}

impl Row for TimeRow {
    const COLUMNS: &[&str] = &["task", "runs", "queued_ms", "working_ms", "waiting_ms"];

    fn texts(&self) -> Vec<Option<&str>> {
        self.workflow.iter().chain([&self.task]).map(|name| Some(name.as_str())).collect()
    }

    fn numbers(&self) -> Vec<Option<i64>> {
        [self.runs, self.queued_ms, self.working_ms, self.waiting_ms].map(Some).into()
    }
}

fn dimensions(group_by: &[String]) -> Result<Vec<Dimension>> {
    if group_by.len() > MAX_DIMENSIONS {
        return Err(Problem::invalid("group_by", format!("the limit is {MAX_DIMENSIONS} of them")));
    }
    let dimension = |(index, name): (usize, &String)| {
        let refuse = |why| Err(Problem::invalid("group_by", format!("{:?} {why}", excerpt(name, 64))));
        match (name.as_str(), name.strip_prefix("label.")) {
            _ if group_by[..index].contains(name) => refuse("is given twice"),
            ("workflow", _) => Ok(Dimension::Workflow),
            ("sla", _) => Ok(Dimension::Sla),
            ("tenant", _) => Ok(Dimension::Tenant),
            ("day", _) => Ok(Dimension::Day),
            (_, Some(label)) if !label.is_empty() && !label.contains('=') => Ok(Dimension::Label(label.into())),
            _ => refuse("is none of workflow, sla, tenant, day and label.NAME"),
        }
    };
    group_by.iter().enumerate().map(dimension).collect()
}

impl Api {
    pub async fn sla_report(&self, viewer: &Viewer, query: SlaQuery) -> Result<Vec<SlaRow>> {
        let SlaQuery { from, to, workflow, tenant, group_by, zone } = query;
        let (by, scope) =
            (dimensions(&group_by)?, self.report_scope(viewer, tenant.as_deref(), workflow.as_deref()).await?);
        let filter = ReportFilter { scope, finished: span(from, to)?, late: None };
        let groups = self.store.outcomes(&filter, &by, &zone.unwrap_or_default()).await?.ok_or_else(|| {
            let why = format!("that makes more than {MAX_GROUPS} groups; group by less, or ask for a shorter time");
            Problem::invalid("group_by", why)
        })?;
        let row = move |(values, Outcomes { on_time, late, failed, cancelled, mut used }): (Group, _)| {
            let [p50_ms, p95_ms] = [50, 95].map(|percent| used.percentile(percent).map(Span::millis));
            let (group, tickets) =
                (group_by.iter().cloned().zip(values).collect(), on_time + late + failed + cancelled);
            SlaRow { group, tickets, on_time, late, failed, cancelled, p50_ms, p95_ms }
        };
        self.compute(|| groups.into_iter().map(row).collect()).await
    }

    /// The task with the most time comes first.
    pub async fn time_report(&self, viewer: &Viewer, query: TimeQuery) -> Result<Vec<TimeRow>> {
        let scope = self.report_scope(viewer, query.tenant.as_deref(), query.workflow.as_deref()).await?;
        let filter = ReportFilter { scope, finished: span(query.from, query.to)?, late: query.late };
        let mut tasks = BTreeMap::<_, TimeSpent>::new();
        for ((workflow, number), spent) in self.store.time_spent(&filter).await? {
            let version = match self.runtime.version(&workflow, Some(number)).await {
                // Its tickets are quarantined when they are read, and must not keep all others out of the report.
                Err(RuntimeError::Refused(_)) => continue,
                version => version?,
            };
            for (task, spent) in
                version.workflow.tasks.iter().zip(spent).filter(|(_, spent)| *spent != TimeSpent::default())
            {
                *tasks.entry((workflow.clone(), task.id.clone())).or_default() += spent;
            }
        }
        let mut tasks = Vec::from_iter(tasks);
        tasks.sort_by_key(|(_, spent)| std::cmp::Reverse(spent.total()));
        let row = |((workflow, task), spent): ((Name, Name), TimeSpent)| {
            let [queued_ms, working_ms, waiting_ms] = [spent.queued, spent.working, spent.waiting].map(Span::millis);
            let workflow = query.workflow.is_none().then_some(workflow);
            TimeRow { workflow, task, runs: spent.runs, queued_ms, working_ms, waiting_ms }
        };
        Ok(tasks.into_iter().map(row).collect())
    }

    async fn report_scope(&self, by: &Viewer, tenant: Option<&str>, workflow: Option<&str>) -> Result<Scope> {
        tenant.map(|tenant| check_name("tenant", tenant)).transpose()?;
        // A misspelt name must not pass for a week without tickets.
        if let Some(workflow) = workflow {
            scope::check_workflow(by.scope(), workflow)?;
            self.runtime.version(workflow, None).await?;
        }
        Ok(by.scope().narrowed(tenant, workflow))
    }
}

fn span(from: Option<Rfc3339>, to: Option<Rfc3339>) -> Result<Range<Time>> {
    let span = from.map_or(Time::MIN, |from| from.0)..to.map_or(Time::MAX, |to| to.0);
    if span.end < span.start { Err(Problem::invalid("to", "it is before `from`")) } else { Ok(span) }
}

/// `first_columns` are the headings that a table has before those of its kind of row.
fn answer<T: Row + Serialize>(headers: &HeaderMap, first_columns: &[String], items: Vec<T>) -> Response {
    let report = match table::is_wanted(headers) {
        true => table::csv(first_columns, &items),
        false => axum::Json(Report { items }).into_response(),
    };
    ([(header::VARY, "accept")], report).into_response()
}

/// Report how deadlines were kept
///
/// Counts the tickets that finished in a span of time, and that retention has not yet removed.
/// With `Accept: text/csv` the answer is a table, in which no cell can act as a formula.
#[utoipa::path(get, path = "/v1/reports/sla", tag = "reports", security(("key" = ["viewer"])), params(SlaQuery),
    responses((status = 200, description = "A row for each group that has tickets, in the order of their values.",
               content((Report<SlaRow> = "application/json"), (String = "text/csv"))),
              (status = 404, description = "The workflow does not exist.")))]
async fn report_sla(api: Api, by: Viewer, Query(query): Query<SlaQuery>, headers: HeaderMap) -> Result<Response> {
    let columns = query.group_by.clone();
    Ok(answer(&headers, &columns, api.sla_report(&by, query).await?))
}

/// Report where the time went
///
/// Sums up the tasks of the tickets that finished in a span of time. The times are as they passed, by day and by night.
/// With `Accept: text/csv` the answer is a table, in which no cell can act as a formula.
#[utoipa::path(get, path = "/v1/reports/time", tag = "reports", security(("key" = ["viewer"])), params(TimeQuery),
    responses((status = 200, description = "A row for each task that ran, the one with the most time first.",
               content((Report<TimeRow> = "application/json"), (String = "text/csv"))),
              (status = 404, description = "The workflow does not exist.")))]
async fn report_time(api: Api, by: Viewer, Query(query): Query<TimeQuery>, headers: HeaderMap) -> Result<Response> {
    let columns = Vec::from_iter(query.workflow.is_none().then(|| "workflow".into()));
    Ok(answer(&headers, &columns, api.time_report(&by, query).await?))
}
