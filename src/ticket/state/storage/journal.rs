//! The format of a journal entry.

use serde::{Deserialize, Serialize};

use crate::ticket::model::{EarlySignal, Run, RunId, TaskState};
use crate::ticket::state::payloads::{Blob, PayloadKey};
use crate::value::{Json, Name};
use crate::workflow::TaskIndex;

/// Roughly what one change takes when stored, without its payload. An entry's own row counts as one more.
pub(super) const KEY_BYTES: usize = 100;

/// Names one of the values that the journal stores apart. A commit writes only those that it has changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateKey {
    Serial,
    Task(TaskIndex),
    Run(RunId),
    Payload(PayloadKey),
    EarlySignal(u32),
    SignalKey(Name),
}

/// What one commit changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JournalEntry(pub(super) Vec<Change>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    /// The entry holds every value, and needs none before it.
    Snapshot,
    /// A migration. Tasks that are not listed go.
    Renumber(Vec<(TaskIndex, TaskIndex)>),
    Serial(u32),
    Task(TaskIndex, Box<TaskState>),
    NoTask(TaskIndex),
    Run(RunId, Option<Box<Run>>),
    Payload(PayloadKey, Json),
    Blob(PayloadKey, Blob),
    NoPayload(PayloadKey),
    EarlySignal(u32, Option<EarlySignal>),
    SignalKey(Name),
}

impl Change {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Snapshot => 0,
            Self::Renumber(pairs) => KEY_BYTES * pairs.len(),
            Self::Payload(_, body) | Self::EarlySignal(_, Some(EarlySignal { body, .. })) => KEY_BYTES + body.bytes(),
            _ => KEY_BYTES,
        }
    }
}
