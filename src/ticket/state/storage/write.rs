//! Closes a revision of a ticket, and gives what the store has to write for it.

use std::collections::BTreeMap;
use std::mem::take;

use super::delta::Delta;
use super::journal::{Change, JournalEntry, KEY_BYTES, StateKey};
use crate::ticket::model::{Work, WorkKey};
use crate::ticket::state::Ticket;
use crate::ticket::state::payloads::{INLINE_BYTES, StoredPayload};

/// A snapshot is taken when the journal is this many times the state. Work that just goes forward writes each value
/// between two and three times, and never gets there.
const JOURNAL_PER_STATE: usize = 3;
/// A journal this small is read in no time, whatever the state.
const SMALL_JOURNAL_BYTES: usize = 8 << 10;

impl Ticket {
    /// How many history entries the next revision holds so far.
    pub fn unsealed_entries(&self) -> usize {
        self.delta.history.len()
    }

    /// Roughly the size of the next revision so far.
    pub fn unsealed_bytes(&self) -> usize {
        self.delta.bytes
    }

    /// The size of the input of the attempt that was opened last, if that has yet to be committed.
    pub fn last_input_bytes(&self) -> usize {
        self.delta.dispatches.last().map_or(0, |dispatch| dispatch.job.input.bytes())
    }

    pub(super) fn has_changed(&self) -> bool {
        self.delta.row_changed || !self.delta.keys.is_empty() || !self.delta.history.is_empty()
    }

    /// Closes the next revision, if anything has changed. Should its commit fail, the ticket must be read again.
    pub fn seal(&mut self) -> Option<Delta> {
        if !self.has_changed() {
            return None;
        }
        (self.revision, self.start_order) = (self.revision + 1, None);
        // Retention tells by its row whether a finished ticket has changed.
        self.delta.row_changed |= self.header.status.is_finished();
        self.delta.keys.sort_unstable();
        self.delta.keys.dedup();
        // The first change of an entry of work is the one that knows whether the store has a row for it.
        self.delta.work.sort_by_key(|(key, _)| *key);
        self.delta.work.dedup_by_key(|(key, _)| *key);
        self.journal_bytes += self.entry_bytes();
        let state_bytes = KEY_BYTES * self.value_count() + self.payloads.inline_bytes() + self.early_signal_bytes;
        if self.journal_bytes > JOURNAL_PER_STATE * state_bytes + SMALL_JOURNAL_BYTES || self.has_misplaced_payloads() {
            self.take_snapshot();
        }
        Some(take(&mut self.delta))
    }

    /// For the delta that [`Self::seal`] has just returned.
    pub fn journal_entry(&self, delta: &Delta) -> JournalEntry {
        let snapshot = delta.is_snapshot.then_some(Change::Snapshot);
        let renumberings = delta.renumberings.iter().map(|map| Change::Renumber(map.clone().into_iter().collect()));
        let changes = delta.keys.iter().map(|key| self.change_of(key.clone()));
        JournalEntry(snapshot.into_iter().chain(renumberings).chain(changes).collect())
    }

    /// The rows of work to insert for that delta.
    pub fn new_work(&self, delta: &Delta) -> impl Iterator<Item = (WorkKey, &Work)> {
        delta.work.iter().filter_map(|(key, _)| Some((*key, &self.reported_work.get(key)?.work)))
    }

    /// Hooke 0.1 kept payloads of any size in the journal. A snapshot moves them to blobs.
    fn has_misplaced_payloads(&self) -> bool {
        self.payloads.inline_bytes() > 2 * (INLINE_BYTES + KEY_BYTES * self.value_count())
    }

    fn take_snapshot(&mut self) {
        if self.has_misplaced_payloads() {
            for (payload, stored) in self.payloads.all().clone() {
                if let StoredPayload::Inline(value) = stored {
                    self.set_payload(payload, Some(value));
                }
            }
        }
        let keys = std::iter::once(StateKey::Serial)
            .chain(self.tasks.keys().copied().map(StateKey::Task))
            .chain(self.runs.keys().copied().map(StateKey::Run))
            .chain(self.payloads.all().keys().copied().map(StateKey::Payload))
            .chain(self.early_signals.keys().copied().map(StateKey::EarlySignal))
            .chain(self.signal_keys.iter().cloned().map(StateKey::SignalKey));
        (self.delta.keys, self.delta.renumberings, self.delta.is_snapshot) = (keys.collect(), Vec::new(), true);
        self.journal_bytes = self.entry_bytes();
    }

    /// The same as [`Change::bytes`] will count when the entry is read.
    fn entry_bytes(&self) -> usize {
        let payload_bytes = self.delta.keys.iter().filter_map(|key| match key {
            StateKey::Payload(payload) => self.payloads.all().get(payload).map(StoredPayload::inline_bytes),
            StateKey::EarlySignal(serial) => self.early_signals.get(serial).map(|signal| signal.body.bytes()),
            _ => None,
        });
        let renumbered: usize = self.delta.renumberings.iter().map(BTreeMap::len).sum();
        KEY_BYTES * (1 + self.delta.keys.len() + renumbered) + payload_bytes.sum::<usize>()
    }

    fn change_of(&self, key: StateKey) -> Change {
        match key {
            StateKey::Serial => Change::Serial(self.serial),
            StateKey::Task(task) => {
                self.tasks.get(&task).map_or(Change::NoTask(task), |state| Change::Task(task, state.clone()))
            }
            StateKey::Run(id) => Change::Run(id, self.runs.get(&id).cloned()),
            StateKey::Payload(payload) => match self.payloads.all().get(&payload) {
                Some(StoredPayload::Inline(value)) => Change::Payload(payload, value.clone()),
                Some(StoredPayload::Blob(blob)) => Change::Blob(payload, *blob),
                None => Change::NoPayload(payload),
            },
            StateKey::EarlySignal(serial) => Change::EarlySignal(serial, self.early_signals.get(&serial).cloned()),
            StateKey::SignalKey(key) => Change::SignalKey(key),
        }
    }
}
