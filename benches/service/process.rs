//! A child process, and what it uses as Linux reports it.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

/// Stopped with SIGTERM when dropped.
pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
        Ok(Self(child.with_context(|| format!("cannot run {:?}", command.get_program()))?))
    }

    pub fn stop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            kill_process(Pid::from_child(&self.0), Signal::TERM).ok();
            self.0.wait().ok();
        }
    }

    /// Resident memory now, and at its peak.
    pub fn memory(&self) -> Result<String> {
        Ok(format!("{} MB, peak {} MB", self.resident_bytes()? / 1_000_000, self.bytes("VmHWM:")? / 1_000_000))
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        self.bytes("VmRSS:")
    }

    fn bytes(&self, field: &str) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(kilobytes.context("no memory in /proc")?.parse::<u64>()? * 1024)
    }

    /// The share of one core that it uses over the next ten seconds.
    pub async fn processor(&self) -> Result<String> {
        const WINDOW: Duration = Duration::from_secs(10);
        let before = self.processor_time()?;
        tokio::time::sleep(WINDOW).await;
        Ok(format!("{:.2}% of a core", 100.0 * self.processor_time()?.saturating_sub(before).div_duration_f64(WINDOW)))
    }

    fn processor_time(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        // User and system time, in hundredths of a second.
        let ticks = stat.split_whitespace().skip(13).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Duration::from_millis(10 * ticks))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn free_port() -> Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
