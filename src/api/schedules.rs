//! Schedules: tickets that are made at set times.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::body::Limit;
use super::extract::{DryRun, Path, Query, check_name};
use super::response::{Put, Written};
use super::{Admin, Api, Page, Paging, Problem, Result, Viewer};
use crate::runtime::RuntimeError;
use crate::schedule::ScheduleDefinition;
use crate::store::{ScheduleRow, with_db_timeout};
use crate::ticket::{Caller, Refusal};
use crate::value::{self, Rfc3339, TicketId, limits};

const DEFAULT_TIMES: usize = 10;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_schedules))
        .routes(routes!(put_schedule, get_schedule, delete_schedule))
        .routes(routes!(list_firing_times))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct SchedulePath {
    /// The schedule's name.
    #[param(example = "nightly")]
    name: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Schedule)]
pub struct ScheduleView {
    pub name: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub definition: ScheduleDefinition,
    /// Its next firing. Null while it is paused.
    #[schema(required)]
    pub next_at: Option<Rfc3339>,
    /// The newest ticket with its label.
    #[schema(required)]
    pub last_ticket: Option<TicketId>,
    /// The firings that have made a ticket.
    pub fired: i64,
    /// The firings that `overlap: skip` has passed over.
    pub skipped: i64,
    /// The firings whose ticket was refused.
    pub refused: i64,
    /// Why the last of those was, unless a ticket has been made since.
    #[schema(required)]
    pub last_error: Option<String>,
}

impl ScheduleView {
    fn of(row: ScheduleRow) -> Result<Self> {
        let ScheduleRow { name, definition, next_at, fired, skipped, refused, last_error, last_ticket } = row;
        let damaged = |error| Problem::internal(format!("the stored schedule {name:?} is damaged: {error}"));
        let definition = serde_json::from_str(&definition).map_err(damaged)?;
        let (next_at, last_ticket) = (next_at.map(Rfc3339), last_ticket.map(|ticket| ticket.id));
        Ok(Self { name, definition, next_at, last_ticket, fired, skipped, refused, last_error })
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct TimesQuery {
    /// All times are after this. Now if absent.
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Rfc3339>,
    /// How many times to list.
    #[param(minimum = 1, maximum = 1000, default = 10)]
    count: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Times {
    items: Vec<Rfc3339>,
}

impl Api {
    pub async fn schedules(&self, _: &Viewer, paging: &Paging) -> Result<Page<ScheduleView>> {
        let (after, rows) = paging.after_and_rows()?;
        let rows = with_db_timeout(self.store.schedules(after, rows)).await?;
        let page = paging.page(rows.into_iter(), |row| row.name.clone())?;
        // A damaged one is logged and left out.
        let items = self.compute(|| page.items.into_iter().flat_map(ScheduleView::of).collect()).await?;
        Ok(Page { items, next_cursor: page.next_cursor })
    }

    pub async fn schedule(&self, _: &Viewer, name: &str) -> Result<ScheduleView> {
        let row = with_db_timeout(self.store.schedule(name)).await?;
        ScheduleView::of(row.ok_or_else(|| Problem::not_found("schedule", name))?)
    }

    /// Returns what is stored under the name, if that is readable.
    async fn check_schedule(&self, name: &str, schedule: &ScheduleDefinition) -> Result<Option<ScheduleDefinition>> {
        check_name("name", name)?;
        schedule.recurrence()?;
        schedule.check_ticket()?;
        let known = with_db_timeout(self.store.schedule(name)).await?.map(ScheduleView::of).and_then(Result::ok);
        // A schedule whose ticket a later version refuses can still be paused.
        let same_ticket =
            |known: &ScheduleView| value::Json::of(&known.definition.ticket) == value::Json::of(&schedule.ticket);
        if !(schedule.paused && known.as_ref().is_some_and(same_ticket)) {
            self.try_ticket(name, schedule).await?;
        }
        Ok(known.map(|known| known.definition))
    }

    pub async fn put_schedule(
        &self,
        by: &Admin,
        name: &str,
        schedule: &ScheduleDefinition,
    ) -> Result<Written<ScheduleView>> {
        self.check_schedule(name, schedule).await?;
        let (recurrence, definition) = (schedule.recurrence()?, value::Json::of(schedule).text().to_owned());
        let written = with_db_timeout(async {
            let mut change = self.store.change_catalog().await?;
            let known = change.schedule(name).await?;
            let created = known.is_none();
            let known = known.unwrap_or_else(|| ScheduleRow { name: name.into(), ..ScheduleRow::default() });
            // While the times stay the same, an edit loses no firing that is due.
            let was = serde_json::from_str(&known.definition).ok();
            let same_times = was.is_some_and(|was: ScheduleDefinition| was.recurrence().as_ref() == Ok(&recurrence));
            let next_at = known.next_at.filter(|_| same_times).or_else(|| recurrence.next_after(self.now()));
            let next_at = next_at.filter(|_| !schedule.paused);
            let is_changed = (&known.definition, known.next_at) != (&definition, next_at);
            let row = ScheduleRow { definition, next_at, ..known };
            if is_changed {
                change.put_schedule(&row, &schedule.ticket).await?;
                change.commit().await?;
                tracing::info!(by = %by.name(), schedule = name, "stored a schedule");
            }
            Ok::<_, Problem>(Written { value: ScheduleView::of(row)?, created })
        });
        written.await.inspect(|_| self.runtime.schedules_changed())
    }

    /// Refuses a schedule whose ticket would be refused now, unless that is for a cause that passes.
    async fn try_ticket(&self, name: &str, schedule: &ScheduleDefinition) -> Result<()> {
        match self.runtime.quote(schedule.request(name, self.now()), Caller::default()).await {
            Ok(_) | Err(RuntimeError::Refused(Refusal::PoolFull(_))) => Ok(()),
            Err(RuntimeError::Refused(refusal)) => Err(Problem::from(refusal).within("ticket")),
            Err(other) => Err(other.into()),
        }
    }

    pub async fn delete_schedule(&self, by: &Admin, name: &str) -> Result<()> {
        if !with_db_timeout(self.store.remove_schedule(name)).await? {
            return Err(Problem::not_found("schedule", name));
        }
        tracing::info!(by = %by.name(), schedule = name, "deleted a schedule");
        Ok(())
    }
}

/// Make or change a schedule
///
/// Each firing makes one ticket, with the label `schedule={name}`, whatever crashes and however many replicas run.
#[utoipa::path(put, path = "/v1/schedules/{name}", tag = "schedules", security(("key" = ["admin"])),
    params(SchedulePath, DryRun),
    request_body(content = ScheduleDefinition, example = json!({
        "cron": "30 2 * * *", "zone": "Europe/Berlin", "ticket": {"workflow": "refund", "data": {"amount": 120}}})),
    responses((status = 201, description = "It was made.", body = ScheduleView),
              (status = 200, description = "It was changed.", body = ScheduleView),
              (status = 404, description = "The ticket's workflow or its version does not exist.")))]
async fn put_schedule(
    api: Api,
    by: Admin,
    Path(path): Path<SchedulePath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Put<ScheduleView>> {
    let (schedule, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    if dry_run {
        return Ok(Put::tried(api.check_schedule(&path.name, &schedule).await?.as_ref(), &schedule));
    }
    api.put_schedule(&by, &path.name, &schedule).await.map(Put::Written)
}

/// List schedules
#[utoipa::path(get, path = "/v1/schedules", tag = "schedules", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of schedules, by name.", body = Page<ScheduleView>)))]
async fn list_schedules(api: Api, by: Viewer, Query(paging): Query<Paging>) -> Result<Json<Page<ScheduleView>>> {
    api.schedules(&by, &paging).await.map(Json)
}

/// Read a schedule
#[utoipa::path(get, path = "/v1/schedules/{name}", tag = "schedules", security(("key" = ["viewer"])),
    params(SchedulePath), responses((status = 200, description = "The schedule.", body = ScheduleView)))]
async fn get_schedule(api: Api, by: Viewer, Path(path): Path<SchedulePath>) -> Result<Json<ScheduleView>> {
    api.schedule(&by, &path.name).await.map(Json)
}

/// Delete a schedule
///
/// The tickets that it has made stay.
#[utoipa::path(delete, path = "/v1/schedules/{name}", tag = "schedules", security(("key" = ["admin"])),
    params(SchedulePath), responses((status = 204, description = "It was deleted.")))]
async fn delete_schedule(api: Api, by: Admin, Path(path): Path<SchedulePath>) -> Result<StatusCode> {
    api.delete_schedule(&by, &path.name).await.map(|()| StatusCode::NO_CONTENT)
}

/// List a schedule's times
///
/// When it fires, or would if it were not paused.
#[utoipa::path(get, path = "/v1/schedules/{name}/times", tag = "schedules", security(("key" = ["viewer"])),
    params(SchedulePath, TimesQuery), responses((status = 200, description = "The times, in order.", body = Times)))]
async fn list_firing_times(
    api: Api,
    by: Viewer,
    Path(path): Path<SchedulePath>,
    Query(query): Query<TimesQuery>,
) -> Result<Json<Times>> {
    let count = query.count.unwrap_or(DEFAULT_TIMES);
    if !(1..=limits::PAGE_ITEMS).contains(&count) {
        return Err(Problem::invalid("count", format!("ask for 1 to {} times", limits::PAGE_ITEMS)));
    }
    let recurrence = api.schedule(&by, &path.name).await?.definition.recurrence()?;
    let from = query.from.map_or(api.now(), |from| from.0);
    let items = api.compute(move || recurrence.times_after(from).take(count).map(Rfc3339).collect()).await?;
    Ok(Json(Times { items }))
}
