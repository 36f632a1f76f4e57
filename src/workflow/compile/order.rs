//! Refuses tasks that precede themselves.

use crate::workflow::violation::{ViolationReport, listing};
use crate::workflow::{TaskIndex, ViolationCode, Workflow};

pub fn refuse_cycle(workflow: &Workflow, stage: &[TaskIndex], report: &mut ViolationReport) {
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
