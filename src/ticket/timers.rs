//! What the passing of time does to a ticket.

use super::history::HistoryKind;
use super::index::Timer;
use super::state::{Phase, RunId, RunState};
use super::{Context, Failure, FailureCode, Forecast, FrontierTask, Progress, Status, Step, Ticket};
use crate::value::{Json, Span, Time};
use crate::workflow::{TaskIndex, WhenLate};

/// After an outage, engines get this long to repeat the callbacks that could not get through.
const GRACE: Span = Span::from_secs(15);
/// The replica that interrupts a transition goes on with it. Should it die, another does after this long.
const TAKE_OVER_AFTER: Span = Span::from_secs(2);
/// The forecast is reviewed when these shares of the time allowed have passed.
const REVIEWS: [f64; 3] = [0.2, 0.45, 0.75];
/// And at this one, if the ticket is still in a queue with no warning given.
const LAST_REVIEW: f64 = 0.9;

impl Ticket {
    /// Acts on all that is due.
    pub fn wake(&mut self, cx: &mut Context) {
        // Only here, so that a result which is already in hand counts even if it is a moment late.
        let expired = self.index.expiries.iter().take_while(|(at, _)| *at <= cx.now);
        let expired: Vec<_> = expired.filter(|&&entry| self.expiry(entry, cx) <= cx.now).map(|entry| entry.1).collect();
        for id in expired {
            self.time_out(id, cx);
        }
        self.draft.row_changed |= self.wake_at.is_some_and(|at| at <= cx.now);
        self.conclude(cx);
    }

    fn expiry(&self, (at, id): (Time, RunId), cx: &Context) -> Time {
        match self.runs.get(&id).map(|run| &run.state) {
            Some(RunState::Open(attempt)) if attempt.started_at < cx.connected_at => at.max(cx.connected_at + GRACE),
            _ => at,
        }
    }

    /// Makes the stored forecast again, if it has come to say the wrong thing about the deadline.
    pub fn reforecast(&mut self, cx: &mut Context) {
        if !self.header.status.is_finished() && !self.header.late {
            let at_risk = cx.planner.forecast(&self.progress(cx.now), cx.now).at_risk;
            if at_risk != self.header.is_at_risk(false) {
                self.review(cx);
                self.conclude(cx);
            }
        }
    }

    /// Ends every transition: does all that follows by itself, as far as the budget goes, and arms the next wake.
    pub(super) fn conclude(&mut self, cx: &mut Context) {
        if self.header.held_for.is_some() {
            self.wait_for_room(cx);
        }
        let mut next = loop {
            self.interrupted = self.has_spent(&cx.budget)
                && (self.may_advance() || self.next_timer().is_some_and(|(at, _)| at <= cx.now));
            if self.interrupted {
                break Some(cx.now + TAKE_OVER_AFTER);
            }
            if !self.advance(cx) {
                match self.next_timer() {
                    Some((at, timer)) if at <= cx.now => self.fire(timer, cx),
                    later => break later.map(|(at, _)| at),
                }
            }
        };
        for &(at, id) in &self.index.expiries {
            if next.is_some_and(|next| next <= at) {
                break;
            }
            next = Some(self.expiry((at, id), cx).min(next.unwrap_or(Time::MAX)).max(cx.now));
        }
        let bookkeeping_only = !self.interrupted && !self.has_timers_that_act();
        let is_sooner = next.is_some_and(|next| self.wake_at.is_none_or(|armed| next < armed));
        if self.draft.row_changed || is_sooner || (self.bookkeeping_only && !bookkeeping_only) {
            (self.wake_at, self.bookkeeping_only, self.draft.row_changed) = (next, bookkeeping_only, true);
        }
    }

    fn has_timers_that_act(&self) -> bool {
        self.header.when_late == WhenLate::Fail || !self.index.expiries.is_empty() || !self.index.timers.is_empty()
    }

    fn next_timer(&self) -> Option<(Time, Timer)> {
        let header = &self.header;
        if header.clock_stopped_at.is_some() {
            return None;
        }
        let moves_on = matches!(header.status, Status::Running | Status::Paused);
        let must_act = (!header.late && !header.status.is_finished()) || (moves_on && header.when_late == WhenLate::Fail);
        let first = self.index.timers.first().copied();
        let task_deadline = self.index.deadlines.first().map(|&(at, task)| (at, Timer::TaskDeadline(task)));
        let deadline = header.running_deadline().filter(|_| must_act).map(|at| (at, Timer::TicketDeadline));
        [first, task_deadline, deadline, header.review_at.map(|at| (at, Timer::Review))].into_iter().flatten().min()
    }

    /// Whether it is at risk, and its timers can only tell more of how it stands to its deadline.
    pub fn only_runs_late(&self) -> bool {
        self.header.is_at_risk(self.header.late) && !self.has_timers_that_act()
    }

    fn fire(&mut self, timer: Timer, cx: &mut Context) {
        match timer {
            Timer::Run(id) => match self.runs.get(&id).map(|run| &run.state) {
                Some(RunState::Sleeping(_)) => self.succeed_run(id, Json::null(), cx),
                Some(RunState::Listening { signal, .. }) => {
                    let message = format!("the signal {signal:?} did not come in time");
                    self.fail_run(id, Failure::new(FailureCode::SignalTimeout, message), cx);
                }
                _ => self.edit_run(id, |run| run.state = RunState::Queued),
            },
            Timer::Release(task) => self.release(task, cx),
            Timer::TaskDeadline(task) => self.report_if_late(task, cx.now),
            Timer::TicketDeadline => {
                self.mark_late(cx.now);
                if self.header.when_late == WhenLate::Fail {
                    self.fail(Failure::new(FailureCode::DeadlineMissed, "the deadline passed"), cx);
                }
            }
            Timer::Review => self.review(cx),
        }
    }

    pub(super) fn report_if_late(&mut self, task: TaskIndex, now: Time) {
        let Some(state) = self.tasks.get(&task) else { return };
        if state.phase == Phase::Active && !state.late && state.deadline.is_some_and(|deadline| deadline <= now) {
            self.edit_task(task, |state| state.late = true);
            self.record_task(HistoryKind::TaskLate, task, now);
        }
    }

    pub(super) fn mark_late(&mut self, now: Time) {
        if !self.header.late {
            let header = self.edit_head();
            (header.late, header.review_at) = (true, None);
            if let Some(forecast) = header.forecast {
                self.set_forecast(Forecast { at_risk: true, ..forecast }, now);
            }
            self.record(HistoryKind::Late, now);
        }
    }

    fn review(&mut self, cx: &mut Context) {
        let progress = self.progress(cx.now);
        let forecast = cx.planner.forecast(&progress, cx.now);
        // A ticket in a queue moves up with it, and does not stand still until its task is overdue.
        let moves =
            |frontier: &&FrontierTask| frontier.queued > 0 && frontier.not_before.is_none() && self.header.status == Status::Running;
        let moves_until = progress.frontier.iter().filter(moves).map(|frontier| frontier.due).min();
        self.set_forecast(Forecast { at_risk: forecast.at_risk || self.header.late, ..forecast }, cx.now);
        let (created_at, deadline) = (self.header.created_at, self.header.running_deadline());
        self.edit_head().review_at = deadline.and_then(|deadline| {
            let allowed = deadline - created_at;
            // When it would turn at risk by standing still, but not so soon that reviews pile up.
            let turning = (deadline - (forecast.finish_at - cx.now)).max(cx.now + allowed.times(0.05));
            let turning =
                moves_until.map_or(turning, |until| until.min(created_at + allowed.times(LAST_REVIEW)).max(turning));
            // At round times, so that tickets are reviewed several to a commit, but never in a crowd.
            let within = allowed.times(0.1).min(Span::from_secs(1));
            let regular = REVIEWS.iter().map(|&share| (created_at + allowed.times(share)).rounded_down(within));
            regular.chain((!forecast.at_risk).then_some(turning)).filter(|&at| cx.now < at && at < deadline).min()
        });
    }

    fn set_forecast(&mut self, forecast: Forecast, now: Time) {
        let before = self.edit_head().forecast.replace(forecast);
        if forecast.at_risk && !before.is_some_and(|before| before.at_risk) {
            self.record(HistoryKind::AtRisk, now);
        }
    }

    /// With a stopped clock, as it would stand if the clock started again now.
    pub fn progress(&self, now: Time) -> Progress<'_> {
        let stopped = self.header.time_stopped(now);
        let undo = self.header.undo_ends_in.is_some();
        let tasks = self.index.active.iter().chain(&self.index.enabled).filter(|&&task| !self.is_retired(task));
        Progress {
            ticket: self.id,
            version: &self.version,
            deadline: self.header.running_deadline().map(|deadline| deadline + stopped),
            when_late: self.header.when_late,
            frontier: tasks.filter_map(|&task| self.frontier(Step { task, undo }, stopped)).collect(),
        }
    }

    fn frontier(&self, step: Step, stopped: Span) -> Option<FrontierTask> {
        let state = self.tasks.get(&step.task)?;
        let due = state.due.unwrap_or(self.header.due()) + stopped;
        let queued = if step.undo { 0 } else { state.unreleased() };
        let mut frontier = FrontierTask { step, due, queued, running_since: None, not_before: None };
        for (_, run) in self.runs_of(step) {
            match &run.state {
                RunState::Queued => frontier.queued += 1,
                RunState::Backoff(until) => {
                    frontier.queued += 1;
                    frontier.not_before = frontier.not_before.max(Some(*until));
                }
                RunState::Sleeping(until) => frontier.not_before = frontier.not_before.max(Some(*until + stopped)),
                RunState::Open(attempt) => frontier.running_since = frontier.running_since.max(Some(attempt.started_at)),
                RunState::Listening { .. } | RunState::Child => {
                    frontier.running_since = state.ready_at.map(|at| at + stopped)
                }
                RunState::Succeeded | RunState::Failed | RunState::Abandoned => {}
            }
        }
        Some(frontier)
    }

    /// Moves deadlines and timers on by the time that the clock stood still.
    pub(super) fn restart_clock(&mut self, now: Time) {
        if self.header.clock_stopped_at.is_none() {
            return;
        }
        let stopped = self.header.time_stopped(now);
        let shift = |time: Time| time + stopped;
        let header = self.edit_head();
        (header.clock_stopped_at, header.deadline) = (None, header.deadline.map(shift));
        for task in self.index.active.clone() {
            self.edit_task(task, |state| {
                (state.ready_at, state.deadline) = (state.ready_at.map(shift), state.deadline.map(shift));
            });
        }
        for id in self.runs_where(|_, run| matches!(run.state, RunState::Sleeping(_) | RunState::Listening { .. })) {
            self.edit_run(id, |run| {
                if let RunState::Sleeping(until) | RunState::Listening { until: Some(until), .. } = &mut run.state {
                    *until = shift(*until);
                }
            });
        }
    }
}
