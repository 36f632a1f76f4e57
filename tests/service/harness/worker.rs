//! A worker's process: `hooke work`, or any other program.

use std::fs::File;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Api, until_some};

/// It is killed when dropped, and shows its log if the test has failed.
pub struct Worker {
    command: Command,
    process: Child,
    log: NamedTempFile,
}

impl Worker {
    /// `hooke work` in the default pool.
    pub fn hooke(api: &Api, key: &str, flags: &[&str], program: &[&str]) -> Self {
        let command = [&[env!("CARGO_BIN_EXE_hooke"), "work", "--pool", "default"], flags, &["--"], program].concat();
        Self::spawn(api, key, &command)
    }

    pub fn spawn(api: &Api, key: &str, words: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs([("HOOKE_URL", &*api.url), ("HOOKE_KEY", key)]).stdin(Stdio::null());
        let process = command.stderr(File::options().append(true).open(&log).unwrap()).spawn().unwrap();
        Self { command, process, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        until_some("the worker has exited", async || self.process.try_wait().unwrap()).await
    }

    /// `kill -9`, and then the same command again.
    pub async fn crash(&mut self) {
        self.signal(Signal::KILL);
        self.exited().await;
        self.process = self.command.spawn().unwrap();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("--- the log of a worker\n{}", self.log());
        }
    }
}
