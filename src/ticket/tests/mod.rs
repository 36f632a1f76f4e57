//! One ticket in virtual time. After every transition it is read back from its journal and compared.

mod attempts;
mod claims;
mod clock;
mod combinations;
mod control;
mod fields;
mod migration;
mod processes;
mod random;
mod rework;
mod settling;
mod waits;
mod withdrawal;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::calendar::{Calendar, Calendars};
use crate::value::{Json, Name, ReplicaId, Span, TicketIds, Time};
use crate::workflow::{Definition, Evaluator, Format, Paths, TaskIndex, Version, arbitrary};

const START: Time = Time::from_micros(1_800_000_000_000_000);

struct Case {
    ticket: Ticket,
    world: World,
    /// Since the last snapshot.
    journal: Vec<String>,
    blobs: BTreeMap<u32, Json>,
    row: (String, Json, Option<Time>),
    work: BTreeMap<WorkKey, Work>,
    history: Vec<HistoryEntry>,
    sent: Vec<Dispatch>,
    open: Vec<Dispatch>,
}

struct World {
    now: Time,
    connected_at: Time,
    quota: Quota,
    calendars: Calendars,
    evaluator: Evaluator,
    ids: TicketIds,
    rng: fastrand::Rng,
}

/// Declared durations, and no queues.
struct Declared;

fn time_after(version: &Version, task: TaskIndex) -> Span {
    Paths::new(&version.workflow, |task| version.workflow[task].planned_duration()).after(task)
}

impl Planner for Declared {
    fn latest_end(&mut self, version: &Arc<Version>, task: TaskIndex, due: Time, _: &Calendar, _: Time) -> Time {
        due - time_after(version, task)
    }

    fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        let left = progress.frontier.iter().map(|frontier| time_after(progress.version, frontier.step.task));
        let finish_at = now + left.max().unwrap_or_default();
        Forecast {
            finish_at,
            at_risk: progress.deadline.is_some_and(|deadline| finish_at > deadline),
            ..Forecast::default()
        }
    }

    fn observe(&mut self, _: &Arc<Version>, _: TaskIndex, _: &TaskState) {}
}

impl World {
    fn with<R>(&mut self, transition: impl FnOnce(&mut Context) -> R) -> R {
        let Self { now, connected_at, quota, calendars, evaluator, ids, rng } = self;
        let (quota, full_pools) = (*quota, &Default::default());
        let (now, connected_at, replica) = (*now, *connected_at, ReplicaId(1));
        transition(&mut Context {
            now,
            replica,
            connected_at,
            quota,
            full_pools,
            calendars,
            planner: &mut Declared,
            evaluator,
            ids,
            rng,
        })
    }
}

fn version(number: u32, yaml: &str) -> Arc<Version> {
    let definition = Definition::parse(format!("{{name: test, {yaml}}}").as_bytes(), Format::Yaml).unwrap();
    crate::workflow::Workflow::compile(&definition).unwrap();
    arbitrary::version(&definition, number as i32, number).unwrap()
}

fn json(text: &str) -> Json {
    text.parse().unwrap()
}

fn span(text: &str) -> Span {
    text.parse().unwrap()
}

fn rejected() -> Reply {
    Reply::Rejected { status: Some(400), message: "no".into() }
}

fn broke() -> Reply {
    Reply::Failed { status: Some(500), message: "broke".into() }
}

impl Case {
    /// `yaml` is the inside of a definition's braces, less the name.
    fn new(yaml: &str, data: &str) -> Self {
        Self::on(version(1, yaml), json(data))
    }

    fn on(version: Arc<Version>, data: Json) -> Self {
        Self::requested(version, &NewTicket { data: Some(data), ..NewTicket::default() }, Calendars::default(), START)
    }

    fn requested(version: Arc<Version>, request: &NewTicket, calendars: Calendars, now: Time) -> Self {
        let (ids, rng) = (TicketIds::new(ReplicaId(1)), fastrand::Rng::with_seed(1));
        let mut world = World {
            now,
            calendars,
            connected_at: Time::MIN,
            quota: Quota::FULL,
            evaluator: Evaluator::default(),
            ids,
            rng,
        };
        let id = world.ids.issue(now);
        let admitted = request.admit(version).unwrap().choose_sla(id, &mut world.evaluator, now).unwrap();
        let ticket = world.with(|cx| Ticket::create(id, admitted, &Caller::default(), None, cx));
        let (row, work) = ((String::new(), Json::null(), None), BTreeMap::new());
        let mut case = Self {
            ticket,
            world,
            journal: vec![],
            blobs: BTreeMap::new(),
            row,
            work,
            history: vec![],
            sent: vec![],
            open: vec![],
        };
        case.commit();
        case
    }

    fn apply<R>(&mut self, transition: impl FnOnce(&mut Ticket, &mut Context) -> R) -> R {
        let result = self.world.with(|cx| transition(&mut self.ticket, cx));
        self.commit();
        result
    }

    fn commit(&mut self) {
        self.ticket.report_work_changes(|_, _| {});
        let Some(delta) = self.ticket.seal() else { return };
        if delta.is_snapshot {
            self.journal.clear();
        }
        delta.old_blobs.iter().for_each(|blob| assert!(self.blobs.remove(blob).is_some()));
        self.blobs.extend(delta.new_blobs.clone());
        self.journal.push(serde_json::to_string(&self.ticket.journal_entry(&delta)).unwrap());
        if delta.row_changed {
            let data = if delta.data_changed { self.ticket.data() } else { &self.row.1 };
            self.row = (serde_json::to_string(&self.ticket.header()).unwrap(), data.clone(), self.ticket.wake_at());
        }
        delta.old_work().for_each(|place| assert!(self.work.remove(&place).is_some()));
        self.ticket.new_work(&delta).for_each(|(place, work)| assert!(self.work.insert(place, work.clone()).is_none()));
        self.history.extend(delta.history);
        self.sent.extend(delta.dispatches.clone());
        self.open.extend(delta.dispatches);
        self.assert_stored_whole();
    }

    fn assert_stored_whole(&self) {
        let (header, data, wake_at) = self.row.clone();
        let journal = self.journal.iter().map(|entry| serde_json::from_str(entry).unwrap()).collect();
        let read =
            self.ticket.assert_reads_back(serde_json::from_str(&header).unwrap(), data, wake_at, journal, &self.work);
        assert!(self.blobs.keys().all(|&blob| read.has_blob(blob)), "a blob is left behind");
    }

    fn queued(&self) -> Vec<Work> {
        self.work.values().filter(|work| matches!(work.state, WorkState::Queued(_))).cloned().collect()
    }

    fn send(&mut self, work: &Work) {
        self.send_to("e", None, work);
    }

    fn send_to(&mut self, taker: &str, claim: Option<ClaimTerms>, work: &Work) {
        let (ticket, version, step) = (self.ticket.id(), work.version, work.step);
        let assignment = Assignment {
            ticket,
            version,
            step,
            pool: work.pool.clone(),
            engine: taker.into(),
            claim,
            budget_ms: None,
            choice: Choice::OnlyFree,
        };
        self.apply(|ticket, cx| ticket.start_attempt(&assignment, cx));
    }

    fn permits(&self) -> Vec<PermitWork> {
        let states = self.work.values().map(|work| work.state.clone());
        states.filter_map(|state| if let WorkState::Permit(permit) = state { Some(permit) } else { None }).collect()
    }

    fn order_permit(&mut self, serial: u32, is_grant: bool) {
        let order = PermitOrder { ticket: self.ticket.id(), serial, is_grant };
        assert!(self.apply(|ticket, cx| ticket.follow_permit_order(&order, cx)));
    }

    /// Grants every permit, and sends all that is then queued.
    fn send_all(&mut self) {
        loop {
            match (self.permits().into_iter().find(|permit| permit.stage == PermitStage::Waiting), self.queued().pop())
            {
                (Some(permit), _) => self.order_permit(permit.serial, true),
                (None, Some(work)) => self.send(&work),
                (None, None) => return,
            }
        }
    }

    /// Answers the oldest open call of a task, after sending all that is queued.
    fn answer(&mut self, task: &str, reply: Reply) {
        self.send_all();
        let position = self.open.iter().position(|call| *call.job.task == *task);
        self.answer_call(position.unwrap_or_else(|| panic!("no call of {task} is open")), &reply);
    }

    fn answer_call(&mut self, position: usize, reply: &Reply) {
        let serial = self.open.remove(position).job.attempt_id.serial;
        self.apply(|ticket, cx| ticket.handle_reply(serial, reply, cx));
    }

    /// `call` counts all that were sent.
    fn call_back(&mut self, call: usize, callback: Callback) -> Result<(), Refusal> {
        let serial = self.sent[call].job.attempt_id.serial;
        self.apply(|ticket, cx| ticket.handle_callback(serial, &callback, cx))
    }

    fn succeed(&mut self, tasks: &str) {
        for task in tasks.split_whitespace() {
            self.answer(task, Reply::Succeeded(Json::of(&task)));
        }
    }

    /// Lets every call succeed, and time pass, until nothing more happens.
    fn run_out(&mut self) {
        loop {
            self.send_all();
            match (self.open.first(), self.ticket.wake_at()) {
                (Some(call), _) => self.succeed(&call.job.task.clone()),
                (None, Some(at)) => self.wait(at - self.world.now),
                (None, None) => return,
            }
        }
    }

    fn wait(&mut self, span: Span) {
        let end = self.world.now + span;
        while let Some(at) = self.ticket.wake_at().filter(|&at| at <= end) {
            self.world.now = self.world.now.max(at);
            self.apply(Ticket::wake);
        }
        self.world.now = end;
    }

    fn act(&mut self, action: Action) -> Result<(), Refusal> {
        self.apply(|ticket, cx| ticket.act(&action, &"tester".into(), cx))
    }

    fn signal(&mut self, name: &str, body: &str, key: Option<&str>) -> Result<(), Refusal> {
        self.act(Action::Signal {
            name: name.into(),
            body: json(body),
            task: None,
            idempotency_key: key.map(String::from),
        })
    }

    fn patch(&mut self, patch: &str) -> Result<(), Refusal> {
        self.act(Action::Patch(serde_json::from_str(patch).unwrap()))
    }

    fn view(&self) -> TicketView {
        self.ticket.view(&LiveStatus {
            now: self.world.now,
            calendars: self.world.calendars.clone(),
            ..LiveStatus::default()
        })
    }

    fn task(&self, id: &str) -> TaskView {
        self.view().tasks[id].clone()
    }

    /// The tasks of all calls, in order.
    fn calls(&self) -> String {
        self.sent.iter().map(|call| &*call.job.task).collect::<Vec<_>>().join(" ")
    }

    fn calls_of(&self, task: &str) -> Vec<&Dispatch> {
        self.sent.iter().filter(|call| *call.job.task == *task).collect()
    }

    fn inputs(&self, task: &str) -> Vec<String> {
        self.calls_of(task).iter().map(|call| Json::of(&call.job.input).text().to_owned()).collect()
    }

    fn count(&self, kind: HistoryKind) -> usize {
        self.history.iter().filter(|entry| entry.kind == kind).count()
    }

    fn error_code(&self) -> Option<FailureCode> {
        self.ticket.header().error.as_ref().map(|error| error.code)
    }

    fn outcome(&self) -> Vec<Name> {
        self.view().summary.outcome
    }
}
