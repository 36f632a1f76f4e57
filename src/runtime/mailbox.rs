//! What other tasks send to the driver, which alone owns the replica's state.

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::LiveTicket;
use super::pool_requests::{Call, PoolAnswer};
use super::watchers::Watch;
use crate::round::{Claim, Command, StateMachine};
use crate::store::Notification;
use crate::ticket::{Callback, ClaimId, Refusal};
use crate::value::{AttemptId, Name, TicketId, Time};

pub(super) type Mailbox = mpsc::UnboundedSender<DriverInput>;

pub(super) enum DriverInput {
    Command(Command, Option<Waiter>),
    Claim {
        id: ClaimId,
        claim: Box<Claim>,
        results: Vec<(AttemptId, Callback)>,
        answer: ClaimWaiter,
    },
    /// Nobody waits for its answer any more.
    AbandonClaim(ClaimId),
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

/// Is told what came of a claim's results, and of the claim itself.
pub(super) type ClaimWaiter = oneshot::Sender<(Vec<Result<(), Refusal>>, Delivery)>;

/// An answer on its way. If it is dropped anywhere along it, the tasks in it are given back.
pub(super) struct Delivery {
    pub answer: PoolAnswer,
    mailbox: Mailbox,
}

impl Delivery {
    pub fn new(answer: PoolAnswer, mailbox: &Mailbox) -> Self {
        Self { answer, mailbox: mailbox.clone() }
    }

    pub fn calls(&self) -> &[Call] {
        if let PoolAnswer::Calls(calls) = &self.answer { calls } else { &[] }
    }

    /// From here on, its tasks are their worker's.
    pub fn accept(mut self) -> PoolAnswer {
        std::mem::take(&mut self.answer)
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        for call in self.calls() {
            self.mailbox
                .send(DriverInput::Command(Command::Undelivered(call.job.attempt_id, call.claimed_at), None))
                .ok();
        }
    }
}
