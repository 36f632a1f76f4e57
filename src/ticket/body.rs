//! The ticket itself, and the edits through which every transition changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::index::{Index, TaskEntries};
use super::journal::Cell;
use super::posting::{Place, Posted, Unposted};
use super::state::{EarlySignal, Part, Payload, Run, RunId, RunState, TaskState};
use super::{Delta, Forecast, Head, Progress, Status, Step};
use crate::value::{Json, Name, ReplicaId, Span, TicketId, TicketIds, Time};
use crate::workflow::{Evaluator, Task, TaskIndex, Version};

#[derive(Clone, Debug)]
pub struct Ticket {
    pub(super) id: TicketId,
    pub(super) version: Arc<Version>,
    /// Those that `head.former_versions` names.
    pub(super) former_versions: Vec<Arc<Version>>,
    /// How many journal entries are stored.
    pub(super) revision: u32,
    pub(super) head: Head,
    pub(super) data: Json,
    /// No timer is due earlier. It may be too early, which spares most steps a write of the ticket's row.
    pub(super) wake_at: Option<Time>,
    /// The last number given to an attempt, a rank, an order to a child or an early signal.
    pub(super) serial: u32,
    // Boxed, because a map's first node has room for eleven values and most tickets have few.
    pub(super) tasks: BTreeMap<TaskIndex, Box<TaskState>>,
    pub(super) runs: BTreeMap<RunId, Box<Run>>,
    pub(super) payloads: BTreeMap<Payload, Json>,
    pub(super) payload_bytes: usize,
    pub(super) early_signals: BTreeMap<u32, EarlySignal>,
    pub(super) signal_keys: BTreeSet<Name>,
    pub(super) index: Index,
    /// The `for_each` lists whose items are going out.
    pub(super) unpacked: BTreeMap<TaskIndex, Vec<Json>>,
    /// What the scheduler has been told.
    pub(super) posted: BTreeMap<Place, Box<Posted>>,
    /// While undoing, the tasks still to compensate, with the next one last. Made on demand.
    pub(super) owed: Option<Vec<(u32, TaskIndex)>>,
    pub(super) unposted: Unposted,
    /// For the tasks that start before the next one ends.
    pub(super) rank: Option<u32>,
    /// What has happened since the last commit.
    pub(super) draft: Delta,
}

/// What a transition may know of the world.
pub struct Context<'a> {
    pub now: Time,
    pub replica: ReplicaId,
    /// When this replica last gained the database. Attempts that were open before then get a grace period.
    pub connected_at: Time,
    pub planner: &'a mut dyn Planner,
    pub evaluator: &'a mut Evaluator,
    pub ids: &'a mut TicketIds,
    pub rng: &'a mut fastrand::Rng,
}

/// What tickets ask of the scheduler.
pub trait Planner {
    fn time_after(&mut self, version: &Arc<Version>, task: TaskIndex, now: Time) -> Span;
    fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast;
}

impl Ticket {
    pub(super) fn blank(id: TicketId, version: Arc<Version>, head: Head, data: Json) -> Self {
        Self {
            id,
            version,
            former_versions: Vec::new(),
            revision: 0,
            head,
            data,
            wake_at: None,
            serial: 0,
            tasks: BTreeMap::new(),
            runs: BTreeMap::new(),
            payloads: BTreeMap::new(),
            payload_bytes: 0,
            early_signals: BTreeMap::new(),
            signal_keys: BTreeSet::new(),
            index: Index::default(),
            unpacked: BTreeMap::new(),
            posted: BTreeMap::new(),
            owed: None,
            unposted: Unposted::default(),
            rank: None,
            draft: Delta::default(),
        }
    }

    pub fn id(&self) -> TicketId {
        self.id
    }

    pub fn version(&self) -> &Arc<Version> {
        &self.version
    }

    pub fn revision(&self) -> u32 {
        self.revision
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn data(&self) -> &Json {
        &self.data
    }

    pub fn status(&self) -> Status {
        self.head.status
    }

    pub fn wake_at(&self) -> Option<Time> {
        self.wake_at
    }

    /// The names of the signals that it waits for.
    pub fn awaiting(&self) -> impl Iterator<Item = &Name> {
        self.index.listening.keys().filter(|_| !self.head.status.is_finished())
    }

    /// Whether it has finished and no engine still works for it.
    pub fn is_at_rest(&self) -> bool {
        self.head.status.is_finished() && self.index.busy.is_empty()
    }

    /// Whether any of its runs waits for a slot or holds one.
    pub fn has_work(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        const FIXED: usize = 4_000;
        const PER_CELL: usize = 300;
        let cells = self.tasks.len() + self.runs.len() + self.signal_keys.len();
        FIXED + cells * PER_CELL + self.data.bytes() + self.payload_bytes
    }

    pub(super) fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.draft.touch(Cell::Serial);
        self.serial
    }

    pub(super) fn edit_head(&mut self) -> &mut Head {
        self.draft.row_changed = true;
        &mut self.head
    }

    pub(super) fn edit_task<R>(&mut self, task: TaskIndex, edit: impl FnOnce(&mut TaskState) -> R) -> R {
        let state = self.tasks.entry(task).or_default();
        let before = TaskEntries::of(state);
        let result = edit(state);
        let after = TaskEntries::of(state);
        if after != before {
            self.index.set_task(task, before, false);
            self.index.set_task(task, after, true);
        }
        self.draft.touch(Cell::Task(task));
        self.unposted.note(Place::of_queue(Step::forward(task)));
        result
    }

    pub(super) fn edit_run<R>(&mut self, id: RunId, edit: impl FnOnce(&mut Run) -> R) -> R {
        let Self { runs, index, unposted, draft, .. } = self;
        let mut touch = |run: &Run, present| touch_run(id, run, present, index, unposted, draft);
        let run = runs.entry(id).and_modify(|run| touch(run, false)).or_default();
        let result = edit(run);
        touch(run, true);
        result
    }

    pub(super) fn remove_run(&mut self, id: RunId) {
        if let Some(run) = self.runs.remove(&id) {
            touch_run(id, &run, false, &mut self.index, &mut self.unposted, &mut self.draft);
        }
    }

    pub(super) fn runs_of(&self, step: Step) -> impl DoubleEndedIterator<Item = (RunId, &Run)> {
        self.runs.range(RunId::all_of(step)).map(|(id, run)| (*id, &**run))
    }

    /// The ids of the runs that `wanted` picks, collected so that the runs can then be edited.
    pub(super) fn runs_where(&self, wanted: impl Fn(RunId, &Run) -> bool) -> Vec<RunId> {
        self.runs.iter().filter(|(id, run)| wanted(**id, run)).map(|(id, _)| *id).collect()
    }

    pub(super) fn part(&self, task: TaskIndex, part: Part) -> Option<&Json> {
        self.payloads.get(&Payload::Of(task, part))
    }

    pub(super) fn set_part(&mut self, task: TaskIndex, part: Part, value: Option<Json>) {
        self.set_payload(Payload::Of(task, part), value);
    }

    pub(super) fn set_payload(&mut self, payload: Payload, value: Option<Json>) {
        let added = value.as_ref().map_or(0, Json::bytes);
        let old = match value {
            Some(value) => self.payloads.insert(payload, value),
            None => self.payloads.remove(&payload),
        };
        if added > 0 || old.is_some() {
            self.draft.touch(Cell::Payload(payload));
        }
        self.payload_bytes = self.payload_bytes + added - old.as_ref().map_or(0, Json::bytes);
    }

    /// The version that defines a step, and the step there. None for a retired task with nothing to undo.
    pub(super) fn origin(&self, step: Step) -> Option<(&Arc<Version>, Step)> {
        match self.tasks.get(&step.task).and_then(|state| state.undo_from).filter(|_| step.undo) {
            Some((id, task)) => Some((self.former_versions.iter().find(|v| v.id == id)?, Step { task, ..step })),
            None => (!self.is_retired(step.task)).then_some((&self.version, step)),
        }
    }

    /// Whether a task is one that only an earlier version had.
    pub(super) fn is_retired(&self, task: TaskIndex) -> bool {
        task.0 as usize >= self.version.workflow.tasks.len()
    }

    pub(super) fn definition(&self, step: Step) -> Option<&Task> {
        self.origin(step).map(|(version, step)| &version.workflow[step.task])
    }

    pub(super) fn task_id(&self, task: TaskIndex) -> Name {
        match self.version.workflow.tasks.get(task.0 as usize) {
            Some(definition) => definition.id.clone(),
            None => self.tasks.get(&task).and_then(|state| state.retired.clone()).unwrap_or_default(),
        }
    }

    /// Derives the lookups anew, after tasks and runs were replaced wholesale.
    pub(super) fn reindex(&mut self) {
        self.index = Index::default();
        self.owed = None;
        self.unpacked.clear();
        self.tasks.iter().for_each(|(task, state)| self.index.set_task(*task, TaskEntries::of(state), true));
        self.runs.iter().for_each(|(id, run)| self.index.set_run(*id, run, true));
        let signals = self.early_signals.values().map(|signal| &signal.body);
        self.payload_bytes = self.payloads.values().chain(signals).map(Json::bytes).sum();
    }
}

/// Notes a run as it was before a change, or as it is `present` after it.
fn touch_run(id: RunId, run: &Run, present: bool, index: &mut Index, unposted: &mut Unposted, draft: &mut Delta) {
    index.set_run(id, run, present);
    draft.touch(Cell::Run(id));
    match run.state {
        RunState::Queued => unposted.note(Place::of_queue(id.0)),
        RunState::Open(_) => unposted.note(Place::of_attempt(run.serial)),
        RunState::Listening { .. } => draft.row_changed = true,
        _ => {}
    }
}
