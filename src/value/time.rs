//! Moments and durations in whole microseconds, with arithmetic that saturates.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::ToSchema;

use super::excerpt;

/// The longest duration that users may write. A century keeps every sum of times far from overflow.
const MAX_SPAN: Span = Span::from_secs(36_525 * 86_400);

/// A moment on the database's clock. It is stored as a number; [`Rfc3339`] shows it to people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(i64);

impl Time {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);
    /// The last one that can be written, at the end of the year 9999.
    pub const LAST: Self = Self(253_402_207_200_999_999);

    pub const fn from_micros(since_epoch: i64) -> Self {
        Self(since_epoch)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Rounds down to a multiple of the greatest power of two microseconds that is no more than `within`.
    pub fn rounded_down(self, within: Span) -> Self {
        Self(self.0 & (-1 << within.0.max(1).ilog2()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.0.clamp(0, Self::LAST.0);
        write!(f, "{:.6}", Timestamp::from_microsecond(shown).unwrap_or(Timestamp::MAX))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Timestamp>() {
            Ok(time) => Ok(Self(time.as_microsecond().max(0))),
            Err(_) => Err(format!(
                "{:?} is not an RFC 3339 time with an offset, such as 2027-01-02T10:00:00Z",
                excerpt(text, 64)
            )),
        }
    }
}

/// A time as RFC 3339 text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr, ToSchema)]
#[schema(value_type = String, format = DateTime, example = "2027-01-02T10:00:00.000000Z")]
pub struct Rfc3339(pub Time);

impl fmt::Display for Rfc3339 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Rfc3339 {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

/// A duration, such as `150ms`, `1h 30m`, `2d` (48 hours) or `PT4H`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, ToSchema)]
#[schema(as = Duration, value_type = String, example = "1h 30m")]
pub struct Span(i64);

impl Span {
    pub const ZERO: Self = Self(0);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    pub fn from_secs_f64(secs: f64) -> Self {
        Self::nearest(secs * 1e6)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub const fn millis(self) -> i64 {
        self.0 / 1_000
    }

    pub fn secs_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn times(self, factor: f64) -> Self {
        Self::nearest(self.0 as f64 * factor)
    }

    /// Rounds by hand, because `f64::round` is a slow call into the C library on x86-64.
    fn nearest(micros: f64) -> Self {
        Self((micros + 0.5_f64.copysign(micros)) as i64)
    }

    /// Reads a duration of either sign and any length.
    pub fn parse_signed(text: &str) -> Result<SignedDuration, String> {
        let refuse = |why: &str| format!("{:?} {why}", excerpt(text, 64));
        let span: jiff::Span =
            (text.trim().parse()).map_err(|_| refuse("is not a duration such as 150ms, 4h, 1h 30m, 2d or PT4H"))?;
        (span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| refuse("has months or years, which vary in length; use days"))
    }

    /// A negative span becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_micros(self.0.max(0).unsigned_abs())
    }
}

impl From<std::time::Duration> for Span {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::from_micros(self.0))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| format!("{:?} {why}", excerpt(text, 64));
        let duration = Self::parse_signed(text)?;
        match i64::try_from(duration.as_micros()).map(Self) {
            _ if duration.is_negative() => Err(refuse("is negative")),
            Ok(span) if span <= MAX_SPAN => Ok(span),
            _ => Err(refuse("is longer than the limit of 100 years")),
        }
    }
}

/// A duration from now, or an RFC 3339 time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay)]
pub enum When {
    In(Span),
    At(Time),
}

impl When {
    pub fn counted_from(self, now: Time) -> Time {
        match self {
            Self::In(span) => now + span,
            Self::At(time) => time,
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::In(span) => span.fmt(f),
            Self::At(time) => time.fmt(f),
        }
    }
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::At).or_else(|not_a_time| {
            text.parse().map(Self::In).map_err(|not_a_span| format!("{not_a_span}, and {not_a_time}"))
        })
    }
}

/// Parses a value from a string. Whoever sends a bare number is told the expected form, which is the first field.
struct TextVisitor<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor(r#"a duration with its unit, such as "60s""#, PhantomData))
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor(
            r#"a duration with its unit, such as "60s", or an RFC 3339 time"#,
            PhantomData,
        ))
    }
}

macro_rules! saturating {
    ($($trait:ident::$method:ident($left:ty, $right:ty) -> $output:ident by $operation:ident;)*) => {$(
        impl $trait<$right> for $left {
            type Output = $output;

            fn $method(self, other: $right) -> $output {
                $output(self.0.$operation(other.0))
            }
        }
    )*};
}

saturating! {
    Add::add(Time, Span) -> Time by saturating_add;
    Sub::sub(Time, Span) -> Time by saturating_sub;
    Sub::sub(Time, Time) -> Span by saturating_sub;
    Add::add(Span, Span) -> Span by saturating_add;
    Sub::sub(Span, Span) -> Span by saturating_sub;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_parse_and_print_back() {
        let hour = 3_600_000;
        let cases = [("0ms", 0), ("150ms", 150), ("1h 30m", hour * 3 / 2), ("2d", 48 * hour), ("PT4H", 4 * hour)];
        for (text, millis) in cases.into_iter().chain([("36525d", 36_525 * 24 * hour)]) {
            let span: Span = text.parse().unwrap();
            assert_eq!(span.millis(), millis, "{text}");
            assert_eq!(span.to_string().parse(), Ok(span));
        }
    }

    #[test]
    fn bad_durations_name_the_cause() {
        for (text, cause) in [("soon", "not a duration"), ("-1s", "negative"), ("1mo", "months"), ("40000d", "limit")] {
            assert!(text.parse::<Span>().unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_deadline_is_a_duration_or_a_time() {
        let now = Time::from_micros(5);
        let resolve = |text: &str| text.parse::<When>().map(|when| when.counted_from(now).to_string());
        assert_eq!(resolve("1s").unwrap(), "1970-01-01T00:00:01.000005Z");
        assert_eq!(resolve("2027-01-02T11:00:00+01:00").unwrap(), "2027-01-02T10:00:00.000000Z");
        assert!(resolve("2027-01-02T11:00:00").unwrap_err().contains("offset"));
    }
}
