//! The users' JSON that a ticket holds besides its data: outputs, inputs and lists.
//!
//! Small payloads are stored in the journal and are always in memory. The others are *blobs*: rows of their own, which
//! are read only when a transition needs them and may be dropped from memory again. So a step on a ticket with large
//! outputs costs no more than one on a small ticket.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::state::{Part, Payload};
use crate::value::Json;
use crate::workflow::TaskIndex;

/// A payload of this size is always a blob. Below it, a row of its own would cost more than it saves.
const BLOB_BYTES: usize = 16 << 10;
/// Once a ticket's inline payloads come to this, the further ones are blobs too,
pub(super) const INLINE_BYTES: usize = 256 << 10;
/// unless they take no more room than the reference would.
const TINY_BYTES: usize = 128;

/// A stored blob. It never changes: a new value gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blob {
    /// Unique within its ticket.
    pub id: u32,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Slot {
    Inline(Json),
    Blob(Blob),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Payloads {
    slots: BTreeMap<Payload, Slot>,
    /// The blobs that are in memory, by id.
    loaded: BTreeMap<u32, Json>,
    inline_bytes: usize,
    loaded_bytes: usize,
    output_bytes: usize,
}

impl Slot {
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
    pub fn slots(&self) -> &BTreeMap<Payload, Slot> {
        &self.slots
    }

    pub fn of_task(&self, task: TaskIndex) -> impl Iterator<Item = Payload> {
        let parts = Payload::Of(task, Part::Output)..=Payload::Of(task, Part::Result(u32::MAX));
        self.slots.range(parts).map(|(payload, _)| *payload)
    }

    /// A blob must have been loaded: to go on as if it were absent would give a wrong result.
    pub fn get(&self, payload: Payload) -> Option<&Json> {
        Some(match self.slots.get(&payload)? {
            Slot::Inline(value) => value,
            Slot::Blob(blob) => self.loaded.get(&blob.id).expect("transitions require the blobs that they read"),
        })
    }

    pub fn blob(&self, payload: Payload) -> Option<Blob> {
        if let Slot::Blob(blob) = self.slots.get(&payload)? { Some(*blob) } else { None }
    }

    pub fn is_loaded(&self, blob: Blob) -> bool {
        self.loaded.contains_key(&blob.id)
    }

    pub fn belongs_in_a_blob(&self, bytes: usize) -> bool {
        bytes >= BLOB_BYTES || (bytes > TINY_BYTES && self.inline_bytes + bytes > INLINE_BYTES)
    }

    /// Returns the slot that it replaces.
    pub fn set(&mut self, payload: Payload, slot: Option<Slot>) -> Option<Slot> {
        let is_output = matches!(payload, Payload::Of(_, Part::Output));
        let output_bytes = |slot: &Slot| if is_output { slot.bytes() } else { 0 };
        let old = match slot {
            Some(slot) => {
                self.inline_bytes += slot.inline_bytes();
                self.output_bytes += output_bytes(&slot);
                self.slots.insert(payload, slot)
            }
            None => self.slots.remove(&payload),
        }?;
        self.inline_bytes -= old.inline_bytes();
        self.output_bytes -= output_bytes(&old);
        if let Slot::Blob(blob) = old {
            self.loaded_bytes -= self.loaded.remove(&blob.id).map_or(0, |value| value.bytes());
        }
        Some(old)
    }

    /// Gives every payload its new name, and drops those that have none.
    pub fn rename(&mut self, new_name: impl Fn(Payload) -> Option<Payload>) {
        for payload in self.slots.keys().copied().filter(|&old| new_name(old).is_none()).collect::<Vec<_>>() {
            self.set(payload, None);
        }
        let slots = std::mem::take(&mut self.slots).into_iter();
        self.slots = slots.filter_map(|(old, slot)| Some((new_name(old)?, slot))).collect();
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
