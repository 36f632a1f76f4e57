//! The calendars of a scenario, and when its teams come and go.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::file::ScenarioFile;
use crate::calendar::{Calendar, Calendars};
use crate::value::{Name, Span, Time};
use crate::workflow::{ParseError, Workflow};

const DAY: Span = Span::from_secs(86_400);

pub struct OfficeHours {
    pub calendars: Calendars,
    /// The name of each pool's calendar.
    pub pools: BTreeMap<Name, Name>,
}

impl OfficeHours {
    pub fn new(file: &ScenarioFile, workflows: &[&Workflow]) -> Result<Self> {
        for workflow in workflows {
            workflow.check_calendars(|name| file.calendars.contains_key(name)).map_err(ParseError::Invalid)?;
        }
        for (pool, model) in &file.pools {
            ensure!(file.engines.iter().any(|engine| engine.pool == *pool), "pools: nobody works in {pool:?}");
            ensure!(file.calendars.contains_key(&model.calendar), "pools: there is no calendar {:?}", model.calendar);
        }
        Ok(Self {
            calendars: file.calendars.iter().map(|(name, it)| (name.clone(), Calendar::new(it.clone(), 1))).collect(),
            pools: file.pools.iter().map(|(pool, model)| (pool.clone(), model.calendar.clone())).collect(),
        })
    }

    pub fn of_pool(&self, pool: &str) -> &Calendar {
        self.calendars.named(self.pools.get(pool))
    }
}

/// When a calendar next opens or closes. If it stays open for a day, the end of that day.
pub fn next_change(calendar: &Calendar, now: Time) -> Time {
    if !calendar.is_open(now) {
        return calendar.next_open(now);
    }
    let (mut open_for, mut too_long) = (0, DAY.micros() + 1);
    while too_long - open_for > 1 {
        let middle = Span::from_micros(i64::midpoint(open_for, too_long));
        *if calendar.between(now, now + middle) == middle { &mut open_for } else { &mut too_long } = middle.micros();
    }
    now + Span::from_micros(open_for)
}
