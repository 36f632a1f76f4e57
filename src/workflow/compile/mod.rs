//! Publishing: every rule that a [`Definition`] must meet to become a [`Workflow`].
//!
//! The graph is built first, and the rules only read it. Each pass reports what it finds, so one answer lists every
//! violation. None recurses along the graph.

mod branches;
mod data_flow;
mod expressions;
mod formula;
mod links;
mod order;
#[cfg(test)]
mod properties;
mod task;
#[cfg(test)]
mod tests;

use super::build::build;
use super::violation::{Report, quote};
use super::{DataSchema, Definition, TaskIndex, Violation, Workflow};
use crate::value::check_name;

impl Workflow {
    pub fn compile(definition: &Definition) -> Result<Self, Vec<Violation>> {
        let mut report = Report::default();
        let data_schema = definition.data_schema.as_ref().and_then(|schema| {
            DataSchema::compile(schema).map_err(|fault| report.invalid("/data_schema".into(), &[], fault)).ok()
        });
        let (workflow, stages) = build(definition, data_schema);
        name(&definition.name, || "/name".into(), &mut report);
        check_tasks(definition, &workflow, &mut report);
        expressions::check(definition, &workflow, &mut report);
        links::check(definition, &workflow, &mut report);
        stages.iter().for_each(|stage| order::refuse_cycle(&workflow, stage, &mut report));
        branches::check(definition, &workflow, &mut report);
        data_flow::check(&workflow, &stages, &mut report);
        report.finish().map(|()| workflow)
    }
}

fn check_tasks(definition: &Definition, workflow: &Workflow, report: &mut Report) {
    if definition.tasks.is_empty() {
        report.invalid("/tasks".into(), &[], "a workflow needs at least one task under `tasks`".into());
    }
    for ((index, task), written) in workflow.indexed_tasks().zip(&definition.tasks) {
        task::check(index, written, task, report);
        if workflow.task_named(&task.id) != Some(index) {
            let message = format!("two tasks have the id {}; rename one", quote(&task.id));
            report.invalid(pointer(index, "id"), &[&task.id], message);
        }
    }
}

fn name(text: &str, pointer: impl FnOnce() -> String, report: &mut Report) {
    if let Err(fault) = check_name(text) {
        report.invalid(pointer(), &[text], fault);
    }
}

fn pointer(task: TaskIndex, field: impl std::fmt::Display) -> String {
    format!("/tasks/{}/{field}", task.0)
}
