//! A rebalance looks at a whole pool: it measures demand, shortens budgets, reserves shares and sheds what cannot fit.
//!
//! It waits until enough changes, or enough time, have paid for the last one, so its cost per task is constant.

use std::collections::{BTreeMap, BTreeSet};

use super::demand::{late_work, measure, slots_to_keep_up};
use super::plan::{Plan, WaitCurve, grade};
use super::queue::Queue;
use super::shares::{reserve_shares, sort_into_parties};
use super::shedding::{Job, shed};
use super::springs::{Spring, compress};
use super::stats::StatsByTask;
use super::step_queue::{StepQueue, Tier};
use super::tuning::*;
use crate::calendar::Calendar;
use crate::value::{Name, TicketId, Time};

#[derive(Debug, Default)]
pub struct Balance {
    pub plan: Plan,
    /// The tenants that are not in the crowd.
    pub parties: BTreeSet<Name>,
    /// Even the shortest budgets leave no room for all that is asked, late work included.
    pub is_overloaded: bool,
    /// Some ticket may be late, so slots go by priority and not by deadline alone.
    pub is_tight: bool,
    /// The slots that all would keep busy with full budgets, at the pace that their deadlines require.
    pub demand: f64,
    /// That, or more if a backlog has to be cleared while work keeps arriving.
    pub slots_needed: f64,
    /// The mean seconds for which a task holds a slot, and the least that any does.
    pub service_time: f64,
    shortest_service_time: f64,
    /// About how many entries it looked at.
    cost: usize,
    changes: usize,
    changed_at: Time,
    /// Whether the pool has stood idle for so long that its past arrivals say nothing.
    has_gone_cold: bool,
}

impl Balance {
    pub fn expire(&mut self) {
        self.plan.made_at = None;
    }

    pub fn count_change(&mut self, was_idle: bool, calendar: &Calendar, now: Time) {
        self.has_gone_cold |= was_idle && self.is_long_quiet(calendar, now);
        self.changes += 1;
        self.changed_at = now;
    }

    fn is_long_quiet(&self, calendar: &Calendar, now: Time) -> bool {
        calendar.between(self.changed_at, now).secs_f64() > (FEW_TASKS * self.shortest_service_time).max(1.0)
    }

    pub fn is_due(&self, slots: f64, now: Time) -> bool {
        // In one service time, every slot could have run a task.
        let service_times = 1.0 + self.cost as f64 / (FEW_TASKS * self.plan.slots.max(1.0));
        self.changes as f64 >= self.cost as f64 / 4.0 + self.plan.slots.min(256.0) / 2.0
            || self.is_older_than(self.shortest_service_time.max(0.005) * service_times, now)
            || (self.plan.slots > 0.0) != (slots > 0.0)
    }

    /// However short `seconds` is, rebalancing takes no more than a hundredth of the time.
    pub fn is_older_than(&self, seconds: f64, now: Time) -> bool {
        self.plan.made_at.is_none_or(|at| (now - at).secs_f64() > seconds.max(50e-6 * self.cost as f64))
    }

    pub fn renew(
        &mut self,
        queue: &mut Queue,
        stats: &StatsByTask,
        slots: f64,
        is_idle: bool,
        calendar: &Calendar,
        now: Time,
    ) {
        let is_cold = self.has_gone_cold || (is_idle && self.is_long_quiet(calendar, now));
        let entries = queue.entries();
        let mut queues: Vec<_> = queue.steps.values_mut().collect();
        for queue in &mut queues {
            queue.refresh(stats.get(&queue.task), now);
            queue.arrivals.age(is_cold, calendar, now);
        }

        let usable = slots.max(1.0);
        let parties = sort_into_parties(&mut queues, usable);
        let mut jobs = measure(&mut queues, now);
        let slots_needed = slots_to_keep_up(&jobs, &queues, now);
        let (fits, slowdown) = shorten_budgets(&mut queues, stats, TARGET_LOAD * slots);
        let reserved = reserve_shares(&mut queues, slots);
        let load = inflow(&queues, usable, 0.0).values().sum();
        let inflow = inflow(&queues, usable, OVERNIGHT_RIVALS);
        let is_tight = shed(&mut jobs, &queues, usable, load, now);
        for job in jobs.iter().filter(|job| job.belongs_in != job.was_in) {
            queues[job.queue].put(job.belongs_in, job.position, job.entry);
        }

        jobs.sort_unstable_by_key(|job| job.turn(queues[job.queue]));
        let [kept, shed] = [Tier::Kept, Tier::Shed].map(|tier| wait_curve(&jobs, tier, &queues, usable));
        let late_work: f64 = queues.iter().map(|queue| late_work(queue) * queue.least_part()).sum();
        let drain_time = kept.longest() + shed.longest() + late_work / usable;
        let is_shedding = !shed.0.is_empty();
        let demand: f64 = queues.iter().map(|queue| queue.tension.demand).sum();
        let service_times =
            || queues.iter().map(|queue| (queue.tension.demand, queue.service.full)).filter(|&(_, time)| time > 0.0);
        *self = Self {
            plan: Plan { kept, shed, drain_time, slowdown, inflow, is_shedding, slots, reserved, made_at: Some(now) },
            parties,
            is_overloaded: !fits,
            is_tight,
            demand,
            slots_needed: demand.max(slots_needed),
            service_time: demand / service_times().map(|(demand, time)| demand / time).sum::<f64>().max(1e-12),
            shortest_service_time: service_times().map(|(_, time)| time).reduce(f64::min).unwrap_or_default(),
            cost: 4 * queues.len() + jobs.len() + entries / 32,
            changed_at: self.changed_at,
            ..Self::default()
        };
        queue.reindex(now);
    }
}

/// Returns whether that is enough, and how much slower than the shortest the budgets leave the work.
fn shorten_budgets(queues: &mut [&mut StepQueue], stats: &StatsByTask, capacity: f64) -> (bool, f64) {
    let spring = |queue: &&mut StepQueue| {
        let demand = queue.tension.demand;
        Spring { load: demand, minimum: demand * queue.least_part(), elasticity: demand * queue.elasticity }
    };
    let mut springs: Vec<_> = queues.iter().map(spring).collect();
    let fits = compress(&mut springs, capacity);
    for (queue, spring) in queues.iter_mut().zip(&springs) {
        let part = if spring.load < queue.tension.demand { spring.load / queue.tension.demand } else { 1.0 };
        queue.tension.load = spring.load;
        queue.tension.service_time = queue.service.full * part;
        queue.tension.budget = queue.duration.and_then(|bounds| Some(stats.get(&queue.task)?.budget_for(bounds, part)));
    }
    let least: f64 = springs.iter().map(|spring| spring.minimum).sum();
    (fits, if least > 0.0 { springs.iter().map(|spring| spring.load).sum::<f64>() / least } else { 1.0 })
}

/// See [`Plan::inflow`]. Whole visits count as they begin, since those that are shed never get to their later tasks.
fn inflow(queues: &[&mut StepQueue], slots: f64, overnight: f64) -> BTreeMap<i32, f64> {
    let mut inflow = BTreeMap::new();
    for queue in queues.iter().filter(|queue| queue.interval.min.is_none() && !queue.path.continues_visit) {
        let work = (queue.service.full + queue.path.visit_work.full) * queue.least_part();
        for (value, rate) in queue.arrivals.rates(overnight) {
            let grade = if queue.is_protected { i32::MAX } else { grade(value, queue.path.work_left) };
            *inflow.entry(grade).or_default() += rate * work / slots;
        }
    }
    inflow
}

/// `jobs` are in the order of their turns.
fn wait_curve(jobs: &[Job], tier: Tier, queues: &[&mut StepQueue], slots: f64) -> WaitCurve {
    let (mut wait, mut points) = (0.0, Vec::new());
    for job in jobs.iter().filter(|job| job.belongs_in == tier && queues[job.queue].interval.min.is_none()) {
        let own = job.least_work(queues[job.queue]) / slots;
        wait += own;
        // A ticket does not wait for itself.
        points.push((job.turn(queues[job.queue]), wait - own / job.entries));
    }
    let after_all = points.last().map(|&((end, _), _)| ((end, TicketId(i64::MAX)), wait));
    WaitCurve(points.into_iter().chain(after_all).collect())
}
