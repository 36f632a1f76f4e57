//! One replica's memory, and the steps of a round that come before deciding.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::Cache;
use super::claims::{Claim, ClaimPart, Claims};
use super::queues::{Asker, FairnessGroup, Pending, Queues};
use super::{BlobKey, BlobRead, Command, CommandResult, Quarantined, ReadPlan, ReadResults, TicketRead, WakeReason};
use super::{WorkNotice, catch_panic};
use crate::calendar::Calendar;
use crate::catalog::Catalog;
use crate::scheduler::{EngineSpec, PoolReport, Scheduler};
use crate::ticket::{
    Action, Blob, Callback, ClaimId, Forecast, LiveStatus, MessageBody, NewTicket, Planner, Progress, Refusal,
    TaskState, Ticket, WorkChange,
};
use crate::value::{AttemptId, Name, ReplicaId, TicketId, TicketIds, Time, VersionId};
use crate::workflow::{Evaluator, TaskIndex, Version};

/// A command above this size is queued as [`FairnessGroup::Slow`], so that it does not delay small ones.
const LARGE_COMMAND_BYTES: usize = 32 << 10;
/// The blobs that are read for one round. The ticket that crosses the line still gets all of its own.
const BLOB_BYTES_PER_ROUND: usize = 8 << 20;
const STALE_FORECASTS_PER_ROUND: usize = 256;

/// One replica's tickets, queues and scheduler. [The module](super) lists the calls that make a round, in order.
/// `T` stands for whoever waits for a command's answer.
pub struct StateMachine<T> {
    pub scheduler: Scheduler,
    /// The pools whose backlog has reached its limit, whoever owns them.
    pub full_pools: BTreeSet<Name>,
    pub(super) replica: ReplicaId,
    /// See [`Context::connected_at`](crate::ticket::Context).
    pub(super) connected_at: Time,
    pub(super) catalog: Arc<Catalog>,
    pub(super) cache: Cache,
    pub(super) evaluator: Evaluator,
    pub(super) ids: TicketIds,
    pub(super) rng: fastrand::Rng,
    pub(crate) queues: Queues<T>,
    pub(super) claims: Claims,
    /// Tickets that are next in a pool's queue but not in memory. The pool dispatches nothing until they are read.
    pub(super) blocking_tickets: Vec<TicketId>,
    /// The blobs that interrupted transitions need before they can go on, oldest first.
    pub(super) required_blobs: IndexMap<TicketId, BTreeSet<Blob>>,
    /// Whether the last round left work that could have gone out.
    pub(super) more_to_assign: bool,
    /// The engines whose next task has a costly input. In each round, one such input is made whatever it costs.
    pub(super) costly_engines: VecDeque<Name>,
    /// The tickets that the next round quarantines, each with the cause.
    pub(super) to_quarantine: FxHashMap<TicketId, String>,
    pub(super) in_flight: InFlight<T>,
    /// Makes the next transition of this ticket panic.
    #[cfg(test)]
    pub fail_point: Option<TicketId>,
}

/// What the round in flight has done to memory.
pub(super) struct InFlight<T> {
    pub applied: Vec<(Pending<T>, CommandResult)>,
    pub touched: Vec<TicketId>,
    /// Tickets that a panic has left half changed, with its message. Nothing of theirs is committed.
    pub poisoned: FxHashMap<TicketId, String>,
    /// The changes made to the scheduler, in order, so that they can be undone if their ticket is not committed.
    pub scheduled: Vec<(Arc<Version>, WorkChange)>,
}

impl<T> StateMachine<T> {
    /// With a cache of `usize::MAX` bytes it never needs to read a ticket that it made and that is not at rest.
    pub fn new(replica: ReplicaId, cache_bytes: usize, seed: u64) -> Self {
        Self {
            scheduler: Scheduler::default(),
            full_pools: BTreeSet::new(),
            replica,
            connected_at: Time::MIN,
            catalog: Arc::default(),
            cache: Cache::new(cache_bytes),
            evaluator: Evaluator::default(),
            ids: TicketIds::new(replica),
            rng: fastrand::Rng::with_seed(seed),
            queues: Queues::default(),
            claims: Claims::default(),
            blocking_tickets: Vec::new(),
            required_blobs: IndexMap::new(),
            more_to_assign: false,
            costly_engines: VecDeque::new(),
            to_quarantine: FxHashMap::default(),
            in_flight: InFlight { applied: vec![], touched: vec![], poisoned: FxHashMap::default(), scheduled: vec![] },
            #[cfg(test)]
            fail_point: None,
        }
    }

    /// Forgets every ticket, because the store may have gone another way. The pools must be adopted anew.
    pub fn reconnect(&mut self, replica: ReplicaId, now: Time) {
        if replica != self.replica {
            self.replica = replica;
            self.ids = TicketIds::new(replica);
        }
        self.connected_at = now;
        self.cache.clear();
        self.blocking_tickets.clear();
        self.required_blobs.clear();
        // Real damage will be found again. A ticket may only have seemed damaged because our queue was out of date.
        self.to_quarantine.clear();
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// A ticket, if it is in memory.
    pub fn ticket(&self, id: TicketId) -> Option<&Arc<Ticket>> {
        self.cache.get(id)
    }

    pub fn set_catalog(&mut self, catalog: Arc<Catalog>, now: Time) {
        let engines = catalog.engines.values().map(|engine| EngineSpec {
            name: engine.name.clone(),
            pool: engine.pool.clone(),
            url: engine.url.as_str().into(),
            slots: engine.slots,
            draining: engine.draining,
        });
        self.scheduler.set_staffing(catalog.staffing.iter().map(|(pool, it)| (pool.clone(), it.slots)).collect(), now);
        self.scheduler.set_engines(engines.collect(), now);
        self.scheduler.set_calendars(catalog.calendars.clone(), catalog.pool_calendars());
        self.catalog = catalog;
    }

    /// Takes over a pool. Its stored work is then restored to the scheduler.
    pub fn adopt(&mut self, pool: Name, report: Option<PoolReport>, now: Time) {
        // Its last owner may have changed any ticket without telling us.
        self.cache.mark_all_stale();
        self.scheduler.adopt(pool, report, now);
    }

    /// Gives up a pool. The claims on it are answered by the next round.
    pub fn release(&mut self, pool: &str, now: Time) {
        self.scheduler.release(pool);
        self.claims.release(pool, now);
    }

    /// Opens a claim, whose answer comes with a later round's [`Effects`](super::Effects). Its id must be new.
    pub fn claim(&mut self, id: ClaimId, claim: Claim, results: Vec<(AttemptId, Callback)>, now: Time) {
        self.claims.open(id, claim, results.len(), &mut self.scheduler, now);
        for (index, (attempt, callback)) in results.into_iter().enumerate() {
            self.submit_for(Command::Callback(attempt, callback), Some(Asker::Claim(id, ClaimPart::Result(index))));
        }
    }

    /// Ends a claim whose worker has gone, and gives back what it had gathered.
    pub fn abandon_claim(&mut self, id: ClaimId, now: Time) {
        for call in self.claims.abandon(id, &mut self.scheduler, now) {
            self.submit(Command::never_sent(&call, self.replica), None);
        }
    }

    /// When a round next has something to do, without any other input.
    pub fn next_wake(&self) -> Option<Time> {
        self.scheduler.next_wake().into_iter().chain(self.claims.next_wake()).min()
    }

    pub fn submit(&mut self, command: Command, waiter: Option<T>) {
        self.submit_for(command, waiter.map(Asker::Caller));
    }

    pub(super) fn submit_for(&mut self, command: Command, waiter: Option<Asker<T>>) {
        let group = match &command {
            Command::Create { .. } | Command::Quote { .. } => {
                let first = command.new_tickets().first();
                let (workflow, tenant) =
                    first.map(|new| (new.workflow.clone(), new.tenant.clone())).unwrap_or_default();
                FairnessGroup::Creations(workflow, tenant)
            }
            Command::Message(row, _) => FairnessGroup::Messages(row.workflow.clone()),
            Command::Wake(..) => FairnessGroup::Ordinary,
            Command::Act {
                action: Action::Migrate(_) | Action::Patch(_) | Action::Rewind { .. } | Action::Settle { .. },
                ..
            } => FairnessGroup::Slow,
            _ if command.estimated_bytes() > LARGE_COMMAND_BYTES => FairnessGroup::Slow,
            _ if command.ticket().is_some_and(|id| self.cache.is_large(id)) => FairnessGroup::Slow,
            _ => FairnessGroup::Ordinary,
        };
        self.queues.push(Pending { command, waiter, group });
    }

    /// Has the next round quarantine a ticket.
    pub fn quarantine(&mut self, ticket: TicketId, cause: String) {
        self.to_quarantine.entry(ticket).or_insert(cause);
    }

    /// Queues the open attempts of our pools to be sent again, if `is_lost` holds for the attempt and its sender.
    pub fn resend(&mut self, is_lost: impl Fn(AttemptId, ReplicaId) -> bool) {
        let open = self.scheduler.open_attempts();
        let sent = open.filter_map(|(ticket, open)| Some((AttemptId { ticket, serial: open.serial }, open.sender?)));
        for (attempt, sender) in sent.filter(|&(attempt, sender)| is_lost(attempt, sender)).collect::<Vec<_>>() {
            self.submit(Command::Lost(attempt, sender), None);
        }
    }

    /// Whether the next round has something to do already.
    pub fn is_busy(&self) -> bool {
        let has_commands = !self.queues.is_empty() || !self.to_quarantine.is_empty();
        let has_permit_orders = self.scheduler.permits.as_ref().is_some_and(|permits| permits.has_orders());
        has_commands
            || has_permit_orders
            || !self.blocking_tickets.is_empty()
            || self.more_to_assign
            || self.scheduler.has_stale_forecasts()
    }

    /// Picks the commands of the next round.
    pub fn select_commands(&mut self) {
        // Only now, when the last round holds no `Arc` of a ticket, can blobs be unloaded without copying the ticket.
        self.cache.trim();
        if self.scheduler.has_stale_forecasts() && !self.queues.has_wakes(WakeReason::StaleForecast) {
            for ticket in self.scheduler.take_stale_forecasts(STALE_FORECASTS_PER_ROUND) {
                // Their workflows are not known, so all take their turns as one.
                self.queues.push_wake(ticket, Name::default(), WakeReason::StaleForecast);
            }
        }
        self.queues.select();
    }

    /// What the selected commands and the pools need from the store before the round can be decided.
    pub fn read_plan(&self) -> ReadPlan {
        let mut plan = ReadPlan::default();
        for Pending { command, .. } in &self.queues.selected {
            match command {
                Command::Create { .. } | Command::Quote { .. } => {
                    let requests = command.new_tickets();
                    plan.versions.extend(requests.iter().flat_map(|request| self.version_for(request)));
                    plan.keys.extend(requests.iter().filter_map(|request| request.unique_key()));
                }
                Command::Message(_, message) => {
                    if let MessageBody::Start(start) = &message.body {
                        plan.versions.extend(self.version_for(&start.request().0));
                    }
                }
                _ => {}
            }
        }
        // The store may read only the first few tickets. So that neither dispatch nor commands nor blobs starve, the
        // first ticket that each of them waits for comes before the rest.
        let is_missing = |id: &TicketId| self.cache.get(*id).is_none();
        let for_dispatch = || self.blocking_tickets.iter().copied();
        let for_commands = || self.queues.selected.iter().filter_map(|pending| pending.command.ticket());
        let for_blobs = self.next_blobs().map(|(ticket, _)| ticket);
        let first = for_dispatch().take(1).chain(for_commands().find(is_missing)).chain(for_blobs);
        let missing: IndexSet<_> = first.chain(for_commands()).chain(for_dispatch()).filter(is_missing).collect();
        plan.tickets = missing.into_iter().map(|id| (id, self.cache.revision(id))).collect();
        plan
    }

    /// The oldest of the required blobs, as many as one round reads.
    fn next_blobs(&self) -> impl Iterator<Item = (TicketId, &BTreeSet<Blob>)> {
        let mut bytes = 0;
        let required = self.required_blobs.iter().map(|(ticket, blobs)| (*ticket, blobs));
        required.take_while(move |(_, blobs)| {
            let before = bytes;
            bytes += blobs.iter().map(|blob| blob.bytes).sum::<usize>();
            before < BLOB_BYTES_PER_ROUND
        })
    }

    /// The blobs to read, once the tickets are in. Those of a ticket that is still unread stay for a later round.
    pub fn take_blobs_to_read(&mut self, loaded: &ReadResults) -> Vec<BlobKey> {
        let (mut to_read, mut done) = (Vec::new(), FxHashSet::default());
        for (id, blobs) in self.next_blobs() {
            let ticket = self.cache.get(id);
            if let Some(ticket) = ticket {
                to_read.extend(blobs.iter().filter(|&&blob| !ticket.has_loaded(blob)).map(|blob| (id, blob.id)));
            }
            if ticket.is_some() || loaded.absent.contains(&id) || loaded.quarantined.contains_key(&id) {
                done.insert(id);
            }
        }
        if !done.is_empty() {
            self.required_blobs.retain(|ticket, _| !done.contains(ticket));
        }
        to_read
    }

    pub(super) fn version_for(&self, request: &NewTicket) -> Result<VersionId, Refusal> {
        self.catalog.version(&request.workflow, request.version)
    }

    /// Caches tickets that were read. Every notice up to their revisions must be applied before the next decision.
    pub fn insert_tickets(&mut self, reads: Vec<TicketRead>, loaded: &mut ReadResults, now: Time) {
        reads.into_iter().for_each(|read| self.insert_read(read, loaded));
        // This must come before the next poll, which may bring new work of a ticket that has since left quarantine.
        let blocking = self.blocking_tickets.iter().copied().filter(|id| loaded.quarantined.contains_key(id)).collect();
        self.forget(&blocking, now);
    }

    fn insert_read(&mut self, TicketRead { id, quarantine, stored }: TicketRead, loaded: &mut ReadResults) {
        let damage = match stored {
            Ok(Some(stored)) => catch_panic(|| self.cache.catch_up(*stored)).err(),
            Ok(None) => {
                self.cache.remove(id);
                loaded.absent.insert(id);
                None
            }
            Err(cause) => Some(cause),
        };
        match (quarantine, damage) {
            (None, None) => {}
            (None, Some(cause)) => self.quarantine(id, cause),
            (Some(cause), damage) => {
                let (ticket, is_readable) = (self.cache.remove(id), damage.is_none());
                loaded.quarantined.insert(id, Quarantined { cause: damage.unwrap_or(cause), is_readable, ticket });
            }
        }
    }

    /// Caches a blob that was read. If it is missing, either the cached ticket is stale or the store is damaged.
    pub fn insert_blob(&mut self, id: TicketId, blob: u32, value: BlobRead) {
        let Some(ticket) = self.cache.get_mut(id) else { return };
        match value {
            Ok(value) => {
                ticket.load_blob(blob, value);
                self.cache.update_size(id);
            }
            Err(revision) if revision != ticket.revision() => drop(self.cache.remove(id)),
            Err(_) if ticket.has_blob(blob) => self.quarantine(id, format!("its payload {blob} is missing or damaged")),
            // The ticket has replaced it since it was asked for.
            Err(_) => {}
        }
    }

    /// Applies what another replica did to one of our pools.
    pub fn apply_notice(&mut self, version: &Arc<Version>, notice: &WorkNotice, now: Time) {
        self.cache.saw_revision(notice.change.ticket, notice.revision);
        if let Err(cause) = catch_panic(|| self.scheduler.apply(version, &notice.change, now)) {
            self.quarantine(notice.change.ticket, cause);
        }
    }

    /// Drops tickets that have been quarantined, so that they hold no slot and no place in a queue.
    pub fn forget(&mut self, tickets: &FxHashSet<TicketId>, now: Time) {
        if !tickets.is_empty() {
            tickets.iter().for_each(|&ticket| drop(self.cache.remove(ticket)));
            self.scheduler.forget(tickets, now);
        }
    }

    /// What only the scheduler knows about a ticket. For one that is too damaged to forecast, that is nothing.
    pub fn live_status(&mut self, ticket: &Ticket, now: Time) -> LiveStatus {
        let mut live_status = LiveStatus { now, calendars: self.catalog.calendars.clone(), ..LiveStatus::default() };
        if !ticket.status().is_finished() {
            let forecast = || {
                live_status.forecast =
                    Some(self.scheduler.forecast(&ticket.progress(&self.catalog.calendars, now), now));
                let why = |(task, version, work): (_, &Arc<Version>, _)| {
                    (task, self.scheduler.waiting_for(version, &work, now))
                };
                live_status.waiting_for = ticket.queued_tasks().map(why).collect();
            };
            catch_panic(forecast).ok();
        }
        live_status
    }
}

impl Planner for Scheduler {
    fn latest_end(
        &mut self,
        version: &Arc<Version>,
        task: TaskIndex,
        due: Time,
        calendar: &Calendar,
        now: Time,
    ) -> Time {
        self.latest_end_in(version, task, due, calendar, now)
    }

    fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        Scheduler::forecast(self, progress, now)
    }

    fn observe(&mut self, version: &Arc<Version>, task: TaskIndex, state: &TaskState) {
        Scheduler::observe(self, version, task, state);
    }
}
