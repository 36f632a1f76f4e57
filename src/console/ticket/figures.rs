//! A ticket's times, and how it stands against its deadline.

use maud::{Markup, html};

use crate::calendar::Zone;
use crate::console::parts::{self, Tone, tile};
use crate::console::text;
use crate::ticket::{ClockView, Delay, Status, Summary};
use crate::value::{Span, Time};

pub fn tiles(ticket: &Summary, now: Time, zone: &Zone) -> Markup {
    let stands = ticket.clock.stopped && matches!(ticket.status, Status::Running | Status::Paused);
    let moment = |name, time: Time| tile(name, Tone::Idle, text::relative(time, now), text::local(time, zone));
    let (tone, label) = parts::deadline_status(ticket);
    // Otherwise it has no deadline, or whether it keeps it is settled.
    let is_open = ticket.finished_at.is_none() && matches!(tone, Tone::Good | Tone::Warn);
    html! {
        div #figures.tiles.small {
            (moment(if ticket.opened_at == ticket.created_at { "Created" } else { "Opened" }, ticket.opened_at.0))
            @match (ticket.finished_at, ticket.forecast.finish_at) {
                (Some(finish), _) => (moment("Finished", finish.0)),
                (None, Some(finish)) if stands => {
                    @let needs = Some(finish.0 - now).filter(|needs| needs.millis() > 0).map_or("at once".into(), text::span);
                    (tile("Forecast finish", Tone::Idle, needs, "after its clock starts again"))
                }
                (None, Some(finish)) => (moment("Forecast finish", finish.0)),
                (None, None) => (tile("Forecast finish", Tone::Idle, "unknown", "until its pool has an engine")),
            }
            @if let Some(deadline) = ticket.deadline {
                @let name = if stands && !ticket.late { "Deadline, if restarted now" } else { "Deadline" };
                (moment(name, deadline.0))
            }
            (tile("Standing", tone, label, parts::margin(ticket).unwrap_or_default()))
            @if is_open {
                (tile("Chance on time", tone, format!("{:.0}%", 100.0 * ticket.forecast.chance), longest_wait(ticket)))
            }
        }
        @if ticket.deadline.is_some() || stands { (clock(ticket)) }
    }
}

fn clock(ticket: &Summary) -> Markup {
    let ClockView { stopped, used_ms, left_ms, calendar } = &ticket.clock;
    let hours = |millis| text::hours(Span::from_millis(millis));
    html! {
        p #clock {
            @match (ticket.finished_at, stopped) {
                (Some(_), _) => (parts::badge(Tone::Idle, "clock ended")),
                (None, true) => (parts::badge(Tone::Idle, "clock stopped")),
                (None, false) => (parts::badge(Tone::Busy, "clock running")),
            }
            @if let Some(sla) = &ticket.sla { " SLA " b { (sla) } ":" }
            " " (hours(*used_ms)) " used"
            @if let Some(left) = *left_ms { ", " (hours(left)) @if left < 0 { " over" } @else { " left" } }
            @if let Some(name) = calendar {
                span.faint { " · in the open hours of " a href={ "/console/calendars/" (name) } { (name) } }
            }
        }
    }
}

fn longest_wait(ticket: &Summary) -> Markup {
    html! {
        @match &ticket.forecast.why {
            Some(Delay::Pool(pool)) => { "waits longest in " (parts::pool_link(pool)) }
            Some(Delay::Wait(task)) => { "waits longest at " b { (task) } }
            None => {}
        }
    }
}
