//! `hooke check` and `hooke schema`, which need no server.

use std::fs;
use std::process::Command;

/// Runs `hooke` in a folder that holds `files`, and returns its exit code and what it printed.
pub fn hooke(arguments: &str, files: &[(&str, &str)]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_hooke"));
    let output = command.args(arguments.split(' ')).current_dir(&folder).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

const VALID: (&str, &str) = ("w.yaml", "{name: w, deadline: 1s, tasks: [{id: a, sleep: 2s}, {id: b, after: [a]}]}");

#[test]
fn a_valid_file_gets_its_critical_path_or_its_drawing() {
    let summary =
        "w.yaml: w is valid\n  critical path (2s): a → b\n  warning: the critical path is past the deadline of 1s\n";
    assert_eq!(hooke("check w.yaml", &[VALID]), (0, summary.into()));
    assert!(hooke("check --draw dot w.yaml", &[VALID]).1.starts_with("digraph"));
}

#[test]
fn every_file_is_checked_and_any_fault_fails() {
    let faulty = ("bad.json", r#"{"name": "bad", "tasks": [{"id": "a", "after": ["a"]}]}"#);
    let (code, printed) = hooke("check missing.yaml bad.json w.yaml", &[faulty, VALID]);
    assert_eq!(code, 1);
    for line in ["missing.yaml: cannot read it", "bad.json: task_order_conflict at /tasks/0:", "w.yaml: w is valid"] {
        assert!(printed.contains(line), "{printed}");
    }
}

#[test]
fn files_that_call_each_other_are_refused_together() {
    let files = [
        ("x.yaml", "{name: x, tasks: [{id: a, call: {workflow: y}}]}"),
        ("y.yaml", "{name: y, tasks: [{id: a, call: {workflow: x}}]}"),
    ];
    assert_eq!(hooke("check x.yaml", &files).0, 0);
    let (code, printed) = hooke("check x.yaml y.yaml", &files);
    assert!(code == 1 && printed.contains("`x` → `y` → `x`"), "{printed}");
}

#[test]
fn the_printed_schema_is_the_one_in_the_docs() {
    assert_eq!(hooke("schema", &[]), (0, include_str!("../../docs/definition.schema.json").into()));
}
