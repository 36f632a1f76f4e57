//! A team that goes home at night, while tickets keep coming.

use super::*;

const OFFICE: &str = include_str!("../../../examples/simulation/office.yaml");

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
