//! Limits by key, whose permits pass between tickets, pools and replicas.

use super::cluster::{Cluster, ROOMY};
use crate::round::Command;
use crate::ticket::{Action, Reply};
use crate::value::{Json, TicketId};
use crate::workflow::{Definition, Format};

const CHARGE: &str = "{name: charge, tasks: [{id: a, limit: {key: data.who, at_most: 1},
    pool: {choose: data.pool, from: [default, other]}}]}";

fn cluster(workflow: &str, replicas: usize) -> Cluster {
    let mut cluster = Cluster::new(&[Definition::parse(workflow.as_bytes(), Format::Yaml).unwrap()], replicas, ROOMY);
    cluster.quiesce();
    cluster
}

impl Cluster {
    fn charge(&mut self, who: &str, pool: &str, deadline: &str) -> TicketId {
        self.create(0, "charge", Json::of(&serde_json::json!({"who": who, "pool": pool})), None);
        self.quiesce();
        let ticket = *self.tickets_of("charge").last().unwrap();
        self.act(0, ticket, Action::Patch(serde_json::from_value(serde_json::json!({"deadline": deadline})).unwrap()));
        self.quiesce();
        ticket
    }

    fn open_tickets(&self) -> Vec<TicketId> {
        self.world().open.iter().map(|(_, call)| call.job.ticket.id).collect()
    }

    fn answer_oldest(&mut self) {
        let (sender, call) = self.world().open.remove(0);
        self.submit(sender, Command::Reply(call.job.attempt_id, Reply::Succeeded(Json::null())));
        self.quiesce();
    }
}

#[test]
fn one_key_goes_in_deadline_order_over_pools_and_replicas_and_holds_up_no_other() {
    let mut cluster = cluster(CHARGE, 3);
    let [first, late, soon] = [("default", "3h"), ("other", "2h"), ("default", "1h")]
        .map(|(pool, deadline)| cluster.charge("x", pool, deadline));
    let other = cluster.charge("y", "other", "9h");
    assert_eq!(cluster.open_tickets(), [first, other]);
    cluster.answer_oldest();
    assert_eq!(cluster.open_tickets(), [other, soon]);
    (0..2).for_each(|_| cluster.answer_oldest());
    assert_eq!(cluster.open_tickets(), [late]);
}

#[test]
fn a_more_urgent_run_takes_the_permit_of_one_that_still_waits_for_a_slot() {
    let mut cluster = cluster(CHARGE, 1);
    let [_, busy] = ["a", "b"].map(|who| cluster.charge(who, "default", "1h"));
    let [_, urgent] = ["3h", "2h"].map(|deadline| cluster.charge("x", "default", deadline));
    cluster.answer_oldest();
    assert_eq!(cluster.open_tickets(), [busy, urgent]);
}

#[test]
fn an_item_whose_key_is_taken_does_not_hold_up_the_next() {
    let mut cluster =
        cluster("{name: each, tasks: [{id: a, for_each: '[1, 1, 1, 2]', limit: {key: item, at_most: 1}}]}", 1);
    cluster.create(0, "each", Json::null(), None);
    cluster.quiesce();
    let keys: Vec<_> = cluster.world().open.iter().map(|(_, call)| call.idempotency_key()).collect();
    assert!(keys.len() == 2 && keys[0].ends_with(".0.0") && keys[1].ends_with(".3.0"), "{keys:?}");
}
