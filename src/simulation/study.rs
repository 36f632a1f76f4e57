//! All the runs that answer one scenario.

use serde::Serialize;

use super::arrivals::Arrival;
use super::run::Trial;
use super::sizing::{Sizing, size};
use super::{Outcome, Policy, Scenario};

/// Comparing and sizing take a dozen runs or more. Unless told otherwise, each is of about this many tasks at most.
const STRETCH_TASKS: usize = 50_000;
const STRETCH_TICKETS_AT_LEAST: usize = 200;

/// Is told which run is under way, and what share of it is done.
pub type Progress<'a> = &'a (dyn Fn(&str, f64) + Sync);

#[derive(Clone, Debug, Serialize)]
pub struct Study {
    /// The whole scenario under Hooke.
    pub outcome: Outcome,
    /// The arrivals that `policies` and `sizing` are about.
    pub compared: Stretch,
    pub policies: Vec<Outcome>,
    pub sizing: Sizing,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stretch {
    /// False if it is only the busiest part of the scenario.
    pub is_whole: bool,
    pub from_ms: i64,
    pub until_ms: i64,
}

impl Scenario {
    /// Runs all of it under one policy.
    pub fn run(&self, policy: Policy, progress: Progress) -> Outcome {
        self.trial(&self.arrivals, policy, policy.label(), progress, |trial| trial.run())
    }

    /// Runs it under Hooke, compares the policies and seeks the fewest slots, on two threads.
    /// Unless `in_full`, a long scenario is compared and sized on its busiest stretch.
    pub fn study(&self, in_full: bool, progress: Progress) -> Study {
        let stretch = if in_full { &self.arrivals } else { self.busiest_stretch() };
        let is_whole = stretch.len() == self.arrivals.len();
        let compare =
            || Policy::ALL.map(|policy| self.trial(stretch, policy, policy.label(), progress, |trial| trial.run()));
        let sizing = || self.trial(stretch, Policy::Hooke, "sizing", progress, |trial| size(trial, self.target));
        let (outcome, policies, sizing) = if is_whole {
            let (policies, sizing) = side_by_side(compare, sizing);
            (policies[0].clone(), policies, sizing)
        } else {
            let (outcome, rest) = side_by_side(|| self.run(Policy::Hooke, progress), || (compare(), sizing()));
            (outcome, rest.0, rest.1)
        };
        let (from_ms, until_ms) = (stretch[0].at.millis(), stretch[stretch.len() - 1].at.millis());
        Study { outcome, compared: Stretch { is_whole, from_ms, until_ms }, policies: policies.into(), sizing }
    }

    fn trial<R>(
        &self,
        arrivals: &[Arrival],
        policy: Policy,
        label: &str,
        progress: Progress,
        run: impl for<'a> FnOnce(&Trial<'a>) -> R,
    ) -> R {
        let progress = &|done| progress(label, done);
        run(&Trial { scenario: self, arrivals, policy, slots: &self.pools(), most_missed: u64::MAX, progress })
    }

    /// The run of arrivals that comes in the shortest time.
    fn busiest_stretch(&self) -> &[Arrival] {
        let tasks: usize = self.arrivals.iter().map(|one| self.workflows[one.workflow].workflow.tasks.len()).sum();
        let tickets = (STRETCH_TASKS * self.arrivals.len() / tasks).max(STRETCH_TICKETS_AT_LEAST);
        if 2 * tickets >= self.arrivals.len() {
            return &self.arrivals;
        }
        let busiest = self.arrivals.windows(tickets).min_by_key(|stretch| stretch[tickets - 1].at - stretch[0].at);
        // Tickets that arrive together are not parted: part of a bulk says nothing about all of it.
        busiest.map_or(&self.arrivals, |stretch| {
            let from = self.arrivals.partition_point(|arrival| arrival.at < stretch[0].at);
            &self.arrivals[from..self.arrivals.partition_point(|arrival| arrival.at <= stretch[tickets - 1].at)]
        })
    }
}

fn side_by_side<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
