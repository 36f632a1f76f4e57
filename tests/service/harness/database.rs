//! A PostgreSQL server for one test.

use std::path::{Path, PathBuf};

use hooke::store::private::PrivatePostgres;
use rustix::process::{Pid, Signal, kill_process};
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection};
use tempfile::TempDir;

pub struct Database {
    pub server: PrivatePostgres,
    folder: TempDir,
}

impl Database {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { server: PrivatePostgres::start(folder.path()).await.unwrap(), folder }
    }

    pub fn url(&self) -> String {
        format!("postgres:///postgres?user=hooke&port=5432&host={}", self.folder.path().join("postgres").display())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("postgres/.s.PGSQL.5432")
    }

    pub async fn connect(&self) -> PgConnection {
        self.server.options().connect().await.unwrap()
    }

    pub async fn execute(&self, sql: impl Into<String>) {
        sqlx::raw_sql(AssertSqlSafe(sql.into())).execute(&mut self.connect().await).await.unwrap();
    }

    /// Runs a query for one `bigint`.
    pub async fn number(&self, sql: impl Into<String>) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(sql.into())).fetch_one(&mut self.connect().await).await.unwrap()
    }

    /// Ends the server at once, with no checkpoint. It comes back by itself, through recovery.
    pub async fn crash(&self) {
        super::until("the database is up", async || self.server.options().connect().await.is_ok()).await;
        signal_postmaster(self.folder.path(), Signal::QUIT);
    }
}

/// Signals the server that runs in this data folder.
pub fn signal_postmaster(data_dir: &Path, signal: Signal) {
    let pid_file = std::fs::read_to_string(data_dir.join("postgres/postmaster.pid")).unwrap();
    let pid = pid_file.lines().next().unwrap().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}
