use super::*;
use crate::workflow::ViolationCode::{self, *};

const CHAIN: &str = "tasks: [{id: a}, {id: b, after: [a]}, {id: c, after: [b]}]";
const BRANCH: &str = "events: [{id: big}, {id: small}], tasks: [
    {id: a, emits: [{event: big, when: 'data > 10'}, {event: small, otherwise: true}]},
    {id: b, awaits: [big]}, {id: s, awaits: [small]}]";

impl Case {
    pub(super) fn migrate(&mut self, yaml: &str, rename: &[(&str, &str)]) -> Result<(), Vec<ViolationCode>> {
        let target = version(self.ticket.header().version + 1, yaml);
        let rename = rename.iter().map(|&(old, new)| (old.into(), new.into())).collect();
        self.act(Action::Migrate(Migration::new(target, rename).unwrap())).map_err(|refusal| match refusal {
            Refusal::UnsafeMigration(violations) => violations.iter().map(|violation| violation.code).collect(),
            other => panic!("{other}"),
        })
    }
}

#[test]
fn a_half_satisfied_join_runs_once_and_a_result_may_arrive_meanwhile() {
    let mut case = Case::new("tasks: [{id: a}, {id: b}, {id: j, after: [a, b]}]", "{}");
    case.succeed("a");
    case.migrate("tasks: [{id: z, after: [j]}, {id: j, after: [a, b]}, {id: b}, {id: a}]", &[]).unwrap();
    case.run_out();
    assert_eq!(case.inputs("j"), [r#"{"data":{},"outputs":{"b":"b","a":"a"}}"#]);
    assert_eq!((case.sent.len(), case.outcome()), (4, vec!["z".into()]));
}

#[test]
fn a_paused_ticket_stays_paused() {
    let mut case = Case::new(CHAIN, "{}");
    case.succeed("a");
    case.act(Action::Pause { stop_clock: false }).unwrap();
    case.migrate("tasks: [{id: a}, {id: x, after: [a]}]", &[]).unwrap();
    assert_eq!((case.ticket.status(), case.queued().len()), (Status::Paused, 0));
    case.act(Action::Resume).unwrap();
    case.run_out();
    assert_eq!(case.calls(), "a x");
}

#[test]
fn a_pending_timer_keeps_its_due_time() {
    let mut case = Case::new("tasks: [{id: nap, sleep: 1h}]", "{}");
    case.wait(span("30m"));
    case.migrate("tasks: [{id: doze, sleep: 9h}]", &[("nap", "doze")]).unwrap();
    case.run_out();
    assert_eq!((case.ticket.header().finished_at, case.count(HistoryKind::Succeeded)), (Some(START + span("1h")), 1));
}

#[test]
fn a_half_done_for_each_goes_on_with_its_list() {
    let mut case = Case::new("tasks: [{id: each, for_each: data, input: {n: item}}]", "[1,2,3]");
    case.send(&case.queued()[0]);
    case.answer_call(0, &Reply::Succeeded(json("0")));
    case.send(&case.queued()[0]);
    case.migrate("tasks: [{id: x}, {id: each, for_each: '[]', input: {m: item}}]", &[]).unwrap();
    case.run_out();
    assert_eq!(case.inputs("each"), [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"m":3}"#]);
    assert_eq!(case.task("each").output, Some(json(r#"[0,"each","each"]"#)));
}

#[test]
fn the_key_and_the_input_survive_a_rename() {
    let mut case = Case::new(CHAIN, "{}");
    case.succeed("a");
    case.answer("b", broke());
    case.migrate("tasks: [{id: y, after: [x]}, {id: x}]", &[("a", "x"), ("b", "y")]).unwrap();
    case.run_out();
    assert_eq!(case.inputs("y"), case.inputs("b"));
    assert_eq!(case.sent[1].idempotency_key(), case.sent[2].idempotency_key());
}

#[test]
fn a_dropped_task_keeps_its_undo_and_never_runs_again() {
    let first = "tasks: [{id: a, undo: {task: un-a}}, {id: b, after: [a], undo: {task: un-b}}, {id: c, after: [b]}]";
    let without_a = "tasks: [{id: b}, {id: c, after: [b]}]";
    for way in [&[without_a][..], &[without_a, first]] {
        let mut case = Case::new(first, "{}");
        case.succeed("a b");
        way.iter().for_each(|yaml| case.migrate(yaml, &[]).unwrap());
        case.send_all();
        case.act(Action::Cancel).unwrap();
        case.run_out();
        assert_eq!(case.calls(), "a b c un-b un-a");
    }
}

#[test]
fn a_failed_ticket_takes_the_fix_and_is_retried() {
    let mut case = Case::new("tasks: [{id: a}, {id: b, after: [a], input: {n: data.typo}}]", r#"{"n":1}"#);
    case.succeed("a");
    case.send_all();
    case.migrate("tasks: [{id: a}, {id: b, after: [a], input: {n: data.n}}]", &[]).unwrap();
    assert_eq!(case.ticket.status(), Status::Failed);
    case.act(Action::Retry).unwrap();
    case.run_out();
    assert_eq!((case.calls().as_str(), case.ticket.status()), ("a b", Status::Completed));
}

#[test]
fn a_decision_stands_and_a_new_emit_is_evaluated_once() {
    let mut case = Case::new(BRANCH, "50");
    case.succeed("a");
    let target = "events: [{id: big}, {id: small}, {id: odd}], tasks: [{id: a, emits: [
        {event: odd, when: \"outputs.a == 'a'\"}, {event: big, when: 'data > 1000'}, {event: small, otherwise: true}]},
        {id: b, awaits: [big]}, {id: s, awaits: [small]}, {id: o, awaits: [odd]}]";
    case.migrate(target, &[]).unwrap();
    case.run_out();
    assert_eq!(case.outcome(), ["b", "o"]);
}

#[test]
fn each_unsafe_change_gets_its_code_and_changes_nothing() {
    let linked = "events: [{id: e}], tasks: [{id: a, emits: [e]}, {id: b, awaits: [e]}]";
    let contradicting = "events: [{id: mid}, {id: small}], tasks: [{id: a, emits: [
        {event: mid, when: 'data > 1'}, {event: small, otherwise: true}]}, {id: m, awaits: [mid]}, {id: s, awaits: [small]}]";
    let doomed = "events: [{id: big}, {id: small}], tasks: [{id: a, emits: [{event: big, when: 'data > 10'},
        {event: small, otherwise: true}]}, {id: s, awaits: [small]}, {id: b}, {id: j, awaits: [big], after: [b], join: all}]";
    let cases = [
        (CHAIN, "tasks: [{id: a}, {id: x, after: [a]}, {id: b, after: [x]}]", TaskOrderConflict),
        (CHAIN, "tasks: [{id: a}, {id: c, after: [a]}]", FlowDirectionConflict),
        (CHAIN, "tasks: [{id: a}, {id: b, after: [a], sleep: 1s}]", FlowDirectionConflict),
        (CHAIN, "data_schema: {type: object}, tasks: [{id: a}, {id: b, after: [a]}]", DataFlowConflict),
        (linked, "events: [{id: e}], tasks: [{id: a, emits: [e]}, {id: b}, {id: x, awaits: [e]}]", TaskEventConflict),
        (BRANCH, contradicting, TaskEventConflict),
        (&BRANCH.replace("{id: b, awaits: [big]}", "{id: j, awaits: [big]}, {id: b}"), doomed, FlowDirectionConflict),
    ];
    for (source, target, code) in cases {
        let mut case = Case::new(source, "5");
        case.succeed("a");
        case.send_all();
        let revisions = case.journal.len();
        assert!(case.migrate(target, &[]).unwrap_err().contains(&code), "{target}");
        assert_eq!(case.journal.len(), revisions);
    }
}

#[test]
fn the_branch_that_a_ticket_is_on_cannot_be_removed() {
    let mut case = Case::new(BRANCH, "50");
    case.succeed("a");
    assert_eq!(case.migrate("tasks: [{id: a}, {id: s, after: [a]}]", &[]), Err(vec![FlowDirectionConflict]));
}

#[test]
fn a_misspelt_rename_is_refused() {
    let mut case = Case::new(CHAIN, "{}");
    let migration = Migration::new(version(2, "tasks: [{id: x}]"), [("aa".into(), "x".into())].into()).unwrap();
    assert!(matches!(case.act(Action::Migrate(migration)), Err(Refusal::Invalid { field: "rename", .. })));
}

#[test]
fn a_rename_meant_for_another_version_runs_nothing_again() {
    let mut case = Case::new(CHAIN, "{}");
    case.succeed("a");
    case.migrate(CHAIN, &[("former", "a")]).unwrap();
    case.run_out();
    assert_eq!(case.calls(), "a b c");
}

#[test]
fn a_wait_gains_or_loses_its_timeout_and_answers_to_its_new_name() {
    let waiting = |signal: &str| format!("tasks: [{{id: a, signal: {{{signal}}}}}]");
    let cases = [
        ("name: go", "name: go, timeout: 1h", Some(START + span("90m"))),
        ("name: go, timeout: 1h", "name: go, timeout: 9h", Some(START + span("1h"))),
        ("name: go, timeout: 1h", "name: start", None),
    ];
    for (before, after, fails_at) in cases {
        let mut case = Case::new(&waiting(before), "{}");
        case.wait(span("30m"));
        case.act(Action::Migrate(Migration::new(version(2, &waiting(after)), BTreeMap::new()).unwrap())).unwrap();
        case.wait(span("24h"));
        assert_eq!(case.ticket.header().finished_at, fails_at);
        case.signal("start", "1", None).ok();
        assert_eq!(case.ticket.status() == Status::Completed, fails_at.is_none());
    }
}

#[test]
fn inputs_are_copied_only_where_predecessors_change_and_within_a_limit() {
    let tasks = |first: &str, last: &str| {
        let fan: String = (0..70).map(|n| format!("{{id: t{n}, after: [{first}]}}, ")).collect();
        format!("tasks: [{{id: {first}}}, {fan}{{id: {last}, signal: {{name: go}}}}]")
    };
    let mut case = Case::new(&tasks("a", "z"), "{}");
    case.answer("a", Reply::Succeeded(Json::of(&"x".repeat(1_000_000))));
    case.send_all();
    let mut rename = |number, yaml: String, old: &str, new: &str| {
        let migration = Migration::new(version(number, &yaml), [(old.into(), new.into())].into()).unwrap();
        case.act(Action::Migrate(migration))
    };
    assert_eq!(rename(2, tasks("a", "y"), "z", "y"), Ok(()));
    assert!(matches!(rename(3, tasks("b", "y"), "a", "b"), Err(Refusal::UnsafeMigration(_))));
    assert_eq!(case.blobs.len(), 1);
}
