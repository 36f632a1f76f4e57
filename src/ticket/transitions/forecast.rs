//! Keeps the stored forecast, which lists and webhooks go by, close to the truth with few writes.

use super::context::Context;
use crate::calendar::Calendars;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Span, Time};
use crate::workflow::Sleep;

/// The forecast is made again when these shares of the time allowed have passed.
const REFORECAST_SHARES: [f64; 3] = [0.2, 0.45, 0.75];
/// And at this one, if the ticket is still in a queue with no warning given.
const LAST_REFORECAST_SHARE: f64 = 0.9;

impl Ticket {
    /// Makes the stored forecast again, if it has come to say the wrong thing about the deadline.
    pub fn correct_forecast(&mut self, cx: &mut Context) {
        if !self.status().is_finished() && !self.header().late {
            let at_risk = cx
                .planner
                .forecast(&Progress { is_stored: true, ..self.progress(cx.calendars, cx.now) }, cx.now)
                .at_risk;
            if at_risk != self.header().is_at_risk() {
                self.reforecast(cx);
                self.finish_transition(cx);
            }
        }
    }

    /// Stores a new forecast, and plans the next.
    pub(super) fn reforecast(&mut self, cx: &mut Context) {
        let progress = Progress { is_stored: true, ..self.progress(cx.calendars, cx.now) };
        let forecast = cx.planner.forecast(&progress, cx.now);
        // A ticket in a queue moves up with it, and does not stand still until its task is overdue.
        let moves = |frontier: &&FrontierTask| {
            frontier.queued > 0 && frontier.not_before.is_none() && self.status() == Status::Running
        };
        let moves_until = progress.frontier.iter().filter(moves).map(|frontier| frontier.due).min();
        let Forecast { finish_at, at_risk, .. } = forecast;
        let lacks_engine = forecast.lacks_engine && at_risk;
        self.set_forecast(Forecast { at_risk: at_risk || self.header().late, lacks_engine, ..forecast }, cx.now);
        let header = self.header();
        let (created_at, calendar) = (header.created_at, header.counts_in(cx.calendars));
        // While the clock stands, the deadline comes no nearer. Its restart brings the next forecast.
        let deadline = header.running_deadline().filter(|_| header.clock_stopped_at().is_none());
        self.edit_header().reforecast_at = deadline.and_then(|deadline| {
            let allowed = calendar.between(created_at, deadline);
            let after = |start, share| calendar.after(start, allowed.times(share));
            // When it would turn at risk by standing still, but not so soon that forecasts pile up.
            let turning = calendar.before(deadline, calendar.between(cx.now, finish_at)).max(after(cx.now, 0.05));
            let turning =
                moves_until.map_or(turning, |until| until.min(after(created_at, LAST_REFORECAST_SHARE)).max(turning));
            // At round times, so that tickets are forecast several to a commit, but never in a crowd.
            let within = allowed.times(0.1).min(Span::from_secs(1));
            let regular = REFORECAST_SHARES.iter().map(|&share| after(created_at, share).rounded_down(within));
            regular.chain((!at_risk).then_some(turning)).filter(|&at| cx.now < at && at < deadline).min()
        });
    }

    pub(super) fn set_forecast(&mut self, forecast: Forecast, now: Time) {
        let at_risk = forecast.at_risk;
        let before = self.edit_header().forecast.replace(forecast);
        if at_risk && !before.is_some_and(|before| before.at_risk) {
            self.record(HistoryKind::AtRisk, now);
        }
    }

    /// With a stopped clock, as it would stand if the clock started again now.
    pub fn progress(&self, calendars: &Calendars, now: Time) -> Progress<'_> {
        let enabled = self.index().enabled.iter().chain(&self.index().deferred).copied().map(Step::forward);
        let steps = self.index().steps().chain(enabled).filter(|step| !self.is_retired(step.task));
        Progress {
            ticket: self.id(),
            version: self.version(),
            tenant: self.header().tenant.as_ref(),
            deadline: self.header().running_deadline().and(self.header().deadline_if_restarted(calendars, now)),
            value: self.header().value,
            when_late: self.header().when_late,
            was_at_risk: self.header().is_at_risk(),
            is_stored: false,
            frontier: steps.map(|step| self.frontier_task(step, calendars, now)).collect(),
        }
    }

    fn frontier_task(&self, step: Step, calendars: &Calendars, now: Time) -> FrontierTask {
        let (state, stopped) = (self.task(step.task), self.header().time_stopped(now));
        let due = state.due.unwrap_or(self.header().due()) + stopped;
        let queued = if step.undo || self.header().undo_ends_in.is_some() { 0 } else { state.unstarted_items() };
        let parked = self.index().parked.range(RunId::all_of(step)).next_back().and_then(|&id| self.permit_work(id));
        let (pool, assignee) = (self.pool_of(step).cloned(), self.assignee(step).cloned());
        let mut frontier = FrontierTask { step, pool, assignee, parked, due, queued, ..FrontierTask::default() };
        for (id, run) in self.runs_of(step) {
            match &run.state {
                RunState::Queued => frontier.queued += 1,
                RunState::Backoff(until) => {
                    frontier.queued += 1;
                    frontier.not_before = frontier.not_before.max(Some(*until));
                }
                RunState::Sleeping(until) => {
                    let until = match self.sleep_of(id) {
                        Some(&Sleep::Sla(share)) => self.time_of_share(share, calendars, now),
                        _ => Some(*until + stopped),
                    };
                    frontier.not_before = frontier.not_before.max(until);
                }
                RunState::Open(attempt) => {
                    frontier.running_since = frontier.running_since.max(Some(attempt.started_at))
                }
                RunState::Listening { .. } | RunState::Child => {
                    frontier.running_since = state.ready_at.map(|at| at + stopped)
                }
                RunState::Succeeded | RunState::Failed | RunState::Abandoned => {}
            }
        }
        frontier
    }
}
