//! CEL's timestamps and durations: their ranges, their spelling, and time zones.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use crate::value::{Span, Time};
use crate::workflow::violation::quote;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Ten thousand years, as in protobuf.
const MAX_SECONDS: i128 = 315_576_000_000;

/// The date and time in UTC. `jiff::Timestamp` ends a day short of 9999-12-31, which often stands for "never".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(DateTime);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(i128);

impl Timestamp {
    pub fn parse(text: &str) -> Result<Self, String> {
        let read = || {
            let pieces = Pieces::parse(text).ok()?;
            Some((pieces.date().to_datetime(pieces.time()?), pieces.to_numeric_offset()?))
        };
        let (local, offset) = read().ok_or_else(|| {
            format!("{} is not an RFC 3339 time with an offset, such as 2027-01-02T10:00:00Z", quote(text))
        })?;
        Self(local).plus(Duration::from_seconds((-offset.seconds()).into())?)
    }

    pub fn of(time: Time) -> Self {
        Self(EPOCH.saturating_add(SignedDuration::from_micros(time.micros())))
    }

    pub fn to_time(self) -> Time {
        Time::from_micros(self.0.duration_since(EPOCH).as_micros().max(0) as i64)
    }

    pub fn from_seconds(since_epoch: i128) -> Result<Self, String> {
        Self(EPOCH).plus(Duration::from_seconds(since_epoch).map_err(|_| out_of_years())?)
    }

    pub fn seconds(self) -> i128 {
        self.since(Self(EPOCH)).0.div_euclid(NANOS_PER_SECOND)
    }

    pub fn plus(self, duration: Duration) -> Result<Self, String> {
        let sum = self.0.checked_add(SignedDuration::from_nanos_i128(duration.0));
        sum.ok().filter(|sum| sum.year() >= 1).map(Self).ok_or_else(out_of_years)
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration(self.0.duration_since(earlier.0).as_nanos())
    }

    /// What clocks and calendars show in `zone`.
    pub fn local(self, zone: &TimeZone) -> Result<DateTime, String> {
        let moment = Offset::UTC.to_timestamp(self.0).unwrap_or(jiff::Timestamp::MAX);
        let offset = SignedDuration::from_secs(zone.to_offset(moment).seconds().into());
        self.0.checked_add(offset).map_err(|_| out_of_years())
    }
}

fn out_of_years() -> String {
    "the timestamp is outside the years 1 to 9999".into()
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", self.0)
    }
}

/// A name from the IANA database, or an offset such as `-05:00`, whose `+` may be left out.
pub fn zone(name: &str) -> Result<TimeZone, String> {
    let fixed = || {
        let (hours, minutes) = name.strip_prefix(['+', '-']).unwrap_or(name).split_once(':')?;
        let below = |digits: &str, end| digits.parse::<u8>().ok().filter(|&it| it < end && !digits.starts_with('+'));
        let seconds = i32::from(below(hours, 24)?) * 3600 + i32::from(below(minutes, 60)?) * 60;
        Offset::from_seconds(if name.starts_with('-') { -seconds } else { seconds }).ok().map(Offset::to_time_zone)
    };
    let zone = fixed().or_else(|| TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()));
    zone.ok_or_else(|| format!("{} is not a time zone such as 'Europe/Berlin' or '-05:00'", quote(name)))
}

impl Duration {
    /// As CEL spells it, or as the rest of a definition does.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::from_nanos(match cel_nanos(text) {
            Some(nanos) => nanos,
            None => Span::parse_signed(text)?.as_nanos(),
        })
    }

    fn from_seconds(seconds: i128) -> Result<Self, String> {
        Self::from_nanos(seconds.saturating_mul(NANOS_PER_SECOND))
    }

    fn from_nanos(nanos: i128) -> Result<Self, String> {
        let is_in_range = (nanos / NANOS_PER_SECOND).abs() <= MAX_SECONDS;
        is_in_range.then_some(Self(nanos)).ok_or_else(|| "the duration is longer than 10,000 years".into())
    }

    pub fn millis(self) -> i128 {
        self.0 / 1_000_000
    }

    pub fn plus(self, other: Self) -> Result<Self, String> {
        Self::from_nanos(self.0 + other.0)
    }

    pub fn negated(self) -> Self {
        Self(-self.0)
    }
}

/// A sign, then decimal numbers with their units in any order, as in `-1.5h30s`.
fn cel_nanos(text: &str) -> Option<i128> {
    let is_numeral = |it: char| it.is_ascii_digit() || it == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut nanos = 0_i128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|it| !is_numeral(it))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeral).unwrap_or(tail.len()));
        nanos = nanos.checked_add(scaled(number, unit_nanos(unit)?)?)?;
        if tail.is_empty() {
            return Some(if text.starts_with('-') { -nanos } else { nanos });
        }
        rest = tail;
    }
}

fn unit_nanos(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "s" => NANOS_PER_SECOND,
        "m" => 60 * NANOS_PER_SECOND,
        "h" => 3600 * NANOS_PER_SECOND,
        _ => return None,
    })
}

/// A decimal number times `unit`, rounded down.
fn scaled(number: &str, unit: i128) -> Option<i128> {
    const MAX_DECIMALS: usize = 20;
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    let decimals = (!decimals.contains('.')).then(|| &decimals[..decimals.len().min(MAX_DECIMALS)])?;
    let digits: i128 = [whole, decimals].concat().parse().ok()?;
    Some(digits.checked_mul(unit)? / 10_i128.pow(decimals.len() as u32))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, nanos) = (if self.0 < 0 { "-" } else { "" }, self.0.abs());
        let decimals = format!(".{:09}", nanos % NANOS_PER_SECOND);
        write!(f, "{sign}{}{}s", nanos / NANOS_PER_SECOND, decimals.trim_end_matches('0').trim_end_matches('.'))
    }
}
