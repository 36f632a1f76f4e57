//! An operator completes, skips or fails a task.

use super::random::for_each_seed;
use super::*;

const UNDOABLE: &str = "tasks: [{id: a, input: {n: data.n}, undo: {task: un-a}}, {id: b, after: [a]}]";

impl Case {
    fn settle(&mut self, task: &str, settlement: Settlement) -> Result<(), Refusal> {
        self.act(Action::Settle { task: task.into(), settlement })
    }

    fn complete(&mut self, task: &str, output: &str) -> Result<(), Refusal> {
        self.settle(task, Settlement::Complete(json(output)))
    }
}

#[test]
fn a_task_that_was_completed_by_hand_is_undone_once_with_the_best_known_output() {
    for (answer, output) in [(None, "1"), (Some(Reply::Succeeded(json("2"))), "2"), (Some(broke()), "1")] {
        let mut case = Case::new(UNDOABLE, r#"{"n": 7}"#);
        answer.iter().for_each(|_| case.send_all());
        case.complete("a", "1").unwrap();
        answer.into_iter().for_each(|answer| case.answer("a", answer));
        assert_eq!((case.task("a").status, case.task("a").output), (TaskStatus::Succeeded, Some(json("1"))));
        case.act(Action::Cancel).unwrap();
        case.run_out();
        assert_eq!(case.inputs("un-a"), [format!(r#"{{"input":{{"n":7}},"output":{output}}}"#)]);
    }
}

#[test]
fn settling_the_task_that_failed_a_ticket_resumes_it_without_running_that_task() {
    for (settlement, status) in
        [(Settlement::Skip, TaskStatus::Bypassed), (Settlement::Complete(Json::null()), TaskStatus::Succeeded)]
    {
        // Its input cannot be made.
        let mut case = Case::new(UNDOABLE, "{}");
        case.send_all();
        assert_eq!(case.ticket.status(), Status::Failed);
        case.settle("a", settlement.clone()).unwrap();
        assert!(matches!(case.settle("a", settlement), Err(Refusal::WrongTaskStatus { .. })));
        case.run_out();
        assert_eq!((case.ticket.status(), case.task("a").status, &*case.calls()), (Status::Completed, status, "b"));
    }
}

#[test]
fn a_task_that_was_failed_by_hand_takes_its_error_route_or_can_be_retried() {
    let fail = || Settlement::Fail { error: Some("no".into()) };
    let mut routed = Case::new(
        "events: [{id: ok, kind: end}, {id: bad, kind: end}], tasks: [{id: a, sleep: 1h, emits: [ok, {event: bad, on_error: true}]}]",
        "{}",
    );
    routed.settle("a", fail()).unwrap();
    assert_eq!(routed.outcome(), ["bad"]);

    for is_sent in [false, true] {
        let mut case = Case::new("tasks: [{id: a, for_each: '[1, 2]'}]", "{}");
        if is_sent {
            case.send_all();
        }
        case.settle("a", fail()).unwrap();
        assert_eq!(case.error_code(), Some(FailureCode::FailedByOperator));
        for serial in case.open.drain(..).map(|call| call.job.attempt_id.serial).collect::<Vec<_>>() {
            let heard = case.apply(|ticket, cx| ticket.handle_callback(serial, &Callback::Heartbeat, cx));
            assert_eq!(heard, Err(Refusal::AttemptReplaced));
        }
        case.act(Action::Retry).unwrap();
        case.run_out();
        assert_eq!(case.task("a").output, Some(json(r#"["a","a"]"#)));
    }
}

#[test]
fn a_for_each_task_takes_a_list_or_keeps_what_its_items_gave() {
    for (given, output) in [("null", r#"["a",null,null]"#), (r#"["x"]"#, r#"["x"]"#)] {
        let mut case = Case::new("tasks: [{id: a, for_each: '[1, 2, 3]', output_schema: {type: string}}]", "{}");
        case.succeed("a");
        assert!(matches!(case.complete("a", "{}"), Err(Refusal::Invalid { .. })));
        assert!(matches!(case.complete("a", "[1]"), Err(Refusal::OutputSchema { .. })));
        case.complete("a", given).unwrap();
        case.run_out();
        assert_eq!((case.ticket.status(), case.task("a").output), (Status::Completed, Some(json(output))));
    }
}

#[test]
fn a_ticket_ends_whatever_an_operator_settles_and_whenever() {
    for_each_seed(400, |rng| {
        let (mut case, definition) = Case::random(rng);
        case.world.quota = if rng.bool() { Quota::ONE_STEP } else { Quota::FULL };
        for _ in 0..rng.u8(..40) {
            case.stir(rng, true);
            let task = &rng.choice(&definition.tasks).unwrap().id;
            let outputs = [Json::null(), json("{}"), json("[]")].map(Settlement::Complete);
            let settlement = rng.choice([&outputs[..], &[Settlement::Skip, Settlement::Fail { error: None }]].concat());
            let before = Json::of(&case.view());
            if case.settle(task, settlement.unwrap()).is_err() {
                assert_eq!(Json::of(&case.view()), before);
            }
        }
        case.stir_to_the_end(rng);
    });
}

#[test]
fn an_undo_that_can_never_succeed_is_skipped_and_the_others_follow() {
    let mut cancelled = Case::new(
        "tasks: [{id: a, undo: {task: un-a}}, {id: b, after: [a], undo: {task: un-b}}, {id: c, after: [b]}]",
        "{}",
    );
    cancelled.succeed("a b");
    cancelled.act(Action::Cancel).unwrap();
    cancelled.answer("un-b", rejected());
    assert!(cancelled.settle("a", Settlement::Skip).is_err());
    cancelled.settle("b", Settlement::Skip).unwrap();
    cancelled.run_out();
    assert_eq!((cancelled.calls().as_str(), cancelled.ticket.status()), ("a b un-b un-a", Status::Cancelled));

    let mut going_back = Case::new(
        "tasks: [{id: s}, {id: a, after: [s], undo: {task: un-a}},
            {id: b, after: [s], emits: [{back_to: s, when: 'passes.b == 1', at_most: 1}]}]",
        "{}",
    );
    going_back.succeed("s b a");
    going_back.answer("un-a", rejected());
    going_back.complete("a", "null").unwrap();
    going_back.run_out();
    assert_eq!((going_back.calls_of("a").len(), going_back.calls_of("un-a").len()), (2, 1));
    assert_eq!(going_back.ticket.status(), Status::Completed);
}
