//! Plain earliest-deadline-first order over each pool's slots.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ticket::{
    Assignment, Choice, Ending, Forecast, Open, Progress, Step, WaitingFor, Work, WorkChange, WorkState,
};
use crate::value::{Name, Span, TicketId, Time, VersionId};
use crate::workflow::{Paths, TaskIndex, Version};

pub struct EngineSpec {
    pub name: Name,
    pub pool: Name,
    pub slots: u32,
    pub draining: bool,
}
pub struct Assigned {
    pub assignments: Vec<Assignment>,
    pub wanted: Vec<TicketId>,
}
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolReport {
    name: Name,
}
#[derive(Debug, Serialize, ToSchema)]
pub struct PoolView {
    pub name: String,
    pub slots: u32,
    pub running: usize,
    pub ready: usize,
}

type Rank = (Time, Reverse<VersionId>, TicketId, Step);

#[derive(Default)]
struct Pool {
    queue: BTreeMap<Rank, (u32, Option<i64>)>,
    open: BTreeMap<(TicketId, u32), Open>,
    running: BTreeMap<Name, u32>,
}

#[derive(Default)]
pub struct Scheduler {
    engines: Vec<EngineSpec>,
    pools: BTreeMap<Name, Pool>,
    rests: BTreeMap<Name, Time>,
    paths: BTreeMap<VersionId, Paths>,
}

impl Scheduler {
    pub fn set_engines(&mut self, engines: Vec<EngineSpec>, _: Time) {
        self.engines = engines;
    }
    pub fn adopt(&mut self, pool: Name, _: Option<PoolReport>, _: Time) {
        self.pools.insert(pool, Pool::default());
    }
    pub fn restore(&mut self, version: &Arc<Version>, ticket: TicketId, work: &Work, now: Time) {
        self.apply(version, &WorkChange { ticket, old: None, new: Some(work.clone()), ending: None }, now);
    }
    pub fn release(&mut self, pool: &str) {
        self.pools.remove(pool);
    }
    pub fn owns(&self, pool: &str) -> bool {
        self.pools.contains_key(pool)
    }
    pub fn apply(&mut self, version: &Arc<Version>, change: &WorkChange, now: Time) {
        for (work, present) in [(&change.old, false), (&change.new, true)] {
            let Some((work, pool)) = work.as_ref().and_then(|work| Some((work, self.pools.get_mut(&work.pool)?)))
            else {
                continue;
            };
            match &work.state {
                WorkState::Queued(queued) => {
                    let key = (queued.due, Reverse(work.version), change.ticket, work.step);
                    let budget = version.workflow[work.step.task].duration.map(|bounds| bounds.max.millis());
                    if present {
                        pool.queue.insert(key, (queued.runs, budget))
                    } else {
                        pool.queue.remove(&key)
                    };
                }
                WorkState::Open(open) => {
                    let (key, running) =
                        ((change.ticket, open.serial), pool.running.entry(open.engine.clone()).or_default());
                    match present {
                        true => *running += u32::from(pool.open.insert(key, open.clone()).is_none()),
                        false => *running -= u32::from(pool.open.remove(&key).is_some()),
                    }
                    match change.ending {
                        Some(Ending::Busy { retry_after: Some(rest) }) => {
                            self.rests.insert(open.engine.clone(), now + rest)
                        }
                        Some(Ending::Unreachable) => self.rests.insert(open.engine.clone(), now + Span::from_secs(1)),
                        _ => None,
                    };
                }
            }
        }
    }
    pub fn heartbeat(&mut self, _: &str, _: u32, _: Time) {}
    pub fn assign(&mut self, now: Time, most: usize, loaded: &dyn Fn(TicketId) -> bool) -> Assigned {
        self.rests.retain(|_, until| *until > now);
        let mut assigned = Assigned { assignments: Vec::new(), wanted: Vec::new() };
        for (name, pool) in &self.pools {
            let engines =
                self.engines.iter().filter(|e| e.pool == *name && !e.draining && !self.rests.contains_key(&e.name));
            let free =
                engines.flat_map(|e| (pool.running.get(&e.name).copied().unwrap_or(0)..e.slots).map(|_| &e.name));
            let runs = pool.queue.iter().flat_map(|(key, &(runs, budget))| (0..runs).map(move |_| (*key, budget)));
            for (engine, ((_, Reverse(version), ticket, step), budget_ms)) in free.zip(runs).take(most) {
                if !loaded(ticket) {
                    assigned.wanted.extend(pool.queue.keys().take(256).map(|key| key.2).chain([ticket]));
                    break;
                }
                assigned.assignments.push(Assignment {
                    ticket,
                    version,
                    step,
                    engine: engine.clone(),
                    budget_ms,
                    choice: Choice::OnlyFree,
                });
            }
        }
        assigned
    }
    pub fn next_wake(&self) -> Option<Time> {
        self.rests.values().min().copied()
    }
    pub fn open_attempts(&self) -> impl Iterator<Item = (TicketId, &Open)> {
        self.pools.values().flat_map(|pool| &pool.open).map(|((ticket, _), open)| (*ticket, open))
    }
    pub fn backlog(&self) -> usize {
        self.pools.values().map(|pool| pool.queue.len()).sum()
    }
    pub fn time_after(&mut self, version: &Arc<Version>, task: TaskIndex, _: Time) -> Span {
        let workflow = &version.workflow;
        self.paths
            .entry(version.id)
            .or_insert_with(|| Paths::new(workflow, |task| workflow[task].planned_duration()))
            .after(task)
    }
    pub fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        let left = progress.front.iter().map(|front| {
            self.time_after(progress.version, front.step.task, now)
                + progress.version.workflow[front.step.task].planned_duration()
        });
        let finish_at = now + left.max().unwrap_or_default();
        Forecast { finish_at, at_risk: progress.deadline.is_some_and(|deadline| finish_at > deadline) }
    }
    pub fn waiting_for(&self, version: &Arc<Version>, step: Step, _: Time) -> WaitingFor {
        let pool = step.route(&version.workflow).map(|(_, pool)| pool);
        if self.engines.iter().any(|engine| Some(&engine.pool) == pool) {
            WaitingFor::NoFreeSlot
        } else {
            WaitingFor::NoEngine
        }
    }
    pub fn report(&mut self, pool: &str, _: Time) -> Option<PoolReport> {
        self.owns(pool).then(|| PoolReport { name: pool.into() })
    }
    pub fn hear(&mut self, _: PoolReport) {}
    pub fn pool(&mut self, name: &str, _: Time) -> PoolView {
        let (running, ready) = self.pools.get(name).map_or((0, 0), |pool| (pool.open.len(), pool.queue.len()));
        let slots = self.engines.iter().filter(|engine| *engine.pool == *name).map(|engine| engine.slots).sum();
        PoolView { name: name.into(), slots, running, ready }
    }
}
