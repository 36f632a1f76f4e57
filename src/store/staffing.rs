//! How many people work in each pool.

use super::{CatalogChange, Result};

impl CatalogChange {
    /// Its slots and its calendar, if the pool exists.
    pub async fn staffing(&mut self, pool: &str) -> Result<Option<(u32, Option<String>)>> {
        let sql = "SELECT coalesce(slots, 0), calendar FROM pools LEFT JOIN staffing ON pool = name WHERE name = $1";
        let found: Option<(i32, _)> = sqlx::query_as(sql).bind(pool).fetch_optional(&mut *self.0).await?;
        Ok(found.map(|(slots, calendar)| (slots.cast_unsigned(), calendar)))
    }

    /// Makes the pool if it is new. With no slots, it is no longer staffed.
    pub async fn staff_pool(&mut self, pool: &str, slots: u32, calendar: Option<&str>) -> Result<()> {
        self.name_pools(&[pool]).await?;
        let query = match slots {
            0 => sqlx::query("DELETE FROM staffing WHERE pool = $1").bind(pool),
            _ => sqlx::query(
                "INSERT INTO staffing (pool, slots, calendar) VALUES ($1, $2, $3)
                 ON CONFLICT (pool) DO UPDATE SET slots = $2, calendar = $3",
            )
            .bind(pool)
            .bind(slots.cast_signed())
            .bind(calendar),
        };
        query.execute(&mut *self.0).await?;
        Ok(())
    }
}
