//! What lies before and after each task of a version, by what has been learned so far.

use std::collections::BTreeMap;
use std::ops::Add;

use super::estimate::Estimate;
use super::route::{Hours, Route};
use super::stats::{FlowStats, TaskStats};
use super::tuning::PRECISION;
use crate::calendar::Calendar;
use crate::ticket::Step;
use crate::value::{Name, Span, Time};
use crate::workflow::{Condition, Emit, Kind, Paths, Sleep, Task, TaskIndex, Workflow};

/// Forecasts look at the queues of this many of a workflow's pools in advance.
const MAX_POOLS_AHEAD: usize = u16::BITS as usize;

/// One step's place in its graph.
///
/// A *visit* is a stretch of tasks in one pool. Its work is certain to follow soon, so the pool plans for all of it as
/// soon as the first task is ready.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskPath {
    /// One run, or the whole wait of a task that needs no engine.
    pub own: Estimate,
    pub is_measured: bool,
    /// The longest path after it, which sets its deadline.
    pub longest_after: Span,
    /// The time after it, with each branch as likely as it has been.
    pub after: Estimate,
    /// The longest path through the rest of the visit, in seconds.
    pub visit_path: f64,
    /// Its part of the slot time that the rest of the visit takes.
    pub visit_work: Estimate,
    /// The slot-seconds that its ticket still needs when it is ready, in all pools.
    pub work_left: f64,
    /// Whether it comes in the middle of a visit, which an earlier task has already accounted for.
    pub continues_visit: bool,
    pub earliest_start: Span,
    /// Whether it is on a branch that is expected to be withdrawn.
    pub is_dropped: bool,
    /// How long it can be put off without making the ticket longer. Zero for a critical task.
    pub slack: Span,
    /// The signal, sleep or call after it that takes longest, and its seconds.
    pub longest_wait: Option<(TaskIndex, f64)>,
    /// The pools of later visits, as bits that index [`PathEstimates::pools`].
    later_pools: u16,
}

/// What is known of one task.
pub struct Knowledge<'a> {
    /// The one that it is likeliest to run in.
    pub pool: Option<&'a Name>,
    pub stats: Option<&'a TaskStats>,
    pub flow: Option<&'a FlowStats>,
    pub hours: Hours,
}

/// What a task's returns are expected to add.
#[derive(Clone, Copy, Default)]
struct Rework {
    time: Estimate,
    /// In slot-seconds.
    work: f64,
}

pub struct PathEstimates {
    tasks: Vec<TaskPath>,
    /// Each with the first task that begins a visit to it after another.
    pools: Vec<(Name, TaskIndex)>,
    /// After each task: the route of the longest path, and of the likeliest. Empty if all tasks are done at any hour.
    routes: Vec<[Route; 2]>,
    pub made_at: Time,
    pub uses: usize,
}

impl PathEstimates {
    pub fn new(workflow: &Workflow, known: &[Knowledge], now: Time) -> Self {
        let tasks = workflow.tasks.iter().zip(known).map(|(task, known)| known.path(task)).collect();
        let mut paths = Self { tasks, pools: Vec::new(), routes: Vec::new(), made_at: now, uses: 0 };
        let critical = Paths::new(workflow, |task| Span::from_secs_f64(paths[task].own.full));
        let rework = paths.rework(workflow, &critical, known);
        for &task in workflow.order.iter().rev() {
            let ahead = paths.look_ahead(workflow, &critical, task, known);
            paths.tasks[task.0 as usize] = TaskPath {
                after: ahead.after + rework[task.0 as usize].time,
                is_dropped: critical.is_dropped(task),
                longest_after: critical.after(task),
                earliest_start: critical.earliest_start(task),
                slack: critical.latest_start(task) - critical.earliest_start(task),
                ..ahead
            };
        }
        paths.count_work_left(workflow, known, &rework);
        if known.iter().any(|known| known.hours != Hours::default()) {
            paths.find_routes(workflow, &critical, known);
        }
        paths
    }

    /// When a task has to end for the longest path after it to be over by `due`.
    pub fn latest_end(&self, task: TaskIndex, due: Time, of_ticket: &Calendar) -> Time {
        let after = self.of(Step::forward(task)).longest_after;
        self.routes.get(task.0 as usize).map_or(due - after, |[longest, _]| longest.latest_start(after, due, of_ticket))
    }

    /// The route of a step that has so many seconds to go, and of what is likely to follow it.
    pub fn route(&self, step: Step, hours: &Hours, seconds: f64) -> Route {
        let later = self.routes.get(step.task.0 as usize).filter(|_| !step.undo).map(|[_, likeliest]| likeliest);
        later.unwrap_or(&Route::default()).after(hours, seconds, self.of(step).after.full)
    }

    fn find_routes(&mut self, workflow: &Workflow, critical: &Paths, known: &[Knowledge]) {
        let mut routes = vec![<[Route; 2]>::default(); workflow.tasks.len()];
        for &index in workflow.order.iter().rev() {
            let task = &workflow[index];
            let ways = task.emits.iter().filter_map(|emit| {
                let next = workflow[emit.event].awaiter.filter(|&next| critical.follows(workflow, index, next))?;
                Some((next, known[index.0 as usize].probability(workflow, task, emit)))
            });
            let length = |next: TaskIndex| Span::from_secs_f64(self[next].own.full) + self[next].longest_after;
            let longest = ways.clone().map(|(next, _)| next).max_by_key(|&next| length(next)).map(|next| {
                let (TaskPath { own, longest_after, .. }, at) = (self[next], next.0 as usize);
                routes[at][0].after(&known[at].hours, own.full, longest_after.secs_f64())
            });
            // A team that few tickets get to must not hold up the forecasts of all the others overnight.
            let goes_on = ways.clone().map(|(_, probability)| probability).sum::<f64>() >= 0.5;
            let rank = |&(next, probability): &(_, f64)| ((100.0 * probability.min(0.5)) as u8, length(next));
            let likeliest = ways.max_by_key(rank).filter(|_| goes_on).map(|(next, _)| {
                let (TaskPath { own, after, .. }, its) = (self[next], &known[next.0 as usize]);
                let hours = if its.runs() < 0.5 { &Hours::default() } else { &its.hours };
                let queue_time = its.stats.map_or(0.0, |stats| stats.queue_time.mean);
                routes[next.0 as usize][1].after(hours, queue_time + own.full * its.runs().min(1.0), after.full)
            });
            routes[index.0 as usize] = [longest, likeliest].map(Option::unwrap_or_default);
        }
        self.routes = routes;
    }

    /// A compensation stands outside the graph, with nothing after it.
    pub fn of(&self, step: Step) -> TaskPath {
        self.tasks.get(step.task.0 as usize).filter(|_| !step.undo).copied().unwrap_or_default()
    }

    /// Each with the work that a ticket has left when it gets there.
    pub fn later_pools(&self, steps: impl Iterator<Item = Step>) -> Vec<(Name, f64)> {
        let bits = steps.fold(0, |bits, step| bits | self.of(step).later_pools);
        let later = self.pools.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
        later.map(|(_, (pool, task))| (pool.clone(), self[*task].work_left)).collect()
    }

    /// Making them costs as much as the graph is large, so that waits for as many uses, or for as much time.
    pub fn are_stale(&self, now: Time) -> bool {
        let size = self.tasks.len();
        self.uses > 64 + 16 * size || now - self.made_at > Span::from_micros(1_000_000 + 300 * size as i64)
    }

    pub fn expire(&mut self) {
        self.uses = usize::MAX / 2;
    }

    /// Keeps the deadlines that only noise has moved, so that tickets which are due together stay in their order.
    pub fn keep_deadlines_of(&mut self, old: &Self) {
        let is_near = |(new, old): (&TaskPath, &TaskPath)| {
            (new.longest_after - old.longest_after).secs_f64().abs() <= PRECISION * old.longest_after.secs_f64()
        };
        if self.tasks.iter().zip(&old.tasks).all(is_near) {
            self.tasks.iter_mut().zip(&old.tasks).for_each(|(new, old)| new.longest_after = old.longest_after);
        }
    }

    /// Completes a task's path from those of its successors.
    fn look_ahead(&mut self, workflow: &Workflow, critical: &Paths, index: TaskIndex, known: &[Knowledge]) -> TaskPath {
        let (task, mut path) = (&workflow[index], self[index]);
        let mut branches = Vec::new();
        // Ways that run side by side mostly join again, and so share the variance of what follows them.
        let mut shared = f64::INFINITY;
        for emit in &task.emits {
            let Some(next) = workflow[emit.event].awaiter.filter(|&next| critical.follows(workflow, index, next))
            else {
                continue;
            };
            let (later, successor, runs) = (self[next], &workflow[next], known[next.0 as usize].runs());
            let probability = known[index.0 as usize].probability(workflow, task, emit);
            let queue_time = known[next.0 as usize].stats.map_or(0.0, |stats| stats.queue_time.mean);
            let way = Estimate::exactly(queue_time) + later.own.times(runs.min(1.0)) + later.after;
            if matches!(emit.condition, Condition::Always) {
                shared = shared.min(later.after.variance);
                path.after = if path.after == Estimate::default() { way } else { path.after.later(way, shared) };
            } else {
                branches.push((probability, way));
            }

            path.later_pools |= later.later_pools;
            let mut wait = None;
            let is_gated = successor.interval.min.is_some() || successor.limit.is_some();
            match known[next.0 as usize].pool {
                pool @ Some(_) if pool == known[index.0 as usize].pool && !is_gated => {
                    self.tasks[next.0 as usize].continues_visit = true;
                    path.visit_path = path.visit_path.max(later.own.full + later.visit_path);
                    // A join is divided between the events that it awaits, so that it counts once.
                    let part = probability / successor.awaits.len() as f64;
                    path.visit_work = path.visit_work + (later.own.times(runs) + later.visit_work).times(part);
                }
                Some(pool) => path.later_pools |= self.bit_of(pool, next),
                None => wait = Some((next, later.own.full)),
            }
            let waits = [wait, later.longest_wait].into_iter().flatten();
            let waits = waits.map(|(task, seconds)| (task, probability * seconds)).chain(path.longest_wait);
            path.longest_wait = waits.max_by(|(_, a), (_, b)| a.total_cmp(b));
        }
        let branch = Estimate::one_of(branches.into_iter());
        TaskPath { after: if branch.least > path.after.least { branch } else { path.after }, ..path }
    }

    /// The slot-seconds of a task in one pass.
    fn work(&self, task: TaskIndex, known: &[Knowledge]) -> f64 {
        let known = &known[task.0 as usize];
        if known.pool.is_some() { self[task].own.full * known.runs() } else { 0.0 }
    }

    /// A return repeats what lies between its target and its task, as often in a row as it has been taken.
    fn rework(&self, workflow: &Workflow, critical: &Paths, known: &[Knowledge]) -> Vec<Rework> {
        let mut rework = vec![Rework::default(); workflow.tasks.len()];
        if workflow.tasks.iter().all(|task| task.returns.is_empty()) {
            return rework;
        }
        // Up to the start of each task: the work, and the time along the longest way with its queues.
        let mut before = rework.clone();
        let through = |before: &[Rework], task: TaskIndex| {
            let queue_time = known[task.0 as usize].stats.map_or(0.0, |stats| stats.queue_time.mean);
            let Rework { time, work } = before[task.0 as usize];
            Rework { time: time + Estimate::exactly(queue_time) + self[task].own, work: work + self.work(task, known) }
        };
        for &task in &workflow.order {
            let longest = workflow[task].predecessors.iter().max_by_key(|&&earlier| critical.earliest_end(earlier));
            before[task.0 as usize] = longest.map_or_else(Rework::default, |&earlier| through(&before, earlier));
        }
        for (task, definition) in workflow.indexed_tasks() {
            let share =
                |target: TaskIndex| known[task.0 as usize].flow?.returned.get(&workflow[target].id).map(|it| it.mean);
            let targets: BTreeMap<_, _> = definition.returns.iter().map(|back| (back.target, back.at_most)).collect();
            let goes_on = 1.0 - targets.keys().filter_map(|&target| share(target)).sum::<f64>();
            let (end, Rework { time, work }) = (through(&before, task), &mut rework[task.0 as usize]);
            for (target, at_most) in targets {
                let count = (share(target).unwrap_or_default() / goes_on.max(1e-9)).min(at_most.into());
                let start = before[target.0 as usize];
                *time = *time + end.time.beyond(start.time).repeated(count);
                *work += count * (end.work - start.work).max(0.0);
            }
        }
        rework
    }

    /// Counts for each task the work of all that can start no earlier. That is exact for chains and plain forks.
    fn count_work_left(&mut self, workflow: &Workflow, known: &[Knowledge], rework: &[Rework]) {
        let work = |(task, _): (TaskIndex, _)| {
            let work = if self[task].is_dropped { 0.0 } else { self.work(task, known) + rework[task.0 as usize].work };
            (self[task].earliest_start, task, work)
        };
        let mut by_start: Vec<_> = workflow.indexed_tasks().map(work).collect();
        by_start.sort_unstable_by_key(|&(start, ..)| start);
        let mut total = 0.0;
        for together in by_start.chunk_by(|(a, ..), (b, ..)| a == b).rev() {
            total = together.iter().map(|&(.., work)| work).fold(total, Add::add);
            together.iter().for_each(|&(_, task, _)| self.tasks[task.0 as usize].work_left = total);
        }
    }

    fn bit_of(&mut self, pool: &Name, task: TaskIndex) -> u16 {
        let bit = self.pools.iter().position(|(known, _)| known == pool).unwrap_or(self.pools.len());
        match self.pools.get_mut(bit) {
            Some((_, first)) => *first = task,
            None if bit < MAX_POOLS_AHEAD => self.pools.push((pool.clone(), task)),
            None => return 0,
        }
        1 << bit
    }
}

impl TaskPath {
    /// In seconds from the start of its ticket, if nothing waits.
    pub fn earliest_end(&self) -> f64 {
        self.earliest_start.secs_f64() + self.own.full
    }
}

impl std::ops::Index<TaskIndex> for PathEstimates {
    type Output = TaskPath;

    fn index(&self, task: TaskIndex) -> &TaskPath {
        &self.tasks[task.0 as usize]
    }
}

impl Knowledge<'_> {
    fn path(&self, task: &Task) -> TaskPath {
        let own = match task.kind {
            Kind::Sleep(Sleep::For(span) | Sleep::Open { span, .. }) => Some(Estimate::exactly(span.secs_f64())),
            // The one takes none of the ticket's time, and the other runs beside whatever does.
            Kind::Signal { stop_clock: true, .. } | Kind::Sleep(Sleep::Sla(_)) => Some(Estimate::default()),
            Kind::Signal { .. } | Kind::Sleep(_) | Kind::Call { .. } => self.flow.and_then(|flow| flow.wait.estimate()),
            Kind::Engine { .. } => None,
        };
        TaskPath {
            own: own.unwrap_or_else(|| TaskStats::service_time(self.stats, task.duration)),
            is_measured: self.stats.is_some_and(TaskStats::is_measured),
            ..TaskPath::default()
        }
    }

    fn runs(&self) -> f64 {
        self.flow.map_or(1.0, |flow| flow.runs.mean)
    }

    /// Until they have been seen, a task's branches are equally likely and it does not fail.
    fn probability(&self, workflow: &Workflow, task: &Task, emit: &Emit) -> f64 {
        let is_branch = |emit: &&Emit| matches!(emit.condition, Condition::When(_) | Condition::Otherwise);
        match (&emit.condition, self.flow.and_then(|flow| flow.fired.get(&workflow[emit.event].id))) {
            (Condition::Always, _) => 1.0,
            (_, Some(fired)) => fired.mean,
            (Condition::OnError, None) => 0.0,
            (Condition::When(_) | Condition::Otherwise, None) => {
                1.0 / task.emits.iter().take(64).filter(is_branch).count().max(1) as f64
            }
        }
    }
}
