//! Time zones, by the rules that come with the binary.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::ToSchema;

use crate::value::{Time, excerpt};

/// The IANA name of a time zone.
#[derive(Clone, Debug, PartialEq, SerializeDisplay, DeserializeFromStr, ToSchema)]
#[schema(value_type = String, example = "Europe/Berlin")]
pub struct Zone(pub(super) TimeZone);

impl Zone {
    /// What a clock on the wall shows there.
    pub fn local(&self, time: Time) -> DateTime {
        self.0.to_datetime(timestamp(time))
    }

    /// The first moment of the day that `time` is in, and the first of the next day.
    pub fn day_of(&self, time: Time) -> std::ops::Range<Time> {
        let day = self.local(time).date();
        let start = |day: jiff::civil::Date| self.0.to_timestamp(day.into());
        let or = |start: Result<Timestamp, _>, otherwise| start.map_or(otherwise, time_of);
        or(start(day), Time::MIN)..or(day.tomorrow().and_then(start), Time::MAX)
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        zone.map(Self).ok_or_else(|| format!("{:?} is not a time zone, such as Europe/Berlin", excerpt(name, 64)))
    }
}

pub(super) fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_microsecond(time.micros().max(0)).unwrap_or(Timestamp::MAX)
}

pub(super) fn time_of(timestamp: Timestamp) -> Time {
    Time::from_micros(timestamp.as_microsecond())
}
