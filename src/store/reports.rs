//! Reports over finished tickets.
//!
//! They read the tickets' own rows, so a ticket that is reopened or removed needs no correction anywhere, and no table
//! of sums. They go through the table by id, a page to a statement. So each ticket counts once, no snapshot is held for
//! long, and a report whose reader has gone stops at the next page.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Result, StatusKey, Store, spent, with_db_timeout};
use crate::calendar::Zone;
use crate::report::{Outcomes, TimeSpent};
use crate::ticket::Status;
use crate::value::{Name, Scope, Span, TicketId, Time, limits};
use crate::workflow::TaskIndex;

pub const MAX_GROUPS: usize = 10_000;
const PAGE_TICKETS: i64 = 20_000;
/// Past this many durations in all, the groups with more than a few are thinned out.
const KEPT_DURATIONS: usize = 4_000_000;
const FEW_DURATIONS: usize = KEPT_DURATIONS / MAX_GROUPS / 2;

pub struct ReportFilter {
    pub scope: Scope,
    pub finished: std::ops::Range<Time>,
    pub late: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dimension {
    Workflow,
    Sla,
    Tenant,
    /// Of the finish.
    Day,
    Label(String),
}

/// A value for each dimension.
pub type Group = Vec<Option<String>>;

/// What the query of each report starts with. `$7` to `$9` are lists: when the zone's offset changes, to
/// what, and how the label of each dimension starts.
///
/// `OFFSET 0` keeps the filters from the planner. By the index of one of them, each page would read the whole span.
const PAGE: &str = "
    WITH page AS NOT MATERIALIZED (
        SELECT * FROM (SELECT * FROM tickets WHERE id > $1 AND id <= $2 OFFSET 0) by_id
        WHERE standing = ANY ($3) AND finished_at >= $4 AND finished_at < $5
            AND (workflow = ANY ($6) OR $6 IS NULL) AND (tenant = $10 OR $10 IS NULL)
    )";

impl Store {
    /// None if there are more than [`MAX_GROUPS`].
    pub async fn outcomes(
        &self,
        filter: &ReportFilter,
        by: &[Dimension],
        zone: &Zone,
    ) -> Result<Option<BTreeMap<Group, Outcomes>>> {
        let column = |(index, dimension): (usize, &Dimension)| match dimension {
            Dimension::Workflow => "workflow, ".into(),
            Dimension::Sla => "sla, ".into(),
            Dimension::Tenant => "tenant, ".into(),
            Dimension::Day => "(finished_at + $8[width_bucket(finished_at, $7)]) / 86400000000, ".into(),
            Dimension::Label(_) => format!(
                "(SELECT label FROM (SELECT unnest(labels) AS label) own WHERE label ^@ $9[{}] LIMIT 1), ",
                index + 1
            ),
        };
        let columns: String = by.iter().enumerate().map(column).collect();
        let positions: String = (1..=by.len()).map(|position| format!("{position}, ")).collect();
        // Without `used`, its clock ran from its creation, which its id tells.
        let sql = format!(
            "{PAGE} SELECT {columns} standing, array_agg(coalesce(used, finished_at - (id >> {})))
             FROM page GROUP BY {positions} standing",
            TicketId::REPLICA_BITS
        );
        let offsets = zone.offsets().take_while(|&(since, _)| since <= self.clock.now());
        let (changes, offsets): (Vec<_>, Vec<_>) = offsets.map(|(since, by)| (since.micros(), by.micros())).unzip();
        let prefix = |dimension: &Dimension| match dimension {
            Dimension::Label(name) => format!("{name}="),
            _ => String::new(),
        };
        let prefixes: Vec<_> = by.iter().map(prefix).collect();

        let (mut groups, mut kept) = (BTreeMap::<Group, Outcomes>::new(), 0);
        let add = |row: PgRow| {
            let value = |(index, dimension): (usize, &Dimension)| match dimension {
                Dimension::Day => Ok(Some(date(row.try_get(index)?))),
                _ => Ok(row.try_get::<Option<&str>, _>(index)?.map(|text| text[prefixes[index].len()..].into())),
            };
            let group = groups.entry(by.iter().enumerate().map(value).collect::<sqlx::Result<_>>()?).or_default();
            let (key, used) = (StatusKey::named(row.try_get(by.len())?), row.try_get::<Vec<i64>, _>(by.len() + 1)?);
            *match key.expect("the query asks for status keys") {
                StatusKey { status: Status::Failed, .. } => &mut group.failed,
                StatusKey { status: Status::Cancelled, .. } => &mut group.cancelled,
                StatusKey { late, .. } => {
                    let before = group.used.kept();
                    used.iter().for_each(|&micros| group.used.add(Span::from_micros(micros.max(0))));
                    kept += group.used.kept() - before;
                    if late { &mut group.late } else { &mut group.on_time }
                }
            } += used.len() as u64;
            if kept > KEPT_DURATIONS {
                let all = groups.values_mut().map(|group| &mut group.used);
                all.filter(|used| used.kept() > FEW_DURATIONS).for_each(|used| used.thin_out());
                kept = groups.values().map(|group| group.used.kept()).sum();
            }
            Ok(groups.len() <= MAX_GROUPS)
        };
        let is_whole = self.scan(filter, &sql, (&changes, &offsets, &prefixes), add).await?;
        Ok(is_whole.then_some(groups))
    }

    /// By workflow and version.
    pub async fn time_spent(&self, filter: &ReportFilter) -> Result<BTreeMap<(Name, u32), Vec<TimeSpent>>> {
        // A large ticket comes in a row of its own, so that no row is larger than a page of small ones.
        let sql = format!(
            "{PAGE} SELECT workflow, version, string_agg(spent, '') FROM page WHERE spent IS NOT NULL
             GROUP BY workflow, version, CASE WHEN octet_length(spent) > 512 THEN id END"
        );
        let mut versions = BTreeMap::<_, Vec<TimeSpent>>::new();
        let add = |row: PgRow| {
            let version = (row.try_get::<&str, _>(0)?.into(), row.try_get::<i32, _>(1)?.cast_unsigned());
            let tasks = versions.entry(version).or_default();
            for (TaskIndex(task), spent) in spent::decode(row.try_get(2)?) {
                let task = (task as usize).min(limits::DEFINITION_TASKS);
                tasks.resize(tasks.len().max(task + 1), TimeSpent::default());
                tasks[task] += spent;
            }
            Ok(true)
        };
        self.scan(filter, &sql, (&[], &[], &[]), add).await?;
        Ok(versions)
    }

    /// Runs a report's query on each page, and hands its rows to `add` until that returns false, as this then does.
    async fn scan(
        &self,
        filter: &ReportFilter,
        sql: &str,
        (changes, offsets, prefixes): (&[i64], &[i64], &[String]),
        mut add: impl FnMut(PgRow) -> sqlx::Result<bool>,
    ) -> Result<bool> {
        const PAGE_END: &str = "SELECT id FROM tickets WHERE id > $1 AND id < $2 ORDER BY id OFFSET $3 LIMIT 1";
        let keys =
            StatusKey::names_where(|key| key.status.is_finished() && filter.late.is_none_or(|late| late == key.late));
        // No ticket finishes before it is made, though the ids of a batch run a little ahead of the clock.
        let end = TicketId::first_at(filter.finished.end.min(self.clock.now()) + Span::from_secs(1)).0;
        let (_turn, mut after) = (self.report_turn.lock().await, 0);
        while after < end {
            let page = async {
                let page_end = sqlx::query_scalar(PAGE_END).bind(after).bind(end).bind(PAGE_TICKETS);
                let last = page_end.fetch_optional(&self.keyed).await?.unwrap_or(end);
                let query = sqlx::query(AssertSqlSafe(sql)).persistent(false).bind(after).bind(last).bind(&keys);
                let query = query.bind(filter.finished.start.micros()).bind(filter.finished.end.micros());
                let (tenant, workflows) = filter.scope.texts();
                let query = query.bind(workflows).bind(changes).bind(offsets).bind(prefixes).bind(tenant);
                let mut rows = query.fetch(&self.keyed);
                while let Some(row) = rows.try_next().await? {
                    if !add(row)? {
                        return Ok(None);
                    }
                }
                Result::<_>::Ok(Some(last))
            };
            let Some(last) = with_db_timeout(page).await? else { return Ok(false) };
            after = last;
        }
        Ok(true)
    }
}

fn date(days_since_epoch: i64) -> String {
    Zone::default().local(Time::default() + Span::from_secs(days_since_epoch * 86_400)).date().to_string()
}
