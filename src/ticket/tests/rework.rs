//! `back_to` and `rewind`.

use std::collections::BTreeSet;

use super::*;

const REVIEW: &str = "tasks: [{id: open}, {id: fix, after: [open], input: {pass: passes.fix, last: previous.review}},
    {id: review, after: [fix], emits: [{back_to: fix, when: 'outputs.review != true', at_most: 2}]},
    {id: close, after: [review]}]";

impl Case {
    pub(super) fn rewind(&mut self, task: &str) -> Result<(), Refusal> {
        self.act(Action::Rewind { task: task.into() })
    }

    fn review(&mut self, verdict: &str) {
        self.succeed("fix");
        self.answer("review", Reply::Succeeded(json(verdict)));
    }
}

#[test]
fn each_pass_has_its_own_keys_and_sees_the_one_before() {
    let mut case = Case::new(REVIEW, "{}");
    case.succeed("open");
    ["1", "2", "true"].into_iter().for_each(|verdict| case.review(verdict));
    case.run_out();
    assert_eq!(case.calls(), "open fix review fix review fix review close");
    assert_eq!(case.inputs("fix"), [r#"{"pass":1,"last":null}"#, r#"{"pass":2,"last":1}"#, r#"{"pass":3,"last":2}"#]);
    assert_eq!(case.sent.iter().map(Dispatch::idempotency_key).collect::<BTreeSet<_>>().len(), 8);
    assert_eq!(["open", "fix", "review", "close"].map(|task| case.task(task).pass), [1, 3, 3, 1]);
}

#[test]
fn one_return_too_many_fails_the_task_and_retry_allows_them_again() {
    let mut case = Case::new(REVIEW, "{}");
    case.succeed("open");
    (0..3).for_each(|_| case.review("false"));
    assert_eq!((case.ticket.status(), case.error_code()), (Status::Failed, Some(FailureCode::LimitExceeded)));
    case.act(Action::Retry).unwrap();
    case.review("true");
    case.run_out();
    assert_eq!((case.ticket.status(), case.task("review").pass), (Status::Completed, 4));
}

#[test]
fn an_error_goes_back_until_the_returns_are_used_up_and_then_on_to_its_handler() {
    let mut case = Case::new(
        "events: [{id: lost}], tasks: [{id: login}, {id: tell, awaits: [lost]}, {id: call, after: [login],
            emits: [{back_to: login, on_error: true, at_most: 1}, {event: lost, on_error: true}]}]",
        "{}",
    );
    for _ in 0..2 {
        case.succeed("login");
        case.answer("call", rejected());
    }
    case.run_out();
    assert_eq!(case.calls(), "login call login call tell");
    let input: serde_json::Value = serde_json::from_str(&case.inputs("tell")[0]).unwrap();
    assert_eq!(input["errors"]["call"]["code"], "limit_exceeded");
    assert!(input["errors"]["call"]["message"].as_str().unwrap().ends_with(": no"));
}

#[test]
fn what_is_under_way_is_withdrawn_and_undone_and_its_late_answer_does_not_count() {
    let mut case = Case::new(
        "tasks: [{id: a}, {id: book, after: [a], undo: {task: unbook}}, {id: end, after: [book, check]},
            {id: check, after: [a], emits: [{back_to: a, when: 'passes.check == 1', at_most: 1}]}]",
        "{}",
    );
    case.succeed("a check a check");
    case.answer("book", Reply::Succeeded(json("1")));
    assert_eq!((case.task("book").status, case.task("book").pass), (TaskStatus::Waiting, 2));
    case.succeed("unbook");
    case.answer("book", Reply::Succeeded(json("2")));
    case.run_out();
    assert_eq!(case.inputs("unbook"), [r#"{"input":{"data":{},"outputs":{"a":"a"}},"output":1}"#]);
    assert_eq!(case.inputs("end"), [r#"{"data":{},"outputs":{"book":2,"check":"check"}}"#]);
    assert_eq!((case.ticket.status(), case.ticket.tasks().len()), (Status::Completed, 4));
}

#[test]
fn every_pass_is_undone_with_what_it_saw_even_after_a_migration() {
    let mut case = Case::new(
        "tasks: [{id: quote}, {id: wait, after: [book], signal: {name: go}},
            {id: book, after: [quote], emits: [{back_to: quote, when: 'passes.book < 3', at_most: 5}],
             undo: {task: unbook, input: {n: passes.book, quote: outputs.quote, own: outputs.book, who: data.who}}}]",
        r#"{"who": 1}"#,
    );
    for pass in 1..=3 {
        case.answer("quote", Reply::Succeeded(Json::of(&(10 * pass))));
        case.answer("book", Reply::Succeeded(Json::of(&(100 * pass))));
        case.patch(&format!(r#"{{"data": {{"who": {}}}}}"#, pass + 1)).unwrap();
    }
    let target = version(2, "tasks: [{id: wait, signal: {name: go}}]");
    case.act(Action::Migrate(Migration::new(target, BTreeMap::new()).unwrap())).unwrap();
    case.act(Action::Cancel).unwrap();
    case.run_out();
    let undone = [3, 2, 1].map(|n| format!(r#"{{"n":{n},"quote":{n}0,"own":{n}00,"who":{n}}}"#));
    assert_eq!((case.inputs("unbook"), case.ticket.status()), (undone.into(), Status::Cancelled));
    assert_eq!(case.calls_of("unbook").iter().map(|call| call.idempotency_key()).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn a_loop_leaves_nothing_behind() {
    let mut case = Case::new(
        "tasks: [{id: poll}, {id: nap, after: [poll], sleep: 1s, emits: [{back_to: poll, when: 'true', at_most: 999}]}]",
        "{}",
    );
    let mut sizes = BTreeSet::new();
    for pass in 0..200 {
        case.answer("poll", Reply::Succeeded(Json::of(&"x".repeat(20_000))));
        case.patch(&format!(r#"{{"data": {{"n": {pass}}}}}"#)).unwrap();
        case.wait(span("1s"));
        sizes.insert((case.ticket.value_count(), case.blobs.len()));
        assert!(case.journal.len() < 30);
    }
    assert_eq!(sizes.len(), 1, "{sizes:?}");
}

#[test]
fn a_repeated_callback_of_the_pass_before_is_no_conflict() {
    let mut case = Case::new("tasks: [{id: a, emits: [{back_to: a, when: 'true', at_most: 9}]}]", "{}");
    case.answer("a", Reply::Accepted);
    let (serial, callback) = (case.sent[0].job.attempt_id.serial, Callback::Complete(Json::null()));
    for _ in 0..2 {
        case.apply(|ticket, cx| ticket.handle_callback(serial, &callback, cx)).unwrap();
    }
    assert_eq!(case.task("a").pass, 2);
}

#[test]
fn a_migration_keeps_the_passes_and_the_count_of_returns() {
    let mut case = Case::new(REVIEW, "{}");
    case.succeed("open");
    (0..2).for_each(|_| case.review("7"));
    let reordered = REVIEW.replace("emits: [", "emits: [{back_to: open, on_error: true, at_most: 1}, ");
    case.act(Action::Migrate(Migration::new(version(2, &reordered), BTreeMap::new()).unwrap())).unwrap();
    case.review("false");
    assert_eq!(case.inputs("fix")[2], r#"{"pass":3,"last":7}"#);
    assert_eq!((case.task("open").pass, case.task("fix").pass), (2, 4));
}

#[test]
fn rewind_reopens_a_ticket_with_its_reminder_and_the_time_that_it_had_left() {
    let mut case = Case::new(
        "deadline: 4h, tasks: [{id: a}, {id: b, after: [a]}, {id: nap, sleep: 1h, until: [b]}, {id: nudge, after: [nap]}]",
        "{}",
    );
    assert!(matches!(case.rewind("b"), Err(Refusal::WrongTaskStatus { .. })));
    assert!(matches!(case.rewind("c"), Err(Refusal::Invalid { .. })));
    case.succeed("a b");
    assert!(matches!(case.rewind("nudge"), Err(Refusal::WrongTaskStatus { .. })));
    case.wait(span("10h"));
    case.rewind("b").unwrap();
    assert_eq!((case.ticket.header().deadline, case.view().summary.late), (Some(START + span("14h")), false));
    case.wait(span("1h"));
    case.succeed("nudge b");
    assert_eq!((case.ticket.status(), case.count(HistoryKind::Completed)), (Status::Completed, 2));
    case.act(Action::Undo).unwrap();
    assert!(matches!(case.rewind("a"), Err(Refusal::WrongStatus { .. })));
}

#[test]
fn rewind_resumes_a_failed_ticket_and_takes_back_a_failing_end() {
    let mut case = Case::new(
        "events: [{id: no, kind: end, fail: true}, {id: yes, kind: end}], tasks: [{id: aside},
            {id: decide, emits: [{event: no, when: 'passes.decide == 1'}, {event: yes, otherwise: true}]}]",
        "{}",
    );
    case.answer("aside", rejected());
    case.succeed("decide");
    assert!(matches!(case.rewind("aside"), Err(Refusal::WrongStatus { .. })));
    case.rewind("decide").unwrap();
    case.run_out();
    assert_eq!((case.ticket.status(), case.outcome()), (Status::Completed, vec!["aside".into(), "yes".into()]));
}
