//! One task of a ticket, for an operator who steps in: completing, skipping, failing, releasing and assigning it.
//!
//! The page does not refresh, so that nothing typed is lost. Its forms are refused once the task is in another pass.

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::actions::has_changed;
use super::buttons::reason_field;
use super::timeline;
use crate::api::{Client, Path, Problem, Result};
use crate::console::form::{Form, Typed};
use crate::console::idempotency::{self, fingerprint};
use crate::console::layout::PageResult;
use crate::console::parts::{self, field, hidden};
use crate::console::session::Session;
use crate::console::text;
use crate::store::Role;
use crate::ticket::{Action, Refusal, Settlement, TaskStatus, Ticket, TicketView};
use crate::value::{Json, Name, TicketId};
use crate::workflow::{Kind, Task, TaskIndex};

/// A ticket's page links to this many of its tasks.
const LINKED_TASKS: usize = 24;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TaskButton {
    Complete,
    Skip,
    Fail,
    Release,
    Assign,
}

#[derive(Clone, Serialize, Deserialize)]
struct TaskForm {
    action: TaskButton,
    /// It tells a second click from the same request made on a later page.
    #[serde(default = "idempotency::nonce")]
    nonce: u64,
    pass: u32,
    /// The output, of a task that has no form.
    #[serde(default)]
    json: String,
    #[serde(default)]
    assignee: String,
    reason: Option<String>,
}

/// The tasks in which the reader can step in, the failed ones first.
pub fn links(session: &Session, ticket: &Ticket, view: &TicketView) -> Markup {
    let may_act = session.principal.role >= Role::Client && view.summary.quarantined.is_none();
    let can_be_settled = |id| ticket.may_settle(id).is_ok() || ticket.failed_undo(id).is_some();
    let mut tasks: Vec<_> = view.tasks.iter().filter(|(id, _)| may_act && can_be_settled(id)).collect();
    tasks.sort_by_key(|(_, task)| task.status != TaskStatus::Failed);
    html! {
        @if !tasks.is_empty() {
            p #step-in {
                span.faint { "Complete, skip or fail a task by hand:" }
                @for (id, _) in tasks.iter().take(LINKED_TASKS) {
                    " " a.tag href=(parts::path(&format!("/console/tickets/{}/tasks", ticket.id()), id)) { (id) }
                }
                @if tasks.len() > LINKED_TASKS { span.faint { " and " (tasks.len() - LINKED_TASKS) " more" } }
            }
        }
    }
}

pub async fn show(session: Session, path: Result<Path<(TicketId, Name)>>) -> PageResult {
    let (Path((id, task)), _): (_, Client) = (path?, session.principal.allowed()?);
    page(&session, id, &task, None).await
}

pub async fn act(session: Session, path: Result<Path<(TicketId, Name)>>, body: Body) -> PageResult {
    let (Path((id, task)), by): (_, Client) = (path?, session.principal.allowed()?);
    let (form, typed): (TaskForm, _) = Typed::receive(&session.api, body).await?;
    let sent = fingerprint(&(id, &task, by.name(), &form, &typed));
    let submit = submit(session.clone(), by, id, task.clone(), form.clone(), typed.clone());
    match session.console.ticket_forms.once(&sent, submit).await {
        Ok(()) => Ok(Redirect::to(&format!("/console/tickets/{id}")).into_response()),
        Err(problem) => page(&session, id, &task, Some((form, typed, problem))).await,
    }
}

async fn submit(session: Session, by: Client, id: TicketId, task: Name, form: TaskForm, typed: Typed) -> Result<()> {
    let ticket = session.api.ticket(&session.viewer, id, None).await?.ticket;
    let (index, definition) = named(&ticket, &task)?;
    if ticket.pass(index) != form.pass {
        return Err(has_changed());
    }
    let settle = |settlement| Action::Settle { task: task.clone(), settlement };
    let action = match form.action {
        TaskButton::Complete => settle(Settlement::Complete(match output_form(definition, &session) {
            Some(output) => output.read(&typed)?,
            None => Json::from_body(form.json.as_bytes()).map_err(|error| Problem::invalid("output", error))?,
        })),
        TaskButton::Skip => settle(Settlement::Skip),
        TaskButton::Fail => settle(Settlement::Fail { error: None }),
        TaskButton::Release => Action::Release { task },
        TaskButton::Assign => {
            Action::Assign { task, assignee: Some(form.assignee.trim().into()).filter(|name: &Name| !name.is_empty()) }
        }
    };
    session.api.act(&by, id, action, form.reason).await.map(drop)
}

fn named<'a>(ticket: &'a Ticket, id: &Name) -> Result<(TaskIndex, &'a Task)> {
    let workflow = &ticket.version().workflow;
    Ok(workflow.task_named(id).map(|task| (task, &workflow[task])).ok_or_else(|| Refusal::UnknownTask(id.clone()))?)
}

/// The schema of a `for_each` task is that of one item, so its list is typed as JSON.
fn output_form<'a>(task: &'a Task, session: &'a Session) -> Option<Form<'a>> {
    let schema = task.output_schema.as_deref().filter(|_| task.for_each.is_none())?;
    Some(Form::new(Some(schema), &session.zone))
}

/// `refused` is a form that changed nothing. What was typed into it is kept.
async fn page(session: &Session, id: TicketId, task: &Name, refused: Option<(TaskForm, Typed, Problem)>) -> PageResult {
    let live = session.api.ticket(&session.viewer, id, None).await?;
    let ((_, definition), view) = (named(&live.ticket, task)?, live.view_without_outputs());
    let (state, problem) = (&view.tasks[task], refused.as_ref().map(|(.., problem)| problem));
    let sent = |button| refused.as_ref().filter(|(form, ..)| form.action == button);
    let offer = |button: TaskButton, title: &str, consequence: &str, fields: Markup| {
        let reason = reason_field(sent(button).and_then(|(form, ..)| form.reason.as_ref()));
        html! {
            form.card.fields id=(text::of(&button)) method="post" {
                h2 { (title) } p.faint { (consequence) }
                (hidden("nonce", idempotency::nonce())) (hidden("pass", state.pass)) (fields) (reason)
                div.buttons {
                    button.primary[button == TaskButton::Complete].danger[button == TaskButton::Fail]
                        name="action" value=(text::of(&button)) { (title) }
                }
            }
        }
    };
    let completion = sent(TaskButton::Complete);
    let output = match output_form(definition, session) {
        Some(form) => form.show("output", completion.map(|(_, typed, _)| typed)),
        None => {
            let label = match definition.for_each {
                Some(_) => "Output, as a JSON list. Left empty, the outputs of its items are kept",
                None => "Output, as JSON. Left empty, it is null",
            };
            field(label, html! { textarea name="json" rows="6" { (completion.map_or("", |(form, ..)| &form.json)) } })
        }
    };
    let assignee = sent(TaskButton::Assign).map(|(form, ..)| form.assignee.as_str()).or(state.assignee.as_deref());
    let assignee = field("A key's name. Left empty, anyone", html! { input name="assignee" value=[assignee]; });
    let ((tone, status), is_worked) =
        (timeline::tone_and_name(state.status), matches!(definition.kind, Kind::Engine { .. }));
    let content = html! {
        header.heading { div {
            h1 { span.faint { "Task " } (task) " " span #status { (parts::badge(tone, status)) } }
            p { span.faint { "of ticket " } (parts::ticket_name(&view.summary)) span.faint { " · pass " (state.pass) } }
        } }
        @if let Some(problem) = problem { (parts::refusal(problem)) }
        @if let Some(error) = &state.error { p #why.notice.bad { (parts::failure(error)) } }
        @if live.ticket.failed_undo(task).is_some() {
            (offer(TaskButton::Skip, "Skip its compensation", "The task counts as undone, and the ticket goes on.", html! {}))
        } @else if let Err(refusal) = live.ticket.may_settle(task) {
            p.notice { (text::sentence(&refusal.to_string())) }
            @if let Some((_, typed, _)) = &refused { (typed.card()) }
        } @else {
            div.columns {
                div.stack {
                    (offer(TaskButton::Complete, "Complete the task", "The ticket goes on with this output. Whatever is under way for the task is called off.", output))
                    @if is_worked { (offer(TaskButton::Assign, "Assign the task", "Only that person can take it. Anyone else who holds it loses it.", assignee)) }
                }
                div.stack {
                    (offer(TaskButton::Skip, "Skip the task", "The ticket goes on without it, and it has no output.", html! {}))
                    @if state.status != TaskStatus::Failed {
                        (offer(TaskButton::Fail, "Fail the task", "The ticket takes the task's way out for errors, or fails.", html! {}))
                    }
                    @if is_worked && state.status == TaskStatus::Running {
                        (offer(TaskButton::Release, "Release the task", "It is taken from whoever works on it, and queued again.", html! {}))
                    }
                }
            }
        }
    };
    Ok(parts::with_status(problem, session.page(&format!("Task {task}"), content)))
}
