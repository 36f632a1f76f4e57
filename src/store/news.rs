//! What has happened outside this replica's memory: timers, letters, heartbeats and other replicas' changes.

use std::sync::Arc;

use super::{Session, StoreError};
use crate::round::Notice;
use crate::ticket::{Letter, WorkChange};
use crate::value::{Name, TicketId, Time};
use crate::workflow::Version;

const MOST_NOTICES: usize = 2_000;
const MOST_WAKES: i64 = 1_000;

/// Dead rows gather at both ends of the timer index, so it is only ever searched between bounds.
const NEWS: &str = "
    SELECT now, (SELECT (catalog_revision, format) FROM installation WHERE single),
        ARRAY(SELECT (pool, id, revision, body) FROM inbox
              WHERE pool = ANY (ARRAY(SELECT name FROM pools WHERE owner = $1)) ORDER BY pool, id LIMIT $2),
        ARRAY(SELECT id FROM tickets WHERE wake_at BETWEEN $3 AND now ORDER BY wake_at LIMIT $4),
        (SELECT min(wake_at) FROM tickets WHERE wake_at BETWEEN now + 1 AND now + 1000000),
        ARRAY(SELECT (id, recipient, body) FROM (
                  SELECT *, sum(octet_length(body)) OVER (ORDER BY id) - octet_length(body) AS bytes_before
                  FROM (SELECT * FROM messages WHERE $5 ORDER BY id LIMIT 1000) oldest
              ) sized WHERE bytes_before < 4000000 ORDER BY id),
        ARRAY(SELECT (engine, running, at) FROM heartbeats WHERE at > $6)
    FROM (SELECT now_micros() AS now OFFSET 0) clock";

/// Which news to look for.
#[derive(Clone, Copy, Debug)]
pub struct Since {
    /// Timers due from this time on, or none.
    pub timers: Option<Time>,
    pub letters: bool,
    pub heartbeats: Time,
}

#[derive(Debug)]
pub struct News {
    pub now: Time,
    pub catalog_revision: i64,
    /// They are gone from the inbox: if they are not taken in, the pools must be adopted anew.
    pub notices: Vec<(Arc<Version>, Notice)>,
    pub more_notices: bool,
    pub due: Vec<TicketId>,
    /// The next timer, if it is due within a second.
    pub next_wake: Option<Time>,
    pub letters: Vec<(i64, Letter)>,
    pub heartbeats: Vec<(Name, u32, Time)>,
}

type NoticeRow = (String, i64, i32, String);
type NewsRow =
    (i64, (i64, i32), Vec<NoticeRow>, Vec<i64>, Option<i64>, Vec<(i64, i64, String)>, Vec<(String, i32, i64)>);

impl Session {
    pub async fn news(&mut self, since: Since) -> Result<News, StoreError> {
        let query = sqlx::query_as(NEWS).bind(self.replica.0).bind(MOST_NOTICES as i64);
        let query = query.bind(since.timers.map(Time::micros)).bind(MOST_WAKES);
        let query = query.bind(since.letters).bind(since.heartbeats.micros());
        let (now, (catalog_revision, format), notices, due, next_wake, letters, heartbeats): NewsRow =
            query.fetch_one(&mut self.connection).await?;
        super::schema::check_format(format)?;
        let letters = letters.into_iter().map(|(row, recipient, body)| {
            Ok((row, Letter { recipient: TicketId(recipient), message: serde_json::from_str(&body)? }))
        });
        let heartbeats = heartbeats.into_iter();
        Ok(News {
            now: Time::from_micros(now),
            catalog_revision,
            more_notices: notices.len() == MOST_NOTICES,
            notices: self.take_notices(notices).await?,
            due: due.into_iter().map(TicketId).collect(),
            next_wake: next_wake.map(Time::from_micros),
            letters: letters.collect::<serde_json::Result<_>>()?,
            heartbeats: heartbeats
                .map(|(e, running, at)| (e.into(), running.cast_unsigned(), Time::from_micros(at)))
                .collect(),
        })
    }

    /// Deleting is a statement of its own: one that also sent the rows would hold their locks while we read.
    async fn take_notices(&mut self, rows: Vec<NoticeRow>) -> Result<Vec<(Arc<Version>, Notice)>, StoreError> {
        const DELETE: &str = "
            DELETE FROM inbox WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM inbox WHERE pool = taken.pool AND id = taken.id)
                FROM unnest($1::text[], $2::bigint[]) taken (pool, id)
            ))";
        if !rows.is_empty() {
            let (pools, ids): (Vec<&str>, Vec<i64>) = rows.iter().map(|(pool, id, ..)| (&**pool, *id)).unzip();
            sqlx::query(DELETE).bind(pools).bind(ids).execute(&mut self.connection).await?;
        }
        let mut notices = Vec::with_capacity(rows.len());
        for (pool, _, revision, body) in rows {
            let change: WorkChange = serde_json::from_str(&body)?;
            if let Some(work) = change.work() {
                let version = self.store.version(work.version).await?;
                notices.push((version, Notice { pool: pool.into(), revision: revision.cast_unsigned(), change }));
            }
        }
        Ok(notices)
    }
}
