//! Subscriptions to webhooks.

use std::collections::BTreeMap;

use super::rows::from_row;
use super::{CatalogChange, Result, Store};
use crate::value::Name;

#[derive(PartialEq, serde::Serialize)]
pub struct SubscriptionRow {
    #[serde(skip)]
    pub name: String,
    pub url: String,
    pub events: Vec<String>,
    pub workflow: Option<String>,
    pub tenant: Option<String>,
    pub secret: String,
}

from_row!(SubscriptionRow { name, url, events, workflow, tenant, secret });

/// How delivery to a subscriber is going.
#[derive(Default)]
pub struct Backlog {
    pub pending: i64,
    pub last_error: Option<String>,
}

from_row!(Backlog { pending, last_error });

const MAX_COUNTED: i64 = 100_000;

const BY_NAME: &str = "SELECT name, url, events, workflow, tenant, secret FROM subscriptions WHERE name = $1";

impl Store {
    pub async fn subscriptions(&self, after: &str, limit: usize) -> Result<Vec<SubscriptionRow>> {
        let sql = "SELECT name, url, events, workflow, tenant, secret FROM subscriptions
                   WHERE name > $1 ORDER BY name LIMIT $2";
        Ok(sqlx::query_as(sql).bind(after).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    pub async fn subscription(&self, name: &str) -> Result<Option<SubscriptionRow>> {
        Ok(sqlx::query_as(BY_NAME).bind(name).fetch_optional(&self.pool).await?)
    }

    /// One for each name, in their order.
    pub async fn backlogs(&self, subscriptions: &[&str]) -> Result<Vec<Backlog>> {
        const BACKLOGS: &str = "
            SELECT (SELECT count(*) FROM (SELECT FROM deliveries WHERE subscription = name LIMIT $2) counted) AS pending,
                (SELECT cause FROM subscription_errors WHERE subscription = name) AS last_error
            FROM unnest($1::text[]) WITH ORDINALITY asked (name, place) ORDER BY place";
        Ok(sqlx::query_as(BACKLOGS).bind(subscriptions).bind(MAX_COUNTED).fetch_all(&self.keyed).await?)
    }

    /// Notes how the last call to each subscriber ended: why it failed, or with None that it did not.
    pub async fn record_last_errors(&self, errors: &BTreeMap<Name, Option<String>>) -> Result<()> {
        const RECORD: &str = "
            WITH last (name, cause) AS (SELECT * FROM unnest($1::text[], $2::text[])), cleared AS (
                DELETE FROM subscription_errors WHERE subscription = ANY (ARRAY(SELECT name FROM last WHERE cause IS NULL))
            )
            INSERT INTO subscription_errors AS was (subscription, cause)
            SELECT name, cause FROM last JOIN subscriptions USING (name) WHERE cause IS NOT NULL
            ORDER BY name FOR KEY SHARE OF subscriptions
            ON CONFLICT (subscription) DO UPDATE SET cause = excluded.cause WHERE was.cause <> excluded.cause";
        let storable = |cause: &String| cause.replace('\0', "\\0");
        let (names, causes): (Vec<_>, Vec<_>) =
            errors.iter().map(|(name, cause)| (name.as_str(), cause.as_ref().map(storable))).unzip();
        sqlx::query(RECORD).bind(names).bind(causes).execute(&self.keyed).await?;
        Ok(())
    }

    /// Returns whether there was one.
    pub async fn remove_subscription(&self, name: &str) -> Result<bool> {
        let mut change = self.change_catalog().await?;
        let remove = sqlx::query("DELETE FROM subscriptions WHERE name = $1").bind(name);
        let removed = remove.execute(&mut *change.0).await?.rows_affected();
        change.commit().await.map(|()| removed > 0)
    }
}

impl CatalogChange {
    pub async fn subscription(&mut self, name: &str) -> Result<Option<SubscriptionRow>> {
        Ok(sqlx::query_as(BY_NAME).bind(name).fetch_optional(&mut *self.0).await?)
    }

    pub async fn put_subscription(&mut self, row: &SubscriptionRow) -> Result<()> {
        let SubscriptionRow { name, url, events, workflow, tenant, secret } = row;
        let sql = "INSERT INTO subscriptions (name, url, events, workflow, tenant, secret)
                   VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (name) DO UPDATE SET url = $2, events = $3, workflow = $4, tenant = $5, secret = $6";
        let put = sqlx::query(sql).bind(name).bind(url).bind(events).bind(workflow).bind(tenant).bind(secret);
        put.execute(&mut *self.0).await?;
        Ok(())
    }
}
