//! A review: measure every lane's demand, shorten budgets, stretch shares, and give up what cannot fit.

use super::demand::{Measured, least_part, measure};
use super::engines::Engines;
use super::flow::Share;
use super::lane::Lane;
use super::pool::Pool;
use super::record::{Record, Records};
use super::springs::{Grant, Spring, compress, share_out};
use super::triage::triage;
use super::waits::{Backlog, Curve, FlowWaits, Waits};
use crate::value::{Span, Time};

/// The part of the healthy slots that budgets aim to fill.
const TARGET: f64 = 0.95;
/// Flows that ask too much make way early for this much more than the others ask, since those come in bursts.
const HEADROOM: f64 = 0.25;
/// How many queued entries a review weighs one by one.
const TRIAGE_DEPTH: usize = 16_384;

/// What the last review found, and when the next is due.
#[derive(Debug, Default)]
pub struct Review {
    /// Even the shortest budgets leave no room for all that is asked, late work included.
    pub is_overloaded: bool,
    /// There is no room even for the work that can still be on time.
    pub is_stretched: bool,
    pub waits: Waits,
    /// The healthy slots that it planned for.
    pub slots: f64,
    at: Time,
    /// The shortest time that any of the tasks holds a slot.
    pulse: Span,
    /// About how many entries it looked at.
    cost: usize,
    changes: usize,
    changed_at: Time,
    /// Whether the pool has stood idle for so long that its past arrivals say nothing.
    has_gone_cold: bool,
}

impl Review {
    pub fn pending(now: Time) -> Self {
        Self { at: Time::MIN, changed_at: now, ..Self::default() }
    }

    pub fn expire(&mut self) {
        self.at = Time::MIN;
    }

    pub fn count_change(&mut self, was_idle: bool, now: Time) {
        self.has_gone_cold |= was_idle && self.is_long_quiet(now);
        self.changes += 1;
        self.changed_at = now;
    }

    fn is_long_quiet(&self, now: Time) -> bool {
        now - self.changed_at > self.pulse.times(8.0).max(Span::from_secs(1))
    }

    /// A review waits until enough changes, or enough time, have paid for the last one.
    fn is_due(&self, now: Time) -> bool {
        // In each pulse every slot could have run a task.
        let pulses = 1.0 + self.cost as f64 / (16.0 * self.slots.max(1.0));
        self.changes >= 24 + self.cost / 2
            || self.is_older_than(self.pulse.max(Span::from_millis(5)).times(pulses), now)
    }

    fn is_older_than(&self, age: Span, now: Time) -> bool {
        now - self.at > age.max(Span::from_micros(50 * self.cost as i64))
    }
}

impl Pool {
    pub fn review_if_due(&mut self, engines: &Engines, now: Time) {
        let slots = engines.capacity(&self.name, now);
        if self.review.is_due(now) || (self.review.slots > 0.0) != (slots > 0.0) {
            self.review = self.review(slots, now);
        }
    }

    /// For what people and other replicas are told, which is recent however long the tasks are.
    pub fn review_for_report(&mut self, engines: &Engines, now: Time) {
        if self.review.is_older_than(Span::from_secs(1), now) {
            self.review.expire();
        }
        self.review_if_due(engines, now);
    }

    fn review(&mut self, slots: f64, now: Time) -> Review {
        let is_cold = self.review.has_gone_cold || (self.is_idle() && self.review.is_long_quiet(now));
        let (lanes, pulse) = self.refresh_lanes(is_cold, now);
        let (names, mut flows): (Vec<_>, Vec<_>) =
            self.queue.flows.iter_mut().map(|(name, flow)| (name, measure(flow, now))).unzip();

        let (fits, slowdown) = shorten(&mut flows, &self.records, TARGET * slots);
        let is_stretched = flows.iter().map(Measured::demand).sum::<f64>() > TARGET * slots;
        let claims: Vec<_> = flows.iter().map(|measured| measured.claim).collect();
        let grants = if is_stretched && slots > 0.0 { share_out(&claims, slots) } else { Vec::new() };

        let precedence = precedence(&flows, &grants);

        let mut cost = 4 * lanes;
        let mut waits = Waits { slowdown, since: Some(now), ..Waits::default() };
        for (index, (name, measured)) in names.into_iter().zip(&mut flows).enumerate() {
            let grant = grants.get(index).copied();
            let room = stretch(measured, grant, precedence);
            cost += measured.backlog.len() + triage(measured.flow, room, (TRIAGE_DEPTH / lanes).max(4), now);
            if grant.is_some() || measured.yielded > 0.0 {
                let slots = grant.map_or(slots, |grant| grant.entitlement).max(0.01);
                let timely = measured.backlog.curve(slots, &[], now);
                let shortfall = room.map_or(0.0, |room| 1.0 - room / measured.demand());
                let flow = FlowWaits { timely, yielded: measured.yielded / slots, shortfall };
                waits.flows.insert(name.clone(), flow);
            }
        }
        if grants.is_empty() {
            waits.shared = Some(shared_curve(flows, slots, now));
        }
        self.queue.refile_all(now);
        Review {
            is_overloaded: !fits,
            is_stretched,
            waits,
            at: now,
            slots,
            pulse,
            cost,
            changed_at: self.review.changed_at,
            ..Review::default()
        }
    }

    /// Updates what each lane believes. Returns their number, and the shortest time that any holds a slot.
    fn refresh_lanes(&mut self, is_cold: bool, now: Time) -> (usize, Span) {
        let (mut count, mut pulse) = (0, None);
        for lane in self.queue.flows.values_mut().flat_map(|flow| flow.lanes.values_mut()) {
            lane.believe(self.records.get(&lane.task), now);
            if is_cold {
                lane.arrivals = Default::default();
            }
            lane.arrivals.age(now);
            count += 1;
            pulse = pulse.into_iter().chain(Some(lane.hold.full).filter(|&hold| hold > Span::ZERO)).min();
        }
        (count.max(1), pulse.unwrap_or_default())
    }
}

/// Step one: shrinks budgets. Returns whether that is enough, and how much slower than the shortest they leave the work.
fn shorten(flows: &mut [Measured], records: &Records, capacity: f64) -> (bool, f64) {
    let mut lanes: Vec<_> = flows.iter_mut().flat_map(|measured| measured.flow.lanes.values_mut()).collect();
    let spring = |lane: &&mut Lane| {
        let demand = lane.tension.demand;
        Spring { load: demand, minimum: demand * least_part(lane), elasticity: demand * lane.elasticity }
    };
    let mut springs: Vec<_> = lanes.iter().map(spring).collect();
    let fits = compress(&mut springs, capacity);
    for (lane, spring) in lanes.iter_mut().zip(&springs) {
        let part = if spring.load < lane.tension.demand { spring.load / lane.tension.demand } else { 1.0 };
        lane.tension.load = spring.load;
        lane.tension.hold = lane.hold.full.times(part);
        lane.tension.budget = lane.duration.map(|bounds| Record::budget_for(records.get(&lane.task), bounds, part));
    }
    let (load, least) = springs.iter().fold((0.0, 0.0), |sums, spring| (sums.0 + spring.load, sums.1 + spring.minimum));
    (fits, if least > 0.0 { load / least } else { 1.0 })
}

/// The part of its grant within which a flow that asks too much is served on equal terms.
fn precedence(flows: &[Measured], grants: &[Grant]) -> f64 {
    let granted = |exceeding: bool| {
        let flows = flows.iter().zip(grants).filter(|&(measured, &grant)| measured.exceeds(grant) == exceeding);
        flows.map(|(_, grant)| grant.slots).sum::<f64>()
    };
    (1.0 - HEADROOM * granted(false) / granted(true).max(f64::EPSILON)).max(0.75)
}

/// Step two: holds a flow to its grant. Returns the slots that it must make do with, if they are too few.
fn stretch(measured: &mut Measured, grant: Option<Grant>, precedence: f64) -> Option<f64> {
    let exceeds = grant.is_some_and(|grant| measured.exceeds(grant));
    let part = if exceeds { precedence } else { 1.0 };
    let lanes = measured.flow.lanes.values();
    let (load, rate) = lanes.fold((0.0, 0.0), |(load, rate), lane| {
        (load + lane.tension.load, rate + lane.tension.load / lane.tension.hold.secs_f64().max(1e-6))
    });
    // A flow that has not been measured yet is entitled to a slot, or it never would be.
    let share = |grant: Grant| match rate > 0.0 && grant.entitlement > 0.0 {
        true => Share { slots: part * grant.entitlement, hold: Span::from_secs_f64(load / rate) },
        false => Share { slots: 1.0, hold: Span::from_secs(1) },
    };
    measured.flow.share = grant.map(share);
    let slots = grant?.slots;
    for lane in measured.flow.lanes.values_mut().filter(|_| slots < load) {
        lane.tension.load *= slots / load;
    }
    exceeds.then_some(slots)
}

/// The waits in a pool that serves all flows in one deadline order.
fn shared_curve(flows: Vec<Measured>, slots: f64, now: Time) -> Curve {
    let (mut backlog, mut inflow) = (Backlog::default(), Vec::<(f64, f64)>::new());
    for measured in flows {
        backlog.merge(measured.backlog);
        for lane in measured.flow.lanes.values().filter(|lane| lane.interval.min.is_none()) {
            for (allowed, rate) in lane.arrivals.rates() {
                let load = rate * lane.hold.full.secs_f64() * least_part(lane);
                match inflow.iter_mut().find(|(known, _)| *known == allowed) {
                    Some((_, sum)) => *sum += load,
                    None => inflow.push((allowed, load)),
                }
            }
        }
    }
    backlog.curve(slots.max(1.0), &inflow, now)
}
