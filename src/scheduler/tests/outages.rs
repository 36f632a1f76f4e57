use std::collections::BTreeMap;

use super::*;

const BACKOFF: Span = Span::from_millis(50);
const BUSY: Ending = Ending::Busy { retry_after: None };

/// A bench on which attempts end as `answer` says, failed runs come back, and stale forecasts are made again.
struct Scene {
    bench: Bench,
    backing_off: Vec<(Time, Row)>,
    at_risk: BTreeMap<TicketId, bool>,
    done: Vec<TicketId>,
    calls: usize,
}

impl Scene {
    fn new(engines: &[(&str, u32)]) -> Self {
        Self { bench: Bench::new(engines), backing_off: vec![], at_risk: BTreeMap::new(), done: vec![], calls: 0 }
    }

    fn arrive(&mut self, version: &Arc<Version>, count: usize) -> Vec<TicketId> {
        (0..count).map(|_| self.bench.arrive(version, minutes(60))).collect()
    }

    fn run(&mut self, span: Span, answer: impl Fn(&Row) -> Ending) {
        let bench = &mut self.bench;
        let end = bench.now + span;
        while bench.now < end {
            let now = bench.now;
            self.backing_off.extract_if(.., |(until, _)| *until <= now).for_each(|(_, row)| bench.add(row));
            let queued = bench.rows.clone();
            self.calls += bench.dispatch().len();
            bench.pass(ms(10));
            while let Some(index) = bench.rows.iter().position(|row| row.open().is_some()) {
                let (ending, engine) = (answer(&bench.rows[index]), bench.rows[index].open().unwrap().engine.clone());
                bench.scheduler.note_error(&engine, &format!("{ending:?}"));
                let ticket = bench.remove(index, Some(ending)).ticket;
                let mut row = queued.iter().find(|row| row.ticket == ticket).unwrap().clone();
                row.work.state = WorkState::Queued(Queued { avoid: Some(engine), ..row.queued().unwrap().clone() });
                match ending {
                    Ending::Succeeded => self.done.push(ticket),
                    _ => self.backing_off.push((bench.now + BACKOFF, row)),
                }
            }
            for ticket in bench.scheduler.take_stale_forecasts(3) {
                let mut rows = bench.rows.iter().chain(self.backing_off.iter().map(|(_, row)| row));
                let row = rows.find(|row| row.ticket == ticket);
                let at_risk = row.is_some_and(|row| forecast(&mut bench.scheduler, row, bench.now).at_risk);
                self.at_risk.insert(ticket, at_risk);
            }
        }
    }

    fn flagged(&self) -> usize {
        self.at_risk.values().filter(|&&at_risk| at_risk).count()
    }

    fn view(&mut self) -> PoolView {
        self.bench.scheduler.pool(POOL, self.bench.now)
    }

    fn restart(&mut self, engines: &[(&str, u32)]) {
        let Bench { scheduler, now, rows, .. } = &mut self.bench;
        let report = serde_json::to_string(&scheduler.report(POOL, *now)).unwrap();
        *scheduler = Scheduler::default();
        scheduler.set_engines(specs(engines), *now);
        scheduler.adopt(POOL.into(), serde_json::from_str(&report).unwrap(), *now);
        rows.iter().for_each(|row| scheduler.restore(&row.version, row.ticket, &row.work, *now));
    }
}

fn plain(id: i32) -> Arc<Version> {
    version(id, &format!("w{id}"), "[{id: t}]")
}

#[test]
fn tasks_that_always_fail_hold_up_no_other() {
    for (ending, broken) in [(Ending::Failed, 1), (Ending::Failed, 4), (BUSY, 1)] {
        let mut scene = Scene::new(&[("a", 16)]);
        let answer = |row: &Row| if row.version.id.0 <= broken { ending } else { Ending::Succeeded };
        (1..=broken).for_each(|id| _ = scene.arrive(&plain(id), 10));
        scene.run(ms(20_000), answer);
        for _ in 0..5 {
            let healthy = scene.arrive(&plain(9), 1)[0];
            scene.run(ms(50), answer);
            assert!(scene.done.contains(&healthy), "{ending:?} in {broken} tasks");
            scene.run(ms(6_000), answer);
            assert!(!scene.view().down && !scene.view().engines[0].resting);
        }
    }
}

#[test]
fn tickets_that_always_fail_do_not_keep_an_engine_from_the_others() {
    let mut scene = Scene::new(&[("a", 16)]);
    let broken = scene.arrive(&plain(1), 10);
    let answer = |row: &Row| if broken.contains(&row.ticket) { Ending::Failed } else { Ending::Succeeded };
    scene.run(ms(20_000), answer);
    scene.arrive(&plain(1), 5);
    scene.run(ms(5_100), answer);
    assert_eq!((scene.done.len(), scene.view().down), (5, false));
}

#[test]
fn a_broken_engine_is_spared_and_named_and_its_tickets_are_at_risk_until_it_works() {
    for (ending, tasks) in [Ending::Failed, Ending::Unreachable, BUSY].into_iter().flat_map(|e| [(e, 1), (e, 20)]) {
        let mut scene = Scene::new(&[("a", 4)]);
        let began = scene.bench.now;
        (0..40).for_each(|index| _ = scene.arrive(&plain(index % tasks), 1));
        scene.run(ms(5_500), |_| ending);
        let trouble = Trouble { error: format!("{ending:?}").into(), since: crate::value::Rfc3339(began) };
        assert_eq!((scene.view().down, scene.view().engines[0].trouble.clone()), (true, Some(trouble)));
        assert_eq!(scene.flagged(), 40, "{ending:?} in {tasks} tasks");

        scene.arrive(&plain(0), 2);
        scene.run(ms(30_000), |_| ending);
        assert_eq!(scene.flagged(), 42);
        assert!(scene.calls < 25, "{} calls for {ending:?} in {tasks} tasks", scene.calls);

        scene.run(ms(6_500), |_| Ending::Succeeded);
        assert_eq!((scene.done.len(), scene.flagged(), scene.view().down), (42, 0, false));
        assert!(!scene.bench.scheduler.has_stale_forecasts());
    }
}

#[test]
fn one_ticket_is_enough_to_notice_an_outage() {
    let mut scene = Scene::new(&[("a", 4)]);
    scene.arrive(&plain(1), 1);
    scene.run(ms(3_000), |_| Ending::Failed);
    assert_eq!((scene.view().down, scene.flagged()), (true, 1));
}

#[test]
fn the_alarm_for_one_ticket_ends_once_it_has_failed_for_good() {
    let mut scene = Scene::new(&[("a", 4)]);
    scene.arrive(&plain(1), 1);
    scene.run(ms(3_000), |_| Ending::Failed);
    while scene.backing_off.is_empty() {
        scene.run(ms(10), |_| Ending::Failed);
    }
    let (_, row) = scene.backing_off.pop().unwrap();
    scene.bench.propose();
    assert!(scene.view().down);
    scene.bench.now = scene.bench.scheduler.next_wake().unwrap();
    scene.run(ms(2_100), |_| Ending::Failed);
    assert_eq!((scene.view().down, scene.view().engines[0].trouble.clone()), (false, None));

    // It was only backing off.
    scene.bench.add(row);
    scene.run(ms(10), |_| Ending::Failed);
    assert!(scene.view().down);

    // Another ticket starts from nothing.
    scene.backing_off.clear();
    scene.bench.pass(minutes(2));
    scene.arrive(&plain(1), 1);
    scene.run(ms(1_000), |_| Ending::Failed);
    assert!(!scene.view().down);
}

#[test]
fn a_new_url_ends_the_alarm_and_the_rest() {
    let mut scene = Scene::new(&[("a", 4)]);
    scene.arrive(&plain(1), 10);
    scene.run(ms(6_000), |_| Ending::Unreachable);
    let mut engines = specs(&[("a", 8)]);
    scene.bench.scheduler.set_engines(engines.clone(), scene.bench.now);
    assert!(scene.view().down);
    engines[0].url = "mended".into();
    scene.bench.scheduler.set_engines(engines, scene.bench.now);
    assert_eq!((scene.view().down, scene.bench.dispatch().len()), (false, 8));
}

#[test]
fn an_old_excuse_hides_no_outage() {
    let mut scene = Scene::new(&[("a", 4)]);
    scene.arrive(&plain(1), 1);
    scene.run(ms(10), |_| Ending::Failed);
    scene.backing_off.clear();
    scene.arrive(&plain(2), 1);
    scene.run(ms(10), |_| Ending::Succeeded);
    scene.bench.pass(minutes(120));
    scene.arrive(&plain(1), 5);
    scene.run(ms(6_000), |_| Ending::Failed);
    assert!(scene.view().down);
}

#[test]
fn a_pool_with_one_engine_that_works_is_up() {
    let mut scene = Scene::new(&[("a", 4), ("b", 1)]);
    scene.arrive(&plain(1), 400);
    let answer = |row: &Row| if &*row.open().unwrap().engine == "a" { Ending::Unreachable } else { Ending::Succeeded };
    scene.run(ms(3_000), answer);
    let view = scene.view();
    assert_eq!(view.engines.iter().map(|engine| engine.trouble.is_some()).collect::<Vec<_>>(), [true, false]);
    assert_eq!((view.down, scene.at_risk.len()), (false, 0));
}

#[test]
fn a_blip_raises_no_alarm() {
    for ending in [Ending::Failed, Ending::Unreachable, BUSY, Ending::Busy { retry_after: Some(ms(3_000)) }] {
        let mut scene = Scene::new(&[("a", 4)]);
        scene.arrive(&plain(1), 20);
        scene.run(ms(1_200), |_| ending);
        scene.run(ms(10_000), |_| Ending::Succeeded);
        assert_eq!((scene.done.len(), scene.at_risk.len()), (20, 0), "{ending:?}");
    }
}

#[test]
fn a_new_ticket_waits_a_moment_for_an_engine_to_register() {
    let mut bench = Bench::new(&[]);
    bench.pass(minutes(1));
    bench.propose();
    let ticket = bench.arrive(&plain(1), minutes(60));
    bench.propose();
    assert!(bench.scheduler.pool(POOL, bench.now).down);
    assert!(!bench.forecast(ticket).at_risk && !bench.scheduler.has_stale_forecasts());

    bench.now = bench.scheduler.next_wake().unwrap();
    bench.propose();
    assert_eq!(bench.scheduler.take_stale_forecasts(8), [ticket]);
    assert!(bench.forecast(ticket).at_risk);
    assert_eq!(bench.scheduler.next_wake(), None);
}

#[test]
fn an_outage_outlives_its_owner_and_other_replicas_know_of_it() {
    let mut scene = Scene::new(&[("a", 4)]);
    scene.arrive(&plain(1), 30);
    scene.run(ms(6_000), |_| Ending::Failed);
    let (before, now) = (scene.view(), scene.bench.now);

    let mut other = Scheduler::default();
    other.set_engines(specs(&[("a", 4)]), now);
    other.hear(scene.bench.scheduler.report(POOL, now).unwrap());
    assert_eq!(other.pool(POOL, now), before);
    assert!(forecast(&mut other, &scene.bench.rows[0], now).at_risk);
    other.set_engines(specs(&[("a", 4), ("new", 4)]), now);
    assert!(!other.pool(POOL, now).down && !forecast(&mut other, &scene.bench.rows[0], now).at_risk);

    scene.restart(&[("a", 4)]);
    scene.run(ms(1_000), |_| Ending::Failed);
    assert_eq!((scene.view().down_since, scene.flagged()), (before.down_since, 30));
    scene.restart(&[("a", 4)]);
    scene.run(ms(1_000), |_| Ending::Succeeded);
    assert_eq!(scene.flagged(), 0);
}

#[test]
fn a_recovery_that_no_owner_saw_clears_the_alarm() {
    let mut scene = Scene::new(&[]);
    scene.arrive(&plain(1), 300);
    scene.run(ms(4_000), |_| Ending::Succeeded);
    assert_eq!(scene.flagged(), 300);
    scene.restart(&[("a", 8)]);
    scene.run(ms(1_500), |_| Ending::Succeeded);
    assert_eq!(scene.flagged(), 0);
}

#[test]
fn a_report_without_word_of_outages_is_read() {
    let mut bench = Bench::new(&[("a", 4)]);
    let mut report = serde_json::to_value(bench.scheduler.report(POOL, bench.now)).unwrap();
    for (parent, field) in [("", "outages"), ("/view", "down"), ("/view", "down_since"), ("/view/engines/0", "trouble")]
    {
        report.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(field).unwrap();
    }
    assert_eq!(serde_json::from_value::<PoolReport>(report).unwrap().view(), &bench.scheduler.pool(POOL, bench.now));
}
