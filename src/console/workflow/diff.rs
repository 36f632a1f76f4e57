//! What differs between two versions.

use maud::{Markup, Render, html};

use crate::console::parts::{self, Tone, badge};
use crate::console::text;
use crate::value::{Json, excerpt};
use crate::workflow::{Changes, Diff, Edge, FieldChange, NodeChange};

const SHOWN_VALUE_BYTES: usize = 1 << 10;

pub fn card(diff: &Diff, from: u32, to: u32, newest: u32) -> Markup {
    let rows = html! {
        @if !diff.settings.is_empty() { (row(Tone::Warn, "changed", "settings", fields(&diff.settings))) }
        (nodes("task", &diff.tasks))
        (nodes("event", &diff.events))
        @for added in &diff.edges.added { (row(Tone::Good, "added", "edge", edge(added))) }
        @for removed in &diff.edges.removed { (row(Tone::Bad, "removed", "edge", edge(removed))) }
        @for change in &diff.edges.changed {
            (row(Tone::Warn, "changed", "edge", html! { div { del { (edge(&change.old)) } } div { ins { (edge(&change.new)) } } }))
        }
    };
    let picker = html! {
        form.inline {
            (parts::hidden("version", to))
            label { "since version " input type="number" name="from" min="1" max=(newest) value=(from) required; }
            button { "Compare" }
        }
    };
    let content = match rows.0.is_empty() {
        true => parts::empty("The two versions do not differ."),
        false => parts::table(&["Change", "Of", "Details"], rows),
    };
    parts::card("diff", "Changes", picker, content)
}

fn row(tone: Tone, change: &str, kind: &str, details: impl Render) -> Markup {
    html! { tr { td { (badge(tone, change)) } td.tight.faint { (kind) } td.prose { (details) } } }
}

fn nodes(kind: &str, changes: &Changes<String, NodeChange>) -> Markup {
    html! {
        @for id in &changes.added { (row(Tone::Good, "added", kind, html! { b { (id) } })) }
        @for id in &changes.removed { (row(Tone::Bad, "removed", kind, html! { b { (id) } })) }
        @for node in &changes.changed { (row(Tone::Warn, "changed", kind, html! { b { (node.id) } (fields(&node.fields)) })) }
    }
}

fn fields(changes: &[FieldChange]) -> Markup {
    let value = |value: &Json| {
        html! { code { (excerpt(value.text(), SHOWN_VALUE_BYTES)) @if value.bytes() > SHOWN_VALUE_BYTES { "…" } } }
    };
    html! {
        @for change in changes {
            div {
                span.faint { (change.field) } " "
                @if let Some(old) = &change.old { del { (value(old)) } " " }
                @if let Some(new) = &change.new { ins { (value(new)) } }
            }
        }
    }
}

fn edge(edge: &Edge) -> Markup {
    let stops: Vec<_> = [&edge.from, &edge.event, &edge.to].into_iter().filter_map(Option::as_deref).collect();
    html! {
        (stops.join(if edge.at_most.is_some() { " back to " } else { " → " }))
        @if let Some(condition) = &edge.condition { " " code { (condition) } }
        @if let Some(at_most) = edge.at_most { ", at most " (text::counted(at_most.into(), "time")) }
    }
}
