//! Elastic compression (Buttazzo), in one sweep (Sudvarg, Gill and Baruah), and the shares built on it.

use super::tuning::RIGID_PART;

#[derive(Clone, Copy, Debug)]
pub struct Spring {
    pub load: f64,
    pub minimum: f64,
    /// Its part of any compression is in proportion to this. Zero is rigid.
    pub elasticity: f64,
}

/// Compresses the springs until their loads fit, or all are at their minimum. Returns whether they fit.
pub fn compress(springs: &mut [Spring], capacity: f64) -> bool {
    let mut excess = springs.iter().map(|spring| spring.load).sum::<f64>() - capacity;
    if excess <= 0.0 {
        return true;
    }
    // In the order in which they reach their minimum, so that no pinned spring is looked at twice.
    let travel = |spring: &Spring| (spring.load - spring.minimum) / spring.elasticity;
    let mut adjustable: Vec<_> = springs.iter_mut().filter(|spring| spring.elasticity > 0.0).collect();
    adjustable.sort_by(|a, b| travel(a).total_cmp(&travel(b)));
    let mut elasticity: f64 = adjustable.iter().map(|spring| spring.elasticity).sum();
    for spring in adjustable {
        let part = spring.elasticity / elasticity.max(spring.elasticity);
        let given = (excess * part).min(spring.load - spring.minimum).max(0.0);
        spring.load -= given;
        excess -= given;
        elasticity -= spring.elasticity;
    }
    excess <= 1e-9 * capacity
}

/// What one workflow asks of a pool, in slots.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    pub rigid: f64,
    pub elastic: f64,
    /// The sum of each elastic load times its elasticity.
    pub elasticity: f64,
}

impl Claim {
    /// From the load and the elasticity of each of its springs.
    pub fn of(springs: impl Iterator<Item = (f64, f64)>) -> Self {
        springs.fold(Self::default(), |claim, (load, elasticity)| match elasticity > 0.0 {
            true => Self { elastic: claim.elastic + load, elasticity: claim.elasticity + load * elasticity, ..claim },
            false => Self { rigid: claim.rigid + load, ..claim },
        })
    }

    pub fn demand(&self) -> f64 {
        self.rigid + self.elastic
    }
}

/// What it is granted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    pub slots: f64,
    /// What it would be granted if it asked for more: its bursts go first up to this.
    pub entitlement: f64,
}

/// Divides the slots between workflows. Rigid load is served first, and nobody is pushed below an equal part.
pub fn share_out(claims: &[Claim], slots: f64) -> Vec<Grant> {
    let elastic: f64 = claims.iter().map(|claim| claim.elastic).sum();
    let for_rigid = (slots - elastic).max(RIGID_PART * slots);
    let rigid = divide(claims.iter().map(|claim| (claim.rigid, claim.rigid)), for_rigid);
    let rest = slots - rigid.iter().map(|grant| grant.slots).sum::<f64>();
    let elastic = divide(claims.iter().map(|claim| (claim.elastic, claim.elasticity)), rest);
    let add = |(rigid, elastic): (Grant, Grant)| Grant {
        slots: rigid.slots + elastic.slots,
        entitlement: rigid.entitlement + elastic.entitlement,
    };
    rigid.into_iter().zip(elastic).map(add).collect()
}

fn divide(loads: impl Iterator<Item = (f64, f64)> + Clone, slots: f64) -> Vec<Grant> {
    let equal_part = slots / loads.clone().filter(|&(load, _)| load > 0.0).count().max(1) as f64;
    let spring = |(load, elasticity): (f64, f64)| Spring { load, minimum: load.min(equal_part), elasticity };
    let mut springs: Vec<_> = loads.map(spring).collect();
    compress(&mut springs, slots);
    let entitlement = |load: f64| if load > 0.0 { load.max(equal_part) } else { 0.0 };
    springs.iter().map(|spring| Grant { slots: spring.load, entitlement: entitlement(spring.load) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The periods after compression, of tasks given as (time, period, longest period, elasticity).
    fn periods(tasks: &[(f64, f64, f64, f64)]) -> Option<Vec<f64>> {
        let spring = |&(time, period, longest, elasticity): &(f64, f64, f64, f64)| Spring {
            load: time / period,
            minimum: time / longest,
            elasticity,
        };
        let mut springs: Vec<_> = tasks.iter().map(spring).collect();
        let fits = compress(&mut springs, 1.0);
        fits.then(|| {
            tasks.iter().zip(springs).map(|(task, spring)| (1e3 * task.0 / spring.load).round() / 1e3).collect()
        })
    }

    #[test]
    fn compression_gives_the_published_periods() {
        let four = [(24., 33., 500., 0.), (24., 100., 500., 1.), (24., 100., 500., 1.5), (24., 100., 500., 2.)];
        assert_eq!(periods(&four), Some(vec![33., 174.051, 276.382, 500.]));
        let four = [(30., 100., 500., 1.), (60., 200., 500., 1.), (90., 300., 500., 1.), (24., 50., 500., 0.)];
        assert_eq!(periods(&four), Some(vec![176.471, 352.941, 500., 50.]));
        let three = |period| periods(&[(10., 20., 25., 1.), (10., 40., 50., 1.), (15., period, period, 0.)]);
        assert_eq!(three(50.), Some(vec![21.053, 44.444, 50.]));
        assert_eq!(three(40.), Some(vec![23.529, 50., 40.]));
        assert_eq!(three(35.), None);
    }

    fn shares(claims: &[(f64, f64, f64)]) -> Vec<f64> {
        let claim = |&(rigid, elastic, each): &(f64, f64, f64)| Claim { rigid, elastic, elasticity: elastic * each };
        let grants = share_out(&claims.iter().map(claim).collect::<Vec<_>>(), 10.0);
        grants.iter().map(|grant| (grant.slots * 100.0).round() / 100.0).collect()
    }

    #[test]
    fn rigid_load_is_kept_up_to_nine_tenths() {
        assert_eq!(shares(&[(6., 0., 0.), (0., 20., 1.)]), [6., 4.]);
        assert_eq!(shares(&[(30., 0., 0.), (0., 20., 1.)]), [9., 1.]);
        assert_eq!(shares(&[(30., 0., 0.), (2., 0., 0.)]), [8., 2.]);
    }

    #[test]
    fn nobody_is_pushed_below_an_equal_part() {
        assert_eq!(shares(&[(0., 3., 1.), (0., 200., 1.)]), [3., 7.]);
        assert_eq!(shares(&[(0., 8., 1.), (0., 200., 1.)]), [5., 5.]);
    }

    #[test]
    fn the_more_elastic_workflow_gives_more() {
        assert_eq!(shares(&[(0., 6., 1.), (0., 6., 0.25), (0., 1., 1.)]), [3.6, 5.4, 1.]);
    }
}
