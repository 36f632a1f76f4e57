//! Workflows: their graphs and versions, and what changes from one version to another.

mod bulk;
mod diff;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::Deserialize;

pub use self::bulk::Report;
use self::bulk::{Counts, Form};
use super::layout::{Frame, Section};
use super::parts::{self, Tone, badge, card, tile};
use super::visit::{Answer, Given, Visit};
use super::{Console, once, words};
use crate::api::{Admin, FormQuery, Paging, Path, Problem, VersionSummary, WorkflowVersion};
use crate::value::Time;
use crate::workflow::Workflow;

const SHOWN_VERSIONS: u32 = 20;
const SHOWN_DEFINITION_BYTES: usize = 64 << 10;

#[derive(Default, Deserialize)]
pub struct Choice {
    /// The default version, if none is given.
    version: Option<u32>,
    /// The version to compare with: the one before, if none is given.
    from: Option<u32>,
    /// The fingerprint of the form that has led here.
    form: Option<String>,
}

pub async fn list(visit: Visit, paging: Given<FormQuery<Paging>>) -> Answer {
    let page = visit.api.workflows(&visit.viewer, &paging?.0).await?;
    let rows = html! {
        @for workflow in &page.items {
            @let tickets = |name, value| parts::link("/console/tickets", [("workflow", &*workflow.name), (name, value)]);
            tr {
                td { a href={ "/console/workflows/" (workflow.name) } { (workflow.name) } }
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
    Ok(Frame { title: "Workflows", section: Some(Section::Workflows), live: false }
        .around(Some(&visit.principal), content))
}

pub async fn show(
    State(console): State<Console>,
    visit: Visit,
    name: Given<Path<String>>,
    choice: Given<FormQuery<Choice>>,
    counts: Given<FormQuery<Counts>>,
) -> Answer {
    let (FormQuery(choice), FormQuery(counts)) = (choice?, counts?);
    // Only the replica that acted has the refusals.
    let remembered = choice.form.as_ref().and_then(|form| console.bulk_forms.get(form));
    let report = remembered.unwrap_or(Report { counts, refusals: Default::default() });
    page(visit, &name?.0, choice, None, Ok(report)).await
}

pub async fn act(
    State(console): State<Console>,
    visit: Visit,
    name: Given<Path<String>>,
    choice: Given<FormQuery<Choice>>,
    body: Body,
) -> Answer {
    let (Path(name), FormQuery(choice), admin): (_, _, Admin) = (name?, choice?, visit.principal.allowed()?);
    let form: Form = visit.api.form(body).await?;
    let fingerprint = once::fingerprint(&(&name, admin.name(), &form));
    let (api, sent, workflow) = (visit.api.clone(), form.clone(), name.clone());
    let submit = async move { sent.submit(&api, &admin, &workflow).await };
    let report = if form.is_dry_run() { submit.await } else { console.bulk_forms.once(&fingerprint, submit).await };
    match report {
        Ok(Report { counts, .. }) if !form.is_dry_run() => {
            let chosen = [("version", choice.version), ("from", choice.from)].map(|(name, n)| (name, n.map(u64::from)));
            let numbers = chosen.into_iter().chain(counts.query());
            let numbers: Vec<_> = numbers.filter_map(|(name, number)| Some((name, number?.to_string()))).collect();
            let query = numbers.iter().map(|(name, number)| (*name, &**number)).chain([("form", &*fingerprint)]);
            Ok(Redirect::to(&parts::link(&format!("/console/workflows/{name}"), query)).into_response())
        }
        report => page(visit, &name, choice, Some(form), report).await,
    }
}

/// `sent` is a form that changed nothing: a dry run, or one that was refused.
async fn page(visit: Visit, name: &str, choice: Choice, sent: Option<Form>, report: Result<Report, Problem>) -> Answer {
    let Visit { api, viewer, .. } = visit.clone();
    let shown = api.workflow(&viewer, name, choice.version).await?;
    let (number, newest) = (shown.version.cast_unsigned(), shown.newest_version.cast_unsigned());
    let version = api.graph(&viewer, name, number).await?;
    let after = (number + SHOWN_VERSIONS / 2).min(newest).saturating_sub(SHOWN_VERSIONS);
    let around = Paging { limit: Some(SHOWN_VERSIONS as usize), cursor: Some(after.to_string()) };
    let versions = api.versions(&viewer, name, &around).await?.items;
    let diff = match choice.from.or((number > 1).then(|| number - 1)) {
        Some(from) => Some((from, api.diff(&viewer, name, from, number).await?)),
        None => None,
    };
    let render = move || {
        let content = html! {
            header.heading {
                (title(&shown))
                (bulk::offers(&visit.principal, &shown, sent.as_ref()))
            }
            @match &report {
                Ok(report) => (report.shown(sent.is_some())),
                Err(problem) => (parts::refusal(problem)),
            }
            (tiles(&shown, &version.workflow))
            div.columns.even.wide[parts::is_large(&version.workflow)] {
                div.stack {
                    @if let Some((from, diff)) = &diff { (diff::card(diff, *from, number, newest)) }
                    (card("versions", "Versions", "", version_table(&versions, shown.version, visit.now)))
                    (card("definition", "Definition", "", words::json(&shown.definition, SHOWN_DEFINITION_BYTES)))
                }
                div.stack { (parts::graph(&version.workflow, &|_| "")) }
            }
        };
        let frame = Frame { title: &shown.name, section: Some(Section::Workflows), live: false };
        parts::with_status(report.as_ref().err(), frame.around(Some(&visit.principal), content))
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
    let deadline = workflow.deadline.map_or_else(|| "none".into(), words::span);
    let along = format!("through {}", words::counted(shown.plan.critical_path.len() as u64, "task"));
    html! {
        div.tiles.small {
            (tile("Tasks", Tone::Idle, words::number(workflow.tasks.len() as u64), "in this version"))
            (tile("Critical path", Tone::Idle, words::millis(shown.plan.critical_path_ms), along))
            (tile("Deadline", Tone::Idle, deadline, "unless a ticket has its own"))
            (tile("On failure", Tone::Idle, words::of(&workflow.on_failure), format!("when late: {}", words::of(&workflow.when_late))))
        }
    }
}

fn version_table(versions: &[VersionSummary], shown: i32, now: Time) -> Markup {
    let rows = html! {
        @for version in versions.iter().rev() {
            @let number = version.version.to_string();
            tr aria-current=[(version.version == shown).then_some("true")] {
                td.tight {
                    a href={ "?version=" (number) } { "Version " (number) }
                    @if version.is_default { " " (badge(Tone::Good, "default")) }
                }
                td {
                    @if let Some(at) = version.published_at { (words::relative(at.0, now)) }
                    span.faint { " by " (version.published_by) }
                }
                td { a href=(parts::link("/console/tickets", [("workflow", &*version.name), ("version", &number)])) { "Tickets" } }
            }
        }
    };
    parts::table(&["Version", "Published", "In use"], rows)
}
