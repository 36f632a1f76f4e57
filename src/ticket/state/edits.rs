//! The only ways in which a transition can change a ticket.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};
use std::sync::Arc;

use super::Ticket;
use super::index::TaskEntries;
use super::payloads::{Part, PayloadKey};
use super::storage::StateKey;
use crate::ticket::model::*;
use crate::value::{Json, Name, TicketId, Time, limits};
use crate::workflow::{TaskIndex, Version};

impl Ticket {
    pub(in crate::ticket) fn new(id: TicketId, version: Arc<Version>, header: Header, data: Json) -> Self {
        let mut ticket = Self::blank(id, version, header, data);
        ticket.mark_data_changed();
        ticket
    }

    /// Use [`Self::set_status`] for the status.
    pub(in crate::ticket) fn edit_header(&mut self) -> &mut Header {
        self.delta.row_changed = true;
        &mut self.header
    }

    pub(in crate::ticket) fn set_status(&mut self, status: Status) {
        if replace(&mut self.edit_header().status, status) != status {
            self.mark_all_work_dirty();
        }
    }

    /// The old data is kept if a run's input was made from it, since that input must stay the same on every attempt.
    pub(in crate::ticket) fn replace_data(&mut self, data: Json) {
        let old = replace(&mut self.data, data);
        let edition = self.header.edition;
        if self.index.editions.contains_key(&edition) || (edition == 0 && !self.runs.is_empty()) {
            self.set_payload(PayloadKey::Data(edition), Some(old));
        }
        self.header.edition += 1;
        self.mark_data_changed();
    }

    fn mark_data_changed(&mut self) {
        (self.delta.row_changed, self.delta.data_changed) = (true, true);
        self.delta.bytes += self.data.bytes();
    }

    /// Notes how a transition has ended. A later wake alone is not worth a write of the row, and is left unstored.
    pub(in crate::ticket) fn set_wake(&mut self, at: Option<Time>, bookkeeping_only: bool, interrupted: bool) {
        self.interrupted = interrupted;
        let is_sooner = at.is_some_and(|at| self.wake_at.is_none_or(|stored| at < stored));
        if self.delta.row_changed || is_sooner || (self.bookkeeping_only && !bookkeeping_only) {
            (self.wake_at, self.bookkeeping_only) = (at, bookkeeping_only);
            self.delta.row_changed = true;
        }
    }

    /// A stored wake that has come must be replaced, or polls would find it again and again.
    pub(in crate::ticket) fn consume_wake(&mut self, now: Time) {
        self.delta.row_changed |= self.wake_at.is_some_and(|at| at <= now);
    }

    pub(in crate::ticket) fn last_serial(&self) -> u32 {
        self.serial
    }

    pub(in crate::ticket) fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.delta.touch(StateKey::Serial);
        self.serial
    }

    pub(in crate::ticket) fn edit_task<R>(&mut self, task: TaskIndex, edit: impl FnOnce(&mut TaskState) -> R) -> R {
        let state = self.tasks.entry(task).or_default();
        let (before, due) = (TaskEntries::of(state), state.due);
        let result = edit(state);
        let after = TaskEntries::of(state);
        if !self.index.permits.is_empty() && (after != before || state.due != due) {
            let permits =
                self.runs.range(RunId::all_of(Step::forward(task))).filter_map(|(_, run)| run.permit.as_ref());
            self.dirty_work.extend(permits.map(|permit| WorkKey::of_serial(permit.serial)));
        }
        if after != before {
            self.index.set_task(task, before, false);
            self.index.set_task(task, after, true);
        }
        self.delta.touch(StateKey::Task(task));
        self.mark_work_dirty(WorkKey::of_queue(Step::forward(task)));
        result
    }

    pub(in crate::ticket) fn mark_started(&mut self, task: TaskIndex, now: Time) {
        if self.task(task).started_at.is_none() {
            let start_order = self.start_order.unwrap_or_else(|| self.next_serial());
            self.start_order = Some(start_order);
            self.edit_task(task, |state| (state.started_at, state.start_order) = (Some(now), start_order));
        }
    }

    /// Tasks that start from now on may depend on the one that has ended, and so come later in the start order.
    pub(in crate::ticket) fn advance_start_order(&mut self) {
        self.start_order = None;
    }

    /// Forgets a task's current pass, so that it is entered afresh.
    pub(in crate::ticket) fn reset_task(&mut self, task: TaskIndex, phase: Phase) {
        for id in self.runs_and_undos(task) {
            let edition = self.take_out_run(id).edition;
            if edition > 0 && !self.index.editions.contains_key(&edition) {
                self.set_payload(PayloadKey::Data(edition), None);
            }
        }
        self.unpacked.remove(&task);
        self.parts_of_pass(task).into_iter().for_each(|part| self.set_part(task, part, None));
        self.edit_task(task, |state| {
            *state = TaskState { phase, passes: take(&mut state.passes), spent: state.spent, ..Default::default() }
        });
    }

    /// Moves the runs and payloads of a task's pass to a new index beyond the graph, beside a copy of its state.
    pub(in crate::ticket) fn set_aside(&mut self, task: TaskIndex) {
        let last = self.tasks.last_key_value().map_or(0, |(last, _)| last.0);
        let aside = TaskIndex((last + 1).max(self.version.workflow.tasks.len() as u32));
        let state = self.task(task);
        let state = TaskState {
            retired: Some(self.task_id(task)),
            is_earlier_pass: true,
            undo_from: state.undo_from.or(Some((self.version.id, task))),
            passes: Passes { earlier: state.passes.earlier, ..Passes::default() },
            ..state.clone()
        };
        self.edit_task(aside, |new| *new = state);
        for id in self.runs_and_undos(task) {
            let moved = self.take_out_run(id);
            self.edit_run(RunId::new(Step { task: aside, ..id.step }, id.item), |run| *run = *moved);
        }
        for part in self.parts_of_pass(task) {
            self.move_payload(PayloadKey::Of(task, part), PayloadKey::Of(aside, part));
        }
    }

    /// Drops an earlier pass that is of no more use.
    pub(in crate::ticket) fn remove_task(&mut self, task: TaskIndex) {
        self.reset_task(task, Phase::Waiting);
        self.tasks.remove(&task);
    }

    fn runs_and_undos(&self, task: TaskIndex) -> Vec<RunId> {
        [false, true].into_iter().flat_map(|undo| self.runs_of(Step { task, undo })).map(|(id, _)| id).collect()
    }

    fn parts_of_pass(&self, task: TaskIndex) -> Vec<Part> {
        self.payloads.parts_of(task).filter(|&part| part != Part::Previous).collect()
    }

    fn take_out_run(&mut self, id: RunId) -> Box<Run> {
        self.track_run(id, false);
        self.runs.remove(&id).expect("only a run that has begun is taken out")
    }

    /// Makes the run if it is new.
    pub(in crate::ticket) fn edit_run<R>(&mut self, id: RunId, edit: impl FnOnce(&mut Run) -> R) -> R {
        self.track_run(id, false);
        let result = edit(self.runs.entry(id).or_default());
        self.track_run(id, true);
        result
    }

    /// Takes a run out of the index before a change, or puts it in after one. Either way, marks what depends on it.
    fn track_run(&mut self, id: RunId, present: bool) {
        let Some(run) = self.runs.get(&id) else { return };
        self.index.set_run(id, run, present);
        self.delta.touch(StateKey::Run(id));
        self.dirty_work.extend(run.released.iter().map(|released| WorkKey::of_serial(released.work.serial)));
        self.dirty_work.extend(run.permit.as_ref().map(|permit| WorkKey::of_serial(permit.serial)));
        match run.state {
            RunState::Queued => self.mark_work_dirty(WorkKey::of_queue(id.step)),
            RunState::Open(_) => self.mark_work_dirty(WorkKey::of_serial(run.serial)),
            // The row lists the signals that the ticket waits for.
            RunState::Listening { .. } => self.delta.row_changed = true,
            _ => {}
        }
    }

    /// Notes for the scheduler how the run's open attempt has ended.
    pub(in crate::ticket) fn end_attempt(&mut self, id: RunId, ending: Ending) {
        self.endings.push((self.run(id).serial, ending));
    }

    pub(in crate::ticket) fn set_part(&mut self, task: TaskIndex, part: Part, value: Option<Json>) {
        self.set_payload(PayloadKey::Of(task, part), value);
    }

    pub(in crate::ticket) fn remove_parts(&mut self, task: TaskIndex) {
        for part in self.payloads.parts_of(task).collect::<Vec<_>>() {
            self.set_part(task, part, None);
        }
    }

    /// A list is split up only once its items go out, since that takes many times its size.
    pub(in crate::ticket) fn unpack_items(&mut self, task: TaskIndex) {
        if !self.unpacked.contains_key(&task)
            && let Some(list) = self.part(task, Part::Items)
        {
            self.unpacked.insert(task, serde_json::from_str(list.text()).expect("items are stored as a list"));
        }
    }

    pub(in crate::ticket) fn has_signal_key(&self, key: &Name) -> bool {
        self.signal_keys.contains(key)
    }

    pub(in crate::ticket) fn add_signal_key(&mut self, key: Name) {
        self.signal_keys.insert(key.clone());
        self.delta.touch(StateKey::SignalKey(key));
    }

    /// The serial of the oldest one with this name.
    pub(in crate::ticket) fn first_early_signal(&self, name: &Name) -> Option<u32> {
        self.early_signals.iter().find(|(_, signal)| signal.name == *name).map(|(serial, _)| *serial)
    }

    pub(in crate::ticket) fn has_room_for_early(&self, signal: &EarlySignal) -> bool {
        self.early_signals.len() < limits::EARLY_SIGNALS
            && self.early_signal_bytes + signal.body.bytes() <= limits::COLLECTED_BYTES
    }

    pub(in crate::ticket) fn add_early_signal(&mut self, signal: EarlySignal) {
        let serial = self.next_serial();
        self.early_signal_bytes += signal.body.bytes();
        self.delta.bytes += signal.body.bytes();
        self.early_signals.insert(serial, signal);
        self.delta.touch(StateKey::EarlySignal(serial));
    }

    /// The body of the oldest one that is `wanted`.
    pub(in crate::ticket) fn take_early_signal(&mut self, wanted: impl Fn(&EarlySignal) -> bool) -> Option<Json> {
        let (serial, signal) = self.early_signals.extract_if(.., |_, signal| wanted(signal)).next()?;
        self.delta.touch(StateKey::EarlySignal(serial));
        self.early_signal_bytes -= signal.body.bytes();
        Some(signal.body)
    }

    pub(in crate::ticket) fn send(&mut self, recipient: TicketId, body: MessageBody) {
        const ENVELOPE_BYTES: usize = 200;
        self.delta.bytes += ENVELOPE_BYTES + self.delta.messages.push_mut(Message { recipient, body }).bytes();
    }

    pub(in crate::ticket) fn dispatch(&mut self, dispatch: Dispatch) {
        // Most commits of a ticket hold one dispatch, and a list would begin with room for four.
        self.delta.dispatches.reserve_exact(usize::from(self.delta.dispatches.is_empty()));
        self.delta.dispatches.push(dispatch);
    }

    /// It is never stored, so a transition may change it freely.
    pub(in crate::ticket) fn undo_plan(&mut self) -> &mut Option<Vec<(u32, TaskIndex)>> {
        &mut self.undo_plan
    }

    /// Moves each task to its index in `target`, and drops the tasks that have none.
    pub(in crate::ticket) fn change_version(
        &mut self,
        target: Arc<Version>,
        new_index: BTreeMap<TaskIndex, TaskIndex>,
    ) {
        self.renumber(&new_index);
        self.delta.renumberings.push(new_index);
        self.edit_header().version = target.number;
        self.former_versions.push(replace(&mut self.version, target));
        let kept: BTreeSet<_> = self.tasks.values().filter_map(|state| state.undo_from).map(|(id, _)| id).collect();
        let find = |&id| self.former_versions.iter().find(|version| version.id == id).cloned();
        self.former_versions = kept.iter().filter_map(find).collect();
        self.header.former_versions = kept.into_iter().collect();
        self.reindex();
    }
}
