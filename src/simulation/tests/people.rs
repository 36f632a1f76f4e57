//! Work like people's: few slots, times that vary, attempts that fail and tickets of different value.

use super::*;

/// Two steps on three slots at 120% load. One ticket in five is worth ten of the others.
const TEAM: &str = "
workflows: [{name: w, tasks: [{id: a, timeout: 100h}, {id: b, after: [a], timeout: 100h, retry: {attempts: 20}}]}]
tasks: {a: {takes: 10m, spread: 0.6}, b: {takes: 16m, spread: 0.6, fails: 0.2}}
engines: [{name: team, slots: 3}]
arrivals:
  - {workflow: w, count: 2400, for: 25000m, deadline: {min: 1h, max: 6h}}
  - {workflow: w, count: 600, for: 25000m, deadline: {min: 1h, max: 6h}, value: 10}
";

#[test]
fn more_value_is_on_time_than_under_any_rival() {
    let scenario = load(TEAM).unwrap();
    let [hooke, rivals @ ..] = Policy::ALL.map(|policy| scenario.run(policy, QUIET));
    assert!(rivals.iter().all(|rival| rival.value_on_time_share < hooke.value_on_time_share), "{rivals:?}");
    assert!(hooke.value_on_time_share > hooke.on_time_share + 0.08, "{hooke:?}");
    // Nobody is dropped, and the failed attempts are run again.
    assert!(rivals.iter().chain([&hooke]).all(|outcome| outcome.failed == 0 && outcome.tasks > 6_600));
}

#[test]
fn the_chance_is_near_the_share_that_is_on_time() {
    let warnings = load(TEAM).unwrap().run(Policy::Hooke, QUIET).forecast;
    let tenths = warnings.chance_at_creation.into_iter().chain(warnings.chance_at_half_time);
    let full: Vec<_> = tenths.filter(|tenth| tenth.tally.tickets >= 200).collect();
    assert!(full.len() >= 4, "{warnings:?}");
    for Tenth { tally, expected } in full {
        assert!((tally.on_time as f64 - expected).abs() < 0.15 * tally.tickets as f64, "{tally:?} for {expected}");
    }
}

#[test]
fn slots_that_follow_what_is_needed_keep_up_with_a_fivefold_swing() {
    let scenario = "
workflows: [{name: w, deadline: 5s, tasks: [{id: a}, {id: b, after: [a]}]}]
tasks: {a: {takes: 300ms, spread: 0.5}, b: {takes: 300ms, spread: 0.5}}
engines: [{name: e, slots: 1, autoscale: 1s}]
arrivals:
  - {workflow: w, rate: 5/s, for: 200s}
  - {workflow: w, rate: 20/s, from: 40s, for: 40s}
  - {workflow: w, rate: 20/s, from: 120s, for: 40s}
";
    let outcome = load(scenario).unwrap().run(Policy::Hooke, QUIET);
    assert!(outcome.on_time_share >= 0.99 && outcome.utilisation >= 1.0 / 1.3, "{outcome:?}");
}

/// Forty cases of an hour each, all at once, for a day's work.
fn desk(assignee: &str, staff: &str) -> Outcome {
    let scenario = format!(
        "workflows: [{{name: w, deadline: 21h, tasks: [{{id: a, manual: true, assignee: \"{assignee}\"}}]}}]
tasks: {{a: {{takes: 1h, spread: 0}}}}
arrivals: [{{workflow: w, count: 40}}]
{staff}"
    );
    load(&scenario).unwrap().run(Policy::Hooke, QUIET)
}

#[test]
fn manual_tasks_go_only_to_workers_and_reserved_ones_only_to_their_assignee() {
    let team = "engines: [{name: idle, slots: 9}]\nworkers: [{name: ada, slots: 1}, {name: bob, slots: 1}]";
    let hours = |outcome: Outcome| (outcome.tasks, (outcome.ended_after_ms / 3.6e6).round());
    assert_eq!(hours(desk("null", team)), (40, 20.0));
    assert_eq!(hours(desk("'ada'", team)), (40, 40.0));
    assert_eq!(hours(desk("'ada'", "engines: [{name: team, slots: 4}]")), (40, 10.0));
    let joins = "workers: [{name: ada, slots: 1}, {name: bob, slots: 0, changes: [{at: 10h, slots: 1}]}]";
    assert_eq!(hours(desk("null", joins)), (40, 25.0));
}

#[test]
fn a_run_ends_when_nobody_can_take_what_is_left() {
    let outcome = desk("'nobody'", "workers: [{name: ada, slots: 1, autoscale: 1h}]");
    assert_eq!((outcome.failed, outcome.tasks), (40, 0));
    assert!(outcome.first_failure.unwrap().contains("never finished"));
}

#[test]
fn workers_fail_and_time_out_as_engines_do() {
    let scenario = |takers: &str| {
        TEAM.replace("engines", takers).replace("a, timeout: 100h", "a, timeout: 20m, retry: {attempts: 20}")
    };
    let [pushed, pulled] =
        ["engines", "workers"].map(|takers| load(&scenario(takers)).unwrap().run(Policy::Hooke, QUIET));
    assert!(pulled.failed == 0 && pulled.tasks > 6_850, "{pulled:?}");
    assert!(pulled.on_time_share > pushed.on_time_share - 0.03, "{pulled:?} against {pushed:?}");
}
