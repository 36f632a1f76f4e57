//! Writes payloads, and keeps count of the blobs that are in memory and of those that have to be read.

use std::collections::BTreeSet;

use super::journal::StateKey;
use crate::ticket::state::Ticket;
use crate::ticket::state::payloads::{Blob, Part, PayloadKey, StoredPayload};
use crate::value::Json;

impl Ticket {
    pub(in crate::ticket::state) fn set_payload(&mut self, payload: PayloadKey, value: Option<Json>) {
        let stored = value.map(|value| {
            self.delta.bytes += value.bytes();
            if !self.payloads.belongs_in_a_blob(value.bytes()) {
                return StoredPayload::Inline(value);
            }
            let blob = Blob { id: self.next_serial(), bytes: value.bytes() };
            self.delta.new_blobs.insert(blob.id, value.clone());
            self.payloads.load(blob.id, value);
            StoredPayload::Blob(blob)
        });
        let is_set = stored.is_some();
        let old = self.payloads.set(payload, stored);
        if is_set || old.is_some() {
            self.delta.touch(StateKey::Payload(payload));
        }
        if let Some(StoredPayload::Blob(old)) = old
            && self.delta.new_blobs.remove(&old.id).is_none()
        {
            self.delta.old_blobs.push(old.id);
        }
    }

    /// Gives a payload another name. A blob is neither read nor written for that.
    pub(in crate::ticket) fn move_payload(&mut self, from: PayloadKey, to: PayloadKey) {
        self.set_payload(to, None);
        let Some((stored, value)) = self.payloads.take(from) else { return };
        if let (StoredPayload::Blob(blob), Some(value)) = (&stored, value) {
            self.payloads.load(blob.id, value);
        }
        self.delta.bytes += stored.inline_bytes();
        self.payloads.set(to, Some(stored));
        self.delta.touch(StateKey::Payload(from));
        self.delta.touch(StateKey::Payload(to));
    }

    /// The memory that its loaded blobs take.
    pub fn blob_bytes(&self) -> usize {
        self.payloads.loaded_bytes()
    }

    pub fn has_blob(&self, id: u32) -> bool {
        self.payloads.all().values().any(|stored| matches!(stored, StoredPayload::Blob(blob) if blob.id == id))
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

    /// The blobs that the last transition was interrupted for. All of them have to be in memory together.
    pub fn take_required_blobs(&mut self) -> BTreeSet<Blob> {
        let (mut required, used) = (std::mem::take(&mut self.required_blobs), std::mem::take(&mut self.used_blobs));
        // Having got nowhere, it will start over. A full cache could else drop each blob to make room for the next.
        if !required.is_empty() && !self.has_changed() {
            required.extend(used);
        }
        required
    }

    /// Whether all of the payloads are in memory. If not, they are noted as required.
    pub(in crate::ticket) fn require(&mut self, payloads: impl IntoIterator<Item = PayloadKey>) -> bool {
        let blobs: BTreeSet<_> = payloads.into_iter().filter_map(|payload| self.payloads.blob(payload)).collect();
        let are_loaded = blobs.iter().all(|&blob| self.payloads.is_loaded(blob));
        if are_loaded {
            self.used_blobs.extend(blobs);
        } else {
            self.required_blobs = blobs;
        }
        are_loaded
    }

    /// The same for all that can be read of its tasks.
    pub(in crate::ticket) fn require_outputs(&mut self) -> bool {
        let tasks = self.tasks.iter().filter(|(_, state)| !state.is_earlier_pass);
        let parts = |task| [Part::Output, Part::Previous, Part::Errors].map(|part| PayloadKey::Of(task, part));
        self.require(tasks.flat_map(|(&task, _)| parts(task)).collect::<Vec<_>>())
    }

    /// Has a blob read together with those that are required, since it will be needed next.
    pub(in crate::ticket) fn prefetch(&mut self, blob: Blob) {
        self.required_blobs.insert(blob);
    }
}
