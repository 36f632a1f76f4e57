//! The connection on which one replica runs its rounds.

use sqlx::PgConnection;

use super::{Store, StoreError};
use crate::value::ReplicaId;

/// A plan made while a table is tiny would go on scanning it after it has grown, so only key lookups are allowed.
pub(super) const KEYED_SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'";

/// It never opens a transaction: each statement commits by itself, so a frozen replica holds no lock.
pub struct Session {
    pub(super) store: Store,
    pub(super) connection: PgConnection,
    pub(super) replica: ReplicaId,
    pub(super) number: i32,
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
        const BE_PRESENT: &str = "SELECT pg_advisory_lock_shared('replicas'::regclass::integer, $1)";
        let mut connection = self.keyed.acquire().await?.detach();
        let (id, number) = sqlx::query_as(JOIN).bind(previous.map(|id| id.0)).fetch_one(&mut connection).await?;
        sqlx::query(BE_PRESENT).bind(id).execute(&mut connection).await?;
        Ok(Session { store: self.clone(), connection, replica: ReplicaId(id), number })
    }

    /// The key that signs callback tokens.
    pub async fn installation_secret(&self) -> Result<Vec<u8>, StoreError> {
        Ok(sqlx::query_scalar("SELECT secret FROM installation").fetch_one(&self.pool).await?)
    }
}

impl Session {
    pub fn replica(&self) -> ReplicaId {
        self.replica
    }
}
