//! After the commit: what was committed is acted on, and the rest is undone in memory.

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::claims::ClaimPart;
use super::queues::{Asker, Pending};
use super::{ClaimAnswer, Command, CommandResult, Round, StateMachine, WakeReason, Write};
use crate::ticket::{ClaimId, Refusal, WorkChange};
use crate::value::{AttemptId, TicketId, Time};

/// What became of a commit.
#[derive(Debug)]
pub enum CommitOutcome {
    Committed(LeftOut),
    /// Nothing was written.
    Failed,
}

/// The tickets whose part of a round was not committed.
#[derive(Debug, Default)]
pub struct LeftOut {
    /// Another replica has changed them first.
    pub conflicts: FxHashSet<TicketId>,
    /// The store will not take what was written for them, for this cause.
    pub refused: FxHashMap<TicketId, String>,
}

/// What has been committed, and may now be acted on.
pub struct Effects<T> {
    /// Their dispatches are those for engines.
    pub writes: Vec<Write>,
    pub answers: Vec<(T, CommandResult)>,
    pub claims: Vec<(ClaimId, ClaimAnswer)>,
    /// The attempts whose reply is needed no more.
    pub replied: Vec<AttemptId>,
    /// Each with the cause.
    pub quarantined: Vec<(TicketId, String)>,
}

impl<T> StateMachine<T> {
    pub fn settle(&mut self, round: Round, committed: &CommitOutcome, now: Time) -> Effects<T> {
        let poisoned = take(&mut self.in_flight.poisoned);
        let left_out = if let CommitOutcome::Committed(left_out) = committed { Some(left_out) } else { None };
        let fault = |ticket| poisoned.get(&ticket).or(left_out.and_then(|left_out| left_out.refused.get(&ticket)));
        let is_committed =
            |ticket| fault(ticket).is_none() && left_out.is_some_and(|it| !it.conflicts.contains(&ticket));
        self.undo_work_changes(is_committed, now);

        let (quarantined, not_yet): (Vec<_>, Vec<_>) =
            round.quarantined.into_iter().partition(|(id, _)| is_committed(*id));
        self.to_quarantine.extend(not_yet);
        let mut effects =
            Effects { writes: round.writes, answers: Vec::new(), claims: Vec::new(), replied: Vec::new(), quarantined };
        effects.writes.retain(|write| is_committed(write.ticket.id()));

        let mut again = Vec::new();
        let mut applied = take(&mut self.in_flight.applied);
        for (pending, result) in applied.drain(..) {
            let result = match pending.command.ticket() {
                Some(ticket) if is_committed(ticket) => Some(result),
                Some(ticket) => {
                    fault(ticket).into_iter().for_each(|cause| self.quarantine(ticket, cause.clone()));
                    None
                }
                // A creation's new tickets are committed together or not at all.
                None => match result.iter().flatten().find(|touched| touched.changed).map(|new| new.id) {
                    Some(new) if let Some(cause) = fault(new) => Some(Err(Refusal::Unstorable(cause.clone()))),
                    new => new.map_or(left_out.is_some(), is_committed).then_some(result),
                },
            };
            let Some(result) = result else {
                again.push(pending);
                continue;
            };
            self.queues.finish(&pending.command);
            if let Command::Reply(attempt, _) = pending.command {
                effects.replied.push(attempt);
            }
            match pending.waiter {
                Some(Asker::Caller(waiter)) => effects.answers.push((waiter, self.answer(&pending.command, result))),
                Some(Asker::Claim(id, part)) => self.claims.settle(id, part, result.map(drop), now),
                None => {}
            }
        }
        self.in_flight.applied = applied;
        self.queues.put_back(again);

        let mut touched = take(&mut self.in_flight.touched);
        for id in touched.drain(..) {
            if is_committed(id) {
                self.keep(id);
            } else if let Some((ticket, cause)) = self.cache.remove(id).zip(fault(id))
                && ticket.revision() > 1
            {
                self.quarantine(id, cause.clone());
            }
        }
        self.in_flight.touched = touched;
        self.answer_claims(&mut effects, now);
        effects
    }

    fn answer_claims(&mut self, effects: &mut Effects<T>, now: Time) {
        for write in &mut effects.writes {
            for call in write.delta.dispatches.extract_if(.., |call| call.claim.is_some()) {
                if let Some(unwanted) = self.claims.add_call(call, now) {
                    self.submit(Command::never_sent(&unwanted, self.replica), None);
                }
            }
        }
        let mut picks = Vec::new();
        effects.claims = self.claims.answer_due(&mut self.scheduler, now, &mut picks);
        for (id, ticket) in picks {
            self.submit_for(Command::Pick(id, ticket), Some(Asker::Claim(id, ClaimPart::Pick)));
        }
    }

    fn undo_work_changes(&mut self, is_committed: impl Fn(TicketId) -> bool, now: Time) {
        for (version, change) in self.in_flight.scheduled.drain(..).rev() {
            if !is_committed(change.ticket) {
                let undone = WorkChange { old: change.new, new: change.old, ending: None, ..change };
                self.scheduler.apply(&version, &undone, now);
                self.more_to_assign = true;
            }
        }
    }

    fn keep(&mut self, id: TicketId) {
        if let Some(ticket) = self.cache.get(id).filter(|ticket| ticket.is_interrupted()) {
            // If the queue is full, its stored timer brings it back.
            self.queues.push_wake(id, ticket.header().workflow.clone(), WakeReason::Interrupted);
        }
        self.cache.release(id);
    }

    /// After the store has failed, perhaps in the middle of a round that may or may not be committed.
    ///
    /// Callers and claims that wait are dropped, and timers and messages will be read again. Engines' replies stay queued.
    pub fn abandon(&mut self, round: Option<Round>, now: Time) {
        for call in self.claims.abandon_all(&mut self.scheduler, now) {
            self.submit(Command::never_sent(&call, self.replica), None);
        }
        if let Some(round) = round {
            // These attempts may be on record, but they will never be sent.
            for dispatch in round.writes.iter().flat_map(|write| &write.delta.dispatches) {
                self.submit(Command::never_sent(dispatch, self.replica), None);
            }
            self.settle(round, &CommitOutcome::Failed, now);
        }
        let is_kept = |pending: &Pending<T>| {
            matches!(pending.command, Command::Reply(..) | Command::Lost(..) | Command::Undelivered(..))
        };
        take(&mut self.queues).into_commands().filter(is_kept).for_each(|pending| self.queues.push(pending));
    }

    /// Adds the tickets as committed, except the one that a repeated creation names, whose cached copy may be stale.
    fn answer(&self, command: &Command, mut result: CommandResult) -> CommandResult {
        for touched in result.iter_mut().flatten() {
            if touched.ticket.is_none() && (touched.changed || command.ticket().is_some()) {
                touched.ticket = self.cache.get(touched.id).cloned();
            }
        }
        result
    }
}
