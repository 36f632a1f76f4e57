//! Counts what this replica commits and calls. Handles are kept by name, so that counting allocates nothing.

use std::sync::Arc;
use std::time::Duration;

use metrics::{Counter, Histogram, counter, histogram};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::round::Write;
use crate::ticket::{Dispatch, HistoryKind, Reply, Status};
use crate::value::{Name, Time};

/// The workflows, and the pools, that get series of their own. The rest share those of `(other)`.
pub const MAX_LABELS: usize = 250;

pub(super) struct Meters {
    workflows: Labelled<WorkflowMeters>,
    pools: Labelled<PoolMeters>,
    pub commit: Histogram,
    pub quarantined: Counter,
}

struct Labelled<T>(Mutex<FxHashMap<Name, Arc<T>>>);

struct WorkflowMeters {
    created: Counter,
    at_risk: Counter,
    late: Counter,
    /// Completed, failed and cancelled; each on time and late.
    finished: [[Counter; 2]; 3],
    duration: Histogram,
}

pub(super) struct PoolMeters {
    wait: Histogram,
    /// In the order of [`RESULTS`].
    calls: [Counter; RESULTS.len()],
    call_duration: Histogram,
    pub claimed: Counter,
}

const RESULTS: [&str; 7] = ["succeeded", "accepted", "busy", "unreachable", "timed_out", "failed", "rejected"];

fn result_index(reply: &Reply) -> usize {
    match reply {
        Reply::Succeeded(_) => 0,
        Reply::Accepted => 1,
        Reply::Busy { .. } => 2,
        Reply::Unreachable { .. } => 3,
        Reply::TimedOut => 4,
        Reply::Failed { .. } => 5,
        Reply::Rejected { .. } | Reply::Unusable { .. } => 6,
    }
}

pub(super) fn result_name(reply: &Reply) -> &'static str {
    RESULTS[result_index(reply)]
}

impl Meters {
    pub fn new() -> Self {
        let commit = histogram!(description: "The time that a round takes to commit.", "hooke_commit_seconds");
        let quarantined = counter!(description: "Tickets that were set aside.", "hooke_tickets_quarantined_total");
        Self { workflows: Labelled(Mutex::default()), pools: Labelled(Mutex::default()), commit, quarantined }
    }

    pub fn written(&self, Write { ticket, delta, .. }: &Write) {
        let header = ticket.header();
        let meters = std::cell::LazyCell::new(|| self.workflows.get(&header.workflow, WorkflowMeters::new));
        let finished = |status: usize, at: Time| {
            meters.finished[status][usize::from(header.late)].increment(1);
            meters.duration.record((at - header.created_at).to_std());
        };
        for entry in &delta.history {
            match entry.kind {
                HistoryKind::Created => meters.created.increment(1),
                HistoryKind::AtRisk => meters.at_risk.increment(1),
                HistoryKind::Late => meters.late.increment(1),
                HistoryKind::Completed => finished(0, entry.at.0),
                HistoryKind::Failed => finished(1, entry.at.0),
                HistoryKind::Cancelled => finished(2, entry.at.0),
                _ => {}
            }
        }
    }

    /// Returns the meters on which to count the call's end.
    pub fn dispatched(&self, dispatch: &Dispatch) -> Arc<PoolMeters> {
        let meters = self.pools.get(&dispatch.pool, PoolMeters::new);
        if let Some(waited) = dispatch.waited {
            meters.wait.record(waited.to_std());
        }
        meters
    }
}

impl<T> Labelled<T> {
    fn get(&self, name: &Name, new: fn(Name) -> T) -> Arc<T> {
        let mut known = self.0.lock();
        if let Some(meters) = known.get(name) {
            return meters.clone();
        }
        let label = if known.len() < MAX_LABELS { name.clone() } else { "(other)".into() };
        known.entry(label.clone()).or_insert_with(|| new(label).into()).clone()
    }
}

impl WorkflowMeters {
    fn new(workflow: Name) -> Self {
        let label = [("workflow", workflow.to_string())];
        let finished = |status: Status| {
            ["false", "true"].map(|late| {
                counter!(
                    description: "Tickets that finished. One that is retried finishes again.",
                    "hooke_tickets_finished_total",
                    "workflow" => workflow.to_string(), "status" => status.as_str(), "late" => late
                )
            })
        };
        Self {
            created: counter!(description: "Tickets that were made.", "hooke_tickets_created_total", &label),
            at_risk: counter!(description: "Tickets that came to be at risk.", "hooke_tickets_at_risk_total", &label),
            late: counter!(description: "Tickets that passed their deadline.", "hooke_tickets_late_total", &label),
            finished: [Status::Completed, Status::Failed, Status::Cancelled].map(finished),
            duration: histogram!(description: "From a ticket's creation to its finish.", "hooke_ticket_seconds", &label),
        }
    }
}

impl PoolMeters {
    fn new(pool: Name) -> Self {
        let label = [("pool", pool.to_string())];
        let calls = |result| counter!(description: "Calls to engines.", "hooke_attempts_total", "pool" => pool.to_string(), "result" => result);
        Self {
            wait: histogram!(description: "From ready to the first attempt.", "hooke_queue_wait_seconds", &label),
            calls: RESULTS.map(calls),
            claimed: counter!(description: "Attempts that workers have claimed.", "hooke_claimed_total", &label),
            call_duration: histogram!(description: "From a call to its answer.", "hooke_attempt_seconds", &label),
        }
    }

    pub fn called(&self, reply: &Reply, took: Duration) {
        self.calls[result_index(reply)].increment(1);
        self.call_duration.record(took);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_bounded() {
        let labelled = Labelled(Mutex::default());
        let label_of = |n: usize| labelled.get(&n.to_string().into(), |label| label).to_string();
        let labels: Vec<_> = (0..MAX_LABELS + 10).map(label_of).collect();
        assert_eq!(labels[MAX_LABELS..], ["(other)"; 10]);
        assert_eq!((label_of(7), labelled.0.lock().len()), ("7".into(), MAX_LABELS + 1));
    }
}
