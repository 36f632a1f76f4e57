//! A flow: one workflow's lanes in one pool, and its share of the slots.

use rustc_hash::FxHashMap;

use super::lane::{Filing, Lane, LaneKey, Rank, Tier};
use super::sorted::Sorted;
use crate::value::{Span, Time};

/// How many of one ticket's turns are compared.
const TURNS: usize = 128;

/// The classes of work, in the order in which they are normally served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    WithinShare,
    BeyondShare,
    Yielded,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::WithinShare, Self::BeyondShare, Self::Yielded];
}

/// The slots that a flow is entitled to while its pool is overloaded.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub slots: f64,
    /// How long one of its tasks holds a slot.
    pub hold: Span,
}

#[derive(Default)]
pub struct Flow {
    pub lanes: FxHashMap<LaneKey, Lane>,
    pub share: Option<Share>,
    /// Its heads as the pool has filed them, by class.
    pub filed: [Option<Rank>; 3],
    /// The heads of its lanes, by tier.
    heads: [Sorted<Rank, ()>; 2],
    running: u32,
    /// The tasks' worth of slot time that it has had beyond its share. It makes fractions of a slot count.
    overdraft: f64,
    settled_at: Time,
}

impl Flow {
    pub fn refile(&mut self, old: &Filing, new: &Filing) {
        for (tier, heads) in self.heads.iter_mut().enumerate() {
            heads.rekey(old.heads[tier], new.heads[tier], &());
        }
        self.running = self.running - old.running + new.running;
    }

    /// Charges the slots that it has held since the last time.
    pub fn settle(&mut self, now: Time) {
        self.overdraft = self.share.map_or(0.0, |share| {
            let tasks = (now - self.settled_at).secs_f64() / share.hold.secs_f64().max(1e-6);
            let limit = 1.0 + share.slots / 8.0;
            (self.overdraft + (f64::from(self.running) - share.slots) * tasks.max(0.0)).clamp(-limit, limit)
        });
        self.settled_at = now;
    }

    /// Where one ticket has several turns in a row, all ahead of `rival`, they may as well be taken
    /// longest path first, which ends the ticket sooner. Returns the entry to begin with.
    pub fn longest_path_first(&self, head: Rank, rival: impl FnOnce() -> Option<Rank>) -> Rank {
        let in_a_row = || self.heads[Tier::Timely as usize].keys().take(TURNS).take_while(|r| r.ticket == head.ticket);
        if in_a_row().all(|rank| rank.latest_start() >= head.latest_start()) {
            return head;
        }
        let (mut best, mut rival) = (head, rival());
        for rank in in_a_row() {
            let Some(lane) = self.lanes.get(&rank.lane()) else { break };
            // A task's own deadline is a promise about that task, so it is not passed over.
            if rival.is_some_and(|rival| rival < rank) || lane.has_deadline {
                break;
            }
            best = if rank.latest_start() < best.latest_start() { rank } else { best };
            rival = rival.into_iter().chain(lane.runner_up()).min();
        }
        best
    }

    pub fn heads(&self) -> [Option<Rank>; 3] {
        let [timely, yielded] = Tier::BOTH.map(|tier| self.heads[tier as usize].first().map(|(rank, ())| rank));
        let is_within = self.share.is_none_or(|share| f64::from(self.running) + 0.5 + self.overdraft < share.slots);
        if is_within { [timely, None, yielded] } else { [None, timely, yielded] }
    }
}
