//! A pool's queue: its flows, with their heads indexed so that the next entry is one look-up away.

use rustc_hash::FxHashMap;

use super::flow::{Class, Flow};
use super::lane::{Filing, Lane, LaneKey, Rank};
use super::sorted::Sorted;
use crate::value::{Name, Time};

/// Lanes and flows change only through [`Queue::edit`] or before [`Queue::refile_all`], which keep the index true.
#[derive(Default)]
pub struct Queue {
    pub flows: FxHashMap<Name, Flow>,
    index: Index,
}

/// A lane, by its workflow and its key.
pub type LaneAddress = (Name, LaneKey);

#[derive(Default)]
struct Index {
    /// The first entry of each flow, by class.
    heads: [Sorted<Rank, Name>; 3],
    gates: Sorted<(Time, LaneKey), Name>,
    owed: Sorted<(Time, LaneKey), Name>,
    entries: usize,
    runs: u64,
}

impl Index {
    fn refile_lane(&mut self, workflow: &Name, key: LaneKey, old: &Filing, new: &Filing) {
        let timer = |at: Option<Time>| at.map(|at| (at, key));
        self.gates.rekey(timer(old.gate), timer(new.gate), workflow);
        self.owed.rekey(timer(old.owed), timer(new.owed), workflow);
        self.entries = self.entries - old.entries + new.entries;
        self.runs = self.runs - old.runs + new.runs;
    }

    fn refile_flow(&mut self, workflow: &Name, flow: &mut Flow) {
        let new = flow.heads();
        for (class, heads) in self.heads.iter_mut().enumerate() {
            heads.rekey(flow.filed[class], new[class], workflow);
        }
        flow.filed = new;
    }
}

impl Queue {
    pub fn entries(&self) -> usize {
        self.index.entries
    }

    pub fn runs(&self) -> u64 {
        self.index.runs
    }

    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.flows.values().flat_map(|flow| flow.lanes.values())
    }

    pub fn lane(&self, workflow: &str, key: LaneKey) -> Option<&Lane> {
        self.flows.get(workflow)?.lanes.get(&key)
    }

    /// Adds a lane, which must be empty.
    pub fn add(&mut self, lane: Lane) {
        self.flows.entry(lane.task.workflow.clone()).or_default().lanes.insert(lane.key, lane);
    }

    pub fn edit<R>(
        &mut self,
        workflow: &Name,
        key: LaneKey,
        now: Time,
        edit: impl FnOnce(&mut Lane) -> R,
    ) -> Option<R> {
        let flow = self.flows.get_mut(workflow)?;
        flow.settle(now);
        let lane = flow.lanes.get_mut(&key)?;
        let result = edit(lane);
        let new = lane.filing(now);
        let old = std::mem::replace(&mut lane.filed, new);
        flow.refile(&old, &new);
        self.index.refile_lane(workflow, key, &old, &new);
        self.index.refile_flow(workflow, flow);
        Some(result)
    }

    /// Indexes whatever a review has changed, and drops the lanes and flows that have fallen out of use.
    pub fn refile_all(&mut self, now: Time) {
        let mut moved = Vec::new();
        for (workflow, flow) in &mut self.flows {
            flow.lanes.retain(|&key, lane| {
                if lane.filing(now) != lane.filed {
                    moved.push((workflow.clone(), key));
                }
                !lane.is_disused(now)
            });
            flow.lanes.shrink_to(4 * flow.lanes.len());
            flow.settle(now);
            self.index.refile_flow(workflow, flow);
        }
        self.flows.retain(|_, flow| !flow.lanes.is_empty());
        for (workflow, key) in moved {
            self.edit(&workflow, key, now, |_| ());
        }
    }

    pub fn head(&self, class: Class) -> Option<(Rank, &Name)> {
        self.index.heads[class as usize].first()
    }

    /// The head of a class, or a longer task of the same ticket that no other ticket comes before.
    pub fn longest_at_head(&self, class: Class) -> Option<(Rank, &Name)> {
        let (head, workflow) = self.head(class)?;
        let rival = || self.index.heads[class as usize].keys().nth(1);
        Some((self.flows.get(workflow)?.longest_path_first(head, rival), workflow))
    }

    /// When an entry may go out, if any ever may.
    pub fn ready_at(&self, now: Time) -> Option<Time> {
        let has_head = Class::ALL.into_iter().any(|class| self.head(class).is_some());
        if has_head { Some(now) } else { self.index.gates.first().map(|((gate, _), _)| gate) }
    }

    /// Lets the lanes whose `interval.min` has passed compete again.
    pub fn open_gates(&mut self, now: Time) {
        while let Some((workflow, key)) = expired(&self.index.gates, now) {
            self.edit(&workflow, key, now, |_| ());
        }
    }

    /// The lane whose `interval.max` ran out first.
    pub fn owed(&self, now: Time) -> Option<LaneAddress> {
        expired(&self.index.owed, now)
    }
}

fn expired(timers: &Sorted<(Time, LaneKey), Name>, now: Time) -> Option<LaneAddress> {
    let ((at, key), workflow) = timers.first()?;
    (at <= now).then(|| (workflow.clone(), key))
}
