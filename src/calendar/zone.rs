//! Time zones, by the rules that come with the binary.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::ToSchema;

use crate::value::{Span, Time, excerpt};

/// The IANA name of a time zone.
#[derive(Clone, Debug, PartialEq, SerializeDisplay, DeserializeFromStr, ToSchema)]
#[schema(value_type = String, example = "Europe/Berlin")]
pub struct Zone(pub(super) TimeZone);

impl Zone {
    /// What a clock on the wall shows there.
    pub fn local(&self, time: Time) -> DateTime {
        self.0.to_datetime(timestamp(time))
    }

    /// The first moment of a day, also if its midnight is skipped.
    pub fn start_of(&self, day: Date) -> Time {
        self.0.to_timestamp(day.into()).map_or(Time::LAST, time_of)
    }

    /// Such as `CET`, or `+04` where there is no name in use.
    pub fn abbreviation(&self, time: Time) -> String {
        self.0.to_offset_info(timestamp(time)).abbreviation().into()
    }

    /// Each offset from UTC with the time from which it holds, starting a week before 1970.
    pub fn offsets(&self) -> impl Iterator<Item = (Time, Span)> {
        let first = Timestamp::UNIX_EPOCH - SignedDuration::from_hours(7 * 24);
        let changes = self.0.following(first).map(|change| (change.timestamp(), change.offset()));
        let offsets = [(first, self.0.to_offset(first))].into_iter().chain(changes);
        offsets.map(|(since, offset)| (time_of(since), Span::from_secs(offset.seconds().into())))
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
