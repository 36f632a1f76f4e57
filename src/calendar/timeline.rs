//! The running total of a calendar's open time, and its inverse. All in microseconds.
//!
//! A moment is open if the clock on the wall then shows a time within one of the spans. Between one holiday or change
//! of clocks and the next, that repeats every week. So the timeline is a table of such periods, each with the total
//! before it, and any question is one binary search in the table and one in a [`Week`], however far away its answer.

use std::collections::BTreeSet;

use super::CalendarDefinition;
use super::week::{DAY, Week};

/// Dates, weekdays and so the rules for changing clocks repeat every 400 years.
const CYCLE: i64 = 146_097 * DAY;
/// Early in 2201, which is after every holiday. The table ends one cycle later, and that cycle stands for all others.
const CYCLE_START: i64 = 84_400 * DAY;

#[derive(Debug)]
pub(super) struct Timeline {
    /// By whether the day is a holiday, and whether the day before was.
    weeks: [[Week; 2]; 2],
    periods: Vec<Period>,
    open_before_cycles: i64,
    open_per_cycle: i64,
}

#[derive(Debug)]
struct Period {
    start: i64,
    open_before: i64,
    /// From UTC to local time.
    offset: i64,
    is_holiday: bool,
    follows_holiday: bool,
}

impl Timeline {
    pub fn new(definition: &CalendarDefinition) -> Self {
        let weeks = [true, false].map(|own| [true, false].map(|overrun| Week::new(definition, own, overrun)));
        let mut timeline = Self { weeks, periods: Vec::new(), open_before_cycles: 0, open_per_cycle: 0 };
        let holidays: BTreeSet<i64> = definition.holidays.iter().map(|day| day.days_since_epoch()).collect();
        let midnights: BTreeSet<i64> = holidays.iter().flat_map(|day| [0, 1, 2].map(|n| (day + n) * DAY)).collect();

        // They start before any holiday has begun in any zone, so the first period has open hours.
        let offsets = definition.zone.offsets().map(|(since, offset)| (since.micros(), offset.micros()));
        let mut offsets = offsets.take_while(|&(since, _)| since < CYCLE_START + CYCLE).peekable();
        while let Some((start, offset)) = offsets.next() {
            let end = offsets.peek().map_or(CYCLE_START + CYCLE, |&(at, _)| at);
            for local in [start + offset].iter().chain(midnights.range(start + offset + 1..end + offset)) {
                let (start, day) = (local - offset, local.div_euclid(DAY));
                let open_before = timeline.periods.last().map_or(0, |last| timeline.open_in(last, start));
                let (is_holiday, follows_holiday) = (holidays.contains(&day), holidays.contains(&(day - 1)));
                timeline.periods.push(Period { start, open_before, offset, is_holiday, follows_holiday });
            }
        }
        timeline.open_before_cycles = timeline.open_in_table(CYCLE_START);
        timeline.open_per_cycle = timeline.open_in_table(CYCLE_START + CYCLE) - timeline.open_before_cycles;
        timeline
    }

    /// The total at `time`. Only differences between totals have a meaning.
    pub fn open_until(&self, time: i64) -> i64 {
        let time = time.max(-CYCLE);
        let cycles = (time - CYCLE_START).max(0) / CYCLE;
        self.open_in_table(time - cycles * CYCLE).saturating_add(cycles.saturating_mul(self.open_per_cycle))
    }

    /// The earliest time at which the total is `open`.
    pub fn reaches(&self, open: i64) -> i64 {
        let open = open.max(self.open_until(i64::MIN));
        // A desk that opens only in the hour that clocks skip is still open in all other weeks, so this is not zero.
        let cycles = (open - self.open_before_cycles - 1).max(0) / self.open_per_cycle;
        let open = open - cycles * self.open_per_cycle;
        let period = self.last_period(|period| period.open_before < open);
        let week = self.week(period);
        let local = week.reaches(week.open_until(period.start + period.offset) + open - period.open_before);
        (local - period.offset).saturating_add(cycles.saturating_mul(CYCLE))
    }

    fn open_in_table(&self, time: i64) -> i64 {
        self.open_in(self.last_period(|period| period.start <= time), time)
    }

    fn open_in(&self, period: &Period, time: i64) -> i64 {
        let week = self.week(period);
        period.open_before + week.open_until(time + period.offset) - week.open_until(period.start + period.offset)
    }

    /// The first period also stands for all time before it.
    fn last_period(&self, has_begun: impl Fn(&Period) -> bool) -> &Period {
        &self.periods[self.periods.partition_point(has_begun).saturating_sub(1)]
    }

    fn week(&self, period: &Period) -> &Week {
        &self.weeks[usize::from(period.is_holiday)][usize::from(period.follows_holiday)]
    }
}
