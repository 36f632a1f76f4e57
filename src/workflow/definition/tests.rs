use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::value::limits;
use crate::workflow::{accepted, arbitrary};

fn faults(text: &str, format: Format) -> Vec<String> {
    match Definition::parse(text.as_bytes(), format).unwrap_err() {
        ParseError::Malformed(cause) => vec![cause],
        ParseError::Invalid(found) => found.iter().map(|it| format!("{} {}", it.pointer, it.message)).collect(),
    }
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(in_project(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// The examples, and every YAML block with a name and tasks in the README and the docs.
fn published_definitions() -> Vec<String> {
    let read = |path| fs::read_to_string(path).unwrap();
    let pages: Vec<_> = files("docs", "md").into_iter().chain(files("", "md")).map(read).collect();
    let blocks = pages.iter().flat_map(|page| page.split("```yaml\n").skip(1).filter_map(|it| it.split("```").next()));
    let is_complete =
        |block: &&str| ["name:", "tasks:"].iter().all(|it| block.lines().any(|line| line.starts_with(it)));
    blocks
        .filter(is_complete)
        .map(String::from)
        .chain(files("examples/workflows", "yaml").into_iter().map(read))
        .collect()
}

#[test]
fn definitions_in_the_docs_and_examples_are_accepted_here_and_by_the_editors_schema() {
    let schema = jsonschema::validator_for(&serde_json::from_str(&Definition::json_schema()).unwrap()).unwrap();
    let definitions = published_definitions();
    assert!(definitions.len() > 5);
    for yaml in definitions {
        accepted(&yaml);
        assert!(schema.is_valid(&serde_saphyr::from_str(&yaml).unwrap()), "{yaml}");
    }
    assert!(!schema.is_valid(&serde_json::json!({"name": "w", "tasks": [{"id": "a", "elasticty": 1}]})));
}

#[test]
fn the_schema_in_the_docs_is_current() {
    let kept = fs::read_to_string(in_project("docs/definition.schema.json")).unwrap();
    assert!(kept == Definition::json_schema(), "run: cargo run -- schema > docs/definition.schema.json");
}

#[test]
fn what_is_stored_parses_back() {
    let random = (0..200).map(|seed| arbitrary::definition(&mut fastrand::Rng::with_seed(seed)));
    for definition in random.chain(published_definitions().iter().map(|yaml| accepted(yaml).0)) {
        for format in [Format::Json, Format::Yaml] {
            assert_eq!(Definition::parse(Json::of(&definition).text().as_bytes(), format).unwrap(), definition);
        }
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let yaml = "name: größe\ntasks:\n  - id: no\n  - id: b\n    after: [no]\n";
    let json = r#"{"name": "größe", "deadline": null, "tasks": [{"id": "no"}, {"id": "b", "after": ["no"]}]}"#;
    for (text, format) in [(yaml, Format::Yaml), (json, Format::Json)] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [windows.into_bytes(), utf_16] {
            assert_eq!(Definition::parse(&bytes, format).unwrap(), accepted(yaml).0);
        }
    }
    let latin_1 = Definition::parse(b"tasks: []\nname: gr\xf6\xdfe", Format::Yaml).unwrap_err();
    assert_eq!(latin_1.to_string(), "line 2 of the definition is not UTF-8; save it as UTF-8");
}

#[test]
fn every_fault_is_listed_with_its_path() {
    let yaml = "{name: w, dedline: 1h, tasks: [{id: a, elasticty: 1, duration: 5, retry: {attemps: 2}, after: [a]}]}";
    let expected = [
        "/tasks/0/duration tasks[0].duration must be a duration with its unit",
        "/tasks/0/retry/attemps unknown field `attemps` in tasks[0].retry; the nearest known field is `attempts`",
        "/tasks/0/elasticty unknown field `elasticty` in tasks[0]; the nearest known field is `elasticity`",
        "/dedline unknown field `dedline` in the definition; the nearest known field is `deadline`",
        "/tasks/0 task `a` waits for itself",
    ];
    let found = faults(yaml, Format::Yaml);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(found, expected)| assert!(found.starts_with(expected), "{found}"));
}

#[test]
fn a_field_is_offered_only_if_it_is_near() {
    let found = faults("{name: w, tasks: [{id: a, retry: {colour: red}, owner: me}]}", Format::Yaml);
    assert!(found[0].ends_with("the known fields are `attempts`, `backoff`, `max_backoff`"), "{found:?}");
    assert!(found[1].contains("the known fields are `id`"), "{found:?}");
}

#[test]
fn an_exclamation_mark_that_is_no_tag_is_kept() {
    let (definition, _) =
        accepted("name: w # !\ntasks:\n- id: !!str 7\n  bypass_if: '! data.a'\n  input: {x: data.a != 1}");
    let task = &definition.tasks[0];
    assert_eq!((task.id.as_str(), task.bypass_if.as_deref()), ("7", Some("! data.a")));
}

#[test]
fn a_misspelt_link_is_not_blamed_on_the_graph() {
    let yaml = "{name: w, events: [{id: x}], tasks: [{id: a, emits: [x]}, {id: b, awiats: [x]}]}";
    assert_eq!(faults(yaml, Format::Yaml).len(), 1);
}

#[test]
fn what_could_be_misread_is_refused() {
    let task = |line: &str| format!("name: w\ntasks:\n- id: a\n  {line}\n");
    let cases = [
        (task("bypass_if: !data.done"), "must be in quotes"),
        (task("bypass_if: ! data.done"), "`!` in line 4"),
        (task("bypass_if: ! (data.a || data.b)"), "must be in quotes"),
        (task("bypass_if: !\n    data.done"), "`!` in line 4"),
        (task("bypass_if: ! 'a' in data"), "must be in quotes"),
        (task("bypass_if: !!data.done"), "must be in quotes"),
        (task("bypass_if: !data.a && data.b"), "must be in quotes"),
        (task("bypass_if: !bool true"), "must be in quotes"),
        (task("input: {x: ! data.done}"), "must be in quotes"),
        (task("description: !important note"), "must be in quotes"),
        (task("bypass_if: data.a ? true : false"), "must be in quotes"),
        (task("bypass_if:"), "but is empty"),
        (task("after: [007]"), "text in quotes"),
        (task("pool: p\ndata_schema:"), "must be a JSON Schema"),
        (task("after: b"), "must be a list"),
        (task("join: some"), "expected `all` or `any`"),
        (task("signal: {name: s, early: no}"), "true or false"),
        (task("retry: {attempts: 2.5}"), "whole number"),
        (task("pool:\u{a0}p\n  join: any"), "line"),
        (task("id: b"), "duplicate"),
        (task("pool: p\n---\nname: second"), "document"),
    ];
    for (yaml, cause) in cases {
        let found = faults(&yaml, Format::Yaml);
        assert!(found[0].contains(cause), "{yaml}: {found:?}");
    }
    let twice = r#"{"name": "w", "tasks": [{"id": "a", "pool": "p", "pool": "q", "input": {"x": "1", "x": "2"}}]}"#;
    assert_eq!(faults(twice, Format::Json).iter().filter(|it| it.contains("given twice")).count(), 2);
}

#[test]
fn size_and_nesting_are_limited() {
    let with = |field: &str, value: &str| format!(r#"{{"name": "w", "tasks": [{{"id": "a"}}], "{field}": {value}}}"#);
    let long = with("description", &format!("\"{}\"", "x".repeat(limits::DEFINITION_BYTES)));
    assert!(faults(&long, Format::Json)[0].contains("limit of 8 MiB"));
    let many = format!(r#"{{"name": "w", "tasks": {:?}}}"#, [0; limits::DEFINITION_TASKS + 1]);
    assert!(faults(&many, Format::Json)[0].contains("limit of 20000"));
    let deep = with("data_schema", &format!("{}{}", "[".repeat(100_000), "]".repeat(100_000)));
    assert!(faults(&deep, Format::Json)[0].contains("limit of 100"));
    assert!(faults(&deep, Format::Yaml)[0].contains("limit"), "{:?}", faults(&deep, Format::Yaml));
    let doubling = (0..40).map(|n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    let aliases = format!("a0: &a0 {}\n{}", "x".repeat(1000), doubling.collect::<String>());
    assert!(faults(&aliases, Format::Yaml)[0].contains("limit"), "{:?}", faults(&aliases, Format::Yaml));
}
