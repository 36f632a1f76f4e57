//! Joins tasks by their events, declared and private, and by `until` and `back_to`.

use rustc_hash::FxHashMap;

use crate::workflow::definition::EmitDefinition;
use crate::workflow::expression::Patterns;
use crate::workflow::{
    Condition, Definition, Emit, Event, EventIndex, Expression, Return, TaskIndex, UNLINKED, Workflow,
};

pub fn connect(definition: &Definition, workflow: &mut Workflow, patterns: &mut Patterns) {
    let tasks = || (0..).map(TaskIndex).zip(&definition.tasks);
    link_declared_events(definition, workflow);
    for (task, written) in tasks() {
        for id in &written.after {
            if let Some(earlier) = workflow.task_named(id) {
                add_private_event(workflow, Some(earlier), Some(task));
            }
        }
    }
    for (task, written) in tasks() {
        if written.awaits.is_empty() && written.after.is_empty() {
            add_private_event(workflow, None, Some(task));
        }
        if workflow[task].emits.iter().all(|emit| matches!(emit.condition, Condition::OnError)) {
            add_private_event(workflow, Some(task), None);
        }
    }
    link_neighbours(workflow);
    for (task, written) in tasks() {
        link_until(workflow, task, &written.until);
        link_returns(workflow, task, &written.emits, patterns);
    }
}

fn link_until(workflow: &mut Workflow, task: TaskIndex, ids: &[String]) {
    let mut until: Vec<_> = ids.iter().filter_map(|id| workflow.task_named(id)).collect();
    until.sort_unstable();
    until.dedup();
    until.iter().for_each(|named| workflow.tasks[named.0 as usize].withdraws.push(task));
    workflow.tasks[task.0 as usize].until = until;
}

fn link_returns(workflow: &mut Workflow, task: TaskIndex, emits: &[EmitDefinition], patterns: &mut Patterns) {
    for (position, emit) in emits.iter().enumerate() {
        let EmitDefinition::Return(back) = emit else { continue };
        let target = workflow.task_named(&back.back_to).unwrap_or(task);
        let when = back.when.as_deref().map(|source| Condition::When(Expression::parse(source, patterns)));
        let condition = when.unwrap_or(Condition::OnError);
        workflow.tasks[task.0 as usize].returns.push(Return { target, condition, at_most: back.at_most, position });
    }
}

fn link_declared_events(definition: &Definition, Workflow { tasks, events, .. }: &mut Workflow) {
    let mut declared = FxHashMap::default();
    for (index, written) in (0..).map(EventIndex).zip(&definition.events) {
        declared.entry(written.id.as_str()).or_insert(index);
        let (id, fails_ticket) = (written.id.as_str().into(), written.fail.unwrap_or_default());
        events.push(Event { id, private: false, fails_ticket, emitter: None, awaiter: None });
    }
    for ((index, task), written) in (0..).map(TaskIndex).zip(tasks).zip(&definition.tasks) {
        for &event in written.awaits.iter().filter_map(|id| declared.get(id.as_str())) {
            events[event.0 as usize].awaiter.get_or_insert(index);
            task.awaits.push(event);
        }
        for (emit, written) in task.emits.iter_mut().zip(written.emits.iter().filter_map(EmitDefinition::event)) {
            if let Some(&event) = declared.get(written) {
                events[event.0 as usize].emitter.get_or_insert(index);
                emit.event = event;
            }
        }
    }
}

fn add_private_event(workflow: &mut Workflow, emitter: Option<TaskIndex>, awaiter: Option<TaskIndex>) {
    let event = EventIndex(workflow.events.len() as u32);
    let id = workflow[emitter.or(awaiter).expect("a private event touches a task")].id.clone();
    workflow.events.push(Event { id, private: true, fails_ticket: false, emitter, awaiter });
    if let Some(task) = emitter {
        workflow.tasks[task.0 as usize].emits.push(Emit { event, condition: Condition::Always });
    }
    if let Some(task) = awaiter {
        workflow.tasks[task.0 as usize].awaits.push(event);
    }
}

/// Fills in `predecessors` and `successors`. If several tasks share an event, which publishing refuses, each is linked
/// only to the first task on the other side. So the number of edges stays linear.
fn link_neighbours(workflow: &mut Workflow) {
    let mut edges = Vec::new();
    for (index, task) in workflow.indexed_tasks() {
        edges.extend(task.awaits.iter().filter_map(|&event| Some((workflow[event].emitter?, index))));
        let linked = task.emits.iter().filter(|emit| emit.event != UNLINKED);
        edges.extend(linked.filter_map(|emit| Some((index, workflow[emit.event].awaiter?))));
    }
    edges.sort_unstable();
    edges.dedup();
    for (from, to) in edges {
        workflow.tasks[from.0 as usize].successors.push(to);
        workflow.tasks[to.0 as usize].predecessors.push(from);
    }
}
