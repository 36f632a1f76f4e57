//! Which entry gets the next free slot.
//!
//! First a step queue that is owed one, and late work if it is owed its small share or would harm nobody. Then the
//! tiers in their order. Within a tier it is the earliest deadline, unless the pool is tight: then it is the entry with
//! the highest *priority*, which is what it earns per slot-second, discounted by its slack.

use super::audience::Audiences;
use super::engines::{Engine, Engines};
use super::placement::{Taker, Winner};
use super::pool::Pool;
use super::step_queue::{Entry, Position, Rank, StepQueue, Tier};
use super::tuning::*;
use crate::ticket::{Assignment, Choice};
use crate::value::{Span, TicketId, Time};
use crate::workflow::Interval;

/// How many entries are searched for one to probe with.
const MAX_LOOK_AHEAD: usize = 1_024;
/// How many turns of one ticket are compared.
const MAX_TURNS: usize = 128;

impl Pool {
    /// Assigns a probe that is due, if there is one. An error names its ticket, which has to be loaded first.
    pub fn send_probe(
        &mut self,
        engines: &mut Engines,
        now: Time,
        loaded: &dyn Fn(TicketId) -> bool,
    ) -> Option<Result<Assignment, TicketId>> {
        let due = |engine: &Engine| {
            self.probe(engine, now).filter(|&(at, _)| at <= now).map(|(_, rank)| (rank, engine.spec.name.clone()))
        };
        let (rank, engine) = engines.of(&self.name).find_map(due)?;
        if !loaded(rank.ticket) {
            return Some(Err(rank.ticket));
        }
        let engine = engines.named_mut(&engine)?;
        engine.state.health.end_cooldown();
        Some(Ok(self.award(rank, now).assign(
            &self.name,
            &Taker::of_engine(engine, now),
            Choice::Trial,
            &mut self.stats,
        )))
    }

    /// When an engine whose failures may not be its own fault is next probed, and with which entry.
    ///
    /// The head of the queue may be just what fails, and would keep a sound engine cooling down for ever. So a probe is
    /// made with the task that has gone longest without failing there, and with a ticket that has not failed.
    pub fn probe(&self, engine: &Engine, now: Time) -> Option<(Time, Rank)> {
        let health = Some(&engine.state.health).filter(|health| health.is_in_doubt())?;
        let queues = self
            .queue
            .steps
            .values()
            .filter(|queue| !queue.key.audience.needs_worker() && self.newer_dispatch(queue).is_none());
        let heads = queues.filter_map(|queue| Some((queue, queue.indexed.heads.into_iter().flatten().next()?)));
        let (queue, head) =
            heads.min_by_key(|&(queue, head)| (health.failed_ago(&queue.task).map(|ago| !ago), head))?;
        let positions = Tier::ALL.into_iter().flat_map(|tier| queue.tier(tier).keys());
        let fresh = positions.take(MAX_LOOK_AHEAD).find(|position| !health.suspects(position.ticket));
        let at =
            if health.wakes_for(&queue.task) { engine.free_but_for_cooldown_at(now) } else { engine.free_at(now) }?;
        Some((at, fresh.map_or(head, |&position| queue.rank(position))))
    }

    /// The tickets that are likely to go next.
    pub fn upcoming<'a>(&'a self, audiences: Audiences<'a>, count: usize) -> impl Iterator<Item = TicketId> {
        let owed = self.queue.owed(audiences).filter_map(|(_, queue)| queue.indexed.heads.into_iter().flatten().next());
        let in_order = Tier::ALL.into_iter().flat_map(move |tier| self.queue.in_order(audiences, tier));
        in_order.take(count).chain(owed.take(count)).map(|rank| rank.ticket)
    }

    /// Intervals hold over all versions and assignees, and another queue of the task may have had a slot since this one did.
    fn newer_dispatch(&self, queue: &StepQueue) -> Option<Time> {
        let stats = (queue.interval != Interval::default()).then(|| self.stats.get(&queue.task))??;
        stats.last_dispatch.filter(|&at| Some(at) > queue.last_dispatch)
    }

    /// Whether `interval.min` keeps a step queue's entries from going out now.
    pub fn is_closed(&self, queue: &StepQueue, now: Time) -> bool {
        let last = self.newer_dispatch(queue).or(queue.last_dispatch);
        last.zip(queue.interval.min).is_some_and(|(last, interval)| now < last + interval)
    }

    /// The entry whose turn it is.
    pub fn next(&mut self, audiences: Audiences, now: Time, demotions: &mut usize) -> Option<Rank> {
        loop {
            let rank = self.choose(audiences, now)?;
            let (queue, tier, entry) = self.entry(rank);
            if let Some(at) = self.newer_dispatch(queue) {
                self.queue.edit(rank.queue(), now, |queue| queue.last_dispatch = Some(at));
            } else if tier != Tier::Late && *demotions > 0 && queue.chance(rank.position(), entry, now) < HOPELESS {
                *demotions -= 1;
                self.queue.edit(rank.queue(), now, |queue| queue.put(Tier::Late, rank.position(), entry));
            } else {
                return Some(rank);
            }
        }
    }

    fn choose(&self, audiences: Audiences, now: Time) -> Option<Rank> {
        if let Some((_, queue)) = self.queue.owed(audiences).next().filter(|&(at, _)| at <= now) {
            let tier = Tier::ALL.into_iter().find(|&tier| !queue.tier(tier).is_empty())?;
            return self.best(queue.tier(tier).keys().map(|&position| queue.rank(position)), now);
        }
        let late = self.queue.head(audiences, Tier::Late);
        // What was shed for lack of open hours is just what someone who works outside them can save.
        if !self.calendar.is_open(now) {
            return [Tier::Kept, Tier::Shed]
                .into_iter()
                .filter_map(|tier| self.queue.head(audiences, tier))
                .min()
                .or(late);
        }
        let Some((tier, head)) =
            [Tier::Kept, Tier::Shed].into_iter().find_map(|tier| Some((tier, self.queue.head(audiences, tier)?)))
        else {
            return late;
        };
        if late.is_some_and(|late| self.owed_to_late > 0.0 || (late < head && self.is_harmless(late, head, now))) {
            return late;
        }
        // A ticket is shed for those that are due at about the same time, and need not wait for a distant batch.
        let is_far_ahead = |shed: &Rank| {
            let (queue, _, entry) = self.entry(*shed);
            HORIZON * f64::from(entry.allowed + entry.to_deadline) < queue.seconds(now, head.due)
        };
        let tier =
            if self.queue.head(audiences, Tier::Shed).as_ref().is_some_and(is_far_ahead) { Tier::Shed } else { tier };
        match self.balance.is_tight || tier == Tier::Shed {
            true => self.best(self.queue.in_order(audiences, tier), now),
            false => self.longest_path_first(audiences, tier, head),
        }
    }

    /// Whether the most urgent ticket that can be on time can afford to let a late one go first.
    fn is_harmless(&self, late: Rank, head: Rank, now: Time) -> bool {
        let (queue, _, entry) = self.entry(head);
        let delay = self.entry(late).0.service.full + self.balance.plan.kept.at((head.due, head.ticket));
        let slack = queue.seconds(now, head.due) - queue.service.full;
        let has_room = !self.balance.is_tight && self.balance.demand <= SPARE_LOAD * self.balance.plan.slots;
        has_room && slack - delay > (1.0 - SLACK_USED) * f64::from(entry.allowed)
    }

    /// The entry with the highest priority among the first of `ranks`. None overtakes one that does not yield.
    fn best(&self, ranks: impl Iterator<Item = Rank>, now: Time) -> Option<Rank> {
        let patience = (PATIENCE * self.balance.service_time).max(1e-6);
        let mut best = None;
        for rank in ranks.take(WINDOW) {
            let (queue, _, entry) = self.entry(rank);
            let chance = queue.chance(rank.position(), entry, now);
            // A hopeless one is given back at once, to be moved out of the window.
            if !entry.yields || chance < HOPELESS {
                return best.filter(|_| !entry.yields).map_or(Some(rank), |(_, best)| Some(best));
            }
            let slack = (queue.seconds(now, rank.due) - queue.service.least).max(0.0);
            let priority = queue.worth(entry, chance) - slack / patience;
            if best.is_none_or(|(highest, _)| priority > highest) {
                best = Some((priority, rank));
            }
        }
        best.map(|(_, rank)| rank)
    }

    /// Where one ticket has several turns in a row, taking the longest path first ends it sooner. A task's own deadline
    /// is a promise about that task, so it is not passed over.
    fn longest_path_first(&self, audiences: Audiences, tier: Tier, head: Rank) -> Option<Rank> {
        // On one slot, no order of a ticket's tasks ends it sooner than another.
        if self.balance.plan.slots <= 1.0 || !self.queue.next_head_is_of(audiences, tier, head.ticket) {
            return Some(head);
        }
        let is_its_turn = |rank: &Rank| rank.ticket == head.ticket && !self.queue.steps[&rank.queue()].has_deadline;
        let turns = self.queue.in_order(audiences, tier).take(MAX_TURNS).take_while(is_its_turn);
        turns.min_by_key(|rank| rank.latest_start()).or(Some(head))
    }

    fn entry(&self, rank: Rank) -> (&StepQueue, Tier, Entry) {
        let queue = &self.queue.steps[&rank.queue()];
        let (tier, entry) = queue.find(rank.position()).expect("a rank names a queued entry");
        (queue, tier, entry)
    }

    /// Gives a slot to the next run of an entry.
    pub fn award(&mut self, rank: Rank, now: Time) -> Winner {
        let (queue, tier, entry) = self.entry(rank);
        let winner = Winner::new(queue, rank.ticket, entry, budget_ms(queue, rank.position(), entry, now));
        let (service_time, has_interval) = (queue.service.full.max(1e-3), queue.interval != Interval::default());
        if queue.reserved_every.is_some() {
            self.queue.edit(rank.queue(), now, |queue| queue.use_reservation(now));
        }
        let stats = self.stats.entry(winner.task.clone()).or_default();
        if has_interval {
            stats.last_dispatch = Some(now);
        }
        if tier == Tier::Late {
            self.owed_to_late = self.owed_to_late.max(0.0) - service_time;
            return winner;
        }
        let waited = f64::from(entry.allowed) - self.calendar.between(now, rank.due).secs_f64();
        stats.queue_time.add(waited.clamp(0.0, service_time));
        self.owed_to_late = match self.queue.has_late_head() {
            true => self.owed_to_late + LATE_SHARE * service_time,
            false => -service_time,
        };
        winner
    }
}

fn budget_ms(queue: &StepQueue, position: Position, entry: Entry, now: Time) -> Option<i64> {
    let bounds = queue.duration?;
    let is_timed = queue.has_deadline || entry.to_deadline.is_finite();
    let time_left = match is_timed {
        true => Span::from_secs_f64(BUDGET_OF_TIME_LEFT * queue.seconds_to_work(now, position.due)),
        false => bounds.max,
    };
    Some(queue.tension.budget.unwrap_or(bounds.max).min(time_left).max(bounds.min).millis())
}
