//! Passes, races and limits together with undos, operators and migrations.

use super::*;
use crate::workflow::ViolationCode;

#[test]
fn a_withdrawn_pass_is_undone_before_the_next_one_runs() {
    let tasks = |hold: &str| {
        format!(
            "tasks: [{{id: start}}, {{id: {hold}, after: [start], undo: {{task: free}}}},
            {{id: review, after: [start], emits: [{{back_to: start, when: 'passes.review < 2', at_most: 1}}]}}]"
        )
    };
    for name in ["hold", "renamed"] {
        let mut case = Case::new(&tasks("hold"), "{}");
        case.succeed("start review start review");
        case.migrate(&tasks(name), &[("hold", name)]).unwrap();
        case.send_all();
        assert_eq!(case.calls(), "start hold review start review");
        case.run_out();
        assert_eq!(case.calls(), format!("start hold review start review free {name}"));
        assert_eq!(case.ticket.status(), Status::Completed);
    }
}

#[test]
fn going_back_on_one_item_withdraws_the_others() {
    let mut case = Case::new(
        "tasks: [{id: a, for_each: '[0, 1]', undo: {task: back}, emits: [{back_to: a, on_error: true, at_most: 1}]}]",
        "{}",
    );
    case.answer("a", rejected());
    case.run_out();
    assert_eq!((case.calls().as_str(), case.ticket.status()), ("a a back a a", Status::Completed));
}

#[test]
fn early_signals_race_in_the_order_in_which_they_came() {
    for order in [["yes", "no"], ["no", "yes"]] {
        let mut case = Case::new(
            "tasks: [{id: a}, {id: approve, after: [a], signal: {name: 'yes'}, until: [retract]},
                {id: retract, after: [a], signal: {name: 'no'}, until: [approve]}]",
            "{}",
        );
        order.into_iter().for_each(|name| case.signal(name, "{}", None).unwrap());
        case.succeed("a");
        assert_eq!(case.outcome(), [if order[0] == "yes" { "approve" } else { "retract" }]);
    }
}

#[test]
fn a_migration_mends_an_undo_that_has_failed() {
    let tasks = |id: &str| format!("tasks: [{{id: a, until: [b], undo: {{task: u, input: {{id: {id}}}}}}}, {{id: b}}]");
    let mut case = Case::new(&tasks("output.id"), "{}");
    case.succeed("b");
    case.answer("a", Reply::TimedOut);
    case.send_all();
    assert_eq!(case.error_code(), Some(FailureCode::CompensationFailed));
    case.migrate(&tasks("'7'"), &[]).unwrap();
    case.act(Action::Retry).unwrap();
    case.run_out();
    assert_eq!((case.inputs("u"), case.ticket.status()), (vec![r#"{"id":7}"#.into()], Status::Completed));
}

const WITH_SCAN: &str = "tasks: [{id: a}, {id: scan, after: [a]},
    {id: review, after: [scan], emits: [{back_to: a, when: 'passes.review < 2', at_most: 1}]}]";
const WITHOUT_SCAN: &str =
    "tasks: [{id: a}, {id: review, after: [a], emits: [{back_to: a, when: 'passes.review < 2', at_most: 1}]}]";

#[test]
fn a_task_that_is_dropped_and_comes_back_keeps_its_passes() {
    let mut case = Case::new(WITH_SCAN, "{}");
    case.succeed("a scan review");
    case.migrate(WITHOUT_SCAN, &[]).unwrap();
    case.migrate(WITH_SCAN, &[]).unwrap();
    case.run_out();
    assert_eq!(case.calls_of("scan").iter().map(|call| call.job.pass).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn it_cannot_come_back_with_the_result_of_an_earlier_pass() {
    let mut case = Case::new(WITH_SCAN, "{}");
    case.succeed("a scan");
    case.migrate(WITHOUT_SCAN, &[]).unwrap();
    case.succeed("review a");
    assert_eq!(case.migrate(WITH_SCAN, &[]), Err(vec![ViolationCode::TaskOrderConflict]));
}

#[test]
fn a_task_that_loses_its_choice_of_pool_stays_only_where_it_may_have_had_an_effect() {
    for (reply, action, pool) in
        [(Reply::Succeeded(json("1")), Action::Undo, "far"), (rejected(), Action::Retry, "near")]
    {
        let tasks =
            |pool| format!("tasks: [{{id: a, pool: {pool}, undo: {{task: u}}}}, {{id: b, signal: {{name: s}}}}]");
        let mut case = Case::new(&tasks("{choose: data.at, from: [near, far]}"), r#"{"at": "far"}"#);
        case.answer("a", reply);
        case.migrate(&tasks("near"), &[]).unwrap();
        case.act(action).unwrap();
        case.send_all();
        assert_eq!(case.sent.iter().map(|call| call.pool.as_str()).collect::<Vec<_>>(), ["far", pool]);
    }
}

#[test]
fn a_rewind_after_the_last_return_is_like_one_more_return() {
    let mut case = Case::new(
        "tasks: [{id: a, input: {last: previous.r}},
            {id: r, after: [a], undo: {task: u}, emits: [{back_to: a, when: 'outputs.r < 4', at_most: 1}]}]",
        "{}",
    );
    for pass in 1..=4 {
        case.succeed("a");
        case.answer("r", Reply::Succeeded(json(&pass.to_string())));
        if pass == 2 {
            assert_eq!(case.error_code(), Some(FailureCode::LimitExceeded));
            case.rewind("a").unwrap();
        }
    }
    assert_eq!((case.calls().as_str(), case.ticket.status()), ("a r a r a r a r", Status::Completed));
    assert_eq!(case.inputs("a")[2], r#"{"last":2}"#);
}

#[test]
fn only_the_winner_of_a_race_can_be_rewound() {
    let mut case = Case::new("tasks: [{id: a, until: [b]}, {id: b, until: [a]}]", "{}");
    case.succeed("b");
    assert!(matches!(case.rewind("a"), Err(Refusal::WrongTaskStatus { .. })));
    case.rewind("b").unwrap();
    assert_eq!(["a", "b"].map(|task| case.task(task).pass), [2, 2]);
}

#[test]
fn the_key_of_a_limit_changes_with_the_version_and_not_with_the_time() {
    let tasks =
        |key| format!("tasks: [{{id: a, limit: {{key: {key}, at_most: 1}}, retry: {{attempts: 2, backoff: 1s}}}}]");
    let mut case = Case::new(&tasks("string(now)"), "{}");
    let first = case.permits()[0].key.clone();
    case.wait(span("1s"));
    case.answer("a", broke());
    assert_eq!(case.permits()[0].key, first);
    case.migrate(&tasks("ticket.id"), &[]).unwrap();
    case.wait(span("2s"));
    case.send_all();
    assert_ne!(case.permits()[0].key, first);
}

#[test]
fn a_failure_does_not_start_a_clock_that_stands() {
    let mut case = Case::new("deadline: 1h, tasks: [{id: a}, {id: ask, signal: {name: s, stop_clock: true}}]", "{}");
    case.answer("a", rejected());
    case.wait(span("2h"));
    case.act(Action::Retry).unwrap();
    case.signal("s", "{}", None).unwrap();
    case.run_out();
    assert_eq!((case.ticket.status(), case.view().summary.late), (Status::Completed, false));
}

#[test]
fn a_ticket_that_a_patch_makes_late_is_marked_while_its_timers_stand() {
    let mut case = Case::new(
        "sla: [{name: P1, when: 'has(data.urgent)', within: 1h}, {name: P2, within: 9h}], tasks: [{id: a}]",
        "{}",
    );
    case.wait(span("2h"));
    case.act(Action::Pause { stop_clock: true }).unwrap();
    case.patch(r#"{"data": {"urgent": true}}"#).unwrap();
    assert!(case.ticket.header().late);
}

#[test]
fn a_wait_that_has_timed_out_and_is_completed_by_hand_counts_once() {
    let mut case = Case::new("tasks: [{id: a, signal: {name: s, timeout: 1h}}]", "{}");
    case.wait(span("1h"));
    case.act(Action::Settle { task: "a".into(), settlement: Settlement::Complete(json("1")) }).unwrap();
    let spent: Vec<_> = case.ticket.time_spent().map(|(_, spent)| (spent.runs, spent.waiting)).collect();
    assert_eq!(spent, [(1, span("1h"))]);
}

#[test]
fn a_ticket_that_fails_reports_the_waits_that_were_under_way() {
    let mut case =
        Case::new("tasks: [{id: a, signal: {name: s}}, {id: b}, {id: c, signal: {name: t, timeout: 1h}}]", "{}");
    case.wait(span("1h"));
    assert_eq!(case.ticket.time_spent().map(|(_, spent)| spent.total()).collect::<Vec<_>>(), [span("1h"); 3]);
}

#[test]
fn a_task_that_was_skipped_has_met_its_target_for_later_passes() {
    let mut case =
        Case::new("sla: [{name: P1, within: 9h, tasks: {a: 1h}}], tasks: [{id: a}, {id: b, after: [a]}]", "{}");
    case.act(Action::Settle { task: "a".into(), settlement: Settlement::Skip }).unwrap();
    case.wait(span("2h"));
    case.rewind("a").unwrap();
    assert!(case.task("a").deadline.unwrap().0 > case.ticket.header().created_at + span("2h"));
}
