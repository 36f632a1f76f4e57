//! The outcomes that `docs/scheduling.md` promises: chains of three 40 ms tasks on 8 slots, for 15 s.

use serde_json::{Value, json};

use super::*;
use crate::value::Span;

/// One workflow's traffic. Times are in milliseconds.
#[derive(Clone, Copy)]
struct Traffic {
    /// Offered work at full budgets, over capacity.
    load: f64,
    deadlines: (f64, f64),
    shortest: f64,
    is_rigid: bool,
    /// The stretches in which its tickets arrive, and how long each is.
    arrives: (u32, f64),
}

const fn steady(load: f64, deadlines: (f64, f64)) -> Traffic {
    Traffic { load, deadlines, shortest: 40.0, is_rigid: false, arrives: (1, 15_000.0) }
}

const fn elastic(load: f64) -> Traffic {
    Traffic { shortest: 10.0, ..steady(load, (600.0, 2_000.0)) }
}

const OVERLOAD: Traffic = steady(1.5, (600.0, 2_000.0));
const FLOOD: Traffic = steady(2.0, (600.0, 600.0));
const BULK: Traffic = Traffic { arrives: (1, 0.0), ..steady(2.0, (3.6e6, 3.6e6)) };

/// The judged workflow comes first. Then whether budgets are honoured, the least share on time, and the least budget.
const ROWS: [(&str, &[Traffic], bool, f64, f64); 9] = [
    ("bursts", &[Traffic { arrives: (5, 1_000.0), ..steady(0.8, (400.0, 8_000.0)) }], false, 0.98, 0.0),
    ("overload", &[OVERLOAD], false, 0.65, 0.0),
    ("budgets ignored", &[elastic(1.5)], false, 0.65, 0.0),
    ("budgets honoured", &[elastic(2.0)], true, 0.98, 0.40),
    ("light", &[elastic(0.5)], true, 0.99, 0.97),
    ("rigid", &[Traffic { is_rigid: true, ..steady(0.6, (1_000.0, 1_000.0)) }, FLOOD], false, 0.98, 0.0),
    ("quiet", &[steady(0.3, (1_000.0, 1_000.0)), FLOOD], false, 0.98, 0.0),
    ("urgent", &[steady(0.1, (250.0, 250.0)), FLOOD], false, 0.95, 0.0),
    ("bulk", &[steady(0.7, (1_000.0, 1_000.0)), BULK], false, 0.98, 0.0),
];

#[derive(Clone, Copy)]
struct World {
    seed: u64,
    /// Multiplies every time.
    scale: f64,
    /// Multiplies the durations that are declared, if any are.
    declares: Option<f64>,
    has_unsteady_engines: bool,
    has_workers: bool,
}

const USUAL: World =
    World { seed: 1, scale: 1.0, declares: Some(1.0), has_unsteady_engines: false, has_workers: false };

impl World {
    fn span(self, millis: f64) -> Span {
        Span::from_secs_f64(millis * self.scale / 1e3)
    }

    fn workflow(self, name: &str, traffic: &Traffic) -> Value {
        let task = |(id, after): (&str, &[&str])| {
            let mut task = json!({"id": id, "after": after});
            if let Some(by) = self.declares {
                task["duration"] = json!({"min": self.span(traffic.shortest * by), "max": self.span(40.0 * by)});
            }
            if traffic.is_rigid {
                task["elasticity"] = json!(0);
            }
            task
        };
        json!({"name": name, "tasks": ([("a", &[][..]), ("b", &["a"]), ("c", &["b"])].map(task))})
    }

    fn arrivals(self, name: &str, traffic: &Traffic) -> Vec<Value> {
        let (stretches, lasting) = traffic.arrives;
        let stretch = |index: u32| {
            json!({
                "workflow": name,
                "count": (1_000.0 * traffic.load).round() as u32 / stretches,
                "from": self.span(f64::from(index * 15_000 / stretches)),
                "for": self.span(lasting),
                "deadline": {"min": self.span(traffic.deadlines.0), "max": self.span(traffic.deadlines.1)},
            })
        };
        (0..stretches).map(stretch).collect()
    }

    fn engines(self, honours: bool) -> Value {
        if self.has_workers {
            return (0..8).map(|n| json!({"name": format!("w{n}"), "slots": 1, "honours_budgets": honours})).collect();
        }
        if !self.has_unsteady_engines {
            return json!([{"name": "e", "slots": 8, "honours_budgets": honours}]);
        }
        // Always worth 8 slots: one engine goes as another comes, and later two make up for slowing down.
        let (swap, slow) = (self.span(4_000.0), self.span(9_000.0));
        json!([
            {"name": "goes", "slots": 4, "honours_budgets": honours, "changes": [{"at": swap, "slots": 0}]},
            {"name": "comes", "slots": 0, "honours_budgets": honours,
             "changes": [{"at": swap, "slots": 4}, {"at": slow, "slots": 6, "slowdown": 1.2}]},
            {"name": "slows", "slots": 4, "honours_budgets": honours,
             "changes": [{"at": slow, "slots": 4, "slowdown": 1.33}]},
        ])
    }

    fn run(self, traffic: &[Traffic], honours: bool, policy: Policy) -> Outcome {
        let named = || ["judged", "other"].into_iter().zip(traffic);
        let takes = json!({"takes": self.span(40.0)});
        let takers = if self.has_workers { "workers" } else { "engines" };
        let scenario = json!({
            "workflows": named().map(|(name, traffic)| self.workflow(name, traffic)).collect::<Vec<_>>(),
            "arrivals": named().flat_map(|(name, traffic)| self.arrivals(name, traffic)).collect::<Vec<_>>(),
            takers: self.engines(honours),
            "tasks": {"a": takes, "b": takes, "c": takes},
            "overhead": self.span(1.0),
            "seed": self.seed,
        });
        load(&scenario.to_string()).unwrap().run(policy, QUIET)
    }

    fn keeps_every_promise(self) {
        let mut broken = Vec::new();
        // Without a duration there are no budgets to honour.
        for (row, traffic, honours, on_time, budget) in
            ROWS.into_iter().filter(|row| self.declares.is_some() || row.4 == 0.0)
        {
            let outcome = self.run(traffic, honours, Policy::Hooke);
            let (share, mean) = (outcome.workflows[0].tally.share().unwrap(), outcome.mean_budget.unwrap_or(1.0));
            // Budgets are whole milliseconds, which is too coarse for declarations of 1 to 4 ms.
            let budget = if self.declares < Some(1.0) { 0.0 } else { budget };
            if share < on_time || mean < budget {
                broken.push(format!("{row}: {share:.3} on time, mean budget {mean:.3}"));
            }
        }
        assert_eq!(broken, [""; 0]);
    }
}

#[test]
fn the_promises_hold() {
    USUAL.keeps_every_promise();
}

#[test]
fn they_hold_when_everything_takes_a_thousand_times_longer() {
    World { seed: 2, scale: 1_000.0, ..USUAL }.keeps_every_promise();
}

#[test]
fn they_hold_with_no_durations_declared() {
    World { seed: 3, declares: None, ..USUAL }.keeps_every_promise();
}

#[test]
fn they_hold_with_durations_ten_times_too_long() {
    World { seed: 4, declares: Some(10.0), ..USUAL }.keeps_every_promise();
}

#[test]
fn they_hold_with_durations_ten_times_too_short() {
    World { seed: 5, declares: Some(0.1), ..USUAL }.keeps_every_promise();
}

#[test]
fn they_hold_while_engines_come_go_and_slow_down() {
    World { seed: 6, has_unsteady_engines: true, ..USUAL }.keeps_every_promise();
}

#[test]
fn they_hold_with_workers_in_place_of_engines() {
    World { has_workers: true, ..USUAL }.keeps_every_promise();
}

#[test]
fn the_simple_policies_stay_below_the_two_thirds_that_fit() {
    for (policy, expected) in [(Policy::Fifo, 0.55..0.66), (Policy::Edf, 0.2..0.6), (Policy::Priority, 0.58..0.69)] {
        let share = USUAL.run(&[OVERLOAD], false, policy).on_time_share;
        assert!(expected.contains(&share), "{policy:?}: {share}");
    }
}

#[test]
fn lateness_is_foretold_by_half_time_and_seldom_wrongly() {
    for scale in [1.0, 1_000.0] {
        let warned = World { scale, ..USUAL }.run(&[OVERLOAD], false, Policy::Hooke).forecast;
        assert!(warned.late_flagged_by_half * 10 >= warned.late * 9, "{warned:?}");
        assert!(warned.flagged_but_on_time * 3 <= warned.flagged, "{warned:?}");
        let light = World { scale, ..USUAL }.run(&[elastic(0.5)], true, Policy::Hooke);
        assert!(light.forecast.flagged * 50 < light.total.tickets, "{:?}", light.forecast);
    }
}
