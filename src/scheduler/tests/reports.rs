use super::*;

const CHAIN: &str = "[{id: first, duration: 1s, interval: {min: 10s}}, {id: second, after: [first], duration: 5s}]";

/// A report as it comes back from the store.
fn stored(bench: &mut Bench) -> PoolReport {
    serde_json::from_str(&serde_json::to_string(&bench.scheduler.report(POOL, bench.now)).unwrap()).unwrap()
}

#[test]
fn measurements_replace_declarations_and_outlive_their_owner() {
    let (mut bench, chain) = (Bench::new(&[("a", 4)]), version(1, "w", CHAIN));
    assert_eq!(bench.scheduler.time_after(&chain, TaskIndex(0), bench.now), ms(5_000));
    let ticket = bench.arrive(&chain, minutes(5));
    bench.ready(&chain, ticket, 1, bench.now + minutes(5), |_| ());
    let dispatched_at = bench.now;
    bench.serve(ms(70));
    assert_eq!(bench.scheduler.time_after(&chain, TaskIndex(0), bench.now), ms(70));

    let (mut successor, mut other) = (Bench::new(&[("a", 4)]), Scheduler::default());
    successor.scheduler.adopt(POOL.into(), Some(stored(&mut bench)), bench.now);
    other.hear(stored(&mut bench));
    for scheduler in [&mut successor.scheduler, &mut other] {
        assert_eq!(scheduler.time_after(&chain, TaskIndex(0), bench.now), ms(70));
    }
    successor.arrive(&chain, minutes(5));
    assert_eq!(successor.scheduler.next_wake(), Some(dispatched_at + ms(10_000)));
}

#[test]
fn an_idle_pool_is_silent_and_forgets_its_queues() {
    let (mut bench, plain) = (Bench::new(&[("a", 4)]), version(1, "w", "[{id: t}]"));
    (0..50).for_each(|_| _ = bench.arrive(&plain, ms(500)));
    bench.drain(ms(20));
    let report = bench.scheduler.report(POOL, bench.now);
    bench.pass(minutes(1));
    assert_eq!((bench.scheduler.report(POOL, bench.now), bench.scheduler.next_wake()), (report, None));
    assert!(bench.scheduler.owned[POOL].queue.steps.is_empty());
}

#[test]
fn another_replica_shows_and_forecasts_from_the_report() {
    let (mut bench, plain) = (Bench::new(&[("a", 2)]), version(1, "w", "[{id: t, duration: 1s}]"));
    let tickets: Vec<_> = (0..200).map(|index| bench.arrive(&plain, minutes(10) + ms(index))).collect();
    bench.dispatch();
    bench.pass(ms(1_100));
    let mut other = Scheduler::default();
    other.set_engines(specs(&[("a", 2)]), bench.now);
    assert_eq!((other.pool(POOL, bench.now).slots, other.pool("unknown", bench.now).slots), (2, 0));
    other.hear(stored(&mut bench));

    let view = other.pool(POOL, bench.now);
    assert_eq!(view, bench.scheduler.pool(POOL, bench.now));
    assert_eq!((view.running, view.ready), (2, 198));
    assert_eq!(view.queue.iter().map(|entry| entry.ticket).collect::<Vec<_>>(), tickets[2..22]);
    let last = bench.rows.iter().find(|row| row.ticket == tickets[199]).unwrap();
    let foreseen = (forecast(&mut other, last, bench.now).finish_at - bench.now).secs_f64();
    assert!((95.0..105.0).contains(&foreseen), "{foreseen}");
}

#[test]
fn restored_rows_are_served_in_order_around_their_open_attempts() {
    let (mut bench, plain) = (Bench::new(&[("a", 2)]), version(1, "w", "[{id: t}]"));
    let tickets = [9, 5, 8, 6, 7].map(|allowed| bench.arrive(&plain, minutes(allowed)));
    bench.dispatch();
    bench.scheduler.release(POOL);
    assert_eq!(
        (bench.scheduler.owns(POOL), bench.scheduler.backlog(POOL), bench.scheduler.next_wake()),
        (false, 0, None)
    );
    bench.scheduler.adopt(POOL.into(), None, bench.now);
    bench.rows.iter().for_each(|row| bench.scheduler.restore(&row.version, row.ticket, &row.work, bench.now));
    assert_eq!(bench.serve(ms(1)), []);
    assert_eq!(bench.drain(ms(1)), [tickets[4], tickets[2], tickets[0]]);
}

#[test]
fn a_report_stays_small_however_many_tasks_there_are() {
    let tasks: Vec<_> = (0..2_000).map(|index| format!("{{id: t{index}}}")).collect();
    let (mut bench, wide) = (Bench::new(&[("a", 8)]), version(1, "w", &format!("[{}]", tasks.join(","))));
    let ticket = bench.arrive(&wide, minutes(5));
    (1..2_000).for_each(|task| bench.ready(&wide, ticket, task, bench.now + minutes(5), |_| ()));
    let report = stored(&mut bench);
    assert_eq!((report.view().ready, report.view().springs.len(), report.view().queue.len()), (2_000, 512, 20));
}
