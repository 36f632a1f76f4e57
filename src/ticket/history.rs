//! What people are told about a ticket's past.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::state::RunId;
use super::{Choice, Failure, Ticket};
use crate::value::{Name, Rfc3339, TicketId, Time};
use crate::workflow::TaskIndex;

/// Roughly what an entry takes when stored.
const ENTRY_BYTES: usize = 200;

static HOOKE: LazyLock<Name> = LazyLock::new(|| "hooke".into());

/// One thing that happened to a ticket.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    pub at: Rfc3339,
    #[serde(rename = "type")]
    pub kind: HistoryKind,
    /// Who caused it: a key's name, an engine's name, another ticket's id, or `hooke`.
    #[schema(value_type = String)]
    pub by: Name,
    #[schema(value_type = Option<String>)]
    pub task: Option<Name>,
    /// The index of a `for_each` item.
    pub item: Option<u32>,
    /// Set when this is about the task's compensation.
    pub undo: Option<bool>,
    pub attempt: Option<u32>,
    #[schema(value_type = Option<String>)]
    pub engine: Option<Name>,
    /// Why that engine was chosen.
    pub reason: Option<Choice>,
    pub budget_ms: Option<i64>,
    pub child: Option<TicketId>,
    pub error: Option<Box<Failure>>,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Happening)]
pub enum HistoryKind {
    Created,
    Paused,
    Resumed,
    Retried,
    Patched,
    Migrated,
    LeftQuarantine,
    Signalled,
    CancelRequested,
    UndoStarted,
    AtRisk,
    Late,
    Completed,
    Failed,
    Cancelled,
    Dispatched,
    Accepted,
    NotTaken,
    CallbackRefused,
    AttemptLost,
    AttemptFailed,
    Waiting,
    ChildStarted,
    Succeeded,
    TaskLate,
    TaskSkipped,
    TaskBypassed,
    TaskFailed,
    TaskUndone,
}

impl Ticket {
    /// Adds an entry, and returns it for details to be filled in.
    pub(super) fn record(&mut self, kind: HistoryKind, now: Time) -> &mut HistoryEntry {
        self.draft.bytes += ENTRY_BYTES;
        self.draft.history.push_mut(HistoryEntry {
            at: Rfc3339(now),
            kind,
            by: HOOKE.clone(),
            task: None,
            item: None,
            undo: None,
            attempt: None,
            engine: None,
            reason: None,
            budget_ms: None,
            child: None,
            error: None,
            detail: None,
        })
    }

    pub(super) fn record_by(&mut self, kind: HistoryKind, actor: &Name, now: Time) -> &mut HistoryEntry {
        let entry = self.record(kind, now);
        entry.by = actor.clone();
        entry
    }

    pub(super) fn record_task(&mut self, kind: HistoryKind, task: TaskIndex, now: Time) -> &mut HistoryEntry {
        let id = self.task_id(task);
        let entry = self.record(kind, now);
        entry.task = Some(id);
        entry
    }

    pub(super) fn record_run(&mut self, kind: HistoryKind, id: RunId, now: Time) -> &mut HistoryEntry {
        let item = self.tasks.get(&id.task()).and_then(|state| state.items).map(|_| id.1);
        let run = self.runs.get(&id);
        let attempt = run.map(|run| run.attempts).filter(|&attempts| attempts > 0);
        let (engine, child) = run.map_or((None, None), |run| (run.engine.clone(), run.child));
        let entry = self.record_task(kind, id.task(), now);
        (entry.item, entry.undo, entry.attempt, entry.child) = (item, id.0.undo.then_some(true), attempt, child);
        if let Some(engine) = engine {
            match kind {
                HistoryKind::Dispatched | HistoryKind::AttemptLost => entry.engine = Some(engine),
                _ => entry.by = engine,
            }
        }
        entry
    }
}
