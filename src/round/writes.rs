//! What one round commits.

use std::sync::Arc;

use super::Delivery;
use crate::ticket::{Delta, Letter, Ticket, WorkChange};
use crate::value::{Name, TicketId};

/// Each part belongs to one ticket, and commits exactly if that ticket's write or check holds.
#[derive(Debug, Default)]
pub struct Round {
    pub catalog_revision: i64,
    /// In the order of their ids.
    pub writes: Vec<Write>,
    /// Tickets that were only looked at, and the revision that must still be their last.
    pub checks: Vec<(TicketId, u32)>,
    pub notices: Vec<Notice>,
    /// The recipient and the row of each letter that has been acted on.
    pub letters_read: Vec<(TicketId, i64)>,
    /// Answers to letters whose recipient does not exist.
    pub bounces: Vec<Letter>,
    pub deliveries: Vec<Delivery>,
    /// Whether any caller waits for an answer.
    pub has_answers: bool,
}

impl Round {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.checks.is_empty() && self.letters_read.is_empty() && !self.has_answers
    }
}

#[derive(Debug)]
pub struct Write {
    /// At the revision that this write makes.
    pub ticket: Arc<Ticket>,
    pub delta: Delta,
}

/// A change of work in a pool that another replica owns.
#[derive(Clone, Debug)]
pub struct Notice {
    pub pool: Name,
    /// The revision of the ticket that made the change.
    pub revision: u32,
    pub change: WorkChange,
}
