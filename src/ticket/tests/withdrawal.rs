//! `until`.

use super::*;

const HOTELS: &str =
    "tasks: [{id: near, until: [far], undo: {task: unbook}}, {id: far, until: [near], undo: {task: unbook}}]";

impl Case {
    fn statuses(&self) -> String {
        let words = self.view().tasks.into_values().map(|task| format!("{:?}", task.status).to_lowercase());
        words.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn the_loser_of_a_race_is_undone_before_the_ticket_completes() {
    for (reply, undos) in [(Reply::Succeeded(json("7")), 1), (Reply::TimedOut, 1), (rejected(), 0)] {
        let mut case = Case::new(HOTELS, "{}");
        case.succeed("near");
        assert_eq!((case.statuses().as_str(), case.ticket.status()), ("succeeded withdrawn", Status::Running));
        case.answer("far", reply);
        case.run_out();
        assert_eq!((case.statuses().as_str(), case.ticket.status()), ("succeeded withdrawn", Status::Completed));
        assert_eq!((case.calls_of("unbook").len(), case.task("far").output), (undos, None));
        case.act(Action::Undo).unwrap();
        case.run_out();
        assert_eq!(case.calls_of("unbook").len(), undos + 1);
    }
}

#[test]
fn an_attempt_with_nothing_to_undo_keeps_only_its_slot() {
    let mut case = Case::new("tasks: [{id: a, until: [b]}, {id: b}]", "{}");
    case.answer("a", Reply::Accepted);
    case.succeed("b");
    assert_eq!((case.ticket.status(), case.work.len()), (Status::Completed, 1));
    let serial = case.calls_of("a")[0].job.attempt_id.serial;
    let beat = case.apply(|ticket, cx| ticket.handle_callback(serial, &Callback::Heartbeat, cx));
    assert_eq!((beat, case.work.len()), (Err(Refusal::AttemptReplaced), 0));
}

#[test]
fn an_undo_that_fails_fails_the_ticket_and_is_taken_up_by_retry_or_cancel() {
    for (action, status) in [(Action::Retry, Status::Completed), (Action::Cancel, Status::Cancelled)] {
        let mut case = Case::new(HOTELS, "{}");
        case.succeed("near far");
        case.answer("unbook", rejected());
        assert_eq!(case.error_code(), Some(FailureCode::CompensationFailed));
        case.act(action).unwrap();
        case.run_out();
        assert_eq!((case.ticket.status(), case.ticket.owes_compensation()), (status, status == Status::Completed));
    }
}

#[test]
fn a_task_is_withdrawn_on_being_reached_and_when_all_that_it_names_are_out_but_not_in_a_race() {
    let branch = "events: [{id: never}, {id: always, kind: end}], tasks: [
        {id: choose, emits: [{event: never, when: 'false'}, {event: always, otherwise: true}]}";
    let mut case = Case::new(
        &format!(
            "{branch}, {{id: out, awaits: [never], until: [rival]}}, {{id: watcher, sleep: 1d, until: [out]}},
            {{id: rival, sleep: 1h, until: [out]}}, {{id: first}}, {{id: later, after: [first], until: [choose]}}]"
        ),
        "{}",
    );
    case.succeed("choose");
    assert_eq!(case.statuses(), "succeeded skipped withdrawn running running waiting");
    case.succeed("first");
    assert_eq!(case.task("later").withdrawal, Some(Withdrawal { by: Some("choose".into()) }));
    assert_eq!(case.task("watcher").withdrawal, Some(Withdrawal { by: None }));
}

#[test]
fn going_back_is_not_passing_on_but_failing_into_a_handler_is() {
    let mut case = Case::new(
        "events: [{id: oops, kind: end}], tasks: [{id: nap, sleep: 1h, until: [a]},
            {id: a, emits: [{back_to: a, when: 'true', at_most: 5}, {event: oops, on_error: true}]}]",
        "{}",
    );
    case.succeed("a a");
    assert_eq!(case.statuses(), "running ready");
    case.answer("a", rejected());
    assert_eq!((case.statuses().as_str(), case.ticket.status()), ("withdrawn failed", Status::Completed));
}

#[test]
fn a_migration_that_adds_an_until_withdraws_at_once() {
    let mut case = Case::new("tasks: [{id: a}, {id: nap, sleep: 1d}]", "{}");
    case.succeed("a");
    let target = version(2, "tasks: [{id: a}, {id: nap, sleep: 1d, until: [a]}]");
    case.act(Action::Migrate(Migration::new(target, BTreeMap::new()).unwrap())).unwrap();
    assert_eq!((case.statuses().as_str(), case.ticket.status()), ("succeeded withdrawn", Status::Completed));
}
