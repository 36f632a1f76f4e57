//! Finding tickets, newest first or by deadline.
//!
//! Every filter but a part of a key has an index that yields ids in order. A search reads a stride of ids from each of
//! them, looks at the tickets of the sparsest only, and goes on from there until its page is full.
//! So it costs what its rarest filter costs, whatever the planner believes about the table.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::{Duration, Instant};

use sqlx::AssertSqlSafe;

use super::{Result, StatusKey, Store};
use crate::calendar::Calendars;
use crate::ticket::{Header, Summary};
use crate::value::{Json, Scope, TicketId, Time};

/// A page ends with the row that takes it past this size.
const PAGE_BYTES: i64 = 8 << 20;
/// How many tickets a bulk action looks at before it acts, so that what it acts on has only just matched.
const BULK_STRIDE: usize = 500;
const MAX_STRIDE: usize = 8192;
/// The index of finishing times is not in the order of ids, so it helps only if the whole span can be read: if that
/// holds fewer tickets than so many strides. A span with more is dense enough to be found through the other indexes.
const FINISHED_STRIDES: usize = 16;
/// After this a page ends with what has been found, so that a hard search gets somewhere and does not time out.
const MAX_SEARCH: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct TicketSearch {
    pub scope: Scope,
    pub version: Option<i64>,
    /// Any of these.
    pub status_keys: Vec<String>,
    pub key: Option<String>,
    /// In either case.
    pub key_part: Option<String>,
    /// One in which the ticket has work.
    pub pool: Option<String>,
    pub sla: Option<String>,
    /// All of these: labels as `name=value`, and names of awaited signals.
    pub tags: Vec<String>,
    pub quarantined: Option<bool>,
    pub ids: Range<TicketId>,
    pub finished: Option<Range<Time>>,
    /// The soonest deadline first, and then the tickets that have none, newest first.
    pub by_deadline: bool,
}

/// The ticket after which a search goes on. It has a deadline only in a search by deadline.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub deadline: Option<i64>,
    pub id: TicketId,
}

impl Position {
    fn of((deadline, id): (Option<i64>, i64)) -> Self {
        Self { deadline, id: TicketId(id) }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)?;
        self.deadline.map_or(Ok(()), |deadline| write!(f, ".{deadline}"))
    }
}

impl FromStr for Position {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.split_once('.') {
            Some((id, deadline)) => Self { deadline: Some(deadline.parse()?), id: id.parse()? },
            None => Self { deadline: None, id: text.parse()? },
        })
    }
}

/// Tickets that may match, in order, and where to go on unless there are no more.
type Stride = ResultPage<Position, Position>;

/// What fits on a page, and the key to go on from unless that is all.
pub struct ResultPage<T, Key> {
    pub rows: Vec<T>,
    pub next: Option<Key>,
}

/// An index, as the ranges of it that a search covers.
///
/// Comparing the first column with `ANY` keeps that column in the sort order, which only this index can then supply.
struct SearchIndex {
    ranges: &'static str,
    table: &'static str,
    first_column: &'static str,
    condition: &'static str,
}

const BY_STATUS_KEY: SearchIndex = SearchIndex {
    ranges: "unnest($4::text[]) AS range (first)",
    table: "tickets",
    first_column: "standing",
    condition: "true",
};
const BY_WORKFLOW: SearchIndex = SearchIndex {
    ranges: "(SELECT workflow AS first, number, wanted FROM versions, unnest($4::text[]) AS wanted
              WHERE (workflow = ANY ($7) OR $7 IS NULL) AND (number = $6 OR $6 IS NULL)) AS range",
    table: "tickets",
    first_column: "workflow",
    condition: "version = number AND standing = wanted",
};
const BY_TENANT: SearchIndex = SearchIndex {
    ranges: "(SELECT $5 AS first, wanted FROM unnest($4::text[]) AS wanted) AS range",
    table: "tickets",
    first_column: "tenant",
    condition: "standing = wanted",
};
const ONE_VALUE: &str = "(SELECT $5 AS first) AS range";
const BY_KEY: SearchIndex = SearchIndex { ranges: ONE_VALUE, table: "tickets", first_column: "key", condition: "true" };
const BY_SLA: SearchIndex = SearchIndex { ranges: ONE_VALUE, table: "tickets", first_column: "sla", condition: "true" };
const BY_TAG: SearchIndex =
    SearchIndex { ranges: ONE_VALUE, table: "ticket_tags", first_column: "tag", condition: "true" };

const BY_QUARANTINE: SearchIndex = SearchIndex {
    ranges: "(SELECT true AS first) AS range",
    table: "(SELECT true AS listed, ticket AS id FROM quarantine) AS quarantined",
    first_column: "listed",
    condition: "true",
};

/// Applies every filter to the candidates. `data` is null once the page has reached its size.
const FILTER: &str = "
    SELECT place, head, CASE WHEN sum(bytes) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) - bytes < $3 THEN data END,
        cause, workflow, version, standing
    FROM unnest($1::bigint[]) WITH ORDINALITY AS candidate (id, place), LATERAL (
        SELECT head, data, octet_length(head) + octet_length(data) AS bytes, cause, workflow, version, standing
        FROM tickets LEFT JOIN quarantine ON ticket = candidate.id WHERE id = candidate.id AND CASE
            WHEN standing <> ALL ($4) OR workflow <> ALL ($5) OR version <> $6 OR (cause IS NOT NULL) <> $9 THEN false
            WHEN finished_at < $10 OR finished_at >= $11 OR (deadline IS NOT NULL) <> $12 THEN false
            WHEN $13::text IS NOT NULL AND sla IS DISTINCT FROM $13 THEN false
            WHEN $14::text IS NOT NULL AND tenant IS DISTINCT FROM $14 THEN false
            WHEN $15::text IS NOT NULL AND (key IS NULL OR strpos(lower(key), lower($15)) = 0) THEN false
            WHEN $16::text IS NOT NULL AND (SELECT bool_or(pool = $16) FROM work WHERE work.ticket = candidate.id) IS NOT TRUE THEN false
            ELSE (key = $7 OR $7 IS NULL) AND labels || awaiting || '{}'::text[] @> $8 END
        LIMIT 1
    ) ticket
    ORDER BY place LIMIT $2";

type MatchRow = (i64, String, Option<String>, Option<String>, String, i32, String);

/// As with a [`SearchIndex`], the order leaves the planner only the index by deadline.
const SOONEST: &str = "
    SELECT deadline, id FROM unnest($1::text[]) AS wanted, LATERAL (
        SELECT deadline, id FROM tickets WHERE standing = ANY (ARRAY[wanted]) AND deadline >= $2 AND (deadline, id) > ($2, $3)
        ORDER BY standing, deadline, id LIMIT $4
    ) soonest ORDER BY deadline, id LIMIT $4";

const SORT_BY_DEADLINE: &str = "
    SELECT deadline, id FROM unnest($1::bigint[]) AS candidate, LATERAL (
        SELECT deadline, id FROM tickets WHERE id = candidate LIMIT 1
    ) ticket WHERE (deadline, id) > ($2, $3) ORDER BY deadline, id";

/// No row if the span holds too many.
const FINISHED: &str = "
    SELECT coalesce((array_agg(id ORDER BY id DESC) FILTER (WHERE id >= $1 AND id < $2))[:$3::integer], '{}')
    FROM (SELECT id FROM tickets WHERE finished_at >= $4 AND finished_at < $5 ORDER BY finished_at LIMIT $6) span
    HAVING count(*) < $6";

fn history_sql(is_backward: bool) -> String {
    let (reaches, order) = if is_backward { ("<=", "DESC") } else { (">=", "ASC") };
    format!(
        "SELECT revision, CASE WHEN sum(octet_length(history)) OVER seen - octet_length(history) < $4 THEN history END
         FROM journal WHERE ticket = $1 AND revision {reaches} $2 AND history IS NOT NULL
         WINDOW seen AS (ORDER BY revision {order} ROWS UNBOUNDED PRECEDING) ORDER BY revision {order} LIMIT $3"
    )
}

impl TicketSearch {
    pub fn start(&self) -> Position {
        Position { deadline: self.by_deadline.then_some(i64::MIN), id: self.ids.end }
    }

    fn indexes(&self) -> Vec<(&'static SearchIndex, Option<&str>)> {
        if let Some(key) = &self.key {
            return vec![(&BY_KEY, Some(key))];
        }
        let mut indexes: Vec<_> = self.tags.iter().map(|tag| (&BY_TAG, Some(tag.as_str()))).collect();
        indexes.extend((self.quarantined == Some(true)).then_some((&BY_QUARANTINE, None)));
        indexes.extend(self.sla.as_deref().map(|sla| (&BY_SLA, Some(sla))));
        indexes.extend(self.scope.tenant.as_deref().map(|tenant| (&BY_TENANT, Some(tenant))));
        if self.scope.workflows.is_some() || self.version.is_some() {
            indexes.push((&BY_WORKFLOW, None));
        } else if self.scope.tenant.is_none() {
            indexes.push((&BY_STATUS_KEY, None));
        }
        indexes
    }
}

impl Store {
    pub async fn search(
        &self,
        search: &TicketSearch,
        after: Option<Position>,
        limit: usize,
        calendars: &Calendars,
        now: Time,
    ) -> Result<ResultPage<Summary, Position>> {
        let (mut rows, mut bytes_left, began) = (Vec::<Summary>::new(), PAGE_BYTES, Instant::now());
        let (mut after, mut stride) = (after.unwrap_or(search.start()), limit + 1);
        loop {
            let Stride { rows: candidates, next } = self.stride(search, after, stride).await?;
            let matches = self.filter(search, &candidates, limit + 1 - rows.len(), bytes_left).await?;
            for (position, (_, header, data, quarantined, workflow, version, status_key)) in matches {
                let Some(data) = data.filter(|_| rows.len() < limit) else {
                    return Ok(ResultPage { next: Some(after), rows });
                };
                let id = position.id;
                after = position;
                bytes_left -= (header.len() + data.len()) as i64;
                // A damaged ticket is listed with what its other columns tell.
                let header = serde_json::from_str(&header).unwrap_or_else(|_| Header {
                    workflow: workflow.into(),
                    version: version.cast_unsigned(),
                    status: StatusKey::named(&status_key).map(|status_key| status_key.status).unwrap_or_default(),
                    created_at: id.issued_at(),
                    ..Header::default()
                });
                let data = data.parse().unwrap_or_else(|_| Json::null());
                rows.push(Summary { quarantined, ..Summary::new(id, header, data, calendars, now) });
            }
            let Some(last) = next.filter(|_| began.elapsed() < MAX_SEARCH) else {
                return Ok(ResultPage { rows, next });
            };
            (after, stride) = (last, (stride * 4).min(MAX_STRIDE));
        }
    }

    /// The next of a search's tickets. There may be none on a page that is not the last.
    pub async fn matching_ids(&self, search: &TicketSearch, after: Position) -> Result<ResultPage<TicketId, Position>> {
        let Stride { rows: candidates, next } = self.stride(search, after, BULK_STRIDE).await?;
        let matches = self.filter(search, &candidates, BULK_STRIDE, 0).await?;
        Ok(ResultPage { rows: matches.into_iter().map(|(position, _)| position.id).collect(), next })
    }

    /// The first `limit` of the candidates that match, each with the position at which the index had it.
    async fn filter(
        &self,
        search: &TicketSearch,
        candidates: &[Position],
        limit: usize,
        bytes: i64,
    ) -> Result<Vec<(Position, MatchRow)>> {
        let candidates: Vec<_> = candidates.iter().filter(|candidate| search.ids.contains(&candidate.id)).collect();
        let Some(first) = candidates.first() else { return Ok(Vec::new()) };
        let ids: Vec<_> = candidates.iter().map(|candidate| candidate.id.0).collect();
        let filter = sqlx::query_as(FILTER).persistent(false).bind(ids).bind(limit as i64).bind(bytes);
        let (tenant, workflows) = search.scope.texts();
        let filter = filter.bind(&search.status_keys).bind(workflows).bind(search.version);
        let filter = filter.bind(&search.key).bind(&search.tags).bind(search.quarantined);
        let (from, to) = search.finished.as_ref().map(|span| (span.start.micros(), span.end.micros())).unzip();
        let filter = filter.bind(from).bind(to).bind(search.by_deadline.then_some(first.deadline.is_some()));
        let filter = filter.bind(&search.sla).bind(tenant).bind(&search.key_part).bind(&search.pool);
        let matches: Vec<MatchRow> = filter.fetch_all(&self.pool).await?;
        Ok(matches.into_iter().map(|row| (*candidates[row.0 as usize - 1], row)).collect())
    }

    async fn stride(&self, search: &TicketSearch, after: Position, stride: usize) -> Result<Stride> {
        let by_id = |id| Position::of((None, id));
        let Some(deadline) = after.deadline else {
            let (ids, reached) = self.candidates(search, after.id.min(search.ids.end).0, stride).await?;
            return Ok(Stride { rows: ids.into_iter().map(by_id).collect(), next: reached.map(by_id) });
        };
        // If some filter leaves only a few tickets, sorting them beats looking for them among all deadlines.
        let (ids, has_more) = self.candidates(search, search.ids.end.0, stride).await?;
        let query = match has_more {
            None => sqlx::query_as(SORT_BY_DEADLINE).bind(ids),
            Some(_) => sqlx::query_as(SOONEST).bind(&search.status_keys),
        };
        let query = query.persistent(false).bind(deadline).bind(after.id.0);
        let query = if has_more.is_some() { query.bind(stride as i64) } else { query };
        let rows: Vec<_> = query.fetch_all(&self.pool).await?.into_iter().map(Position::of).collect();
        Ok(Stride { next: Some(rows.get(stride - 1).copied().unwrap_or(by_id(search.ids.end.0))), rows })
    }

    /// The next ids that no index rules out, and the id to go on from unless the indexes are exhausted.
    async fn candidates(&self, search: &TicketSearch, before: i64, stride: usize) -> Result<(Vec<i64>, Option<i64>)> {
        let reach = |ids: &Vec<i64>| ids.get(stride - 1).copied();
        let mut strides = Vec::new();
        for (SearchIndex { ranges, table, first_column, condition }, value) in search.indexes() {
            let sql = format!(
                "SELECT ARRAY(SELECT id FROM {ranges}, LATERAL (
                     SELECT id FROM {table} WHERE {first_column} = ANY (ARRAY[first]) AND {condition} AND id >= $1 AND id < $2
                     ORDER BY {first_column} DESC, id DESC LIMIT $3
                 ) newest ORDER BY id DESC LIMIT $3)"
            );
            // Planned anew, as a plan made while the table was small would scan it.
            let scan = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false);
            let scan = scan.bind(search.ids.start.0).bind(before).bind(stride as i64).bind(&search.status_keys);
            strides
                .push(scan.bind(value).bind(search.version).bind(search.scope.texts().1).fetch_one(&self.pool).await?);
        }
        if let Some(pool) = &search.pool {
            strides
                .push(self.tickets_in_pool(pool, TicketId(before), stride).await?.into_iter().map(|id| id.0).collect());
        }
        if let Some(span) = &search.finished {
            let scan = sqlx::query_scalar(FINISHED).persistent(false).bind(search.ids.start.0).bind(before);
            let scan = scan.bind(stride as i64).bind(span.start.micros()).bind(span.end.micros());
            strides.extend(scan.bind((stride * FINISHED_STRIDES) as i64).fetch_optional(&self.pool).await?);
        }
        let Some(sparsest) = strides.iter().min_by_key(|ids| reach(ids)) else { return Ok((Vec::new(), None)) };
        let may_hold =
            |ids: &Vec<i64>, id: i64| Some(id) < reach(ids) || ids.binary_search_by(|other| id.cmp(other)).is_ok();
        let candidates = sparsest.iter().copied().filter(|&id| strides.iter().all(|ids| may_hold(ids, id)));
        Ok((candidates.collect(), reach(sparsest)))
    }

    /// Revisions from this one on, or back, each with its history as a JSON list. None if there is no such ticket.
    pub async fn history(
        &self,
        id: TicketId,
        from: i32,
        is_backward: bool,
        limit: usize,
    ) -> Result<Option<ResultPage<(i32, String), i32>>> {
        let query = sqlx::query_as(AssertSqlSafe(history_sql(is_backward)))
            .persistent(false)
            .bind(id.0)
            .bind(from)
            .bind(limit as i64 + 1);
        let read: Vec<(i32, Option<String>)> = query.bind(PAGE_BYTES).fetch_all(&self.pool).await?;
        let count = read.len();
        let exists = sqlx::query("SELECT FROM tickets WHERE id = $1").persistent(false).bind(id.0);
        if count == 0 && exists.fetch_optional(&self.pool).await?.is_none() {
            return Ok(None);
        }
        let rows: Vec<_> = read.into_iter().take(limit).map_while(|(revision, list)| Some((revision, list?))).collect();
        let step = if is_backward { -1 } else { 1 };
        Ok(Some(ResultPage { next: rows.last().filter(|_| rows.len() < count).map(|(last, _)| last + step), rows }))
    }
}
