//! The search for the fewest slots that reach a share of tickets on time.

use serde::Serialize;

use super::outcome::Outcome;
use super::run::Trial;
use super::scenario::MAX_SLOTS;
use crate::value::Name;

/// In how many steps all pools are shrunk together, before each is shrunk alone.
const STEPS: u32 = 16;

#[derive(Clone, Debug, Serialize)]
pub struct Sizing {
    pub target: f64,
    /// The share on time with these slots, or with unlimited ones if the target is out of reach.
    pub on_time_share: f64,
    /// None if no number of slots reaches the target.
    pub pools: Option<Vec<PoolSize>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PoolSize {
    pub name: Name,
    /// As the scenario has it.
    pub slots: u32,
    pub needed: u32,
}

/// Finds slots from which no pool can spare one. It takes more slots never to do harm.
pub(super) fn size(base: &Trial, target: f64) -> Sizing {
    let most_missed = ((1.0 - target) * base.arrivals.len() as f64 + 1e-9) as u64;
    let run = |slots: &[u32], most_missed| {
        let slots: Vec<_> = base.slots.iter().zip(slots).map(|((name, _), &slots)| (name.clone(), slots)).collect();
        Trial { slots: &slots, most_missed, ..*base }.run()
    };
    let reaches = |outcome: &Outcome| outcome.total.tickets - outcome.total.on_time <= most_missed;
    // Each success has fewer slots than the last, so the last one's share is that of the answer.
    let mut on_time_share = 0.0;
    let mut is_enough = |slots: &[u32]| {
        let outcome = Some(run(slots, most_missed)).filter(reaches);
        outcome.inspect(|outcome| on_time_share = outcome.on_time_share).is_some()
    };
    let mut slots: Vec<_> = base.slots.iter().map(|(_, written)| (*written).clamp(1, MAX_SLOTS)).collect();
    for doublings in 0.. {
        if is_enough(&slots) {
            break;
        }
        // Twice the slots are too few, so perhaps any number is.
        if doublings == 1 {
            let unlimited = run(&vec![MAX_SLOTS; slots.len()], u64::MAX);
            if !reaches(&unlimited) {
                return Sizing { target, on_time_share: unlimited.on_time_share, pools: None };
            }
        }
        slots.iter_mut().for_each(|slots| *slots = (2 * *slots).min(MAX_SLOTS));
    }
    // Or else the first pool would use up all the misses that are allowed.
    if slots.len() > 1 {
        let shrunk = |steps: u32| slots.iter().map(|slots| (slots * steps).div_ceil(STEPS)).collect::<Vec<_>>();
        slots = shrunk(least(STEPS, |steps| is_enough(&shrunk(steps))));
    }
    for pool in 0..slots.len() {
        let mut tried = slots.clone();
        slots[pool] = least(slots[pool], |count| {
            tried[pool] = count;
            is_enough(&tried)
        });
    }
    let pool = |((name, slots), needed): (&(Name, u32), u32)| PoolSize { name: name.clone(), slots: *slots, needed };
    Sizing { target, on_time_share, pools: Some(base.slots.iter().zip(slots).map(pool).collect()) }
}

/// The least number from 1 that is enough, given one that is.
fn least(mut enough: u32, mut is_enough: impl FnMut(u32) -> bool) -> u32 {
    let mut too_few = 0;
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if is_enough(middle) { enough = middle } else { too_few = middle }
    }
    enough
}
