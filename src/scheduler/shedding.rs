//! Load shedding: deciding early which tickets to give up, so that the most value is on time.
//!
//! This is Moore and Hodgson's rule, by value. Go through the queue in the order in which it has to start, and whenever
//! an entry would start too late, shed the one so far that earns least per slot-second. Among equals that is the newest,
//! so a ticket learns its fate before any work is spent on it. A shed one is weighed again each time, and may return.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::estimate::Estimate;
use super::plan::Turn;
use super::step_queue::{Entry, Position, StepQueue, Tier};
use super::tuning::*;
use crate::value::{Span, TicketId, Time};

/// A ticket's visit to the pool, as far as one entry accounts for it. Deep in a queue, one job stands for many entries.
pub struct Job {
    /// An index into the step queues that are being rebalanced.
    pub queue: usize,
    /// Of its last entry.
    pub position: Position,
    pub entry: Entry,
    pub entries: f64,
    pub work: Estimate,
    pub was_in: Tier,
    pub belongs_in: Tier,
}

impl Job {
    /// The first `depth` entries of a tier, and the rest in groups that each hold a quarter of all before them.
    pub fn sample(index: usize, queue: &StepQueue, tier: Tier, depth: usize, jobs: &mut Vec<Self>) {
        let mut next_job = 0;
        for (count, (&position, &entry)) in queue.tier(tier).iter().enumerate() {
            let work = queue.service.times(entry.runs.into()) + queue.path.visit_work;
            if let Some(job) = jobs.last_mut().filter(|_| count < next_job) {
                *job = Self { position, entry, entries: job.entries + 1.0, work: job.work + work, ..*job };
            } else {
                jobs.push(Self { queue: index, position, entry, entries: 1.0, work, was_in: tier, belongs_in: tier });
                next_job = count + 1 + if count < depth { 0 } else { count / 4 };
            }
        }
    }

    pub fn turn(&self, queue: &StepQueue) -> Turn {
        turn(self.position, queue.path.visit_path)
    }

    /// Its slot-seconds with the shortest budget that it may be given.
    pub fn least_work(&self, queue: &StepQueue) -> f64 {
        if queue.elasticity > 0.0 { self.work.least } else { self.work.full }
    }

    /// The seconds that it can wait and still have its safety margin.
    fn slack(&self, queue: &StepQueue, now: Time) -> f64 {
        let needed = queue.service + queue.path.after;
        let until_due = queue.seconds(now, self.position.due);
        let slack = until_due + f64::from(self.entry.to_deadline) - needed.least - SAFETY * needed.variance.sqrt();
        if self.entry.yields && !queue.has_deadline { slack } else { slack.min(until_due - queue.service.least) }
    }

    /// The part of the slots that the work has to fit in for this job to be kept.
    fn part_of_slots(&self, queue: &StepQueue, admission: f64, now: Time) -> f64 {
        // A ticket that has other queues ahead of it must not spend all of its slack in this one.
        let visit = queue.service.full + queue.path.visit_work.full;
        let admission = admission * (visit / queue.path.work_left.max(visit)).cbrt();
        let is_new = queue.seconds(now, self.position.due) > (1.0 - NEW_FOR) * f64::from(self.entry.allowed);
        match self.was_in {
            Tier::Shed => admission.powi(2),
            _ if is_new => admission,
            _ => 1.0,
        }
    }
}

pub fn turn(position: Position, visit_path: f64) -> Turn {
    // Tickets that are due together take their steps side by side, and all end near the last.
    let ticket = if visit_path > 0.0 { TicketId::default() } else { position.ticket };
    (position.due + Span::from_secs_f64(visit_path), ticket)
}

/// Sets the tier that each job belongs in. `load` is what keeps arriving, as a share of the `slots`.
/// Returns whether the pool is tight, which is to say that the order of dispatch may decide who is late.
pub fn shed(jobs: &mut [Job], queues: &[&mut StepQueue], slots: f64, load: f64, now: Time) -> bool {
    // A batch that is all there is to do needs no reserve.
    let admission = 1.0 - (1.0 - ADMISSION) * load.min(1.0).powi(2);
    let slack = |(index, job): (usize, &Job)| (Span::from_secs_f64(job.slack(queues[job.queue], now)), index);
    let mut order: Vec<_> = jobs.iter().enumerate().map(slack).collect();
    order.sort_unstable();
    let (mut candidates, mut work, mut is_tight) = (BinaryHeap::new(), 0.0, false);
    for (slack, index) in order {
        let job = &mut jobs[index];
        let (queue, slack) = (&*queues[job.queue], slack.secs_f64());
        let chance = queue.chance(job.position, job.entry, now);
        if job.entries == 1.0 {
            job.belongs_in = if chance < HOPELESS { Tier::Late } else { Tier::Kept };
        }
        // What waits for its interval does not press for a slot.
        if job.belongs_in != Tier::Kept || queue.interval.min.is_some() {
            continue;
        }
        if job.entries == 1.0 && job.entry.yields && queue.is_trusted {
            let worth = queue.worth(job.entry, chance) + if job.was_in == Tier::Shed { STICKINESS.ln() } else { 0.0 };
            // Rounded, so that noise does not decide between equals.
            let worth = (worth / PRECISION) as i64;
            candidates.push((!queue.is_protected, Reverse(worth), job.position.ticket, index));
        }
        work += job.least_work(queue);
        // An entry does not wait for its own first run, nor for the tasks after that.
        let own = (queue.service.least + queue.path.visit_work.least).min(job.least_work(queue));
        let bad_luck = queue.service.least + (queue.service + queue.path.after).variance.sqrt();
        is_tight |= work > own && (work - own) / slots + 2.0 * bad_luck > slack;
        while let Some(&(.., worst)) = candidates.peek().filter(|_| jobs[index].belongs_in == Tier::Kept) {
            let (victim, its_queue) = (&jobs[worst], &*queues[jobs[worst].queue]);
            if work - own <= victim.part_of_slots(its_queue, admission, now) * slots * slack.max(0.0) + 1e-9 {
                break;
            }
            candidates.pop();
            if worst == index || HORIZON * f64::from(victim.entry.allowed) >= slack {
                work -= victim.least_work(its_queue);
                jobs[worst].belongs_in = Tier::Shed;
            }
        }
    }
    is_tight
}
