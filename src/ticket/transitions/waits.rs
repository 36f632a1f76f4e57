//! Tasks that hold no slot: signals and sleeps, and the start of these and of calls.

use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Name, Span, Time};
use crate::workflow::{Kind, TaskIndex};

impl Ticket {
    /// Starts the runs of a task that needs no engine. If that is interrupted, a timer that is due stands for the rest.
    pub(super) fn start_waits(&mut self, task: TaskIndex, cx: &mut Context) {
        let (step, version) = (Step::forward(task), self.version().clone());
        let mut has_spent = self.has_spent(&cx.quota);
        self.edit_task(task, |state| state.continue_at = None);
        while self.queued(step).is_some() {
            if has_spent {
                return self.edit_task(task, |state| state.continue_at = Some(cx.now));
            }
            let id = self.next_run(step);
            match &version.workflow[task].kind {
                Kind::Signal { name, timeout, .. } => self.listen(id, name, *timeout, cx),
                Kind::Sleep(span) => self.wait(id, RunState::Sleeping(cx.now + *span), format!("for {span}"), cx),
                Kind::Call { workflow } => self.start_child(id, workflow, cx),
                Kind::Engine { .. } => return,
            }
            has_spent = self.has_spent(&cx.quota);
        }
    }

    fn wait(&mut self, id: RunId, state: RunState, detail: String, cx: &mut Context) {
        self.take_run(id);
        self.mark_started(id.step.task, cx.now);
        self.edit_run(id, |run| run.state = state);
        self.record_run(HistoryKind::Waiting, id, cx.now).detail = Some(detail);
    }

    fn listen(&mut self, id: RunId, name: &Name, timeout: Option<Span>, cx: &mut Context) {
        let listening = RunState::Listening { signal: name.clone(), until: timeout.map(|timeout| cx.now + timeout) };
        self.wait(id, listening, format!("for the signal {name}"), cx);
        if let Some(body) = self.take_early_signal(name) {
            self.succeed_run(id, body, cx);
        }
    }

    /// After a migration: a wait gets the timeout that it lacked, or loses one. A timeout under way keeps its time.
    pub(super) fn follow_signal_timeouts(&mut self, now: Time) {
        let start = self.header().clock_stopped_at.unwrap_or(now);
        for id in self.index().listening.values().flatten().copied().collect::<Vec<_>>() {
            let Some(&Kind::Signal { timeout, .. }) = self.definition(id.step).map(|task| &task.kind) else { continue };
            self.edit_run(id, |run| {
                if let RunState::Listening { until, .. } = &mut run.state {
                    *until = timeout.map(|timeout| until.unwrap_or(start + timeout));
                }
            });
        }
    }

    pub fn may_signal(&self) -> Result<(), Refusal> {
        // A failed ticket still takes signals, since `retry` may resume it.
        self.check_can_move_forward("and takes no more signals")
    }

    pub(super) fn signal(
        &mut self,
        signal: EarlySignal,
        idempotency_key: Option<&str>,
        actor: &Name,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        idempotency_key.map(|key| check_key("Idempotency-Key", key)).transpose()?;
        let key = idempotency_key.map(|key| Name::from(format!("{} {key}", signal.name)));
        if key.as_ref().is_some_and(|key| self.has_signal_key(key)) {
            return Ok(());
        }
        self.may_signal()?;
        let listener = self.longest_listening(&signal.name);
        if listener.is_none() {
            self.check_early(&signal)?;
        }
        if let Some(key) = key {
            self.add_signal_key(key);
        }
        self.record_by(HistoryKind::Signalled, actor, cx.now).detail = Some(signal.name.to_string());
        match listener {
            Some(id) => self.succeed_run(id, signal.body, cx),
            None => self.add_early_signal(signal),
        }
        Ok(())
    }

    fn longest_listening(&self, name: &str) -> Option<RunId> {
        let since = |id: &&RunId| self.task(id.step.task).ready_at;
        // A wait that began before a migration answers to its new name too.
        let is_renamed = |id: &&RunId| {
            let kind = self.definition(id.step).map(|task| &task.kind);
            matches!(kind, Some(Kind::Signal { name: new, .. }) if new == name)
        };
        match self.index().listening.get(name) {
            Some(listeners) => listeners.iter().min_by_key(since).copied(),
            None => self.index().listening.values().flatten().filter(is_renamed).min_by_key(since).copied(),
        }
    }

    fn check_early(&self, signal: &EarlySignal) -> Result<(), Refusal> {
        let name = signal.name.clone();
        let takers: Vec<_> = (self.version().workflow.indexed_tasks())
            .filter_map(|(task, definition)| match &definition.kind {
                Kind::Signal { name, early, .. } if *name == signal.name => Some((task, *early)),
                _ => None,
            })
            .collect();
        let is_ahead = |task| !self.has_settled(task);
        if takers.is_empty() {
            return Err(Refusal::UnknownSignal(name));
        }
        if !takers.iter().any(|&(task, _)| is_ahead(task)) {
            return Err(Refusal::NotAwaited { name, why: "none will again" });
        }
        if !takers.iter().any(|&(task, early)| is_ahead(task) && (early || self.phase(task) == Phase::Active)) {
            return Err(Refusal::NotAwaited { name, why: "with `early: false` it is not kept" });
        }
        if !self.has_room_for_early(signal) {
            let cause = "a ticket keeps at most 1,000 early signals, of 16 MiB in all".into();
            return Err(Refusal::PastLimit { field: "signal", cause });
        }
        Ok(())
    }
}
