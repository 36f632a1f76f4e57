//! What a workflow needs from outside: pools, and other workflows.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::violation::quote;
use super::{Kind, Task, Violation, ViolationCode, Workflow};
use crate::value::Name;

impl Workflow {
    /// The workflows that it calls, sorted, each once.
    pub fn calls(&self) -> Vec<Name> {
        distinct(self.tasks.iter().filter_map(callee))
    }

    /// The pools of its tasks and their compensations, sorted, each once.
    pub fn pools(&self) -> Vec<Name> {
        let undo_pools = self.tasks.iter().filter_map(|task| Some(&task.undo.as_ref()?.pool));
        distinct(self.tasks.iter().flat_map(Task::pools).chain(undo_pools))
    }

    pub fn has_limits(&self) -> bool {
        self.tasks.iter().any(|task| task.limit.is_some())
    }

    /// One of these pools that some task needs, if any does. A task that can choose another needs none of them.
    pub fn pool_among<'a>(&self, pools: &'a BTreeSet<Name>) -> Option<&'a Name> {
        let tasks = if pools.is_empty() { &[][..] } else { &self.tasks };
        let cornered = tasks.iter().map(Task::pools).filter(|choices| choices.iter().all(|pool| pools.contains(pool)));
        cornered.flatten().find_map(|pool| pools.get(pool))
    }
}

fn callee(task: &Task) -> Option<&Name> {
    if let Kind::Call { workflow } = &task.kind { Some(workflow) } else { None }
}

fn distinct<'a>(names: impl Iterator<Item = &'a Name>) -> Vec<Name> {
    names.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// The shortest chain of calls that leads from `workflow` back to itself, if there is one.
/// `calls_of` is asked once about each other workflow on the way.
pub fn call_cycle(workflow: &Workflow, calls_of: impl Fn(&str) -> Vec<Name>) -> Option<Violation> {
    // A breadth-first search. The map is its queue, and holds each workflow reached with the position of its caller.
    let mut reached = IndexMap::from([(workflow.name.clone(), None)]);
    let mut last = 0;
    loop {
        let calls = if last == 0 { workflow.calls() } else { calls_of(reached.get_index(last)?.0) };
        if calls.contains(&workflow.name) {
            break;
        }
        for callee in calls {
            reached.entry(callee).or_insert(Some(last));
        }
        last += 1;
    }
    let callers = std::iter::successors(reached.get_index(last), |(_, caller)| reached.get_index((**caller)?));
    let mut nodes: Vec<_> = callers.map(|(name, _)| name.clone()).collect();
    nodes.reverse();
    let first_call = nodes.get(1).unwrap_or(&workflow.name);
    let task = workflow.tasks.iter().position(|task| callee(task) == Some(first_call)).expect("a task makes the call");
    let chain: Vec<_> = nodes.iter().chain([&workflow.name]).map(|name| quote(name)).collect();
    let message = format!("the calls {} would never end; remove one of them", chain.join(" → "));
    Some(Violation { code: ViolationCode::TaskOrderConflict, message, nodes, pointer: format!("/tasks/{task}/call") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workflow::accepted;

    fn names(words: &str) -> Vec<Name> {
        words.split_whitespace().map(Name::from).collect()
    }

    #[test]
    fn pools_are_those_that_work_can_go_to() {
        let (_, workflow) = accepted(
            "{name: w, tasks: [{id: a}, {id: b, pool: p, undo: {task: u, pool: q}}, {id: c, pool: unused, sleep: 1s}]}",
        );
        assert_eq!(workflow.pools(), names("default p q"));
    }

    #[test]
    fn only_calls_that_lead_back_are_a_cycle() {
        let (_, workflow) = accepted("{name: w, tasks: [{id: a, call: {workflow: x}}, {id: b, call: {workflow: y}}]}");
        let cycle = |of_z| {
            call_cycle(&workflow, |name| {
                names(if name == "z" {
                    of_z
                } else if name == "y" {
                    "x z"
                } else {
                    ""
                })
            })
        };
        assert_eq!(cycle("x y"), None);
        let violation = cycle("y w").unwrap();
        assert_eq!((violation.nodes, violation.pointer.as_str()), (names("w y z"), "/tasks/1/call"));

        let (_, recursive) = accepted("{name: w, tasks: [{id: a, call: {workflow: w}}]}");
        assert_eq!(call_cycle(&recursive, |_| Vec::new()).unwrap().nodes, names("w"));
    }
}
