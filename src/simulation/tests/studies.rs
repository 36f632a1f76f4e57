use super::*;

/// Ten tickets at once, of one second each, on one slot.
const TEN: &str = "
workflows: [{name: w, tasks: [{id: t, duration: 1s}]}]
engines: [{name: e, slots: 1, jitter: 0}]
arrivals: [{workflow: w, count: 10, deadline: 3500ms}]
overhead: 0s
";

fn study(text: &str) -> Study {
    load(text).unwrap().study(false, QUIET)
}

fn needed(study: &Study) -> Option<Vec<u32>> {
    study.sizing.pools.as_ref().map(|pools| pools.iter().map(|pool| pool.needed).collect())
}

#[test]
fn a_study_agrees_with_arithmetic() {
    let study = study(TEN);
    let outcome = &study.outcome;
    assert_eq!((outcome.total.on_time, outcome.ended_after_ms, outcome.utilisation), (3, 10_000.0, 1.0));
    assert_eq!(needed(&study), Some(vec![4]));
    let expected = "\
3 of 10 tickets on time (30.0%); 10 tasks in 10s.
Of the 7 late tickets, 7 were flagged at_risk by half their time.

                      Hooke        FIFO    priority         EDF
on time               30.0%       30.0%       30.0%       30.0%
late by, median    3s 500ms    3s 500ms    3s 500ms    3s 500ms
late by, 99%       6s 500ms    6s 500ms    6s 500ms    6s 500ms
mean budget          100.0%      100.0%      100.0%      100.0%
utilisation          100.0%      100.0%      100.0%      100.0%

The fewest slots for 99.0% on time (they get 100.0%):
  default: 4 (now 1)
";
    assert_eq!(study.to_string(), expected);
    assert_eq!(study.svg().matches("<polyline").count(), 4);
}

#[test]
fn each_pool_is_sized_and_an_impossible_target_is_said_to_be() {
    let two_pools = TEN
        .replace("{id: t, duration: 1s}", "{id: t, duration: 1s}, {id: u, pool: far, duration: 500ms}")
        .replace("engines: [", "engines: [{name: f, pool: far, slots: 9, jitter: 0}, ");
    assert_eq!(needed(&study(&two_pools)), Some(vec![4, 2]));
    let impossible = study(&TEN.replace("3500ms", "900ms"));
    assert_eq!((needed(&impossible), impossible.sizing.on_time_share), (None, 0.0));
}

#[test]
fn signals_sleeps_lists_and_children_take_their_time() {
    let scenario = "
workflows:
  - name: parent
    tasks:
      - {id: each, for_each: data.items, duration: 1s}
      - {id: ask, after: [each], signal: {name: answer}}
      - {id: nap, after: [ask], sleep: 100s, bypass_if: '!outputs.ask.nap'}
      - {id: hand_over, after: [nap], call: {workflow: child}}
  - {name: child, tasks: [{id: t}]}
tasks: {ask: {takes: 10s, outputs: [{nap: true}]}, child.t: {takes: 100s}}
engines: [{name: e, slots: 1, jitter: 0}]
arrivals: [{workflow: parent, count: 1, data: [{items: [1, 2, 3]}]}]
overhead: 0s
";
    let outcome = load(scenario).unwrap().run(Policy::Hooke, QUIET);
    assert_eq!((outcome.total.on_time, outcome.tasks, outcome.ended_after_ms), (1, 4, 213_000.0));
    let without_data = load(&scenario.replace("items: [1, 2, 3]", "")).unwrap().run(Policy::Hooke, QUIET);
    assert!(without_data.failed == 1 && without_data.first_failure.unwrap().contains("data.items"));
}

#[test]
fn a_run_ends_when_its_engines_are_gone_for_good() {
    let outcome = study(&TEN.replace("jitter: 0", "jitter: 0, changes: [{at: 1500ms, slots: 0}]")).outcome;
    assert_eq!((outcome.total, outcome.tasks), (Tally { tickets: 10, on_time: 2 }, 2));
}

#[test]
fn the_example_is_repeatable() {
    let scenario = load(include_str!("../../../examples/simulation/helpdesk.yaml")).unwrap();
    let [first, second] = [(); 2].map(|()| scenario.run(Policy::Hooke, QUIET));
    assert_eq!(serde_json::to_string(&first).unwrap(), serde_json::to_string(&second).unwrap());
    assert!(first.failed == 0 && first.on_time_share > scenario.run(Policy::Fifo, QUIET).on_time_share);
}

#[test]
fn budgets_follow_a_peak_that_barely_fits() {
    let twice_the_slots = include_str!("../../../examples/simulation/helpdesk.yaml").replace("slots: 2", "slots: 4");
    let outcome = load(&twice_the_slots).unwrap().run(Policy::Hooke, QUIET);
    assert!(outcome.on_time_share > 0.995, "{:?}", outcome.total);
}

#[test]
fn a_faulty_scenario_is_refused_with_its_cause() {
    let cases = [
        ("slots: 1", "slot: 1", "unknown field `slot`"),
        ("slots: 1", "slots: 0", "no engine or worker has a slot"),
        ("jitter: 0", "jitter: 20", "from 0 to 1"),
        (", duration: 1s", "", "say how long it takes"),
        ("duration: 1s", "duration: 1s, after: [t]", "workflows[0]: "),
        ("workflow: w", "workflow: x", "\"x\" is not among the workflows"),
        ("count: 10", "rate: 5/s", "needs `for`"),
        ("count: 10", "rate: lots, for: 1s", "such as 100/s"),
        ("count: 10", "rate: 1e9/s, for: 1s", "limit of 10000000 tickets"),
        ("count: 10", "count: 0", "no ticket arrives"),
        ("count: 10", "csv: {file: none.csv, arrival: at}", "none.csv: cannot be read"),
        ("3500ms", "{min: 2s, max: 1s}", "no more than max"),
        ("overhead: 0s", "tasks: {t: {fails: 25}}", "a share from 0 to 1"),
        ("count: 10", "count: 10, value: 0", "a number above 0"),
        ("overhead: 0s", "target: 99", "such as 0.99"),
        ("overhead: 0s", "tasks: {typo: {takes: 1s}}", "no workflow has a task \"typo\""),
    ];
    for (right, wrong, cause) in cases {
        let error = format!("{:#}", load(&TEN.replace(right, wrong)).err().unwrap());
        assert!(error.contains(cause), "{wrong}: {error}");
    }
}
