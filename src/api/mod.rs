//! The HTTP API.
//!
//! Each handler carries its entry in the OpenAPI document. What the console also needs is a method of [`Api`], which
//! takes proof of the caller's role and fails with a [`Problem`]. Tickets are changed through the runtime; the
//! catalog is written straight to the store.

mod actions;
mod attempts;
mod auth;
mod body;
mod bulk;
mod calendars;
mod calls;
mod claim_forms;
mod claims;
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
mod reports;
mod response;
mod schedules;
mod scope;
mod search;
pub mod server;
mod signals;
mod state;
mod subscriptions;
mod table;
mod tasks;
mod tickets;
mod undeclared;
mod workflows;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, Uri};
use axum::middleware::map_request_with_state;
use utoipa::openapi::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

pub use auth::{Admin, Claimant, Client, Viewer};
pub use bulk::{BulkAction, BulkOutcome, BulkRequest};
pub use calendars::CalendarView;
pub use claim_forms::ClaimRequest;
pub use extract::{FormQuery, Path};
pub use keyring::{Keyring, Principal, random_key};
pub use keys::make_first_admin_key;
pub use migration::{TicketMigration, WorkflowMigration};
pub use page::{Page, Paging};
pub use problem::{Code, Problem, Result};
pub use reports::{SlaQuery, SlaRow, TimeQuery, TimeRow};
pub use schedules::ScheduleView;
pub use scope::is_open_to;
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

/// Handlers that share a path are listed together. Callbacks, claims, new tickets and metrics bring their own routes.
fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(publishing::publish_workflow))
        .routes(routes!(publishing::set_default_version))
        .routes(routes!(workflows::list_workflows))
        .routes(routes!(workflows::get_workflow))
        .routes(routes!(workflows::list_versions))
        .routes(routes!(workflows::get_version))
        .routes(routes!(workflows::draw_version))
        .routes(routes!(workflows::diff_versions))
        .merge(tickets::routes())
        .routes(routes!(search::list_tickets))
        .routes(routes!(search::list_history))
        .routes(routes!(actions::patch_ticket))
        .routes(routes!(actions::pause_ticket))
        .routes(routes!(actions::resume_ticket))
        .routes(routes!(actions::cancel_ticket))
        .routes(routes!(actions::retry_ticket))
        .routes(routes!(actions::undo_ticket))
        .routes(routes!(actions::rewind_ticket))
        .routes(routes!(signals::signal_ticket))
        .routes(routes!(signals::signal_by_key))
        .routes(routes!(tasks::complete_task))
        .routes(routes!(tasks::skip_task))
        .routes(routes!(tasks::fail_task))
        .routes(routes!(tasks::assign_task))
        .routes(routes!(tasks::release_task))
        .routes(routes!(actions::retry_workflow))
        .routes(routes!(migration::migrate_ticket))
        .routes(routes!(migration::migrate_workflow))
        .routes(routes!(engines::list_engines))
        .routes(routes!(engines::put_engine, engines::get_engine, engines::delete_engine))
        .routes(routes!(engines::report_load))
        .merge(attempts::routes())
        .merge(claims::routes())
        .routes(routes!(pools::list_pools))
        .routes(routes!(pools::get_pool, pools::put_pool))
        .routes(routes!(pools::list_pool_tickets))
        .merge(bulk::routes())
        .merge(calendars::routes())
        .merge(schedules::routes())
        .merge(reports::routes())
        .routes(routes!(subscriptions::list_subscriptions))
        .routes(routes!(
            subscriptions::put_subscription,
            subscriptions::get_subscription,
            subscriptions::delete_subscription
        ))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::delete_key))
        .routes(routes!(health::check_liveness))
        .routes(routes!(health::check_readiness))
        .merge(metrics::routes())
}
