//! Moves a ticket through its graph: joins, entering tasks, and the events that leave them.

use super::context::{Context, Interrupted};
use super::scope::TaskScope;
use crate::ticket::model::*;
use crate::ticket::state::{Part, Ticket};
use crate::value::{Json, Name, Time, excerpt, limits};
use crate::workflow::{Condition, Evaluator, EventIndex, Task, TaskIndex};

impl Ticket {
    /// Starts a task whose join is met.
    pub(super) fn enter(&mut self, task: TaskIndex, cx: &mut Context) {
        if self.withdraw_if_due(task, cx.now) {
            return self.pass_on(task, Exit::Skipped, cx);
        }
        let (version, now) = (self.version().clone(), cx.now);
        let definition = &version.workflow[task];
        let choose = definition.pool_choice.as_ref().map(|choice| &choice.choose);
        let expressions =
            definition.bypass_if.iter().chain(&definition.for_each).chain(choose).chain(&definition.assignee);
        let payloads = self.payloads_read(Step::forward(task), expressions);
        let Ok(entering) = self.evaluate(payloads, cx, |ticket, evaluator| {
            let scope = TaskScope::new(ticket, task, now);
            let entering = ticket.entering(task, definition, &scope, evaluator)?;
            if !matches!(entering, Entering::Bypass) {
                if let Some(pool) = ticket.choose_pool(task, definition, &scope, evaluator)? {
                    ticket.edit_task(task, |state| state.pool = Some(pool));
                }
                ticket.choose_assignee(task, definition, evaluator, now)?;
            }
            Ok(entering)
        }) else {
            return;
        };
        let items = match entering {
            Ok(Entering::Run { .. }) if self.sleeps_on_no_deadline(task) => return self.skip_sleep(task, cx),
            Ok(Entering::Run { items }) => items,
            Ok(Entering::Again) => return self.run_again(task, cx),
            Ok(Entering::Bypass) => return self.bypass(task, cx),
            Err(failure) => return self.fail_task(task, failure, cx),
        };
        let count = items.as_ref().map(|items| items.len() as u32);
        self.set_part(task, Part::Items, items.as_ref().map(Json::of));
        self.edit_task(task, |state| (state.items, state.runs_left) = (count, count.unwrap_or(1)));
        self.activate(task, cx);
    }

    pub(super) fn bypass(&mut self, task: TaskIndex, cx: &mut Context) {
        // Runs from before stay on record, since they may have to be compensated.
        self.abandon_runs(Step::forward(task));
        self.set_part(task, Part::Errors, None);
        self.record_task(HistoryKind::TaskBypassed, task, cx.now);
        self.settle_task(task, Phase::Bypassed, Exit::Success(Vec::new()), cx);
    }

    fn entering(
        &self,
        task: TaskIndex,
        definition: &Task,
        scope: &TaskScope,
        evaluator: &mut Evaluator,
    ) -> Result<Entering, Failure> {
        if let Some(condition) = definition.bypass_if.as_ref().filter(|_| !self.all_runs_succeeded(task))
            && evaluator.test(condition, scope).map_err(Failure::of_expression)?
        {
            return Ok(Entering::Bypass);
        }
        if self.has_runs(task) {
            return Ok(Entering::Again);
        }
        let Some(list) = &definition.for_each else { return Ok(Entering::Run { items: None }) };
        let items = evaluator.list(list, scope).map_err(Failure::of_expression)?;
        if self.index().items + items.len() > limits::TICKET_ITEMS {
            let message = "the ticket's for_each tasks have more than the limit of 100,000 items in all; \
                give some of them to child tickets";
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        Ok(Entering::Run { items: Some(items) })
    }

    /// None if it has no choice, or has to stay where a run may have had an effect.
    fn choose_pool(
        &self,
        task: TaskIndex,
        definition: &Task,
        scope: &TaskScope,
        evaluator: &mut Evaluator,
    ) -> Result<Option<Name>, Failure> {
        let Some(choice) = definition.pool_choice.as_ref().filter(|_| !definition.pools().is_empty()) else {
            return Ok(None);
        };
        if self.task(task).pool.is_some() && self.runs_of(Step::forward(task)).any(|(_, run)| run.may_have_effect()) {
            return Ok(None);
        }
        let chosen = evaluator.value(&choice.choose, scope).map_err(Failure::of_expression)?;
        let pool = serde_json::from_str::<Name>(chosen.text()).ok().filter(|pool| choice.from.contains(pool));
        pool.map(Some).ok_or_else(|| {
            let (source, chosen) = (choice.choose.source(), excerpt(chosen.text(), limits::KEY_BYTES));
            Failure::of_expression(format!(
                "`{source}` gave {chosen}, and not one of the pools {}",
                choice.from.join(", ")
            ))
        })
    }

    /// Makes a task ready, for the first time or after `retry`.
    pub(super) fn activate(&mut self, task: TaskIndex, cx: &mut Context) {
        let left = self.edit_task(task, |state| {
            (state.phase, state.ready_at, state.finished_at, state.error) = (Phase::Active, Some(cx.now), None, None);
            state.runs_left
        });
        self.plan_deadline(task, cx);
        if left == 0 { self.conclude(task, cx) } else { self.start_waits(task, cx) }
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
        if !undo && self.task(task).runs_left == 0 {
            return self.succeed_too_late(id, output, cx);
        }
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
            Phase::Active if self.task(task).error.is_none() => self.conclude_if_done(task, cx),
            Phase::Undoing if left == 0 => self.task_undone(task, cx.now),
            _ => self.wind_down(task, cx.now),
        }
    }

    /// The run has failed for good. So has its task or its compensation, unless the task tolerates that.
    pub(super) fn fail_run(&mut self, id: RunId, failure: Failure, cx: &mut Context) {
        let task = id.step.task;
        self.edit_run(id, |run| (run.state, run.error) = (RunState::Failed, Some(failure.clone().into())));
        let goes_on =
            self.header().undo_ends_in.is_none() && self.task(task).error.is_none() && !self.is_settled_by_hand(task);
        match self.phase(task) {
            Phase::Undoing => self.compensation_failed(task, failure, cx),
            Phase::Active if goes_on && self.version().workflow[task].tolerate.is_some() => {
                self.record_run(HistoryKind::ItemFailed, id, cx.now).error = Some(failure.into());
                self.set_part(task, Part::Result(id.item), None);
                self.conclude_if_done(task, cx);
            }
            Phase::Active if goes_on => self.fail_task(task, failure, cx),
            _ => self.wind_down(task, cx.now),
        }
    }

    pub(super) fn check_room_for(&self, output: &Json) -> Result<(), Failure> {
        if self.payloads().output_bytes() + output.bytes() > limits::TICKET_OUTPUT_BYTES {
            let message = "the ticket's outputs are larger than the limit of 64 MiB in all";
            return Err(Failure::new(FailureCode::LimitExceeded, message));
        }
        Ok(())
    }

    /// Follows the emits of an active task that has its result. If that is interrupted, [`Self::advance`] comes back.
    pub(super) fn conclude(&mut self, task: TaskIndex, cx: &mut Context) {
        if let Some(failure) = self.task(task).error.clone() {
            return self.conclude_failure(task, *failure, cx);
        }
        let Ok(collected) = self.collect_results(task, cx) else { return };
        if self.header().undo_ends_in.is_some() {
            return self.end_task(task, Phase::Succeeded, cx.now);
        }
        let concluded = match collected.map_or_else(|failure| Ok(Err(failure)), |()| self.evaluate_emits(task, cx)) {
            Ok(Ok(Exit::Returned(position))) => self.take_return(task, position, Phase::Succeeded, cx),
            Ok(Ok(exit)) => return self.settle_task(task, Phase::Succeeded, exit, cx),
            failed => failed.map(|exit| exit.map(drop)),
        };
        if let Ok(Err(failure)) = concluded {
            self.fail_task(task, failure, cx);
        }
    }

    fn conclude_failure(&mut self, task: TaskIndex, failure: Failure, cx: &mut Context) {
        if self.header().undo_ends_in.is_some() {
            return self.end_task(task, Phase::Failed, cx.now);
        }
        let Some(position) = self.return_on_error(task) else { return self.settle_failed(task, failure, cx) };
        if let Ok(Err(failure)) = self.take_return(task, position, Phase::Failed, cx) {
            self.note_failure(task, &failure, cx.now);
            self.settle_failed(task, failure, cx);
        }
    }

    fn return_on_error(&self, task: TaskIndex) -> Option<u32> {
        let mut returns = self.version().workflow[task].returns.iter();
        returns.position(|back| matches!(back.condition, Condition::OnError)).map(|position| position as u32)
    }

    /// Evaluates the `when` emits of a task that has its output.
    pub(super) fn evaluate_emits(
        &mut self,
        task: TaskIndex,
        cx: &mut Context,
    ) -> Result<Result<Exit, Failure>, Interrupted> {
        let (definition, now) = (&self.version().workflow[task], cx.now);
        let returns = definition.returns.iter().map(|back| &back.condition);
        let conditions = returns.chain(definition.emits.iter().map(|emit| &emit.condition));
        let payloads = self.payloads_read(Step::forward(task), conditions.filter_map(Condition::expression));
        self.evaluate(payloads, cx, |ticket, evaluator| ticket.exit(task, evaluator, now))
    }

    fn exit(&self, task: TaskIndex, evaluator: &mut Evaluator, now: Time) -> Result<Exit, Failure> {
        let definition = &self.version().workflow[task];
        let mut holds = |condition: &Condition| {
            let test = |when| evaluator.test(when, &TaskScope::new(self, task, now)).map_err(Failure::of_expression);
            condition.expression().map_or(Ok(false), test)
        };
        for (position, back) in (0..).zip(&definition.returns) {
            if holds(&back.condition)? {
                return Ok(Exit::Returned(position));
            }
        }
        let mut held = Vec::new();
        for (position, emit) in (0..).zip(&definition.emits) {
            held.extend(holds(&emit.condition)?.then_some(position));
        }
        Ok(Exit::Success(held))
    }

    pub(super) fn fail_task(&mut self, task: TaskIndex, failure: Failure, cx: &mut Context) {
        self.note_failure(task, &failure, cx.now);
        match self.return_on_error(task) {
            // Going back can be interrupted, so it is left to `advance`.
            Some(_) => self.edit_task(task, |state| state.phase = Phase::Active),
            None => self.settle_failed(task, failure, cx),
        }
    }

    fn note_failure(&mut self, task: TaskIndex, failure: &Failure, now: Time) {
        self.edit_task(task, |state| state.error = Some(failure.clone().into()));
        self.record_task(HistoryKind::TaskFailed, task, now).error = Some(failure.clone().into());
        if self.version().workflow[task].for_each.is_some() {
            self.keep_item_errors(task, failure);
        }
    }

    /// The ticket goes on by the task's `on_error` events, or fails if there are none.
    fn settle_failed(&mut self, task: TaskIndex, failure: Failure, cx: &mut Context) {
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
        self.count_wait(task, now);
        if self.header().timers_stopped_at.is_none() {
            self.report_if_late(task, now);
        }
        self.edit_task(task, |state| (state.phase, state.due, state.finished_at) = (phase, None, Some(now)));
    }

    fn settle_task(&mut self, task: TaskIndex, phase: Phase, exit: Exit, cx: &mut Context) {
        self.end_task(task, phase, cx.now);
        self.pass_on(task, exit, cx);
        cx.planner.observe(self.version(), task, self.task(task));
    }

    /// Tells a task's successors which of its events fired, and withdraws what lasts only until it.
    pub(super) fn pass_on(&mut self, task: TaskIndex, exit: Exit, cx: &mut Context) {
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
            for &other in &workflow[task].withdraws {
                settled.extend(self.withdraw_if_due(other, cx.now).then_some((other, Exit::Skipped)));
            }
        }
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
        self.set_join(task, count)
    }

    pub(super) fn set_join(&mut self, task: TaskIndex, count: JoinCount) -> Option<bool> {
        let verdict = count.verdict(self.version().workflow[task].join);
        self.edit_task(task, |state| match verdict {
            None => state.join = Some(count),
            Some(true) => (state.phase, state.join) = (Phase::Enabled, None),
            Some(false) => (state.phase, state.join) = (Phase::Skipped, None),
        });
        verdict
    }

    /// False only if [`Self::advance`] would find nothing to do.
    pub(super) fn may_advance(&self) -> bool {
        let is_under_way = self.index().enabled.is_empty() && self.index().is_under_way();
        let is_idle = self.status().is_finished() || (is_under_way && self.status() != Status::Undoing);
        !is_idle || !self.index().finishing.is_empty() || self.can_undo_withdrawn()
    }

    /// Takes the next step that needs nothing from outside. Returns whether there was one.
    pub(super) fn advance(&mut self, cx: &mut Context) -> bool {
        if let Some(&task) = self.index().finishing.first() {
            self.conclude(task, cx);
            return true;
        }
        if self.undo_withdrawn() {
            return true;
        }
        let all_settled = self.index().enabled.is_empty() && !self.index().is_under_way();
        match (self.status(), self.index().enabled.first()) {
            (Status::Running, Some(&task)) if self.header().held_for.is_none() => {
                self.enter(self.first_to_be_signalled(task), cx)
            }
            (Status::Running | Status::Paused, _) if all_settled => self.complete(cx),
            (Status::Undoing, _) => return self.advance_undo(cx),
            (Status::Running | Status::Paused | Status::Completed | Status::Failed | Status::Cancelled, _) => {
                return false;
            }
        }
        true
    }

    fn complete(&mut self, cx: &mut Context) {
        // A way that was skipped only for want of a deadline is no fault of the graph.
        let was_spared =
            |(task, state): (_, &TaskState)| state.phase == Phase::Skipped && self.sleeps_on_no_deadline(task);
        if self.fired_ends().next().is_some() || self.tasks_in_graph().any(was_spared) {
            if !self.require_result() {
                cx.quota.interrupt();
                return;
            }
            return self.finish(Status::Completed, cx);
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
