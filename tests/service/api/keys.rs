use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::harness::{Api, Endpoint, Service, chain, text, until};

async fn make_key(service: &Service, role: &str) -> Value {
    let pools = (role == "worker").then_some(["default"]);
    service.post("/v1/keys", json!({"name": format!("a-{role}"), "role": role, "pools": pools})).await.expect(201)
}

#[tokio::test]
async fn every_operation_asks_for_the_role_that_the_document_names() {
    let service = Service::start().await;
    let roles = ["worker", "viewer", "client", "admin"];
    let mut callers = vec![Api::new(&service.url, "hk_unknown")];
    for role in roles {
        callers.push(Api::new(&service.url, &text(&make_key(&service, role).await["key"])));
    }
    let document = service.get("/openapi.json").await.expect(200);
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let Some(security) = operation["security"].as_array() else {
                assert!(["/healthz", "/readyz"].contains(&path.as_str()), "{path} is open");
                continue;
            };
            let named: Vec<_> = roles.iter().map(|role| security.iter().any(|way| way["key"][0] == *role)).collect();
            // Each role but a worker's is part of those after it.
            let allows = |role: usize| named[role] || named[..role].iter().skip(1).any(|&it| it);
            let path = path.replace("pools/{name}", "pools/default");
            let path = path.replace("{id}", "0000000000000001").replace("{attempt}", "0000000000000001-1");
            for (rank, caller) in callers.iter().enumerate() {
                let method: Method = method.to_uppercase().parse().unwrap();
                let status = caller.try_send(method.clone(), &path, Value::Null).await.unwrap().status;
                let wanted =
                    if rank > 0 && named.contains(&true) { (!allows(rank - 1)).then_some(403) } else { Some(401) };
                assert_eq!(
                    Some(status).filter(|status| [401, 403].contains(status)),
                    wanted,
                    "{method} {path}, {rank}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_key_works_at_once_on_another_replica_and_stops_when_deleted() {
    let service = Service::start().await;
    let replica = Service::replica(&service.database().url()).await;
    service.publish(chain("flow", &["a"])).await;
    let key = make_key(&service, "client").await;
    let client = Api::new(&replica.url, &text(&key["key"]));
    let id = client.create("flow", json!({})).await;
    let history = client.get(&format!("/v1/tickets/{id}/history")).await.expect(200);
    assert!(history["items"][0].to_string().contains("a-client"), "{history}");

    service.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    until("the key is refused", async || client.get("/v1/tickets").await.status == 401).await;
}

#[tokio::test]
async fn an_unknown_key_is_refused_without_the_database_and_an_unsigned_stored_one_works() {
    let mut service = Service::start().await;
    let insert = "INSERT INTO api_keys (id, name, role, hash) VALUES ('old', 'old', 'viewer', sha256('hk_unsigned'))";
    service.database().execute(insert).await;
    service.crash().await;
    Api::new(&service.url, "hk_unsigned").get("/v1/tickets").await.expect(200);

    // From here on a key that is looked up gets 503.
    let real = text(&make_key(&service, "viewer").await["key"]);
    service.database().execute("ALTER TABLE api_keys RENAME TO elsewhere").await;
    for key in ["hk_", "hk_unknown", &real[..real.len() - 1], &real.replacen("hk_", "hk_x", 1)] {
        Api::new(&service.url, key).get("/v1/tickets").await.expect(401);
    }
    Api::new(&service.url, &real).get("/v1/tickets").await.expect(503);
}

#[tokio::test]
async fn secrets_are_shown_once() {
    let (service, endpoint) = (Service::start().await, Endpoint::succeeding().await);
    let url = endpoint.url.replace("://", "://user:hunter2@");
    let (engine, hook) = (json!({"url": url, "slots": 1}), json!({"url": url, "events": ["ticket.late"]}));
    let secrets = [
        text(&make_key(&service, "viewer").await["key"]),
        text(&service.put("/v1/engines/one", engine.clone()).await.expect(201)["secret"]),
        text(&service.put("/v1/subscriptions/one", hook.clone()).await.expect(201)["secret"]),
        "hunter2".into(),
    ];
    let mut seen = service.put("/v1/engines/one", engine).await.expect(200).to_string();
    seen += &service.put("/v1/subscriptions/one", hook).await.expect(200).to_string();
    for path in ["keys", "engines", "engines/one", "subscriptions", "subscriptions/one", "pools"] {
        seen += &service.get(&format!("/v1/{path}")).await.expect(200).to_string();
    }
    seen += &service.log();
    assert_eq!(secrets.iter().find(|secret| seen.contains(*secret)), None);
}

#[tokio::test]
async fn a_viewer_sees_no_token_of_a_url() {
    let service = Service::start().await;
    let endpoint = Endpoint::start(async |_| (StatusCode::NOT_FOUND, "Cannot POST /hooks/hunter2?key=hunter3")).await;
    let url = format!("{}hooks/hunter2?key=hunter3", endpoint.url);
    service.put("/v1/engines/one", json!({"url": url, "slots": 1})).await.expect(201);
    service.put("/v1/subscriptions/one", json!({"url": url, "events": ["ticket.failed"]})).await.expect(201);
    service.publish(chain("flow", &["a"])).await;
    let ticket = format!("tickets/{}", text(&service.run("flow", json!({}), "failed").await["id"]));
    until("the webhook has been refused", async || service.log().contains("not accepted")).await;

    let viewer = Api::new(&service.url, &text(&make_key(&service, "viewer").await["key"]));
    let mut seen = service.log();
    let history = format!("{ticket}/history");
    for path in ["engines", "engines/one", "subscriptions", "subscriptions/one", "pools", &ticket, &history] {
        seen += &viewer.get(&format!("/v1/{path}")).await.expect(200).to_string();
    }
    assert!(seen.contains("Cannot POST ***") && !seen.contains("hunter"), "{seen}");
    assert_eq!(service.get("/v1/engines/one").await.expect(200)["url"], url);
}

#[tokio::test]
async fn an_engine_reports_its_own_load_only() {
    let (service, endpoint) = (Service::start().await, Endpoint::succeeding().await);
    let one = Api::new(&service.url, &service.register("one", &endpoint, 4).await);
    service.register("two", &endpoint, 4).await;
    one.post("/v1/engines/one/heartbeat", json!({"running": 3})).await.expect(204);
    one.post("/v1/engines/two/heartbeat", json!({"running": 3})).await.expect(401);
    one.get("/v1/engines/one").await.expect(401);
    assert_eq!(service.get("/v1/engines/one").await.expect(200)["heartbeat"]["running"], 3);
}

#[tokio::test]
async fn without_an_admin_key_one_is_made_at_the_first_start_only() {
    let mut service = Service::start_with(&["--admin-key", ""]).await;
    service.crash().await;
    let log = service.log();
    let keys: Vec<_> = log.split_whitespace().filter(|word| word.starts_with("hk_")).collect();
    assert_eq!(keys.len(), 1, "{log}");
    Api::new(&service.url, keys[0]).get("/v1/keys").await.expect(200);
    Api::new(&service.url, "").get("/v1/keys").await.expect(401);
}
