//! What a round asks of the scheduler for workers' claims.

use super::audience::Audience;
use super::placement::Taker;
use super::state::Scheduler;
use super::step_queue::Position;
use super::workers::{Worker, own_group};
use crate::ticket::{Assignment, Choice, ClaimId, ClaimTerms, Work, WorkerName};
use crate::value::{Name, Scope, TicketId, Time};
use crate::workflow::Version;

pub const NOT_QUEUED: &str = "it does not wait in this pool; somebody else may have taken it";

/// A worker in a pool, with the most attempts that it will hold there.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Claimer {
    pub pool: Name,
    pub worker: WorkerName,
    pub slots: u32,
    /// That of its key.
    pub scope: Scope,
}

impl Scheduler {
    /// Lets [`Self::assign`] fill the worker's free slots. Returns false if the pool is not an owned one.
    pub fn open_claim(&mut self, by: &Claimer, terms: ClaimTerms, now: Time) -> bool {
        let Some(pool) = self.owned.get_mut(&by.pool) else { return false };
        pool.workers.open_claim(&by.worker, by.slots, terms, by.scope.workflows.clone());
        pool.queue.serve(&by.worker);
        self.mark_dirty(&by.pool, now);
        true
    }

    pub fn close_claim(&mut self, by: &Claimer, claim: ClaimId, now: Time) {
        if let Some(pool) = self.owned.get_mut(&by.pool) {
            pool.workers.close_claim(&by.worker, claim, now);
            // An older claim of the same worker may reach other workflows.
            pool.queue.serve(&by.worker);
            self.mark_dirty(&by.pool, now);
        }
    }

    /// Whether there is both a free slot and a task for it, so that the claim has only to wait for its turn.
    pub fn is_about_to_serve(&self, by: &Claimer, claim: ClaimId) -> bool {
        self.owned.get(&by.pool).is_some_and(|pool| {
            pool.workers.get(&by.worker).and_then(Worker::claim).is_some_and(|next| next.id == claim)
                && pool.queue.has_head(pool.queue.audiences(&own_group(&by.worker), by.scope.workflows.as_deref()))
        })
    }

    /// Assigns the most urgent of a ticket's `work` that the worker may take, out of turn. An error says why none is.
    pub fn pick<'a>(
        &mut self,
        by: &Claimer,
        terms: ClaimTerms,
        ticket: TicketId,
        work: impl Iterator<Item = (&'a Version, &'a Work)>,
        now: Time,
    ) -> Result<Assignment, &'static str> {
        let pool = self.owned.get_mut(&by.pool).ok_or(NOT_QUEUED)?;
        if pool.workers.get(&by.worker).map_or(0, Worker::held) >= by.slots {
            return Err("the worker holds as many tasks as it has slots");
        }
        let ranked = work.filter(|(_, work)| work.pool == by.pool).filter_map(|(version, work)| {
            let queued = work.state.queued()?;
            let audience = Audience::of_work(version, work);
            let (queue, position) =
                (pool.step_queue(version.id, work.step, &audience)?, Position { due: queued.due, ticket });
            queue.find(position).filter(|_| queue.is_in(&by.scope))?;
            Some((!audience.takers.include(by.worker.key()), pool.is_closed(queue, now), queue.rank(position)))
        });
        match ranked.min().ok_or(NOT_QUEUED)? {
            (true, ..) => Err("it is reserved for somebody else"),
            (_, true, _) => Err("its `interval.min` has not passed"),
            (false, false, rank) => {
                let taker = Taker::of_claim(&by.worker, terms);
                Ok(pool.award(rank, now).assign(&by.pool, &taker, Choice::Picked, &mut pool.stats))
            }
        }
    }
}
