//! `hooke test`, which needs no server.

use crate::check::hooke;

const FLOW: (&str, &str) = (
    "flow.yaml",
    "{name: flow, deadline: 1h, tasks: [{id: a, retry: {attempts: 2}}, {id: b, after: [a], signal: {name: go}}]}",
);

fn test(workflow: (&str, &str), fields: &str) -> (i32, String) {
    hooke("test t.yaml", &[workflow, ("t.yaml", &format!("{{workflow: flow, tests: [{{name: it, {fields}}}]}}"))])
}

#[test]
fn the_tests_of_the_examples_pass() {
    let (code, printed) = hooke(concat!("test ", env!("CARGO_MANIFEST_DIR"), "/examples/tests"), &[]);
    assert!(code == 0 && printed.ends_with(" 0 failed\n"), "{printed}");
}

#[test]
fn the_test_in_the_docs_passes() {
    let page = include_str!("../../docs/testing.md");
    let file = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let file = file.replace("../workflows", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/workflows"));
    assert_eq!(hooke("test .", &[("t.yaml", &file)]).0, 0);
}

#[test]
fn each_difference_is_shown_with_the_history() {
    let answers = "tasks: {a: [{error: boom}, {}], b: {takes: 2h}}";
    assert_eq!(test(FLOW, &format!("{answers}, expect: {{path: [a, b], late: true}}")).0, 0);
    let (code, printed) = test(FLOW, &format!("{answers}, expect: {{path: [a], late: false, tasks: {{a: failed}}}}"));
    let differences = "\
FAIL t.yaml: it
     path: expected [a]
           but got  [a, b]
     late: expected false
           but got  true
     tasks.a: expected failed
              but got  succeeded
";
    assert!(code == 1 && printed.starts_with(differences) && printed.contains("a: attempt_failed, boom"), "{printed}");
}

#[test]
fn a_test_that_would_not_test_what_it_seems_to_fails() {
    for (fields, cause) in [
        ("expect: {}", "status: expected completed"),
        ("tasks: {c: {}}", "tasks.c: flow has no such task; it has a, b"),
        ("tasks: {b: {solved: true}}", "unknown field `solved`"),
        ("tasks: {b: {error: x}}", "a signal cannot fail"),
        ("tasks: {b: {}}, expect: {lat: false}", "lat: there is no such field"),
        ("tasks: {b: {}}, expected: {}", "unknown field `expected`"),
        ("tasks: {b: {takes: 1m}}, commands: [{at: 1s, do: resume}]", "at 1s, `resume` is refused"),
        ("commands: [{at: 1s, do: cancel, task: a}]", "takes no field `task`"),
        ("ticket: {deadline: soon}", "ticket: deadline"),
    ] {
        let (code, printed) = test(FLOW, fields);
        assert!(code == 1 && printed.contains(cause), "{fields}: {printed}");
    }
    assert!(test(("flow.yaml", "{name: flow"), "").1.contains("flow.yaml: the definition is not YAML"));
    assert_eq!(hooke("test .", &[FLOW]).0, 1);
}

#[test]
fn a_limit_holds_runs_back_and_a_stopped_clock_does_not_count() {
    let flow = "{name: flow, deadline: 5m, tasks: [{id: a, for_each: '[1, 2, 3, 4]', limit: {key: '1', at_most: 2}}]}";
    let pause = "commands: [{at: 30s, do: pause, stop_clock: true}, {at: 1h, do: resume}]";
    let (code, printed) =
        test(("f.yaml", flow), &format!("tasks: {{a: {{takes: 1m}}}}, {pause}, expect: {{took: 61m, late: false}}"));
    assert_eq!(code, 0, "{printed}");
}

#[test]
fn an_sla_counts_in_the_hours_of_a_calendar_from_the_same_file() {
    let files = "\
{kind: calendar, name: office, zone: Europe/Berlin, hours: {mon: [09:00-17:00], tue: [09:00-17:00]}}
---
name: flow
sla: [{name: P3, within: 10h, calendar: office}]
tasks:
  - {id: fix, manual: true}
  - {id: nearly_due, sleep: {sla: 80%}, until: [fix]}
";
    for (takes, path, late) in
        [("23h", "[fix]", false), ("25h", "[nearly_due, fix]", false), ("27h", "[nearly_due, fix]", true)]
    {
        let expect = format!("{{sla: P3, deadline: 2027-01-05T12:00:00+01:00, path: {path}, late: {late}}}");
        let (code, printed) = test(("f.yaml", files), &format!("tasks: {{fix: {{takes: {takes}}}}}, expect: {expect}"));
        assert_eq!(code, 0, "{printed}");
    }
}
