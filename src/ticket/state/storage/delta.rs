//! What has happened to a ticket since its last commit.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::journal::{KEY_BYTES, StateKey};
use crate::ticket::model::{Dispatch, HistoryEntry, Message, WorkKey};
use crate::value::Json;
use crate::workflow::TaskIndex;

/// What a commit has to write for a ticket, and what follows once it has.
///
/// It names what has changed. The values are read from the ticket, at the revision that this makes.
#[derive(Clone, Debug, Default)]
pub struct Delta {
    pub row_changed: bool,
    pub data_changed: bool,
    /// The changes of earlier revisions are needed no more.
    pub is_snapshot: bool,
    pub new_blobs: BTreeMap<u32, Json>,
    pub old_blobs: Vec<u32>,
    pub history: Vec<HistoryEntry>,
    pub messages: Vec<Message>,
    pub dispatches: Vec<Dispatch>,
    pub(in crate::ticket::state) renumberings: Vec<BTreeMap<TaskIndex, TaskIndex>>,
    /// Until it is sealed, in any order and with repeats.
    pub(in crate::ticket::state) keys: Vec<StateKey>,
    /// Roughly the size of all this.
    pub(in crate::ticket::state) bytes: usize,
    /// The work that has changed, and whether the store has a row for it. Until it is sealed, with repeats.
    pub(in crate::ticket::state) work: SmallVec<[(WorkKey, bool); 4]>,
}

/// Room for the keys of an ordinary step, which spares the list growing three times.
const USUAL_KEYS: usize = 24;

impl Delta {
    #[inline]
    pub(in crate::ticket::state) fn touch(&mut self, key: StateKey) {
        if self.keys.is_empty() {
            self.keys.reserve(USUAL_KEYS);
        }
        self.keys.push(key);
        // Most keys are touched twice or more.
        self.bytes += KEY_BYTES / 2;
    }

    /// Rows of work to delete, before the new ones are inserted.
    pub fn old_work(&self) -> impl Iterator<Item = WorkKey> {
        self.work.iter().filter(|(_, is_stored)| *is_stored).map(|(key, _)| *key)
    }
}
