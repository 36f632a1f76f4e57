//! Fills the free slots.

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{Decider, Decision, Postponed};
use crate::round::{StateMachine, catch_panic};
use crate::ticket::{Assignment, ClaimId, ClaimTerms, Quota, Refusal, StartOutcome, Work};
use crate::value::TicketId;
use crate::workflow::Version;

/// The scheduler shares so many between the pools, and is then asked again.
const ASSIGNMENTS_AT_A_TIME: usize = 64;
/// Roughly what a dispatch adds to a commit and takes to send, without its input.
const DISPATCH_BYTES: usize = 2_000;

impl<T> Decider<'_, T> {
    pub(super) fn assign(&mut self) {
        self.slice.restart();
        let mut owed_a_full_quota = self.machine.costly_engines.pop_front();
        // Tickets that ran out of quota while making an input. Their pools wait for them, so that they keep their turn.
        let mut interrupted = FxHashSet::default();
        loop {
            let StateMachine { cache, scheduler, .. } = &mut *self.machine;
            let can_start = |id| cache.get(id).is_some() && !interrupted.contains(&id);
            let assigned = scheduler.assign(self.now, ASSIGNMENTS_AT_A_TIME, &can_start);
            let touched_before = self.machine.in_flight.touched.len();
            let mut slots_taken = 0;
            for assignment in &assigned.assignments {
                let is_owed = owed_a_full_quota.take_if(|engine| *engine == assignment.engine).is_some();
                self.quota = if is_owed { Quota::FULL } else { self.slice.quota() };
                // An earlier assignment may have failed the ticket, and so have taken its other steps out of the queue.
                let has_changed = self.machine.in_flight.touched[touched_before..].contains(&assignment.ticket);
                let has_filled_up = assignment.claim.is_some_and(|claim| !self.machine.claims.is_taking(claim.id));
                let is_known_to_wait = has_filled_up || interrupted.contains(&assignment.ticket);
                match catch_panic(|| if is_known_to_wait { None } else { self.start(assignment) }) {
                    Ok(Some(StartOutcome::Attempt)) => {
                        slots_taken += 1;
                        continue;
                    }
                    Ok(Some(StartOutcome::Interrupted)) => {
                        interrupted.insert(assignment.ticket);
                        if !self.machine.costly_engines.contains(&assignment.engine) {
                            self.machine.costly_engines.push_back(assignment.engine.clone());
                        }
                    }
                    Ok(Some(StartOutcome::NotQueued)) if !has_changed => {
                        self.poison(assignment.ticket, "its stored work does not match its state".into());
                    }
                    Ok(Some(StartOutcome::NotQueued | StartOutcome::LeftQueue) | None) => {}
                    Err(cause) => self.poison(assignment.ticket, cause),
                }
                self.machine.scheduler.decline(assignment, self.now);
            }
            let has_more = slots_taken == ASSIGNMENTS_AT_A_TIME || slots_taken < assigned.assignments.len();
            self.machine.blocking_tickets = assigned.wanted;
            self.machine.more_to_assign = has_more || !interrupted.is_empty();
            if !has_more || self.slice.is_over() {
                return;
            }
        }
    }

    /// Gives a claim the task that it has asked for, out of turn.
    pub(super) fn pick(&mut self, id: ClaimId, ticket: TicketId) -> Decision {
        let StateMachine { cache, scheduler, claims, .. } = &mut *self.machine;
        let Some((claim, pick)) = claims.get(id).and_then(|claim| Some((claim, claim.pick.as_ref()?))) else {
            return Ok(Ok(smallvec![]));
        };
        let is_asked_for = |(version, work): &(&Version, &Work)| {
            let dispatched_as = work.step.route(&version.workflow).map(|(name, _)| name);
            pick.task.as_ref().is_none_or(|task| dispatched_as == Some(task))
        };
        let work = cache.get(ticket).into_iter().flat_map(|ticket| ticket.work()).filter(is_asked_for);
        let why = match scheduler.pick(&claim.by, ClaimTerms { id, lease: claim.lease }, ticket, work, self.now) {
            Ok(assignment) => match self.start(&assignment) {
                Some(StartOutcome::Attempt) => return Ok(Ok(smallvec![])),
                Some(StartOutcome::Interrupted) => return Err(Postponed),
                _ => "it waits for its `limit`, or its input could not be made",
            },
            Err(why) => why,
        };
        // The ticket has to be read, and the commit has to confirm that it was not stale.
        drop(self.run_transition(ticket, |_, _| ())?);
        Ok(Err(Refusal::not_claimable(why)))
    }

    /// None if the ticket has been poisoned since it was assigned.
    fn start(&mut self, assignment: &Assignment) -> Option<StartOutcome> {
        let mut started = None;
        let mut input_bytes = 0;
        let _ = self.run_transition(assignment.ticket, |ticket, cx| {
            started = Some(ticket.start_attempt(assignment, cx));
            input_bytes = ticket.last_input_bytes();
        });
        self.slice.charge(DISPATCH_BYTES + input_bytes);
        if let Some(claim) = assignment.claim.filter(|_| started == Some(StartOutcome::Attempt)) {
            self.machine.claims.charge(claim.id, input_bytes, &mut self.machine.scheduler, self.now);
        }
        started
    }
}
