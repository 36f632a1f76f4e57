//! Workflows: their graphs and versions, and what changes from one version to another.

mod bulk;
mod diff;
mod versions;

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::Deserialize;

pub use self::bulk::BulkReport;
use self::bulk::{BulkForm, Counts};
use self::versions::Versions;
use super::layout::PageResult;
use super::parts::{self, Tone, badge, card, tile};
use super::session::Session;
use super::{idempotency, text};
use crate::api::{Admin, FormQuery, Paging, Path, Result, WorkflowVersion};
use crate::workflow::Workflow;

const SHOWN_DEFINITION_BYTES: usize = 64 << 10;

#[derive(Default, Deserialize)]
pub struct WorkflowQuery {
    /// The default version, if none is given.
    version: Option<u32>,
    /// The version to compare with: the one before, if none is given.
    from: Option<u32>,
    /// The fingerprint of the form that has led here.
    form: Option<String>,
}

pub async fn list(session: Session, paging: Result<FormQuery<Paging>>) -> PageResult {
    let page = session.api.workflows(&session.viewer, &paging?.0).await?;
    let rows = html! {
        @for workflow in &page.items {
            @let tickets = |name, value| parts::link("/console/tickets", [("workflow", &*workflow.name), (name, value)]);
            tr {
                td { a href={ "/console/workflows/" (workflow.name) } { (text::name(&workflow.name)) } }
                td { "v" (workflow.default_version) }
                td { "v" (workflow.newest_version) }
                td.tight {
                    a.tag href=(tickets("status", "unfinished")) { "under way" } " "
                    a.tag href=(tickets("deadline", "at_risk")) { "at risk" } " "
                    a.tag href=(tickets("status", "failed")) { "failed" }
                }
            }
        }
    };
    let next = page.next_cursor.map(|cursor| parts::link("/console/workflows", [("cursor", &*cursor)]));
    let content = html! {
        header.heading { div { h1 { "Workflows" } p.faint { "New tickets start on the default version." } } }
        section.card {
            @if page.items.is_empty() { (parts::empty("No workflow has been published yet.")) }
            @else { (parts::table(&["Workflow", "Default version", "Newest version", "Tickets"], rows)) }
            (parts::more("More workflows", next))
        }
    };
    Ok(session.page("Workflows", content))
}

pub async fn show(
    session: Session,
    name: Result<Path<String>>,
    query: Result<FormQuery<WorkflowQuery>>,
    counts: Result<FormQuery<Counts>>,
) -> PageResult {
    let (FormQuery(query), FormQuery(counts)) = (query?, counts?);
    // Only the replica that acted remembers the refusals. Any other shows just the counts from the address.
    let remembered = query.form.as_ref().and_then(|form| session.console.bulk_forms.get(form));
    let report = remembered.unwrap_or(BulkReport { counts, refusals: Default::default() });
    page(session, &name?.0, query, None, Ok(report)).await
}

pub async fn act(
    session: Session,
    name: Result<Path<String>>,
    query: Result<FormQuery<WorkflowQuery>>,
    body: Body,
) -> PageResult {
    let (Path(name), FormQuery(query)) = (name?, query?);
    let admin: Admin = session.principal.allowed()?;
    let form: BulkForm = session.api.bodies.form(body).await?;
    let fingerprint = idempotency::fingerprint(&(&name, admin.name(), &form));
    let submit = form.clone().submit(session.api.clone(), admin, name.clone());
    let forms = &session.console.bulk_forms;
    let report = if form.is_dry_run() { submit.await } else { forms.once(&fingerprint, submit).await };
    match report {
        Ok(_) if form.deletes() => Ok(Redirect::to("/console/workflows").into_response()),
        Ok(BulkReport { counts, .. }) if !form.is_dry_run() => {
            let chosen = [("version", query.version), ("from", query.from)].map(|(name, n)| (name, n.map(u64::from)));
            let numbers = chosen.into_iter().chain(counts.query());
            let numbers: Vec<_> = numbers.filter_map(|(name, number)| Some((name, number?.to_string()))).collect();
            let pairs = numbers.iter().map(|(name, number)| (*name, &**number)).chain([("form", &*fingerprint)]);
            Ok(Redirect::to(&parts::link(&format!("/console/workflows/{name}"), pairs)).into_response())
        }
        report => page(session, &name, query, Some(form), report).await,
    }
}

/// `sent` is a form that changed nothing: a dry run, or one that was refused.
async fn page(
    session: Session,
    name: &str,
    query: WorkflowQuery,
    sent: Option<BulkForm>,
    report: Result<BulkReport>,
) -> PageResult {
    let Session { api, viewer, .. } = session.clone();
    let shown = api.workflow(&viewer, name, query.version).await?;
    let number = shown.version.cast_unsigned();
    let newest = shown.newest_version.cast_unsigned();
    let version = api.compiled_version(&viewer, name, number).await?;
    let migrated_to = report.as_ref().ok().and_then(|report| report.counts.to);
    let versions = Versions::read(&session, &shown, migrated_to).await?;
    let diff = match query.from.or((number > 1).then(|| number - 1)) {
        Some(from) => Some((from, api.diff(&viewer, name, from, number).await?)),
        None => None,
    };
    let render = move || {
        let content = html! {
            header.heading {
                (title(&shown))
                (bulk::buttons(&session.principal, &shown, sent.as_ref()))
            }
            @match &report {
                Ok(report) => (report.notice(sent.is_some())),
                Err(problem) => (parts::refusal(problem)),
            }
            (versions.notices(&shown))
            (tiles(&shown, &version.workflow))
            div.columns.even.wide[parts::is_large(&version.workflow)] {
                div.stack {
                    @if let Some((from, diff)) = &diff { (diff::card(diff, *from, number, newest)) }
                    (versions.card(&shown, session.now))
                    (card("definition", "Definition", "", text::json(&shown.definition, SHOWN_DEFINITION_BYTES)))
                }
                div.stack { (parts::graph(&version.workflow, &|_| "")) }
            }
        };
        parts::with_status(report.as_ref().err(), session.page(&shown.name, content))
    };
    Ok(api.compute(render).await?)
}

fn title(shown: &WorkflowVersion) -> Markup {
    #[derive(Deserialize)]
    struct Described {
        description: String,
    }
    html! {
        div {
            h1 { span.faint { "Workflow " } (shown.name) " " (badge(Tone::Busy, format!("version {}", shown.version))) }
            @if let Ok(Described { description }) = serde_json::from_str(shown.definition.text()) { p.faint { (description) } }
        }
    }
}

fn tiles(shown: &WorkflowVersion, workflow: &Workflow) -> Markup {
    let slas = workflow.slas.iter().map(|sla| match &sla.calendar {
        Some(calendar) => format!("{} {} in {calendar}", sla.name, text::hours(sla.within)),
        None => format!("{} {}", sla.name, text::span(sla.within)),
    });
    let (deadline, note) = match workflow.slas.is_empty() {
        true => (workflow.deadline.map_or_else(|| "none".into(), text::span), "unless a ticket has its own".into()),
        false => ("by SLA".into(), slas.collect::<Vec<_>>().join(", ")),
    };
    let along = format!("through {}", text::counted(shown.plan.critical_path.len() as u64, "task"));
    html! {
        div.tiles.small {
            (tile("Tasks", Tone::Idle, text::number(workflow.tasks.len() as u64), "in this version"))
            (tile("Critical path", Tone::Idle, text::millis(shown.plan.critical_path_ms), along))
            (tile("Deadline", Tone::Idle, deadline, note))
            (tile("On failure", Tone::Idle, text::of(&workflow.on_failure), format!("when late: {}", text::of(&workflow.when_late))))
        }
    }
}
