//! Resumes a failed ticket, running again only what failed.

use super::family::Order;
use super::history::HistoryKind;
use super::state::{Part, Phase, Run, RunId, RunState, TaskState};
use super::{Context, FailureCode, Refusal, Status, Step, Ticket};
use crate::value::{Name, Time};
use crate::workflow::{TaskIndex, WhenLate};

impl Ticket {
    /// Why `retry` cannot resume this ticket, if it cannot.
    pub(super) fn beyond_retry(&self) -> Option<&'static str> {
        if self.header.status != Status::Failed {
            Some("and only a failed one can be retried")
        } else if self.header.undo_ends_in.is_some() {
            Some("and beyond retry, because its compensation has begun")
        } else if self.fired_ends().any(|event| self.version.workflow[event].fails_ticket) {
            Some("by an end event, so there is nothing to retry")
        } else {
            None
        }
    }

    pub fn may_retry(&self, now: Time) -> Result<(), Refusal> {
        if let Some(why) = self.beyond_retry() {
            return Err(self.wrong_status(why));
        }
        if self.header.when_late == WhenLate::Fail && self.header.deadline.is_some_and(|deadline| deadline <= now) {
            return Err(self.wrong_status("and past its deadline with `when_late: fail`; patch the deadline first"));
        }
        Ok(())
    }

    pub(super) fn retry(&mut self, actor: &Name, cx: &mut Context) -> Result<(), Refusal> {
        self.may_retry(cx.now)?;
        self.record_by(HistoryKind::Retried, actor, cx.now);
        self.reopen(Status::Running, cx.now);
        self.edit_head().error = None;
        self.report_resumption();
        self.enable_failed_tasks();
        self.go_on(cx);
        Ok(())
    }

    /// The tasks that have failed the ticket.
    pub(super) fn failed_tasks(&self) -> impl Iterator<Item = TaskIndex> {
        let failed = self.tasks.iter().filter(|(_, state)| state.phase == Phase::Failed && state.passed.is_none());
        failed.filter(|(_, state)| state.retired.is_none()).map(|(task, _)| *task)
    }

    /// They are then entered as if for the first time, except that those with runs go on with [`Self::run_again`].
    pub(super) fn enable_failed_tasks(&mut self) {
        for task in self.failed_tasks().collect::<Vec<_>>() {
            if self.has_runs(task) {
                self.edit_task(task, |state| (state.phase, state.error) = (Phase::Enabled, None));
            } else {
                self.restart_task(task, Phase::Enabled);
            }
        }
    }

    pub(super) fn has_runs(&self, task: TaskIndex) -> bool {
        self.runs_of(Step::forward(task)).next().is_some()
    }

    /// Whether every run of a task has succeeded.
    pub(super) fn has_worked(&self, task: TaskIndex) -> bool {
        self.has_runs(task) && self.tasks.get(&task).is_some_and(|state| state.left == 0)
    }

    pub(super) fn run_again(&mut self, task: TaskIndex, cx: &mut Context) {
        let step = Step::forward(task);
        // If only its emits failed, a patch or a migration may have mended them, and its work stands.
        let worked = self.has_worked(task);
        // Work that can be compensated is never done twice, since it would be undone only once.
        let repeatable = !self.owes_for(task);
        let may_start_over = worked && repeatable && self.has_part(task, Part::Output);
        let Ok(decision) = may_start_over.then(|| self.decide(task, cx)).transpose() else { return };
        let start_over = decision.is_some_and(|decision| decision.is_err());
        let again = self.runs_of(step).filter(|(_, run)| start_over || run.state == RunState::Failed);
        let again: Vec<_> = again.map(|(id, _)| id).collect();
        if start_over {
            self.set_part(task, Part::Output, None);
            self.edit_task(task, |state| (state.left, state.result_bytes) = (state.released, 0));
        }
        if again.len() == self.runs_of(step).count() && self.runs_of(step).all(|(_, run)| !run.unknown) {
            self.set_part(task, Part::Upstream, None);
        }
        let resumes_child =
            |id: &RunId| self.edit_run(*id, Run::renew).is_some_and(|failure| failure.code == FailureCode::ChildFailed);
        let children: Vec<_> = again.into_iter().filter(resumes_child).collect();
        // The deadline goes first, since a child that missed its own refuses to retry.
        self.edit_task(task, |state| state.ready_at = Some(cx.now));
        self.hand_down_deadline(task, &children, cx);
        children.into_iter().for_each(|id| self.ask_child(id, Order::Retry));
        self.activate(task, cx);
    }

    /// Forgets a task that has had no effect, so that it is entered afresh.
    pub(super) fn restart_task(&mut self, task: TaskIndex, phase: Phase) {
        for id in self.runs_of(Step::forward(task)).map(|(id, _)| id).collect::<Vec<_>>() {
            self.remove_run(id);
        }
        self.unpacked.remove(&task);
        self.remove_parts(task);
        self.edit_task(task, |state| *state = TaskState { phase, ..Default::default() });
    }
}
