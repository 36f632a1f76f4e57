//! How many slots a flow asks for.

use super::flow::Flow;
use super::lane::{Group, Lane, Tier};
use super::record::Estimate;
use super::springs::{Claim, Grant};
use super::waits::{Backlog, Due};
use crate::value::{Span, TicketId, Time};

/// Queued work is paced to use this part of its slack. The rest absorbs what cannot be foreseen.
const SLACK_USED: f64 = 0.7;
/// Overdue work is paced to catch up within this part of the time that it was allowed.
const CATCH_UP: f64 = 0.2;

/// One flow as a review has measured it.
pub struct Measured<'a> {
    pub flow: &'a mut Flow,
    pub backlog: Backlog,
    /// Its timely demand with the shortest budgets.
    pub claim: Claim,
    /// The slot time of its yielded work, with the shortest budgets.
    pub yielded: f64,
}

impl Measured<'_> {
    pub fn demand(&self) -> f64 {
        self.claim.rigid + self.claim.elastic
    }

    pub fn exceeds(&self, grant: Grant) -> bool {
        grant.slots < 0.999 * self.demand()
    }
}

/// Sets each lane's demand: the greater of what arrives and of the pace that the backlog needs.
pub fn measure(flow: &mut Flow, now: Time) -> Measured<'_> {
    let (mut backlog, mut groups) = (Backlog::default(), Vec::new());
    let mut unlimited = 0.0;
    for lane in flow.lanes.values_mut() {
        lane.summarize(&mut groups);
        let hold = lane.hold.full.secs_f64();
        let arriving = lane.arrivals.rates().map(|(_, rate)| rate * hold).sum::<f64>();
        let (mut work, mut pace) = (0.0, 0.0_f64);
        for group in &groups {
            let due = due(lane, group, now);
            work += group.runs * hold;
            pace = pace.max(work / due.window);
            // What waits for its interval does not press for a slot.
            if lane.interval.min.is_none() {
                backlog.add(due);
            }
        }
        lane.tension.timely = arriving.max(pace);
        unlimited += if lane.interval.min.is_none() { lane.tension.timely } else { 0.0 };
    }
    // The backlog also brings the work of later tasks, which their lanes have yet to see.
    let scale = if unlimited > 0.0 { (backlog.pace() / unlimited).max(1.0) } else { 1.0 };
    let mut measured = Measured { flow, backlog, claim: Claim::default(), yielded: 0.0 };
    for lane in measured.flow.lanes.values_mut() {
        let yielded = yielded_work(lane);
        let newest = lane.tier(Tier::Yielded).last_key_value().map(|(place, _)| place.allowed());
        let catch_up = newest.unwrap_or_default().max(lane.hold.full.times(16.0)).max(Span::from_millis(1));
        let limit = lane.interval.min.map_or(f64::INFINITY, |min| lane.hold.full.secs_f64() / min.secs_f64().max(1e-6));
        lane.tension.timely = (lane.tension.timely * scale).min(limit);
        lane.tension.demand = (lane.tension.timely + yielded.full.secs_f64() / catch_up.secs_f64()).min(limit);
        measured.yielded += yielded.least.secs_f64();
        let least = lane.tension.timely * least_part(lane);
        if lane.elasticity > 0.0 {
            measured.claim.elastic += least;
            measured.claim.elasticity += least * lane.elasticity;
        } else {
            measured.claim.rigid += least;
        }
    }
    measured
}

/// The rest of the visit for a group of entries, and the time to do it in.
fn due(lane: &Lane, group: &Group, now: Time) -> Due {
    let end = group.last.due + lane.position.visit_path.full;
    let path = (lane.hold.full + lane.position.visit_path.full).secs_f64();
    let window = path + SLACK_USED * ((end - now).secs_f64() - path).max(0.0);
    let work = lane.hold.times(group.runs) + lane.position.visit_work.times(group.entries);
    Due {
        // Tickets that are due together take their steps side by side, and all end near the last.
        at: (end, if lane.position.visit_path.full > Span::ZERO { TicketId::default() } else { group.last.ticket }),
        window: window.max(CATCH_UP * group.last.allowed().secs_f64()).max(1e-3),
        full: work.full.secs_f64(),
        least: if lane.elasticity > 0.0 { work.least } else { work.full }.secs_f64(),
        entries: group.entries,
    }
}

fn yielded_work(lane: &Lane) -> Estimate {
    let entries = lane.tier(Tier::Yielded).len();
    lane.hold.times(lane.runs(Tier::Yielded) as f64) + lane.position.visit_work.times(entries as f64)
}

/// The part of its load that a lane keeps with the shortest budget.
pub fn least_part(lane: &Lane) -> f64 {
    let can_shorten = lane.elasticity > 0.0 && lane.hold.least < lane.hold.full;
    if can_shorten { lane.hold.least.secs_f64() / lane.hold.full.secs_f64() } else { 1.0 }
}
