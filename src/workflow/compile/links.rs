//! Checks that each id names something, and that each event has the right task on either side.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::workflow::ViolationCode::{AmbiguousBranch, FlowDirectionConflict, TaskEventConflict};
use crate::workflow::definition::{EventDefinition, EventKind, TaskDefinition};
use crate::workflow::violation::{ViolationReport, listing, quote};
use crate::workflow::{Condition, Definition, EventIndex, Task, TaskIndex, Workflow};

pub fn check(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) {
    let has_when = |task: &Task| task.emits.iter().any(|emit| matches!(emit.condition, Condition::When(_)));
    let branches = workflow.tasks.iter().map(has_when).collect();
    let mut checker =
        LinkChecker { definition, workflow, report, branches, declared: Default::default(), uses: Vec::new() };
    let tasks = || (0..).map(TaskIndex).zip(&definition.tasks);
    definition.events.iter().for_each(|event| checker.declare(event));
    tasks().for_each(|(task, written)| checker.use_events(task, written));
    (0..).map(EventIndex).zip(&definition.events).for_each(|(event, written)| checker.check_event(event, written));
    tasks().for_each(|(task, written)| checker.check_after(task, written));
    tasks().for_each(|(task, written)| checker.check_default_emit(task, written));
}

struct LinkChecker<'a> {
    definition: &'a Definition,
    workflow: &'a Workflow,
    report: &'a mut ViolationReport,
    /// By task: whether it has `when` emits.
    branches: Vec<bool>,
    declared: FxHashMap<&'a str, EventIndex>,
    /// By declared event.
    uses: Vec<Uses>,
}

/// The tasks that name an event, each with the position at which it does.
#[derive(Default)]
struct Uses {
    emits: Vec<(TaskIndex, usize)>,
    awaits: Vec<(TaskIndex, usize)>,
}

impl<'a> LinkChecker<'a> {
    fn id(&self, task: TaskIndex) -> &'a str {
        &self.definition.tasks[task.0 as usize].id
    }

    fn declare(&mut self, written: &'a EventDefinition) {
        let index = EventIndex(self.uses.len() as u32);
        let pointer = |field| format!("/events/{}/{field}", index.0);
        let id = written.id.as_str();
        self.report.check_name(id, || pointer("id"));
        if *self.declared.entry(&written.id).or_insert(index) != index {
            self.report.invalid(pointer("id"), &[id], format!("two events have the id {}; rename one", quote(id)));
        }
        if written.fail == Some(true) && written.kind != Some(EventKind::End) {
            let message = format!("event {} has `fail: true`, which is for end events; add `kind: end`", quote(id));
            self.report.invalid(pointer("fail"), &[id], message);
        }
        self.uses.push(Uses::default());
    }

    fn use_events(&mut self, task: TaskIndex, written: &'a TaskDefinition) {
        for (position, id) in self.distinct(task, "awaits", written.awaits.iter().map(|id| Some(&**id))) {
            if let Some(event) = self.event_named(id, task, "awaits", position) {
                self.uses[event.0 as usize].awaits.push((task, position));
            }
        }
        for (position, id) in self.distinct(task, "emits", written.emits.iter().map(|emit| emit.event())) {
            if let Some(event) = self.event_named(id, task, "emits", position) {
                self.uses[event.0 as usize].emits.push((task, position));
            }
        }
    }

    /// The ids in one of a task's lists with their positions, less those that repeat.
    fn distinct(
        &mut self,
        task: TaskIndex,
        field: &str,
        ids: impl Iterator<Item = Option<&'a str>>,
    ) -> Vec<(usize, &'a str)> {
        let mut seen = FxHashSet::default();
        let mut distinct = Vec::new();
        for (position, id) in ids.enumerate().filter_map(|(position, id)| Some((position, id?))) {
            if seen.insert(id) {
                distinct.push((position, id));
            } else if !self.report.is_full() {
                let owner = self.id(task);
                let message = format!("task {} lists {} twice in `{field}`; keep one", quote(owner), quote(id));
                self.report.invalid(task.pointer(format_args!("{field}/{position}")), &[owner, id], message);
            }
        }
        distinct
    }

    fn event_named(&mut self, id: &str, task: TaskIndex, field: &str, position: usize) -> Option<EventIndex> {
        let event = self.declared.get(id).copied();
        if event.is_none() {
            let guess = self.report.suggest(id, self.definition.events.iter().map(|event| event.id.as_str()));
            let advice = match self.workflow.task_named(id) {
                Some(_) => "tasks follow each other by `after`",
                None => "declare it under `events`",
            };
            let owner = self.id(task);
            let message = format!("task {} {field} the unknown event {}{guess}; {advice}", quote(owner), quote(id));
            self.report.invalid(task.pointer(format_args!("{field}/{position}")), &[owner, id], message);
        }
        event
    }

    fn check_event(&mut self, index: EventIndex, written: &EventDefinition) {
        if self.declared[written.id.as_str()] != index {
            return; // `declare` has reported the repeated id.
        }
        let Uses { emits, awaits } = std::mem::take(&mut self.uses[index.0 as usize]);
        self.refuse_sharing(&written.id, &emits, "emit", "give each its own event, and await them with `join: any`");
        self.refuse_sharing(&written.id, &awaits, "await", "emit one event for each of them");
        self.check_direction(index, written);
    }

    fn refuse_sharing(&mut self, event: &str, uses: &[(TaskIndex, usize)], verb: &str, advice: &str) {
        let Some(&(second, position)) = uses.get(1) else { return };
        let mut nodes: Vec<_> = uses.iter().map(|&(task, _)| self.id(task)).collect();
        let message = format!("tasks {} {verb} the same event, {}; {advice}", listing(&nodes), quote(event));
        nodes.push(event);
        self.report.add(TaskEventConflict, second.pointer(format_args!("{verb}s/{position}")), &nodes, message);
    }

    fn check_direction(&mut self, index: EventIndex, written: &EventDefinition) {
        let (emitter, awaiter) = (self.workflow[index].emitter, self.workflow[index].awaiter);
        let kind = written.kind.unwrap_or_default();
        let emitter_fault = match kind {
            EventKind::Start => emitter.map(|_| "is a start event, yet is emitted; drop `kind: start` or the emit"),
            _ => emitter.is_none().then_some("is emitted by no task; add it to a task's `emits`, or remove it"),
        };
        let awaiter_fault = match kind {
            EventKind::End => awaiter.map(|_| "is an end event, yet is awaited; drop `kind: end`, or do not await it"),
            _ if awaiter.is_some() => None,
            EventKind::Start => Some("is awaited by no task; add it to a task's `awaits`, or remove it"),
            _ => Some("is awaited by no task; add it to a task's `awaits`, or give it `kind: end`"),
        };
        for (fault, task) in [(emitter_fault, emitter), (awaiter_fault, awaiter)] {
            let Some(fault) = fault else { continue };
            let nodes: Vec<_> = [written.id.as_str()].into_iter().chain(task.map(|task| self.id(task))).collect();
            let message = format!("event {} {fault}", quote(&written.id));
            self.report.add(FlowDirectionConflict, format!("/events/{}", index.0), &nodes, message);
        }
    }

    fn check_after(&mut self, task: TaskIndex, written: &'a TaskDefinition) {
        for (position, id) in self.distinct(task, "after", written.after.iter().map(|id| Some(&**id))) {
            let pointer = || task.pointer(format_args!("after/{position}"));
            let nodes = [&written.id, id];
            let follows = || format!("task {} is after {}", quote(&written.id), quote(id));
            let Some(earlier) = self.workflow.task_named(id) else {
                let guess = self.report.suggest(id, self.definition.tasks.iter().map(|task| task.id.as_str()));
                let advice =
                    if self.declared.contains_key(id) { "events go under `awaits`" } else { "add it, or mend the id" };
                self.report.invalid(pointer(), &nodes, format!("{}, which is no task{guess}; {advice}", follows()));
                continue;
            };
            if self.branches[earlier.0 as usize] {
                let advice = "await the event of one branch, or have it emit a plain event to follow it on all";
                let message = format!("{}, which branches by `when`; {advice}", follows());
                self.report.add(AmbiguousBranch, pointer(), &nodes, message);
            }
        }
    }

    fn check_default_emit(&mut self, index: TaskIndex, written: &TaskDefinition) {
        let mut emits = self.workflow[index].emits.iter();
        if !emits.any(|emit| matches!(emit.condition, Condition::Always | Condition::Otherwise)) {
            let advice = "add an emit with `otherwise: true`, to an end event if nothing should follow";
            let message = format!("task {} leads nowhere if no `when` holds; {advice}", quote(&written.id));
            self.report.add(FlowDirectionConflict, index.pointer("emits"), &[&written.id], message);
        }
    }
}
