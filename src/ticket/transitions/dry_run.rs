//! Transitions whose result is thrown away, and from which the scheduler must learn nothing.

use std::sync::Arc;

use super::context::{Context, Planner};
use crate::calendar::Calendar;
use crate::ticket::model::{Forecast, Progress, TaskState};
use crate::value::Time;
use crate::workflow::{TaskIndex, Version};

impl Context<'_> {
    pub fn dry_run<T>(&mut self, transition: impl FnOnce(&mut Context) -> T) -> T {
        let planner = &mut ReadOnly(self.planner);
        transition(&mut Context { planner, evaluator: self.evaluator, ids: self.ids, rng: self.rng, ..*self })
    }
}

struct ReadOnly<'a>(&'a mut dyn Planner);

impl Planner for ReadOnly<'_> {
    fn latest_end(
        &mut self,
        version: &Arc<Version>,
        task: TaskIndex,
        due: Time,
        calendar: &Calendar,
        now: Time,
    ) -> Time {
        self.0.latest_end(version, task, due, calendar, now)
    }

    fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        self.0.forecast(progress, now)
    }

    fn observe(&mut self, _: &Arc<Version>, _: TaskIndex, _: &TaskState) {}
}
