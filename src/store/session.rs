//! The connection on which one replica runs its rounds, as the [`Database`] that it is written against.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlx::PgConnection;

use super::versions::VersionMap;
use super::{Store, StoreError, leases};
use crate::catalog::Catalog;
use crate::replica::{CommitResponse, Database, MaybeVersion, Members, Poll, PollResult};
use crate::round::{KeyHolder, Round, TicketRead};
use crate::scheduler::PoolReport;
use crate::ticket::Work;
use crate::value::{Json, Name, ReplicaId, Span, TicketId, Time, VersionId};
use crate::workflow::Version;

/// A plan made while a table is tiny would go on scanning it after it has grown, so only key lookups are allowed.
pub(super) const KEYED_SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'";

/// It never opens a transaction: each statement commits by itself, so a frozen replica holds no lock.
pub struct Session {
    pub(super) store: Store,
    pub(super) connection: PgConnection,
    pub lease: Lease,
}

/// A replica's row, as of one of its connections.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub replica: ReplicaId,
    pub(super) session: i32,
}

impl Store {
    /// Connects as `previous` if that replica still exists, and else as a new one.
    ///
    /// This waits for any commit of the earlier session and fences those yet to arrive, so that what
    /// is read afterwards is final.
    pub async fn join(&self, previous: Option<ReplicaId>) -> Result<Session, StoreError> {
        const JOIN: &str = "
            WITH again AS (
                UPDATE replicas SET session = session + 1, seen_at = now_micros() WHERE id = $1 RETURNING id, session
            ), anew AS (
                INSERT INTO replicas (session) SELECT 1 WHERE NOT EXISTS (SELECT FROM again) RETURNING id, session
            )
            TABLE again UNION ALL TABLE anew";
        // Held as long as the connection lives, which tells a dead replica from a slow one.
        const TAKE_PRESENCE_LOCK: &str = "SELECT pg_advisory_lock_shared('replicas'::regclass::integer, $1)";
        let mut connection = self.driver.acquire().await?.detach();
        let (id, session) = sqlx::query_as(JOIN).bind(previous.map(|id| id.0)).fetch_one(&mut connection).await?;
        sqlx::query(TAKE_PRESENCE_LOCK).bind(id).execute(&mut connection).await?;
        Ok(Session { store: self.clone(), connection, lease: Lease { replica: ReplicaId(id), session } })
    }

    /// On a connection of its own, so that it waits for no round and no request.
    pub async fn renew(&self, lease: Lease) -> Result<(), StoreError> {
        let renew = sqlx::query("UPDATE replicas SET seen_at = now_micros() WHERE id = $1 AND session = $2");
        renew.bind(lease.replica.0).bind(lease.session).execute(&self.driver).await?;
        Ok(())
    }

    /// The key that signs callback tokens.
    pub async fn installation_secret(&self) -> Result<Vec<u8>, StoreError> {
        Ok(sqlx::query_scalar("SELECT secret FROM installation").fetch_one(&self.pool).await?)
    }
}

impl Session {
    pub async fn leave(mut self) -> Result<(), StoreError> {
        let leave = sqlx::query("DELETE FROM replicas WHERE id = $1").bind(self.lease.replica.0);
        leave.execute(&mut self.connection).await?;
        Ok(sqlx::Connection::close(self.connection).await?)
    }
}

impl Database for Session {
    type Error = StoreError;

    fn replica(&self) -> ReplicaId {
        self.lease.replica
    }

    fn now(&self) -> Time {
        self.store.clock.now()
    }

    fn uptime(&self) -> Span {
        self.store.clock.uptime()
    }

    async fn poll(&mut self, poll: &Poll) -> Result<PollResult, StoreError> {
        self.poll_page(poll).await
    }

    async fn catalog(&mut self) -> Result<Catalog, StoreError> {
        super::catalog::read(&mut self.connection).await
    }

    async fn versions(&mut self, ids: &[VersionId]) -> Result<Vec<(VersionId, MaybeVersion)>, StoreError> {
        let mut found = VersionMap::default();
        self.store.versions.load_some(&self.store.driver, ids.iter().copied(), &mut found).await?;
        Ok(found.into_iter().collect())
    }

    async fn key_holders(&mut self, keys: &[(Name, String)]) -> Result<Vec<Option<KeyHolder>>, StoreError> {
        self.read_key_holders(keys).await
    }

    async fn tickets(&mut self, asked: &[(TicketId, u32)]) -> Result<Vec<TicketRead>, StoreError> {
        self.read_tickets(asked).await
    }

    async fn blobs(&mut self, asked: &[(TicketId, u32)]) -> Result<Vec<Result<Json, u32>>, StoreError> {
        self.read_blobs(asked).await
    }

    async fn commit(
        &mut self,
        round: &Round,
        only: Option<&FxHashSet<TicketId>>,
    ) -> Result<CommitResponse, StoreError> {
        self.commit_round(round, only).await
    }

    async fn members(&mut self, leaving: bool) -> Result<Option<Members>, StoreError> {
        leases::members(self, leaving).await
    }

    async fn remove_silent(&mut self, connected: Span, disconnected: Span) -> Result<Vec<ReplicaId>, StoreError> {
        leases::remove_silent(self, connected, disconnected).await
    }

    async fn claim(&mut self, count: usize) -> Result<Vec<Name>, StoreError> {
        leases::claim(self, count).await
    }

    async fn give_up(&mut self, pools: &[Name]) -> Result<(), StoreError> {
        leases::give_up(self, pools).await
    }

    async fn save_reports(&mut self, reports: &[(PoolReport, usize)]) -> Result<(), StoreError> {
        leases::save_reports(self, reports).await
    }

    async fn reports(&mut self, pools: &[Name]) -> Result<Vec<(Name, Option<PoolReport>)>, StoreError> {
        leases::reports(self, pools).await
    }

    async fn read_work(
        &mut self,
        pools: &[Name],
        restore: impl FnMut(TicketId, Result<(&Arc<Version>, &Work), String>),
    ) -> Result<(), StoreError> {
        leases::read_work(self, pools, restore).await
    }
}
