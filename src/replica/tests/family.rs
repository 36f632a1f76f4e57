//! Parents and children, whose messages pass through the store.

use super::cluster::{Cluster, ROOMY};
use crate::round::Command;
use crate::ticket::{Action, FailureCode, LiveStatus, Reply, Status, TaskView};
use crate::value::{Json, Span, TicketId};
use crate::workflow::{Definition, Format};

const CHILD: &str = "{name: child, data_schema: {required: [n]},
    tasks: [{id: reserve, undo: {task: release}}, {id: ship, after: [reserve]}]}";
const PLAIN: &str = "{name: plain, when_late: fail, tasks: [{id: work}]}";
const CALL: &str = "[{id: sub, call: {workflow: child}, input: {n: '1'}}]";

struct Family {
    cluster: Cluster,
    parent: TicketId,
}

impl Family {
    fn new(parent_tasks: &str) -> Self {
        let parent = format!("{{name: parent, tasks: {parent_tasks}}}");
        let definitions = [CHILD, PLAIN, &parent].map(|yaml| Definition::parse(yaml.as_bytes(), Format::Yaml).unwrap());
        let mut cluster = Cluster::new(&definitions, 1, ROOMY);
        cluster.create(0, "parent", Json::null(), None);
        cluster.quiesce();
        Self { parent: cluster.tickets_of("parent")[0], cluster }
    }

    /// Answers every call until none is open. Those of `failing` are rejected.
    fn run(&mut self, failing: &str) {
        loop {
            let Some((_, call)) = self.cluster.world().open.pop() else { return };
            let reply = match *call.job.task == *failing {
                true => Reply::Rejected { status: None, message: "no".into() },
                false => Reply::Succeeded(Json::of(&call.job.input)),
            };
            self.cluster.submit(0, Command::Reply(call.job.attempt_id, reply));
            self.cluster.quiesce();
        }
    }

    fn act(&mut self, action: Action) {
        self.act_on(self.parent, action);
    }

    fn act_on_child(&mut self, action: Action) {
        self.act_on(self.cluster.tickets_of("child")[0], action);
    }

    fn act_on(&mut self, ticket: TicketId, action: Action) {
        self.cluster.act(0, ticket, action);
        self.cluster.quiesce();
    }

    fn calls(&self) -> String {
        self.cluster.world().sent.iter().map(|call| &*call.job.task).collect::<Vec<_>>().join(" ")
    }

    fn statuses(&self) -> Vec<Status> {
        self.cluster.world().store.tickets.values().map(|row| row.header.status).collect()
    }

    fn task(&self, id: &str) -> TaskView {
        self.cluster.world().store.ticket(self.parent).view(&LiveStatus::default()).tasks[id].clone()
    }
}

#[test]
fn each_item_gets_a_child_and_the_outputs_come_back_in_order() {
    let mut family = Family::new("[{id: sub, for_each: '[7, 8, 9]', call: {workflow: child}, input: {n: item}}]");
    family.run("");
    let outputs: Vec<serde_json::Value> = serde_json::from_str(family.task("sub").output.unwrap().text()).unwrap();
    let numbers: Vec<_> = outputs.iter().map(|output| &output["outputs"]["reserve"]["data"]["n"]).collect();
    assert_eq!(numbers, [7, 8, 9]);
    assert_eq!(family.statuses(), [Status::Completed; 4]);
}

#[test]
fn retry_resumes_the_failed_child_and_starts_no_other() {
    let mut family = Family::new(CALL);
    family.run("ship");
    assert_eq!(family.statuses(), [Status::Failed; 2]);
    family.act(Action::Retry);
    family.run("");
    assert_eq!((family.calls().as_str(), family.statuses()), ("reserve ship ship", vec![Status::Completed; 2]));
}

#[test]
fn undo_reaches_a_finished_child_before_the_tasks_own() {
    let mut family = Family::new(
        "[{id: sub, call: {workflow: child}, input: {n: '1'}, undo: {task: refund}}, {id: last, after: [sub]}]",
    );
    family.run("last");
    family.act(Action::Undo);
    family.run("release");
    assert_eq!(family.task("sub").error.unwrap().code, FailureCode::CompensationFailed);
    family.act(Action::Undo);
    family.run("");
    assert_eq!(family.calls(), "reserve ship last release release refund");
}

#[test]
fn a_cancelled_parent_waits_for_its_child_to_be_undone() {
    let mut family = Family::new(CALL);
    family.act(Action::Cancel);
    assert_eq!(family.statuses(), [Status::Undoing; 2]);
    family.run("");
    assert_eq!((family.calls().as_str(), family.statuses()), ("reserve release", vec![Status::Cancelled; 2]));
}

#[test]
fn a_child_that_cannot_start_fails_the_task_with_the_cause() {
    for (call, cause) in [("{workflow: child}", "data_schema"), ("{workflow: nobody}", "no workflow")] {
        let family = Family::new(&format!("[{{id: sub, call: {call}}}]"));
        assert!(family.task("sub").error.unwrap().message.contains(cause));
        assert_eq!(family.statuses(), [Status::Failed]);
    }
}

#[test]
fn the_failed_child_of_a_cancelled_parent_is_beyond_retry() {
    let mut family = Family::new(CALL);
    family.run("reserve");
    family.act(Action::Cancel);
    family.act_on_child(Action::Retry);
    assert_eq!((family.calls().as_str(), family.statuses()), ("reserve", vec![Status::Cancelled, Status::Failed]));
}

#[test]
fn a_parent_is_not_compensated_while_its_child_has_an_attempt_open() {
    let mut family = Family::new("[{id: a, undo: {task: un-a}}, {id: sub, after: [a], call: {workflow: plain}}]");
    let (_, call) = family.cluster.world().open.remove(0);
    family.cluster.submit(0, Command::Reply(call.job.attempt_id, Reply::Succeeded(Json::null())));
    family.cluster.quiesce();
    family.act(Action::Cancel);
    assert_eq!(family.calls(), "a work");
    family.run("");
    assert_eq!(family.calls(), "a work un-a");
}

#[test]
fn a_parent_lifts_only_the_pause_that_it_ordered() {
    let mut family = Family::new(CALL);
    family.act_on_child(Action::Pause { stop_clock: true });
    family.act(Action::Pause { stop_clock: false });
    family.act(Action::Resume);
    assert_eq!(family.statuses(), [Status::Running, Status::Paused]);
}

#[test]
fn a_new_deadline_or_none_reaches_a_child_that_missed_the_old_one() {
    for patch in [r#"{"deadline":"1h"}"#, r#"{"deadline":null}"#] {
        let mut family = Family::new("[{id: sub, call: {workflow: plain}}]");
        family.act(Action::Patch(serde_json::from_str(r#"{"deadline":"1s"}"#).unwrap()));
        family.cluster.wait(Span::from_secs(2));
        family.cluster.quiesce();
        assert_eq!(family.statuses(), [Status::Failed; 2]);
        family.act(Action::Patch(serde_json::from_str(patch).unwrap()));
        family.act(Action::Retry);
        family.run("");
        assert_eq!(family.statuses(), [Status::Completed; 2], "{patch}");
    }
}

#[test]
fn a_parent_goes_on_when_the_last_of_its_failed_children_is_retried() {
    let mut family = Family::new("[{id: sub, for_each: '[1, 2]', call: {workflow: child}, input: {n: item}}]");
    family.run("ship");
    let children = family.cluster.tickets_of("child");
    family.act_on(children[0], Action::Retry);
    family.run("");
    assert_eq!(family.statuses(), [Status::Failed, Status::Completed, Status::Failed]);
    family.act_on(children[1], Action::Retry);
    assert_eq!(family.statuses(), [Status::Running, Status::Completed, Status::Running]);
    family.run("");
    assert_eq!(family.statuses(), [Status::Completed; 3]);
}

#[test]
fn a_parent_goes_on_when_its_childs_compensation_is_resumed() {
    let mut family = Family::new(CALL);
    family.act(Action::Cancel);
    family.run("release");
    assert_eq!(family.statuses(), [Status::Failed; 2]);
    family.act_on_child(Action::Undo);
    family.run("");
    assert_eq!(family.statuses(), [Status::Cancelled; 2]);
}

#[test]
fn a_withdrawn_call_cancels_its_child_and_a_finished_child_of_an_earlier_pass_is_undone_with_its_parent() {
    let mut family = Family::new(
        "[{id: sub, call: {workflow: child}, input: {n: '1'}, until: [stop]}, {id: stop, signal: {name: stop}}]",
    );
    family.run("");
    family.act(Action::Rewind { task: "sub".into() });
    family.act(Action::Signal { name: "stop".into(), body: Json::null(), task: None, idempotency_key: None });
    family.run("");
    assert_eq!(family.statuses(), [Status::Completed, Status::Completed, Status::Cancelled]);
    family.act(Action::Undo);
    family.run("");
    assert_eq!(family.calls(), "reserve ship reserve release release");
}

#[test]
fn retrying_a_child_does_not_compensate_a_parent_whose_withdrawn_task_could_not_be_undone() {
    let mut family = Family::new(
        "[{id: pay, undo: {task: refund}}, {id: ship, until: [pay], undo: {task: ship}},
          {id: sub, call: {workflow: child}, input: {n: '1'}}]",
    );
    // The undo goes out first, and the child fails after it.
    let rejected = Reply::Rejected { status: None, message: "no".into() };
    let succeeded = Reply::Succeeded(Json::null());
    for (task, reply) in [("pay", &succeeded), ("ship", &succeeded), ("ship", &rejected), ("reserve", &rejected)] {
        let position = family.cluster.world().open.iter().position(|(_, call)| call.job.task == task).unwrap();
        let (_, call) = family.cluster.world().open.remove(position);
        family.cluster.submit(0, Command::Reply(call.job.attempt_id, reply.clone()));
        family.cluster.quiesce();
    }
    family.act_on_child(Action::Retry);
    family.run("");
    assert_eq!(family.statuses(), [Status::Failed, Status::Completed]);
    family.act(Action::Retry);
    family.run("");
    assert_eq!(family.statuses(), [Status::Completed; 2]);
    assert!(!family.calls().contains("refund"));
}
