//! Keeps the score of a run.

use rustc_hash::FxHashMap;

use super::Policy;
use super::arrivals::Arrival;
use super::outcome::*;
use super::scenario::Scenario;
use crate::ticket::{FailureCode, Status, Ticket};
use crate::value::{Span, TicketId, Time};

/// Times count from the start of the run.
pub struct Judge<'a> {
    arrivals: &'a [Arrival],
    start: Time,
    live: FxHashMap<TicketId, Unfinished>,
    value_on_time: f64,
    lateness: Vec<Span>,
    workflows: Vec<Tally>,
    tenants: Vec<Tally>,
    timeline: Vec<Tally>,
    warnings: Warnings,
    failed: u64,
    first_failure: Option<String>,
    pub missed: u64,
    pub ended: Span,
}

#[derive(Clone, Copy)]
struct Unfinished {
    /// Its place among the arrivals.
    arrival: usize,
    /// When it was first at risk.
    flagged_at: Option<Span>,
    chance_at_creation: Option<f64>,
    chance_at_half_time: Option<f64>,
}

impl<'a> Judge<'a> {
    pub fn new(scenario: &Scenario, arrivals: &'a [Arrival]) -> Self {
        let mut judge = Self {
            arrivals,
            start: scenario.start,
            live: FxHashMap::default(),
            value_on_time: 0.0,
            lateness: Vec::new(),
            workflows: vec![Tally::default(); scenario.workflows.len()],
            tenants: vec![Tally::default(); scenario.tenants.len()],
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

    pub fn admit(&mut self, ticket: &Ticket, arrival: usize) {
        let chance_at_creation = ticket.header().forecast.as_ref().and_then(|forecast| forecast.chance);
        let unfinished = Unfinished { arrival, flagged_at: None, chance_at_creation, chance_at_half_time: None };
        self.live.insert(ticket.id(), unfinished);
    }

    pub fn note_half_time(&mut self, ticket: TicketId, chance: Option<f64>) {
        self.live.entry(ticket).and_modify(|unfinished| unfinished.chance_at_half_time = chance);
    }

    /// None once the ticket has finished.
    pub fn arrival_of(&self, ticket: TicketId) -> Option<&'a Arrival> {
        Some(&self.arrivals[self.live.get(&ticket)?.arrival])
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
        let header = ticket.header();
        let is_at_risk = header.forecast.as_ref().is_some_and(|forecast| forecast.at_risk);
        if !is_at_risk && !header.status.is_finished() {
            return;
        }
        let Some(unfinished) = self.live.get_mut(&ticket.id()) else { return };
        unfinished.flagged_at = unfinished.flagged_at.or(is_at_risk.then_some(now));
        if !header.status.is_finished() {
            return;
        }
        let Unfinished { arrival, flagged_at: flagged, chance_at_creation, chance_at_half_time } = *unfinished;
        let arrival = &self.arrivals[arrival];
        self.live.remove(&ticket.id());
        self.ended = now;
        let failure = header.error.as_ref().filter(|failure| failure.code != FailureCode::DeadlineMissed);
        if let Some(failure) = failure.filter(|_| header.status == Status::Failed) {
            self.fail(|| format!("{}: {}", header.workflow, failure.message));
        }
        let deadline = arrival.deadline(ticket, self.start, now);
        let is_in_time = deadline.is_none_or(|deadline| now <= deadline);
        let is_on_time = header.status == Status::Completed && is_in_time;
        let is_late = !is_on_time && (!is_in_time || failure.is_none());
        let half_way = arrival.reaches(0.5, self.start).unwrap_or(arrival.at);
        self.count(arrival, |tally| tally.on_time += u64::from(is_on_time));
        self.missed += u64::from(!is_on_time);
        self.warnings.flagged += u64::from(flagged.is_some());
        self.warnings.flagged_but_on_time += u64::from(flagged.is_some() && is_on_time);
        self.warnings.late += u64::from(is_late);
        let is_flagged_by_half = flagged.is_some_and(|at| at <= half_way);
        self.warnings.flagged_by_half += u64::from(is_flagged_by_half);
        self.warnings.late_flagged_by_half += u64::from(is_late && is_flagged_by_half);
        if is_on_time {
            self.value_on_time += arrival.value.get();
        } else if header.status == Status::Completed {
            self.lateness.extend(deadline.map(|deadline| now - deadline));
        }
        let Warnings { chance_at_creation: first, chance_at_half_time: second, .. } = &mut self.warnings;
        for (tenths, chance) in [(first, chance_at_creation), (second, chance_at_half_time)] {
            let Some(chance) = chance.filter(|_| arrival.allowed.is_some()) else { continue };
            let tenth = &mut tenths[((chance * 10.0 + 1e-9) as usize).min(9)];
            tenth.tally.tickets += 1;
            tenth.tally.on_time += u64::from(is_on_time);
            tenth.expected += chance;
        }
    }

    fn count(&mut self, arrival: &Arrival, add: impl Fn(&mut Tally)) {
        let (first, last) = (self.arrivals[0].at, self.arrivals[self.arrivals.len() - 1].at);
        let part = (arrival.at - first).secs_f64() / (last - first).secs_f64().max(1e-6);
        add(&mut self.timeline[((part * TIMELINE_STEPS as f64) as usize).min(TIMELINE_STEPS - 1)]);
        add(&mut self.workflows[arrival.workflow]);
        arrival.tenant.inspect(|&(index, _)| add(&mut self.tenants[index as usize]));
    }

    pub fn outcome(mut self, scenario: &Scenario, policy: Policy, usage: Usage) -> Outcome {
        let on_time = self.workflows.iter().map(|tally| tally.on_time).sum();
        let total = Tally { tickets: self.arrivals.len() as u64, on_time };
        let names = scenario.workflows.iter().map(|modelled| modelled.workflow.name.clone());
        let workflows = names.zip(self.workflows).map(|(name, tally)| NamedTally { name, tally });
        let tenants =
            scenario.tenants.iter().cloned().zip(self.tenants).map(|(name, tally)| NamedTally { name, tally });
        self.lateness.sort_unstable();
        let late_by = |share: f64| self.lateness[(share * self.lateness.len() as f64) as usize].millis();
        Outcome {
            policy,
            total,
            on_time_share: total.share().unwrap_or_default(),
            value_on_time_share: self.value_on_time / self.arrivals.iter().map(|one| one.value.get()).sum::<f64>(),
            lateness: (!self.lateness.is_empty()).then(|| Lateness { median_ms: late_by(0.5), p99_ms: late_by(0.99) }),
            tasks: usage.tasks,
            failed: self.failed,
            first_failure: self.first_failure,
            mean_budget: usage.mean_budget,
            utilisation: usage.utilisation,
            ended_after_ms: (self.ended - self.arrivals[0].at).micros() as f64 / 1e3,
            forecast: self.warnings,
            workflows: workflows.filter(|workflow| workflow.tally.tickets > 0).collect(),
            tenants: tenants.collect(),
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
