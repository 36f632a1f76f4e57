//! An operator settles a task: completes it with an output of their own, skips it, or fails it.
//!
//! Its waits end, its children are cancelled and its open attempts are called off. Their answers still count for
//! compensation, but no longer for the task's result. A completed task tells that by having no runs left.

use std::mem::replace;

use super::context::{Context, Quota};
use crate::ticket::model::*;
use crate::ticket::state::{Part, Ticket};
use crate::value::{Json, Name, excerpt, limits};
use crate::workflow::TaskIndex;

impl Ticket {
    /// The task that an operator names, if it can be settled.
    pub fn may_settle(&self, id: &str) -> Result<TaskIndex, Refusal> {
        let unknown = || Refusal::UnknownTask(excerpt(id, limits::KEY_BYTES).into());
        let task = self.version().workflow.task_named(id).ok_or_else(unknown)?;
        self.check_can_move_forward("and its tasks cannot be settled")?;
        let why = match self.is_current(task) {
            true if self.cause_to_withdraw(task, |_| false).is_none() => return Ok(task),
            true => "is about to be withdrawn",
            false if self.has_settled(task) => "has passed on already; to have it done again, rewind to it",
            false => "has not been reached",
        };
        Err(Refusal::WrongTaskStatus { task: id.into(), why })
    }

    /// The task with this id whose `undo` has failed the ticket. It may be an earlier pass.
    pub fn failed_undo(&self, id: &str) -> Option<TaskIndex> {
        let has_failed = |task: &TaskIndex| self.task(*task).error.is_some() && self.task_id(*task) == id;
        self.index().undoing.iter().copied().find(has_failed).filter(|_| self.status() == Status::Failed)
    }

    /// Gives up the runs of an `undo` that have failed for good, and goes on as if they had succeeded.
    fn settle_undo(&mut self, task: TaskIndex, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        let is_compensating = self.header().undo_ends_in.is_some();
        let resumes = self.beyond_retry().is_none();
        if resumes {
            self.check_deadline_allows_resuming(cx.calendars, cx.now)?;
        }
        let entry = self.record_task(HistoryKind::Settled, task, cx.now);
        (entry.by, entry.reason) = (actor.name.clone(), actor.reason.clone().map(Reason::Given));
        entry.detail = Some("as undone".into());
        let step = Step { task, undo: true };
        for item in self.index().failed.get(&step).cloned().unwrap_or_default() {
            self.edit_run(RunId::new(step, item), |run| run.state = RunState::Succeeded);
            self.edit_task(task, |state| (state.runs_left, state.error) = (state.runs_left - 1, None));
        }
        if is_compensating {
            self.undo(actor, cx)?;
        } else if resumes {
            self.resume_finished(cx);
        }
        if self.task(task).runs_left == 0 {
            self.task_undone(task, cx.now);
        }
        Ok(())
    }

    /// Whether the blobs that settling needs are in memory. If not, they are noted as required.
    pub(super) fn prepare_to_settle(&mut self, id: &str, settlement: &Settlement) -> bool {
        let task = self.may_settle(id).ok().filter(|_| matches!(settlement, Settlement::Complete(_)));
        task.and_then(|task| self.run_that_lacks_input(task)).is_none_or(|run| self.require(self.input_payloads(run)))
    }

    /// An `undo` is told the input of what it compensates, even if that has never gone out.
    fn run_that_lacks_input(&self, task: TaskIndex) -> Option<RunId> {
        let id = RunId::new(Step::forward(task), 0);
        let is_needed = self.has_undo(task) && self.version().workflow[task].for_each.is_none();
        (is_needed && self.runs().get(&id).is_none_or(|run| run.key.is_none())).then_some(id)
    }

    pub(super) fn settle(
        &mut self,
        id: &Name,
        settlement: &Settlement,
        actor: &Actor,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        let is_failing = matches!(settlement, Settlement::Fail { .. });
        if let Some(task) = self.failed_undo(id).filter(|_| !is_failing) {
            return self.settle_undo(task, actor, cx);
        }
        let task = self.may_settle(id)?;
        let has_failed_the_ticket = self.header().error.as_ref().is_some_and(|error| error.task.as_ref() == Some(id));
        let resumes = has_failed_the_ticket && !is_failing && self.beyond_retry().is_none();
        if resumes {
            self.check_deadline_allows_resuming(cx.calendars, cx.now)?;
        }
        if let Settlement::Complete(output) = settlement {
            self.check_operators_output(task, output)?;
        }

        let entry = self.record_task(HistoryKind::Settled, task, cx.now);
        (entry.by, entry.reason) = (actor.name.clone(), actor.reason.clone().map(Reason::Given));
        entry.detail = Some(format!("as {}", settlement.status()));
        if is_failing && self.phase(task) == Phase::Failed {
            return Ok(());
        }
        self.call_off_runs(task, cx.now);
        self.set_part(task, Part::Errors, None);
        self.edit_task(task, |state| {
            state.error = None;
            // Resuming would try a failed task again.
            if state.phase == Phase::Failed {
                state.phase = Phase::Enabled;
            }
        });
        if resumes {
            self.resume_finished(cx);
        }
        match settlement {
            Settlement::Complete(output) => self.complete_by_hand(task, output, cx),
            Settlement::Skip => self.bypass(task, cx),
            Settlement::Fail { error } => {
                let message = error.as_deref().or(actor.reason.as_deref()).map(|it| excerpt(it, limits::ERROR_BYTES));
                let message = message.map_or_else(|| format!("failed by {}", actor.name), Into::into);
                self.fail_task(task, Failure::new(FailureCode::FailedByOperator, message), cx);
            }
        }
        Ok(())
    }

    fn check_operators_output(&self, task: TaskIndex, output: &Json) -> Result<(), Refusal> {
        let past_limit = |cause| Refusal::PastLimit { field: "output", cause };
        output.check(limits::PAYLOAD_BYTES).map_err(|error| past_limit(error.to_string()))?;
        self.check_room_for(output).map_err(|failure| past_limit(failure.message))?;
        let definition = &self.version().workflow[task];
        let outputs: Vec<Json> = match definition.for_each {
            None => vec![output.clone()],
            Some(_) if output.is_null() => Vec::new(),
            Some(_) => serde_json::from_str(output.text()).map_err(|_| {
                let cause = "a `for_each` task takes a list, or no output to keep those of its items".into();
                Refusal::Invalid { field: "output", cause }
            })?,
        };
        let Some(schema) = &definition.output_schema else { return Ok(()) };
        let checked = outputs.iter().try_for_each(|output| schema.check(output));
        checked.map_err(|cause| Refusal::OutputSchema { task: definition.id.clone(), cause })
    }

    /// Leaves the task active and with its result, so that its emits are followed as after any other.
    fn complete_by_hand(&mut self, task: TaskIndex, output: &Json, cx: &mut Context) {
        let has_items = self.version().workflow[task].for_each.is_some();
        if let Some(id) = self.run_that_lacks_input(task) {
            // A command cannot be taken up again half way. If the input cannot be made, the undo gets the default one.
            let quota = replace(&mut cx.quota, Quota::FULL);
            self.begin_run(id, cx).ok();
            cx.quota = quota;
        }
        if !has_items {
            let id = RunId::new(Step::forward(task), 0);
            self.edit_task(task, |state| state.started_items = 1);
            self.edit_run(id, |run| {
                (run.effect, run.error) = (true, None);
                if matches!(run.state, RunState::Queued | RunState::Failed) {
                    run.state = RunState::Abandoned;
                }
            });
        }
        if !(has_items && output.is_null()) {
            self.set_part(task, Part::Output, Some(output.clone()));
        }
        self.mark_started(task, cx.now);
        self.uncount_ended_wait(task, cx.now);
        self.edit_task(task, |state| {
            (state.phase, state.runs_left, state.finished_at) = (Phase::Active, 0, None);
            state.ready_at.get_or_insert(cx.now);
        });
    }

    /// Whether an operator has given the task its result, or has failed it, while some of its runs were under way.
    pub(super) fn is_settled_by_hand(&self, task: TaskIndex) -> bool {
        self.tasks().get(&task).is_some_and(|state| {
            let is_failed = state.error.as_ref().is_some_and(|error| error.code == FailureCode::FailedByOperator);
            is_failed || (state.started_at.is_some() && state.runs_left == 0)
        })
    }

    /// Takes the answer of a run whose task has been completed without it. Only its `undo` will see that output.
    pub(super) fn succeed_too_late(&mut self, id: RunId, output: Json, cx: &mut Context) {
        let task = id.step.task;
        self.set_part(task, Part::Result(id.item), self.has_undo(task).then_some(output));
        self.edit_run(id, |run| (run.state, run.error) = (RunState::Succeeded, None));
        self.record_run(HistoryKind::AnsweredLate, id, cx.now);
        self.wind_down(task, cx.now);
    }
}
