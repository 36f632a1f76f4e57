use serde_json::{Value, json};

use crate::harness::{Api, Service, text};

/// A query, and what it says of a ticket.
type Filter = (&'static str, fn(&Value) -> bool);

/// The pages of a list.
async fn pages(api: &Api, path: &str) -> Vec<Vec<Value>> {
    let (mut pages, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{path}&cursor={cursor}")).await.expect(200);
        pages.push(page["items"].as_array().unwrap().clone());
        match page["next_cursor"].as_str() {
            Some(next) => cursor = next.into(),
            None => return pages,
        }
    }
}

fn ids(tickets: Vec<Value>) -> Vec<String> {
    tickets.iter().map(|ticket| text(&ticket["id"])).collect()
}

fn waiting(name: &str, signal: &str) -> Value {
    json!({"name": name, "tasks": [{"id": "wait", "signal": {"name": signal}, "duration": "36h"}]})
}

#[tokio::test]
async fn filters_and_pages_agree_with_the_whole_list() {
    let service = Service::start().await;
    for (name, signal) in [("one", "yes"), ("one", "no"), ("two", "yes")] {
        service.publish(waiting(name, signal)).await;
    }
    let mut random = fastrand::Rng::with_seed(7);
    let ticket = |n: u32| {
        let (workflow, version) = [("one", 1), ("one", 2), ("two", 1)][random.usize(..3)];
        let labels = json!({"team": random.choice(["eu", "us"]), "tier": random.u8(..9).to_string()});
        let deadline = random.choice(["2020-01-01T00:00:00Z", "1d", "2d", ""]).filter(|deadline| !deadline.is_empty());
        json!({"workflow": workflow, "version": version, "key": format!("k{n}"), "labels": labels, "deadline": deadline})
    };
    let made = service
        .post("/v1/tickets/batch", json!({"tickets": (0..200).map(ticket).collect::<Value>()}))
        .await
        .expect(201);
    for ticket in made["items"].as_array().unwrap().iter().step_by(9) {
        let path = format!("/v1/tickets/{}", text(&ticket["id"]));
        let patch = json!({"labels": {"team": "moved", "tier": null}});
        service.try_send(reqwest::Method::PATCH, &path, patch).await.unwrap().expect(200);
        service.post(&format!("{path}/cancel"), Value::Null).await.expect(200);
    }
    let all = pages(&service, "/v1/tickets?limit=1000").await.concat();
    assert!(all.len() == 200 && all.is_sorted_by(|newer, older| text(&newer["id"]) > text(&older["id"])));
    assert!(all.iter().any(|ticket| ticket["forecast"]["at_risk"] == true && ticket["late"] == false));
    let (mut by_deadline, without): (Vec<_>, Vec<_>) =
        all.iter().cloned().partition(|ticket| !ticket["deadline"].is_null());
    by_deadline.sort_by_key(|ticket| (text(&ticket["deadline"]), text(&ticket["id"])));
    assert!(!without.is_empty());
    by_deadline.extend(without);

    let filters: [Filter; 14] = [
        ("workflow=one", |ticket| ticket["workflow"] == "one"),
        ("version=1", |ticket| ticket["version"] == 1),
        ("status=cancelled&status=failed", |ticket| ticket["status"] == "cancelled"),
        ("key=k18", |ticket| ticket["key"] == "k18"),
        ("label=team=eu", |ticket| ticket["labels"]["team"] == "eu"),
        ("label=team=moved", |ticket| ticket["labels"]["team"] == "moved"),
        ("label=tier=3", |ticket| ticket["labels"]["tier"] == "3"),
        ("late=true", |ticket| ticket["late"] == true),
        ("late=false", |ticket| ticket["late"] == false),
        ("at_risk=true", |ticket| ticket["forecast"]["at_risk"] == true),
        ("at_risk=false", |ticket| ticket["forecast"]["at_risk"] == false),
        ("awaiting=no", |ticket| ticket["version"] == 2 && ticket["status"] == "running"),
        ("created_after=2020-01-01T00:00:00Z", |_| true),
        ("finished_after=2020-01-01T00:00:00Z", |ticket| ticket["status"] == "cancelled"),
    ];
    for (n, (first, holds)) in filters.iter().enumerate() {
        let name = |query: &str| query.split('=').next().map(String::from).filter(|name| name != "label");
        for (second, also_holds) in
            filters[n + 1..].iter().filter(|(second, _)| name(second).is_none_or(|own| Some(own) != name(first)))
        {
            for (sort, all) in [("newest", &all), ("deadline", &by_deadline)] {
                let wanted = all.iter().filter(|ticket| holds(ticket) && also_holds(ticket)).cloned().collect();
                let query = format!("limit=7&sort={sort}&{first}&{second}");
                assert_eq!(
                    ids(pages(&service, &format!("/v1/tickets?{query}")).await.concat()),
                    ids(wanted),
                    "{query}"
                );
            }
        }
    }
}

#[tokio::test]
async fn creation_times_split_the_list_exactly() {
    let service = Service::start().await;
    service.publish(waiting("flow", "go")).await;
    for _ in 0..3 {
        service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "flow"}); 3]})).await.expect(201);
    }
    let all = pages(&service, "/v1/tickets?").await.concat();
    for time in all.iter().map(|ticket| text(&ticket["created_at"])) {
        let (earlier, later): (Vec<_>, Vec<_>) =
            all.iter().cloned().partition(|ticket| text(&ticket["created_at"]) < time);
        assert_eq!(ids(pages(&service, &format!("/v1/tickets?created_before={time}")).await.concat()), ids(earlier));
        assert_eq!(ids(pages(&service, &format!("/v1/tickets?created_after={time}")).await.concat()), ids(later));
    }
}

#[tokio::test]
async fn finishing_times_split_the_list_exactly() {
    let service = Service::start().await;
    service.publish(waiting("flow", "go")).await;
    let made = service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "flow"}); 60]})).await;
    let mut made = ids(made.expect(201)["items"].as_array().unwrap().clone());
    fastrand::Rng::with_seed(3).shuffle(&mut made);
    for id in &made[..50] {
        service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    }
    let all = pages(&service, "/v1/tickets?status=cancelled").await.concat();
    for time in all.iter().step_by(10).map(|ticket| text(&ticket["finished_at"])) {
        let (earlier, later) = all.iter().cloned().partition(|ticket| text(&ticket["finished_at"]) < time);
        // With pages of one, a long span is searched through the other indexes, and a short one through its own.
        for (filter, wanted) in [("finished_before", earlier), ("finished_after", later)] {
            assert_eq!(
                ids(pages(&service, &format!("/v1/tickets?limit=1&{filter}={time}")).await.concat()),
                ids(wanted)
            );
        }
    }
}

#[tokio::test]
async fn a_page_of_large_tickets_is_cut_short_and_loses_none() {
    let service = Service::start().await;
    service.publish(waiting("flow", "go")).await;
    for _ in 0..12 {
        service.create("flow", json!({"text": "x".repeat(1_000_000)})).await;
    }
    assert_eq!(pages(&service, "/v1/tickets?").await.iter().map(Vec::len).collect::<Vec<_>>(), [9, 3]);
}

#[tokio::test]
async fn history_reads_the_same_in_pages_of_any_size() {
    let service = Service::start().await;
    let tasks: Value = (0..5).map(|n| json!({"id": format!("t{n}"), "signal": {"name": "go"}})).collect();
    service.publish(json!({"name": "flow", "tasks": tasks})).await;
    let id = service.create("flow", json!({})).await;
    for action in ["signals/go", "pause", "resume", "cancel"] {
        service.post(&format!("/v1/tickets/{id}/{action}"), Value::Null).await.expect(200);
    }
    let whole = pages(&service, &format!("/v1/tickets/{id}/history?limit=1000")).await.concat();
    assert!(whole.len() >= 5);
    for limit in 1..=whole.len() {
        let pages = pages(&service, &format!("/v1/tickets/{id}/history?limit={limit}")).await;
        assert_eq!(pages, whole.chunks(limit).collect::<Vec<_>>());
    }
}
