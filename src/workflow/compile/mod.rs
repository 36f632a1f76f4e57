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
mod sla;
mod task;
#[cfg(test)]
mod tests;
mod upstream;

use rustc_hash::FxHashSet;

use super::build::{add_schemas, build};
use super::violation::{ViolationReport, quote};
use super::{DataSchema, Definition, Violation, Workflow};
use crate::value::limits;

impl Workflow {
    pub fn compile(definition: &Definition) -> Result<Self, Vec<Violation>> {
        let mut report = ViolationReport::default();
        let (mut workflow, stages) = build(definition);
        check_schemas(definition, &mut workflow, &mut report);
        report.check_name(&definition.name, || "/name".into());
        task::check(definition, &workflow, &mut report);
        sla::check(definition, &workflow, &mut report);
        expressions::check(definition, &workflow, &mut report);
        links::check(definition, &workflow, &mut report);
        order::check(definition, &workflow, &stages, &mut report);
        branches::check(definition, &workflow, &mut report);
        data_flow::check(&workflow, &stages, &mut report);
        report.finish().map(|()| workflow)
    }
}

fn check_schemas(definition: &Definition, workflow: &mut Workflow, report: &mut ViolationReport) {
    let schemas = definition.tasks.iter().filter_map(|task| task.output_schema.as_ref());
    let schemas: FxHashSet<_> = schemas.map(|schema| schema.text()).collect();
    if schemas.len() > limits::OUTPUT_SCHEMAS
        || schemas.iter().map(|it| it.len()).sum::<usize>() > limits::PAYLOAD_BYTES
    {
        let message =
            "its different output_schemas are more than the limit of 500, or of 1 MiB in all; share or shorten them";
        return report.invalid("/tasks".into(), &[], message.into());
    }
    for (task, fault) in add_schemas(definition, workflow, DataSchema::compile) {
        match task.map(|task| (task, &*workflow[task].id)) {
            None => report.invalid("/data_schema".into(), &[], fault),
            Some((task, id)) => {
                report.invalid(task.pointer("output_schema"), &[id], format!("task {}: {fault}", quote(id)))
            }
        }
    }
}
