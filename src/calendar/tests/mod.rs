mod counting;
mod definitions;
mod firings;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::zone::time_of;
use super::*;
use crate::value::{Span, Time};

const MINUTE: Span = Span::from_secs(60);

fn at(text: &str) -> Time {
    text.parse().unwrap()
}

fn minutes(count: usize) -> Span {
    Span::from_secs(60 * count as i64)
}

/// Each zone that has changed its clocks since 1980, with those changes up to 2040. Of zones that agree on all, one.
fn changing_zones() -> Vec<(Zone, Vec<Time>)> {
    let (first, last) = (Timestamp::from_microsecond(at("1980-01-01T00:00:00Z").micros()), at("2040-01-01T00:00:00Z"));
    let (first, mut seen) = (first.unwrap(), BTreeSet::new());
    let zones = jiff::tz::db().available().filter_map(|name| {
        let zone: Zone = name.as_str().parse().ok()?;
        let changes = zone.0.following(first).map(|change| (time_of(change.timestamp()), change.offset()));
        let changes: Vec<_> = changes.take_while(|&(time, _)| time < last).collect();
        let times = changes.iter().map(|&(time, _)| time).collect();
        (!changes.is_empty() && seen.insert(changes)).then_some((zone, times))
    });
    let zones: Vec<_> = zones.collect();
    assert!(zones.len() > 200, "only {} zones", zones.len());
    zones
}

/// More are tried with `HOOKE_SEEDS`.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HOOKE_SEEDS").map_or(2, |seeds| seeds.parse().unwrap())
}
