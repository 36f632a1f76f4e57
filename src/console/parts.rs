//! The pieces that several pages are made of.

use axum::response::Response;
use maud::{Markup, PreEscaped, Render, html};
use serde::Serialize;
use url::form_urlencoded;

use super::text;
use crate::api::Problem;
use crate::store::Count;
use crate::ticket::{Failure, Status, Summary};
use crate::value::{Span, TicketId};
use crate::workflow::{TaskIndex, Violation, Workflow, svg};

/// A graph with more tasks than this gets the whole width of the page.
const SMALL_GRAPH: usize = 12;

/// What a colour means. It never stands alone: there is always a word beside it.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Busy,
    Warn,
    Bad,
    Undo,
    Idle,
}

impl Render for Tone {
    fn render_to(&self, class: &mut String) {
        class.push_str(&text::of(self));
    }
}

/// A path with a query, less its empty values.
pub fn link<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = query.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// The path of something in a section, as a header can hold it.
pub fn path(section: &str, name: &str) -> String {
    format!("{section}/{}", form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>())
}

pub fn ticket_link(id: TicketId) -> Markup {
    html! { a.id href={ "/console/tickets/" (id) } { (id) } }
}

pub fn ticket_name(ticket: &Summary) -> Markup {
    ticket_with_key(ticket.id, ticket.key.as_ref())
}

/// A ticket's id, with its key below it.
pub fn ticket_with_key(id: TicketId, key: Option<&String>) -> Markup {
    html! { (ticket_link(id)) @if let Some(key) = key { div.faint { (text::name(key)) } } }
}

pub fn task_name(workflow: &str, task: &str) -> Markup {
    html! { span.faint { (text::name(workflow)) " / " } (text::name(task)) }
}

pub fn pool_link(pool: &str) -> Markup {
    html! { a href={ "/console/pools/" (pool) } { (text::name(pool)) } }
}

pub fn pool_tickets_path(pool: &str) -> String {
    format!("/console/pools/{pool}/tickets")
}

pub fn team_path(pool: &str) -> String {
    path("/console/pools", pool) + "/team"
}

pub fn version_link(workflow: &str, version: u32) -> Markup {
    html! { a href={ "/console/workflows/" (workflow) "?version=" (version) } { (text::name(workflow)) " " span.faint { "v" (version) } } }
}

/// The id lets a live page keep the card while others come and go around it.
pub fn card(id: &str, title: &str, aside: impl Render, content: Markup) -> Markup {
    html! {
        section.card id=(id) {
            header { h2 { (title) } div.aside { (aside) } }
            (content)
        }
    }
}

pub fn table(columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { (rows) }
            }
        }
    }
}

pub fn empty(text: &str) -> Markup {
    html! { p.empty { (text) } }
}

pub fn tile(name: &str, tone: Tone, figure: impl Render, note: impl Render) -> Markup {
    html! { div.tile.(tone) { span.name { (name) } strong { (figure) } span.faint { (note) } } }
}

pub fn count(count: Count) -> String {
    format!("{}{}", text::number(count.at_least), if count.is_exact { "" } else { "+" })
}

pub fn badge(tone: Tone, text: impl Render) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

/// A share of the width, as SVG takes it. The security policy allows no `style` attributes.
pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 })
}

/// Rounded down, so that 100% means all.
pub fn share_on_time(on_time: u64, completed: u64) -> (Tone, String) {
    match (1000 * on_time).checked_div(completed) {
        Some(share) => (if share < 950 { Tone::Warn } else { Tone::Good }, format!("{}%", share as f64 / 10.0)),
        None => (Tone::Idle, "–".into()),
    }
}

pub fn meter(tone: Tone, part: f64, whole: f64) -> Markup {
    html! { svg.meter.(tone) aria-hidden="true" { rect width=(percent(part, whole)) height="100%" rx="3" {} } }
}

pub fn field(name: &str, control: Markup) -> Markup {
    html! { label.field { span { (name) } (control) } }
}

/// A button that opens a form. Each of the form's buttons names an `action`.
///
/// A popover lets clicks beside it through to the page, so a backdrop covers that and takes them.
pub fn dialog(id: &str, opener: &str, title: &str, fields: Markup) -> Markup {
    html! {
        div id={ "offer-" (id) } {
            button popovertarget=(id) { (opener) "…" }
            form.card.fields id=(id) popover method="post" role="dialog" aria-label=(title) {
                header {
                    h2 { (title) }
                    button.plain type="button" popovertarget=(id) popovertargetaction="hide" { "Close" }
                }
                (fields)
            }
            input.backdrop type="button" popovertarget=(id) popovertargetaction="hide" tabindex="-1" aria-hidden="true";
        }
    }
}

pub fn hidden(name: &str, value: impl Render) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

pub fn more(text: &str, href: Option<String>) -> Markup {
    html! { @if let Some(href) = href { a.more href=(href) { (text) " →" } } }
}

pub fn status(ticket: &Summary) -> Markup {
    let tone = match ticket.status {
        Status::Running => Tone::Busy,
        Status::Paused => Tone::Warn,
        Status::Undoing => Tone::Undo,
        Status::Completed => Tone::Good,
        Status::Failed => Tone::Bad,
        Status::Cancelled => Tone::Idle,
    };
    html! { (badge(tone, ticket.status.as_str())) @if ticket.quarantined.is_some() { " " (quarantined()) } }
}

pub fn quarantined() -> Markup {
    badge(Tone::Bad, "quarantined")
}

/// How a ticket stands against its deadline.
pub fn deadline_status(ticket: &Summary) -> (Tone, &'static str) {
    match ticket.status {
        _ if ticket.deadline.is_none() => (Tone::Idle, "no deadline"),
        _ if ticket.late => (Tone::Bad, "late"),
        _ if ticket.quarantined.is_some() && ticket.finished_at.is_none() => (Tone::Idle, "stopped"),
        _ if ticket.forecast.at_risk => (Tone::Warn, "at risk"),
        Status::Running | Status::Paused if ticket.clock.stopped => (Tone::Idle, "clock stopped"),
        Status::Completed => (Tone::Good, "on time"),
        Status::Failed | Status::Cancelled | Status::Undoing => (Tone::Idle, "stopped"),
        Status::Running | Status::Paused => (Tone::Good, "on track"),
    }
}

/// The time between its finish, real or forecast, and its deadline.
pub fn margin(ticket: &Summary) -> Option<String> {
    let margin = ticket.deadline?.0 - ticket.forecast.finish_at?.0;
    let side = if margin < Span::ZERO { "over" } else { "to spare" };
    (margin.millis() != 0 && deadline_status(ticket).0 != Tone::Idle).then(|| format!("{} {side}", text::span(margin)))
}

pub fn failure(failure: &Failure) -> Markup {
    html! { span.failure { b { (text::of(&failure.code)) } " " (failure.message) } }
}

pub fn violations(violations: &[Violation]) -> Markup {
    html! { ul { @for violation in violations { li { b { (text::of(&violation.code)) } " " (violation.message) } } } }
}

pub fn refusal(problem: &Problem) -> Markup {
    html! {
        div #notice.notice.bad role="alert" data-kept {
            @match problem.violations() {
                [] => (text::sentence(problem.detail())),
                broken => { "The migration is not safe." (violations(broken)) }
            }
        }
    }
}

/// A page that shows a refusal answers with that refusal's status.
pub fn with_status(problem: Option<&Problem>, mut page: Response) -> Response {
    if let Some(problem) = problem {
        *page.status_mut() = problem.code().status();
    }
    page
}

/// Each label links to the tickets that share it.
pub fn labels<'a>(labels: impl Iterator<Item = (&'a String, &'a String)>) -> Markup {
    html! {
        @for label in labels.map(|(name, value)| format!("{name}={value}")) {
            a.tag href=(link("/console/tickets", [("label", &*label)])) title=(label) { (label) } " "
        }
    }
}

pub fn is_large(workflow: &Workflow) -> bool {
    workflow.tasks.len() > SMALL_GRAPH
}

pub fn graph(workflow: &Workflow, class_of: &dyn Fn(TaskIndex) -> &'static str) -> Markup {
    let aside = html! {
        span.key.path { "critical path" }
        label { input #fit type="checkbox" checked[!is_large(workflow)]; " Fit" }
    };
    let picture = html! {
        div.graph tabindex="0" role="group" aria-label="The graph, which scrolls" { (PreEscaped(svg(workflow, class_of))) }
    };
    card("graph", "Graph", aside, picture)
}
