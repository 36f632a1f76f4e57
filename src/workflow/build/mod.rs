//! From a [`Definition`] to its graph, with no rule applied.
//!
//! Publishing's rules are in `compile`, which looks at the graph that is built here. A stored version is only built,
//! so a rule that is added later cannot lock its tickets out. Any definition gives some graph: an unknown id is left
//! unlinked, and an expression that does not parse fails when it is evaluated. Stored tickets refer to tasks and emits
//! by position, so one definition must always give the same graph.

mod links;
mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::expression::Patterns;
use super::{DataSchema, Definition, Sla, TaskIndex, UNLINKED, Workflow};
use crate::value::Json;

/// The tasks, each stage after all that precede it. A stage is one task, or all tasks of a cycle.
pub(super) type Stages = Vec<Vec<TaskIndex>>;

impl Workflow {
    /// The graph of a definition that was published and stored. It fails only if the text is damaged.
    pub fn load(stored_json: &str) -> Result<Self, String> {
        let definition = Definition::load(stored_json)?;
        let (mut workflow, stages) = build(&definition);
        if let Some((_, damage)) = add_schemas(&definition, &mut workflow, DataSchema::load).pop() {
            return Err(damage);
        }
        if !is_walkable(&definition, &workflow, &stages) {
            return Err("the stored definition is damaged: its tasks and events do not form a graph".into());
        }
        Ok(workflow)
    }
}

/// The graph, without its schemas.
pub(super) fn build(definition: &Definition) -> (Workflow, Stages) {
    let mut patterns = Patterns::default();
    let mut workflow = Workflow {
        name: definition.name.as_str().into(),
        deadline: definition.deadline,
        slas: Vec::new(),
        calendars: Vec::new(),
        clock_stoppers: Vec::new(),
        value: definition.value.unwrap_or_default(),
        when_late: definition.when_late.unwrap_or_default(),
        on_failure: definition.on_failure.unwrap_or_default(),
        data_schema: None,
        tasks: definition.tasks.iter().map(|written| task::build(written, &mut patterns)).collect(),
        events: Vec::new(),
        order: Vec::new(),
        roots: Vec::new(),
        task_by_id: FxHashMap::default(),
    };
    for (index, task) in (0..).map(TaskIndex).zip(&workflow.tasks) {
        workflow.task_by_id.entry(task.id.clone()).or_insert(index);
    }
    links::connect(definition, &mut workflow, &mut patterns);
    let stages = stages(&workflow);
    workflow.order = stages.concat();
    let roots = workflow.indexed_tasks().filter(|(_, task)| task.predecessors.is_empty());
    workflow.roots = roots.map(|(index, _)| index).collect();
    workflow.slas = definition.sla.iter().map(|sla| Sla::build(sla, &workflow, &mut patterns)).collect();
    workflow.calendars =
        Vec::from_iter(workflow.calendar_uses().map(|(name, _)| name.clone()).collect::<BTreeSet<_>>());
    let stoppers = workflow.indexed_tasks().filter(|(_, task)| task.stops_clock());
    workflow.clock_stoppers = stoppers.map(|(index, _)| index).collect();
    (workflow, stages)
}

/// Compiles each different schema once. Returns the faults, each with its task unless it is in the `data_schema`.
pub(super) fn add_schemas(
    definition: &Definition,
    workflow: &mut Workflow,
    compile: fn(&'static str, &Json) -> Result<DataSchema, String>,
) -> Vec<(Option<TaskIndex>, String)> {
    let mut faults = Vec::new();
    let data_schema = definition.data_schema.as_ref().map(|schema| compile("data", schema));
    workflow.data_schema = data_schema.and_then(|schema| schema.map_err(|fault| faults.push((None, fault))).ok());
    let mut compiled = FxHashMap::default();
    for ((index, task), written) in (0..).map(TaskIndex).zip(&mut workflow.tasks).zip(&definition.tasks) {
        let Some(schema) = &written.output_schema else { continue };
        let schema = compiled.entry(schema.text()).or_insert_with(|| compile("output", schema).map(Arc::new));
        task.output_schema = schema.clone().map_err(|fault| faults.push((Some(index), fault))).ok();
    }
    faults
}

fn stages(workflow: &Workflow) -> Stages {
    let mut graph = DiGraph::<TaskIndex, ()>::new();
    for (index, _) in workflow.indexed_tasks() {
        graph.add_node(index);
    }
    let edges = workflow.indexed_tasks().flat_map(|(from, task)| task.successors.iter().map(move |to| (from.0, to.0)));
    graph.extend_with_edges(edges);
    // Unlike petgraph's `tarjan_scc`, this does not recurse.
    let components = kosaraju_scc(&graph).into_iter().rev();
    let mut stages: Stages = components.map(|nodes| nodes.into_iter().map(|node| graph[node]).collect()).collect();
    stages.iter_mut().for_each(|stage| stage.sort_unstable());
    stages
}

/// Whether tickets can walk the graph: it has no cycle, and every link has both of its ends.
fn is_walkable(definition: &Definition, workflow: &Workflow, stages: &Stages) -> bool {
    let tasks = workflow.tasks.len();
    let mut pairs = workflow.indexed_tasks().zip(&definition.tasks);
    (tasks > 0 && stages.len() == tasks && workflow.task_by_id.len() == tasks)
        && pairs.all(|((index, task), written)| {
            task.awaits.len() >= written.awaits.len() + written.after.len()
                && task.awaits.iter().all(|&event| workflow[event].awaiter == Some(index))
                && task.emits.iter().all(|emit| emit.event != UNLINKED && workflow[emit.event].emitter == Some(index))
                && !task.successors.contains(&index)
        })
}
