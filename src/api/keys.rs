//! Making and deleting API keys.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::Limit;
use super::extract::{Path, Query, check_name};
use super::keyring::{Keyring, hash};
use super::response::{Written, time};
use super::{Admin, Api, Page, Paging, Problem, Result};
use crate::store::{KeyRow, Role, Store, StoreError, with_db_timeout};
use crate::value::{Name, Rfc3339, Scope, Workflows};

const MAX_POOLS: usize = 100;
const MAX_WORKFLOWS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewKey {
    /// History shows it as the cause of the changes that the key makes.
    #[schema(example = "helpdesk")]
    name: String,
    role: Role,
    /// For the role `worker`, and no other: the pools in which it may claim.
    pools: Option<Vec<String>>,
    /// Limits it to this tenant's tickets, and gives those that it makes this tenant. Not for an admin.
    tenant: Option<String>,
    /// Limits it to these workflows and their tickets. Not for an admin.
    workflows: Option<Vec<String>>,
}

impl NewKey {
    fn checked_scope(&self) -> Result<Scope> {
        self.tenant.iter().try_for_each(|tenant| check_name("tenant", tenant))?;
        self.workflows.iter().flatten().try_for_each(|workflow| check_name("workflows", workflow))?;
        let workflows = self.workflows.as_ref().map(|names| names.iter().map(Name::from).collect::<BTreeSet<_>>());
        if workflows.as_ref().is_some_and(|names| !(1..=MAX_WORKFLOWS).contains(&names.len())) {
            return Err(Problem::invalid("workflows", format!("name 1 to {MAX_WORKFLOWS}, or leave it out for all")));
        }
        let scope =
            Scope { tenant: self.tenant.as_ref().map(Name::from), workflows: workflows.map(Workflows::from_iter) };
        if self.role == Role::Admin && scope.is_limited() {
            return Err(Problem::invalid("role", "an admin cannot be limited to a tenant or to workflows"));
        }
        Ok(scope)
    }

    fn checked_pools(&self) -> Result<Vec<&str>> {
        let pools: IndexSet<_> = self.pools.iter().flatten().map(String::as_str).collect();
        pools.iter().try_for_each(|pool| check_name("pools", pool))?;
        match (self.role, pools.len()) {
            (Role::Worker, 1..=MAX_POOLS) | (Role::Viewer | Role::Client | Role::Admin, 0) => {
                Ok(pools.into_iter().collect())
            }
            (Role::Worker, _) => Err(Problem::invalid("pools", format!("a worker's key names 1 to {MAX_POOLS} pools"))),
            _ => Err(Problem::invalid("pools", "only a key with the role worker names pools")),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Key {
    id: String,
    name: String,
    role: Role,
    /// The pools in which a worker may claim.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pools: Vec<String>,
    /// The tenant that it is limited to.
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    /// The workflows that it is limited to.
    #[serde(skip_serializing_if = "Option::is_none")]
    workflows: Option<Vec<String>>,
    created_at: Rfc3339,
    /// The key itself. Only the answer that makes it shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<KeyRow> for Key {
    fn from(row: KeyRow) -> Self {
        Self {
            id: row.id,
            name: row.name,
            role: row.role,
            pools: row.pools,
            tenant: row.tenant,
            workflows: row.workflows,
            created_at: time(row.created_at),
            key: None,
        }
    }
}

/// Makes an admin key if the database has none.
pub async fn make_first_admin_key(store: &Store, keyring: &Keyring) -> Result<Option<String>, StoreError> {
    let key = keyring.new_key();
    Ok(store.add_first_admin_key(&hash(&key)).await?.then_some(key))
}

/// Make a key
///
/// The key is shown once, and stored as a hash. It works at once on every replica.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", security(("key" = ["admin"])),
    request_body(content = NewKey, example = json!({"name": "helpdesk", "role": "client"})),
    responses((status = 201, description = "The key was made.", body = Key)))]
pub async fn create_key(api: Api, by: Admin, body: Body) -> Result<Written<Key>> {
    let (new, _): (NewKey, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    check_name("name", &new.name)?;
    let (key, pools, scope) = (api.keyring.new_key(), new.checked_pools()?, new.checked_scope()?);
    let row = with_db_timeout(api.store.add_key(&new.name, new.role, &pools, &scope, &hash(&key))).await?;
    tracing::info!(by = %by.name(), id = row.id, name = row.name, role = ?row.role, ?pools, ?scope, "made a key");
    Ok(Written { value: Key { key: Some(key), ..row.into() }, created: true })
}

/// List keys
///
/// The key from `HOOKE_ADMIN_KEY` is not stored, and so not listed.
#[utoipa::path(get, path = "/v1/keys", tag = "keys", security(("key" = ["admin"])), params(Paging),
    responses((status = 200, description = "A page of keys, without their secrets.", body = Page<Key>)))]
pub async fn list_keys(api: Api, _: Admin, Query(paging): Query<Paging>) -> Result<Json<Page<Key>>> {
    let (after, rows) = paging.after_and_rows()?;
    let rows = with_db_timeout(api.store.keys(after, rows)).await?;
    paging.page(rows.into_iter().map(Key::from), |key| key.id.clone()).map(Json)
}

/// Delete a key
///
/// It stops working within a second, on every replica.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "keys", security(("key" = ["admin"])),
    params(("id" = String, Path, description = "The key's id.")),
    responses((status = 204, description = "The key was deleted.")))]
pub async fn delete_key(api: Api, by: Admin, Path(id): Path<String>) -> Result<StatusCode> {
    let row = with_db_timeout(api.store.remove_key(&id)).await?.ok_or_else(|| Problem::not_found("key", &id))?;
    tracing::info!(by = %by.name(), id, name = row.name, "deleted a key");
    Ok(StatusCode::NO_CONTENT)
}
