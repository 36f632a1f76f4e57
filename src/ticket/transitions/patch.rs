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
        let version = self.version().clone();
        let chooses_again = patch.data.is_some() || (patch.labels.is_some() && self.can_move_forward());
        let sla = match &self.header().sla {
            Some(_) if chooses_again => {
                let header = Header { labels: labels.clone(), ..self.header().clone() };
                self.choose_sla(&version.workflow, &header, data.as_ref().unwrap_or(self.data()), cx)?
            }
            name => name.as_ref().and_then(|name| version.workflow.sla_named(name)),
        };

        let mut changed = Vec::new();
        if let Some(data) = data.filter(|data| data != self.data()) {
            self.replace_data(data);
            changed.push("data".to_owned());
        }
        if labels != self.header().labels {
            self.edit_header().labels = labels;
            changed.push("labels".to_owned());
        }
        if let Some(deadline) = patch.deadline.map(|when| when.map(|when| when.counted_from(cx.now))) {
            if deadline != self.header().deadline_if_restarted(cx.calendars, cx.now) {
                changed.push(deadline.map_or("no deadline".into(), |deadline| format!("deadline {deadline}")));
            }
            self.set_own_deadline(deadline, cx);
        }
        if let Some(own) = patch.value {
            if own.is_some() != self.header().own_value {
                self.edit_header().own_value = own.is_some();
            }
            let value = own.or(sla.and_then(|sla| sla.value)).unwrap_or(version.workflow.value);
            if value != self.header().value {
                self.edit_header().value = value;
                self.pass_value_down();
                self.replan(cx);
                changed.push(format!("value {}", value.get()));
            }
        }
        if let Some(sla) = sla.filter(|sla| self.header().sla.as_ref() != Some(&sla.name)) {
            self.take_terms(Some(sla), cx);
            self.replan(cx);
            changed.push(format!("SLA {}", sla.name));
        }
        if !changed.is_empty() {
            self.record_by(HistoryKind::Patched, actor, cx.now).detail = Some(changed.join(", "));
        }
        Ok(())
    }

    fn set_own_deadline(&mut self, deadline: Option<Time>, cx: &mut Context) {
        let header = self.header();
        let (stands, timers_stand) = (header.clock_stopped_at().is_some(), header.timers_stopped_at.is_some());
        if header.own_deadline && header.deadline == deadline && !stands {
            return;
        }
        // A stop begins anew, since the time stopped so far must not be added to the new deadline.
        self.end_stops(cx);
        if timers_stand {
            self.stop_timers(cx.now);
        } else if stands {
            self.edit_header().edit_clock().stop(cx.now);
        }
        let header = self.edit_header();
        (header.deadline, header.own_deadline, header.within, header.calendar) = (deadline, true, None, None);
        self.judge_lateness_anew(cx);
        self.replan(cx);
    }
}
