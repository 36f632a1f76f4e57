//! Reserved shares, which protect tenants from each other, and then the workflows within each.
//!
//! A tenant with a noticeable load is a *party* of its own, and so are the tickets without a tenant. All other tenants
//! make one party, the *crowd*. Taken singly their loads would be noise, and any number of them costs as much as one.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::format_smolstr;

use super::springs::{Claim, share_out};
use super::step_queue::{StepQueue, Tier};
use super::tuning::*;
use crate::value::{Name, Span};

/// No user can give this name. A step queue with it as its tenant holds nothing, and counts the crowd's arrivals.
pub const CROWD: Name = Name::new_static(":crowd");

type Queues<'a, 'q> = &'a mut [&'q mut StepQueue];

/// Gives each step queue its party, sorts them by party, workflow and step, and returns the tenants that are parties.
pub fn sort_into_parties(queues: Queues, slots: f64) -> BTreeSet<Name> {
    let mut loads = BTreeMap::<_, (f64, f64, u64)>::new();
    for (tenant, queue) in queues.iter().filter_map(|queue| Some((queue.audience.tenant.as_ref()?, queue))) {
        let (arriving, backlog, runs) = loads.entry(tenant).or_default();
        *arriving += queue.arriving();
        for (tier, first) in Tier::ALL.into_iter().filter_map(|tier| Some((tier, queue.tier(tier).values().next()?))) {
            *backlog += queue.runs(tier) as f64 * queue.service.full / f64::from(first.allowed).max(queue.service.full);
            *runs += queue.runs(tier);
        }
    }
    let is_noticeable = |&(arriving, backlog, runs): &(f64, f64, u64)| {
        arriving.max(if runs as f64 >= FEW_TASKS / 2.0 { backlog } else { 0.0 }) >= slots / FEW_TASKS
    };
    let parties: BTreeSet<_> =
        loads.into_iter().filter(|(_, load)| is_noticeable(load)).map(|(tenant, _)| tenant.clone()).collect();
    for queue in queues.iter_mut() {
        queue.party = queue.audience.tenant.as_ref().map(|tenant| parties.get(tenant).cloned().unwrap_or(CROWD));
    }
    queues.sort_unstable_by(|a, b| (&a.party, &a.task.workflow, a.key).cmp(&(&b.party, &b.task.workflow, b.key)));
    parties
}

/// The step queues of each workflow of each party.
pub fn by_workflow<'a, 'q>(queues: Queues<'a, 'q>) -> impl Iterator<Item = Queues<'a, 'q>> {
    queues.chunk_by_mut(|a, b| a.task.workflow == b.task.workflow && a.party == b.party)
}

/// What a party's workflow is called in [`Plan::reserved`](super::plan::Plan::reserved).
pub fn share_name(workflow: &Name, party: Option<&Name>) -> Name {
    party.map_or_else(|| workflow.clone(), |party| format_smolstr!("{workflow}@{party}"))
}

/// If even the work that can be on time does not fit, reserves slots. Returns the part of each demand that they cover.
pub fn reserve_shares(queues: Queues, slots: f64) -> BTreeMap<Name, f64> {
    queues.iter_mut().for_each(|queue| (queue.reserved_every, queue.is_protected) = (None, false));
    let mut parties: Vec<_> = queues.chunk_by_mut(|a, b| a.party == b.party).collect();
    let mut parts = BTreeMap::new();
    let Some(shares) = divide(&mut parties, slots) else { return parts };
    for (party, of_party) in parties.into_iter().zip(shares) {
        let mut workflows: Vec<_> = by_workflow(party).collect();
        let shares = divide(&mut workflows, of_party.slots);
        for (index, workflow) in workflows.into_iter().enumerate() {
            let part = shares.as_ref().map_or(0.0, |shares| shares[index].part).max(of_party.part);
            workflow.iter_mut().for_each(|queue| reserve(queue, part));
            parts.insert(share_name(&workflow[0].task.workflow, workflow[0].party.as_ref()), part.min(1.0));
        }
    }
    parts
}

struct Share {
    /// What its members can divide between them.
    slots: f64,
    /// The part of its demand that is reserved.
    part: f64,
}

/// None if all of the groups fit.
fn divide(groups: &mut [Queues], slots: f64) -> Option<Vec<Share>> {
    let claim = |group: &Queues| Claim::of(group.iter().map(|queue| (least(queue), queue.elasticity)));
    let claims: Vec<_> = groups.iter().map(claim).collect();
    let demands = || claims.iter().map(Claim::demand);
    if slots <= 0.0 || demands().sum::<f64>() <= TARGET_LOAD * slots {
        return None;
    }
    let (greatest, is_alone) = (demands().fold(0.0, f64::max), demands().filter(|&demand| demand > 0.0).count() == 1);
    let shares = groups.iter_mut().zip(&claims).zip(share_out(&claims, slots)).map(|((group, claim), grant)| {
        let is_flooded = HEADROOM * claim.demand() <= greatest;
        let reserved = match is_flooded || claim.rigid > 0.0 {
            _ if is_alone || claim.demand() == 0.0 => 0.0,
            true => grant.entitlement.min(HEADROOM * claim.demand()),
            false => grant.slots / HEADROOM.powi(2),
        };
        let load: f64 = group.iter().map(|queue| queue.tension.load).sum();
        group.iter_mut().for_each(|queue| queue.tension.load *= (grant.slots / load).min(1.0));
        let slots = if is_alone { slots } else { grant.entitlement.min(slots) };
        Share { slots, part: reserved / claim.demand().max(f64::MIN_POSITIVE) }
    });
    Some(shares.collect())
}

/// The slots that it needs to be on time with its shortest budget.
fn least(queue: &StepQueue) -> f64 {
    queue.tension.timely * queue.least_part()
}

fn reserve(queue: &mut StepQueue, part: f64) {
    queue.is_protected = part >= 0.999;
    // A step queue is owed its first slot at once. The crowd's come and go with each ticket, so for them a part of a
    // reservation would be as good as the whole.
    let own = if queue.party == Some(CROWD) && !queue.is_protected { 0.0 } else { part * least(queue) };
    queue.reserved_every = (own > 0.0).then(|| Span::from_secs_f64(queue.tension.service_time / own));
}
