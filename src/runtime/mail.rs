//! What other tasks send to the driver, which alone owns the replica's state.

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::Snapshot;
use super::watchers::Watch;
use crate::round::{Command, StateMachine};
use crate::store::Notification;
use crate::ticket::Refusal;
use crate::value::{Name, TicketId, Time};

pub(super) enum Mail {
    Command(Command, Option<Waiter>),
    /// The catalog has changed. Answered once this replica has caught up.
    Refresh(oneshot::Sender<()>),
    Heard(Notification),
    /// An engine has become congested, or has ceased to be.
    Congestion(Name),
    Stop,
}

/// A look at the scheduler. These have a channel of their own, so that no crowd of readers delays a command.
pub(super) type Question = Box<dyn FnOnce(&mut StateMachine<Waiter>, Time) + Send>;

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
    pub tickets: Vec<Committed>,
    pub watch: Option<Watch>,
}

/// A ticket that a command has made or acted on.
#[derive(Debug)]
pub struct Committed {
    pub id: TicketId,
    /// False if the same request had made it before, or if what was asked for held already.
    pub changed: bool,
    /// None if it has to be read.
    pub(super) snapshot: Option<Snapshot>,
}
