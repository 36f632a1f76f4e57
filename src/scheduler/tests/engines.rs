use super::*;
use crate::ticket::Choice;

/// Runs tickets one at a time, and returns how many went to the engine named `fast`.
fn on_fast(bench: &mut Bench, version: &Arc<Version>, tickets: usize, takes: impl Fn(&str) -> (i64, Ending)) -> usize {
    let mut count = 0;
    for _ in 0..tickets {
        bench.arrive(version, minutes(5));
        let engine = bench.dispatch().remove(0).engine;
        let (millis, ending) = takes(&engine);
        bench.pass(ms(millis));
        bench.end(ending);
        count += usize::from(&*engine == "fast");
    }
    count
}

fn usual(engine: &str) -> (i64, Ending) {
    (if engine == "fast" { 10 } else { 100 }, Ending::Succeeded)
}

/// Three engines whose speeds have been learned.
fn learned(tasks: &str) -> (Bench, Arc<Version>) {
    let (mut bench, version) = (Bench::new(&[("b", 4), ("fast", 4), ("z", 4)]), version(1, "w", tasks));
    on_fast(&mut bench, &version, 50, usual);
    (bench, version)
}

#[test]
fn the_fastest_engine_is_found_and_so_is_a_change() {
    let (mut bench, plain) = learned("[{id: t}]");
    assert!(on_fast(&mut bench, &plain, 100, usual) >= 97);
    let slowed = |engine: &str| (if engine == "fast" { 1_000 } else { 100 }, Ending::Succeeded);
    assert!(on_fast(&mut bench, &plain, 100, slowed) <= 10);
    on_fast(&mut bench, &plain, 1_200, usual);
    assert!(on_fast(&mut bench, &plain, 100, usual) >= 97);
}

#[test]
fn a_new_engine_is_tried() {
    let (mut bench, plain) = learned("[{id: t}]");
    bench.scheduler.set_engines(specs(&[("fast", 4), ("new", 1)]), bench.now);
    bench.arrive(&plain, minutes(5));
    assert!(matches!(&bench.dispatch()[..], [Assignment { engine, choice: Choice::Trial, .. }] if &**engine == "new"));
}

#[test]
fn failing_fast_is_not_being_fast() {
    let (mut bench, plain) = (Bench::new(&[("fast", 4), ("sound", 4)]), version(1, "w", "[{id: t}]"));
    let broken = |engine: &str| if engine == "fast" { (1, Ending::Failed) } else { (100, Ending::Succeeded) };
    assert!(on_fast(&mut bench, &plain, 200, broken) <= 10);
}

#[test]
fn a_task_with_slack_leaves_the_fastest_engine_to_a_critical_one() {
    let (mut bench, version) = learned("[{id: aside}, {id: main, duration: 10s}]");
    bench.arrive(&version, minutes(5));
    assert!(
        matches!(&bench.serve(ms(100))[..], [Assignment { engine, choice: Choice::Slack, .. }] if &**engine != "fast")
    );
}

#[test]
fn an_engine_that_reports_more_load_than_it_was_sent_is_passed_over() {
    let (mut bench, plain) = learned("[{id: t}]");
    bench.pass(ms(500));
    bench.scheduler.heartbeat("fast", 3, bench.now);
    bench.arrive_as(&plain, minutes(5), |queued| queued.runs = 20);
    let assignments = bench.dispatch();
    assert_eq!((assignments[0].choice, assignments.len()), (Choice::LeastLoaded, 9));
    assert_ne!(&*assignments[0].engine, "fast");
    // Nobody corrects the report, so in the end it lapses.
    bench.now = bench.scheduler.next_wake().unwrap();
    assert_eq!(bench.dispatch().len(), 3);
}

#[test]
fn a_retry_goes_elsewhere_if_it_can() {
    let (mut bench, plain) = learned("[{id: t}]");
    bench.arrive_as(&plain, minutes(5), |queued| (queued.avoid, queued.runs) = (Some("fast".into()), 9));
    let chosen: Vec<_> = bench.dispatch().iter().map(|one| (&*one.engine == "fast", one.choice)).collect();
    assert_eq!(chosen, [vec![(false, Choice::Elsewhere); 8], vec![(true, Choice::OnlyFree)]].concat());
}

#[test]
fn retry_after_is_obeyed_even_by_the_next_owner() {
    let (mut bench, plain) = (Bench::new(&[("a", 4)]), version(1, "w", "[{id: t}]"));
    bench.arrive(&plain, minutes(5));
    bench.dispatch();
    bench.end(Ending::Busy { retry_after: Some(minutes(1)) });
    let mut successor = Bench::new(&[("a", 4)]);
    successor.scheduler.adopt(POOL.into(), bench.scheduler.report(POOL, bench.now), bench.now);
    for mut bench in [bench, successor] {
        bench.arrive(&plain, minutes(5));
        let until = bench.now + minutes(1);
        bench.pass(ms(5_000));
        assert_eq!((bench.dispatch(), bench.scheduler.next_wake()), (vec![], Some(until)));
        assert_eq!(bench.scheduler.waiting_for(&plain, &bench.rows[0].work, bench.now), WaitingFor::NoEngine);
    }
}

#[test]
fn an_unreachable_engine_rests_ever_longer_and_is_probed() {
    let (mut bench, plain) = (Bench::new(&[("a", 4)]), version(1, "w", "[{id: t}]"));
    bench.arrive_as(&plain, minutes(5), |queued| queued.runs = 100);
    bench.pass(tuning::GRACE);
    let mut rounds = Vec::new();
    for _ in 0..7 {
        let sent = bench.dispatch().len();
        bench.end(Ending::Unreachable);
        assert_eq!(bench.propose(), []);
        let cool_down = bench.scheduler.next_wake().unwrap() - bench.now;
        rounds.push((sent, cool_down.millis()));
        bench.pass(cool_down);
    }
    assert_eq!(rounds, [(4, 250), (1, 500), (1, 1_000), (1, 2_000), (1, 4_000), (1, 5_000), (1, 5_000)]);
    assert_eq!([(); 2].map(|()| bench.serve(ms(5)).len()), [1, 4]);
}

#[test]
fn one_ticket_cannot_make_an_engine_rest_but_three_can() {
    for ending in [Ending::Failed, Ending::Busy { retry_after: None }] {
        let (mut bench, plain) = (Bench::new(&[("a", 1)]), version(1, "w", "[{id: t}]"));
        bench.arrive_as(&plain, minutes(5), |queued| queued.runs = 20);
        (0..5).for_each(|_| _ = bench.arrive(&plain, minutes(6)));
        let mut sent = 0;
        while !bench.dispatch().is_empty() {
            bench.end(ending);
            sent += 1;
        }
        assert_eq!(sent, 22, "{ending:?}");
    }
}

#[test]
fn an_engine_keeps_its_open_attempts_when_it_changes_pool() {
    let mut bench = Bench::new(&[("a", 1)]);
    bench.arrive(&version(1, "w", "[{id: t}]"), minutes(5));
    bench.dispatch();
    bench.scheduler.adopt("far".into(), None, bench.now);
    let moved = EngineSpec { name: "a".into(), pool: "far".into(), url: "a".into(), slots: 1, draining: false };
    bench.scheduler.set_engines(vec![moved], bench.now);
    bench.arrive(&version(2, "x", "[{id: t, pool: far}]"), minutes(5));
    assert_eq!(bench.dispatch(), []);
    bench.end(Ending::Succeeded);
    assert_eq!(bench.dispatch().len(), 1);
}
