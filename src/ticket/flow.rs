//! Moves a ticket through its graph: joins, entering tasks, and the events that leave them.

use super::budget::Interrupted;
use super::history::HistoryKind;
use super::input::TaskScope;
use super::state::{JoinCount, Part, Passage, Payload, Phase, RunId, RunState};
use super::{Context, Failure, FailureCode, Status, Step, Ticket};
use crate::value::{Json, Name, Time, limits};
use crate::workflow::{Condition, Emit, Evaluator, EventIndex, Expression, Join, Kind, Task, TaskIndex, Workflow};

impl Passage {
    pub fn fires(&self, position: u32, emit: &Emit) -> bool {
        match (self, &emit.condition) {
            (Self::Onward(_), Condition::Always) | (Self::OnError, Condition::OnError) => true,
            (Self::Onward(held), Condition::When(_)) => held.binary_search(&position).is_ok(),
            (Self::Onward(held), Condition::Otherwise) => held.is_empty(),
            _ => false,
        }
    }

    /// Each of the task's events, and whether it fired.
    pub fn events<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = (EventIndex, bool)> + 'a {
        (0..).zip(&task.emits).map(|(position, emit)| (emit.event, self.fires(position, emit)))
    }
}

impl Condition {
    fn expression(&self) -> Option<&Expression> {
        if let Self::When(expression) = self { Some(expression) } else { None }
    }
}

impl JoinCount {
    /// Before any task has settled: start events have fired, and the others are unheard.
    pub fn new(workflow: &Workflow, task: &Task) -> Self {
        let unheard = task.awaits.iter().filter(|&&event| workflow[event].emitter.is_some()).count();
        Self { unheard: unheard as u32, any_fired: unheard < task.awaits.len(), any_skipped: false }
    }

    pub fn hear(&mut self, fired: bool) {
        self.unheard = self.unheard.saturating_sub(1);
        self.any_fired |= fired;
        self.any_skipped |= !fired;
    }

    /// Whether the task runs, once every awaited event has fired or been skipped.
    pub fn verdict(self, join: Join) -> Option<bool> {
        (self.unheard == 0).then_some(match join {
            Join::All => !self.any_skipped,
            Join::Any => self.any_fired,
        })
    }
}

impl Ticket {
    pub(super) fn phase(&self, task: TaskIndex) -> Phase {
        self.tasks.get(&task).map_or(Phase::Waiting, |state| state.phase)
    }

    /// Starts a task whose join is met.
    pub(super) fn enter(&mut self, task: TaskIndex, cx: &mut Context) {
        let version = self.version.clone();
        let definition = &version.workflow[task];
        let outputs = self.outputs_read(definition.bypass_if.iter().chain(&definition.for_each));
        let Ok(entrance) = self.evaluate(outputs, cx, |ticket, evaluator| ticket.entrance(task, definition, evaluator))
        else {
            return;
        };
        let items = match entrance {
            Ok(Entrance::Run { items }) => items,
            Ok(Entrance::Again) => return self.run_again(task, cx),
            Ok(Entrance::Bypass) => {
                // Runs from before a retry stay on record, since they may have to be compensated.
                self.abandon_runs(Step::forward(task));
                self.record_task(HistoryKind::TaskBypassed, task, cx.now);
                return self.pass(task, Phase::Bypassed, Passage::Onward(Vec::new()), cx);
            }
            Err(failure) => return self.fail_task(task, failure, cx),
        };
        let count = items.as_ref().map(|items| items.len() as u32);
        self.set_part(task, Part::Items, items.as_ref().map(Json::of));
        self.edit_task(task, |state| (state.items, state.left) = (count, count.unwrap_or(1)));
        self.activate(task, cx);
    }

    fn entrance(&self, task: TaskIndex, definition: &Task, evaluator: &mut Evaluator) -> Result<Entrance, Failure> {
        let scope = TaskScope::new(self, task);
        if let Some(condition) = definition.bypass_if.as_ref().filter(|_| !self.has_worked(task))
            && evaluator.test(condition, &scope).map_err(expression_failed)?
        {
            return Ok(Entrance::Bypass);
        }
        if self.has_runs(task) {
            return Ok(Entrance::Again);
        }
        let Some(list) = &definition.for_each else { return Ok(Entrance::Run { items: None }) };
        let items = evaluator.list(list, &scope).map_err(expression_failed)?;
        if self.index.items + items.len() > limits::TICKET_ITEMS {
            let message = "the ticket's for_each tasks have more than the limit of 100,000 items in all; \
                give some of them to child tickets";
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        Ok(Entrance::Run { items: Some(items) })
    }

    /// Makes a task ready, for the first time or after `retry`.
    pub(super) fn activate(&mut self, task: TaskIndex, cx: &mut Context) {
        let left = self.edit_task(task, |state| {
            (state.phase, state.ready_at, state.finished_at, state.error) = (Phase::Active, Some(cx.now), None, None);
            state.left
        });
        self.plan_deadline(task, cx);
        match self.version.workflow[task].kind {
            _ if left == 0 => self.succeed_task(task, cx),
            Kind::Engine { .. } => {}
            Kind::Signal { .. } | Kind::Sleep(_) | Kind::Call { .. } => self.release(task, cx),
        }
    }

    pub(super) fn plan_deadline(&mut self, task: TaskIndex, cx: &mut Context) {
        let after = cx.planner.time_after(&self.version, task, cx.now);
        let (ticket_due, ticket_deadline) = (self.header.due(), self.header.deadline);
        let allowed = self.version.workflow[task].deadline;
        self.edit_task(task, |state| {
            let own = state.ready_at.zip(allowed).map(|(ready_at, allowed)| ready_at + allowed);
            let due = own.unwrap_or(Time::MAX).min(ticket_due - after);
            (state.due, state.deadline) = (Some(due), ticket_deadline.map(|_| due).or(own));
            state.late &= state.deadline.is_some_and(|deadline| deadline <= cx.now);
        });
    }

    /// The run of a queued step that goes next: one that is tried again, or else that of the next item.
    pub(super) fn next_run(&self, step: Step) -> RunId {
        let again = self.index.queued.get(&step).and_then(|items| items.first().copied());
        RunId(step, again.or(self.tasks.get(&step.task).map(|state| state.released)).unwrap_or(0))
    }

    /// Counts the run that [`Self::next_run`] has named as begun.
    pub(super) fn take_run(&mut self, id: RunId) {
        if !self.runs.contains_key(&id) {
            self.edit_task(id.task(), |state| state.released += 1);
        }
    }

    pub(super) fn mark_started(&mut self, task: TaskIndex, now: Time) {
        if self.tasks.get(&task).is_some_and(|state| state.started_at.is_none()) {
            let rank = self.rank.unwrap_or_else(|| self.next_serial());
            self.rank = Some(rank);
            self.edit_task(task, |state| (state.started_at, state.rank) = (Some(now), rank));
        }
    }

    pub(super) fn succeed_run(&mut self, id: RunId, output: Json, cx: &mut Context) {
        let (RunId(step, item), task) = (id, id.task());
        if let Some(state) = self.tasks.get(&task).filter(|state| state.items.is_some() && !step.undo) {
            let result_bytes = state.result_bytes + output.bytes();
            if result_bytes > limits::COLLECTED_BYTES {
                self.edit_run(id, |run| run.effect = true);
                let message = "the outputs of this for_each task are larger than the limit of 16 MiB";
                return self.fail_run(id, Failure::new(FailureCode::LimitExceeded, message), cx);
            }
            self.edit_task(task, |state| state.result_bytes = result_bytes);
            self.set_part(task, Part::Result(item), Some(output));
        } else if !step.undo {
            if let Err(failure) = self.check_room_for(&output) {
                self.edit_run(id, |run| run.effect = true);
                return self.fail_run(id, failure, cx);
            }
            self.set_part(task, Part::Output, Some(output));
        }
        if self.has_part(task, Part::Items) && !self.has_undo(task) {
            self.set_part(task, Part::Input(item), None);
        }
        self.edit_run(id, |run| (run.state, run.error) = (RunState::Succeeded, None));
        self.record_run(HistoryKind::Succeeded, id, cx.now);
        let left = self.edit_task(task, |state| {
            state.left = state.left.saturating_sub(1);
            state.left
        });
        match self.phase(task) {
            Phase::Active if left == 0 => self.succeed_task(task, cx),
            Phase::Undoing if left == 0 => self.task_undone(task, cx.now),
            _ => self.abandon_if_idle(task, cx.now),
        }
    }

    /// The run has failed for good, and with it its task or its compensation.
    pub(super) fn fail_run(&mut self, id: RunId, failure: Failure, cx: &mut Context) {
        self.edit_run(id, |run| (run.state, run.error) = (RunState::Failed, Some(failure.clone().into())));
        match self.phase(id.task()) {
            Phase::Undoing => self.compensation_failed(id.task(), failure, cx.now),
            Phase::Active if self.header.undo_ends_in.is_none() => self.fail_task(id.task(), failure, cx),
            _ => self.abandon_if_idle(id.task(), cx.now),
        }
    }

    fn check_room_for(&self, output: &Json) -> Result<(), Failure> {
        if self.payloads.output_bytes() + output.bytes() > limits::TICKET_OUTPUT_BYTES {
            let message = "the ticket's outputs are larger than the limit of 64 MiB in all";
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        Ok(())
    }

    /// Settles a task whose runs have all succeeded. If that is interrupted, [`Self::advance`] comes back to it.
    fn succeed_task(&mut self, task: TaskIndex, cx: &mut Context) {
        let Ok(collected) = self.collect_results(task, cx) else { return };
        if self.header.undo_ends_in.is_some() {
            return self.end_task(task, Phase::Succeeded, cx.now);
        }
        match collected.map_or_else(|failure| Ok(Err(failure)), |()| self.decide(task, cx)) {
            Ok(Ok(passage)) => self.pass(task, Phase::Succeeded, passage, cx),
            Ok(Err(failure)) => self.fail_task(task, failure, cx),
            Err(Interrupted) => {}
        }
    }

    /// Makes the output of a `for_each` task from those of its items.
    fn collect_results(&mut self, task: TaskIndex, cx: &mut Context) -> Result<Result<(), Failure>, Interrupted> {
        let state = self.tasks.get(&task).filter(|_| !self.has_part(task, Part::Output));
        let Some((count, bytes)) = state.and_then(|state| Some((state.items?, state.result_bytes))) else {
            return Ok(Ok(()));
        };
        let results = || (0..count).map(|item| Payload::Of(task, Part::Result(item)));
        if !cx.budget.allows(bytes) || !self.require(results()) {
            return Err(cx.budget.interrupt());
        }
        let output = Json::of(&results().map(|result| self.payloads.get(result)).collect::<Vec<_>>());
        Ok(self.check_room_for(&output).map(|()| self.set_part(task, Part::Output, Some(output))))
    }

    /// Evaluates the `when` emits of a task that has its output.
    pub(super) fn decide(
        &mut self,
        task: TaskIndex,
        cx: &mut Context,
    ) -> Result<Result<Passage, Failure>, Interrupted> {
        let conditions = self.version.workflow[task].emits.iter().filter_map(|emit| emit.condition.expression());
        self.evaluate(self.outputs_read(conditions), cx, |ticket, evaluator| ticket.passage(task, evaluator))
    }

    fn passage(&self, task: TaskIndex, evaluator: &mut Evaluator) -> Result<Passage, Failure> {
        let mut held = Vec::new();
        for (position, emit) in (0..).zip(&self.version.workflow[task].emits) {
            if let Condition::When(condition) = &emit.condition
                && evaluator.test(condition, &TaskScope::after(self, task)).map_err(expression_failed)?
            {
                held.push(position);
            }
        }
        Ok(Passage::Onward(held))
    }

    pub(super) fn fail_task(&mut self, task: TaskIndex, failure: Failure, cx: &mut Context) {
        self.edit_task(task, |state| state.error = Some(failure.clone().into()));
        self.record_task(HistoryKind::TaskFailed, task, cx.now).error = Some(failure.clone().into());
        if self.version.workflow[task].emits.iter().any(|emit| matches!(emit.condition, Condition::OnError)) {
            self.abandon_runs(Step::forward(task));
            self.pass(task, Phase::Failed, Passage::OnError, cx);
        } else {
            self.end_task(task, Phase::Failed, cx.now);
            self.fail(Failure { task: Some(self.task_id(task)), ..failure }, cx);
        }
    }

    pub(super) fn end_task(&mut self, task: TaskIndex, phase: Phase, now: Time) {
        self.rank = None;
        if self.header.clock_stopped_at.is_none() {
            self.report_if_late(task, now);
        }
        self.edit_task(task, |state| (state.phase, state.due, state.finished_at) = (phase, None, Some(now)));
    }

    /// Settles a task, and tells its successors which of its events fired.
    fn pass(&mut self, task: TaskIndex, phase: Phase, passage: Passage, cx: &mut Context) {
        self.end_task(task, phase, cx.now);
        let version = self.version.clone();
        let workflow = &version.workflow;
        let mut failing_end = None;
        let mut settled = vec![(task, passage)];
        while let Some((task, passage)) = settled.pop() {
            for (event, fired) in passage.events(&workflow[task]) {
                match workflow[event].awaiter {
                    Some(next) if self.hear(next, fired) == Some(false) => {
                        self.record_task(HistoryKind::TaskSkipped, next, cx.now);
                        settled.push((next, Passage::Skipped));
                    }
                    None if fired && workflow[event].fails_ticket => failing_end = Some(event),
                    _ => {}
                }
            }
            self.edit_task(task, |state| state.passed = Some(passage));
        }
        if let Some(event) = failing_end {
            self.fail(self.failing_end(event), cx);
        }
    }

    pub(super) fn failing_end(&self, event: EventIndex) -> Failure {
        let event = &self.version.workflow[event];
        let failure = Failure::new(FailureCode::FailingEndEvent, format!("the end event {:?} fired", event.id));
        Failure { task: event.emitter.map(|task| self.task_id(task)), ..failure }
    }

    fn hear(&mut self, task: TaskIndex, fired: bool) -> Option<bool> {
        let (workflow, known) = (&self.version.workflow, self.tasks.get(&task).and_then(|state| state.join));
        let mut count = known.unwrap_or_else(|| JoinCount::new(workflow, &workflow[task]));
        count.hear(fired);
        let verdict = count.verdict(workflow[task].join);
        self.edit_task(task, |state| match verdict {
            None => state.join = Some(count),
            Some(true) => (state.phase, state.join) = (Phase::Enabled, None),
            Some(false) => (state.phase, state.join) = (Phase::Skipped, None),
        });
        verdict
    }

    pub(super) fn fired_ends(&self) -> impl Iterator<Item = EventIndex> {
        let workflow = &self.version.workflow;
        let settled = self
            .tasks
            .iter()
            .filter_map(|(task, state)| Some(state.passed.as_ref()?.events(workflow.tasks.get(task.0 as usize)?)));
        settled.flatten().filter(|&(event, fired)| fired && workflow[event].awaiter.is_none()).map(|(event, _)| event)
    }

    /// The end events that have fired.
    pub(super) fn outcome(&self) -> Vec<Name> {
        self.fired_ends().map(|event| self.version.workflow[event].id.clone()).collect()
    }

    /// False only if [`Self::advance`] would find nothing to do.
    pub(super) fn may_advance(&self) -> bool {
        let is_under_way = self.index.enabled.is_empty() && !self.index.active.is_empty();
        let is_idle = self.header.status.is_finished() || (is_under_way && self.header.status != Status::Undoing);
        !is_idle || !self.index.worked.is_empty()
    }

    /// Takes the next step that needs nothing from outside. Returns whether there was one.
    pub(super) fn advance(&mut self, cx: &mut Context) -> bool {
        if let Some(&task) = self.index.worked.first() {
            self.succeed_task(task, cx);
            return true;
        }
        let all_settled = self.index.enabled.is_empty() && self.index.active.is_empty();
        match (self.header.status, self.index.enabled.first()) {
            (Status::Running, Some(&task)) if self.header.held_for.is_none() => self.enter(task, cx),
            (Status::Running | Status::Paused, _) if all_settled => self.complete(cx),
            (Status::Undoing, _) => return self.advance_undo(cx),
            _ => return false,
        }
        true
    }

    fn complete(&mut self, cx: &mut Context) {
        if self.fired_ends().next().is_some() {
            if !self.require_result() {
                cx.budget.interrupt();
                return;
            }
            return self.finish(Status::Completed, cx.now);
        }
        let message = "every task has settled, but no end event fired";
        self.fail(Failure::new(FailureCode::FlowDirectionConflict, message), cx);
    }
}

enum Entrance {
    Bypass,
    /// It has failed before, and is being retried.
    Again,
    Run {
        items: Option<Vec<Json>>,
    },
}

pub(super) fn expression_failed(message: String) -> Failure {
    Failure::new(FailureCode::ExpressionFailed, message)
}
