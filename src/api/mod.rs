//! The HTTP API.
//!
//! Each operation is a method of [`Api`] that takes proof of the caller's role and fails with a
//! [`Problem`]. Beside it stands its handler, which reads the request and carries the operation's
//! entry in the OpenAPI document. Tickets are changed through the runtime; the catalog is written
//! straight to the store.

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
mod search;
pub mod server;
mod subscriptions;
mod tickets;
mod undeclared;
mod workflows;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::map_request_with_state;
use axum::response::{IntoResponse, Response};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Serialize;
use tokio::sync::{Mutex, Semaphore};
use utoipa_axum::router::OpenApiRouter;

pub use auth::{Admin, Allowed, Client, Principal, Viewer};
pub use document::openapi;
pub use engines::Engine;
pub use extract::{FormQuery, Path};
pub use keyring::{Keyring, random_key};
pub use keys::make_first_admin_key;
pub use migration::{TicketMigration, WorkflowMigration};
pub use page::{Page, Paging};
pub use problem::{Code, Problem};
pub use search::TicketFilter;
pub use workflows::{VersionSummary, WorkflowSummary, WorkflowVersion};

use crate::runtime::Handle;
use crate::store::Store;
use crate::value::{self, Rfc3339, Time};

/// Short enough that a request is refused within five seconds while the database hangs.
const STORE_PATIENCE: Duration = Duration::from_secs(4);
/// Compiling or drawing a large graph takes a core and tens of megabytes.
const COMPUTATIONS: usize = 2;
const JSON: HeaderValue = HeaderValue::from_static("application/json");

#[derive(Clone)]
pub struct Api(Arc<Shared>);

pub struct Shared {
    store: Store,
    runtime: Handle,
    metrics: PrometheusHandle,
    keyring: Keyring,
    /// Held while the database is asked about an engine's secret that this replica does not know.
    unknown_secrets: Mutex<()>,
    /// New tickets have a room of their own, so a flood of them keeps out no result.
    intake: body::Reader,
    room: body::Reader,
    computations: Arc<Semaphore>,
}

impl Deref for Api {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Api {
    pub fn new(store: Store, runtime: Handle, metrics: PrometheusHandle, keyring: Keyring) -> Self {
        Self(Arc::new(Shared {
            store,
            runtime,
            metrics,
            keyring,
            unknown_secrets: Mutex::default(),
            intake: body::Reader::new(),
            room: body::Reader::new(),
            computations: Arc::new(Semaphore::new(COMPUTATIONS)),
        }))
    }

    pub fn router(&self) -> Router {
        let (operations, document) = routes().split_for_parts();
        let declarations = Arc::new(undeclared::Declarations::of(document));
        operations
            .route_layer(map_request_with_state((self.clone(), declarations), undeclared::refuse))
            .merge(document::pages())
            .fallback(async |uri: Uri| Problem::nothing_at(&uri))
            .method_not_allowed_fallback(async |method: Method, uri: Uri| {
                Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
            })
            .with_state(self.clone())
    }

    /// The database's time, which deadlines are judged by.
    pub fn now(&self) -> Time {
        self.runtime.now()
    }

    /// Runs work that grows with the size of a graph, away from the threads that answer requests.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Problem> {
        // The turn goes with the work, which runs on even if its caller hangs up.
        let turn = self.computations.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), turn).0);
        done.await.map_err(Problem::internal)
    }

    /// Runs a change of the catalog, and has this replica take it up at once.
    async fn revise<T, E: Into<Problem>>(&self, change: impl Future<Output = Result<T, E>>) -> Result<T, Problem> {
        let changed = promptly(change).await?;
        self.runtime.refresh().await;
        Ok(changed)
    }
}

type Reply<T> = Result<axum::Json<T>, Problem>;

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

/// Gives up on a database that does not answer.
async fn promptly<T, E: Into<Problem>>(work: impl Future<Output = Result<T, E>>) -> Result<T, Problem> {
    match tokio::time::timeout(STORE_PATIENCE, work).await {
        Ok(done) => done.map_err(Into::into),
        Err(_) => Err(Problem::unavailable()),
    }
}

/// What a write left in place, and whether the write made it.
pub struct Written<T> {
    pub value: T,
    pub created: bool,
}

impl<T: Serialize> IntoResponse for Written<T> {
    fn into_response(self) -> Response {
        let status = if self.created { StatusCode::CREATED } else { StatusCode::OK };
        (status, axum::Json(self.value)).into_response()
    }
}

fn check_name(field: &str, name: &str) -> Result<(), Problem> {
    value::check_name(name).map_err(|why| Problem::invalid(field, why))
}

fn time(micros: i64) -> Rfc3339 {
    Rfc3339(Time::from_micros(micros))
}
