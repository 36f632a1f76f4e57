//! A closed-loop load generator: each client sends its next request when it has the last answer.

use std::cell::Cell;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::RequestBuilder;

const WARM_UP: Duration = Duration::from_secs(2);
pub const RUN: Duration = Duration::from_secs(5);

/// Sends a request, and returns the body of a successful answer.
pub async fn fetch(request: RequestBuilder) -> Result<String> {
    let answer = request.header("content-type", "application/json").send().await?;
    let (status, body) = (answer.status(), answer.text().await?);
    ensure!(status.is_success(), "{status}: {body:.300}");
    Ok(body)
}

/// Calls per second in each of `windows` spans of time, after a warm-up. `call` is given a serial number.
pub async fn rates(
    clients: usize,
    window: Duration,
    windows: usize,
    call: impl AsyncFn(usize) -> Result<()>,
) -> Result<Vec<f64>> {
    let (start, serial, counts) = (Instant::now() + WARM_UP, Cell::new(0), vec![Cell::new(0); windows]);
    let client = async |_| loop {
        call(serial.replace(serial.get() + 1)).await?;
        let Some(elapsed) = Instant::now().checked_duration_since(start) else { continue };
        match counts.get(elapsed.div_duration_f64(window) as usize) {
            Some(count) => count.update(|count| count + 1),
            None => return anyhow::Ok(()),
        }
    };
    (0..clients).map(client).collect::<FuturesUnordered<_>>().try_collect::<()>().await?;
    Ok(counts.iter().map(|count| f64::from(count.get()) / window.as_secs_f64()).collect())
}

pub async fn rate(clients: usize, call: impl AsyncFn(usize) -> Result<()>) -> Result<f64> {
    Ok(rates(clients, RUN, 1, call).await?[0])
}

/// The times that calls took, sorted.
pub struct Latency(Vec<Duration>);

/// One call at a time, for as long as `goes_on` says when given the time passed.
pub async fn latency_while(
    goes_on: impl Fn(Duration) -> bool,
    call: impl AsyncFn(usize) -> Result<()>,
) -> Result<Latency> {
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.is_empty() || goes_on(start.elapsed()) {
        samples.push(timed(call(samples.len())).await?.1);
    }
    samples.sort_unstable();
    Ok(Latency(samples))
}

pub async fn latency(call: impl AsyncFn(usize) -> Result<()>) -> Result<Latency> {
    latency_while(|elapsed| elapsed < Duration::from_secs(3), call).await
}

pub async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work.await?, start.elapsed()))
}

impl Latency {
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p50 {:.2?}, p99 {:.2?}", self.percentile(50), self.percentile(99))
    }
}

/// Asks until the answer is yes.
pub async fn until(holds: impl AsyncFn() -> bool) -> Result<()> {
    let start = Instant::now();
    while !holds().await {
        ensure!(start.elapsed() < Duration::from_secs(1800), "gave up waiting");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
