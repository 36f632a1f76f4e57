//! Every way in which a ticket changes.
//!
//! A transition is a public method of the ticket that takes a [`Context`] and does no I/O. It checks the status, makes
//! its own change, and ends with `finish_transition` in [`timers`], which does whatever follows by itself.
//!
//! | What happens | File |
//! | --- | --- |
//! | A ticket is created, paused, resumed, or finishes | [`lifecycle`] |
//! | A join is met; a task starts, succeeds or fails; events fire | [`flow`] |
//! | The items of a `for_each` end | [`items`] |
//! | A task is withdrawn; a `back_to` or a `rewind` starts a new pass | [`withdrawal`]; [`passes`] |
//! | A run waits for the key of its `limit` | [`permits`] |
//! | An expression reads the ticket | [`scope`] |
//! | A task goes to an engine, which answers, calls back or is lost | [`attempts`], with its [`input`] |
//! | A signal comes, or a sleep begins | [`waits`] |
//! | A timer is due, or a deadline passes | [`timers`], and [`forecast`] |
//! | An SLA is chosen; the clock stops or starts; tasks get their deadlines | [`sla`]; [`clock`]; [`deadlines`] |
//! | A task's time is counted for reports | [`spent`] |
//! | A child is started, commanded or heard from | [`children`] |
//! | A caller asks for it | [`undo`] (and cancel), [`retry`], [`settle`], [`patch`], [`migration`] |

mod attempts;
mod children;
mod claims;
mod clock;
mod context;
mod deadlines;
mod dry_run;
mod flow;
mod forecast;
mod input;
mod items;
mod lifecycle;
mod migration;
mod passes;
mod patch;
mod permits;
mod retry;
mod scope;
mod settle;
mod sla;
mod spent;
mod timers;
mod undo;
mod waits;
mod withdrawal;

pub use attempts::StartOutcome;
#[cfg(test)]
pub(super) use attempts::backoff;
pub use context::{Context, Planner, Quota};
pub use sla::SlaScope;
