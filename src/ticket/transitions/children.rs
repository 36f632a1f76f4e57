//! Parents and children: what each does with the other's [`Message`]s.
//!
//! A parent starts a child, sends it commands, and *takes* its reports. A child *follows* commands, and reports.

use indexmap::IndexMap;
use serde::Serialize;

use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, Ticket};
use crate::value::{Json, Name, TicketId, When, limits};
use crate::workflow::TaskIndex;

impl Ticket {
    /// Starts a child for a run, unless that is interrupted.
    pub(super) fn start_child(&mut self, id: RunId, workflow: &Name, cx: &mut Context) {
        let Ok(fixed) = self.begin_run(id, cx) else { return };
        self.mark_started(id.step.task, cx.now);
        match fixed.and_then(|()| self.child_start(id, workflow)) {
            Ok(start) => {
                let child = cx.ids.issue(cx.now);
                self.edit_run(id, |run| (run.state, run.child) = (RunState::Child, Some(child)));
                self.record_run(HistoryKind::ChildStarted, id, cx.now);
                self.send(child, MessageBody::Start(start.into()));
            }
            Err(failure) => self.fail_run(id, failure, cx),
        }
    }

    fn child_start(&mut self, id: RunId, workflow: &Name) -> Result<Start, Failure> {
        let past_limit = |message: String| Failure::new(FailureCode::LimitExceeded, message);
        let (root, depth) = self.header().parent.map_or((self.id(), 1), |parent| (parent.root, parent.depth + 1));
        if depth > limits::CHILD_DEPTH {
            return Err(past_limit(format!("children nest deeper than the limit of {}", limits::CHILD_DEPTH)));
        }
        let data = Json::of(&self.input(id));
        data.check(limits::PAYLOAD_BYTES).map_err(|cause| past_limit(format!("the child's data {cause}")))?;
        Ok(Start {
            parent: Parent { ticket: self.id(), root, depth, last_command: self.last_serial(), paused_it: false },
            workflow: workflow.clone(),
            tenant: self.header().tenant.clone(),
            data,
            deadline: self.task(id.step.task).deadline,
            value: self.header().value,
            trace: Trace::of_ticket(self.id(), self.header().trace),
            trace_state: self.header().trace_state.clone(),
        })
    }

    /// A child cannot be refused as a new ticket can. So while a pool that it needs is full, it starts no task.
    pub(super) fn hold_while_a_pool_is_full(&mut self, cx: &Context) {
        let may_start = matches!(self.status(), Status::Running | Status::Paused);
        let pool = self.version().workflow.pool_among(cx.full_pools).filter(|_| may_start).cloned();
        if pool != self.header().held_for {
            self.edit_header().held_for = pool;
        }
    }

    pub(super) fn send_command(&mut self, child: TicketId, command: ChildCommand) -> u32 {
        let serial = self.next_serial();
        self.send(child, MessageBody::Command { parent: self.id(), serial, command });
        serial
    }

    pub(super) fn command_children(&mut self, command: ChildCommand) {
        for child in self.index().children.clone().into_keys() {
            self.send_command(child, command);
        }
    }

    /// Plans a task's deadline anew, and tells these runs' children, unless it neither had nor has one.
    pub(super) fn pass_deadline_down(&mut self, task: TaskIndex, runs: &[RunId], cx: &mut Context) {
        let before = self.task(task).deadline;
        self.plan_deadline(task, cx);
        let after = self.task(task).deadline;
        for id in runs.iter().filter(|_| before.or(after).is_some()) {
            if let Some(child) = self.run(*id).child {
                self.send_command(child, ChildCommand::Deadline(after));
            }
        }
    }

    /// Failed children get it too, since a retry may resume them.
    pub(super) fn pass_value_down(&mut self) {
        let command = ChildCommand::Value(self.header().value);
        self.command_children(command);
        let has_failed_child = |_: RunId, run: &Run| {
            run.state == RunState::Failed && run.error.as_ref().is_some_and(|it| it.code == FailureCode::ChildFailed)
        };
        for id in self.runs_where(has_failed_child) {
            if let Some(child) = self.run(id).child {
                self.send_command(child, command);
            }
        }
    }

    /// If the run has a child, sends it a command and waits for its next report.
    pub(super) fn ask_child(&mut self, id: RunId, command: ChildCommand) {
        if let Some(child) = self.run(id).child {
            let serial = self.send_command(child, command);
            self.edit_run(id, |run| (run.state, run.serial) = (RunState::Child, serial));
        }
    }

    /// Whether the blobs that the message needs are in memory. If not, they are noted as required.
    pub fn prepare_to_receive(&mut self, message: &MessageBody) -> bool {
        let reports_again =
            matches!(message, MessageBody::Command { command: ChildCommand::Retry | ChildCommand::Undo, .. });
        !reports_again || self.status() != Status::Completed || self.require_result()
    }

    /// Whether the outputs that a completed child reports are in memory. If they are too large, it reports none.
    pub(super) fn require_result(&mut self) -> bool {
        self.header().parent.is_none() || self.result_bytes() > limits::COLLECTED_BYTES || self.require_outputs()
    }

    fn succeeded_tasks(&self) -> impl Iterator<Item = TaskIndex> {
        let current = self.tasks().iter().filter(|(_, state)| !state.is_earlier_pass);
        current.filter(|(_, state)| state.phase == Phase::Succeeded).map(|(task, _)| *task)
    }

    fn result_bytes(&self) -> usize {
        let outputs =
            self.succeeded_tasks().filter_map(|task| self.payloads().all().get(&PayloadKey::Of(task, Part::Output)));
        outputs.map(|output| output.bytes()).sum()
    }

    pub fn handle_message(&mut self, message: &MessageBody, cx: &mut Context) {
        match message {
            // The round creates a child from this, so here it is a repeat.
            MessageBody::Start(_) => {}
            MessageBody::Command { serial, command, .. } => self.follow_command(*serial, *command, cx),
            MessageBody::Report(report) => self.take_report(report, cx),
            MessageBody::Resumed { child } => self.take_resumption(*child, cx),
        }
        self.finish_transition(cx);
    }

    fn follow_command(&mut self, serial: u32, command: ChildCommand, cx: &mut Context) {
        let Some(parent) = self.header().parent.filter(|parent| parent.last_command < serial) else { return };
        self.edit_header().parent = Some(Parent { last_command: serial, ..parent });
        let finished = self.status().is_finished();
        let action = match command {
            // Nothing is left to undo.
            ChildCommand::Undo if finished && !self.can_move_forward() && !self.owes_compensation() => {
                return self.report_to_parent();
            }
            // Whoever paused the child itself decides when it goes on.
            ChildCommand::Resume if !parent.paused_it => return,
            ChildCommand::Pause { .. } if self.status() == Status::Paused && !parent.paused_it => return,
            ChildCommand::Pause { stop_clock } => Action::Pause { stop_clock },
            ChildCommand::Resume => Action::Resume,
            ChildCommand::Cancel => Action::Cancel,
            ChildCommand::Retry => Action::Retry,
            ChildCommand::Undo => Action::Undo,
            ChildCommand::Value(value) => Action::Patch(Patch { value: Some(Some(value)), ..Patch::default() }),
            ChildCommand::Deadline(at) => Action::Patch(Patch { deadline: Some(at.map(When::At)), ..Patch::default() }),
        };
        let refused = self.act(&action, &parent.ticket.to_string().into(), cx).is_err();
        if !refused && matches!(command, ChildCommand::Pause { .. }) {
            self.edit_header().parent.iter_mut().for_each(|parent| parent.paused_it = true);
        }
        if refused && finished && matches!(command, ChildCommand::Retry | ChildCommand::Undo) {
            self.report_to_parent();
        }
    }

    pub(super) fn report_to_parent(&mut self) {
        if let Some(parent) = self.header().parent {
            let report = Report {
                child: self.id(),
                last_command: parent.last_command,
                result: self.result(),
                owes: self.owes_compensation(),
            };
            self.send(parent.ticket, MessageBody::Report(report));
        }
    }

    pub(super) fn report_resumption(&mut self) {
        if let Some(parent) = self.header().parent {
            self.send(parent.ticket, MessageBody::Resumed { child: self.id() });
        }
    }

    /// Waits again for a child whose failure had failed this ticket, and goes on if nothing else has failed.
    fn take_resumption(&mut self, child: TicketId, cx: &mut Context) {
        let undo = self.header().undo_ends_in.is_some();
        let has_failed_the_ticket = |id: RunId, run: &Run| {
            let is_handled = undo || self.has_settled(id.step.task) || self.task(id.step.task).runs_left == 0;
            run.state == RunState::Failed && (id.step.undo || !is_handled) && self.definition(id.step).is_some()
        };
        let failed_runs = self.runs_where(has_failed_the_ticket);
        let has_child = |id: &&RunId| self.run(**id).child == Some(child);
        let Some(&id) = failed_runs.iter().find(has_child) else { return };
        self.edit_run(id, |run| (run.state, run.error) = (RunState::Child, None));
        if failed_runs.len() > 1 {
            return;
        }
        let action = match self.header().error.as_ref().map(|error| error.code) {
            Some(FailureCode::CompensationFailed) if undo => Action::Undo,
            Some(FailureCode::ChildFailed | FailureCode::CompensationFailed)
                if self.failed_tasks().all(|task| task == id.step.task) =>
            {
                Action::Retry
            }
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
        if self.status() != Status::Completed {
            // A child is lost to its parent if no `retry` can resume it.
            let code = if self.beyond_retry().is_none() { FailureCode::ChildFailed } else { FailureCode::ChildLost };
            let cause = self.header().error.as_ref().map_or(String::new(), |error| format!(": {}", error.message));
            return Err(Failure::new(code, format!("the child {} is {}{cause}", self.id(), self.status().as_str())));
        }
        if self.result_bytes() > limits::COLLECTED_BYTES {
            let message = format!("the outputs of the child {} are larger than the limit of 16 MiB", self.id());
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        let outputs =
            self.succeeded_tasks().filter_map(|task| Some((self.task_id(task), self.output(task)?))).collect();
        Ok(Json::of(&Output { outcome: &self.header().outcome, outputs }))
    }

    fn take_report(&mut self, report: &Report, cx: &mut Context) {
        let Some(&id) = self.index().children.get(&report.child) else { return };
        // The child wrote it before our latest command, and will report again.
        if report.last_command < self.run(id).serial {
            return;
        }
        match (&report.result, id.step.undo) {
            (Ok(output), false) => self.succeed_run(id, output.clone(), cx),
            (Err(failure), undo) if !undo || report.owes => self.fail_run(id, failure.clone(), cx),
            // An undone child ends as failed or cancelled, with nothing left to compensate.
            _ => self.child_undone(id, cx),
        }
    }

    /// The task's own `undo`, if it has one, follows the child's.
    fn child_undone(&mut self, id: RunId, cx: &mut Context) {
        let forward = RunId::new(Step::forward(id.step.task), id.item);
        match self.needs_own_undo(forward, self.run(forward)) {
            true => self.edit_run(id, |run| (run.state, run.child) = (RunState::Queued, None)),
            false => self.succeed_run(id, Json::null(), cx),
        }
    }
}
