//! Overload met on the way: tickets that come back to a pool, or that pass through several.

use serde_json::{Value, json};

use super::*;

/// A chain with one task for each of the `stops`, of which `sleep` needs no engine. Six tickets come each second.
fn run(stops: &[&str], slots: &[(&str, u32)]) -> Outcome {
    let task = |(index, &stop): (usize, &&str)| {
        let (id, after) = (format!("t{index}"), Vec::from_iter(index.checked_sub(1).map(|last| format!("t{last}"))));
        match stop {
            "sleep" => json!({"id": id, "after": after, "sleep": "10s"}),
            pool => json!({"id": id, "after": after, "pool": pool, "duration": "2s"}),
        }
    };
    let scenario = json!({
        "workflows": [{"name": "w", "tasks": stops.iter().enumerate().map(task).collect::<Value>()}],
        "engines": slots.iter().map(|(pool, slots)| json!({"name": pool, "pool": pool, "slots": slots})).collect::<Value>(),
        "arrivals": [{"workflow": "w", "rate": "6/s", "for": "500s", "deadline": {"min": "30s", "max": "90s"}}],
    });
    load(&scenario.to_string()).unwrap().run(Policy::Hooke, QUIET)
}

/// The tightest pool has 150% load, so two thirds can be on time.
fn assert_coped(Outcome { on_time_share, forecast, .. }: Outcome) {
    assert!(on_time_share >= 0.67, "{on_time_share}");
    assert!(forecast.late_flagged_by_half * 100 >= forecast.late * 85, "{forecast:?}");
    assert!(forecast.flagged_but_on_time * 100 <= forecast.flagged * 15, "{forecast:?}");
}

#[test]
fn a_pool_counts_the_work_that_tickets_will_bring_back_to_it() {
    assert_coped(run(&["tight", "roomy", "tight"], &[("tight", 16), ("roomy", 40)]));
    assert_coped(run(&["tight", "sleep", "tight"], &[("tight", 16)]));
}

#[test]
fn an_overloaded_pool_leaves_time_for_a_tighter_one_after_it() {
    assert_coped(run(&["tight", "tighter"], &[("tight", 10), ("tighter", 8)]));
}

#[test]
fn overload_is_foreseen_at_either_end_of_the_way() {
    assert_coped(run(&["tight", "roomy"], &[("tight", 8), ("roomy", 40)]));
    assert_coped(run(&["roomy", "tight"], &[("tight", 8), ("roomy", 40)]));
}

#[test]
fn a_return_that_is_far_off_raises_no_false_alarm() {
    let scenario = "
workflows:
  - {name: w, tasks: [{id: a, duration: 1s}, {id: nap, after: [a], sleep: 1h}, {id: b, after: [nap], duration: 1s}]}
engines: [{name: e, slots: 10}]
arrivals: [{workflow: w, count: 1100, deadline: 3702s}]
";
    let Outcome { total, forecast, .. } = load(scenario).unwrap().run(Policy::Hooke, QUIET);
    assert!(total.on_time > 950 && forecast.flagged_but_on_time < 200, "{total:?} {forecast:?}");
}
