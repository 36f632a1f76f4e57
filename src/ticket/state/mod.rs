//! The owner of a ticket's state. No code outside this folder can write one of its fields.
//!
//! Transitions read through [`queries`] and write through [`edits`]. Each edit keeps the [`index`] in step, and notes
//! what [`storage`] has to write and which [`work`] the scheduler has to hear of, so a transition cannot forget either.

mod edits;
mod history;
mod index;
mod payloads;
mod queries;
mod storage;
#[cfg(test)]
mod tests;
mod ticket;
mod work;

pub use index::Timer;
pub use payloads::{Blob, Part, PayloadKey, StoredPayload};
pub use storage::{Delta, JournalEntry, StoredTicket};
pub use ticket::Ticket;
