//! Finding tickets, newest first.
//!
//! Every filter has an index that yields ids in order. A search reads a stride of ids from each of
//! them, looks at the tickets of the sparsest only, and goes on from there until its page is full.
//! So it costs what its rarest filter costs, whatever the planner believes about the table.

use std::time::{Duration, Instant};

use sqlx::AssertSqlSafe;

use super::{Result, StatusKey, Store};
use crate::ticket::{Header, Summary};
use crate::value::{Json, TicketId, Time};

/// A page ends with the row that takes it past this size.
const PAGE_BYTES: i64 = 8 << 20;
const MAX_STRIDE: usize = 8192;
/// After this a page ends with what has been found, so that a hard search gets somewhere and does not time out.
const MAX_SEARCH: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct TicketSearch {
    pub workflow: Option<String>,
    pub version: Option<i64>,
    /// Any of these.
    pub status_keys: Vec<String>,
    pub key: Option<String>,
    /// All of these: labels as `name=value`, and names of awaited signals.
    pub tags: Vec<String>,
    pub quarantined: Option<bool>,
    pub ids: std::ops::Range<TicketId>,
}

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
              WHERE (workflow = $5 OR $5 IS NULL) AND (number = $6 OR $6 IS NULL)) AS range",
    table: "tickets",
    first_column: "workflow",
    condition: "version = number AND standing = wanted",
};
const ONE_VALUE: &str = "(SELECT $5 AS first) AS range";
const BY_KEY: SearchIndex = SearchIndex { ranges: ONE_VALUE, table: "tickets", first_column: "key", condition: "true" };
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
    SELECT id, head, CASE WHEN sum(bytes) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) - bytes < $3 THEN data END,
        cause, workflow, version, standing
    FROM unnest($1::bigint[]) WITH ORDINALITY AS candidate (id, place), LATERAL (
        SELECT head, data, octet_length(head) + octet_length(data) AS bytes, cause, workflow, version, standing
        FROM tickets LEFT JOIN quarantine ON ticket = candidate.id WHERE id = candidate.id AND CASE
            WHEN standing <> ALL ($4) OR workflow <> $5 OR version <> $6 OR (cause IS NOT NULL) <> $9 THEN false
            ELSE (key = $7 OR $7 IS NULL) AND labels || awaiting || '{}'::text[] @> $8 END
        LIMIT 1
    ) ticket
    ORDER BY place LIMIT $2";

type MatchRow = (i64, String, Option<String>, Option<String>, String, i32, String);

const HISTORY: &str = "
    SELECT revision, CASE WHEN sum(octet_length(history)) OVER earlier - octet_length(history) < $4 THEN history END
    FROM journal WHERE ticket = $1 AND revision >= $2 AND history IS NOT NULL
    WINDOW earlier AS (ORDER BY revision ROWS UNBOUNDED PRECEDING) ORDER BY revision LIMIT $3";

impl TicketSearch {
    fn indexes(&self) -> Vec<(&'static SearchIndex, Option<&str>)> {
        if let Some(key) = &self.key {
            return vec![(&BY_KEY, Some(key))];
        }
        let mut indexes: Vec<_> = self.tags.iter().map(|tag| (&BY_TAG, Some(tag.as_str()))).collect();
        indexes.extend((self.quarantined == Some(true)).then_some((&BY_QUARANTINE, None)));
        let by_workflow = self.workflow.is_some() || self.version.is_some();
        indexes.push((if by_workflow { &BY_WORKFLOW } else { &BY_STATUS_KEY }, self.workflow.as_deref()));
        indexes
    }
}

impl Store {
    pub async fn search(
        &self,
        search: &TicketSearch,
        limit: usize,
        now: Time,
    ) -> Result<ResultPage<Summary, TicketId>> {
        let (mut rows, mut bytes_left, began) = (Vec::<Summary>::new(), PAGE_BYTES, Instant::now());
        let (mut before, mut stride) = (search.ids.end.0, limit + 1);
        loop {
            let (candidates, reached) = self.candidates(search, before, stride).await?;
            let filter =
                sqlx::query_as(FILTER).persistent(false).bind(&candidates).bind((limit + 1 - rows.len()) as i64);
            let filter = filter.bind(bytes_left).bind(&search.status_keys).bind(&search.workflow).bind(search.version);
            let filter = filter.bind(&search.key).bind(&search.tags).bind(search.quarantined);
            let matches: Vec<MatchRow> = filter.fetch_all(&self.pool).await?;
            for (id, header, data, quarantined, workflow, version, status_key) in matches {
                let Some(data) = data.filter(|_| rows.len() < limit) else {
                    return Ok(ResultPage { next: rows.last().map(|last| last.id), rows });
                };
                bytes_left -= (header.len() + data.len()) as i64;
                // A damaged ticket is listed with what its other columns tell.
                let header = serde_json::from_str(&header).unwrap_or_else(|_| Header {
                    workflow: workflow.into(),
                    version: version.cast_unsigned(),
                    status: StatusKey::named(&status_key).map(|status_key| status_key.status).unwrap_or_default(),
                    created_at: TicketId(id).issued_at(),
                    ..Header::default()
                });
                let data = data.parse().unwrap_or_else(|_| Json::null());
                rows.push(Summary { quarantined, ..Summary::new(TicketId(id), header, data, now) });
            }
            let Some(last) = reached.filter(|_| began.elapsed() < MAX_SEARCH) else {
                return Ok(ResultPage { rows, next: reached.map(TicketId) });
            };
            (before, stride) = (last, (stride * 4).min(MAX_STRIDE));
        }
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
            strides.push(scan.bind(value).bind(search.version).fetch_one(&self.pool).await?);
        }
        let Some(sparsest) = strides.iter().min_by_key(|ids| reach(ids)) else { return Ok((Vec::new(), None)) };
        let may_hold =
            |ids: &Vec<i64>, id: i64| Some(id) < reach(ids) || ids.binary_search_by(|other| id.cmp(other)).is_ok();
        let candidates = sparsest.iter().copied().filter(|&id| strides.iter().all(|ids| may_hold(ids, id)));
        Ok((candidates.collect(), reach(sparsest)))
    }

    /// Revisions from this one on, each with its history as a JSON list. None if there is no such ticket.
    pub async fn history(
        &self,
        id: TicketId,
        from: i32,
        limit: usize,
    ) -> Result<Option<ResultPage<(i32, String), i32>>> {
        let query = sqlx::query_as(HISTORY).persistent(false).bind(id.0).bind(from).bind(limit as i64 + 1);
        let read: Vec<(i32, Option<String>)> = query.bind(PAGE_BYTES).fetch_all(&self.pool).await?;
        let count = read.len();
        let exists = sqlx::query("SELECT FROM tickets WHERE id = $1").persistent(false).bind(id.0);
        if count == 0 && exists.fetch_optional(&self.pool).await?.is_none() {
            return Ok(None);
        }
        let rows: Vec<_> = read.into_iter().take(limit).map_while(|(revision, list)| Some((revision, list?))).collect();
        Ok(Some(ResultPage { next: rows.last().filter(|_| rows.len() < count).map(|(last, _)| last + 1), rows }))
    }
}
