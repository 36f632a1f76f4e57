//! Counts of tickets. Each reads a bounded stretch of one index, however many tickets there are.

use sqlx::AssertSqlSafe;

use super::{Result, StatusKey, Store};
use crate::ticket::Status;
use crate::value::{Span, TicketId};

const MAX_COUNTED: i64 = 10_000;
const SAMPLE: i64 = 2_000;
/// How many of the endangered tickets are listed.
const NAMED: i64 = 6;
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
    /// The newest few at risk, and then the newest late ones.
    pub endangered: Vec<TicketId>,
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

/// Up to `$2` tickets of each status key in `$1`, newest first.
/// As in a search, the order leaves the planner only the index by status key.
const NEWEST: &str = "
    SELECT id, wanted FROM unnest($1::text[]) AS wanted, LATERAL (
        SELECT id FROM tickets WHERE standing = ANY (ARRAY[wanted]) ORDER BY standing DESC, id DESC LIMIT $2
    ) newest ORDER BY id DESC LIMIT $2";

impl Store {
    pub async fn stats(&self) -> Result<Stats> {
        let at_risk = |key: StatusKey| key.at_risk && !key.late;
        let late = |key: StatusKey| key.at_risk && key.late;
        let endangered = self.newest(at_risk, NAMED).await?.into_iter().chain(self.newest(late, NAMED).await?);
        let completed = self.newest(|key| key.status == Status::Completed, SAMPLE).await?;
        Ok(Stats {
            unfinished: self.count(|key| !key.status.is_finished()).await?,
            at_risk: self.count(at_risk).await?,
            late: self.count(late).await?,
            failed: self.count(|key| key.status == Status::Failed).await?,
            missed_lately: self.missed_lately().await?,
            endangered: endangered.take(NAMED as usize).map(|(id, _)| id).collect(),
            completed: completed.len() as u64,
            on_time: completed.iter().filter(|(_, key)| !key.late).count() as u64,
            recent: self.newest(|_| true, SAMPLE).await?,
        })
    }

    /// The tickets that have work in a pool, newest first.
    pub async fn tickets_in_pool(&self, pool: &str, before: TicketId, limit: usize) -> Result<Vec<TicketId>> {
        let sql = "SELECT DISTINCT ticket FROM work WHERE pool = $1 AND ticket < $2 ORDER BY ticket DESC LIMIT $3";
        let query = sqlx::query_scalar(sql).persistent(false).bind(pool).bind(before.0).bind(limit as i64);
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(TicketId).collect())
    }

    async fn missed_lately(&self) -> Result<Count> {
        let missed = |key: StatusKey| key.late && matches!(key.status, Status::Completed | Status::Failed);
        let sql = format!(
            "SELECT count(*) FROM ({NEWEST}) missed
             WHERE (SELECT finished_at FROM tickets WHERE id = missed.id) > now_micros() - $3"
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).bind(StatusKey::names_where(missed));
        let counted: i64 = query.bind(SAMPLE).bind(RECENT_MISS_WINDOW.micros()).fetch_one(&self.pool).await?;
        Ok(Count { at_least: counted as u64, is_exact: counted < SAMPLE })
    }

    async fn count(&self, wanted: impl Fn(StatusKey) -> bool) -> Result<Count> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM ({NEWEST}) counted")));
        let query = query.persistent(false).bind(StatusKey::names_where(wanted)).bind(MAX_COUNTED);
        let counted: i64 = query.fetch_one(&self.pool).await?;
        Ok(Count { at_least: counted as u64, is_exact: counted < MAX_COUNTED })
    }

    async fn newest(&self, wanted: impl Fn(StatusKey) -> bool, limit: i64) -> Result<Vec<(TicketId, StatusKey)>> {
        let query = sqlx::query_as(NEWEST).persistent(false).bind(StatusKey::names_where(wanted)).bind(limit);
        let rows: Vec<(i64, String)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().filter_map(|(id, name)| Some((TicketId(id), StatusKey::named(&name)?))).collect())
    }
}
