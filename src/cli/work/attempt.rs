//! One attempt, from its call to its last callback.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::client::{Call, Client, RETRY_PAUSE};
use super::program::{Outcome, Program};
use crate::cli::http::Failure;

/// Heartbeats are also how it hears that an attempt has been called off.
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// A heartbeat that takes longer is given up for the next.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);
/// For the last callback of a worker that has to stop now.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Worker {
    pub client: Client,
    pub command: Vec<OsString>,
    /// Hooke fills the slot of an attempt that it has called off, while its program may still be stopping.
    pub slots: Semaphore,
    /// Ends the claiming.
    pub drain: CancellationToken,
    /// Ends the programs too.
    pub abort: CancellationToken,
}

impl Worker {
    /// Fails only if the program cannot be started, which also ends the claiming: no task would fare better.
    pub async fn attempt(&self, call: &Call) -> Result<()> {
        let mut running = None;
        let work = async {
            let slot = self.slots.acquire().await?;
            let cannot_run = || format!("cannot run {}", self.command[0].display());
            let (program, _) = running.insert((Program::start(&self.command).with_context(cannot_run)?, slot));
            anyhow::Ok(program.run(call.whole.text()).await)
        };
        let ended = tokio::select! {
            outcome = work => Some(outcome.map(Some)),
            () = self.abort.cancelled() => Some(Ok(None)),
            () = self.heartbeat_until_called_off(call) => None,
        };
        if let Some((program, _slot)) = running {
            program.stop().await;
        }
        match ended {
            None => eprintln!("hooke: attempt {} has been called off", call.attempt_id),
            Some(Ok(Some(outcome))) => _ = self.abort.run_until_cancelled(self.report(call, outcome)).await,
            Some(unfinished) => {
                self.drain.cancel();
                timeout(RELEASE_TIMEOUT, self.client.call_back(call, "release", String::new())).await.ok();
                unfinished?;
            }
        }
        Ok(())
    }

    async fn heartbeat_until_called_off(&self, call: &Call) {
        let of_lease = call.lease_ms.map(|lease| Duration::from_millis(lease) / 3);
        let interval = of_lease.map_or(MAX_HEARTBEAT_INTERVAL, |part| part.min(MAX_HEARTBEAT_INTERVAL));
        loop {
            sleep(interval).await;
            let answer = timeout(HEARTBEAT_TIMEOUT, self.client.call_back(call, "heartbeat", String::new())).await;
            if let Ok(Err(Failure::Refused { .. })) = answer {
                return;
            }
        }
    }

    async fn report(&self, call: &Call, outcome: Outcome) {
        let (error, retry) = match outcome {
            Outcome::Output(output) => match self.insist(call, "complete", output.text()).await {
                // The attempt is still open, and would only time out.
                Err((400 | 413 | 422, detail)) => (format!("its output was refused: {detail}"), false),
                Err((_, detail)) => {
                    return eprintln!("hooke: the output of attempt {} does not count: {detail}", call.attempt_id);
                }
                Ok(()) => return,
            },
            Outcome::Failed { error, retry } => (error, retry),
        };
        eprintln!("hooke: attempt {} has failed: {}", call.attempt_id, error.lines().next().unwrap_or_default());
        self.insist(call, "fail", &json!({"error": error, "retry": retry}).to_string()).await.ok();
    }

    /// Repeats a callback until it is taken or refused.
    async fn insist(&self, call: &Call, verb: &str, body: &str) -> Result<(), (u16, String)> {
        loop {
            match self.client.call_back(call, verb, body.into()).await {
                Ok(()) => return Ok(()),
                Err(Failure::Refused { status, detail, .. }) => return Err((status, detail)),
                Err(Failure::Passing(_)) => sleep(RETRY_PAUSE).await,
            }
        }
    }
}
