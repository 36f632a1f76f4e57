//! Runs replicas from one call of the database to the next, so that tests choose how they interleave.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll as Progress, Waker};

use rustc_hash::FxHashSet;

use super::store::{Damage, Store};
use super::workers::{Request, Workers};
use crate::catalog::{Catalog, Engine, Published, Secret};
use crate::replica::*;
use crate::round::{Command, CommandResult, KeyHolder, Round, TicketRead};
use crate::scheduler::PoolReport;
use crate::ticket::{Action, Caller, Dispatch, NewTicket, PERMITS_POOL, UniqueKey, Work, WorkState};
use crate::value::{Json, Name, ReplicaId, Span, TicketId, Time, VersionId};
use crate::workflow::{Definition, Version, arbitrary};

pub const POOLS: [&str; 2] = ["default", "other"];
pub const SLOTS: u32 = 2;
pub const ROOMY: ReplicaSettings = ReplicaSettings { is_sole: false, max_backlog: usize::MAX, cache_bytes: 1 << 30 };
const START: Time = Time::from_micros(1_800_000_000_000_000);

pub struct Cluster {
    world: Rc<RefCell<World>>,
    drivers: Vec<Pin<Box<dyn Future<Output = ()>>>>,
    settings: ReplicaSettings,
}

/// All but the replicas' own memory.
#[derive(Default)]
pub struct World {
    pub now: Time,
    pub store: Store,
    pub processes: Vec<Process>,
    /// Every call that an engine or a worker got, in order.
    pub sent: Vec<Dispatch>,
    /// Calls that have yet to be answered, with the index of their sender.
    pub open: Vec<(usize, Dispatch)>,
    pub answers: Vec<CommandResult>,
    pub workers: Workers,
    /// Each time that a ticket was logged as quarantined.
    pub quarantined: Vec<TicketId>,
    pub blobs_read: usize,
    /// How long replicas seem to take from one look at their stopwatch to the next.
    pub slowness: Span,
    /// Replicas whose process has died, and whose row is still there.
    dead: BTreeSet<ReplicaId>,
    last_replica: i32,
}

#[derive(Default)]
pub struct Process {
    pub id: ReplicaId,
    /// Makes the call of the database that is under way fail, before or after it has had its effect.
    pub is_cut_off: bool,
    pub is_stopping: bool,
    pub fail_point: Option<TicketId>,
    pub requests: Vec<Request>,
    mail: Vec<Command>,
    heard: Option<Changed>,
    time_spent: Span,
    is_idle: bool,
}

impl Cluster {
    /// Definitions of one name become its versions, and the first is the default.
    pub fn new(definitions: &[Definition], replicas: usize, settings: ReplicaSettings) -> Self {
        let mut world = World { now: START, ..World::default() };
        for (id, definition) in (1..).zip(definitions) {
            let earlier = world.store.versions.values().filter(|version| *version.workflow.name == definition.name);
            let version = arbitrary::version(definition, id, earlier.count() as u32 + 1).unwrap();
            world.store.versions.insert(version.id, version);
        }
        world.processes.resize_with(replicas, Process::default);
        let world = Rc::new(RefCell::new(world));
        let drivers = (0..replicas).map(|index| Box::pin(drive(world.clone(), index, settings)) as _).collect();
        Self { world, drivers, settings }
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    /// Lets a replica go on to its next call of the database, or to that call's answer.
    pub fn step(&mut self, index: usize) {
        self.wait(Span::from_micros(20));
        if self.drivers[index].as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            self.crash_and_restart(index);
        }
    }

    pub fn wait(&self, span: Span) {
        let mut world = self.world();
        world.now = world.now + span;
    }

    pub fn crash_and_restart(&mut self, index: usize) {
        self.drivers[index] = Box::pin(drive(self.world.clone(), index, self.settings));
        let mut world = self.world();
        let dead = std::mem::take(&mut world.processes[index]).id;
        world.dead.insert(dead);
        world.open.retain(|(sender, _)| *sender != index);
    }

    pub fn submit(&self, index: usize, command: Command) {
        self.world().processes[index].mail.push(command);
    }

    pub fn create(&self, index: usize, workflow: &str, data: Json, key: Option<String>) {
        let request = NewTicket { workflow: workflow.into(), data: Some(data), key, ..NewTicket::default() };
        self.submit(index, Command::Create { requests: vec![request], caller: Caller::default() });
    }

    pub fn act(&self, index: usize, ticket: TicketId, action: Action) {
        self.submit(index, Command::Act { ticket, action, actor: "tester".into(), dry_run: false });
    }

    /// Runs every replica until none has anything to do.
    pub fn quiesce(&mut self) {
        for _ in 0..50_000 {
            (0..self.drivers.len()).for_each(|index| self.step(index));
            if self
                .world()
                .processes
                .iter()
                .all(|it| it.is_idle && it.mail.is_empty() && it.requests.is_empty() && it.heard.is_none())
            {
                return;
            }
        }
        panic!("the rounds never end");
    }

    pub fn tickets_of(&self, workflow: &str) -> Vec<TicketId> {
        let world = self.world();
        world.store.tickets.iter().filter(|(_, row)| *row.header.workflow == *workflow).map(|(id, _)| *id).collect()
    }
}

/// What `runtime/driver.rs` does for the service.
async fn drive(world: Rc<RefCell<World>>, index: usize, settings: ReplicaSettings) {
    let mut replica = Replica::new(settings, 1);
    loop {
        pause().await;
        let (mut database, mut round) = (Connection::join(&world, index, replica.id()), None);
        if serve(&mut replica, &mut database, &mut round).await.is_ok() {
            return world.borrow_mut().store.remove_replica(database.id);
        }
        replica.disconnect(round, database.now());
    }
}

async fn serve(
    replica: &mut Replica<()>,
    database: &mut Connection,
    round: &mut Option<Round>,
) -> Result<(), Interruption<CutOff>> {
    replica.join(database).await?;
    while !replica.has_left() {
        database.tell_peers(replica);
        pause().await;
        database.hand_over_mail(replica);
        let is_idle = replica.idle_time(database.now(), database.uptime()) > Span::ZERO;
        database.process(|process| process.is_idle = is_idle);
        if is_idle {
            continue;
        }
        let prepared = round.insert(replica.prepare(database).await?);
        let committed = commit(database, prepared).await?;
        let effects = replica.settle(round.take().unwrap(), &committed, database.now());
        let mut world = database.world.borrow_mut();
        world.answers.extend(effects.answers.into_iter().map(|((), answer)| answer));
        world.quarantined.extend(effects.quarantined.iter().map(|(ticket, _)| *ticket));
        for dispatch in effects.writes.into_iter().flat_map(|write| write.delta.dispatches) {
            assert!(world.store.tickets.contains_key(&dispatch.job.ticket.id), "sent, but not stored");
            world.sent.push(dispatch.clone());
            world.open.push((database.index, dispatch));
        }
        effects.claims.into_iter().for_each(|(id, answer)| world.answer_claim(id, answer));
        assert_scheduler_mirrors_store(replica, database.id, &world.store);
    }
    Ok(())
}

/// The ticket tests hold a ticket's runs, what it has posted and the table to each other. This is the fourth copy.
fn assert_scheduler_mirrors_store(replica: &Replica<()>, id: ReplicaId, store: &Store) {
    let scheduler = &replica.machine.scheduler;
    let has_heard_all = POOLS.iter().all(|&pool| {
        let is_ours = store.owners.get(pool) == Some(&id);
        scheduler.owns(pool) == is_ours && !(is_ours && store.inbox.iter().any(|(to, ..)| to == pool))
    });
    if has_heard_all && !replica.machine.is_busy() {
        let rows = store.work.iter().filter(|((ticket, _), _)| !store.quarantine.contains_key(ticket));
        let ours = rows.map(|(_, work)| work).filter(|work| scheduler.owns(&work.pool));
        let (queued, open): (Vec<_>, Vec<_>) = ours.partition(|work| matches!(work.state, WorkState::Queued(_)));
        let backlog = POOLS.iter().map(|pool| scheduler.backlog(pool)).sum();
        assert_eq!((backlog, scheduler.open_attempts().count()), (queued.len(), open.len()), "the scheduler differs");
    }
}

fn leased(store: &Store) -> impl Iterator<Item = Name> {
    let has_limits = store.versions.values().any(|version| version.workflow.has_limits());
    POOLS.into_iter().map(Name::from).chain(has_limits.then_some(PERMITS_POOL))
}

/// Returns to the test, once.
async fn pause() {
    let mut has_paused = false;
    let poll = |_: &mut Context| {
        if std::mem::replace(&mut has_paused, true) { Progress::Ready(()) } else { Progress::Pending }
    };
    std::future::poll_fn(poll).await;
}

struct Connection {
    world: Rc<RefCell<World>>,
    index: usize,
    id: ReplicaId,
}

#[derive(Debug)]
struct CutOff;

impl Connection {
    fn join(world: &Rc<RefCell<World>>, index: usize, previous: Option<ReplicaId>) -> Self {
        let mut state = world.borrow_mut();
        let id = previous.filter(|id| state.store.replicas.contains_key(id)).unwrap_or_else(|| {
            state.last_replica += 1;
            ReplicaId(state.last_replica)
        });
        state.store.replicas.entry(id).or_insert(false);
        let process = &mut state.processes[index];
        (process.id, process.is_cut_off, process.is_idle) = (id, false, false);
        Self { world: world.clone(), index, id }
    }

    fn process<R>(&self, edit: impl FnOnce(&mut Process) -> R) -> R {
        edit(&mut self.world.borrow_mut().processes[self.index])
    }

    fn hand_over_mail(&self, replica: &mut Replica<()>) {
        let now = self.now();
        self.process(|process| {
            process.requests.drain(..).for_each(|request| request.hand_to(replica, now));
            for command in process.mail.drain(..) {
                let waits = matches!(command, Command::Create { .. } | Command::Act { .. } | Command::Callback(..));
                replica.machine.submit(command, waits.then_some(()));
            }
            process.heard.take().into_iter().for_each(|changed| replica.expect_changes(changed));
            replica.machine.fail_point = process.fail_point.take().or(replica.machine.fail_point);
            if std::mem::take(&mut process.is_stopping) {
                replica.leave();
            }
        });
    }

    fn tell_peers(&self, replica: &mut Replica<()>) {
        let Some(changed) = replica.take_changed().filter(|changed| *changed != Changed::default()) else { return };
        for peer in self.world.borrow_mut().processes.iter_mut().filter(|process| process.id != self.id) {
            peer.heard.get_or_insert(changed).leases |= changed.leases;
        }
    }

    async fn call<R>(&self, statement: impl FnOnce(&mut World) -> R) -> Result<R, CutOff> {
        let arrive = async || {
            pause().await;
            if self.process(|process| process.is_cut_off) { Err(CutOff) } else { Ok(()) }
        };
        arrive().await?;
        let answer = statement(&mut self.world.borrow_mut());
        arrive().await.map(|()| answer)
    }
}

impl Database for Connection {
    type Error = CutOff;

    fn replica(&self) -> ReplicaId {
        self.id
    }

    fn now(&self) -> Time {
        self.world.borrow().now
    }

    fn uptime(&self) -> Span {
        let (elapsed, slowness) = (self.now() - START, self.world.borrow().slowness);
        self.process(|process| {
            process.time_spent = process.time_spent + slowness;
            elapsed + process.time_spent
        })
    }

    async fn poll(&mut self, poll: &Poll) -> Result<PollResult, CutOff> {
        self.call(|world| world.store.poll(self.id, poll, world.now)).await
    }

    async fn catalog(&mut self) -> Result<Catalog, CutOff> {
        let mut catalog = Catalog { revision: 1, ..Catalog::default() };
        for version in self.call(|world| world.store.versions.clone()).await?.into_values() {
            let blank = Published { default: 1, versions: Vec::new() };
            catalog.workflows.entry(version.workflow.name.clone()).or_insert(blank).versions.push(version.id);
        }
        for pool in POOLS.map(Name::from) {
            let (url, secret) = ("http://localhost".parse().unwrap(), Secret(String::new()));
            let (name, slots) = (pool.clone(), SLOTS);
            let engine = Engine {
                name,
                url,
                pool: pool.clone(),
                slots,
                secret,
                previous_secret: None,
                headers: Vec::new(),
                draining: false,
            };
            catalog.engines.insert(pool, engine.into());
        }
        Ok(catalog)
    }

    async fn versions(&mut self, ids: &[VersionId]) -> Result<Vec<(VersionId, MaybeVersion)>, CutOff> {
        self.call(|world| ids.iter().map(|id| (*id, Ok(world.store.versions[id].clone()))).collect()).await
    }

    async fn key_holders(&mut self, keys: &[UniqueKey]) -> Result<Vec<Option<KeyHolder>>, CutOff> {
        self.call(|world| keys.iter().map(|key| world.store.key_holder(key)).collect()).await
    }

    async fn tickets(&mut self, asked: &[(TicketId, u32)]) -> Result<Vec<TicketRead>, CutOff> {
        self.call(|world| asked.iter().take(4).map(|&(id, known)| world.store.read(id, known)).collect()).await
    }

    async fn blobs(&mut self, asked: &[(TicketId, u32)]) -> Result<Vec<Result<Json, u32>>, CutOff> {
        self.world.borrow_mut().blobs_read += asked.len();
        self.call(|world| asked.iter().map(|&(ticket, id)| world.store.blob(ticket, id)).collect()).await
    }

    async fn commit(&mut self, round: &Round, only: Option<&FxHashSet<TicketId>>) -> Result<CommitResponse, CutOff> {
        self.call(|world| world.store.commit(self.id, round, only)).await
    }

    async fn members(&mut self, leaving: bool) -> Result<Option<Members>, CutOff> {
        self.call(|World { store, .. }| {
            *store.replicas.get_mut(&self.id)? |= leaving;
            let lease = |name: &str| PoolLease {
                name: name.into(),
                owner: store.owners.get(name).copied(),
                reported_at: START,
                backlog: store.backlogs.get(name).copied().unwrap_or(0),
            };
            let replicas = store.replicas.iter().map(|(&id, &is_leaving)| Member { id, is_leaving }).collect();
            Some(Members { replicas, pools: leased(store).map(|pool| lease(&pool)).collect() })
        })
        .await
    }

    async fn remove_silent(&mut self, _: Span, _: Span) -> Result<Vec<ReplicaId>, CutOff> {
        self.call(|world| {
            let dead = Vec::from_iter(std::mem::take(&mut world.dead));
            dead.iter().for_each(|&id| world.store.remove_replica(id));
            dead
        })
        .await
    }

    async fn claim(&mut self, count: usize) -> Result<Vec<Name>, CutOff> {
        // The foreign key refuses an owner that has been removed.
        self.call(|World { store, .. }| {
            store.replicas.get(&self.id).ok_or(CutOff)?;
            let claimed: Vec<_> = leased(store).filter(|pool| !store.owners.contains_key(pool)).take(count).collect();
            store.owners.extend(claimed.iter().map(|pool| (pool.clone(), self.id)));
            Ok(claimed)
        })
        .await?
    }

    async fn give_up(&mut self, pools: &[Name]) -> Result<(), CutOff> {
        self.call(|world| world.store.owners.retain(|pool, owner| *owner != self.id || !pools.contains(pool))).await
    }

    async fn save_reports(&mut self, reports: &[(PoolReport, usize)]) -> Result<(), CutOff> {
        self.call(|World { store, .. }| {
            let ours = reports.iter().filter(|(report, _)| store.owners.get(report.pool()) == Some(&self.id));
            store.backlogs.extend(ours.map(|(report, backlog)| (report.pool().clone(), *backlog)));
        })
        .await
    }

    async fn reports(&mut self, pools: &[Name]) -> Result<Vec<(Name, Option<PoolReport>)>, CutOff> {
        Ok(pools.iter().map(|pool| (pool.clone(), None)).collect())
    }

    async fn read_work(
        &mut self,
        pools: &[Name],
        mut restore: impl FnMut(TicketId, Result<(&Arc<Version>, &Work), String>),
    ) -> Result<(), CutOff> {
        self.call(|World { store, .. }| {
            store.inbox.retain(|(pool, ..)| !pools.contains(pool) || store.owners.get(pool) != Some(&self.id));
        })
        .await?;
        self.call(|World { store, .. }| {
            for (&(ticket, _), work) in store.work.iter().filter(|(_, work)| pools.contains(&work.pool)) {
                match ticket {
                    _ if store.quarantine.contains_key(&ticket) => {}
                    _ if store.is_damaged(ticket, Damage::Work) => restore(ticket, Err("its work is damaged".into())),
                    _ => restore(ticket, Ok((&store.versions[&work.version], work))),
                }
            }
        })
        .await
    }
}
