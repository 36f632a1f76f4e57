//! When a ticket will finish, from its remaining path and the queues ahead of it.

use smallvec::SmallVec;

use super::Scheduler;
use super::lane::{Lane, Place, Tier};
use super::outage::GRACE;
use super::outlook::Position;
use super::record::{Estimate, TaskKey};
use super::waits::{Turn, Waits};
use crate::ticket::{Forecast, FrontierTask, Progress};
use crate::value::{Span, TicketId, Time};
use crate::workflow::{Kind, WhenLate};

/// The time until a ticket ends, or part of it.
#[derive(Clone, Copy, Default)]
struct Remaining {
    time: Estimate,
    /// Its pool is down, or it has been given up: it gets no slot until something changes.
    is_stuck: bool,
}

impl Remaining {
    fn max(self, other: Self) -> Self {
        Self { time: self.time.max(other.time), is_stuck: self.is_stuck || other.is_stuck }
    }
}

impl Scheduler {
    /// `finish_at` takes the longest branches at the current budgets. The ticket is at risk when even
    /// the shortest path that is still possible ends after its deadline.
    pub fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        let outlook = self.outlook(progress.version, now);
        let positions: SmallVec<[_; 2]> = progress.frontier.iter().map(|front| outlook.of(front.step)).collect();
        let later_pools = outlook.later_pools(&positions);

        let mut remaining = Remaining::default();
        for (front, position) in progress.frontier.iter().zip(&positions) {
            remaining = remaining.max(self.remaining_from(progress, front, position, now));
        }
        let last_due = progress.frontier.iter().zip(&positions).map(|(front, at)| front.due + at.after.full).max();
        for pool in later_pools {
            let turn = (progress.deadline.or(last_due).unwrap_or(now), progress.ticket);
            let time = self.waits(&pool, now).map(|waits| wait(waits, progress, turn, now)).unwrap_or_default();
            remaining.time = remaining.time.max(time);
        }

        let Remaining { time, is_stuck } = remaining;
        let at_risk = progress.deadline.is_some_and(|deadline| is_stuck || now + time.least > deadline);
        let finish_at = now + time.full.max(time.least);
        let overdue = progress.deadline.filter(|_| at_risk).map(|deadline| deadline + Span::from_micros(1));
        Forecast { finish_at: finish_at.max(overdue.unwrap_or(finish_at)), at_risk }
    }

    fn remaining_from(
        &mut self,
        progress: &Progress,
        front: &FrontierTask,
        position: &Position,
        now: Time,
    ) -> Remaining {
        let workflow = &progress.version.workflow;
        let held_back = Estimate::exactly(front.not_before.map_or(Span::ZERO, |at| (at - now).max(Span::ZERO)));
        let is_asleep = matches!(workflow[front.step.task].kind, Kind::Sleep(_)) && front.not_before.is_some();
        let elapsed = Estimate::exactly(front.running_since.map_or(Span::ZERO, |since| since - now));
        let running = if is_asleep { held_back } else { (held_back + position.own + elapsed).max(Estimate::default()) };
        let unhindered = Remaining { time: running + position.after, is_stuck: false };
        let Some((task, pool)) = TaskKey::routed(workflow, front.step) else { return unhindered };

        let has_visit_left = position.visit_path.full > Span::ZERO;
        let ticket = if has_visit_left { TicketId::default() } else { progress.ticket };
        let turn = (front.due + position.visit_path.full, ticket);
        let waited = self.waits(pool, now).map(|waits| wait(waits, progress, turn, now)).unwrap_or_default();
        let is_held_up = self.is_held_up(progress, front, pool, now);
        if front.queued == 0 {
            let time = if has_visit_left { waited + position.after } else { Estimate::default() };
            return unhindered.max(Remaining { time, is_stuck: is_held_up });
        }

        let usable = || self.engines.usable(pool);
        let awake = usable().map(|engine| (engine.rests_until() - now).max(Span::ZERO)).min();
        let slots = usable().map(|engine| f64::from(engine.spec.slots)).sum::<f64>().max(1.0);
        let start = self.start_of_queued(progress, front, &task, pool, now);
        let time = start.time.max(held_back).max(waited + Estimate::exactly(awake.unwrap_or_default()));
        let own = position.own.times((f64::from(front.queued) / slots).ceil());
        Remaining { time: time + own + position.after, is_stuck: start.is_stuck || is_held_up }
    }

    /// Whether a step waits in a pool that is down, or is only out as a probe.
    fn is_held_up(&self, progress: &Progress, front: &FrontierTask, pool: &str, now: Time) -> bool {
        let Some(since) = self.outage(pool, now) else { return false };
        let created_at = progress.ticket.issued_at();
        // The warning must not come too late for a short deadline.
        let grace = progress.deadline.map_or(GRACE, |deadline| GRACE.min((deadline - created_at).times(0.25)));
        now - created_at >= grace && (front.queued > 0 || front.running_since.is_some_and(|started| started >= since))
    }

    /// How long a queued step is held up by its interval, or by having yielded.
    fn start_of_queued(
        &self,
        progress: &Progress,
        front: &FrontierTask,
        task: &TaskKey,
        pool: &str,
        now: Time,
    ) -> Remaining {
        let place = Place { due: front.due, ticket: progress.ticket };
        let (waits, has_yielded, gated) = match self.pools.owned.get(pool) {
            Some(owned) => {
                let lane = owned.queue.lane(&task.workflow, (progress.version.id, front.step));
                let has_yielded = lane.is_some_and(|lane| lane.tier(Tier::Yielded).contains_key(&place));
                (&owned.review.waits, has_yielded, lane.map(|lane| gated(lane, place, front.queued, now)))
            }
            None => {
                let Some(heard) = self.pools.heard.get(pool) else { return Remaining::default() };
                // Only the owner knows which tickets it has given up. Any that may yield could be one.
                let may_yield = progress.deadline.is_some() && progress.when_late != WhenLate::KeepPlace;
                let gives_up = self.pools.shortfall(pool, &task.workflow) > 0.0;
                (&heard.waits, may_yield && gives_up, None)
            }
        };
        let gated = Remaining { time: Estimate::exactly(gated.unwrap_or_default()), is_stuck: false };
        let Some(flow) = waits.flows.get(&task.workflow).filter(|_| has_yielded) else { return gated };
        let time = Estimate::exactly(Span::from_secs_f64(flow.timely.longest() + flow.yielded));
        gated.max(Remaining { time, is_stuck: flow.shortfall > 0.0 })
    }

    fn waits(&mut self, pool: &str, now: Time) -> Option<&Waits> {
        match self.pools.owned.get_mut(pool) {
            Some(owned) => {
                owned.review_if_due(&self.engines, now);
                Some(&owned.review.waits)
            }
            None => Some(&self.pools.heard.get(pool)?.waits),
        }
    }
}

fn wait(waits: &Waits, progress: &Progress, turn: Turn, now: Time) -> Estimate {
    let seconds = waits.curve(&progress.version.workflow.name).map_or(0.0, |curve| curve.wait(turn));
    let least = (waits.since.unwrap_or(now) + Span::from_secs_f64(seconds) - now).max(Span::ZERO);
    Estimate { full: least.times(waits.slowdown.max(1.0)), least }
}

/// How long `interval.min` keeps the last of an entry's runs waiting.
fn gated(lane: &Lane, place: Place, runs: u32, now: Time) -> Span {
    let Some(interval) = lane.interval.min else { return Span::ZERO };
    let turns = lane.runs_before(place) + f64::from(runs.saturating_sub(1));
    lane.gate(now).map_or(Span::ZERO, |gate| gate - now) + interval.times(turns)
}
