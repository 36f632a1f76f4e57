//! The rate at which work arrives, counted at the pace that its deadlines require.

use super::estimate::Estimate;
use super::tuning::*;
use crate::calendar::Calendar;
use crate::value::Time;

/// Each run is spread over the time that it is allowed, so a steady stream counts in full
/// whatever its deadlines, and a bulk that is due in an hour hardly at all. Only open hours count.
///
/// What arrives outside them is a bulk at opening time, and is counted apart. No slot has to be kept free for it, since
/// all of it is in the queue before the day's work begins.
#[derive(Debug, Default)]
pub struct Arrivals {
    /// One per power of two of the time allowed, and of the value.
    streams: Vec<Stream>,
}

#[derive(Debug)]
struct Stream {
    /// That of its first run.
    value: f64,
    seconds_allowed: f64,
    is_overnight: bool,
    /// Runs a second, averaged over the time allowed.
    paced: f64,
    /// The same over a shorter time, to notice quickly that a stream has dried up.
    recent: f64,
    recent_seconds: f64,
    at: Time,
}

impl Stream {
    fn age(&mut self, calendar: &Calendar, now: Time) {
        let elapsed = calendar.between(self.at, now).secs_f64();
        if elapsed > 0.0 {
            self.paced *= (-elapsed / self.seconds_allowed).exp();
            self.recent *= (-elapsed / self.recent_seconds).exp();
            self.at = now;
        }
    }

    fn rate(&self) -> f64 {
        // The recent rate is noisy, and is believed only when it is clearly less.
        self.paced.min(1.5 * self.recent)
    }
}

impl Arrivals {
    pub fn add(&mut self, runs: u32, allowed: f64, value: f64, service: Estimate, calendar: &Calendar, now: Time) {
        // Budgets that can shrink have to follow a peak at once. Where none can, a steady figure is worth more.
        let (service_time, tasks) =
            (service.full, if service.least < service.full { FEW_TASKS / 2.0 } else { MIN_MEMORY });
        let seconds_allowed = (SLACK_USED * allowed.max(tasks * service_time)).max(1e-3).log2().ceil().exp2();
        let is_overnight = !calendar.is_open(now);
        let is_alike = |stream: &Stream| {
            (stream.seconds_allowed, stream.is_overnight) == (seconds_allowed, is_overnight)
                && (0.7..1.4).contains(&(value / stream.value))
        };
        let index = self.streams.iter().position(is_alike);
        let index = index.unwrap_or_else(|| {
            self.streams.push(Stream {
                value,
                seconds_allowed,
                is_overnight,
                paced: 0.0,
                recent: 0.0,
                recent_seconds: 1.0,
                at: now,
            });
            self.streams.len() - 1
        });
        let stream = &mut self.streams[index];
        stream.age(calendar, now);
        stream.recent_seconds = (MIN_MEMORY * service_time).clamp(seconds_allowed / FEW_TASKS, seconds_allowed);
        stream.paced += f64::from(runs) / seconds_allowed;
        stream.recent += f64::from(runs) / stream.recent_seconds;
    }

    /// Brings the rates up to date, and forgets the streams that have all but ended, or all of them.
    pub fn age(&mut self, forget_all: bool, calendar: &Calendar, now: Time) {
        self.streams.iter_mut().for_each(|stream| stream.age(calendar, now));
        self.streams.retain(|stream| !forget_all && stream.recent * stream.recent_seconds > PRECISION);
    }

    /// Runs a second, by their value, counting those that arrive overnight at this weight.
    pub fn rates(&self, overnight: f64) -> impl Iterator<Item = (f64, f64)> {
        self.streams
            .iter()
            .map(move |stream| (stream.value, stream.rate() * if stream.is_overnight { overnight } else { 1.0 }))
    }

    pub fn have_ended(&self) -> bool {
        self.streams.is_empty()
    }
}
