//! Replicas, the pools that they own, and the work of those pools. [`Database`](crate::replica::Database) says what
//! each function does.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::versions::VersionMap;
use super::{Session, StoreError, texts};
use crate::replica::{Member, Members, PoolLease};
use crate::scheduler::PoolReport;
use crate::ticket::Work;
use crate::value::{Name, ReplicaId, Span, TicketId, Time};
use crate::workflow::Version;

/// The versions of this many rows of work are loaded together.
const WORK_PER_PAGE: usize = 10_000;

type MembersRow = (Vec<(i32, bool)>, Vec<(String, Option<i32>, i64, i64)>);

pub(super) async fn members(session: &mut Session, leaving: bool) -> Result<Option<Members>, StoreError> {
    const LEAVE: &str = "UPDATE replicas SET leaving = true WHERE id = $1 AND session = $2";
    const MEMBERS: &str = "
        SELECT ARRAY(SELECT (id, leaving) FROM replicas ORDER BY id),
               ARRAY(SELECT (name, owner, reported_at, backlog) FROM pools ORDER BY name)
        FROM replicas WHERE id = $1 AND session = $2";
    let Session { connection, lease, .. } = session;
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

pub(super) async fn remove_silent(
    session: &mut Session,
    connected: Span,
    disconnected: Span,
) -> Result<Vec<ReplicaId>, StoreError> {
    const REMOVE: &str = "
        DELETE FROM replicas WHERE id <> $1 AND seen_at <= now_micros()
            - CASE WHEN pg_try_advisory_xact_lock('replicas'::regclass::integer, id) THEN $3 ELSE $2 END
        RETURNING id";
    let remove = sqlx::query_scalar(REMOVE).bind(session.lease.replica.0);
    let remove = remove.bind(connected.micros()).bind(disconnected.micros());
    Ok(remove.fetch_all(&mut session.connection).await?.into_iter().map(ReplicaId).collect())
}

pub(super) async fn claim(session: &mut Session, count: usize) -> Result<Vec<Name>, StoreError> {
    const CLAIM: &str = "
        UPDATE pools SET owner = $1 WHERE name = ANY (ARRAY(
            SELECT name FROM pools WHERE owner IS NULL ORDER BY name LIMIT $2 FOR UPDATE SKIP LOCKED
        )) RETURNING name";
    let claim = sqlx::query_scalar(CLAIM).bind(session.lease.replica.0).bind(count as i64);
    let claimed: Vec<String> = claim.fetch_all(&mut session.connection).await?;
    Ok(claimed.into_iter().map(Name::from).collect())
}

pub(super) async fn give_up(session: &mut Session, pools: &[Name]) -> Result<(), StoreError> {
    let query = sqlx::query("UPDATE pools SET owner = NULL WHERE owner = $1 AND name = ANY ($2)");
    query.bind(session.lease.replica.0).bind(texts(pools)).execute(&mut session.connection).await?;
    Ok(())
}

pub(super) async fn save_reports(session: &mut Session, reports: &[(PoolReport, usize)]) -> Result<(), StoreError> {
    const SAVE: &str = "
        UPDATE pools SET report = new.report, backlog = new.backlog, reported_at = now_micros()
        FROM unnest($2::text[], $3::text[], $4::bigint[]) new (name, report, backlog)
        WHERE pools.name = new.name AND owner = $1";
    let names: Vec<&str> = reports.iter().map(|(report, _)| &**report.pool()).collect();
    let bodies: Vec<_> = reports.iter().map(|(report, _)| serde_json::to_string(report).ok()).collect();
    let backlogs: Vec<_> = reports.iter().map(|(_, backlog)| *backlog as i64).collect();
    let save = sqlx::query(SAVE).bind(session.lease.replica.0).bind(names).bind(bodies).bind(backlogs);
    save.execute(&mut session.connection).await?;
    Ok(())
}

pub(super) async fn reports(
    session: &mut Session,
    pools: &[Name],
) -> Result<Vec<(Name, Option<PoolReport>)>, StoreError> {
    let query = sqlx::query_as("SELECT name, report FROM pools WHERE name = ANY ($1)").bind(texts(pools));
    let rows: Vec<(String, Option<String>)> = query.fetch_all(&mut session.connection).await?;
    let read = |report: String| serde_json::from_str(&report).ok();
    Ok(rows.into_iter().map(|(name, report)| (name.into(), report.and_then(read))).collect())
}

pub(super) async fn read_work(
    session: &mut Session,
    pools: &[Name],
    mut restore: impl FnMut(TicketId, Result<(&Arc<Version>, &Work), String>),
) -> Result<(), StoreError> {
    const EMPTY_INBOX: &str =
        "DELETE FROM inbox WHERE pool = ANY (ARRAY(SELECT name FROM pools WHERE name = ANY ($1) AND owner = $2))";
    const WORK: &str =
        "SELECT ticket, body FROM work WHERE pool = ANY ($1) AND ticket NOT IN (SELECT ticket FROM quarantine)";
    let Session { connection, store, lease } = session;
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
