//! From a [`Definition`] to a [`Workflow`], by way of every rule that a definition must meet.
//!
//! Each pass reports what it finds and leaves a graph that the next can still work on, so one answer lists
//! every violation. None recurses along the graph. Stored tickets refer to tasks and emits by position,
//! so one definition must always give the same graph.

mod branches;
mod data_flow;
mod formula;
mod links;
mod order;
#[cfg(test)]
mod properties;
mod task;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

use super::expression::Patterns;
use super::violation::{Report, quote};
use super::{DataSchema, Definition, TaskIndex, Violation, Workflow};
use crate::value::{Name, check_name};

impl Workflow {
    pub fn compile(definition: &Definition) -> Result<Self, Vec<Violation>> {
        let mut report = Report::default();
        let mut workflow = settings(definition, &mut report);
        if definition.tasks.is_empty() {
            report.invalid("/tasks".into(), &[], "a workflow needs at least one task under `tasks`".into());
        }
        graph(definition, &mut workflow, &mut report);
        report.finish().map(|()| workflow)
    }
}

fn settings(definition: &Definition, report: &mut Report) -> Workflow {
    let data_schema = definition.data_schema.as_ref().and_then(|schema| {
        DataSchema::compile(schema).map_err(|fault| report.invalid("/data_schema".into(), &[], fault)).ok()
    });
    Workflow {
        name: name(&definition.name, || "/name".into(), report),
        deadline: definition.deadline,
        when_late: definition.when_late.unwrap_or_default(),
        on_failure: definition.on_failure.unwrap_or_default(),
        data_schema,
        tasks: Vec::new(),
        events: Vec::new(),
        order: Vec::new(),
        roots: Vec::new(),
        task_by_id: FxHashMap::default(),
    }
}

fn graph(definition: &Definition, workflow: &mut Workflow, report: &mut Report) {
    let mut patterns = Patterns::default();
    for (index, written) in (0..).map(TaskIndex).zip(&definition.tasks) {
        let task = task::compile(index, written, &mut patterns, report);
        if *workflow.task_by_id.entry(task.id.clone()).or_insert(index) != index {
            let message = format!("two tasks have the id {}; rename one", quote(&task.id));
            report.invalid(pointer(index, "id"), &[&task.id], message);
        }
        workflow.tasks.push(task);
    }
    links::connect(definition, workflow, report);
    let stages = order::stages(workflow, report);
    workflow.order = stages.concat();
    workflow.roots = workflow.order.iter().copied().filter(|&task| workflow[task].predecessors.is_empty()).collect();
    workflow.roots.sort_unstable();
    branches::check(definition, workflow, report);
    data_flow::check(workflow, &stages, report);
}

fn name(text: &str, pointer: impl FnOnce() -> String, report: &mut Report) -> Name {
    if let Err(fault) = check_name(text) {
        report.invalid(pointer(), &[text], fault);
    }
    text.into()
}

fn pointer(task: TaskIndex, field: impl std::fmt::Display) -> String {
    format!("/tasks/{}/{field}", task.0)
}
