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

pub use attempts::{Dispatch, Job, JobTicket, Started};
pub use body::{Context, Planner, Ticket};
pub use budget::Budget;
pub use family::{Letter, Message, Start};
pub use history::{Entry, Happening};
pub use input::Input;
pub use journal::{Changes, Delta, Stored};
pub use life::Admitted;
pub use payloads::Blob;
pub use posting::Place;
pub use reply::Reply;
pub use request::{Action, Callback, Caller, Migration, NewTicket, Patch, Refusal};
pub use state::{Failure, FailureCode, Head, Parent, Status};
pub use trace::{Trace, trace_state};
pub use view::{ForecastView, ItemCounts, Outlook, Summary, TaskStatus, TaskView, TicketView};
pub use work::*;
