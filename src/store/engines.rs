//! Registered engines, their heartbeats, and the names of pools.

use super::rows::from_row;
use super::{CatalogChange, Result, Store};
use crate::ticket::PERMITS_POOL;

pub struct EngineRow {
    pub name: String,
    pub settings: EngineSettings,
    pub draining: bool,
    /// From its last heartbeat.
    pub running: Option<i32>,
    pub heard_at: Option<i64>,
}

from_row!(EngineRow { name, draining, running, heard_at; ..settings });

#[derive(PartialEq, serde::Serialize)]
pub struct EngineSettings {
    pub url: String,
    pub pool: String,
    pub slots: i32,
    pub secret: String,
    /// Lines of `name: value`.
    pub headers: Vec<String>,
}

from_row!(EngineSettings { url, pool, slots, secret, headers });

macro_rules! select_engines {
    ($rest:literal) => {
        concat!(
            "SELECT name, url, pool, slots, secret, headers, draining, running, at AS heard_at
             FROM engines LEFT JOIN heartbeats ON engine = name ",
            $rest
        )
    };
}

impl Store {
    pub async fn engines(&self, after: &str, limit: usize) -> Result<Vec<EngineRow>> {
        let sql = select_engines!("WHERE name > $1 ORDER BY name LIMIT $2");
        Ok(sqlx::query_as(sql).bind(after).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    pub async fn engine(&self, name: &str) -> Result<Option<EngineRow>> {
        Ok(sqlx::query_as(select_engines!("WHERE name = $1")).bind(name).fetch_optional(&self.pool).await?)
    }

    pub async fn drain_engine(&self, name: &str) -> Result<Option<EngineRow>> {
        let mut change = self.change_catalog().await?;
        let Some(engine) = change.engine(name).await? else { return Ok(None) };
        sqlx::query("UPDATE engines SET draining = true WHERE name = $1").bind(name).execute(&mut *change.0).await?;
        change.commit().await?;
        Ok(Some(EngineRow { draining: true, ..engine }))
    }

    /// Returns whether there is such an engine.
    pub async fn record_heartbeat(&self, engine: &str, running: i32) -> Result<bool> {
        let sql = "INSERT INTO heartbeats (engine, running) SELECT name, $2 FROM engines WHERE name = $1 FOR KEY SHARE
                   ON CONFLICT (engine) DO UPDATE SET running = excluded.running, at = excluded.at";
        Ok(sqlx::query(sql).bind(engine).bind(running).execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn has_pool(&self, name: &str) -> Result<bool> {
        Ok(sqlx::query("SELECT FROM pools WHERE name = $1").bind(name).fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn pool_names(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT name FROM pools WHERE name > $1 AND name <> $3 ORDER BY name LIMIT $2";
        Ok(sqlx::query_scalar(sql).bind(after).bind(limit as i64).bind(&*PERMITS_POOL).fetch_all(&self.pool).await?)
    }
}

impl CatalogChange {
    pub async fn engine(&mut self, name: &str) -> Result<Option<EngineRow>> {
        Ok(sqlx::query_as(select_engines!("WHERE name = $1")).bind(name).fetch_optional(&mut *self.0).await?)
    }

    /// Registers, updates or revives an engine. A secret that differs from the stored one is a rotation.
    pub async fn put_engine(&mut self, name: &str, settings: &EngineSettings) -> Result<()> {
        let EngineSettings { url, pool, slots, secret, headers } = settings;
        self.name_pools(&[pool]).await?;
        let sql = "INSERT INTO engines AS was (name, url, pool, slots, secret, headers) VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (name) DO UPDATE
                   SET url = $2, pool = $3, slots = $4, secret = $5, headers = $6, draining = false,
                       previous_secret = CASE was.secret WHEN $5 THEN was.previous_secret ELSE was.secret END,
                       rotated_at = CASE was.secret WHEN $5 THEN was.rotated_at ELSE now_micros() END";
        let query = sqlx::query(sql).bind(name).bind(url).bind(pool).bind(slots).bind(secret).bind(headers);
        query.execute(&mut *self.0).await?;
        Ok(())
    }
}
