//! The deadlines of tasks: the earliest of a task's own, its target in the SLA, and what the ticket's deadline leaves it.

use super::context::Context;
use crate::calendar::Calendars;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Span, Time};
use crate::workflow::{Sla, TaskIndex};

fn earliest<const N: usize>(times: [Option<Time>; N]) -> Option<Time> {
    times.into_iter().flatten().min()
}

impl Ticket {
    pub(super) fn plan_deadline(&mut self, task: TaskIndex, cx: &mut Context) {
        let header = self.header();
        // Stopped timers are moved on when they restart, so all is planned as of their stop.
        let now = header.timers_stopped_at.unwrap_or(cx.now);
        let of_ticket = header.deadline_if_restarted(cx.calendars, now);
        let (ticket_due, calendar) = (of_ticket.unwrap_or(header.due()), header.counts_in(cx.calendars));
        let latest = cx.planner.latest_end(self.version(), task, ticket_due, calendar, cx.now);
        let (own, target) = (self.own_deadline(task), self.target(task, cx.calendars, now));
        let needed_by = self.time_in_sla(task, |sla| sla.needed_by.get(&task), cx.calendars, now);
        let due = earliest([own, target, needed_by]).map_or(latest, |due| due.min(latest));
        // What counts on the clock comes no nearer while a signal stops it. It is planned again at the restart.
        let stands = header.clock_stopped_at().is_some() && self.waits_with_clock_stopped();
        let on_clock = earliest([of_ticket.map(|_| latest), target]).filter(|&at| !stands || at <= now);
        self.edit_task(task, |state| {
            (state.due, state.deadline) = (Some(due), earliest([own, on_clock]));
            state.late &= state.deadline.is_some_and(|deadline| deadline <= cx.now);
        });
    }

    /// Plans the deadlines and sleeps of all tasks under way anew, and hands the deadlines down to children.
    pub(super) fn replan(&mut self, cx: &mut Context) {
        for task in self.index().active.clone() {
            let busy: Vec<_> = self.index().busy.range(RunId::all_of(Step::forward(task))).copied().collect();
            self.pass_deadline_down(task, &busy, cx);
        }
        self.replan_sleeps(cx);
        self.mark_all_work_dirty();
        if !self.status().is_finished() {
            self.edit_header().reforecast_at = Some(cx.now);
        }
    }

    /// A task's deadline as it would be if a clock that stands started again now. One ahead may have a target.
    pub(in crate::ticket) fn shown_deadline(&self, task: TaskIndex, calendars: &Calendars, now: Time) -> Option<Time> {
        let (header, planned) = (self.header(), self.tasks().get(&task).and_then(|state| state.deadline));
        match (self.phase(task), header.clock_stopped_at()) {
            (Phase::Waiting | Phase::Enabled, _) if self.can_move_forward() => {
                planned.or(self.target(task, calendars, now))
            }
            (Phase::Active, Some(stopped_at)) => {
                let calendar = header.counts_in(calendars);
                let of_ticket = match planned {
                    Some(at) if at <= stopped_at => Some(at),
                    Some(at) if !self.waits_with_clock_stopped() => {
                        Some(calendar.after(now, calendar.between(stopped_at, at)).max(at))
                    }
                    _ => header.deadline_if_restarted(calendars, now),
                };
                let own = self.own_deadline(task).map(|at| at + header.time_stopped(now));
                earliest([own, self.target(task, calendars, now), of_ticket])
            }
            _ => planned,
        }
    }

    fn own_deadline(&self, task: TaskIndex) -> Option<Time> {
        Some(self.task(task).ready_at? + self.version().workflow[task].deadline?)
    }

    fn target(&self, task: TaskIndex, calendars: &Calendars, restart: Time) -> Option<Time> {
        self.time_in_sla(task, |sla| sla.targets.get(&task), calendars, restart)
    }

    /// When the clock shows a reading that the SLA has for a task. One that was done in an earlier pass has met it.
    fn time_in_sla(
        &self,
        task: TaskIndex,
        reading: impl FnOnce(&Sla) -> Option<&Span>,
        calendars: &Calendars,
        restart: Time,
    ) -> Option<Time> {
        let sla = self.sla()?;
        let reading = reading(sla).filter(|_| self.tasks().get(&task).is_none_or(|state| !state.passes.was_done))?;
        Some(self.header().clock().reaches(calendars.named(sla.calendar.as_ref()), *reading, restart))
    }
}
