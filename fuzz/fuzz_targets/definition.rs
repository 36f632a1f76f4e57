//! Reads each input as an expression, a duration and a definition, sent or stored, and uses whatever is accepted.
//!
//! ```sh
//! mkdir -p fuzz/corpus/definition
//! cargo fuzz run --sanitizer none definition fuzz/corpus/definition fuzz/seeds examples/workflows -- -timeout=5
//! ```

#![no_main]

use hooke::value::{Json, Span, Time};
use hooke::workflow::definition::TaskDefinition;
use hooke::workflow::{Condition, Definition, Drawing, Evaluator, Fact, Format, Plan, Scope, Workflow, draw};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        if let Ok(span) = text.parse::<Span>() {
            assert_eq!(span.to_string().parse(), Ok(span));
        }
        if let Ok(workflow) = Workflow::load(text) {
            run(&workflow);
        }
        let input = Some([("x".into(), text.into())].into());
        let task = TaskDefinition { id: "a".into(), input, ..TaskDefinition::default() };
        exercise(&Definition { name: "w".into(), tasks: vec![task], ..Definition::default() });
    }
    for format in [Format::Json, Format::Yaml] {
        if let Ok(definition) = Definition::parse(bytes, format) {
            let stored = Json::of(&definition);
            assert_eq!(Definition::parse(stored.text().as_bytes(), Format::Json).unwrap(), definition);
            exercise(&definition);
        }
    }
});

fn exercise(definition: &Definition) {
    match (Workflow::compile(definition), Workflow::load(Json::of(definition).text())) {
        (_, Ok(workflow)) => run(&workflow),
        (published, Err(cause)) => assert!(published.is_err(), "{cause}"),
    }
}

fn run(workflow: &Workflow) {
    assert!(!Plan::of(workflow).critical_path.is_empty());
    for format in [Drawing::Svg, Drawing::Dot, Drawing::Mermaid] {
        draw(workflow, format);
    }
    if let Some(schema) = &workflow.data_schema {
        let _ = schema.check(&Sample.data());
    }
    let mut evaluator = Evaluator::default();
    for task in &workflow.tasks {
        let inputs = task.input.iter().flatten().map(|(_, expression)| expression);
        let conditions = task.emits.iter().filter_map(|emit| match &emit.condition {
            Condition::When(expression) => Some(expression),
            _ => None,
        });
        for expression in inputs.chain(conditions).chain(&task.bypass_if).chain(&task.for_each) {
            assert_eq!(evaluator.value(expression, &Sample), evaluator.value(expression, &Sample));
        }
    }
}

struct Sample;

impl Scope for Sample {
    fn data(&self) -> Json {
        let data = r#"{"n": -3, "x": 1.10, "s": "é\u0000", "big": 1e400, "t": "2027-01-02T10:00:00Z", "m": {"a": null},
            "items": [{"sku": "a", "quantity": 170141183460469231731687303715884105727}, [], true]}"#;
        data.parse().unwrap()
    }

    fn ticket(&self) -> Json {
        self.data()
    }

    fn now(&self) -> Time {
        Time::default()
    }

    fn fact(&self, _: Fact, task: &str) -> Option<Json> {
        task.len().is_multiple_of(2).then(|| self.data())
    }

    fn output(&self) -> Option<Json> {
        None
    }

    fn item(&self) -> Option<(u32, Json)> {
        Some((0, self.data()))
    }
}
