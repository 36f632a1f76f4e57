//! Rework: a `back_to` or a `rewind` starts a new *pass* of a task and of all that has followed from it.
//!
//! The ticket has one state for each task, that of its current pass. An earlier pass is dropped, unless it still has an
//! open attempt or may have to be compensated. Then it moves to an index beyond the graph, as a task does that a
//! migration retires. So a pass costs the same however many came before it.

use std::collections::BTreeSet;

use super::context::{Context, Interrupted};
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, Ticket};
use crate::value::{Name, limits};
use crate::workflow::TaskIndex;

/// Roughly what starting one task anew adds to a commit.
const BYTES_PER_TASK: usize = 300;
/// A repeated `/complete` is recognised for this many attempts of a task's earlier passes.
const REMEMBERED_SUCCESSES: usize = 8;

/// The tasks that start anew.
pub(super) struct NewPass {
    tasks: BTreeSet<TaskIndex>,
    /// What has to be in memory, because the compensation of the pass that ends needs a copy.
    pub to_copy: Vec<PayloadKey>,
}

impl Ticket {
    /// The target, what has followed from it, and what those tasks have withdrawn.
    pub(super) fn plan_pass(&self, target: TaskIndex) -> NewPass {
        let workflow = &self.version().workflow;
        let mut tasks = BTreeSet::from([target]);
        let mut to_visit = vec![target];
        // A task that has not settled has had no bearing on any other.
        while let Some(task) = to_visit.pop() {
            if !self.has_settled(task) {
                continue;
            }
            let is_revived = |other: &TaskIndex| {
                self.tasks().get(other).is_some_and(|state| state.withdrawal.is_some())
                    && self.cause_to_withdraw(*other, |named| tasks.contains(&named)).is_none()
            };
            let revived: Vec<_> = workflow[task].withdraws.iter().copied().filter(is_revived).collect();
            let next = workflow[task].successors.iter().copied().chain(revived);
            to_visit.extend(next.filter(|&next| tasks.insert(next)));
        }
        let to_copy = tasks.iter().flat_map(|&task| self.payloads_for_undo(task)).collect();
        NewPass { tasks, to_copy }
    }

    fn check_room_for_pass(&self, pass: &NewPass) -> Result<(), String> {
        let copies = pass.to_copy.iter().filter_map(|payload| self.payloads().all().get(payload));
        if self.index().earlier_passes >= limits::RETURNS as usize {
            Err("the ticket has reached the limit of 100,000 tasks of earlier passes that it may have to undo".into())
        } else if copies.map(|payload| payload.bytes()).sum::<usize>() > limits::TICKET_OUTPUT_BYTES {
            Err("what the undos of this pass need is larger than the limit of 64 MiB; give them an `input`".into())
        } else {
            Ok(())
        }
    }

    /// Ends a task in `phase` by one of its `back_to` emits. A failure says why it may not.
    pub(super) fn take_return(
        &mut self,
        task: TaskIndex,
        position: u32,
        phase: Phase,
        cx: &mut Context,
    ) -> Result<Result<(), Failure>, Interrupted> {
        let version = self.version().clone();
        let back = &version.workflow[task].returns[position as usize];
        let (id, target) = (&version.workflow[task].id, &version.workflow[back.target].id);
        let taken = self.task(task).passes.returns.get(&position).copied().unwrap_or_default();
        let past_limit = |message: String| Ok(Err(Failure::new(FailureCode::LimitExceeded, message)));
        if taken >= back.at_most {
            let cause = self.task(task).error.as_ref().map_or(String::new(), |error| format!(": {}", error.message));
            return past_limit(format!("it would go back to {target} more than its `at_most` of {taken} times{cause}"));
        }
        let pass = self.plan_pass(back.target);
        if let Err(cause) = self.check_room_for_pass(&pass) {
            return past_limit(cause);
        }
        if !cx.quota.allows(BYTES_PER_TASK * pass.tasks.len()) || !self.require(pass.to_copy.iter().copied()) {
            return Err(cx.quota.interrupt());
        }

        let why = format!("{id} went back to {target}");
        // One item has failed, and others are under way or have yet to start.
        match self.task(task).runs_left as usize > self.failed_items(task).count() {
            true => self.withdraw(task, Withdrawal { by: None }, why.clone(), cx.now),
            false => self.end_task(task, phase, cx.now),
        }
        self.edit_task(task, |state| {
            state.exit = Some(Exit::Returned(position));
            state.passes.returns.insert(position, taken + 1);
        });
        cx.planner.observe(&version, task, self.task(task));
        let detail = format!("to {target}, {} of at most {} times", taken + 1, back.at_most);
        self.record_task(HistoryKind::WentBack, task, cx.now).detail = Some(detail);
        self.start_pass(&pass, &why, cx);
        Ok(Ok(()))
    }

    /// The task that a `rewind` names, if the ticket can go back to it.
    pub fn may_rewind(&self, id: &str) -> Result<TaskIndex, Refusal> {
        let Some(task) = self.version().workflow.task_named(id) else {
            let cause = format!("version {} has no task {id:?}", self.version().number);
            return Err(Refusal::Invalid { field: "task", cause });
        };
        if self.header().undo_ends_in.is_some() {
            return Err(self.wrong_status("and cannot be rewound, because its compensation has begun"));
        }
        let wrong_task = |why| Err(Refusal::WrongTaskStatus { task: id.into(), why });
        match self.phase(task) {
            Phase::Waiting => wrong_task("has not been reached, so there is nothing to go back to"),
            Phase::Skipped => wrong_task("was skipped; rewind to the task that chose the other branch"),
            _ if self.would_be_withdrawn_again(task) => {
                wrong_task("would be withdrawn at once; rewind to the task in its `until`, or to one before both")
            }
            _ => Ok(task),
        }
    }

    fn would_be_withdrawn_again(&self, task: TaskIndex) -> bool {
        self.cause_to_withdraw(task, |_| false).is_some() && {
            let pass = self.plan_pass(task);
            self.cause_to_withdraw(task, |named| pass.tasks.contains(&named)).is_some()
        }
    }

    pub(super) fn rewind(&mut self, id: &Name, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        let target = self.may_rewind(id)?;
        let pass = self.plan_pass(target);
        self.check_room_for_pass(&pass).map_err(|cause| Refusal::PastLimit { field: "task", cause })?;
        if self.status() == Status::Failed {
            let workflow = &self.version().workflow;
            let is_taken_back = |task| pass.tasks.contains(&task);
            if self
                .fired_ends()
                .any(|end| workflow[end].fails_ticket && !workflow[end].emitter.is_some_and(is_taken_back))
            {
                return Err(self.wrong_status("by an end event that does not follow this task; rewind further"));
            }
            self.check_deadline_allows_resuming(cx.calendars, cx.now)?;
        }

        self.record_by(HistoryKind::Rewound, actor, cx.now).task = Some(id.clone());
        let finished = self.status().is_finished();
        if let Some(completed_at) = self.header().finished_at.filter(|_| self.status() == Status::Completed) {
            // The time for which it was closed does not count against it.
            self.edit_header().edit_clock().stop(completed_at);
            self.restart_clock(cx);
        }
        self.renew_used_up_returns();
        self.start_pass(&pass, &format!("{} rewound the ticket to {id}", actor.name), cx);
        if finished {
            self.resume_finished(cx);
        }
        Ok(())
    }

    fn start_pass(&mut self, pass: &NewPass, why: &str, cx: &mut Context) {
        // Every copy is made before any output goes.
        pass.tasks.iter().for_each(|&task| self.keep_for_undo(task));
        for &task in &pass.tasks {
            if self.is_current(task) && self.phase(task) == Phase::Failed && self.all_runs_succeeded(task) {
                // Only its emits have failed, so its work stands, as it would if it had gone back by itself.
                self.edit_task(task, |state| state.phase = Phase::Succeeded);
            } else if self.is_current(task) && (self.phase(task) == Phase::Active || self.has_runs(task)) {
                self.withdraw(task, Withdrawal { by: None }, why.into(), cx.now);
            }
            self.end_pass(task);
        }
        self.advance_start_order();
        let skipped: Vec<_> = pass.tasks.iter().copied().filter(|&task| self.count_join(task) == Some(false)).collect();
        for task in skipped {
            self.record_task(HistoryKind::TaskSkipped, task, cx.now);
            self.pass_on(task, Exit::Skipped, cx);
        }
    }

    /// Leaves the task as if nothing had reached it, with its passes counted and its output as `previous`.
    fn end_pass(&mut self, task: TaskIndex) {
        if self.phase(task) == Phase::Waiting {
            return;
        }
        let owes_undo = self.owes_undo(task);
        match self.has_output(task) {
            true if owes_undo && self.has_undo(task) => {
                self.set_part(task, Part::Previous, self.part(task, Part::Output).cloned());
            }
            true => self.move_payload(PayloadKey::Of(task, Part::Output), PayloadKey::Of(task, Part::Previous)),
            false => self.set_part(task, Part::Previous, None),
        }
        let succeeded = self.runs_of(Step::forward(task)).filter(|(_, run)| run.state == RunState::Succeeded);
        let mut serials: Vec<_> = succeeded.map(|(_, run)| run.serial).filter(|&serial| serial > 0).collect();
        serials.extend(&self.task(task).passes.succeeded);
        serials.sort_unstable_by(|a, b| b.cmp(a));
        serials.truncate(REMEMBERED_SUCCESSES);

        let is_unwinding = self.phase(task).is_unwinding();
        let is_done = matches!(self.phase(task), Phase::Succeeded | Phase::Bypassed);
        if owes_undo || self.index().is_busy(Step::forward(task)) {
            self.set_aside(task);
        }
        self.reset_task(task, Phase::Waiting);
        self.edit_task(task, |state| {
            state.passes.earlier += 1;
            state.passes.succeeded = serials;
            state.passes.awaits_undo |= is_unwinding;
            state.passes.was_done |= is_done;
        });
    }

    /// Forgets an earlier pass that is of no more use, and lets the next one begin if it has waited for that.
    pub(super) fn drop_pass(&mut self, earlier: TaskIndex) {
        let was_unwinding = matches!(self.phase(earlier), Phase::Withdrawing | Phase::Undone);
        if let Some(task) = self.version().workflow.task_named(&self.task_id(earlier))
            && was_unwinding
            && self.tasks().get(&task).is_some_and(|state| state.passes.awaits_undo)
        {
            self.edit_task(task, |state| state.passes.awaits_undo = false);
        }
        self.remove_task(earlier);
    }

    /// After a migration, which may have dropped, renamed or brought back the task of a pass that is being undone.
    pub(super) fn follow_earlier_passes(&mut self) {
        let unwinding = self.tasks().iter().filter(|(_, state)| state.is_earlier_pass && state.phase.is_unwinding());
        let named = |(&earlier, _)| self.version().workflow.task_named(&self.task_id(earlier));
        let to_wait: BTreeSet<_> = unwinding.filter_map(named).collect();
        let differs = |(task, state): &(_, &TaskState)| state.passes.awaits_undo != to_wait.contains(task);
        for task in self.tasks_in_graph().filter(differs).map(|(task, _)| task).collect::<Vec<_>>() {
            self.edit_task(task, |state| state.passes.awaits_undo = to_wait.contains(&task));
        }
    }

    /// Counts a task's join from the events that have settled. Returns whether it runs, if that is known.
    fn count_join(&mut self, task: TaskIndex) -> Option<bool> {
        let workflow = &self.version().workflow;
        let mut count = JoinCount::new(workflow, &workflow[task]);
        for &event in &workflow[task].awaits {
            if let Some(emitter) = workflow[event].emitter
                && let Some(exit) = self.exit_of(emitter)
            {
                count.count_event(exit.events(&workflow[emitter]).any(|fired| fired == (event, true)));
            }
        }
        self.set_join(task, count)
    }
}
