//! Random definitions that are sure to be accepted, for seeded tests.
//!
//! Every expression works on any object as data and on any outputs; [`data`] makes the branches vary.
//! Signals are named as their tasks, and the pools are `default` and `other`.

use std::sync::Arc;

use fastrand::Rng;
use indexmap::IndexMap;

use super::definition::*;
use super::{Join, OnFailure, Version, Workflow};
use crate::value::{Json, Span, VersionId};

/// The decisions in one definition: as many as a [`Worlds`] has room for.
const DECISIONS: u32 = u128::BITS.ilog2();

/// A truth table, with one bit for each way that all the decisions can go.
/// It judges joins without the compiler's help, so that each is a check on the other.
pub(super) type Worlds = u128;

pub fn definition(rng: &mut Rng) -> Definition {
    with_truth_tables(rng).0
}

/// A definition that also has races, reminders, returns, limits and the like. Each limit has one key.
pub fn process(rng: &mut Rng) -> Definition {
    let mut definition = definition(rng);
    // `until` makes any task one that can be skipped.
    definition.tasks.iter_mut().for_each(|task| task.join = task.join.or(Some(Join::Any)));
    for _ in 0..3 * definition.tasks.len() {
        let mut changed = definition.clone();
        add_shape(&mut changed, rng);
        if Workflow::compile(&changed).is_ok() {
            definition = changed;
        }
    }
    definition
}

/// Changes a task at random, which may or may not be accepted.
fn add_shape(definition: &mut Definition, rng: &mut Rng) {
    let [one, other] = [(); 2].map(|()| rng.usize(..definition.tasks.len()));
    let [own_id, other_id] = [one, other].map(|task| definition.tasks[task].id.clone());
    let task = &mut definition.tasks[one];
    let mut go_back = |when: Option<String>| {
        let on_error = when.is_none().then_some(true);
        task.emits.push(EmitDefinition::Return(ReturnDefinition {
            back_to: other_id.clone(),
            when,
            on_error,
            at_most: 2,
        }));
    };
    match rng.u8(..10) {
        0 | 1 => go_back(Some(format!("passes.{own_id} <= {}", rng.u8(1..=3)))),
        2 => go_back(None),
        3 => task.until.push(other_id),
        4 => {
            task.until.push(other_id);
            definition.tasks[other].until.push(own_id);
        }
        5 => task.limit = Some(LimitDefinition { key: "'one'".into(), at_most: rng.u32(1..=2) }),
        6 => task.tolerate = Some(Tolerance::Items(rng.u32(..2))),
        7 => {
            let (choose, from) = (format!("{} ? 'other' : 'default'", flag(0)), vec!["default".into(), "other".into()]);
            task.pool = Some(PoolDefinition::Chosen { choose, from });
        }
        _ => {
            let reads = [format!("outputs.{other_id}"), format!("previous.{other_id}"), format!("errors.{other_id}")];
            let fields =
                reads.into_iter().chain(["output".into()]).map(|read| (read.clone(), format!("{read} == null")));
            let input = rng.bool().then(|| fields.collect());
            task.undo =
                Some(UndoDefinition { task: Some(format!("undo-{own_id}")), input, ..UndoDefinition::default() });
        }
    }
}

/// Data that the definitions' expressions read.
pub fn data(rng: &mut Rng) -> Json {
    let flags = (0..=DECISIONS).map(|flag| (format!("flag{flag}"), rng.bool().into()));
    let mut data: serde_json::Map<_, _> = flags.collect();
    data.insert("items".into(), (0..rng.u8(..4)).collect());
    Json::of(&data)
}

/// Also, for each task, the worlds in which each thing that it waits for fires.
pub(super) fn with_truth_tables(rng: &mut Rng) -> (Definition, Vec<Vec<Worlds>>) {
    let on_failure = rng.bool().then_some(OnFailure::Undo);
    let definition = Definition { name: "arbitrary".into(), on_failure, ..Definition::default() };
    let tasks = rng.usize(1..=12);
    let mut builder = Builder { rng, definition, open: Vec::new(), followable: Vec::new(), decisions: 0 };
    let awaited = (0..tasks).map(|_| builder.add_task()).collect();
    for Outlet { index, .. } in builder.open {
        let event = &mut builder.definition.events[index];
        (event.kind, event.fail) = (Some(EventKind::End), (builder.rng.u8(..12) == 0).then_some(true));
    }
    (builder.definition, awaited)
}

struct Builder<'a> {
    rng: &'a mut Rng,
    definition: Definition,
    /// The events that no task awaits yet.
    open: Vec<Outlet>,
    /// The tasks that `after` may name.
    followable: Vec<Outlet>,
    decisions: u32,
}

/// An event or a task, by its position.
#[derive(Clone, Copy)]
struct Outlet {
    index: usize,
    emitter: usize,
    fires: Worlds,
}

impl Builder<'_> {
    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn add_task(&mut self) -> Vec<Worlds> {
        let mut task = TaskDefinition { id: format!("t{}", self.definition.tasks.len()), ..TaskDefinition::default() };
        let inlets = self.wait(&mut task);
        let awaited: Vec<_> = inlets.iter().map(|inlet| inlet.fires).collect();
        let runs = self.join(&mut task, &awaited);
        let upstream = self.rng.choice(&inlets).map(|inlet| format!("outputs.t{}", inlet.emitter));
        self.work(&mut task, upstream);
        self.emit(&mut task, runs);
        self.definition.tasks.push(task);
        awaited
    }

    fn wait(&mut self, task: &mut TaskDefinition) -> Vec<Outlet> {
        let mut inlets = Vec::new();
        let mut followable = self.followable.clone();
        for _ in 0..[0, 1, 1, 1, 2, 2, 3][self.rng.usize(..7)] {
            if !self.open.is_empty() && !self.one_in(3) {
                let event = self.open.swap_remove(self.rng.usize(..self.open.len()));
                task.awaits.push(format!("e{}", event.index));
                inlets.push(event);
            } else if !followable.is_empty() {
                let earlier = followable.swap_remove(self.rng.usize(..followable.len()));
                task.after.push(format!("t{}", earlier.index));
                inlets.push(earlier);
            }
        }
        if inlets.is_empty() && self.one_in(3) {
            task.awaits.push(self.declare(Some(EventKind::Start)));
        }
        inlets
    }

    fn join(&mut self, task: &mut TaskDefinition, awaited: &[Worlds]) -> Worlds {
        let all = awaited.iter().fold(Worlds::MAX, |all, fires| all & fires);
        let any = awaited.iter().copied().reduce(|any, fires| any | fires).unwrap_or(all);
        task.join = match all {
            _ if all == any && !self.one_in(4) => None,
            1.. if self.one_in(2) => Some(Join::All),
            _ => Some(Join::Any),
        };
        if task.join == Some(Join::Any) { any } else { all }
    }

    fn work(&mut self, task: &mut TaskDefinition, upstream: Option<String>) {
        let span = Span::from_millis(self.rng.i64(1..50));
        match self.rng.u8(..8) {
            0 => task.sleep = Some(SleepDefinition::For(span)),
            1 => {
                let timeout = self.one_in(2).then(|| span.times(100.0));
                task.signal = Some(SignalDefinition {
                    name: task.id.clone(),
                    timeout,
                    stop_clock: self.one_in(3).then_some(true),
                    early: None,
                });
            }
            _ => {
                task.pool = self.one_in(4).then(|| PoolDefinition::Named("other".into()));
                task.duration = self.one_in(2).then(|| DurationDefinition::Range { min: span, max: span + span });
                task.retry = Some(RetryDefinition { attempts: Some(self.rng.u32(1..4)), ..RetryDefinition::default() });
                task.for_each = self.one_in(6).then(|| "has(data.items) ? data.items : [1, 2]".into());
                task.undo = self
                    .one_in(3)
                    .then(|| UndoDefinition { task: Some(format!("undo-{}", task.id)), ..UndoDefinition::default() });
                task.input = upstream.filter(|_| self.one_in(3)).map(|read| IndexMap::from([("seen".into(), read)]));
            }
        }
        task.bypass_if = self.one_in(8).then(|| flag(DECISIONS));
    }

    fn emit(&mut self, task: &mut TaskDefinition, runs: Worlds) {
        let fails = if self.one_in(5) { self.decide() } else { None };
        let succeeds = runs & !fails.unwrap_or(0);
        if let Some(fails) = fails {
            self.branch(task, runs & fails, |branch| branch.on_error = Some(true));
        }
        let mut none_holds = succeeds;
        for _ in 0..[0, 0, 0, 0, 1, 1, 2][self.rng.usize(..7)] {
            let mut when = flag(self.decisions);
            let Some(holds) = self.decide() else { break };
            if self.one_in(3) {
                when = format!("(outputs.{} == null) != ({when})", task.id);
            }
            self.branch(task, succeeds & holds, |branch| branch.when = Some(when));
            none_holds &= !holds;
        }
        let (branches, plain) = (none_holds != succeeds, self.one_in(4));
        if plain {
            let event = self.open_event(succeeds);
            task.emits.push(EmitDefinition::Plain(event));
        }
        if !branches {
            let index = self.definition.tasks.len();
            self.followable.push(Outlet { index, emitter: index, fires: succeeds });
        } else if !plain || self.one_in(2) {
            self.branch(task, none_holds, |branch| branch.otherwise = Some(true));
        }
    }

    /// The worlds in which a new decision goes one way, while there is room for one.
    fn decide(&mut self) -> Option<Worlds> {
        let decision = Some(self.decisions).filter(|&decision| decision < DECISIONS)?;
        self.decisions += 1;
        Some((0..Worlds::BITS).filter(|world| world >> decision & 1 == 1).map(|world| 1 << world).sum())
    }

    fn branch(&mut self, task: &mut TaskDefinition, fires: Worlds, set: impl FnOnce(&mut BranchDefinition)) {
        let mut branch = BranchDefinition { event: self.open_event(fires), ..BranchDefinition::default() };
        set(&mut branch);
        task.emits.push(EmitDefinition::Branch(branch));
    }

    fn open_event(&mut self, fires: Worlds) -> String {
        self.open.push(Outlet { index: self.definition.events.len(), emitter: self.definition.tasks.len(), fires });
        self.declare(None)
    }

    fn declare(&mut self, kind: Option<EventKind>) -> String {
        let id = format!("e{}", self.definition.events.len());
        self.definition.events.push(EventDefinition { id: id.clone(), kind, ..EventDefinition::default() });
        id
    }
}

fn flag(number: u32) -> String {
    format!("has(data.flag{number}) && data.flag{number}")
}

/// The seeds to try: this many, unless `HOOKE_SEEDS` asks for another count.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("HOOKE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Publishes an accepted definition as the version with this id and number.
pub fn version(definition: &Definition, id: i32, number: u32) -> Option<Arc<Version>> {
    Some(Arc::new(Version { id: VersionId(id), number, workflow: Workflow::compile(definition).ok()? }))
}
