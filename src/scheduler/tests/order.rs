use std::cmp::Reverse;

use super::*;

#[test]
fn order_is_exact_and_slots_hold_whatever_comes_and_goes() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bench = Bench::new(&[("a", 1), ("b", 2)]);
        let versions = [1, 2, 3].map(|id| version(id, if id == 2 { "other" } else { "one" }, "[{id: t}]"));
        let start = bench.now;
        for _ in 0..300 {
            bench.pass(ms(1));
            match rng.u8(..10) {
                0..5 => {
                    let allowed = start + minutes(rng.i64(30..36)) - bench.now;
                    bench.arrive_as(&versions[rng.usize(..3)], allowed, |queued| queued.runs = rng.u32(1..3));
                }
                5 | 6 if !bench.rows.is_empty() => {
                    // A change whose commit may fail.
                    let row = bench.remove(rng.usize(..bench.rows.len()), None);
                    rng.bool().then(|| bench.add(row));
                }
                7 => bench.end(Ending::Succeeded),
                _ => {
                    let runs = |row: &Row| {
                        let rank = |queued: &Queued| (queued.due, Reverse(row.version.id), row.ticket);
                        row.queued().map_or(Vec::new(), |queued| vec![rank(queued); queued.runs as usize])
                    };
                    let mut expected: Vec<_> = bench.rows.iter().flat_map(runs).collect();
                    expected.sort();
                    expected.truncate(3 - bench.rows.iter().filter_map(Row::open).count());
                    let served: Vec<_> = bench.dispatch().iter().map(|assignment| assignment.ticket).collect();
                    assert_eq!(served, expected.iter().map(|rank| rank.2).collect::<Vec<_>>(), "seed {seed}");
                }
            }
            let on = |engine| bench.scheduler.open_attempts().filter(|(_, open)| &*open.engine == engine).count();
            assert!(on("a") <= 1 && on("b") <= 2, "seed {seed}");
            assert_eq!(bench.scheduler.backlog(POOL), bench.rows.iter().filter_map(Row::queued).count(), "seed {seed}");
        }
    }
}

#[test]
fn proposing_and_repeating_change_nothing() {
    let (mut bench, plain) = (Bench::new(&[("a", 2)]), version(1, "w", "[{id: t}]"));
    let tickets = [3, 1, 2].map(|allowed| bench.arrive(&plain, minutes(allowed)));
    for _ in 0..2 {
        let again = bench.rows.remove(0);
        bench.add(again);
        let proposed: Vec<_> = bench.propose().iter().map(|assignment| assignment.ticket).collect();
        assert_eq!((proposed, bench.scheduler.backlog(POOL)), (vec![tickets[1], tickets[2]], 3));
    }
}

#[test]
fn a_pool_stops_at_a_ticket_that_is_not_loaded() {
    let (mut bench, plain) = (Bench::new(&[("a", 4)]), version(1, "w", "[{id: t}]"));
    let tickets: Vec<_> = (0..40).map(|_| bench.arrive(&plain, minutes(5))).collect();
    let assigned = bench.scheduler.assign(bench.now, 100, &|ticket| ticket == tickets[0] || ticket == tickets[2]);
    assert_eq!(assigned.assignments.iter().map(|one| one.ticket).collect::<Vec<_>>(), [tickets[0]]);
    assert_eq!(assigned.wanted, [&tickets[1..2], &tickets[3..33]].concat());
    assert_eq!(bench.drain(ms(1)), tickets);
}

#[test]
fn pools_share_a_limited_round() {
    let mut bench = Bench::new(&[("p-1", 100), ("q-1", 2), ("r-1", 100)]);
    for (id, pool) in (1..).zip(["p", "q", "r"]) {
        bench.scheduler.adopt(pool.into(), None, bench.now);
        bench.arrive_as(&version(id, pool, &format!("[{{id: t, pool: {pool}}}]")), minutes(5), |one| one.runs = 100);
    }
    let assignments = bench.scheduler.assign(bench.now, 12, &|_| true).assignments;
    let on = |engine| assignments.iter().filter(|assignment| &*assignment.engine == engine).count();
    assert_eq!(["p-1", "q-1", "r-1"].map(on), [5, 2, 5]);
    assert_eq!(bench.scheduler.next_wake(), Some(bench.now));
}

#[test]
fn a_ticket_takes_consecutive_turns_longest_path_first() {
    let tasks = "[{id: x, duration: 1s}, {id: y, duration: 1s}, {id: long, duration: 9s}, \
                 {id: last, after: [x, y], duration: 2s}]";
    let (wide, plain) = (version(1, "wide", tasks), version(2, "plain", "[{id: t}]"));
    let first_two = |slots, has_rival: bool| {
        let mut bench = Bench::new(&[("a", slots)]);
        let ticket = bench.arrive(&wide, minutes(5));
        (1..3).for_each(|task| bench.ready(&wide, ticket, task, bench.now + minutes(5), |_| ()));
        has_rival.then(|| bench.arrive(&plain, minutes(5) - ms(1_000)));
        bench.dispatch().iter().map(|assignment| assignment.step.task.0).collect::<Vec<_>>()
    };
    assert_eq!(first_two(2, false), [2, 0]);
    assert_eq!(first_two(2, true), [0, 1], "another ticket is due in between");
    assert_eq!(first_two(1, false), [0]);
}

#[test]
fn interval_min_holds_over_versions_and_wakes_the_scheduler() {
    let mut bench = Bench::new(&[("a", 8)]);
    let versions = [1, 2].map(|id| version(id, "w", "[{id: t, interval: {min: 200ms}}]"));
    (0..6).for_each(|index| _ = bench.arrive(&versions[index % 2], ms(300)));
    let (start, mut times) = (bench.now, Vec::new());
    while let Some(wake) = bench.scheduler.next_wake() {
        bench.now = wake;
        times.extend(bench.dispatch().iter().map(|_| (wake - start).millis()));
        let why = bench.scheduler.waiting_for(&bench.rows[0].version, &bench.rows[0].work, wake);
        assert_eq!(why, WaitingFor::Interval);
    }
    assert_eq!(times, [0, 200, 400, 600, 800, 1_000]);
}

#[test]
fn interval_max_gets_a_slot_past_more_urgent_work() {
    let mut bench = Bench::new(&[("a", 1)]);
    let (busy, guarded) = (version(1, "busy", "[{id: t}]"), version(2, "w", "[{id: t, interval: {max: 500ms}}]"));
    bench.arrive_as(&busy, minutes(10), |queued| queued.runs = 14);
    let patient = bench.arrive_as(&guarded, minutes(600), |queued| queued.runs = 3);
    let served = bench.drain(ms(100));
    assert_eq!((0..served.len()).filter(|&turn| served[turn] == patient).collect::<Vec<_>>(), [5, 10, 15]);
}

/// The turn of a ticket that is overdue, among `others` that are due in two seconds and take 100 ms each.
fn turn_of_the_overdue(when_late: WhenLate, others: usize) -> usize {
    let (mut bench, plain) = (Bench::new(&[("a", 1)]), version(1, "w", "[{id: t, duration: 100ms}]"));
    let overdue = bench.arrive_as(&plain, ms(-1), |queued| queued.when_late = when_late);
    (0..others).for_each(|_| _ = bench.arrive(&plain, ms(2_000)));
    bench.drain(ms(100)).iter().position(|&ticket| ticket == overdue).unwrap()
}

#[test]
fn a_late_ticket_steps_back_only_if_it_yields_and_would_do_harm() {
    assert_eq!(turn_of_the_overdue(WhenLate::Yield, 3), 0);
    assert_ne!(turn_of_the_overdue(WhenLate::Yield, 19), 0);
    assert_eq!(turn_of_the_overdue(WhenLate::KeepPlace, 19), 0);
}

#[test]
fn late_tickets_keep_their_order_and_get_a_small_share_of_a_full_pool() {
    let (mut bench, plain) = (Bench::new(&[("a", 1)]), version(1, "w", "[{id: t, duration: 10ms}]"));
    let late: Vec<_> = (0..30).map(|index| bench.arrive(&plain, ms(index - 100))).collect();
    let mut served = Vec::new();
    for _ in 0..2_100 {
        (0..2).for_each(|_| _ = bench.arrive(&plain, ms(200)));
        served.extend(bench.serve(ms(10)).iter().map(|one| one.ticket).filter(|ticket| late.contains(ticket)));
    }
    // One in 400, and those that went first before the pool had filled.
    assert!((5..=10).contains(&served.len()), "{} of 2,100", served.len());
    assert_eq!(served, late[..served.len()]);
}

#[test]
fn value_matters_only_when_something_has_to_be_late() {
    let first_served = |allowed: i64| {
        let (mut bench, plain) = (Bench::new(&[("a", 1)]), version(1, "w", "[{id: t}]"));
        bench.arrive(&plain, minutes(1));
        bench.serve(ms(100));
        let urgent = bench.arrive(&plain, ms(allowed));
        bench.arrive_as(&plain, ms(allowed + 10), |queued| queued.value = 20.0.try_into().unwrap());
        bench.drain(ms(100))[0] == urgent
    };
    assert!(first_served(1_000));
    assert!(!first_served(150));
}
