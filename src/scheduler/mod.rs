//! Which ready task gets the next free slot, on which engine or worker, and with what budget.
//!
//! The source of truth is the stored [`Work`] of each ticket. A pool's owner mirrors it in memory,
//! and only [`Scheduler::apply`] and [`Scheduler::restore`] change that mirror: [`Scheduler::assign`]
//! merely proposes, so a failed commit is undone by applying its changes backwards. What was learned
//! on top of the mirror travels in a [`PoolReport`], to other replicas and over restarts. Losing
//! that costs some accuracy for a while, and nothing else.
//!
//! While all work fits, [`dispatch`] is earliest deadline first. Everything that looks at a whole pool happens in a
//! [`rebalance`]: [`springs`] shorten budgets, [`shares`] protect tenants and workflows, and [`shedding`] decides which
//! tickets to give up. [`stats`] and [`paths`] hold what has been learned, and [`tuning`] every figure that was chosen.
//! `docs/scheduling.md` explains the method.

mod arrivals;
mod audience;
mod claims;
mod demand;
mod dispatch;
mod engines;
mod estimate;
mod forecast;
mod health;
mod listing;
mod outage;
mod paths;
mod permits;
mod placement;
mod plan;
mod pool;
mod queue;
mod rebalance;
mod report;
mod route;
mod shares;
mod shedding;
mod springs;
mod state;
mod stats;
mod step_queue;
mod takers;
#[cfg(test)]
mod tests;
mod tuning;
mod view;
mod workers;

pub use claims::{Claimer, NOT_QUEUED};
pub use engines::EngineSpec;
pub use health::Trouble;
pub use listing::{HeldView, Holder, QueueCursor, WorkerView};
pub use state::Scheduler;
pub use takers::Assigned;
pub use view::{EngineView, PoolReport, PoolView, QueuedView, SpringView};
