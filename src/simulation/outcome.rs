//! What came of one run.

use serde::Serialize;

use super::Policy;
use crate::value::Name;

/// How many stretches of the arrivals the timeline has.
pub const TIMELINE_STEPS: usize = 40;

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub policy: Policy,
    #[serde(flatten)]
    pub total: Tally,
    /// The share of tickets that completed by their deadline.
    pub on_time_share: f64,
    /// The same, with each ticket weighted by its value.
    pub value_on_time_share: f64,
    /// Of the tickets that completed late. None if none did.
    pub lateness: Option<Lateness>,
    pub tasks: u64,
    /// Tickets that failed for another reason than their deadline, and the first such reason.
    pub failed: u64,
    pub first_failure: Option<String>,
    /// As a share of `duration.max`. None if no task declares one.
    pub mean_budget: Option<f64>,
    /// The share of all slot time that was used, until the last ticket ended.
    pub utilisation: f64,
    pub ended_after_ms: f64,
    pub forecast: Warnings,
    pub workflows: Vec<NamedTally>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tenants: Vec<NamedTally>,
    pub pools: Vec<PoolOutcome>,
    /// By time of arrival, in equal steps.
    pub timeline: Vec<Tally>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub tickets: u64,
    pub on_time: u64,
}

impl Tally {
    pub fn share(self) -> Option<f64> {
        ratio(self.on_time as f64, self.tickets as f64)
    }
}

/// How long after their deadlines tickets completed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Lateness {
    pub median_ms: i64,
    pub p99_ms: i64,
}

/// The tickets whose `chance` was in one tenth of its range.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tenth {
    #[serde(flatten)]
    pub tally: Tally,
    /// The sum of their chances, which is how many were expected to be on time.
    pub expected: f64,
}

/// How well forecasts foretold lateness.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Warnings {
    /// Tickets that were at risk at any time, and those of them that were on time after all.
    pub flagged: u64,
    pub flagged_but_on_time: u64,
    /// Tickets that ended late, and those of them that were flagged by half their time.
    pub late: u64,
    pub late_flagged_by_half: u64,
    /// All that were flagged by half their time.
    pub flagged_by_half: u64,
    pub chance_at_creation: [Tenth; 10],
    /// Of the tickets that were unfinished then.
    pub chance_at_half_time: [Tenth; 10],
}

#[derive(Clone, Debug, Serialize)]
pub struct NamedTally {
    pub name: Name,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Serialize)]
pub struct PoolOutcome {
    pub name: Name,
    pub utilisation: f64,
    /// The most attempts that were open at once.
    pub peak: u32,
}

pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}
