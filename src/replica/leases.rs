//! Keeps this replica's share of the pools.
//!
//! A replica's row in the store is its lease, and every commit checks that the row is still there.
//! Removing a silent replica's row frees its pools; each other replica then claims up to an equal
//! share, and gives up what it has beyond that.

use std::collections::BTreeSet;

use super::state::Leases;
use super::{Database, Interruption, Members, Owners, PoolLease, Replica};
use crate::round::catch_panic;
use crate::ticket::PERMITS_POOL;
use crate::value::{Name, Span};

/// The time between two rebalancings.
const INTERVAL: Span = Span::from_secs(1);
/// The same when a pool has filled up, which the other replicas should learn soon.
const SHORT_INTERVAL: Span = Span::from_millis(100);
/// A replica that is silent for this long is taken for dead.
const LEASE: Span = Span::from_secs(8);
/// The same for one whose connection has closed too, which a living replica would have reopened by now.
const LEASE_WHEN_DISCONNECTED: Span = Span::from_secs(2);
/// After an outage every lease has run out. The others get this long to come back too.
const REJOIN_GRACE: Span = Span::from_secs(2);

impl<T> Replica<T> {
    /// Removes dead replicas, exchanges pool reports, and claims or gives up pools to reach an equal share.
    pub(super) async fn rebalance_pools<D: Database>(
        &mut self,
        database: &mut D,
    ) -> Result<(), Interruption<D::Error>> {
        self.leases.rebalanced_at = database.uptime();
        self.leases.due_at = self.leases.rebalanced_at + INTERVAL;
        self.remove_dead_replicas(database).await?;
        self.save_reports(database).await?;
        let Members { replicas, pools } = database.members(self.is_leaving).await?.ok_or(Interruption::Fenced)?;
        if std::mem::replace(&mut self.leases.members, replicas) != self.leases.members {
            self.polling.make_due();
        }
        self.take_share(database, &pools).await?;
        self.note_owners(&pools);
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

    /// `pools` were read before this replica took its share.
    fn note_owners(&mut self, pools: &[PoolLease]) {
        let Leases { replica: own, members, owned, owners, .. } = &mut self.leases;
        let owner = |pool: &PoolLease| {
            if owned.contains_key(&pool.name) { *own } else { pool.owner.filter(|_| pool.owner != *own) }
        };
        let pools = pools
            .iter()
            .filter(|pool| pool.name != PERMITS_POOL)
            .map(|pool| (pool.name.clone(), owner(pool)))
            .collect();
        let new = Owners { own: *own, members: members.iter().map(|member| member.id).collect(), pools };
        if **owners != new {
            *owners = new.into();
        }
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
            self.machine.release(pool, database.now());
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
        let reading = database.read_work(pools, |ticket, row| {
            let restore = |(version, work)| catch_panic(|| machine.scheduler.restore(version, ticket, work, now));
            row.and_then(restore).unwrap_or_else(|cause| machine.quarantine(ticket, cause));
        });
        reading.await?;
        tracing::info!(?pools, "took over pools");
        self.unannounced.leases = true;
        // Its engines' last heartbeats may have gone to the last owner only.
        self.polling.reread_heartbeats();
        self.poll(database).await
    }
}
