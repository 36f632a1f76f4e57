//! Keeps this replica's share of the pools.
//!
//! A replica's row in the store is its lease, and every commit checks that the row is still there.
//! Removing a silent replica's row frees its pools; each other replica then claims up to an equal
//! share, and gives up what it has beyond that.

use std::collections::{BTreeMap, BTreeSet};

use super::{Database, Interruption, Member, Members, PoolLease, Replica};
use crate::round::catch_panic;
use crate::scheduler::PoolReport;
use crate::value::{Name, ReplicaId, Span, Time};

const INTERVAL: Span = Span::from_secs(1);
/// The same when a pool has filled up, which the other replicas should hear of soon.
const SHORT_INTERVAL: Span = Span::from_millis(100);
/// A replica that is silent for this long is taken for dead.
const LEASE: Span = Span::from_secs(8);
/// The same for one whose connection has closed too, which a living replica would have reopened by now.
const LEASE_WHEN_DISCONNECTED: Span = Span::from_secs(2);
/// After an outage every lease has run out. The others get this long to come back too.
const REJOIN_GRACE: Span = Span::from_secs(2);

/// Spans here are readings of [`Database::uptime`].
#[derive(Default)]
pub(super) struct Leases {
    pub due_at: Span,
    rebalanced_at: Span,
    joined_at: Span,
    pub replica: Option<ReplicaId>,
    members: Vec<Member>,
    /// With the report that was last saved for each.
    owned: BTreeMap<Name, Option<PoolReport>>,
    /// The date of the last report read, for pools that others own.
    reports_read: BTreeMap<Name, Time>,
    /// The pools that are full by their stored backlog, which is all that other replicas know.
    reported_full: BTreeSet<Name>,
}

impl Leases {
    pub fn make_due(&mut self) {
        self.due_at = Span::ZERO;
    }

    pub fn has_peers(&self) -> bool {
        self.members.len() > 1
    }

    fn staying(&self) -> impl Iterator<Item = ReplicaId> {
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
    /// At the start of a session, when memory can no longer be trusted.
    pub(super) fn forget_pools(&mut self, replica: ReplicaId, uptime: Span) {
        let fresh = Leases { replica: Some(replica), joined_at: uptime, ..Leases::default() };
        let before = std::mem::replace(&mut self.leases, fresh);
        before.owned.keys().for_each(|pool| self.machine.scheduler.release(pool));
    }

    pub(super) async fn rebalance_pools<D: Database>(
        &mut self,
        database: &mut D,
    ) -> Result<(), Interruption<D::Error>> {
        (self.leases.rebalanced_at, self.leases.due_at) = (database.uptime(), database.uptime() + INTERVAL);
        self.remove_dead_replicas(database).await?;
        self.save_reports(database).await?;
        let Members { replicas, pools } = database.members(self.is_leaving).await?.ok_or(Interruption::Fenced)?;
        if std::mem::replace(&mut self.leases.members, replicas) != self.leases.members {
            self.polling.make_due();
        }
        self.take_share(database, &pools).await?;
        self.read_reports(database, pools).await?;

        let is_gone = |sender| !self.leases.members.iter().any(|member| member.id == sender);
        // After being taken for dead, this process still has the calls that it made under its old id.
        self.machine.resend(|attempt, sender| is_gone(sender) && !self.open_calls.contains(&attempt));
        Ok(())
    }

    async fn remove_dead_replicas<D: Database>(&mut self, database: &mut D) -> Result<(), D::Error> {
        let dead = if self.settings.is_sole && self.leases.members.is_empty() {
            database.remove_silent(Span::ZERO, Span::ZERO).await?
        } else if self.leases.has_peers() && database.uptime() - self.leases.joined_at > REJOIN_GRACE {
            database.remove_silent(LEASE, LEASE_WHEN_DISCONNECTED).await?
        } else {
            Vec::new()
        };
        if !dead.is_empty() {
            tracing::warn!(replicas = ?dead, "taking over from replicas that have gone silent");
            self.unannounced.leases = true;
        }
        Ok(())
    }

    async fn take_share<D: Database>(&mut self, database: &mut D, pools: &[PoolLease]) -> Result<(), D::Error> {
        let share = if self.is_leaving { 0 } else { pools.len().div_ceil(self.leases.staying().count().max(1)) };
        let ours = pools.iter().filter(|pool| pool.owner == self.leases.replica);
        let mut ours: Vec<_> = ours.map(|pool| pool.name.clone()).collect();
        if ours.len() > share {
            self.give_up(database, &ours.split_off(share)).await?;
        } else if ours.len() < share && pools.iter().any(|pool| pool.owner.is_none()) {
            ours.extend(database.claim(share - ours.len()).await?);
        }
        ours.retain(|pool| !self.leases.owned.contains_key(pool));
        if !ours.is_empty() {
            self.adopt(database, &ours).await?;
        }
        Ok(())
    }

    async fn save_reports<D: Database>(&mut self, database: &mut D) -> Result<(), D::Error> {
        let mut changed = Vec::new();
        for (pool, saved) in &mut self.leases.owned {
            let report = self.machine.scheduler.report(pool, database.now());
            if report != *saved {
                changed.extend(report.clone().map(|report| (report, self.machine.scheduler.backlog(pool))));
                *saved = report;
            }
        }
        if changed.is_empty() { Ok(()) } else { database.save_reports(&changed).await }
    }

    async fn read_reports<D: Database>(&mut self, database: &mut D, pools: Vec<PoolLease>) -> Result<(), D::Error> {
        let full = pools.iter().filter(|pool| pool.backlog >= self.settings.max_backlog);
        let full: BTreeSet<_> = full.map(|pool| pool.name.clone()).collect();
        let mut newly_full = full.difference(&self.leases.reported_full);
        self.unannounced.leases |= newly_full.any(|pool| self.leases.owned.contains_key(pool));
        self.leases.reported_full = full;

        let Leases { owned, reports_read, .. } = &mut self.leases;
        let is_new =
            |pool: &PoolLease| reports_read.insert(pool.name.clone(), pool.reported_at) != Some(pool.reported_at);
        let theirs = pools.into_iter().filter(|pool| !owned.contains_key(&pool.name));
        let fresh: Vec<_> = theirs.filter(is_new).map(|pool| pool.name).collect();
        if !fresh.is_empty() {
            let reports = database.reports(&fresh).await?.into_iter().filter_map(|(_, report)| report);
            reports.for_each(|report| self.machine.scheduler.hear(report));
        }
        Ok(())
    }

    /// Counts for the pools that this replica owns, and goes by the reports for the others.
    pub(super) fn find_full_pools(&mut self) {
        let Leases { owned, reported_full, due_at, rebalanced_at, .. } = &mut self.leases;
        let mut full: BTreeSet<_> =
            self.machine.scheduler.pools_with_backlog(self.settings.max_backlog).cloned().collect();
        if !full.is_subset(reported_full) {
            *due_at = (*due_at).min(*rebalanced_at + SHORT_INTERVAL);
        }
        full.extend(reported_full.iter().filter(|pool| !owned.contains_key(*pool)).cloned());
        if !self.machine.full_pools.is_subset(&full) {
            self.polling.make_due();
        }
        self.machine.full_pools = full;
    }

    async fn give_up<D: Database>(&mut self, database: &mut D, pools: &[Name]) -> Result<(), D::Error> {
        for pool in pools {
            self.leases.owned.remove(pool);
            self.leases.reports_read.remove(pool);
            self.machine.scheduler.release(pool);
        }
        database.give_up(pools).await?;
        tracing::info!(?pools, "handed over pools");
        self.unannounced.leases = true;
        Ok(())
    }

    async fn adopt<D: Database>(&mut self, database: &mut D, pools: &[Name]) -> Result<(), D::Error> {
        let (machine, now) = (&mut self.machine, database.now());
        for (pool, report) in database.reports(pools).await? {
            self.leases.owned.insert(pool.clone(), report.clone());
            machine.adopt(pool, report, now);
        }
        database
            .read_work(pools, |ticket, row| {
                let restored = row
                    .and_then(|(version, work)| catch_panic(|| machine.scheduler.restore(version, ticket, work, now)));
                restored.unwrap_or_else(|cause| machine.quarantine(ticket, cause));
            })
            .await?;
        tracing::info!(?pools, "took over pools");
        // Its engines' last heartbeats may have gone to the last owner only.
        self.polling.reread_heartbeats();
        self.poll(database).await
    }
}
