//! API keys, kept as hashes.

use serde::{Deserialize, Serialize};
use sqlx::Postgres;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgTypeInfo, PgValueRef};
use utoipa::ToSchema;

use super::rows::from_row;
use super::{Result, Store};
use crate::value::Scope;

/// What a key may do: a `worker` only claims in its pools, a `viewer` reads, a `client` also writes tickets, an `admin` does all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Worker,
    Viewer,
    Client,
    Admin,
}

impl sqlx::Type<Postgres> for Role {
    fn type_info() -> PgTypeInfo {
        <&str as sqlx::Type<Postgres>>::type_info()
    }
}

impl sqlx::Decode<'_, Postgres> for Role {
    fn decode(value: PgValueRef) -> Result<Self, BoxDynError> {
        Ok(serde_json::from_value(value.as_str()?.into())?)
    }
}

#[derive(Debug)]
pub struct KeyRow {
    pub id: String,
    pub name: String,
    pub role: Role,
    /// Only a worker has any.
    pub pools: Vec<String>,
    pub tenant: Option<String>,
    pub workflows: Option<Vec<String>>,
    pub created_at: i64,
}

from_row!(KeyRow { id, name, role, pools, tenant, workflows, created_at });

impl Store {
    /// Makes those of its pools that are new, so that a worker can start before its workflow is published.
    pub async fn add_key(&self, name: &str, role: Role, pools: &[&str], scope: &Scope, hash: &[u8]) -> Result<KeyRow> {
        let sql = "INSERT INTO api_keys (id, name, role, pools, hash, tenant, workflows)
                   VALUES (gen_random_uuid(), $1, $2, $3, $4, $5, $6)
                   RETURNING id, name, role, pools, tenant, workflows, created_at";
        let (role, mut change) = (serde_json::json!(role), self.change_catalog().await?);
        change.name_pools(pools).await?;
        let insert = sqlx::query_as(sql).bind(name).bind(role.as_str()).bind(pools).bind(hash);
        let (tenant, workflows) = scope.texts();
        let row = insert.bind(tenant).bind(workflows).fetch_one(&mut *change.0).await?;
        change.commit().await.map(|()| row)
    }

    /// Adds an admin key unless there is one. Of replicas that start together, the fixed id lets one succeed.
    pub async fn add_first_admin_key(&self, hash: &[u8]) -> Result<bool> {
        let sql = "INSERT INTO api_keys (id, name, role, hash) SELECT 'first', 'admin', 'admin', $1
                   WHERE NOT EXISTS (SELECT FROM api_keys WHERE role = 'admin') ON CONFLICT DO NOTHING";
        Ok(sqlx::query(sql).bind(hash).execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn key_with_hash(&self, hash: &[u8]) -> Result<Option<KeyRow>> {
        let sql = "SELECT id, name, role, pools, tenant, workflows, created_at FROM api_keys WHERE hash = $1";
        Ok(sqlx::query_as(sql).bind(hash).fetch_optional(&self.pool).await?)
    }

    /// It changes whenever a key is deleted or edited.
    pub async fn key_revision(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT key_revision FROM installation").fetch_one(&self.pool).await?)
    }

    pub async fn key_hashes(&self) -> Result<Vec<[u8; 32]>> {
        Ok(sqlx::query_scalar("SELECT hash FROM api_keys WHERE length(hash) = 32").fetch_all(&self.pool).await?)
    }

    pub async fn keys(&self, after: &str, limit: usize) -> Result<Vec<KeyRow>> {
        let sql = "SELECT id, name, role, pools, tenant, workflows, created_at FROM api_keys WHERE id > $1 ORDER BY id LIMIT $2";
        Ok(sqlx::query_as(sql).bind(after).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    pub async fn remove_key(&self, id: &str) -> Result<Option<KeyRow>> {
        let sql = "DELETE FROM api_keys WHERE id = $1 RETURNING id, name, role, pools, tenant, workflows, created_at";
        Ok(sqlx::query_as(sql).bind(id).fetch_optional(&self.pool).await?)
    }
}
