//! Tenants that share one pool: chains of three 40 ms tasks on 8 slots, for 15 s.

use serde_json::{Value, json};

use super::*;

/// `load` is the offered work over the pool's capacity.
fn traffic(tenant: &str, load: f64, deadline: Value) -> Value {
    json!({"workflow": "w0", "tenant": tenant, "count": (1_000.0 * load) as u32, "for": "15s", "deadline": deadline})
}

fn with(mut object: Value, field: &str, value: impl Into<Value>) -> Value {
    object[field] = value.into();
    object
}

fn run(arrivals: Vec<Value>, shortest: &str, when_late: &str) -> Outcome {
    let task =
        |(id, after): (&str, &[&str])| json!({"id": id, "after": after, "duration": {"min": shortest, "max": "40ms"}});
    let tasks = [("a", &[][..]), ("b", &["a"]), ("c", &["b"])].map(task);
    let workflow = |n| json!({"name": format!("w{n}"), "when_late": when_late, "tasks": tasks});
    let engines = json!([{"name": "e", "slots": 8, "honours_budgets": true}]);
    let scenario =
        json!({"workflows": (0..10).map(workflow).collect::<Value>(), "arrivals": arrivals, "engines": engines});
    load(&scenario.to_string()).unwrap().run(Policy::Hooke, QUIET)
}

#[test]
fn a_flood_makes_no_other_tenant_late() {
    let quiet = traffic("quiet", 0.3, json!("1s"));
    let flood = traffic("rush", 2.0, json!("600ms"));
    let spread = (0..10).map(|n| with(traffic("rush", 0.2, json!("600ms")), "workflow", format!("w{n}")));
    let cases = [
        ("the same workflow", vec![quiet.clone(), flood.clone()], "yield"),
        ("a flood that keeps its place", vec![quiet.clone(), flood.clone()], "keep_place"),
        ("a flood that claims to be worth more", vec![quiet.clone(), with(flood.clone(), "value", 100)], "yield"),
        ("a flood without a tenant", vec![quiet.clone(), with(flood.clone(), "tenant", Value::Null)], "yield"),
        ("a flood over ten workflows", spread.chain([quiet.clone()]).collect(), "yield"),
        ("a thousand small tenants", vec![with(quiet, "tenants", 1_000), flood.clone()], "yield"),
        ("a tiny tenant", vec![traffic("quiet", 0.05, json!("1s")), flood], "yield"),
    ];
    let shares = cases
        .map(|(case, arrivals, when_late)| (case, run(arrivals, "40ms", when_late).tenants[0].tally.share().unwrap()));
    assert!(shares.iter().all(|&(_, share)| share >= 0.98), "{shares:?}");
}

#[test]
fn as_many_are_on_time_however_many_tenants_they_belong_to() {
    let shares = [(0.9, "40ms"), (1.5, "40ms"), (2.0, "10ms")].map(|(load, shortest)| {
        let all = traffic("t", load, json!({"min": "600ms", "max": "2s"}));
        [1, 10, 100, 10_000]
            .map(|count| run(vec![with(all.clone(), "tenants", count)], shortest, "yield").on_time_share)
    });
    assert!(shares.iter().all(|shares| shares.iter().all(|share| *share > shares[0] - 0.03)), "{shares:?}");
}
