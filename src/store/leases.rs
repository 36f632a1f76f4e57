//! Replicas, the pools that they own, and the work of those pools.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sqlx::Row;

use super::{Session, StoreError};
use crate::scheduler::PoolReport;
use crate::ticket::Work;
use crate::value::{Name, ReplicaId, Span, TicketId, Time};
use crate::workflow::Version;

/// Who is there, and who owns what.
#[derive(Debug)]
pub struct Roll {
    /// In the order of their ids, each with whether it is leaving.
    pub replicas: Vec<(ReplicaId, bool)>,
    pub pools: Vec<PoolLease>,
}

#[derive(Debug)]
pub struct PoolLease {
    pub name: Name,
    pub owner: Option<ReplicaId>,
    pub reported_at: Time,
}

type RollRow = (Vec<(i32, bool)>, Vec<(String, Option<i32>, i64)>);

impl Session {
    /// Renews this replica's lease. None if it has been taken for dead.
    pub async fn renew(&mut self, leaving: bool) -> Result<Option<Roll>, StoreError> {
        const RENEW: &str = "UPDATE replicas SET seen_at = now_micros(), leaving = $3 WHERE id = $1 AND session = $2";
        const ROLL: &str = "
            SELECT ARRAY(SELECT (id, leaving) FROM replicas ORDER BY id),
                   ARRAY(SELECT (name, owner, reported_at) FROM pools ORDER BY name)";
        let renew = sqlx::query(RENEW).bind(self.replica.0).bind(self.number).bind(leaving);
        if renew.execute(&mut self.connection).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let (replicas, pools): RollRow = sqlx::query_as(ROLL).fetch_one(&mut self.connection).await?;
        let pools = pools.into_iter().map(|(name, owner, reported_at)| PoolLease {
            name: name.into(),
            owner: owner.map(ReplicaId),
            reported_at: Time::from_micros(reported_at),
        });
        let replicas = replicas.into_iter().map(|(id, leaving)| (ReplicaId(id), leaving)).collect();
        Ok(Some(Roll { replicas, pools: pools.collect() }))
    }

    /// Removes the other replicas that have been silent too long for one that is still `connected`,
    /// or for one that is `disconnected`, and returns them.
    pub async fn remove_silent(&mut self, connected: Span, disconnected: Span) -> Result<Vec<i32>, StoreError> {
        const REMOVE: &str = "
            DELETE FROM replicas WHERE id <> $1 AND seen_at <= now_micros()
                - CASE WHEN pg_try_advisory_xact_lock('replicas'::regclass::integer, id) THEN $3 ELSE $2 END
            RETURNING id";
        let remove =
            sqlx::query_scalar(REMOVE).bind(self.replica.0).bind(connected.micros()).bind(disconnected.micros());
        Ok(remove.fetch_all(&mut self.connection).await?)
    }

    pub async fn leave(mut self) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM replicas WHERE id = $1").bind(self.replica.0).execute(&mut self.connection).await?;
        Ok(sqlx::Connection::close(self.connection).await?)
    }

    /// Takes up to `most` pools that have no owner.
    pub async fn claim(&mut self, most: usize) -> Result<Vec<Name>, StoreError> {
        const CLAIM: &str = "
            UPDATE pools SET owner = $1 WHERE name = ANY (ARRAY(
                SELECT name FROM pools WHERE owner IS NULL ORDER BY name LIMIT $2 FOR UPDATE SKIP LOCKED
            )) RETURNING name";
        let claim = sqlx::query_scalar(CLAIM).bind(self.replica.0).bind(most as i64);
        let claimed: Vec<String> = claim.fetch_all(&mut self.connection).await?;
        Ok(claimed.into_iter().map(Name::from).collect())
    }

    pub async fn give_up(&mut self, pools: &[Name]) -> Result<(), StoreError> {
        let query = sqlx::query("UPDATE pools SET owner = NULL WHERE owner = $1 AND name = ANY ($2)");
        query.bind(self.replica.0).bind(texts(pools)).execute(&mut self.connection).await?;
        Ok(())
    }

    pub async fn save_reports(&mut self, reports: &[(Name, PoolReport)]) -> Result<(), StoreError> {
        const SAVE: &str = "
            UPDATE pools SET report = new.report, reported_at = now_micros()
            FROM unnest($2::text[], $3::text[]) new (name, report) WHERE pools.name = new.name AND owner = $1";
        let names: Vec<&str> = reports.iter().map(|(name, _)| &**name).collect();
        let bodies: Vec<_> =
            reports.iter().map(|(_, report)| serde_json::to_string(report)).collect::<Result<_, _>>()?;
        sqlx::query(SAVE).bind(self.replica.0).bind(names).bind(bodies).execute(&mut self.connection).await?;
        Ok(())
    }

    /// A report that cannot be read counts as none, since all that it holds can be learned again.
    pub async fn reports(&mut self, pools: &[Name]) -> Result<Vec<(Name, Option<PoolReport>)>, StoreError> {
        let query = sqlx::query_as("SELECT name, report FROM pools WHERE name = ANY ($1)").bind(texts(pools));
        let rows: Vec<(String, Option<String>)> = query.fetch_all(&mut self.connection).await?;
        let read = |report: String| serde_json::from_str(&report).ok();
        Ok(rows.into_iter().map(|(name, report)| (name.into(), report.and_then(read))).collect())
    }

    /// Streams the work of pools that were just claimed. Notices written since their inbox was
    /// emptied may repeat part of it, which is harmless.
    pub async fn read_work(
        &mut self,
        pools: &[Name],
        mut restore: impl FnMut(&Arc<Version>, TicketId, &Work),
    ) -> Result<(), StoreError> {
        const EMPTY_INBOX: &str =
            "DELETE FROM inbox WHERE pool = ANY (ARRAY(SELECT name FROM pools WHERE name = ANY ($1) AND owner = $2))";
        sqlx::query(EMPTY_INBOX).bind(texts(pools)).bind(self.replica.0).execute(&mut self.connection).await?;
        let query = sqlx::query("SELECT ticket, body FROM work WHERE pool = ANY ($1)").bind(texts(pools));
        let mut rows = query.fetch(&mut self.connection);
        while let Some(row) = rows.try_next().await? {
            let work: Work = serde_json::from_str(row.try_get(1)?)?;
            restore(&self.store.version(work.version).await?, TicketId(row.try_get(0)?), &work);
        }
        Ok(())
    }

    /// Removes the work of tickets that do not exist.
    pub async fn remove_work_of(&mut self, absent: &[TicketId]) -> Result<(), StoreError> {
        let ids: Vec<_> = absent.iter().map(|id| id.0).collect();
        sqlx::query("DELETE FROM work WHERE ticket = ANY ($1)").bind(ids).execute(&mut self.connection).await?;
        Ok(())
    }
}

fn texts(names: &[Name]) -> Vec<&str> {
    names.iter().map(|name| &**name).collect()
}
