//! Calendars, and who uses them.

use super::rows::from_row;
use super::{CatalogChange, Result, Store};

pub struct CalendarRow {
    pub name: String,
    pub definition: String,
    /// Whether its last edit has yet to reach some tickets.
    pub applying: bool,
}

from_row!(CalendarRow { name, definition, applying });

macro_rules! select_calendars {
    ($rest:literal) => {
        concat!("SELECT name, definition, applied_revision < revision AS applying FROM calendars ", $rest)
    };
}

impl Store {
    pub async fn calendars(&self, after: &str, limit: usize) -> Result<Vec<CalendarRow>> {
        let sql = select_calendars!("WHERE name > $1 ORDER BY name LIMIT $2");
        Ok(sqlx::query_as(sql).bind(after).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    pub async fn calendar(&self, name: &str) -> Result<Option<CalendarRow>> {
        Ok(sqlx::query_as(select_calendars!("WHERE name = $1")).bind(name).fetch_optional(&self.pool).await?)
    }
}

impl CatalogChange {
    pub async fn calendar(&mut self, name: &str) -> Result<Option<CalendarRow>> {
        Ok(sqlx::query_as(select_calendars!("WHERE name = $1")).bind(name).fetch_optional(&mut *self.0).await?)
    }

    pub async fn put_calendar(&mut self, name: &str, definition: &str) -> Result<()> {
        let sql = "INSERT INTO calendars AS was (name, definition) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET definition = $2, revision = was.revision + 1";
        sqlx::query(sql).bind(name).bind(definition).execute(&mut *self.0).await?;
        Ok(())
    }

    /// One thing that needs the calendar, in words. Any version does: tickets can be made on it or reopened.
    pub async fn calendar_user(&mut self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT 'the pool ' || pool FROM staffing WHERE calendar = $1
                   UNION ALL
                   SELECT format('version %s of the workflow %s', number, workflow) FROM versions
                   WHERE $1 = ANY (calendars) LIMIT 1";
        Ok(sqlx::query_scalar(sql).bind(name).fetch_optional(&mut *self.0).await?)
    }

    /// Returns whether there was one.
    pub async fn remove_calendar(&mut self, name: &str) -> Result<bool> {
        let remove = sqlx::query("DELETE FROM calendars WHERE name = $1").bind(name);
        Ok(remove.execute(&mut *self.0).await?.rows_affected() > 0)
    }
}
