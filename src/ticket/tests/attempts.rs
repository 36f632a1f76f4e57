use super::*;
use crate::ticket::transitions::backoff;
use crate::workflow::Retry;

#[test]
fn backoff_doubles_to_its_limit_and_never_overflows() {
    let retry = Retry { attempts: u32::MAX, backoff: span("1s"), max_backoff: span("1m") };
    for (failures, full) in [(1, "1s"), (3, "4s"), (7, "1m"), (5_000, "1m"), (u32::MAX, "1m")] {
        let pause = backoff(retry, failures, &mut fastrand::Rng::with_seed(failures.into()));
        assert!(span(full).times(0.75) <= pause && pause <= span(full), "{pause} after {failures}");
    }
}

#[test]
fn only_the_current_attempt_counts() {
    let mut case = Case::new("tasks: [{id: a, timeout: 1s}]", "{}");
    case.answer("a", Reply::Accepted);
    case.wait(span("2s"));
    case.answer("a", Reply::Accepted);
    assert_eq!(case.call_back(0, Callback::Complete(json("1"))), Err(Refusal::AttemptReplaced));
    assert_eq!(case.call_back(1, Callback::Complete(json("2"))), Ok(()));
    assert_eq!(case.call_back(1, Callback::Complete(json("3"))), Ok(()));
    assert_eq!(case.call_back(1, Callback::Heartbeat), Err(Refusal::AttemptReplaced));
    assert_eq!(case.task("a").output, Some(json("2")));
}

#[test]
fn a_reported_failure_can_be_repeated_and_keeps_a_nul() {
    let mut case = Case::new("tasks: [{id: a}]", "{}");
    let fail = || Callback::Fail { error: "a\0b".into(), retry: true };
    case.answer("a", Reply::Accepted);
    assert_eq!(case.call_back(0, fail()), Ok(()));
    assert_eq!(case.task("a").waiting_for, Some(WaitingFor::Backoff));
    case.wait(span("1s"));
    case.send_all();
    assert_eq!(case.call_back(0, fail()), Ok(()));
    assert_eq!((case.task("a").attempts, case.task("a").error.unwrap().message.as_str()), (2, "a\0b"));
    assert!(!case.journal.concat().contains('\0'));
}

#[test]
fn refusals_and_lost_calls_use_up_no_attempt() {
    let mut case = Case::new("tasks: [{id: a, retry: {attempts: 1}}]", "{}");
    for reply in [Reply::Busy { retry_after: None }, Reply::Unreachable { message: "connection refused".into() }] {
        case.answer("a", reply);
        case.wait(span("1s"));
    }
    case.send_all();
    let serial = case.open.remove(0).job.attempt_id.serial;
    case.apply(|ticket, cx| ticket.lose_attempt(serial, ReplicaId(1), cx));
    case.succeed("a");
    assert_eq!(case.ticket.status(), Status::Completed);
    assert!(
        case.sent.iter().all(|call| call.job.attempt == 1 && call.idempotency_key() == case.sent[0].idempotency_key())
    );
}

#[test]
fn an_accepted_attempt_gets_a_grace_period_after_an_outage() {
    let mut case = Case::new("tasks: [{id: a, timeout: 1s, retry: {attempts: 1}}]", "{}");
    case.answer("a", Reply::Accepted);
    case.world.now = case.world.now + span("1m");
    case.world.connected_at = case.world.now;
    case.wait(span("10s"));
    assert_eq!(case.ticket.status(), Status::Running);
    case.wait(span("10s"));
    assert_eq!(case.error_code(), Some(FailureCode::Timeout));
}

#[test]
fn retry_makes_a_new_key_and_input_exactly_when_every_result_is_known() {
    for (first, renewed) in [(rejected(), true), (broke(), false), (Reply::TimedOut, false)] {
        let mut case = Case::new("tasks: [{id: a, retry: {attempts: 1}}]", r#"{"n":1}"#);
        case.answer("a", first);
        case.patch(r#"{"data":{"n":2}}"#).unwrap();
        case.act(Action::Retry).unwrap();
        case.succeed("a");
        assert_eq!(case.sent[0].idempotency_key() != case.sent[1].idempotency_key(), renewed);
        assert_eq!(case.inputs("a")[1].contains(r#""n":2"#), renewed);
    }
}

#[test]
fn an_unused_error_branch_does_not_hold_the_ticket_open() {
    let yaml =
        "events: [{id: broke}], tasks: [{id: a, emits: [{event: broke, on_error: true}]}, {id: b, awaits: [broke]}]";
    let mut case = Case::new(yaml, "{}");
    case.succeed("a");
    assert_eq!((case.ticket.status(), case.task("b").status), (Status::Completed, TaskStatus::Skipped));
    assert_eq!(case.outcome(), ["a"]);
}

#[test]
fn fan_out_over_nothing_succeeds_and_over_a_skipped_source_is_skipped() {
    let yaml = "events: [{id: some}, {id: none, kind: end}], tasks: [
        {id: a, emits: [{event: some, when: data.go}, {event: none, otherwise: true}]},
        {id: source, awaits: [some], bypass_if: 'true'}, {id: each, after: [source], for_each: data.items}]";
    for (data, status, output) in [
        (r#"{"go":true,"items":[]}"#, TaskStatus::Succeeded, Some(json("[]"))),
        (r#"{"go":false}"#, TaskStatus::Skipped, None),
    ] {
        let mut case = Case::new(yaml, data);
        case.succeed("a");
        assert_eq!((case.ticket.status(), case.task("each").status), (Status::Completed, status));
        assert_eq!(case.task("each").output, output);
    }
}

#[test]
fn each_item_retries_by_itself_and_only_failed_ones_run_again() {
    let mut case = Case::new("tasks: [{id: each, for_each: data, input: {n: item}}]", "[1, 2.50, 3]");
    case.answer("each", broke());
    case.answer("each", rejected());
    case.answer("each", Reply::Succeeded(json("30")));
    case.wait(span("1m"));
    assert_eq!((case.ticket.status(), case.queued().len()), (Status::Failed, 0));
    case.act(Action::Retry).unwrap();
    case.answer("each", Reply::Succeeded(json("10")));
    case.answer("each", Reply::Succeeded(json("20")));
    assert_eq!(case.inputs("each")[3..], [r#"{"n":1}"#, r#"{"n":2.50}"#]);
    assert_eq!(case.task("each").output, Some(json("[10,20,30]")));
}

#[test]
fn work_stands_when_a_patch_mends_the_emit_that_failed() {
    let yaml = "events: [{id: x, kind: end}, {id: y, kind: end}],
        tasks: [{id: a, emits: [{event: x, when: data.go}, {event: y, otherwise: true}]}]";
    let mut case = Case::new(yaml, "{}");
    case.succeed("a");
    assert_eq!(case.error_code(), Some(FailureCode::ExpressionFailed));
    case.patch(r#"{"data":{"go":true}}"#).unwrap();
    case.act(Action::Retry).unwrap();
    assert_eq!((case.calls().as_str(), case.outcome()), ("a", vec!["x".into()]));
}

#[test]
fn a_ticket_whose_every_way_is_skipped_fails() {
    let yaml = "events: [{id: x}, {id: p}, {id: y}, {id: q}], tasks: [
        {id: a, emits: [{event: x, when: data.a}, {event: p, otherwise: true}]},
        {id: b, emits: [{event: y, when: data.b}, {event: q, otherwise: true}]},
        {id: both, awaits: [x, y], join: all}, {id: neither, awaits: [p, q], join: all}]";
    let mut case = Case::new(yaml, r#"{"a":true,"b":false}"#);
    case.succeed("a b");
    assert_eq!(case.error_code(), Some(FailureCode::FlowDirectionConflict));
}

fn conflict() -> Reply {
    Reply::Rejected { status: Some(409), message: "in progress".into() }
}

#[test]
fn a_409_after_an_unknown_result_is_asked_again_until_the_timeouts_are_used_up() {
    let definition = "tasks: [{id: a, timeout: 1m, retry: {attempts: 3, backoff: 1s}}]";
    let mut case = Case::new(definition, "{}");
    case.answer("a", conflict());
    assert_eq!(case.error_code(), Some(FailureCode::EngineRejected), "nothing was unknown");

    for (conflicts, error) in [(10, None), (100, Some(FailureCode::Timeout))] {
        let mut case = Case::new(definition, "{}");
        case.answer("a", Reply::TimedOut);
        for _ in 0..conflicts {
            case.wait(span("5s"));
            if case.error_code().is_none() {
                case.answer("a", conflict());
            }
        }
        case.run_out();
        assert_eq!(case.error_code(), error);
        assert!(case.sent.iter().all(|call| call.idempotency_key() == case.sent[0].idempotency_key()));
    }
}

#[test]
fn a_heartbeat_after_a_cancel_is_refused_and_the_work_is_compensated() {
    let mut case = Case::new("tasks: [{id: a, undo: {task: back}}]", "{}");
    let heartbeat = |case: &mut Case| {
        let serial = case.sent.last().unwrap().job.attempt_id.serial;
        case.apply(|ticket, cx| ticket.handle_callback(serial, &Callback::Heartbeat, cx))
    };
    case.answer("a", Reply::Accepted);
    case.act(Action::Cancel).unwrap();
    assert_eq!(heartbeat(&mut case), Err(Refusal::AttemptReplaced));
    case.answer("back", Reply::Accepted);
    assert_eq!((heartbeat(&mut case), case.work.len()), (Ok(()), 1));
}

#[test]
fn a_timeout_names_the_callback_that_was_refused() {
    let mut case = Case::new("tasks: [{id: a, timeout: 1m, retry: {attempts: 1}}]", "{}");
    case.answer("a", Reply::Accepted);
    for _ in 0..3 {
        let serial = case.sent[0].job.attempt_id.serial;
        case.apply(|ticket, cx| ticket.handle_callback(serial, &Callback::Refused("not JSON".into()), cx)).unwrap();
    }
    case.wait(span("1m"));
    assert!(case.task("a").error.unwrap().message.ends_with("was refused: not JSON"));
    assert_eq!(case.count(HistoryKind::CallbackRefused), 1);
}
