//! Subscriptions to webhooks.

use super::rows::from_row;
use super::{CatalogChange, Result, Store};

#[derive(PartialEq)]
pub struct SubscriptionRow {
    pub name: String,
    pub url: String,
    pub events: Vec<String>,
    pub workflow: Option<String>,
    pub secret: String,
}

from_row!(SubscriptionRow { name, url, events, workflow, secret });

const BY_NAME: &str = "SELECT name, url, events, workflow, secret FROM subscriptions WHERE name = $1";

impl Store {
    pub async fn subscriptions(&self, after: &str, limit: usize) -> Result<Vec<SubscriptionRow>> {
        let sql =
            "SELECT name, url, events, workflow, secret FROM subscriptions WHERE name > $1 ORDER BY name LIMIT $2";
        Ok(sqlx::query_as(sql).bind(after).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    pub async fn subscription(&self, name: &str) -> Result<Option<SubscriptionRow>> {
        Ok(sqlx::query_as(BY_NAME).bind(name).fetch_optional(&self.pool).await?)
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
        let SubscriptionRow { name, url, events, workflow, secret } = row;
        let sql = "INSERT INTO subscriptions (name, url, events, workflow, secret) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (name) DO UPDATE SET url = $2, events = $3, workflow = $4, secret = $5";
        sqlx::query(sql).bind(name).bind(url).bind(events).bind(workflow).bind(secret).execute(&mut *self.0).await?;
        Ok(())
    }
}
