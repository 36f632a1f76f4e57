//! What the last rebalance of a pool found. Forecasts go by it, on every replica.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::shares::{CROWD, share_name};
use crate::value::{Name, TicketId, Time};

/// How many points of a curve, and how many workflows' reservations, other replicas are told.
const REPORTED_POINTS: usize = 16;
const REPORTED_WORKFLOWS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The waits of the tickets that are kept, with the shortest budgets.
    pub kept: WaitCurve,
    /// Those of the shed ones, once the kept have been served.
    pub shed: WaitCurve,
    /// The seconds that it takes to serve all that waits, late work included.
    pub drain_time: f64,
    /// How many times longer all these are with the current budgets.
    pub slowdown: f64,
    /// What keeps arriving, as shares of the slots with the shortest budgets, by the [`grade`] of its worth.
    pub inflow: BTreeMap<i32, f64>,
    pub is_shedding: bool,
    /// The healthy slots that it is for.
    pub slots: f64,
    /// The part of each party's demand of each workflow for which slots are reserved.
    pub reserved: BTreeMap<Name, f64>,
    /// What has passed since has been waited. Reports leave it out, or none would be like the last.
    #[serde(skip)]
    pub made_at: Option<Time>,
}

/// Worths within an eighth or so of each other get the same grade.
pub fn grade(value: f64, work: f64) -> i32 {
    (8.0 * (value / work.max(1e-6)).ln()).round() as i32
}

impl Plan {
    pub fn load(&self) -> f64 {
        self.inflow.values().sum()
    }

    pub fn reserved_for(&self, workflow: &Name, tenant: Option<&Name>) -> f64 {
        let part = |party: Option<&Name>| self.reserved.get(&share_name(workflow, party)).copied();
        part(tenant).or_else(|| tenant.and_then(|_| part(Some(&CROWD)))).unwrap_or_default()
    }

    /// The load that outranks a ticket of this grade, and the load that is its equal.
    pub fn rivals(&self, grade: i32) -> (f64, f64) {
        let above = self.inflow.range(grade + 2..).map(|(_, load)| load).sum();
        (above, self.inflow.range(grade - 1..=grade + 1).map(|(_, load)| load).sum())
    }

    /// Small enough to tell other replicas.
    pub fn abridged(&self) -> Self {
        let reserved =
            self.reserved.iter().take(REPORTED_WORKFLOWS).map(|(name, part)| (name.clone(), *part)).collect();
        Self {
            kept: self.kept.thinned(),
            shed: self.shed.thinned(),
            inflow: self.inflow.clone(),
            reserved,
            made_at: None,
            ..*self
        }
    }
}

/// When a visit has to end, and whose it is.
pub type Turn = (Time, TicketId);

/// The seconds of waiting, by turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitCurve(pub Vec<(Turn, f64)>);

impl WaitCurve {
    pub fn at(&self, turn @ (end, _): Turn) -> f64 {
        let (before, after) = self.0.split_at(self.0.partition_point(|&(at, _)| at <= turn));
        match (before.last(), after.first()) {
            (Some(&((from, _), low)), Some(&((to, _), high))) if to > from => {
                low + (high - low) * (end - from).secs_f64() / (to - from).secs_f64()
            }
            (Some(&(_, wait)), _) => wait,
            (None, _) => 0.0,
        }
    }

    pub fn longest(&self) -> f64 {
        self.0.last().map_or(0.0, |&(_, wait)| wait)
    }

    fn thinned(&self) -> Self {
        let step = self.0.len().div_ceil(REPORTED_POINTS).max(1);
        Self(self.0.iter().step_by(step).chain(self.0.last()).copied().collect())
    }
}
