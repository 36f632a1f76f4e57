//! Tells for many pairs of tasks at once whether one is upstream of the other.

use crate::workflow::{TaskIndex, Workflow};

/// For each pair, whether the first task is the second or leads to it.
pub fn leads_to(workflow: &Workflow, stages: &[Vec<TaskIndex>], pairs: &[(TaskIndex, TaskIndex)]) -> Vec<bool> {
    // The graph of stages has no cycle, and its edges are listed in the order of their targets.
    let mut stage_of = vec![0; workflow.tasks.len()];
    let mut edges = Vec::new();
    for (stage, tasks) in stages.iter().enumerate() {
        tasks.iter().for_each(|task| stage_of[task.0 as usize] = stage);
        let predecessors = tasks.iter().flat_map(|&task| &workflow[task].predecessors);
        edges.extend(predecessors.map(|task| (stage_of[task.0 as usize], stage)));
    }
    let stage = |task: TaskIndex| stage_of[task.0 as usize];

    let mut questions: Vec<_> = pairs.iter().enumerate().map(|(position, &(from, to))| (from, to, position)).collect();
    questions.sort_unstable();
    let by_source: Vec<_> = questions.chunk_by(|(a, ..), (b, ..)| a == b).collect();
    let mut answers = vec![false; pairs.len()];
    // One pass over the edges answers for 128 sources: each stage gets a bit for every source that it is or follows.
    for batch in by_source.chunks(u128::BITS as usize) {
        let mut upstream = vec![0_u128; stages.len()];
        for (bit, questions) in batch.iter().enumerate() {
            let (source, ..) = questions[0];
            upstream[stage(source)] |= 1 << bit;
        }
        for &(from, to) in &edges {
            upstream[to] |= upstream[from];
        }
        for (bit, questions) in batch.iter().enumerate() {
            for &(_, to, position) in *questions {
                answers[position] = upstream[stage(to)] >> bit & 1 == 1;
            }
        }
    }
    answers
}
