//! A round: commands and loaded tickets in, writes and dispatches out.
//!
//! The service, the simulator and the seeded tests all take the same [`StateMachine`] through the same steps:
//!
//! 1. [`StateMachine::submit`] commands as they come. [`StateMachine::select_commands`] picks a fair share of them.
//! 2. Read what [`StateMachine::read_plan`] lists. A command whose ticket is still missing waits for a later round.
//! 3. [`StateMachine::decide`]: apply the commands, then fill the free slots. Memory now runs ahead of the store.
//! 4. Commit the [`Round`]. A ticket that another replica changed first is left out, and the rest commits.
//! 5. [`StateMachine::settle`]: roll back what was left out and queue its commands again. The rest becomes [`Effects`].
//!
//! The store is the only source of truth. A cached ticket may be stale, so every answer, even a
//! refusal, waits for the commit to confirm the revision that it was based on.
//!
//! An error belongs to a ticket. One that cannot be read, that panics or that the store refuses is *quarantined*: it
//! stays as it is stored, leaves the queues, and takes no command but `retry`.

mod cache;
mod claims;
mod command;
mod decide;
mod machine;
mod panics;
mod queues;
mod settle;
mod webhook;
mod writes;

pub use claims::{CLAIM_PATIENCE, Claim, ClaimAnswer, Pick};
pub use command::{
    BlobKey, BlobRead, Command, CommandResult, KeyHolder, MessageRow, Quarantined, ReadPlan, ReadResults, TicketRead,
    TicketRevision, Touched, WakeReason,
};
pub use decide::Stopwatch;
pub use machine::StateMachine;
pub use panics::catch_panic;
pub use queues::CommandClass;
pub use settle::{CommitOutcome, Effects, LeftOut};
pub use webhook::{Webhook, Webhooks};
pub use writes::{Round, WorkNotice, Write};
