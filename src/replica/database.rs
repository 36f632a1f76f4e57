//! All that a replica asks of the database. The service has PostgreSQL behind it, and the seeded tests a model.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::catalog::Catalog;
use crate::round::{
    BlobKey, BlobRead, KeyHolder, MessageRow, Round, TicketRead, TicketRevision, WakeReason, WorkNotice,
};
use crate::scheduler::PoolReport;
use crate::ticket::{Message, UniqueKey, Work};
use crate::value::{Name, ReplicaId, Span, TicketId, Time, VersionId};
use crate::workflow::Version;

/// One connection of one replica. Each call is atomic, and none holds a lock when it has returned.
///
/// An `Err` means that the database is away. What is wrong with one ticket or version comes back as a value.
#[expect(async_fn_in_trait, reason = "a replica stays on one thread")]
pub trait Database {
    type Error;

    fn replica(&self) -> ReplicaId;
    /// The database's time.
    fn now(&self) -> Time;
    /// A local clock that only goes forward.
    fn uptime(&self) -> Span;

    async fn poll(&mut self, poll: &Poll) -> Result<PollResult, Self::Error>;
    async fn catalog(&mut self) -> Result<Catalog, Self::Error>;
    /// Loads as many of the versions as fit in a bounded read, and at least one.
    async fn versions(&mut self, ids: &[VersionId]) -> Result<Vec<(VersionId, MaybeVersion)>, Self::Error>;
    /// The ticket that holds each workflow's key, if any does.
    async fn key_holders(&mut self, keys: &[UniqueKey]) -> Result<Vec<Option<KeyHolder>>, Self::Error>;
    /// Each ticket's row, and its journal after the revision given; as many as make a bounded read.
    async fn tickets(&mut self, asked: &[TicketRevision]) -> Result<Vec<TicketRead>, Self::Error>;
    async fn blobs(&mut self, asked: &[BlobKey]) -> Result<Vec<BlobRead>, Self::Error>;
    /// Commits a round, or `only` what belongs to these tickets. After an error nobody knows whether it did.
    async fn commit(
        &mut self,
        round: &Round,
        only: Option<&FxHashSet<TicketId>>,
    ) -> Result<CommitResponse, Self::Error>;

    /// None if this replica has been taken for dead. A `leaving` one is marked so.
    async fn members(&mut self, leaving: bool) -> Result<Option<Members>, Self::Error>;
    /// Removes the other replicas that have been silent too long for one that is still `connected`,
    /// or for one that is `disconnected`, and returns them.
    async fn remove_silent(&mut self, connected: Span, disconnected: Span) -> Result<Vec<ReplicaId>, Self::Error>;
    /// Takes up to `count` pools that have no owner.
    async fn claim(&mut self, count: usize) -> Result<Vec<Name>, Self::Error>;
    async fn give_up(&mut self, pools: &[Name]) -> Result<(), Self::Error>;
    /// Stores each report with its pool's backlog, which is the number of its queued tasks.
    async fn save_reports(&mut self, reports: &[(PoolReport, usize)]) -> Result<(), Self::Error>;
    /// A report that cannot be read counts as none, since all that it holds can be learned again.
    async fn reports(&mut self, pools: &[Name]) -> Result<Vec<(Name, Option<PoolReport>)>, Self::Error>;
    /// Empties the inbox of pools that were just claimed, and streams their work, without that of quarantined tickets.
    /// Notices that are written meanwhile may repeat part of it, which is harmless.
    async fn read_work(
        &mut self,
        pools: &[Name],
        restore: impl FnMut(TicketId, Result<(&Arc<Version>, &Work), String>),
    ) -> Result<(), Self::Error>;
}

/// When a timer is due, and its ticket. Timers are read in this order.
pub type TimerKey = (Time, TicketId);

/// A version, or how it is damaged.
pub type MaybeVersion = Result<Arc<Version>, String>;

#[derive(Debug)]
pub enum CommitResponse {
    /// All but the part of these tickets, which had changed.
    Done(Vec<TicketId>),
    /// Nothing was written: the replica is fenced, its catalog is stale, or it was in another's way.
    Stale,
    /// Nothing was written, because of something in the round. With `is_duplicate`, a row was there already.
    Refused { cause: String, is_duplicate: bool },
}

/// What to look for besides notices, which are always taken.
#[derive(Debug)]
pub struct Poll {
    /// The due timers that come after this one.
    pub timers: Option<TimerKey>,
    /// The messages, except those from tickets of these workflows.
    pub messages: Option<Vec<Name>>,
    /// The held children, except those that wait for one of these pools.
    pub held_children: Option<Vec<Name>>,
    pub heartbeats_after: Time,
}

/// What has happened outside this replica's memory. Quarantined tickets have no timers and no messages in it.
#[derive(Debug, Default)]
pub struct PollResult {
    pub catalog_revision: i64,
    /// They are gone from the inbox: if they are not taken in, the pools must be adopted anew.
    pub inbox: Vec<InboxItem>,
    pub more_inbox: bool,
    /// Each with its workflow.
    pub wakes: Vec<(TicketId, Name, WakeReason)>,
    /// The last timer among the wakes, if more are due.
    pub more_timers: Option<TimerKey>,
    /// The next timer, if it is due within a second.
    pub next_timer: Option<Time>,
    /// Each sender's in order.
    pub messages: Vec<(MessageRow, Message)>,
    /// Tickets with a notice or a message that cannot be read, and why.
    pub damaged: Vec<(TicketId, String)>,
    pub heartbeats: Vec<EngineHeartbeat>,
}

/// A row of the table `inbox`, through which other replicas tell a pool's owner of changes to its work.
#[derive(Debug)]
pub enum InboxItem {
    WorkNotice(Arc<Version>, Box<WorkNotice>),
    Quarantined(TicketId),
}

#[derive(Debug)]
pub struct EngineHeartbeat {
    pub engine: Name,
    pub running: u32,
    pub at: Time,
}

/// Who is there, and who owns what.
#[derive(Debug)]
pub struct Members {
    /// In the order of their ids.
    pub replicas: Vec<Member>,
    pub pools: Vec<PoolLease>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub id: ReplicaId,
    /// It finishes its open calls, and takes no pools.
    pub is_leaving: bool,
}

#[derive(Debug)]
pub struct PoolLease {
    pub name: Name,
    pub owner: Option<ReplicaId>,
    pub reported_at: Time,
    /// Its queued tasks, as last reported.
    pub backlog: usize,
}
