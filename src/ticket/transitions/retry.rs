//! Resumes a failed ticket, running again only what failed.

use super::context::Context;
use crate::calendar::Calendars;
use crate::ticket::model::*;
use crate::ticket::state::{Part, Ticket};
use crate::value::Time;
use crate::workflow::{TaskIndex, WhenLate};

impl Ticket {
    /// Why `retry` cannot resume this ticket, if it cannot.
    pub(super) fn beyond_retry(&self) -> Option<&'static str> {
        match self.status() {
            Status::Failed if self.header().undo_ends_in.is_some() => {
                Some("and beyond retry, because its compensation has begun")
            }
            Status::Failed => self.fired_failing_end().map(|_| "by an end event, so there is nothing to retry"),
            Status::Running | Status::Paused | Status::Undoing | Status::Completed | Status::Cancelled => {
                Some("and only a failed one can be retried")
            }
        }
    }

    pub fn may_retry(&self, calendars: &Calendars, now: Time) -> Result<(), Refusal> {
        if let Some(why) = self.beyond_retry() {
            return Err(self.wrong_status(why));
        }
        self.check_deadline_allows_resuming(calendars, now)
    }

    pub(super) fn check_deadline_allows_resuming(&self, calendars: &Calendars, now: Time) -> Result<(), Refusal> {
        let header = self.header();
        // The stored deadline of a finished ticket has not followed the edits of its calendar.
        let by_sla = header.within.map(|within| header.clock().reaches(header.counts_in(calendars), within, now));
        let deadline = by_sla.or(header.deadline_if_restarted(calendars, now));
        if header.when_late == WhenLate::Fail && deadline.is_some_and(|deadline| deadline <= now) {
            return Err(self.wrong_status("and past its deadline with `when_late: fail`; patch the deadline first"));
        }
        Ok(())
    }

    pub(super) fn retry(&mut self, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        self.may_retry(cx.calendars, cx.now)?;
        self.record_by(HistoryKind::Retried, actor, cx.now);
        self.resume_finished(cx);
        Ok(())
    }

    /// Runs a finished ticket again, from wherever it has something to do.
    pub(super) fn resume_finished(&mut self, cx: &mut Context) {
        self.reopen(Status::Running, cx.now);
        let header = self.edit_header();
        (header.error, header.outcome, header.final_reading) = (None, Vec::new(), None);
        self.report_resumption();
        self.enable_failed_tasks();
        self.renew_failed_undos();
        self.resume_branches(cx);
    }

    /// The tasks that have failed the ticket.
    pub(super) fn failed_tasks(&self) -> impl Iterator<Item = TaskIndex> {
        let failed = self.tasks_in_graph().filter(|(_, state)| state.phase == Phase::Failed && state.exit.is_none());
        failed.map(|(task, _)| task)
    }

    /// They are then entered as if for the first time, except that those with runs go on with [`Self::run_again`].
    pub(super) fn enable_failed_tasks(&mut self) {
        self.renew_used_up_returns();
        for task in self.failed_tasks().collect::<Vec<_>>() {
            if self.has_runs(task) {
                self.edit_task(task, |state| (state.phase, state.error) = (Phase::Enabled, None));
            } else {
                let by_operator =
                    Some(self.task(task)).filter(|state| state.is_reassigned).map(|it| it.assignee.clone());
                self.reset_task(task, Phase::Enabled);
                if let Some(assignee) = by_operator {
                    self.edit_task(task, |state| (state.assignee, state.is_reassigned) = (assignee, true));
                }
            }
        }
    }

    /// As a run gets a full set of attempts, a task that has failed for want of returns gets them all again.
    pub(super) fn renew_used_up_returns(&mut self) {
        for task in self.failed_tasks().collect::<Vec<_>>() {
            if self.task(task).error.as_ref().is_some_and(|error| error.code == FailureCode::LimitExceeded) {
                self.edit_task(task, |state| state.passes.returns.clear());
            }
        }
    }

    pub(super) fn has_runs(&self, task: TaskIndex) -> bool {
        self.runs_of(Step::forward(task)).next().is_some()
    }

    /// Whether every run of a task has succeeded, or has failed and been tolerated.
    pub(super) fn all_runs_succeeded(&self, task: TaskIndex) -> bool {
        self.has_runs(task) && self.task(task).runs_left == 0
    }

    pub(super) fn run_again(&mut self, task: TaskIndex, cx: &mut Context) {
        let step = Step::forward(task);
        // If only its emits failed, a patch or a migration may have mended them, and its work stands.
        let worked = self.all_runs_succeeded(task);
        // Work that can be compensated is never done twice, since it would be undone only once.
        let repeatable = !self.needs_compensation(task);
        let may_start_over = worked && repeatable && self.has_part(task, Part::Output);
        let Ok(decision) = may_start_over.then(|| self.evaluate_emits(task, cx)).transpose() else { return };
        let start_over = decision.is_some_and(|decision| decision.is_err());
        // Runs are open or abandoned here only if an operator has settled the task.
        let again = self.runs_of(step).filter(|(_, run)| match run.state {
            RunState::Open(_) => false,
            RunState::Failed | RunState::Abandoned => start_over || !worked,
            _ => start_over,
        });
        let again: Vec<_> = again.map(|(id, _)| id).collect();
        if start_over {
            self.set_part(task, Part::Output, None);
            self.edit_task(task, |state| (state.runs_left, state.result_bytes) = (state.items.unwrap_or(1), 0));
        }
        if again.len() == self.runs_of(step).count() && self.runs_of(step).all(|(_, run)| !run.unknown) {
            self.set_part(task, Part::Upstream, None);
            self.set_part(task, Part::UpstreamErrors, None);
        }
        if !again.is_empty() || self.failed_items(task).next().is_none() {
            self.set_part(task, Part::Errors, None);
        }
        let resumes_child =
            |id: &RunId| self.edit_run(*id, Run::renew).is_some_and(|failure| failure.code == FailureCode::ChildFailed);
        let children: Vec<_> = again.into_iter().filter(resumes_child).collect();
        // The deadline goes first, since a child that missed its own refuses to retry.
        self.edit_task(task, |state| state.ready_at = Some(cx.now));
        self.pass_deadline_down(task, &children, cx);
        children.into_iter().for_each(|id| self.ask_child(id, ChildCommand::Retry));
        self.activate(task, cx);
    }
}
