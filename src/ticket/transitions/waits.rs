//! Tasks that hold no slot: signals and sleeps, and the start of these, of calls and of waits for a permit.

use std::sync::Arc;

use super::context::{Context, Interrupted};
use crate::calendar::TicketClock;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Name, Span, Time};
use crate::workflow::{Evaluator, Kind, Sleep, TaskIndex};

impl Ticket {
    /// Starts the runs of a task that begin by waiting. If that is interrupted, a timer that is due stands for the rest.
    pub(super) fn start_waits(&mut self, task: TaskIndex, cx: &mut Context) {
        // Judged before the edit below, which must not use up a quota that allows just one step.
        let mut has_spent = self.has_spent(&cx.quota);
        if self.tasks().get(&task).is_some_and(|state| state.continue_at.is_some()) {
            self.edit_task(task, |state| state.continue_at = None);
        }
        while let Some(id) = self.next_wait(task) {
            if has_spent {
                return self.edit_task(task, |state| state.continue_at = Some(cx.now));
            }
            match &self.version().clone().workflow[task].kind {
                Kind::Signal { name, timeout, .. } => self.listen(id, name, *timeout, cx),
                Kind::Sleep(sleep) => self.sleep(id, sleep, cx),
                Kind::Call { workflow } => self.start_child(id, workflow, cx),
                Kind::Engine { .. } => _ = self.ask_for_permit(id, cx),
            }
            has_spent = self.has_spent(&cx.quota);
        }
    }

    fn next_wait(&self, task: TaskIndex) -> Option<RunId> {
        let (step, definition) = (Step::forward(task), &self.version().workflow[task]);
        if !matches!(definition.kind, Kind::Engine { .. }) {
            return self.queued(step).map(|_| self.next_run(step));
        }
        definition.limit.as_ref().and_then(|_| self.queued(step))?;
        (self.task(task).unstarted_items() > 0).then(|| RunId::new(step, self.task(task).started_items))
    }

    fn wait(&mut self, id: RunId, state: RunState, detail: String, cx: &mut Context) {
        self.take_run(id);
        self.mark_started(id.step.task, cx.now);
        self.edit_run(id, |run| run.state = state);
        self.record_run(HistoryKind::Waiting, id, cx.now).detail = Some(detail);
    }

    fn sleep(&mut self, id: RunId, sleep: &Sleep, cx: &mut Context) {
        let time = match sleep {
            Sleep::For(span) => return self.wait(id, RunState::Sleeping(cx.now + *span), format!("for {span}"), cx),
            Sleep::Open { span, calendar } => {
                let until = cx.calendars.named(Some(calendar)).after(cx.now, *span);
                self.wait(id, RunState::Sleeping(until), format!("for {sleep}"), cx);
                return self.edit_run(id, |run| run.clock = Some(TicketClock::new(cx.now).into()));
            }
            Sleep::Sla(share) => {
                return self.wait(id, RunState::Sleeping(self.wake_for_share(*share, cx)), sleep.to_string(), cx);
            }
            Sleep::Until(time) => time,
        };
        match self.evaluate_for_run(id, time, cx, Evaluator::time) {
            Ok(Ok(at)) => self.wait(id, RunState::Sleeping(at), format!("until {at}"), cx),
            Ok(Err(failure)) => {
                self.take_run(id);
                self.fail_run(id, failure, cx);
            }
            Err(Interrupted) => {}
        }
    }

    /// Whether it is a sleep on the SLA, in a ticket that has no deadline.
    pub(super) fn sleeps_on_no_deadline(&self, task: TaskIndex) -> bool {
        self.header().deadline.is_none() && matches!(self.version().workflow[task].sleep(), Some(Sleep::Sla(_)))
    }

    pub(super) fn skip_sleep(&mut self, task: TaskIndex, cx: &mut Context) {
        self.abandon_runs(Step::forward(task));
        self.end_task(task, Phase::Skipped, cx.now);
        self.record_task(HistoryKind::TaskSkipped, task, cx.now).detail = Some("the ticket has no deadline".into());
        self.pass_on(task, Exit::Skipped, cx);
    }

    /// Of an enabled task and the enabled ones in its `until`, that whose signal has come first, if any has come.
    pub(super) fn first_to_be_signalled(&self, task: TaskIndex) -> TaskIndex {
        let workflow = &self.version().workflow;
        let rivals = workflow[task].until.iter().filter(|rival| self.index().enabled.contains(rival));
        let signalled = [&task].into_iter().chain(rivals).filter_map(|&task| match &workflow[task].kind {
            Kind::Signal { name, .. } => Some((self.first_early_signal(name)?, task)),
            _ => None,
        });
        signalled.min().map_or(task, |(_, first)| first)
    }

    fn listen(&mut self, id: RunId, name: &Name, timeout: Option<Span>, cx: &mut Context) {
        let listening = RunState::Listening { signal: name.clone(), until: timeout.map(|timeout| cx.now + timeout) };
        self.wait(id, listening, format!("for the signal {name}"), cx);
        let schema = self.version().workflow[id.step.task].output_schema.clone();
        let fits = |signal: &EarlySignal| schema.as_ref().is_none_or(|schema| schema.check(&signal.body).is_ok());
        if let Some(body) = self.take_early_signal(|signal| signal.name == *name && fits(signal)) {
            self.succeed_run(id, body, cx);
        }
    }

    /// After a migration: a wait gets the timeout that it lacked, or loses one. A timeout under way keeps its time.
    pub(super) fn follow_signal_timeouts(&mut self, now: Time) {
        let start = self.header().timers_stopped_at.unwrap_or(now);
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
        self.check_can_move_forward(match self.status() {
            Status::Completed => "and takes no more signals; `rewind` reopens it",
            _ => "and takes no more signals",
        })
    }

    pub(super) fn signal(
        &mut self,
        signal: EarlySignal,
        task: Option<&Name>,
        idempotency_key: Option<&str>,
        actor: &Actor,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        idempotency_key.map(|key| check_key("Idempotency-Key", key)).transpose()?;
        let key = idempotency_key.map(|key| Name::from(format!("{} {key}", signal.name)));
        if key.as_ref().is_some_and(|key| self.has_signal_key(key)) {
            return Ok(());
        }
        self.may_signal()?;
        let listener = self.longest_listening(&signal.name, task);
        match (listener, task) {
            (Some(id), _) => self.check_output(id, &signal.body)?,
            (None, Some(task)) => return Err(Refusal::NotAwaitedBy { name: signal.name, task: task.clone() }),
            (None, None) => self.check_early(&signal)?,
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

    fn longest_listening(&self, name: &str, task: Option<&Name>) -> Option<RunId> {
        let since = |id: &&RunId| self.task(id.step.task).ready_at;
        let is_meant = |id: &&RunId| task.is_none_or(|task| self.task_id(id.step.task) == *task);
        // A wait that began before a migration answers to its new name too.
        let is_renamed = |id: &&RunId| {
            let kind = self.definition(id.step).map(|task| &task.kind);
            matches!(kind, Some(Kind::Signal { name: new, .. }) if new == name)
        };
        let listening = &self.index().listening;
        let by_name = listening.get(name).into_iter().flatten().filter(is_meant).min_by_key(since);
        by_name.or_else(|| listening.values().flatten().filter(is_renamed).filter(is_meant).min_by_key(since)).copied()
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
            return Err(Refusal::NotAwaited { name, why: "all that did have passed on" });
        }
        let keeps_it =
            |&&(task, early): &&(TaskIndex, bool)| is_ahead(task) && (early || self.phase(task) == Phase::Active);
        let mut keepers: Vec<_> =
            takers.iter().filter(keeps_it).map(|&(task, _)| RunId::new(Step::forward(task), 0)).collect();
        // Tasks that share a signal mostly share their schema too, which then need not be asked again.
        keepers.dedup_by_key(|id| self.version().workflow[id.step.task].output_schema.as_ref().map(Arc::as_ptr));
        let mut verdicts = keepers.iter().map(|&id| self.check_output(id, &signal.body));
        match verdicts.next() {
            None => return Err(Refusal::NotAwaited { name, why: "with `early: false` it is not kept" }),
            Some(Err(refusal)) if !verdicts.any(|verdict| verdict.is_ok()) => return Err(refusal),
            Some(_) => {}
        }
        if !self.has_room_for_early(signal) {
            let cause = "a ticket keeps at most 1,000 early signals, of 16 MiB in all".into();
            return Err(Refusal::PastLimit { field: "signal", cause });
        }
        Ok(())
    }
}
