//! What can be done to a ticket. The ticket itself says which actions its state allows.

use indexmap::IndexSet;
use maud::{Markup, html};
use serde::Deserialize;

use crate::api::{Api, Client, Problem, TicketMigration};
use crate::console::migration;
use crate::console::parts::{dialog, field};
use crate::console::visit::Visit;
use crate::ticket::{Action, Ticket};
use crate::value::{Json, Name, TicketId};
use crate::workflow::Kind;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Button {
    Retry,
    Pause,
    Resume,
    Cancel,
    Undo,
    Signal,
    DryRun,
    Migrate,
}

#[derive(Deserialize)]
pub struct Form {
    action: Button,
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
}

impl Form {
    /// Returns the result of a dry run, or nothing once the ticket has been changed.
    pub async fn submit(&self, api: &Api, by: &Client, id: TicketId) -> Result<Option<String>, Problem> {
        let action = match self.action {
            Button::Retry => Action::Retry,
            Button::Pause => Action::Pause { stop_clock: self.stop_clock },
            Button::Resume => Action::Resume,
            Button::Cancel => Action::Cancel,
            Button::Undo => Action::Undo,
            Button::Signal => Action::Signal {
                name: self.signal.as_str().into(),
                body: Json::from_body(self.body.as_bytes())?,
                idempotency_key: None,
            },
            Button::DryRun | Button::Migrate => {
                let version = migration::version_number("version", &self.version)?;
                let to = TicketMigration { version, rename: Some(migration::renames(&self.rename)?) };
                let dry_run = self.action == Button::DryRun;
                api.migrate_ticket(by, id, to, dry_run).await?;
                return Ok(dry_run.then(|| format!("The ticket can move to version {version}. Nothing was changed.")));
            }
        };
        api.act(by, id, action).await.map(|_| None)
    }
}

/// `sent` is a form that changed nothing. What was typed into it is kept.
pub fn offers(visit: &Visit, ticket: &Ticket, newest_version: u32, sent: Option<&Form>) -> Markup {
    if visit.principal.allowed().map(|_: Client| ()).is_err() {
        return html! { p #actions.faint { "This key can only read." } };
    }
    let typed = |field: fn(&Form) -> &str| sent.map_or("", field);
    let at_once = |action: &str, name: &str| {
        html! { form id=(action) method="post" { button.primary name="action" value=(action) { (name) } } }
    };
    let confirmed = |action: &str, name: &str, consequence: &str| {
        let fields = html! { p { (consequence) } button.danger name="action" value=(action) { (name) " the ticket" } };
        dialog(action, name, &format!("{name} this ticket?"), fields)
    };
    let signals = signals(ticket);
    html! {
        div #actions.buttons {
            @if ticket.may_retry(visit.now).is_ok() { (at_once("retry", "Retry")) }
            @if ticket.may_resume().is_ok() { (at_once("resume", "Resume")) }
            @if ticket.may_signal().is_ok() && !signals.is_empty() {
                (signal(&signals, typed(|form| &form.signal), typed(|form| &form.body)))
            }
            @if ticket.may_pause().is_ok() { (pause()) }
            @if ticket.may_migrate().is_ok() && newest_version > 1 {
                @let fields = migration::fields(typed(|form| &form.version), newest_version, typed(|form| &form.rename));
                (dialog("migrate", "Migrate", "Move to another version", fields))
            }
            @if ticket.may_undo().is_ok() {
                (confirmed("undo", "Undo", "What it has done is compensated, in reverse order. It cannot run again."))
            }
            @if ticket.may_cancel().is_ok() {
                (confirmed("cancel", "Cancel", "Nothing more goes out, and what it has done is compensated. It cannot run again."))
            }
        }
    }
}

/// The signals that its version knows, with those that it waits for first.
fn signals(ticket: &Ticket) -> IndexSet<&Name> {
    let known = ticket.version().workflow.tasks.iter().filter_map(|task| match &task.kind {
        Kind::Signal { name, .. } => Some(name),
        _ => None,
    });
    ticket.awaiting().chain(known).collect()
}

fn signal(signals: &IndexSet<&Name>, chosen: &str, body: &str) -> Markup {
    let fields = html! {
        (field("Signal", html! {
            select name="signal" { @for &name in signals { option selected[**name == *chosen] { (name) } } }
        }))
        (field("Body, as JSON", html! { textarea name="body" rows="4" placeholder=r#"{"ok": true}"# { (body) } }))
        button.primary name="action" value="signal" { "Send the signal" }
    };
    dialog("signal", "Signal", "Send a signal", fields)
}

fn pause() -> Markup {
    let fields = html! {
        p { "Nothing more goes out. Open attempts finish, and their results are kept." }
        label { input type="checkbox" name="stop_clock" value="true"; " Stop its clock, so that the deadline moves too" }
        button.primary name="action" value="pause" { "Pause the ticket" }
    };
    dialog("pause", "Pause", "Pause this ticket?", fields)
}
