//! What other tasks send to the driver, which alone owns the replica's state.

use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::LiveTicket;
use super::watchers::Watch;
use crate::round::{Command, StateMachine};
use crate::store::Notification;
use crate::ticket::Refusal;
use crate::value::{Name, TicketId, Time};

pub(super) enum DriverInput {
    Command(Command, Option<Waiter>),
    /// The catalog has changed. Answered once this replica has caught up.
    Refresh(oneshot::Sender<()>),
    /// From any replica, this one included.
    Notification(Notification),
    /// An engine has become congested, or has ceased to be.
    Congestion(Name),
    Stop,
}

/// Runs on the driver, to read the scheduler. Queries have their own channel, so that they delay no command.
pub(super) type SchedulerQuery = Box<dyn FnOnce(&mut StateMachine<Waiter>, Time) + Send>;

/// A request that waits for its command to be committed.
pub(super) struct Waiter {
    pub answer_with: AnswerWith,
    pub answer: oneshot::Sender<Result<Acknowledgement, Refusal>>,
    /// Held until the answer, to bound the creations that wait.
    pub _creation_bytes: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AnswerWith {
    Nothing,
    Tickets,
    /// The ticket, and a [`Watch`] for its finish.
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
    pub(super) snapshot: Option<LiveTicket>,
}
