//! What a pool shows to people, and tells other replicas and its own next owner.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Scheduler;
use super::engines::{Engine, Engines};
use super::health::{Health, Trouble};
use super::lane::{Lane, Rank, Tension, Tier};
use super::outage::{OutageReport, latest};
use super::pool::Pool;
use super::record::{Record, Records, TaskKey};
use super::waits::Waits;
use crate::value::{Name, Rfc3339, TicketId, Time};

/// A report holds this many tasks: those with a rate limit, then those dispatched last.
const REPORTED_TASKS: usize = 512;
/// It holds this many times of tasks on engines, in the same order.
const REPORTED_TIMES: usize = 4_096;
const SHOWN_ENTRIES: usize = 20;

/// A pool's slots and load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Pool)]
pub struct PoolView {
    #[schema(value_type = String)]
    pub name: Name,
    /// The slots of its engines, without those that are draining.
    pub slots: u64,
    /// Open attempts.
    pub running: u64,
    /// Runs that wait for a slot.
    pub ready: u64,
    /// Whether more is asked than fits even with the shortest budgets.
    pub overloaded: bool,
    /// Whether it has no engine that works: none is registered, or each is draining or in trouble.
    #[serde(default)]
    #[schema(required)]
    pub down: bool,
    /// Since when it has been down, if that is known.
    pub down_since: Option<Rfc3339>,
    /// While it is down, the path that lists the tickets which it holds up.
    #[schema(example = "/v1/pools/default/tickets")]
    pub held_up: Option<String>,
    /// One per task of each workflow, for the 512 that were dispatched last.
    pub springs: Vec<SpringView>,
    pub engines: Vec<EngineView>,
    /// The first 20 entries of the queue.
    pub queue: Vec<QueuedView>,
    /// While it is down, tickets that may be backing off from it, and so are in none of its books.
    #[serde(skip)]
    pub absent: Vec<TicketId>,
}

/// One task of one workflow, as a spring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Spring)]
pub struct SpringView {
    #[schema(value_type = String)]
    pub workflow: Name,
    #[schema(value_type = String)]
    pub task: Name,
    /// The slots that it would keep busy with full budgets, at the pace that its deadlines require.
    pub demand: f64,
    /// The slots that it is granted.
    pub load: f64,
    pub elasticity: f64,
    /// The budget that engines are given now. Null without a `duration`.
    pub budget_ms: Option<i64>,
    /// The time between dispatches at this load. Null while there is none.
    pub interval_ms: Option<f64>,
    /// The declared `duration.min`.
    pub min_ms: Option<i64>,
    /// The declared `duration.max`.
    pub max_ms: Option<i64>,
}

/// An engine as its pool sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PoolEngine)]
pub struct EngineView {
    #[schema(value_type = String)]
    pub name: Name,
    pub slots: u32,
    /// Open attempts.
    pub running: u32,
    /// Whether it gets no work for now, after `Retry-After` or failures.
    pub resting: bool,
    /// Null unless its calls have been failing for more than a moment, with none taken in between.
    pub trouble: Option<Trouble>,
    /// What it was running by its last heartbeat.
    pub reported: Option<u32>,
    /// Its learned execution plus transfer time, as a mean over the tasks that it has run.
    pub time_ms: Option<f64>,
}

/// A task that waits for a slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = QueuedTask)]
pub struct QueuedView {
    pub ticket: TicketId,
    #[schema(value_type = String)]
    pub workflow: Name,
    #[schema(value_type = String)]
    pub task: Name,
    /// The task's deadline.
    pub deadline: Rfc3339,
    pub runs: u32,
    /// Whether it has stepped behind the tickets that can still be on time.
    pub yielded: bool,
}

/// An owner's account of a pool. It is bounded in size, and does not change while the pool is idle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolReport {
    view: PoolView,
    records: Vec<(TaskKey, Record)>,
    /// The engines that have asked not to be called until a time.
    retry_after: Vec<(Name, Time)>,
    waits: Waits,
    #[serde(default)]
    pub(super) outages: OutageReport,
}

impl PoolReport {
    pub fn pool(&self) -> &Name {
        &self.view.name
    }

    pub fn view(&self) -> &PoolView {
        &self.view
    }

    /// Gives a new owner what the last one had learned.
    pub(super) fn hand_over(self, engines: &mut Engines) -> Records {
        for (name, until) in self.retry_after {
            if let Some(engine) = engines.named_mut(&name) {
                engine.books.retry_after = engine.books.retry_after.max(until);
            }
        }
        for view in self.view.engines {
            if let Some(engine) = engines.named_mut(&view.name) {
                engine.books.health = Health::inherited(view.trouble);
            }
        }
        self.records.into_iter().collect()
    }
}

/// The last report of a pool that is owned elsewhere.
pub struct Heard {
    view: PoolView,
    pub records: Records,
    pub waits: Waits,
}

impl Heard {
    /// Since when no engine has worked, of those that are known here.
    pub fn down_since(&self, engines: &Engines) -> Option<Time> {
        let mut usable = engines.usable(&self.view.name).peekable();
        if usable.peek().is_none() {
            return self.view.down_since.map(|since| since.0);
        }
        let reported = |engine: &Engine| self.view.engines.iter().find(|view| view.name == engine.spec.name);
        latest(usable.map(|engine| Some(reported(engine)?.trouble.as_ref()?.since.0)))
    }
}

impl Scheduler {
    /// The account of an owned pool.
    pub fn report(&mut self, pool: &str, now: Time) -> Option<PoolReport> {
        let pool = self.pools.owned.get_mut(pool)?;
        pool.review_for_report(&self.engines, now);
        let records = pool.foremost_records();
        let shows_load = !pool.is_idle();
        let asked = self.engines.of(&pool.name).filter(|engine| engine.books.retry_after > now);
        let mut times_left = REPORTED_TIMES;
        let abridge = |&(task, record): &(&TaskKey, &Record)| {
            let mut record = record.clone();
            match times_left.checked_sub(record.engines.len()) {
                Some(left) => times_left = left,
                None => record.engines.clear(),
            }
            (task.clone(), record)
        };
        Some(PoolReport {
            view: pool.view(&records, shows_load, &self.engines, now),
            records: records.iter().map(abridge).collect(),
            retry_after: asked.map(|engine| (engine.spec.name.clone(), engine.books.retry_after)).collect(),
            waits: if shows_load { pool.review.waits.abridged() } else { Waits::default() },
            outages: pool.outages.report(),
        })
    }

    /// Takes note of a pool that is owned elsewhere.
    pub fn hear(&mut self, report: PoolReport) {
        let PoolReport { mut view, records, waits, outages, .. } = report;
        view.absent = outages.absent;
        if !self.owns(&view.name) {
            self.pools.heard.insert(view.name.clone(), Heard { view, records: records.into_iter().collect(), waits });
        }
    }

    /// Any pool: owned, heard of or unknown.
    pub fn pool(&mut self, name: &str, now: Time) -> PoolView {
        if let Some(pool) = self.pools.owned.get_mut(name) {
            pool.review_for_report(&self.engines, now);
            let view = pool.view(&pool.foremost_records(), true, &self.engines, now);
            return PoolView { absent: pool.outages.report().absent, ..view };
        }
        // Which engines there are is known here, and sooner than from a report.
        let down_since = self.pools.heard.get(name).and_then(|heard| heard.down_since(&self.engines)).map(Rfc3339);
        let down = down_since.is_some() || self.engines.usable(name).next().is_none();
        let heard = self.pools.heard.get(name).map(|heard| heard.view.clone()).unwrap_or_default();
        let known: FxHashMap<_, _> = heard.engines.iter().map(|view| (&view.name, view)).collect();
        let show = |engine: &Engine| match known.get(&engine.spec.name) {
            Some(&view) => EngineView { slots: engine.spec.slots, ..view.clone() },
            None => engine_view(engine, &[], now),
        };
        let engines = self.engines.of(name).map(show).collect();
        PoolView { name: name.into(), slots: slots(&self.engines, name), down, down_since, engines, ..heard }
    }
}

impl Pool {
    fn foremost_records(&self) -> Vec<(&TaskKey, &Record)> {
        let mut records: Vec<_> = self.records.iter().collect();
        keep_first(&mut records, REPORTED_TASKS, |&(task, record)| {
            (Reverse((record.is_rate_limited, record.last_dispatch)), task)
        });
        records
    }

    fn view(&self, records: &[(&TaskKey, &Record)], shows_load: bool, engines: &Engines, now: Time) -> PoolView {
        let mut tensions = FxHashMap::<_, Vec<_>>::default();
        for lane in self.queue.lanes().filter(|_| shows_load) {
            tensions.entry(&lane.task).or_default().push(lane.tension);
        }
        let spring = |&(task, record)| spring_view(task, record, tensions.get(task).map_or(&[], Vec::as_slice));
        let mut springs: Vec<_> = records.iter().map(spring).collect();
        springs.sort_by(|a, b| (&a.workflow, &a.task).cmp(&(&b.workflow, &b.task)));
        let down_since = self.down_since(engines, now).map(Rfc3339);
        PoolView {
            name: self.name.clone(),
            slots: slots(engines, &self.name),
            running: self.open_attempts().len() as u64,
            ready: self.queue.runs(),
            overloaded: shows_load && self.review.is_overloaded,
            down: down_since.is_some(),
            down_since,
            held_up: None,
            springs,
            engines: engines.of(&self.name).map(|engine| engine_view(engine, records, now)).collect(),
            queue: self.first_entries(),
            absent: Vec::new(),
        }
    }

    fn first_entries(&self) -> Vec<QueuedView> {
        let first_of = |lane: &'_ Lane, tier| {
            let entries = lane.tier(tier).iter().take(SHOWN_ENTRIES);
            entries.map(|(&place, entry)| (tier == Tier::Yielded, lane.rank(place), entry.runs)).collect::<Vec<_>>()
        };
        let mut entries = Vec::new();
        for (lane, tier) in self.queue.lanes().flat_map(|lane| Tier::BOTH.map(|tier| (lane, tier))) {
            entries.extend(first_of(lane, tier).into_iter().map(|entry| (entry, &lane.task)));
        }
        keep_first(&mut entries, SHOWN_ENTRIES, |&(entry, _)| entry);
        let show = |((yielded, rank, runs), task): ((bool, Rank, u16), &TaskKey)| QueuedView {
            ticket: rank.ticket,
            workflow: task.workflow.clone(),
            task: task.task.clone(),
            deadline: Rfc3339(rank.due),
            runs: runs.into(),
            yielded,
        };
        entries.into_iter().map(show).collect()
    }
}

/// Leaves the least `count` items, in order.
fn keep_first<T, K: Ord>(items: &mut Vec<T>, count: usize, key: impl Fn(&T) -> K) {
    if items.len() > count {
        items.select_nth_unstable_by_key(count, &key);
        items.truncate(count);
    }
    items.sort_unstable_by_key(key);
}

fn slots(engines: &Engines, pool: &str) -> u64 {
    engines.usable(pool).map(|engine| u64::from(engine.spec.slots)).sum()
}

fn rounded(figure: f64) -> f64 {
    // Adding zero turns the -0.0 of an empty sum into 0.0.
    (figure * 1e3).round() / 1e3 + 0.0
}

/// Joins the lanes of all versions of one task.
fn spring_view(task: &TaskKey, record: &Record, lanes: &[Tension]) -> SpringView {
    let busiest = lanes.iter().max_by(|a, b| a.demand.total_cmp(&b.demand));
    let load = rounded(lanes.iter().map(|lane| lane.load).sum());
    let (min_ms, max_ms) = record.duration_ms.unzip();
    SpringView {
        workflow: task.workflow.clone(),
        task: task.task.clone(),
        demand: rounded(lanes.iter().map(|lane| lane.demand).sum()),
        load,
        elasticity: record.elasticity,
        budget_ms: busiest.and_then(|lane| lane.budget).map(|budget| budget.millis()).or(max_ms),
        interval_ms: busiest.filter(|_| load > 0.0).map(|lane| rounded(1e3 * lane.hold.secs_f64() / load)),
        min_ms,
        max_ms,
    }
}

fn engine_view(engine: &Engine, records: &[(&TaskKey, &Record)], now: Time) -> EngineView {
    let name = &engine.spec.name;
    let times: Vec<_> = records.iter().filter_map(|(_, record)| record.engines.get(name)?.time).collect();
    EngineView {
        name: name.clone(),
        slots: engine.spec.slots,
        running: engine.books.running,
        resting: engine.is_resting(now),
        trouble: engine.books.health.trouble(now).cloned(),
        reported: engine.books.reported.map(|(running, _)| running),
        time_ms: (!times.is_empty()).then(|| rounded(1e3 * times.iter().sum::<f64>() / times.len() as f64)),
    }
}
