//! `hooke serve`: starts the parts of the service, and shuts them down in order.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use futures_util::future::{LocalBoxFuture, OptionFuture};
use sqlx::postgres::PgConnectOptions;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::env::{non_blank, variable};
use super::telemetry::{self, Telemetry};
use crate::api::{self, Api, Keyring, server};
use crate::console;
use crate::replica::ReplicaSettings;
use crate::runtime::{Config, Runtime};
use crate::store::Store;
use crate::store::private::PrivatePostgres;
use crate::store::url::connect_options;
use crate::value::Span;

pub(super) const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The address and port to serve on
    #[arg(long, env = "HOOKE_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDRESS")]
    listen: String,
    /// The PostgreSQL to use, also read from DATABASE_URL. Without it, a private one runs in the data folder
    #[arg(long, env = "HOOKE_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// Where the private PostgreSQL keeps its data [default: hooke-data, or hooke-demo-data for the demo]
    #[arg(long, env = "HOOKE_DATA_DIR", value_name = "FOLDER")]
    pub(super) data_dir: Option<PathBuf>,
    /// Where engines reach this service for callbacks [default: from --listen]
    #[arg(long, env = "HOOKE_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<Url>,
    /// A key with the role admin. Without it, one is made and shown at first start
    #[arg(long, env = "HOOKE_ADMIN_KEY", hide_env_values = true, value_name = "KEY")]
    pub(super) admin_key: Option<String>,
    /// Remove tickets this long after they finish, such as 90d [default: keep them]
    #[arg(long, env = "HOOKE_RETENTION", value_name = "DURATION")]
    retention: Option<Span>,
    /// While a pool has this many tasks queued, refuse new tickets that need it with 429
    #[arg(long, env = "HOOKE_MAX_BACKLOG", default_value_t = 2_000_000, value_name = "TASKS")]
    max_backlog: usize,
    /// How long open calls to engines may go on after SIGTERM
    #[arg(long, env = "HOOKE_GRACE", default_value = "25s", value_name = "DURATION")]
    grace: Span,
    #[command(flatten)]
    pub(super) telemetry: telemetry::TelemetryArgs,
}

impl ServeArgs {
    pub(super) fn database_url(&self) -> Option<String> {
        non_blank(self.database_url.as_deref()).or_else(|| variable("DATABASE_URL"))
    }

    pub(super) fn admin_key(&self) -> Option<String> {
        non_blank(self.admin_key.as_deref())
    }
}

pub(super) fn public_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let plain = url.filter(|url| url.query().is_none() && url.fragment().is_none());
    plain.context("give a URL such as https://hooke.example.com, without a query")
}

/// Work that runs beside the service, as the demo's traffic does. It is given the service's URL.
pub type Companion = fn(&ServeArgs, String) -> LocalBoxFuture<'_, Result<()>>;

/// Serves until a signal comes or `companion` ends.
pub fn run(args: &ServeArgs, companion: Option<Companion>) -> Result<()> {
    let telemetry = Telemetry::start(&args.telemetry)?;
    // The driver has a thread of its own, and so takes one core.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let threads = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let served = threads.block_on(with_database(args, &telemetry, companion));
    // A graph that is still being drawn is not worth waiting for.
    threads.shutdown_background();
    telemetry.stop();
    served
}

async fn with_database(args: &ServeArgs, telemetry: &Telemetry, companion: Option<Companion>) -> Result<()> {
    let fits_a_header = args.admin_key().is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
    ensure!(fits_a_header, "the admin key goes in a header, so it must be ASCII without spaces");
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let listener = server::listen(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    if let Some(url) = args.database_url() {
        let database = connect_options(&url, variable)?;
        return serve(args, telemetry, database, listener, &mut signals, companion).await;
    }
    let private = PrivatePostgres::start(args.data_dir.as_deref().unwrap_or(Path::new("hooke-data"))).await?;
    let served = serve(args, telemetry, private.options(), listener, &mut signals, companion).await;
    private.stop().await;
    served
}

async fn serve(
    args: &ServeArgs,
    telemetry: &Telemetry,
    database: PgConnectOptions,
    listener: TcpListener,
    signals: &mut [Signal; 2],
    companion: Option<Companion>,
) -> Result<()> {
    let url = own_url(listener.local_addr()?);
    let (router, runtime) = tokio::select! {
        started = start(args, telemetry, database, &url) => started?,
        () = next_signal(signals) => return Ok(()),
    };
    tracing::info!(url, version = env!("CARGO_PKG_VERSION"), "serving");
    let closing = CancellationToken::new();
    let server = tokio::spawn(server::serve(listener, router, closing.clone()));
    let keep_serving = closing.drop_guard();
    let ended = tokio::select! {
        Some(ended) = OptionFuture::from(companion.map(|run| run(args, url))) => ended,
        () = runtime.failed() => bail!("the scheduler has stopped; the log has the cause"),
        () = next_signal(signals) => Ok(()),
    };
    tracing::info!(grace = %args.grace, "stopping; a second signal skips the grace period");
    // The server goes last: engines may still call back.
    tokio::select! {
        () = runtime.stop(args.grace.to_std()) => {}
        () = next_signal(signals) => {}
    }
    drop(keep_serving);
    server.await?;
    ended
}

async fn start(
    args: &ServeArgs,
    telemetry: &Telemetry,
    database: PgConnectOptions,
    own_url: &str,
) -> Result<(Router, Runtime)> {
    let store = Store::open(database).await?;
    let admin_key = args.admin_key();
    let secret = store.installation_secret().await?;
    let keyring = Keyring::open(&store, &secret, admin_key.as_deref()).await?;
    if admin_key.is_none()
        && let Some(key) = api::make_first_admin_key(&store, &keyring).await?
    {
        println!("The admin key, shown only this once: {key}");
    }
    let config = Config {
        public_url: args.public_url.as_ref().map_or(own_url, Url::as_str).trim_end_matches('/').into(),
        retention: args.retention,
        spans: telemetry.spans.clone(),
        replica: ReplicaSettings {
            is_sole: args.database_url().is_none(),
            max_backlog: args.max_backlog,
            cache_bytes: ReplicaSettings::CACHE_BYTES,
        },
    };
    let runtime = Runtime::start(store.clone(), config).await?;
    let api = Api::new(store, runtime.handle(), telemetry.metrics.clone(), keyring);
    Ok((api::router(api.clone()).merge(console::router(api, &secret)), runtime))
}

/// A wildcard address can be listened on, but not called.
fn own_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

async fn next_signal([terminate, interrupt]: &mut [Signal; 2]) {
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
}
