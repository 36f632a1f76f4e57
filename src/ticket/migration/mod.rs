//! Moves a ticket to another version.
//!
//! What has started or finished is carried over to a copy of the ticket. The target's graph is then
//! replayed from its start events, which derives everything else and shows each contradiction. The
//! copy replaces the ticket only if there is none.

mod conflicts;
mod replay;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use super::history::HistoryKind;
use super::state::{Part, Phase, TaskState};
use super::{Context, Migration, Refusal, Status, Step, Ticket};
use crate::value::{Json, Name, limits};
use crate::workflow::{Kind, TaskIndex, Version, Violation, ViolationCode, Workflow};

impl Migration {
    /// Checks `rename` against the target.
    pub fn new(target: Arc<Version>, rename: BTreeMap<Name, Name>) -> Result<Self, Refusal> {
        let mut taken = BTreeSet::new();
        for new in rename.values() {
            if target.workflow.task_named(new).is_none() {
                return Err(bad_rename(format!("version {} has no task {new:?}", target.number)));
            }
            if !taken.insert(new) {
                return Err(bad_rename(format!("two tasks are renamed to {new:?}")));
            }
        }
        Ok(Self { target, rename: Arc::new(rename) })
    }
}

fn bad_rename(cause: String) -> Refusal {
    Refusal::Invalid { field: "rename", cause }
}

/// One migration, while it is tried.
struct Trial<'a> {
    old: &'a Ticket,
    new: Ticket,
    migration: &'a Migration,
    /// The ids in the old version that `rename` gives to other tasks.
    displaced: BTreeSet<&'a Name>,
    /// For each task that is carried over, its index in the old ticket.
    sources: BTreeMap<TaskIndex, TaskIndex>,
    copied_bytes: usize,
    violations: Vec<Violation>,
}

impl Ticket {
    pub fn may_migrate(&self) -> Result<(), Refusal> {
        if !self.can_go_on() {
            return Err(self.wrong_status("and can no longer be migrated"));
        }
        Ok(())
    }

    pub(super) fn migrate(&mut self, migration: &Migration, actor: &Name, cx: &mut Context) -> Result<(), Refusal> {
        let (source, target) = (&self.version, &migration.target);
        self.may_migrate()?;
        if target.id == source.id {
            return Ok(());
        }
        // A misspelt id would make a finished task run again under its new one.
        let known = |id: &Name| source.workflow.task_named(id).is_some();
        if let Some((old, _)) = migration.rename.iter().find(|(old, new)| !known(old) && !known(new)) {
            return Err(bad_rename(format!("version {} has no task {old:?}", source.number)));
        }
        // A pair whose old id this version lacks is meant for tickets on other versions.
        let displaced = migration.rename.iter().filter(|(old, _)| known(old)).map(|(_, new)| new).collect();
        let detail = format!("from version {} to {}", source.number, target.number);

        let mut trial = Trial {
            old: self,
            new: self.clone(),
            migration,
            displaced,
            sources: BTreeMap::new(),
            copied_bytes: 0,
            violations: Vec::new(),
        };
        trial.carry_over();
        cx.evaluator.allow(limits::TASK_STEPS);
        trial.replay(cx);
        trial.check();
        if !trial.violations.is_empty() {
            return Err(Refusal::UnsafeMigration(trial.violations));
        }
        *self = trial.new;
        self.record_by(HistoryKind::Migrated, actor, cx.now).detail = Some(detail);
        self.take_up_new_version(cx);
        Ok(())
    }

    fn take_up_new_version(&mut self, cx: &mut Context) {
        self.replan(cx);
        self.follow_signal_timeouts(cx.now);
        if self.header.status == Status::Failed {
            self.edit_head().outcome = self.outcome();
            return;
        }
        // Only a task that an earlier migration dropped, and this one brings back, can be failed here.
        self.enable_failed_tasks();
        let failing_end = self.fired_ends().find(|&event| self.version.workflow[event].fails_ticket);
        if let Some(event) = failing_end {
            self.fail(self.failing_end(event), cx);
        }
    }
}

impl<'a> Trial<'a> {
    fn target(&self) -> &'a Workflow {
        &self.migration.target.workflow
    }

    /// The target's task for one of the ticket's.
    fn counterpart(&self, old: TaskIndex) -> Option<TaskIndex> {
        let id = self.old.task_id(old);
        match self.migration.rename.get(&id) {
            Some(new) => self.target().task_named(new),
            None if self.displaced.contains(&id) => None,
            None => self.target().task_named(&id),
        }
    }

    fn refuse(&mut self, code: ViolationCode, nodes: Vec<Name>, message: String) {
        let task = nodes.iter().find_map(|id| self.target().task_named(id));
        let pointer = task.map_or("/tasks".into(), |task| format!("/tasks/{}", task.0));
        self.violations.push(Violation { code, message, nodes, pointer });
    }

    /// Renumbers the tasks whose state still counts, and drops the state of the others.
    fn carry_over(&mut self) {
        let mut retired = (self.target().tasks.len() as u32..).map(TaskIndex);
        let mut new_index = BTreeMap::new();
        for (&old, state) in &self.old.tasks {
            let counterpart = self.counterpart(old);
            let index = match counterpart {
                Some(new) => self.goes_on_as(old, state, new).then_some(new),
                None => self.retires(old, state).then(|| retired.next()).flatten(),
            };
            if let Some(new) = index {
                self.keep_input_and_undo(old, state, counterpart);
                new_index.insert(old, new);
                self.sources.insert(new, old);
            } else {
                self.new.remove_parts(old);
            }
        }
        let (target, new) = (&self.migration.target, &mut self.new);
        new.renumber(&new_index);
        new.draft.renumberings.push(new_index);
        new.version = target.clone();
        let kept: BTreeSet<_> = new.tasks.values().filter_map(|state| Some(state.undo_from?.0)).collect();
        let candidates = self.old.former_versions.iter().chain([&self.old.version]);
        new.former_versions = kept.iter().filter_map(|id| candidates.clone().find(|v| v.id == *id).cloned()).collect();
        let header = new.edit_head();
        (header.version, header.former_versions) = (target.number, kept.into_iter().collect());
        new.reindex();
    }

    fn is_under_way(&self, old: TaskIndex, state: &TaskState) -> bool {
        (state.phase == Phase::Active && state.started_at.is_some()) || self.old.index.is_busy(Step::forward(old))
    }

    fn goes_on_as(&mut self, old: TaskIndex, state: &TaskState, new: TaskIndex) -> bool {
        let (before, after) = (self.old.definition(Step::forward(old)), &self.target()[new]);
        let same_kind = before.is_none_or(|before| discriminant(&before.kind) == discriminant(&after.kind))
            && state.items.is_some() == after.for_each.is_some();
        if state.passed.is_some() {
            return state.phase != Phase::Skipped;
        }
        if state.started_at.is_none() {
            // A plain task that waits in a queue keeps the time at which it became ready.
            let plain = matches!(after.kind, Kind::Engine { .. }) && after.bypass_if.is_none() && state.items.is_none();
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
        state.started_at.is_some()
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
        let (source, target) = (&self.old.version.workflow, self.target());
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
        let undo_from = self.old.origin(Step { task: old, undo: true }).and_then(|(version, step)| {
            let undo = version.workflow[step.task].undo.as_ref()?;
            let stands = new_undo.is_none_or(|new_undo| state.passed.is_some() && new_undo != undo);
            stands.then_some((version.id, step.task))
        });
        let retired = counterpart.is_none().then(|| self.old.task_id(old));
        if (undo_from, &retired) != (state.undo_from, &state.retired) {
            self.new.edit_task(old, |state| (state.undo_from, state.retired) = (undo_from, retired));
        }
    }
}
