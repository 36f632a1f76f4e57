//! What the forms on a ticket's page do.
//!
//! Each form carries what its page showed, and is refused once that no longer holds.

use jiff::civil::DateTime;
use maud::{Markup, Render, html};
use serde::{Deserialize, Serialize};

use super::answer::questions;
use crate::api::{Api, Client, Code, Problem, Result, TicketMigration};
use crate::calendar::Zone;
use crate::console::form::Typed;
use crate::console::idempotency::{self, fingerprint};
use crate::console::migration;
use crate::console::parts::hidden;
use crate::console::session::Session;
use crate::ticket::{Action, Patch, TaskStatus, TaskView, Ticket, TicketView};
use crate::value::{Json, Name, TicketId, Time, When};
use crate::workflow::{Kind, TaskIndex};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TicketButton {
    Retry,
    Pause,
    Resume,
    Cancel,
    Undo,
    Rewind,
    Deadline,
    Erase,
    Signal,
    DryRun,
    Migrate,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TicketForm {
    pub(super) action: TicketButton,
    /// The ticket's revision on the page. It tells a second click from the same request made on a later page.
    #[serde(default = "idempotency::nonce")]
    revision: u64,
    /// The fingerprint of what the action was offered on.
    shown: Option<String>,
    #[serde(default)]
    stop_clock: bool,
    #[serde(default)]
    pub(super) signal: String,
    #[serde(default)]
    pub(super) body: String,
    #[serde(default)]
    pub(super) version: String,
    #[serde(default)]
    pub(super) rename: String,
    /// The new deadline: from now, at a local time, or none.
    #[serde(default)]
    pub(super) within: String,
    #[serde(default)]
    pub(super) at: String,
    #[serde(default)]
    no_deadline: bool,
    /// The task to rewind to, or the one that a signal answers through its form.
    pub(super) task: Option<Name>,
    pub(super) reason: Option<String>,
    #[serde(skip_deserializing)]
    typed: Typed,
}

impl TicketForm {
    pub fn with(self, typed: Typed) -> Self {
        Self { typed, ..self }
    }

    /// The task whose form this is.
    pub(super) fn answers(&self) -> Option<&Name> {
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

    pub fn erases(&self) -> bool {
        self.action == TicketButton::Erase
    }

    pub fn is_dry_run(&self) -> bool {
        self.action == TicketButton::DryRun
    }

    pub async fn dry_run(&self, api: &Api, by: &Client, id: TicketId) -> Result<String> {
        let version = api.migrate_ticket(by, id, self.migration()?, true).await?.ticket.header().version;
        Ok(format!("The ticket can move to version {version}. Nothing was changed."))
    }

    pub async fn submit(
        self,
        Session { api, viewer, zone, principal, .. }: Session,
        by: Client,
        id: TicketId,
    ) -> Result<()> {
        let found = api.ticket(&viewer, id, None).await;
        let is_quarantined = match &found {
            Ok(live) => live.live_status.quarantined.is_some(),
            Err(problem) => problem.code() == Code::Quarantined,
        };
        if is_quarantined && self.action == TicketButton::Retry {
            return api.act(&by, id, Action::Retry, self.reason).await.map(drop);
        }
        if is_quarantined && self.erases() {
            return api.erase_ticket(&principal.allowed()?, id, self.reason).await;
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
            TicketButton::Deadline => {
                Action::Patch(Patch { deadline: Some(self.deadline(&zone)?), ..Patch::default() })
            }
            TicketButton::Erase => return api.erase_ticket(&principal.allowed()?, id, self.reason).await,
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

    fn deadline(&self, zone: &Zone) -> Result<Option<When>> {
        match (self.within.trim(), self.at.trim(), self.no_deadline) {
            ("", "", true) => Ok(None),
            (within, "", false) if !within.is_empty() => within.parse().map(Some),
            ("", at, false) if !at.is_empty() => (at.parse::<DateTime>().and_then(|at| at.in_tz(&zone.to_string())))
                .map(|at| Some(When::At(Time::from_micros(at.timestamp().as_microsecond().max(0)))))
                .map_err(|_| format!("{at:?} is not a date with a time")),
            _ => Err("give one of the three: a duration, a time, or no deadline".into()),
        }
        .map_err(|why| Problem::invalid("deadline", why))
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

pub(super) fn has_changed() -> Problem {
    let why = "the ticket has changed since the page showed it, so this was not done. Here is how it stands now";
    Problem::new(Code::WrongState, why)
}

/// What every action but a signal depends on. The progress of a running ticket is no part of it.
pub(super) fn state(ticket: &Ticket) -> String {
    let header = ticket.header();
    fingerprint(&(header.status, header.version, header.finished_at, header.timers_stopped_at))
}

/// Which of its waits for a signal are over, and so which the next signal would answer.
pub(super) fn signal_state(ticket: &Ticket, view: &TicketView) -> String {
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

pub(super) fn state_fields(revision: impl Render, state: &str) -> Markup {
    html! { (hidden("revision", revision)) (hidden("shown", state)) }
}
