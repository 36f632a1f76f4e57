//! Finding tickets.

use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::PageResult;
use super::parts::{self, field};
use super::session::Session;
use super::{bulk, migration, text};
use crate::api::{FormQuery, Page, Paging, Problem, Result, TicketFilter};
use crate::store::WorkflowSummary;
use crate::ticket::{Status, Summary};
use crate::value::{TicketId, Time};

const PATH: &str = "/console/tickets";
const PAGE_TICKETS: usize = 50;
const SHOWN_LABELS: usize = 3;
const UNFINISHED: &str = "unfinished";

/// The search form. A field that is left empty asks for nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SearchForm {
    /// A ticket's id, or a part of its key.
    q: String,
    workflow: String,
    version: String,
    status: String,
    deadline: String,
    sla: String,
    label: String,
    awaiting: String,
    pool: String,
    sort: String,
    cursor: String,
}

impl SearchForm {
    fn filter(&self) -> Result<TicketFilter> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let is_wanted = |status: &Status| match self.status.as_str() {
            "" => true,
            UNFINISHED => !status.is_finished(),
            name => name == status.as_str(),
        };
        let status: Vec<_> = Status::ALL.into_iter().filter(is_wanted).collect();
        if status.is_empty() {
            return Err(Problem::invalid("status", format!("no ticket can be {:?}", self.status)));
        }
        let (late, at_risk) = match self.deadline.as_str() {
            "" => (None, None),
            "late" => (Some(true), None),
            // To the API a late ticket is at risk too. The console counts and names the two apart.
            "at_risk" => (Some(false), Some(true)),
            _ => return Err(Problem::invalid("deadline", "it is either late or at_risk")),
        };
        let filter = TicketFilter {
            key_contains: given(&self.q),
            pool: given(&self.pool),
            workflow: given(&self.workflow),
            version: given(&self.version).map(|text| migration::version_number("version", &text)).transpose()?,
            sla: given(&self.sla),
            label: given(&self.label).into_iter().collect(),
            awaiting: given(&self.awaiting),
            cursor: given(&self.cursor),
            limit: Some(PAGE_TICKETS),
            status,
            late,
            at_risk,
            ..TicketFilter::default()
        };
        match self.sort.as_str() {
            "" | "newest" => Ok(filter),
            "deadline" => Ok(filter.by_deadline()),
            _ => Err(Problem::invalid("sort", "it is either newest or deadline")),
        }
    }

    /// Whole keys have an index, so they are found at once however old they are. They lead the first page.
    async fn find(&self, Session { api, viewer, .. }: &Session) -> Result<Page<Summary>> {
        let mut page = api.tickets(viewer, self.filter()?).await?;
        let filter = self.filter()?;
        if filter.key_contains.is_some() {
            let whole = TicketFilter { key: filter.key_contains.clone(), cursor: None, ..filter };
            let whole = api.tickets(viewer, whole).await?.items;
            page.items.retain(|ticket| whole.iter().all(|shown| shown.id != ticket.id));
            if self.cursor.is_empty() {
                page.items.splice(..0, whole);
            }
        }
        Ok(page)
    }

    /// For an action on every match. A search that asks for nothing is refused.
    pub fn whole_filter(&self) -> Result<TicketFilter> {
        let mut filter = TicketFilter { limit: None, cursor: None, sort: None, ..self.filter()? };
        filter.status.retain(|_| !self.status.is_empty());
        filter.check_for_bulk().map(|()| filter)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let Self { q, workflow, version, status, deadline, sla, label, awaiting, pool, sort: _, cursor: _ } = self;
        let names = ["q", "workflow", "version", "status", "deadline", "sla", "label", "awaiting", "pool"];
        names.into_iter().zip([q, workflow, version, status, deadline, sla, label, awaiting, pool].map(String::as_str))
    }

    pub fn link_to(&self, path: &str, cursor: &str) -> String {
        parts::link(path, self.fields().chain([("sort", &*self.sort), ("cursor", cursor)]))
    }
}

pub async fn list(session: Session, search: Result<FormQuery<SearchForm>>) -> PageResult {
    let FormQuery(search) = search?;
    if let Ok(id) = search.q.trim().parse::<TicketId>()
        && session.api.has_ticket(&session.viewer, id).await?
    {
        return Ok(Redirect::to(&format!("{PATH}/{id}")).into_response());
    }
    let found = search.find(&session).await;
    let workflows = session.api.workflows(&session.viewer, &Paging::default()).await?.items;
    let content = html! {
        header.heading { div { h1 { "Tickets" } p.faint { @if search.sort == "deadline" { "Soonest due first." } @else { "Newest first." } } } }
        (form(&search, &workflows))
        @match &found {
            Ok(page) => {
                @if !page.items.is_empty() { (bulk::offers(&session, &search)) }
                section.card.folding { (results(page, |cursor| search.link_to(PATH, cursor), session.now)) }
            }
            Err(problem) => (parts::refusal(problem)),
        }
    };
    Ok(parts::with_status(found.as_ref().err(), session.page("Tickets", content)))
}

fn form(search: &SearchForm, workflows: &[WorkflowSummary]) -> Markup {
    let choice = |name: &str, chosen: &str, values: &[&str]| {
        html! {
            select name=(name) {
                option value="" { "any" }
                @for &value in values { option value=(value) selected[value == chosen] { (value.replace('_', " ")) } }
            }
        }
    };
    let statuses = [&[UNFINISHED], Status::ALL.map(Status::as_str).as_slice()].concat();
    html! {
        form.card.filters.many action=(PATH) role="search" {
            (field("Id, or part of a key", html! { input type="search" name="q" value=(search.q); }))
            (field("Workflow", html! { input name="workflow" value=(search.workflow) list="workflows" placeholder="any"; }))
            (field("Version", html! { input type="number" name="version" min="1" value=(search.version) placeholder="any"; }))
            (field("Status", choice("status", &search.status, &statuses)))
            (field("Deadline", choice("deadline", &search.deadline, &["at_risk", "late"])))
            (field("SLA", html! { input name="sla" value=(search.sla) placeholder="any"; }))
            (field("Label", html! { input name="label" value=(search.label) placeholder="name=value"; }))
            (field("Awaits the signal", html! { input name="awaiting" value=(search.awaiting) placeholder="any"; }))
            (field("In the pool", html! { input name="pool" value=(search.pool) placeholder="any"; }))
            (field("Order", html! {
                select name="sort" { option value="" { "newest first" } option value="deadline" selected[search.sort == "deadline"] { "soonest due first" } }
            }))
            button.primary { "Search" }
            datalist #workflows { @for workflow in workflows { option value=(workflow.name) {} } }
        }
    }
}

pub fn results(page: &Page<Summary>, link_from: impl Fn(&str) -> String, now: Time) -> Markup {
    if page.items.is_empty() && page.next_cursor.is_none() {
        return parts::empty("No ticket matches.");
    }
    let next = page.next_cursor.as_deref().map(link_from);
    if page.items.is_empty() {
        return html! { (parts::empty("None of the tickets that were looked at so far matches.")) (parts::more("Search on", next)) };
    }
    let rows = html! {
        @for ticket in &page.items {
            @let (tone, label) = parts::deadline_status(ticket);
            tr {
                td { (parts::ticket_name(ticket)) }
                td.tight { (parts::version_link(&ticket.workflow, ticket.version)) }
                td { (parts::status(ticket)) }
                td.tight {
                    span.key.(tone) { (label) }
                    " " span.faint { (parts::margin(ticket).unwrap_or_default()) }
                }
                td.tight.faint { (text::relative(ticket.created_at.0, now)) }
                td.prose {
                    @if let Some(cause) = &ticket.quarantined { div.clipped { (cause) } }
                    @else if let Some(error) = &ticket.error { div.clipped { (parts::failure(error)) } }
                    @else { (parts::labels(ticket.labels.iter().take(SHOWN_LABELS))) }
                }
            }
        }
    };
    html! {
        (parts::table(&["Ticket", "Workflow", "Status", "Deadline", "Created", "Error or labels"], rows))
        (parts::more("More tickets", next))
    }
}
