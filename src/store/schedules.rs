//! Schedules, and the claims by which replicas share out their firings.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};

use super::{CatalogChange, Result, Store};
use crate::schedule::{LABEL, LastTicket};
use crate::ticket::NewTicket;
use crate::value::{Span, TicketId, Time};

#[derive(Default)]
pub struct ScheduleRow {
    pub name: String,
    pub definition: String,
    pub next_at: Option<Time>,
    pub fired: i64,
    pub skipped: i64,
    pub refused: i64,
    pub last_error: Option<String>,
    pub last_ticket: Option<LastTicket>,
}

impl FromRow<'_, PgRow> for ScheduleRow {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let last: Option<(i64, Option<String>, bool)> = row.try_get("last_ticket")?;
        Ok(Self {
            name: row.try_get("name")?,
            definition: row.try_get("definition")?,
            next_at: row.try_get::<Option<_>, _>("next_at")?.map(Time::from_micros),
            fired: row.try_get("fired")?,
            skipped: row.try_get("skipped")?,
            refused: row.try_get("refused")?,
            last_error: row.try_get("last_error")?,
            last_ticket: last.map(|(id, key, is_finished)| LastTicket { id: TicketId(id), key, is_finished }),
        })
    }
}

/// What came of one firing.
pub enum FiringOutcome {
    Missed,
    Fired,
    Skipped,
    Refused(String),
}

pub struct FiringRecord {
    pub schedule: String,
    /// The `next_at` with which it was claimed. The record counts only while that stands.
    pub claimed_at: Time,
    pub next_at: Option<Time>,
    pub outcome: FiringOutcome,
}

/// What one look at the schedules has found.
pub struct ScheduleWatch {
    /// See the table `schedule_watch`.
    pub since: Time,
    pub next_wake: Option<Time>,
}

/// `$1` is [`LABEL`]. The last ticket is found by that label, and so is known even if its firing was never recorded.
/// Another tenant's ticket with the same label must not pass for it.
macro_rules! with_columns {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " name, definition, next_at, fired, skipped, refused, last_error, (
                SELECT (id, key, finished_at IS NOT NULL) FROM tickets WHERE id = (
                    SELECT id FROM ticket_tags WHERE tag = $1 || '=' || name
                        AND (SELECT tenant FROM tickets WHERE id = ticket_tags.id) IS NOT DISTINCT FROM schedules.tenant
                    ORDER BY id DESC LIMIT 1
                )
            ) AS last_ticket ",
            $after
        )
    };
}

const BY_NAME: &str = with_columns!("SELECT", "FROM schedules WHERE name = $2");

impl Store {
    pub async fn schedules(&self, after: &str, limit: usize) -> Result<Vec<ScheduleRow>> {
        let query = sqlx::query_as(with_columns!("SELECT", "FROM schedules WHERE name > $2 ORDER BY name LIMIT $3"));
        Ok(query.bind(LABEL).bind(after).bind(limit as i64).fetch_all(&self.keyed).await?)
    }

    pub async fn schedule(&self, name: &str) -> Result<Option<ScheduleRow>> {
        Ok(sqlx::query_as(BY_NAME).bind(LABEL).bind(name).fetch_optional(&self.keyed).await?)
    }

    /// Returns whether there was one.
    pub async fn remove_schedule(&self, name: &str) -> Result<bool> {
        let remove = sqlx::query("DELETE FROM schedules WHERE name = $1").bind(name);
        Ok(remove.execute(&self.keyed).await?.rows_affected() > 0)
    }

    /// Notes that the schedules are being watched. If they were not for longer than `gap`, that was an outage.
    pub async fn watch_schedules(&self, gap: Span) -> Result<ScheduleWatch> {
        const WATCH: &str = "
            INSERT INTO schedule_watch AS was (since, seen_at) VALUES (now_micros(), now_micros())
            ON CONFLICT (single) DO UPDATE SET seen_at = excluded.seen_at,
                since = CASE WHEN excluded.seen_at - was.seen_at > $1 THEN excluded.since ELSE was.since END
            RETURNING since, (SELECT min(wake_at) FROM schedules)";
        let (since, wake): (i64, Option<i64>) = sqlx::query_as(WATCH).bind(gap.micros()).fetch_one(&self.keyed).await?;
        Ok(ScheduleWatch { since: Time::from_micros(since), next_wake: wake.map(Time::from_micros) })
    }

    /// Takes the schedules that have been due the longest. No other replica takes them before `until`.
    pub async fn claim_schedules(&self, now: Time, until: Time, limit: usize) -> Result<Vec<ScheduleRow>> {
        const CLAIM: &str = with_columns!(
            "UPDATE schedules SET wake_at = $3 WHERE name = ANY (ARRAY(
                 SELECT name FROM schedules WHERE wake_at <= $2 ORDER BY wake_at LIMIT $4 FOR UPDATE SKIP LOCKED
             )) RETURNING",
            ""
        );
        let claim = sqlx::query_as(CLAIM).bind(LABEL).bind(now.micros()).bind(until.micros()).bind(limit as i64);
        Ok(claim.fetch_all(&self.keyed).await?)
    }

    pub async fn record_firings(&self, records: &[FiringRecord]) -> Result<()> {
        // One that is catching up goes behind the others that are due.
        const RECORD: &str = "
            UPDATE schedules SET next_at = new.next_at,
                wake_at = CASE WHEN new.next_at IS NOT NULL THEN greatest(new.next_at, now_micros()) END,
                fired = fired + (outcome = 'fired')::integer,
                skipped = skipped + (outcome = 'skipped')::integer,
                refused = refused + (outcome = 'refused')::integer,
                last_error = CASE WHEN outcome IN ('fired', 'refused') THEN error ELSE last_error END
            FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::text[])
                new (name, claimed_at, next_at, outcome, error)
            WHERE schedules.name = new.name AND schedules.next_at = claimed_at";
        let columns = records.iter().map(|FiringRecord { schedule, claimed_at, next_at, outcome }| {
            let (outcome, error) = match outcome {
                FiringOutcome::Missed => ("missed", None),
                FiringOutcome::Fired => ("fired", None),
                FiringOutcome::Skipped => ("skipped", None),
                FiringOutcome::Refused(cause) => ("refused", Some(cause.replace('\0', "\\0"))),
            };
            (schedule.as_str(), claimed_at.micros(), next_at.map(Time::micros), outcome, error)
        });
        let (names, claimed, next, outcomes, errors): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = columns.collect();
        let record = sqlx::query(RECORD).bind(names).bind(claimed).bind(next).bind(outcomes).bind(errors);
        record.execute(&self.keyed).await?;
        Ok(())
    }
}

impl CatalogChange {
    /// No firing of it is recorded until the change ends.
    pub async fn schedule(&mut self, name: &str) -> Result<Option<ScheduleRow>> {
        let query = sqlx::query_as(with_columns!("SELECT", "FROM schedules WHERE name = $2 FOR UPDATE"));
        Ok(query.persistent(false).bind(LABEL).bind(name).fetch_optional(&mut *self.0).await?)
    }

    pub async fn put_schedule(&mut self, row: &ScheduleRow, ticket: &NewTicket) -> Result<()> {
        let sql = "INSERT INTO schedules (name, workflow, tenant, definition, next_at, wake_at)
                   VALUES ($1, $2, $3, $4, $5, $5) ON CONFLICT (name)
                   DO UPDATE SET workflow = $2, tenant = $3, definition = $4, next_at = $5, wake_at = $5";
        let put = sqlx::query(sql).bind(&row.name).bind(ticket.workflow.as_str()).bind(ticket.tenant.as_deref());
        put.bind(&row.definition).bind(row.next_at.map(Time::micros)).execute(&mut *self.0).await?;
        Ok(())
    }
}
