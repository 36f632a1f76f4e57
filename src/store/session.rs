//! The connection on which one replica runs its rounds, and the lease that goes with it.

use sqlx::PgConnection;

use super::{Result, Store};
use crate::value::ReplicaId;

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
    /// Counts its connections. A statement that names an earlier one has no effect.
    pub(super) session: i32,
}

impl Store {
    /// Connects as `previous` if that replica still exists, and else as a new one.
    ///
    /// This waits for any commit of the earlier session and fences those yet to arrive, so that what
    /// is read afterwards is final.
    pub async fn join(&self, previous: Option<ReplicaId>) -> Result<Session> {
        const JOIN: &str = "
            WITH again AS (
                UPDATE replicas SET session = session + 1, seen_at = now_micros() WHERE id = $1 RETURNING id, session
            ), anew AS (
                INSERT INTO replicas (session) SELECT 1 WHERE NOT EXISTS (SELECT FROM again) RETURNING id, session
            )
            TABLE again UNION ALL TABLE anew";
        // PostgreSQL releases this lock when the connection closes, which tells a dead replica from a slow one. Its
        // key is the OID of the table `replicas`, to keep clear of other programs' locks, and the replica's id.
        const TAKE_PRESENCE_LOCK: &str = "SELECT pg_advisory_lock_shared('replicas'::regclass::integer, $1)";
        let mut connection = self.driver.acquire().await?.detach();
        let (id, session) = sqlx::query_as(JOIN).bind(previous.map(|id| id.0)).fetch_one(&mut connection).await?;
        sqlx::query(TAKE_PRESENCE_LOCK).bind(id).execute(&mut connection).await?;
        Ok(Session { store: self.clone(), connection, lease: Lease { replica: ReplicaId(id), session } })
    }

    /// On a connection of its own, so that it waits for no round and no request.
    pub async fn renew(&self, lease: Lease) -> Result<()> {
        let renew = sqlx::query("UPDATE replicas SET seen_at = now_micros() WHERE id = $1 AND session = $2");
        renew.bind(lease.replica.0).bind(lease.session).execute(&self.driver).await?;
        Ok(())
    }

    /// The key that signs callback tokens.
    pub async fn installation_secret(&self) -> Result<Vec<u8>> {
        Ok(sqlx::query_scalar("SELECT secret FROM installation").fetch_one(&self.pool).await?)
    }
}

impl Session {
    pub async fn leave(mut self) -> Result<()> {
        let leave = sqlx::query("DELETE FROM replicas WHERE id = $1").bind(self.lease.replica.0);
        leave.execute(&mut self.connection).await?;
        Ok(sqlx::Connection::close(self.connection).await?)
    }
}
