//! One ticket: where it stands, why, and what can be done to it.

mod actions;
mod history;
mod timeline;
mod why;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use self::actions::Form;
pub use self::why::why;
use super::layout::{Frame, Section};
use super::parts::{self, Tone, card, tile};
use super::visit::{Answer, Given, Trouble, Visit};
use super::{Console, once, outage, words};
use crate::api::{Client, Code, FormQuery, Page, Paging, Path, Problem};
use crate::runtime::LiveTicket;
use crate::ticket::{HistoryEntry, Status, Summary, TicketView};
use crate::value::{TicketId, Time};

const SHOWN_DATA_BYTES: usize = 32 << 10;
/// Of the pools that a ticket has work in, this many are looked at for an outage.
const WATCHED_POOLS: usize = 16;

/// Which part of a long ticket to show.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Window {
    all_tasks: bool,
    /// Where the history starts.
    cursor: Option<String>,
}

/// A form that changed nothing, and what to say of it: a dry run's result, or a refusal.
type Reply = (Form, Result<String, Problem>);

pub async fn show(visit: Visit, id: Given<Path<TicketId>>, window: Given<FormQuery<Window>>) -> Answer {
    page(visit, id?.0, window?.0, None).await
}

pub async fn act(State(console): State<Console>, visit: Visit, id: Given<Path<TicketId>>, body: Body) -> Answer {
    let (Path(id), client): (_, Client) = (id?, visit.principal.allowed()?);
    let form: Form = visit.api.form(body).await?;
    let result = if form.is_dry_run() {
        form.rehearse(&visit.api, &client, id).await
    } else {
        let (fingerprint, sent, visit) = (once::fingerprint(&(id, client.name(), &form)), form.clone(), visit.clone());
        let submit = async move { sent.submit(&visit, &client, id).await };
        match console.ticket_forms.once(&fingerprint, submit).await {
            Ok(()) => return Ok(Redirect::to(&format!("/console/tickets/{id}")).into_response()),
            Err(problem) => Err(problem),
        }
    };
    page(visit, id, Window::default(), Some((form, result))).await
}

async fn page(visit: Visit, id: TicketId, window: Window, reply: Option<Reply>) -> Answer {
    let was_sent = reply.is_some();
    match whole_page(visit.clone(), id, window, reply).await {
        Err(Trouble::Refused(cause)) if cause.code() == Code::Quarantined => {
            Ok(unreadable(&visit, id, &cause, was_sent))
        }
        other => other,
    }
}

/// The page of a quarantined ticket of which nothing is known but the cause.
fn unreadable(visit: &Visit, id: TicketId, cause: &Problem, was_sent: bool) -> Response {
    let content = html! {
        header #heading.heading { div { (heading(id, parts::quarantined())) } (actions::offer_retry(visit)) }
        @if was_sent { p #notice.notice.bad role="alert" { "The ticket still cannot be read." } }
        p #why.notice.bad { (words::sentence(cause.detail())) }
        p.faint { "Mend what is stored, and then retry the ticket." }
    };
    let frame = Frame { title: &format!("Ticket {id}"), section: Some(Section::Tickets), live: false };
    parts::with_status(was_sent.then_some(cause), frame.around(Some(&visit.principal), content))
}

async fn whole_page(visit: Visit, id: TicketId, window: Window, reply: Option<Reply>) -> Answer {
    let Visit { api, viewer, .. } = visit.clone();
    let snapshot = api.ticket(&viewer, id, None).await?;
    let history = api.history(&viewer, id, &Paging { limit: None, cursor: window.cursor.clone() }).await?;
    let newest = api.newest_version(&viewer, &snapshot.ticket.header().workflow);
    let pools = api.pools_of(&viewer, &snapshot.ticket, WATCHED_POOLS).await?;
    let ((snapshot, view), _place) = api.view(snapshot, |snapshot, view| (snapshot.clone(), view)).await?;
    let render = move || {
        let content = html! {
            header #heading.heading {
                (title(&view.summary))
                (actions::offers(&visit, &snapshot.ticket, &view, newest, reply.as_ref().map(|(form, _)| form)))
            }
            @match &reply {
                Some((_, Ok(result))) => p #notice.notice.good role="status" { (result) },
                Some((_, Err(problem))) => (parts::refusal(problem)),
                None => {}
            }
            @for pool in pools.iter().filter(|pool| pool.down) { (outage::notice(pool, visit.now)) }
            (body(&snapshot, &view, &history, &window))
        };
        // A refresh would wipe the reply away.
        let live = reply.is_none() && !view.summary.status.is_finished();
        let frame = Frame { title: &format!("Ticket {id}"), section: Some(Section::Tickets), live };
        let problem = reply.as_ref().and_then(|(_, result)| result.as_ref().err());
        parts::with_status(problem, frame.around(Some(&visit.principal), content))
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
                @if let Some(key) = &ticket.key { span.faint { " · key " } (key) }
                @if let Some(parent) = ticket.parent { span.faint { " · called by " } (parts::ticket_link(parent)) }
                " " (parts::labels(ticket.labels.iter()))
            }
        }
    }
}

fn body(snapshot: &LiveTicket, view: &TicketView, history: &Page<HistoryEntry>, window: &Window) -> Markup {
    let (ticket, workflow, now) = (&view.summary, &snapshot.ticket.version().workflow, snapshot.live_status.now);
    let graph = parts::graph(workflow, &|task| {
        view.tasks.get_index(task.0 as usize).map_or("", |(_, task)| timeline::shown(task.status).1)
    });
    let tone = if ticket.status == Status::Failed || ticket.quarantined.is_some() {
        Tone::Bad
    } else {
        parts::standing(ticket).0
    };
    html! {
        p #why.notice.(tone) { (why(snapshot, view)) }
        (tiles(ticket, now))
        div #parts.columns.wide[parts::is_large(workflow)] {
            div.stack {
                (timeline::card(snapshot, view, window.all_tasks))
                (history::card(history, ticket, window.cursor.is_some()))
            }
            div.stack {
                (graph)
                (card("data", "Data", "", words::json(&ticket.data, SHOWN_DATA_BYTES)))
            }
        }
    }
}

fn tiles(ticket: &Summary, now: Time) -> Markup {
    let moment = |name, time: Time| tile(name, Tone::Idle, words::relative(time, now), words::utc(time));
    let (tone, standing) = parts::standing(ticket);
    html! {
        div #figures.tiles.small {
            (moment("Created", ticket.created_at.0))
            (moment(if ticket.finished_at.is_some() { "Finished" } else { "Forecast finish" }, ticket.forecast.finish_at.0))
            @if let Some(deadline) = ticket.deadline { (moment("Deadline", deadline.0)) }
            (tile("Standing", tone, standing, parts::margin(ticket).unwrap_or_default()))
        }
    }
}
