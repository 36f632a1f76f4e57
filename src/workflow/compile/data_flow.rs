//! Checks that expressions read only from tasks that are upstream.

use super::expressions::{Field, expressions};
use super::upstream::leads_to;
use crate::workflow::violation::{ViolationReport, quote};
use crate::workflow::{Fact, TaskIndex, ViolationCode, Workflow};

/// An expression's reading of what another task has done.
struct TaskRead<'a> {
    source: TaskIndex,
    reader: TaskIndex,
    field: Field<'a>,
}

pub fn check(workflow: &Workflow, stages: &[Vec<TaskIndex>], report: &mut ViolationReport) {
    let reads = distant_reads(workflow, report);
    let pairs: Vec<_> = reads.iter().map(|read| (read.source, read.reader)).collect();
    let unreached = reads.iter().zip(leads_to(workflow, stages, &pairs)).filter(|(_, is_upstream)| !is_upstream);
    unreached.for_each(|(read, _)| refuse(workflow, read, report));
}

/// The reads whose source is not a direct predecessor. Those from an unknown task or the reader itself are judged here.
fn distant_reads<'a>(workflow: &'a Workflow, report: &mut ViolationReport) -> Vec<TaskRead<'a>> {
    let mut reads = Vec::new();
    for (reader, task) in workflow.indexed_tasks() {
        let named = expressions(task).flat_map(|(field, it)| it.reads().iter().map(move |read| (field, read)));
        for (field, (fact, id)) in named {
            match workflow.task_named(id) {
                Some(_) if matches!(fact, Fact::Pass | Fact::Previous) => {}
                Some(source) if source == reader && matches!(field, Field::When(_) | Field::UndoInput(_)) => {}
                Some(source) if source == reader => refuse(workflow, &TaskRead { source, reader, field }, report),
                Some(source) if task.predecessors.binary_search(&source).is_ok() => {}
                Some(source) => reads.push(TaskRead { source, reader, field }),
                None => {
                    let guess = report.suggest(id, workflow.tasks.iter().map(|task| &*task.id));
                    let (owner, unknown) = (quote(&task.id), quote(id));
                    let message = format!("task {owner} reads from {unknown}, which is no task{guess}; mend the id");
                    report.invalid(field.pointer(reader), &[&task.id, id], message);
                }
            }
        }
    }
    reads
}

fn refuse(workflow: &Workflow, read: &TaskRead<'_>, report: &mut ViolationReport) {
    let (reader, source) = (&*workflow[read.reader].id, &*workflow[read.source].id);
    let fault = if read.reader == read.source {
        "reads from itself before it has run; only its emits and its `undo` can do that".into()
    } else {
        format!("reads from {}, which is not upstream of it; make it follow that task, or read another", quote(source))
    };
    let message = format!("task {} {fault}. `previous` gives the output of an earlier pass", quote(reader));
    report.add(ViolationCode::DataFlowConflict, read.field.pointer(read.reader), &[reader, source], message);
}
