//! `hooke work`, and the example worker.

use std::path::Path;

use rustix::process::{Pid, Signal, test_kill_process};
use tempfile::TempDir;

use super::*;
use crate::harness::{ADMIN_KEY, Worker, until_some};

const EXAMPLE: &str = include_str!("../../../examples/worker.py");
/// Notes its process id in the folder, and prints `done` once the file `go` is there.
const HELD_UP: &str = "cd \"$0\" && echo $$ > pid; while [ -e pid -a ! -e go ]; do sleep 0.02; done; echo done";

/// A service, a worker, the folder of its program, and the ticket that this is at work on.
async fn at_work(flags: &[&str]) -> (Service, Worker, TempDir, String) {
    let (service, folder) = (service_with(json!([{"id": "a"}])).await, tempfile::tempdir().unwrap());
    let worker = Worker::hooke(&service, ADMIN_KEY, flags, &["sh", "-c", HELD_UP, folder.path().to_str().unwrap()]);
    let id = service.create("flow", json!({})).await;
    program_in(folder.path()).await;
    (service, worker, folder, id)
}

async fn program_in(folder: &Path) -> Pid {
    let pid = async || Pid::from_raw(std::fs::read_to_string(folder.join("pid")).ok()?.trim().parse().ok()?);
    until_some("the program runs", pid).await
}

fn let_go(folder: &TempDir) {
    std::fs::write(folder.path().join("go"), "").unwrap();
}

#[tokio::test]
async fn a_programs_output_and_exit_status_settle_its_attempt() {
    let schema = json!({"not": {"type": "boolean"}});
    let service =
        service_with(json!([{"id": "a", "retry": {"attempts": 2, "backoff": "1ms"}, "output_schema": schema}])).await;
    let program = ["python3", "-c", "import json, os, sys; call = json.load(sys.stdin); exec(call['input']['data'])"];
    let _worker = Worker::hooke(&service, &key_of(&service, "script").await, &["--slots", "2"], &program);
    for (work, output) in [
        ("print(json.dumps({'did': call['task']}))", json!({"did": "a"})),
        ("print(os.environ.get('HOOKE_KEY', 'no key'))", json!("no key")),
        ("pass", Value::Null),
        ("print(call['attempt']); sys.exit(call['attempt'] == 1)", json!(2)),
    ] {
        assert_eq!(service.run("flow", json!(work), "completed").await["tasks"]["a"]["output"], output, "{work}");
    }
    for (work, cause) in
        [("1 / 0", "ZeroDivisionError"), ("print('true')", "refused"), ("print('x' * 2**21)", "output")]
    {
        let ticket = service.run("flow", json!(work), "failed").await;
        assert!(text(&ticket["error"]["message"]).contains(cause), "{ticket}");
    }
}

#[tokio::test]
async fn sigterm_lets_the_task_finish_and_takes_no_other() {
    let (service, mut worker, folder, id) = at_work(&["--slots", "2"]).await;
    worker.signal(Signal::TERM);
    until("it drains", async || worker.log().contains("finishing")).await;
    let next = service.create("flow", json!({})).await;
    let_go(&folder);
    assert!(worker.exited().await.success());
    assert_eq!(service.ticket(&id).await["tasks"]["a"]["output"], "done");
    assert_eq!(claim_one(&service, json!({})).await["ticket"]["id"], next);
}

#[tokio::test]
async fn a_second_signal_gives_the_task_back() {
    let (service, mut worker, folder, _) = at_work(&[]).await;
    worker.signal(Signal::TERM);
    worker.signal(Signal::INT);
    assert!(worker.exited().await.success());
    assert!(test_kill_process(program_in(folder.path()).await).is_err());
    assert_eq!(claim_one(&service, json!({})).await["attempt"], 1);
}

#[tokio::test]
async fn its_heartbeat_hears_of_a_cancellation_and_stops_the_program() {
    let (service, _worker, folder, id) = at_work(&[]).await;
    let program = program_in(folder.path()).await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    until("the program has stopped", async || test_kill_process(program).is_err()).await;
    service.finished(&id, "cancelled").await;
    let_go(&folder);
    service.run("flow", json!({}), "completed").await;
}

#[tokio::test]
async fn a_restart_under_its_name_takes_up_what_it_held() {
    let (mut service, mut worker, folder, id) = at_work(&["--worker", "host-1"]).await;
    worker.crash().await;
    service.crash().await;
    let_go(&folder);
    assert_eq!(service.finished(&id, "completed").await["tasks"]["a"]["attempts"], 1);
}

#[tokio::test]
async fn a_wrong_key_or_a_missing_program_ends_it_and_costs_no_attempt() {
    let service = service_with(json!([{"id": "a"}])).await;
    service.create("flow", json!({})).await;
    for (key, program, cause) in [("hk_wrong", "cat", "key is unknown"), (ADMIN_KEY, "no-such-program", "cannot run")] {
        let mut worker = Worker::hooke(&service, key, &[], &[program]);
        assert!(!worker.exited().await.success());
        assert!(worker.log().contains(cause));
    }
    assert_eq!(claim_one(&service, json!({})).await["attempt"], 1);
}

#[tokio::test]
async fn the_example_worker_reports_outputs_and_crashes_and_outlasts_a_restart() {
    let mut service = service_with(json!([{"id": "a", "retry": {"attempts": 1}}])).await;
    let script = EXAMPLE.replace(r#"call["task"]"#, r#"eval(call["input"]["data"])"#);
    let _worker = Worker::spawn(&service, &key_of(&service, "python").await, &["python3", "-c", &script, "default"]);
    for (work, cause) in [("1 / 0", "ZeroDivisionError"), ("{1}", "not JSON serializable")] {
        assert!(text(&service.run("flow", json!(work), "failed").await["error"]["message"]).contains(cause));
    }
    service.crash().await;
    assert_eq!(service.run("flow", json!("6 * 7"), "completed").await["tasks"]["a"]["output"], json!({"done": 42}));
}

#[tokio::test]
async fn the_example_worker_finds_the_task_of_a_lost_answer() {
    let service = service_with(json!([{"id": "a"}])).await;
    let id = service.create("flow", json!({})).await;
    claim_one(&service, json!({"worker": "known"})).await;
    let script = EXAMPLE.replace("uuid.uuid4().hex[:8]", "'known'").replace("wait=30s", "wait=50ms");
    let _worker = Worker::spawn(&service, ADMIN_KEY, &["python3", "-c", &script, "default"]);
    assert_eq!(service.finished(&id, "completed").await["tasks"]["a"]["attempts"], 1);
}
