//! Counting in open hours.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::CalendarDefinition;
use super::timeline::Timeline;
use crate::value::{Name, Span, Time, excerpt};

/// Tells which time counts. The default one is always open, so the same code counts plain time. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Calendar(Option<Arc<Defined>>);

#[derive(Debug)]
struct Defined {
    definition: CalendarDefinition,
    revision: u32,
    /// Built when it is first needed, since all calendars are read again with every change of the catalog.
    timeline: OnceLock<Timeline>,
}

impl Calendar {
    pub const ALWAYS_OPEN: &'static Self = &Self(None);

    /// `revision` counts the edits, from 1.
    pub fn new(definition: CalendarDefinition, revision: u32) -> Self {
        Self(Some(Arc::new(Defined { definition, revision, timeline: OnceLock::new() })))
    }

    /// None for the one that is always open.
    pub fn definition(&self) -> Option<&CalendarDefinition> {
        self.0.as_ref().map(|defined| &defined.definition)
    }

    pub fn revision(&self) -> u32 {
        self.0.as_ref().map_or(0, |defined| defined.revision)
    }

    /// The open time from one moment to another, which is negative if `to` comes first.
    pub fn between(&self, from: Time, to: Time) -> Span {
        self.total(to) - self.total(from)
    }

    /// When so much open time has passed since `from`. If that is at closing time, it is not the next opening.
    pub fn after(&self, from: Time, open: Span) -> Time {
        self.reaches(self.total(from) + open).max(from)
    }

    /// The earliest moment from which no more than so much open time is left until `to`.
    pub fn before(&self, to: Time, open: Span) -> Time {
        self.reaches(self.total(to) - open).min(to)
    }

    /// `time` if the calendar is open then, or else its next opening.
    pub fn next_open(&self, time: Time) -> Time {
        let instant = Span::from_micros(1);
        (self.after(time, instant) - instant).max(time)
    }

    pub fn is_open(&self, time: Time) -> bool {
        self.0.is_none() || self.between(time, time + Span::from_micros(1)) > Span::ZERO
    }

    fn total(&self, time: Time) -> Span {
        Span::from_micros(self.timeline().map_or(time.micros(), |timeline| timeline.open_until(time.micros())))
    }

    fn reaches(&self, total: Span) -> Time {
        Time::from_micros(self.timeline().map_or(total.micros(), |timeline| timeline.reaches(total.micros())))
    }

    fn timeline(&self) -> Option<&Timeline> {
        self.0.as_ref().map(|defined| defined.timeline.get_or_init(|| Timeline::new(&defined.definition)))
    }
}

/// Two are equal if one is a clone of the other.
impl PartialEq for Calendar {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

/// All calendars, by name. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Calendars(Option<Arc<BTreeMap<Name, Calendar>>>);

impl Calendars {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, name: &str) -> Option<&Calendar> {
        self.0.as_ref()?.get(name)
    }

    /// Without a name all time counts. So it does for a calendar whose row is damaged: no deadline gets later by that.
    pub fn named(&self, name: Option<&Name>) -> &Calendar {
        name.and_then(|name| self.get(name)).unwrap_or(Calendar::ALWAYS_OPEN)
    }
}

impl FromIterator<(Name, Calendar)> for Calendars {
    fn from_iter<I: IntoIterator<Item = (Name, Calendar)>>(calendars: I) -> Self {
        Self(Some(BTreeMap::from_iter(calendars)).filter(|all| !all.is_empty()).map(Arc::new))
    }
}

/// A duration that may be counted in a calendar's open hours. Beside a calendar it cannot have days or weeks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct OpenSpan {
    pub span: Span,
    has_days: bool,
}

impl OpenSpan {
    /// The duration, unless it was written in days: "2d" may mean two working days or 48 open hours.
    pub fn in_open_hours(self) -> Result<Span, String> {
        match self.has_days {
            true => Err(format!("{self} is ambiguous beside a calendar, whose days vary in length; give it in hours")),
            false => Ok(self.span),
        }
    }
}

impl From<Span> for OpenSpan {
    fn from(span: Span) -> Self {
        Self { span, has_days: false }
    }
}

impl fmt::Display for OpenSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let day = Span::from_secs(86_400).micros();
        match (self.span.micros() / day, Span::from_micros(self.span.micros() % day)) {
            _ if !self.has_days => self.span.fmt(f),
            (days, Span::ZERO) => write!(f, "{days}d"),
            (days, rest) => write!(f, "{days}d {rest}"),
        }
    }
}

impl FromStr for OpenSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.parse()?;
        let units: jiff::Span = text.trim().parse().map_err(|_| format!("{:?} is no duration", excerpt(text, 64)))?;
        Ok(Self { span, has_days: units.get_days() != 0 || units.get_weeks() != 0 })
    }
}
