//! What the passing of time does to a ticket.

use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::{Ticket, Timer};
use crate::value::{Json, Span, Time};
use crate::workflow::{TaskIndex, WhenLate};

/// After an outage, engines get this long to repeat the callbacks that could not get through.
const GRACE: Span = Span::from_secs(15);
/// The replica that interrupts a transition goes on with it. Should it die, another does after this long.
const TAKE_OVER_AFTER: Span = Span::from_secs(2);

impl Ticket {
    /// Acts on all that is due.
    pub fn wake(&mut self, cx: &mut Context) {
        // Only here, so that a result which is already in hand counts even if it is a moment late.
        let expired = self.index().expiries.iter().take_while(|(at, _)| *at <= cx.now);
        let expired = expired.filter(|&&(at, id)| self.expiry(at, id, cx) <= cx.now);
        let expired: Vec<_> = expired.map(|&(_, id)| self.run(id).serial).collect();
        // By serial, since one timeout may start a new pass, which moves the other runs.
        for serial in expired {
            if let Some(id) = self.run_with_attempt(serial) {
                self.time_out(id, cx);
            }
        }
        while let Some(&(_, serial)) = self.index().released_until.first().filter(|(until, _)| *until <= cx.now) {
            self.forget_released(serial);
        }
        self.consume_wake(cx.now);
        self.finish_transition(cx);
    }

    /// When an accepted attempt times out: `at`, or later if it was open during an outage of the database.
    fn expiry(&self, at: Time, id: RunId, cx: &Context) -> Time {
        if self.run(id).attempt().started_at < cx.connected_at { at.max(cx.connected_at + GRACE) } else { at }
    }

    /// Ends every transition: does all that follows by itself, as far as the quota goes, and arms the next wake.
    pub(super) fn finish_transition(&mut self, cx: &mut Context) {
        if self.header().held_for.is_some() {
            self.hold_while_a_pool_is_full(cx);
        }
        self.follow_calendars(cx);
        let mut interrupted;
        let mut next = loop {
            interrupted = self.has_spent(&cx.quota)
                && (self.may_advance() || self.next_timer().is_some_and(|(at, _)| at <= cx.now));
            if interrupted {
                break Some(cx.now + TAKE_OVER_AFTER);
            }
            if !self.advance(cx) && !self.follow_stopping_signals(cx) {
                match self.next_timer() {
                    Some((at, timer)) if at <= cx.now => self.fire(timer, cx),
                    later => break later.map(|(at, _)| at),
                }
            }
        };
        for &(at, id) in &self.index().expiries {
            if next.is_some_and(|next| next <= at) {
                break;
            }
            next = Some(self.expiry(at, id, cx).min(next.unwrap_or(Time::MAX)).max(cx.now));
        }
        let next =
            next.into_iter().chain(self.index().released_until.first().map(|&(until, _)| until.max(cx.now))).min();
        self.set_wake(next, !interrupted && !self.has_timers_that_act(), interrupted);
    }

    fn has_timers_that_act(&self) -> bool {
        self.header().when_late == WhenLate::Fail
            || !self.index().expiries.is_empty()
            || !self.index().released.is_empty()
            || !self.index().timers.is_empty()
    }

    fn next_timer(&self) -> Option<(Time, Timer)> {
        let header = self.header();
        if header.timers_stopped_at.is_some() {
            return None;
        }
        let moves_on = matches!(header.status, Status::Running | Status::Paused);
        let must_act =
            (!header.late && !header.status.is_finished()) || (moves_on && header.when_late == WhenLate::Fail);
        let first = self.index().timers.first().copied().filter(|&(at, _)| at < Time::MAX);
        let task_deadline = self.index().deadlines.first().map(|&(at, task)| (at, Timer::TaskDeadline(task)));
        let can_pass = |deadline: &Time| header.clock_stopped_at().is_none_or(|stopped_at| *deadline < stopped_at);
        let deadline =
            header.running_deadline().filter(|_| must_act).filter(can_pass).map(|at| (at, Timer::TicketDeadline));
        [first, task_deadline, deadline, header.reforecast_at.map(|at| (at, Timer::Reforecast))]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether it is at risk, and its timers can only tell more of how it stands to its deadline.
    pub fn only_runs_late(&self) -> bool {
        self.header().is_at_risk() && !self.has_timers_that_act()
    }

    fn fire(&mut self, timer: Timer, cx: &mut Context) {
        match timer {
            Timer::Run(id) => match &self.run(id).state {
                RunState::Sleeping(_) if self.sleeps_on_no_deadline(id.step.task) => self.skip_sleep(id.step.task, cx),
                RunState::Sleeping(_) => self.succeed_run(id, Json::null(), cx),
                RunState::Listening { signal, .. } => {
                    let message = format!("the signal {signal:?} did not come in time");
                    self.fail_run(id, Failure::new(FailureCode::SignalTimeout, message), cx);
                }
                RunState::Backoff(_) => {
                    self.count_backoff(id, cx.now);
                    self.edit_run(id, |run| run.state = RunState::Queued);
                }
                other => unreachable!("a run that is {other:?} has no timer"),
            },
            Timer::Continue(task) => self.start_waits(task, cx),
            Timer::TaskDeadline(task) => self.report_if_late(task, cx.now),
            Timer::TicketDeadline => {
                self.mark_late(cx.now);
                if self.header().when_late == WhenLate::Fail {
                    self.fail(Failure::new(FailureCode::DeadlineMissed, "the deadline passed"), cx);
                }
            }
            Timer::Reforecast => self.reforecast(cx),
        }
    }

    pub(super) fn report_if_late(&mut self, task: TaskIndex, now: Time) {
        let Some(state) = self.tasks().get(&task) else { return };
        if state.phase == Phase::Active && !state.late && state.deadline.is_some_and(|deadline| deadline <= now) {
            self.edit_task(task, |state| state.late = true);
            self.record_task(HistoryKind::TaskLate, task, now);
        }
    }

    pub(super) fn mark_late(&mut self, now: Time) {
        if !self.header().late {
            let header = self.edit_header();
            (header.late, header.reforecast_at) = (true, None);
            if let Some(forecast) = header.forecast.clone() {
                self.set_forecast(Forecast { at_risk: true, ..forecast }, now);
            }
            self.record(HistoryKind::Late, now);
        }
    }
}
