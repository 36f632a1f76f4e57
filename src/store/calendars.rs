//! Calendars, and who uses them.

use super::rows::from_row;
use super::{CatalogChange, Result, Store, texts};
use crate::value::{Name, Span, Time};

pub struct CalendarRow {
    pub name: String,
    pub definition: String,
    /// Whether its last edit has yet to reach some tickets.
    pub applying: bool,
}

from_row!(CalendarRow { name, definition, applying });

/// An edit that has yet to reach some tickets.
pub struct CalendarEdit {
    name: String,
    revision: i32,
    /// The workflows and numbers of the versions that name the calendar.
    pub versions: Vec<(String, i32)>,
}

from_row!(CalendarEdit { name, revision, versions });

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

    /// Takes up an edit that no replica is applying.
    pub async fn claim_calendar_edit(&self, now: Time, claim: Span) -> Result<Option<CalendarEdit>> {
        let sql = "UPDATE calendars SET claimed_until = $2 WHERE name = (
                       SELECT name FROM calendars WHERE applied_revision < revision AND claimed_until <= $1
                       ORDER BY claimed_until LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
                   )
                   RETURNING name, revision,
                       ARRAY(SELECT (workflow, number) FROM versions WHERE name = ANY (versions.calendars)) AS versions";
        Ok(sqlx::query_as(sql).bind(now.micros()).bind((now + claim).micros()).fetch_optional(&self.pool).await?)
    }

    /// Returns whether it is still the latest edit.
    pub async fn renew_calendar_edit(&self, edit: &CalendarEdit, until: Time) -> Result<bool> {
        let renew = sqlx::query("UPDATE calendars SET claimed_until = $3 WHERE name = $1 AND revision = $2");
        Ok(renew.bind(&edit.name).bind(edit.revision).bind(until.micros()).execute(&self.pool).await?.rows_affected()
            > 0)
    }

    /// Gives up the claim.
    pub async fn end_calendar_edit(&self, edit: &CalendarEdit, is_applied: bool) -> Result<()> {
        let sql = "UPDATE calendars SET claimed_until = $3, applied_revision = greatest(applied_revision, $2)
                   WHERE name = $1";
        let end = sqlx::query(sql).bind(&edit.name).bind(is_applied.then_some(edit.revision));
        end.bind(self.clock.now().micros()).execute(&self.pool).await?;
        Ok(())
    }
}

impl CatalogChange {
    /// Those of the names that are calendars.
    pub async fn calendars_among(&mut self, names: &[Name]) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT name FROM calendars WHERE name = ANY ($1)").bind(texts(names));
        Ok(query.fetch_all(&mut *self.0).await?)
    }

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
