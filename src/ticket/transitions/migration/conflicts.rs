//! What else must hold once the target has been replayed: of fired events, of the ways on, and of the data.

use rustc_hash::FxHashMap;

use super::trial::Trial;
use crate::ticket::model::Phase;
use crate::ticket::state::Ticket;
use crate::value::Name;
use crate::workflow::{Condition, Event, EventIndex, Join, TaskIndex, ViolationCode};

impl Trial<'_> {
    pub(super) fn check(&mut self) {
        self.check_fired_events();
        self.check_ways_on();
        if let Some(Err(cause)) = self.target().data_schema.as_ref().map(|schema| schema.check(self.new.data())) {
            let message = format!("the ticket's data does not meet the data_schema: {cause}; patch the data first");
            self.refuse(ViolationCode::DataFlowConflict, Vec::new(), message);
            self.violations.last_mut().into_iter().for_each(|violation| violation.pointer = "/data_schema".into());
        }
    }

    fn check_fired_events(&mut self) {
        let (old, source) = (self.old, &self.old.version().workflow);
        let declared = self.target().events.iter().filter(|event| !event.private);
        let declared: FxHashMap<&Name, &Event> = declared.map(|event| (&event.id, event)).collect();
        let mut fired: Vec<_> =
            source.events.iter().filter(|event| event.emitter.is_none()).map(|e| (e, false)).collect();
        for (task, definition) in source.indexed_tasks() {
            let Some(exit) = old.tasks().get(&task).and_then(|state| state.exit.as_ref()) else { continue };
            let emits = (0..).zip(&definition.emits).filter(|(position, emit)| exit.fires(*position, emit));
            fired.extend(emits.map(|(_, emit)| (&source[emit.event], !matches!(emit.condition, Condition::Always))));
        }
        let drops_a_current_task =
            old.index().active.iter().chain(&old.index().enabled).any(|&t| self.counterpart(t).is_none());
        for (before, is_decision) in fired.into_iter().filter(|(event, _)| !event.private) {
            match declared.get(&before.id) {
                Some(after) => self.check_ends_of(before, after),
                None if is_decision => self.check_branch(before, drops_a_current_task),
                None => {}
            }
        }
    }

    fn check_ends_of(&mut self, before: &Event, after: &Event) {
        let (event, target) = (&before.id, self.target());
        let started = |ticket: &Ticket, task| ticket.tasks().get(&task).is_some_and(|state| state.started_at.is_some());
        if let Some(emitter) =
            after.emitter.filter(|&new| before.emitter.and_then(|t| self.counterpart(t)) != Some(new))
        {
            let id = &target[emitter].id;
            let message = format!("event {event:?} has fired, and would come from {id:?} instead; give it a new id");
            self.refuse(ViolationCode::TaskEventConflict, vec![event.clone(), id.clone()], message);
        }
        if let Some((first, second)) = before.awaiter.zip(after.awaiter)
            && started(self.old, first)
            && !started(&self.new, second)
            && self.counterpart(first) != Some(second)
        {
            let (first, second) = (self.old.task_id(first), target[second].id.clone());
            let message = format!(
                "event {event:?} has triggered {first:?}, and would trigger {second:?} too; \
                 give it a new id, or name a renamed task in `rename`"
            );
            self.refuse(ViolationCode::TaskEventConflict, vec![event.clone(), first, second], message);
        }
    }

    /// The event that chose a branch is gone. That is harmless if the branch lives on or is behind the ticket.
    fn check_branch(&mut self, chosen: &Event, drops_a_current_task: bool) {
        let Some(first) = chosen.awaiter else { return };
        let lives_on = self.counterpart(first).is_some_and(|new| self.new.phase(new) != Phase::Skipped);
        let entered = self.old.has_settled(first);
        if !lives_on && (!entered || drops_a_current_task) {
            let message = format!("the ticket is on the branch {:?}, which would no longer exist; keep it", chosen.id);
            self.refuse(ViolationCode::FlowDirectionConflict, vec![chosen.id.clone()], message);
        }
    }

    fn check_ways_on(&mut self) {
        let (before, after) = (leads_to_an_end(self.old), leads_to_an_end(&self.new));
        let (target, sources) = (self.target(), self.sources.clone());
        let holds = |leads: &[bool], task: TaskIndex| leads.get(task.0 as usize) == Some(&true);
        for (new, old) in sources {
            if self.new.phase(new) == Phase::Active && holds(&before, old) && !holds(&after, new) {
                let id = &target[new].id;
                let message = format!("task {id:?} would lead only to tasks that are skipped; give it a way to an end");
                self.refuse(ViolationCode::FlowDirectionConflict, vec![id.clone()], message);
            }
        }
        let can_end = |ticket: &Ticket, leads: &[bool]| leads.contains(&true) || ticket.fired_ends().next().is_some();
        if self.violations.is_empty() && can_end(self.old, &before) && !can_end(&self.new, &after) {
            let message = "no end event could fire for this ticket; keep a way from its branch to an end".into();
            self.refuse(ViolationCode::FlowDirectionConflict, Vec::new(), message);
        }
    }
}

/// For each task, whether it has yet to settle, may run, and may lead to an end event.
fn leads_to_an_end(ticket: &Ticket) -> Vec<bool> {
    let workflow = &ticket.version().workflow;
    let mut may_fire: Vec<_> = workflow.events.iter().map(|event| event.emitter.is_none()).collect();
    let mut leads = vec![false; workflow.tasks.len()];
    for &task in &workflow.order {
        let definition = &workflow[task];
        if let Some(exit) = ticket.tasks().get(&task).and_then(|state| state.exit.as_ref()) {
            exit.events(definition).for_each(|(event, fired)| may_fire[event.0 as usize] = fired);
            continue;
        }
        let possible = |event: &EventIndex| may_fire[event.0 as usize];
        let may_run = match definition.join {
            Join::All => definition.awaits.iter().all(possible),
            Join::Any => definition.awaits.iter().any(possible),
        };
        definition.emits.iter().for_each(|emit| may_fire[emit.event.0 as usize] = may_run);
        leads[task.0 as usize] = may_run;
    }
    for &task in workflow.order.iter().rev() {
        let mut next = workflow[task].emits.iter().map(|emit| workflow[emit.event].awaiter);
        leads[task.0 as usize] &= next.any(|next| next.is_none_or(|next| leads[next.0 as usize]));
    }
    leads
}
