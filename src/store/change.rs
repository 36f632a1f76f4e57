//! Changes of the catalog, one at a time over all replicas.

use sqlx::{Postgres, Transaction};

use super::{Store, StoreError};

/// A transaction that holds the catalog's lock: what it reads stays true until it commits. Dropping it changes nothing.
pub struct CatalogChange(pub(super) Transaction<'static, Postgres>);

impl Store {
    pub async fn change_catalog(&self) -> Result<CatalogChange, StoreError> {
        // The timeout takes the lock away from a replica that freezes while it holds it.
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED;
                     SET LOCAL idle_in_transaction_session_timeout = '2s';
                     SELECT FROM installation FOR NO KEY UPDATE";
        Ok(CatalogChange(self.pool.begin_with(begin).await?))
    }
}

impl CatalogChange {
    pub async fn commit(self) -> Result<(), StoreError> {
        Ok(self.0.commit().await?)
    }

    pub(super) async fn name_pools(&mut self, pools: &[&str]) -> Result<(), StoreError> {
        // The filter keeps this from waiting on rows that their owners are updating.
        let sql = "INSERT INTO pools (name) SELECT DISTINCT named FROM unnest($1::text[]) named
                   WHERE NOT EXISTS (SELECT FROM pools WHERE name = named)";
        sqlx::query(sql).bind(pools).execute(&mut *self.0).await?;
        Ok(())
    }
}
