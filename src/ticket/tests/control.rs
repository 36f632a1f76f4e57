use super::*;

const UNDOABLE: &str =
    "tasks: [{id: a, undo: {task: un-a}}, {id: b, after: [a], undo: {task: un-b}, retry: {attempts: 1}}]";

#[test]
fn cancel_racing_completion_leaves_one_final_state_and_says_which() {
    let mut cancel_first = Case::new("tasks: [{id: a}]", "{}");
    cancel_first.send_all();
    assert_eq!(cancel_first.act(Action::Cancel), Ok(()));
    cancel_first.succeed("a");
    assert_eq!((cancel_first.ticket.status(), cancel_first.count(HistoryKind::Completed)), (Status::Cancelled, 0));

    let mut result_first = Case::new("tasks: [{id: a}]", "{}");
    result_first.succeed("a");
    assert!(matches!(result_first.act(Action::Cancel), Err(Refusal::WrongStatus { status: Status::Completed, .. })));
    assert_eq!(result_first.count(HistoryKind::Cancelled), 0);
}

#[test]
fn an_open_attempt_is_compensated_unless_it_is_known_to_have_failed() {
    let success = Reply::Succeeded(Json::null());
    for (reply, calls) in [(success, "a b un-b un-a"), (broke(), "a b un-b un-a"), (rejected(), "a b un-a")] {
        let mut case = Case::new(UNDOABLE, "{}");
        case.succeed("a");
        case.send_all();
        case.act(Action::Cancel).unwrap();
        assert_eq!((case.ticket.status(), case.queued().len()), (Status::Undoing, 0));
        case.answer("b", reply);
        case.run_out();
        assert_eq!((case.calls().as_str(), case.ticket.status()), (calls, Status::Cancelled));
    }
}

#[test]
fn undo_gets_the_input_that_its_run_had_and_resumes_after_failing() {
    let mut case = Case::new(UNDOABLE, r#"{"n":1}"#);
    case.succeed("a");
    case.patch(r#"{"data":{"n":2}}"#).unwrap();
    case.act(Action::Cancel).unwrap();
    case.answer("un-a", rejected());
    assert_eq!(case.error_code(), Some(FailureCode::CompensationFailed));
    assert!(case.act(Action::Retry).is_err());
    case.act(Action::Undo).unwrap();
    case.succeed("un-a");
    assert_eq!(case.inputs("un-a"), [r#"{"input":{"data":{"n":1},"outputs":{}},"output":"a"}"#; 2]);
    assert_eq!((case.ticket.status(), case.error_code()), (Status::Cancelled, None));
    assert!(case.act(Action::Undo).is_err());
}

#[test]
fn only_the_items_that_ran_are_undone() {
    let mut case = Case::new(
        "on_failure: undo, tasks: [{id: each, for_each: data, input: {n: item}, undo: {task: un}}]",
        "[1,2,3]",
    );
    for _ in 0..2 {
        case.send(&case.queued()[0]);
    }
    case.answer_call(0, &Reply::Succeeded(json("10")));
    case.answer_call(0, &rejected());
    case.run_out();
    assert_eq!(case.inputs("un"), [r#"{"input":{"n":1},"output":10}"#]);
    assert_eq!(case.error_code(), Some(FailureCode::EngineRejected));
}

#[test]
fn results_are_kept_while_paused_and_nothing_goes_out() {
    let mut case = Case::new("tasks: [{id: a}, {id: b, after: [a]}]", "{}");
    case.send_all();
    case.act(Action::Pause { stop_clock: false }).unwrap();
    case.succeed("a");
    assert_eq!((case.task("a").status, case.queued().len()), (TaskStatus::Succeeded, 0));
    case.act(Action::Resume).unwrap();
    case.succeed("b");
    assert_eq!(case.ticket.status(), Status::Completed);
}

#[test]
fn a_refused_patch_changes_nothing() {
    let mut case = Case::new("data_schema: {required: [n]}, tasks: [{id: a}]", r#"{"n":1}"#);
    assert!(matches!(case.patch(r#"{"labels":{"a":"b"},"data":{"n":null}}"#), Err(Refusal::DataSchema(_))));
    assert!(matches!(case.patch(r#"{"data":{"n":2},"labels":{"a=":"b"}}"#), Err(Refusal::Invalid { .. })));
    assert_eq!(case.journal.len(), 1);
}

#[test]
fn a_fingerprint_ignores_layout_and_nothing_else() {
    let print = |data: &str| {
        NewTicket { data: Some(json(data)), key: Some("k".into()), ..NewTicket::default() }.fingerprint().cloned()
    };
    assert_eq!(print(r#"{"a":[1,"é"],"b":{}}"#), print(r#"{ "b": {}, "a": [1, "\u00e9"] }"#));
    assert_ne!(print(r#"{"a":[1],"b":2}"#), print(r#"{"a":[1,"b",2]}"#));
    assert_ne!(print("9007199254740993"), print("9007199254740992"));
}

#[test]
fn a_task_that_ends_in_the_commit_that_starts_its_successor_is_undone_after_it() {
    let mut case = Case::new(
        "tasks: [{id: a, sleep: 0ms, undo: {task: un-a}}, {id: b, after: [a], sleep: 0ms, undo: {task: un-b}}]",
        "{}",
    );
    case.act(Action::Undo).unwrap();
    case.send_all();
    assert_eq!(case.calls(), "un-b");
}

#[test]
fn work_that_can_be_undone_is_not_repeated_for_an_emit_that_keeps_failing() {
    for (undo, calls) in [("undo: {task: un-a},", "a"), ("", "a a")] {
        let yaml = format!(
            "events: [{{id: x, kind: end}}, {{id: y, kind: end}}], tasks: [{{id: a, {undo} emits: [x, {{event: y, when: data.absent}}]}}]"
        );
        let mut case = Case::new(&yaml, "{}");
        case.succeed("a");
        case.act(Action::Retry).unwrap();
        case.send_all();
        assert_eq!(case.calls(), calls);
    }
}

#[test]
fn a_deadline_patched_while_the_clock_stands_moves_only_by_the_rest_of_the_pause() {
    let mut case = Case::new("deadline: 1h, tasks: [{id: a}]", "{}");
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.wait(span("3d"));
    case.patch(r#"{"deadline":"4h"}"#).unwrap();
    case.wait(span("1h"));
    case.act(Action::Resume).unwrap();
    assert_eq!(case.ticket.header().deadline, Some(case.world.now + span("4h")));
}

#[test]
fn retry_bypasses_a_task_whose_condition_now_holds_and_still_compensates_it() {
    let tasks = "{id: charge, bypass_if: has(data.paid), retry: {attempts: 1}, undo: {task: refund}}";
    let mut case = Case::new(&format!("tasks: [{tasks}, {{id: ship, after: [charge]}}]"), "{}");
    case.answer("charge", Reply::TimedOut);
    case.patch(r#"{"data":{"paid":true}}"#).unwrap();
    case.act(Action::Retry).unwrap();
    case.run_out();
    assert_eq!((case.task("charge").status, case.ticket.status()), (TaskStatus::Bypassed, Status::Completed));
    case.act(Action::Undo).unwrap();
    case.run_out();
    assert_eq!(case.calls(), "charge ship refund");
}

#[test]
fn compensation_leaves_lateness_as_it_was() {
    for (before, action, late) in
        [("1s", Action::Undo, false), ("1s", Action::Cancel, false), ("2h", Action::Undo, true)]
    {
        let mut case = Case::new("deadline: 1h, tasks: [{id: a, undo: {task: back}}, {id: b, after: [a]}]", "{}");
        case.succeed("a");
        case.wait(span(before));
        case.answer("b", if matches!(action, Action::Undo) { Reply::Succeeded(json("1")) } else { rejected() });
        case.wait(span("2h"));
        case.act(action).unwrap();
        assert_eq!(case.view().summary.forecast.at_risk, late);
        case.wait(span("2h"));
        case.run_out();
        assert_eq!((case.view().summary.late, case.count(HistoryKind::Late)), (late, usize::from(late)));
    }
}

#[test]
fn a_stopped_clock_brings_the_deadline_no_nearer() {
    let mut case = Case::new("deadline: 1h, tasks: [{id: a, sleep: 10m}]", "{}");
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.wait(span("5h"));
    let progress = case.ticket.progress(&case.world.calendars, case.world.now);
    assert_eq!(progress.deadline, Some(case.world.now + span("1h")));
    assert_eq!(progress.frontier[0].not_before, Some(case.world.now + span("10m")));
}

#[test]
fn a_compensation_that_waits_says_so() {
    let mut case = Case::new("tasks: [{id: a, undo: {task: back, pool: other}}]", "{}");
    case.succeed("a");
    case.act(Action::Undo).unwrap();
    assert_eq!((case.task("a").status, case.ticket.queued_tasks().count()), (TaskStatus::Ready, 1));
    case.answer("back", broke());
    let task = case.task("a");
    assert_eq!((task.waiting_for, task.error.unwrap().status), (Some(WaitingFor::Backoff), Some(500)));
}
