//! The walk-throughs in the docs, run as they are written.

use serde_json::{Value, json};

use crate::harness::{ADMIN_KEY, Service, free_address};

/// The shell blocks of a page that call the API.
fn api_calls(page: &str) -> String {
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.filter(|block| block.lines().any(|line| line.starts_with("api "))).collect()
}

#[tokio::test]
async fn a_newcomer_runs_a_ticket_and_changes_a_live_workflow() {
    let service = Service::start().await;
    let pages = [include_str!("../../README.md"), include_str!("../../docs/changing-workflows.md")];
    let script = format!("set -e\ntrap 'kill $(jobs -p)' EXIT\n{}", pages.map(api_calls).concat());
    let engine_port = free_address().rsplit(':').next().unwrap().to_owned();
    let mut shell = tokio::process::Command::new("bash");
    shell.args(["-c", &script]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output =
        shell.envs([("HOOKE", &*service.url), ("KEY", ADMIN_KEY), ("PORT", &engine_port)]).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let answers: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    assert_eq!(answers[2]["status"], "completed");
    assert_eq!(answers[2]["tasks"]["send-mail"]["output"], json!({"done": "send-mail"}));
    let migrations = answers.iter().filter(|answer| answer.get("migrated").is_some());
    let counts: Value = migrations.map(|report| json!([report["migrated"], report["refused"]])).collect();
    assert_eq!(counts, json!([[0, 1], [1, 0], [1, 0]]));
}
