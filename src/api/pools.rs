//! The load on pools.

use axum::Json;
use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::extract::{Path, Query};
use super::{Api, Page, Paging, Problem, Reply, Viewer, promptly};
use crate::scheduler::PoolView;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_pools)).routes(routes!(get_pool))
}

impl Api {
    pub async fn pools(&self, _: &Viewer, paging: &Paging) -> Result<Page<PoolView>, Problem> {
        let (after, rows) = paging.window()?;
        let names = promptly(self.store.pool_names(after, rows)).await?;
        paging.page(names.iter().map(|name| self.runtime.pool(name)).collect(), |pool: &PoolView| pool.name.to_string())
    }

    pub async fn pool(&self, _: &Viewer, name: &str) -> Result<PoolView, Problem> {
        let exists = promptly(self.store.has_pool(name)).await?;
        exists.then(|| self.runtime.pool(name)).ok_or_else(|| Problem::not_found("pool", name))
    }
}

/// List pools
///
/// A pool exists once an engine or a version has named it.
#[utoipa::path(get, path = "/v1/pools", tag = "pools", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of pools, by name.", body = Page<PoolView>)))]
async fn list_pools(State(api): State<Api>, by: Viewer, Query(paging): Query<Paging>) -> Reply<Page<PoolView>> {
    api.pools(&by, &paging).await.map(Json)
}

/// Read a pool
#[utoipa::path(get, path = "/v1/pools/{name}", tag = "pools", security(("key" = ["viewer"])),
    params(("name" = String, Path, description = "The pool's name.", example = "default")),
    responses((status = 200, description = "Its slots, its queue and its springs.", body = PoolView)))]
async fn get_pool(State(api): State<Api>, by: Viewer, Path(name): Path<String>) -> Reply<PoolView> {
    api.pool(&by, &name).await.map(Json)
}
