use super::*;

const ELASTIC: &str = "[{id: t, duration: {min: 10ms, max: 40ms}}]";

/// Offers Poisson arrivals at this load of 8 slots, to an engine that `takes` a time for each budget.
/// Returns the budgets that went out.
fn offer(bench: &mut Bench, version: &Arc<Version>, load: f64, millis: i64, takes: impl Fn(i64) -> i64) -> Vec<i64> {
    let (mut rng, mut budgets) = (fastrand::Rng::with_seed(7), Vec::new());
    for _ in 0..millis {
        bench.pass(ms(1));
        let is_done =
            |row: &Row, now| row.open().is_some_and(|o| o.started_at + ms(takes(o.budget_ms.unwrap())) <= now);
        while let Some(index) = bench.rows.iter().position(|row| is_done(row, bench.now)) {
            bench.remove(index, Some(Ending::Succeeded));
        }
        (0..4).filter(|_| rng.f64() < load / 20.0).for_each(|_| _ = bench.arrive(version, ms(1_000)));
        budgets.extend(bench.dispatch().iter().filter_map(|assignment| assignment.budget_ms));
    }
    budgets
}

#[test]
fn budgets_shrink_to_fit_hold_steady_and_relax() {
    let (mut bench, elastic) = (Bench::new(&[("a", 8)]), version(1, "w", ELASTIC));
    assert!(offer(&mut bench, &elastic, 0.5, 2_000, |budget| budget).iter().all(|&budget| budget == 40));
    offer(&mut bench, &elastic, 2.0, 4_000, |budget| budget);
    let settled = offer(&mut bench, &elastic, 2.0, 3_000, |budget| budget);
    assert!(settled.iter().all(|budget| (16..=22).contains(budget)), "{settled:?}");
    let view = bench.scheduler.pool(POOL, bench.now);
    assert!(!view.overloaded && (view.springs[0].demand - 16.0).abs() < 2.0 && view.springs[0].load == 7.6, "{view:?}");
    offer(&mut bench, &elastic, 0.5, 3_000, |budget| budget);
    assert!(offer(&mut bench, &elastic, 0.5, 1_000, |budget| budget).iter().all(|&budget| budget == 40));
}

#[test]
fn an_engine_that_ignores_budgets_fools_nothing() {
    let (mut bench, elastic) = (Bench::new(&[("a", 8)]), version(1, "w", ELASTIC));
    offer(&mut bench, &elastic, 1.5, 3_000, |_| 40);
    let view = bench.scheduler.pool(POOL, bench.now);
    assert!(view.overloaded && view.springs[0].load <= 8.0 && view.springs[0].interval_ms > Some(4.5), "{view:?}");
}

#[test]
fn a_rigid_task_and_a_distant_bulk_keep_full_budgets() {
    let rigid = version(1, "w", "[{id: t, duration: {min: 10ms, max: 40ms}, elasticity: 0}]");
    let budgets = offer(&mut Bench::new(&[("a", 8)]), &rigid, 1.5, 1_000, |budget| budget);
    assert!(budgets.iter().all(|&budget| budget == 40), "{budgets:?}");

    let (mut bench, elastic) = (Bench::new(&[("a", 8)]), version(1, "w", ELASTIC));
    (0..2_000).for_each(|_| _ = bench.arrive(&elastic, minutes(60)));
    assert!(offer(&mut bench, &elastic, 0.0, 300, |budget| budget).iter().all(|&budget| budget == 40));
}

#[test]
fn a_budget_is_no_more_than_the_time_left_and_never_below_the_minimum() {
    let (mut bench, elastic) = (Bench::new(&[("a", 8)]), version(1, "w", ELASTIC));
    [-5, 20, 9_000].into_iter().for_each(|allowed| _ = bench.arrive(&elastic, ms(allowed)));
    let mut budgets: Vec<_> = bench.dispatch().iter().filter_map(|assignment| assignment.budget_ms).collect();
    budgets.sort_unstable();
    assert_eq!(budgets, [10, 17, 40]);
}

#[test]
fn a_forecast_counts_the_queue_ahead() {
    let (mut bench, plain) = (Bench::new(&[("a", 4)]), version(1, "w", "[{id: t, duration: 1s}]"));
    let mut arrive = |allowed| {
        bench.pass(ms(1));
        bench.arrive(&plain, allowed)
    };
    let (bulk, urgent): (Vec<_>, _) = ((0..1_000).map(|_| arrive(minutes(60))).collect(), arrive(minutes(1)));
    bench.pass(ms(1_500));
    for (ticket, seconds) in [(urgent, 1.0), (bulk[400], 101.0), (bulk[999], 251.0)] {
        let Forecast { finish_at, at_risk, .. } = bench.forecast(ticket);
        let foreseen = (finish_at - bench.now).secs_f64();
        assert!(!at_risk && (foreseen / seconds - 1.0).abs() < 0.1, "{foreseen} for {seconds}");
    }
}

#[test]
fn the_chance_follows_how_often_a_branch_is_taken_and_how_long_a_signal_takes() {
    let tasks = "[{id: t, duration: 1s, emits: [{event: hard, when: 'true'}, {event: easy, otherwise: true}]}, \
                 {id: slow, awaits: [hard], signal: {name: reply}}, {id: quick, awaits: [easy], sleep: 3s}], \
                 events: [{id: hard}, {id: easy}]";
    let branching = version(1, "w", tasks);
    let forecast_after = |hard_in_ten: usize| {
        let mut bench = Bench::new(&[("a", 4)]);
        for seen in 0..200 {
            let held = if seen % 10 < hard_in_ten { vec![0] } else { Vec::new() };
            let state = TaskState { exit: Some(Exit::Success(held)), ..TaskState::default() };
            bench.scheduler.observe(&branching, TaskIndex(0), &state);
        }
        let waited =
            TaskState { ready_at: Some(bench.now), finished_at: Some(bench.now + minutes(1)), ..TaskState::default() };
        bench.scheduler.observe(&branching, TaskIndex(1), &waited);
        let ticket = bench.arrive(&branching, ms(30_000));
        bench.forecast(ticket)
    };
    let (rare, usual) = (forecast_after(1), forecast_after(9));
    assert!(!rare.at_risk && rare.chance > Some(0.85) && rare.chance < Some(0.99), "{rare:?}");
    assert!(usual.at_risk && usual.chance < Some(0.15), "{usual:?}");
    assert_eq!(usual.why, Some(Delay::Wait("slow".into())));
}

#[test]
fn work_is_paced_from_when_it_became_ready_however_old_its_ticket() {
    let (mut bench, elastic) = (Bench::new(&[("a", 8)]), version(1, "w", ELASTIC));
    let tickets: Vec<_> = (0..400).map(|_| bench.ids.issue(bench.now)).collect();
    bench.pass(minutes(600));
    tickets.into_iter().for_each(|ticket| bench.ready(&elastic, ticket, 0, bench.now + ms(1_000), |_| ()));
    assert!(bench.dispatch().iter().all(|assignment| assignment.budget_ms < Some(20)));
}

#[test]
fn a_pool_needs_the_slots_that_its_batch_takes_and_one_at_least() {
    let needed = |tasks: &str| {
        let (mut bench, plain) = (Bench::new(&[]), version(1, "w", tasks));
        (0..100).for_each(|_| _ = bench.arrive(&plain, ms(11_000)));
        bench.scheduler.pool(POOL, bench.now).slots_needed
    };
    assert_eq!((needed("[{id: t, duration: 1s}]"), needed("[{id: t}]")), (13, 1));
}

#[test]
fn no_engine_or_a_rate_limit_puts_a_ticket_at_risk() {
    let (mut bench, plain) = (Bench::new(&[]), version(1, "w", "[{id: t}]"));
    let stranded = bench.arrive(&plain, minutes(60));
    bench.pass(tuning::GRACE);
    assert!(bench.forecast(stranded).at_risk);

    let (mut bench, limited) = (Bench::new(&[("a", 4)]), version(1, "w", "[{id: t, interval: {min: 1m}}]"));
    let tickets = [(); 5].map(|()| bench.arrive(&limited, ms(150_000)));
    assert_eq!(tickets.map(|ticket| bench.forecast(ticket).at_risk), [false, false, false, true, true]);
}

#[test]
fn a_task_that_was_slow_for_a_while_is_not_given_up_for_good() {
    let mut bench = Bench::new(&[("a", 1)]);
    let [flood, quiet] = [(1, "flood"), (2, "quiet")].map(|(id, name)| version(id, name, "[{id: t}]"));
    bench.arrive(&quiet, minutes(1));
    bench.serve(ms(400));
    let mut on_time = 0;
    for turn in 0..1_200 {
        (0..2).for_each(|_| _ = bench.arrive(&flood, ms(200)));
        (turn % 10 == 0).then(|| bench.arrive(&quiet, ms(200)));
        let is_timely = |one: &&Assignment, now| one.version == quiet.id && now - one.ticket.issued_at() <= ms(200);
        on_time += bench.serve(ms(10)).iter().filter(|one| turn >= 800 && is_timely(one, bench.now)).count();
    }
    assert!(on_time >= 38, "{on_time} of the last 40");
}
