//! Workers' claims, from the request to its answer.
//!
//! A claim's results are ordinary callbacks, and its free slots are filled like those of an engine, so both commit in
//! one round. It is answered once its results have settled and it has a task, or its wait is over. Nothing of a claim
//! is stored but the attempts that it was given.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::scheduler::{Claimer, NOT_QUEUED, Scheduler};
use crate::ticket::{ClaimId, ClaimTerms, Dispatch, Refusal};
use crate::value::{Name, Span, TicketId, Time};

/// A claim takes no more once its inputs have reached this size.
const ANSWER_BYTES: usize = 4 << 20;
/// How long an answer is put off for a task that is next in line, but whose ticket has yet to be read: if it would
/// be empty otherwise, and if it would only be shorter.
pub const CLAIM_PATIENCE: Span = Span::from_secs(2);
const PATIENCE_FOR_MORE: Span = Span::from_millis(100);
/// How soon such a claim is looked at again, in case the task has gone to another.
const LOOK_AGAIN_AFTER: Span = Span::from_millis(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub by: Claimer,
    pub lease: Option<Span>,
    /// When its wait is over.
    pub until: Time,
    pub pick: Option<Pick>,
}

/// What a claim asks for in particular.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pick {
    pub ticket: TicketId,
    /// If absent, the ticket's most urgent.
    pub task: Option<Name>,
}

#[derive(Debug)]
pub struct ClaimAnswer {
    /// What came of each result, in their order.
    pub results: Vec<Result<(), Refusal>>,
    /// None if this replica does not own the pool. A refusal is of the pick.
    pub calls: Option<Result<Vec<Dispatch>, Refusal>>,
}

/// A command that a claim has brought.
#[derive(Clone, Copy)]
pub(super) enum ClaimPart {
    Result(usize),
    Pick,
}

#[derive(Default)]
pub(super) struct Claims {
    open: FxHashMap<ClaimId, OpenClaim>,
    /// When to see whether each can be answered. One whose commands have yet to settle is not in it.
    wakes: BTreeSet<(Time, ClaimId)>,
}

struct OpenClaim {
    claim: Claim,
    stage: Stage,
    results: Vec<Result<(), Refusal>>,
    unsettled: usize,
    calls: Result<Vec<Dispatch>, Refusal>,
    bytes: usize,
    wake_at: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The scheduler fills its slots.
    Taking,
    /// Its pick follows its results, which may have to free a slot first.
    ToPick,
    /// It takes no more.
    Done,
    NotOwned,
}

impl Claims {
    /// The caller submits its `results` as commands.
    pub fn open(&mut self, id: ClaimId, claim: Claim, results: usize, scheduler: &mut Scheduler, now: Time) {
        let stage = match claim.pick {
            // It only reports, and must not take the slots from a claim of the same worker that waits.
            None if claim.by.slots == 0 => Stage::Done,
            Some(_) if scheduler.owns(&claim.by.pool) => Stage::ToPick,
            None if scheduler.open_claim(&claim.by, ClaimTerms { id, lease: claim.lease }, now) => Stage::Taking,
            _ => Stage::NotOwned,
        };
        let wake_at = if stage == Stage::Taking { claim.until } else { now };
        let (unsettled, results, calls) = (results, vec![Ok(()); results], Ok(Vec::new()));
        self.open.insert(id, OpenClaim { claim, stage, results, unsettled, calls, bytes: 0, wake_at: None });
        self.wake(id, wake_at);
    }

    pub fn get(&self, id: ClaimId) -> Option<&Claim> {
        self.open.get(&id).filter(|open| open.stage != Stage::NotOwned).map(|open| &open.claim)
    }

    pub fn is_taking(&self, id: ClaimId) -> bool {
        self.open.get(&id).is_some_and(|open| open.stage == Stage::Taking)
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.wakes.first().map(|&(at, _)| at)
    }

    /// Counts an input that is about to be committed for a claim.
    pub fn charge(&mut self, id: ClaimId, bytes: usize, scheduler: &mut Scheduler, now: Time) {
        let Some(open) = self.open.get_mut(&id) else { return };
        open.bytes += bytes;
        if open.bytes >= ANSWER_BYTES {
            open.stop_taking(id, scheduler, now);
            self.wake(id, now);
        }
    }

    /// Adds a committed attempt to its claim's answer. Returns it if that claim is gone.
    pub fn add_call(&mut self, call: Dispatch, now: Time) -> Option<Dispatch> {
        let id = call.claim?;
        let Some(OpenClaim { claim, calls: Ok(calls), .. }) = self.open.get_mut(&id) else { return Some(call) };
        calls.push(call);
        claim.until = claim.until.min(now);
        self.wake(id, now);
        None
    }

    pub fn settle(&mut self, id: ClaimId, part: ClaimPart, result: Result<(), Refusal>, now: Time) {
        let Some(open) = self.open.get_mut(&id) else { return };
        open.unsettled -= 1;
        match (part, result) {
            (_, Ok(())) => {}
            // It may be outside the key's scope.
            (ClaimPart::Pick, Err(Refusal::Quarantined(_))) if open.claim.by.scope.is_limited() => {
                open.calls = Err(Refusal::not_claimable(NOT_QUEUED));
            }
            (ClaimPart::Pick, Err(refusal)) => open.calls = Err(refusal),
            (ClaimPart::Result(index), Err(refusal)) => {
                if refusal.may_leave_attempt_open() {
                    open.claim.until = open.claim.until.min(now);
                }
                open.results[index] = Err(refusal);
            }
        }
        self.wake(id, now);
    }

    /// The scheduler has dropped a pool, and with it the claims on it.
    pub fn release(&mut self, pool: &str, now: Time) {
        let of_pool = self.open.iter_mut().filter(|(_, open)| open.claim.by.pool == pool);
        let ids: Vec<_> = of_pool.map(|(&id, open)| (open.stage = Stage::NotOwned, id).1).collect();
        ids.into_iter().for_each(|id| self.wake(id, now));
    }

    /// Ends a claim that nobody waits for, and returns the calls that it had gathered.
    pub fn abandon(&mut self, id: ClaimId, scheduler: &mut Scheduler, now: Time) -> Vec<Dispatch> {
        self.close(id, scheduler, now).and_then(|open| open.calls.ok()).unwrap_or_default()
    }

    pub fn abandon_all(&mut self, scheduler: &mut Scheduler, now: Time) -> Vec<Dispatch> {
        let ids: Vec<_> = self.open.keys().copied().collect();
        ids.into_iter().flat_map(|id| self.abandon(id, scheduler, now)).collect()
    }

    /// Ends the claims that can be answered. Those whose pick is due are added to `picks`.
    pub fn answer_due(
        &mut self,
        scheduler: &mut Scheduler,
        now: Time,
        picks: &mut Vec<(ClaimId, TicketId)>,
    ) -> Vec<(ClaimId, ClaimAnswer)> {
        let mut answers = Vec::new();
        while let Some(&(_, id)) = self.wakes.first().filter(|(at, _)| *at <= now) {
            let open = self.open.get_mut(&id).expect("only open claims have wakes");
            self.wakes.pop_first();
            open.wake_at = None;
            let (until, is_empty) = (open.claim.until, open.calls.as_ref().is_ok_and(Vec::is_empty));
            let patience = if is_empty { CLAIM_PATIENCE } else { PATIENCE_FOR_MORE };
            match (open.stage, &open.claim.pick) {
                (Stage::ToPick, Some(pick)) => {
                    (open.stage, open.unsettled) = (Stage::Done, 1);
                    picks.push((id, pick.ticket));
                }
                (Stage::Taking, _) if now < until => self.wake(id, until),
                (Stage::Taking, _) if now < until + patience && scheduler.is_about_to_serve(&open.claim.by, id) => {
                    self.wake(id, now + LOOK_AGAIN_AFTER);
                }
                (stage, _) => {
                    let OpenClaim { results, mut calls, .. } = self.close(id, scheduler, now).expect("it is open");
                    // A round's writes come in the order of their tickets.
                    calls
                        .iter_mut()
                        .for_each(|calls| calls.sort_by_key(|call| call.job.deadline.map_or(Time::MAX, |at| at.0)));
                    let is_served = stage != Stage::NotOwned || calls.as_ref().is_ok_and(|calls| !calls.is_empty());
                    answers.push((id, ClaimAnswer { results, calls: is_served.then_some(calls) }));
                }
            }
        }
        answers
    }

    fn wake(&mut self, id: ClaimId, at: Time) {
        let Some(open) = self.open.get_mut(&id).filter(|open| open.unsettled == 0 && open.wake_at != Some(at)) else {
            return;
        };
        open.wake_at.replace(at).map(|old| self.wakes.remove(&(old, id)));
        self.wakes.insert((at, id));
    }

    fn close(&mut self, id: ClaimId, scheduler: &mut Scheduler, now: Time) -> Option<OpenClaim> {
        let mut open = self.open.remove(&id)?;
        open.wake_at.map(|at| self.wakes.remove(&(at, id)));
        open.stop_taking(id, scheduler, now);
        Some(open)
    }
}

impl OpenClaim {
    fn stop_taking(&mut self, id: ClaimId, scheduler: &mut Scheduler, now: Time) {
        if self.stage == Stage::Taking {
            scheduler.close_claim(&self.claim.by, id, now);
            self.stage = Stage::Done;
        }
    }
}
