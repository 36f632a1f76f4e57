//! A ticket's tasks, as bars on one scale of time that also holds its deadline.

use maud::{Markup, html};

use super::why::{activity, child_of, duration, time_alive, withdrawal};
use crate::console::parts::{self, Tone, badge};
use crate::console::text;
use crate::runtime::LiveTicket;
use crate::ticket::{Summary, TaskStatus, TaskView, TicketView};
use crate::value::{Span, Time};
use crate::workflow::Task;

const SHOWN_TASKS: usize = 60;
const SHOWN_CHILDREN: usize = 10;
const SHOWN_OUTPUT_BYTES: usize = 2 << 10;
/// A deadline or a forecast that is this many times further off than the other would squeeze all else to nothing.
const MAX_STRETCH: f64 = 5.0;
/// In the order in which they matter to someone who looks for trouble.
const STATUSES: [(TaskStatus, Tone, &str); 10] = [
    (TaskStatus::Failed, Tone::Bad, "failed"),
    (TaskStatus::Running, Tone::Busy, "running"),
    (TaskStatus::Ready, Tone::Warn, "ready"),
    (TaskStatus::Undone, Tone::Undo, "undone"),
    (TaskStatus::Succeeded, Tone::Good, "succeeded"),
    (TaskStatus::Waiting, Tone::Idle, "waiting"),
    (TaskStatus::Bypassed, Tone::Idle, "bypassed"),
    (TaskStatus::Withdrawn, Tone::Idle, "withdrawn"),
    (TaskStatus::Skipped, Tone::Idle, "skipped"),
    (TaskStatus::Cancelled, Tone::Idle, "cancelled"),
];

fn rank(status: TaskStatus) -> usize {
    STATUSES.iter().position(|&(known, ..)| known == status).expect("every status is listed")
}

/// The word is also the class that the graph colours by.
pub fn tone_and_name(status: TaskStatus) -> (Tone, &'static str) {
    let (_, tone, word) = STATUSES[rank(status)];
    (tone, word)
}

struct Scale {
    start: Time,
    length: Span,
    /// Now, or when the ticket finished.
    reached: Time,
    /// None if there is none, or it lies off the scale.
    deadline: Option<Time>,
}

impl Scale {
    fn of(ticket: &Summary, now: Time) -> Self {
        let start = ticket.created_at.0;
        let reached = ticket.finished_at.map_or(now, |finish| finish.0);
        let finish = ticket.forecast.finish_at.map_or(reached, |finish| finish.0);
        let near = |deadline: &Time| *deadline - start <= (finish - start).times(MAX_STRETCH);
        let deadline = ticket.deadline.map(|deadline| deadline.0).filter(near);
        let end = deadline.map_or(finish, |deadline| {
            finish.clamp(deadline, deadline + (deadline.max(reached) - start).times(MAX_STRETCH).max(Span::ZERO))
        });
        Self { start, length: (end.max(reached) - start).times(1.02), reached, deadline }
    }

    fn share(&self, span: Span) -> String {
        parts::percent(span.secs_f64(), self.length.secs_f64())
    }

    /// One row: a bar of what has happened, and an outline of what is forecast.
    fn track(&self, tone: Tone, bar: Option<(Time, Time)>, forecast: Option<Time>) -> Markup {
        let rect = |class: &str, from: Time, to: Time| {
            let width = self.share((to - from).max(self.length.times(0.008)));
            html! { rect.(class) x=(self.share(from - self.start)) width=(width) y="7" height="10" rx="2" {} }
        };
        html! {
            svg.track.(tone) aria-hidden="true" {
                @if let Some(deadline) = self.deadline {
                    @let x = self.share(deadline - self.start);
                    rect.overdue x=(x) width="100%" height="100%" {}
                    rect.deadline x=(x) width="2" height="100%" {}
                }
                @if let Some((from, to)) = bar { (rect("bar", from, to)) }
                @if let Some(finish) = forecast { (rect("ahead", self.reached, finish)) }
            }
        }
    }
}

pub fn card(live: &LiveTicket, view: &TicketView, all_tasks: bool) -> Markup {
    let ticket = &view.summary;
    let workflow = &live.ticket.version().workflow;
    let now = live.live_status.now;
    let scale = Scale::of(ticket, now);
    let in_order =
        workflow.order.iter().filter_map(|&task| Some((&workflow[task], view.tasks.get(&workflow[task].id)?)));
    let mut tasks: Vec<_> = in_order.collect();
    let is_cut = !all_tasks && tasks.len() > SHOWN_TASKS;
    if is_cut {
        tasks.sort_by_key(|(_, state)| rank(state.status));
        tasks.truncate(SHOWN_TASKS);
    }
    let forecast = ticket.forecast.finish_at.filter(|_| ticket.finished_at.is_none()).map(|finish| finish.0);
    let content = html! {
        div.lane.whole {
            strong { "The ticket" }
            span.faint { (text::span(time_alive(live, scale.start, scale.reached))) }
            (scale.track(parts::deadline_status(ticket).0, Some((scale.start, scale.reached)), forecast))
            div.axis { span { "0" } span { (deadline_note(ticket, &scale)) } }
        }
        @for (task, state) in tasks { (task_row(task, state, live, &scale)) }
        (parts::more(&format!("All {}", text::counted(view.tasks.len() as u64, "task")), is_cut.then(|| "?all_tasks=true".into())))
    };
    parts::card("timeline", "Timeline", legend(view), content)
}

fn deadline_note(ticket: &Summary, scale: &Scale) -> Markup {
    html! {
        @match (ticket.deadline, scale.deadline) {
            (_, Some(deadline)) => span.key.limit { "deadline at " (text::span((deadline - scale.start).max(Span::ZERO))) },
            (Some(deadline), None) => { "deadline at " (text::span(deadline.0 - scale.start)) ", off the scale →" }
            (None, None) => (text::span(ticket.forecast.finish_at.map_or(scale.reached, |finish| finish.0) - scale.start)),
        }
    }
}

fn legend(view: &TicketView) -> Markup {
    html! {
        @for (status, tone, word) in STATUSES {
            @let count = view.tasks.values().filter(|task| task.status == status).count();
            @if count > 0 { span.key.(tone) { (text::number(count as u64)) " " (word) } }
        }
    }
}

fn task_row(task: &Task, state: &TaskView, live: &LiveTicket, scale: &Scale) -> Markup {
    let (tone, word) = tone_and_name(state.status);
    let bar = state.started_at.map(|start| (start.0, state.finished_at.map_or(scale.reached, |finish| finish.0)));
    let facts = [
        bar.filter(|_| state.finished_at.is_some()).map(|(from, to)| format!("took {}", duration(live, from, to))),
        state.budget_ms.map(|budget| format!("budget {}", text::millis(budget))),
        state.engine.as_ref().map(|engine| format!("on {engine}")),
        (state.attempts > 0).then(|| text::counted(state.attempts.into(), "attempt")),
        state.items.map(|items| format!("{} of {} items done, {} failed", items.succeeded, items.total, items.failed)),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let is_under_way =
        matches!(state.status, TaskStatus::Ready | TaskStatus::Running) && scale.reached == live.live_status.now;
    html! {
        div.lane id={ "task-" (task.id) } {
            strong { (task.id) @if state.pass > 1 { " " span.tag { "pass " (state.pass) } } }
            span { (badge(tone, word)) }
            (scale.track(tone, bar, None))
            div.notes {
                @if is_under_way { p { "It " (activity(task, state, live)) "." } }
                @if state.status == TaskStatus::Withdrawn { p { (withdrawal(task, state)) } }
                @if let Some(error) = &state.error { p { (parts::failure(error)) } }
                @for item in &state.failed_items {
                    p id={ "item-" (item.index) "-of-" (task.id) } { "Item " (item.index) (child_of(item)) " failed: " (parts::failure(&item.error)) }
                }
                @if !state.children.is_empty() {
                    p { @for &child in state.children.iter().take(SHOWN_CHILDREN) { (parts::ticket_link(child)) " " } }
                }
                @if let Some(output) = state.output.as_ref().filter(|output| !output.is_null()) {
                    details { summary { (facts.join(" · ")) " · output" } (text::json(output, SHOWN_OUTPUT_BYTES)) }
                } @else if !facts.is_empty() {
                    p.faint { (facts.join(" · ")) }
                }
            }
        }
    }
}
