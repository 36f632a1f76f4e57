//! Housekeeping that no request waits for.

use sqlx::AssertSqlSafe;

use super::{Result, Store};

const DRAINED: &str = "
    SELECT name FROM engines WHERE draining AND (
        SELECT true FROM work WHERE engine = name AND ticket NOT IN (SELECT ticket FROM quarantine) LIMIT 1
    ) IS NULL";

/// Queues gather dead rows by the thousand each second, and autovacuum may nap for a minute.
/// The tables that grow get fresh statistics each time that they double.
const DUE_MAINTENANCE: &str = "
    SELECT format('VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) %s', queue)
    FROM unnest('{work, inbox, messages, deliveries, relay}'::regclass[]) AS queue
    WHERE pg_stat_get_dead_tuples(queue) > 20000 + pg_stat_get_live_tuples(queue) / 5
    UNION ALL
    SELECT format('ANALYZE (SKIP_LOCKED) %s', oid::regclass) FROM pg_class
    WHERE oid = 'tickets'::regclass AND pg_stat_get_live_tuples(oid) > 1000 + 2 * reltuples";

impl Store {
    /// Removes the draining engines that have no open attempt.
    pub async fn remove_drained_engines(&self) -> Result<()> {
        // Asked first, because even a DELETE of nothing revises the catalog.
        let drained: Vec<String> = sqlx::query_scalar(DRAINED).fetch_all(&self.pool).await?;
        if !drained.is_empty() {
            let remove = sqlx::query("DELETE FROM engines WHERE draining AND name = ANY ($1)");
            remove.bind(drained).execute(&self.pool).await?;
        }
        Ok(())
    }

    /// Takes the messages for quarantined tickets out of the polls' way.
    pub async fn park_messages(&self) -> Result<()> {
        // The lock makes a release wait, so that it finds all that has been parked.
        const PARK: &str = "
            UPDATE messages SET parked = true
            WHERE EXISTS (SELECT FROM quarantine) AND NOT parked
                AND (SELECT true FROM quarantine WHERE ticket = recipient FOR KEY SHARE)";
        sqlx::query(PARK).persistent(false).execute(&self.pool).await?;
        Ok(())
    }

    /// Vacuums and analyses the tables that need it.
    pub async fn maintain_tables(&self) -> Result<()> {
        let statements: Vec<String> = sqlx::query_scalar(DUE_MAINTENANCE).fetch_all(&self.pool).await?;
        for statement in statements {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&self.pool).await?;
        }
        Ok(())
    }
}
