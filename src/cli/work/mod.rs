//! `hooke work`: makes any program a worker.
//!
//! One claim is always open, and Hooke fills the free slots through it. Each call gets a process of its own.

mod attempt;
mod client;
mod program;

use std::collections::HashSet;
use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::attempt::Worker;
use self::client::{Call, Client, RETRY_PAUSE};
use super::env::variable;
use super::http::Failure;
use crate::value::{Span, check_name};

#[derive(clap::Args)]
pub struct WorkArgs {
    /// The pool to take tasks from
    #[arg(long, value_parser = |name: &str| check_name(name).map(|()| name.to_owned()))]
    pool: String,
    /// How many tasks to run at once
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    slots: u32,
    /// How soon a task goes to another worker if this one dies [default: the task's timeout]
    #[arg(long, value_name = "DURATION")]
    lease: Option<Span>,
    /// A name that no other running worker of the key has. A restart under it takes up the tasks that it held
    /// [default: a new one, from the host's]
    #[arg(long, value_name = "NAME")]
    worker: Option<String>,
    /// Where Hooke is. The key is read from HOOKE_KEY
    #[arg(long, env = "HOOKE_URL", default_value = "http://127.0.0.1:8080", value_parser = super::serve::public_url)]
    url: Url,
    /// It gets a call on standard input, and prints the output. Any other exit status than 0 fails the attempt
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: WorkArgs) -> Result<()> {
    let key = variable("HOOKE_KEY").context("set HOOKE_KEY to a key that may claim in the pool")?;
    let worker = Arc::new(Worker {
        client: Client::new(&args, args.worker.clone().unwrap_or_else(new_name), &key)?,
        command: args.command,
        slots: Semaphore::new(args.slots as usize),
        drain: CancellationToken::new(),
        abort: CancellationToken::new(),
    });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (drain, abort) = (worker.drain.clone(), worker.abort.clone());
    tokio::spawn(async move {
        for (token, what) in
            [(drain, "finishing its tasks; a second signal gives them back"), (abort, "stopping its tasks")]
        {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            eprintln!("hooke: {what}");
            token.cancel();
        }
    });

    let mut attempts = Attempts { worker: worker.clone(), running: JoinSet::new(), ids: HashSet::new(), error: None };
    let claimed = worker.drain.run_until_cancelled(attempts.keep_claiming()).await.transpose();
    attempts.finish().await.and(claimed.map(drop))
}

/// Containers of one image may share both their host's name and their process id.
fn new_name() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or("worker".into());
    format!("{:.64}-{:06x}", host.trim(), fastrand::u32(..1 << 24))
}

struct Attempts {
    worker: Arc<Worker>,
    running: JoinSet<(String, Result<()>)>,
    /// Those that have been started. One leaves only between requests, so that no list of claims can start it again.
    ids: HashSet<String>,
    error: Option<anyhow::Error>,
}

impl Attempts {
    /// Returns only for an error that trying again would not mend.
    async fn keep_claiming(&mut self) -> Result<()> {
        // At first, and after any failure, it may hold tasks that it has not heard of.
        let (mut may_hold_more, mut last_cause) = (true, None);
        loop {
            while let Some(ended) = self.running.try_join_next() {
                self.ended(ended?);
            }
            let client = &self.worker.client;
            match if may_hold_more { client.held().await } else { client.claim().await } {
                Ok(calls) => {
                    calls.into_iter().for_each(|call| self.start(call));
                    (may_hold_more, last_cause) = (false, None);
                }
                Err(Failure::Refused { status, detail, .. }) if status != 404 => anyhow::bail!(detail),
                Err(failure) => {
                    let cause = failure.to_string();
                    if last_cause.replace(cause.clone()).is_none_or(|last| last != cause) {
                        eprintln!("hooke: {cause}; trying again");
                    }
                    may_hold_more = true;
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    fn start(&mut self, call: Call) {
        if self.ids.insert(call.attempt_id.clone()) {
            let worker = self.worker.clone();
            self.running.spawn(async move { (call.attempt_id.clone(), worker.attempt(&call).await) });
        }
    }

    fn ended(&mut self, (id, result): (String, Result<()>)) {
        self.ids.remove(&id);
        self.error = self.error.take().or(result.err());
    }

    /// Gives back what the last claim may have taken as it was cut off, and waits for the programs that run.
    async fn finish(mut self) -> Result<()> {
        let Worker { client, abort, .. } = &*self.worker;
        let release_unheard = async {
            for call in
                client.held().await.unwrap_or_default().iter().filter(|call| !self.ids.contains(&call.attempt_id))
            {
                client.call_back(call, "release", String::new()).await.ok();
            }
        };
        abort.run_until_cancelled(release_unheard).await;
        while let Some(ended) = self.running.join_next().await {
            self.ended(ended?);
        }
        self.error.map_or(Ok(()), Err)
    }
}
