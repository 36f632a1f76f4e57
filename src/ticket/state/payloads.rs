//! The users' JSON that a ticket holds besides its data: outputs, inputs and lists.
//!
//! Small payloads are stored in the journal and are always in memory. The others are *blobs*: rows of their own, which
//! are read only when a transition needs them and may be dropped from memory again. So a step on a ticket with large
//! outputs costs no more than one on a small ticket.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::value::Json;
use crate::workflow::TaskIndex;

/// A payload of this size is always a blob. Below it, a row of its own would cost more than it saves.
const BLOB_BYTES: usize = 16 << 10;
/// Once a ticket's inline payloads come to this, the further ones are blobs too.
pub const INLINE_BYTES: usize = 256 << 10;
/// A payload of up to this size is never a blob, since the reference would take as much room.
const TINY_BYTES: usize = 128;

/// Names a payload within its ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PayloadKey {
    /// An edition of the data that some run still needs.
    Data(u32),
    Of(TaskIndex, Part),
}

/// Which of a task's payloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Output,
    /// The `outputs` of its default input, kept once a migration would change them.
    Upstream,
    /// The `errors` of its default input.
    UpstreamErrors,
    /// Its output in the pass before this one.
    Previous,
    /// What `errors` shows of a `for_each` task.
    Errors,
    /// A copy of one of the facts that the `input` of its `undo` reads.
    Read(u32),
    /// What that `input` gave for an item.
    UndoInput(u32),
    /// Its `for_each` list.
    Items,
    /// What its `input` expressions gave for an item.
    Input(u32),
    /// The output of one `for_each` item.
    Result(u32),
}

/// A stored blob. It never changes: a new value gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blob {
    /// Unique within its ticket.
    pub id: u32,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StoredPayload {
    Inline(Json),
    Blob(Blob),
}

#[derive(Clone, Debug, Default)]
pub struct Payloads {
    stored: BTreeMap<PayloadKey, StoredPayload>,
    /// The blobs that are in memory, by id.
    loaded: BTreeMap<u32, Json>,
    inline_bytes: usize,
    loaded_bytes: usize,
    output_bytes: usize,
}

impl StoredPayload {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Inline(value) => value.bytes(),
            Self::Blob(blob) => blob.bytes,
        }
    }

    pub fn inline_bytes(&self) -> usize {
        if let Self::Inline(value) = self { value.bytes() } else { 0 }
    }
}

impl Payloads {
    pub fn all(&self) -> &BTreeMap<PayloadKey, StoredPayload> {
        &self.stored
    }

    pub fn parts_of(&self, task: TaskIndex) -> impl Iterator<Item = Part> {
        let parts = PayloadKey::Of(task, Part::Output)..=PayloadKey::Of(task, Part::Result(u32::MAX));
        self.stored
            .range(parts)
            .filter_map(|(key, _)| if let PayloadKey::Of(_, part) = key { Some(*part) } else { None })
    }

    /// A blob must have been loaded: to go on as if it were absent would give a wrong result.
    pub fn get(&self, key: PayloadKey) -> Option<&Json> {
        Some(match self.stored.get(&key)? {
            StoredPayload::Inline(value) => value,
            StoredPayload::Blob(blob) => {
                self.loaded.get(&blob.id).expect("transitions require the blobs that they read")
            }
        })
    }

    pub fn blob(&self, key: PayloadKey) -> Option<Blob> {
        if let StoredPayload::Blob(blob) = self.stored.get(&key)? { Some(*blob) } else { None }
    }

    pub fn is_loaded(&self, blob: Blob) -> bool {
        self.loaded.contains_key(&blob.id)
    }

    pub fn belongs_in_a_blob(&self, bytes: usize) -> bool {
        bytes >= BLOB_BYTES || (bytes > TINY_BYTES && self.inline_bytes + bytes > INLINE_BYTES)
    }

    /// Returns the payload that it replaces.
    pub fn set(&mut self, key: PayloadKey, payload: Option<StoredPayload>) -> Option<StoredPayload> {
        let is_output = matches!(key, PayloadKey::Of(_, Part::Output));
        let output_bytes = |payload: &StoredPayload| if is_output { payload.bytes() } else { 0 };
        let old = match payload {
            Some(payload) => {
                self.inline_bytes += payload.inline_bytes();
                self.output_bytes += output_bytes(&payload);
                self.stored.insert(key, payload)
            }
            None => self.stored.remove(&key),
        }?;
        self.inline_bytes -= old.inline_bytes();
        self.output_bytes -= output_bytes(&old);
        if let StoredPayload::Blob(blob) = old {
            self.loaded_bytes -= self.loaded.remove(&blob.id).map_or(0, |value| value.bytes());
        }
        Some(old)
    }

    /// Takes a payload out, with its value if that is a blob in memory.
    pub fn take(&mut self, key: PayloadKey) -> Option<(StoredPayload, Option<Json>)> {
        let value = self.blob(key).and_then(|blob| self.loaded.get(&blob.id).cloned());
        Some((self.set(key, None)?, value))
    }

    /// Gives every payload its new name, and drops those that have none.
    pub fn rename(&mut self, new_name: impl Fn(PayloadKey) -> Option<PayloadKey>) {
        for key in self.stored.keys().copied().filter(|&old| new_name(old).is_none()).collect::<Vec<_>>() {
            self.set(key, None);
        }
        let stored = std::mem::take(&mut self.stored).into_iter();
        self.stored = stored.filter_map(|(old, payload)| Some((new_name(old)?, payload))).collect();
    }

    pub fn load(&mut self, id: u32, value: Json) {
        self.loaded_bytes += value.bytes();
        self.loaded_bytes -= self.loaded.insert(id, value).map_or(0, |old| old.bytes());
    }

    pub fn unload(&mut self) {
        (self.loaded, self.loaded_bytes) = (BTreeMap::new(), 0);
    }

    pub fn inline_bytes(&self) -> usize {
        self.inline_bytes
    }

    pub fn loaded_bytes(&self) -> usize {
        self.loaded_bytes
    }

    /// Of the tasks' outputs, in memory or not.
    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }
}
