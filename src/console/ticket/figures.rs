//! A ticket's times, and how it stands against its deadline.

use maud::{Markup, html};

use crate::console::parts::{self, Tone, tile};
use crate::console::text;
use crate::ticket::{Delay, Summary};
use crate::value::Time;

pub fn tiles(ticket: &Summary, now: Time) -> Markup {
    let moment = |name, time: Time| tile(name, Tone::Idle, text::relative(time, now), text::utc(time));
    let (tone, label) = parts::deadline_status(ticket);
    // Otherwise it has no deadline, or whether it keeps it is settled.
    let is_open = ticket.finished_at.is_none() && matches!(tone, Tone::Good | Tone::Warn);
    html! {
        div #figures.tiles.small {
            (moment("Created", ticket.created_at.0))
            @match (ticket.finished_at, ticket.forecast.finish_at) {
                (Some(finish), _) => (moment("Finished", finish.0)),
                (None, Some(finish)) => (moment("Forecast finish", finish.0)),
                (None, None) => (tile("Forecast finish", Tone::Idle, "unknown", "until its pool has an engine")),
            }
            @if let Some(deadline) = ticket.deadline { (moment("Deadline", deadline.0)) }
            (tile("Standing", tone, label, parts::margin(ticket).unwrap_or_default()))
            @if is_open {
                (tile("Chance on time", tone, format!("{:.0}%", 100.0 * ticket.forecast.chance), longest_wait(ticket)))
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
