//! What all requests share.

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::sync::{Mutex, Semaphore};

use super::body::BodyReader;
use super::{Keyring, Problem, Result};
use crate::bodies::MemoryPool;
use crate::runtime::Handle;
use crate::store::{Store, with_db_timeout};
use crate::value::Time;

/// Compiling or drawing a large graph takes a CPU core and tens of megabytes.
const MAX_COMPUTATIONS: usize = 2;
const CALL_BYTES: usize = 64 << 20;

/// A handler gets it by taking an argument of this type.
#[derive(Clone)]
pub struct Api(Arc<ApiState>);

pub struct ApiState {
    pub(super) store: Store,
    pub(super) runtime: Handle,
    pub(super) metrics: PrometheusHandle,
    pub(super) keyring: Keyring,
    /// Held while the database is asked about an engine's secret that this replica does not know.
    pub(super) secret_lookup: Mutex<()>,
    /// New tickets have a memory pool of their own, so that a flood of them cannot keep engines' results out.
    pub(super) new_ticket_bodies: BodyReader,
    pub bodies: BodyReader,
    /// For the calls that are on their way to workers.
    pub(super) call_memory: MemoryPool,
    computations: Arc<Semaphore>,
}

impl Deref for Api {
    type Target = ApiState;

    fn deref(&self) -> &ApiState {
        &self.0
    }
}

impl FromRequestParts<Api> for Api {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, api: &Api) -> Result<Self, Infallible> {
        Ok(api.clone())
    }
}

impl Api {
    pub fn new(store: Store, runtime: Handle, metrics: PrometheusHandle, keyring: Keyring) -> Self {
        Self(Arc::new(ApiState {
            store,
            runtime,
            metrics,
            keyring,
            secret_lookup: Mutex::default(),
            new_ticket_bodies: BodyReader::new(),
            bodies: BodyReader::new(),
            call_memory: MemoryPool::new(CALL_BYTES),
            computations: Arc::new(Semaphore::new(MAX_COMPUTATIONS)),
        }))
    }

    /// The database's time, which deadlines are judged by.
    pub fn now(&self) -> Time {
        self.runtime.now()
    }

    /// Runs work that grows with the size of a graph, away from the threads that answer requests.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let permit = self.computations.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || {
            // The work runs on if its caller hangs up, so it must own the permit.
            let _permit = permit;
            work()
        });
        done.await.map_err(Problem::internal)
    }

    /// Runs a change of the catalog, and has this replica load it at once.
    pub(super) async fn update_catalog<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        let changed = with_db_timeout(change).await?;
        self.runtime.refresh().await;
        Ok(changed)
    }
}
