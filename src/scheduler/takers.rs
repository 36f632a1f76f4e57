//! Which free slots are filled together, and from which part of the queue.
//!
//! Engines and waiting workers are filled as one group from the work that they share, so that placement can choose
//! between them. Then come the groups of workers whose keys are limited, and each assignee's workers, who also draw on
//! what is reserved for them. Those come last so that shared work goes to those who have nothing else to do.

use std::collections::BTreeSet;

use super::audience::{Audience, Audiences, OF_ENGINES, OF_WORKERS};
use super::engines::Engines;
use super::placement::{Few, Taker, place};
use super::pool::Pool;
use super::step_queue::{Entry, Rank, StepQueue, Tier};
use super::tuning::{COMPARED_WORKERS, WINDOW};
use super::workers::Worker;
use crate::ticket::{Assignment, WorkerName};
use crate::value::{TicketId, Time};

/// How many entries one call moves to the late tier. When a vast backlog expires at once, later calls do the rest.
const MAX_DEMOTIONS: usize = 8_192;
/// How many tickets are asked for at once.
const MAX_WANTED: usize = 1_024;

/// What should go out now.
#[derive(Debug, Default)]
pub struct Assigned {
    pub assignments: Vec<Assignment>,
    /// Tickets that are next in line, but cannot go out until they are loaded.
    pub wanted: Vec<TicketId>,
}

/// One call of [`Pool::dispatch`].
struct Turn<'a> {
    now: Time,
    quota: usize,
    demotions: usize,
    loaded: &'a dyn Fn(TicketId) -> bool,
    assigned: &'a mut Assigned,
    /// The entries of the runs that have been chosen, as they were. They are put back at the end.
    taken: Vec<(Rank, Tier, Entry)>,
    is_last_group: bool,
}

impl Pool {
    /// How many runs could go out now, at most.
    pub fn want(&self, engines: &Engines, now: Time) -> usize {
        let free: u64 = engines.of(&self.name).map(|engine| u64::from(engine.free(now))).sum();
        (free + self.workers.free()).min(self.queue.runs()) as usize
    }

    /// When a run could next go out, unless that takes new work, a claim or the end of an attempt.
    pub fn next_dispatch(&self, engines: &Engines, now: Time) -> Option<Time> {
        let to_engine = self.queue.ready_at(OF_ENGINES, now).and_then(|ready_at| {
            let free_at = |engine| self.probe(engine, now).map(|(at, _)| at).or_else(|| engine.free_at(now));
            Some(engines.of(&self.name).filter_map(free_at).min()?.max(ready_at))
        });
        let to_worker = match self.workers.free() {
            0 => None,
            _ if self.queue.has_groups_to_serve() => Some(now),
            _ if self.workers.waiting().next().is_some() => self.queue.ready_at(OF_WORKERS, now),
            _ => self.queue.next_opening(),
        };
        to_engine.into_iter().chain(to_worker).min()
    }

    /// Assigns up to `quota` runs, and leaves them queued. Returns whether that was all it could do.
    pub fn dispatch(
        &mut self,
        engines: &mut Engines,
        now: Time,
        quota: usize,
        loaded: &dyn Fn(TicketId) -> bool,
        assigned: &mut Assigned,
    ) -> bool {
        self.queue.open_due(now);
        if let Some(probe) = self.send_probe(engines, now, loaded) {
            match probe {
                Ok(assignment) => assigned.assignments.push(assignment),
                Err(ticket) => assigned.wanted.push(ticket),
            }
            return false;
        }
        if self.want(engines, now) == 0 {
            self.queue.take_groups_to_serve();
            return true;
        }
        self.rebalance_if_due(engines, now);
        let mut groups = self.queue.take_groups_to_serve();
        groups.retain(|group| self.workers.next_limit(group, None).is_some());
        self.groups_served = groups.clone();
        let is_last_group = groups.is_empty();
        let mut turn =
            Turn { now, quota, demotions: MAX_DEMOTIONS, loaded, assigned, taken: Vec::new(), is_last_group };

        let of_engines = engines.of(&self.name).map(|engine| Taker::of_engine(engine, now));
        let unreserved = self.workers.waiting().filter(|(name, _)| !self.queue.has_reserved(name, None));
        let takers = of_engines.chain(self.enough_of(unreserved, OF_WORKERS, quota)).collect();
        let is_done = self.fill(takers, OF_WORKERS, &mut turn);
        turn.is_last_group = false;
        self.serve_groups(&mut groups, &mut turn);

        for (rank, tier, entry) in turn.taken.into_iter().rev() {
            self.queue.edit(rank.queue(), now, |queue| queue.put(tier, rank.position(), entry));
        }
        let is_done = is_done && groups.is_empty();
        self.queue.set_groups_to_serve(groups);
        is_done
    }

    /// Leaves those in the set who have yet to be served.
    fn serve_groups(&mut self, groups: &mut BTreeSet<Audience>, turn: &mut Turn) {
        let (mut unserved, most_wanted) = (Vec::new(), turn.assigned.wanted.len() + MAX_WANTED);
        while turn.quota > 0
            && turn.assigned.wanted.len() < most_wanted
            && let Some(group) = groups.pop_first()
        {
            let (is_assignee, mut last) = (group.takers.assignee().is_some(), None);
            while let Some(workflows) = self.workers.next_limit(&group, last) {
                let audiences = self.queue.audiences(&group, workflows.as_deref());
                // A worker is served in only one of its two groups. The tenant's comes first in the set's order.
                let waiting = self
                    .workers
                    .waiting_in(&group, &workflows)
                    .filter(|(name, _)| is_assignee == self.queue.has_reserved(name, audiences.workflows));
                let takers = self.enough_of(waiting, audiences, turn.quota).collect();
                if !self.fill(takers, audiences, turn) {
                    unserved.push(group.clone());
                }
                last = Some(workflows);
            }
        }
        groups.extend(unserved);
    }

    /// The first of some waiting workers: enough to compare, and to take more than `quota` runs if there are so many.
    fn enough_of<'a>(
        &self,
        waiting: impl Iterator<Item = (&'a WorkerName, &'a Worker)>,
        audiences: Audiences,
        quota: usize,
    ) -> impl Iterator<Item = Taker> {
        let runs = if self.queue.has_head(audiences) { self.queue.runs_for(audiences) } else { 0 };
        let (needed, mut free) = (runs.min(quota.saturating_add(1) as u64), 0);
        let waiting = waiting.take(if needed == 0 { 0 } else { usize::MAX }).enumerate();
        waiting.map_while(move |(count, (name, worker))| {
            let is_needed = free < needed || count < COMPARED_WORKERS;
            free += u64::from(worker.free());
            is_needed.then(|| Taker::of_worker(name, worker))
        })
    }

    /// Fills the free slots of a group, whose workers belong to `audiences`. Returns whether that was all it could do.
    fn fill(&mut self, takers: Few<Taker>, audiences: Audiences, turn: &mut Turn) -> bool {
        let free = |taker: &Taker| u64::from(taker.free);
        let mut for_workers: u64 = takers.iter().filter(|taker| taker.claim.is_some()).map(free).sum();
        let for_anyone = self.queue.runs_for(audiences.without_manual_work());
        let runs = for_anyone + (self.queue.runs_for(audiences) - for_anyone).min(for_workers);
        let want = runs.min(takers.iter().map(free).sum()) as usize;
        let (now, most, mut winners) = (turn.now, want.min(turn.quota), Vec::new());
        let mut is_done = want == most;
        while winners.len() < most {
            // What only workers may take is chosen only while one of their slots is left for it.
            let audiences = if for_workers > 0 { audiences } else { audiences.without_manual_work() };
            let Some(rank) = self.next(audiences, now, &mut turn.demotions) else {
                is_done = true;
                break;
            };
            if !(turn.loaded)(rank.ticket) {
                // Most urgent first, because a read of large tickets stops early.
                let count = (2 * want).clamp(2 * WINDOW, MAX_WANTED);
                let upcoming = self.upcoming(audiences, count).filter(|&id| id != rank.ticket);
                turn.assigned.wanted.extend([rank.ticket].into_iter().chain(upcoming).filter(|&id| !(turn.loaded)(id)));
                is_done = false;
                break;
            }
            for_workers -= u64::from(rank.queue().audience.needs_worker());
            winners.push(self.award(rank, now));
            // Nothing is chosen after the last run, so that one need not leave the queue.
            if winners.len() < most || !turn.is_last_group {
                turn.taken.extend(self.queue.edit(rank.queue(), now, |queue| take_run(queue, rank, now)).flatten());
            }
        }
        turn.quota -= winners.len();
        place(&self.name, &winners, takers, &mut self.stats, &mut turn.assigned.assignments);
        is_done
    }
}

/// Makes the queue look as if a run had gone out, and returns the entry as it was.
fn take_run(queue: &mut StepQueue, rank: Rank, now: Time) -> Option<(Rank, Tier, Entry)> {
    let (tier, entry) = queue.take(rank.position())?;
    if entry.runs > 1 {
        queue.put(tier, rank.position(), Entry { runs: entry.runs - 1, ..entry });
    }
    queue.last_dispatch = Some(now);
    Some((rank, tier, entry))
}
