//! Probes.

use super::{Api, Problem, Result};

/// Ask whether the process is alive
///
/// It says so even while the database is away, since a restart would not help.
#[utoipa::path(get, path = "/healthz", tag = "operations",
    responses((status = 200, description = "It is alive.", body = String)))]
pub async fn check_liveness() -> &'static str {
    "alive\n"
}

/// Ask whether the replica should get requests
#[utoipa::path(get, path = "/readyz", tag = "operations",
    responses((status = 200, description = "It is ready.", body = String),
              (status = 503, description = "The database is away, or the replica is stopping.")))]
pub async fn check_readiness(api: Api) -> Result<&'static str> {
    api.runtime.is_ready().then_some("ready\n").ok_or_else(Problem::unavailable)
}
