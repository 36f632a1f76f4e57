//! Where logs, metrics and traces go.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanProcessor};
use tracing_subscriber::EnvFilter;

use super::env::{non_blank, variable};
use crate::runtime::{Sampler, Spans};

/// In seconds. Tasks take from a millisecond to hours, and tickets up to days.
const BUCKETS: [f64; 16] =
    [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 120.0, 600.0, 3600.0, 14_400.0, 86_400.0, 604_800.0];
const COMMIT_BUCKETS: [f64; 12] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];
/// Samples pile up in memory until they are sorted into their buckets.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(2);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct TelemetryArgs {
    /// What to log: a level, or directives such as info,hooke::api=debug [default: info]
    #[arg(long, env = "HOOKE_LOG", value_name = "FILTER")]
    pub log: Option<String>,
    /// How to write the log, which goes to standard error
    #[arg(long, env = "HOOKE_LOG_FORMAT", default_value = "json", value_name = "FORMAT")]
    log_format: LogFormat,
    /// Send traces to this OTLP/HTTP collector, such as http://localhost:4318; also read from OTEL_EXPORTER_OTLP_ENDPOINT
    #[arg(long, env = "HOOKE_OTLP_ENDPOINT", hide_env_values = true, value_name = "URL")]
    otlp_endpoint: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

pub struct Telemetry {
    pub metrics: PrometheusHandle,
    pub spans: Option<Spans>,
}

impl Telemetry {
    /// Call it outside the async runtime: the exporter of spans blocks.
    pub fn start(args: &TelemetryArgs) -> Result<Self> {
        start_log(args)?;
        Ok(Self { metrics: start_metrics()?, spans: start_spans(args).context("cannot export traces")? })
    }

    pub fn stop(self) {
        let Some(processor) = self.spans.and_then(|spans| spans.processor) else { return };
        if let Err(error) = processor.shutdown_with_timeout(FLUSH_TIMEOUT) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn start_log(args: &TelemetryArgs) -> Result<()> {
    // Otherwise sqlx would log PostgreSQL's notices, and the whole text of each slow statement.
    let filter = format!("sqlx=error,{}", non_blank(args.log.as_deref()).as_deref().unwrap_or("info"));
    let filter = EnvFilter::try_new(filter).context("--log cannot be read")?;
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(false);
    match args.log_format {
        LogFormat::Json => log.json().flatten_event(true).init(),
        LogFormat::Text => log.init(),
    }
    Ok(())
}

fn start_metrics() -> Result<PrometheusHandle> {
    let builder = PrometheusBuilder::new().set_buckets(&BUCKETS)?;
    let builder = builder.set_buckets_for_metric(Matcher::Full("hooke_commit_seconds".into()), &COMMIT_BUCKETS)?;
    let handle = builder.install_recorder()?;
    let kept = handle.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(UPKEEP_INTERVAL);
            kept.run_upkeep();
        }
    });
    Ok(handle)
}

/// OpenTelemetry's keywords are not case-sensitive.
fn keyword(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_ascii_lowercase())
}

fn start_spans(args: &TelemetryArgs) -> Result<Option<Spans>> {
    if keyword("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return Ok(None);
    }
    let sampler = sampler(keyword("OTEL_TRACES_SAMPLER").as_deref(), variable("OTEL_TRACES_SAMPLER_ARG").as_deref());
    Ok(Some(Spans { processor: start_exporter(args)?, sampler }))
}

/// A value that cannot be used gets a warning and the default, as the OpenTelemetry specification asks.
fn sampler(name: Option<&str>, argument: Option<&str>) -> Sampler {
    let name = name.unwrap_or("parentbased_always_on");
    let (parent_based, root) = name.strip_prefix("parentbased_").map_or((false, name), |root| (true, root));
    let ratio = match root {
        "always_on" => 1.0,
        "always_off" => 0.0,
        "traceidratio" => {
            argument.unwrap_or("1").parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).unwrap_or_else(|| {
                tracing::warn!(argument, "OTEL_TRACES_SAMPLER_ARG is not a number from 0 to 1; taking 1");
                1.0
            })
        }
        _ => {
            tracing::warn!(name, "OTEL_TRACES_SAMPLER is not supported; taking parentbased_always_on");
            return sampler(None, None);
        }
    };
    Sampler { parent_based, ratio }
}

fn start_exporter(args: &TelemetryArgs) -> Result<Option<Arc<dyn SpanProcessor>>> {
    if keyword("OTEL_TRACES_EXPORTER").as_deref() == Some("none") {
        return Ok(None);
    }
    let is_set = |name| variable(name).is_some();
    let exporter = SpanExporter::builder().with_http();
    let exporter = match non_blank(args.otlp_endpoint.as_deref()) {
        Some(url) => exporter.with_endpoint(format!("{}/v1/traces", url.trim_end_matches('/'))),
        None if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") => exporter,
        None => return Ok(None),
    };
    let mut processor = BatchSpanProcessor::builder(exporter.build()?).build();
    // Of the three sources of the service's name, each overrides those before it.
    let resource = (Resource::builder_empty().with_service_name("hooke"))
        .with_detectors(&[Box::new(TelemetryResourceDetector), Box::new(EnvResourceDetector::new())])
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)));
    processor.set_resource(&resource.build());
    Ok(Some(Arc::new(processor)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sampler_variables_mean_what_the_specification_says() {
        for (name, argument, parent_based, ratio) in [
            (None, Some("0.5"), true, 1.0),
            (Some("always_on"), None, false, 1.0),
            (Some("always_off"), None, false, 0.0),
            (Some("traceidratio"), Some("0.25"), false, 0.25),
            (Some("traceidratio"), None, false, 1.0),
            (Some("parentbased_always_off"), Some("0.5"), true, 0.0),
            (Some("parentbased_traceidratio"), Some("0.5"), true, 0.5),
            (Some("parentbased_traceidratio"), Some("-1"), true, 1.0),
            (Some("parentbased_traceidratio"), Some("NaN"), true, 1.0),
            (Some("xray"), None, true, 1.0),
        ] {
            assert_eq!(sampler(name, argument), Sampler { parent_based, ratio }, "{name:?} {argument:?}");
        }
    }
}
