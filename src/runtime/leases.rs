//! Keeps this replica's lease, and its share of the pools.
//!
//! A replica's row in the store is its lease, and every commit checks that the row is still there.
//! Removing a silent replica's row frees its pools; each other replica then claims up to an equal
//! share, and gives up what it has beyond that.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::driver::{Driver, Interruption};
use crate::scheduler::PoolReport;
use crate::store::{Hint, Roll, Session, StoreError};
use crate::value::{Name, ReplicaId, Span, Time};

const RENEWAL: Duration = Duration::from_secs(1);
/// A replica that is silent for this long is taken for dead.
const LEASE: Span = Span::from_secs(8);
/// The same for one whose connection has closed too, which a living replica would have reopened by now.
const LEASE_WHEN_DISCONNECTED: Span = Span::from_secs(2);
/// After an outage every lease has run out. The others get this long to come back too.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(2);

pub(super) struct Leases {
    pub due_at: Instant,
    replica: Option<ReplicaId>,
    joined_at: Instant,
    /// In the order of their ids, each with whether it is leaving.
    replicas: Vec<(ReplicaId, bool)>,
    /// With the report that was last saved for each.
    owned: BTreeMap<Name, Option<PoolReport>>,
    /// The date of the last report read, for pools that others own.
    heard: BTreeMap<Name, Time>,
}

impl Default for Leases {
    fn default() -> Self {
        Self {
            due_at: Instant::now(),
            replica: None,
            joined_at: Instant::now(),
            replicas: Vec::new(),
            owned: BTreeMap::new(),
            heard: BTreeMap::new(),
        }
    }
}

impl Leases {
    pub fn hurry(&mut self) {
        self.due_at = Instant::now();
    }

    pub fn replica(&self) -> Option<ReplicaId> {
        self.replica
    }

    pub fn has_peers(&self) -> bool {
        self.replicas.len() > 1
    }

    fn staying(&self) -> impl Iterator<Item = ReplicaId> {
        self.replicas.iter().filter(|(_, leaving)| !leaving).map(|(id, _)| *id)
    }

    /// Whether this is the oldest replica that stays.
    pub fn leads(&self) -> bool {
        self.staying().next().is_some_and(|oldest| Some(oldest) == self.replica)
    }

    pub fn has_left_pools(&self) -> bool {
        self.replicas.iter().any(|&(id, leaving)| Some(id) == self.replica && leaving)
    }
}

impl Driver {
    /// At the start of a session, when memory can no longer be trusted.
    pub fn forget_pools(&mut self, replica: ReplicaId) {
        let before = std::mem::replace(&mut self.leases, Leases { replica: Some(replica), ..Leases::default() });
        let mut core = self.shared.core.lock();
        before.owned.keys().for_each(|pool| core.scheduler.release(pool));
    }

    pub async fn tend_leases(&mut self, session: &mut Session) -> Result<(), Interruption> {
        let (leaving, sole) = (self.shared.stopping.is_cancelled(), self.shared.config.sole_replica);
        self.leases.due_at = Instant::now() + RENEWAL;
        let certain = sole && self.leases.replicas.is_empty();
        if certain || (self.leases.has_peers() && self.leases.joined_at.elapsed() > BENEFIT_OF_DOUBT) {
            let (connected, disconnected) = if certain { Default::default() } else { (LEASE, LEASE_WHEN_DISCONNECTED) };
            let dead = session.remove_silent(connected, disconnected).await?;
            if !dead.is_empty() {
                tracing::warn!(replicas = ?dead, "taking over from replicas that have gone silent");
                self.hint(Hint { leases: true, ..Hint::default() });
            }
        }
        let Roll { replicas, pools } = session.renew(leaving).await?.ok_or(Interruption::Fenced)?;
        if std::mem::replace(&mut self.leases.replicas, replicas) != self.leases.replicas {
            self.agenda.hurry();
        }
        self.save_reports(session).await?;

        let share = if leaving { 0 } else { pools.len().div_ceil(self.leases.staying().count().max(1)) };
        let ours = pools.iter().filter(|pool| pool.owner == self.leases.replica);
        let mut ours: Vec<_> = ours.map(|pool| pool.name.clone()).collect();
        if ours.len() > share {
            self.give_up(session, &ours.split_off(share)).await?;
        } else if ours.len() < share && pools.iter().any(|pool| pool.owner.is_none()) {
            ours.extend(session.claim(share - ours.len()).await?);
        }
        ours.retain(|pool| !self.leases.owned.contains_key(pool));
        if !ours.is_empty() {
            self.adopt(session, &ours).await?;
        }

        let theirs = pools.into_iter().filter(|pool| !self.leases.owned.contains_key(&pool.name));
        let reports: Vec<_> = theirs.map(|pool| (pool.name, pool.reported_at)).collect();
        self.hear_reports(session, reports).await?;
        self.resend_lost_attempts();
        Ok(self.recheck_watched().await?)
    }

    async fn save_reports(&mut self, session: &mut Session) -> Result<(), StoreError> {
        let mut changed = Vec::new();
        for (pool, saved) in &mut self.leases.owned {
            let report = self.shared.core.lock().scheduler.report(pool, self.shared.clock.now());
            if report != *saved {
                changed.extend(report.clone().map(|report| (pool.clone(), report)));
                *saved = report;
            }
        }
        if changed.is_empty() { Ok(()) } else { session.save_reports(&changed).await }
    }

    async fn hear_reports(&mut self, session: &mut Session, dates: Vec<(Name, Time)>) -> Result<(), StoreError> {
        let is_new = |(pool, date): &(Name, Time)| self.leases.heard.insert(pool.clone(), *date) != Some(*date);
        let fresh: Vec<_> = dates.into_iter().filter(is_new).map(|(pool, _)| pool).collect();
        if !fresh.is_empty() {
            let reports = session.reports(&fresh).await?;
            let mut core = self.shared.core.lock();
            reports.into_iter().filter_map(|(_, report)| report).for_each(|report| core.scheduler.hear(report));
        }
        Ok(())
    }

    async fn give_up(&mut self, session: &mut Session, pools: &[Name]) -> Result<(), StoreError> {
        for pool in pools {
            self.leases.owned.remove(pool);
            self.leases.heard.remove(pool);
            self.shared.core.lock().scheduler.release(pool);
        }
        session.give_up(pools).await?;
        tracing::info!(?pools, "handed over pools");
        self.hint(Hint { leases: true, ..Hint::default() });
        Ok(())
    }

    async fn adopt(&mut self, session: &mut Session, pools: &[Name]) -> Result<(), StoreError> {
        let (shared, now) = (self.shared.clone(), self.shared.clock.now());
        for (pool, report) in session.reports(pools).await? {
            self.leases.owned.insert(pool.clone(), report.clone());
            shared.core.lock().adopt(pool, report, now);
        }
        session
            .read_work(pools, |version, id, work| shared.core.lock().scheduler.restore(version, id, work, now))
            .await?;
        tracing::info!(?pools, "took over pools");
        // Its engines' last heartbeats may have gone to the last owner only.
        self.agenda.reread_heartbeats();
        self.read_news(session).await
    }

    fn resend_lost_attempts(&mut self) {
        let is_gone = |sender| !self.leases.replicas.iter().any(|(id, _)| *id == sender);
        // After being taken for dead, this process still has the calls that it made under its old id.
        self.shared.core.lock().resend(|attempt, sender| is_gone(sender) && !self.shared.calls.is_in_flight(attempt));
    }

    /// Hints can be lost, and so can the answer to a commit that finished a ticket.
    async fn recheck_watched(&mut self) -> Result<(), StoreError> {
        let watched = self.shared.watchers.prune();
        if !watched.is_empty() {
            self.shared.watchers.finished_elsewhere(&self.shared.store.finished_among(&watched).await?);
        }
        Ok(())
    }
}
