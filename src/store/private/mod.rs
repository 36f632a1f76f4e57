//! A PostgreSQL server of Hooke's own, for when no database is given.
//!
//! The data folder holds `postgres/` (the cluster and its socket), `postgres.log` and `hooke.lock`.
//! The lock says that a Hooke uses the folder, and the socket says that a server runs in it; the
//! kernel keeps both true through any crash. A server that outlived its Hooke is adopted, one that
//! dies is started again, and PostgreSQL's own recovery mends an unclean exit.

mod cluster;
mod error;
mod programs;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use tokio::process::Child;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use self::cluster::Cluster;
pub use self::error::PrivateError;
use self::error::at;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// The running server. Dropping it asks the server to stop; [`Self::stop`] also waits for that.
#[derive(Debug)]
pub struct PrivatePostgres {
    cluster: Arc<Cluster>,
    watcher: JoinHandle<()>,
    _lock: File,
}

impl PrivatePostgres {
    /// Returns once the server takes connections.
    pub async fn start(data_dir: &Path) -> Result<Self, PrivateError> {
        std::fs::create_dir_all(data_dir).map_err(at(data_dir))?;
        let data_dir = data_dir.canonicalize().map_err(at(data_dir))?;
        let lock = lock(&data_dir)?;
        let cluster = Arc::new(Cluster::open(&data_dir).await?);
        let server = cluster.bring_up().await?;
        let watcher = tokio::spawn(keep_running(Arc::clone(&cluster), server));
        Ok(Self { cluster, watcher, _lock: lock })
    }

    pub fn options(&self) -> PgConnectOptions {
        self.cluster.options()
    }

    /// The path of one of this server's programs, such as `pg_dump`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.cluster.program(name)
    }

    pub async fn stop(mut self) {
        self.watcher.abort();
        let _ = (&mut self.watcher).await;
        self.cluster.ask_to_stop();
        self.cluster.stopped().await;
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        self.watcher.abort();
        self.cluster.ask_to_stop();
    }
}

fn lock(data_dir: &Path) -> Result<File, PrivateError> {
    let path = data_dir.join("hooke.lock");
    let file = File::create(&path).map_err(at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(PrivateError::InUse(data_dir.to_owned())),
        Err(TryLockError::Error(cause)) => Err(at(&path)(cause)),
    }
}

/// An adopted server is not our child, so its end shows only at its socket.
async fn keep_running(cluster: Arc<Cluster>, mut server: Option<Child>) {
    loop {
        if let Some(mut child) = server.take() {
            let _ = child.wait().await;
        }
        while cluster.is_listening() {
            sleep(WATCH_INTERVAL).await;
        }
        tracing::warn!("the private PostgreSQL has stopped; starting it again");
        match cluster.bring_up().await {
            Ok(child) => server = child,
            Err(error) => tracing::error!("{error}"),
        }
    }
}
