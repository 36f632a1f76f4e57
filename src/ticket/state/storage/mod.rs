//! A ticket's stored form: its row, a journal with one entry for each commit that changed it, and its blobs.
//!
//! Appending keeps a step's cost in proportion to what it touches. When the journal has grown to a few times the
//! ticket's state, the next entry is a *snapshot* of all of it, and the store drops the changes before that. So reading
//! and keeping a ticket cost in proportion to its state, however long it has lived.

mod blobs;
mod delta;
mod journal;
mod read;
mod write;

pub use delta::Delta;
pub use journal::{JournalEntry, StateKey};
pub use read::StoredTicket;
