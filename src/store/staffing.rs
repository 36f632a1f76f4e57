//! How many people work in each pool.

use super::{CatalogChange, Result};

impl CatalogChange {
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
