//! What has been learned about each task, over all versions of its workflow.

use std::collections::BTreeMap;
use std::ops::Add;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::ticket::{Ending, Open, Step};
use crate::value::{Name, Span, Time};
use crate::workflow::{Bounds, Workflow};

/// About how many attempts an average remembers: over all engines, and on one.
const MEMORY: u32 = 32;
const ENGINE_MEMORY: u32 = 6;
/// Keeps the relation between budget and time invertible for engines that ignore budgets.
const LEAST_OBEDIENCE: f64 = 0.02;

pub type Records = FxHashMap<TaskKey, Record>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    pub workflow: Name,
    pub task: Name,
}

impl TaskKey {
    /// The key and the pool of a step that an engine runs.
    pub fn routed(workflow: &Workflow, step: Step) -> Option<(Self, &Name)> {
        let (task, pool) = step.route(workflow)?;
        Some((Self { workflow: workflow.name.clone(), task: task.clone() }, pool))
    }
}

/// A time with full budgets, and the least that it can be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    pub full: Span,
    pub least: Span,
}

impl Estimate {
    pub fn exactly(span: Span) -> Self {
        Self { full: span, least: span }
    }

    pub fn declared(duration: Option<Bounds>) -> Self {
        duration.map_or_else(Self::default, |bounds| Self { full: bounds.max, least: bounds.min })
    }

    pub fn times(self, factor: f64) -> Self {
        Self { full: self.full.times(factor), least: self.least.times(factor) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { full: self.full.max(other.full), least: self.least.max(other.least) }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { full: self.full + other.full, least: self.least + other.least }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub timing: Option<Timing>,
    pub engines: BTreeMap<Name, OnEngine>,
    pub last_dispatch: Option<Time>,
    pub dispatches: u64,
    /// As declared by the version that was last queued.
    pub duration_ms: Option<(i64, i64)>,
    pub elasticity: f64,
    pub is_rate_limited: bool,
}

impl Record {
    /// How long the task holds a slot.
    pub fn hold(record: Option<&Self>, duration: Option<Bounds>) -> Estimate {
        match (record.and_then(|record| record.timing), duration) {
            (None, _) => Estimate::declared(duration),
            (Some(timing), None) => Estimate::exactly(Span::from_secs_f64(timing.hold)),
            (Some(timing), Some(bounds)) => Estimate { full: timing.at(bounds.max), least: timing.at(bounds.min) },
        }
    }

    /// Whether what is believed of its time is only declared, or has not been put to the test for long.
    pub fn is_doubtful(record: Option<&Self>, now: Time) -> bool {
        record.and_then(|record| Some((record.timing?, record.last_dispatch))).is_none_or(|(timing, last_dispatch)| {
            timing.is_old(now) && last_dispatch.is_none_or(|last| now - last > timing.holds_for())
        })
    }

    /// The budget under which the task takes this `part` of its full time.
    pub fn budget_for(record: Option<&Self>, bounds: Bounds, part: f64) -> Span {
        let obedience = record.and_then(|record| record.timing).map_or(1.0, |timing| timing.obedience);
        bounds.max.times(part.powf(obedience.recip())).max(bounds.min).min(bounds.max)
    }

    pub fn learn(&mut self, attempt: &Open, ending: Ending, now: Time) {
        let held = (now - attempt.started_at).max(Span::from_micros(1)).secs_f64();
        let budget = attempt.budget_ms.map(|millis| seconds_of(Span::from_millis(millis)));
        let on_engine = self.engines.entry(attempt.engine.clone()).or_default();
        match ending {
            Ending::Succeeded => {
                let timing = self.timing.get_or_insert_default();
                timing.learn(held, budget, now);
                // Engines are compared at the full budget, whatever each happened to be given.
                let full = self.duration_ms.map(|(_, max)| seconds_of(Span::from_millis(max)));
                on_engine.succeeded(held * timing.growth(budget, full));
            }
            Ending::Failed | Ending::Rejected | Ending::Busy { .. } | Ending::Unreachable => on_engine.failed(),
            Ending::Lost => {}
        }
    }
}

/// Engines are told whole milliseconds, so a smaller budget means nothing to them.
fn seconds_of(budget: Span) -> f64 {
    budget.secs_f64().max(1e-3)
}

/// How long a task holds its slot, modelled as `hold × (budget given / budget) ^ obedience`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// The recent means, in seconds.
    hold: f64,
    budget: Option<f64>,
    /// 1 if engines take the time that they are given, and near 0 if they ignore it.
    obedience: f64,
    /// The weight of what `obedience` rests on. Only attempts with unusual budgets add to it.
    evidence: f64,
    samples: u32,
    measured_at: Time,
}

impl Default for Timing {
    fn default() -> Self {
        Self { hold: 0.0, budget: None, obedience: 1.0, evidence: 0.1, samples: 0, measured_at: Time::default() }
    }
}

impl Timing {
    const MOST_EVIDENCE: f64 = 3.0;

    fn at(&self, budget: Span) -> Span {
        Span::from_secs_f64(self.hold * self.growth(self.budget, Some(seconds_of(budget))))
    }

    fn growth(&self, from_budget: Option<f64>, to_budget: Option<f64>) -> f64 {
        from_budget.zip(to_budget).map_or(1.0, |(from, to)| (to / from).powf(self.obedience))
    }

    fn holds_for(&self) -> Span {
        Span::from_secs_f64(16.0 * self.hold)
    }

    fn is_old(&self, now: Time) -> bool {
        now - self.measured_at > self.holds_for()
    }

    fn learn(&mut self, held: f64, budget: Option<f64>, now: Time) {
        // A task that was slow may have been given few slots since, so good news has to count at once.
        if self.is_old(now) && 2.0 * held < self.hold * self.growth(self.budget, budget) {
            self.samples = 0;
        }
        self.measured_at = now;
        if let Some((given, usual)) = budget.zip(self.budget).filter(|(given, usual)| given != usual) {
            // One step of recursive least squares, on logarithms.
            let (cause, effect) = ((given / usual).ln(), (held / self.hold).ln());
            let evidence = self.evidence + cause * cause;
            self.obedience += cause * (effect - self.obedience * cause) / evidence;
            self.obedience = self.obedience.clamp(LEAST_OBEDIENCE, 1.0);
            self.evidence = evidence.min(Self::MOST_EVIDENCE);
        }
        self.samples = (self.samples + 1).min(MEMORY);
        let blend = |mean: f64, sample: f64| mean + (sample - mean) / f64::from(self.samples);
        self.hold = blend(self.hold, held);
        self.budget = budget.map(|given| blend(self.budget.unwrap_or(given), given));
    }
}

/// How one task fares on one engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OnEngine {
    /// Execution plus transfer time in seconds, over successful attempts.
    pub time: Option<f64>,
    /// The recent part of its attempts that did not succeed.
    failures: f64,
    samples: u32,
    /// The task's count of dispatches when it last went here.
    pub last_tried: u64,
}

impl OnEngine {
    /// What placement minimises. An engine that has only ever failed is the worst of all, however quickly it did.
    pub fn cost(&self) -> f64 {
        self.time.map_or(f64::INFINITY, |time| time / (1.0 - self.failures).powi(4))
    }

    /// Whether it is time to measure it again. That is soon while little is known, and under 1% of dispatches later.
    pub fn is_stale(&self, dispatches: u64) -> bool {
        dispatches.saturating_sub(self.last_tried) >= 2 << (2 * self.samples.clamp(1, 3))
    }

    fn succeeded(&mut self, held: f64) {
        let weight = self.count();
        self.failures -= self.failures * weight;
        // One stall on the way must not cost a fast engine its place.
        self.time = Some(self.time.map_or(held, |time| time + (held.min(4.0 * time) - time) * weight));
    }

    fn failed(&mut self) {
        self.failures += (1.0 - self.failures) * self.count();
    }

    /// Counts an attempt, and returns its weight.
    fn count(&mut self) -> f64 {
        self.samples = (self.samples + 1).min(ENGINE_MEMORY);
        f64::from(self.samples).recip()
    }
}
