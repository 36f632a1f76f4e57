//! When work ends that passes through teams which are not always there.
//!
//! Each task's time is learned in the open hours of its pool. So the seconds of a path are not all alike, and become a
//! time only along its *route*: the calendars that they pass in, in their order.

use super::estimate::Estimate;
use crate::calendar::Calendar;
use crate::value::{Span, Time};

/// On a longer route, the last stretch stands for all the rest.
const MAX_STRETCHES: usize = 8;
/// However short a task is, its team has to be there.
const INSTANT: Span = Span::from_micros(1);

/// When a task's time passes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hours {
    pub calendar: Calendar,
    /// It is for people whose hours nobody has given. Deadlines take those to be the hours of the ticket's clock.
    pub follows_ticket: bool,
}

/// Stretches of work, with their seconds. Only their proportions count. An empty one is always open.
#[derive(Clone, Debug, Default)]
pub struct Route(Vec<(Hours, f64)>);

impl Hours {
    pub fn of(calendar: &Calendar) -> Self {
        Self { calendar: calendar.clone(), follows_ticket: false }
    }
}

impl Route {
    /// One stretch, and then this route stretched to `rest` seconds.
    pub fn after(&self, hours: &Hours, seconds: f64, rest: f64) -> Self {
        if self.0.is_empty() && *hours == Hours::default() {
            return Self::default();
        }
        let always = (self.0.is_empty() && rest > 0.0).then(|| (Hours::default(), rest));
        let later = self.scaled(rest).map(|(hours, span)| (hours.clone(), span.secs_f64())).chain(always);
        let mut stretches = vec![(hours.clone(), seconds.max(INSTANT.secs_f64()))];
        for (hours, seconds) in later {
            let is_full = stretches.len() == MAX_STRETCHES;
            match stretches.last_mut() {
                Some((last, sum)) if is_full || *last == hours => *sum += seconds,
                _ => stretches.push((hours, seconds)),
            }
        }
        Self(stretches)
    }

    /// When so much work has to start to be over by `end`.
    pub fn latest_start(&self, length: Span, end: Time, of_ticket: &Calendar) -> Time {
        if self.0.is_empty() {
            return end - length;
        }
        self.scaled(length.secs_f64()).rev().fold(end, |end, (hours, span)| {
            if hours.follows_ticket { of_ticket } else { &hours.calendar }.before(end, span)
        })
    }

    /// When so many seconds of work are over.
    fn end(&self, seconds: f64, start: Time) -> Time {
        if self.0.is_empty() {
            return start + Span::from_secs_f64(seconds);
        }
        self.scaled(seconds).fold(start, |start, (hours, span)| hours.calendar.after(start, span.max(INSTANT)))
    }

    /// The most seconds of work that are over by `end`. Negative if none are.
    fn seconds_within(&self, start: Time, end: Time) -> f64 {
        const HALVINGS: usize = 20;
        let all = (end - start).secs_f64();
        match &self.0[..] {
            [] => all,
            _ if self.end(0.0, start) > end => -1.0,
            [(only, _)] => only.calendar.between(start, end).secs_f64(),
            _ => {
                let halve = |(fits, too_much): (f64, f64), _| match f64::midpoint(fits, too_much) {
                    middle if self.end(middle, start) <= end => (middle, too_much),
                    middle => (fits, middle),
                };
                (0..HALVINGS).fold((0.0, all), halve).0
            }
        }
    }

    fn scaled(&self, seconds: f64) -> impl DoubleEndedIterator<Item = (&Hours, Span)> {
        let factor = seconds / self.0.iter().map(|(_, seconds)| seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        self.0.iter().map(move |(hours, seconds)| (hours, Span::from_secs_f64(seconds * factor)))
    }

    /// The one in which most of its work waits for open hours.
    fn main_calendar(&self) -> Option<&Calendar> {
        let closing = self.0.iter().filter(|(hours, _)| hours.calendar != *Calendar::ALWAYS_OPEN);
        closing.max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(hours, _)| &hours.calendar)
    }
}

/// All that a ticket still waits for, side by side. Times that pass in the same hours are joined into one.
#[derive(Default)]
pub struct Ways(Vec<(Route, Estimate)>);

impl Ways {
    /// It has `shared` of its variance in common with the others.
    pub fn add(&mut self, route: Route, time: Estimate, shared: f64) {
        let route = if route.main_calendar().is_some() { route } else { Route::default() };
        let Some(way) = self.0.iter_mut().find(|(known, _)| known.main_calendar() == route.main_calendar()) else {
            return self.0.push((route, time));
        };
        if time.full > way.1.full {
            way.0 = route;
        }
        way.1 = way.1.later(time, shared);
    }

    pub fn end(&self, now: Time) -> Time {
        self.0.iter().map(|(route, time)| route.end(time.full.max(time.least), now)).fold(now, Time::max)
    }

    /// The probability that all are over by `deadline`.
    pub fn chance(&self, now: Time, deadline: Time) -> f64 {
        let chances = self.0.iter().map(|(route, time)| time.chance_within(route.seconds_within(now, deadline)));
        chances.fold(u8::from(now <= deadline).into(), f64::min)
    }
}
