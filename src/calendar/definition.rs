//! A calendar as an admin writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::civil::{Date, date};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::rust::maps_duplicate_key_is_error;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::ToSchema;

use super::Zone;
use crate::value::excerpt;

pub(super) const DAY_MINUTES: u16 = 24 * 60;
/// They end before the years in which a [`Timeline`](super::timeline::Timeline) repeats itself.
pub(super) const HOLIDAY_YEARS: RangeInclusive<i16> = 1970..=2199;
const MAX_HOLIDAYS: usize = 5_000;
const MAX_SHIFTS_A_DAY: usize = 48;

/// When a desk is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CalendarDefinition {
    pub zone: Zone,
    /// The spans that start on each day of the week, such as `09:00-17:00`. One that ends before it starts runs past
    /// midnight, and `24:00` ends a day.
    #[schema(value_type = BTreeMap<Day, Vec<String>>)]
    #[serde(deserialize_with = "some_hours")]
    pub hours: BTreeMap<Day, Vec<Shift>>,
    /// A holiday removes the spans that start on it.
    #[serde(default, deserialize_with = "bounded_holidays")]
    pub holidays: BTreeSet<Holiday>,
}

fn some_hours<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<Day, Vec<Shift>>, D::Error> {
    let hours: BTreeMap<Day, Vec<Shift>> = maps_duplicate_key_is_error::deserialize(deserializer)?;
    match hours.values().map(Vec::len).max().unwrap_or(0) {
        0 => Err(D::Error::custom(r#"the calendar is never open; give some hours, such as {"mon": ["09:00-17:00"]}"#)),
        1..=MAX_SHIFTS_A_DAY => Ok(hours),
        _ => Err(D::Error::custom(format!("a day has at most {MAX_SHIFTS_A_DAY} spans"))),
    }
}

fn bounded_holidays<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeSet<Holiday>, D::Error> {
    let holidays = Option::<BTreeSet<_>>::deserialize(deserializer)?.unwrap_or_default();
    if holidays.len() > MAX_HOLIDAYS {
        return Err(D::Error::custom(format!("a calendar has at most {MAX_HOLIDAYS} holidays")));
    }
    Ok(holidays)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl Day {
    pub const ALL: [Self; 7] = [Self::Mon, Self::Tue, Self::Wed, Self::Thu, Self::Fri, Self::Sat, Self::Sun];
}

/// A span of local time. One that ends before it starts runs past midnight, and `24:00` ends a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Shift {
    start: u16,
    end: u16,
}

impl Shift {
    /// In minutes from the midnight before its start.
    pub fn minutes(self) -> std::ops::Range<u16> {
        self.start..if self.end < self.start { self.end + DAY_MINUTES } else { self.end }
    }
}

impl fmt::Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}-{:02}:{:02}", self.start / 60, self.start % 60, self.end / 60, self.end % 60)
    }
}

impl FromStr for Shift {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| Err(format!("{:?} {why}", excerpt(text, 64)));
        match text.split_once('-').and_then(|(start, end)| minute_of_day(start).zip(minute_of_day(end))) {
            None => refuse("is not a span between 00:00 and 24:00, such as 09:00-17:00"),
            Some((DAY_MINUTES, _)) => refuse("starts at 24:00; write it as 00:00 of the next day"),
            Some((start, end)) if start == end => refuse("ends as it starts; a whole day is 00:00-24:00"),
            Some((start, end)) => Ok(Self { start, end }),
        }
    }
}

fn minute_of_day(text: &str) -> Option<u16> {
    let (hour, minute) = text.trim().split_once(':').filter(|(hour, minute)| hour.len() <= 2 && minute.len() == 2)?;
    let number = |digits: &str| digits.parse::<u16>().ok().filter(|_| !digits.starts_with('+'));
    Some(number(hour)? * 60 + number(minute).filter(|&minute| minute < 60)?).filter(|&minute| minute <= DAY_MINUTES)
}

/// A date in the calendar's zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr, ToSchema)]
#[schema(value_type = String, format = Date, example = "2027-03-26")]
pub struct Holiday(pub Date);

impl Holiday {
    pub(super) fn days_since_epoch(self) -> i64 {
        self.0.duration_since(date(1970, 1, 1)).as_hours() / 24
    }
}

impl fmt::Display for Holiday {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Holiday {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The parser would also take a date with a time, and drop the time.
        let date = text.parse().ok().filter(|date: &Date| date.to_string() == text);
        date.filter(|date| HOLIDAY_YEARS.contains(&date.year())).map(Self).ok_or_else(|| {
            let (first, last) = HOLIDAY_YEARS.into_inner();
            format!("{:?} is not a date from {first} to {last}, such as 2027-03-26", excerpt(text, 64))
        })
    }
}
