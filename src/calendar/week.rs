//! Open hours that repeat every week, on a local clock that never changes. All in microseconds.

use super::definition::DAY_MINUTES;
use super::{CalendarDefinition, Day};
use crate::value::Span;

const MINUTE: i64 = 60_000_000;
pub(super) const DAY: i64 = DAY_MINUTES as i64 * MINUTE;
const WEEK: i64 = 7 * DAY;
/// Weeks are counted from the epoch, so they start on its day.
const FIRST_DAY: Day = Day::Thu;

#[derive(Debug)]
pub(super) struct Week {
    /// In order, and apart from each other.
    openings: Vec<Opening>,
    open: i64,
}

#[derive(Debug)]
struct Opening {
    start: i64,
    end: i64,
    /// The open time of the week before it.
    open_before: i64,
}

impl CalendarDefinition {
    /// The open time of a week without holidays or changes of clocks.
    pub fn hours_a_week(&self) -> Span {
        Span::from_micros(Week::new(self, true, true).open)
    }
}

impl Week {
    /// A day's open hours come from the spans that start on it and from those that run over from the day before.
    /// A holiday takes away the first on its own day, and the second on the next.
    pub fn new(definition: &CalendarDefinition, with_own: bool, with_overrun: bool) -> Self {
        let mut spans = Vec::new();
        for (&day, shifts) in &definition.hours {
            let midnight = |later: i64| (day as i64 - FIRST_DAY as i64 + later).rem_euclid(7) * DAY;
            for minutes in shifts.iter().map(|shift| shift.minutes()) {
                let (start, end) = (i64::from(minutes.start) * MINUTE, i64::from(minutes.end) * MINUTE);
                spans.extend(with_own.then(|| (midnight(0) + start, midnight(0) + end.min(DAY))));
                spans.extend((with_overrun && end > DAY).then(|| (midnight(1), midnight(1) + end - DAY)));
            }
        }
        spans.sort_unstable();
        let mut week = Self { openings: Vec::new(), open: 0 };
        for (start, end) in spans {
            // Where spans overlap, the time counts once.
            let start = week.openings.last().map_or(start, |last| start.max(last.end));
            if start < end {
                week.openings.push(Opening { start, end, open_before: week.open });
                week.open += end - start;
            }
        }
        week
    }

    /// The open time from the epoch until `local`.
    pub fn open_until(&self, local: i64) -> i64 {
        let (weeks, rest) = (local.div_euclid(WEEK), local.rem_euclid(WEEK));
        let begun = &self.openings[..self.openings.partition_point(|opening| opening.start < rest)];
        weeks * self.open + begun.last().map_or(0, |last| last.open_before + rest.min(last.end) - last.start)
    }

    /// The earliest local time by which so much has been open. The week must have some open time.
    pub fn reaches(&self, open: i64) -> i64 {
        let weeks = (open - 1).div_euclid(self.open);
        let rest = open - weeks * self.open;
        let opening = &self.openings[self.openings.partition_point(|opening| opening.open_before < rest) - 1];
        weeks * WEEK + opening.start + rest - opening.open_before
    }
}
