//! What a round is given: commands, and what was read from the store for them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::ticket::{
    Action, Actor, Callback, Caller, ClaimId, Dispatch, Message, NewTicket, Patch, Refusal, Reply, Settlement,
    StoredTicket, Ticket, UniqueKey,
};
use crate::value::{AttemptId, Json, Name, ReplicaId, TicketId, Time, VersionId};
use crate::workflow::Version;

#[derive(Clone, Debug)]
pub enum Command {
    /// Creates all of the tickets or none.
    Create {
        requests: Vec<NewTicket>,
        caller: Caller,
    },
    /// Answers as a creation would, and stores nothing.
    Quote {
        request: Box<NewTicket>,
        caller: Caller,
    },
    Act {
        ticket: TicketId,
        action: Action,
        actor: Actor,
        dry_run: bool,
    },
    Callback(AttemptId, Callback),
    Reply(AttemptId, Reply),
    /// The replica that is on record as the attempt's sender has no such call open.
    Lost(AttemptId, ReplicaId),
    /// Gives a claim the task that it has asked for in particular.
    Pick(ClaimId, TicketId),
    /// The attempt was claimed at that time, but its worker will never hear of it.
    Undelivered(AttemptId, Time),
    Wake(TicketId, WakeReason),
    Message(MessageRow, Message),
}

/// The row of the table `messages` that holds a message.
#[derive(Clone, Debug, Default)]
pub struct MessageRow {
    pub id: i64,
    /// The workflow of the ticket that sent it.
    pub workflow: Name,
}

/// Why a ticket is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WakeReason {
    /// A sleep, a backoff or a timeout may have ended.
    Timer,
    /// Only its forecast and its lateness can have changed.
    Bookkeeping,
    /// A pool that it waits in has gone down, or has come back.
    StaleForecast,
    /// It is a child that was held for a full pool, which has room now.
    PoolHasRoom,
    /// A calendar that its version names has been edited.
    Calendar,
    /// Its last transition was interrupted.
    Interrupted,
}

impl Command {
    /// Takes back a call that was committed, or may have been, and that `sender` will never pass on.
    pub fn never_sent(call: &Dispatch, sender: ReplicaId) -> Self {
        match call.claim {
            Some(_) => Self::Undelivered(call.job.attempt_id, call.started_at),
            None => Self::Lost(call.job.attempt_id, sender),
        }
    }

    /// The one ticket that it changes, unless it makes new ones.
    pub fn ticket(&self) -> Option<TicketId> {
        match self {
            Self::Create { .. } | Self::Quote { .. } => None,
            Self::Act { ticket, .. } | Self::Pick(_, ticket) | Self::Wake(ticket, _) => Some(*ticket),
            Self::Callback(attempt, _)
            | Self::Reply(attempt, _)
            | Self::Lost(attempt, _)
            | Self::Undelivered(attempt, _) => Some(attempt.ticket),
            Self::Message(_, message) => Some(message.recipient),
        }
    }

    /// The tickets that it asks to have made or quoted.
    pub(super) fn new_tickets(&self) -> &[NewTicket] {
        match self {
            Self::Create { requests, .. } => requests,
            Self::Quote { request, .. } => std::slice::from_ref(request),
            _ => &[],
        }
    }

    /// Roughly what it adds to a commit, in bytes.
    pub fn estimated_bytes(&self) -> usize {
        const PER_TICKET: usize = 2_000;
        match self {
            Self::Create { .. } | Self::Quote { .. } => {
                // Each label is a row and an index entry.
                let labels = |new: &NewTicket| new.labels.as_ref().map_or(0, |labels| PER_TICKET / 8 * labels.len());
                let bytes = |new: &NewTicket| PER_TICKET + labels(new) + new.data.as_ref().map_or(0, Json::bytes);
                self.new_tickets().iter().map(bytes).sum()
            }
            Self::Act { action: Action::Signal { body: payload, .. }, .. }
            | Self::Act { action: Action::Patch(Patch { data: Some(Some(payload)), .. }), .. }
            | Self::Act { action: Action::Settle { settlement: Settlement::Complete(payload), .. }, .. }
            | Self::Callback(_, Callback::Complete(payload))
            | Self::Reply(_, Reply::Succeeded(payload)) => PER_TICKET + payload.bytes(),
            Self::Message(_, message) => PER_TICKET + message.bytes(),
            _ => PER_TICKET,
        }
    }
}

/// The tickets that a command made or acted on, as committed.
pub type CommandResult = Result<SmallVec<[Touched; 1]>, Refusal>;

#[derive(Clone, Debug)]
pub struct Touched {
    pub id: TicketId,
    /// Filled in after the commit, or at once by a dry run. None for a repeated creation, which reads no ticket.
    pub ticket: Option<Arc<Ticket>>,
    /// False for a repeated request, or one that asked for what already holds.
    pub changed: bool,
}

/// A ticket and one of its revisions. Revision 0 stands for nothing of the ticket.
pub type TicketRevision = (TicketId, u32);
/// A ticket and the id of one of its blobs.
pub type BlobKey = (TicketId, u32);
/// A blob's value, or, if it is missing or damaged, the revision that its ticket has in the store.
pub type BlobRead = Result<Json, u32>;

/// What to read before the next round.
#[derive(Debug, Default)]
pub struct ReadPlan {
    /// Each with the revision that is cached, so that only later journal entries are read.
    pub tickets: Vec<TicketRevision>,
    /// Workflow and key.
    pub keys: Vec<UniqueKey>,
    pub versions: FxHashSet<VersionId>,
}

/// What was read for one round, besides the tickets themselves.
#[derive(Debug, Default)]
pub struct ReadResults {
    pub absent: FxHashSet<TicketId>,
    pub quarantined: FxHashMap<TicketId, Quarantined>,
    /// Users choose the keys, so this map resists collisions.
    pub keys: std::collections::HashMap<UniqueKey, Option<KeyHolder>>,
    /// An error says how the version is damaged.
    pub versions: FxHashMap<VersionId, Result<Arc<Version>, String>>,
}

/// The ticket that has a key.
#[derive(Clone, Debug)]
pub struct KeyHolder {
    pub ticket: TicketId,
    /// The hash of the request that made it. None if its row is damaged.
    pub fingerprint: Option<String>,
}

#[derive(Debug)]
pub struct Quarantined {
    pub cause: String,
    pub is_readable: bool,
    /// None if it cannot be read, or if it is a child that was never stored.
    pub ticket: Option<Arc<Ticket>>,
}

/// What the store has for a ticket.
#[derive(Debug)]
pub struct TicketRead {
    pub id: TicketId,
    /// Why it is in quarantine, if it is.
    pub quarantine: Option<String>,
    /// `Ok(None)` if there is no such ticket. An error says how it is damaged.
    pub stored: Result<Option<Box<StoredTicket>>, String>,
}
