//! Every change and attempt of a ticket, a page at a time.

use maud::{Markup, html};

use crate::api::Page;
use crate::console::parts::{self, Tone};
use crate::console::text;
use crate::ticket::{Choice, HistoryEntry, HistoryKind, Reason, Summary};

pub fn card(history: &Page<HistoryEntry>, ticket: &Summary, newest_first: bool, is_continued: bool) -> Markup {
    let rows = html! {
        @for entry in &history.items {
            tr {
                td.tight.faint { time datetime=(entry.at) title=(entry.at) { "+" (text::span(entry.at.0 - ticket.created_at.0)) } }
                td.tight { span.key.(tone(entry.kind)) { (text::of(&entry.kind)) } }
                td.prose { (details(entry)) }
                td.tight.faint { span.clipped { (entry.by) } }
            }
        }
    };
    let path = format!("/console/tickets/{}", ticket.id);
    let link = |newest_first: bool, cursor: &str| {
        parts::link(&path, [("newest_first", if newest_first { "true" } else { "" }), ("cursor", cursor)]) + "#history"
    };
    let next = history.next_cursor.as_deref().map(|cursor| link(newest_first, cursor));
    let more = parts::more(if newest_first { "Earlier entries" } else { "Later entries" }, next);
    let content = html! { (parts::table(&["When", "What", "Details", "By"], rows)) (more) };
    let aside = html! {
        @if is_continued || newest_first { a #from-start href=(link(false, "")) { "From the start" } }
        @if is_continued || !newest_first { a #from-end href=(link(true, "")) { "From the end" } }
    };
    parts::card("history", "History and attempts", aside, content)
}

fn details(entry: &HistoryEntry) -> Markup {
    let facts = [
        entry.undo.map(|_| "compensation".into()),
        entry.pass.map(|pass| format!("pass {pass}")),
        entry.item.map(|item| format!("item {item}")),
        entry.attempt.map(|attempt| format!("attempt {attempt}")),
        entry.engine.as_ref().map(|engine| format!("on {engine}")),
        entry.reason.as_ref().map(|reason| match reason {
            Reason::Engine(choice) => why_chosen(*choice).into(),
            Reason::Given(text) => format!("“{text}”"),
        }),
        entry.budget_ms.map(|budget| format!("budget {}", text::millis(budget))),
        entry.detail.clone(),
    ];
    html! {
        @if let Some(task) = &entry.task { b { (task) } " " }
        span.faint { (facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")) }
        @if let Some(child) = entry.child { " " (parts::ticket_link(child)) }
        @if let Some(error) = &entry.error { div { (parts::failure(error)) } }
    }
}

fn why_chosen(choice: Choice) -> &'static str {
    match choice {
        Choice::OnlyFree => "the only free engine",
        Choice::Fastest => "the fastest engine",
        Choice::Slack => "leaving faster engines to critical tasks",
        Choice::Trial => "to measure the engine",
        Choice::LeastLoaded => "the least loaded engine",
        Choice::LongestWaiting => "the one who had waited longest",
        Choice::Picked => "picked",
        Choice::Elsewhere => "away from the last failure",
    }
}

fn tone(what: HistoryKind) -> Tone {
    use HistoryKind::*;
    match what {
        Completed | Succeeded => Tone::Good,
        Dispatched | Accepted | ChildStarted | Waiting => Tone::Busy,
        AtRisk | TaskLate | NotTaken | Paused | WentBack | Rewound => Tone::Warn,
        Late | Failed | AttemptLost | AttemptFailed | ItemFailed | TaskFailed => Tone::Bad,
        UndoStarted | TaskUndone => Tone::Undo,
        _ => Tone::Idle,
    }
}
