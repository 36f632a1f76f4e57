//! What only a pool's owner can answer. Both pass between replicas as JSON.

use serde::{Deserialize, Serialize};

use crate::round::{Claim, StateMachine};
use crate::scheduler::{Holder, QueueCursor, QueuedView, WorkerView};
use crate::ticket::{Dispatch, Job, Trace, WorkerName};
use crate::value::{AttemptId, Name, Scope, Span, Time};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PoolRequest {
    Claim(Claim),
    List { pool: Name, list: PoolList, count: usize },
}

/// See the scheduler's function for each.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PoolList {
    Queue { key: Option<Name>, scope: Scope, after: Option<QueueCursor> },
    Workers { after: Name },
    Held { holder: Holder, after: Option<AttemptId> },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PoolAnswer {
    #[default]
    NotOwner,
    Calls(Vec<Call>),
    /// Why what a claim has picked cannot be had.
    NotClaimable(String),
    Queue(Vec<(QueueCursor, QueuedView)>),
    Workers(Vec<WorkerView>),
    Held(Vec<AttemptId>),
}

/// An attempt that a worker holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub job: Job,
    pub worker: WorkerName,
    pub idempotency_key: String,
    pub trace: Trace,
    pub trace_state: Option<Name>,
    pub claimed_at: Time,
    /// For how long it can go without a heartbeat. None if for ever.
    pub lease: Option<Span>,
}

impl From<Dispatch> for Call {
    fn from(dispatch: Dispatch) -> Self {
        let idempotency_key = dispatch.idempotency_key();
        let Dispatch { job, engine, trace, trace_state, started_at, timeout, .. } = dispatch;
        Self {
            job,
            worker: WorkerName(engine),
            idempotency_key,
            trace,
            trace_state,
            claimed_at: started_at,
            lease: timeout,
        }
    }
}

impl PoolRequest {
    pub fn pool(&self) -> &Name {
        match self {
            Self::Claim(claim) => &claim.by.pool,
            Self::List { pool, .. } => pool,
        }
    }
}

impl PoolList {
    pub fn read<T>(self, machine: &StateMachine<T>, pool: &str, count: usize) -> PoolAnswer {
        let scheduler = &machine.scheduler;
        let answer = match self {
            Self::Queue { key, scope, after } => {
                scheduler.list_queue(pool, key.as_deref(), &scope, after, count).map(PoolAnswer::Queue)
            }
            Self::Workers { after } => scheduler.list_workers(pool, &after, count).map(PoolAnswer::Workers),
            Self::Held { holder, after } => scheduler.list_held(pool, &holder, after, count).map(PoolAnswer::Held),
        };
        answer.unwrap_or(PoolAnswer::NotOwner)
    }
}
