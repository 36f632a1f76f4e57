//! Seeded tests: a random definition is accepted, and each way of breaking it gets its code.

use fastrand::Rng;

use crate::workflow::ViolationCode::{self, *};
use crate::workflow::arbitrary::{self, Worlds};
use crate::workflow::definition::*;
use crate::workflow::{Join, TaskIndex, Workflow};

const SEEDS: u64 = 500;

fn codes(definition: &Definition) -> Vec<ViolationCode> {
    Workflow::compile(definition).err().unwrap_or_default().iter().map(|violation| violation.code).collect()
}

#[test]
fn an_accepted_graph_is_ordered_and_linked_both_ways() {
    for seed in 0..SEEDS {
        let workflow = Workflow::compile(&arbitrary::definition(&mut Rng::with_seed(seed))).unwrap();
        let place = |task| workflow.order.iter().position(|&it| it == task).unwrap();
        for (index, task) in workflow.indexed_tasks() {
            assert!(!task.awaits.is_empty() && !task.emits.is_empty(), "seed {seed}");
            assert!(task.awaits.iter().all(|&event| workflow[event].awaiter == Some(index)), "seed {seed}");
            assert!(task.emits.iter().all(|emit| workflow[emit.event].emitter == Some(index)), "seed {seed}");
            assert!(task.predecessors.iter().all(|&earlier| place(earlier) < place(index)), "seed {seed}");
        }
    }
}

#[test]
fn joins_are_judged_as_by_truth_tables() {
    let mut refusals = 0;
    for seed in 0..SEEDS {
        let (definition, tables) = arbitrary::with_truth_tables(&mut Rng::with_seed(seed));
        for (task, awaited) in tables.iter().enumerate().filter(|(_, awaited)| awaited.len() > 1) {
            let differ = awaited.iter().any(|&fires| fires != awaited[0]);
            let exclusive = awaited.iter().fold(Worlds::MAX, |all, fires| all & fires) == 0;
            let expected = [
                (None, differ.then_some(AmbiguousBranch)),
                (Some(Join::All), exclusive.then_some(FlowDirectionConflict)),
            ];
            for (join, expected) in expected {
                let mut changed = definition.clone();
                changed.tasks[task].join = join;
                let found = Workflow::compile(&changed).err().unwrap_or_default();
                let own = found.iter().find(|violation| *violation.nodes[0] == changed.tasks[task].id);
                assert_eq!(own.map(|violation| violation.code), expected, "seed {seed}, task {task}");
                refusals += usize::from(own.is_some());
            }
        }
    }
    assert!(refusals > 100);
}

#[test]
fn a_read_is_accepted_exactly_from_upstream() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut definition = arbitrary::definition(rng);
        let workflow = Workflow::compile(&definition).unwrap();
        let [reader, source] = [(); 2].map(|()| rng.usize(..definition.tasks.len()));
        let (mut upstream, mut pending) = (Vec::new(), workflow.tasks[reader].predecessors.clone());
        while let Some(task) = pending.pop() {
            upstream.push(task);
            pending.extend(&workflow[task].predecessors);
        }
        definition.tasks[reader].bypass_if = Some(format!("outputs.t{source} == null"));
        let expected = (!upstream.contains(&TaskIndex(source as u32))).then_some(DataFlowConflict);
        assert_eq!(codes(&definition), expected.as_slice(), "seed {seed}");
    }
}

/// Breaks a definition at the given task, or gives None if that task is not of the kind.
type Mutation = fn(&mut Definition, usize) -> Option<()>;

fn add_task(definition: &mut Definition, set: impl FnOnce(&mut TaskDefinition)) -> Option<()> {
    let mut task = TaskDefinition { id: "added".into(), ..TaskDefinition::default() };
    set(&mut task);
    definition.tasks.push(task);
    Some(())
}

fn is_when(emit: &EmitDefinition) -> bool {
    matches!(emit, EmitDefinition::Branch(BranchDefinition { when: Some(_), .. }))
}

const MUTATIONS: [(&str, ViolationCode, Mutation); 11] = [
    ("await an event twice", TaskEventConflict, |it, task| {
        let event = it.tasks[task].awaits.first()?.clone();
        add_task(it, |added| added.awaits.push(event))
    }),
    ("emit an event twice", TaskEventConflict, |it, task| {
        let event = it.tasks[task].emits.first()?.event()?.into();
        add_task(it, |added| added.emits.push(EmitDefinition::Plain(event)))
    }),
    ("close a loop", TaskOrderConflict, |it, task| {
        let earlier = it.tasks[task].after.first()?.clone();
        it.tasks.iter_mut().find(|other| other.id == earlier)?.after.push(format!("t{task}"));
        Some(())
    }),
    ("drop an await", FlowDirectionConflict, |it, task| it.tasks[task].awaits.pop().map(drop)),
    ("drop an emit", FlowDirectionConflict, |it, task| it.tasks[task].emits.pop().map(drop)),
    ("await an end", FlowDirectionConflict, |it, _| {
        let event = it.events.iter().find(|event| event.kind == Some(EventKind::End))?.id.clone();
        add_task(it, |added| added.awaits.push(event))
    }),
    ("leave only `when`", FlowDirectionConflict, |it, task| {
        let emits = &mut it.tasks[task].emits;
        let when = |emit: &EmitDefinition| BranchDefinition {
            event: emit.event().unwrap().into(),
            when: Some("true".into()),
            ..Default::default()
        };
        emits.iter().any(is_when).then(|| *emits = emits.iter().map(when).map(EmitDefinition::Branch).collect())
    }),
    ("follow a task that branches", AmbiguousBranch, |it, task| {
        it.tasks[task].emits.iter().find(|emit| is_when(emit))?;
        add_task(it, |added| added.after.push(format!("t{task}")))
    }),
    ("repeat an id", InvalidDefinition, |it, task| add_task(it, |added| added.id = format!("t{task}"))),
    ("name an unknown task", InvalidDefinition, |it, task| it.tasks[task].after.first_mut().map(|id| id.push('x'))),
    ("break an expression", InvalidDefinition, |it, task| it.tasks[task].bypass_if.as_mut().map(|cel| cel.push('>'))),
];

#[test]
fn each_mutation_gets_its_code() {
    for (name, code, mutate) in MUTATIONS {
        let mut applied = 0;
        for seed in 0..SEEDS {
            let rng = &mut Rng::with_seed(seed);
            let mut definition = arbitrary::definition(rng);
            let task = rng.usize(..definition.tasks.len());
            if mutate(&mut definition, task).is_some() {
                assert!(codes(&definition).contains(&code), "{name}, seed {seed}");
                applied += 1;
            }
        }
        assert!(applied > 20, "{name}");
    }
}
