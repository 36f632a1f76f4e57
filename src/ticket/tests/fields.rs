//! `tolerate`, `pool.choose`, `output_schema`, `request`, `sleep.at` and `limit`.

use super::*;

impl Case {
    /// Answers the open calls of a `for_each` over numbers. A negative item is rejected.
    fn answer_items(&mut self) {
        self.send_all();
        while let Some(Input::Default { item: Some(item), .. }) = self.open.first().map(|call| call.job.input.clone()) {
            self.answer_call(0, &if item.text().starts_with('-') { rejected() } else { Reply::Succeeded(item) });
        }
    }

    fn stages(&self) -> Vec<PermitStage> {
        self.permits().iter().map(|permit| permit.stage).collect()
    }
}

const PAGES: &str =
    "tasks: [{id: page, for_each: data, tolerate: 34%}, {id: sum, after: [page], input: {errors: errors.page}}]";

#[test]
fn tolerated_items_are_null_and_listed() {
    let mut case = Case::new(PAGES, "[1, -2, 3]");
    case.answer_items();
    case.run_out();
    assert_eq!(case.task("page").output, Some(json("[1,null,3]")));
    let input: serde_json::Value = serde_json::from_str(&case.inputs("sum")[0]).unwrap();
    let item = serde_json::json!({"index": 1, "code": "engine_rejected", "message": "no", "status": 400});
    assert_eq!(input["errors"]["items"], serde_json::json!([item]));

    let mut case = Case::new(PAGES, "[1, 2, 3]");
    case.answer_items();
    case.run_out();
    assert_eq!(case.inputs("sum"), [r#"{"errors":null}"#]);
}

#[test]
fn with_too_many_failures_all_items_still_run_and_retry_repeats_the_failed_ones() {
    let mut case = Case::new(PAGES, "[-1, -2, 3]");
    case.answer_items();
    let failed: Vec<_> = case.task("page").failed_items.iter().map(|item| item.index).collect();
    assert_eq!((case.ticket.status(), case.sent.len(), failed), (Status::Failed, 3, vec![0, 1]));
    case.act(Action::Retry).unwrap();
    case.run_out();
    assert_eq!(
        (case.calls().as_str(), case.inputs("sum")),
        ("page page page page page sum", vec![r#"{"errors":null}"#.into()])
    );
}

#[test]
fn a_task_and_its_undo_go_to_the_chosen_pool_and_a_patch_mends_a_wrong_choice() {
    let mut case =
        Case::new("tasks: [{id: a, pool: {choose: data.team, from: [x, y]}, undo: {task: u}}]", r#"{"team": 1}"#);
    assert_eq!(case.error_code(), Some(FailureCode::ExpressionFailed));
    case.patch(r#"{"data": {"team": "y"}}"#).unwrap();
    case.act(Action::Retry).unwrap();
    case.run_out();
    case.act(Action::Undo).unwrap();
    case.run_out();
    assert_eq!(case.sent.iter().map(|call| &*call.pool).collect::<Vec<_>>(), ["y", "y"]);
}

#[test]
fn an_output_that_fails_its_schema_is_refused_or_fails_the_task() {
    let mut case = Case::new(
        "tasks: [{id: a, output_schema: {type: integer}, undo: {task: u}},
            {id: ask, after: [a], signal: {name: s}, output_schema: {type: boolean}}]",
        "{}",
    );
    assert!(matches!(case.signal("s", "1", None), Err(Refusal::OutputSchema { .. })));
    case.send_all();
    let serial = case.sent[0].job.attempt_id.serial;
    let refused = case.apply(|ticket, cx| ticket.handle_callback(serial, &Callback::Complete(json("true")), cx));
    assert!(matches!(refused, Err(Refusal::OutputSchema { .. })));
    assert_eq!((case.task("a").status, case.count(HistoryKind::CallbackRefused)), (TaskStatus::Running, 1));
    case.succeed("a");
    assert_eq!((case.error_code(), case.ticket.owes_compensation()), (Some(FailureCode::UnusableOutput), true));
}

#[test]
fn a_signal_for_one_task_reaches_no_other() {
    let mut case = Case::new("tasks: [{id: a, signal: {name: s}}, {id: b, signal: {name: s}}]", "{}");
    let for_b = || Action::Signal { name: "s".into(), body: json("1"), task: Some("b".into()), idempotency_key: None };
    case.act(for_b()).unwrap();
    assert!(matches!(case.act(for_b()), Err(Refusal::NotAwaitedBy { .. })));
    assert_eq!(case.task("a").status, TaskStatus::Running);
}

#[test]
fn a_request_and_its_undo_are_filled_in_and_an_unusable_segment_makes_no_call() {
    let yaml = "tasks: [{id: pay, for_each: data, request: 'POST /c/{who}', input: {who: item, n: index},
        undo: {request: 'DELETE /p/{id}', input: {id: output.id, who: item}}}]";
    let mut case = Case::new(yaml, r#"["a/b"]"#);
    case.answer("pay", Reply::Succeeded(json(r#"{"id": 7}"#)));
    case.act(Action::Undo).unwrap();
    case.run_out();
    let requests: Vec<_> =
        case.sent.iter().flat_map(|call| &call.request).map(|it| (&*it.path, it.body.clone())).collect();
    assert_eq!(requests, [("/c/a%2Fb", Some(json(r#"{"n":0}"#))), ("/p/7?who=a%2Fb", None)]);

    let mut case = Case::new(yaml, r#"[".."]"#);
    case.send_all();
    assert_eq!((case.error_code(), case.sent.len()), (Some(FailureCode::ExpressionFailed), 0));
}

#[test]
fn a_sleep_until_a_time_keeps_that_time_through_a_stopped_clock() {
    let mut case = Case::new("tasks: [{id: nap, sleep: {at: \"now + duration('2h')\"}}]", "{}");
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.wait(span("1h"));
    case.act(Action::Resume).unwrap();
    case.run_out();
    assert_eq!(case.ticket.header().finished_at, Some(START + span("2h")));

    let at = |data| Case::new("tasks: [{id: nap, sleep: {at: data}}]", data).ticket.status();
    let times = [r#""2001-01-01T00:00:00+01:00""#, r#""9999-12-31T23:59:59Z""#, r#""soon""#];
    assert_eq!(times.map(at), [Status::Completed, Status::Running, Status::Failed]);
}

#[test]
fn a_permit_is_held_between_attempts_unless_the_ticket_stands_still() {
    let mut case = Case::new("tasks: [{id: a, limit: {key: data.who, at_most: 1}}]", r#"{"who": 1}"#);
    assert_eq!((case.task("a").waiting_for, case.queued().len()), (Some(WaitingFor::Limit), 0));
    case.answer("a", broke());
    assert_eq!(case.stages(), [PermitStage::Held]);
    case.act(Action::Pause { stop_clock: false }).unwrap();
    case.wait(span("1m"));
    assert_eq!(case.stages(), []);
    case.act(Action::Resume).unwrap();
    assert_eq!(case.stages(), [PermitStage::Waiting]);
    case.send_all();
    case.act(Action::Cancel).unwrap();
    assert_eq!(case.stages(), [PermitStage::Held]);
    case.succeed("a");
    assert!(case.work.is_empty());
}

#[test]
fn the_key_follows_a_patch_until_the_run_goes_out() {
    let mut case = Case::new("tasks: [{id: a, limit: {key: data.who, at_most: 1}}]", r#"{"who": 1}"#);
    let first = case.permits().remove(0);
    case.order_permit(first.serial, true);
    case.patch(r#"{"data": {"who": 2}}"#).unwrap();
    case.send(&case.queued()[0]);
    assert!(case.sent.is_empty() && case.permits()[0].key != first.key);
}
