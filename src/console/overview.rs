//! The first page: which tickets will miss their deadlines, and why.

use maud::{Markup, html};

use super::layout::PageResult;
use super::parts::{self, Tone, card, tile};
use super::session::Session;
use super::{outage, pools, text, ticket};
use crate::api::{Result, TicketFilter};
use crate::runtime::LiveTicket;
use crate::scheduler::PoolView;
use crate::store::{Count, Stats, StatusKey};
use crate::ticket::{Status, TicketView};
use crate::value::{Span, TicketId, Time};

const SHOWN_POOLS: usize = 8;
/// The headline and the tightest spring go by this many, those under most pressure.
const JUDGED_POOLS: usize = 1_000;
const SHOWN_TICKETS: usize = 6;
const COLUMNS: i64 = 60;
/// The seconds that a column of the chart can stand for. Round widths keep columns still between refreshes.
const COLUMN_SECONDS: [i64; 10] = [1, 2, 5, 15, 60, 300, 900, 3600, 21_600, 86_400];
const CHART_LAYERS: [(Tone, &str); 5] = [
    (Tone::Bad, "failed"),
    (Tone::Warn, "late"),
    (Tone::Good, "on time"),
    (Tone::Busy, "under way"),
    (Tone::Idle, "cancelled"),
];

pub async fn show(session: Session) -> PageResult {
    let stats = session.api.stats(&session.viewer).await?;
    let endangered = endangered(&session).await?;
    let pools = pools::most_pressed(&session, JUDGED_POOLS).await?;
    let content = html! {
        (headline(&stats, &pools))
        @for pool in pools.iter().filter(|pool| outage::is_troubled(pool)).take(SHOWN_POOLS) {
            (outage::notice(pool, session.now))
        }
        (tiles(&stats))
        @if !endangered.is_empty() { (watch_list(&endangered)) }
        div #load.columns.even {
            @if !session.viewer.scope().is_limited() {
                (card("pools", "Load per pool", html! { a href="/console/pools" { "All pools" } },
                    pools::table(&pools[..pools.len().min(SHOWN_POOLS)])))
            }
            div.stack {
                @if let Some(tightest) = pools::tightest_spring(&pools) { (tightest) }
                (chart(&stats.recent, session.now))
            }
        }
    };
    Ok(session.live_page("Overview", content))
}

/// The tickets that are likely to miss their deadlines, soonest due first. Those that can still be saved come first.
async fn endangered(Session { api, viewer, .. }: &Session) -> Result<Vec<(LiveTicket, TicketView)>> {
    let mut tickets = Vec::new();
    for late in [false, true] {
        // The list goes by stored forecasts, so some of those on it may have recovered.
        let limit = Some(2 * SHOWN_TICKETS);
        let filter = TicketFilter { at_risk: Some(true), late: Some(late), limit, ..TicketFilter::default() };
        for listed in api.tickets(viewer, filter.by_deadline()).await?.items {
            let Some(live) = api.ticket_if_readable(viewer, listed.id).await? else { continue };
            let view = live.view_without_outputs();
            if view.summary.forecast.at_risk {
                tickets.push((live, view));
            }
            if tickets.len() == SHOWN_TICKETS {
                return Ok(tickets);
            }
        }
    }
    Ok(tickets)
}

fn headline(stats: &Stats, pools: &[PoolView]) -> Markup {
    let are = |count: Count| {
        format!("{} {}", parts::count(count), if count.at_least == 1 { "ticket is" } else { "tickets are" })
    };
    let down: Vec<_> = pools.iter().filter(|pool| outage::is_out(pool)).collect();
    let missed = (stats.missed_lately.at_least > 0).then(|| {
        let subject =
            if stats.missed_lately.at_least == 1 { "ticket has missed its" } else { "tickets have missed their" };
        format!("{} {subject} deadline", parts::count(stats.missed_lately))
    });
    let (tone, verdict) = match (stats.at_risk.at_least, stats.late.at_least) {
        (0, 0) if down.len() > 1 => (Tone::Bad, format!("{} pools are down", down.len())),
        (0, 0) if let [pool] = down[..] => (Tone::Bad, format!("The pool {} is down", pool.name)),
        (0, 0) if let Some(missed) = &missed => (Tone::Bad, missed.clone()),
        (0, 0) if stats.recent.is_empty() => (Tone::Idle, "No tickets yet".into()),
        (0, 0) => (Tone::Good, "Deadlines are holding".into()),
        (_, 0) => (if down.is_empty() { Tone::Warn } else { Tone::Bad }, format!("{} at risk", are(stats.at_risk))),
        (0, _) => (Tone::Bad, format!("{} late", are(stats.late))),
        _ => (Tone::Bad, format!("{} late, and {} more at risk", are(stats.late), parts::count(stats.at_risk))),
    };
    let troubled: Vec<_> = pools.iter().filter_map(|pool| Some((pool, pools::trouble(pool)?))).take(3).collect();
    html! {
        header #heading.heading {
            div {
                h1.verdict.(tone) { (verdict) }
                p.faint {
                    @for (pool, trouble) in &troubled { "The pool " (parts::pool_link(&pool.name)) " " (trouble) ". " }
                    @if let Some(missed) = &missed {
                        "In the last 15 minutes, " a href="/console/tickets?deadline=late" { (missed) } "."
                    } @else if stats.recent.is_empty() {
                        "Publish a workflow, register an engine and create a ticket through " a href="/docs/" { "the API" } "."
                    } @else if troubled.is_empty() && !pools.is_empty() {
                        "Every task gets its full time."
                    }
                }
            }
        }
    }
}

fn tiles(stats: &Stats) -> Markup {
    let linked = |query: &str, name, tone, count: Count, note| {
        let tone = if count.at_least == 0 { Tone::Idle } else { tone };
        html! { a href={ "/console/tickets?" (query) } { (tile(name, tone, parts::count(count), note)) } }
    };
    let (tone, share) = parts::share_on_time(stats.on_time, stats.completed);
    html! {
        div #figures.tiles {
            a href="/console/tickets?status=completed" {
                (tile("On time", tone, share, format!("of the newest {} completed", text::number(stats.completed))))
            }
            (linked("deadline=at_risk", "At risk", Tone::Warn, stats.at_risk, "forecast to miss"))
            (linked("deadline=late&status=unfinished", "Late", Tone::Bad, stats.late, "and still unfinished"))
            (linked("status=unfinished", "Under way", Tone::Busy, stats.unfinished, "running, paused or undoing"))
            (linked("status=failed", "Failed", Tone::Bad, stats.failed, "in all"))
        }
    }
}

fn watch_list(tickets: &[(LiveTicket, TicketView)]) -> Markup {
    let rows = html! {
        @for (live, view) in tickets {
            @let ticket = &view.summary;
            @let (tone, label) = parts::deadline_status(ticket);
            tr {
                td { (parts::ticket_name(ticket)) }
                td.tight { (parts::version_link(&ticket.workflow, ticket.version)) }
                td.tight { @if let Some(deadline) = ticket.deadline { (text::relative(deadline.0, live.live_status.now)) } }
                td.tight { (parts::badge(tone, label)) " " span.faint { (parts::margin(ticket).unwrap_or_default()) } }
                td.prose { (ticket::why(live, view)) }
            }
        }
    };
    let table =
        html! { div.held.folding { (parts::table(&["Ticket", "Workflow", "Deadline", "Forecast", "Why"], rows)) } };
    let all = html! {
        a href="/console/tickets?deadline=at_risk&sort=deadline" { "All at risk" }
        a href="/console/tickets?deadline=late&status=unfinished&sort=deadline" { "All late" }
    };
    card("endangered", "Likely to miss their deadlines", all, table)
}

fn layer_tone(key: StatusKey) -> Tone {
    match key.status {
        Status::Failed => Tone::Bad,
        Status::Cancelled => Tone::Idle,
        _ if key.late => Tone::Warn,
        Status::Completed => Tone::Good,
        Status::Running | Status::Paused | Status::Undoing => Tone::Busy,
    }
}

/// The newest tickets by when they arrived, stacked by what became of them.
fn chart(recent: &[(TicketId, StatusKey)], now: Time) -> Markup {
    let Some((oldest, _)) = recent.last() else { return html! {} };
    let reach = |seconds: i64| Span::from_secs(seconds * COLUMNS);
    let fitting = COLUMN_SECONDS.into_iter().find(|&seconds| reach(seconds) >= (now - oldest.issued_at()).times(0.75));
    let seconds = fitting.unwrap_or(COLUMN_SECONDS[COLUMN_SECONDS.len() - 1]);
    let slot = |time: Time| time.micros() / Span::from_secs(seconds).micros();
    let mut columns = [[0_u32; CHART_LAYERS.len()]; COLUMNS as usize];
    for &(id, key) in recent {
        let column = usize::try_from(COLUMNS - 1 - (slot(now) - slot(id.issued_at())).max(0)).ok();
        let layer = CHART_LAYERS.iter().position(|&(tone, _)| tone == layer_tone(key));
        if let Some(column) = column {
            columns[column][layer.expect("every status has a layer")] += 1;
        }
    }
    let peak = columns.iter().map(|column| column.iter().sum()).max().unwrap_or(0_u32).max(1);
    let total = |layer: usize| u64::from(columns.iter().map(|column| column[layer]).sum::<u32>());
    let content = html! {
        div.padded {
            svg.chart viewBox={ "0 0 " (COLUMNS) " " (peak) } preserveAspectRatio="none" aria-hidden="true" {
                @for (x, column) in columns.iter().enumerate() {
                    @for (layer, &count) in column.iter().enumerate().filter(|&(_, &count)| count > 0) {
                        @let top = peak - column[..=layer].iter().sum::<u32>();
                        rect.(CHART_LAYERS[layer].0) x=(x) y=(top) width="0.78" height=(count) {}
                    }
                }
            }
            div.axis { span { (text::span(reach(seconds))) " ago" } span { "now" } }
            div.legend {
                @for (layer, (tone, name)) in CHART_LAYERS.into_iter().enumerate().filter(|&(layer, _)| total(layer) > 0) {
                    span.key.(tone) { (text::number(total(layer))) " " (name) }
                }
            }
        }
    };
    let scale = format!("up to {} in {}", text::number(peak.into()), text::span(Span::from_secs(seconds)));
    card("arrivals", "Newest tickets, by arrival", scale, content)
}
