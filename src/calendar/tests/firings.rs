//! When schedules fire.

use fastrand::Rng;

use super::*;

fn cron(text: &str, zone: &str) -> Recurrence {
    Recurrence::Cron(text.parse().unwrap(), zone.parse().unwrap())
}

#[test]
fn the_fields_mean_what_they_do_in_vixie_cron() {
    let cases = [
        ("*/20 9-10 * * *", ["01-01T09:00", "01-01T09:20", "01-01T09:40", "01-01T10:00"]),
        ("0 0 * * Fri-SUN", ["01-02T00:00", "01-03T00:00", "01-08T00:00", "01-09T00:00"]),
        ("0 0 * * 7", ["01-03T00:00", "01-10T00:00", "01-17T00:00", "01-24T00:00"]),
        ("0 6 31 * *", ["01-31T06:00", "03-31T06:00", "05-31T06:00", "07-31T06:00"]),
        // Either the date or the weekday, unless one of them starts with a star.
        ("0 0 5 * mon", ["01-04T00:00", "01-05T00:00", "01-11T00:00", "01-18T00:00"]),
        ("0 0 */2 * mon", ["01-11T00:00", "01-25T00:00", "02-01T00:00", "02-15T00:00"]),
    ];
    for (text, times) in cases {
        let found: Vec<_> = cron(text, "UTC").times_after(at("2027-01-01T00:00:00Z")).take(4).collect();
        assert_eq!(found, times.map(|time| at(&format!("2027-{time}:00Z"))), "{text}");
    }
    let leap_sunday = cron("0 0 29 2 */7", "Europe/Paris");
    assert_eq!(leap_sunday.next_after(at("2089-01-01T00:00:00Z")), Some(at("2128-02-28T23:00:00Z")));
    assert_eq!(leap_sunday.next_after(at("9999-01-01T00:00:00Z")), None);
}

#[test]
fn firings_agree_with_a_walk_through_the_minutes_in_every_zone_that_changes_its_clocks() {
    const WALKED: usize = 30 * 60;
    let zones = changing_zones();
    for (seed, (zone, changes)) in seeds().flat_map(|seed| zones.iter().map(move |zone| (seed, zone))) {
        let mut rng = Rng::with_seed(seed + changes.len() as u64);
        let change = changes[rng.usize(..changes.len())];
        let start = change - Span::from_micros(change.micros() % MINUTE.micros()) - minutes(WALKED / 2);
        let (step, hour) = ([15, 20, 45][rng.usize(..3)], zone.local(change - MINUTE).hour() + rng.i8(0..2));
        for hour in [Some(hour % 24), None] {
            let matches = |local: jiff::civil::DateTime| {
                local.minute() % step == 0 && hour.is_none_or(|hour| hour == local.hour())
            };
            // A set hour fires when the clock first gets to its time or past it.
            let mut latest = zone.local(start);
            let expected = (1..WALKED).map(|minute| start + minutes(minute)).filter(|&time| {
                let local = zone.local(time);
                let newly_passed = latest.series(jiff::Span::new().minutes(1)).skip(1);
                let fires = newly_passed.take_while(|&passed| passed <= local).any(matches);
                latest = latest.max(local);
                if hour.is_some() { fires } else { matches(local) }
            });
            let text = format!("*/{step} {} * * *", hour.map_or("*".into(), |hour| hour.to_string()));
            let recurrence = Recurrence::Cron(text.parse().unwrap(), zone.clone());
            let found: Vec<_> =
                recurrence.times_after(start).take_while(|&time| time < start + minutes(WALKED)).collect();
            assert_eq!(found, expected.collect::<Vec<_>>(), "seed {seed}: {text} in {zone} around {change}");
            for &time in &found {
                assert_eq!(recurrence.next_after(time - Span::from_micros(1)), Some(time), "{text} in {zone}");
            }
        }
    }
}

#[test]
fn after_an_outage_it_goes_on_as_catch_up_says() {
    let (next, end) = (at("2027-01-01T10:00:00Z"), at("2031-06-01T12:34:56Z"));
    for recurrence in [Recurrence::Every(MINUTE), cron("* * * * *", "Europe/Paris")] {
        assert_eq!(recurrence.resume(next, end, CatchUp::All), Some(next));
        assert_eq!(recurrence.resume(next, end, CatchUp::Latest), Some(at("2031-06-01T12:34:00Z")));
        assert_eq!(recurrence.resume(next, end, CatchUp::None), Some(at("2031-06-01T12:35:00Z")));
        assert_eq!(recurrence.resume(next, next + Span::from_secs(59), CatchUp::Latest), Some(next));
        assert_eq!(recurrence.resume(next, next - MINUTE, CatchUp::None), Some(next));
    }
}
