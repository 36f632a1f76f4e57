//! What has been learned about each task, over all versions of its workflow.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::tuning::*;
use crate::ticket::{Ending, Exit, Open, Phase, Step, TaskState};
use crate::value::{Name, Span, Time};
use crate::workflow::{Bounds, Condition, Kind, Sleep, Task, Workflow};

pub type StatsByTask = FxHashMap<TaskKey, TaskStats>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    pub workflow: Name,
    pub task: Name,
}

impl TaskKey {
    /// Under the name that it is dispatched with, or else under its task's id.
    pub fn of(workflow: &Workflow, step: Step) -> Self {
        let task = step.route(workflow).map_or(&workflow[step.task].id, |(name, _)| name);
        Self { workflow: workflow.name.clone(), task: task.clone() }
    }
}

/// A moving mean and variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
    pub samples: f64,
}

impl Moments {
    /// Returns the weight that the sample got.
    pub fn add(&mut self, sample: f64) -> f64 {
        let memory = self.variance / (PRECISION * self.mean).powi(2).max(f64::MIN_POSITIVE);
        self.samples = (self.samples + 1.0).min(memory.clamp(MIN_MEMORY, FEW_TASKS * MIN_MEMORY));
        let (error, weight) = (sample - self.mean, self.samples.recip());
        self.mean += weight * error;
        self.variance = (1.0 - weight) * (self.variance + weight * error * error);
        weight
    }

    /// None before the first sample.
    pub fn estimate(&self) -> Option<Estimate> {
        (self.samples > 0.0).then_some(Estimate { variance: self.variance, ..Estimate::exactly(self.mean) })
    }
}

/// Of a task that an engine runs. Its pool's owner keeps them, and they outlive it in its reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskStats {
    /// The seconds for which a successful attempt holds its slot, at the usual budget.
    time: Moments,
    measured_at: Time,
    /// The same for a failed attempt, and the share of attempts that fail and are tried again.
    failed_time: Moments,
    failures: Moments,
    /// The seconds that it waits for a slot, counting no more than one service time of each wait.
    pub queue_time: Moments,
    budget_effect: BudgetEffect,
    pub engines: BTreeMap<Name, EngineStats>,
    pub last_dispatch: Option<Time>,
    pub dispatches: u64,
    /// As declared by the version that was last queued.
    pub duration_ms: Option<(i64, i64)>,
    pub elasticity: f64,
    pub is_rate_limited: bool,
}

impl TaskStats {
    /// How long one run holds a slot, with its retries. It is the declared `duration` until an attempt has succeeded.
    pub fn service_time(stats: Option<&Self>, duration: Option<Bounds>) -> Estimate {
        let Some(stats) = stats.filter(|stats| stats.is_measured()) else {
            let declared =
                |bounds: Bounds| Estimate { least: bounds.min.secs_f64(), ..Estimate::exactly(bounds.max.secs_f64()) };
            return duration.map(declared).unwrap_or_default();
        };
        let full = stats.budget_effect.growth_to(duration.map(|bounds| bounds.max));
        let least = stats.budget_effect.growth_to(duration.map(|bounds| bounds.min));
        let (time, failed) = (stats.time, stats.failed_time);
        // The failures before a success have a geometric distribution.
        let retries = stats.failures.mean / (1.0 - stats.failures.mean).max(FEW_TASKS.recip());
        let variance = time.variance + retries * (failed.variance + (1.0 + retries) * failed.mean.powi(2));
        let mean = time.mean + retries * failed.mean;
        Estimate { full: mean * full, least: mean * least, variance: variance * least * least }
    }

    pub fn is_measured(&self) -> bool {
        self.time.samples > 0.0
    }

    /// Whether its time has been put to the test lately. No ticket is given up on any other, since a task that never
    /// ran again could never disprove it.
    pub fn is_trusted(&self, now: Time) -> bool {
        self.is_measured() && self.is_recent(self.last_dispatch.unwrap_or_default().max(self.measured_at), now)
    }

    fn is_recent(&self, at: Time, now: Time) -> bool {
        (now - at).secs_f64() <= FEW_TASKS * self.time.mean
    }

    /// The budget under which the task takes this `part` of its full time.
    pub fn budget_for(&self, bounds: Bounds, part: f64) -> Span {
        bounds.max.times(part.powf(self.budget_effect.sensitivity.recip())).max(bounds.min).min(bounds.max)
    }

    /// A failure `is_typical` unless its engine is in an outage, which says nothing about the task.
    pub fn learn(&mut self, attempt: &Open, ending: Ending, is_typical: bool, now: Time) {
        let seconds = (now - attempt.started_at).max(Span::from_micros(1)).secs_f64();
        let budget = attempt.budget_ms.map(Span::from_millis);
        if ending == Ending::Succeeded {
            self.learn_time(seconds, budget, now);
            self.failures.add(0.0);
        } else if ending == Ending::Failed && is_typical {
            self.failed_time.add(seconds);
            self.failures.add(1.0);
        }
        // Engines are compared at the full budget, whatever each happened to be given.
        let full = self.budget_effect.growth_to(self.duration_ms.map(|(_, max)| Span::from_millis(max)));
        let on_engine = self.engines.entry(attempt.engine.clone()).or_default();
        on_engine.learn(ending, seconds * full / self.budget_effect.growth_to(budget));
    }

    fn learn_time(&mut self, seconds: f64, budget: Option<Span>, now: Time) {
        // A task that was slow may have been given few slots since, so good news has to count at once.
        let expected = self.time.mean * self.budget_effect.growth_to(budget);
        let is_surprising = 2.0 * seconds < expected && (expected - seconds).powi(2) > 4.0 * self.time.variance;
        if is_surprising && !self.is_recent(self.measured_at, now) {
            self.time = Moments::default();
        }
        self.measured_at = now;
        self.budget_effect.learn(budget, seconds / self.time.mean.max(f64::MIN_POSITIVE), self.is_measured());
        let weight = self.time.add(seconds);
        let usual = &mut self.budget_effect.usual;
        *usual = budget.map(seconds_of).map(|given| usual.map_or(given, |usual| usual + weight * (given - usual)));
    }
}

/// Engines are told whole milliseconds, so a smaller budget means nothing to them.
fn seconds_of(budget: Span) -> f64 {
    budget.secs_f64().max(1e-3)
}

/// A task's time is modelled as its mean times `(budget / usual) ^ sensitivity`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct BudgetEffect {
    /// The recent mean budget, in seconds.
    usual: Option<f64>,
    /// 1 if engines take the time that they are given, and near 0 if they ignore it.
    sensitivity: f64,
    /// The weight of what `sensitivity` rests on. Only attempts with unusual budgets add to it.
    evidence: f64,
}

impl Default for BudgetEffect {
    fn default() -> Self {
        Self { usual: None, sensitivity: 1.0, evidence: MAX_EVIDENCE / MIN_MEMORY }
    }
}

impl BudgetEffect {
    fn growth_to(&self, budget: Option<Span>) -> f64 {
        self.usual.zip(budget).map_or(1.0, |(usual, budget)| (seconds_of(budget) / usual).powf(self.sensitivity))
    }

    /// One step of recursive least squares, on logarithms.
    fn learn(&mut self, budget: Option<Span>, growth: f64, has_mean: bool) {
        let Some((usual, given)) = self.usual.zip(budget).filter(|_| has_mean) else { return };
        let cause = (seconds_of(given) / usual).ln();
        let evidence = self.evidence + cause * cause;
        let correction = cause * (growth.ln() - self.sensitivity * cause) / evidence;
        self.sensitivity = (self.sensitivity + correction).clamp(MIN_SENSITIVITY, 1.0);
        self.evidence = evidence.min(MAX_EVIDENCE);
    }
}

/// How one task fares on one engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineStats {
    /// Execution plus transfer time in seconds, over successful attempts.
    pub time: Option<f64>,
    /// The recent part of its attempts that did not succeed.
    failures: f64,
    samples: u32,
    /// The task's count of dispatches when it last went here.
    pub last_tried: u64,
}

impl EngineStats {
    /// What placement minimises. An engine that has only ever failed is the worst of all, however quickly it did.
    pub fn cost(&self) -> f64 {
        self.time.map_or(f64::INFINITY, |time| time / (1.0 - self.failures).powi(4))
    }

    /// Whether it is time to measure it again. That is soon while little is known, and under 1% of dispatches later.
    pub fn is_stale(&self, dispatches: u64) -> bool {
        dispatches.saturating_sub(self.last_tried) >= 2 << (2 * self.samples.clamp(1, 3))
    }

    fn learn(&mut self, ending: Ending, seconds: f64) {
        if ending == Ending::Lost {
            return;
        }
        self.samples = (self.samples + 1).min(ENGINE_MEMORY);
        let (weight, has_failed) = (f64::from(self.samples).recip(), ending != Ending::Succeeded);
        self.failures += weight * (f64::from(u8::from(has_failed)) - self.failures);
        if !has_failed {
            // One stall on the way must not cost a fast engine its place.
            self.time = Some(self.time.map_or(seconds, |time| time + weight * (seconds.min(4.0 * time) - time)));
        }
    }
}

/// What only tickets see of a task. Each replica learns it from the tickets that it moves.
#[derive(Debug, Default)]
pub struct FlowStats {
    /// The seconds that a signal, a call or a sleep until a time took.
    pub wait: Moments,
    /// Its items, or 0 when it was bypassed.
    pub runs: Moments,
    /// How often each of its conditional events fired.
    pub fired: BTreeMap<Name, Moments>,
    /// How often it went back to each task.
    pub returned: BTreeMap<Name, Moments>,
    /// How often it chose each pool.
    pub chose: BTreeMap<Name, Moments>,
}

impl FlowStats {
    /// Whether a task has anything to teach.
    pub fn applies_to(task: &Task) -> bool {
        is_measured_wait(task)
            || task.emits.iter().any(|emit| !matches!(emit.condition, Condition::Always))
            || !task.returns.is_empty()
            || task.bypass_if.is_some()
            || task.for_each.is_some()
            || task.pool_choice.is_some()
    }

    /// Learns from a task that has settled or gone back.
    pub fn learn(&mut self, workflow: &Workflow, task: &Task, state: &TaskState) {
        let count = |shares: &mut BTreeMap<Name, Moments>, name: &Name, holds: bool| {
            shares.entry(name.clone()).or_default().add(u8::from(holds).into());
        };
        let runs = if state.phase == Phase::Bypassed { 0 } else { state.items.unwrap_or(1) };
        self.runs.add(runs.into());
        if let Some((ready_at, finished_at)) = state.ready_at.zip(state.finished_at)
            && is_measured_wait(task)
            && runs > 0
        {
            self.wait.add((finished_at - ready_at).secs_f64());
        }
        for pool in task.pools().iter().filter(|_| state.pool.is_some()) {
            count(&mut self.chose, pool, state.pool.as_ref() == Some(pool));
        }
        let Some(exit) = &state.exit else { return };
        let went_to =
            if let Exit::Returned(position) = exit { Some(task.returns[*position as usize].target) } else { None };
        for target in task.returns.iter().map(|back| back.target).collect::<BTreeSet<_>>() {
            count(&mut self.returned, &workflow[target].id, went_to == Some(target));
        }
        for ((event, fired), emit) in exit.events(task).zip(&task.emits).filter(|_| went_to.is_none()) {
            if !matches!(emit.condition, Condition::Always) {
                count(&mut self.fired, &workflow[event].id, fired);
            }
        }
    }

    /// The pool that a task is likeliest to run in.
    pub fn usual_pool<'a>(stats: Option<&Self>, task: &'a Task) -> Option<&'a Name> {
        let share = |pool: &Name| stats.and_then(|stats| stats.chose.get(pool)).map_or(0.0, |share| share.mean);
        task.pools().iter().rev().max_by(|a, b| share(a).total_cmp(&share(b)))
    }
}

fn is_measured_wait(task: &Task) -> bool {
    matches!(task.kind, Kind::Signal { stop_clock: false, .. } | Kind::Call { .. } | Kind::Sleep(Sleep::Until(_)))
}
