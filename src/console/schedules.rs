//! Schedules: when they fire, and what has come of that.

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::PageResult;
use super::parts::{self, Tone, badge, card, dialog, empty, tile};
use super::session::Session;
use super::{text, tickets};
use crate::api::{Admin, FormQuery, Paging, Path, Problem, Result, ScheduleView, TicketFilter};
use crate::calendar::CatchUp;
use crate::schedule::{LABEL, Overlap, ScheduleDefinition};
use crate::store::Role;
use crate::value::Json;

const PATH: &str = "/console/schedules";
const SHOWN_TIMES: usize = 6;
const SHOWN_TICKETS: usize = 10;
const SHOWN_DATA_BYTES: usize = 8 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ScheduleButton {
    Pause,
    Resume,
    Delete,
}

#[derive(Deserialize)]
struct ScheduleForm {
    action: ScheduleButton,
}

pub async fn list(session: Session, paging: Result<FormQuery<Paging>>) -> PageResult {
    let page = session.api.schedules(&session.viewer, &paging?.0).await?;
    let rows = html! {
        @for schedule in &page.items {
            tr {
                td { a href={ (PATH) "/" (schedule.name) } { (text::name(&schedule.name)) } }
                td { (state(schedule)) }
                td { (recurrence(&schedule.definition)) }
                td { (workflow_link(&schedule.definition)) }
                td.tight { @if let Some(next) = schedule.next_at { (text::local(next.0, &session.zone)) } }
                td { @if let Some(ticket) = schedule.last_ticket { (parts::ticket_link(ticket)) } }
            }
        }
    };
    let content = html! {
        header.heading { div { h1 { "Schedules" } p.faint { "Each makes a ticket at set times." } } }
        section.card.folding {
            @if page.items.is_empty() { p.empty { "There is none. Make one through " a href="/docs/#/schedules" { "the API" } "." } }
            @else { (parts::table(&["Schedule", "State", "Fires", "Workflow", "Next", "Last ticket"], rows)) }
            (parts::more("More schedules", page.next_cursor.map(|cursor| parts::link(PATH, [("cursor", &*cursor)]))))
        }
    };
    Ok(session.live_page("Schedules", content))
}

pub async fn show(session: Session, name: Result<Path<String>>) -> PageResult {
    let Session { api, viewer, zone, now, .. } = &session;
    let schedule = api.schedule(viewer, &name?.0).await?;
    let (definition, label) = (&schedule.definition, format!("{LABEL}={}", schedule.name));
    let filter = TicketFilter { label: vec![label.clone()], limit: Some(SHOWN_TICKETS), ..TicketFilter::default() };
    let made = api.tickets(viewer, filter).await?;
    let older = |cursor: &str| parts::link("/console/tickets", [("label", &*label), ("cursor", cursor)]);
    let rule = definition.recurrence().map_err(Problem::from)?;
    let times = html! {
        @for time in rule.times_after(*now).take(SHOWN_TIMES) {
            tr { td { (text::local(time, zone)) } td.faint { (text::relative(time, *now)) } }
        }
    };
    let count = |name, tone, count: i64, note| {
        tile(name, if count == 0 { Tone::Idle } else { tone }, text::number(count.unsigned_abs()), note)
    };
    let content = html! {
        header #heading.heading {
            div {
                h1 { span.faint { "Schedule " } (schedule.name) " " (state(&schedule)) }
                p { (recurrence(definition)) span.faint { " · makes a ticket of " } (workflow_link(definition)) }
            }
            @if session.principal.role == Role::Admin { (buttons(definition)) }
        }
        @if let Some(error) = &schedule.last_error { p #why.notice.bad { "Its last ticket was refused: " (error) } }
        div #figures.tiles {
            (count("Fired", Tone::Good, schedule.fired, match definition.catch_up {
                CatchUp::Latest => "after an outage, the latest missed one is made",
                CatchUp::All => "after an outage, all missed ones are made",
                CatchUp::None => "after an outage, no missed one is made",
            }))
            (count("Skipped", Tone::Warn, schedule.skipped, match definition.overlap {
                Overlap::Skip => "while the last ticket was unfinished",
                Overlap::Allow => "its tickets may overlap",
            }))
            (count("Refused", Tone::Bad, schedule.refused, "as a request for the ticket would have been"))
        }
        div #parts.columns.even {
            (card("times", if definition.paused { "Would fire" } else { "Next firings" }, zone.to_string(), parts::table(&["When", "From now"], times)))
            (card("data", "Data of its tickets", "", text::json(&definition.ticket.data.clone().unwrap_or_else(Json::empty_object), SHOWN_DATA_BYTES)))
        }
        (card("tickets", "Its tickets", "Newest first", html! {
            @if made.items.is_empty() { (empty("It has made none yet.")) } @else { div.folding { (tickets::results(&made, older, *now)) } }
        }))
    };
    Ok(session.live_page(&format!("Schedule {}", schedule.name), content))
}

pub async fn act(session: Session, name: Result<Path<String>>, body: Body) -> PageResult {
    let (Path(name), admin): (_, Admin) = (name?, session.principal.allowed()?);
    let paused = match session.api.bodies.form::<ScheduleForm>(body).await?.action {
        ScheduleButton::Pause => true,
        ScheduleButton::Resume => false,
        ScheduleButton::Delete => {
            session.api.delete_schedule(&admin, &name).await?;
            return Ok(Redirect::to(PATH).into_response());
        }
    };
    let definition = session.api.schedule(&session.viewer, &name).await?.definition;
    session.api.put_schedule(&admin, &name, &ScheduleDefinition { paused, ..definition }).await?;
    Ok(Redirect::to(&parts::path(PATH, &name)).into_response())
}

fn buttons(definition: &ScheduleDefinition) -> Markup {
    let (action, name) = if definition.paused { ("resume", "Resume") } else { ("pause", "Pause") };
    let delete = html! {
        p { "It makes no more tickets. Those that it has made stay." }
        button.danger name="action" value="delete" { "Delete the schedule" }
    };
    html! {
        div #actions.buttons {
            form id=(action) method="post" { button.primary name="action" value=(action) { (name) } }
            (dialog("delete", "Delete", "Delete this schedule?", delete))
        }
    }
}

fn state(schedule: &ScheduleView) -> Markup {
    match schedule.last_error {
        _ if schedule.definition.paused => badge(Tone::Warn, "paused"),
        Some(_) => badge(Tone::Bad, "failing"),
        None => badge(Tone::Good, "active"),
    }
}

fn recurrence(ScheduleDefinition { cron, zone, every, .. }: &ScheduleDefinition) -> Markup {
    html! {
        @if let Some(cron) = cron { code { (cron) } span.faint { " in " (zone.clone().unwrap_or_default()) } }
        @if let Some(every) = every { "every " (every) }
    }
}

fn workflow_link(definition: &ScheduleDefinition) -> Markup {
    html! { a href={ "/console/workflows/" (definition.ticket.workflow) } { (definition.ticket.workflow) } }
}
