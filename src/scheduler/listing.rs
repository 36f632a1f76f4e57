//! Lists of an owned pool, a page at a time: its queue, its workers, and what a key holds.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::pool::Pool;
use super::state::Scheduler;
use super::step_queue::{Rank, Tier};
use super::view::QueuedView;
use crate::ticket::WorkerName;
use crate::value::{AttemptId, Json, Name, Rfc3339, Scope, TicketId};

/// A worker shows no more of its attempts than this.
const SHOWN_ATTEMPTS: usize = 100;

/// An entry's place in the list of a queue.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct QueueCursor(Tier, Rank);

impl fmt::Display for QueueCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(Json::of(self).text()))
    }
}

impl FromStr for QueueCursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).map_err(drop)?).map_err(drop)
    }
}

/// A program or a person that has claimed in a pool lately, or holds one of its tasks.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Worker)]
pub struct WorkerView {
    /// As history shows it: the key's name, and after a slash the `worker` of its claims, if they name one.
    #[schema(value_type = String, example = "gpu/host-1")]
    pub name: WorkerName,
    pub slots: u32,
    /// How many attempts it holds.
    pub running: u32,
    /// The first 100 of them.
    pub attempts: Vec<HeldView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = HeldTask)]
pub struct HeldView {
    pub ticket: TicketId,
    #[schema(value_type = String)]
    pub workflow: Name,
    #[schema(value_type = String)]
    pub task: Name,
    pub claimed_at: Rfc3339,
}

/// Whose attempts are asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    pub worker: WorkerName,
    /// Whether those of its key's other processes count too.
    pub with_all_processes: bool,
}

/// Each gives None for a pool that is not owned.
impl Scheduler {
    /// With a `key`, only what its workers may take.
    pub fn list_queue(
        &self,
        pool: &str,
        key: Option<&str>,
        scope: &Scope,
        after: Option<QueueCursor>,
        count: usize,
    ) -> Option<Vec<(QueueCursor, QueuedView)>> {
        Some(self.owned.get(pool)?.entries(key, scope, after).take(count).collect())
    }

    /// By name.
    pub fn list_workers(&self, pool: &str, after: &str, count: usize) -> Option<Vec<WorkerView>> {
        let pool = self.owned.get(pool)?;
        let workers = pool.workers.starting_at(after).filter(|(name, _)| name.0 != after).take(count);
        let views = workers.map(|(name, worker)| {
            let attempts = worker.attempts.iter().take(SHOWN_ATTEMPTS).map(|key @ &(ticket, ..)| {
                let (open, queue) = &pool.attempts[key];
                let task = pool.queue.steps[queue].task.clone();
                HeldView { ticket, workflow: task.workflow, task: task.task, claimed_at: Rfc3339(open.started_at) }
            });
            WorkerView {
                name: name.clone(),
                slots: worker.slots(),
                running: worker.held(),
                attempts: attempts.collect(),
            }
        });
        Some(views.collect())
    }

    /// The attempts that a key holds, or one of its processes, by id.
    pub fn list_held(
        &self,
        pool: &str,
        holder: &Holder,
        after: Option<AttemptId>,
        count: usize,
    ) -> Option<Vec<AttemptId>> {
        let workers = &self.owned.get(pool)?.workers;
        let holders: Vec<_> = match holder.with_all_processes {
            false => workers.get(&holder.worker).into_iter().collect(),
            true => workers.of_person(holder.worker.person()).map(|(_, worker)| worker).collect(),
        };
        let held = holders.into_iter().flat_map(|worker| &worker.attempts);
        let held = held.map(|&(ticket, serial, _)| AttemptId { ticket, serial });
        let mut held: Vec<_> = held.filter(|&id| Some(id) > after).collect();
        keep_first(&mut held, count, |&id| id);
        Some(held)
    }
}

impl Pool {
    /// By tier and then by deadline. Those that wait for their interval are in it too.
    pub fn entries(
        &self,
        key: Option<&str>,
        scope: &Scope,
        after: Option<QueueCursor>,
    ) -> impl Iterator<Item = (QueueCursor, QueuedView)> {
        let tiers = Tier::ALL.into_iter().filter(move |&tier| after.is_none_or(|after| after.0 <= tier));
        let ranks = tiers.flat_map(move |tier| {
            let after = after.filter(|after| after.0 == tier).map(|after| after.1);
            let queues = self.queue.steps.values().filter(|queue| queue.is_in(scope));
            let queues = queues.filter(|queue| key.is_none_or(|key| queue.audience.takers.include(key)));
            let mut firsts: Vec<_> = queues.filter_map(|queue| queue.first_after(tier, after)).collect();
            firsts.sort_unstable();
            self.queue.starting_at(firsts.into_iter(), tier).map(move |rank| (tier, rank))
        });
        ranks.map(|(tier, rank)| {
            let queue = &self.queue.steps[&rank.queue()];
            let entry = queue.tier(tier)[&rank.position()];
            let view = QueuedView {
                ticket: rank.ticket,
                workflow: queue.task.workflow.clone(),
                task: queue.task.task.clone(),
                deadline: Rfc3339(rank.due),
                has_deadline: queue.has_deadline || entry.to_deadline.is_finite(),
                runs: entry.runs.into(),
                yielded: tier != Tier::Kept,
                assignee: queue.audience.takers.assignee().cloned(),
            };
            (QueueCursor(tier, rank), view)
        })
    }
}

/// Leaves the least `count` items, in order.
pub fn keep_first<T, K: Ord>(items: &mut Vec<T>, count: usize, key: impl Fn(&T) -> K) {
    if items.len() > count {
        items.select_nth_unstable_by_key(count, &key);
        items.truncate(count);
    }
    items.sort_unstable_by_key(key);
}
