//! Reads the catalog, and lets one change at a time be made to it over all replicas.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use sqlx::{PgConnection, Postgres, Transaction};

use super::{Result, Store};
use crate::calendar::Calendar;
use crate::catalog::{Catalog, Engine, Published, Secret, Staffing, Subscription, Topic};
use crate::value::{Name, Scope, Time, VersionId};

type WorkflowRecord = (String, i32, Vec<i32>);
type EngineRecord = (String, String, String, i32, String, Option<String>, Option<i64>, Vec<String>, bool);
type SubscriptionRecord = (String, String, Vec<String>, Option<String>, Option<String>, String);
type StaffingRecord = (String, i32, Option<String>);
type CalendarRecord = (String, String, i32);
type CatalogRecord =
    (i64, Vec<WorkflowRecord>, Vec<EngineRecord>, Vec<SubscriptionRecord>, Vec<StaffingRecord>, Vec<CalendarRecord>);

/// One statement, so that the parts agree with the revision.
const CATALOG: &str = "
    SELECT catalog_revision,
        ARRAY(SELECT (name, default_version, ARRAY(SELECT id FROM versions WHERE workflow = name ORDER BY number))
              FROM workflows),
        ARRAY(SELECT (name, url, pool, slots, secret, previous_secret, rotated_at, headers, draining) FROM engines),
        ARRAY(SELECT (name, url, events, workflow, tenant, secret) FROM subscriptions),
        ARRAY(SELECT (pool, slots, calendar) FROM staffing),
        ARRAY(SELECT (name, definition, revision) FROM calendars)
    FROM installation";

pub(super) async fn read(connection: &mut PgConnection) -> Result<Catalog> {
    let (revision, workflows, engines, subscriptions, staffing, calendars): CatalogRecord =
        sqlx::query_as(CATALOG).fetch_one(connection).await?;
    let workflows = workflows.into_iter().map(|(name, default, versions)| {
        let versions = versions.into_iter().map(VersionId).collect();
        (name.into(), Published { default: default.cast_unsigned(), versions })
    });
    Ok(Catalog {
        revision,
        workflows: workflows.collect(),
        engines: engines.into_iter().filter_map(engine).map(|engine| (engine.name.clone(), engine.into())).collect(),
        subscriptions: subscriptions.into_iter().filter_map(subscription).collect(),
        calendars: calendars.into_iter().filter_map(calendar).collect(),
        staffing: staffing
            .into_iter()
            .map(|(pool, slots, calendar)| {
                (pool.into(), Staffing { slots: slots.cast_unsigned(), calendar: calendar.map(Name::from) })
            })
            .collect(),
    })
}

fn engine((name, url, pool, slots, secret, previous, rotated_at, headers, draining): EngineRecord) -> Option<Engine> {
    let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.into(), Secret(value.into())));
    let headers = headers.iter().map(header).collect::<Option<_>>().ok_or("a header has no value");
    Some(Engine {
        url: unless_damaged("engine", &name, url.parse())?,
        headers: unless_damaged("engine", &name, headers)?,
        name: name.into(),
        pool: pool.into(),
        slots: slots.cast_unsigned(),
        secret: Secret(secret),
        previous_secret: previous.map(Secret).zip(rotated_at.map(Time::from_micros)),
        draining,
    })
}

fn subscription((name, url, events, workflow, tenant, secret): SubscriptionRecord) -> Option<Subscription> {
    let events: Result<Vec<Topic>, serde_json::Error> = Vec::deserialize(events.into_deserializer());
    Some(Subscription {
        url: unless_damaged("subscription", &name, url.parse())?,
        events: unless_damaged("subscription", &name, events)?,
        name: name.into(),
        scope: Scope::default().narrowed(tenant.as_deref(), workflow.as_deref()),
        secret: Secret(secret),
    })
}

fn calendar((name, definition, revision): CalendarRecord) -> Option<(Name, Calendar)> {
    let definition = unless_damaged("calendar", &name, serde_json::from_str(&definition))?;
    Some((name.into(), Calendar::new(definition, revision.cast_unsigned())))
}

/// A damaged row is left out, so that the rest of the catalog still serves. A `PUT` mends it.
fn unless_damaged<T>(kind: &str, name: &str, value: Result<T, impl std::fmt::Display>) -> Option<T> {
    value.inspect_err(|cause| tracing::error!(kind, name, %cause, "a damaged row of the catalog is ignored")).ok()
}

/// A transaction that holds the catalog's lock: what it reads stays true until it commits. Dropping it changes nothing.
pub struct CatalogChange(pub(super) Transaction<'static, Postgres>);

impl Store {
    pub async fn change_catalog(&self) -> Result<CatalogChange> {
        // The timeout takes the lock away from a replica that freezes while it holds it.
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED;
                     SET LOCAL idle_in_transaction_session_timeout = '2s';
                     SELECT FROM installation FOR NO KEY UPDATE";
        Ok(CatalogChange(self.pool.begin_with(begin).await?))
    }
}

impl CatalogChange {
    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }

    pub(super) async fn name_pools(&mut self, pools: &[&str]) -> Result<()> {
        // The filter keeps this from waiting on rows that their owners are updating.
        let sql = "INSERT INTO pools (name) SELECT DISTINCT named FROM unnest($1::text[]) named
                   WHERE NOT EXISTS (SELECT FROM pools WHERE name = named)";
        sqlx::query(sql).bind(pools).execute(&mut *self.0).await?;
        Ok(())
    }
}
