//! The rules of order: no task precedes itself, `back_to` leads upstream, and `until` names a task that runs alongside.

use super::upstream::leads_to;
use crate::workflow::ViolationCode::TaskOrderConflict;
use crate::workflow::definition::EmitDefinition;
use crate::workflow::violation::{ViolationReport, listing, quote};
use crate::workflow::{Definition, TaskIndex, Workflow};

/// One task's naming of another.
struct Reference {
    owner: TaskIndex,
    named: TaskIndex,
    field: Field,
}

/// With the position in the task's `until` or `emits`.
#[derive(Clone, Copy)]
enum Field {
    Until(usize),
    BackTo(usize),
}

impl Field {
    fn pointer(self, task: TaskIndex) -> String {
        match self {
            Self::Until(position) => task.pointer(format_args!("until/{position}")),
            Self::BackTo(position) => task.pointer(format_args!("emits/{position}/back_to")),
        }
    }
}

pub fn check(definition: &Definition, workflow: &Workflow, stages: &[Vec<TaskIndex>], report: &mut ViolationReport) {
    stages.iter().for_each(|stage| refuse_cycle(workflow, stage, report));
    let references = references(definition, workflow, report);
    let both_ways: Vec<_> = references.iter().flat_map(|it| [(it.named, it.owner), (it.owner, it.named)]).collect();
    let answers = leads_to(workflow, stages, &both_ways);
    for (reference, &[is_upstream, is_downstream]) in references.iter().zip(answers.as_chunks().0) {
        let nodes = [&*workflow[reference.owner].id, &*workflow[reference.named].id];
        let [owner, named] = nodes.map(quote);
        let fault = match (reference.field, is_upstream, is_downstream) {
            (Field::BackTo(_), true, _) | (Field::Until(_), false, false) => continue,
            (Field::BackTo(_), false, _) => {
                format!(
                    "goes back to {named}, which is not upstream of it; name the task itself or one that leads to it"
                )
            }
            (Field::Until(_), true, true) => "names itself in `until`; name a task that runs beside it".into(),
            (Field::Until(_), true, false) => {
                format!("lasts until {named}, which is over before it starts; name a task that runs beside it")
            }
            (Field::Until(_), false, true) => {
                format!("lasts until {named}, which waits for it; name a task that runs beside it")
            }
        };
        report.add(
            TaskOrderConflict,
            reference.field.pointer(reference.owner),
            &nodes,
            format!("task {owner} {fault}"),
        );
    }
}

fn refuse_cycle(workflow: &Workflow, stage: &[TaskIndex], report: &mut ViolationReport) {
    let (subject, fault) = match stage {
        [task] if !workflow[*task].successors.contains(task) => return,
        [_] => ("task", "waits for itself"),
        _ => ("tasks", "wait for each other"),
    };
    let nodes: Vec<_> = stage.iter().map(|&task| &*workflow[task].id).collect();
    let advice = "remove an `after` or an event from the loop, and repeat work by an emit such as \
        {back_to: TASK, when: CONDITION, at_most: 5}";
    let message = format!("{subject} {} {fault}; {advice}", listing(&nodes));
    report.add(TaskOrderConflict, format!("/tasks/{}", stage[0].0), &nodes, message);
}

/// Those that name no task are refused here.
fn references(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) -> Vec<Reference> {
    let mut references = Vec::new();
    for (owner, written) in (0..).map(TaskIndex).zip(&definition.tasks) {
        let until = written.until.iter().enumerate().map(|(position, id)| (Field::Until(position), id));
        let returns = written.emits.iter().enumerate().filter_map(|(position, emit)| match emit {
            EmitDefinition::Return(back) => Some((Field::BackTo(position), &back.back_to)),
            EmitDefinition::Plain(_) | EmitDefinition::Branch(_) => None,
        });
        for (field, id) in until.chain(returns) {
            if let Some(named) = workflow.task_named(id) {
                references.push(Reference { owner, named, field });
            } else if !report.is_full() {
                let guess = report.suggest(id, workflow.tasks.iter().map(|task| &*task.id));
                let message =
                    format!("task {} names {}, which is no task{guess}; mend the id", quote(&written.id), quote(id));
                report.invalid(field.pointer(owner), &[&written.id, id], message);
            }
        }
    }
    references
}
