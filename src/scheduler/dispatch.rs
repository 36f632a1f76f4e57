//! Who gets the next free slot.
//!
//! In this order: a lane whose `interval.max` has run out; yielded work, if it is owed its small part
//! or would make nobody late; work within its flow's share; work beyond it; yielded work. Within each,
//! the earliest deadline.

use super::Assigned;
use super::engines::{Engine, Engines};
use super::flow::Class;
use super::lane::{Entry, Lane, LaneKey, Place, Rank, Tier};
use super::placement::{Run, place};
use super::pool::Pool;
use super::queue::Queue;
use crate::ticket::Choice;
use crate::value::{Name, Span, TicketId, Time};
use crate::workflow::Interval;

/// The part of the slot time that yielded work always gets.
const YIELDED_PART: f64 = 0.02;
/// Yielded work goes ahead only of a ticket that keeps this part of its time to spare.
const RESERVE: f64 = 0.2;
/// A task near its deadline is given this part of the time left, since engines overrun a little.
const BUDGET_OF_TIME_LEFT: f64 = 0.85;
/// How many entries one call moves aside. When a vast backlog expires at once, later calls do the rest.
const MOST_DEMOTIONS: usize = 8_192;
const WANTED: (usize, usize) = (16, 1_024);

/// An entry as it was before some of its runs were picked.
struct Picked {
    workflow: Name,
    lane: LaneKey,
    tier: Tier,
    place: Place,
    entry: Entry,
}

impl Pool {
    /// How many runs could go out now, at most.
    pub fn want(&self, engines: &Engines, now: Time) -> usize {
        engines.of(&self.name).map(|engine| u64::from(engine.free(now))).sum::<u64>().min(self.queue.runs()) as usize
    }

    /// When a run could next go out, unless that takes new work or the end of an attempt.
    pub fn next_dispatch(&self, engines: &Engines, now: Time) -> Option<Time> {
        let ready_at = self.queue.ready_at(now)?;
        let free_at = |engine| self.probe(engine, now).map(|probe| probe.at).or_else(|| engine.free_at(now));
        Some(engines.of(&self.name).filter_map(free_at).min()?.max(ready_at))
    }

    /// Assigns up to `quota` runs, and leaves the books as they were. Returns whether that was all it could do.
    pub fn dispatch(
        &mut self,
        engines: &mut Engines,
        now: Time,
        quota: usize,
        loaded: &dyn Fn(TicketId) -> bool,
        assigned: &mut Assigned,
    ) -> bool {
        self.queue.open_gates(now);
        if self.send_probe(engines, now, loaded, assigned) {
            return false;
        }
        let want = self.want(engines, now);
        if want == 0 {
            return true;
        }
        self.review_if_due(engines, now);
        let (mut picks, mut runs, mut demotions) = (Vec::new(), Vec::new(), MOST_DEMOTIONS);
        let mut is_done = want <= quota;
        while runs.len() < want.min(quota) {
            let Some((rank, workflow)) = self.next(now, &mut demotions) else {
                is_done = true;
                break;
            };
            if !loaded(rank.ticket) {
                let upcoming = self.upcoming((2 * want).clamp(WANTED.0, WANTED.1), now, &mut demotions);
                // Most urgent first, because a read of large tickets stops early.
                assigned.wanted.extend(upcoming.into_iter().filter(|&ticket| !loaded(ticket)));
                is_done = false;
                break;
            }
            let Some((picked, run)) = self.pick(workflow, rank, now) else { break };
            runs.push(run);
            // Nothing is chosen after the last run, so that one need not leave the queue.
            if runs.len() < want.min(quota) {
                self.take_out(&picked, now);
                picks.push(picked);
            }
        }
        for picked in picks.into_iter().rev() {
            self.put_back(&picked, 1, now);
        }
        place(&runs, engines.of(&self.name), &mut self.records, now, &mut assigned.assignments);
        is_done
    }

    /// Assigns a probe that is due, or asks for its ticket. Returns whether there was one.
    fn send_probe(
        &mut self,
        engines: &mut Engines,
        now: Time,
        loaded: &dyn Fn(TicketId) -> bool,
        assigned: &mut Assigned,
    ) -> bool {
        let due = |engine: &Engine| {
            Some((self.probe(engine, now).filter(|probe| probe.at <= now)?, engine.spec.name.clone()))
        };
        let Some((probe, engine)) = engines.of(&self.name).find_map(due) else { return false };
        if !loaded(probe.rank.ticket) {
            assigned.wanted.push(probe.rank.ticket);
        } else if let Some(((_, run), engine)) =
            self.pick(probe.workflow, probe.rank, now).zip(engines.named_mut(&engine))
        {
            engine.books.health.end_rest();
            assigned.assignments.push(run.assign(engine, Choice::Trial, &mut self.records));
        }
        true
    }

    /// The next ticket, and those that are likely to follow.
    fn upcoming(&mut self, count: usize, now: Time, demotions: &mut usize) -> Vec<TicketId> {
        let mut picks = Vec::new();
        while let Some((rank, workflow)) = self.next(now, demotions).filter(|_| picks.len() < count) {
            let (lane, place) = (rank.lane(), rank.place());
            let Some((tier, entry)) = self.queue.edit(&workflow, lane, now, |lane| lane.take(place)).flatten() else {
                break;
            };
            picks.push(Picked { workflow, lane, tier, place, entry });
        }
        picks.iter().for_each(|picked| self.put_back(picked, 0, now));
        picks.iter().map(|picked| picked.place.ticket).collect()
    }

    /// The entry whose turn it is.
    fn next(&mut self, now: Time, demotions: &mut usize) -> Option<(Rank, Name)> {
        loop {
            let (rank, workflow) = self.owed_a_slot(now).or_else(|| self.first_in_line(now, demotions))?;
            let lane = self.queue.lane(&workflow, rank.lane())?;
            if lane.interval == Interval::default() {
                return Some((rank, workflow));
            }
            // Intervals hold over all versions, and another version's lane may have gone since.
            let latest = self.records.get(&lane.task).and_then(|record| record.last_dispatch);
            if latest <= lane.last_dispatch {
                return Some((rank, workflow));
            }
            self.queue.edit(&workflow, rank.lane(), now, |lane| lane.last_dispatch = latest);
        }
    }

    fn owed_a_slot(&self, now: Time) -> Option<(Rank, Name)> {
        let (workflow, key) = self.queue.owed(now)?;
        let [timely, yielded] = self.queue.lane(&workflow, key)?.filed.heads;
        Some((timely.or(yielded)?, workflow))
    }

    fn first_in_line(&mut self, now: Time, demotions: &mut usize) -> Option<(Rank, Name)> {
        let owned = |(rank, workflow): (Rank, &Name)| (rank, workflow.clone());
        loop {
            let yielded = self.queue.head(Class::Yielded);
            // On one slot, no order of a ticket's tasks ends it sooner than another.
            let head = if self.review.slots > 1.0 { Queue::longest_at_head } else { Queue::head };
            let Some(timely) = head(&self.queue, Class::WithinShare).or_else(|| head(&self.queue, Class::BeyondShare))
            else {
                return yielded.map(owned);
            };
            let (lane, entry) = self.entry(timely, Tier::Timely)?;
            if *demotions > 0 && lane.is_hopeless(entry, now) {
                *demotions -= 1;
                let (rank, workflow) = owned(timely);
                self.queue.edit(&workflow, rank.lane(), now, |lane| lane.move_to(Tier::Yielded, rank.place()));
                continue;
            }
            let goes_first = |&yielded: &(Rank, &Name)| {
                let Some((late, _)) = self.entry(yielded, Tier::Yielded) else { return false };
                let reserve = timely.0.place().allowed().times(RESERVE) + lane.hold.full + late.hold.full;
                let is_harmless = !self.review.is_stretched && timely.0.due - now - lane.hold.full > reserve;
                self.owed_to_yielded > Span::ZERO || (yielded.0 < timely.0 && is_harmless)
            };
            return Some(owned(yielded.filter(goes_first).unwrap_or(timely)));
        }
    }

    fn entry(&self, (rank, workflow): (Rank, &Name), tier: Tier) -> Option<(&Lane, Entry)> {
        let lane = self.queue.lane(workflow, rank.lane())?;
        Some((lane, *lane.tier(tier).first_key_value()?.1))
    }

    /// Gives a slot to the next run of an entry.
    fn pick(&mut self, workflow: Name, rank: Rank, now: Time) -> Option<(Picked, Run)> {
        let (key, place) = (rank.lane(), rank.place());
        let others_wait = self.queue.head(Class::Yielded).is_some();
        let lane = self.queue.lane(&workflow, key)?;
        let (tier, entry) = Tier::BOTH.into_iter().find_map(|tier| Some((tier, *lane.tier(tier).get(&place)?)))?;
        if lane.interval != Interval::default() {
            self.records.entry(lane.task.clone()).or_default().last_dispatch = Some(now);
        }
        let run = Run::new(lane, place.ticket, entry, budget_ms(lane, place, entry, now));
        let hold = lane.hold.full.max(Span::from_millis(1));
        self.owed_to_yielded = match tier {
            Tier::Timely if others_wait => self.owed_to_yielded + hold.times(YIELDED_PART),
            Tier::Timely => self.owed_to_yielded.min(Span::ZERO),
            Tier::Yielded => self.owed_to_yielded.max(Span::ZERO) - hold,
        };
        Some((Picked { workflow, lane: key, tier, place, entry }, run))
    }

    /// Makes the books look as if the picked run had gone out.
    fn take_out(&mut self, &Picked { ref workflow, lane, tier, place, mut entry }: &Picked, now: Time) {
        self.queue.edit(workflow, lane, now, |lane| {
            entry.runs -= 1;
            match entry.runs {
                0 => _ = lane.take(place),
                _ => lane.put(tier, place, entry),
            }
            lane.running += 1;
            lane.last_dispatch = Some(now);
        });
    }

    fn put_back(&mut self, picked: &Picked, running: u32, now: Time) {
        self.queue.edit(&picked.workflow, picked.lane, now, |lane| {
            lane.put(picked.tier, picked.place, picked.entry);
            lane.running -= running;
        });
    }
}

fn budget_ms(lane: &Lane, place: Place, entry: Entry, now: Time) -> Option<i64> {
    let bounds = lane.duration?;
    let mut budget = lane.tension.budget.unwrap_or(bounds.max);
    let left = place.due - now;
    if (lane.has_deadline || entry.deadline != Time::MAX) && left < budget.times(BUDGET_OF_TIME_LEFT.recip()) {
        budget = left.times(BUDGET_OF_TIME_LEFT).max(bounds.min);
    }
    Some(budget.millis())
}
