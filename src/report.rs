//! The figures that reports add up.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::value::Span;

/// Where one task's time went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[i64; 4]", into = "[i64; 4]")]
pub struct TimeSpent {
    /// One for each pass, or for each item of each pass.
    pub runs: i64,
    /// Ready, and not yet taken by an engine or a worker.
    pub queued: Span,
    /// With an engine or a worker.
    pub working: Span,
    /// For a signal, a sleep or a child, or between attempts.
    pub waiting: Span,
}

impl TimeSpent {
    pub fn total(self) -> Span {
        self.queued + self.working + self.waiting
    }
}

impl AddAssign for TimeSpent {
    fn add_assign(&mut self, other: Self) {
        self.runs = self.runs.saturating_add(other.runs);
        self.queued = self.queued + other.queued;
        self.working = self.working + other.working;
        self.waiting = self.waiting + other.waiting;
    }
}

impl From<[i64; 4]> for TimeSpent {
    fn from([runs, times @ ..]: [i64; 4]) -> Self {
        let [queued, working, waiting] = times.map(Span::from_micros);
        Self { runs, queued, working, waiting }
    }
}

impl From<TimeSpent> for [i64; 4] {
    fn from(TimeSpent { runs, queued, working, waiting }: TimeSpent) -> Self {
        [runs, queued.micros(), working.micros(), waiting.micros()]
    }
}

/// How some finished tickets ended.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    pub on_time: u64,
    pub late: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// What the clocks of the completed ones showed at the end.
    pub used: Durations,
}

/// Durations to take percentiles of. They are exact until they are thinned out.
#[derive(Clone, Debug, Default)]
pub struct Durations {
    kept: Vec<Span>,
    added: u64,
    /// Each one that is kept stands for two to this power.
    halvings: u32,
}

impl Durations {
    pub fn add(&mut self, duration: Span) {
        self.added += 1;
        if self.added.trailing_zeros() >= self.halvings {
            self.kept.push(duration);
        }
    }

    pub fn kept(&self) -> usize {
        self.kept.len()
    }

    /// Keeps every second one, of those so far and of those to come.
    pub fn thin_out(&mut self) {
        self.kept.sort_unstable();
        self.kept = self.kept.iter().copied().step_by(2).collect();
        self.halvings += 1;
    }

    /// The least one that so many in a hundred do not exceed.
    pub fn percentile(&mut self, percent: usize) -> Option<Span> {
        let rank = (self.kept.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(*self.kept.select_nth_unstable(rank).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_exact_and_stay_close_when_thinned_out() {
        let mut millis: Vec<_> = (1..=20_000).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut millis);
        let (mut exact, mut thinned) = (Durations::default(), Durations::default());
        assert_eq!(exact.percentile(50), None);
        for duration in millis.into_iter().map(Span::from_millis) {
            exact.add(duration);
            thinned.add(duration);
            if thinned.kept() > 6_000 {
                thinned.thin_out();
            }
        }
        for (percent, expected) in [(50, 10_000), (95, 19_000)] {
            assert_eq!(exact.percentile(percent), Some(Span::from_millis(expected)));
            assert!((thinned.percentile(percent).unwrap().millis() - expected).abs() < 200);
        }
    }
}
