//! Deciding early which tickets of an overloaded workflow to give up, so that all the others are on time.
//!
//! This is Moore and Hodgson's rule for the fewest late jobs: go through the tickets in deadline order,
//! and whenever one would end late, drop the largest so far. Among equals it drops the newest, so a ticket
//! learns its fate soon after it arrives, before any work is spent on it. One that was dropped is
//! weighed again at each review, and returns if there is room.

use std::collections::BinaryHeap;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::flow::Flow;
use super::lane::{Entry, Lane, LaneKey, Place, Tier};
use crate::value::{Span, TicketId, Time};

/// The part of the slots that the work has to fit in for a new ticket to be kept. As time passes, the rest
/// becomes a reserve against noise, so a ticket that was kept is seldom dropped later.
const TO_ENTER: f64 = 0.85;
/// The same for a dropped ticket to return. It is less, so that tickets do not go back and forth.
const TO_RETURN: f64 = 0.75;
/// Both shrink by this where a later pool will drop tickets too, so that they get there with time to spare.
const BEFORE_OVERLOAD: f64 = 0.3;
/// A ticket is new for this part of its time.
const NEW_FOR: f64 = 0.4;
/// A ticket is not dropped for one that has this many times longer: much can change by then.
const HORIZON: f64 = 8.0;

/// One ticket's queued entries.
struct Job {
    ticket: TicketId,
    /// When its visit to the pool has to end.
    end: Time,
    /// With that of later visits: to serve this one is of no use unless they find room too.
    work: Span,
    path: Span,
    yields: bool,
    has_yielded: bool,
    meets_overload: bool,
    is_kept: bool,
}

impl Job {
    fn new(lane: &Lane, tier: Tier, place: Place, entry: Entry, far_off: Span) -> Self {
        let visit = lane.position.visit_path.least;
        let beyond_visit = (lane.position.after.least - visit).max(Span::ZERO);
        let to_come = lane.position.visit_work.least + lane.position.return_work - far_off;
        Self {
            ticket: place.ticket,
            end: if entry.yields { entry.deadline - beyond_visit } else { place.due + visit },
            work: lane.hold.least.times(entry.runs.into()) + to_come,
            path: lane.hold.least + visit,
            yields: entry.yields && !lane.is_doubtful,
            has_yielded: tier == Tier::Yielded,
            meets_overload: lane.position.meets_overload,
            is_kept: true,
        }
    }

    fn merge(&mut self, other: &Self) {
        self.end = self.end.max(other.end);
        self.work = self.work + other.work;
        self.path = self.path.max(other.path);
        self.yields &= other.yields;
        self.has_yielded |= other.has_yielded;
        self.meets_overload |= other.meets_overload;
    }

    /// The part of the slots that the work has to fit in for this ticket to be kept.
    fn part_of_slots(&self, now: Time) -> f64 {
        let part = match self.has_yielded {
            true => TO_RETURN,
            false if now < self.new_until() => TO_ENTER,
            false => return 1.0,
        };
        if self.meets_overload { part * BEFORE_OVERLOAD } else { part }
    }

    fn new_until(&self) -> Time {
        self.ticket.issued_at() + self.allowed().times(NEW_FOR)
    }

    fn allowed(&self) -> Span {
        self.end - self.ticket.issued_at()
    }
}

/// Moves entries between the tiers, given the flow's `slots` if they are too few. It weighs at most
/// `depth` entries of each tier of each lane, and returns how many it did.
pub fn triage(flow: &mut Flow, slots: Option<f64>, depth: usize, now: Time) -> usize {
    let timely = flow.lanes.values().map(|lane| lane.tier(Tier::Timely).len().min(depth));
    let room = if slots.is_some() { 2 * timely.sum::<usize>() } else { 0 };
    let mut entries: Vec<(LaneKey, Tier, Place, usize)> = Vec::with_capacity(room);
    let mut jobs = Vec::<Job>::with_capacity(room);
    let mut job_of = FxHashMap::with_capacity_and_hasher(room, FxBuildHasher);
    let mut running = Span::ZERO;
    // Visits that no ticket has reached yet do not compete with today's.
    let far_off = flow.lanes.values().map(|lane| lane.position.return_work).min().unwrap_or_default();
    for lane in flow.lanes.values() {
        running = running + lane.hold.least.times(f64::from(lane.running) / 2.0);
        for (tier, place, entry) in candidates(lane, slots.is_some(), depth, now) {
            let job = Job::new(lane, tier, place, entry, far_off);
            let index = *job_of.entry(place.ticket).or_insert(jobs.len());
            match jobs.get_mut(index) {
                Some(known) => known.merge(&job),
                None => jobs.push(job),
            }
            entries.push((lane.key, tier, place, index));
        }
    }
    if let Some(slots) = slots {
        select(&mut jobs, running, slots, now);
    }
    for &(key, tier, place, job) in &entries {
        let rightful = if jobs[job].is_kept { Tier::Timely } else { Tier::Yielded };
        if let Some(lane) = flow.lanes.get_mut(&key).filter(|_| tier != rightful) {
            lane.move_to(rightful, place);
        }
    }
    entries.len()
}

/// The entries that can still make it. With room for all, only those that have yielded need a look.
fn candidates(lane: &Lane, is_tight: bool, depth: usize, now: Time) -> impl Iterator<Item = (Tier, Place, Entry)> {
    let timely = lane.tier(Tier::Timely).iter().take(if is_tight && lane.interval.min.is_none() { depth } else { 0 });
    let yielded = lane.tier(Tier::Yielded).iter().rev().take(depth).take_while(move |(_, entry)| entry.deadline > now);
    let tagged = |tier| move |(&place, &entry)| (tier, place, entry);
    let both = timely.map(tagged(Tier::Timely)).chain(yielded.map(tagged(Tier::Yielded)));
    both.filter(move |&(.., entry)| !lane.is_hopeless(entry, now))
}

fn select(jobs: &mut [Job], mut work: Span, slots: f64, now: Time) {
    let mut order: Vec<_> = jobs.iter().enumerate().map(|(index, job)| (job.end, index)).collect();
    order.sort_unstable();
    let mut droppable = BinaryHeap::new();
    for (end, index) in order {
        let job = &jobs[index];
        let (left, own, path) = (end - now, job.work, job.path);
        work = work + own;
        if !job.yields {
            continue;
        }
        droppable.push((job.has_yielded, own, job.new_until(), index));
        let fits = |work: Span, slots: f64| {
            (work.secs_f64() / slots).max((work - own).secs_f64() / slots + path.secs_f64()) <= left.secs_f64()
        };
        while let Some(&(.., worst)) = droppable.peek().filter(|_| jobs[index].is_kept) {
            let worst_job = &mut jobs[worst];
            if fits(work, slots * worst_job.part_of_slots(now)) {
                break;
            }
            droppable.pop();
            if worst == index || worst_job.allowed().times(HORIZON) >= left {
                worst_job.is_kept = false;
                work = work - worst_job.work;
            }
        }
    }
}
