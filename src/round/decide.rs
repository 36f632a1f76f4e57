//! The heart of a round: apply the commands, then give away the slots.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::cache::Cache;
use super::core::{Outcome, Pending, batch_len};
use super::{Command, Core, Facts, Notice, Round, Write, webhook};
use crate::ticket::{Action, Admitted, Caller, Context, Letter, Message, NewTicket, Refusal, Ticket};
use crate::value::{Name, TicketId, Time, limits};

/// Commands can cost far more than they weigh. Once they have cost this much, in bytes that tickets
/// grew by, the rest wait for the next round; and so again for dispatches.
const MOST_EFFORT: usize = 16 << 20;
/// What one step of an expression counts as.
const EFFORT_PER_STEP: usize = 8;
const EFFORT_PER_DISPATCH: usize = 4_000;
const EFFORT_PER_REPLAYED_TASK: usize = 100;
const DISPATCHES_AT_A_TIME: usize = 64;

struct Deciding<'a, T> {
    core: &'a mut Core<T>,
    facts: &'a Facts,
    now: Time,
    round: Round,
    /// The keys that this round's new tickets take.
    new_keys: HashMap<(Name, String), TicketId>,
    /// Once one command for a ticket has to wait, so do the later ones.
    postponed: FxHashSet<TicketId>,
    effort: usize,
}

/// What one request of a creation comes to.
enum Creation<'a> {
    New(TicketId, Admitted<'a>),
    Repeat(TicketId),
}

impl<T> Core<T> {
    pub fn decide(&mut self, now: Time, facts: &Facts) -> Round {
        let (commands, creations) = (batch_len(&self.commands), batch_len(&self.creations));
        let batch: Vec<_> = self.commands.drain(..commands).chain(self.creations.drain(..creations)).collect();
        let round = Round { catalog_revision: self.catalog.revision, ..Round::default() };
        let mut deciding = Deciding {
            core: self,
            facts,
            now,
            round,
            new_keys: HashMap::new(),
            postponed: FxHashSet::default(),
            effort: 0,
        };
        let mut later = Vec::new();
        for pending in batch {
            match deciding.apply(&pending.command) {
                Some(outcome) => {
                    deciding.round.has_answers |= pending.waiter.is_some();
                    deciding.core.unsettled.applied.push((pending, outcome));
                }
                None => {
                    deciding.postponed.extend(pending.command.ticket());
                    later.push(pending);
                }
            }
        }
        let creation_waits = later.iter().any(|pending| pending.command.ticket().is_none());
        deciding.core.awaited = facts.keys.values().flatten().copied().filter(|_| creation_waits).collect();
        deciding.core.put_back(later);
        deciding.assign();
        deciding.seal()
    }

    pub(super) fn put_back(&mut self, commands: Vec<Pending<T>>) {
        for pending in commands.into_iter().rev() {
            self.queue_for(&pending.command).push_front(pending);
        }
    }

    fn context(&mut self, now: Time) -> (Context<'_>, &mut Cache) {
        let context = Context {
            now,
            replica: self.replica,
            connected_at: self.connected_at,
            planner: &mut self.scheduler,
            evaluator: &mut self.evaluator,
            ids: &mut self.ids,
            rng: &mut self.rng,
        };
        (context, &mut self.cache)
    }
}

impl<T> Deciding<'_, T> {
    /// None if the round is full, or if something that the command needs has not been read.
    fn apply(&mut self, command: &Command) -> Option<Outcome> {
        if self.effort > MOST_EFFORT || command.ticket().is_some_and(|id| self.postponed.contains(&id)) {
            return None;
        }
        if let Command::Act { ticket, action: Action::Migrate(migration), .. } = command {
            let copied = self.core.cache.get(*ticket).map(|ticket| ticket.bytes());
            self.effort +=
                copied.map_or(0, |bytes| bytes + EFFORT_PER_REPLAYED_TASK * migration.target.workflow.tasks.len());
        }
        match command {
            Command::Create { requests, caller } => self.create(requests, caller),
            Command::Act { ticket, action, actor, dry_run: true } => self.try_out(*ticket, action, actor),
            Command::Act { ticket, action, actor, .. } => self.change(*ticket, |t, cx| t.act(action, actor, cx)),
            Command::Callback(id, callback) => self.change(id.ticket, |t, cx| t.call_back(id.serial, callback, cx)),
            Command::Reply(id, reply) => self.tell(id.ticket, |ticket, cx| ticket.answer(id.serial, reply, cx)),
            Command::Lost(id, sender) => self.tell(id.ticket, |ticket, cx| ticket.lose(id.serial, *sender, cx)),
            Command::Wake(id) => self.tell(*id, Ticket::wake),
            Command::Letter(row, letter) => self.deliver(*row, letter),
        }
    }

    fn tell(&mut self, id: TicketId, transition: impl FnOnce(&mut Ticket, &mut Context)) -> Option<Outcome> {
        self.change(id, |ticket, cx| {
            transition(ticket, cx);
            Ok(())
        })
    }

    fn change(
        &mut self,
        id: TicketId,
        transition: impl FnOnce(&mut Ticket, &mut Context) -> Result<(), Refusal>,
    ) -> Option<Outcome> {
        let (mut cx, cache) = self.core.context(self.now);
        let Some(ticket) = cache.get_mut(id) else {
            return self.facts.absent.contains(&id).then_some(Outcome::Refused(Refusal::UnknownTicket(id)));
        };
        let before = ticket.unsealed_entries();
        let result = transition(ticket, &mut cx).map(|()| smallvec![(id, ticket.unsealed_entries() > before)]);
        self.post(id);
        Some(result.map_or_else(Outcome::Refused, Outcome::Done))
    }

    fn try_out(&mut self, id: TicketId, action: &Action, actor: &Name) -> Option<Outcome> {
        let mut tried = None;
        let outcome = self.change(id, |ticket, cx| {
            let mut copy = ticket.clone();
            copy.act(action, actor, cx)?;
            let changed = copy.unsealed_entries() > ticket.unsealed_entries();
            tried = Some(Outcome::Tried(Arc::new(copy), changed));
            Ok(())
        });
        tried.or(outcome)
    }

    /// Passes a ticket's changes of work on to the owners of their pools.
    fn post(&mut self, id: TicketId) {
        let Core { cache, scheduler, unsettled, evaluator, .. } = &mut *self.core;
        self.effort += cache.take_growth(id) + EFFORT_PER_STEP * evaluator.take_steps();
        let Some(ticket) = cache.get_mut(id) else { return };
        let revision = ticket.revision() + 1;
        unsettled.touched.push(id);
        ticket.post(|version, change| {
            if scheduler.apply(version, &change, self.now) {
                unsettled.scheduled.push((version.clone(), change));
            } else if let Some(work) = change.work() {
                self.round.notices.push(Notice { pool: work.pool.clone(), revision, change });
            }
        });
    }

    fn create(&mut self, requests: &[NewTicket], caller: &Caller) -> Option<Outcome> {
        let mut creations = Vec::with_capacity(requests.len());
        let mut own_keys = HashMap::new();
        for (index, request) in requests.iter().enumerate() {
            match self.admit(request, &mut own_keys)? {
                Ok(creation) => creations.push(creation),
                Err(refusal) => return Some(Outcome::Refused(Refusal::InBatch { index, refusal: refusal.into() })),
            }
        }
        let tasks = creations.iter().map(|creation| match creation {
            Creation::New(_, admitted) => admitted.task_count(),
            Creation::Repeat(_) => 0,
        });
        if tasks.sum::<usize>() > limits::BATCH_TASKS {
            let cause = "have more than the limit of 500,000 tasks in all; send smaller batches".into();
            return Some(Outcome::Refused(Refusal::PastLimit { field: "tickets", cause }));
        }
        self.new_keys.extend(own_keys.into_iter().map(|(key, (id, _))| (key, id)));
        let made = creations.into_iter().map(|creation| match creation {
            Creation::New(id, admitted) => {
                let (mut cx, cache) = self.core.context(self.now);
                cache.insert(Ticket::create(id, admitted, caller, None, &mut cx));
                self.post(id);
                (id, true)
            }
            Creation::Repeat(id) => {
                self.core.unsettled.touched.push(id);
                (id, false)
            }
        });
        Some(Outcome::Done(made.collect()))
    }

    /// `own_keys` holds the id and the fingerprint for each key that this creation takes.
    fn admit<'r>(
        &mut self,
        request: &'r NewTicket,
        own_keys: &mut HashMap<(Name, String), (TicketId, Option<&'r String>)>,
    ) -> Option<Result<Creation<'r>, Refusal>> {
        let Some(key) = &request.key else { return self.admit_new(request) };
        let (slot, fingerprint) = ((request.workflow.clone(), key.clone()), request.fingerprint());
        let (ticket, theirs) = match (own_keys.get(&slot), self.new_keys.get(&slot).copied()) {
            (Some((id, theirs)), _) => (*id, *theirs),
            (None, new) => match new.or(*self.facts.keys.get(&slot)?) {
                Some(id) => (id, self.core.cache.get(id)?.head().fingerprint.as_ref()),
                None => {
                    let admitted = self.admit_new(request)?;
                    if let Ok(Creation::New(id, _)) = admitted {
                        own_keys.insert(slot, (id, fingerprint));
                    }
                    return Some(admitted);
                }
            },
        };
        Some(match theirs == fingerprint {
            true => Ok(Creation::Repeat(ticket)),
            false => Err(Refusal::KeyTaken { key: key.clone(), ticket }),
        })
    }

    fn admit_new<'r>(&mut self, request: &'r NewTicket) -> Option<Result<Creation<'r>, Refusal>> {
        let admitted = self.against_version(request)?;
        Some(admitted.map(|admitted| Creation::New(self.core.ids.issue(self.now), admitted)))
    }

    fn against_version<'r>(&self, request: &'r NewTicket) -> Option<Result<Admitted<'r>, Refusal>> {
        Some(match self.core.version_for(request) {
            Ok(version) => request.admit(self.facts.versions.get(&version)?.clone()),
            Err(refusal) => Err(refusal),
        })
    }

    fn deliver(&mut self, row: i64, letter: &Letter) -> Option<Outcome> {
        let id = letter.recipient;
        let mut outcome = self.tell(id, |ticket, cx| ticket.receive(&letter.message, cx))?;
        if let (Outcome::Refused(_), Message::Start(start)) = (&outcome, &letter.message) {
            let (request, caller) = start.request();
            outcome = match self.against_version(&request)? {
                Ok(admitted) => {
                    let (mut cx, cache) = self.core.context(self.now);
                    cache.insert(Ticket::create(id, admitted, &caller, Some(start.parent), &mut cx));
                    self.post(id);
                    Outcome::Done(smallvec![])
                }
                Err(refusal) => Outcome::Refused(refusal),
            };
        }
        if let Outcome::Refused(refusal) = &outcome {
            self.round.bounces.extend(letter.bounce(&refusal.to_string()));
        }
        self.round.letters_read.push((id, row));
        Some(outcome)
    }

    fn assign(&mut self) {
        (self.effort, self.core.more_to_assign) = (0, true);
        while self.core.more_to_assign && self.effort <= MOST_EFFORT {
            let Core { cache, scheduler, .. } = &mut *self.core;
            let assigned = scheduler.assign(self.now, DISPATCHES_AT_A_TIME, &|id| cache.get(id).is_some());
            let mut went_out = 0;
            for assignment in &assigned.assignments {
                let (mut cx, cache) = self.core.context(self.now);
                let opened = cache.get_mut(assignment.ticket).is_some_and(|ticket| ticket.start(assignment, &mut cx));
                went_out += usize::from(opened);
                self.effort += EFFORT_PER_DISPATCH;
                self.post(assignment.ticket);
            }
            // A run whose input could not be made has left its slot free.
            self.core.more_to_assign = went_out == DISPATCHES_AT_A_TIME || went_out < assigned.assignments.len();
            self.core.wanted = assigned.wanted;
        }
    }

    fn seal(mut self) -> Round {
        let Core { cache, catalog, unsettled, .. } = self.core;
        unsettled.touched.sort_unstable();
        unsettled.touched.dedup();
        self.round.writes.reserve_exact(unsettled.touched.len());
        for &id in &unsettled.touched {
            let Some((ticket, delta)) = cache.seal(id) else { continue };
            let Some(delta) = delta else {
                self.round.checks.push((id, ticket.revision()));
                continue;
            };
            for entry in &delta.history {
                webhook::deliveries(&ticket, entry, &catalog.subscriptions, &mut self.round.deliveries);
            }
            self.round.writes.push(Write { ticket, delta });
        }
        self.round
    }
}
