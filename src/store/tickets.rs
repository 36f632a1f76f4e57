//! Reads whole tickets.

use sqlx::{PgExecutor, Row};

use super::{Session, Standing, Store, StoreError};
use crate::ticket::{Head, Status, Stored, Ticket};
use crate::value::{Name, TicketId, Time, VersionId};

/// A read stops after the ticket that takes it past this size. The rest are asked for again.
const READ_BYTES: i64 = 8 << 20;

/// A row per journal entry, the first of which also carries the ticket's own row.
/// `OFFSET 0` keeps each join a lookup by key, whatever the statistics say.
const LOAD: &str = "
    WITH asked AS (
        SELECT asked.*, wake_at, head, data,
            (SELECT id FROM versions WHERE workflow = tickets.workflow AND number = version) AS version_id,
            coalesce(octet_length(data), 0) + (
                SELECT coalesce(sum(octet_length(changes)), 0) FROM journal WHERE ticket = asked.id AND revision > after
            ) AS bytes
        FROM unnest($1::bigint[], $2::integer[]) WITH ORDINALITY asked (id, after, position)
        LEFT JOIN LATERAL (SELECT workflow, version, wake_at, head, data FROM tickets WHERE id = asked.id OFFSET 0) tickets ON true
    ), taken AS (
        SELECT *, sum(bytes) OVER (ORDER BY position) - bytes AS bytes_before FROM asked
    )
    SELECT id, after, version_id, wake_at, changes,
        CASE WHEN revision IS NULL OR revision = after + 1 THEN head END,
        CASE WHEN revision IS NULL OR revision = after + 1 THEN data END
    FROM taken
    LEFT JOIN LATERAL (SELECT revision, changes FROM journal WHERE ticket = id AND revision > after OFFSET 0) entry ON true
    WHERE bytes_before < $3 ORDER BY position, revision";

#[derive(Debug, Default)]
pub struct Loaded {
    pub found: Vec<Stored>,
    pub absent: Vec<TicketId>,
}

impl Store {
    pub async fn ticket(&self, id: TicketId) -> Result<Option<Ticket>, StoreError> {
        let stored = self.load(&self.keyed, &[(id, 0)]).await?.found.pop();
        Ok(stored.and_then(|stored| Ticket::replay(stored, None)))
    }

    async fn load(&self, executor: impl PgExecutor<'_>, asked: &[(TicketId, u32)]) -> Result<Loaded, StoreError> {
        let (ids, after): (Vec<_>, Vec<_>) = asked.iter().map(|(id, after)| (id.0, after.cast_signed())).unzip();
        let mut loaded = Loaded::default();
        for row in sqlx::query(LOAD).bind(ids).bind(after).bind(READ_BYTES).fetch_all(executor).await? {
            let id = TicketId(row.try_get(0)?);
            let Some(version) = row.try_get::<Option<i32>, _>(2)? else {
                loaded.absent.push(id);
                continue;
            };
            if let Some(head) = row.try_get::<Option<&str>, _>(5)? {
                let head: Head = serde_json::from_str(head)?;
                let mut former_versions = Vec::new();
                for &former in &head.former_versions {
                    former_versions.push(self.version(former).await?);
                }
                loaded.found.push(Stored {
                    id,
                    version: self.version(VersionId(version)).await?,
                    former_versions,
                    head,
                    data: row.try_get::<&str, _>(6)?.parse()?,
                    wake_at: row.try_get::<Option<i64>, _>(3)?.map(Time::from_micros),
                    after: row.try_get::<i32, _>(1)?.cast_unsigned(),
                    journal: Vec::new(),
                });
            }
            if let Some((stored, changes)) = loaded.found.last_mut().zip(row.try_get::<Option<&str>, _>(4)?) {
                stored.journal.push(serde_json::from_str(changes)?);
            }
        }
        Ok(loaded)
    }

    /// Those of the tickets that have finished, or no longer exist.
    pub async fn finished_among(&self, tickets: &[TicketId]) -> Result<Vec<TicketId>, StoreError> {
        const FINISHED: &str = "
            SELECT asked FROM unnest($1::bigint[]) asked
            WHERE (SELECT true FROM tickets WHERE id = asked AND finished_at IS NULL) IS NULL";
        let ids: Vec<_> = tickets.iter().map(|id| id.0).collect();
        let finished = sqlx::query_scalar(FINISHED).bind(ids).fetch_all(&self.keyed).await?;
        Ok(finished.into_iter().map(TicketId).collect())
    }

    /// The next tickets on a version that have one of the statuses, in the order of their ids.
    pub async fn ticket_page(
        &self,
        (workflow, version, statuses): (&str, u32, &[Status]),
        after: TicketId,
        limit: i64,
    ) -> Result<Vec<TicketId>, StoreError> {
        // As in a search, the order leaves the planner only the index by workflow.
        const PAGE: &str = "
            SELECT id FROM unnest($3::text[]) AS wanted, LATERAL (
                SELECT id FROM tickets WHERE workflow = ANY (ARRAY[$1]) AND version = $2 AND standing = wanted AND id > $4
                ORDER BY workflow, id LIMIT $5
            ) oldest ORDER BY id LIMIT $5";
        let page = sqlx::query_scalar(PAGE).persistent(false).bind(workflow).bind(version.cast_signed());
        let page = page.bind(Standing::those(|standing| statuses.contains(&standing.status)));
        Ok(page.bind(after.0).bind(limit).fetch_all(&self.pool).await?.into_iter().map(TicketId).collect())
    }
}

impl Session {
    /// Reads each ticket's row, and its journal after the revision given.
    pub async fn tickets(&mut self, asked: &[(TicketId, u32)]) -> Result<Loaded, StoreError> {
        self.store.load(&mut self.connection, asked).await
    }

    /// The ticket that holds each workflow's key, if any does.
    pub async fn key_holders(&mut self, keys: &[(Name, String)]) -> Result<Vec<Option<TicketId>>, StoreError> {
        // The `|| ''` keeps the planner off the index by workflow, which looks as good while the table is empty.
        const HOLDERS: &str = "
            SELECT (SELECT id FROM tickets WHERE key = asked.key AND workflow || '' = asked.workflow)
            FROM unnest($1::text[], $2::text[]) WITH ORDINALITY asked (workflow, key, position) ORDER BY position";
        let (workflows, keys): (Vec<&str>, Vec<&str>) = keys.iter().map(|(name, key)| (&**name, &**key)).unzip();
        let query = sqlx::query_scalar(HOLDERS).bind(workflows).bind(keys);
        let holders: Vec<Option<i64>> = query.fetch_all(&mut self.connection).await?;
        Ok(holders.into_iter().map(|id| id.map(TicketId)).collect())
    }
}
