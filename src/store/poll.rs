//! What has happened outside this replica's memory: timers, messages, heartbeats and other replicas' changes.

use sqlx::Row;
use tokio::time::Instant;

use super::versions::VersionMap;
use super::{Result, Session, schema, texts};
use crate::replica::{EngineHeartbeat, InboxItem, Poll, PollResult};
use crate::round::{MessageRow, WakeReason, WorkNotice};
use crate::ticket::{Message, WorkChange};
use crate::value::{TicketId, Time};

const MAX_NOTICES: usize = 2_000;
/// Only ids are read, and the sooner a burst has been passed, the sooner the timers behind it are seen.
const MAX_TIMERS: usize = 20_000;

/// Dead rows gather at both ends of the timer index, so it is only ever searched between bounds.
///
/// `senders` and `held` step through an index from one value to the next, so each gets its turn whatever the backlog of
/// the others. A page of messages has at most 1,000 and about 4 MB, and a like share of each sender's workflow.
const POLL: &str = "
    WITH RECURSIVE senders (workflow) AS (
        SELECT min(workflow) FROM messages WHERE NOT parked AND $7 IS NOT NULL
        UNION ALL
        SELECT (SELECT min(workflow) FROM messages WHERE NOT parked AND workflow > senders.workflow)
        FROM senders WHERE workflow IS NOT NULL
    ), held (pool) AS (
        SELECT min(held_for) FROM tickets WHERE $8 IS NOT NULL
        UNION ALL
        SELECT (SELECT min(held_for) FROM tickets WHERE held_for > held.pool) FROM held WHERE pool IS NOT NULL
    )
    SELECT now, catalog_revision, format,
        ARRAY(SELECT (pool, id, ticket, revision, body) FROM inbox
              WHERE pool = ANY (ARRAY(SELECT name FROM pools WHERE owner = $1)) ORDER BY pool, id LIMIT $2) AS inbox,
        ARRAY(SELECT (id, wake_at, workflow, bookkeeping_only) FROM tickets
              WHERE (wake_at, id) > ($3, $4) AND wake_at <= now
                  AND (SELECT true FROM quarantine WHERE ticket = id) IS NULL
              ORDER BY wake_at, id LIMIT $5) AS timers,
        (SELECT min(wake_at) FROM tickets WHERE wake_at BETWEEN now + 1 AND now + 1000000) AS next_timer,
        ARRAY(SELECT (id, workflow, recipient, body) FROM (
                  SELECT *, sum(octet_length(body)) OVER (ORDER BY turn, id) - octet_length(body) AS bytes_before
                  FROM (
                      SELECT oldest.* FROM senders, LATERAL (
                          SELECT id, workflow, recipient, body, row_number() OVER (ORDER BY workflow, id) AS turn
                          FROM messages WHERE workflow = ANY (ARRAY[senders.workflow]) AND NOT parked
                              AND (SELECT true FROM quarantine WHERE ticket = recipient) IS NULL
                          ORDER BY workflow, id LIMIT 1 + 1000 / (SELECT greatest(count(workflow), 1) FROM senders)
                      ) oldest WHERE senders.workflow <> ALL ($7) ORDER BY turn, id LIMIT 1000
                  ) page
              ) sized WHERE bytes_before < 4000000 ORDER BY turn, id) AS messages,
        ARRAY(SELECT (id, workflow) FROM held, LATERAL (
                  SELECT id, workflow FROM tickets
                  WHERE held_for = ANY (ARRAY[pool]) AND (SELECT true FROM quarantine WHERE ticket = id) IS NULL
                  ORDER BY held_for, id LIMIT 256
              ) oldest WHERE pool <> ALL ($8)) AS held,
        ARRAY(SELECT (engine, running, at) FROM heartbeats WHERE at > $6) AS heartbeats
    FROM (SELECT now_micros() AS now OFFSET 0) clock, installation WHERE single";

/// The pool, the id of the row, the ticket, its revision and the body. A row without a body reports a quarantine.
type InboxRow = (String, i64, i64, i32, Option<String>);

impl Session {
    pub(super) async fn poll_page(&mut self, poll: &Poll) -> Result<PollResult> {
        let (after_time, after_ticket) = poll.timers.map(|(time, ticket)| (time.micros(), ticket.0)).unzip();
        let query = sqlx::query(POLL).bind(self.lease.replica.0).bind(MAX_NOTICES as i64);
        let query = query.bind(after_time).bind(after_ticket).bind(MAX_TIMERS as i64);
        let query = query.bind(poll.heartbeats_after.micros()).bind(poll.messages.as_deref().map(texts));
        let query = query.bind(poll.held_children.as_deref().map(texts));
        let asked_at = Instant::now();
        let row = query.fetch_one(&mut self.connection).await?;
        schema::check_format(row.try_get("format")?)?;
        self.store.clock.correct(Time::from_micros(row.try_get("now")?), asked_at);

        let mut polled = PollResult {
            catalog_revision: row.try_get("catalog_revision")?,
            next_timer: row.try_get::<Option<_>, _>("next_timer")?.map(Time::from_micros),
            ..PollResult::default()
        };
        let timers: Vec<(i64, i64, String, bool)> = row.try_get("timers")?;
        polled.more_timers = timers.get(MAX_TIMERS - 1).map(|&(id, at, ..)| (Time::from_micros(at), TicketId(id)));
        for (id, _, workflow, bookkeeping_only) in timers {
            let reason = if bookkeeping_only { WakeReason::Bookkeeping } else { WakeReason::Timer };
            polled.wakes.push((TicketId(id), workflow.into(), reason));
        }
        for (id, workflow) in row.try_get::<Vec<(i64, String)>, _>("held")? {
            polled.wakes.push((TicketId(id), workflow.into(), WakeReason::PoolHasRoom));
        }
        for (id, workflow, recipient, body) in row.try_get::<Vec<(i64, String, i64, String)>, _>("messages")? {
            let recipient = TicketId(recipient);
            let source = MessageRow { id, workflow: workflow.into() };
            match serde_json::from_str(&body) {
                Ok(body) => polled.messages.push((source, Message { recipient, body })),
                Err(error) => polled.damaged.push((recipient, format!("row {id} of `messages` is damaged: {error}"))),
            }
        }
        for (engine, running, at) in row.try_get::<Vec<(String, i32, i64)>, _>("heartbeats")? {
            let at = Time::from_micros(at);
            polled.heartbeats.push(EngineHeartbeat { engine: engine.into(), running: running.cast_unsigned(), at });
        }
        self.take_inbox(row.try_get("inbox")?, &mut polled).await?;
        Ok(polled)
    }

    /// Deleting is a statement of its own: one that also sent the rows would hold their locks while we read.
    async fn take_inbox(&mut self, rows: Vec<InboxRow>, polled: &mut PollResult) -> Result<()> {
        const DELETE: &str = "
            DELETE FROM inbox WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM inbox WHERE pool = taken.pool AND id = taken.id)
                FROM unnest($1::text[], $2::bigint[]) taken (pool, id)
            ))";
        if rows.is_empty() {
            return Ok(());
        }
        let (pools, ids): (Vec<&str>, Vec<i64>) = rows.iter().map(|(pool, id, ..)| (&**pool, *id)).unzip();
        sqlx::query(DELETE).bind(pools).bind(ids).execute(&mut self.connection).await?;
        polled.more_inbox = rows.len() == MAX_NOTICES;

        let parse = |(.., body): &InboxRow| body.as_deref().map(serde_json::from_str::<WorkChange>);
        let changes: Vec<_> = rows.iter().map(parse).collect();
        let ids: Vec<_> =
            changes.iter().flatten().flatten().filter_map(|change| Some(change.work()?.version)).collect();
        let mut versions = VersionMap::default();
        self.store.versions.load_all(&self.store.driver, &ids, &mut versions).await?;
        for ((pool, _, ticket, revision, _), change) in rows.into_iter().zip(changes) {
            let notice = |change: serde_json::Result<WorkChange>| {
                let change = change.map_err(|error| format!("a row of `inbox` is damaged: {error}"))?;
                let version = versions[&change.work().ok_or("a row of `inbox` is empty")?.version].clone()?;
                let notice = WorkNotice { pool: pool.into(), revision: revision.cast_unsigned(), change };
                Ok(InboxItem::WorkNotice(version, notice.into()))
            };
            match change.map_or(Ok(InboxItem::Quarantined(TicketId(ticket))), notice) {
                Ok(item) => polled.inbox.push(item),
                Err(cause) => polled.damaged.push((TicketId(ticket), cause)),
            }
        }
        Ok(())
    }
}
