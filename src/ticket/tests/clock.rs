//! SLAs, the clock, and the sleeps that count on it.

use serde_json::json;

use super::*;
use crate::report::TimeSpent;

const SLAS: &str = "sla: [
    {name: urgent, when: data.urgent, within: 4h, value: 20},
    {name: normal, within: 10h, calendar: office, tasks: {answer: 3h}}]";
const ANSWER_AND_ASK: &str = "{id: answer}, {id: ask, after: [answer], signal: {name: reply, stop_clock: true}}";

/// A time in January 2027, whose 8th is a Friday.
fn jan(day_and_time: &str) -> Time {
    format!("2027-01-{}:00Z", day_and_time.replace(' ', "T")).parse().unwrap()
}

fn office(holidays: &[&str]) -> Calendars {
    let day = ["09:00-17:00"];
    let hours = json!({"mon": day, "tue": day, "wed": day, "thu": day, "fri": day});
    let definition = serde_json::from_value(json!({"zone": "UTC", "hours": hours, "holidays": holidays})).unwrap();
    [("office".into(), Calendar::new(definition, 1 + holidays.len() as u32))].into_iter().collect()
}

/// Made on Friday at 15:00.
fn requested(yaml: &str, mut request: serde_json::Value) -> Case {
    request["workflow"] = "test".into();
    let request = serde_json::from_str(&request.to_string()).unwrap();
    Case::requested(version(1, yaml), &request, office(&[]), jan("08 15:00"))
}

fn normal(tasks: &str) -> Case {
    requested(&format!("{SLAS}, tasks: [{tasks}]"), json!({"data": {"urgent": false}}))
}

impl Case {
    fn wait_until(&mut self, time: &str) {
        self.wait(jan(time) - self.world.now);
    }

    fn deadline(&self) -> Time {
        self.view().summary.deadline.unwrap().0
    }

    /// Whether the clock stands, and the minutes used and left.
    fn clock(&self) -> (bool, i64, i64) {
        let clock = self.view().summary.clock;
        (clock.stopped, clock.used_ms / 60_000, clock.left_ms.unwrap() / 60_000)
    }

    fn edit_calendar(&mut self, holidays: &[&str]) {
        self.world.calendars = office(holidays);
        self.apply(Ticket::wake);
    }

    fn migrate_to(&mut self, number: u32, yaml: &str) -> Result<(), Refusal> {
        self.act(Action::Migrate(Migration::new(version(number, yaml), BTreeMap::new()).unwrap()))
    }
}

#[test]
fn the_first_sla_that_holds_sets_the_deadline_the_value_and_the_targets() {
    let mut case = normal("{id: triage, duration: 30m}, {id: answer, after: [triage], duration: 15m}");
    assert_eq!((case.view().summary.sla.unwrap(), case.deadline()), ("normal".into(), jan("11 17:00")));
    assert_eq!(case.task("answer").deadline.unwrap().0, jan("11 10:00"));
    assert_eq!(case.queued()[0].state.queued().unwrap().due, jan("11 09:45"));
    case.succeed("triage");
    case.wait_until("11 12:00");
    assert_eq!(case.clock(), (false, 300, 300));
    let late: Vec<_> = case.history.iter().filter(|entry| entry.kind == HistoryKind::TaskLate).collect();
    assert_eq!((late.len(), late[0].at.0), (1, jan("11 10:00")));

    let yaml = format!("{SLAS}, tasks: [{{id: answer}}]");
    let urgent = requested(&yaml, json!({"data": {"urgent": true}, "opened_at": "2027-01-08T14:00:00Z"}));
    assert_eq!((urgent.deadline(), urgent.view().summary.value.get()), (jan("08 18:00"), 20.0));
}

#[test]
fn a_tickets_own_deadline_and_value_outlast_every_sla() {
    let yaml = format!("{SLAS}, tasks: [{{id: answer}}]");
    let mut case = requested(&yaml, json!({"data": {"urgent": false}, "deadline": "1h", "value": 3}));
    case.patch(r#"{"data":{"urgent":true}}"#).unwrap();
    case.edit_calendar(&["2027-01-11"]);
    let summary = case.view().summary;
    assert_eq!((summary.sla.unwrap(), summary.value.get(), case.deadline()), ("urgent".into(), 3.0, jan("08 16:00")));
    case.patch(r#"{"value":null}"#).unwrap();
    assert_eq!(case.view().summary.value.get(), 20.0);
}

#[test]
fn a_new_priority_counts_the_same_stops_in_its_own_hours() {
    let mut case = normal("{id: answer}");
    case.wait_until("08 16:00");
    case.act(Action::Pause { stop_clock: false }).unwrap();
    case.act(Action::Pause { stop_clock: true }).unwrap();
    assert!(case.act(Action::Pause { stop_clock: true }).is_err());
    case.wait_until("11 08:00");
    assert_eq!((case.clock(), case.deadline()), ((true, 60, 540), jan("12 10:00")));
    assert_eq!(case.task("answer").deadline.unwrap().0, jan("11 11:00"));
    case.act(Action::Resume).unwrap();
    case.wait_until("11 12:00");
    assert_eq!(case.clock(), (false, 240, 360));

    assert!(matches!(case.patch(r#"{"data":{"urgent":"very"}}"#), Err(Refusal::Invalid { field: "data", .. })));
    case.patch(r#"{"data":{"urgent":true}}"#).unwrap();
    assert_eq!((case.clock(), case.deadline(), case.view().summary.late), ((false, 300, -60), jan("11 11:00"), true));
    case.patch(r#"{"data":{"urgent":false}}"#).unwrap();
    assert_eq!((case.deadline(), case.view().summary.late), (jan("12 10:00"), false));
}

#[test]
fn a_wait_for_the_customer_stops_the_clock_and_not_the_timers() {
    let beside = "{id: half, sleep: {sla: 50%}}, {id: nap, sleep: 30h}, {id: other}";
    let mut case = normal(&format!("{ANSWER_AND_ASK}, {beside}"));
    case.wait_until("08 16:00");
    case.succeed("answer");
    case.wait_until("20 10:00");
    assert_eq!((case.clock(), case.deadline()), ((true, 60, 540), jan("21 11:00")));
    assert_eq!([case.task("nap").status, case.task("half").status], [TaskStatus::Succeeded, TaskStatus::Running]);
    assert_eq!(case.task("other").deadline.unwrap().0, jan("21 11:00"));
    assert_eq!(case.count(HistoryKind::Late) + case.count(HistoryKind::TaskLate) + case.count(HistoryKind::AtRisk), 0);
    assert_eq!(case.ticket.wake_at(), None);

    // The end of a pause does not end the wait's stop.
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.act(Action::Resume).unwrap();
    case.wait_until("20 11:00");
    case.signal("reply", "{}", None).unwrap();
    case.wait_until("20 16:00");
    assert_eq!((case.clock(), case.task("half").finished_at.unwrap().0), ((false, 360, 240), jan("20 15:00")));
    assert_eq!([HistoryKind::ClockStopped, HistoryKind::ClockRestarted].map(|kind| case.count(kind)), [1, 1]);
}

#[test]
fn a_ticket_that_was_late_before_its_clock_stopped_is_reported() {
    let yaml = "deadline: 1h, tasks: [{id: ask, signal: {name: reply, stop_clock: true}}]";
    let case = requested(yaml, json!({"opened_at": "2027-01-08T13:00:00Z"}));
    assert_eq!((case.clock(), case.count(HistoryKind::Late)), ((true, 120, -60), 1));
}

#[test]
fn a_finished_ticket_keeps_its_reading_and_a_reopened_one_goes_on_from_it() {
    let mut case = normal(ANSWER_AND_ASK);
    case.wait_until("11 09:30");
    case.succeed("answer");
    case.wait_until("12 12:00");
    case.signal("reply", "{}", None).unwrap();
    case.wait_until("18 09:00");
    case.edit_calendar(&["2027-01-08"]);
    assert_eq!((case.ticket.status(), case.clock()), (Status::Completed, (true, 150, 450)));
    case.act(Action::Rewind { task: "answer".into() }).unwrap();
    assert_eq!((case.clock(), case.deadline()), ((false, 30, 570), jan("19 10:30")));
    // Its target was met in the first pass.
    assert_eq!(case.task("answer").deadline.unwrap().0, jan("19 10:30"));
}

#[test]
fn a_holiday_moves_the_deadline_and_the_sleeps_also_after_a_pause() {
    let mut case = normal("{id: answer}, {id: half, sleep: {sla: 50%}}, {id: nap, sleep: {for: 4h, calendar: office}}");
    case.wait_until("08 16:00");
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.wait_until("11 10:00");
    case.act(Action::Resume).unwrap();
    assert_eq!(case.deadline(), jan("12 11:00"));
    case.edit_calendar(&["2027-01-11"]);
    assert_eq!((case.deadline(), case.count(HistoryKind::CalendarChanged)), (jan("13 10:00"), 1));
    let revision = case.ticket.revision();
    case.apply(Ticket::wake);
    assert_eq!(case.ticket.revision(), revision);
    case.wait_until("13 09:00");
    assert_eq!(["nap", "half"].map(|id| case.task(id).finished_at.unwrap().0), [jan("12 12:00"), jan("12 13:00")]);
}

#[test]
fn a_sleep_on_the_sla_is_skipped_without_a_deadline() {
    let tasks = "tasks: [{id: half, sleep: {sla: 50%}}, {id: warn, after: [half]}]";
    let never_had_one = requested(tasks, json!({}));
    let mut loses_it = requested(tasks, json!({"deadline": "1h"}));
    loses_it.patch(r#"{"deadline":null}"#).unwrap();
    for case in [never_had_one, loses_it] {
        assert_eq!(["half", "warn"].map(|id| case.task(id).status), [TaskStatus::Skipped; 2]);
        assert_eq!(case.ticket.status(), Status::Completed);
    }
    let mut moved = requested(tasks, json!({"deadline": "1h"}));
    moved.patch(r#"{"deadline":"4h"}"#).unwrap();
    moved.run_out();
    assert_eq!(moved.task("half").finished_at.unwrap().0, jan("08 17:00"));
}

#[test]
fn a_migration_chooses_again_on_the_same_clock() {
    let tasks = |sleep| format!("tasks: [{ANSWER_AND_ASK}, {{id: nap, sleep: {sleep}}}]");
    let mut case = requested(&format!("deadline: 2h, {}", tasks("{sla: 90%}")), json!({"data": {"urgent": false}}));
    case.wait_until("08 16:00");
    case.succeed("answer");
    case.wait_until("11 09:00");
    let unfit = format!("sla: [{{name: a, when: data.x, within: 1h}}, {{name: b, within: 2h}}], {}", tasks("1h"));
    assert!(matches!(case.migrate_to(2, &unfit), Err(Refusal::Invalid { field: "data", .. })));
    case.migrate_to(3, &format!("{SLAS}, {}", tasks("1h"))).unwrap();
    assert_eq!((case.clock(), case.deadline()), ((true, 60, 540), jan("12 10:00")));
    case.wait_until("11 11:00");
    assert_eq!(case.task("nap").finished_at.unwrap().0, jan("11 10:00"));
    case.migrate_to(4, &format!("deadline: 3h, {}", tasks("1h"))).unwrap();
    assert_eq!((case.view().summary.sla, case.deadline()), (None, jan("11 13:00")));
}

#[test]
fn whatever_is_done_to_it_the_clock_agrees_with_a_count_of_quarter_hours() {
    let tasks = "{id: answer}, {id: half, sleep: {sla: 50%}, until: [ask]}, {id: ask, after: [answer],
        signal: {name: reply, stop_clock: true}, emits: [{back_to: answer, when: outputs.ask, at_most: 1000}]}";
    for seed in 0..40 {
        let (mut case, mut rng) = (normal(tasks), fastrand::Rng::with_seed(seed));
        let (mut counted, mut is_urgent, mut pause_stops) = (Vec::new(), false, false);
        for _ in 0..40 {
            match rng.u8(..7) {
                0 => pause_stops |= case.act(Action::Pause { stop_clock: true }).is_ok(),
                1 => pause_stops &= case.act(Action::Resume).is_err(),
                2 if !case.queued().is_empty() => case.succeed("answer"),
                3 if case.task("ask").status == TaskStatus::Running => {
                    case.signal("reply", if rng.u8(..4) == 0 { "false" } else { "true" }, None).unwrap();
                }
                4 => is_urgent ^= case.patch(&json!({"data": {"urgent": !is_urgent}}).to_string()).is_ok(),
                5 if case.ticket.status() == Status::Completed => {
                    case.act(Action::Rewind { task: "answer".into() }).unwrap();
                }
                _ => {}
            }
            let is_completed = case.ticket.status() == Status::Completed;
            pause_stops &= !is_completed;
            let stands = pause_stops || is_completed || case.task("ask").status == TaskStatus::Running;
            let quarters = if rng.u8(..4) == 0 { rng.u32(..200) } else { rng.u32(..4) };
            for _ in 0..quarters {
                counted.extend((!stands).then_some(case.world.now));
                case.wait(span("15m"));
            }
            let office = case.world.calendars.get("office").unwrap();
            let used = 15 * counted.iter().filter(|&&at| is_urgent || office.is_open(at)).count() as i64;
            let left = if is_urgent { 240 } else { 600 } - used;
            assert_eq!(case.clock(), (stands, used, left), "seed {seed}");
            assert!(left == 0 || case.view().summary.late == (left < 0), "seed {seed}");
        }
    }
}

#[test]
fn each_tasks_time_is_counted_over_attempts_and_passes() {
    let work = "{id: work, retry: {backoff: 1m, max_backoff: 1m}}";
    let check =
        "{id: check, after: [work], signal: {name: ok}, emits: [{back_to: work, when: outputs.check, at_most: 1}]}";
    let mut case = Case::new(&format!("tasks: [{work}, {check}, {{id: idle, pool: none, until: [work]}}]"), "{}");
    let work_for = |case: &mut Case, reply| {
        case.wait(span("10m"));
        let queued = case.queued().into_iter().find(|work| work.pool == "default").unwrap();
        case.send(&queued);
        case.wait(span("2m"));
        case.answer_call(0, &reply);
    };
    work_for(&mut case, broke());
    for goes_back in ["true", "false"] {
        work_for(&mut case, Reply::Succeeded(json("1")));
        case.wait(span("1h"));
        case.signal("ok", goes_back, None).unwrap();
    }
    let spent: Vec<_> = case.ticket.time_spent().map(|(_, spent)| spent).collect();
    assert_eq!((spent[0].runs, spent[0].working, spent[0].queued + spent[0].waiting), (2, span("6m"), span("30m")));
    assert!(Span::ZERO < spent[0].waiting && spent[0].waiting <= span("1m"));
    assert_eq!(spent[1], TimeSpent { runs: 2, waiting: span("2h"), ..TimeSpent::default() });
    assert_eq!(spent[2], TimeSpent { queued: span("36m"), ..TimeSpent::default() });
}

#[test]
fn a_ticket_that_has_failed_by_its_deadline_can_be_retried_once_a_holiday_has_moved_it() {
    let mut case =
        requested(&format!("{SLAS}, when_late: fail, tasks: [{{id: answer}}]"), json!({"data": {"urgent": false}}));
    case.wait_until("12 10:00");
    assert!(case.ticket.status() == Status::Failed && case.act(Action::Retry).is_err());
    case.world.calendars = office(&["2027-01-11"]);
    case.act(Action::Retry).unwrap();
    assert_eq!((case.ticket.status(), case.deadline()), (Status::Running, jan("12 17:00")));
}
