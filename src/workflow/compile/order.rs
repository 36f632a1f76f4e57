//! Puts tasks in order, and refuses those that precede themselves.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::workflow::violation::{Report, listing};
use crate::workflow::{TaskIndex, ViolationCode, Workflow};

/// The tasks, each stage after all that precede it. A stage is one task, or all tasks of a cycle.
pub fn stages(workflow: &Workflow, report: &mut Report) -> Vec<Vec<TaskIndex>> {
    let mut graph = DiGraph::<TaskIndex, ()>::new();
    for (index, _) in workflow.indexed_tasks() {
        graph.add_node(index);
    }
    let edges = workflow.indexed_tasks().flat_map(|(from, task)| task.successors.iter().map(move |to| (from.0, to.0)));
    graph.extend_with_edges(edges);
    // Unlike petgraph's `tarjan_scc`, this does not recurse.
    let components = kosaraju_scc(&graph).into_iter().rev();
    let mut stages: Vec<Vec<_>> = components.map(|nodes| nodes.into_iter().map(|node| graph[node]).collect()).collect();
    for stage in &mut stages {
        stage.sort_unstable();
        refuse_cycle(workflow, stage, report);
    }
    stages
}

fn refuse_cycle(workflow: &Workflow, stage: &[TaskIndex], report: &mut Report) {
    let (subject, fault) = match stage {
        [task] if !workflow[*task].successors.contains(task) => return,
        [_] => ("task", "waits for itself"),
        _ => ("tasks", "wait for each other"),
    };
    let nodes: Vec<_> = stage.iter().map(|&task| &*workflow[task].id).collect();
    let advice = "remove an `after` or an event from the loop, and repeat work by `retry` or `for_each`";
    let message = format!("{subject} {} {fault}; {advice}", listing(&nodes));
    report.add(ViolationCode::TaskOrderConflict, format!("/tasks/{}", stage[0].0), &nodes, message);
}
