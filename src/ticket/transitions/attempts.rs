//! Attempts on engines and workers: sending one, and what each way of ending means for its run.

use std::mem::replace;

use super::context::{Context, Interrupted};
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{AttemptId, Json, Name, ReplicaId, Rfc3339, Span, Time, excerpt, limits};
use crate::workflow::{ApiRequest, Retry, TaskIndex};

/// For calls that no engine took. It is short, because the scheduler pauses an engine that keeps refusing.
const AFTER_REFUSAL: Retry =
    Retry { attempts: u32::MAX, backoff: Span::from_millis(10), max_backoff: Span::from_secs(5) };
/// History tells of this many refused calls in a row, so that it does not grow for as long as an engine is down.
const RECORDED_REFUSALS: u32 = 5;
const REMEMBERED_FAILURE_REPORTS: usize = 8;

/// What came of an assignment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartOutcome {
    /// The slot is taken.
    Attempt,
    /// The run has failed because its input could not be made, or it waits for a permit.
    LeftQueue,
    /// Its input needs a blob or a larger quota. Nothing has changed.
    Interrupted,
    NotQueued,
}

impl Ticket {
    /// Opens an attempt for the next queued run of a step.
    pub fn start_attempt(&mut self, assignment: &Assignment, cx: &mut Context) -> StartOutcome {
        let Some(step) = self.own_step(assignment) else { return StartOutcome::NotQueued };
        let Ok(started) = self.start_run(self.next_run(step), assignment, cx) else { return StartOutcome::Interrupted };
        self.finish_transition(cx);
        started
    }

    fn start_run(&mut self, id: RunId, assignment: &Assignment, cx: &mut Context) -> Result<StartOutcome, Interrupted> {
        if !self.ask_for_permit(id, cx)? {
            return Ok(StartOutcome::LeftQueue);
        }
        match self.begin_run(id, cx)?.and_then(|()| self.api_request(id)) {
            Ok(request) => {
                self.open_attempt(id, assignment, request, cx);
                Ok(StartOutcome::Attempt)
            }
            Err(failure) => {
                self.fail_run(id, failure, cx);
                Ok(StartOutcome::LeftQueue)
            }
        }
    }

    /// The assigned step, if it is queued. The ticket's own numbering differs for an `undo` of an earlier version or pass.
    fn own_step(&self, assignment: &Assignment) -> Option<Step> {
        std::iter::once(assignment.step).chain(self.index().queued.keys().copied()).find(|&own| {
            let defined = self.defining_version(own).map(|(version, step)| (version.id, step));
            defined == Some((assignment.version, assignment.step)) && self.queued(own).is_some()
        })
    }

    fn open_attempt(&mut self, id: RunId, assignment: &Assignment, request: Option<Box<ApiRequest>>, cx: &mut Context) {
        let (serial, claim) = (self.next_serial(), assignment.claim);
        let is_manual = self.definition(id.step).is_some_and(|task| task.manual);
        let is_recorded = self.run(id).refusals < RECORDED_REFUSALS || (is_manual && claim.is_some());
        self.count_queued(id, cx.now);
        let attempt = self.edit_run(id, |run| {
            run.state = RunState::Open(Attempt {
                pool: assignment.pool.clone(),
                started_at: cx.now,
                stage: if claim.is_some() { AttemptStage::Untimed } else { AttemptStage::Sent(cx.replica) },
                refused_callback: None,
                unrecorded: (!is_recorded).then_some(assignment.choice),
                lease: claim.and_then(|claim| claim.lease),
            });
            run.attempts = run.attempts.saturating_add(1);
            run.serial = serial;
            run.permit.iter_mut().for_each(|permit| permit.stage = PermitStage::Held);
            (run.engine, run.claimed, run.budget_ms) =
                (Some(assignment.engine.clone()), claim.is_some(), assignment.budget_ms);
            run.attempts
        });
        if claim.is_some() {
            self.accept(id, cx);
        }
        self.mark_started(id.step.task, cx.now);
        if is_recorded {
            self.record_dispatch(id, assignment.choice, cx.now);
        }
        let ready_at = self.task(id.step.task).ready_at.filter(|_| attempt == 1 && !id.step.undo);
        let (call, waited) =
            (self.call(id).expect("a queued step is defined"), ready_at.map(|ready_at| cx.now - ready_at));
        self.dispatch(Dispatch { claim: claim.map(|claim| claim.id), waited, request, ..call });
    }

    /// The call of a run's open attempt, whose input must be in memory. None if it belongs to a pass that is over.
    pub(super) fn call(&self, id: RunId) -> Option<Dispatch> {
        let ((version, step), header, run) = (self.defining_version(id.step)?, self.header(), self.run(id));
        let attempt_id = AttemptId { ticket: self.id(), serial: run.serial };
        let job = Job {
            attempt_id,
            attempt: run.attempts,
            task: step.route(&version.workflow)?.0.clone(),
            pass: self.pass(id.step.task),
            ticket: JobTicket {
                id: self.id(),
                key: header.key.clone(),
                workflow: header.workflow.clone(),
                version: header.version,
                tenant: header.tenant.clone(),
            },
            input: self.input(id),
            budget_ms: run.budget_ms,
            deadline: self.task(id.step.task).deadline.filter(|_| !id.step.undo).map(Rfc3339),
        };
        Some(Dispatch {
            engine: run.engine.clone()?,
            claim: None,
            pool: run.attempt().pool.clone(),
            started_at: run.attempt().started_at,
            waited: None,
            key: run.key.clone()?,
            trace: Trace::of_attempt(attempt_id, header.trace),
            trace_state: header.trace_state.clone(),
            timeout: self.timeout(id),
            request: None,
            job,
        })
    }

    fn record_dispatch(&mut self, id: RunId, choice: Choice, now: Time) -> &mut HistoryEntry {
        let budget_ms = self.run(id).budget_ms;
        let entry = self.record_run(HistoryKind::Dispatched, id, now);
        (entry.reason, entry.budget_ms) = (Some(Reason::Engine(choice)), budget_ms);
        entry
    }

    /// An engine has taken the attempt, so history has to tell of it after all.
    pub(super) fn record_if_unrecorded(&mut self, id: RunId, now: Time) {
        let Some(choice) = self.run(id).attempt().unrecorded else { return };
        self.edit_run(id, |run| run.attempt_mut().unrecorded = None);
        let detail = format!("after {} calls that were not taken", self.run(id).refusals);
        self.record_dispatch(id, choice, now).detail = Some(detail);
    }

    /// The engine that has an open attempt.
    pub fn engine_of(&self, serial: u32) -> Option<&Name> {
        self.run(self.run_with_attempt(serial)?).engine.as_ref()
    }

    /// The serial and the sender of each attempt whose call has not been answered.
    pub(super) fn open_calls(&self) -> Vec<(u32, ReplicaId)> {
        let attempts = self.index().attempts.values().map(|&id| self.run(id).as_work());
        attempts.filter_map(|open| Some((open.serial, open.sender?))).collect()
    }

    /// The run whose open attempt has this serial. A result of any other attempt is ignored.
    pub(super) fn run_with_attempt(&self, serial: u32) -> Option<RunId> {
        self.index().attempts.get(&serial).copied()
    }

    /// Takes the engine's answer to the call itself.
    pub fn handle_reply(&mut self, serial: u32, reply: &Reply, cx: &mut Context) {
        if *reply != Reply::Accepted {
            self.forget_released(serial);
        }
        let Some(id) = self.run_with_attempt(serial) else { return };
        let failure = |code, status, message: &str| Failure { status, ..Failure::new(code, message) };
        let accepted = matches!(self.run(id).attempt().stage, AttemptStage::Accepted(_));
        let is_still_at_work = self.run(id).unknown && matches!(reply, Reply::Rejected { status: Some(409), .. });
        if !is_still_at_work && !matches!(reply, Reply::Busy { .. } | Reply::Unreachable { .. }) {
            self.record_if_unrecorded(id, cx.now);
        }
        match reply {
            // A heartbeat has come first, so the engine has the task and will call back.
            Reply::Accepted | Reply::TimedOut | Reply::Failed { status: None, .. } if accepted => {}
            Reply::Accepted => self.accept(id, cx),
            Reply::Succeeded(output) => match self.check_output(id, output) {
                Ok(()) => self.succeed_attempt(id, output, cx),
                Err(refusal) => self.reject_output(id, &refusal.to_string(), cx),
            },
            Reply::Busy { retry_after } => self.requeue(id, Ending::Busy { retry_after: *retry_after }, cx),
            Reply::Unreachable { .. } => self.requeue(id, Ending::Unreachable, cx),
            Reply::TimedOut => self.time_out(id, cx),
            Reply::Failed { status, message } => {
                // 408 says that the engine never got the whole request.
                let unknown = *status != Some(408);
                self.fail_attempt(id, failure(FailureCode::AttemptFailed, *status, message), unknown, cx);
            }
            Reply::Rejected { message, .. } if is_still_at_work => {
                self.still_in_progress(id, message, cx);
            }
            Reply::Rejected { status, message } => {
                self.reject(id, failure(FailureCode::EngineRejected, *status, message), cx);
            }
            Reply::Unusable { message } => self.reject_output(id, message, cx),
        }
        self.finish_transition(cx);
    }

    /// The output of an attempt that is called off only serves its compensation, and so may be anything.
    pub(super) fn check_output(&self, id: RunId, output: &Json) -> Result<(), Refusal> {
        let Some(task) = self.definition(id.step).filter(|_| !id.step.undo) else { return Ok(()) };
        let schema = task.output_schema.as_ref().filter(|_| !self.is_called_off(id.step.task));
        let checked = schema.map_or(Ok(()), |schema| schema.check(output));
        checked.map_err(|cause| Refusal::OutputSchema { task: task.id.clone(), cause })
    }

    fn close_attempt(&mut self, id: RunId, now: Time, ending: Ending) {
        self.count_working(id, ending != Ending::Succeeded, now);
        self.end_attempt(id, ending);
    }

    fn succeed_attempt(&mut self, id: RunId, output: &Json, cx: &mut Context) {
        self.close_attempt(id, cx.now, Ending::Succeeded);
        self.succeed_run(id, output.clone(), cx);
    }

    /// It fails for good, although the work was done.
    fn reject_output(&mut self, id: RunId, message: &str, cx: &mut Context) {
        self.edit_run(id, |run| run.effect = true);
        self.reject(id, Failure::new(FailureCode::UnusableOutput, message), cx);
    }

    pub fn handle_callback(&mut self, serial: u32, callback: &Callback, cx: &mut Context) -> Result<(), Refusal> {
        let Some(id) = self.run_with_attempt(serial) else {
            self.forget_released(serial);
            let repeated = |run: &Run| match callback {
                Callback::Complete(_) => run.serial == serial && run.state == RunState::Succeeded,
                Callback::Fail { .. } => run.reported_failed.contains(&serial),
                Callback::Heartbeat | Callback::Release | Callback::Refused(_) => false,
            };
            let in_earlier_pass = matches!(callback, Callback::Complete(_))
                && self.tasks_in_graph().any(|(_, state)| state.passes.succeeded.contains(&serial));
            let is_repeat = in_earlier_pass || self.runs().values().any(|run| repeated(run));
            return if is_repeat { Ok(()) } else { Err(Refusal::AttemptReplaced) };
        };
        if let Callback::Complete(output) = callback
            && let Err(refusal) = self.check_output(id, output)
        {
            // A person sees the refusal, but few engines look at it.
            if self.definition(id.step).is_some_and(|task| !task.manual) {
                self.note_refused_callback(id, &refusal.to_string(), cx.now);
            }
            return Err(refusal);
        }
        if !matches!(callback, Callback::Release) {
            self.record_if_unrecorded(id, cx.now);
        }
        match callback {
            Callback::Release => self.give_back(id, None, cx),
            Callback::Complete(output) => self.succeed_attempt(id, output, cx),
            Callback::Heartbeat if self.is_called_off(id.step.task) => {
                self.give_up_attempt(id, cx);
                self.finish_transition(cx);
                return Err(Refusal::AttemptReplaced);
            }
            Callback::Heartbeat => self.accept(id, cx),
            Callback::Refused(cause) => self.note_refused_callback(id, cause, cx.now),
            Callback::Fail { error, retry } => {
                self.edit_run(id, |run| {
                    run.reported_failed.insert(0, serial);
                    run.reported_failed.truncate(REMEMBERED_FAILURE_REPORTS);
                });
                let error = excerpt(error, limits::ERROR_BYTES);
                match retry {
                    true => self.fail_attempt(id, Failure::new(FailureCode::AttemptFailed, error), false, cx),
                    false => self.reject(id, Failure::new(FailureCode::EngineRejected, error), cx),
                }
            }
        }
        self.finish_transition(cx);
        Ok(())
    }

    /// The sender has died, or never learned that it should call, so nobody will hear an answer.
    pub fn lose_attempt(&mut self, serial: u32, sender: ReplicaId, cx: &mut Context) {
        self.forget_released(serial);
        if let Some(id) = self.run_with_attempt(serial)
            && self.run(id).attempt().stage == AttemptStage::Sent(sender)
        {
            self.record_if_unrecorded(id, cx.now);
            self.edit_run(id, |run| (run.unknown, run.effect) = (true, true));
            self.requeue(id, Ending::Lost, cx);
            self.finish_transition(cx);
        }
    }

    /// Whether the ticket has no more use for a result of the task.
    fn is_called_off(&self, task: TaskIndex) -> bool {
        self.phase(task) != Phase::Undoing
            && (self.has_settled(task) || self.is_settled_by_hand(task) || self.header().undo_ends_in.is_some())
    }

    /// The engine is told to stop, so nobody will learn how far it got.
    fn give_up_attempt(&mut self, id: RunId, cx: &mut Context) {
        self.close_attempt(id, cx.now, Ending::Lost);
        self.record_run(HistoryKind::AttemptLost, id, cx.now).detail = Some("it was called off".into());
        self.edit_run(id, |run| (run.unknown, run.effect) = (true, true));
        self.try_again(id, None, cx);
    }

    /// An engine that drops repeats answers 409 while it still works on an attempt that Hooke has given up.
    /// It is asked again and again, and each `timeout` that passes in this way uses one attempt.
    fn still_in_progress(&mut self, id: RunId, message: &str, cx: &mut Context) {
        let since = self.edit_run(id, |run| *run.in_progress_since.get_or_insert(cx.now));
        let timeout = self.timeout(id).unwrap_or_default();
        if cx.now - since < timeout {
            return self.requeue(id, Ending::Rejected, cx);
        }
        let message = format!("the engine still answers 409 after {timeout}: {message}");
        self.fail_attempt(id, Failure { status: Some(409), ..Failure::new(FailureCode::Timeout, message) }, true, cx);
    }

    /// The attempt stays open, since the engine may yet send a callback that is right.
    fn note_refused_callback(&mut self, id: RunId, cause: &str, now: Time) {
        let cause = excerpt(cause, limits::ERROR_BYTES);
        let earlier = self.edit_run(id, |run| run.attempt_mut().refused_callback.replace(cause.into()));
        if earlier.is_none() {
            self.record_run(HistoryKind::CallbackRefused, id, now).detail = Some(cause.into());
        }
    }

    /// Starts the timeout, or starts it again.
    fn accept(&mut self, id: RunId, cx: &mut Context) {
        let stage = self.timeout(id).map_or(AttemptStage::Untimed, |timeout| AttemptStage::Accepted(cx.now + timeout));
        let before = self.edit_run(id, |run| replace(&mut run.attempt_mut().stage, stage));
        if let AttemptStage::Sent(_) = before {
            self.record_run(HistoryKind::Accepted, id, cx.now);
        }
    }

    /// Ends an attempt that its engine has not taken, or may not have.
    fn requeue(&mut self, id: RunId, ending: Ending, cx: &mut Context) {
        let (kind, detail) = match ending {
            Ending::Lost => (HistoryKind::AttemptLost, "its sender died or lost the database"),
            Ending::Unreachable => (HistoryKind::NotTaken, "no connection"),
            Ending::Rejected => (HistoryKind::NotTaken, "an earlier attempt is still at work"),
            _ => (HistoryKind::NotTaken, "the engine is busy"),
        };
        if self.run(id).attempt().unrecorded.is_none() {
            self.record_run(kind, id, cx.now).detail = Some(detail.into());
        }
        self.return_to_queue(id, ending, cx);
    }

    /// Ends an attempt without using it up.
    pub(super) fn return_to_queue(&mut self, id: RunId, ending: Ending, cx: &mut Context) {
        self.close_attempt(id, cx.now, ending);
        let refusals = self.edit_run(id, |run| {
            run.attempts = run.attempts.strict_sub(1);
            run.refusals = run.refusals.saturating_add(1);
            run.refusals
        });
        // In every other case the scheduler pauses the engine, so the run can keep its place in the queue.
        let backs_off = matches!(ending, Ending::Busy { retry_after: None } | Ending::Rejected);
        self.try_again(id, backs_off.then(|| backoff(AFTER_REFUSAL, refusals, cx.rng)), cx);
    }

    pub(super) fn time_out(&mut self, id: RunId, cx: &mut Context) {
        let mut message = format!("no result within {}", self.timeout(id).unwrap_or_default());
        if let Some(cause) = &self.run(id).attempt().refused_callback {
            message += &format!("; the engine called back, but was refused: {cause}");
        }
        self.fail_attempt(id, Failure::new(FailureCode::Timeout, message), true, cx);
    }

    fn fail_attempt(&mut self, id: RunId, failure: Failure, unknown: bool, cx: &mut Context) {
        self.close_attempt(id, cx.now, Ending::Failed);
        self.record_run(HistoryKind::AttemptFailed, id, cx.now).error = Some(failure.clone().into());
        let failures = self.edit_run(id, |run| {
            (run.unknown, run.effect) = (run.unknown | unknown, run.effect | unknown);
            (run.refusals, run.in_progress_since, run.error) = (0, None, Some(failure.clone().into()));
            run.attempts.strict_sub(run.earlier_attempts)
        });
        match self.definition(id.step).map(|task| task.retry).filter(|retry| failures < retry.attempts) {
            Some(retry) => self.try_again(id, Some(backoff(retry, failures, cx.rng)), cx),
            None => self.fail_run(id, failure, cx),
        }
    }

    fn reject(&mut self, id: RunId, failure: Failure, cx: &mut Context) {
        self.close_attempt(id, cx.now, Ending::Rejected);
        self.record_run(HistoryKind::AttemptFailed, id, cx.now).error = Some(failure.clone().into());
        self.fail_run(id, failure, cx);
    }

    fn try_again(&mut self, id: RunId, after: Option<Span>, cx: &mut Context) {
        let called_off = self.is_called_off(id.step.task);
        self.edit_run(id, |run| {
            run.state = match after {
                _ if called_off => RunState::Abandoned,
                Some(pause) => RunState::Backoff(cx.now + pause),
                None => RunState::Queued,
            }
        });
        self.wind_down(id.step.task, cx.now);
    }
}

/// The pause after this many failures: doubling up to the limit, less a random quarter at most.
pub fn backoff(retry: Retry, failures: u32, rng: &mut fastrand::Rng) -> Span {
    let doublings = failures.saturating_sub(1).min(63);
    let pause = retry.backoff.times((1u64 << doublings) as f64).min(retry.max_backoff);
    pause.times(1.0 - rng.f64() / 4.0)
}
