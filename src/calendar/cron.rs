//! The five fields of Vixie cron, and the moments that they name in a zone.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime, date};
use jiff::{SignedDuration, Timestamp};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Zone;
use super::zone::{time_of, timestamp};
use crate::value::{Time, excerpt};

const MAX_BYTES: usize = 512;
/// The rarest date, 29 February on a given weekday, comes at least once in 40 years.
const YEARS_SEARCHED: i16 = 41;
const INSTANT: SignedDuration = SignedDuration::from_micros(1);

/// Minute, hour, day of the month, month and day of the week, as in Vixie cron.
#[derive(Clone, Debug, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Cron {
    text: String,
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
    /// If neither field for the day starts with `*`, it is enough for one of them to match.
    either_day: bool,
    /// With `*` for the hour it follows time as it passes, whatever the clocks do.
    every_hour: bool,
}

/// A set of small numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Values(u64);

impl Values {
    fn has(self, value: i8) -> bool {
        self.0 >> value & 1 == 1
    }

    fn at_least(self, least: i8) -> impl Iterator<Item = i8> {
        (least..60).filter(move |&value| self.has(value))
    }
}

struct Field {
    name: &'static str,
    least: usize,
    most: usize,
    /// For the values from `least` on.
    names: &'static [&'static str],
}

const MINUTE: Field = Field { name: "minute", least: 0, most: 59, names: &[] };
const HOUR: Field = Field { name: "hour", least: 0, most: 23, names: &[] };
const DAY: Field = Field { name: "day of the month", least: 1, most: 31, names: &[] };
const MONTH: Field = Field {
    name: "month",
    least: 1,
    most: 12,
    names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
/// Sunday is both 0 and 7.
const WEEKDAY: Field = Field {
    name: "day of the week",
    least: 0,
    most: 7,
    names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"],
};

impl Field {
    fn parse(&self, list: &str) -> Result<Values, String> {
        let mut values = 0;
        for item in list.split(',') {
            let refuse = |why: &str| format!("the {} {:?} {why}", self.name, excerpt(item, 64));
            let value = |text: &str, least: usize| {
                let named = (self.least..).zip(self.names).filter(|(_, name)| name.eq_ignore_ascii_case(text));
                // Of Sunday's two numbers, `fri-sun` means the later.
                let value = named.map(|(value, _)| value).min_by_key(|&value| value < least).or(text.parse().ok());
                let value = value.filter(|value| (self.least..=self.most).contains(value));
                value.ok_or_else(|| refuse(&format!("is not a value or a range from {} to {}", self.least, self.most)))
            };
            let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
            let (first, last) = match range.split_once('-') {
                None if range == "*" => (self.least, self.most),
                None if step.is_some() => return Err(refuse("has a step without a range; write */5 or 10-30/5")),
                None => value(range, 0).map(|only| (only, only))?,
                Some((first, last)) => value(first, 0).and_then(|first| Ok((first, value(last, first)?)))?,
            };
            if last < first {
                return Err(refuse("ends before it starts; write it as two ranges"));
            }
            let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step| (1..=self.most + 1).contains(step));
            let step = step.ok_or_else(|| refuse(&format!("needs a step from 1 to {}", self.most + 1)))?;
            values = (first..=last).step_by(step).fold(values, |values, value| values | 1 << value);
        }
        Ok(Values(values))
    }
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
        }
        let fields: Vec<_> = text.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!("{text:?} does not have five fields: minute, hour, day, month and day of the week"));
        };
        let Values(weekdays) = WEEKDAY.parse(weekday)?;
        let cron = Self {
            text: fields.join(" "),
            minutes: MINUTE.parse(minute)?,
            hours: HOUR.parse(hour)?,
            days: DAY.parse(day)?,
            months: MONTH.parse(month)?,
            weekdays: Values(weekdays | weekdays >> 7),
            either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            every_hour: matches!(hour, "*" | "*/1"),
        };
        match cron.first_match(date(2000, 1, 1).into()) {
            Some(_) => Ok(cron),
            None => Err(format!("{text:?} never fires: none of its months has such a day")),
        }
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Cron {
    /// The first firing after `time`, unless that is past the year 9999.
    pub fn next_after(&self, Zone(zone): &Zone, time: Time) -> Option<Time> {
        let after = timestamp(time);
        let (mut offset, mut changes) = (zone.to_offset(after), zone.following(after).peekable());
        let mut from: Timestamp = after.checked_add(INSTANT).ok()?;
        loop {
            let local = self.first_match(offset.to_datetime(from))?;
            let at = offset.to_timestamp(local).ok()?;
            if let Some(change) = changes.next_if(|change| change.timestamp() <= at) {
                (from, offset) = (change.timestamp(), change.offset());
                let is_skipped = local < offset.to_datetime(from);
                if is_skipped && !self.every_hour {
                    return Some(time_of(from));
                }
            } else if self.every_hour || zone.to_ambiguous_timestamp(local).earlier().ok()? == at {
                return Some(time_of(at));
            } else {
                // The clock shows this time for the second time.
                from = at.checked_add(INSTANT).ok()?;
            }
        }
    }

    /// The first local time that matches, at `from` or later.
    fn first_match(&self, from: DateTime) -> Option<DateTime> {
        let from = from.checked_add(SignedDuration::from_mins(1) - SignedDuration::from_nanos(1)).ok()?;
        let (mut day, mut least) = (from.date(), (from.hour(), from.minute()));
        while day.year() <= from.year() + YEARS_SEARCHED {
            if !self.months.has(day.month()) {
                day = day.last_of_month();
            } else if self.matches_day(day) {
                let minute = |hour| self.minutes.at_least(if hour == least.0 { least.1 } else { 0 }).next();
                if let Some(time) =
                    self.hours.at_least(least.0).find_map(|hour| Some(day.at(hour, minute(hour)?, 0, 0)))
                {
                    return Some(time);
                }
            }
            (day, least) = (day.tomorrow().ok()?, (0, 0));
        }
        None
    }

    fn matches_day(&self, day: Date) -> bool {
        let (by_date, by_weekday) =
            (self.days.has(day.day()), self.weekdays.has(day.weekday().to_sunday_zero_offset()));
        if self.either_day { by_date || by_weekday } else { by_date && by_weekday }
    }
}
