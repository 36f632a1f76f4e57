//! What transitions and views may read of a ticket.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Ticket;
use super::index::Index;
use super::payloads::{Part, PayloadKey, Payloads};
use crate::ticket::model::{Phase, Run, RunId, Step, TaskState};
use crate::value::{Json, Name};
use crate::workflow::{EventIndex, Task, TaskIndex, Version};

impl Ticket {
    /// Those that anything has reached.
    pub(in crate::ticket) fn tasks(&self) -> &BTreeMap<TaskIndex, Box<TaskState>> {
        &self.tasks
    }

    /// Panics if nothing has reached the task, as does [`Self::run`] for a run that has not begun.
    pub(in crate::ticket) fn task(&self, task: TaskIndex) -> &TaskState {
        self.tasks.get(&task).expect("a task that has been reached has a state")
    }

    pub(in crate::ticket) fn phase(&self, task: TaskIndex) -> Phase {
        self.tasks.get(&task).map_or(Phase::Waiting, |state| state.phase)
    }

    pub(in crate::ticket) fn has_settled(&self, task: TaskIndex) -> bool {
        self.tasks.get(&task).is_some_and(|state| state.exit.is_some())
    }

    pub(in crate::ticket) fn runs(&self) -> &BTreeMap<RunId, Box<Run>> {
        &self.runs
    }

    pub(in crate::ticket) fn run(&self, id: RunId) -> &Run {
        self.runs.get(&id).expect("a run that has begun has a state")
    }

    pub(in crate::ticket) fn runs_of(&self, step: Step) -> impl DoubleEndedIterator<Item = (RunId, &Run)> {
        self.runs.range(RunId::all_of(step)).map(|(id, run)| (*id, &**run))
    }

    /// The ids of the runs that `wanted` picks, collected so that the runs can then be edited.
    pub(in crate::ticket) fn runs_where(&self, wanted: impl Fn(RunId, &Run) -> bool) -> Vec<RunId> {
        self.runs.iter().filter(|(id, run)| wanted(**id, run)).map(|(id, _)| *id).collect()
    }

    pub(in crate::ticket) fn index(&self) -> &Index {
        &self.index
    }

    pub(in crate::ticket) fn payloads(&self) -> &Payloads {
        &self.payloads
    }

    pub(in crate::ticket) fn part(&self, task: TaskIndex, part: Part) -> Option<&Json> {
        self.payloads.get(PayloadKey::Of(task, part))
    }

    pub(in crate::ticket) fn has_part(&self, task: TaskIndex, part: Part) -> bool {
        self.payloads.all().contains_key(&PayloadKey::Of(task, part))
    }

    /// The output of a task that succeeded.
    pub(in crate::ticket) fn output(&self, task: TaskIndex) -> Option<&Json> {
        self.has_output(task).then(|| self.part(task, Part::Output))?
    }

    pub(in crate::ticket) fn has_output(&self, task: TaskIndex) -> bool {
        self.has_part(task, Part::Output) && !matches!(self.phase(task), Phase::Failed | Phase::Bypassed)
    }

    /// The budget of the task's last item.
    pub(in crate::ticket) fn budget_ms(&self, task: TaskIndex) -> Option<i64> {
        self.runs_of(Step::forward(task)).next_back().and_then(|(_, run)| run.budget_ms)
    }

    /// The items of a `for_each` task, once [`Self::unpack_items`] has split them.
    pub(in crate::ticket) fn items(&self, task: TaskIndex) -> Option<&[Json]> {
        self.unpacked.get(&task).map(Vec::as_slice)
    }

    pub(in crate::ticket) fn fired_ends(&self) -> impl Iterator<Item = EventIndex> {
        let workflow = &self.version.workflow;
        let settled = self
            .tasks
            .iter()
            .filter_map(|(task, state)| Some(state.exit.as_ref()?.events(workflow.tasks.get(task.0 as usize)?)));
        settled.flatten().filter(|&(event, fired)| fired && workflow[event].awaiter.is_none()).map(|(event, _)| event)
    }

    /// The end events that have fired.
    pub(in crate::ticket) fn outcome(&self) -> Vec<Name> {
        self.fired_ends().map(|event| self.version.workflow[event].id.clone()).collect()
    }

    /// The version that defines a step, and the step there. None for a retired task with nothing to undo.
    pub(in crate::ticket) fn defining_version(&self, step: Step) -> Option<(&Arc<Version>, Step)> {
        match self.tasks.get(&step.task).and_then(|state| state.undo_from).filter(|_| step.undo) {
            Some((id, task)) => {
                let former = self.former_versions.iter().find(|version| version.id == id);
                Some((former.expect("a version whose undo is kept stays with the ticket"), Step { task, ..step }))
            }
            None => (!self.is_retired(step.task)).then_some((&self.version, step)),
        }
    }

    /// Whether a task is one that only an earlier version had.
    pub(in crate::ticket) fn is_retired(&self, task: TaskIndex) -> bool {
        task.0 as usize >= self.version.workflow.tasks.len()
    }

    pub(in crate::ticket) fn definition(&self, step: Step) -> Option<&Task> {
        self.defining_version(step).map(|(version, step)| &version.workflow[step.task])
    }

    pub(in crate::ticket) fn task_id(&self, task: TaskIndex) -> Name {
        match self.version.workflow.tasks.get(task.0 as usize) {
            Some(definition) => definition.id.clone(),
            None => self.task(task).retired.clone().expect("a retired task keeps its id"),
        }
    }
}
