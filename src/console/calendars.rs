//! Calendars: when each desk is open, and a form to change that.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::PageResult;
use super::parts::{self, Tone, badge, card, dialog, empty, field, hidden, percent, tile};
use super::session::Session;
use super::text;
use crate::api::{Admin, CalendarView, FormQuery, Paging, Path, Problem, Result};
use crate::calendar::{Calendar, CalendarDefinition, Day, Holiday};
use crate::store::Role;
use crate::value::{Span, Time};

const PATH: &str = "/console/calendars";
const DAY_MINUTES: u16 = 24 * 60;
const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A calendar as it is typed: lists are separated by commas or spaces.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CalendarForm {
    action: String,
    name: String,
    zone: String,
    /// From Monday on.
    hours: Vec<String>,
    holidays: String,
}

impl CalendarForm {
    fn of(CalendarView { name, definition, .. }: &CalendarView) -> Self {
        Self {
            name: name.clone(),
            zone: definition.zone.to_string(),
            hours: Day::ALL.map(|day| listed(definition.hours.get(&day).into_iter().flatten())).into(),
            holidays: listed(&definition.holidays),
            ..Self::default()
        }
    }

    fn definition(&self) -> Result<CalendarDefinition> {
        let items = |list: &str| list.replace(',', " ").split_whitespace().map(String::from).collect::<Vec<_>>();
        let hours = Day::ALL.into_iter().zip(self.hours.iter().map(|list| items(list)));
        let hours: BTreeMap<_, _> = hours.filter(|(_, shifts)| !shifts.is_empty()).collect();
        let written = serde_json::json!({"zone": self.zone.trim(), "hours": hours, "holidays": items(&self.holidays)});
        Ok(serde_path_to_error::deserialize(written)?)
    }

    fn fields(&self) -> Markup {
        html! {
            (field("Time zone", html! { input name="zone" value=(self.zone) required placeholder="Europe/Berlin"; }))
            div.pairs {
                @for (index, day) in DAY_NAMES.into_iter().enumerate() {
                    (field(day, html! { input name="hours" value=[self.hours.get(index)] placeholder="closed"; }))
                }
            }
            (field("Holidays", html! { textarea name="holidays" rows="3" placeholder="2027-12-24, 2027-12-31" { (self.holidays) } }))
            button.primary name="action" value="save" { "Save the calendar" }
        }
    }
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn link(name: &str) -> Markup {
    html! { a href={ (PATH) "/" (name) } { (name) } }
}

pub async fn list(session: Session, paging: Result<FormQuery<Paging>>) -> PageResult {
    list_page(&session, &paging?.0, None).await
}

pub async fn show(session: Session, name: Result<Path<String>>) -> PageResult {
    page(&session, &name?.0, None).await
}

pub async fn add(session: Session, body: Body) -> PageResult {
    let (admin, form): (Admin, CalendarForm) = (session.principal.allowed()?, session.api.bodies.form(body).await?);
    let name = form.name.trim();
    let added = async {
        if session.api.calendar(&session.viewer, name).await.is_ok() {
            return Err(Problem::invalid("name", "there is such a calendar already"));
        }
        session.api.put_calendar(&admin, name, &form.definition()?).await
    };
    match added.await {
        Ok(_) => Ok(Redirect::to(&parts::path(PATH, name)).into_response()),
        Err(problem) => list_page(&session, &Paging::default(), Some((form, problem))).await,
    }
}

pub async fn act(session: Session, name: Result<Path<String>>, body: Body) -> PageResult {
    let (Path(name), admin): (_, Admin) = (name?, session.principal.allowed()?);
    let form: CalendarForm = session.api.bodies.form(body).await?;
    let done = async {
        match form.action.as_str() {
            "delete" => session.api.delete_calendar(&admin, &name).await.map(|()| PATH.into()),
            _ => session.api.put_calendar(&admin, &name, &form.definition()?).await.map(|_| parts::path(PATH, &name)),
        }
    };
    match done.await {
        Ok(next) => Ok(Redirect::to(&next).into_response()),
        Err(problem) => page(&session, &name, Some((form, problem))).await,
    }
}

/// `refused` is a form that changed nothing. What was typed into it is kept.
async fn list_page(session: &Session, paging: &Paging, refused: Option<(CalendarForm, Problem)>) -> PageResult {
    let page = session.api.calendars(&session.viewer, paging).await?;
    let (form, problem) = refused.unzip();
    let office =
        || CalendarForm { zone: session.zone.to_string(), hours: vec!["09:00-17:00".into(); 5], ..Default::default() };
    let form = form.unwrap_or_else(office);
    let rows = html! {
        @for CalendarView { name, definition, .. } in &page.items {
            tr {
                td { (link(name)) }
                td { (state(&Calendar::new(definition.clone(), 1), session.now)) }
                td { (definition.zone) }
                td.tight { (text::hours(definition.hours_a_week())) }
                td.tight { (coming_holidays(definition, session.now).next().map_or("–".into(), ToString::to_string)) }
            }
        }
    };
    let content = html! {
        header.heading {
            div { h1 { "Calendars" } p.faint { "The open hours in which SLAs are counted and teams work." } }
            @if session.principal.role == Role::Admin {
                @let fields = html! { (field("Name", html! { input name="name" value=(form.name) required; })) (form.fields()) };
                div #actions.buttons { (dialog("add", "Add a calendar", "Add a calendar", fields)) }
            }
        }
        @if let Some(problem) = &problem { (parts::refusal(problem)) }
        section.card.folding {
            @if page.items.is_empty() { (empty("There is no calendar, so all deadlines count day and night.")) }
            @else { (parts::table(&["Calendar", "Now", "Time zone", "Open in a week", "Next holiday"], rows)) }
            (parts::more("More calendars", page.next_cursor.map(|cursor| parts::link(PATH, [("cursor", &*cursor)]))))
        }
    };
    Ok(parts::with_status(problem.as_ref(), session.page("Calendars", content)))
}

async fn page(session: &Session, name: &str, refused: Option<(CalendarForm, Problem)>) -> PageResult {
    let (view, now) = (session.api.calendar(&session.viewer, name).await?, session.now);
    let (definition, calendar) = (&view.definition, Calendar::new(view.definition.clone(), 1));
    let (form, problem) = refused.unzip();
    let form = form.filter(|form| form.action != "delete").unwrap_or_else(|| CalendarForm::of(&view));
    let holidays: Vec<_> = coming_holidays(definition, now).collect();
    let due = |hours: i64| {
        let at = calendar.after(now, Span::from_secs(3600 * hours));
        tile(
            &format!("{hours} open hours from now"),
            Tone::Idle,
            text::relative(at, now),
            text::local(at, &session.zone),
        )
    };
    let content = html! {
        header #heading.heading {
            div {
                h1 { span.faint { "Calendar " } (name) " " (state(&calendar, now)) }
                p.faint { "In " (definition.zone) ", where it is " (text::local(now, &definition.zone)) "." }
            }
            @if session.principal.role == Role::Admin {
                @let edit = html! { p { "The deadlines of unfinished tickets move with it." } (form.fields()) };
                @let delete = html! { (hidden("action", "delete")) p { "That is refused while a workflow or a pool names it." } button.danger { "Delete the calendar" } };
                div #actions.buttons {
                    (dialog("edit", "Edit", "Edit this calendar", edit))
                    (dialog("delete", "Delete", "Delete this calendar?", delete))
                }
            }
        }
        @if let Some(problem) = &problem { (parts::refusal(problem)) }
        @if view.applying { p #applying.notice.busy role="status" { "The last change is still moving the deadlines of tickets." } }
        div #figures.tiles.small { (due(1)) (due(4)) (due(8)) (due(24)) }
        div #parts.columns {
            (card("week", "Open hours", format!("{} a week", text::hours(definition.hours_a_week())), week(definition)))
            (card("holidays", "Coming holidays", text::number(holidays.len() as u64), html! {
                @if holidays.is_empty() { (empty("There are none.")) }
                @else { p.padded.tags { @for Holiday(day) in holidays { span.tag { (day.strftime("%a %-d %b %Y")) } } } }
            }))
        }
    };
    let title = format!("Calendar {name}");
    Ok(parts::with_status(problem.as_ref(), session.live_page(&title, content)))
}

fn state(calendar: &Calendar, now: Time) -> Markup {
    match calendar.next_open(now) {
        opens if opens == now => badge(Tone::Good, "open"),
        opens => badge(Tone::Idle, html! { "closed, opens " (text::relative(opens, now)) }),
    }
}

fn coming_holidays(definition: &CalendarDefinition, now: Time) -> impl Iterator<Item = &Holiday> {
    definition.holidays.range(Holiday(definition.zone.local(now).date())..)
}

/// A bar for each day, on which a span past midnight goes on in the next.
fn week(definition: &CalendarDefinition) -> Markup {
    let shifts = |day: usize| definition.hours.get(&Day::ALL[day % 7]).into_iter().flatten();
    let part = |minutes: u16| percent(minutes.into(), DAY_MINUTES.into());
    html! {
        div.padded {
            @for (day, name) in DAY_NAMES.into_iter().enumerate() {
                @let own = shifts(day).map(|shift| shift.minutes().start..shift.minutes().end.min(DAY_MINUTES));
                @let overrun = shifts(day + 6).map(|shift| 0..shift.minutes().end.saturating_sub(DAY_MINUTES));
                div.row {
                    span { (name) }
                    svg.stacked aria-hidden="true" {
                        @for span in own.chain(overrun) { rect.good x=(part(span.start)) width=(part(span.end - span.start)) height="100%" {} }
                    }
                    span.faint { @if shifts(day).next().is_some() { (listed(shifts(day))) } @else { "–" } }
                }
            }
            div.row { span {} div.axis { @for hour in [0, 6, 12, 18, 24] { span { (format!("{hour:02}")) } } } }
        }
    }
}
