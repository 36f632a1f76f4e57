//! The policies that are compared.
//!
//! All run on the real scheduler. For the simple ones, deadlines are moved decades away, where nothing is
//! ever urgent and the scheduler is plain EDF; each policy is then a way to order those false deadlines.

use serde::Serialize;

use super::arrivals::Arrival;
use crate::value::Span;
use crate::workflow::{Definition, WhenLate};

const DECADE: Span = Span::from_secs(3_653 * 86_400);
const LEVELS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    Hooke,
    /// Tasks go out in the order in which they became ready.
    Fifo,
    /// Five levels by the time allowed. A ticket is dropped at its deadline.
    Priority,
    Edf,
}

impl Policy {
    pub const ALL: [Self; 4] = [Self::Hooke, Self::Fifo, Self::Priority, Self::Edf];

    pub fn label(self) -> &'static str {
        match self {
            Self::Hooke => "Hooke",
            Self::Fifo => "FIFO",
            Self::Priority => "priority",
            Self::Edf => "plain EDF",
        }
    }

    pub(super) fn adapt(self, definition: &Definition) -> Definition {
        let mut definition = definition.clone();
        for task in &mut definition.tasks {
            task.deadline = match self {
                Self::Hooke => task.deadline,
                Self::Fifo => Some(DECADE),
                Self::Priority => None,
                Self::Edf => task.deadline.map(|own| own + DECADE),
            };
            if self == Self::Priority {
                task.undo = None;
            }
        }
        definition
    }

    /// Whether a ticket is cancelled at its true deadline, which the scheduler does not see.
    pub(super) fn drops_expired(self, when_late: WhenLate) -> bool {
        self == Self::Priority || (self != Self::Hooke && when_late == WhenLate::Fail)
    }

    /// The time that the scheduler is told a ticket is allowed.
    pub(super) fn allowed(self, allowed: Option<Span>, levels: &Levels) -> Option<Span> {
        match self {
            Self::Hooke => allowed,
            Self::Fifo => Some(DECADE + DECADE),
            Self::Priority => Some(DECADE.times(1.0 + levels.of(allowed))),
            Self::Edf => Some(DECADE + allowed.unwrap_or(Span::from_secs(3_600))),
        }
    }
}

/// The range of the times allowed, cut into equal ratios.
pub(super) struct Levels {
    shortest: f64,
    longest: f64,
}

impl Levels {
    pub fn new(arrivals: &[Arrival]) -> Self {
        let allowed = || arrivals.iter().filter_map(|arrival| arrival.allowed);
        Self { shortest: logarithm(allowed().min()), longest: logarithm(allowed().max()) }
    }

    /// Counts from 0, the most urgent.
    fn of(&self, allowed: Option<Span>) -> f64 {
        let part = (logarithm(allowed) - self.shortest) / (self.longest - self.shortest).max(f64::EPSILON);
        if allowed.is_some() { (part * LEVELS).floor().min(LEVELS - 1.0) } else { LEVELS }
    }
}

fn logarithm(span: Option<Span>) -> f64 {
    (span.map_or(0, Span::micros).max(1) as f64).ln()
}
