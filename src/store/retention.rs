//! Removes tickets that have been finished for long enough.

use super::{StatusKey, Store, StoreError};
use crate::value::{Span, TicketId, Time};

const PAGE_TICKETS: i64 = 500;

/// A walk, oldest first, over the finished tickets that were created before the cutoff.
///
/// It follows the index by standing, so unfinished tickets cost it nothing, and `finished_at`
/// needs no index that every ticket would have to pay for.
#[derive(Debug)]
pub struct Sweep {
    cutoff: Time,
    status_keys: Vec<String>,
    after: TicketId,
}

#[derive(Debug)]
pub struct Swept {
    pub examined: i64,
    pub removed: i64,
}

/// A failed ticket stays until what it has done is compensated. A child goes only after its root has gone, since `retry` and `undo` on the root reach down to it.
/// A row that a round has changed since this statement began (`xmin`) or is changing (the lock) stays:
/// it may be running again, and has a journal entry that cannot be seen from here.
const REMOVE_PAGE: &str = "
    WITH page AS MATERIALIZED (
        SELECT id, xmin AS seen, finished_at, root, owes_compensation FROM tickets
        WHERE standing = ANY (ARRAY[$1]) AND id > $2 AND id < $3 ORDER BY standing, id LIMIT $5
    ), unneeded AS MATERIALIZED (
        SELECT id, seen FROM page
        WHERE finished_at < $4 AND NOT owes_compensation
            AND (root IS NULL OR (SELECT true FROM tickets WHERE id = page.root) IS NULL)
            AND (SELECT true FROM work WHERE ticket = page.id LIMIT 1) IS NULL
            AND (SELECT true FROM quarantine WHERE ticket = page.id) IS NULL
            AND id <> ALL (ARRAY(SELECT ticket FROM inbox WHERE ticket < $3))
            AND id <> ALL (ARRAY(SELECT recipient FROM messages WHERE recipient < $3))
    ), removed AS (
        DELETE FROM tickets WHERE ctid = ANY (ARRAY(
            SELECT locked.ctid FROM unneeded, LATERAL (
                SELECT ctid FROM tickets WHERE id = unneeded.id AND xmin = unneeded.seen FOR UPDATE SKIP LOCKED
            ) locked
        ))
        RETURNING id
    ), forgotten AS (
        DELETE FROM journal WHERE ticket = ANY (ARRAY(SELECT id FROM removed))
    ), emptied AS (
        DELETE FROM blobs WHERE ticket = ANY (ARRAY(SELECT id FROM removed))
    )
    SELECT count(*), coalesce(max(id), 0), (SELECT count(*) FROM removed) FROM page";

impl Store {
    pub async fn begin_sweep(&self, retention: Span) -> Result<Sweep, StoreError> {
        let now = sqlx::query_scalar("SELECT now_micros()").fetch_one(&self.pool).await?;
        let status_keys = StatusKey::names_where(|status_key| status_key.status.is_finished());
        Ok(Sweep { cutoff: Time::from_micros(now) - retention, status_keys, after: TicketId::default() })
    }

    /// Removes what has expired of the next page. None when the sweep is over.
    pub async fn sweep_page(&self, sweep: &mut Sweep) -> Result<Option<Swept>, StoreError> {
        let Some(status_key) = sweep.status_keys.last() else { return Ok(None) };
        // Planned anew, as a plan made while the tables were small would scan them.
        let remove = sqlx::query_as(REMOVE_PAGE).persistent(false).bind(status_key).bind(sweep.after.0);
        let remove = remove.bind(TicketId::first_at(sweep.cutoff).0).bind(sweep.cutoff.micros()).bind(PAGE_TICKETS);
        let (examined, last, removed) = remove.fetch_one(&self.pool).await?;
        sweep.after = TicketId(last);
        if examined < PAGE_TICKETS {
            sweep.status_keys.pop();
            sweep.after = TicketId::default();
        }
        Ok(Some(Swept { examined, removed }))
    }
}
