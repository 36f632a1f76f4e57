//! Who holds what in a pool, and what waits. A team's lead reassigns and releases tasks here.

use std::collections::HashMap;

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::idempotency::{fingerprint, nonce};
use super::layout::PageResult;
use super::parts::{self, Tone, badge, card, dialog, empty, field, hidden};
use super::session::Session;
use super::text;
use crate::api::{Client, Code, FormQuery, Paging, Path, Problem, Result};
use crate::scheduler::{HeldView, QueuedView, WorkerView};
use crate::ticket::{Action, TaskStatus};
use crate::value::{Name, TicketId, limits};

const PAGE_ROWS: usize = 50;
/// A person holds one task. A program may hold hundreds, which the pool's list of tickets shows.
const SHOWN_PER_WORKER: usize = 5;

/// Where each of the two lists starts.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TeamQuery {
    workers: Option<String>,
    queue: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TeamButton {
    Assign,
    Release,
}

#[derive(Clone, Serialize, Deserialize)]
struct TeamForm {
    action: TeamButton,
    #[serde(default = "nonce")]
    nonce: u64,
    ticket: TicketId,
    task: Name,
    /// Who held the task when the page showed it.
    holder: Option<Name>,
    assignee: Option<String>,
    reason: Option<String>,
}

pub async fn show(session: Session, pool: Result<Path<String>>, query: Result<FormQuery<TeamQuery>>) -> PageResult {
    page(&session, &pool?.0, query?.0, None).await
}

pub async fn act(session: Session, pool: Result<Path<String>>, body: Body) -> PageResult {
    let (Path(pool), by): (_, Client) = (pool?, session.principal.allowed()?);
    let form: TeamForm = session.api.bodies.form(body).await?;
    let sent = fingerprint(&(by.name(), &form));
    match session.console.ticket_forms.once(&sent, submit(session.clone(), by, pool.clone(), form)).await {
        Ok(()) => Ok(Redirect::to(&parts::team_path(&pool)).into_response()),
        Err(problem) => page(&session, &pool, TeamQuery::default(), Some(&problem)).await,
    }
}

async fn submit(Session { api, viewer, .. }: Session, by: Client, pool: String, form: TeamForm) -> Result<()> {
    let TeamForm { ticket, task, holder, .. } = form;
    let view = api.ticket(&viewer, ticket, None).await?.view_without_outputs();
    if let Some(state) = view.tasks.get(&task).filter(|state| state.items.is_none())
        && state.engine.as_ref().filter(|_| state.status == TaskStatus::Running) != holder.as_ref()
    {
        let why = "the task has changed hands since the page showed it, so this was not done";
        return Err(Problem::new(Code::WrongState, why));
    }
    let action = match form.action {
        TeamButton::Release => Action::Release { task },
        TeamButton::Assign => {
            let assignee = form.assignee.as_deref().map(str::trim).filter(|name| !name.is_empty()).map(Name::from);
            // A slip of the finger would reserve the task for nobody.
            let team = api.team(&by, &pool, Some(&view.summary)).await?;
            if let Some(name) = assignee.as_ref().filter(|name| team.len() < limits::PAGE_ITEMS && !team.contains(name))
            {
                return Err(Problem::new(
                    Code::Invalid,
                    format!("nobody called {name:?} has a worker's key for this pool and ticket"),
                ));
            }
            Action::Assign { task, assignee }
        }
    };
    api.act(&by, ticket, action, form.reason).await.map(drop)
}

async fn page(session: &Session, pool: &str, query: TeamQuery, problem: Option<&Problem>) -> PageResult {
    let Session { api, viewer, .. } = session;
    let from = |cursor| Paging { limit: Some(PAGE_ROWS), cursor };
    let workers = api.workers(viewer, pool, &from(query.workers)).await?;
    let queue = api.queue(viewer, pool, &from(query.queue)).await?;
    let lead: Option<Client> = session.principal.allowed().ok();
    let team = match &lead {
        Some(lead) => api.team(lead, pool, None).await?,
        None => Vec::new(),
    };
    let held = workers.items.iter().flat_map(|worker| worker.attempts.iter().take(SHOWN_PER_WORKER));
    let listed = held.map(|held| held.ticket).chain(queue.items.iter().map(|entry| entry.ticket));
    let rows = Rows { session, keys: api.ticket_keys(listed.collect()).await?, may_act: lead.is_some() };
    let more = |text, list, cursor: &Option<String>| {
        parts::more(text, cursor.as_deref().map(|cursor| parts::link(&parts::team_path(pool), [(list, cursor)])))
    };
    let content = html! {
        header #heading.heading {
            div { h1 { "Who holds what" } p.faint { "The people and programs that work in " (parts::pool_link(pool)) "." } }
            @if lead.is_none() { p.faint { "This key can only read." } }
        }
        @if let Some(problem) = problem { (parts::refusal(problem)) }
        (card("holders", "In hand", "", html! { (rows.workers(&workers.items)) (more("More workers", "workers", &workers.next_cursor)) }))
        (card("queue", "Waiting", "Most urgent first", html! { (rows.queue(&queue.items)) (more("Later tasks", "queue", &queue.next_cursor)) }))
        datalist #team { @for name in &team { option value=(name) {} } }
    };
    Ok(parts::with_status(problem, session.live_page(&format!("Who holds what in {pool}"), content)))
}

struct Rows<'a> {
    session: &'a Session,
    keys: HashMap<TicketId, String>,
    may_act: bool,
}

impl Rows<'_> {
    fn workers(&self, workers: &[WorkerView]) -> Markup {
        if workers.is_empty() {
            return empty("Nobody holds a task.");
        }
        let rows = html! {
            @for (index, worker) in workers.iter().enumerate() {
                @let shown = &worker.attempts[..worker.attempts.len().min(SHOWN_PER_WORKER)];
                @for (place, HeldView { ticket, workflow, task, claimed_at }) in shown.iter().enumerate() {
                    tr {
                        td { b { (text::name(&worker.name.0)) } }
                        td { (parts::ticket_with_key(*ticket, self.keys.get(ticket))) }
                        td { (parts::task_name(workflow, task)) }
                        td.tight.faint { (text::relative(claimed_at.0, self.session.now)) }
                        td { (self.buttons(&format!("held-{index}-{place}"), *ticket, task, Some(&worker.name.0))) }
                    }
                }
                @let unshown = u64::from(worker.running).saturating_sub(shown.len() as u64);
                @if shown.is_empty() || unshown > 0 {
                    tr {
                        td { b { (text::name(&worker.name.0)) } }
                        td.faint colspan="4" { @if unshown > 0 { "and " (text::counted(unshown, "more task")) } @else { "holds nothing" } }
                    }
                }
            }
        };
        html! { div.held.folding { (parts::table(&["Who", "Ticket", "Task", "Taken", ""], rows)) } }
    }

    fn queue(&self, entries: &[QueuedView]) -> Markup {
        if entries.is_empty() {
            return empty("Nothing waits.");
        }
        let rows = html! {
            @for (index, entry) in entries.iter().enumerate() {
                tr {
                    td { @if let Some(name) = &entry.assignee { b { (text::name(name)) } } @else { span.faint { "anyone" } } }
                    td { (parts::ticket_with_key(entry.ticket, self.keys.get(&entry.ticket))) }
                    td { (parts::task_name(&entry.workflow, &entry.task)) @if entry.runs > 1 { " × " (entry.runs) } }
                    td.tight {
                        @if entry.has_deadline { (text::relative(entry.deadline.0, self.session.now)) } @else { span.faint { "no deadline" } }
                        @if entry.has_deadline && entry.deadline.0 < self.session.now { " " (badge(Tone::Bad, "late")) }
                    }
                    td { (self.buttons(&format!("queued-{index}"), entry.ticket, &entry.task, None)) }
                }
            }
        };
        html! { div.held.folding { (parts::table(&["For", "Ticket", "Task", "Due", ""], rows)) } }
    }

    fn buttons(&self, id: &str, ticket: TicketId, task: &str, holder: Option<&Name>) -> Markup {
        let shared = html! {
            (hidden("nonce", nonce())) (hidden("ticket", ticket.to_string())) (hidden("task", task))
            @if let Some(holder) = holder { (hidden("holder", holder.as_str())) }
            (field("Reason, for the history (optional)", html! { input name="reason" maxlength=(limits::REASON_BYTES); }))
        };
        let assign = html! {
            p { "Only that person can take it then." @if let Some(holder) = holder { " " b { (holder) } " loses it, and is told so." } }
            (field("To whom? Left empty, it is for anyone", html! { input name="assignee" list="team" autocomplete="off" autofocus; }))
            (shared)
            button.primary name="action" value="assign" { "Assign the task" }
        };
        let release = |holder: &Name| {
            html! {
                p { b { (holder) } " loses it, and is told so. It goes back to the queue, for the same assignee if it has one." }
                (shared)
                button.primary name="action" value="release" { "Release the task" }
            }
        };
        html! {
            @if self.may_act {
                div.buttons.row-actions {
                    (dialog(&format!("assign-{id}"), if holder.is_some() { "Reassign" } else { "Assign" }, &format!("Assign {task}"), assign))
                    @if let Some(holder) = holder { (dialog(&format!("release-{id}"), "Release", &format!("Release {task}"), release(holder))) }
                }
            }
        }
    }
}
