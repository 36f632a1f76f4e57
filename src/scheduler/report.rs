//! Makes the views and reports of pools, and takes in those of other replicas.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::engines::{Engine, Engines};
use super::listing::keep_first;
use super::plan::Plan;
use super::pool::Pool;
use super::state::Scheduler;
use super::stats::{TaskKey, TaskStats};
use super::step_queue::Tension;
use super::view::*;
use crate::value::{Rfc3339, Scope, Time};

/// A report holds this many tasks: those with a rate limit, then those dispatched last.
const REPORTED_TASKS: usize = 512;
/// It holds this many times of tasks on engines, in the same order.
const REPORTED_TIMES: usize = 4_096;
const SHOWN_ENTRIES: usize = 20;

impl Scheduler {
    /// The account of an owned pool.
    pub fn report(&mut self, pool: &str, now: Time) -> Option<PoolReport> {
        let pool = self.owned.get_mut(pool)?;
        pool.rebalance_for_report(&self.engines, now);
        let stats = pool.foremost_stats();
        let shows_load = !pool.is_idle();
        let asked = self.engines.of(&pool.name).filter(|engine| engine.state.retry_after > now);
        let mut times_left = REPORTED_TIMES;
        let abridge = |&(task, stats): &(&TaskKey, &TaskStats)| {
            let mut stats = stats.clone();
            match times_left.checked_sub(stats.engines.len()) {
                Some(left) => times_left = left,
                None => stats.engines.clear(),
            }
            (task.clone(), stats)
        };
        Some(PoolReport {
            view: pool.view(&stats, shows_load, &self.engines, now),
            stats: stats.iter().map(abridge).collect(),
            retry_after: asked.map(|engine| (engine.spec.name.clone(), engine.state.retry_after)).collect(),
            plan: if shows_load { pool.balance.plan.abridged() } else { Plan::default() },
            outages: pool.outages.report(),
        })
    }

    /// Takes note of a pool that is owned elsewhere.
    pub fn hear(&mut self, report: PoolReport) {
        let PoolReport { mut view, stats, plan, outages, .. } = report;
        view.absent = outages.absent;
        if !self.owns(&view.name) {
            let (stats, needs_no_engine) = (stats.into_iter().collect(), outages.needs_no_engine);
            self.remote.insert(view.name.clone(), RemotePool { view, stats, plan, needs_no_engine });
        }
    }

    /// Any pool: owned, heard of or unknown.
    pub fn pool(&mut self, name: &str, now: Time) -> PoolView {
        if let Some(pool) = self.owned.get_mut(name) {
            pool.rebalance_for_report(&self.engines, now);
            let view = pool.view(&pool.foremost_stats(), true, &self.engines, now);
            return PoolView { absent: pool.outages.report().absent, ..view };
        }
        // Which engines there are is known here, and sooner than from a report.
        let (staffed, worker_slots) = (self.staffed.get(name).copied().unwrap_or_default(), self.worker_slots(name));
        let reported = self.remote.get(name);
        let needs_engine = worker_slots == 0 && reported.is_none_or(|remote| !remote.needs_no_engine);
        let down_since =
            reported.and_then(|remote| remote.down_since(&self.engines)).filter(|_| needs_engine).map(Rfc3339);
        let down = down_since.is_some() || (needs_engine && self.engines.usable(name).next().is_none());
        let remote = self.remote.get(name).map(|remote| remote.view.clone()).unwrap_or_default();
        let known: FxHashMap<_, _> = remote.engines.iter().map(|view| (&view.name, view)).collect();
        let show = |engine: &Engine| match known.get(&engine.spec.name) {
            Some(&view) => EngineView { slots: engine.spec.slots, ..view.clone() },
            None => engine_view(engine, &[], now),
        };
        let engines = self.engines.of(name).map(show).collect();
        PoolView {
            name: name.into(),
            slots: slots(&self.engines, name) + worker_slots,
            staffed,
            down,
            down_since,
            engines,
            ..remote
        }
    }
}

impl Pool {
    /// What people and other replicas are told is recent, however long the tasks are.
    fn rebalance_for_report(&mut self, engines: &Engines, now: Time) {
        if self.balance.is_older_than(1.0, now) {
            self.balance.expire();
        }
        self.rebalance_if_due(engines, now);
    }

    fn foremost_stats(&self) -> Vec<(&TaskKey, &TaskStats)> {
        let mut stats: Vec<_> = self.stats.iter().collect();
        keep_first(&mut stats, REPORTED_TASKS, |&(task, stats)| {
            (Reverse((stats.is_rate_limited, stats.last_dispatch)), task)
        });
        stats
    }

    fn view(&self, stats: &[(&TaskKey, &TaskStats)], shows_load: bool, engines: &Engines, now: Time) -> PoolView {
        let mut tensions = FxHashMap::<_, Vec<_>>::default();
        for queue in self.queue.steps.values().filter(|_| shows_load) {
            tensions.entry(&queue.task).or_default().push(queue.tension);
        }
        let spring = |&(task, stats)| spring_view(task, stats, tensions.get(task).map_or(&[], Vec::as_slice));
        let mut springs: Vec<_> = stats.iter().map(spring).collect();
        springs.sort_by(|a, b| (&a.workflow, &a.task).cmp(&(&b.workflow, &b.task)));
        let down_since = self.down_since(engines, now).map(Rfc3339);
        PoolView {
            name: self.name.clone(),
            slots: slots(engines, &self.name) + self.workers.capacity(),
            worker_slots: self.workers.slots(),
            staffed: self.workers.staffed,
            slots_needed: if self.is_idle() { 0 } else { self.balance.slots_needed.ceil().max(1.0) as u64 },
            running: self.open_attempts().len() as u64,
            ready: self.queue.runs(),
            overloaded: shows_load && self.balance.is_overloaded,
            down: down_since.is_some(),
            down_since,
            held_up: None,
            calendar: None,
            springs,
            engines: engines.of(&self.name).map(|engine| engine_view(engine, stats, now)).collect(),
            queue: self.entries(None, &Scope::default(), None).take(SHOWN_ENTRIES).map(|(_, entry)| entry).collect(),
            absent: Vec::new(),
        }
    }
}

fn slots(engines: &Engines, pool: &str) -> u64 {
    engines.usable(pool).map(|engine| u64::from(engine.spec.slots)).sum()
}

fn rounded(figure: f64) -> f64 {
    // Adding zero turns the -0.0 of an empty sum into 0.0.
    (figure * 1e3).round() / 1e3 + 0.0
}

/// Joins the step queues of all versions of one task.
fn spring_view(task: &TaskKey, stats: &TaskStats, queues: &[Tension]) -> SpringView {
    let busiest = queues.iter().max_by(|a, b| a.demand.total_cmp(&b.demand));
    let load = rounded(queues.iter().map(|queue| queue.load).sum());
    let (min_ms, max_ms) = stats.duration_ms.unzip();
    SpringView {
        workflow: task.workflow.clone(),
        task: task.task.clone(),
        demand: rounded(queues.iter().map(|queue| queue.demand).sum()),
        load,
        elasticity: stats.elasticity,
        budget_ms: busiest.and_then(|queue| queue.budget).map(|budget| budget.millis()).or(max_ms),
        interval_ms: busiest.filter(|_| load > 0.0).map(|queue| rounded(1e3 * queue.service_time / load)),
        min_ms,
        max_ms,
    }
}

fn engine_view(engine: &Engine, stats: &[(&TaskKey, &TaskStats)], now: Time) -> EngineView {
    let name = &engine.spec.name;
    let times: Vec<_> = stats.iter().filter_map(|(_, stats)| stats.engines.get(name)?.time).collect();
    EngineView {
        name: name.clone(),
        slots: engine.spec.slots,
        running: engine.state.running,
        resting: engine.is_cooling_down(now),
        trouble: engine.state.health.trouble(now).cloned(),
        reported: engine.state.reported.map(|(running, _)| running),
        time_ms: (!times.is_empty()).then(|| rounded(1e3 * times.iter().sum::<f64>() / times.len() as f64)),
    }
}
