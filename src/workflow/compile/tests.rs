use crate::value::{Span, limits};
use crate::workflow::ViolationCode::{self, *};
use crate::workflow::{Definition, Drawing, Format, Plan, Retry, Violation, Workflow, accepted, draw};

const SPLIT: &str = "{id: a, emits: [{event: x, when: data.n > 1}, {event: y, otherwise: true}]}";
const RISK: &str = "{id: a, emits: [x, {event: y, on_error: true}]}";
const BOTH: &str = "{id: a, emits: [{event: x, when: data.n > 1}, {event: y, when: data.n > 2}, done]}";

/// `events` are ids, of which `done` is an end event.
fn violations(events: &str, tasks: &str) -> Vec<Violation> {
    let event = |id| format!("{{id: {id}{}}}", if id == "done" { ", kind: end" } else { "" });
    let events: Vec<_> = events.split_whitespace().map(event).collect();
    let yaml = format!("{{name: w, events: [{}], tasks: [{tasks}]}}", events.join(", "));
    Workflow::compile(&Definition::parse(yaml.as_bytes(), Format::Yaml).unwrap()).err().unwrap_or_default()
}

fn codes(events: &str, tasks: &str) -> Vec<ViolationCode> {
    violations(events, tasks).iter().map(|violation| violation.code).collect()
}

#[test]
fn private_events_close_the_graph() {
    let (_, workflow) = accepted(
        "{name: w, events: [{id: oops, kind: end}],
          tasks: [{id: b, after: [a], emits: [{event: oops, on_error: true}]}, {id: a}]}",
    );
    let show = |event| {
        let event: &crate::workflow::Event = &workflow[event];
        (&*event.id, event.emitter.map(|it| it.0), event.awaiter.map(|it| it.0))
    };
    let emits: Vec<_> = workflow.tasks[0].emits.iter().map(|emit| show(emit.event)).collect();
    assert_eq!(emits, [("oops", Some(0), None), ("b", Some(0), None)]);
    assert_eq!(show(workflow.tasks[0].awaits[0]), ("a", Some(1), Some(0)));
    assert_eq!(show(workflow.tasks[1].awaits[0]), ("a", None, Some(1)));
    assert_eq!(workflow.order.iter().chain(&workflow.roots).map(|task| task.0).collect::<Vec<_>>(), [1, 0, 1]);
}

#[test]
fn defaults_follow_from_what_is_written() {
    let task = |fields: &str| accepted(&format!("{{name: w, tasks: [{{id: a, {fields}}}]}}")).1.tasks.remove(0);
    assert_eq!(task("duration: 1s").elasticity, 1.0);
    assert_eq!(task("duration: {min: 1s, max: 4s}, interval: {min: 1s, max: 2s}").elasticity, 0.75);
    assert_eq!(task("duration: 0ms, interval: {min: 1s, max: 1s}").elasticity, 0.0);
    let retry = |attempts, backoff, most| Retry {
        attempts,
        backoff: Span::from_millis(backoff),
        max_backoff: Span::from_millis(most),
    };
    assert_eq!(task("pool: p").retry, retry(8, 1_000, 60_000));
    assert_eq!(task("retry: {attempts: 2, backoff: 5m}").retry, retry(2, 300_000, 300_000));
    assert_eq!(task("retry: {max_backoff: 20ms}").retry, retry(8, 20, 20));
    let minutes = |fields| task(fields).timeout.millis() / 60_000;
    let timeouts = ["pool: p", "duration: 2m", "duration: 20m", "duration: {min: 1m, max: 4m}"];
    assert_eq!(timeouts.map(minutes), [5, 5, 40, 8]);
    assert_eq!(minutes("duration: {min: 1m, max: 4m}, timeout: 1m"), 1);
    assert_eq!(&*task("pool: p, undo: {task: u}").undo.unwrap().pool, "p");
}

#[test]
fn natural_joins_need_no_word() {
    let diamond = "{id: left, after: [m]}, {id: right, after: [m]}, {id: z, after: [left, right]}";
    for fork in [SPLIT, RISK] {
        assert_eq!(codes("x y", &format!("{fork}, {{id: m, awaits: [x]}}, {{id: n, awaits: [y]}}, {diamond}")), []);
        let merged = format!("{fork}, {{id: m, awaits: [x, y], join: any}}");
        assert_eq!(codes("x y", &format!("{merged}, {diamond}, {{id: apart}}, {{id: all, after: [z, apart]}}")), []);
    }
    let twins = "{id: a, emits: [{event: x, when: data.n > 1}, {event: y, when: data.n > 1}, done]}";
    assert_eq!(codes("x y done", &format!("{twins}, {{id: m, awaits: [x, y]}}")), []);
    assert_eq!(codes("", "{id: a, bypass_if: data.skip}, {id: b}, {id: c, after: [a, b]}"), []);
}

#[test]
fn joins_over_branches_must_be_stated_and_possible() {
    let join = |fork, events, word| {
        codes(
            events,
            &format!("{fork}, {{id: b, awaits: [x]}}, {{id: c, awaits: [y]}}, {{id: d, after: [b, c]{word}}}"),
        )
    };
    for fork in [SPLIT, RISK] {
        assert_eq!(join(fork, "x y", ""), [AmbiguousBranch]);
        assert_eq!(join(fork, "x y", ", join: all"), [FlowDirectionConflict]);
    }
    assert_eq!(join(BOTH, "x y done", ""), [AmbiguousBranch]);
    assert_eq!(join(BOTH, "x y done", ", join: all"), []);
}

#[test]
fn a_violation_says_where_and_how_to_mend_it() {
    let cases = [
        ("{id: a}, {id: b, after: [a, d]}, {id: c, after: [b]}, {id: d, after: [c]}", "/tasks/1", "b c d", "remove"),
        ("{id: assess}, {id: b, after: [asses]}", "/tasks/1/after/0", "b asses", "did you mean `assess`?"),
        ("{id: a}, {id: b, input: {n/m: outputs.a}}", "/tasks/1/input/n~1m", "b a", "not upstream"),
        ("{id: a, bypass_if: budgets.a > 1}", "/tasks/0/bypass_if", "a a", "itself"),
        ("{id: a, for_each: outputs.b}", "/tasks/0/for_each", "a b", "no task"),
        ("{id: a, input: {n: item}}", "/tasks/0/input/n", "a", "`for_each`"),
        ("{id: a, signal: {name: s}, timeout: 1s}", "/tasks/0/timeout", "a", "move it into `signal`"),
        ("{id: a, sleep: 1s, call: {workflow: x}}", "/tasks/0/call", "a", "a task of its own"),
        ("{id: a, retry: {attempts: 0}}", "/tasks/0/retry/attempts", "a", "write 1"),
        ("{id: a, interval: {min: 2s, max: 1s}}", "/tasks/0/interval", "a", "swap"),
        ("{id: a, duration: 30m, timeout: 5m}", "/tasks/0/timeout", "a", "raise it"),
        ("{id: a, elasticity: -1}", "/tasks/0/elasticity", "a", "from 0"),
        ("{id: a, pool: p/q}", "/tasks/0/pool", "p/q", "only letters"),
        ("", "/tasks", "", "at least one task"),
    ];
    for (tasks, pointer, nodes, advice) in cases {
        let [found] = violations("", tasks).try_into().unwrap();
        assert_eq!((found.pointer.as_str(), found.nodes.join(" ").as_str()), (pointer, nodes));
        assert!(found.message.contains(advice), "{found:?}");
    }
}

#[test]
fn an_emit_has_one_condition_at_most() {
    for condition in ["when: 'true', otherwise: true", "otherwise: true, on_error: true", "otherwise: false"] {
        let tasks = format!("{{id: a, emits: [{{event: done, {condition}}}]}}");
        assert!(codes("done", &tasks).contains(&InvalidDefinition), "{condition}");
    }
}

#[test]
fn one_answer_lists_every_kind() {
    let tasks = format!(
        "{SPLIT}, {{id: b, awaits: [x, y]}}, {{id: c, awaits: [x]}}, {{id: d, after: [d]}},
         {{id: e, timeout: 0s, input: {{n: outputs.a}}}}"
    );
    let all = [
        InvalidDefinition,
        TaskEventConflict,
        FlowDirectionConflict,
        TaskOrderConflict,
        AmbiguousBranch,
        DataFlowConflict,
    ];
    assert_eq!(codes("x y done", &tasks), all);
}

fn large(
    events: impl Iterator<Item = String>,
    tasks: impl Iterator<Item = String>,
) -> Result<Workflow, Vec<Violation>> {
    let events: Vec<_> = events.map(|id| format!(r#"{{"id": "{id}"}}"#)).collect();
    let tasks: Vec<_> = tasks.map(|fields| format!("{{{fields}}}").replace('\'', "\"")).collect();
    let json = format!(r#"{{"name": "w", "events": [{}], "tasks": [{}]}}"#, events.join(","), tasks.join(","));
    Workflow::compile(&Definition::parse(json.as_bytes(), Format::Json).unwrap())
}

#[test]
fn the_longest_chain_compiles_plans_and_draws() {
    let link = |n: usize| format!("'id': 't{n}', 'after': ['t{}'], 'input': {{'x': 'outputs.t{}'}}", n - 1, n / 2);
    let chain = ["'id': 't0'".into()].into_iter().chain((1..limits::DEFINITION_TASKS).map(link));
    let workflow = large([].into_iter(), chain).unwrap();
    assert_eq!(Plan::of(&workflow).critical_path.len(), limits::DEFINITION_TASKS);
    assert!(draw(&workflow, Drawing::Svg).contains(">t19999<"));
}

#[test]
fn thousands_of_nested_branches_merge_exactly() {
    const RUNGS: usize = 5_000;
    let rung = |n: usize| {
        let emits =
            format!("[{{'event': 'on{}', 'when': 'data.go'}}, {{'event': 'off{n}', 'otherwise': true}}]", n + 1);
        format!("'id': 't{n}', 'awaits': ['on{n}'], 'emits': {emits}")
    };
    let exits = (0..RUNGS).map(|n| format!("off{n}")).chain([format!("on{RUNGS}")]);
    let ends = [
        "'id': 'first', 'emits': ['on0']".into(),
        format!("'id': 'merge', 'join': 'any', 'awaits': {:?}", exits.clone().collect::<Vec<_>>()),
        "'id': 'last', 'after': ['merge', 'first']".into(),
    ];
    large(exits.chain((0..RUNGS).map(|n| format!("on{n}"))), (0..RUNGS).map(rung).chain(ends)).unwrap();
}

#[test]
fn joins_that_would_explode_the_analysis_still_compile() {
    // (a0 and b0) or (a1 and b1) or …, with every a decided before any b: 2^40 nodes.
    let events = || ["a", "b"].into_iter().flat_map(|side| (0..40).map(move |n| format!("{side}{n}")));
    let emits: Vec<_> = events().map(|id| format!("{{'event': '{id}', 'when': 'data.{id}'}}")).collect();
    let pairs = (0..40).map(|n| format!("'id': 'p{n}', 'awaits': ['a{n}', 'b{n}'], 'join': 'all'"));
    let ends = [
        format!("'id': 'first', 'emits': [{}, 'plain']", emits.join(",")),
        format!("'id': 'any', 'join': 'any', 'after': {:?}", (0..40).map(|n| format!("p{n}")).collect::<Vec<_>>()),
        "'id': 'last', 'awaits': ['plain']".into(),
    ];
    large(events().chain(["plain".into()]), pairs.chain(ends)).unwrap();
}

#[test]
fn the_expressions_of_a_definition_are_bounded_together() {
    let compile = |tasks: usize| {
        let condition = format!("data.note == '{}'", "x".repeat(4_000));
        let tasks: Vec<_> =
            (0..tasks).map(|id| serde_json::json!({"id": format!("t{id}"), "bypass_if": condition})).collect();
        let text = serde_json::json!({"name": "w", "tasks": tasks}).to_string();
        Workflow::compile(&Definition::parse(text.as_bytes(), Format::Json).unwrap()).map(drop)
    };
    assert_eq!(compile(500), Ok(()));
    assert!(compile(550).unwrap_err()[0].message.contains("2 MiB in all"));
}

#[test]
fn until_names_a_task_alongside_and_back_to_one_upstream() {
    let back = |to| format!("emits: [{{back_to: {to}, when: 'true', at_most: 1}}]");
    let chain = |a: &str, c: &str| {
        codes("", &format!("{{id: a, {a}}}, {{id: b, after: [a]}}, {{id: c, after: [b], {c}}}, {{id: z}}"))
    };
    assert_eq!([chain(&back("a"), &back("a")), chain("until: [z]", "until: [z]")], [[], []]);
    for (a, c) in [(&*back("c"), ""), ("", &back("z")), ("until: [c]", ""), ("", "until: [a]"), ("until: [a]", "")] {
        assert_eq!(chain(a, c), [TaskOrderConflict], "{a}{c}");
    }
    assert_eq!([chain("until: [y]", ""), chain("", &back("y"))], [[InvalidDefinition], [InvalidDefinition]]);
    assert!(violations("", "{id: a, after: [b]}, {id: b, after: [a]}")[0].message.contains("back_to"));
}

#[test]
fn a_task_with_until_can_be_skipped_and_a_return_is_no_branch() {
    assert_eq!(codes("", "{id: a, until: [b]}, {id: b}, {id: c, after: [a, b]}"), [AmbiguousBranch]);
    let looping = "{id: a, emits: [{back_to: a, when: 'previous.c == null', at_most: 1}]}";
    assert_eq!(codes("", &format!("{looping}, {{id: b}}, {{id: c, after: [a, b]}}")), []);
    assert_eq!(codes("", "{id: a, bypass_if: 'errors.b == null'}, {id: b}"), [DataFlowConflict]);
}

#[test]
fn fields_that_cannot_work_are_refused_at_their_place() {
    for (fields, place) in [
        ("emits: [{back_to: a, at_most: 1}]", "emits/0"),
        ("emits: [{back_to: a, when: 'true', at_most: 100001}]", "emits/0/at_most"),
        ("emits: [{back_to: a, on_error: true, at_most: 1}, {back_to: a, when: '1', at_most: 1}]", "emits/1/when"),
        ("emits: [{back_to: a, on_error: true, at_most: 1}, {back_to: a, on_error: true, at_most: 1}]", "emits/1"),
        ("tolerate: 1", "tolerate"),
        ("tolerate: 101%, for_each: data", "tolerate"),
        ("limit: {key: data, at_most: 0}", "limit/at_most"),
        ("limit: {key: item, at_most: 1}", "limit/key"),
        ("limit: {key: data, at_most: 1}, sleep: 1s", "limit"),
        ("pool: {choose: data, from: []}", "pool/from"),
        ("pool: {choose: '1', from: [p]}", "pool/choose"),
        ("sleep: {at: \"'soon'\"}", "sleep/at"),
        ("output_schema: {type: 1}", "output_schema"),
        ("request: 'GET /{id}'", "request"),
        ("request: 'GET /', undo: {task: u}", "undo"),
        ("undo: {request: 'GET /{id}', input: {n: output}}", "undo/request"),
        ("input: {n: output}", "input/n"),
    ] {
        let places: Vec<_> = violations("", &format!("{{id: a, {fields}}}")).into_iter().map(|it| it.pointer).collect();
        assert_eq!(places, [format!("/tasks/0/{place}")], "{fields}");
    }
}
