//! What other tasks send to the driver, which alone owns the replica's state.

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::Snapshot;
use super::watchers::Watch;
use crate::round::{Command, Core};
use crate::store::Hint;
use crate::ticket::Refusal;
use crate::value::{Name, Time};

pub(super) enum Mail {
    Command(Command, Option<Waiter>),
    /// The catalog has changed. Answered once this replica has caught up.
    Refresh(oneshot::Sender<()>),
    Heard(Hint),
    /// A pool has become congested, or has ceased to be.
    Congestion(Name),
    Stop,
}

/// A look at the scheduler. These have a channel of their own, so that no crowd of readers delays a command.
pub(super) type Question = Box<dyn FnOnce(&mut Core<Waiter>, Time) + Send>;

pub(super) struct Inbox {
    pub mail: mpsc::UnboundedReceiver<Mail>,
    pub questions: mpsc::UnboundedReceiver<Question>,
}

pub(super) struct Waiter {
    pub wants: Wants,
    pub answer: oneshot::Sender<Result<Acknowledgement, Refusal>>,
    pub _room: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wants {
    Nothing,
    Tickets,
    /// The ticket, and word of when it finishes.
    Finish,
}

#[derive(Default)]
pub(super) struct Acknowledgement {
    pub changed: Vec<bool>,
    pub snapshots: Vec<Snapshot>,
    pub watch: Option<Watch>,
}
