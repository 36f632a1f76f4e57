//! Reads tickets: the row, the journal since the last snapshot, and blobs on demand.

use sqlx::postgres::PgRow;
use sqlx::{PgExecutor, Row};

use super::versions::VersionMap;
use super::{Result, StatusKey, Store};
use crate::round::{BlobKey, BlobRead, KeyHolder, TicketRead, TicketRevision};
use crate::ticket::{Header, Status, StoredTicket, UniqueKey};
use crate::value::{Scope, TicketId, Time, VersionId};

/// Tickets above this size are read apart from the others, so that a small one never waits behind them.
const LARGE_BYTES: i64 = 64 << 10;
/// A read of either kind stops after the ticket that takes it past this size. The rest are asked for again.
pub(super) const READ_BYTES: i64 = 8 << 20;

/// `after` is the revision from which the journal is needed: the known one, or the one before the last snapshot.
/// `OFFSET 0` keeps each join a lookup by key, whatever the statistics say.
const LOAD: &str = "
    WITH asked AS (
        SELECT asked.id, position, tickets.*,
            coalesce(octet_length(data) + (
                SELECT coalesce(sum(octet_length(changes)), 0) FROM journal WHERE ticket = asked.id AND revision > after
            ), 0) AS bytes
        FROM unnest($1::bigint[], $2::integer[]) WITH ORDINALITY asked (id, known, position)
        LEFT JOIN LATERAL (
            SELECT workflow, version, wake_at, bookkeeping_only, head, data, greatest(known, snapshot - 1) AS after
            FROM tickets WHERE id = asked.id OFFSET 0
        ) tickets ON true
    ), sized AS (
        SELECT *, sum(bytes) OVER (PARTITION BY bytes > $3 ORDER BY position) - bytes
            < CASE WHEN bytes > $3 THEN $4 ELSE $5 END AS fits
        FROM asked
    )
    SELECT id, fits, after, wake_at, bookkeeping_only,
        (SELECT id FROM versions WHERE workflow = sized.workflow AND number = version) AS version_id,
        (SELECT max(revision) FROM journal WHERE ticket = id) AS revision,
        (SELECT cause FROM quarantine WHERE ticket = id) AS quarantine,
        CASE WHEN fits THEN head END AS head,
        CASE WHEN fits THEN data END AS data,
        ARRAY(SELECT changes FROM journal WHERE fits AND ticket = id AND revision > after ORDER BY revision) AS journal
    FROM sized";

const BLOBS: &str = "
    SELECT (SELECT body FROM blobs WHERE ticket = asked.ticket AND id = asked.id),
           (SELECT max(revision) FROM journal WHERE ticket = asked.ticket)
    FROM unnest($1::bigint[], $2::integer[]) WITH ORDINALITY asked (ticket, id, position) ORDER BY position";

/// An entry before a snapshot has no changes.
type Journal = Vec<Option<String>>;

/// A ticket as fetched. Decoding a large one takes a while, so that is left to the caller's choice of thread.
pub struct Fetched {
    pub id: TicketId,
    pub revision: u32,
    pub quarantine: Option<String>,
    /// False for one that was too large for the read, of which nothing else is known.
    pub fits: bool,
    /// None if it does not exist.
    header: Option<Result<Header, String>>,
    version: Option<VersionId>,
    row: PgRow,
}

impl Fetched {
    fn of(row: PgRow) -> Result<Self, sqlx::Error> {
        let header: Option<&str> = row.try_get("head")?;
        Ok(Self {
            id: TicketId(row.try_get("id")?),
            revision: row.try_get::<Option<i32>, _>("revision")?.unwrap_or(0).cast_unsigned(),
            quarantine: row.try_get("quarantine")?,
            fits: row.try_get("fits")?,
            header: header
                .map(|header| serde_json::from_str(header).map_err(|error| format!("its row is damaged: {error}"))),
            version: row.try_get::<Option<i32>, _>("version_id")?.map(VersionId),
            row,
        })
    }

    pub(super) fn versions(&self) -> impl Iterator<Item = VersionId> {
        let former = self.header.iter().flatten().flat_map(|header| &header.former_versions);
        former.copied().chain(self.version)
    }

    pub(super) fn decode(mut self, versions: &VersionMap) -> TicketRead {
        let stored = self.header.take().map(|header| self.stored(header?, versions).map(Box::new)).transpose();
        TicketRead { id: self.id, quarantine: self.quarantine, stored }
    }

    fn stored(&self, header: Header, versions: &VersionMap) -> Result<StoredTicket, String> {
        let damaged = |part, error: &dyn std::fmt::Display| format!("its {part} is damaged: {error}");
        let columns = || -> sqlx::Result<(i32, Option<i64>, bool, &str, Journal)> {
            let row = &self.row;
            let (after, wake_at) = (row.try_get("after")?, row.try_get("wake_at")?);
            Ok((after, wake_at, row.try_get("bookkeeping_only")?, row.try_get("data")?, row.try_get("journal")?))
        };
        let (after, wake_at, bookkeeping_only, data, entries) = columns().map_err(|error| damaged("row", &error))?;
        let after = after.cast_unsigned();
        if self.revision == 0 || after as usize + entries.iter().flatten().count() != self.revision as usize {
            return Err(damaged("journal", &"an entry is missing"));
        }
        let journal = entries.into_iter().flatten().map(|entry| serde_json::from_str(&entry));
        Ok(StoredTicket {
            id: self.id,
            version: versions[&self.version.ok_or("its version is missing")?].clone()?,
            former_versions: header.former_versions.iter().map(|id| versions[id].clone()).collect::<Result<_, _>>()?,
            header,
            data: data.parse().map_err(|error| damaged("data", &error))?,
            wake_at: wake_at.map(Time::from_micros),
            bookkeeping_only,
            after,
            journal: journal.collect::<Result<_, _>>().map_err(|error| damaged("journal", &error))?,
        })
    }
}

pub(super) async fn fetch(
    executor: impl PgExecutor<'_>,
    asked: &[TicketRevision],
    large_bytes: i64,
) -> sqlx::Result<Vec<Fetched>> {
    let (ids, known) = columns(asked);
    let load = sqlx::query(LOAD).bind(ids).bind(known).bind(LARGE_BYTES).bind(large_bytes).bind(READ_BYTES);
    load.try_map(Fetched::of).fetch_all(executor).await
}

pub(super) async fn fetch_blobs(executor: impl PgExecutor<'_>, asked: &[BlobKey]) -> sqlx::Result<Vec<BlobRead>> {
    let (tickets, blobs) = columns(asked);
    let read = sqlx::query(BLOBS).bind(tickets).bind(blobs).try_map(|row: PgRow| {
        let (body, revision): (Option<&str>, Option<i32>) = (row.try_get(0)?, row.try_get(1)?);
        Ok(body.and_then(|body| body.parse().ok()).ok_or(revision.unwrap_or(0).cast_unsigned()))
    });
    read.fetch_all(executor).await
}

pub(super) async fn fetch_key_holders(
    executor: impl PgExecutor<'_>,
    keys: &[UniqueKey],
) -> sqlx::Result<Vec<Option<KeyHolder>>> {
    // The `|| ''` keeps the planner off the index by workflow, which looks as good while the table is empty.
    const HOLDERS: &str = "
        SELECT (SELECT (id, head) FROM tickets WHERE key = asked.key AND coalesce(tenant, '') = asked.tenant
                AND workflow || '' = asked.workflow)
        FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY asked (key, workflow, tenant, position)
        ORDER BY position";
    let column = |part: fn(&UniqueKey) -> &str| keys.iter().map(part).collect::<Vec<_>>();
    let query = sqlx::query_scalar(HOLDERS).bind(column(|it| &it.key)).bind(column(|it| &it.workflow));
    let query = query.bind(column(|it| it.tenant.as_deref().unwrap_or_default()));
    let holders: Vec<Option<(i64, String)>> = query.fetch_all(executor).await?;
    let holder = |(id, header): (i64, String)| KeyHolder {
        ticket: TicketId(id),
        fingerprint: serde_json::from_str(&header).ok().and_then(|header: Header| header.fingerprint),
    };
    Ok(holders.into_iter().map(|found| found.map(holder)).collect())
}

fn columns(pairs: &[(TicketId, u32)]) -> (Vec<i64>, Vec<i32>) {
    pairs.iter().map(|(ticket, number)| (ticket.0, number.cast_signed())).unzip()
}

impl Store {
    /// A large ticket is read only with `if_large`. Otherwise it comes back with [`Fetched::fits`] false.
    pub async fn fetch_ticket(&self, id: TicketId, if_large: bool) -> Result<Fetched> {
        let fetched = fetch(&self.keyed, &[(id, 0)], if_large.into()).await?.pop();
        Ok(fetched.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Loads the ticket's versions, and returns what decodes it.
    pub async fn decoder(&self, fetched: Fetched) -> Result<impl FnOnce() -> TicketRead + use<>> {
        let versions = self.versions.load_for_request(&self.keyed, &fetched.versions().collect::<Vec<_>>()).await?;
        Ok(move || fetched.decode(&versions))
    }

    pub async fn blobs(&self, asked: &[BlobKey]) -> Result<Vec<BlobRead>> {
        Ok(fetch_blobs(&self.keyed, asked).await?)
    }

    pub async fn ticket_with_key(&self, key: UniqueKey) -> Result<Option<TicketId>> {
        Ok(fetch_key_holders(&self.keyed, &[key]).await?.pop().flatten().map(|holder| holder.ticket))
    }

    pub async fn is_in_scope(&self, id: TicketId, scope: &Scope) -> Result<bool> {
        let query = sqlx::query_as("SELECT tenant, workflow FROM tickets WHERE id = $1").bind(id.0);
        let row: Option<(Option<String>, String)> = query.fetch_optional(&self.keyed).await?;
        Ok(row.is_some_and(|(tenant, workflow)| scope.covers(tenant.as_deref(), &workflow)))
    }

    pub async fn count_quarantined(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT count(*) FROM quarantine").fetch_one(&self.pool).await?)
    }

    /// Those of the tickets that have finished, or no longer exist.
    pub async fn finished_among(&self, tickets: &[TicketId]) -> Result<Vec<TicketId>> {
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
        workflow: &str,
        version: u32,
        statuses: &[Status],
        after: TicketId,
        limit: i64,
    ) -> Result<Vec<TicketId>> {
        // As in a search, the order leaves the planner only the index by workflow.
        const PAGE: &str = "
            SELECT id FROM unnest($3::text[]) AS wanted, LATERAL (
                SELECT id FROM tickets WHERE workflow = ANY (ARRAY[$1]) AND version = $2 AND standing = wanted AND id > $4
                ORDER BY workflow, id LIMIT $5
            ) oldest ORDER BY id LIMIT $5";
        let page = sqlx::query_scalar(PAGE).persistent(false).bind(workflow).bind(version.cast_signed());
        let page = page.bind(StatusKey::names_where(|key| statuses.contains(&key.status)));
        Ok(page.bind(after.0).bind(limit).fetch_all(&self.pool).await?.into_iter().map(TicketId).collect())
    }
}
