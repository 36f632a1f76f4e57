//! When a ticket will finish and how likely it is to be on time, from its remaining path and the queues ahead of it.
//!
//! The chance is that its waits and its path fit in the time left, times the chance that no pool on its way sheds it.

use rustc_hash::FxHashMap;

use super::audience::{Audience, Takers};
use super::estimate::Estimate;
use super::paths::{PathEstimates, TaskPath};
use super::plan::{Plan, grade};
use super::route::{Hours, Route, Ways};
use super::shedding::turn;
use super::state::Scheduler;
use super::step_queue::{Position, StepQueue, Tier};
use super::tuning::*;
use crate::calendar::Calendar;
use crate::ticket::{Delay, Forecast, FrontierTask, Progress, Step};
use crate::value::{Name, Span, Time};
use crate::workflow::{Kind, Sleep, WhenLate, Workflow};

/// The rest of a ticket's way from one of its current tasks.
struct Leg<'a> {
    task: &'a FrontierTask,
    path: TaskPath,
    hours: Hours,
    /// Until that task ends, in those hours.
    time: Estimate,
    /// The chance that it gets its slots at all while it can still be on time.
    served: f64,
    /// What holds it up most, and for how many seconds.
    delay: Option<(Delay, f64)>,
    lacks_engine: bool,
}

impl Scheduler {
    pub fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        let estimates = self.paths(progress.version, now);
        let paths: Vec<_> = progress.frontier.iter().map(|task| estimates.of(task.step)).collect();
        let legs = progress.frontier.iter().zip(paths).map(|(task, path)| self.leg(progress, task, path, now));
        let mut legs: Vec<_> = legs.collect();
        let estimates = self.paths(progress.version, now);
        drop_withdrawn(&mut legs, &progress.version.workflow, estimates);
        let later_pools = estimates.later_pools(legs.iter().map(|leg| leg.task.step));
        let end = legs.iter().map(|leg| leg.task.due + leg.path.longest_after).max();

        let (mut ways, mut served, mut lacks_engine, mut delays) = (Ways::default(), 1.0_f64, false, Vec::new());
        let shared = legs.iter().map(|leg| leg.path.after.variance).fold(f64::INFINITY, f64::min);
        for leg in legs {
            let (path, whole) = (leg.path, leg.time + leg.path.after);
            ways.add(estimates.route(leg.task.step, &leg.hours, leg.time.full), whole, shared);
            served = served.min(leg.served);
            lacks_engine |= leg.lacks_engine;
            let wait = path
                .longest_wait
                .map(|(task, seconds)| (Delay::Wait(progress.version.workflow[task].id.clone()), seconds));
            delays.extend(leg.delay.into_iter().chain(wait));
        }
        let mut later_served = 1.0_f64;
        for (pool, work_left) in later_pools {
            let hours = Hours::of(self.pool_calendars.named(Some(&pool)));
            let Some(plan) = self.plan(&pool, now) else { continue };
            let admitted = admission(plan, progress, work_left, true);
            let wait = plan.kept.at((progress.deadline.or(end).unwrap_or(now), progress.ticket));
            let wait = remaining(plan, wait * admitted, &hours.calendar, now);
            delays.push((Delay::Pool(pool), wait.full + (1.0 - admitted) * plan.drain_time));
            later_served = later_served.min(admitted);
            let hours = if wait.full > 0.0 { hours } else { Hours::default() };
            ways.add(Route::default().after(&hours, wait.full, 0.0), wait, 0.0);
        }

        let fits = |deadline: Time| ways.chance(now, deadline);
        let mut chance = progress.deadline.map_or(1.0, |deadline| served * later_served * fits(deadline));
        if progress.was_at_risk && chance < ALL_CLEAR {
            chance = chance.min(0.49);
        }
        let at_risk = chance < 0.5;
        let overdue = progress.deadline.filter(|_| at_risk).map(|deadline| deadline + Span::from_micros(1));
        let why = delays.into_iter().filter(|&(_, seconds)| seconds > 0.0).max_by(|(_, a), (_, b)| a.total_cmp(b));
        Forecast {
            finish_at: overdue.unwrap_or(now).max(ways.end(now)),
            at_risk,
            chance: Some((chance * 100.0).floor() / 100.0),
            why: why.map(|(delay, _)| delay),
            lacks_engine,
        }
    }

    fn leg<'a>(&mut self, progress: &Progress, task: &'a FrontierTask, path: TaskPath, now: Time) -> Leg<'a> {
        let workflow = &progress.version.workflow;
        let calendar = match (workflow[task.step.task].sleep(), task.running_since) {
            (Some(Sleep::Open { calendar, .. }), _) if task.not_before.is_none() => {
                self.calendars.named(Some(calendar))
            }
            // Whoever takes work outside open hours does it there and then.
            (_, Some(since)) if !self.pool_calendars.named(task.pool.as_ref()).is_open(since) => Calendar::ALWAYS_OPEN,
            _ => self.pool_calendars.named(task.pool.as_ref()),
        };
        let hours = Hours::of(calendar);
        let held_back = task.not_before.map_or(0.0, |at| calendar.between(now, at).secs_f64().max(0.0));
        let own = match (task.running_since, &workflow[task.step.task].kind) {
            (Some(since), _) => path.own.after(calendar.between(since, now).secs_f64()),
            (None, Kind::Sleep(_)) if task.not_before.is_some() => Estimate::exactly(held_back),
            (None, _) => Estimate::exactly(held_back) + path.own,
        };
        let Some(pool) = &task.pool else {
            let delay = Some((Delay::Wait(workflow[task.step.task].id.clone()), own.full));
            return Leg { task, path, hours, time: own, served: 1.0, delay, lacks_engine: false };
        };

        let position = Position { due: task.due, ticket: progress.ticket };
        let (mut wait, mut served) = self.queue_wait(progress, task, pool, &path, now);
        // People come and go, so a task that is for them never lacks an engine.
        let (is_for_anyone, of_workers) =
            (audience(progress, task).takers == Takers::Anyone, self.worker_slots(pool) as f64);
        let engines = || self.engines.usable(pool).filter(|_| is_for_anyone);
        let slots = of_workers + engines().map(|engine| f64::from(engine.spec.slots)).sum::<f64>();
        let time = if task.queued > 0 {
            let cooldown = engines().map(|engine| engine.available_at() - now).min().filter(|_| of_workers == 0.0);
            let interval = self
                .step_queue(progress, task, pool)
                .map_or(0.0, |queue| interval_wait(queue, position, task.queued, now));
            wait = wait
                .later(Estimate::exactly(held_back.max(interval).max(cooldown.unwrap_or_default().secs_f64())), 0.0);
            wait + path.own.times((f64::from(task.queued) / slots.max(1.0)).ceil())
        } else if path.visit_path > 0.0 {
            own.later(wait, 0.0)
        } else {
            wait = Estimate::default();
            own
        };
        let lacks_engine = task.queued > 0 && is_for_anyone && slots == 0.0;
        let closed_for = (hours.calendar.next_open(now) - now).secs_f64();
        let mut cost = closed_for + wait.full + (1.0 - served) * time.full;
        if (is_for_anyone && self.is_held_up(progress, task, pool, now)) || (lacks_engine && !progress.is_stored) {
            (served, cost) = (0.0, f64::INFINITY);
        }
        // Only the replica that grants permits knows how many wait. At least one run is ahead.
        let turns = task.parked.as_ref().map_or(0.0, |permit| {
            let permits = self.permits.as_ref();
            permits.and_then(|it| it.turns_ahead(progress.version, task.step, progress.ticket, permit)).unwrap_or(1.0)
        });
        let for_permit = path.own.times(turns);
        let delay = match for_permit.full > cost {
            true => (Delay::Wait(workflow[task.step.task].id.clone()), for_permit.full),
            false => (Delay::Pool(pool.clone()), cost),
        };
        let time = if turns > 0.0 { time.later(for_permit + path.own, 0.0) } else { time };
        Leg { task, path, hours, time, served, delay: Some(delay), lacks_engine }
    }

    /// How long a step waits for other tickets, and the chance that it is not shed.
    fn queue_wait(
        &mut self,
        progress: &Progress,
        task: &FrontierTask,
        pool: &Name,
        path: &TaskPath,
        now: Time,
    ) -> (Estimate, f64) {
        self.plan(pool, now);
        let calendar = self.pool_calendars.named(Some(pool)).clone();
        let position = Position { due: task.due, ticket: progress.ticket };
        let turn = turn(position, path.visit_path);
        let found = self.step_queue(progress, task, pool).and_then(|queue| queue.find(position));
        let Some(plan) = self.plan(pool, now) else { return (Estimate::default(), 1.0) };
        // What is not kept gets only the slots that new tickets leave free, or at worst has its turn in a lull.
        let spare = (1.0 - plan.load()).max(0.5);
        let is_weighed =
            |allowed: f32| plan.made_at.is_some_and(|at| calendar.between(at, task.due).secs_f64() <= allowed.into());
        let (seconds, served) = match found {
            Some((Tier::Late, _)) => (plan.drain_time / spare, 1.0),
            Some((Tier::Shed, _)) => ((plan.kept.longest() + plan.shed.at(turn)) / spare, 1.0),
            Some((Tier::Kept, entry)) if is_weighed(entry.allowed) => {
                (plan.kept.at(turn), admission(plan, progress, path.work_left, true))
            }
            _ if task.queued == 0 => (plan.kept.at(turn), 1.0),
            _ => (plan.kept.at(turn), admission(plan, progress, path.work_left, path.continues_visit)),
        };
        (remaining(plan, seconds, &calendar, now), served)
    }

    /// Whether a step waits in a pool that is down, or is only out as a probe.
    fn is_held_up(&self, progress: &Progress, task: &FrontierTask, pool: &str, now: Time) -> bool {
        let Some(since) = self.outage(pool, now) else { return false };
        let created_at = progress.ticket.issued_at();
        // The warning must not come too late for a short deadline.
        let grace = progress.deadline.map_or(GRACE, |deadline| GRACE.min((deadline - created_at).times(0.25)));
        let is_settled = !progress.is_stored || now - created_at >= grace;
        is_settled && (task.queued > 0 || task.running_since.is_some_and(|started| started >= since))
    }

    fn step_queue(&self, progress: &Progress, task: &FrontierTask, pool: &str) -> Option<&StepQueue> {
        self.owned.get(pool)?.step_queue(progress.version.id, task.step, &audience(progress, task))
    }

    fn plan(&mut self, pool: &str, now: Time) -> Option<&Plan> {
        let Some(owned) = self.owned.get_mut(pool) else { return Some(&self.remote.get(pool)?.plan) };
        owned.rebalance_if_due(&self.engines, now);
        Some(&owned.balance.plan)
    }
}

/// Leaves out the tasks that their `until` is expected to withdraw before they end.
fn drop_withdrawn(legs: &mut Vec<Leg>, workflow: &Workflow, estimates: &PathEstimates) {
    if legs.iter().all(|leg| workflow[leg.task.step.task].until.is_empty()) {
        return;
    }
    let end = |leg: &Leg| if leg.lacks_engine || leg.served == 0.0 { f64::INFINITY } else { leg.time.full };
    let ends: FxHashMap<_, _> = legs.iter().map(|leg| (leg.task.step, end(leg))).collect();
    // A task that is still ahead is taken to be as far behind its plan as the main line of work is.
    let lags = legs.iter().filter(|leg| !leg.path.is_dropped).map(|leg| end(leg) - leg.path.earliest_end());
    let lag = lags.max_by(f64::total_cmp).unwrap_or(f64::INFINITY);
    let end_of = |step: Step| ends.get(&step).copied().unwrap_or_else(|| estimates.of(step).earliest_end() + lag);
    let is_withdrawn = |leg: &Leg| {
        let until = workflow[leg.task.step.task].until.iter();
        !leg.task.step.undo && until.map(|&named| end_of(Step::forward(named))).any(|named_end| named_end < end(leg))
    };
    if !legs.iter().all(is_withdrawn) {
        legs.retain(|leg| !is_withdrawn(leg));
    }
}

fn audience(progress: &Progress, task: &FrontierTask) -> Audience {
    Takers::of(&progress.version.workflow, task.step, task.assignee.as_ref())
        .for_tenant(progress.tenant.map(Name::as_str))
}

/// What is left of a planned wait.
fn remaining(plan: &Plan, seconds: f64, calendar: &Calendar, now: Time) -> Estimate {
    let least = (seconds - plan.made_at.map_or(0.0, |at| calendar.between(at, now).secs_f64())).max(0.0);
    Estimate { full: least * plan.slowdown.max(1.0), least, variance: (WAIT_SPREAD * least).powi(2) }
}

/// The chance that a pool does not shed a ticket. What outranks it takes its slots first, and its equals share the rest.
/// One that `is_kept` already comes before its equals.
fn admission(plan: &Plan, progress: &Progress, work_left: f64, is_kept: bool) -> f64 {
    if progress.when_late == WhenLate::KeepPlace || !plan.is_shedding {
        return 1.0;
    }
    let (above, equal) = plan.rivals(grade(progress.value.get(), work_left));
    let (above, rivals) = if is_kept { (BETTERS_OF_KEPT * above, RIVALS_OF_KEPT * equal) } else { (above, equal) };
    // Loads come in bursts, so even an outranked ticket may find a lull.
    let noise = LOAD_SPREAD / plan.slots.max(1.0).sqrt();
    let reserved = plan.reserved_for(&progress.version.workflow.name, progress.tenant);
    ((1.0 - above + noise) / (rivals + 2.0 * noise)).max(reserved).clamp((SAFETY * noise).min(0.4), 1.0)
}

/// How many seconds `interval.min` keeps the last of an entry's runs waiting.
fn interval_wait(queue: &StepQueue, position: Position, runs: u32, now: Time) -> f64 {
    const MAX_COUNTED: usize = 1_024;
    let Some(interval) = queue.interval.min else { return 0.0 };
    let (kept, total) = (queue.tier(Tier::Kept), queue.runs(Tier::Kept));
    let ahead = kept.range(..position).take(MAX_COUNTED).map(|(_, entry)| u64::from(entry.runs));
    // Far back in the queue, it is taken to be the last.
    let ahead = if ahead.clone().count() < MAX_COUNTED { ahead.sum() } else { total };
    let opens_in = queue.opens_at(now).map_or(0.0, |at| (at - now).secs_f64());
    opens_in + interval.secs_f64() * (ahead + u64::from(runs) - 1) as f64
}
