//! A replica's state, and the steps of one turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::polling::Polling;
use super::{Database, Member};
use crate::round::{Claim, CommitOutcome, Effects, ReadResults, Round, StateMachine};
use crate::scheduler::PoolReport;
use crate::ticket::{Callback, ClaimId};
use crate::value::{AttemptId, Name, ReplicaId, Span, Time};

/// Races are rare, so this many failed commits in a row mean that something else is wrong.
const MAX_FAILED_COMMITS: u32 = 50;

#[derive(Clone, Copy, Debug)]
pub struct ReplicaSettings {
    /// Whether it is certain that no other replica runs, so that no lease of a dead one needs to run out.
    pub is_sole: bool,
    /// A pool with this many queued tasks is full.
    pub max_backlog: usize,
    pub cache_bytes: usize,
}

impl ReplicaSettings {
    /// For small tickets: some thousands, which is more than a replica works on at once at full speed.
    pub const CACHE_BYTES: usize = 32 << 20;
}

/// `T` stands for whoever waits for a command's answer.
pub struct Replica<T> {
    pub machine: StateMachine<T>,
    pub(super) settings: ReplicaSettings,
    pub(super) leases: Leases,
    pub(super) polling: Polling,
    pub(super) is_leaving: bool,
    /// The attempts that this process sends, from the commit that opens one to the commit that records its reply.
    pub(super) open_calls: FxHashSet<AttemptId>,
    failed_commits: u32,
    pub(super) unannounced: Changed,
}

/// What other replicas would find at their next poll, and may as well look for now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Changed {
    /// The inbox, the messages, the timers or the catalog.
    pub work: bool,
    /// A replica has come or is going, or a pool is free or full.
    pub leases: bool,
}

/// Who owns which pool, as this replica last heard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owners {
    /// This replica, while it is connected.
    pub own: Option<ReplicaId>,
    pub members: Vec<ReplicaId>,
    pub pools: BTreeMap<Name, Option<ReplicaId>>,
}

/// Why a session has to end.
#[derive(Debug, thiserror::Error)]
pub enum Interruption<E> {
    #[error(transparent)]
    Database(#[from] E),
    #[error("another replica has taken this one for dead")]
    Fenced,
    #[error("commits keep failing")]
    Contention,
}

/// What the replica knows of the members and their pools. Spans here are readings of [`Database::uptime`].
#[derive(Default)]
pub(super) struct Leases {
    pub due_at: Span,
    pub rebalanced_at: Span,
    pub joined_at: Span,
    pub replica: Option<ReplicaId>,
    pub members: Vec<Member>,
    /// Replaced only when it has changed.
    pub owners: Arc<Owners>,
    /// With the report that was last saved for each.
    pub owned: BTreeMap<Name, Option<PoolReport>>,
    /// The date of the last report read, for pools that others own.
    pub reports_read: BTreeMap<Name, Time>,
    /// The pools that are full by their stored backlog, which is all that other replicas know.
    pub reported_full: BTreeSet<Name>,
}

impl Leases {
    pub fn make_due(&mut self) {
        self.due_at = Span::ZERO;
    }

    pub fn has_peers(&self) -> bool {
        self.members.len() > 1
    }

    pub fn staying(&self) -> impl Iterator<Item = ReplicaId> {
        self.members.iter().filter(|member| !member.is_leaving).map(|member| member.id)
    }

    /// Whether this is the oldest replica that stays.
    pub fn is_leader(&self) -> bool {
        self.staying().next().is_some_and(|oldest| Some(oldest) == self.replica)
    }

    pub fn has_left_pools(&self) -> bool {
        self.members.iter().any(|member| Some(member.id) == self.replica && member.is_leaving)
    }
}

impl<T> Replica<T> {
    pub fn new(settings: ReplicaSettings, seed: u64) -> Self {
        Self {
            machine: StateMachine::new(ReplicaId::default(), settings.cache_bytes, seed),
            settings,
            leases: Leases::default(),
            polling: Polling::default(),
            is_leaving: false,
            open_calls: FxHashSet::default(),
            failed_commits: 0,
            unannounced: Changed::default(),
        }
    }

    /// Its id in the last session, under which to connect again.
    pub fn id(&self) -> Option<ReplicaId> {
        self.leases.replica
    }

    /// Begins a session, and takes a share of the pools.
    pub async fn join<D: Database>(&mut self, database: &mut D) -> Result<(), Interruption<D::Error>> {
        self.polling = Polling::default();
        self.failed_commits = 0;
        // Other replicas may have taken the pools while this one was away.
        self.leases.owned.keys().for_each(|pool| self.machine.release(pool, database.now()));
        self.leases = Leases { replica: Some(database.replica()), joined_at: database.uptime(), ..Leases::default() };
        self.poll(database).await?;
        self.machine.reconnect(database.replica(), database.now());
        self.rebalance_pools(database).await?;
        self.unannounced.leases = true;
        Ok(())
    }

    /// Ends a session. `round` is the one that was being committed, which may or may not have gone through.
    pub fn disconnect(&mut self, round: Option<Round>, now: Time) {
        self.machine.abandon(round, now);
    }

    /// Hands over its pools at the next turn.
    pub fn leave(&mut self) {
        self.is_leaving = true;
        self.leases.make_due();
    }

    pub fn owners(&self) -> &Arc<Owners> {
        &self.leases.owners
    }

    /// See [`StateMachine::claim`].
    pub fn claim(&mut self, id: ClaimId, claim: Claim, results: Vec<(AttemptId, Callback)>, now: Time) {
        // Its worker may just have freed a slot through another replica, and there is no time to be told of that.
        if self.leases.has_peers() && (claim.until <= now || claim.pick.is_some()) {
            self.polling.make_due();
        }
        self.machine.claim(id, claim, results, now);
    }

    pub fn has_open_calls(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// Whether it has handed over its pools, and has nothing left to finish.
    pub fn has_left(&self) -> bool {
        self.leases.has_left_pools() && !self.has_open_calls() && !self.machine.is_busy()
    }

    /// Looks at the next turn for what another replica, or the API, has changed.
    pub fn expect_changes(&mut self, changed: Changed) {
        self.polling.make_due();
        if changed.leases {
            self.leases.make_due();
        }
    }

    /// What it has changed since it was last asked. None if there is no other replica to tell.
    pub fn take_changed(&mut self) -> Option<Changed> {
        Some(std::mem::take(&mut self.unannounced)).filter(|_| self.leases.has_peers())
    }

    /// How long it can wait for a command before it has to take a turn anyway.
    pub fn idle_time(&self, now: Time, uptime: Span) -> Span {
        if self.machine.is_busy() {
            return Span::ZERO;
        }
        let timers = self.machine.next_wake().into_iter().chain(self.polling.next_timer);
        timers.map(|at| at - now).fold(self.polling.due_at.min(self.leases.due_at) - uptime, Span::min)
    }

    /// Polls and rebalances if that is due, reads what the next commands need, and decides a round.
    pub async fn prepare<D: Database>(&mut self, database: &mut D) -> Result<Round, Interruption<D::Error>> {
        if self.failed_commits > MAX_FAILED_COMMITS {
            return Err(Interruption::Contention);
        }
        if self.polling.is_due(database.now(), database.uptime()) {
            self.poll(database).await?;
        }
        if self.leases.due_at <= database.uptime() {
            self.rebalance_pools(database).await?;
        }
        self.machine.select_commands();
        let loaded = self.read(database).await?;
        self.find_full_pools();
        Ok(self.machine.decide(database.now(), &loaded, &|| database.uptime()))
    }

    pub(super) async fn poll<D: Database>(&mut self, database: &mut D) -> Result<(), D::Error> {
        let revision = self.machine.catalog().revision;
        while self.polling.poll_page(&mut self.machine, database, self.leases.is_leader()).await? {}
        if self.machine.catalog().revision != revision {
            // A new catalog may name new pools.
            self.leases.make_due();
        }
        Ok(())
    }

    async fn read<D: Database>(&mut self, database: &mut D) -> Result<ReadResults, D::Error> {
        let (plan, mut loaded) = (self.machine.read_plan(), ReadResults::default());
        if !plan.versions.is_empty() {
            loaded.versions.extend(database.versions(&Vec::from_iter(plan.versions)).await?);
        }
        if !plan.keys.is_empty() {
            let holders = database.key_holders(&plan.keys).await?;
            loaded.keys.extend(plan.keys.into_iter().zip(holders));
        }
        if !plan.tickets.is_empty() {
            let reads = database.tickets(&plan.tickets).await?;
            self.machine.insert_tickets(reads, &mut loaded, database.now());
            // The scheduler has to know of every change that these tickets show.
            self.poll(database).await?;
        }
        let blobs = self.machine.take_blobs_to_read(&loaded);
        if !blobs.is_empty() {
            for (&(ticket, blob), value) in blobs.iter().zip(database.blobs(&blobs).await?) {
                self.machine.insert_blob(ticket, blob, value);
            }
        }
        Ok(loaded)
    }

    /// Applies the outcome of a commit. The caller has to send the writes' dispatches, and submit their replies.
    pub fn settle(&mut self, round: Round, committed: &CommitOutcome, now: Time) -> Effects<T> {
        let sends_messages = !round.bounces.is_empty() || round.writes.iter().any(|w| !w.delta.messages.is_empty());
        let changes_quarantine = !round.quarantined.is_empty() || !round.released.is_empty();
        self.unannounced.work |= sends_messages || changes_quarantine || !round.notices.is_empty();
        if sends_messages || changes_quarantine || !round.messages_read.is_empty() {
            self.polling.make_due();
        }
        match committed {
            CommitOutcome::Committed(left_out) => {
                self.failed_commits = 0;
                if !left_out.conflicts.is_empty() {
                    self.polling.make_due();
                }
            }
            // The catalog has changed, the lease is lost, or another replica won a race.
            CommitOutcome::Failed => {
                self.failed_commits += 1;
                self.expect_changes(Changed { work: true, leases: true });
            }
        }

        let effects = self.machine.settle(round, committed, now);
        effects.replied.iter().for_each(|attempt| _ = self.open_calls.remove(attempt));
        for write in &effects.writes {
            self.open_calls.extend(write.delta.dispatches.iter().map(|dispatch| dispatch.job.attempt_id));
            if let Some(wake_at) = write.ticket.wake_at().filter(|_| write.delta.row_changed) {
                self.unannounced.work |= self.polling.expect_timer(wake_at, now);
            }
        }
        for (ticket, cause) in &effects.quarantined {
            tracing::error!(%ticket, cause, "a ticket has been quarantined");
        }
        effects
    }
}
