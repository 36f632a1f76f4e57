//! What transitions and views may read of a ticket.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Ticket;
use super::index::Index;
use super::payloads::{Part, PayloadKey, Payloads};
use crate::ticket::model::{Exit, Phase, Run, RunId, Step, TaskState};
use crate::value::{Json, Name};
use crate::workflow::{EventIndex, Mapping, Task, TaskIndex, Version};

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
        self.exit_of(task).is_some()
    }

    pub(in crate::ticket) fn exit_of(&self, task: TaskIndex) -> Option<&Exit> {
        self.tasks.get(&task)?.exit.as_ref()
    }

    /// Counts from 1.
    pub fn pass(&self, task: TaskIndex) -> u32 {
        1 + self.tasks.get(&task).map_or(0, |state| state.passes.earlier)
    }

    /// Those of the ticket's version that anything has reached.
    pub(in crate::ticket) fn tasks_in_graph(&self) -> impl Iterator<Item = (TaskIndex, &TaskState)> {
        let end = TaskIndex(self.version.workflow.tasks.len() as u32);
        self.tasks.range(..end).map(|(task, state)| (*task, &**state))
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
        self.has_part(task, Part::Output)
            && !matches!(self.phase(task), Phase::Failed | Phase::Bypassed)
            && self.task(task).withdrawal.is_none()
    }

    /// The payload that has the output of one run, if it has succeeded.
    pub(in crate::ticket) fn result_of(&self, task: TaskIndex, item: u32) -> PayloadKey {
        // A run that answers after an operator has completed its task keeps its output apart too.
        let is_apart = self.task(task).items.is_some() || self.has_part(task, Part::Result(item));
        PayloadKey::Of(task, if is_apart { Part::Result(item) } else { Part::Output })
    }

    /// The data that a run's input is made from.
    pub(in crate::ticket) fn data_of(&self, id: RunId) -> &Json {
        self.runs.get(&id).and_then(|run| self.payloads.get(PayloadKey::Data(run.edition))).unwrap_or(&self.data)
    }

    /// The budget of the task's last item.
    pub(in crate::ticket) fn budget_ms(&self, task: TaskIndex) -> Option<i64> {
        self.runs_of(Step::forward(task)).next_back().and_then(|(_, run)| run.budget_ms)
    }

    /// The items of a `for_each` task, once [`Self::unpack_items`] has split them.
    pub(in crate::ticket) fn items(&self, task: TaskIndex) -> Option<&[Json]> {
        self.unpacked.get(&task).map(Vec::as_slice)
    }

    /// The payload that [`Self::unpack_items`] would have to read.
    pub(in crate::ticket) fn packed_items(&self, task: TaskIndex) -> Option<PayloadKey> {
        (!self.unpacked.contains_key(&task)).then_some(PayloadKey::Of(task, Part::Items))
    }

    pub(in crate::ticket) fn fired_ends(&self) -> impl Iterator<Item = EventIndex> {
        let workflow = &self.version.workflow;
        let settled =
            self.tasks_in_graph().filter_map(|(task, state)| Some(state.exit.as_ref()?.events(&workflow[task])));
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
                let former = self.former_versions.iter().chain([&self.version]).find(|version| version.id == id);
                Some((former.expect("a version whose undo is kept stays with the ticket"), Step { task, ..step }))
            }
            None => (!self.is_retired(step.task)).then_some((&self.version, step)),
        }
    }

    /// The same for an attempt, which may still be open when its pass is over.
    pub(in crate::ticket) fn attempt_version(&self, step: Step) -> Option<(&Arc<Version>, Step)> {
        self.defining_version(step).or_else(|| {
            let (version, origin) = self.defining_version(Step { undo: true, ..step })?;
            Some((version, Step::forward(origin.task)))
        })
    }

    pub(in crate::ticket) fn attempt_definition(&self, step: Step) -> Option<&Task> {
        self.attempt_version(step).map(|(version, step)| &version.workflow[step.task])
    }

    /// The pool that a step goes to, if an engine runs it.
    pub(in crate::ticket) fn pool_of(&self, step: Step) -> Option<&Name> {
        let (version, defined) = self.defining_version(step)?;
        let task = &version.workflow[defined.task];
        let follows_task = !step.undo || task.undo.as_ref()?.follows_task;
        let chosen = self.tasks.get(&step.task).and_then(|state| state.pool.as_ref()).filter(|_| follows_task);
        chosen.or(defined.route(&version.workflow).map(|(_, pool)| pool))
    }

    /// The `input` of a task or of its `undo`.
    pub(in crate::ticket) fn mapping(&self, step: Step) -> Option<&Mapping> {
        let task = self.definition(step)?;
        if step.undo { task.undo.as_ref()?.input.as_ref() } else { task.input.as_ref() }
    }

    /// Whether a task is kept beyond the graph, from an earlier version or pass.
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
