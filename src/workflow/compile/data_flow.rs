//! Checks that expressions read only from tasks that are upstream.

use super::expressions::{Field, expressions};
use crate::workflow::violation::{ViolationReport, quote};
use crate::workflow::{TaskIndex, ViolationCode, Workflow};

/// An expression's reading of another task's output or budget.
struct TaskRead<'a> {
    source: TaskIndex,
    reader: TaskIndex,
    field: Field<'a>,
}

pub fn check(workflow: &Workflow, stages: &[Vec<TaskIndex>], report: &mut ViolationReport) {
    let mut reads = distant_reads(workflow, report);
    reads.sort_by_key(|read| read.source);
    let by_source: Vec<_> = reads.chunk_by(|a, b| a.source == b.source).collect();
    // The graph of stages has no cycle, and its edges are listed in the order of their targets.
    let mut stage_of = vec![0; workflow.tasks.len()];
    let mut edges = Vec::new();
    for (stage, tasks) in stages.iter().enumerate() {
        tasks.iter().for_each(|task| stage_of[task.0 as usize] = stage);
        let predecessors = tasks.iter().flat_map(|&task| &workflow[task].predecessors);
        edges.extend(predecessors.map(|task| (stage_of[task.0 as usize], stage)));
    }
    let stage = |task: TaskIndex| stage_of[task.0 as usize];
    // One pass over the edges answers for 128 sources: each stage gets a bit for every source that it is or follows.
    for batch in by_source.chunks(u128::BITS as usize) {
        let mut upstream = vec![0_u128; stages.len()];
        batch.iter().enumerate().for_each(|(bit, reads)| upstream[stage(reads[0].source)] |= 1 << bit);
        for &(from, to) in &edges {
            upstream[to] |= upstream[from];
        }
        for (bit, reads) in batch.iter().enumerate() {
            let unreached = |read: &&TaskRead<'_>| upstream[stage(read.reader)] >> bit & 1 == 0;
            reads.iter().filter(unreached).for_each(|read| refuse(workflow, read, report));
        }
    }
}

/// The reads whose source is not a direct predecessor. Those from an unknown task or the reader itself are judged here.
fn distant_reads<'a>(workflow: &'a Workflow, report: &mut ViolationReport) -> Vec<TaskRead<'a>> {
    let mut reads = Vec::new();
    for (reader, task) in workflow.indexed_tasks() {
        for (field, id) in expressions(task).flat_map(|(field, it)| it.tasks_read().iter().map(move |id| (field, id))) {
            match workflow.task_named(id) {
                Some(source) if source == reader && matches!(field, Field::When(_)) => {}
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
        "reads from itself before it has run; only the `when` of its emits can do that".into()
    } else {
        format!("reads from {}, which is not upstream of it; make it follow that task, or read another", quote(source))
    };
    let message = format!("task {} {fault}", quote(reader));
    report.add(ViolationCode::DataFlowConflict, read.field.pointer(read.reader), &[reader, source], message);
}
