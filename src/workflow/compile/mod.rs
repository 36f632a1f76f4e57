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
use super::violation::ViolationReport;
use super::{DataSchema, Definition, Violation, Workflow};

impl Workflow {
    pub fn compile(definition: &Definition) -> Result<Self, Vec<Violation>> {
        let mut report = ViolationReport::default();
        let data_schema = definition.data_schema.as_ref().and_then(|schema| {
            DataSchema::compile(schema).map_err(|fault| report.invalid("/data_schema".into(), &[], fault)).ok()
        });
        let (workflow, stages) = build(definition, data_schema);
        report.check_name(&definition.name, || "/name".into());
        task::check(definition, &workflow, &mut report);
        expressions::check(definition, &workflow, &mut report);
        links::check(definition, &workflow, &mut report);
        stages.iter().for_each(|stage| order::refuse_cycle(&workflow, stage, &mut report));
        branches::check(definition, &workflow, &mut report);
        data_flow::check(&workflow, &stages, &mut report);
        report.finish().map(|()| workflow)
    }
}
