use super::*;

fn claimer(worker: &str, slots: u32) -> Claimer {
    Claimer { pool: POOL.into(), worker: WorkerName(worker.into()), slots, scope: Default::default() }
}

impl Bench {
    fn claim(&mut self, worker: &str, slots: u32) -> ClaimId {
        self.serial += 1;
        let id = ClaimId(self.serial.into());
        assert!(self.scheduler.open_claim(&claimer(worker, slots), ClaimTerms { id, lease: None }, self.now));
        id
    }

    fn reserve(&mut self, version: &Arc<Version>, allowed: Span, assignee: &str) -> TicketId {
        self.arrive_as(version, allowed, |queued| queued.assignee = Some(assignee.into()))
    }

    fn dispatch_to(&mut self) -> Vec<(TicketId, Name)> {
        let mut pairs: Vec<_> = self.dispatch().into_iter().map(|it| (it.ticket, it.engine)).collect();
        pairs.sort();
        pairs
    }

    fn slots(&mut self) -> u64 {
        self.propose();
        self.scheduler.pool(POOL, self.now).slots
    }
}

#[test]
fn an_engine_passes_over_what_is_for_people_and_a_worker_takes_the_most_urgent_that_it_may() {
    let mut bench = Bench::new(&[("e", 1)]);
    let (plain, manual) = (version(1, "plain", "[{id: t}]"), version(2, "manual", "[{id: t, manual: true}]"));
    let for_bob = bench.reserve(&manual, minutes(10), "bob");
    let for_a_person = bench.arrive(&manual, minutes(20));
    let [for_anyone, next, _] = [30, 40, 50].map(|allowed| bench.arrive(&plain, minutes(allowed)));
    assert_eq!(bench.dispatch_to(), [(for_anyone, "e".into())]);
    bench.claim("ada", 2);
    assert_eq!(bench.dispatch_to(), [(for_a_person, "ada".into()), (next, "ada".into())]);
    bench.claim("bob/phone", 1);
    assert_eq!(bench.dispatch_to(), [(for_bob, "bob/phone".into())]);
}

#[test]
fn people_get_tasks_in_the_order_in_which_they_came_to_wait() {
    let mut bench = Bench::new(&[]);
    let manual = version(1, "manual", "[{id: t, manual: true}]");
    let people = ["cy", "ada", "bob"];
    people.iter().for_each(|person| _ = bench.claim(person, 1));
    for person in people {
        let ticket = bench.arrive(&manual, minutes(10));
        assert_eq!(bench.dispatch_to(), [(ticket, person.into())]);
    }
}

#[test]
fn a_worker_counts_as_slots_while_it_is_around_and_a_staffed_team_always() {
    let mut bench = Bench::new(&[]);
    bench.arrive(&version(1, "plain", "[{id: t}]"), minutes(60));
    let claim = bench.claim("w", 4);
    bench.dispatch();
    bench.scheduler.close_claim(&claimer("w", 4), claim, bench.now);
    assert_eq!(bench.slots(), 4);
    bench.pass(minutes(1));
    assert_eq!(bench.slots(), 1, "only what it holds");
    bench.end(Ending::Succeeded);
    bench.pass(minutes(1));
    assert_eq!(bench.slots(), 0);
    bench.scheduler.set_staffing([(POOL.into(), 3)].into(), bench.now);
    assert_eq!(bench.slots(), 3);
}

#[test]
fn a_forecast_shares_the_queue_among_the_team() {
    let finish_in = |team: u32| {
        let mut bench = Bench::new(&[]);
        bench.scheduler.set_staffing([(POOL.into(), team)].into(), bench.now);
        let manual = version(1, "manual", "[{id: t, manual: true, duration: 10m}]");
        let tickets: Vec<_> = (0..40).map(|n| bench.arrive(&manual, minutes(1_000 + n))).collect();
        (bench.forecast(tickets[39]).finish_at - bench.now).secs_f64() / 60.0
    };
    let (alone, of_four) = (finish_in(1), finish_in(4));
    assert!((380.0..420.0).contains(&alone) && (90.0..120.0).contains(&of_four), "{alone} and {of_four} minutes");
}

#[test]
fn a_rate_limit_holds_over_all_assignees() {
    let mut bench = Bench::new(&[]);
    let limited = version(1, "limited", "[{id: t, manual: true, interval: {min: 1m}}]");
    for person in ["ada", "bob"] {
        bench.reserve(&limited, minutes(60), person);
        bench.claim(person, 1);
    }
    assert_eq!((bench.dispatch().len(), bench.dispatch().len()), (1, 0));
    assert!(bench.scheduler.next_wake().is_some_and(|at| at <= bench.now + minutes(1)));
    bench.pass(minutes(1));
    assert_eq!(bench.dispatch().len(), 1);
}

#[test]
fn a_key_lists_what_it_may_take_in_order_a_page_at_a_time() {
    let mut bench = Bench::new(&[]);
    let manual = version(1, "manual", "[{id: t, manual: true}]");
    let third = bench.arrive(&manual, minutes(30));
    let [second, first] =
        [(20, "bob"), (10, "ada")].map(|(allowed, who)| bench.reserve(&manual, minutes(allowed), who));
    let list = |key| {
        let page = |after| bench.scheduler.list_queue(POOL, key, &Default::default(), after, 1).unwrap().pop();
        std::iter::successors(page(None), |(cursor, _)| page(Some(*cursor)))
            .map(|(_, it)| it.ticket)
            .collect::<Vec<_>>()
    };
    assert_eq!((list(None), list(Some("ada"))), (vec![first, second, third], vec![first, third]));
}

#[test]
fn no_slot_stays_free_beside_a_task_that_it_may_take_and_none_takes_another() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bench = Bench::new(&[("e", 1)]);
        let versions = [version(1, "plain", "[{id: t}]"), version(2, "manual", "[{id: t, manual: true}]")];
        let mut workers = [("ada", 1, None), ("ada/phone", 2, None), ("bob", 1, None), ("cy", 3, None)];
        let may_take = |taker: &str, row: &Row| match &row.queued().unwrap().assignee {
            Some(assignee) => WorkerName(taker.into()).key() == assignee,
            None => taker != "e" || row.version.id == VersionId(1),
        };
        for _ in 0..200 {
            bench.pass(ms(1));
            match rng.u8(..10) {
                0..3 => _ = bench.arrive(&versions[rng.usize(..2)], minutes(rng.i64(30..36))),
                3 => _ = bench.reserve(&versions[1], minutes(33), rng.choice(["ada", "bob", "away"]).unwrap()),
                4 | 5 => {
                    let (name, slots, claim) = &mut workers[rng.usize(..4)];
                    match claim.take() {
                        Some(id) => bench.scheduler.close_claim(&claimer(name, *slots), id, bench.now),
                        None => *claim = Some(bench.claim(name, *slots)),
                    }
                }
                6 | 7 => bench.end(Ending::Succeeded),
                _ => {
                    let queued: Vec<_> = bench.rows.iter().filter(|row| row.queued().is_some()).cloned().collect();
                    for Assignment { ticket, engine, .. } in bench.dispatch() {
                        assert!(
                            may_take(&engine, queued.iter().find(|row| row.ticket == ticket).unwrap()),
                            "seed {seed}"
                        );
                    }
                    for (name, slots, claim) in workers.into_iter().chain([("e", 1, Some(ClaimId(0)))]) {
                        let held = bench.rows.iter().filter_map(Row::open).filter(|open| open.engine == name).count();
                        let could_take = bench.rows.iter().any(|row| row.queued().is_some() && may_take(name, row));
                        assert!(held <= slots as usize, "seed {seed}: {name} holds {held}");
                        assert!(
                            claim.is_none() || held == slots as usize || !could_take,
                            "seed {seed}: {name} is idle"
                        );
                    }
                }
            }
        }
    }
}
