//! Open time and the ticket's clock, held to a count of minutes.

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::calendar::clock::KEPT_STOPS;

const COUNTED_MINUTES: usize = 5 * 24 * 60;

fn calendar(definition: serde_json::Value) -> Calendar {
    Calendar::new(serde_json::from_value(definition).unwrap(), 1)
}

fn office() -> Calendar {
    let day = ["09:00-17:00"];
    calendar(json!({"zone": "Europe/Paris", "hours": {"mon": day, "tue": day, "wed": day, "thu": day, "fri": day}}))
}

/// Its spans overlap, pass midnight and end in the small hours, where clocks change. Its holidays are near `start`.
fn random_definition(zone: &Zone, start: Time, rng: &mut Rng) -> CalendarDefinition {
    let shift = |rng: &mut Rng| loop {
        let mut time = || {
            let minute = if rng.bool() { rng.u16(..16) * 15 } else { rng.u16(..=48) * 30 };
            format!("{:02}:{:02}", minute / 60, minute % 60)
        };
        if let Ok(shift) = format!("{}-{}", time(), time()).parse::<Shift>() {
            return shift;
        }
    };
    let mut shifts = |day| (0..rng.usize(usize::from(day == Day::Sun)..3)).map(|_| shift(rng)).collect();
    let hours = Day::ALL.map(|day| (day, shifts(day))).into();
    let days = (0..rng.usize(..3)).map(|_| zone.local(start + minutes(rng.usize(..COUNTED_MINUTES))).date());
    let holidays = days.filter_map(|day| day.to_string().parse().ok()).collect();
    CalendarDefinition { zone: zone.clone(), hours, holidays }
}

/// Looks at the clock on the wall, and at nothing else.
fn is_open(definition: &CalendarDefinition, time: Time) -> bool {
    let local = definition.zone.local(time);
    let minute = local.hour() as u16 * 60 + local.minute() as u16;
    [(local.date(), minute), (local.date().yesterday().unwrap(), minute + 24 * 60)].into_iter().any(|(day, minute)| {
        let shifts = &definition.hours[&Day::ALL[day.weekday().to_monday_zero_offset() as usize]];
        !definition.holidays.contains(&Holiday(day)) && shifts.iter().any(|shift| shift.minutes().contains(&minute))
    })
}

/// How many of the minutes before each one count.
fn totals(counts: impl Iterator<Item = bool>) -> Vec<usize> {
    let sums = counts.scan(0, |sum, counts| Some(*sum + usize::from(counts)).inspect(|next| *sum = *next));
    [0].into_iter().chain(sums).collect()
}

fn hold_to_a_count(zone: &Zone, start: Time, rng: &mut Rng, case: &str) {
    let definition = random_definition(zone, start, rng);
    let case = format!("{case}, from {start}: {}", json!(definition));
    let time = |minute: usize| start + minutes(minute);
    let open: Vec<_> = (0..COUNTED_MINUTES).map(|minute| is_open(&definition, time(minute))).collect();
    let (calendar, total) = (Calendar::new(definition, 1), totals(open.iter().copied()));
    let first_with = |totals: &[usize], sum| totals.partition_point(|&total| total < sum);
    for _ in 0..40 {
        let from = rng.usize(..COUNTED_MINUTES);
        let to = rng.usize(from..COUNTED_MINUTES);
        let between = minutes(total[to] - total[from]);
        assert_eq!(calendar.between(time(from), time(to)), between, "{case}");
        assert_eq!(calendar.after(time(from), between), time(first_with(&total, total[to]).max(from)), "{case}");
        assert_eq!(calendar.is_open(time(from)), open[from], "{case}");
        if total[from] > 0 {
            assert_eq!(calendar.before(time(to), between), time(first_with(&total, total[from])), "{case}");
        }
    }

    let mut switches: Vec<_> = (0..2 * rng.usize(..5)).map(|_| rng.usize(..COUNTED_MINUTES)).collect();
    switches.sort_unstable();
    let opened = rng.usize(..COUNTED_MINUTES / 3);
    let mut clock = TicketClock::new(time(opened));
    for stop in switches.chunks(2) {
        clock.stop(time(stop[0]));
        // Asked while it stands, it tells what it will tell once it runs again.
        let promised = clock.reaches(&calendar, minutes(600), time(stop[1]));
        assert_eq!(clock.used(&calendar, time(stop[1])), clock.used(&calendar, time(stop[0])), "{case}");
        clock.restart(&calendar, time(stop[1]));
        assert_eq!(clock.reaches(&calendar, minutes(600), time(stop[1])), promised, "{case}");
    }
    let runs = |minute| minute >= opened && switches.partition_point(|&switch| switch <= minute) % 2 == 0;
    let used = totals((0..COUNTED_MINUTES).map(|minute| open[minute] && runs(minute)));
    for now in (0..20).map(|_| rng.usize(..COUNTED_MINUTES)) {
        assert_eq!(clock.used(&calendar, time(now)), minutes(used[now]), "{case}, stops {switches:?}");
        if used[now] > 0 {
            let due = clock.reaches(&calendar, minutes(used[now]), time(now));
            assert_eq!(due, time(first_with(&used, used[now])), "{case}, stops {switches:?}");
        }
    }
}

#[test]
fn the_arithmetic_agrees_with_a_count_of_minutes_in_every_zone_that_changes_its_clocks() {
    let zones = changing_zones();
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        for (zone, changes) in &zones {
            let change = changes[rng.usize(..changes.len())];
            let start = change - Span::from_micros(change.micros() % MINUTE.micros()) - minutes(rng.usize(..4_000));
            hold_to_a_count(zone, start, &mut rng, &format!("seed {seed}"));
        }
    }
}

#[test]
fn so_it_does_where_a_midnight_or_a_day_is_missing_and_in_far_centuries() {
    let cases = [
        ("America/Santiago", "2027-09-03"),
        ("America/Havana", "2027-11-05"),
        ("Pacific/Apia", "2011-12-28"),
        ("Australia/Lord_Howe", "2027-10-01"),
        ("Europe/Paris", "2201-01-27"),
        ("Europe/Paris", "2601-01-27"),
        ("Europe/Paris", "2827-03-26"),
        ("America/New_York", "9627-11-05"),
    ];
    for (zone, day) in cases {
        for seed in 0..10 {
            let start = at(&format!("{day}T00:00:00Z"));
            hold_to_a_count(&zone.parse().unwrap(), start, &mut Rng::with_seed(seed), &format!("seed {seed}"));
        }
    }
}

#[test]
fn far_deadlines_are_exact_and_none_overflows() {
    let (office, monday) = (office(), at("2027-01-11T08:00:00Z"));
    let weeks = |count: i64| Span::from_secs(count * 40 * 3600);
    // 20,871 weeks are 400 years.
    assert_eq!(office.after(monday, weeks(3 * 20_871)), at("3227-01-08T16:00:00Z"));
    assert_eq!(office.between(monday, at("3227-01-11T08:00:00Z")), weeks(3 * 20_871));
    let rare = calendar(json!({"zone": "Asia/Tokyo", "hours": {"sun": ["00:00-00:01"]}, "holidays": ["1970-01-01"]}));
    for calendar in [&rare, &office, Calendar::ALWAYS_OPEN] {
        for time in [Time::MIN, Time::default(), monday, Time::MAX] {
            for span in [i64::MIN, 0, i64::MAX].map(Span::from_micros) {
                assert!(calendar.before(time, span) <= time && time <= calendar.after(time, span));
            }
        }
    }
}

#[test]
fn a_stop_is_worth_what_the_present_calendar_makes_of_it() {
    let (office, mut clock) = (office(), TicketClock::new(at("2027-01-08T14:00:00Z")));
    clock.stop(at("2027-01-08T15:00:00Z"));
    clock.restart(&office, at("2027-01-11T07:00:00Z"));
    let now = at("2027-01-11T09:00:00Z");
    assert_eq!(clock.used(&office, now), minutes(120));
    assert_eq!(clock.used(Calendar::ALWAYS_OPEN, now), minutes(180));
}

#[test]
fn a_clock_keeps_its_reading_and_its_size_over_many_stops() {
    let (office, start) = (office(), at("2027-01-11T08:00:00Z"));
    let mut clock = TicketClock::new(start);
    for round in 0..3 * KEPT_STOPS {
        clock.stop(start + minutes(2 * round + 1));
        clock.restart(&office, start + minutes(2 * round + 2));
    }
    let now = start + minutes(6 * KEPT_STOPS);
    assert_eq!(clock.used(&office, now), minutes(3 * KEPT_STOPS));
    assert_eq!(clock.reaches(&office, minutes(3 * KEPT_STOPS + 5), now), now + minutes(5));
    assert_eq!(json!(clock)["stops"].as_array().unwrap().len(), KEPT_STOPS);
}
