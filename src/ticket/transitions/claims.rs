//! What is particular to workers and people: assignees, leases, and giving an attempt back.
//!
//! A claimed attempt is like one that an engine has accepted with 202, and ends by the same callbacks.

use super::context::Context;
use super::scope::TaskScope;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Json, Name, Span, Time, check_name, excerpt, limits};
use crate::workflow::{Evaluator, Kind, Task, TaskIndex};

impl Ticket {
    /// Works out for whom a task is reserved as it becomes ready, unless an operator has said so.
    pub(super) fn choose_assignee(
        &mut self,
        task: TaskIndex,
        definition: &Task,
        evaluator: &mut Evaluator,
        now: Time,
    ) -> Result<(), Failure> {
        let Some(expression) = definition.assignee.as_ref().filter(|_| !self.task(task).is_reassigned) else {
            return Ok(());
        };
        let value = evaluator.value(expression, &TaskScope::new(self, task, now)).map_err(Failure::of_expression)?;
        let is_name = |name: &Option<Name>| name.as_ref().is_none_or(|name| check_name(name).is_ok());
        let assignee = serde_json::from_str(value.text()).ok().filter(is_name).ok_or_else(|| {
            let (source, value) = (expression.source(), excerpt(value.text(), limits::KEY_BYTES));
            Failure::of_expression(format!("`{source}` gave {value}, and not the name of a key or null"))
        })?;
        self.edit_task(task, |state| state.assignee = assignee);
        Ok(())
    }

    /// The name of the key that last claimed the task, or one of its items.
    pub(super) fn claimed_by(&self, task: TaskIndex) -> Option<Json> {
        let (_, run) = self.runs_of(Step::forward(task)).rfind(|(_, run)| run.claimed)?;
        Some(Json::of(&WorkerName(run.engine.clone()?).key()))
    }

    /// For how long an open attempt can go without an answer or a heartbeat. None if for ever.
    pub(super) fn timeout(&self, id: RunId) -> Option<Span> {
        let (run, Some(task)) = (self.run(id), self.attempt_definition(id.step)) else { return Some(Span::ZERO) };
        run.attempt().lease.or((task.has_timeout || !self.is_with_a_person(id)).then_some(task.timeout))
    }

    /// Whether a manual task has this open attempt.
    pub(super) fn is_with_a_person(&self, id: RunId) -> bool {
        let (run, task) = (self.run(id), self.attempt_definition(id.step));
        run.claimed && matches!(run.state, RunState::Open(_)) && !id.step.undo && task.is_some_and(|task| task.manual)
    }

    /// Whether the blobs that [`Self::claimed_call`] needs are in memory. If not, they are noted as required.
    pub fn prepare_call(&mut self, serial: u32) -> bool {
        let Some(id) = self.run_with_attempt(serial) else { return true };
        let is_loaded = self.require(self.input_payloads(id));
        if is_loaded {
            self.unpack_items(id.step.task);
        }
        is_loaded
    }

    /// An open attempt's call, as its claim gave it.
    pub fn claimed_call(&self, serial: u32) -> Option<Dispatch> {
        self.run_with_attempt(serial).filter(|&id| self.run(id).claimed).and_then(|id| self.call(id))
    }

    /// Takes back an attempt that has never reached its worker.
    ///
    /// If its commit was lost, a later attempt may have got the same serial. `claimed_at` tells them apart.
    pub fn take_back(&mut self, serial: u32, claimed_at: Time, cx: &mut Context) {
        if let Some(id) = self.run_with_attempt(serial)
            && self.run(id).claimed
            && self.run(id).attempt().started_at == claimed_at
        {
            self.give_back(id, Some("the answer to its claim could not be delivered"), cx);
            self.finish_transition(cx);
        }
    }

    /// Its holder has not done the work, and it uses up no attempt.
    pub(super) fn give_back(&mut self, id: RunId, why: Option<&str>, cx: &mut Context) {
        // Nothing pauses an engine for this, so the run has to wait. A worker's is offered to the others at once.
        let ending = if self.run(id).claimed { Ending::Lost } else { Ending::Busy { retry_after: None } };
        if self.run(id).attempt().unrecorded.is_none() {
            self.record_run(HistoryKind::Released, id, cx.now).detail = why.map(Into::into);
        }
        self.return_to_queue(id, ending, cx);
    }

    /// The operator's `release`: every open attempt of the task is called off, and its run is queued again.
    pub(super) fn release(&mut self, task: &Name, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        let is_undone_by_it = |undoing: &TaskIndex| {
            let undo = self.definition(Step { task: *undoing, undo: true }).and_then(|task| task.undo.as_ref());
            undo.is_some_and(|undo| undo.task == *task)
        };
        let by_undo = |refusal| self.index().undoing.iter().copied().find(is_undone_by_it).ok_or(refusal);
        let index = self.named_task(task).or_else(by_undo)?;
        let open = self.open_attempts_of(index);
        if open.is_empty() {
            self.check_can_move_forward("and has nothing to give back")?;
            if self.phase(index) != Phase::Active {
                return Err(Refusal::WrongTaskStatus { task: task.clone(), why: "is neither ready nor running" });
            }
        }
        open.into_iter().for_each(|id| self.call_off(id, actor, cx));
        Ok(())
    }

    /// The operator's `assign`. What anyone else holds of the task is called off. With no assignee, holders go on.
    pub(super) fn assign(
        &mut self,
        task: &Name,
        assignee: Option<&Name>,
        actor: &Actor,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        assignee
            .map(|name| check_name(name))
            .transpose()
            .map_err(|cause| Refusal::Invalid { field: "assignee", cause })?;
        let index = self.named_task(task)?;
        self.check_can_move_forward("and its tasks cannot be assigned")?;
        if !self.is_current(index) {
            return Err(Refusal::WrongTaskStatus { task: task.clone(), why: "is not ready, running or failed" });
        }
        if !self.task(index).is_reassigned || self.task(index).assignee.as_ref() != assignee {
            self.edit_task(index, |state| (state.assignee, state.is_reassigned) = (assignee.cloned(), true));
            let entry = self.record_by(HistoryKind::Assigned, actor, cx.now);
            (entry.task, entry.detail) =
                (Some(task.clone()), Some(format!("to {}", assignee.map_or("anyone", |it| it))));
        }
        for id in self.open_attempts_of(index) {
            let holder = self.run(id).engine.clone().filter(|_| self.run(id).claimed).map(WorkerName);
            if assignee.is_some_and(|assignee| holder.is_none_or(|holder| holder.key() != assignee)) {
                self.call_off(id, actor, cx);
            }
        }
        Ok(())
    }

    fn named_task(&self, id: &Name) -> Result<TaskIndex, Refusal> {
        let workflow = &self.version().workflow;
        let task =
            workflow.task_named(id).ok_or_else(|| Refusal::UnknownTask(excerpt(id, limits::KEY_BYTES).into()))?;
        match workflow[task].kind {
            Kind::Engine { .. } => Ok(task),
            _ => Err(Refusal::WrongTaskStatus { task: id.clone(), why: "is not done by an engine or a worker" }),
        }
    }

    fn open_attempts_of(&self, task: TaskIndex) -> Vec<RunId> {
        let busy =
            [false, true].into_iter().flat_map(|undo| self.index().busy.range(RunId::all_of(Step { task, undo })));
        busy.copied().filter(|&id| matches!(self.run(id).state, RunState::Open(_))).collect()
    }

    /// Its holder may be in the middle of it. So its result is unknown, and only a person's slot is free at once.
    fn call_off(&mut self, id: RunId, actor: &Actor, cx: &mut Context) {
        self.record_if_unrecorded(id, cx.now);
        let (run, attempt) = (self.run(id), self.run(id).attempt());
        let until = match attempt.stage {
            AttemptStage::Accepted(until) => until,
            AttemptStage::Sent(_) | AttemptStage::Untimed => cx.now + self.timeout(id).unwrap_or_default(),
        };
        let released = Released { pool: attempt.pool.clone(), work: run.as_work(), until };
        let (holder, keeps_slot) = (run.engine.clone(), !self.is_with_a_person(id));
        let entry = self.record_run(HistoryKind::Released, id, cx.now);
        (entry.by, entry.reason, entry.engine) = (actor.name.clone(), actor.reason.clone().map(Reason::Given), holder);
        self.edit_run(id, |run| {
            (run.unknown, run.effect) = (true, true);
            run.released.extend(keeps_slot.then_some(released));
        });
        self.return_to_queue(id, Ending::Lost, cx);
    }

    /// Frees the slot of an attempt that an operator has called off, if this is one.
    pub(super) fn forget_released(&mut self, serial: u32) {
        if let Some(&id) = self.index().released.get(&serial) {
            self.edit_run(id, |run| run.released.retain(|released| released.work.serial != serial));
        }
    }
}
