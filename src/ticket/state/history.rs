//! Adds to a ticket's history. Each function returns the new entry, for details to be filled in.

use super::Ticket;
use crate::ticket::model::{Actor, HistoryEntry, HistoryKind, Reason, Run, RunId};
use crate::value::{Name, Rfc3339, Time};
use crate::workflow::TaskIndex;

/// Roughly what an entry takes when stored.
const ENTRY_BYTES: usize = 200;

impl Ticket {
    pub(in crate::ticket) fn record(&mut self, kind: HistoryKind, now: Time) -> &mut HistoryEntry {
        self.delta.bytes += ENTRY_BYTES;
        self.delta.history.push_mut(HistoryEntry {
            at: Rfc3339(now),
            kind,
            by: Name::new_static("hooke"),
            task: None,
            pass: None,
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

    pub(in crate::ticket) fn record_by(&mut self, kind: HistoryKind, actor: &Actor, now: Time) -> &mut HistoryEntry {
        let entry = self.record(kind, now);
        entry.by = actor.name.clone();
        entry.reason = actor.reason.clone().map(Reason::Given);
        entry
    }

    pub(in crate::ticket) fn record_task(
        &mut self,
        kind: HistoryKind,
        task: TaskIndex,
        now: Time,
    ) -> &mut HistoryEntry {
        let (id, pass) = (self.task_id(task), self.pass(task));
        let entry = self.record(kind, now);
        entry.task = Some(id);
        entry.pass = (pass > 1).then_some(pass);
        entry
    }

    pub(in crate::ticket) fn record_run(&mut self, kind: HistoryKind, id: RunId, now: Time) -> &mut HistoryEntry {
        let item = self.task(id.step.task).items.map(|_| id.item);
        let &Run { attempts, child, ref engine, claimed, .. } = self.run(id);
        let engine = engine.clone();
        let entry = self.record_task(kind, id.step.task, now);
        (entry.item, entry.undo) = (item, id.step.undo.then_some(true));
        (entry.attempt, entry.child) = ((attempts > 0).then_some(attempts), child);
        if let Some(engine) = engine {
            match kind {
                HistoryKind::Dispatched if claimed => (entry.by, entry.engine) = (engine.clone(), Some(engine)),
                HistoryKind::Dispatched | HistoryKind::AttemptLost => entry.engine = Some(engine),
                _ => entry.by = engine,
            }
        }
        entry
    }
}
