//! The buttons and forms on a ticket's page. The ticket itself says which actions its state allows.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::actions::{TicketButton, TicketForm, signal_state, state, state_fields};
use super::answer::questions;
use crate::calendar::Zone;
use crate::console::parts::{dialog, field, hidden};
use crate::console::session::Session;
use crate::console::{idempotency, migration};
use crate::runtime::LiveTicket;
use crate::store::Role;
use crate::ticket::{Ticket, TicketView};
use crate::value::{Name, limits};
use crate::workflow::Kind;

/// `sent` is a form that changed nothing. What was typed into it is kept.
pub fn buttons(
    session: &Session,
    LiveTicket { ticket, live_status }: &LiveTicket,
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
        reason_field(typed.and_then(|form| form.reason.as_ref()))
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
            @if view.summary.quarantined.is_some() || ticket.may_retry(&live_status.calendars, session.now).is_ok() { (submit_button(&shown, "retry", "Retry")) }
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
                form #stop-clock.buttons method="post" {
                    (shown) (hidden("stop_clock", "true")) (short_reason()) button name="action" value="pause" { "Stop the clock" }
                }
            }
            @if ticket.may_cancel().is_ok() { (deadline(&shown, &session.zone, sent, reason(TicketButton::Deadline))) }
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
            @if view.summary.quarantined.is_some() || ticket.status().is_finished() { (erase(session, &shown)) }
        }
    }
}

/// All that can be done to a ticket that cannot be read.
pub fn quarantine_buttons(session: &Session) -> Markup {
    let shown = state_fields(idempotency::nonce(), "unreadable");
    read_only(session).unwrap_or_else(
        || html! { div #actions.buttons { (submit_button(&shown, "retry", "Retry")) (erase(session, &shown)) } },
    )
}

fn read_only(session: &Session) -> Option<Markup> {
    (session.principal.role < Role::Client).then(|| html! { p #actions.faint { "This key can only read." } })
}

fn submit_button(shown: &Markup, action: &str, name: &str) -> Markup {
    html! { form.buttons id=(action) method="post" { (shown) (short_reason()) button.primary name="action" value=(action) { (name) } } }
}

pub fn reason_field(typed: Option<&String>) -> Markup {
    field(
        "Reason, for the history (optional)",
        html! { input name="reason" value=[typed] maxlength=(limits::REASON_BYTES); },
    )
}

/// For an action that takes one click.
fn short_reason() -> Markup {
    html! { input name="reason" size="14" placeholder="Reason (optional)" aria-label="Reason" maxlength=(limits::REASON_BYTES); }
}

fn deadline(shown: &Markup, zone: &Zone, sent: Option<&TicketForm>, reason: Markup) -> Markup {
    let fields = html! {
        (shown)
        p { "It takes the place of the workflow's or the SLA's. Queued tasks are reordered at once." }
        (field("From now", html! { input name="within" value=[sent.map(|form| &form.within)] placeholder="such as 4h or 2d"; }))
        (field(&format!("Or at, in {zone}"), html! { input type="datetime-local" name="at" value=[sent.map(|form| &form.at)]; }))
        label { input type="checkbox" name="no_deadline" value="true"; " Or no deadline" }
        (reason)
        button.primary name="action" value="deadline" { "Set the deadline" }
    };
    dialog("deadline", "Deadline", "Set a new deadline", fields)
}

/// Nothing, for any but an admin.
fn erase(session: &Session, shown: &Markup) -> Markup {
    let fields = html! {
        (shown)
        p { "It goes for good, with its children, its history and its unsent webhooks. Nothing is compensated." }
        (field("Reason, for the log (optional)", html! { input name="reason" maxlength=(limits::REASON_BYTES); }))
        button.danger name="action" value="erase" { "Erase the ticket" }
    };
    html! { @if session.principal.role == Role::Admin { (dialog("erase", "Erase", "Erase this ticket?", fields)) } }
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
