//! A `hooke serve` process.

use std::fs::File;
use std::net::TcpListener;
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus, Stdio};

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{ADMIN_KEY, Api, Database, until, until_some};

/// Also an admin's [`Api`]. It is killed when dropped, and shows its log if the test has failed.
pub struct Service {
    api: Api,
    command: Command,
    process: Child,
    log: NamedTempFile,
    database: Option<Database>,
}

impl Service {
    /// A ready service on a database of its own.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(flags: &[&str]) -> Self {
        let database = Database::start().await;
        let mut service = Self::spawn(&[&["--database-url", &database.url()], flags].concat());
        service.database = Some(database);
        service.ready().await;
        service
    }

    /// A ready replica on the database at `url`.
    pub async fn replica(url: &str) -> Self {
        let mut service = Self::spawn(&["--database-url", url]);
        service.ready().await;
        service
    }

    /// It must not start on the database at `url`, and must say `why`.
    pub async fn refuses(url: &str, why: &str) {
        let mut service = Self::spawn(&["--database-url", url]);
        assert!(!service.exited().await.success());
        assert!(service.log().contains(why), "{}", service.log());
    }

    /// Starts the process, and waits for nothing.
    pub fn spawn(flags: &[&str]) -> Self {
        Self::spawn_in(&[], flags)
    }

    pub fn spawn_in(environment: &[(&str, &str)], flags: &[&str]) -> Self {
        let address = free_address();
        let log = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(&log).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_hooke"));
        command.args(["serve", "--listen", &address]).args(flags);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOOKE_ADMIN_KEY", ADMIN_KEY);
        command.envs(environment.iter().copied());
        let process = command.stdin(Stdio::null()).stdout(append()).stderr(append()).spawn().unwrap();
        Self { api: Api::new(&format!("http://{address}"), ADMIN_KEY), command, process, log, database: None }
    }

    pub async fn ready(&mut self) {
        until("the service is ready", async || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the service has exited");
            self.api.try_send(Method::GET, "/readyz", Value::Null).await.is_ok_and(|answer| answer.status == 200)
        })
        .await;
    }

    /// The database of a service that has one of its own.
    pub fn database(&self) -> &Database {
        self.database.as_ref().unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        until_some("the service has exited", async || self.process.try_wait().unwrap()).await
    }

    /// `kill -9`, and then the same command again.
    pub async fn crash(&mut self) {
        self.signal(Signal::KILL);
        self.exited().await;
        self.process = self.command.spawn().unwrap();
        self.ready().await;
    }
}

impl Deref for Service {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("--- the log of {}\n{}", self.api.url, self.log());
        }
    }
}

/// Below the ports that the kernel hands out, so that none takes it while the service restarts.
pub fn free_address() -> String {
    let mut addresses = std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::u16(10_000..32_000)));
    addresses.find(|address| TcpListener::bind(address).is_ok()).unwrap()
}
