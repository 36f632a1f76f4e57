//! The simulated engines and workers: how long they take, and how busy they have been.

use std::collections::BTreeMap;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::file::{EngineChange, EngineModel};
use super::judge::Usage;
use super::outcome::{PoolOutcome, ratio};
use super::scenario::{Behaviour, Scenario};
use crate::calendar::Calendar;
use crate::scheduler::EngineSpec;
use crate::value::{Name, Span, Time};

/// Times count from the start of the run.
pub struct Fleet {
    engines: Vec<EngineModel>,
    /// Each engine's place in `engines`, and its pool's in `pools`.
    places: FxHashMap<Name, (usize, usize)>,
    pools: Vec<Gauge>,
    tasks: u64,
    /// The sum of the budgets as shares of the full one, and their number.
    budgets: (f64, f64),
}

#[derive(Default)]
struct Gauge {
    name: Name,
    /// Only its open hours count.
    calendar: Calendar,
    start: Time,
    slots: u64,
    open: u32,
    peak: u32,
    /// In slot-seconds, up to `at`.
    used: f64,
    offered: f64,
    at: Span,
}

impl Gauge {
    fn advance(&mut self, now: Span) {
        let seconds = self.calendar.between(self.start + self.at, self.start + now).secs_f64().max(0.0);
        self.used += f64::from(self.open) * seconds;
        self.offered += self.slots.max(self.open.into()) as f64 * seconds;
        self.at = self.at.max(now);
    }
}

impl Fleet {
    /// Each pool's `slots` are dealt to its engines in the proportions that the scenario gives them.
    pub fn new(scenario: &Scenario, slots: &[(Name, u32)], start: Span) -> Self {
        let mut engines = scenario.engines.clone();
        let mut places = FxHashMap::default();
        for (pool, ((name, written), &(_, wanted))) in scenario.pools().into_iter().zip(slots).enumerate() {
            let scaled = |slots: u64| (slots * u64::from(wanted)).div_ceil(written.max(1).into()) as u32;
            let mut before = 0;
            for (index, engine) in engines.iter_mut().enumerate().filter(|(_, engine)| engine.pool == name) {
                let most = u64::from(engine.most_slots());
                let dealt = u64::from(scaled(before + most) - scaled(before));
                let resize = |slots: &mut u32| *slots = (u64::from(*slots) * dealt).div_ceil(most.max(1)) as u32;
                engine.changes.iter_mut().filter_map(|change| change.slots.as_mut()).for_each(resize);
                resize(&mut engine.slots);
                before += most;
                places.insert(engine.name.clone(), (index, pool));
            }
        }
        let pools = slots.iter().map(|(name, _)| Gauge {
            name: name.clone(),
            calendar: scenario.hours.of_pool(name).clone(),
            start: scenario.start,
            at: start,
            ..Gauge::default()
        });
        let mut fleet = Self { engines, places, pools: pools.collect(), tasks: 0, budgets: (0.0, 0.0) };
        fleet.count_slots(start);
        fleet
    }

    /// Every change of an engine, with the engine's index.
    pub fn changes(&self) -> BTreeMap<(Span, usize, usize), EngineChange> {
        let of = |(index, engine): (usize, &EngineModel)| {
            let numbered = engine.changes.iter().enumerate();
            numbered.map(|(number, change)| ((change.at, index, number), *change)).collect::<Vec<_>>()
        };
        self.engines.iter().enumerate().flat_map(of).collect()
    }

    pub fn change(&mut self, engine: usize, change: EngineChange, now: Span) {
        let engine = &mut self.engines[engine];
        engine.slots = change.slots.unwrap_or(engine.slots);
        engine.slowdown = change.slowdown.unwrap_or(engine.slowdown);
        self.count_slots(now);
    }

    pub fn engines(&self) -> &[EngineModel] {
        &self.engines
    }

    pub fn specs(&self) -> Vec<EngineSpec> {
        let spec = |engine: &EngineModel| EngineSpec {
            name: engine.name.clone(),
            pool: engine.pool.clone(),
            url: engine.name.clone(),
            slots: engine.slots,
            draining: engine.slots == 0,
        };
        self.engines.iter().filter(|engine| !engine.is_worker).map(spec).collect()
    }

    pub fn index_of(&self, name: &str) -> usize {
        self.places[name].0
    }

    /// Takes a slot. Returns the index of its pool, and how long the task takes.
    pub fn start(
        &mut self,
        engine: &str,
        task: &Behaviour,
        budget_ms: Option<i64>,
        now: Span,
        rng: &mut Rng,
    ) -> Option<(usize, Span)> {
        let (engine, pool) = self.places.get(engine).map(|&(engine, pool)| (&self.engines[engine], pool))?;
        let gauge = &mut self.pools[pool];
        gauge.advance(now);
        gauge.open += 1;
        gauge.peak = gauge.peak.max(gauge.open);
        self.tasks += 1;
        let budget = budget_ms.zip(task.full_budget_ms).and_then(|(given, full)| ratio(given as f64, full as f64));
        self.budgets = budget.map_or(self.budgets, |budget| (self.budgets.0 + budget, self.budgets.1 + 1.0));
        let hurry = budget.filter(|_| engine.honours_budgets).unwrap_or(1.0);
        Some((pool, task.draw(engine.jitter, rng).times(hurry * engine.slowdown)))
    }

    /// When work that takes so long is over. What is in hand at closing time is finished after the next opening.
    pub fn time_when_done(&self, pool: usize, takes: Span, now: Span) -> Span {
        let Gauge { calendar, start, .. } = &self.pools[pool];
        calendar.after(*start + now, takes) - *start
    }

    pub fn end(&mut self, pool: usize, now: Span) {
        self.pools[pool].advance(now);
        self.pools[pool].open -= 1;
    }

    pub fn usage(mut self, ended: Span) -> Usage {
        self.pools.iter_mut().for_each(|gauge| gauge.advance(ended));
        let (used, offered) =
            self.pools.iter().fold((0.0, 0.0), |sums, pool| (sums.0 + pool.used, sums.1 + pool.offered));
        let outcome = |gauge: Gauge| PoolOutcome {
            utilisation: ratio(gauge.used, gauge.offered).unwrap_or_default(),
            name: gauge.name,
            peak: gauge.peak,
        };
        Usage {
            tasks: self.tasks,
            mean_budget: ratio(self.budgets.0, self.budgets.1),
            utilisation: ratio(used, offered).unwrap_or_default(),
            pools: self.pools.into_iter().map(outcome).collect(),
        }
    }

    fn count_slots(&mut self, now: Span) {
        for gauge in &mut self.pools {
            gauge.advance(now);
            let engines = self.engines.iter().filter(|engine| engine.pool == gauge.name);
            gauge.slots = engines.map(|engine| u64::from(engine.slots)).sum();
        }
    }
}
