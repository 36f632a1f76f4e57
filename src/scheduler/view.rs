//! What a pool shows to people, and tells other replicas and its own next owner.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::engines::{Engine, Engines};
use super::health::{Health, Trouble};
use super::outage::{OutageReport, latest};
use super::plan::Plan;
use super::stats::{StatsByTask, TaskKey, TaskStats};
use crate::value::{Name, Rfc3339, TicketId, Time};

/// A pool's slots and load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Pool)]
pub struct PoolView {
    #[schema(value_type = String)]
    pub name: Name,
    /// The slots of its engines that are not draining, and the greater of `worker_slots` and `staffed`.
    pub slots: u64,
    /// The slots of the workers that are around.
    #[serde(default)]
    #[schema(required)]
    pub worker_slots: u64,
    /// The size of its team, as an admin has given it.
    #[serde(default)]
    #[schema(required)]
    pub staffed: u32,
    /// The calendar by which its team works.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub calendar: Option<Name>,
    /// The fewest slots with which its deadlines hold at full budgets. Above 0 whenever work waits.
    #[serde(default)]
    #[schema(required)]
    pub slots_needed: u64,
    /// Open attempts.
    pub running: u64,
    /// Runs that wait for a slot.
    pub ready: u64,
    /// Whether more is asked than fits even with the shortest budgets.
    pub overloaded: bool,
    /// Whether it has no engine that works: none is registered, or each is draining or in trouble. A pool that has
    /// workers or is staffed is not down, nor is one without engines in which only manual tasks wait.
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
    /// While it is down, tickets that may be backing off from it, and so are in none of its queues.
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
    /// False if neither the task nor its ticket has one. Then `deadline` only gives it a place in the order.
    #[serde(default)]
    #[schema(required)]
    pub has_deadline: bool,
    pub runs: u32,
    /// Whether it has stepped behind the tickets that can still be on time.
    pub yielded: bool,
    /// The name of the key that it is reserved for.
    #[schema(value_type = Option<String>, required)]
    pub assignee: Option<Name>,
}

/// An owner's account of a pool. It is bounded in size, and does not change while the pool is idle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolReport {
    pub(super) view: PoolView,
    #[serde(rename = "records")]
    pub(super) stats: Vec<(TaskKey, TaskStats)>,
    /// The engines that have asked not to be called until a time.
    pub(super) retry_after: Vec<(Name, Time)>,
    #[serde(default)]
    pub(super) plan: Plan,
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
    pub(super) fn hand_over(self, engines: &mut Engines) -> StatsByTask {
        for (name, until) in self.retry_after {
            if let Some(engine) = engines.named_mut(&name) {
                engine.state.retry_after = engine.state.retry_after.max(until);
            }
        }
        for view in self.view.engines {
            if let Some(engine) = engines.named_mut(&view.name) {
                engine.state.health = Health::inherited(view.trouble);
            }
        }
        self.stats.into_iter().collect()
    }
}

/// The last report of a pool that is owned elsewhere.
pub struct RemotePool {
    pub(super) view: PoolView,
    pub stats: StatsByTask,
    pub plan: Plan,
    pub needs_no_engine: bool,
}

impl RemotePool {
    /// Since when no engine has worked, of those that are known here.
    pub fn down_since(&self, engines: &Engines) -> Option<Time> {
        let mut usable = engines.usable(&self.view.name).peekable();
        if usable.peek().is_none() || self.needs_no_engine {
            return self.view.down_since.map(|since| since.0);
        }
        let reported = |engine: &Engine| self.view.engines.iter().find(|view| view.name == engine.spec.name);
        latest(usable.map(|engine| Some(reported(engine)?.trouble.as_ref()?.since.0)))
    }
}
