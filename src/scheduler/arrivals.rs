//! The rate at which work arrives, counted at the pace that its deadlines require.

use crate::value::{Span, Time};

/// How far the recent rate may fall below the paced one before it is believed. Less would let noise through.
const NOISE: f64 = 1.5;

/// Each run is spread over the time that it is allowed, so a steady stream counts in full
/// whatever its deadlines, and a bulk that is due in an hour hardly at all.
#[derive(Debug, Default)]
pub struct Arrivals {
    /// One per power of two of the time allowed.
    streams: Vec<Stream>,
}

#[derive(Debug)]
struct Stream {
    seconds_allowed: f64,
    /// Runs a second, averaged over the time allowed.
    paced: f64,
    /// The same over a shorter time, to notice quickly that a stream has dried up.
    recent: f64,
    recent_seconds: f64,
    at: Time,
}

impl Stream {
    fn age(&mut self, now: Time) {
        let elapsed = (now - self.at).secs_f64();
        if elapsed > 0.0 {
            self.paced *= (-elapsed / self.seconds_allowed).exp();
            self.recent *= (-elapsed / self.recent_seconds).exp();
            self.at = now;
        }
    }

    fn rate(&self) -> f64 {
        self.paced.min(NOISE * self.recent)
    }
}

impl Arrivals {
    pub fn add(&mut self, runs: u32, allowed: Span, hold: Span, now: Time) {
        // Over less than a few tasks' time, a rate is only noise.
        let micros = allowed.max(hold.times(8.0)).times(0.7).micros().max(1_000).unsigned_abs();
        let seconds_allowed = micros.next_power_of_two() as f64 / 1e6;
        let index = self.streams.iter().position(|stream| stream.seconds_allowed == seconds_allowed);
        let index = index.unwrap_or_else(|| {
            self.streams.push(Stream { seconds_allowed, paced: 0.0, recent: 0.0, recent_seconds: 1.0, at: now });
            self.streams.len() - 1
        });
        let stream = &mut self.streams[index];
        stream.age(now);
        stream.recent_seconds = (32.0 * hold.secs_f64()).clamp(seconds_allowed / 16.0, seconds_allowed);
        stream.paced += f64::from(runs) / seconds_allowed;
        stream.recent += f64::from(runs) / stream.recent_seconds;
    }

    /// Brings the rates up to date, and forgets the streams that have all but ended.
    pub fn age(&mut self, now: Time) {
        self.streams.iter_mut().for_each(|stream| stream.age(now));
        self.streams.retain(|stream| stream.recent * stream.recent_seconds > 0.05);
    }

    /// Runs a second, by the seconds that they are allowed.
    pub fn rates(&self) -> impl Iterator<Item = (f64, f64)> {
        self.streams.iter().map(|stream| (stream.seconds_allowed, stream.rate()))
    }

    pub fn have_ended(&self) -> bool {
        self.streams.is_empty()
    }
}
