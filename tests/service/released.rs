//! What released versions have stored. The files under `tests/released` never change.

use std::collections::BTreeMap;

use hooke::catalog::Topic;
use hooke::store::{Role, StatusKey};
use hooke::ticket::{
    Choice, Ending, FailureCode, Header, HistoryEntry, HistoryKind, JournalEntry, MessageBody, Status, Work, WorkChange,
};
use hooke::value::Json;
use hooke::workflow::{Definition, Format};
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::harness::{Api, Database, Endpoint, Service, text, until};

const DUMP: &str = include_str!("../released/1/dump.sql");
const SHOWN: &str = include_str!("../released/1/shown.json");
const FORMS: [&str; 2] = [include_str!("../released/1/forms.txt"), include_str!("../released/2/forms.txt")];

fn written_again<T: Serialize + DeserializeOwned>(stored: &str) -> String {
    let value: T = serde_json::from_str(stored).unwrap_or_else(|error| panic!("{error}: {stored}"));
    serde_json::to_string(&value).unwrap()
}

#[test]
fn every_stored_form_is_read_and_written_as_it_was() {
    for line in FORMS.iter().flat_map(|forms| forms.lines()).filter(|line| !line.starts_with('#')) {
        let (kind, stored) = line.split_once(' ').unwrap();
        let again = match kind {
            "head" => written_again::<Header>(stored),
            "statuses" => written_again::<Vec<Status>>(stored),
            "failure_codes" => written_again::<Vec<FailureCode>>(stored),
            "changes" => written_again::<JournalEntry>(stored),
            "history" => written_again::<Vec<HistoryEntry>>(stored),
            "history_types" => written_again::<Vec<HistoryKind>>(stored),
            "choices" => written_again::<Vec<Choice>>(stored),
            "work" => written_again::<Work>(stored),
            "work_change" => written_again::<WorkChange>(stored),
            "endings" => written_again::<Vec<Ending>>(stored),
            "messages" => written_again::<Vec<MessageBody>>(stored),
            "topics" => written_again::<Vec<Topic>>(stored),
            "roles" => written_again::<Vec<Role>>(stored),
            "definition" => Json::of(&Definition::parse(stored.as_bytes(), Format::Json).unwrap()).text().into(),
            "standings" => json!(StatusKey::names_where(|_| true)).to_string(),
            _ => panic!("no type is called {kind}"),
        };
        assert_eq!(again, stored);
    }
}

/// The dump, in the schema `public` of a database whose user has no schema of its own.
async fn released_database(engine: &Endpoint, subscriber: &Endpoint) -> (Database, String) {
    let database = Database::start().await;
    database.execute("CREATE ROLE app LOGIN SUPERUSER").await;
    database.execute(DUMP).await;
    let (engine, subscriber) = (&engine.url, &subscriber.url);
    database
        .execute(format!("UPDATE engines SET url = '{engine}'; UPDATE subscriptions SET url = '{subscriber}'"))
        .await;
    let url = database.url().replace("user=hooke", "user=app");
    (database, url)
}

#[tokio::test]
async fn the_released_dump_opens_whole_and_its_tickets_finish() {
    let (engine, subscriber) = (Endpoint::succeeding().await, Endpoint::succeeding().await);
    let (_database, url) = released_database(&engine, &subscriber).await;
    let service = Service::replica(&url).await;
    let shown: Value = serde_json::from_str(SHOWN).unwrap();
    let tickets = shown["tickets"].as_array().unwrap();
    let keyed = tickets.iter().filter(|then| !then["request"].is_null());
    let ids: BTreeMap<_, _> = keyed.map(|then| (text(&then["request"]["key"]), text(&then["ticket"]["id"]))).collect();

    for then in tickets {
        assert_kept(&service, then).await;
    }
    Api::new(&service.url, &text(&shown["key"])).get("/v1/tickets").await.expect(200);
    let dubious = service.get("/v1/workflows/dubious").await.expect(200);
    service.post("/v1/workflows", dubious["definition"].clone()).await.expect(422);

    // The engine that had accepted attempts still has their tokens.
    let calls = shown["calls"].as_array().unwrap();
    for sent in calls.iter().filter(|sent| sent["call"]["task"] == "pay" && sent["call"]["input"]["data"]["pay"] == 202)
    {
        let path = format!("/v1/attempts/{}/complete", text(&sent["call"]["attempt_id"]));
        Api::new(&service.url, &text(&sent["call"]["callback"]["token"])).post(&path, json!(1)).await.expect(200);
    }
    let empty = json!({"url": engine.url, "slots": 1, "pool": "empty"});
    service.put("/v1/engines/empty", empty).await.expect(201);
    let commands = [
        ("failed", "retry"),
        ("child failed", "retry"),
        ("compensation failed", "undo"),
        ("paused", "resume"),
        ("clock stopped", "resume"),
        ("clock stopped", "signals/go"),
        ("clock stopped", "signals/then"),
        ("early signal", "signals/go"),
        ("branches", "signals/go"),
        ("dubious", "signals/go"),
        ("migrated", "cancel"),
    ];
    for (key, command) in commands {
        service.post(&format!("/v1/tickets/{}/{command}", ids[key]), json!({})).await.expect(200);
    }
    for (key, id) in &ids {
        let status = match key.as_str() {
            "cancelled" | "migrated" => "cancelled",
            "undone" | "undoing" | "compensation failed" => "failed",
            _ => "completed",
        };
        let ticket = service.finished(id, status).await;
        assert!(status != "failed" || ticket["error"]["code"] == "undone", "{ticket}");
    }
    assert_eq!(service.ticket(&ids["early signal"]).await["tasks"]["then"]["output"], json!({"ok": 1}));

    // What had an unknown result went out again under its key, with its input.
    let mut repeated = Vec::new();
    for call in engine.calls() {
        if let Some(sent) = calls.iter().find(|sent| sent["key"] == call.header("idempotency-key")) {
            assert_eq!(call.body["input"], sent["call"]["input"]);
            repeated.push(call.body["ticket"]["key"].as_str().unwrap_or("a child").to_owned());
        }
    }
    repeated.sort();
    assert_eq!(repeated, ["a child", "backing off", "call open", "items", "large", "patched", "undoing"]);
    let was_undone =
        |call: &crate::harness::Call| call.body["task"] == "unbook" && call.body["ticket"]["key"] == "migrated";
    assert!(engine.calls().iter().any(was_undone));
    let first_key = engine.calls().into_iter().find(|call| call.body["ticket"]["key"] == "queued").unwrap();
    assert_eq!(first_key.header("idempotency-key"), format!("{}.1.0.0.0", ids["queued"]));

    let tells_of_the_old_one = |call: &crate::harness::Call| call.body["data"]["ticket"]["key"] == "completed";
    until("the stored webhook has come", async || subscriber.calls().iter().any(tells_of_the_old_one)).await;
}

async fn assert_kept(service: &Service, then: &Value) {
    let (before, id) = (&then["ticket"], text(&then["ticket"]["id"]));
    let now = service.ticket(&id).await;
    for field in ["key", "workflow", "version", "data", "labels", "created_at", "deadline", "parent", "late"] {
        assert_eq!(now[field], before[field], "{field} of {before}");
    }
    for (task, state) in before["tasks"].as_object().unwrap() {
        if !before["finished_at"].is_null() || state["status"] == "succeeded" {
            for (field, shown) in state.as_object().unwrap() {
                assert_eq!(now["tasks"][task][field], *shown, "{field} of {task} of {before}");
            }
        }
    }
    let history = service.get(&format!("/v1/tickets/{id}/history")).await.expect(200);
    assert!(history["items"].as_array().unwrap().starts_with(then["history"].as_array().unwrap()), "{before}");
    if !then["request"].is_null() {
        let again = service.try_send(Method::POST, "/v1/tickets", then["request"].clone()).await.unwrap();
        assert_eq!(again.expect(200)["id"], id, "the same request must find its ticket");
    }
}

#[tokio::test]
async fn the_upgrade_leaves_only_a_mark_that_stops_the_old_release() {
    let endpoint = Endpoint::accepting().await;
    let (database, url) = released_database(&endpoint, &endpoint).await;
    let _service = Service::replica(&url).await;
    let left =
        "SELECT (SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relname !~ '^_sqlx')
        + (SELECT count(*) FROM pg_proc WHERE pronamespace = 'public'::regnamespace)";
    assert_eq!(database.number(left).await, 0);
    assert_eq!(database.number("SELECT max(version) FROM public._sqlx_migrations").await, 3);
    let spared =
        "SELECT count(*) FROM tickets WHERE owes_compensation AND key IN ('failed', 'compensation failed', 'undone')";
    assert_eq!(database.number(spared).await, 2);
}

#[tokio::test]
async fn the_upgrade_waits_for_old_replicas_and_joins_no_two_installations() {
    let endpoint = Endpoint::accepting().await;
    let (database, url) = released_database(&endpoint, &endpoint).await;
    let mut old_replica = database.connect().await;
    sqlx::raw_sql("SELECT pg_advisory_lock_shared('replicas'::regclass::integer, 1)")
        .execute(&mut old_replica)
        .await
        .unwrap();
    Service::refuses(&url, "stop them all").await;
    sqlx::Connection::close(old_replica).await.unwrap();

    database.execute("CREATE SCHEMA hooke; CREATE TABLE hooke.installation ()").await;
    Service::refuses(&url, "each hold an installation").await;
}

#[tokio::test]
async fn another_applications_tables_are_left_alone() {
    let database = Database::start().await;
    let theirs = "CREATE TABLE messages (text text); INSERT INTO messages VALUES ('theirs');
        CREATE TABLE _sqlx_migrations (version bigint); INSERT INTO _sqlx_migrations VALUES (20260101)";
    database.execute(theirs).await;
    let service = Service::replica(&database.url()).await;
    service.publish(json!({"name": "nap", "tasks": [{"id": "a", "sleep": "1ms"}]})).await;
    service.run("nap", json!({}), "completed").await;
    assert_eq!(database.number("SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace").await, 2);
}

#[tokio::test]
async fn a_replica_that_meets_a_newer_format_stops_before_it_writes() {
    let mut service = Service::start().await;
    service.publish(json!({"name": "nap", "tasks": [{"id": "a", "sleep": "1h"}]})).await;
    service.database().execute("UPDATE installation SET format = format + 1").await;
    let answer = service.try_send(Method::POST, "/v1/tickets", json!({"workflow": "nap"})).await;
    assert!(answer.is_err() || answer.is_ok_and(|answer| answer.status == 503));
    assert!(!service.exited().await.success());
    assert!(service.log().contains("newer than this Hooke"), "{}", service.log());
    assert_eq!(service.database().number("SELECT count(*) FROM tickets").await, 0);
    Service::refuses(&service.database().url(), "newer than this Hooke").await;
}

#[tokio::test]
async fn a_running_replica_is_not_disturbed_by_new_columns() {
    let (service, engine) = (Service::start().await, Endpoint::succeeding().await);
    service.publish(crate::harness::chain("flow", &["a"])).await;
    let use_everything = async |name: &str| {
        service.register(name, &engine, 1).await;
        service
            .put(&format!("/v1/subscriptions/{name}"), json!({"url": engine.url, "events": ["ticket.late"]}))
            .await
            .expect(201);
        let key = service.post("/v1/keys", json!({"name": name, "role": "viewer"})).await.expect(201);
        for list in ["engines", "subscriptions", "keys", "workflows", "workflows/flow", "workflows/flow/versions"] {
            service.get(&format!("/v1/{list}")).await.expect(200);
        }
        Api::new(&service.url, &text(&key["key"])).get("/v1/tickets").await.expect(200);
        service.run("flow", json!({}), "completed").await;
    };
    use_everything("before").await;
    let add_columns = "DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'hooke' LOOP
            EXECUTE format('ALTER TABLE %I ADD COLUMN from_a_later_release integer', name); COMMIT;
        END LOOP; END $$";
    service.database().execute(add_columns).await;
    use_everything("after").await;
    assert!(!service.log().contains("reconnecting"), "{}", service.log());
}
