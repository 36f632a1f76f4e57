//! Parents and children. A transition changes one ticket, so they write each other letters.
//!
//! A letter is stored with its sender's change and goes with its recipient's. Letters of one sender
//! arrive in order but may arrive twice, so orders are numbered and reports name the last order heard.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::history::HistoryKind;
use super::state::{Parent, Part, Payload, Phase, Run, RunId, RunState};
use super::{Action, Caller, Context, Failure, FailureCode, NewTicket, Patch, Status, Step, Ticket, Trace};
use crate::value::{Json, Name, TicketId, Time, When, limits};
use crate::workflow::TaskIndex;

#[derive(Clone, Debug)]
pub struct Message {
    pub recipient: TicketId,
    pub body: MessageBody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageBody {
    /// Creates the recipient.
    Start(Box<Start>),
    Order {
        parent: TicketId,
        serial: u32,
        order: Order,
    },
    Report(Report),
    /// A child that had failed is under way again.
    Resumed {
        child: TicketId,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub parent: Parent,
    workflow: Name,
    data: Json,
    deadline: Option<Time>,
    trace: Trace,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trace_state: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Pause { stop_clock: bool },
    Resume,
    Cancel,
    Retry,
    Undo,
    Deadline(Option<Time>),
}

/// A child has finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    child: TicketId,
    heard: u32,
    result: Result<Json, Failure>,
    /// Whether it has done something that is not compensated.
    owes: bool,
}

impl Start {
    pub fn request(&self) -> (NewTicket, Caller) {
        let request = NewTicket {
            workflow: self.workflow.clone(),
            data: Some(self.data.clone()),
            deadline: self.deadline.map(When::At),
            ..NewTicket::default()
        };
        (
            request,
            Caller {
                actor: self.parent.ticket.to_string().into(),
                trace: Some(self.trace),
                trace_state: self.trace_state.clone(),
            },
        )
    }
}

impl Message {
    /// What to tell the sender when the recipient does not exist and cannot be made.
    pub fn bounce(&self, cause: &str) -> Option<Self> {
        let (recipient, heard) = match self.body {
            MessageBody::Start(ref start) => (start.parent.ticket, start.parent.heard),
            MessageBody::Order { parent, serial, order: Order::Retry | Order::Undo } => (parent, serial),
            MessageBody::Order { .. } | MessageBody::Report(_) | MessageBody::Resumed { .. } => return None,
        };
        let result = Err(Failure::new(FailureCode::ChildLost, cause));
        Some(Self { recipient, body: MessageBody::Report(Report { child: self.recipient, heard, result, owes: false }) })
    }

    pub fn bytes(&self) -> usize {
        match &self.body {
            MessageBody::Start(start) => start.data.bytes(),
            MessageBody::Report(Report { result: Ok(output), .. }) => output.bytes(),
            MessageBody::Order { .. } | MessageBody::Report(_) | MessageBody::Resumed { .. } => 0,
        }
    }
}

impl Ticket {
    fn write(&mut self, recipient: TicketId, body: MessageBody) {
        const ENVELOPE_BYTES: usize = 200;
        self.draft.bytes += ENVELOPE_BYTES + self.draft.messages.push_mut(Message { recipient, body }).bytes();
    }

    /// Starts a child for a run, unless that is interrupted.
    pub(super) fn call(&mut self, id: RunId, workflow: &Name, cx: &mut Context) {
        let Ok(pinned) = self.pin(id, cx) else { return };
        self.mark_started(id.task(), cx.now);
        match pinned.and_then(|()| self.child_start(id, workflow)) {
            Ok(start) => {
                let child = cx.ids.issue(cx.now);
                self.edit_run(id, |run| (run.state, run.child) = (RunState::Child, Some(child)));
                self.record_run(HistoryKind::ChildStarted, id, cx.now);
                self.write(child, MessageBody::Start(start.into()));
            }
            Err(failure) => self.fail_run(id, failure, cx),
        }
    }

    fn child_start(&mut self, id: RunId, workflow: &Name) -> Result<Start, Failure> {
        let past_limit = |message: String| Failure::new(FailureCode::LimitExceeded, message);
        let (root, depth) = self.header.parent.map_or((self.id, 1), |parent| (parent.root, parent.depth + 1));
        if depth > limits::CHILD_DEPTH {
            return Err(past_limit(format!("children nest deeper than the limit of {}", limits::CHILD_DEPTH)));
        }
        let data = Json::of(&self.input(id));
        data.check(limits::PAYLOAD_BYTES).map_err(|cause| past_limit(format!("the child's data {cause}")))?;
        Ok(Start {
            parent: Parent { ticket: self.id, root, depth, heard: self.serial, paused_it: false },
            workflow: workflow.clone(),
            data,
            deadline: self.tasks.get(&id.task()).and_then(|state| state.deadline),
            trace: Trace::of_ticket(self.id, self.header.trace),
            trace_state: self.header.trace_state.clone(),
        })
    }

    /// A child cannot be refused as a new ticket can. So while a pool that it needs is full, it starts no task.
    pub(super) fn wait_for_room(&mut self, cx: &Context) {
        let may_start = matches!(self.header.status, Status::Running | Status::Paused);
        let pool = self.version.workflow.pool_among(cx.full_pools).filter(|_| may_start).cloned();
        if pool != self.header.held_for {
            self.edit_head().held_for = pool;
        }
    }

    fn order(&mut self, child: TicketId, order: Order) -> u32 {
        let serial = self.next_serial();
        self.write(child, MessageBody::Order { parent: self.id, serial, order });
        serial
    }

    pub(super) fn order_children(&mut self, order: Order) {
        for child in self.index.children.clone().into_keys() {
            self.order(child, order);
        }
    }

    /// Plans a task's deadline anew, and tells these runs' children, unless it neither had nor has one.
    pub(super) fn hand_down_deadline(&mut self, task: TaskIndex, runs: &[RunId], cx: &mut Context) {
        let deadline = |ticket: &Self| ticket.tasks.get(&task).and_then(|state| state.deadline);
        let before = deadline(self);
        self.plan_deadline(task, cx);
        let after = deadline(self);
        for id in runs.iter().filter(|_| before.or(after).is_some()) {
            if let Some(child) = self.runs.get(id).and_then(|run| run.child) {
                self.order(child, Order::Deadline(after));
            }
        }
    }

    /// If the run has a child, gives it an order and waits for its next report.
    pub(super) fn ask_child(&mut self, id: RunId, order: Order) {
        if let Some(child) = self.runs.get(&id).and_then(|run| run.child) {
            let serial = self.order(child, order);
            self.edit_run(id, |run| (run.state, run.serial) = (RunState::Child, serial));
        }
    }

    /// Whether the blobs that the message needs are in memory. If not, they are noted as required.
    pub fn prepare_to_receive(&mut self, message: &MessageBody) -> bool {
        let reports_again = matches!(message, MessageBody::Order { order: Order::Retry | Order::Undo, .. });
        !reports_again || self.header.status != Status::Completed || self.require_result()
    }

    /// The same for the report that a child sends when it has completed.
    pub(super) fn require_result(&mut self) -> bool {
        self.header.parent.is_none() || self.result_bytes() > limits::COLLECTED_BYTES || self.require_outputs()
    }

    fn succeeded_tasks(&self) -> impl Iterator<Item = TaskIndex> {
        self.tasks.iter().filter(|(_, state)| state.phase == Phase::Succeeded).map(|(task, _)| *task)
    }

    fn result_bytes(&self) -> usize {
        let outputs =
            self.succeeded_tasks().filter_map(|task| self.payloads.slots().get(&Payload::Of(task, Part::Output)));
        outputs.map(|output| output.bytes()).sum()
    }

    pub fn receive(&mut self, message: &MessageBody, cx: &mut Context) {
        match message {
            MessageBody::Start(_) => {}
            MessageBody::Order { serial, order, .. } => self.obey(*serial, *order, cx),
            MessageBody::Report(report) => self.take_report(report, cx),
            MessageBody::Resumed { child } => self.follow_child(*child, cx),
        }
        self.conclude(cx);
    }

    fn obey(&mut self, serial: u32, order: Order, cx: &mut Context) {
        let Some(parent) = self.header.parent.filter(|parent| parent.heard < serial) else { return };
        self.edit_head().parent = Some(Parent { heard: serial, ..parent });
        let finished = self.header.status.is_finished();
        let action = match order {
            Order::Undo if finished && !self.can_go_on() && !self.owes_compensation() => {
                return self.report_to_parent();
            }
            // Whoever paused the child itself decides when it goes on.
            Order::Resume if !parent.paused_it => return,
            Order::Pause { stop_clock } => Action::Pause { stop_clock },
            Order::Resume => Action::Resume,
            Order::Cancel => Action::Cancel,
            Order::Retry => Action::Retry,
            Order::Undo => Action::Undo,
            Order::Deadline(at) => Action::Patch(Patch { deadline: Some(at.map(When::At)), ..Patch::default() }),
        };
        let refused = self.act(&action, &parent.ticket.to_string().into(), cx).is_err();
        if let (Order::Pause { .. }, false, Some(parent)) = (order, refused, &mut self.header.parent) {
            parent.paused_it = true;
        }
        if refused && finished && matches!(order, Order::Retry | Order::Undo) {
            self.report_to_parent();
        }
    }

    pub(super) fn report_to_parent(&mut self) {
        if let Some(parent) = self.header.parent {
            let report =
                Report { child: self.id, heard: parent.heard, result: self.result(), owes: self.owes_compensation() };
            self.write(parent.ticket, MessageBody::Report(report));
        }
    }

    pub(super) fn report_resumption(&mut self) {
        if let Some(parent) = self.header.parent {
            self.write(parent.ticket, MessageBody::Resumed { child: self.id });
        }
    }

    /// Waits again for a child whose failure had failed this ticket, and goes on if nothing else has failed.
    fn follow_child(&mut self, child: TicketId, cx: &mut Context) {
        let undo = self.header.undo_ends_in.is_some();
        let is_obstacle = |id: RunId, run: &Run| {
            let is_handled = !undo && self.tasks.get(&id.task()).is_some_and(|state| state.passed.is_some());
            run.state == RunState::Failed && id.0.undo == undo && !is_handled && self.definition(id.0).is_some()
        };
        let obstacles = self.runs_where(is_obstacle);
        let has_child = |id: &&RunId| self.runs.get(id).is_some_and(|run| run.child == Some(child));
        let Some(&id) = obstacles.iter().find(has_child) else { return };
        self.edit_run(id, |run| (run.state, run.error) = (RunState::Child, None));
        if obstacles.len() > 1 {
            return;
        }
        let action = match self.header.error.as_ref().map(|error| error.code) {
            Some(FailureCode::CompensationFailed) => Action::Undo,
            Some(FailureCode::ChildFailed) if self.failed_tasks().all(|task| task == id.task()) => Action::Retry,
            _ => return,
        };
        self.act(&action, &child.to_string().into(), cx).ok();
    }

    fn result(&self) -> Result<Json, Failure> {
        #[derive(Serialize)]
        struct Output<'a> {
            outcome: &'a [Name],
            outputs: IndexMap<Name, &'a Json>,
        }
        if self.header.status != Status::Completed {
            let code = if self.beyond_retry().is_none() { FailureCode::ChildFailed } else { FailureCode::ChildLost };
            let cause = self.header.error.as_ref().map_or(String::new(), |error| format!(": {}", error.message));
            return Err(Failure::new(code, format!("the child {} is {}{cause}", self.id, self.header.status.as_str())));
        }
        if self.result_bytes() > limits::COLLECTED_BYTES {
            let message = format!("the outputs of the child {} are larger than the limit of 16 MiB", self.id);
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        let outputs =
            self.succeeded_tasks().filter_map(|task| Some((self.task_id(task), self.output(task)?))).collect();
        Ok(Json::of(&Output { outcome: &self.header.outcome, outputs }))
    }

    fn take_report(&mut self, report: &Report, cx: &mut Context) {
        let Some(&id) = self.index.children.get(&report.child) else { return };
        if self.runs.get(&id).is_some_and(|run| report.heard < run.serial) {
            return;
        }
        match (&report.result, id.0.undo) {
            (Ok(output), false) => self.succeed_run(id, output.clone(), cx),
            (Err(failure), undo) if !undo || report.owes => self.fail_run(id, failure.clone(), cx),
            _ => self.child_undone(id, cx),
        }
    }

    /// The task's own `undo`, if it has one, follows the child's.
    fn child_undone(&mut self, id: RunId, cx: &mut Context) {
        let forward = RunId(Step::forward(id.task()), id.1);
        match self.runs.get(&forward).is_some_and(|run| self.needs_own_undo(forward, run)) {
            true => self.edit_run(id, |run| (run.state, run.child) = (RunState::Queued, None)),
            false => self.succeed_run(id, Json::null(), cx),
        }
    }
}
