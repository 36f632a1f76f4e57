//! Rework, races and limits, as forecasts and the simulator see them.

use super::*;

fn run(scenario: &str) -> Outcome {
    load(scenario).unwrap().run(Policy::Hooke, QUIET)
}

/// Within 0.07 of the share on time, over all tickets.
fn assert_calibrated(outcome: &Outcome) {
    let expected: f64 = outcome.forecast.chance_at_creation.iter().map(|tenth| tenth.expected).sum();
    let chance = expected / outcome.total.tickets as f64;
    assert!((chance - outcome.on_time_share).abs() < 0.07, "{chance} for {}", outcome.on_time_share);
}

#[test]
fn the_chance_allows_for_rework() {
    let outcome = run("
workflows: [{name: w, deadline: 50m, tasks: [{id: fix, timeout: 9h},
  {id: review, after: [fix], signal: {name: s}, emits: [{back_to: fix, when: '!outputs.review', at_most: 50}]}]}]
tasks: {fix: {takes: 10m, spread: 0.3}, review: {takes: 10m, spread: 0.3, outputs: [true, false]}}
engines: [{name: team, slots: 50}]
arrivals: [{workflow: w, count: 1500, for: 100h}]");
    assert!((0.68..0.82).contains(&outcome.on_time_share) && outcome.tasks > 2_700, "{:?}", outcome.total);
    assert_calibrated(&outcome);
}

#[test]
fn timers_that_will_be_withdrawn_raise_no_alarm() {
    let outcome = run("
workflows: [{name: w, deadline: 1h, tasks: [{id: open}, {id: work, after: [open], until: [limit]},
  {id: limit, after: [open], sleep: 2d, until: [work]}, {id: close, after: [work]},
  {id: nap, sleep: 3h, until: [close]}, {id: remind, after: [nap], pool: unstaffed}]}]
tasks: {open: {takes: 1m}, work: {takes: 2m}, close: {takes: 1m}, remind: {takes: 1m}}
engines: [{name: team, slots: 5}, {name: chat, pool: unstaffed, slots: 1}]
arrivals: [{workflow: w, count: 200, for: 10h}]");
    assert_eq!((outcome.total.on_time, outcome.tasks, outcome.forecast.flagged), (200, 600, 0));
}

#[test]
fn a_long_queue_for_one_key_is_foreseen() {
    let outcome = run("
workflows: [{name: w, deadline: 100m, tasks: [{id: a, duration: 1m, limit: {key: data, at_most: 2}}]}]
engines: [{name: e, slots: 50}]
arrivals: [{workflow: w, count: 400, for: 1m}]");
    let Outcome { total, forecast, .. } = outcome;
    assert!((190..210).contains(&total.on_time), "{total:?}");
    assert!(
        forecast.late_flagged_by_half * 10 > forecast.late * 9 && forecast.flagged_but_on_time < 20,
        "{forecast:?}"
    );
}
