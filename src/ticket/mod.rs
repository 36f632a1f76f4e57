//! Tickets: their state, and every transition of it.
//!
//! ```text
//!            pause            all settled, an end event fired
//! paused <---------> running ---------------------------------> completed
//!            resume   |   ^                                         |
//!      a task fails   v   | retry                                   | undo
//!                     failed ------------> undoing <----------------+
//!                        ^   cancel, undo   |    \
//!                        +------------------+     +--> cancelled
//! ```
//!
//! - [`model`] has the plain data.
//! - [`state`] owns a ticket's fields, and tracks what has changed. [`state::storage`] writes and reads its journal.
//! - [`transitions`] has the rules.
//! - [`view`] shows a ticket to the API.
//!
//! A ticket is changed in memory. What follows from a transition (history, calls to engines, messages to other tickets)
//! gathers until [`Ticket::seal`] hands it over as a [`Delta`], to be committed and only then acted on.
//!
//! A broken invariant is a panic. The round catches it, and quarantines that ticket alone.

mod holding;
mod model;
mod state;
#[cfg(test)]
mod tests;
mod transitions;
mod view;

pub use holding::{Holding, HoldingEnd};
pub use model::*;
pub use state::{Blob, Delta, JournalEntry, StoredTicket, Ticket};
pub use transitions::{Context, Planner, Quota, SlaScope, StartOutcome};
pub use view::*;
