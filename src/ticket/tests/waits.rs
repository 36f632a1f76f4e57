use super::*;

#[test]
fn a_signal_racing_its_wait_is_consumed_once() {
    let yaml = "tasks: [{id: a}, {id: x, after: [a], signal: {name: go}}, {id: y, after: [x], signal: {name: go}}]";
    for signal_first in [true, false] {
        let mut case = Case::new(yaml, "{}");
        if signal_first {
            case.signal("go", "1", Some("key")).unwrap();
        }
        case.succeed("a");
        case.signal("go", "1", Some("key")).unwrap();
        assert_eq!((case.task("x").output, case.task("y").status), (Some(json("1")), TaskStatus::Running));
        assert_eq!(case.ticket.awaiting().count(), 1);
    }
}

#[test]
fn a_signal_that_nothing_can_take_is_refused() {
    let mut case = Case::new("tasks: [{id: x, signal: {name: go}}, {id: a, after: [x]}]", "{}");
    assert_eq!(case.signal("og", "1", None), Err(Refusal::UnknownSignal("og".into())));
    case.signal("go", "1", None).unwrap();
    assert!(matches!(case.signal("go", "2", None), Err(Refusal::NotAwaited { .. })));
}

#[test]
fn a_timed_out_signal_can_be_retried() {
    let mut case = Case::new("tasks: [{id: x, signal: {name: go, timeout: 1h}}]", "{}");
    case.wait(span("1h"));
    assert_eq!(case.error_code(), Some(FailureCode::SignalTimeout));
    case.signal("go", "1", None).unwrap();
    case.act(Action::Retry).unwrap();
    assert_eq!(case.ticket.status(), Status::Completed);
}

#[test]
fn a_stopped_clock_shifts_the_deadline_and_the_timers() {
    let mut case = Case::new("deadline: 2h, tasks: [{id: nap, sleep: 1h}]", "{}");
    case.wait(span("30m"));
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.wait(span("1d"));
    assert!(!case.view().summary.late);
    case.act(Action::Resume).unwrap();
    case.run_out();
    let header = &case.ticket.header();
    assert_eq!((header.finished_at, header.deadline), (Some(START + span("25h")), Some(START + span("26h"))));
    assert_eq!(case.count(HistoryKind::Late) + case.count(HistoryKind::TaskLate), 0);
}

#[test]
fn lateness_is_reported_once_and_on_time_while_a_task_hangs() {
    let mut case = Case::new("deadline: 1h, tasks: [{id: a, deadline: 10m}]", "{}");
    case.send_all();
    case.wait(span("2h"));
    case.succeed("a");
    let late = case.history.iter().filter(|entry| matches!(entry.kind, HistoryKind::Late | HistoryKind::TaskLate));
    assert_eq!(late.map(|entry| entry.at.0 - START).collect::<Vec<_>>(), [span("10m"), span("1h")]);
}

#[test]
fn a_ticket_turns_at_risk_when_the_work_left_no_longer_fits() {
    let mut case =
        Case::new("deadline: 10h, tasks: [{id: x, signal: {name: go}}, {id: a, after: [x], duration: 4h}]", "{}");
    case.wait(span("5h 50m"));
    assert_eq!(case.count(HistoryKind::AtRisk), 0);
    case.wait(span("1h"));
    assert_eq!((case.count(HistoryKind::AtRisk), case.view().summary.late), (1, false));
}

#[test]
fn when_late_fail_needs_a_new_deadline_before_retry() {
    let mut case = Case::new("deadline: 1h, when_late: fail, tasks: [{id: a}]", "{}");
    case.wait(span("2h"));
    assert_eq!(case.error_code(), Some(FailureCode::DeadlineMissed));
    assert!(case.act(Action::Retry).is_err());
    case.patch(r#"{"deadline":"1h"}"#).unwrap();
    case.act(Action::Retry).unwrap();
    case.succeed("a");
    assert_eq!((case.ticket.status(), case.view().summary.late), (Status::Completed, false));
}

#[test]
fn a_long_list_is_released_over_several_commits() {
    let mut case = Case::new("tasks: [{id: naps, for_each: data, sleep: 1s}]", Json::of(&vec![0; 10_000]).text());
    assert!(case.ticket.is_interrupted() && case.count(HistoryKind::Waiting) < 10_000);
    case.run_out();
    assert_eq!((case.ticket.status(), case.count(HistoryKind::Succeeded)), (Status::Completed, 10_000));
}

#[test]
fn a_ticket_that_gets_no_slot_is_warned_of_before_it_is_late() {
    for is_paused in [false, true] {
        let mut case =
            Case::new("deadline: 1h, tasks: [{id: a, duration: 2m}, {id: b, after: [a], duration: 5m}]", "{}");
        if is_paused {
            case.act(Action::Pause { stop_clock: false }).unwrap();
        }
        case.wait(span("59m"));
        assert_eq!((case.count(HistoryKind::AtRisk), case.view().summary.late), (1, false), "{is_paused}");
    }
}
