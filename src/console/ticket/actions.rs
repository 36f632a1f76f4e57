//! What can be done to a ticket. The ticket itself says which actions its state allows.
//!
//! Each form carries what its page showed, and is refused once that no longer holds.

use indexmap::IndexSet;
use maud::{Markup, Render, html};
use serde::{Deserialize, Serialize};

use super::answer::questions;
use crate::api::{Api, Client, Code, Problem, Result, TicketMigration};
use crate::console::form::Typed;
use crate::console::idempotency::{self, fingerprint};
use crate::console::migration;
use crate::console::parts::{dialog, field, hidden};
use crate::console::session::Session;
use crate::store::Role;
use crate::ticket::{Action, TaskStatus, TaskView, Ticket, TicketView};
use crate::value::{Json, Name, TicketId, limits};
use crate::workflow::{Kind, TaskIndex};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TicketButton {
    Retry,
    Pause,
    Resume,
    Cancel,
    Undo,
    Rewind,
    Signal,
    DryRun,
    Migrate,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TicketForm {
    action: TicketButton,
    /// The ticket's revision on the page. It tells a second click from the same request made on a later page.
    #[serde(default = "idempotency::nonce")]
    revision: u64,
    /// The fingerprint of what the action was offered on.
    shown: Option<String>,
    #[serde(default)]
    stop_clock: bool,
    #[serde(default)]
    signal: String,
    #[serde(default)]
    body: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    rename: String,
    /// The task to rewind to, or the one that a signal answers through its form.
    task: Option<Name>,
    reason: Option<String>,
    #[serde(skip_deserializing)]
    typed: Typed,
}

impl TicketForm {
    pub fn with(self, typed: Typed) -> Self {
        Self { typed, ..self }
    }

    /// The task whose form this is.
    fn answers(&self) -> Option<&Name> {
        self.task.as_ref().filter(|_| self.action == TicketButton::Signal)
    }

    /// What was typed into a task's form: in that form again, if the task still waits.
    pub fn refused_answer(&self, session: &Session, ticket: &Ticket, view: &TicketView) -> Markup {
        match questions(ticket, view, &session.zone).find(|question| Some(&question.task.id) == self.answers()) {
            Some(question) => {
                question.refused(&state_fields(ticket.revision(), &signal_state(ticket, view)), &self.typed)
            }
            None => self.typed.card(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.action == TicketButton::DryRun
    }

    pub async fn dry_run(&self, api: &Api, by: &Client, id: TicketId) -> Result<String> {
        let version = api.migrate_ticket(by, id, self.migration()?, true).await?.ticket.header().version;
        Ok(format!("The ticket can move to version {version}. Nothing was changed."))
    }

    pub async fn submit(self, Session { api, viewer, zone, .. }: Session, by: Client, id: TicketId) -> Result<()> {
        let found = api.ticket(&viewer, id, None).await;
        let is_quarantined = match &found {
            Ok(live) => live.live_status.quarantined.is_some(),
            Err(problem) => problem.code() == Code::Quarantined,
        };
        if is_quarantined && self.action == TicketButton::Retry {
            return api.act(&by, id, Action::Retry, None).await.map(drop);
        }
        let live = found?;
        let ticket = &live.ticket;
        let view = live.view_without_outputs();
        let current = if self.action == TicketButton::Signal { signal_state(ticket, &view) } else { state(ticket) };
        if self.shown.as_ref().is_some_and(|shown| *shown != current) {
            return Err(has_changed());
        }
        let action = match self.action {
            TicketButton::Retry => Action::Retry,
            TicketButton::Pause => Action::Pause { stop_clock: self.stop_clock },
            TicketButton::Resume => Action::Resume,
            TicketButton::Cancel => Action::Cancel,
            TicketButton::Undo => Action::Undo,
            TicketButton::Rewind => Action::Rewind { task: self.task.clone().unwrap_or_default() },
            TicketButton::Signal => Action::Signal {
                task: self.answers().cloned(),
                name: self.signal.as_str().into(),
                body: match self.answers() {
                    Some(task) => {
                        let question = questions(ticket, &view, &zone).find(|question| question.task.id == *task);
                        question.ok_or_else(has_changed)?.form.read(&self.typed)?
                    }
                    None => Json::from_body(self.body.as_bytes())?,
                },
                idempotency_key: Some(self.signal_key(ticket, &view, &by)),
            },
            TicketButton::DryRun | TicketButton::Migrate => {
                return api.migrate_ticket(&by, id, self.migration()?, self.is_dry_run()).await.map(drop);
            }
        };
        api.act(&by, id, action, self.reason).await.map(drop)
    }

    fn migration(&self) -> Result<TicketMigration> {
        let version = migration::version_number("version", &self.version)?;
        Ok(TicketMigration { version, rename: Some(migration::renames(&self.rename)?), reason: self.reason.clone() })
    }

    /// Two signals can both pass the check of what was shown, on two replicas or from two people. With one key for
    /// each wait, the second cannot go on to answer the next.
    fn signal_key(&self, ticket: &Ticket, view: &TicketView, by: &Client) -> String {
        if !ticket.awaiting().any(|name| **name == *self.signal) {
            return fingerprint(&(by.name(), self));
        }
        let began: Vec<_> = signal_tasks(ticket, view).map(|(task, _)| ticket.ready_at(task)).collect();
        fingerprint(&(signal_state(ticket, view), began))
    }
}

fn has_changed() -> Problem {
    let why = "the ticket has changed since the page showed it, so this was not done. Here is how it stands now";
    Problem::new(Code::WrongState, why)
}

/// What every action but a signal depends on. The progress of a running ticket is no part of it.
fn state(ticket: &Ticket) -> String {
    let header = ticket.header();
    fingerprint(&(header.status, header.version, header.finished_at, header.timers_stopped_at))
}

/// Which of its waits for a signal are over, and so which the next signal would answer.
fn signal_state(ticket: &Ticket, view: &TicketView) -> String {
    let is_over =
        |task: &TaskView| !matches!(task.status, TaskStatus::Waiting | TaskStatus::Ready | TaskStatus::Running);
    let items_over = |task: &TaskView| task.items.map_or(0, |items| items.succeeded + items.failed);
    let waits: Vec<_> =
        signal_tasks(ticket, view).map(|(_, task)| (task.pass, is_over(task), items_over(task))).collect();
    fingerprint(&(view.summary.version, waits))
}

fn signal_tasks<'a>(ticket: &'a Ticket, view: &'a TicketView) -> impl Iterator<Item = (TaskIndex, &'a TaskView)> {
    let tasks = ticket.version().workflow.indexed_tasks().zip(view.tasks.values());
    tasks.filter(|((_, task), _)| matches!(task.kind, Kind::Signal { .. })).map(|((index, _), state)| (index, state))
}

/// `sent` is a form that changed nothing. What was typed into it is kept.
pub fn buttons(
    session: &Session,
    ticket: &Ticket,
    view: &TicketView,
    newest: u32,
    sent: Option<&TicketForm>,
) -> Markup {
    if let Some(note) = read_only(session) {
        return note;
    }
    let typed = |field: fn(&TicketForm) -> &str| sent.map_or("", field);
    let offered_on = |state: String| state_fields(ticket.revision(), &state);
    let shown = offered_on(state(ticket));
    let reason = |action: TicketButton| {
        let typed = sent.filter(|form| form.action == action || form.is_dry_run() && action == TicketButton::Migrate);
        let typed = typed.and_then(|form| form.reason.as_ref());
        field(
            "Reason, for the history (optional)",
            html! { input name="reason" value=[typed] maxlength=(limits::REASON_BYTES); },
        )
    };
    let confirmed = |button: TicketButton, name: &str, consequence: &str| {
        let action = &name.to_lowercase();
        let fields = html! { (shown) p { (consequence) } (reason(button)) button.danger name="action" value=(action) { (name) " the ticket" } };
        dialog(action, name, &format!("{name} this ticket?"), fields)
    };
    let questions: Vec<_> = questions(ticket, view, &session.zone).collect();
    let mut signals = signals(ticket);
    signals.retain(|&name| questions.iter().all(|question| question.signal != name));
    let signal_shown = offered_on(signal_state(ticket, view));
    html! {
        div #actions.buttons {
            @if view.summary.quarantined.is_some() || ticket.may_retry(session.now).is_ok() { (submit_button(&shown, "retry", "Retry")) }
            @if ticket.may_resume().is_ok() { (submit_button(&shown, "resume", "Resume")) }
            @for question in &questions {
                @if ticket.may_signal().is_ok() && sent.and_then(TicketForm::answers) != Some(&question.task.id) {
                    (question.dialog(&signal_shown))
                }
            }
            @if ticket.may_signal().is_ok() && !signals.is_empty() {
                (signal(&signal_shown, &signals, typed(|form| &form.signal), typed(|form| &form.body)))
            }
            @if ticket.may_pause().is_ok() { (pause(&shown, reason(TicketButton::Pause))) }
            @if ticket.may_stop_clock_in_pause() {
                form #stop-clock method="post" {
                    (shown) (hidden("stop_clock", "true")) button name="action" value="pause" { "Stop the clock" }
                }
            }
            (rewind(ticket, &shown, reason(TicketButton::Rewind), sent.and_then(|form| form.task.as_ref())))
            @if ticket.may_migrate().is_ok() && newest > 1 {
                @let fields = migration::fields(typed(|form| &form.version), newest, typed(|form| &form.rename));
                (dialog("migrate", "Migrate", "Move to another version", html! { (shown) (reason(TicketButton::Migrate)) (fields) }))
            }
            @if ticket.may_undo().is_ok() {
                (confirmed(TicketButton::Undo, "Undo", "What it has done is compensated, in reverse order. It cannot run again."))
            }
            @if ticket.may_cancel().is_ok() {
                (confirmed(TicketButton::Cancel, "Cancel", "Nothing more goes out, and what it has done is compensated. It cannot run again."))
            }
        }
    }
}

/// All that can be done to a ticket that cannot be read.
pub fn retry_button(session: &Session) -> Markup {
    let shown = state_fields(idempotency::nonce(), "unreadable");
    read_only(session).unwrap_or_else(|| html! { div #actions.buttons { (submit_button(&shown, "retry", "Retry")) } })
}

fn read_only(session: &Session) -> Option<Markup> {
    (session.principal.role < Role::Client).then(|| html! { p #actions.faint { "This key can only read." } })
}

fn state_fields(revision: impl Render, state: &str) -> Markup {
    html! { (hidden("revision", revision)) (hidden("shown", state)) }
}

fn submit_button(shown: &Markup, action: &str, name: &str) -> Markup {
    html! { form id=(action) method="post" { (shown) button.primary name="action" value=(action) { (name) } } }
}

/// The signals that its version knows, with those that it waits for first.
fn signals(ticket: &Ticket) -> IndexSet<&Name> {
    let known = ticket.version().workflow.tasks.iter().filter_map(|task| match &task.kind {
        Kind::Signal { name, .. } => Some(name),
        _ => None,
    });
    ticket.awaiting().chain(known).collect()
}

fn signal(shown: &Markup, signals: &IndexSet<&Name>, chosen: &str, body: &str) -> Markup {
    let fields = html! {
        (shown)
        (field("Signal", html! {
            select name="signal" { @for &name in signals { option selected[**name == *chosen] { (name) } } }
        }))
        (field("Body, as JSON. Left empty, it is null", html! { textarea name="body" rows="4" placeholder="null" { (body) } }))
        button.primary name="action" value="signal" { "Send the signal" }
    };
    dialog("signal", "Signal", "Send a signal", fields)
}

/// Nothing, if no task can be gone back to.
fn rewind(ticket: &Ticket, shown: &Markup, reason: Markup, chosen: Option<&Name>) -> Markup {
    let workflow = &ticket.version().workflow;
    let reached: Vec<_> =
        workflow.order.iter().map(|&task| &workflow[task].id).filter(|id| ticket.may_rewind(id).is_ok()).collect();
    let fields = html! {
        (shown)
        p { "The task and all that follows it run again, as a new pass. What is under way there is withdrawn." }
        (field("From the task", html! {
            select name="task" { @for &id in &reached { option selected[Some(id) == chosen] { (id) } } }
        }))
        (reason)
        button.primary name="action" value="rewind" { "Rewind the ticket" }
    };
    html! { @if !reached.is_empty() { (dialog("rewind", "Rewind", "Go back to a task", fields)) } }
}

fn pause(shown: &Markup, reason: Markup) -> Markup {
    let fields = html! {
        (shown)
        p { "Nothing more goes out. Open attempts finish, and their results are kept." }
        label { input type="checkbox" name="stop_clock" value="true"; " Stop its clock, so that the deadline moves too" }
        (reason)
        button.primary name="action" value="pause" { "Pause the ticket" }
    };
    dialog("pause", "Pause", "Pause this ticket?", fields)
}
