//! Calendars: when a desk is open.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::body::Limit;
use super::extract::{DryRun, Path, Query, check_name};
use super::response::{Put, Written};
use super::{Admin, Api, Code, Page, Paging, Problem, Result, Viewer};
use crate::calendar::{Calendar, CalendarDefinition, OpenSpan};
use crate::store::{CalendarRow, with_db_timeout};
use crate::value::{self, Rfc3339, Time};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_calendars))
        .routes(routes!(put_calendar, get_calendar, delete_calendar))
        .routes(routes!(get_due_time))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct CalendarPath {
    /// The calendar's name.
    #[param(example = "office")]
    name: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Calendar)]
pub struct CalendarView {
    pub name: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub definition: CalendarDefinition,
    /// Whether its last edit has yet to reach some of its tickets.
    pub applying: bool,
}

impl CalendarView {
    fn of(CalendarRow { name, definition, applying }: CalendarRow) -> Result<Self> {
        let definition = serde_json::from_str(&definition);
        let damaged = |error| Problem::internal(format!("the stored calendar {name:?} is damaged: {error}"));
        Ok(Self { definition: definition.map_err(damaged)?, name, applying })
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DueQuery {
    /// When the count starts. Now if absent.
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Rfc3339>,
    /// The open time, in hours or less.
    #[param(value_type = String, example = "8h")]
    within: OpenSpan,
}

#[derive(Serialize, ToSchema)]
struct Due {
    at: Rfc3339,
}

impl Api {
    pub async fn calendars(&self, _: &Viewer, paging: &Paging) -> Result<Page<CalendarView>> {
        let (after, rows) = paging.after_and_rows()?;
        let rows = with_db_timeout(self.store.calendars(after, rows)).await?;
        let page = paging.page(rows.into_iter(), |row| row.name.clone())?;
        // A damaged one is logged and left out.
        let items = self.compute(|| page.items.into_iter().flat_map(CalendarView::of).collect()).await?;
        Ok(Page { items, next_cursor: page.next_cursor })
    }

    pub async fn calendar(&self, _: &Viewer, name: &str) -> Result<CalendarView> {
        let row = with_db_timeout(self.store.calendar(name)).await?;
        CalendarView::of(row.ok_or_else(|| Problem::not_found("calendar", name))?)
    }

    /// Returns whether it is new.
    pub async fn put_calendar(&self, by: &Admin, name: &str, definition: &CalendarDefinition) -> Result<bool> {
        check_name("name", name)?;
        let definition = value::Json::of(definition);
        self.update_catalog(async {
            let mut change = self.store.change_catalog().await?;
            let known = change.calendar(name).await?;
            if known.as_ref().is_none_or(|known| known.definition != definition.text()) {
                change.put_calendar(name, definition.text()).await?;
                change.commit().await?;
                tracing::info!(by = %by.name(), calendar = name, "stored a calendar");
            }
            Ok(known.is_none())
        })
        .await
    }

    pub async fn delete_calendar(&self, by: &Admin, name: &str) -> Result<()> {
        self.update_catalog(async {
            let mut change = self.store.change_catalog().await?;
            if let Some(user) = change.calendar_user(name).await? {
                return Err(Problem::new(Code::InUse, format!("the calendar {name:?} is used by {user}")));
            }
            if !change.remove_calendar(name).await? {
                return Err(Problem::not_found("calendar", name));
            }
            change.commit().await?;
            tracing::info!(by = %by.name(), calendar = name, "deleted a calendar");
            Ok(())
        })
        .await
    }
}

/// Make or change a calendar
///
/// A change moves the deadlines of the unfinished tickets that count in it, in the background.
#[utoipa::path(put, path = "/v1/calendars/{name}", tag = "calendars", security(("key" = ["admin"])),
    params(CalendarPath, DryRun),
    request_body(content = CalendarDefinition, example = json!({
        "zone": "Europe/Berlin",
        "hours": {"mon": ["09:00-12:00", "13:00-17:00"], "tue": ["09:00-17:00"], "fri": ["22:00-06:00"]},
        "holidays": ["2027-12-24"]})),
    responses((status = 201, description = "It was made.", body = CalendarView),
              (status = 200, description = "It was changed.", body = CalendarView)))]
async fn put_calendar(
    api: Api,
    by: Admin,
    viewer: Viewer,
    Path(path): Path<CalendarPath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Put<CalendarView>> {
    let (definition, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    if dry_run {
        check_name("name", &path.name)?;
        let stored = with_db_timeout(api.store.calendar(&path.name)).await?.and_then(|row| CalendarView::of(row).ok());
        return Ok(Put::tried(stored.as_ref().map(|stored| &stored.definition), &definition));
    }
    let created = api.put_calendar(&by, &path.name, &definition).await?;
    Ok(Put::Written(Written { value: api.calendar(&viewer, &path.name).await?, created }))
}

/// List calendars
#[utoipa::path(get, path = "/v1/calendars", tag = "calendars", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of calendars, by name.", body = Page<CalendarView>)))]
async fn list_calendars(api: Api, by: Viewer, Query(paging): Query<Paging>) -> Result<Json<Page<CalendarView>>> {
    api.calendars(&by, &paging).await.map(Json)
}

/// Read a calendar
#[utoipa::path(get, path = "/v1/calendars/{name}", tag = "calendars", security(("key" = ["viewer"])),
    params(CalendarPath), responses((status = 200, description = "The calendar.", body = CalendarView)))]
async fn get_calendar(api: Api, by: Viewer, Path(path): Path<CalendarPath>) -> Result<Json<CalendarView>> {
    api.calendar(&by, &path.name).await.map(Json)
}

/// Delete a calendar
#[utoipa::path(delete, path = "/v1/calendars/{name}", tag = "calendars", security(("key" = ["admin"])),
    params(CalendarPath),
    responses((status = 204, description = "It was deleted."),
              (status = 409, description = "A version of a workflow or a pool names it.")))]
async fn delete_calendar(api: Api, by: Admin, Path(path): Path<CalendarPath>) -> Result<StatusCode> {
    api.delete_calendar(&by, &path.name).await.map(|()| StatusCode::NO_CONTENT)
}

/// Work out a due time
///
/// When so much open time will have passed. If that is at closing time, it is not the next opening.
#[utoipa::path(get, path = "/v1/calendars/{name}/due", tag = "calendars", security(("key" = ["viewer"])),
    params(CalendarPath, DueQuery), responses((status = 200, description = "The time.", body = Due)))]
async fn get_due_time(
    api: Api,
    by: Viewer,
    Path(path): Path<CalendarPath>,
    Query(query): Query<DueQuery>,
) -> Result<Json<Due>> {
    let within = query.within.in_open_hours().map_err(|why| Problem::invalid("within", why))?;
    let calendar = Calendar::new(api.calendar(&by, &path.name).await?.definition, 1);
    match calendar.after(query.from.map_or(api.now(), |from| from.0), within) {
        at if at > Time::LAST => Err(Problem::invalid("within", "so much open time does not pass by the year 9999")),
        at => Ok(Json(Due { at: Rfc3339(at) })),
    }
}
