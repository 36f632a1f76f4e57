//! Removes tickets that have been finished for long enough.

use std::time::{Duration, Instant};

use super::{Result, StatusKey, Store};
use crate::value::{Span, TicketId, Time};

const PAGE_TICKETS: i64 = 500;

/// A failed ticket stays until what it has done is compensated.
/// A child goes only after its root has gone, since `retry` and `undo` on the root reach down to it.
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
    /// Walks the finished tickets created before the cutoff, oldest first, and removes those that have expired.
    /// Returns the time that it spent on tickets that had to stay.
    ///
    /// It follows the index by status key, so unfinished tickets cost it nothing, and `finished_at`
    /// needs no index that every ticket would have to pay for.
    pub async fn remove_expired_tickets(&self, retention: Span) -> Result<Duration> {
        let now = sqlx::query_scalar("SELECT now_micros()").fetch_one(&self.pool).await?;
        let cutoff = Time::from_micros(now) - retention;
        let mut wasted = Duration::ZERO;
        for status_key in StatusKey::names_where(|key| key.status.is_finished()).iter().rev() {
            let mut after = Some(TicketId::default());
            while let Some(TicketId(id)) = after {
                let began = Instant::now();
                // Planned anew, as a plan made while the tables were small would scan them.
                let remove = sqlx::query_as(REMOVE_PAGE).persistent(false).bind(status_key).bind(id);
                let remove = remove.bind(TicketId::first_at(cutoff).0).bind(cutoff.micros()).bind(PAGE_TICKETS);
                let (examined, last, removed): (i64, i64, i64) = remove.fetch_one(&self.pool).await?;
                wasted += began.elapsed().mul_f64((examined - removed) as f64 / examined.max(1) as f64);
                after = (examined == PAGE_TICKETS).then_some(TicketId(last));
            }
        }
        Ok(wasted)
    }
}
