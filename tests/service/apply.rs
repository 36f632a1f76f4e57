//! `hooke apply`, and the dry runs that it rests on.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{ADMIN_KEY, Service, chain};

const PARENT: &str = "{name: parent, tasks: [{id: a, call: {workflow: child}}]}";
const CHILD: &str =
    "{name: child, sla: [{name: S, within: 1h, calendar: office}], data_schema: {required: [n]}, tasks: [{id: a}]}";
const SETTINGS: &str = "\
# Each needs one that comes after it.
---
kind: schedule
name: nightly
cron: 30 2 * * *
ticket: {workflow: child, data: {n: 1}}
---
{kind: pool, name: desk, slots: '${SLOTS}', calendar: office}
---
kind: calendar
name: office
zone: Europe/Berlin
hours: {mon: [09:00-17:00]}
holidays: [2027-03-26]
---
kind: engine
name: one
url: http://127.0.0.1:9/${TOKEN}
slots: 2
headers: {X-Token: '${TOKEN}'}
---
{kind: subscription, name: audit, url: 'http://127.0.0.1:9/', events: [ticket.failed]}
---
";

/// Applies a folder that holds `files`, and returns the exit code and all that was printed.
async fn apply(service: &Service, flags: &[&str], files: &[(&str, &str)]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    apply_folder(service, flags, folder.path()).await
}

async fn apply_folder(service: &Service, flags: &[&str], folder: &Path) -> (i32, String) {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_hooke"));
    command.args(["apply", "."]).args(flags).current_dir(folder).env_clear();
    command.envs([("HOOKE_URL", &*service.url), ("HOOKE_KEY", ADMIN_KEY), ("SLOTS", "3"), ("TOKEN", "s3cret")]);
    let output = command.output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

async fn revision(service: &Service) -> i64 {
    service.database().number("SELECT catalog_revision + (SELECT count(*) FROM schedules) FROM installation").await
}

#[tokio::test]
async fn a_folder_is_applied_in_the_order_of_its_needs_and_only_once() {
    let service = Service::start().await;
    let windows = format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n"));
    let others = [(".github/ci.yml", "on: push"), ("README.md", "# Ours"), ("child.test.yaml", "tests: []")];
    let files = [&[("a.YML", &*windows), ("b/parent.yaml", PARENT), ("c/child.yaml", CHILD)][..], &others].concat();
    let before = revision(&service).await;
    let (code, planned) = apply(&service, &["--dry-run"], &files).await;
    assert_eq!((code, revision(&service).await), (0, before), "{planned}");

    let (code, printed) = apply(&service, &[], &files).await;
    assert_eq!((code, &printed), (0, &planned.replace("to be ", "")));
    let created: Vec<_> =
        printed.lines().filter_map(|line| line.strip_prefix("+ ")?.split([' ', ':']).nth(1)).collect();
    assert_eq!(created, ["office", "desk", "one", "audit", "child", "parent", "nightly"]);
    assert_eq!(service.get("/v1/engines/one").await.expect(200)["url"], "http://127.0.0.1:9/s3cret");
    assert_eq!(service.database().number("SELECT slots::bigint FROM staffing").await, 3);

    let before = revision(&service).await;
    assert_eq!(apply(&service, &[], &files).await, (0, "0 created, 0 changed, 7 unchanged\n".into()));
    assert_eq!(revision(&service).await, before);

    let settings = SETTINGS.replace("headers: {X-Token: '${TOKEN}'}", "").replace("{n: 1}", "{m: 1}");
    let child = CHILD.replace("[n]", "[m]").replace("{id: a}", "{id: a, timeout: 1m}, {id: b}");
    let (code, printed) = apply(&service, &[], &[("a.yaml", &settings), ("child.yaml", &child)]).await;
    let changes = "~ engine one: headers\n~ workflow child: data_schema, task b added, task a (timeout)\n\
        ~ schedule nightly: ticket.data\n0 created, 3 changed, 3 unchanged\n";
    assert_eq!((code, printed.as_str()), (0, changes));
}

#[tokio::test]
async fn any_fault_is_named_and_nothing_is_changed() {
    let service = Service::start().await;
    let before = revision(&service).await;
    for (text, cause) in [
        ("{name: x, tasks: [{id: a, after: [a]}]}", "task_order_conflict at /tasks/0"),
        ("{name: x, task: []}", "neither the `tasks`"),
        ("{name: x, sla: [{name: S, within: 1h, calendar: other}], tasks: [{id: a}]}", "there is no calendar `other`"),
        (PARENT, "the workflow parent is also in"),
        ("{kind: motor, name: x}", "unknown variant `motor`"),
        ("{kind: engine, name: ../keys}", "name: "),
        ("{kind: engine, name: x, slots: 1, url: '${UNSET}'}", "UNSET is not set"),
        ("{kind: engine, name: x, slots: 1, url: ${TOKEN}}", "must be in quotes"),
        ("{kind: engine, name: x, slots: 0, url: 'http://127.0.0.1:9'}", "slots: an engine has 1 to"),
        ("{kind: pool, name: x, slots: 1, calendar: other}", "there is no calendar \"other\""),
        ("{kind: pool, name: x, slots: 0, calendar: office}", "`slots` must be above 0"),
        ("{kind: schedule, name: x, every: 1h, ticket: {workflow: other}}", "there is no workflow \"other\""),
        ("{kind: schedule, name: x, every: 1h, ticket: {workflow: child}}", "data_schema"),
        ("{kind: schedule, name: x, every: 1h, ticket: {workflow: child, version: 2, data: {n: 1}}}", "there is no"),
    ] {
        let files = [("a.yaml", SETTINGS), ("b.yaml", PARENT), ("c.yaml", CHILD), ("z.yaml", text)];
        let (code, printed) = apply(&service, &[], &files).await;
        let faults: Vec<_> = printed.lines().filter(|line| line.starts_with("./")).collect();
        assert!(code == 1 && faults.len() == 1 && faults[0].starts_with("./z.yaml: "), "{printed}");
        assert!(faults[0].contains(cause) && !printed.contains("s3cret"), "{printed}");
    }
    assert_eq!(apply(&service, &[], &[]).await.0, 1);
    assert_eq!(revision(&service).await, before);
}

#[tokio::test]
async fn calls_are_judged_as_they_will_be() {
    let service = Service::start().await;
    let calling =
        |name: &str, callee: &str| json!({"name": name, "tasks": [{"id": "a", "call": {"workflow": callee}}]});
    service.publish(calling("b", "c")).await;
    service.publish(calling("c", "a")).await;
    let (a, c) = (calling("a", "b").to_string(), chain("c", &["x"]).to_string());
    let (code, printed) = apply(&service, &[], &[("a.json", &a)]).await;
    assert!(code == 1 && printed.contains("`a` → `b` → `c` → `a`"), "{printed}");
    let (code, printed) = apply(&service, &[], &[("all.json", &format!("[{a}, {c}]"))]).await;
    assert!(code == 0 && printed.starts_with("~ workflow c"), "{printed}");
}

#[tokio::test]
async fn each_put_says_what_it_would_change() {
    let service = Service::start().await;
    service.publish(chain("flow", &["a"])).await;
    service.publish(chain("flow", &["b"])).await;
    let url = "http://127.0.0.1:9/";
    for (path, mut body, field, other) in [
        ("engines/x", json!({"url": url, "slots": 1}), "slots", json!(2)),
        ("subscriptions/x", json!({"url": url, "events": ["ticket.late"]}), "workflow", json!("flow")),
        ("calendars/x", json!({"zone": "UTC", "hours": {"mon": ["09:00-10:00"]}}), "zone", json!("Asia/Tokyo")),
        ("schedules/x", json!({"every": "1d", "ticket": {"workflow": "flow"}}), "paused", json!(true)),
        ("pools/x", json!({"slots": 1}), "calendar", json!("x")),
        ("workflows/flow/default", json!({"version": 1}), "version", json!(2)),
    ] {
        let changed =
            async |body: &Value| service.put(&format!("/v1/{path}?dry_run=true"), body.clone()).await.expect(200);
        let before = revision(&service).await;
        assert_ne!(changed(&body).await["changed"], json!([]), "{path}");
        assert_eq!(revision(&service).await, before, "{path}");
        assert!(service.put(&format!("/v1/{path}"), body.clone()).await.status < 300);
        assert_eq!(changed(&body).await, json!({"changed": []}), "{path}");
        body[field] = other;
        assert_eq!(changed(&body).await, json!({"changed": [field]}), "{path}");
    }
}
