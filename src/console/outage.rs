//! What every page says of engines that do not work.

use maud::{Markup, html};

use super::parts::{Tone, pool_link, pool_tickets_path};
use super::text;
use crate::scheduler::{PoolView, Trouble};
use crate::value::Time;

const NAMED_ENGINES: usize = 5;

/// A pool that merely lacks an engine is no outage until it is given work.
pub fn is_out(pool: &PoolView) -> bool {
    pool.down && (pool.ready > 0 || pool.engines.iter().any(|engine| engine.trouble.is_some()))
}

pub fn is_troubled(pool: &PoolView) -> bool {
    is_out(pool) || pool.engines.iter().any(|engine| engine.trouble.is_some())
}

/// Nothing for a pool that is not troubled.
pub fn notice(pool: &PoolView, now: Time) -> Markup {
    let failing = pool.engines.iter().filter_map(|engine| Some((&engine.name, engine.trouble.as_ref()?)));
    let count = failing.clone().count();
    html! {
        @if is_troubled(pool) {
            p.notice.outage.(if pool.down { Tone::Bad } else { Tone::Warn }) id={ "outage-" (pool.name) } {
                "The pool " (pool_link(&pool.name))
                (if pool.down { " is down. " } else { " is working without some of its engines. " })
                @for (engine, Trouble { error, since }) in failing.take(NAMED_ENGINES) {
                    "The engine " b { (engine) } " has been failing since " (moment(since.0, now)) ": " b { (error) } ". "
                }
                @if count > NAMED_ENGINES { "And " (text::counted((count - NAMED_ENGINES) as u64, "other")) ". " }
                @if count == 0 {
                    (if pool.engines.is_empty() { "It has had no engine" } else { "It has had only draining engines" })
                    @if let Some(since) = pool.down_since { " since " (moment(since.0, now)) } ". "
                }
                @if pool.down { a href=(pool_tickets_path(&pool.name)) { "Tickets held up →" } }
            }
        }
    }
}

fn moment(time: Time, now: Time) -> Markup {
    html! { (text::utc(time)) " (" (text::relative(time, now)) ")" }
}
