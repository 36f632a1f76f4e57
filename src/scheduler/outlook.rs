//! What lies before and after each task of a version, by the durations that are believed now.

use std::ops::Add;

use rustc_hash::FxHashMap;

use super::Pools;
use super::record::{Estimate, Record, TaskKey};
use crate::ticket::Step;
use crate::value::{Name, Span, Time, VersionId};
use crate::workflow::{Condition, Emit, Kind, Paths, Task, TaskIndex, Version, Workflow};

/// Paths are kept until a duration has moved by this part, so that noise does not reorder equal deadlines.
const DRIFT: f64 = 0.05;
/// A pool counts as an overload ahead once it has no room for this part of a workflow's demand.
const OVERLOAD: f64 = 0.05;
const FORGET_AFTER: Span = Span::from_secs(60);
/// Forecasts look at the queues of this many of a workflow's pools in advance.
const POOLS_AHEAD: usize = u16::BITS as usize;

/// One step's place in its graph.
///
/// A *visit* is a stretch of tasks in one pool. Its work is certain to follow soon, so the pool
/// plans for all of it as soon as the first task is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub own: Estimate,
    pub is_measured: bool,
    /// The longest path after it, and the shortest that is still possible.
    pub after: Estimate,
    /// The longest path through the rest of the visit.
    pub visit_path: Estimate,
    /// Its part of the slot time that the rest of the visit takes.
    pub visit_work: Estimate,
    /// The same for later visits to the pool, with the shortest budgets.
    pub return_work: Span,
    pub earliest_start: Span,
    /// How long it can be put off without making the ticket longer. Zero for a critical task.
    pub slack: Span,
    /// Whether another pool, later on, is giving up tickets of this workflow.
    pub meets_overload: bool,
    /// The pools of later visits, as bits that index [`Outlook::pools`].
    later_pools: u16,
}

pub struct Outlook {
    positions: Vec<Position>,
    pools: Vec<Name>,
    checked_at: Time,
    uses: usize,
}

impl Outlook {
    /// A compensation stands outside the graph, with nothing after it.
    pub fn of(&self, step: Step) -> Position {
        self.positions.get(step.task.0 as usize).filter(|_| !step.undo).copied().unwrap_or_default()
    }

    pub fn later_pools(&self, positions: &[Position]) -> Vec<Name> {
        let bits = positions.iter().fold(0, |bits, position| bits | position.later_pools);
        self.pools.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, pool)| pool.clone()).collect()
    }

    fn new(workflow: &Workflow, known: &Pools, now: Time) -> Self {
        let own: Vec<_> = workflow.indexed_tasks().map(|(task, _)| duration(workflow, task, known)).collect();
        let paths = Paths::new(workflow, |task| own[task.0 as usize].0.full);
        let place = |((task, _), &(own, is_measured))| Position {
            own,
            is_measured,
            after: Estimate::exactly(paths.after(task)),
            earliest_start: paths.earliest_start(task),
            slack: paths.latest_start(task) - paths.earliest_start(task),
            ..Position::default()
        };
        let positions = workflow.indexed_tasks().zip(&own).map(place).collect();
        let mut outlook = Self { positions, pools: Vec::new(), checked_at: now, uses: 0 };
        for &task in workflow.order.iter().rev() {
            outlook.positions[task.0 as usize] = outlook.look_ahead(workflow, task);
        }
        for pool in outlook.pools.clone() {
            outlook.count_returns(workflow, &pool);
        }
        outlook
    }

    /// Lets the tasks of a pool know of all the work that their tickets will still bring to it.
    fn count_returns(&mut self, workflow: &Workflow, pool: &Name) {
        // Each task's own work in the pool, and its part of what follows.
        let mut from = vec![Span::ZERO; self.positions.len()];
        for &index in workflow.order.iter().rev() {
            let (task, position) = (&workflow[index], &mut self.positions[index.0 as usize]);
            let parts = heirs(workflow, task).map(|(next, part)| from[next.0 as usize].times(part));
            let mut work = parts.fold(Span::ZERO, Add::add);
            if runs_in(task, pool) {
                position.return_work = (work - position.visit_work.least).max(Span::ZERO);
                work = work + if task.interval.min.is_none() { position.own.least } else { Span::ZERO };
            }
            from[index.0 as usize] = work;
        }
    }

    /// Completes a task's position from those of its successors.
    fn look_ahead(&mut self, workflow: &Workflow, index: TaskIndex) -> Position {
        let task = &workflow[index];
        let mut position = self.of(Step::forward(index));
        position.after.least = self.shortest_after(workflow, task);
        for &next in &task.successors {
            let (later, successor) = (self.of(Step::forward(next)), &workflow[next]);
            position.later_pools |= later.later_pools;
            match &successor.kind {
                Kind::Engine { .. } if continues_visit(task, successor) => {
                    position.visit_path = position.visit_path.max(later.own + later.visit_path);
                }
                Kind::Engine { pool } => position.later_pools |= self.bit_of(pool),
                Kind::Signal { .. } | Kind::Sleep(_) | Kind::Call { .. } => {}
            }
        }
        for (next, part) in heirs(workflow, task).filter(|&(next, _)| continues_visit(task, &workflow[next])) {
            let later = self.of(Step::forward(next));
            position.visit_work = position.visit_work + (later.own + later.visit_work).times(part);
        }
        position
    }

    /// Every plain emit fires, but of the branches only the shortest has to.
    fn shortest_after(&self, workflow: &Workflow, task: &Task) -> Span {
        let through = |emit: &Emit| {
            workflow[emit.event].awaiter.map_or(Span::ZERO, |next| {
                let later = self.of(Step::forward(next));
                let may_not_run = workflow[next].bypass_if.is_some() || workflow[next].for_each.is_some();
                if may_not_run { later.after.least } else { later.own.least + later.after.least }
            })
        };
        let plain = task.emits.iter().filter(|emit| matches!(emit.condition, Condition::Always)).map(through).max();
        let has_otherwise = task.emits.iter().any(|emit| matches!(emit.condition, Condition::Otherwise));
        let branch = task.emits.iter().filter(|emit| has_otherwise && is_branch(&emit.condition)).map(through).min();
        plain.max(branch).unwrap_or_default()
    }

    fn bit_of(&mut self, pool: &Name) -> u16 {
        if self.pools.len() < POOLS_AHEAD && !self.pools.contains(pool) {
            self.pools.push(pool.clone());
        }
        self.pools.iter().position(|known| known == pool).map_or(0, |bit| 1 << bit)
    }

    /// Checking costs as much as the graph is large, so it waits for as many uses, or for as much time.
    fn is_due(&self, workflow: &Workflow, now: Time) -> bool {
        let size = workflow.tasks.len() + workflow.events.len();
        self.uses > 32 + 2 * size || now - self.checked_at > Span::from_micros(1_000_000 + 100 * size as i64)
    }

    fn see_overloads(&mut self, workflow: &Workflow, known: &Pools) {
        let overloaded: Vec<_> =
            (0..).zip(&self.pools).filter(|(_, pool)| known.shortfall(pool, &workflow.name) > OVERLOAD).collect();
        for (task, position) in workflow.tasks.iter().zip(&mut self.positions) {
            position.meets_overload =
                overloaded.iter().any(|&(bit, pool)| position.later_pools >> bit & 1 == 1 && !runs_in(task, pool));
        }
    }

    fn has_drifted(&self, workflow: &Workflow, known: &Pools) -> bool {
        let differ = |old: Span, new: Span| (old - new).max(new - old) > old.times(DRIFT);
        workflow.indexed_tasks().zip(&self.positions).any(|((task, _), position)| {
            let (old, (new, is_measured)) = (position.own, duration(workflow, task, known));
            differ(old.full, new.full) || differ(old.least, new.least) || is_measured != position.is_measured
        })
    }
}

/// The tasks that follow one that succeeds, each with the part of its work that is put down to this one.
/// A join is divided between the events that it awaits, so that it counts once, and branches count alike.
fn heirs<'a>(workflow: &'a Workflow, task: &'a Task) -> impl Iterator<Item = (TaskIndex, f64)> + 'a {
    let branches = task.emits.iter().filter(|emit| is_branch(&emit.condition)).count();
    task.emits.iter().filter(|emit| !matches!(emit.condition, Condition::OnError)).filter_map(move |emit| {
        let next = workflow[emit.event].awaiter?;
        let ways = workflow[next].awaits.len() * if is_branch(&emit.condition) { branches } else { 1 };
        Some((next, 1.0 / ways as f64))
    })
}

fn runs_in(task: &Task, pool: &Name) -> bool {
    matches!(&task.kind, Kind::Engine { pool: own } if own == pool)
}

fn continues_visit(task: &Task, successor: &Task) -> bool {
    matches!(task.kind, Kind::Engine { .. }) && successor.kind == task.kind && successor.interval.min.is_none()
}

fn is_branch(condition: &Condition) -> bool {
    matches!(condition, Condition::When(_) | Condition::Otherwise)
}

/// A task's time, and whether that has been measured.
fn duration(workflow: &Workflow, index: TaskIndex, known: &Pools) -> (Estimate, bool) {
    let task = &workflow[index];
    if let Kind::Sleep(span) = task.kind {
        return (Estimate::exactly(span), false);
    }
    let record = TaskKey::routed(workflow, Step::forward(index)).and_then(|(key, pool)| known.record(pool, &key));
    (Record::hold(record, task.duration), record.is_some_and(|record| record.timing.is_some()))
}

/// The outlooks of the versions in use.
#[derive(Default)]
pub struct Outlooks {
    by_version: FxHashMap<VersionId, Outlook>,
    swept_at: Time,
}

impl Outlooks {
    /// Brings the next check forward. A small graph gets it at once.
    pub fn hurry(&mut self, version: VersionId) {
        self.by_version.entry(version).and_modify(|outlook| outlook.uses += 128);
    }

    pub(super) fn of(&mut self, version: &Version, known: &Pools, now: Time) -> &Outlook {
        if now - self.swept_at > FORGET_AFTER {
            self.by_version.retain(|_, outlook| now - outlook.checked_at < FORGET_AFTER);
            self.swept_at = now;
        }
        let workflow = &version.workflow;
        let outlook = self.by_version.entry(version.id).or_insert_with(|| Outlook::new(workflow, known, now));
        outlook.uses += 1;
        if outlook.is_due(workflow, now) {
            (outlook.uses, outlook.checked_at) = (0, now);
            if outlook.has_drifted(workflow, known) {
                *outlook = Outlook::new(workflow, known, now);
            }
            outlook.see_overloads(workflow, known);
        }
        outlook
    }
}
