//! Why a ticket is where it is, in a sentence.

use maud::{Markup, html};

use crate::console::parts::{self, pool_link};
use crate::console::text;
use crate::runtime::LiveTicket;
use crate::ticket::{FailedItem, Status, TaskStatus, TaskView, TicketView, WaitingFor};
use crate::value::{Span, Time};
use crate::workflow::{Kind, Sleep, Task, Undo};

pub fn why(live: &LiveTicket, view: &TicketView) -> Markup {
    let ticket = &view.summary;
    let cause = html! {
        @if let Some(error) = &ticket.error {
            @if let Some(task) = &error.task { " at " b { (task) } (culprit(view, task)) }
            ": " (parts::failure(error))
        } @else { "." }
    };
    if let Some(cause) = &ticket.quarantined {
        return html! { "It is quarantined, and nothing happens to it until it is retried: " (cause) };
    }
    html! {
        @match ticket.status {
            Status::Running => (most_delayed_task(live, view)),
            Status::Paused => "It is paused. Nothing goes out until it is resumed.",
            Status::Undoing => {
                (most_delayed_task(live, view)) " The ticket is being undone" (cause)
            }
            Status::Failed => { "It failed" (cause) }
            Status::Cancelled => { "It was cancelled" (cause) }
            Status::Completed => {
                "It completed"
                @if let Some(finish) = ticket.finished_at { " in " (duration(live, ticket.created_at.0, finish.0)) }
                @if !ticket.outcome.is_empty() { ", with the outcome " b { (ticket.outcome.join(", ")) } } "."
            }
        }
    }
}

/// The time between two moments of a ticket, less that for which it stood failed.
pub fn time_alive(live: &LiveTicket, from: Time, to: Time) -> Span {
    to - from - live.ticket.header().time_failed(from, to)
}

/// The same in words, which name what is left out.
pub fn duration(live: &LiveTicket, from: Time, to: Time) -> String {
    let alive = time_alive(live, from, to);
    match to - from - alive {
        Span::ZERO => text::span(alive),
        failed => format!("{} (not counting {} spent failed)", text::span(alive), text::span(failed)),
    }
}

/// The item or the child through which a task failed.
fn culprit(view: &TicketView, task: &str) -> Markup {
    let Some(state) = view.tasks.get(task) else { return html! {} };
    // The overview shows this too, so the link names the ticket.
    let line = |item: &FailedItem| format!("/console/tickets/{}#item-{}-of-{task}", view.summary.id, item.index);
    html! {
        @if let Some(item) = state.failed_items.first() { ", in its " a href=(line(item)) { "item " (item.index) } (child_of(item)) }
        @else if let ([.., child], None) = (&state.children[..], state.items) { ", in its child " (parts::ticket_link(*child)) }
    }
}

pub fn child_of(item: &FailedItem) -> Markup {
    html! { @if let Some(child) = item.child { " (child " (parts::ticket_link(child)) ")" } }
}

/// Why a task was withdrawn, and what is left to do about it.
pub fn withdrawal(task: &Task, state: &TaskView) -> Markup {
    html! {
        @match state.withdrawal.as_ref().map(|withdrawal| &withdrawal.by) {
            Some(Some(by)) => { "It was withdrawn because " a href={ "#task-" (by) } { (by) } " came first." }
            Some(None) if !task.until.is_empty() => "It was withdrawn because the tasks in its until were all skipped or withdrawn.",
            _ => "It was withdrawn.",
        }
        @if let Some((undo, _)) = task.undo.as_ref().zip(state.waiting_for) {
            " It is to be undone by " b { (undo.task) } ", which " (waiting(state, undo_pool(undo, state))) "."
        }
    }
}

fn undo_pool<'a>(undo: &'a Undo, state: &'a TaskView) -> &'a str {
    state.pool.as_ref().filter(|_| undo.follows_task).unwrap_or(&undo.pool)
}

/// Of the tasks under way, the one that is most held up, and of equals the one that is due first.
fn most_delayed_task(live: &LiveTicket, view: &TicketView) -> Markup {
    let tasks = live.ticket.version().workflow.tasks.iter().zip(view.tasks.values());
    let active: Vec<_> =
        tasks.filter(|(_, state)| matches!(state.status, TaskStatus::Ready | TaskStatus::Running)).collect();
    let first = active.iter().min_by_key(|(task, state)| {
        let deadline = state.deadline.map_or(Time::MAX, |deadline| deadline.0);
        (severity(task, state, deadline), deadline, state.status == TaskStatus::Running)
    });
    html! {
        @if let Some((task, state)) = first {
            b { (task.id) } @if state.pass > 1 { ", in pass " (state.pass) "," } " " (activity(task, state, live)) "."
            @if let Some(error) = &state.error { " Last error: " (parts::failure(error)) }
            @if active.len() > 1 { " " span.faint { "And " (text::counted(active.len() as u64 - 1, "other task")) "." } }
        } @else {
            "It is about to move on."
        }
    }
}

/// How badly a task is held up, from worst to least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    NoEngine,
    Failing,
    Queued,
    UnderWay,
    /// A sleep that ends in time.
    Harmless,
}

fn severity(task: &Task, state: &TaskView, deadline: Time) -> Severity {
    match (state.waiting_for, &task.kind) {
        (Some(WaitingFor::NoEngine), _) => Severity::NoEngine,
        (Some(WaitingFor::Backoff), _) => Severity::Failing,
        _ if state.error.is_some() => Severity::Failing,
        (Some(WaitingFor::NoFreeSlot | WaitingFor::Claim | WaitingFor::Interval | WaitingFor::Limit), _) => {
            Severity::Queued
        }
        (None, &Kind::Sleep(Sleep::For(span))) if state.started_at.is_none_or(|start| start.0 + span <= deadline) => {
            Severity::Harmless
        }
        (None, _) => Severity::UnderWay,
    }
}

/// What a ready or running task is doing, to follow its name.
pub fn activity(task: &Task, state: &TaskView, live: &LiveTicket) -> Markup {
    let (ticket, now) = (live.ticket.status(), live.live_status.now);
    let so_far = state.started_at.map(|start| text::span(time_alive(live, start.0, now))).unwrap_or_default();
    // Only what has ended is compensated. An attempt that was open at the cancel may still be running.
    let has_ended = state.finished_at.is_some() || state.status == TaskStatus::Ready;
    let undo = task.undo.as_ref().filter(|_| ticket == Status::Undoing && has_ended);
    html! {
        @if let Some(undo) = undo {
            "is to be undone by " b { (undo.task) } ", which "
            @if state.status == TaskStatus::Ready { (waiting(state, undo_pool(undo, state))) }
            @else { "is running in " (pool_link(undo_pool(undo, state))) }
        } @else {
            @match (&task.kind, state.status) {
                (Kind::Engine { pool }, TaskStatus::Ready) => (waiting(state, state.pool.as_ref().unwrap_or(pool))),
                (_, TaskStatus::Ready) => "is ready to start",
                (Kind::Engine { .. }, _) if task.manual && state.items.is_none() => { "is with " b { (state.engine.as_deref().unwrap_or_default()) } }
                (Kind::Engine { pool }, _) => { "has been running in " (pool_link(state.pool.as_ref().unwrap_or(pool))) " for " (so_far) }
                (Kind::Signal { name, .. }, _) => { "has waited " (so_far) " for the signal " b { (name) } }
                (Kind::Sleep(Sleep::For(span)), _) => { "has slept " (so_far) " of " (text::span(*span)) }
                (Kind::Sleep(sleep), _) => { "has slept " (so_far) ", " (sleep) }
                (Kind::Call { workflow }, _) => {
                    "has waited " (so_far) " for " (workflow)
                    @if let [child] = state.children[..] { " " (parts::ticket_link(child)) }
                }
            }
        }
    }
}

fn waiting(state: &TaskView, pool: &str) -> Markup {
    html! {
        @match state.waiting_for {
            Some(WaitingFor::NoEngine) => { "waits because no engine in " (pool_link(pool)) " can take it" }
            Some(WaitingFor::NoFreeSlot) => { "waits for a free slot in " (pool_link(pool)) }
            Some(WaitingFor::Claim) => { "waits for someone in " (pool_link(pool)) " to take it" }
            Some(WaitingFor::Interval) => { "waits for its interval between dispatches in " (pool_link(pool)) }
            Some(WaitingFor::Limit) => "waits for its limit: as many runs with the same key are under way as it allows",
            Some(WaitingFor::Backoff) => "waits to be tried again",
            None => { "is queued in " (pool_link(pool)) }
        }
    }
}
