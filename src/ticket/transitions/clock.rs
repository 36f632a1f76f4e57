//! Stops and restarts a ticket's clock, and keeps the sleeps that depend on a clock in step with it.
//!
//! The clock stands while a signal with `stop_clock` waits, and under a pause with `stop_clock`. Only that pause stops
//! the *timers* too: sleeps, the timeouts of signals, and the deadlines that tasks have of their own.

use super::context::Context;
use crate::calendar::{Calendar, Calendars};
use crate::ticket::model::*;
use crate::ticket::state::{Ticket, Timer};
use crate::value::{Span, Time};
use crate::workflow::definition::Percent;
use crate::workflow::{Sleep, Task};

impl Ticket {
    pub(in crate::ticket) fn waits_with_clock_stopped(&self) -> bool {
        self.version().workflow.clock_stoppers.iter().any(|&task| self.phase(task) == Phase::Active)
    }

    /// Stops or restarts the clock if a wait for a signal has begun or ended. Returns whether it did.
    pub(super) fn follow_stopping_signals(&mut self, cx: &mut Context) -> bool {
        let must_stand = self.header().timers_stopped_at.is_some() || self.waits_with_clock_stopped();
        let stands = self.header().clock_stopped_at().is_some();
        if must_stand == stands || !matches!(self.status(), Status::Running | Status::Paused) {
            return false;
        }
        if must_stand {
            self.edit_header().edit_clock().stop(cx.now);
            self.record(HistoryKind::ClockStopped, cx.now);
        } else {
            self.restart_clock(cx);
            self.record(HistoryKind::ClockRestarted, cx.now).detail = self.describe_deadline(cx);
        }
        self.replan(cx);
        true
    }

    /// Moves the deadline on by what the stop was worth.
    pub(super) fn restart_clock(&mut self, cx: &Context) {
        if self.header().clock_stopped_at().is_some() {
            let header = self.edit_header();
            header.deadline = header.deadline_if_restarted(cx.calendars, cx.now);
            let calendar = header.counts_in(cx.calendars);
            header.edit_clock().restart(calendar, cx.now);
        }
    }

    pub(super) fn stop_timers(&mut self, now: Time) {
        let header = self.edit_header();
        header.edit_clock().stop(now);
        header.timers_stopped_at = Some(now);
    }

    /// Moves the timers on by the time for which they stood. The clock still stands.
    pub(super) fn restart_timers(&mut self, cx: &Context) {
        let Some(stopped_at) = self.header().timers_stopped_at else { return };
        let stopped = self.header().time_stopped(cx.now);
        let shift = |time: Time| time + stopped;
        let header = self.edit_header();
        header.edit_clock().stop(stopped_at);
        header.timers_stopped_at = None;
        for task in self.index().active.clone() {
            self.edit_task(task, |state| {
                (state.ready_at, state.deadline) = (state.ready_at.map(shift), state.deadline.map(shift));
            });
        }
        for id in self.timed_runs() {
            let calendar = match self.sleep_of(id) {
                // A sleep until a time keeps that time.
                Some(Sleep::Until(_)) => continue,
                Some(Sleep::Open { calendar, .. }) => cx.calendars.named(Some(calendar)),
                Some(Sleep::For(_) | Sleep::Sla(_)) | None => Calendar::ALWAYS_OPEN,
            };
            self.edit_run(id, |run| {
                if let RunState::Sleeping(until) | RunState::Listening { until: Some(until), .. } = &mut run.state {
                    *until = shift(*until);
                }
                if let Some(clock) = &mut run.clock {
                    clock.stop(stopped_at);
                    clock.restart(calendar, cx.now);
                }
            });
        }
    }

    /// Ends every stop, for a ticket that finishes or begins its undo.
    pub(super) fn end_stops(&mut self, cx: &Context) {
        self.restart_timers(cx);
        self.restart_clock(cx);
    }

    /// Keeps the reading of that moment, which neither time nor an edit of the calendar may change any more.
    pub(super) fn keep_reading(&mut self, at: Time, calendars: &Calendars) {
        let reading = self.header().reading(calendars, at);
        self.edit_header().final_reading = Some(reading);
    }

    /// The same for a ticket that has finished. Most have simply run from their creation, and need to keep nothing.
    pub(super) fn keep_final_reading(&mut self, calendars: &Calendars) {
        let Header { opened_at, calendar, clock, finished_at, .. } = self.header();
        if let Some(at) = finished_at.filter(|_| opened_at.is_some() || calendar.is_some() || clock.is_some()) {
            self.keep_reading(at, calendars);
        }
    }

    /// After a change of the deadline. A running ticket that this makes late is marked so by its timer.
    pub(super) fn judge_lateness_anew(&mut self, cx: &Context) {
        let header = self.edit_header();
        let was_late = std::mem::take(&mut header.late);
        header.late = (was_late || header.status.is_finished()) && header.is_late(cx.now);
        header.final_reading = None;
        // No timer runs to do it.
        if header.timers_stopped_at.is_some() && header.is_late(cx.now) {
            self.mark_late(cx.now);
        }
        self.keep_final_reading(cx.calendars);
    }

    /// When this part of the ticket's time is used, if a clock that stands starts again at `restart`.
    pub(super) fn time_of_share(&self, share: Percent, calendars: &Calendars, restart: Time) -> Option<Time> {
        let header = self.header();
        let Reading { used, left } = header.reading(calendars, restart);
        let part = Span::from_micros(share.of((used + left?).micros()));
        Some(header.clock().reaches(header.counts_in(calendars), part, restart))
    }

    /// When a sleep on the SLA has to wake. Without a deadline that is now, so that it is skipped.
    pub(super) fn wake_for_share(&self, share: Percent, cx: &Context) -> Time {
        let stands = self.header().clock_stopped_at().is_some();
        let at = self.time_of_share(share, cx.calendars, cx.now).unwrap_or(cx.now);
        if stands && at > cx.now { Time::MAX } else { at }
    }

    /// Works out anew when the sleeps end that count on the ticket's clock or in a calendar.
    pub(super) fn replan_sleeps(&mut self, cx: &Context) {
        for id in self.timed_runs() {
            let RunState::Sleeping(before) = self.run(id).state else { continue };
            let until = match (self.sleep_of(id), &self.run(id).clock) {
                (Some(&Sleep::Sla(share)), _) => self.wake_for_share(share, cx),
                (Some(Sleep::Open { span, calendar }), Some(clock)) => {
                    clock.reaches(cx.calendars.named(Some(calendar)), *span, cx.now)
                }
                // A migration has made it another kind of sleep while it had no time to keep, so it starts over.
                _ if before == Time::MAX => {
                    self.edit_run(id, |run| run.state = RunState::Queued);
                    self.edit_task(id.step.task, |state| state.continue_at = Some(cx.now));
                    continue;
                }
                _ => before,
            };
            if until != before {
                self.edit_run(id, |run| run.state = RunState::Sleeping(until));
            }
        }
    }

    pub(super) fn sleep_of(&self, id: RunId) -> Option<&Sleep> {
        self.definition(id.step).and_then(Task::sleep)
    }

    fn timed_runs(&self) -> Vec<RunId> {
        let timers = self.index().timers.iter();
        timers.filter_map(|(_, timer)| if let Timer::Run(id) = timer { Some(*id) } else { None }).collect()
    }
}
