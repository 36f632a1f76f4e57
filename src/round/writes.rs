//! What one round commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{TicketRevision, Webhooks};
use crate::ticket::{Delta, Message, Ticket, WorkChange};
use crate::value::{Name, TicketId};

/// Each item belongs to one ticket, and commits exactly if that ticket's write or check holds.
#[derive(Debug, Default)]
pub struct Round {
    pub catalog_revision: i64,
    /// In the order of their ids.
    pub writes: Vec<Write>,
    /// Tickets that were only looked at, and the revision that must still be their last.
    pub checks: Vec<TicketRevision>,
    pub notices: Vec<WorkNotice>,
    /// The recipient and the row of each message that has been acted on.
    pub messages_read: Vec<(TicketId, i64)>,
    /// Answers to messages, each with the recipient that does not exist.
    pub bounces: Vec<(TicketId, Message)>,
    /// Tickets to quarantine, each with the cause.
    pub quarantined: BTreeMap<TicketId, String>,
    /// Tickets that leave quarantine. All of their stored work is replaced.
    pub released: Vec<TicketId>,
    /// Tickets that do not exist, and whose stored work therefore goes.
    pub orphans: Vec<TicketId>,
    /// New tickets that commit together or not at all.
    pub batches: Vec<Vec<TicketId>>,
    /// Whether any caller waits for an answer.
    pub has_answers: bool,
}

impl Round {
    pub fn is_empty(&self) -> bool {
        !self.has_answers && self.tickets().next().is_none()
    }

    fn tickets(&self) -> impl Iterator<Item = TicketId> {
        (self.writes.iter().map(|write| write.ticket.id()))
            .chain(self.checks.iter().map(|(ticket, _)| *ticket))
            .chain(self.messages_read.iter().map(|(recipient, _)| *recipient))
            .chain(self.quarantined.keys().chain(&self.released).chain(&self.orphans).copied())
    }

    /// The smallest sets of tickets that can be committed without the others.
    pub fn parts(&self) -> Vec<Vec<TicketId>> {
        let mut single: BTreeSet<_> = self.tickets().collect();
        let batches = self.batches.iter().filter(|batch| batch.iter().filter(|id| single.remove(id)).count() > 0);
        let batches: Vec<_> = batches.cloned().collect();
        single.into_iter().map(|ticket| vec![ticket]).chain(batches).collect()
    }

    pub fn creates(&self, ticket: TicketId) -> bool {
        self.writes.iter().any(|write| write.ticket.id() == ticket && write.ticket.revision() == 1)
    }

    pub(super) fn leave_out(&mut self, tickets: &FxHashSet<TicketId>) {
        if tickets.is_empty() {
            return;
        }
        self.writes.retain(|write| !tickets.contains(&write.ticket.id()));
        self.checks.retain(|(ticket, _)| !tickets.contains(ticket));
        self.notices.retain(|notice| !tickets.contains(&notice.change.ticket));
        self.messages_read.retain(|(recipient, _)| !tickets.contains(recipient));
        self.bounces.retain(|(recipient, _)| !tickets.contains(recipient));
        self.released.retain(|ticket| !tickets.contains(ticket));
    }
}

#[derive(Debug)]
pub struct Write {
    /// At the revision that this write makes.
    pub ticket: Arc<Ticket>,
    pub delta: Delta,
    pub webhooks: Option<Webhooks>,
}

/// A [`WorkChange`] in a pool that another replica owns. It reaches that replica through the table `inbox`.
#[derive(Clone, Debug)]
pub struct WorkNotice {
    pub pool: Name,
    /// The revision of the ticket that made the change.
    pub revision: u32,
    pub change: WorkChange,
}
