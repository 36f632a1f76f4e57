//! Changes a ticket's data, deadline, value and labels.

use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Json, Time};

impl Ticket {
    pub(super) fn patch(&mut self, patch: &Patch, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        if patch.data.is_some() || patch.deadline.is_some() || patch.value.is_some() {
            self.check_can_move_forward("so only its labels can change")?;
        }
        let data =
            patch.data.as_ref().map(|patch| patch.as_ref().map_or_else(Json::empty_object, |p| self.data().merged(p)));
        if let Some(data) = &data {
            check_data(data)?;
            check_schema(&self.version().workflow, data)?;
        }
        let mut labels = self.header().labels.clone();
        if let Some(None) = patch.labels {
            labels.clear();
        }
        for (name, value) in patch.labels.iter().flatten().flatten() {
            match value {
                Some(value) => labels.insert(name.clone(), value.clone()),
                None => labels.remove(name),
            };
        }
        check_labels(&labels)?;

        let mut changed = Vec::new();
        if let Some(data) = data.filter(|data| data != self.data()) {
            self.replace_data(data);
            changed.push("data".to_owned());
        }
        if labels != self.header().labels {
            self.edit_header().labels = labels;
            changed.push("labels".to_owned());
        }
        let deadline = patch.deadline.map(|when| when.map(|when| when.counted_from(cx.now)));
        if let Some(deadline) = deadline.filter(|&deadline| deadline != self.header().deadline) {
            self.move_deadline(deadline, cx);
            changed.push(deadline.map_or("no deadline".into(), |deadline| format!("deadline {deadline}")));
        }
        let value = patch.value.map(|value| value.unwrap_or(self.version().workflow.value));
        if let Some(value) = value.filter(|&value| value != self.header().value) {
            self.edit_header().value = value;
            self.pass_value_down();
            self.replan(cx);
            changed.push(format!("value {}", value.get()));
        }
        if !changed.is_empty() {
            self.record_by(HistoryKind::Patched, actor, cx.now).detail = Some(changed.join(", "));
        }
        Ok(())
    }

    fn move_deadline(&mut self, deadline: Option<Time>, cx: &mut Context) {
        // The time paused so far must not be added to the new deadline.
        let stopped = self.header().clock_stopped_at.map(|_| cx.now);
        self.restart_clock(cx.now);
        let header = self.edit_header();
        header.clock_stopped_at = stopped;
        let was_late = std::mem::take(&mut header.late);
        header.deadline = deadline;
        header.late = (was_late || header.status.is_finished()) && header.is_late(cx.now);
        self.replan(cx);
    }
}
