//! Keeps the score of a run.

use rustc_hash::FxHashMap;

use super::Policy;
use super::arrivals::Arrival;
use super::outcome::{Outcome, PoolOutcome, TIMELINE_STEPS, Tally, Warnings, WorkflowOutcome};
use super::scenario::Scenario;
use crate::ticket::{FailureCode, Status, Ticket};
use crate::value::{Span, TicketId};

/// Times count from the start of the run.
pub struct Judge<'a> {
    arrivals: &'a [Arrival],
    /// Each unfinished ticket's place among the arrivals, and when it was first at risk.
    live: FxHashMap<TicketId, (usize, Option<Span>)>,
    workflows: Vec<Tally>,
    timeline: Vec<Tally>,
    warnings: Warnings,
    failed: u64,
    first_failure: Option<String>,
    pub missed: u64,
    pub ended: Span,
}

impl<'a> Judge<'a> {
    pub fn new(scenario: &Scenario, arrivals: &'a [Arrival]) -> Self {
        let mut judge = Self {
            arrivals,
            live: FxHashMap::default(),
            workflows: vec![Tally::default(); scenario.workflows.len()],
            timeline: vec![Tally::default(); TIMELINE_STEPS],
            warnings: Warnings::default(),
            failed: 0,
            first_failure: None,
            missed: 0,
            ended: Span::ZERO,
        };
        arrivals.iter().for_each(|arrival| judge.count(arrival, |tally| tally.tickets += 1));
        judge
    }

    pub fn admit(&mut self, ticket: TicketId, arrival: usize) {
        self.live.insert(ticket, (arrival, None));
    }

    pub fn is_live(&self, ticket: TicketId) -> bool {
        self.live.contains_key(&ticket)
    }

    pub fn unfinished(&self) -> usize {
        self.live.len()
    }

    pub fn fail(&mut self, cause: impl FnOnce() -> String) {
        self.failed += 1;
        self.first_failure.get_or_insert_with(cause);
    }

    /// Takes in a ticket as it was committed. Child tickets are judged only through their parents.
    pub fn see(&mut self, ticket: &Ticket, now: Span) {
        let head = ticket.header();
        let is_at_risk = head.forecast.is_some_and(|forecast| forecast.at_risk);
        if !is_at_risk && !head.status.is_finished() {
            return;
        }
        let Some((index, flagged)) = self.live.get_mut(&ticket.id()) else { return };
        *flagged = flagged.or(is_at_risk.then_some(now));
        if !head.status.is_finished() {
            return;
        }
        let (arrival, flagged) = (&self.arrivals[*index], *flagged);
        self.live.remove(&ticket.id());
        self.ended = now;
        let failure = head.error.as_ref().filter(|failure| failure.code != FailureCode::DeadlineMissed);
        if let Some(failure) = failure.filter(|_| head.status == Status::Failed) {
            self.fail(|| format!("{}: {}", head.workflow, failure.message));
        }
        let is_in_time = arrival.allowed.is_none_or(|allowed| now <= arrival.at + allowed);
        let is_on_time = head.status == Status::Completed && is_in_time;
        let is_late = !is_on_time && (!is_in_time || failure.is_none());
        let half_way = arrival.at + arrival.allowed.unwrap_or_default().times(0.5);
        self.count(arrival, |tally| tally.on_time += u64::from(is_on_time));
        self.missed += u64::from(!is_on_time);
        self.warnings.flagged += u64::from(flagged.is_some());
        self.warnings.flagged_but_on_time += u64::from(flagged.is_some() && is_on_time);
        self.warnings.late += u64::from(is_late);
        self.warnings.late_flagged_by_half += u64::from(is_late && flagged.is_some_and(|at| at <= half_way));
    }

    fn count(&mut self, arrival: &Arrival, add: impl Fn(&mut Tally)) {
        let (first, last) = (self.arrivals[0].at, self.arrivals[self.arrivals.len() - 1].at);
        let part = (arrival.at - first).secs_f64() / (last - first).secs_f64().max(1e-6);
        add(&mut self.timeline[((part * TIMELINE_STEPS as f64) as usize).min(TIMELINE_STEPS - 1)]);
        add(&mut self.workflows[arrival.workflow]);
    }

    pub fn outcome(self, scenario: &Scenario, policy: Policy, usage: Usage) -> Outcome {
        let on_time = self.workflows.iter().map(|tally| tally.on_time).sum();
        let total = Tally { tickets: self.arrivals.len() as u64, on_time };
        let names = scenario.workflows.iter().map(|modelled| modelled.workflow.name.clone());
        let workflows = names.zip(self.workflows).map(|(name, tally)| WorkflowOutcome { name, tally });
        Outcome {
            policy,
            total,
            on_time_share: total.share().unwrap_or_default(),
            tasks: usage.tasks,
            failed: self.failed,
            first_failure: self.first_failure,
            mean_budget: usage.mean_budget,
            utilisation: usage.utilisation,
            ended_after_ms: (self.ended - self.arrivals[0].at).micros() as f64 / 1e3,
            forecast: self.warnings,
            workflows: workflows.filter(|workflow| workflow.tally.tickets > 0).collect(),
            pools: usage.pools,
            timeline: self.timeline,
        }
    }
}

/// What the engines did.
pub struct Usage {
    pub tasks: u64,
    pub mean_budget: Option<f64>,
    pub utilisation: f64,
    pub pools: Vec<PoolOutcome>,
}
