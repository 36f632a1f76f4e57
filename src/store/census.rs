//! How the tickets stand as a whole. Each figure reads a bounded stretch of one index, however many tickets there are.

use sqlx::AssertSqlSafe;

use super::{Store, StoreError};
use crate::ticket::Status;
use crate::value::{TicketId, Time};

const MOST_COUNTED: i64 = 10_000;
const SAMPLE: i64 = 2_000;
const NAMED: i64 = 6;

pub struct Census {
    pub unfinished: Count,
    /// Unfinished, and likely to miss a deadline that is still ahead.
    pub at_risk: Count,
    /// Unfinished, and past the deadline.
    pub late: Count,
    pub failed: Count,
    /// The newest few at risk, and then the newest late ones.
    pub endangered: Vec<TicketId>,
    /// The newest completed tickets: how many were looked at, and how many of those were on time.
    pub completed: u64,
    pub on_time: u64,
    /// The newest tickets, newest first.
    pub recent: Vec<Recent>,
}

#[derive(Clone, Copy)]
pub struct Count {
    pub at_least: u64,
    /// False if counting stopped at its bound.
    pub is_exact: bool,
}

pub struct Recent {
    pub created_at: Time,
    pub status: Status,
    pub late: bool,
}

impl Store {
    pub async fn census(&self) -> Result<Census, StoreError> {
        let unfinished: Vec<_> = Status::ALL.into_iter().filter(|status| !status.is_finished()).collect();
        let count = |(seen, counted): (i64, i64)| Count { at_least: counted as u64, is_exact: seen < MOST_COUNTED };
        let (completed, on_time) = self.tally(&[Status::Completed], "true", "NOT late", SAMPLE).await?;
        Ok(Census {
            unfinished: count(self.tally(&unfinished, "true", "true", MOST_COUNTED).await?),
            at_risk: count(self.tally(&unfinished, "at_risk", "NOT late", MOST_COUNTED).await?),
            late: count(self.tally(&unfinished, "late", "true", MOST_COUNTED).await?),
            failed: count(self.tally(&[Status::Failed], "true", "true", MOST_COUNTED).await?),
            endangered: self.endangered(&unfinished).await?,
            completed: completed as u64,
            on_time: on_time as u64,
            recent: self.recent().await?,
        })
    }

    /// Reads the newest tickets that are `indexed`, and returns their number and how many of them are `counted`.
    async fn tally(
        &self,
        statuses: &[Status],
        indexed: &'static str,
        counted: &'static str,
        most: i64,
    ) -> Result<(i64, i64), StoreError> {
        let sql = format!("SELECT count(*), count(*) FILTER (WHERE {counted}) FROM {}", newest(indexed));
        let query = sqlx::query_as(AssertSqlSafe(sql)).persistent(false);
        Ok(query.bind(names(statuses)).bind(most).fetch_one(&self.pool).await?)
    }

    async fn endangered(&self, statuses: &[Status]) -> Result<Vec<TicketId>, StoreError> {
        let sql = format!("SELECT id FROM {} ORDER BY late, id DESC LIMIT $3", newest("at_risk"));
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).bind(names(statuses)).bind(MOST_COUNTED);
        Ok(query.bind(NAMED).fetch_all(&self.pool).await?.into_iter().map(TicketId).collect())
    }

    async fn recent(&self) -> Result<Vec<Recent>, StoreError> {
        let query = sqlx::query_as("SELECT id, status, late FROM tickets ORDER BY id DESC LIMIT $1").persistent(false);
        let rows: Vec<(i64, String, bool)> = query.bind(SAMPLE).fetch_all(&self.pool).await?;
        let read = |(id, status, late): (i64, String, bool)| {
            let status = Status::ALL.into_iter().find(|known| known.as_str() == status)?;
            Some(Recent { created_at: TicketId(id).issued_at(), status, late })
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }
}

/// Up to `$2` tickets of each status in `$1`. As in a search, the order leaves the planner only the indexes by status.
fn newest(indexed: &'static str) -> String {
    format!(
        "unnest($1::text[]) AS wanted, LATERAL (
             SELECT id, late FROM tickets WHERE status = ANY (ARRAY[wanted]) AND {indexed}
             ORDER BY status DESC, id DESC LIMIT $2
         ) newest"
    )
}

fn names(statuses: &[Status]) -> Vec<&'static str> {
    statuses.iter().map(|status| status.as_str()).collect()
}
