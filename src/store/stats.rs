//! Counts of tickets. Each reads a bounded stretch of one index, however many tickets there are.

use std::collections::HashMap;

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Result, StatusKey, Store};
use crate::ticket::Status;
use crate::value::{Scope, Span, TicketId};

const MAX_COUNTED: i64 = 10_000;
const SAMPLE: i64 = 2_000;
/// How long a missed deadline is still counted after its ticket has finished.
const RECENT_MISS_WINDOW: Span = Span::from_secs(15 * 60);

pub struct Stats {
    pub unfinished: Count,
    /// Unfinished, and likely to miss a deadline that is still ahead.
    pub at_risk: Count,
    /// Unfinished, and past the deadline.
    pub late: Count,
    pub failed: Count,
    /// Completed or failed in the last quarter of an hour, past the deadline.
    pub missed_lately: Count,
    /// The newest completed tickets: how many were looked at, and how many of those were on time.
    pub completed: u64,
    pub on_time: u64,
    /// The newest tickets, newest first.
    pub recent: Vec<(TicketId, StatusKey)>,
}

#[derive(Clone, Copy)]
pub struct Count {
    pub at_least: u64,
    /// False if counting stopped at its bound.
    pub is_exact: bool,
}

/// Up to `$2` tickets of each status key in `$1`, newest first. `$3` and `$4` are the scope's tenant and workflows.
/// As in a search, the order leaves the planner only one index.
fn newest(scope: &Scope) -> String {
    let (ranges, condition, first_column) = match (&scope.tenant, &scope.workflows) {
        (Some(_), _) => {
            ("", "tenant = ANY (ARRAY[$3]) AND standing = wanted AND (workflow = ANY ($4) OR $4 IS NULL)", "tenant")
        }
        (None, Some(_)) => (
            "(SELECT workflow AS name, number FROM versions WHERE workflow = ANY ($4)) own,",
            "workflow = ANY (ARRAY[name]) AND version = number AND standing = wanted",
            "workflow",
        ),
        (None, None) => ("", "standing = ANY (ARRAY[wanted])", "standing"),
    };
    format!(
        "SELECT id, wanted FROM unnest($1::text[]) AS wanted, {ranges} LATERAL (
             SELECT id FROM tickets WHERE {condition} ORDER BY {first_column} DESC, id DESC LIMIT $2
         ) newest ORDER BY id DESC LIMIT $2"
    )
}

/// Of the workflow in `$1`, on each version in `$2`, up to `$4` tickets with a status key in `$3`.
const ON_VERSIONS: &str = "
    SELECT (SELECT count(*) FROM (
        SELECT FROM unnest($3::text[]) AS wanted, LATERAL (
            SELECT FROM tickets WHERE workflow = ANY ($1::text[]) AND version = number AND standing = wanted
            ORDER BY workflow DESC, id DESC LIMIT $4
        ) newest LIMIT $4
    ) counted) FROM unnest($2::integer[]) WITH ORDINALITY AS asked (number, place) ORDER BY place";

impl Count {
    fn up_to(bound: i64, counted: i64) -> Self {
        Self { at_least: counted as u64, is_exact: counted < bound }
    }
}

impl Store {
    /// One count for each of the versions.
    pub async fn count_on_versions(
        &self,
        scope: &Scope,
        workflow: &str,
        versions: &[i32],
        statuses: &[Status],
    ) -> Result<Vec<Count>> {
        let (scope, wanted) = (scope.narrowed(None, Some(workflow)), |key: StatusKey| statuses.contains(&key.status));
        // The index by version holds every tenant's tickets. So a tenant's newest are read, and sorted by version here.
        if scope.tenant.is_some() {
            let sql = format!("SELECT (SELECT version FROM tickets WHERE id = own.id) FROM ({}) own", newest(&scope));
            let rows = self.rows_of(sql, &scope, wanted, MAX_COUNTED).await?;
            let mut counts = HashMap::<i32, u64>::new();
            rows.iter()
                .filter_map(|row| row.try_get(0).ok())
                .for_each(|version| *counts.entry(version).or_default() += 1);
            let total = Count::up_to(MAX_COUNTED, rows.len() as i64);
            return Ok(versions
                .iter()
                .map(|it| Count { at_least: counts.get(it).copied().unwrap_or(0), ..total })
                .collect());
        }
        let query = sqlx::query_scalar(ON_VERSIONS).persistent(false).bind(scope.texts().1).bind(versions);
        let query = query.bind(StatusKey::names_where(wanted)).bind(MAX_COUNTED);
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(|counted| Count::up_to(MAX_COUNTED, counted)).collect())
    }

    pub async fn stats(&self, scope: &Scope) -> Result<Stats> {
        let at_risk = |key: StatusKey| key.at_risk && !key.late;
        let late = |key: StatusKey| key.at_risk && key.late;
        let completed = self.newest(scope, |key| key.status == Status::Completed, SAMPLE).await?;
        Ok(Stats {
            unfinished: self.count(scope, |key| !key.status.is_finished()).await?,
            at_risk: self.count(scope, at_risk).await?,
            late: self.count(scope, late).await?,
            failed: self.count(scope, |key| key.status == Status::Failed).await?,
            missed_lately: self.missed_lately(scope).await?,
            completed: completed.len() as u64,
            on_time: completed.iter().filter(|(_, key)| !key.late).count() as u64,
            recent: self.newest(scope, |_| true, SAMPLE).await?,
        })
    }

    /// The tickets that have work in a pool, newest first.
    pub async fn tickets_in_pool(&self, pool: &str, before: TicketId, limit: usize) -> Result<Vec<TicketId>> {
        let sql = "SELECT DISTINCT ticket FROM work WHERE pool = $1 AND ticket < $2 ORDER BY ticket DESC LIMIT $3";
        let query = sqlx::query_scalar(sql).persistent(false).bind(pool).bind(before.0).bind(limit as i64);
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(TicketId).collect())
    }

    async fn missed_lately(&self, scope: &Scope) -> Result<Count> {
        let missed = |key: StatusKey| key.late && matches!(key.status, Status::Completed | Status::Failed);
        let sql = format!(
            "SELECT count(*) FROM ({}) missed
             WHERE (SELECT finished_at FROM tickets WHERE id = missed.id) > now_micros() - {}",
            newest(scope),
            RECENT_MISS_WINDOW.micros()
        );
        let counted: i64 = self.rows_of(sql, scope, missed, SAMPLE).await?[0].try_get(0)?;
        Ok(Count::up_to(SAMPLE, counted))
    }

    async fn count(&self, scope: &Scope, wanted: impl Fn(StatusKey) -> bool) -> Result<Count> {
        let sql = format!("SELECT count(*) FROM ({}) counted", newest(scope));
        let counted: i64 = self.rows_of(sql, scope, wanted, MAX_COUNTED).await?[0].try_get(0)?;
        Ok(Count::up_to(MAX_COUNTED, counted))
    }

    async fn newest(
        &self,
        scope: &Scope,
        wanted: impl Fn(StatusKey) -> bool,
        limit: i64,
    ) -> Result<Vec<(TicketId, StatusKey)>> {
        let rows = self.rows_of(newest(scope), scope, wanted, limit).await?;
        Ok(rows
            .iter()
            .filter_map(|row| Some((TicketId(row.try_get(0).ok()?), StatusKey::named(row.try_get(1).ok()?)?)))
            .collect())
    }

    /// Runs a query with the parameters of [`newest`].
    async fn rows_of(
        &self,
        sql: String,
        scope: &Scope,
        wanted: impl Fn(StatusKey) -> bool,
        limit: i64,
    ) -> Result<Vec<PgRow>> {
        let (query, (tenant, workflows)) = (sqlx::query(AssertSqlSafe(sql)).persistent(false), scope.texts());
        let query = query.bind(StatusKey::names_where(wanted)).bind(limit).bind(tenant).bind(workflows);
        Ok(query.fetch_all(&self.pool).await?)
    }
}
