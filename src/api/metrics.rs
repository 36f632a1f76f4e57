//! Prometheus metrics: what the runtime has counted, and the state of the pools at this moment.

use axum::http::header;
use axum::response::IntoResponse;
use metrics::gauge;
use metrics_exporter_prometheus::PrometheusBuilder;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Api, Problem, Result, Viewer};
use crate::runtime::MAX_LABELS;
use crate::scheduler::{PoolView, SpringView};
use crate::store::with_db_timeout;

/// Only this many springs of a pool get series: those with the greatest demand.
const MAX_SPRINGS: usize = 20;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(read_metrics))
}

/// Read this replica's metrics
#[utoipa::path(get, path = "/metrics", tag = "operations", security(("key" = ["viewer"])),
    responses((status = 200, description = "Prometheus text.", body = String)))]
async fn read_metrics(api: Api, _: Viewer) -> Result<impl IntoResponse> {
    // The other metrics matter most during a database outage, so a failed query only leaves its own out.
    let ready = api.runtime.is_ready();
    let names = if ready { with_db_timeout(api.store.pool_names("", MAX_LABELS)).await.ok() } else { None };
    let quarantined = if ready { with_db_timeout(api.store.count_quarantined()).await.ok() } else { None };
    let pools = api.runtime.pools(names.into_iter().flatten().map(Into::into).collect()).await.unwrap_or_default();
    let counted = api.metrics.clone();
    let text = tokio::task::spawn_blocking(move || counted.render() + &gauges(ready, quarantined, pools));
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await.map_err(Problem::internal)?))
}

/// Made anew for each scrape, so that a spring that has gone leaves no series behind.
fn gauges(ready: bool, quarantined: Option<i64>, pools: Vec<PoolView>) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        gauge!(description: "Whether this replica takes requests.", "hooke_ready").set(u8::from(ready));
        if let Some(tickets) = quarantined {
            gauge!(description: "Tickets that are set aside now.", "hooke_quarantined_tickets").set(tickets as f64);
        }
        pools.into_iter().for_each(measure_pool);
    });
    recorder.handle().render()
}

fn measure_pool(mut pool: PoolView) {
    let label = [("pool", pool.name.to_string())];
    let overloaded = u8::from(pool.overloaded);
    gauge!(description: "The slots of a pool's engines and workers.", "hooke_pool_slots", &label)
        .set(pool.slots as f64);
    gauge!(description: "The fewest slots with which a pool's deadlines hold.", "hooke_pool_slots_needed", &label)
        .set(pool.slots_needed as f64);
    gauge!(description: "Open attempts.", "hooke_pool_running", &label).set(pool.running as f64);
    gauge!(description: "Runs that wait for a slot.", "hooke_pool_ready", &label).set(pool.ready as f64);
    gauge!(description: "Whether even the shortest budgets do not fit.", "hooke_pool_overloaded", &label)
        .set(overloaded);
    pool.springs.sort_by(|a, b| b.demand.total_cmp(&a.demand));
    for SpringView { workflow, task, demand, load, budget_ms, .. } in pool.springs.into_iter().take(MAX_SPRINGS) {
        let labels = [("pool", pool.name.to_string()), ("workflow", workflow.into()), ("task", task.into())];
        gauge!(description: "The slots that a task needs with full budgets.", "hooke_spring_demand", &labels)
            .set(demand);
        gauge!(description: "The slots that a task is granted.", "hooke_spring_load", &labels).set(load);
        if let Some(seconds) = budget_ms.map(|budget| budget as f64 / 1e3) {
            gauge!(description: "The budget that engines get.", "hooke_spring_budget_seconds", &labels).set(seconds);
        }
    }
}
