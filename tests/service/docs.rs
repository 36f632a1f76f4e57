//! The walk-throughs in the docs, run as they are written.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::harness::{ADMIN_KEY, Service, free_address, text, until};

/// The shell blocks of a page that call the API.
fn api_calls(page: &str) -> String {
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.filter(|block| block.lines().any(|line| line.starts_with("api ") || line.contains("{ api "))).collect()
}

#[tokio::test]
async fn the_example_engine_reports_its_own_crash() {
    let (service, address) = (Service::start().await, free_address());
    let engine = service.put("/v1/engines/one", json!({"url": format!("http://{address}"), "slots": 1})).await;
    let script = include_str!("../../examples/engine.py").replace(r#"call["task"]"#, r#"eval(call["input"]["data"])"#);
    let mut python = tokio::process::Command::new("python3");
    python.args(["-c", &script]).env("ENGINE_SECRET", text(&engine.expect(201)["secret"]));
    let _engine =
        python.env("PORT", address.rsplit(':').next().unwrap()).stderr(Stdio::null()).kill_on_drop(true).spawn();
    until("the engine listens", async || TcpStream::connect(&address).await.is_ok()).await;
    service.publish(json!({"name": "flow", "tasks": [{"id": "a", "retry": {"attempts": 1}}]})).await;
    for (work, cause) in [("1 / 0", "ZeroDivisionError"), ("{1}", "not JSON serializable")] {
        let ticket = service.run("flow", json!(work), "failed").await;
        assert!(text(&ticket["error"]["message"]).contains(cause), "{ticket}");
    }
}

#[tokio::test]
async fn a_newcomer_runs_a_ticket_and_changes_a_live_workflow() {
    let service = Service::start().await;
    let pages = [
        include_str!("../../README.md"),
        include_str!("../../docs/changing-workflows.md"),
        include_str!("../../docs/tickets.md"),
    ];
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

#[tokio::test]
async fn a_newcomer_makes_a_program_a_worker() {
    let service = Service::start().await;
    let api = include_str!("../../README.md").lines().find(|line| line.starts_with("api() ")).unwrap();
    let calls = api_calls(include_str!("../../docs/workers.md")).replace("hooke work", "\"$BINARY\" work");
    let mut shell = tokio::process::Command::new("bash");
    shell.args(["-c", &format!("set -e\ntrap 'kill $(jobs -p)' EXIT\n{api}\n{calls}")]);
    shell.envs([("HOOKE", &*service.url), ("KEY", ADMIN_KEY), ("BINARY", env!("CARGO_BIN_EXE_hooke"))]);
    let output = shell.output().await.unwrap();
    let ticket = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten().last();
    assert_eq!(ticket.unwrap()["tasks"]["add"]["output"], 6, "{output:?}");
}
