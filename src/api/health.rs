//! Probes and metrics.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Api, Problem, Viewer};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(check_liveness)).routes(routes!(check_readiness)).routes(routes!(read_metrics))
}

/// Ask whether the process is alive
///
/// It says so even while the database is away, since a restart would not help.
#[utoipa::path(get, path = "/healthz", tag = "operations",
    responses((status = 200, description = "It is alive.", body = String)))]
async fn check_liveness() -> &'static str {
    "alive\n"
}

/// Ask whether the replica should get requests
#[utoipa::path(get, path = "/readyz", tag = "operations",
    responses((status = 200, description = "It is ready.", body = String),
              (status = 503, description = "The database is away, or the replica is stopping.")))]
async fn check_readiness(State(api): State<Api>) -> Result<&'static str, Problem> {
    api.runtime.is_ready().then_some("ready\n").ok_or_else(Problem::unavailable)
}

/// Read this replica's metrics
#[utoipa::path(get, path = "/metrics", tag = "operations", security(("key" = ["viewer"])),
    responses((status = 200, description = "Prometheus text.", body = String)))]
async fn read_metrics(State(api): State<Api>, _: Viewer) -> impl IntoResponse {
    let text = format!("# TYPE hooke_ready gauge\nhooke_ready {}\n", u8::from(api.runtime.is_ready()));
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
