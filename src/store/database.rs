//! [`Database`] on PostgreSQL. The trait says what each method does. The two longest statements, the poll and the
//! commit, have files of their own.

use std::sync::Arc;

use futures_util::TryStreamExt;
use rustc_hash::FxHashSet;
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::error::rejection_cause;
use super::tickets::{Fetched, READ_BYTES, fetch, fetch_blobs, fetch_key_holders};
use super::versions::VersionMap;
use super::{Result, Session, StoreError, texts};
use crate::catalog::Catalog;
use crate::replica::{CommitResponse, Database, MaybeVersion, Member, Members, Poll, PollResult, PoolLease, halves};
use crate::round::{BlobKey, BlobRead, KeyHolder, Round, TicketRead, TicketRevision};
use crate::scheduler::PoolReport;
use crate::ticket::{UniqueKey, Work};
use crate::value::{Name, ReplicaId, Span, TicketId, Time, VersionId};
use crate::workflow::Version;

/// The versions of this many rows of work are loaded together.
const WORK_PER_PAGE: usize = 10_000;

type MembersRow = (Vec<(i32, bool)>, Vec<(String, Option<i32>, i64, i64)>);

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

    async fn poll(&mut self, poll: &Poll) -> Result<PollResult> {
        self.poll_page(poll).await
    }

    async fn catalog(&mut self) -> Result<Catalog> {
        super::catalog::read(&mut self.connection).await
    }

    async fn versions(&mut self, ids: &[VersionId]) -> Result<Vec<(VersionId, MaybeVersion)>> {
        let mut found = VersionMap::default();
        self.store.versions.load_some(&self.store.driver, ids.iter().copied(), &mut found).await?;
        Ok(found.into_iter().collect())
    }

    async fn tickets(&mut self, asked: &[TicketRevision]) -> Result<Vec<TicketRead>> {
        let (mut fetched, mut reads, mut to_fetch) = (Vec::new(), Vec::new(), vec![asked]);
        // PostgreSQL fails the whole statement for one corrupt row, which is then found by halving.
        while let Some(asked) = to_fetch.pop() {
            match (fetch(&mut self.connection, asked, READ_BYTES).await.map_err(rejection_cause), asked) {
                (Ok(rows), _) => fetched.extend(rows.into_iter().filter(|row| row.fits)),
                (Err(cause), &[(id, _)]) => reads.push(TicketRead { id, quarantine: None, stored: Err(cause?) }),
                (Err(Ok(_)), _) => to_fetch.extend(halves(asked)),
                (Err(Err(error)), _) => return Err(error),
            }
        }
        let (store, mut versions) = (&self.store, VersionMap::default());
        store.versions.load_some(&store.driver, fetched.iter().flat_map(Fetched::versions), &mut versions).await?;
        fetched.retain(|ticket| ticket.versions().all(|id| versions.contains_key(&id)));
        reads.extend(fetched.into_iter().map(|ticket| ticket.decode(&versions)));
        Ok(reads)
    }

    async fn blobs(&mut self, asked: &[BlobKey]) -> Result<Vec<BlobRead>> {
        if let Ok(blobs) = fetch_blobs(&mut self.connection, asked).await {
            return Ok(blobs);
        }
        // One of them may be corrupt. That one counts as missing: no blob has the id 0.
        let mut blobs = Vec::new();
        for &(ticket, blob) in asked {
            blobs.extend(match fetch_blobs(&mut self.connection, &[(ticket, blob)]).await {
                Ok(blob) => blob,
                Err(error) => {
                    rejection_cause(error)?;
                    fetch_blobs(&mut self.connection, &[(ticket, 0)]).await?
                }
            });
        }
        Ok(blobs)
    }

    async fn key_holders(&mut self, keys: &[UniqueKey]) -> Result<Vec<Option<KeyHolder>>> {
        Ok(fetch_key_holders(&mut self.connection, keys).await?)
    }

    async fn commit(&mut self, round: &Round, only: Option<&FxHashSet<TicketId>>) -> Result<CommitResponse> {
        self.commit_round(round, only).await
    }

    async fn members(&mut self, leaving: bool) -> Result<Option<Members>> {
        const LEAVE: &str = "UPDATE replicas SET leaving = true WHERE id = $1 AND session = $2";
        const MEMBERS: &str = "
            SELECT ARRAY(SELECT (id, leaving) FROM replicas ORDER BY id),
                   ARRAY(SELECT (name, owner, reported_at, backlog) FROM pools ORDER BY name)
            FROM replicas WHERE id = $1 AND session = $2";
        let Session { connection, lease, .. } = self;
        if leaving {
            sqlx::query(LEAVE).bind(lease.replica.0).bind(lease.session).execute(&mut *connection).await?;
        }
        let members = sqlx::query_as(MEMBERS).bind(lease.replica.0).bind(lease.session);
        let Some((replicas, pools)): Option<MembersRow> = members.fetch_optional(connection).await? else {
            return Ok(None);
        };
        let pools = pools.into_iter().map(|(name, owner, reported_at, backlog)| PoolLease {
            name: name.into(),
            owner: owner.map(ReplicaId),
            reported_at: Time::from_micros(reported_at),
            backlog: backlog as usize,
        });
        let replicas = replicas.into_iter().map(|(id, is_leaving)| Member { id: ReplicaId(id), is_leaving });
        Ok(Some(Members { replicas: replicas.collect(), pools: pools.collect() }))
    }

    async fn remove_silent(&mut self, connected: Span, disconnected: Span) -> Result<Vec<ReplicaId>> {
        // A replica holds a shared advisory lock on its id while it is connected (see `Store::join`). If the exclusive
        // lock can be taken here, its connection has closed, and the shorter limit applies.
        const REMOVE: &str = "
            DELETE FROM replicas WHERE id <> $1 AND seen_at <= now_micros()
                - CASE WHEN pg_try_advisory_xact_lock('replicas'::regclass::integer, id) THEN $3 ELSE $2 END
            RETURNING id";
        let remove = sqlx::query_scalar(REMOVE).bind(self.lease.replica.0);
        let remove = remove.bind(connected.micros()).bind(disconnected.micros());
        Ok(remove.fetch_all(&mut self.connection).await?.into_iter().map(ReplicaId).collect())
    }

    async fn claim(&mut self, count: usize) -> Result<Vec<Name>> {
        const CLAIM: &str = "
            UPDATE pools SET owner = $1 WHERE name = ANY (ARRAY(
                SELECT name FROM pools WHERE owner IS NULL ORDER BY name LIMIT $2 FOR UPDATE SKIP LOCKED
            )) RETURNING name";
        let claim = sqlx::query_scalar(CLAIM).bind(self.lease.replica.0).bind(count as i64);
        let claimed: Vec<String> = claim.fetch_all(&mut self.connection).await?;
        Ok(claimed.into_iter().map(Name::from).collect())
    }

    async fn give_up(&mut self, pools: &[Name]) -> Result<()> {
        let query = sqlx::query("UPDATE pools SET owner = NULL WHERE owner = $1 AND name = ANY ($2)");
        query.bind(self.lease.replica.0).bind(texts(pools)).execute(&mut self.connection).await?;
        Ok(())
    }

    async fn save_reports(&mut self, reports: &[(PoolReport, usize)]) -> Result<()> {
        const SAVE: &str = "
            UPDATE pools SET report = new.report, backlog = new.backlog, reported_at = now_micros()
            FROM unnest($2::text[], $3::text[], $4::bigint[]) new (name, report, backlog)
            WHERE pools.name = new.name AND owner = $1";
        let names: Vec<&str> = reports.iter().map(|(report, _)| &**report.pool()).collect();
        let bodies: Vec<_> = reports.iter().map(|(report, _)| serde_json::to_string(report).ok()).collect();
        let backlogs: Vec<_> = reports.iter().map(|(_, backlog)| *backlog as i64).collect();
        let save = sqlx::query(SAVE).bind(self.lease.replica.0).bind(names).bind(bodies).bind(backlogs);
        save.execute(&mut self.connection).await?;
        Ok(())
    }

    async fn reports(&mut self, pools: &[Name]) -> Result<Vec<(Name, Option<PoolReport>)>> {
        let query = sqlx::query_as("SELECT name, report FROM pools WHERE name = ANY ($1)").bind(texts(pools));
        let rows: Vec<(String, Option<String>)> = query.fetch_all(&mut self.connection).await?;
        let read = |report: String| serde_json::from_str(&report).ok();
        Ok(rows.into_iter().map(|(name, report)| (name.into(), report.and_then(read))).collect())
    }

    async fn read_work(
        &mut self,
        pools: &[Name],
        mut restore: impl FnMut(TicketId, Result<(&Arc<Version>, &Work), String>),
    ) -> Result<()> {
        const EMPTY_INBOX: &str =
            "DELETE FROM inbox WHERE pool = ANY (ARRAY(SELECT name FROM pools WHERE name = ANY ($1) AND owner = $2))";
        const WORK: &str =
            "SELECT ticket, body FROM work WHERE pool = ANY ($1) AND ticket NOT IN (SELECT ticket FROM quarantine)";
        let Session { connection, store, lease } = self;
        sqlx::query(EMPTY_INBOX).bind(texts(pools)).bind(lease.replica.0).execute(&mut *connection).await?;

        let rows = sqlx::query(WORK)
            .bind(texts(pools))
            .try_map(|row: PgRow| Ok((TicketId(row.try_get(0)?), serde_json::from_str::<Work>(row.try_get(1)?))));
        let (mut pages, mut versions) = (rows.fetch(connection).try_chunks(WORK_PER_PAGE), VersionMap::default());
        while let Some(page) = pages.try_next().await.map_err(|error| error.1)? {
            let ids: Vec<_> = page.iter().filter_map(|(_, work)| Some(work.as_ref().ok()?.version)).collect();
            store.versions.load_all(&store.driver, &ids, &mut versions).await?;
            for (ticket, work) in &page {
                let work = work.as_ref().map_err(|error| format!("a row of `work` is damaged: {error}"));
                restore(*ticket, work.and_then(|work| Ok((versions[&work.version].as_ref()?, work))));
            }
        }
        Ok(())
    }
}
