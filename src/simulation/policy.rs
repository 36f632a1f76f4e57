//! The policies that are compared.
//!
//! All run on the real scheduler. For the simple ones, deadlines are moved decades away, where nothing is
//! ever urgent and the scheduler is plain EDF; each policy is then a way to order those false deadlines.
//! Each keeps its late tickets, and serves them last in the order of their true deadlines.

use serde::Serialize;

use super::arrivals::Arrival;
use crate::value::{Span, TicketValue, Time};
use crate::workflow::Definition;
use crate::workflow::definition::SleepDefinition;

/// Far longer than any run. It keeps the levels of priority apart.
const DECADE: Span = Span::from_secs(3_653 * 86_400);
const TIME_LEVELS: f64 = 5.0;
/// Of more different values than this, the lowest count alike.
const VALUE_LEVELS: usize = 32;
/// Added to the deadline of a late ticket, it puts that behind all levels.
pub(super) const LAST: Span = Span::from_secs(200 * 3_653 * 86_400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    Hooke,
    /// The oldest ticket first.
    Fifo,
    /// By value, and then in five levels by the time allowed.
    Priority,
    /// It counts a ticket as late as soon as its remaining path is too long.
    Edf,
}

impl Policy {
    pub const ALL: [Self; 4] = [Self::Hooke, Self::Fifo, Self::Priority, Self::Edf];

    pub fn label(self) -> &'static str {
        match self {
            Self::Hooke => "Hooke",
            Self::Fifo => "FIFO",
            Self::Priority => "priority",
            Self::Edf => "EDF",
        }
    }

    pub(super) fn adapt(self, definition: &Definition) -> Definition {
        let mut definition = definition.clone();
        if self == Self::Hooke {
            return definition;
        }
        // A share of a false deadline would take decades, so a sleep on the SLA takes that share of the usual time.
        let usual = std::mem::take(&mut definition.sla).pop().map(|sla| sla.within.span).or(definition.deadline);
        for task in &mut definition.tasks {
            if let Some(SleepDefinition::Sla { sla }) = task.sleep {
                task.sleep = Some(SleepDefinition::For(Span::from_micros(sla.of(usual.unwrap_or_default().micros()))));
            }
            task.deadline = task.deadline.filter(|_| self == Self::Edf).map(|own| own + DECADE);
        }
        definition
    }

    /// The time that the scheduler is told a ticket is allowed, unless its SLA says.
    pub(super) fn allowed(self, arrival: &Arrival, levels: &Levels, start: Time) -> Option<Span> {
        match self {
            Self::Hooke => arrival.allowed.filter(|_| arrival.sla_calendar.is_none()),
            Self::Fifo => Some(DECADE),
            Self::Priority => Some(DECADE.times(1.0 + levels.of(arrival))),
            Self::Edf => {
                Some(DECADE + arrival.reaches(1.0, start).map_or(Span::from_secs(3_600), |due| due - arrival.at))
            }
        }
    }
}

/// The values, and the range of the times allowed cut into equal ratios.
pub(super) struct Levels {
    shortest: f64,
    longest: f64,
    /// The highest first.
    values: Vec<TicketValue>,
}

impl Levels {
    pub fn new(arrivals: &[Arrival]) -> Self {
        let allowed = || arrivals.iter().filter_map(|arrival| arrival.allowed);
        let mut values: Vec<_> = arrivals.iter().map(|arrival| arrival.value).collect();
        values.sort_unstable_by(|a, b| b.get().total_cmp(&a.get()));
        values.dedup();
        Self { shortest: logarithm(allowed().min()), longest: logarithm(allowed().max()), values }
    }

    /// Counts from 0, the most urgent.
    fn of(&self, &Arrival { allowed, value, .. }: &Arrival) -> f64 {
        let part = (logarithm(allowed) - self.shortest) / (self.longest - self.shortest).max(f64::EPSILON);
        let by_time = if allowed.is_some() { (part * TIME_LEVELS).floor().min(TIME_LEVELS - 1.0) } else { TIME_LEVELS };
        let by_value = self.values.partition_point(|&higher| higher > value).min(VALUE_LEVELS - 1);
        by_value as f64 * (TIME_LEVELS + 1.0) + by_time
    }
}

fn logarithm(span: Option<Span>) -> f64 {
    (span.map_or(0, Span::micros).max(1) as f64).ln()
}
