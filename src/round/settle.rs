//! After the commit: what stands is acted on, and what does not is taken back.

use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::core::{Outcome, Pending};
use super::{Answer, Command, Core, Round, Touched, Write};
use crate::ticket::WorkChange;
use crate::value::{AttemptId, TicketId, Time};

/// What became of a commit.
#[derive(Debug)]
pub enum Verdict {
    /// All but these tickets, which had changed.
    Committed(FxHashSet<TicketId>),
    /// Nothing was written.
    Failed,
}

/// What has been committed, and may now be acted on.
pub struct Effects<T> {
    pub writes: Vec<Write>,
    pub answers: Vec<(T, Answer)>,
    /// The attempts whose reply is on record.
    pub replied: Vec<AttemptId>,
}

impl<T> Core<T> {
    pub fn settle(&mut self, round: Round, verdict: &Verdict, now: Time) -> Effects<T> {
        let stands = |id: Option<TicketId>| match verdict {
            Verdict::Committed(conflicts) => id.is_none_or(|id| !conflicts.contains(&id)),
            Verdict::Failed => false,
        };
        for (version, change) in self.unsettled.scheduled.drain(..).rev() {
            if !stands(Some(change.ticket)) {
                let undone = WorkChange { old: change.new, new: change.old, ending: None, ..change };
                self.scheduler.apply(&version, &undone, now);
                self.more_to_assign = true;
            }
        }

        let mut effects = Effects { writes: round.writes, answers: Vec::new(), replied: Vec::new() };
        effects.writes.retain(|write| stands(Some(write.ticket.id())));
        let mut again = Vec::new();
        let mut applied = take(&mut self.unsettled.applied);
        for (pending, outcome) in applied.drain(..) {
            // A repeated creation that saw a stale ticket is done again, unless that would repeat new tickets too.
            let saw_stale = matches!(&outcome, Outcome::Done(tickets)
                if tickets.iter().all(|&(_, changed)| !changed) && tickets.iter().any(|&(id, _)| !stands(Some(id))));
            match pending {
                _ if saw_stale || !stands(pending.command.ticket()) => again.push(pending),
                Pending { waiter: Some(waiter), .. } => effects.answers.push((waiter, self.answer(outcome))),
                Pending { command: Command::Reply(attempt, _), .. } => effects.replied.push(attempt),
                Pending { .. } => {}
            }
        }
        self.unsettled.applied = applied;
        self.put_back(again);

        for id in self.unsettled.touched.drain(..) {
            match stands(Some(id)) {
                true => self.cache.release(id),
                false => drop(self.cache.remove(id)),
            }
        }
        self.cache.trim(&self.awaited);
        effects
    }

    /// After the store has failed, perhaps in the middle of a round that may or may not be committed.
    ///
    /// Callers who wait are dropped, and timers and letters will be read again. Replies stay in hand.
    pub fn abandon(&mut self, round: Option<Round>, now: Time) {
        if let Some(round) = round {
            // These attempts may be on record, but they will never be sent.
            let unsent = round.writes.iter().flat_map(|write| &write.delta.dispatches);
            let lost = unsent.map(|dispatch| Command::Lost(dispatch.job.attempt_id, self.replica));
            let lost = lost.map(|command| Pending { command, waiter: None }).collect();
            self.settle(round, &Verdict::Failed, now);
            self.put_back(lost);
        }
        self.creations.clear();
        self.commands.retain(|pending| matches!(pending.command, Command::Reply(..) | Command::Lost(..)));
    }

    fn answer(&self, outcome: Outcome) -> Answer {
        let committed = |(id, changed)| Some(Touched { ticket: Arc::clone(self.cache.get(id)?), changed });
        match outcome {
            Outcome::Done(tickets) => Ok(tickets.into_iter().filter_map(committed).collect()),
            Outcome::Tried(ticket, changed) => Ok(vec![Touched { ticket, changed }]),
            Outcome::Refused(refusal) => Err(refusal),
        }
    }
}
