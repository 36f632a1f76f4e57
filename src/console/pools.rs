//! Pools: their springs, their engines and the heads of their queues.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::layout::PageResult;
use super::parts::{self, Tone, badge, card, empty, meter, tile};
use super::session::Session;
use super::{outage, spring, text, tickets};
use crate::api::{FormQuery, Paging, Path, Result};
use crate::scheduler::{PoolView, SpringView};
use crate::value::{Time, limits};

const SHOWN_IN_TROUBLE: usize = 50;

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    Unused,
    Easy,
    Busy,
    Unattended,
    Compressed,
    Overloaded,
    Stranded,
    Down,
}

pub fn pressure(pool: &PoolView) -> Pressure {
    match pool.slots {
        _ if outage::is_out(pool) && pool.slots > 0 => Pressure::Down,
        0 if pool.ready == 0 => Pressure::Unused,
        0 if pool.engines.is_empty() && !pool.down => Pressure::Unattended,
        0 => Pressure::Stranded,
        _ if pool.ready > 0 && !has_workers(pool) && pool.engines.iter().all(|engine| engine.resting) => {
            Pressure::Stranded
        }
        _ if pool.overloaded => Pressure::Overloaded,
        _ if pool.springs.iter().any(|spring| spring::compression(spring) > Some(0.0)) => Pressure::Compressed,
        slots if pool.ready > 0 && pool.running >= slots => Pressure::Busy,
        _ => Pressure::Easy,
    }
}

fn has_workers(pool: &PoolView) -> bool {
    pool.worker_slots > 0 || pool.staffed > 0
}

impl Pressure {
    fn tone_and_name(self) -> (Tone, &'static str) {
        match self {
            Self::Unused => (Tone::Idle, "unused"),
            Self::Easy => (Tone::Good, "at ease"),
            Self::Busy => (Tone::Busy, "full"),
            Self::Unattended => (Tone::Warn, "unattended"),
            Self::Compressed => (Tone::Warn, "compressed"),
            Self::Overloaded => (Tone::Bad, "overloaded"),
            Self::Stranded => (Tone::Bad, "no engine"),
            Self::Down => (Tone::Bad, "down"),
        }
    }
}

/// The rest of a sentence about a pool that is short of slots.
pub fn trouble(pool: &PoolView) -> Option<String> {
    let slots = text::counted(pool.slots, "slot");
    let demand = demand(pool);
    Some(match pressure(pool) {
        Pressure::Unused | Pressure::Easy | Pressure::Busy => return None,
        Pressure::Unattended => format!("has {} waiting and nobody at work", text::counted(pool.ready, "task")),
        Pressure::Compressed => format!("has {slots} for a demand of {demand:.0}, and shortens budgets to keep up"),
        Pressure::Overloaded if pool.engines.is_empty() => "has more work than its team can do in time".into(),
        Pressure::Overloaded => "is asked for more than fits, even with the shortest budgets".into(),
        Pressure::Down => "has no engine that works".into(),
        Pressure::Stranded => format!("has {} queued and no engine to take work", text::counted(pool.ready, "run")),
    })
}

fn demand(pool: &PoolView) -> f64 {
    pool.springs.iter().fold(0.0, |sum, spring| sum + spring.demand)
}

/// Of all pools, the `count` that are under most pressure. A failing engine counts for more than a full queue.
pub async fn most_pressed(session: &Session, count: usize) -> Result<Vec<PoolView>> {
    let (mut pools, mut cursor) = (Vec::new(), None);
    loop {
        let page = session.api.pools(&session.viewer, &Paging { limit: Some(limits::PAGE_ITEMS), cursor }).await?;
        pools.extend(page.items);
        pools.sort_by_key(|pool| Reverse((is_in_trouble(pool), pressure(pool))));
        pools.truncate(count);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(pools);
        }
    }
}

fn is_in_trouble(pool: &PoolView) -> bool {
    outage::is_troubled(pool) || pressure(pool) > Pressure::Busy
}

pub async fn list(session: Session, paging: Result<FormQuery<Paging>>) -> PageResult {
    let FormQuery(paging) = paging?;
    let page = session.api.pools(&session.viewer, &paging).await?;
    let is_all = paging.cursor.is_none() && page.next_cursor.is_none();
    let mut in_trouble = if is_all { page.items.clone() } else { most_pressed(&session, SHOWN_IN_TROUBLE).await? };
    in_trouble.retain(is_in_trouble);
    let next = page.next_cursor.map(|cursor| parts::link("/console/pools", [("cursor", &*cursor)]));
    let content = html! {
        header.heading { div { h1 { "Pools" } p.faint { "Each is a set of engines, workers or people that can do the same tasks." } } }
        @for pool in &in_trouble { (outage::notice(pool, session.now)) }
        @if !is_all && !in_trouble.is_empty() { (card("trouble", "In trouble", "Of all pools, worst first", table(&in_trouble))) }
        section #pools.card { (table(&page.items)) (parts::more("More pools", next)) }
    };
    Ok(session.live_page("Pools", content))
}

pub fn table(pools: &[PoolView]) -> Markup {
    if pools.is_empty() {
        return empty("A pool appears once an engine or a workflow names it.");
    }
    let rows = html! {
        @for pool in pools {
            @let (tone, state) = pressure(pool).tone_and_name();
            tr {
                td { (parts::pool_link(&pool.name)) }
                td { (badge(tone, state)) }
                td { (in_use(if tone == Tone::Good { Tone::Busy } else { tone }, pool.running, pool.slots)) }
                td { (text::number(pool.slots_needed)) }
                td { (format!("{:.1}", demand(pool))) }
                td { (text::number(pool.ready)) }
            }
        }
    };
    parts::table(&["Pool", "State", "Slots in use", "Needed", "Demand", "Queued"], rows)
}

fn in_use(tone: Tone, running: u64, slots: u64) -> Markup {
    html! {
        div.gauge {
            (meter(tone, running as f64, slots as f64))
            span { (text::number(running)) span.faint { " / " (text::number(slots)) } }
        }
    }
}

/// The card of the most compressed spring. Of equally compressed ones, it shows that with the greatest demand.
pub fn tightest_spring(pools: &[PoolView]) -> Option<Markup> {
    let springs = pools.iter().flat_map(|pool| pool.springs.iter().map(move |spring| (pool, spring)));
    let elastic = springs.filter_map(|(pool, spring)| Some((spring::compression(spring)?, pool, spring)));
    let (_, pool, spring) = elastic.max_by(|a, b| a.0.total_cmp(&b.0).then(a.2.demand.total_cmp(&b.2.demand)))?;
    let aside = html! { "in " (parts::pool_link(&pool.name)) };
    Some(card("tightest", "Tightest spring", aside, spring::row(spring, pool.slots)))
}

pub async fn show(session: Session, name: Result<Path<String>>) -> PageResult {
    let pool = session.api.pool(&session.viewer, &name?.0).await?;
    let (tone, state) = pressure(&pool).tone_and_name();
    let granted = pool.springs.iter().fold(0.0, |sum, spring| sum + spring.load);
    let content = html! {
        header #heading.heading {
            div {
                h1 { span.faint { "Pool " } (pool.name) " " (badge(tone, state)) }
                p.faint { "It " (trouble(&pool).as_deref().unwrap_or("gives every task its full time")) "." }
            }
            a.button href=(parts::team_path(&pool.name)) { "Who holds what" }
        }
        (outage::notice(&pool, session.now))
        div #figures.tiles {
            (tile("Slots in use", Tone::Busy, text::number(pool.running), format!("of {}", text::number(pool.slots))))
            (tile("Slots needed", Tone::Idle, text::number(pool.slots_needed), "for its deadlines to hold"))
            (tile("Demand", tone, format!("{:.1}", demand(&pool)), "slots, with full budgets"))
            (tile("Granted", Tone::Idle, format!("{granted:.1}"), "slots, with the current budgets"))
            (tile("Queued", Tone::Idle, text::number(pool.ready), "runs that wait for a slot"))
        }
        (card("springs", "Springs", "Under load a task is given less time, down to its minimum", springs(&pool)))
        div.columns.even {
            (card("engines", "Engines", "", engines(&pool, session.now)))
            (card("queue", "Head of the queue", html! { a href=(parts::pool_tickets_path(&pool.name)) { "All its tickets" } }, queue(&pool, session.now)))
        }
    };
    Ok(session.live_page(&pool.name, content))
}

pub async fn tickets(session: Session, name: Result<Path<String>>, paging: Result<FormQuery<Paging>>) -> PageResult {
    let pool = session.api.pool(&session.viewer, &name?.0).await?;
    let page = session.api.pool_tickets(&session.viewer, &pool, &paging?.0).await?;
    let link_from = |cursor: &str| parts::link(&parts::pool_tickets_path(&pool.name), [("cursor", cursor)]);
    let title = format!("Tickets {} {}", if pool.down { "held up in" } else { "in" }, pool.name);
    let content = html! {
        header.heading { div { h1 { (title) } p.faint { "Each has a task that waits or runs there. Newest first." } } }
        (outage::notice(&pool, session.now))
        section.card.folding { (tickets::results(&page, link_from, session.now)) }
    };
    Ok(session.page(&title, content))
}

fn springs(pool: &PoolView) -> Markup {
    let mut springs: Vec<&SpringView> = pool.springs.iter().collect();
    springs.sort_by_key(|spring| spring::compression(spring).is_none());
    html! {
        @for spring in &springs { (spring::row(spring, pool.slots)) }
        @if springs.is_empty() { (empty("No task has come to this pool yet.")) }
    }
}

fn engines(pool: &PoolView, now: Time) -> Markup {
    if pool.engines.is_empty() {
        return empty(&match (pool.staffed, pool.worker_slots) {
            (0, 0) => "No engine is registered in this pool.".into(),
            (0, slots) => format!("No engine, but workers with {}.", text::counted(slots, "slot")),
            (staffed, slots) => format!("No engine. It is staffed with {staffed}, and has {slots} at work now."),
        });
    }
    let rows = html! {
        @for engine in &pool.engines {
            tr {
                td {
                    (text::name(&engine.name))
                    @if let Some(trouble) = &engine.trouble {
                        " " (badge(Tone::Bad, "failing"))
                        div.faint { (trouble.error) ", since " (text::relative(trouble.since.0, now)) }
                    } @else if engine.resting { " " (badge(Tone::Warn, "resting")) }
                    @if let Some(reported) = engine.reported { div.faint { "reports " (reported) " running" } }
                }
                td { (in_use(Tone::Busy, engine.running.into(), engine.slots.into())) }
                td.tight { (engine.time_ms.map_or_else(|| "–".into(), |time| text::millis(time.round() as i64))) }
            }
        }
    };
    parts::table(&["Engine", "Slots in use", "Learned time"], rows)
}

fn queue(pool: &PoolView, now: Time) -> Markup {
    if pool.queue.is_empty() {
        return empty("Nothing waits for a slot.");
    }
    let rows = html! {
        @for entry in &pool.queue {
            tr {
                td { (parts::ticket_link(entry.ticket)) }
                td { (parts::task_name(&entry.workflow, &entry.task)) @if entry.runs > 1 { " × " (entry.runs) } }
                td.tight { (text::relative(entry.deadline.0, now)) @if entry.yielded { " " (badge(Tone::Warn, "yielded")) } }
            }
        }
    };
    html! { div.held { (parts::table(&["Ticket", "Task", "Due"], rows)) } }
}
