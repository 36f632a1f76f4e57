//! The fields of a ticket, and those that anyone may read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::index::Index;
use super::payloads::{Blob, Payloads};
use super::storage::Delta;
use crate::ticket::model::{EarlySignal, Ending, Header, Run, RunId, Status, TaskState, Work, WorkKey};
use crate::value::{Json, Name, TicketId, Time};
use crate::workflow::{TaskIndex, Version};

#[derive(Clone, Debug)]
pub struct Ticket {
    // Stored in the ticket's row.
    pub(super) id: TicketId,
    pub(super) version: Arc<Version>,
    /// Those that `header.former_versions` names.
    pub(super) former_versions: Vec<Arc<Version>>,
    pub(super) header: Header,
    pub(super) data: Json,
    /// A lower bound on its next timer. Leaving it too early spares most steps a write of the ticket's row.
    pub(super) wake_at: Option<Time>,
    /// Whether its timers can only change its forecast and mark it late, so that other timers may fire first.
    pub(super) bookkeeping_only: bool,

    // Stored in its journal. Values are boxed, because a map's first node has room for eleven and most tickets have few.
    /// A counter that numbers its attempts, start orders, commands to children, early signals and blobs.
    pub(super) serial: u32,
    pub(super) tasks: BTreeMap<TaskIndex, Box<TaskState>>,
    pub(super) runs: BTreeMap<RunId, Box<Run>>,
    pub(super) payloads: Payloads,
    /// Signals that came before any task waited for them, by serial.
    pub(super) early_signals: BTreeMap<u32, EarlySignal>,
    /// The idempotency keys of the signals that it has taken.
    pub(super) signal_keys: BTreeSet<Name>,

    // Derived from what is stored.
    /// How many commits have changed it.
    pub(super) revision: u32,
    /// Roughly the size of its journal since the last snapshot.
    pub(super) journal_bytes: usize,
    pub(super) early_signal_bytes: usize,
    /// Its tasks and runs by state, and its timers by time.
    pub(super) index: Index,
    /// The `for_each` lists whose items are going out, split into items.
    pub(super) unpacked: BTreeMap<TaskIndex, Vec<Json>>,
    /// What the scheduler has been told, with the version that defines each step.
    pub(super) reported_work: BTreeMap<WorkKey, Box<ReportedWork>>,
    /// While undoing, the tasks still to compensate by start order, with the next one last. Made on demand.
    pub(super) undo_plan: Option<Vec<(u32, TaskIndex)>>,

    // What has happened since the last commit.
    pub(super) delta: Delta,
    /// The work that may differ from what the scheduler has been told.
    pub(super) dirty_work: Vec<WorkKey>,
    /// How attempts have ended, by serial, until the scheduler has been told.
    pub(super) endings: Vec<(u32, Ending)>,
    /// The place in the order of compensation that tasks get if they start before the next one ends.
    pub(super) start_order: Option<u32>,
    pub(super) interrupted: bool,
    /// What an interrupted transition needs in memory. The round takes this list, and reads them.
    pub(super) required_blobs: BTreeSet<Blob>,
    /// Those that the same transition found in memory.
    pub(super) used_blobs: BTreeSet<Blob>,
}

#[derive(Clone, Debug)]
pub(super) struct ReportedWork {
    pub version: Arc<Version>,
    pub work: Work,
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
            used_blobs: BTreeSet::new(),
            serial: 0,
            tasks: BTreeMap::new(),
            runs: BTreeMap::new(),
            payloads: Payloads::default(),
            early_signal_bytes: 0,
            early_signals: BTreeMap::new(),
            signal_keys: BTreeSet::new(),
            index: Index::default(),
            unpacked: BTreeMap::new(),
            reported_work: BTreeMap::new(),
            undo_plan: None,
            dirty_work: Vec::new(),
            endings: Vec::new(),
            start_order: None,
            delta: Delta::default(),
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
        !self.reported_work.is_empty()
    }

    /// Whether the last transition stopped early, so that the ticket should be woken as soon as there is time.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    /// How many tasks, runs, payloads and signals it has. Reading the ticket costs in proportion to this.
    pub fn value_count(&self) -> usize {
        let signals = self.early_signals.len() + self.signal_keys.len();
        self.tasks.len() + self.runs.len() + self.payloads.all().len() + signals
    }

    /// Roughly the memory that it takes, without its blobs.
    pub fn bytes(&self) -> usize {
        const FIXED: usize = 4_000;
        const PER_VALUE: usize = 250;
        FIXED
            + self.value_count() * PER_VALUE
            + self.data.bytes()
            + self.payloads.inline_bytes()
            + self.early_signal_bytes
    }
}
