//! When a schedule fires, and which of the firings that it has missed it makes up for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cron, Zone};
use crate::value::{Span, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Recurrence {
    Cron(Cron, Zone),
    /// At each multiple of this since the epoch, so that no restart or edit shifts the firings.
    Every(Span),
}

/// Which of the firings that fell in an outage are made afterwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CatchUp {
    #[default]
    Latest,
    All,
    None,
}

impl Recurrence {
    /// The first firing after `time`, unless that is past the year 9999.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(cron, zone) => cron.next_after(zone, time),
            Self::Every(every) => {
                let last = time - Span::from_micros(time.micros().checked_rem_euclid(every.micros())?);
                Some(last + *every).filter(|&next| next <= Time::LAST)
            }
        }
    }

    pub fn times_after(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next_after(time), |&last| self.next_after(last))
    }

    /// The firing to go on with, if `next` is the first that has not been made and all up to `outage_end` were missed.
    pub fn resume(&self, next: Time, outage_end: Time, catch_up: CatchUp) -> Option<Time> {
        match catch_up {
            CatchUp::Latest if next <= outage_end => Some(self.last_between(next, outage_end)),
            CatchUp::None if next <= outage_end => self.next_after(outage_end),
            _ => Some(next),
        }
    }

    /// The last firing up to `end`, given one. It halves the range, as there may be millions in between.
    fn last_between(&self, mut firing: Time, mut end: Time) -> Time {
        while firing < end {
            let middle = firing + Span::from_micros((end - firing).micros() / 2);
            match self.next_after(middle).filter(|&later| later <= end) {
                Some(later) => firing = later,
                None => end = middle,
            }
        }
        firing
    }
}
