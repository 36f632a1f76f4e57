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
//! A ticket is changed in memory. A transition takes a [`Context`] and does no I/O: what
//! follows from it (history, calls to engines, letters to other tickets) gathers in the ticket until
//! [`Ticket::seal`] hands it over as a [`Delta`], to be committed and only then acted on.

mod attempts;
mod body;
mod budget;
mod family;
mod flow;
mod history;
mod index;
mod input;
mod journal;
mod life;
mod migration;
mod patch;
mod payloads;
mod posting;
mod reply;
mod request;
mod retry;
mod state;
#[cfg(test)]
mod tests;
mod timers;
mod trace;
mod undo;
mod view;
mod waits;
mod work;

pub use attempts::{Dispatch, Job, JobTicket, StartOutcome};
pub use body::{Context, Planner, Ticket};
pub use budget::Quota;
pub use family::{Message, MessageBody, Start};
pub use history::{HistoryEntry, HistoryKind};
pub use input::Input;
pub use journal::{JournalEntry, Delta, StoredTicket};
pub use life::Admitted;
pub use payloads::Blob;
pub use posting::WorkKey;
pub use reply::Reply;
pub use request::{Action, Callback, Caller, Migration, NewTicket, Patch, Refusal};
pub use state::{Failure, FailureCode, Header, Parent, Status};
pub use trace::{Trace, trace_state};
pub use view::{ForecastView, ItemCounts, LiveStatus, Summary, TaskStatus, TaskView, TicketView};
pub use work::*;
