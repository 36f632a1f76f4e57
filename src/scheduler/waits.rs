//! A backlog laid out by deadline: the pace that it needs, and how long a newcomer would wait behind it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::value::{Name, TicketId, Time};

/// How many points of a curve, and how many flows' curves, other replicas are told.
const REPORTED_POINTS: usize = 16;
const REPORTED_FLOWS: usize = 64;

/// When a visit has to end, and whose it is.
pub type Turn = (Time, TicketId);

/// Queued work that has to be done by one time. Spans are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Due {
    pub at: Turn,
    /// The time in which it should be done.
    pub window: f64,
    /// Its slot time with full budgets and with the shortest.
    pub full: f64,
    pub least: f64,
    pub entries: f64,
}

#[derive(Debug, Default)]
pub struct Backlog(Vec<Due>);

impl Backlog {
    pub fn add(&mut self, due: Due) {
        self.0.push(due);
    }

    pub fn merge(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The fewest slots that get everything done within its window.
    pub fn pace(&mut self) -> f64 {
        self.0.sort_by(|a, b| a.window.total_cmp(&b.window));
        let paces = self.0.iter().scan(0.0, |work, due| {
            *work += due.full;
            Some(*work / due.window)
        });
        paces.fold(0.0, f64::max)
    }

    /// The waits on these slots. `inflow` is the load that keeps arriving, by the seconds that it is allowed.
    pub fn curve(&mut self, slots: f64, inflow: &[(f64, f64)], now: Time) -> Curve {
        self.0.sort_by_key(|due| due.at);
        let wait = |work: f64, end: Time| {
            let left = (end - now).secs_f64();
            let overtaking: f64 = inflow.iter().filter(|(allowed, _)| 4.0 * allowed < left).map(|(_, load)| load).sum();
            work / (slots - overtaking).max(slots / 20.0)
        };
        let mut work = 0.0;
        let mut points = Vec::with_capacity(self.0.len() + 1);
        for due in &self.0 {
            work += due.least;
            // A ticket does not wait for itself.
            points.push((due.at, wait(work - due.least / due.entries.max(1.0), due.at.0)));
        }
        points.extend(self.0.last().map(|due| ((due.at.0, TicketId(i64::MAX)), wait(work, due.at.0))));
        Curve(points)
    }
}

/// The seconds of waiting, by turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve(Vec<(Turn, f64)>);

impl Curve {
    pub fn wait(&self, turn: Turn) -> f64 {
        let next = self.0.partition_point(|&(at, _)| at <= turn);
        let Some(&((from, _), low)) = next.checked_sub(1).and_then(|last| self.0.get(last)) else { return 0.0 };
        match self.0.get(next) {
            Some(&((to, _), high)) if to > from => {
                low + (high - low) * (turn.0 - from).secs_f64() / (to - from).secs_f64()
            }
            _ => low,
        }
    }

    pub fn longest(&self) -> f64 {
        self.0.last().map_or(0.0, |&(_, wait)| wait)
    }

    fn thinned(&self) -> Self {
        let step = self.0.len().div_ceil(REPORTED_POINTS).max(1);
        Self(self.0.iter().step_by(step).chain(self.0.last()).copied().collect())
    }
}

/// How long work waits in a pool, with the shortest budgets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    /// For every flow, unless each is held to its share.
    pub shared: Option<Curve>,
    pub flows: BTreeMap<Name, FlowWaits>,
    /// How many times longer the waits are with the current budgets.
    pub slowdown: f64,
    /// When they began: what has passed since has been waited. Reports leave it out, or none would be like the last.
    #[serde(skip)]
    pub since: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowWaits {
    pub timely: Curve,
    /// The seconds that its yielded work takes once its turn comes.
    pub yielded: f64,
    /// The part of its demand that there is no room for. For any at all, it has to give tickets up.
    pub shortfall: f64,
}

impl Waits {
    pub fn curve(&self, workflow: &str) -> Option<&Curve> {
        self.shared.as_ref().or_else(|| Some(&self.flows.get(workflow)?.timely))
    }

    /// Small enough to tell other replicas: coarser, and only for the flows that wait longest.
    pub fn abridged(&self) -> Self {
        let mut flows: Vec<_> = self.flows.iter().collect();
        flows.sort_by(|(_, a), (_, b)| (b.timely.longest() + b.yielded).total_cmp(&(a.timely.longest() + a.yielded)));
        let thin =
            |(name, flow): (&Name, &FlowWaits)| (name.clone(), FlowWaits { timely: flow.timely.thinned(), ..*flow });
        Self {
            shared: self.shared.as_ref().map(Curve::thinned),
            flows: flows.into_iter().take(REPORTED_FLOWS).map(thin).collect(),
            slowdown: self.slowdown,
            since: None,
        }
    }
}
