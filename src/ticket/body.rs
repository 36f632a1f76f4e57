//! The ticket itself, and the edits through which every transition changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::index::{Index, TaskEntries};
use super::journal::Cell;
use super::payloads::{Blob, Payloads, Slot};
use super::posting::{WorkKey, Posted, Unposted};
use super::state::{EarlySignal, Part, Payload, Run, RunId, RunState, TaskState};
use super::{Quota, Delta, Forecast, Header, Progress, Status, Step};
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
    pub(super) header: Header,
    pub(super) data: Json,
    /// No timer is due earlier. It may be too early, which spares most steps a write of the ticket's row.
    pub(super) wake_at: Option<Time>,
    /// Whether its timers can only change its forecast and mark it late, so that other tickets' may go first.
    pub(super) bookkeeping_only: bool,
    /// Roughly the size of its journal since the last snapshot.
    pub(super) journal_bytes: usize,
    pub(super) interrupted: bool,
    pub(super) required_blobs: BTreeSet<Blob>,
    /// The last number given to an attempt, a rank, an order to a child, an early signal or a blob.
    pub(super) serial: u32,
    // Boxed, because a map's first node has room for eleven values and most tickets have few.
    pub(super) tasks: BTreeMap<TaskIndex, Box<TaskState>>,
    pub(super) runs: BTreeMap<RunId, Box<Run>>,
    pub(super) payloads: Payloads,
    pub(super) early_signal_bytes: usize,
    pub(super) early_signals: BTreeMap<u32, EarlySignal>,
    pub(super) signal_keys: BTreeSet<Name>,
    pub(super) index: Index,
    /// The `for_each` lists whose items are going out.
    pub(super) unpacked: BTreeMap<TaskIndex, Vec<Json>>,
    /// What the scheduler has been told.
    pub(super) posted: BTreeMap<WorkKey, Box<Posted>>,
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
    pub budget: Quota,
    /// The pools whose backlog has reached its limit.
    pub full_pools: &'a BTreeSet<Name>,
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
    pub(super) fn blank(id: TicketId, version: Arc<Version>, header: Header, data: Json) -> Self {
        Self {
            id,
            version,
            former_versions: Vec::new(),
            revision: 0,
            header,
            data,
            wake_at: None,
            bookkeeping_only: false,
            journal_bytes: 0,
            interrupted: false,
            required_blobs: BTreeSet::new(),
            serial: 0,
            tasks: BTreeMap::new(),
            runs: BTreeMap::new(),
            payloads: Payloads::default(),
            early_signal_bytes: 0,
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

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn data(&self) -> &Json {
        &self.data
    }

    pub fn status(&self) -> Status {
        self.header.status
    }

    pub fn wake_at(&self) -> Option<Time> {
        self.wake_at
    }

    /// Whether its timers can only change its forecast and mark it late.
    pub fn wakes_for_bookkeeping_only(&self) -> bool {
        self.bookkeeping_only
    }

    /// The names of the signals that it waits for.
    pub fn awaiting(&self) -> impl Iterator<Item = &Name> {
        self.index.listening.keys().filter(|_| !self.header.status.is_finished())
    }

    /// Whether it has finished and no engine still works for it.
    pub fn is_at_rest(&self) -> bool {
        self.header.status.is_finished() && self.index.busy.is_empty()
    }

    /// Whether any of its runs waits for a slot or holds one.
    pub fn has_work(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Its tasks, runs, payloads and signals, each of which has to be read and indexed with the ticket.
    pub fn cells(&self) -> usize {
        let signals = self.early_signals.len() + self.signal_keys.len();
        self.tasks.len() + self.runs.len() + self.payloads.slots().len() + signals
    }

    /// Roughly the memory that it takes, without its blobs.
    pub fn bytes(&self) -> usize {
        const FIXED: usize = 4_000;
        const PER_CELL: usize = 250;
        FIXED + self.cells() * PER_CELL + self.data.bytes() + self.payloads.inline_bytes() + self.early_signal_bytes
    }

    /// The memory that its loaded blobs take.
    pub fn blob_bytes(&self) -> usize {
        self.payloads.loaded_bytes()
    }

    pub fn has_blob(&self, id: u32) -> bool {
        self.payloads.slots().values().any(|slot| matches!(slot, Slot::Blob(blob) if blob.id == id))
    }

    pub fn has_loaded(&self, blob: Blob) -> bool {
        self.payloads.is_loaded(blob)
    }

    pub fn load_blob(&mut self, id: u32, value: Json) {
        self.payloads.load(id, value);
    }

    /// Only between commits, when the store has them all.
    pub fn unload_blobs(&mut self) {
        self.payloads.unload();
        self.unpacked.clear();
    }

    pub(super) fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.draft.touch(Cell::Serial);
        self.serial
    }

    pub(super) fn edit_head(&mut self) -> &mut Header {
        self.draft.row_changed = true;
        &mut self.header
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
        self.unposted.note(WorkKey::of_queue(Step::forward(task)));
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
        self.payloads.get(Payload::Of(task, part))
    }

    pub(super) fn has_part(&self, task: TaskIndex, part: Part) -> bool {
        self.payloads.slots().contains_key(&Payload::Of(task, part))
    }

    pub(super) fn set_part(&mut self, task: TaskIndex, part: Part, value: Option<Json>) {
        self.set_payload(Payload::Of(task, part), value);
    }

    pub(super) fn set_payload(&mut self, payload: Payload, value: Option<Json>) {
        let slot = value.map(|value| {
            self.draft.bytes += value.bytes();
            if !self.payloads.belongs_in_a_blob(value.bytes()) {
                return Slot::Inline(value);
            }
            let blob = Blob { id: self.next_serial(), bytes: value.bytes() };
            self.draft.new_blobs.insert(blob.id, value.clone());
            self.payloads.load(blob.id, value);
            Slot::Blob(blob)
        });
        let is_set = slot.is_some();
        let old = self.payloads.set(payload, slot);
        if is_set || old.is_some() {
            self.draft.touch(Cell::Payload(payload));
        }
        if let Some(Slot::Blob(old)) = old
            && self.draft.new_blobs.remove(&old.id).is_none()
        {
            self.draft.old_blobs.push(old.id);
        }
    }

    pub(super) fn remove_parts(&mut self, task: TaskIndex) {
        for payload in self.payloads.of_task(task).collect::<Vec<_>>() {
            self.set_payload(payload, None);
        }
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
        self.early_signal_bytes = self.early_signals.values().map(|signal| signal.body.bytes()).sum();
    }
}

/// Notes a run as it was before a change, or as it is `present` after it.
fn touch_run(id: RunId, run: &Run, present: bool, index: &mut Index, unposted: &mut Unposted, draft: &mut Delta) {
    index.set_run(id, run, present);
    draft.touch(Cell::Run(id));
    match run.state {
        RunState::Queued => unposted.note(WorkKey::of_queue(id.0)),
        RunState::Open(_) => unposted.note(WorkKey::of_attempt(run.serial)),
        RunState::Listening { .. } => draft.row_changed = true,
        _ => {}
    }
}
