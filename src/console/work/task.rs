//! The task that a person holds: its facts, its form, and finishing it or giving it back.

use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Person, reference, standing, task_path, title};
use crate::api::{Code, Path, Problem, Result};
use crate::calendar::Zone;
use crate::console::form::{Form, Typed};
use crate::console::idempotency::fingerprint;
use crate::console::layout::{self, MY_WORK, PageResult};
use crate::console::{facts, parts};
use crate::ticket::{Callback, Holding, Input};
use crate::value::AttemptId;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TaskButton {
    Finish,
    GiveBack,
    /// Frees the slot of a task that has been called off.
    PutAway,
    Extend,
}

#[derive(Deserialize)]
struct TaskForm {
    action: TaskButton,
}

/// A form that is shown again.
struct Sent {
    button: TaskButton,
    typed: Typed,
    problem: Option<Problem>,
}

pub async fn show(person: Person, attempt: Result<Path<AttemptId>>) -> PageResult {
    Ok(page(person, attempt?.0, None).await?)
}

pub async fn act(person: Person, attempt: Result<Path<AttemptId>>, body: Body) -> PageResult {
    let Path(attempt) = attempt?;
    let (TaskForm { action: button }, typed) = Typed::receive(&person.api, body).await?;
    let submit = submit(person.clone(), attempt, button, typed.clone());
    let outcome = if button == TaskButton::Extend {
        submit.await
    } else {
        let form = fingerprint(&(attempt, &person.principal.name, button as u8, &typed));
        person.console.ticket_forms.once(&form, submit).await
    };
    let next = match (&outcome, button) {
        (Ok(()), TaskButton::Finish) => format!("{MY_WORK}?finished={attempt}"),
        (Ok(()), TaskButton::GiveBack) => format!("{MY_WORK}?gave_back=true"),
        (Ok(()), TaskButton::PutAway) => MY_WORK.into(),
        (Ok(()), TaskButton::Extend) | (Err(_), _) => {
            let sent = Sent { button, typed: typed.clone(), problem: outcome.err() };
            let shown = page(person.clone(), attempt, Some(sent)).await;
            return Ok(shown.unwrap_or_else(|problem| unavailable(attempt, &typed, &problem)));
        }
    };
    Ok(Redirect::to(&next).into_response())
}

async fn submit(person: Person, attempt: AttemptId, button: TaskButton, typed: Typed) -> Result<()> {
    let Person { api, principal, zone, .. } = person;
    let is_possible = |holding: &Holding| match button {
        TaskButton::Finish | TaskButton::Extend => holding.end.is_none(),
        TaskButton::GiveBack | TaskButton::PutAway => holding.is_open,
    };
    let holding = api.holding(&principal, attempt).await?.filter(is_possible);
    let holding = holding.ok_or_else(|| Problem::new(Code::AttemptReplaced, "this task is not yours any more"))?;
    let callback = match button {
        TaskButton::Finish => {
            let holding = holding.clone();
            Callback::Complete(api.compute(move || form(&holding, &zone).read(&typed)).await??)
        }
        TaskButton::GiveBack | TaskButton::PutAway => Callback::Release,
        TaskButton::Extend => Callback::Heartbeat,
    };
    api.report_held(&holding, callback).await
}

fn form<'a>(holding: &'a Holding, zone: &'a Zone) -> Form<'a> {
    Form::new(holding.definition().and_then(|task| task.output_schema.as_deref()), zone)
}

async fn page(person: Person, attempt: AttemptId, sent: Option<Sent>) -> Result<Response> {
    let api = person.api.clone();
    let mut holding = api.holding(&person.principal, attempt).await?;
    let mut input = None;
    if let Some(held) = holding.as_ref().filter(|holding| holding.end.is_none()) {
        input = api.held_input(&person.principal, held).await?;
        if input.is_none() {
            holding = api.holding(&person.principal, attempt).await?;
        }
    }
    let render = move || {
        let name = holding.as_ref().map_or_else(|| "Task".into(), |holding| title(&holding.task));
        let content = html! {
            header #heading.heading {
                div {
                    h1 { (name) }
                    @if let Some(it) = &holding { p.faint { (reference(it.workflow(), attempt.ticket, it.ticket_key.as_ref())) } }
                }
            }
            (standing::line(&person, attempt, holding.as_ref()))
            @match (holding.as_ref().zip(input.as_ref()), &sent) {
                (Some((holding, input)), _) => (open_task(&person, holding, input, sent.as_ref())),
                (None, Some(sent)) => (sent.typed.card()),
                // The script fills it from its draft.
                (None, None) => div hidden data-unsent=(draft_owner(&person, attempt)) {
                    (parts::card("typed", "What you wrote", "Not sent", html! { div.facts { dl {} } }))
                },
            }
        };
        parts::with_status(sent.as_ref().and_then(|sent| sent.problem.as_ref()), person.page(&name, content))
    };
    api.compute(render).await
}

fn open_task(person: &Person, holding: &Holding, input: &Input, sent: Option<&Sent>) -> Markup {
    let Holding { attempt, task, pass, item, .. } = holding;
    let form = form(holding, &person.zone);
    // Unlike the attempt's id, this is the same when the task is taken again.
    let draft = format!("{} {} {task} {pass} {item}", person.principal.name, attempt.ticket);
    html! {
        @if let Some(description) = holding.definition().and_then(|task| task.description.as_ref()) {
            p #instructions.said { (description) }
        }
        div.task {
            @if let Some(facts) = facts::of_input(input, &person.zone) { (parts::card("facts", "Details", "", facts)) }
            form #answer.card.fields method="post" novalidate data-draft=(draft) data-owner=(draft_owner(person, *attempt))
                data-sent[sent.is_some()] {
                h2 { "Your answer" }
                @if let Some(problem) = sent.and_then(|sent| sent.problem.as_ref()) { (parts::refusal(problem)) }
                @match sent {
                    Some(Sent { button: TaskButton::Finish, typed, .. }) => (form.show("answer", Some(typed))),
                    Some(Sent { typed, .. }) => (form.show_unchecked("answer", typed)),
                    None => (form.show("answer", None)),
                }
                div #actions.buttons {
                    button.primary name="action" value="finish" { "Finish" }
                    button name="action" value="give_back" { "Give it back" }
                    @if holding.expires_at.is_some() { button name="action" value="extend" { "Keep it longer" } }
                }
            }
        }
    }
}

/// Lets the script find a draft when nothing is known of its task but the attempt.
pub fn draft_owner(person: &Person, attempt: AttemptId) -> String {
    format!("{} {attempt}", person.principal.name)
}

/// The task cannot be read, as when the database is away. What was typed must still not be lost.
fn unavailable(attempt: AttemptId, typed: &Typed, problem: &Problem) -> Response {
    let content = html! {
        header #heading.heading { h1 { "That may not have been saved" } a.button href=(task_path(attempt)) { "Open the task again" } }
        (parts::refusal(problem))
        (typed.card())
    };
    parts::with_status(Some(problem), layout::work_page("Task", html! {}, content))
}
