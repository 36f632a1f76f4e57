//! Runs the user's program for one call.

use std::ffi::OsString;
use std::io::{self, Write};
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::bodies::without_bom;
use crate::value::{Json, JsonError, limits};

/// Between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// How long its pipes are read after it has exited. A process that it has left behind may keep them open.
const PIPE_GRACE: Duration = Duration::from_secs(1);
/// How much of the end of its standard error goes into a failure.
const ERROR_TAIL_BYTES: usize = limits::ERROR_BYTES * 3 / 4;

pub enum Outcome {
    Output(Json),
    Failed { error: String, retry: bool },
}

pub struct Program(Child);

impl Program {
    /// In a process group of its own, so that it can be stopped with all that it starts, and Ctrl-C lets it finish.
    pub fn start(command: &[OsString]) -> io::Result<Self> {
        let mut program = Command::new(&command[0]);
        program.args(&command[1..]).env_remove("HOOKE_KEY").process_group(0);
        program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map(Self)
    }

    pub async fn run(&mut self, call: &str) -> Outcome {
        let pipes = (self.0.stdin.take(), self.0.stdout.take(), self.0.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("a program is run once") };
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let status = {
            // A program need not read its input.
            let write = async move { stdin.write_all([call, "\n"].concat().as_bytes()).await.ok() };
            let read_output = read(stdout, |chunk| {
                output.extend(chunk.iter().take((limits::PAYLOAD_BYTES + 2).saturating_sub(output.len())));
            });
            let read_errors = read(stderr, |chunk| {
                io::stderr().write_all(chunk).ok();
                errors.extend(chunk);
                errors.drain(..errors.len().saturating_sub(ERROR_TAIL_BYTES));
            });
            let mut exchange = pin!(async { tokio::join!(write, read_output, read_errors) });
            tokio::select! {
                _ = &mut exchange => self.0.wait().await,
                status = self.0.wait() => (timeout(PIPE_GRACE, exchange).await, status).1,
            }
        };
        match status {
            Ok(status) if status.success() => match parse(&output) {
                Ok(output) => Outcome::Output(output),
                Err(fault) => Outcome::Failed { error: format!("the program's output {fault}"), retry: false },
            },
            Ok(status) => {
                let error = format!("the program ended with {status}\n{}", String::from_utf8_lossy(&errors));
                Outcome::Failed { error: error.trim_end().into(), retry: true }
            }
            Err(error) => Outcome::Failed { error: format!("the program was lost: {error}"), retry: true },
        }
    }

    /// Does nothing if it has exited.
    pub async fn stop(mut self) {
        let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) else { return };
        kill_process_group(group, Signal::TERM).ok();
        timeout(STOP_GRACE, self.0.wait()).await.ok();
        kill_process_group(group, Signal::KILL).ok();
        self.0.wait().await.ok();
    }
}

async fn read(mut pipe: impl AsyncRead + Unpin, mut take: impl FnMut(&[u8])) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        take(&chunk[..length]);
    }
}

/// Nothing is null, and what is not JSON is a string. The last line break is no part of either.
fn parse(output: &[u8]) -> Result<Json, JsonError> {
    let output = output.strip_suffix(b"\n").unwrap_or(output);
    if output.len() > limits::PAYLOAD_BYTES {
        return Err(JsonError::TooLarge(limits::PAYLOAD_BYTES));
    }
    Json::from_body_or_text(without_bom(output))
}
