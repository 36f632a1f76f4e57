//! Where logs, metrics and traces go.

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[group(id = "telemetry")]
pub struct Args {
    /// What to log: a level, or directives such as info,hooke::api=debug [default: info]
    #[arg(long, env = "HOOKE_LOG", value_name = "FILTER")]
    pub log: Option<String>,
    /// How to write the log, which goes to standard error
    #[arg(long, env = "HOOKE_LOG_FORMAT", default_value = "json", value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

pub struct Telemetry {}

impl Telemetry {
    pub fn start(args: &Args) -> Result<Self> {
        // PostgreSQL's notices and slow statements come as events of sqlx, with whole queries in them.
        let filter = format!("sqlx=error,{}", args.log.as_deref().unwrap_or("info"));
        let filter = EnvFilter::try_new(filter).context("--log cannot be read")?;
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(false);
        match args.log_format {
            LogFormat::Json => log.json().flatten_event(true).init(),
            LogFormat::Text => log.init(),
        }
        Ok(Self {})
    }

    pub fn stop(self) {}
}
