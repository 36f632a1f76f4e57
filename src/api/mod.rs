//! The HTTP API.
//!
//! Each handler carries its entry in the OpenAPI document. What the console also needs is a method of [`Api`], which
//! takes proof of the caller's role and fails with a [`Problem`]. Tickets are changed through the runtime; the
//! catalog is written straight to the store.

mod actions;
mod attempts;
mod auth;
mod body;
mod calls;
mod document;
mod endpoint;
mod engines;
mod extract;
mod health;
mod keyring;
mod keys;
mod metrics;
mod migration;
mod page;
mod pools;
mod problem;
mod publishing;
mod response;
mod search;
pub mod server;
mod state;
mod subscriptions;
mod tickets;
mod undeclared;
mod workflows;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, Uri};
use axum::middleware::map_request_with_state;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub use auth::{Admin, Client, Viewer};
pub use extract::{FormQuery, Path};
pub use keyring::{Keyring, Principal, random_key};
pub use keys::make_first_admin_key;
pub use migration::{TicketMigration, WorkflowMigration};
pub use page::{Page, Paging};
pub use problem::{Code, Problem, Result};
pub use search::TicketFilter;
pub use state::Api;
pub use workflows::{VersionSummary, WorkflowVersion};

pub fn router(api: Api) -> Router {
    let (operations, document) = routes().split_for_parts();
    let declarations = Arc::new(undeclared::Declarations::of(document));
    operations
        .route_layer(map_request_with_state((api.clone(), declarations), undeclared::refuse))
        .merge(document::pages(openapi))
        .fallback(async |uri: Uri| Problem::nothing_at(&uri))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
        })
        .with_state(api)
}

pub fn openapi() -> OpenApi {
    document::complete(routes().into_openapi())
}

fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .merge(publishing::routes())
        .merge(workflows::routes())
        .merge(tickets::routes())
        .merge(search::routes())
        .merge(actions::routes())
        .merge(migration::routes())
        .merge(engines::routes())
        .merge(attempts::routes())
        .merge(pools::routes())
        .merge(subscriptions::routes())
        .merge(keys::routes())
        .merge(health::routes())
        .merge(metrics::routes())
}
