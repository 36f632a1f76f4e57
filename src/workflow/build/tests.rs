use fastrand::Rng;
use serde_json::json;

use crate::value::Json;
use crate::workflow::{Definition, Drawing, Format, Plan, Workflow, arbitrary, draw};

#[test]
fn a_stored_definition_gives_the_graph_that_was_published() {
    for seed in 0..200 {
        let definition = arbitrary::definition(&mut Rng::with_seed(seed));
        let stored = Json::of(&definition);
        assert_eq!(Definition::load(stored.text()).as_ref(), Ok(&definition), "seed {seed}");
        let (loaded, published) = (Workflow::load(stored.text()).unwrap(), Workflow::compile(&definition).unwrap());
        assert_eq!(format!("{loaded:?}"), format!("{published:?}"), "seed {seed}");
    }
}

#[test]
fn what_publishing_refuses_still_loads() {
    let tasks = [
        json!({"id": "a", "duration": "30m", "timeout": "5m"}),
        json!({"id": "a", "bypass_if": "data.n >"}),
        json!({"id": "a", "bypass_if": "duration('5months') > duration('1h')"}),
        json!({"id": "a", "bypass_if": "data.other"}),
        json!({"id": "a", "for_each": "'text'"}),
        json!({"id": "a", "input": {"x": "outputs.a"}}),
        json!({"id": "a b", "retry": {"attempts": 0}}),
    ];
    for task in tasks {
        let schema = json!({"properties": {"n": {}}, "additionalProperties": false});
        let stored = json!({"name": "w", "data_schema": schema, "tasks": [task]}).to_string();
        assert!(Workflow::compile(&Definition::parse(stored.as_bytes(), Format::Json).unwrap()).is_err(), "{task}");
        let schema = Workflow::load(&stored).unwrap().data_schema.unwrap();
        assert!(schema.check(&Json::of(&json!({"other": 1}))).is_err());
    }
}

#[test]
fn damaged_text_is_an_error() {
    let tasks = [
        json!([]),
        json!([{"id": "a", "after": ["a"]}]),
        json!([{"id": "a", "after": ["b"]}, {"id": "b", "after": ["a"]}]),
        json!([{"id": "a", "after": ["gone"]}]),
        json!([{"id": "a", "emits": ["gone"]}]),
        json!([{"id": "a"}, {"id": "a"}]),
        json!([{"id": "a", "aftr": []}]),
    ];
    for tasks in tasks {
        let error = Workflow::load(&json!({"name": "w", "tasks": tasks}).to_string()).unwrap_err();
        assert!(error.contains("damaged"), "{tasks}: {error}");
    }
}

#[test]
fn whatever_loads_after_damage_can_be_used() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = Json::of(&arbitrary::definition(&mut rng)).text().as_bytes().to_vec();
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.digit(10) as u8;
        if let Ok(workflow) = Workflow::load(&String::from_utf8_lossy(&bytes)) {
            assert!(!Plan::of(&workflow).critical_path.is_empty(), "seed {seed}");
            draw(&workflow, Drawing::Svg);
        }
    }
}
