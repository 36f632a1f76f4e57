//! The load on pools.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::extract::{Path, Query};
use super::{Api, Code, Page, Paging, Problem, Reply, Viewer, promptly};
use crate::scheduler::PoolView;
use crate::ticket::{Status, Summary, Ticket};
use crate::value::{Name, TicketId, Time};

/// A page ends with the ticket that takes it past this size. Each is read whole, to see where it stands.
const PAGE_BYTES: usize = 8 << 20;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_pools)).routes(routes!(get_pool)).routes(routes!(list_pool_tickets))
}

impl Api {
    pub async fn pools(&self, _: &Viewer, paging: &Paging) -> Result<Page<PoolView>, Problem> {
        let (after, rows) = paging.window()?;
        let names = promptly(self.store.pool_names(after, rows)).await?;
        paging.page(self.pool_views(names).await?, |pool: &PoolView| pool.name.to_string())
    }

    pub async fn pool(&self, _: &Viewer, name: &str) -> Result<PoolView, Problem> {
        let exists = promptly(self.store.has_pool(name)).await?;
        self.pool_views(exists.then_some(name)).await?.pop().ok_or_else(|| Problem::not_found("pool", name))
    }

    /// The first `most` of the pools that a ticket has work in.
    pub async fn pools_of(&self, _: &Viewer, ticket: &Ticket, most: usize) -> Result<Vec<PoolView>, Problem> {
        self.pool_views(pools_in_use(ticket, self.now()).into_iter().take(most).cloned().collect::<Vec<_>>()).await
    }

    async fn pool_views(&self, names: impl IntoIterator<Item: Into<Name>>) -> Result<Vec<PoolView>, Problem> {
        let names = names.into_iter().map(Into::into).collect();
        let link = |pool: PoolView| PoolView {
            held_up: pool.down.then(|| format!("/v1/pools/{}/tickets", pool.name)),
            ..pool
        };
        Ok(self.runtime.pools(names).await?.into_iter().map(link).collect())
    }

    pub async fn pool_tickets(&self, by: &Viewer, pool: &PoolView, paging: &Paging) -> Result<Page<Summary>, Problem> {
        let (limit, before) = (paging.limit()?, paging.cursor()?.unwrap_or(TicketId::first_at(Time::MAX)));
        let mut candidates = promptly(self.store.tickets_in_pool(&pool.name, before, limit + 1)).await?;
        candidates.extend(pool.absent.iter().filter(|&&id| id < before));
        candidates.sort_unstable_by(|a, b| b.cmp(a));
        candidates.dedup();
        let (mut page, mut bytes) = (Page { items: Vec::new(), next_cursor: None }, 0);
        for (read, &id) in (1..).zip(&candidates) {
            match self.ticket(by, id, None).await {
                Err(problem) if matches!(problem.code(), Code::NotFound | Code::Quarantined) => {}
                found => {
                    let snapshot = found?;
                    bytes += snapshot.ticket.bytes();
                    if pools_in_use(&snapshot.ticket, self.now()).contains(&pool.name) {
                        page.items.push(snapshot.summary());
                    }
                }
            }
            if read < candidates.len() && (read == limit || bytes > PAGE_BYTES) {
                page.next_cursor = Some(id.to_string());
                break;
            }
        }
        Ok(page)
    }
}

/// The pool of each step that is queued, backing off or running.
fn pools_in_use(ticket: &Ticket, now: Time) -> BTreeSet<&Name> {
    let moves = matches!(ticket.status(), Status::Running | Status::Undoing);
    let front = ticket.progress(now).frontier.into_iter().filter(|_| moves);
    front.filter_map(|front| Some(front.step.route(&ticket.version().workflow)?.1)).collect()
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

/// List a pool's tickets
///
/// The tickets with a task that is queued or running in the pool, newest first, with or without a deadline.
/// While the pool is down these are the tickets that it holds up, and those that are backing off from it are listed too.
#[utoipa::path(get, path = "/v1/pools/{name}/tickets", tag = "pools", security(("key" = ["viewer"])),
    params(("name" = String, Path, description = "The pool's name.", example = "default"), Paging),
    responses((status = 200, description = "A page of tickets.", body = Page<Summary>)))]
async fn list_pool_tickets(
    State(api): State<Api>,
    by: Viewer,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Summary>> {
    api.pool_tickets(&by, &api.pool(&by, &name).await?, &paging).await.map(Json)
}
