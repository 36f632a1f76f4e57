//! A migration while it is tried, and its first step: carrying over what has started or finished.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use crate::ticket::model::{Migration, Passes, Phase, Step, TaskState};
use crate::ticket::state::{Part, Ticket};
use crate::value::{Json, Name, limits};
use crate::workflow::{Kind, Return, TaskIndex, Violation, ViolationCode, Workflow};

pub(super) struct Trial<'a> {
    pub old: &'a Ticket,
    pub new: Ticket,
    migration: &'a Migration,
    /// The ids in the old version that `rename` gives to other tasks.
    displaced: BTreeSet<&'a Name>,
    /// For each task that is carried over, its index in the old ticket.
    pub sources: BTreeMap<TaskIndex, TaskIndex>,
    copied_bytes: usize,
    pub violations: Vec<Violation>,
}

impl<'a> Trial<'a> {
    pub fn new(old: &'a Ticket, migration: &'a Migration, displaced: BTreeSet<&'a Name>) -> Self {
        let new = old.clone();
        Self { old, new, migration, displaced, sources: BTreeMap::new(), copied_bytes: 0, violations: Vec::new() }
    }

    pub fn target(&self) -> &'a Workflow {
        &self.migration.target.workflow
    }

    /// The target's task for one of the ticket's.
    pub fn counterpart(&self, old: TaskIndex) -> Option<TaskIndex> {
        let id = self.old.task_id(old);
        match self.migration.rename.get(&id) {
            Some(new) => self.target().task_named(new),
            None if self.displaced.contains(&id) => None,
            None => self.target().task_named(&id),
        }
    }

    pub fn refuse(&mut self, code: ViolationCode, nodes: Vec<Name>, message: String) {
        let task = nodes.iter().find_map(|id| self.target().task_named(id));
        let pointer = task.map_or("/tasks".into(), |task| format!("/tasks/{}", task.0));
        self.violations.push(Violation { code, message, nodes, pointer });
    }

    /// Renumbers the tasks whose state still counts, and drops the state of the others.
    pub fn carry_over(&mut self) {
        let mut retired = (self.target().tasks.len() as u32..).map(TaskIndex);
        let mut new_index = BTreeMap::new();
        for (&old, state) in self.old.tasks() {
            let counterpart = self.counterpart(old);
            if state.is_earlier_pass {
                let renamed =
                    counterpart.map(|new| &self.target()[new].id).filter(|&id| Some(id) != state.retired.as_ref());
                renamed.inspect(|&id| self.new.edit_task(old, |state| state.retired = Some(id.clone())));
                new_index.extend(retired.next().map(|new| (old, new)));
                continue;
            }
            let index = match counterpart {
                Some(new) => self.goes_on_as(old, state, new).then_some(new),
                None => self.retires(old, state).then(|| retired.next()).flatten(),
            };
            if index.is_some() {
                self.keep_input_and_undo(old, state, counterpart);
            }
            // A task that is entered afresh still has its earlier passes.
            let has_passes = counterpart.filter(|_| state.passes != Passes::default());
            if let Some(new) = has_passes {
                if index.is_none() {
                    self.new.reset_task(old, Phase::Waiting);
                }
                self.keep_returns(old, state, new);
            }
            if let Some(new) = index.or(has_passes) {
                new_index.insert(old, new);
                self.sources.insert(new, old);
            } else {
                self.new.remove_parts(old);
            }
        }
        self.new.change_version(self.migration.target.clone(), new_index);
    }

    /// Each count goes with the return that leads to the same task on the same kind of condition.
    fn keep_returns(&mut self, old: TaskIndex, state: &TaskState, new: TaskIndex) {
        let before = self.old.definition(Step::forward(old)).map_or(&[][..], |task| &task.returns);
        let mut returns = BTreeMap::new();
        for (back, &taken) in
            state.passes.returns.iter().filter_map(|(&at, taken)| Some((before.get(at as usize)?, taken)))
        {
            let is_it = |(position, after): &(u32, &Return)| {
                self.counterpart(back.target) == Some(after.target)
                    && discriminant(&back.condition) == discriminant(&after.condition)
                    && !returns.contains_key(position)
            };
            let position = (0..).zip(&self.target()[new].returns).find(is_it).map(|(position, _)| position);
            returns.extend(position.map(|position| (position, taken)));
        }
        self.new.edit_task(old, |state| state.passes.returns = returns);
    }

    fn is_under_way(&self, old: TaskIndex, state: &TaskState) -> bool {
        (state.phase == Phase::Active && state.started_at.is_some()) || self.old.index().is_busy(Step::forward(old))
    }

    fn goes_on_as(&mut self, old: TaskIndex, state: &TaskState, new: TaskIndex) -> bool {
        let (before, after) = (self.old.definition(Step::forward(old)), &self.target()[new]);
        let same_kind = before.is_none_or(|before| discriminant(&before.kind) == discriminant(&after.kind))
            && state.items.is_some() == after.for_each.is_some();
        if state.exit.is_some() {
            return state.phase != Phase::Skipped;
        }
        if state.started_at.is_none() {
            // A plain task that waits in a queue keeps the time at which it became ready.
            let plain = matches!(after.kind, Kind::Engine { .. })
                && after.bypass_if.is_none()
                && after.pool_choice.is_none()
                && state.pool.is_none()
                && state.items.is_none();
            return state.phase == Phase::Active && same_kind && plain;
        }
        let has_effect = self.old.runs_of(Step::forward(old)).any(|(_, run)| run.may_have_effect());
        if !same_kind && (has_effect || self.is_under_way(old, state)) {
            let id = &after.id;
            let message = format!("task {id:?} has started, and would become another kind of task; keep its kind");
            self.refuse(ViolationCode::FlowDirectionConflict, vec![id.clone()], message);
            return true;
        }
        same_kind
    }

    /// A task that has run stays on record, so that it can be undone and never runs again.
    fn retires(&mut self, old: TaskIndex, state: &TaskState) -> bool {
        if self.is_under_way(old, state) {
            let id = self.old.task_id(old);
            let message = format!(
                "task {id:?} is running, and version {} lacks it; name its successor in `rename`, or let it finish",
                self.migration.target.number
            );
            self.refuse(ViolationCode::FlowDirectionConflict, vec![id], message);
            return false;
        }
        self.new.abandon_runs(Step::forward(old));
        if state.phase == Phase::Enabled && state.started_at.is_some() {
            // It had failed, and was about to be tried again.
            self.new.edit_task(old, |state| state.phase = Phase::Failed);
        }
        // Should it come back, its next pass must not get the idempotency keys of an earlier one.
        let has_only_passes = state.started_at.is_none() && state.passes.earlier > 0;
        if has_only_passes {
            self.new.reset_task(old, Phase::Waiting);
            self.new.edit_task(old, |state| state.retired = Some(self.old.task_id(old)));
        }
        state.started_at.is_some() || has_only_passes
    }

    /// The outputs in a task's default input are copied, since its predecessors will be other ones.
    fn keep_upstream(&mut self, old: TaskIndex) {
        if self.copied_bytes > limits::TICKET_OUTPUT_BYTES {
            return;
        }
        let upstream = Json::of(&self.old.upstream(old));
        self.copied_bytes += upstream.bytes();
        self.new.set_part(old, Part::Upstream, Some(upstream));
        if self.copied_bytes > limits::TICKET_OUTPUT_BYTES {
            let message = "the tasks that have started and would get other predecessors have more than the limit of \
                64 MiB of inputs to keep; keep their predecessors' ids";
            self.refuse(ViolationCode::DataFlowConflict, vec![self.old.task_id(old)], message.into());
        }
    }

    fn keep_input_and_undo(&mut self, old: TaskIndex, state: &TaskState, counterpart: Option<TaskIndex>) {
        if state.started_at.is_none() {
            return;
        }
        let (source, target) = (&self.old.version().workflow, self.target());
        let before = self.old.definition(Step::forward(old));
        let after = counterpart.map(|new| &target[new]);
        let same_upstream = before.zip(after).is_some_and(|(before, after)| {
            let keeps_its_id =
                |&task: &TaskIndex| self.counterpart(task).filter(|&new| target[new].id == source[task].id);
            before.predecessors.iter().map(keeps_its_id).eq(after.predecessors.iter().copied().map(Some))
        });
        if !same_upstream && !self.old.has_part(old, Part::Upstream) {
            self.keep_upstream(old);
        }

        let new_undo = after.and_then(|task| task.undo.as_ref());
        let undo_from = self.old.defining_version(Step { task: old, undo: true }).and_then(|(version, step)| {
            let undo = version.workflow[step.task].undo.as_ref()?;
            // One that has failed gives way, since the migration may be what mends it.
            let has_failed = state.phase == Phase::Undoing && state.error.is_some();
            let stands = new_undo.is_none_or(|new_undo| state.exit.is_some() && new_undo != undo && !has_failed);
            stands.then_some((version.id, step.task))
        });
        if undo_from.is_some() {
            for (part, fact, source) in self.old.facts_for_undo(old) {
                self.new.set_part(old, part, self.old.fact(fact, source));
            }
        }
        // A task that has started stays in its pool if the target would have it choose.
        if after.is_some_and(|task| task.pool_choice.is_some()) && state.pool.is_none() {
            let pool = self.old.pool_of(Step::forward(old)).cloned();
            self.new.edit_task(old, |state| state.pool = pool);
        }
        // One that has chosen stays where it may have had an effect, and otherwise goes to the target's only pool.
        let has_effect = self.old.runs_of(Step::forward(old)).any(|(_, run)| run.may_have_effect());
        if after.is_some_and(|task| task.pool_choice.is_none()) && state.pool.is_some() && !has_effect {
            self.new.edit_task(old, |state| state.pool = None);
        }
        let retired = counterpart.is_none().then(|| self.old.task_id(old));
        if (undo_from, &retired) != (state.undo_from, &state.retired) {
            self.new.edit_task(old, |state| (state.undo_from, state.retired) = (undo_from, retired));
        }
    }
}
