//! A team that goes home at night, while tickets keep coming.

use super::*;

const OFFICE: &str = include_str!("../../../examples/simulation/office.yaml");

/// The shares on time under Hooke, priority and EDF, as means over three seeds. Checks Hooke's `chance` on each.
fn on_time_with(requests: u32) -> [f64; 3] {
    let mut means = [0.0; 3];
    for seed in 3..6 {
        let scenario = format!("{}seed: {seed}", OFFICE.replace("count: 2500", &format!("count: {requests}")));
        let scenario = load(&scenario).unwrap();
        let outcomes = [Policy::Hooke, Policy::Priority, Policy::Edf].map(|policy| scenario.run(policy, QUIET));
        for (mean, outcome) in means.iter_mut().zip(&outcomes) {
            assert_eq!((outcome.failed, outcome.tasks), (0, u64::from(2 * requests + 700)), "seed {seed}");
            *mean += outcome.on_time_share / 3.0;
        }
        let Warnings { chance_at_creation, chance_at_half_time, .. } = &outcomes[0].forecast;
        let errors = [chance_at_creation, chance_at_half_time].map(|tenths| {
            let off: f64 = tenths.iter().map(|tenth| (tenth.tally.on_time as f64 - tenth.expected).abs()).sum();
            off / tenths.iter().map(|tenth| tenth.tally.tickets as f64).sum::<f64>()
        });
        let shares = outcomes.each_ref().map(|outcome| outcome.on_time_share);
        println!("{requests} requests, seed {seed}: {shares:.3?} on time, and the chance is off by {errors:.3?}");
        assert!(errors.iter().all(|&error| error < 0.08), "seed {seed}: {:?}", outcomes[0].forecast);
    }
    means
}

#[test]
fn at_full_load_more_deadlines_are_kept_than_by_priority_or_edf() {
    let [hooke, priority, edf] = on_time_with(2_500);
    assert!(hooke > priority + 0.03 && hooke > edf, "{hooke} against {priority} and {edf}");
}

#[test]
fn under_overload_far_more_are() {
    let [hooke, priority, edf] = on_time_with(3_000);
    assert!(hooke > priority.max(edf) + 0.03, "{hooke} against {priority} and {edf}");
}

/// One ticket comes on Friday at 16:00 with two hours of work, and the customer's reply takes a day.
fn on_friday(promise: &str, staff: &str) -> Outcome {
    let scenario = format!(
        "
calendars: {{office: {{zone: UTC, hours: {{mon: [09:00-17:00], tue: [09:00-17:00], fri: [09:00-17:00]}}}}}}
start: 2027-01-08T16:00:00Z
pools: {{default: {{calendar: office}}}}
{staff}: [{{name: team, slots: 1, jitter: 0}}]
workflows:
  - name: w
    {promise}
    tasks:
      - {{id: fix, manual: true, duration: 2h}}
      - {{id: ask, after: [fix], signal: {{name: reply, stop_clock: true}}}}
tasks: {{ask: {{takes: 24h}}}}
arrivals: [{{workflow: w, count: 1}}]
"
    );
    load(&scenario).unwrap().run(Policy::Hooke, QUIET)
}

#[test]
fn work_that_does_not_fit_before_monday_morning_is_at_risk_on_friday() {
    for staff in ["workers", "engines"] {
        let due_at_half_past_nine = on_friday("deadline: 65h 30m", staff);
        let flagged_at_once = due_at_half_past_nine.forecast.chance_at_creation[..5].iter().map(|it| it.tally.tickets);
        assert_eq!((due_at_half_past_nine.total.on_time, flagged_at_once.sum::<u64>()), (0, 1));
        assert_eq!(due_at_half_past_nine.lateness.unwrap().median_ms / 60_000 % (24 * 60), 30);
        let due_at_noon = on_friday("sla: [{name: any, within: 4h, calendar: office}]", staff);
        assert_eq!((due_at_noon.total.on_time, due_at_noon.forecast.flagged), (1, 0));
    }
}

#[test]
fn an_unknown_calendar_or_pool_is_named() {
    for (from, to, named) in [("  office:", "  shop:", "office"), ("  desk: {", "  dusk: {", "dusk")] {
        let refusal = load(&OFFICE.replace(from, to)).err().unwrap();
        assert!(format!("{refusal:#}").contains(named), "{refusal:#}");
    }
}
