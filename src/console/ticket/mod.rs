//! One ticket: where it stands, why, and what can be done to it.

mod actions;
mod answer;
mod buttons;
mod figures;
mod history;
pub mod task;
mod timeline;
mod why;

use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use self::actions::TicketForm;
pub use self::buttons::reason_field;
pub use self::why::why;
use super::form::Typed;
use super::layout::{PageError, PageResult};
use super::parts::{self, Tone, card};
use super::session::Session;
use super::{idempotency, outage, text};
use crate::api::{Client, Code, FormQuery, Page, Paging, Path, Problem, Result};
use crate::calendar::Zone;
use crate::runtime::LiveTicket;
use crate::ticket::{HistoryEntry, Status, Summary, TicketView};
use crate::value::TicketId;

const SHOWN_DATA_BYTES: usize = 32 << 10;
/// Of the pools that a ticket has work in, this many are looked at for an outage.
const WATCHED_POOLS: usize = 16;

/// Which part of a long ticket to show.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TicketQuery {
    all_tasks: bool,
    /// The order of the history, and where it starts.
    newest_first: bool,
    cursor: Option<String>,
}

/// A form that changed nothing, with a dry run's result or a refusal.
struct Feedback {
    form: TicketForm,
    result: Result<String>,
}

pub async fn show(session: Session, id: Result<Path<TicketId>>, query: Result<FormQuery<TicketQuery>>) -> PageResult {
    page(session, id?.0, query?.0, None).await
}

pub async fn act(session: Session, id: Result<Path<TicketId>>, body: Body) -> PageResult {
    let Path(id) = id?;
    let client: Client = session.principal.allowed()?;
    let (form, typed): (TicketForm, _) = Typed::receive(&session.api, body).await?;
    let form = form.with(typed);
    let next = if form.erases() { "/console/tickets".into() } else { format!("/console/tickets/{id}") };
    let result = if form.is_dry_run() {
        form.dry_run(&session.api, &client, id).await
    } else {
        let fingerprint = idempotency::fingerprint(&(id, client.name(), &form));
        let submit = form.clone().submit(session.clone(), client, id);
        match session.console.ticket_forms.once(&fingerprint, submit).await {
            Ok(()) => return Ok(Redirect::to(&next).into_response()),
            Err(problem) => Err(problem),
        }
    };
    page(session, id, TicketQuery::default(), Some(Feedback { form, result })).await
}

async fn page(session: Session, id: TicketId, query: TicketQuery, feedback: Option<Feedback>) -> PageResult {
    let was_sent = feedback.is_some();
    match whole_page(session.clone(), id, query, feedback).await {
        Err(PageError::Refused(cause)) if cause.code() == Code::Quarantined => {
            Ok(unreadable(&session, id, &cause, was_sent))
        }
        other => other,
    }
}

/// The page of a quarantined ticket of which nothing is known but the cause.
fn unreadable(session: &Session, id: TicketId, cause: &Problem, was_sent: bool) -> Response {
    let content = html! {
        header #heading.heading { div { (heading(id, parts::quarantined())) } (buttons::quarantine_buttons(session)) }
        @if was_sent { p #notice.notice.bad role="alert" { "The ticket still cannot be read." } }
        p #why.notice.bad { (text::sentence(cause.detail())) }
        p.faint { "Mend what is stored, and then retry the ticket." }
    };
    parts::with_status(was_sent.then_some(cause), session.page(&format!("Ticket {id}"), content))
}

async fn whole_page(session: Session, id: TicketId, query: TicketQuery, feedback: Option<Feedback>) -> PageResult {
    let Session { api, viewer, .. } = session.clone();
    let live = api.ticket(&viewer, id, None).await?;
    let history =
        api.history(&viewer, id, query.newest_first, &Paging { limit: None, cursor: query.cursor.clone() }).await?;
    let newest = api.newest_version(&viewer, &live.ticket.header().workflow);
    let pools = api.pools_of(&viewer, &live.ticket, WATCHED_POOLS).await?;
    let ((live, view), _reservation) = api.view(live, |live, view| (live.clone(), view)).await?;
    let render = move || {
        let content = html! {
            header #heading.heading {
                (title(&view.summary))
                (buttons::buttons(&session, &live, &view, newest, feedback.as_ref().map(|sent| &sent.form)))
            }
            @match feedback.as_ref().map(|sent| &sent.result) {
                Some(Ok(result)) => p #notice.notice.good role="status" data-kept { (result) },
                Some(Err(problem)) => (parts::refusal(problem)),
                None => {}
            }
            @if let Some(sent) = &feedback { div #sent data-kept { (sent.form.refused_answer(&session, &live.ticket, &view)) } }
            @for pool in pools.iter().filter(|pool| pool.down) { (outage::notice(pool, session.now)) }
            (task::links(&session, &live.ticket, &view))
            (body(&live, &view, &history, &query, &session.zone))
        };
        let is_live = !view.summary.status.is_finished();
        let title = format!("Ticket {id}");
        let page = if is_live { session.live_page(&title, content) } else { session.page(&title, content) };
        let problem = feedback.as_ref().and_then(|sent| sent.result.as_ref().err());
        parts::with_status(problem, page)
    };
    Ok(api.compute(render).await?)
}

fn heading(id: TicketId, status: Markup) -> Markup {
    html! { h1 { span.faint { "Ticket " } span.id { (id) } " " span #status { (status) } } }
}

fn title(ticket: &Summary) -> Markup {
    html! {
        div {
            (heading(ticket.id, parts::status(ticket)))
            p {
                (parts::version_link(&ticket.workflow, ticket.version))
                @if let Some(tenant) = &ticket.tenant { span.faint { " · tenant " } (tenant) }
                @if let Some(key) = &ticket.key { span.faint { " · key " } (key) }
                @if !ticket.value.is_default() { span.faint { " · value " } (ticket.value.get()) }
                @if let Some(parent) = ticket.parent { span.faint { " · called by " } (parts::ticket_link(parent)) }
                " " (parts::labels(ticket.labels.iter()))
            }
        }
    }
}

fn body(
    live: &LiveTicket,
    view: &TicketView,
    history: &Page<HistoryEntry>,
    query: &TicketQuery,
    zone: &Zone,
) -> Markup {
    let ticket = &view.summary;
    let workflow = &live.ticket.version().workflow;
    let graph = parts::graph(workflow, &|task| {
        view.tasks.get_index(task.0 as usize).map_or("", |(_, task)| timeline::tone_and_name(task.status).1)
    });
    let (deadline_tone, _) = parts::deadline_status(ticket);
    let tone = if ticket.status == Status::Failed || ticket.quarantined.is_some() { Tone::Bad } else { deadline_tone };
    html! {
        p #why.notice.(tone) { (why(live, view)) }
        (figures::tiles(ticket, live.live_status.now, zone))
        div #parts.columns.wide[parts::is_large(workflow)] {
            div.stack {
                (timeline::card(live, view, query.all_tasks))
                (history::card(history, ticket, query.newest_first, query.cursor.is_some()))
            }
            div.stack {
                (graph)
                (card("data", "Data", "", text::json(&ticket.data, SHOWN_DATA_BYTES)))
            }
        }
    }
}
