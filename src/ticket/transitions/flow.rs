//! Moves a ticket through its graph: joins, entering tasks, and the events that leave them.

use super::context::{Context, Interrupted};
use super::input::TaskScope;
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, Ticket};
use crate::value::{Json, Time, limits};
use crate::workflow::{Condition, Evaluator, EventIndex, Kind, Task, TaskIndex};

impl Ticket {
    /// Starts a task whose join is met.
    pub(super) fn enter(&mut self, task: TaskIndex, cx: &mut Context) {
        let version = self.version().clone();
        let definition = &version.workflow[task];
        let outputs = self.outputs_read(definition.bypass_if.iter().chain(&definition.for_each));
        let Ok(entering) = self.evaluate(outputs, cx, |ticket, evaluator| ticket.entering(task, definition, evaluator))
        else {
            return;
        };
        let items = match entering {
            Ok(Entering::Run { items }) => items,
            Ok(Entering::Again) => return self.run_again(task, cx),
            Ok(Entering::Bypass) => {
                // Runs from before a retry stay on record, since they may have to be compensated.
                self.abandon_runs(Step::forward(task));
                self.record_task(HistoryKind::TaskBypassed, task, cx.now);
                return self.settle_task(task, Phase::Bypassed, Exit::Success(Vec::new()), cx);
            }
            Err(failure) => return self.fail_task(task, failure, cx),
        };
        let count = items.as_ref().map(|items| items.len() as u32);
        self.set_part(task, Part::Items, items.as_ref().map(Json::of));
        self.edit_task(task, |state| (state.items, state.runs_left) = (count, count.unwrap_or(1)));
        self.activate(task, cx);
    }

    fn entering(&self, task: TaskIndex, definition: &Task, evaluator: &mut Evaluator) -> Result<Entering, Failure> {
        let scope = TaskScope::new(self, task);
        if let Some(condition) = definition.bypass_if.as_ref().filter(|_| !self.all_runs_succeeded(task))
            && evaluator.test(condition, &scope).map_err(Failure::of_expression)?
        {
            return Ok(Entering::Bypass);
        }
        if self.has_runs(task) {
            return Ok(Entering::Again);
        }
        let Some(list) = &definition.for_each else { return Ok(Entering::Run { items: None }) };
        let items = evaluator.list(list, &scope).map_err(Failure::of_expression)?;
        if self.index().items + items.len() > limits::TICKET_ITEMS {
            let message = "the ticket's for_each tasks have more than the limit of 100,000 items in all; \
                give some of them to child tickets";
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        Ok(Entering::Run { items: Some(items) })
    }

    /// Makes a task ready, for the first time or after `retry`.
    pub(super) fn activate(&mut self, task: TaskIndex, cx: &mut Context) {
        let left = self.edit_task(task, |state| {
            (state.phase, state.ready_at, state.finished_at, state.error) = (Phase::Active, Some(cx.now), None, None);
            state.runs_left
        });
        self.plan_deadline(task, cx);
        match self.version().workflow[task].kind {
            _ if left == 0 => self.succeed_task(task, cx),
            Kind::Engine { .. } => {}
            Kind::Signal { .. } | Kind::Sleep(_) | Kind::Call { .. } => self.start_waits(task, cx),
        }
    }

    pub(super) fn plan_deadline(&mut self, task: TaskIndex, cx: &mut Context) {
        let after = cx.planner.time_after(self.version(), task, cx.now);
        let (ticket_due, ticket_deadline) = (self.header().due(), self.header().deadline);
        let allowed = self.version().workflow[task].deadline;
        self.edit_task(task, |state| {
            let own = state.ready_at.zip(allowed).map(|(ready_at, allowed)| ready_at + allowed);
            let due = own.unwrap_or(Time::MAX).min(ticket_due - after);
            (state.due, state.deadline) = (Some(due), ticket_deadline.map(|_| due).or(own));
            state.late &= state.deadline.is_some_and(|deadline| deadline <= cx.now);
        });
    }

    /// The run of a queued step that goes next: one that is tried again, or else that of the next item.
    pub(super) fn next_run(&self, step: Step) -> RunId {
        let again = self.index().queued.get(&step).and_then(|items| items.first().copied());
        RunId::new(step, again.unwrap_or(self.task(step.task).started_items))
    }

    /// Counts the run that [`Self::next_run`] has named as begun.
    pub(super) fn take_run(&mut self, id: RunId) {
        if !self.runs().contains_key(&id) {
            self.edit_task(id.step.task, |state| state.started_items += 1);
        }
    }

    pub(super) fn succeed_run(&mut self, id: RunId, output: Json, cx: &mut Context) {
        let RunId { step: Step { task, undo }, item } = id;
        if !undo && self.task(task).items.is_some() {
            let result_bytes = self.task(task).result_bytes + output.bytes();
            if result_bytes > limits::COLLECTED_BYTES {
                self.edit_run(id, |run| run.effect = true);
                let message = "the outputs of this for_each task are larger than the limit of 16 MiB";
                return self.fail_run(id, Failure::new(FailureCode::LimitExceeded, message), cx);
            }
            self.edit_task(task, |state| state.result_bytes = result_bytes);
            self.set_part(task, Part::Result(item), Some(output));
        } else if !undo {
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
            state.runs_left = state.runs_left.checked_sub(1).expect("no more runs succeed than the task has");
            state.runs_left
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
        match self.phase(id.step.task) {
            Phase::Undoing => self.compensation_failed(id.step.task, failure, cx.now),
            Phase::Active if self.header().undo_ends_in.is_none() => self.fail_task(id.step.task, failure, cx),
            _ => self.abandon_if_idle(id.step.task, cx.now),
        }
    }

    fn check_room_for(&self, output: &Json) -> Result<(), Failure> {
        if self.payloads().output_bytes() + output.bytes() > limits::TICKET_OUTPUT_BYTES {
            let message = "the ticket's outputs are larger than the limit of 64 MiB in all";
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        Ok(())
    }

    /// Settles a task whose runs have all succeeded. If that is interrupted, [`Self::advance`] comes back to it.
    fn succeed_task(&mut self, task: TaskIndex, cx: &mut Context) {
        let Ok(collected) = self.collect_results(task, cx) else { return };
        if self.header().undo_ends_in.is_some() {
            return self.end_task(task, Phase::Succeeded, cx.now);
        }
        match collected.map_or_else(|failure| Ok(Err(failure)), |()| self.evaluate_emits(task, cx)) {
            Ok(Ok(exit)) => self.settle_task(task, Phase::Succeeded, exit, cx),
            Ok(Err(failure)) => self.fail_task(task, failure, cx),
            Err(Interrupted) => {}
        }
    }

    /// Makes the output of a `for_each` task from those of its items.
    fn collect_results(&mut self, task: TaskIndex, cx: &mut Context) -> Result<Result<(), Failure>, Interrupted> {
        let &TaskState { items, result_bytes, .. } = self.task(task);
        let Some(count) = items.filter(|_| !self.has_part(task, Part::Output)) else { return Ok(Ok(())) };
        let results = || (0..count).map(|item| PayloadKey::Of(task, Part::Result(item)));
        if !cx.quota.allows(result_bytes) || !self.require(results()) {
            return Err(cx.quota.interrupt());
        }
        let output = Json::of(&results().map(|result| self.payloads().get(result)).collect::<Vec<_>>());
        Ok(self.check_room_for(&output).map(|()| self.set_part(task, Part::Output, Some(output))))
    }

    /// Evaluates the `when` emits of a task that has its output.
    pub(super) fn evaluate_emits(
        &mut self,
        task: TaskIndex,
        cx: &mut Context,
    ) -> Result<Result<Exit, Failure>, Interrupted> {
        let conditions = self.version().workflow[task].emits.iter().filter_map(|emit| match &emit.condition {
            Condition::When(expression) => Some(expression),
            Condition::Always | Condition::Otherwise | Condition::OnError => None,
        });
        self.evaluate(self.outputs_read(conditions), cx, |ticket, evaluator| ticket.exit(task, evaluator))
    }

    fn exit(&self, task: TaskIndex, evaluator: &mut Evaluator) -> Result<Exit, Failure> {
        let mut held = Vec::new();
        for (position, emit) in (0..).zip(&self.version().workflow[task].emits) {
            if let Condition::When(condition) = &emit.condition
                && evaluator.test(condition, &TaskScope::after(self, task)).map_err(Failure::of_expression)?
            {
                held.push(position);
            }
        }
        Ok(Exit::Success(held))
    }

    pub(super) fn fail_task(&mut self, task: TaskIndex, failure: Failure, cx: &mut Context) {
        self.edit_task(task, |state| state.error = Some(failure.clone().into()));
        self.record_task(HistoryKind::TaskFailed, task, cx.now).error = Some(failure.clone().into());
        if self.version().workflow[task].emits.iter().any(|emit| matches!(emit.condition, Condition::OnError)) {
            self.abandon_runs(Step::forward(task));
            self.settle_task(task, Phase::Failed, Exit::OnError, cx);
        } else {
            self.end_task(task, Phase::Failed, cx.now);
            self.fail(Failure { task: Some(self.task_id(task)), ..failure }, cx);
        }
    }

    pub(super) fn end_task(&mut self, task: TaskIndex, phase: Phase, now: Time) {
        self.advance_start_order();
        if self.header().clock_stopped_at.is_none() {
            self.report_if_late(task, now);
        }
        self.edit_task(task, |state| (state.phase, state.due, state.finished_at) = (phase, None, Some(now)));
    }

    /// Settles a task, and tells its successors which of its events fired.
    fn settle_task(&mut self, task: TaskIndex, phase: Phase, exit: Exit, cx: &mut Context) {
        self.end_task(task, phase, cx.now);
        let version = self.version().clone();
        let workflow = &version.workflow;
        let mut failing_end = None;
        let mut settled = vec![(task, exit)];
        while let Some((task, exit)) = settled.pop() {
            for (event, fired) in exit.events(&workflow[task]) {
                match workflow[event].awaiter {
                    Some(next) if self.count_event(next, fired) == Some(false) => {
                        self.record_task(HistoryKind::TaskSkipped, next, cx.now);
                        settled.push((next, Exit::Skipped));
                    }
                    None if fired && workflow[event].fails_ticket => failing_end = Some(event),
                    _ => {}
                }
            }
            self.edit_task(task, |state| state.exit = Some(exit));
        }
        cx.planner.observe(&version, task, self.task(task));
        if let Some(event) = failing_end {
            self.fail(self.failing_end(event), cx);
        }
    }

    pub(super) fn fired_failing_end(&self) -> Option<EventIndex> {
        self.fired_ends().find(|&event| self.version().workflow[event].fails_ticket)
    }

    pub(super) fn failing_end(&self, event: EventIndex) -> Failure {
        let event = &self.version().workflow[event];
        let failure = Failure::new(FailureCode::FailingEndEvent, format!("the end event {:?} fired", event.id));
        Failure { task: event.emitter.map(|task| self.task_id(task)), ..failure }
    }

    /// Tells a task that an event which it awaits has settled. Returns whether it runs, once that is known.
    fn count_event(&mut self, task: TaskIndex, fired: bool) -> Option<bool> {
        let (workflow, known) = (&self.version().workflow, self.tasks().get(&task).and_then(|state| state.join));
        let mut count = known.unwrap_or_else(|| JoinCount::new(workflow, &workflow[task]));
        count.count_event(fired);
        let verdict = count.verdict(workflow[task].join);
        self.edit_task(task, |state| match verdict {
            None => state.join = Some(count),
            Some(true) => (state.phase, state.join) = (Phase::Enabled, None),
            Some(false) => (state.phase, state.join) = (Phase::Skipped, None),
        });
        verdict
    }

    /// False only if [`Self::advance`] would find nothing to do.
    pub(super) fn may_advance(&self) -> bool {
        let is_under_way = self.index().enabled.is_empty() && !self.index().active.is_empty();
        let is_idle = self.status().is_finished() || (is_under_way && self.status() != Status::Undoing);
        !is_idle || !self.index().finishing.is_empty()
    }

    /// Takes the next step that needs nothing from outside. Returns whether there was one.
    pub(super) fn advance(&mut self, cx: &mut Context) -> bool {
        if let Some(&task) = self.index().finishing.first() {
            self.succeed_task(task, cx);
            return true;
        }
        let all_settled = self.index().enabled.is_empty() && self.index().active.is_empty();
        match (self.status(), self.index().enabled.first()) {
            (Status::Running, Some(&task)) if self.header().held_for.is_none() => self.enter(task, cx),
            (Status::Running | Status::Paused, _) if all_settled => self.complete(cx),
            (Status::Undoing, _) => return self.advance_undo(cx),
            (Status::Running | Status::Paused | Status::Completed | Status::Failed | Status::Cancelled, _) => {
                return false;
            }
        }
        true
    }

    fn complete(&mut self, cx: &mut Context) {
        if self.fired_ends().next().is_some() {
            if !self.require_result() {
                cx.quota.interrupt();
                return;
            }
            return self.finish(Status::Completed, cx.now);
        }
        let message = "every task has settled, but no end event fired";
        self.fail(Failure::new(FailureCode::FlowDirectionConflict, message), cx);
    }
}

enum Entering {
    Bypass,
    /// It has failed before, and is being retried.
    Again,
    Run {
        items: Option<Vec<Json>>,
    },
}
