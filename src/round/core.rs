//! One replica's memory, and the steps of a round that come before deciding.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::cache::Cache;
use super::{Catalog, Command, Facts, Needs, Notice, Snapshot};
use crate::scheduler::{EngineSpec, PoolReport, Scheduler};
use crate::ticket::{Forecast, Message, NewTicket, Outlook, Planner, Progress, Refusal, Stored, Ticket, WorkChange};
use crate::value::{AttemptId, Name, ReplicaId, Span, TicketId, TicketIds, Time, VersionId};
use crate::workflow::{Evaluator, TaskIndex, Version};

/// What each of the two queues may add to one commit. The command that crosses the line is still taken.
const ROUND_WEIGHT: usize = 4 << 20;
/// Enough to make the wait for the disk a small part of a round. More would only take memory and delay answers.
const ROUND_COMMANDS: usize = 512;

/// `T` stands for whoever waits for a command's answer.
pub struct Core<T> {
    pub scheduler: Scheduler,
    pub(super) replica: ReplicaId,
    pub(super) connected_at: Time,
    pub(super) catalog: Arc<Catalog>,
    pub(super) cache: Cache,
    pub(super) evaluator: Evaluator,
    pub(super) ids: TicketIds,
    pub(super) rng: fastrand::Rng,
    /// Apart from `creations`, so that a flood of new tickets holds up no result.
    pub(super) commands: VecDeque<Pending<T>>,
    pub(super) creations: VecDeque<Pending<T>>,
    /// Tickets at the head of a queue that are not in memory.
    pub(super) wanted: Vec<TicketId>,
    /// The holders of keys that a creation waits for. It needs them all at once, however large they are.
    pub(super) awaited: FxHashSet<TicketId>,
    /// Whether the last round left work that could have gone out.
    pub(super) more_to_assign: bool,
    pub(super) unsettled: Unsettled<T>,
}

pub(super) struct Pending<T> {
    pub command: Command,
    pub waiter: Option<T>,
}

/// What the round in flight has done to memory.
pub(super) struct Unsettled<T> {
    pub applied: Vec<(Pending<T>, Outcome)>,
    pub touched: Vec<TicketId>,
    /// In order, so that they can be taken back.
    pub scheduled: Vec<(Arc<Version>, WorkChange)>,
}

pub(super) enum Outcome {
    /// Each ticket, and whether the command changed it.
    Done(SmallVec<[(TicketId, bool); 1]>),
    /// The ticket as a dry run would leave it, and whether that is a change.
    Tried(Arc<Ticket>, bool),
    Refused(Refusal),
}

impl<T> Core<T> {
    /// With a cache of `usize::MAX` bytes it never needs to read a ticket that it made and that is not at rest.
    pub fn new(replica: ReplicaId, cache_bytes: usize, seed: u64) -> Self {
        Self {
            scheduler: Scheduler::default(),
            replica,
            connected_at: Time::MIN,
            catalog: Arc::default(),
            cache: Cache::new(cache_bytes),
            evaluator: Evaluator::default(),
            ids: TicketIds::new(replica),
            rng: fastrand::Rng::with_seed(seed),
            commands: VecDeque::new(),
            creations: VecDeque::new(),
            wanted: Vec::new(),
            awaited: FxHashSet::default(),
            more_to_assign: false,
            unsettled: Unsettled { applied: Vec::new(), touched: Vec::new(), scheduled: Vec::new() },
        }
    }

    /// Forgets every ticket, because the store may have gone another way. The pools must be adopted anew.
    pub fn reconnect(&mut self, replica: ReplicaId, now: Time) {
        if replica != self.replica {
            (self.replica, self.ids) = (replica, TicketIds::new(replica));
        }
        self.connected_at = now;
        self.cache.clear();
        self.wanted.clear();
    }

    pub fn set_catalog(&mut self, catalog: Arc<Catalog>, now: Time) {
        let engines = catalog.engines.values().map(|engine| EngineSpec {
            name: engine.name.clone(),
            pool: engine.pool.clone(),
            slots: engine.slots,
            draining: engine.draining,
        });
        self.scheduler.set_engines(engines.collect(), now);
        self.catalog = catalog;
    }

    /// Takes over a pool. Its stored work is then restored to the scheduler.
    pub fn adopt(&mut self, pool: Name, report: Option<PoolReport>, now: Time) {
        // Its last owner may have changed any ticket without telling us.
        self.cache.doubt_all();
        self.scheduler.adopt(pool, report, now);
    }

    pub fn submit(&mut self, command: Command, waiter: Option<T>) {
        self.queue_for(&command).push_back(Pending { command, waiter });
    }

    pub(super) fn queue_for(&mut self, command: &Command) -> &mut VecDeque<Pending<T>> {
        if matches!(command, Command::Create { .. }) { &mut self.creations } else { &mut self.commands }
    }

    /// Queues the open attempts of our pools to be sent again, where `is_lost` says so of one and its sender.
    pub fn resend(&mut self, is_lost: impl Fn(AttemptId, ReplicaId) -> bool) {
        let open = self.scheduler.open_attempts();
        let sent = open.filter_map(|(ticket, open)| Some((AttemptId { ticket, serial: open.serial }, open.sender?)));
        let lost = sent.filter(|&(attempt, sender)| is_lost(attempt, sender));
        self.commands
            .extend(lost.map(|(attempt, sender)| Pending { command: Command::Lost(attempt, sender), waiter: None }));
    }

    pub fn pending(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().chain(&self.creations).map(|pending| &pending.command)
    }

    /// Whether the next round has something to do already.
    pub fn is_busy(&self) -> bool {
        !self.commands.is_empty() || !self.creations.is_empty() || !self.wanted.is_empty() || self.more_to_assign
    }

    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        let mut tickets = Vec::new();
        for queue in [&self.commands, &self.creations] {
            for Pending { command, .. } in queue.iter().take(batch_len(queue)) {
                tickets.extend(command.ticket());
                match command {
                    Command::Create { requests, .. } => {
                        needs.versions.extend(requests.iter().flat_map(|request| self.version_for(request)));
                        let keys = requests.iter().filter_map(|new| Some((new.workflow.clone(), new.key.clone()?)));
                        needs.keys.extend(keys);
                    }
                    Command::Letter(_, letter) => {
                        if let Message::Start(start) = &letter.message {
                            needs.versions.extend(self.version_for(&start.request().0));
                        }
                    }
                    _ => {}
                }
            }
        }
        tickets.extend(&self.wanted);
        needs.tickets = self.to_read(tickets);
        needs
    }

    /// Those of the tickets that are not in memory, once each and in order, with the revision that is.
    pub fn to_read(&self, tickets: impl IntoIterator<Item = TicketId>) -> Vec<(TicketId, u32)> {
        let missing = tickets.into_iter().filter(|&id| self.cache.get(id).is_none());
        let missing: indexmap::IndexSet<_> = missing.collect();
        missing.into_iter().map(|id| (id, self.cache.revision(id))).collect()
    }

    /// Tickets that stand in a queue although they do not exist, as after a deletion by hand.
    pub fn phantoms(&self, facts: &Facts) -> Vec<TicketId> {
        self.wanted.iter().copied().filter(|id| facts.absent.contains(id)).collect()
    }

    pub(super) fn version_for(&self, request: &NewTicket) -> Result<VersionId, Refusal> {
        self.catalog.version(&request.workflow, request.version)
    }

    /// Takes a ticket that was read. Every notice up to its revision must be heard before the next decision.
    pub fn remember(&mut self, stored: Stored) {
        self.cache.catch_up(stored);
    }

    /// Takes in what another replica did to one of our pools.
    pub fn hear(&mut self, version: &Arc<Version>, notice: &Notice, now: Time) {
        self.cache.saw_revision(notice.change.ticket, notice.revision);
        self.scheduler.apply(version, &notice.change, now);
    }

    pub fn snapshot(&mut self, ticket: Arc<Ticket>, now: Time) -> Snapshot {
        let mut outlook = Outlook { now, ..Outlook::default() };
        if !ticket.status().is_finished() {
            outlook.forecast = Some(self.scheduler.forecast(&ticket.progress(now), now));
            let why = |(task, version, step)| (task, self.scheduler.waiting_for(version, step, now));
            outlook.waiting_for = ticket.queued_tasks().map(why).collect();
        }
        Snapshot { ticket, outlook }
    }
}

/// How many commands from the front of a queue make one round.
pub(super) fn batch_len<T>(queue: &VecDeque<Pending<T>>) -> usize {
    let mut weight = 0;
    let fits = |pending: &&Pending<T>| {
        let before = weight;
        weight += pending.command.weight();
        before < ROUND_WEIGHT
    };
    queue.iter().take(ROUND_COMMANDS).take_while(fits).count()
}

impl Planner for Scheduler {
    fn time_after(&mut self, version: &Arc<Version>, task: TaskIndex, now: Time) -> Span {
        Scheduler::time_after(self, version, task, now)
    }

    fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast {
        Scheduler::forecast(self, progress, now)
    }
}
