//! Which work is sent to find out whether an engine has recovered.
//!
//! The head of the queue may be just what fails, and would keep a sound engine resting for ever. So a probe is made
//! with the task that has gone longest without failing there, and with a ticket that has not failed.

use super::engines::Engine;
use super::lane::{Lane, Rank, Tier};
use super::pool::Pool;
use crate::value::{Name, Time};

/// How far into a lane a ticket that has not failed is sought.
const DEPTH: usize = 128;

pub struct Probe {
    pub at: Time,
    pub rank: Rank,
    pub workflow: Name,
}

impl Pool {
    /// The next probe of an engine whose failures may not be its own fault.
    pub fn probe(&self, engine: &Engine, now: Time) -> Option<Probe> {
        let health = &engine.books.health;
        if !health.is_in_doubt() {
            return None;
        }
        // Intervals hold over all versions, and another version's lane may have gone since this one did.
        let knows_interval = |lane: &&Lane| {
            lane.interval.min.is_none()
                || self.records.get(&lane.task).is_none_or(|record| record.last_dispatch <= lane.last_dispatch)
        };
        let heads = self.queue.lanes().filter(knows_interval).filter_map(|lane| {
            let [timely, yielded] = lane.filed.heads;
            Some((lane, timely.or(yielded)?))
        });
        let (lane, head) = heads.min_by_key(|&(lane, head)| (health.failed_ago(&lane.task).map(|ago| !ago), head))?;
        let places = Tier::BOTH.into_iter().flat_map(|tier| lane.tier(tier).keys());
        let fresh = places.take(DEPTH).find(|place| !health.suspects(place.ticket));
        let at = if health.wakes_for(&lane.task) { engine.free_but_for_rest_at(now) } else { engine.free_at(now) }?;
        Some(Probe { at, rank: fresh.map_or(head, |&place| lane.rank(place)), workflow: lane.task.workflow.clone() })
    }
}
