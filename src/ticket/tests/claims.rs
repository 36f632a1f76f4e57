use super::*;

const MANUAL: &str = "tasks: [{id: a, manual: true}]";

impl Case {
    fn claim(&mut self, worker: &str, lease: Option<&str>) {
        let work = self.queued().pop().expect("nothing is queued");
        self.send_to(worker, Some(ClaimTerms { id: ClaimId(0), lease: lease.map(span) }), &work);
    }

    fn assign(&mut self, task: &str, assignee: Option<&str>) -> Result<(), Refusal> {
        self.act(Action::Assign { task: task.into(), assignee: assignee.map(Name::from) })
    }

    fn slots_held(&self) -> usize {
        self.work.values().filter(|work| matches!(work.state, WorkState::Open(_))).count()
    }

    /// For whom the queued task is reserved.
    fn reserved_for(&self) -> Option<Name> {
        self.queued()[0].state.queued().unwrap().assignee.clone()
    }
}

#[test]
fn a_lease_takes_the_place_of_the_timeout_and_a_heartbeat_renews_it() {
    let mut case = Case::new("tasks: [{id: a, timeout: 1h}]", "{}");
    case.claim("w", Some("10s"));
    for _ in 0..3 {
        case.wait(span("9s"));
        assert_eq!(case.call_back(0, Callback::Heartbeat), Ok(()));
    }
    case.wait(span("12s"));
    assert_eq!(case.call_back(0, Callback::Complete(json("1"))), Err(Refusal::AttemptReplaced));
    case.claim("w", None);
    assert_eq!((case.sent[1].job.attempt, case.sent[1].timeout), (2, Some(span("1h"))));
}

#[test]
fn a_person_has_no_timeout_unless_the_task_states_one() {
    for (tasks, still_held) in [(MANUAL, 1), ("tasks: [{id: a, manual: true, timeout: 1d}]", 0)] {
        let mut case = Case::new(tasks, "{}");
        case.claim("ada", None);
        case.wait(span("400d"));
        assert_eq!(case.slots_held(), still_held, "{tasks}");
    }
}

#[test]
fn giving_back_uses_no_attempt_however_often() {
    let mut case = Case::new("tasks: [{id: a, retry: {attempts: 1}}]", "{}");
    for call in 0..30 {
        case.claim("w", None);
        assert_eq!(case.call_back(call, Callback::Release), Ok(()));
    }
    assert_eq!(case.call_back(0, Callback::Release), Err(Refusal::AttemptReplaced));
    let key = case.sent[0].idempotency_key();
    assert!(case.sent.iter().all(|call| call.job.attempt == 1 && call.idempotency_key() == key));
}

#[test]
fn a_call_can_be_had_again_until_its_attempt_ends() {
    let mut case = Case::new("tasks: [{id: a, for_each: data.list, input: {n: item * 2}}]", r#"{"list": [4]}"#);
    case.claim("k/w", Some("1m"));
    let serial = case.sent[0].job.attempt_id.serial;
    assert!(case.ticket.prepare_call(serial));
    let shown = |call: &Dispatch| (Json::of(&call.job), call.idempotency_key(), call.engine.clone(), call.timeout);
    assert_eq!(shown(&case.ticket.claimed_call(serial).unwrap()), shown(&case.sent[0]));
    case.call_back(0, Callback::Complete(Json::null())).unwrap();
    assert!(case.ticket.claimed_call(serial).is_none());
}

#[test]
fn only_the_very_attempt_that_was_not_delivered_is_taken_back() {
    let mut case = Case::new(MANUAL, "{}");
    case.claim("ada", None);
    let (serial, claimed_at) = (case.sent[0].job.attempt_id.serial, case.sent[0].started_at);
    case.apply(|ticket, cx| ticket.take_back(serial, claimed_at - span("1s"), cx));
    assert_eq!(case.slots_held(), 1);
    case.apply(|ticket, cx| ticket.take_back(serial, claimed_at, cx));
    assert_eq!((case.slots_held(), case.queued().len()), (0, 1));
}

#[test]
fn an_assignee_is_a_name_or_null_and_can_be_whoever_did_an_earlier_task() {
    let tasks =
        "tasks: [{id: a, manual: true, assignee: data.who}, {id: b, after: [a], manual: true, assignee: workers.a}]";
    assert_eq!(Case::new(tasks, r#"{"who": "bob"}"#).reserved_for(), Some("bob".into()));
    for unfit in ["7", r#""""#, r#""a/b""#] {
        assert_eq!(Case::new(tasks, &format!(r#"{{"who": {unfit}}}"#)).ticket.status(), Status::Failed, "{unfit}");
    }
    let mut case = Case::new(tasks, r#"{"who": null}"#);
    assert_eq!(case.reserved_for(), None);
    case.claim("ada/phone", None);
    case.call_back(0, Callback::Complete(Json::null())).unwrap();
    assert_eq!(case.reserved_for(), Some("ada".into()));
}

#[test]
fn a_persons_slot_is_free_as_soon_as_the_task_is_called_off_but_a_programs_once_it_has_heard() {
    for action in [Action::Cancel, Action::Release { task: "a".into() }] {
        let mut person = Case::new(MANUAL, "{}");
        person.claim("ada", None);
        person.act(action.clone()).unwrap();
        assert_eq!(person.slots_held(), 0);
        assert!(person.call_back(0, Callback::Complete(Json::null())).is_err());

        let hears: [fn(&mut Case); 2] =
            [|case| assert!(case.call_back(0, Callback::Heartbeat).is_err()), |case| case.wait(span("1m"))];
        for hear in hears {
            let mut program = Case::new("tasks: [{id: a}]", "{}");
            program.claim("w", Some("1m"));
            program.act(action.clone()).unwrap();
            assert_eq!(program.slots_held(), 1);
            hear(&mut program);
            assert_eq!(program.slots_held(), 0);
        }
    }
}

#[test]
fn assigning_takes_a_task_from_anyone_else() {
    let mut case = Case::new(MANUAL, "{}");
    case.claim("ada/phone", None);
    for assignee in [Some("ada"), None] {
        case.assign("a", assignee).unwrap();
        assert_eq!(case.slots_held(), 1);
    }
    (0..2).for_each(|_| case.assign("a", Some("bob")).unwrap());
    assert_eq!((case.slots_held(), case.reserved_for()), (0, Some("bob".into())));
    assert_eq!((case.count(HistoryKind::Assigned), case.count(HistoryKind::Released)), (3, 1));
    assert_eq!(case.call_back(0, Callback::Complete(Json::null())), Err(Refusal::AttemptReplaced));
}

#[test]
fn a_failed_task_is_retried_by_whom_it_was_assigned_to() {
    let mut case = Case::new("tasks: [{id: a, manual: true, assignee: data.missing}]", "{}");
    assert_eq!(case.ticket.status(), Status::Failed);
    case.assign("a", Some("bob")).unwrap();
    case.act(Action::Retry).unwrap();
    assert_eq!(case.reserved_for(), Some("bob".into()));
}

#[test]
fn only_a_current_task_of_an_engine_or_a_worker_can_be_assigned_or_released() {
    let mut case = Case::new("tasks: [{id: a, manual: true}, {id: b, after: [a]}, {id: nap, sleep: 1h}]", "{}");
    assert!(matches!(case.assign("a", Some("no one")), Err(Refusal::Invalid { .. })));
    assert!(matches!(case.assign("c", None), Err(Refusal::UnknownTask(_))));
    for task in ["b", "nap"] {
        assert!(matches!(case.assign(task, None), Err(Refusal::WrongTaskStatus { .. })));
        assert!(matches!(case.act(Action::Release { task: task.into() }), Err(Refusal::WrongTaskStatus { .. })));
    }
    case.act(Action::Cancel).unwrap();
    assert!(case.assign("a", None).is_err());
}
