//! Checks that expressions read only from tasks that are upstream.

use super::expressions::{Field, expressions};
use crate::workflow::violation::{Report, quote};
use crate::workflow::{TaskIndex, ViolationCode, Workflow};

/// An expression's reading of another task's output or budget.
struct Read<'a> {
    source: TaskIndex,
    reader: TaskIndex,
    field: Field<'a>,
}

pub fn check(workflow: &Workflow, stages: &[Vec<TaskIndex>], report: &mut Report) {
    let mut reads = distant_reads(workflow, report);
    reads.sort_by_key(|read| read.source);
    let by_source: Vec<_> = reads.chunk_by(|a, b| a.source == b.source).collect();
    let graph = Stages::new(workflow, stages);
    // One sweep of the graph answers for as many sources as a word has bits.
    for batch in by_source.chunks(u128::BITS as usize) {
        let upstream = graph.sweep(batch.iter().map(|reads| reads[0].source));
        for (bit, reads) in batch.iter().enumerate() {
            let unreached = |read: &&Read<'_>| upstream[graph.stage_of[read.reader.0 as usize]] >> bit & 1 == 0;
            reads.iter().filter(unreached).for_each(|read| refuse(workflow, read, report));
        }
    }
}

/// The reads that a look at the reader's neighbours does not settle.
fn distant_reads<'a>(workflow: &'a Workflow, report: &mut Report) -> Vec<Read<'a>> {
    let mut reads = Vec::new();
    for (reader, task) in workflow.indexed_tasks() {
        for (field, id) in expressions(task).flat_map(|(field, it)| it.tasks_read().iter().map(move |id| (field, id))) {
            match workflow.task_named(id) {
                Some(source) if source == reader && matches!(field, Field::When(_)) => {}
                Some(source) if source == reader => refuse(workflow, &Read { source, reader, field }, report),
                Some(source) if task.predecessors.binary_search(&source).is_ok() => {}
                Some(source) => reads.push(Read { source, reader, field }),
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

fn refuse(workflow: &Workflow, read: &Read<'_>, report: &mut Report) {
    let (reader, source) = (&*workflow[read.reader].id, &*workflow[read.source].id);
    let fault = if read.reader == read.source {
        "reads from itself before it has run; only the `when` of its emits can do that".into()
    } else {
        format!("reads from {}, which is not upstream of it; make it follow that task, or read another", quote(source))
    };
    let message = format!("task {} {fault}", quote(reader));
    report.add(ViolationCode::DataFlowConflict, read.field.pointer(read.reader), &[reader, source], message);
}

/// The graph with each cycle drawn together, laid out for sweeping.
struct Stages {
    stage_of: Vec<usize>,
    /// In the order of their targets.
    edges: Vec<(usize, usize)>,
}

impl Stages {
    fn new(workflow: &Workflow, stages: &[Vec<TaskIndex>]) -> Self {
        let mut stage_of = vec![0; workflow.tasks.len()];
        let mut edges = Vec::new();
        for (stage, tasks) in stages.iter().enumerate() {
            tasks.iter().for_each(|task| stage_of[task.0 as usize] = stage);
            let predecessors = tasks.iter().flat_map(|&task| &workflow[task].predecessors);
            edges.extend(predecessors.map(|task| (stage_of[task.0 as usize], stage)));
        }
        Self { stage_of, edges }
    }

    /// For each stage, a bit for each of the `sources` that it is or follows.
    fn sweep(&self, sources: impl Iterator<Item = TaskIndex>) -> Vec<u128> {
        let mut upstream = vec![0; self.stage_of.len()];
        sources.enumerate().for_each(|(bit, source)| upstream[self.stage_of[source.0 as usize]] |= 1 << bit);
        for &(from, to) in &self.edges {
            upstream[to] |= upstream[from];
        }
        upstream
    }
}
