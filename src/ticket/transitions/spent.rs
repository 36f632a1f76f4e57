//! Counts where each task's time goes, for reports. A stretch is added when it ends. Compensation is not counted.

use crate::report::TimeSpent;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Span, Time};
use crate::workflow::{Kind, TaskIndex};

impl Ticket {
    /// For each task that has run or waited. A ticket that has failed also counts what was under way then.
    pub fn time_spent(&self) -> impl Iterator<Item = (TaskIndex, TimeSpent)> {
        let with_open_stretches = |(task, state): (_, &TaskState)| {
            let mut spent = state.spent;
            if let Some(end) = self.header().finished_at {
                spent += self.open_wait(task, end);
                spent += self.open_runs(task, end);
            }
            (task, spent)
        };
        self.tasks_in_graph().map(with_open_stretches).filter(|(_, it)| *it != TimeSpent::default())
    }

    /// A queued run is about to go out.
    pub(super) fn count_queued(&mut self, id: RunId, now: Time) {
        let is_first = self.run(id).attempts == 0 && self.run(id).idle_since.is_none();
        self.count(id.step, TimeSpent { runs: is_first.into(), queued: self.idle_for(id, now), ..Default::default() });
    }

    /// A run's open attempt is about to end.
    pub(super) fn count_working(&mut self, id: RunId, may_go_on: bool, now: Time) {
        let working = (now - self.run(id).attempt().started_at).max(Span::ZERO);
        self.count(id.step, TimeSpent { working, ..TimeSpent::default() });
        if may_go_on || self.run(id).idle_since.is_some() {
            self.edit_run(id, |run| run.idle_since = may_go_on.then_some(now));
        }
    }

    /// A run's backoff is about to end.
    pub(super) fn count_backoff(&mut self, id: RunId, now: Time) {
        self.count(id.step, TimeSpent { waiting: self.idle_for(id, now), ..TimeSpent::default() });
        self.edit_run(id, |run| run.idle_since = Some(now));
    }

    /// A task is about to end. If it is a signal, a sleep or a call, all of its time was waiting.
    pub(super) fn count_wait(&mut self, task: TaskIndex, now: Time) {
        self.count(Step::forward(task), self.open_wait(task, now));
    }

    fn open_wait(&self, task: TaskIndex, now: Time) -> TimeSpent {
        if self.phase(task) != Phase::Active || self.is_engine_task(task) {
            return TimeSpent::default();
        }
        TimeSpent {
            runs: self.task(task).started_items.into(),
            waiting: self.ready_for(task, now),
            ..TimeSpent::default()
        }
    }

    /// A task that has failed is about to end once more, with no new wait.
    pub(super) fn uncount_ended_wait(&mut self, task: TaskIndex, now: Time) {
        if self.task(task).finished_at.is_some() && !self.is_engine_task(task) {
            self.edit_task(task, |state| {
                state.spent.runs = (state.spent.runs - i64::from(state.started_items)).max(0);
                state.ready_at = Some(now);
            });
        }
    }

    /// A task's runs are about to be abandoned. An attempt that stays open is counted when it ends.
    pub(super) fn count_abandoned(&mut self, task: TaskIndex, now: Time) {
        self.count(Step::forward(task), self.open_runs(task, now));
    }

    fn open_runs(&self, task: TaskIndex, now: Time) -> TimeSpent {
        if self.phase(task) != Phase::Active || !self.is_engine_task(task) {
            return TimeSpent::default();
        }
        let (step, unstarted) = (Step::forward(task), self.task(task).unstarted_items());
        let mut spent = TimeSpent { queued: self.ready_for(task, now).times(unstarted.into()), ..Default::default() };
        for (id, run) in self.runs_of(step) {
            match &run.state {
                RunState::Queued => spent.queued = spent.queued + self.idle_for(id, now),
                RunState::Backoff(_) => spent.waiting = spent.waiting + self.idle_for(id, now),
                RunState::Open(attempt) if self.is_with_a_person(id) => {
                    spent.working = spent.working + (now - attempt.started_at);
                }
                _ => {}
            }
        }
        spent
    }

    fn is_engine_task(&self, task: TaskIndex) -> bool {
        self.definition(Step::forward(task)).is_some_and(|task| matches!(task.kind, Kind::Engine { .. }))
    }

    fn ready_for(&self, task: TaskIndex, now: Time) -> Span {
        (now - self.task(task).ready_at.unwrap_or(now)).max(Span::ZERO)
    }

    fn idle_for(&self, id: RunId, now: Time) -> Span {
        (now - self.task(id.step.task).ready_at.max(self.run(id).idle_since).unwrap_or(now)).max(Span::ZERO)
    }

    fn count(&mut self, step: Step, spent: TimeSpent) {
        if !step.undo && spent != TimeSpent::default() {
            self.edit_task(step.task, |state| state.spent += spent);
        }
    }
}
