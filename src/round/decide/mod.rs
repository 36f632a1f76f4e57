//! Decides a round: applies the commands, then fills the free slots of the engines and workers.
//!
//! Each class of commands gets a [`Slice`] of the round, and so does dispatch. What does not fit waits for the next.

mod assign;
mod create;
mod permits;
mod slice;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::smallvec;

pub use self::slice::Stopwatch;

use self::slice::Slice;
use super::cache::Cache;
use super::machine::InFlight;
use super::queues::{CommandClass, FairnessGroup};
use super::{Command, CommandResult, Quarantined, ReadResults, Round, StateMachine, Touched, WakeReason};
use super::{WorkNotice, Write, catch_panic, webhook};
use crate::ticket::{Action, Actor, Context, Message, MessageBody, Quota, Refusal, Reply, Ticket, UniqueKey};
use crate::value::{AttemptId, TicketId, Time, limits};

struct Decider<'a, T> {
    machine: &'a mut StateMachine<T>,
    loaded: &'a ReadResults,
    now: Time,
    round: Round,
    slice: Slice<'a>,
    /// How much the current transition may do before it is interrupted.
    quota: Quota,
    /// The keys that this round's new tickets take.
    new_keys: std::collections::HashSet<UniqueKey>,
}

/// A command waits for a later round, because something that it needs has not been read.
struct Postponed;

type Decision = Result<CommandResult, Postponed>;

impl<T> StateMachine<T> {
    /// Decides the commands that have been selected.
    pub fn decide(&mut self, now: Time, loaded: &ReadResults, stopwatch: Stopwatch) -> Round {
        let round = Round { catalog_revision: self.catalog.revision, ..Round::default() };
        let (slice, quota) = (Slice::start(stopwatch), Quota::FULL);
        let mut decider = Decider { machine: self, loaded, now, round, slice, quota, new_keys: Default::default() };
        decider.remove_unrunnable();
        let wanted_for_permits = decider.follow_permit_orders();
        decider.apply_all();
        decider.assign();
        decider.machine.blocking_tickets.extend(wanted_for_permits);
        decider.seal()
    }

    fn context(&mut self, now: Time, quota: Quota) -> (Context<'_>, &mut Cache) {
        let context = Context {
            now,
            replica: self.replica,
            connected_at: self.connected_at,
            quota,
            full_pools: &self.full_pools,
            calendars: &self.catalog.calendars,
            planner: &mut self.scheduler,
            evaluator: &mut self.evaluator,
            ids: &mut self.ids,
            rng: &mut self.rng,
        };
        (context, &mut self.cache)
    }
}

impl<T> Decider<'_, T> {
    /// Takes the tickets that cannot run out of the queues, so that they block no other.
    fn remove_unrunnable(&mut self) {
        let Self { machine, loaded, round, .. } = self;
        round.quarantined.extend(machine.to_quarantine.drain());
        // Work can outlive its ticket if someone deletes the ticket by hand.
        round.orphans.extend(machine.blocking_tickets.iter().filter(|id| loaded.absent.contains(id)));
        let tickets = round.orphans.iter().chain(round.quarantined.keys()).copied().collect();
        machine.forget(&tickets, self.now);
    }

    fn apply_all(&mut self) {
        let (mut class, mut later) = (CommandClass::Commands, Vec::new());
        // Once one command for a ticket has to wait, so do the later ones.
        let mut postponed = FxHashSet::default();
        for mut pending in std::mem::take(&mut self.machine.queues.selected) {
            let (own_class, ticket) = (CommandClass::of(&pending.command), pending.command.ticket());
            if own_class != class {
                class = own_class;
                self.slice.restart();
            }
            // A continuation has used up a quota already, so it is only worth running with a full one.
            let has_time =
                if class == CommandClass::Continuations { self.slice.is_fresh() } else { !self.slice.is_over() };
            if has_time && !ticket.is_some_and(|id| postponed.contains(&id)) {
                let result = self.apply_catching_panic(&pending.command);
                self.slice.charge(0);
                match result {
                    Ok(result) => {
                        self.round.has_answers |= pending.waiter.is_some();
                        self.machine.in_flight.applied.push((pending, result));
                        continue;
                    }
                    Err(Postponed) if class == CommandClass::Commands => pending.group = FairnessGroup::Slow,
                    Err(Postponed) => {}
                }
            }
            postponed.extend(ticket);
            later.push(pending);
        }
        self.machine.queues.put_back(later);
    }

    /// A panic costs the command's ticket, and nothing else.
    fn apply_catching_panic(&mut self, command: &Command) -> Decision {
        self.quota = self.slice.quota().beyond(command.estimated_bytes());
        // The SLAs of all tickets that one command makes are chosen within this.
        self.machine.evaluator.allow(limits::TASK_STEPS);
        let touched_before = self.machine.in_flight.touched.len();
        catch_panic(|| self.apply(command)).unwrap_or_else(|cause| match command.ticket() {
            Some(ticket) => {
                self.poison(ticket, cause);
                Err(Postponed)
            }
            None => {
                let InFlight { poisoned, touched, .. } = &mut self.machine.in_flight;
                poisoned.extend(touched[touched_before..].iter().map(|&made| (made, cause.clone())));
                Ok(Err(Refusal::Unstorable(cause)))
            }
        })
    }

    /// Takes back all that this round has done to a ticket, and has the next one quarantine it.
    fn poison(&mut self, ticket: TicketId, cause: String) {
        self.machine.cache.remove(ticket);
        self.machine.in_flight.poisoned.insert(ticket, cause.clone());
        self.machine.quarantine(ticket, cause);
    }

    fn apply(&mut self, command: &Command) -> Decision {
        if let Some(result) = self.apply_to_quarantined(command) {
            return result;
        }
        match command {
            Command::Create { requests, caller } => self.create(requests, caller),
            Command::Quote { request, caller } => self.quote(request, caller),
            Command::Act { ticket, action, actor, dry_run } => {
                self.prepare(*ticket, |ticket| ticket.prepare_to_act(action))?;
                match dry_run {
                    true => self.dry_run(*ticket, action, actor),
                    false => self.try_transition(*ticket, |ticket, cx| ticket.act(action, actor, cx)),
                }
            }
            Command::Callback(id, callback) => {
                self.try_transition(id.ticket, |t, cx| t.handle_callback(id.serial, callback, cx))
            }
            Command::Reply(id, reply) => {
                self.note_error(*id, reply);
                self.run_transition(id.ticket, |ticket, cx| ticket.handle_reply(id.serial, reply, cx))
            }
            Command::Lost(id, sender) => {
                self.run_transition(id.ticket, |ticket, cx| ticket.lose_attempt(id.serial, *sender, cx))
            }
            Command::Pick(claim, ticket) => self.pick(*claim, *ticket),
            Command::Undelivered(id, at) => {
                self.run_transition(id.ticket, |ticket, cx| ticket.take_back(id.serial, *at, cx))
            }
            Command::Wake(id, WakeReason::StaleForecast) => self.run_transition(*id, Ticket::correct_forecast),
            Command::Wake(id, _) => self.run_transition(*id, Ticket::wake),
            Command::Message(row, message) => self.deliver(row.id, message),
        }
    }

    /// None unless the command's ticket is in quarantine. There it takes only `retry`, and its messages stay stored.
    fn apply_to_quarantined(&mut self, command: &Command) -> Option<Decision> {
        let id = command.ticket()?;
        let is_retry = matches!(command, Command::Act { action: Action::Retry, dry_run: false, .. });
        let refuse = |cause: &String| Some(Ok(Err(Refusal::Quarantined(cause.clone()))));
        if self.machine.in_flight.poisoned.contains_key(&id) {
            return Some(Err(Postponed));
        }
        // A child that cannot be made has no row to quarantine, so its parent's task fails.
        if let Command::Message(row, message @ Message { body: MessageBody::Start(_), .. }) = command
            && self.loaded.absent.contains(&id)
            && let Some(cause) = self.round.quarantined.remove(&id)
        {
            return Some(Ok(self.mark_read(row.id, message, Err(Refusal::Unstorable(cause)))));
        }
        if let Some(cause) = self.round.quarantined.get(&id) {
            return refuse(cause);
        }
        let Quarantined { cause, is_readable, ticket } = self.loaded.quarantined.get(&id)?;
        match command {
            _ if self.round.released.contains(&id) => Some(Err(Postponed)),
            Command::Act { actor, .. } if is_retry && *is_readable => {
                self.round.released.push(id);
                ticket.iter().for_each(|ticket| self.machine.cache.insert(Ticket::clone(ticket)));
                Some(self.run_transition(id, |ticket, cx| ticket.leave_quarantine(actor, cx)))
            }
            _ => refuse(cause),
        }
    }

    /// Tells the scheduler what is wrong with an engine, so that people can be shown.
    fn note_error(&mut self, attempt: AttemptId, reply: &Reply) {
        let StateMachine { cache, scheduler, .. } = &mut *self.machine;
        if let Some(error) = reply.engine_error()
            && let Some(engine) = cache.get(attempt.ticket).and_then(|ticket| ticket.engine_of(attempt.serial))
        {
            scheduler.note_error(engine, &error);
        }
    }

    /// Postpones the command if `is_prepared` finds blobs missing, and has the next round read them.
    fn prepare(&mut self, id: TicketId, is_prepared: impl FnOnce(&mut Ticket) -> bool) -> Result<(), Postponed> {
        let Some(ticket) = self.machine.cache.get_mut(id) else { return Ok(()) };
        if is_prepared(ticket) {
            return Ok(());
        }
        self.machine.required_blobs.insert(id, ticket.take_required_blobs());
        Err(Postponed)
    }

    /// Runs a transition that cannot be refused.
    fn run_transition(&mut self, id: TicketId, transition: impl FnOnce(&mut Ticket, &mut Context)) -> Decision {
        self.try_transition(id, |ticket, cx| {
            transition(ticket, cx);
            Ok(())
        })
    }

    fn try_transition(
        &mut self,
        id: TicketId,
        transition: impl FnOnce(&mut Ticket, &mut Context) -> Result<(), Refusal>,
    ) -> Decision {
        let (mut cx, cache) = self.machine.context(self.now, self.quota);
        let Some(ticket) = cache.get_mut(id) else {
            let unknown = Err(Refusal::UnknownTicket(id));
            return if self.loaded.absent.contains(&id) { Ok(unknown) } else { Err(Postponed) };
        };
        let (entries, bytes) = (ticket.unsealed_entries(), ticket.unsealed_bytes());
        cx.quota = cx.quota.beyond(bytes);
        let result = transition(ticket, &mut cx);
        let changed = ticket.unsealed_entries() > entries;
        self.slice.charge(ticket.unsealed_bytes().saturating_sub(bytes));
        self.report_changes(id);
        Ok(result.map(|()| smallvec![Touched { id, ticket: None, changed }]))
    }

    fn dry_run(&mut self, id: TicketId, action: &Action, actor: &Actor) -> Decision {
        let mut tried = None;
        let result = self.try_transition(id, |ticket, cx| {
            let mut copy = ticket.clone();
            cx.dry_run(|cx| copy.act(action, actor, cx))?;
            let changed = copy.unsealed_entries() > ticket.unsealed_entries();
            tried = Some(Touched { id, ticket: Some(Arc::new(copy)), changed });
            Ok(())
        })?;
        Ok(tried.map_or(result, |tried| Ok(smallvec![tried])))
    }

    /// Passes a ticket's changes of work on to the owners of their pools.
    fn report_changes(&mut self, id: TicketId) {
        let StateMachine { cache, scheduler, in_flight, required_blobs, .. } = &mut *self.machine;
        let Some(ticket) = cache.get_mut(id) else { return };
        let revision = ticket.revision() + 1;
        in_flight.touched.push(id);
        let blobs = ticket.take_required_blobs();
        if !blobs.is_empty() {
            required_blobs.entry(id).or_default().extend(blobs);
        }
        ticket.report_work_changes(|version, change| {
            if scheduler.apply(version, &change, self.now) {
                in_flight.scheduled.push((version.clone(), change));
            } else if let Some(work) = change.work() {
                self.round.notices.push(WorkNotice { pool: work.pool.clone(), revision, change });
            }
        });
        #[cfg(test)]
        if self.machine.fail_point.take_if(|failing| *failing == id).is_some() {
            std::panic::resume_unwind(Box::new("a fail point"));
        }
    }

    fn deliver(&mut self, row: i64, message: &Message) -> Decision {
        let id = message.recipient;
        self.prepare(id, |ticket| ticket.prepare_to_receive(&message.body))?;
        let mut result = self.run_transition(id, |ticket, cx| ticket.handle_message(&message.body, cx))?;
        if let (Err(_), MessageBody::Start(start)) = (&result, &message.body) {
            result = self.create_child(id, start)?;
        }
        Ok(self.mark_read(row, message, result))
    }

    fn mark_read(&mut self, row: i64, message: &Message, result: CommandResult) -> CommandResult {
        if let Err(refusal) = &result {
            self.round.bounces.extend(message.bounce(&refusal.to_string()).map(|bounce| (message.recipient, bounce)));
        }
        self.round.messages_read.push((message.recipient, row));
        result
    }

    /// Turns each touched ticket into a write, or into a check of its revision if it has not changed.
    fn seal(mut self) -> Round {
        let mut touched = std::mem::take(&mut self.machine.in_flight.touched);
        touched.sort_unstable();
        touched.dedup();
        self.round.writes.reserve_exact(touched.len());
        for &id in &touched {
            if let Err(cause) = catch_panic(|| self.seal_ticket(id)) {
                // A new ticket takes its batch along.
                let batch = self.round.batches.iter().find(|batch| batch.contains(&id)).cloned();
                let poisoned = batch.unwrap_or(vec![id]).into_iter().map(|id| (id, cause.clone()));
                self.machine.in_flight.poisoned.extend(poisoned);
            }
        }
        self.machine.in_flight.touched = touched;
        self.round.leave_out(&self.machine.in_flight.poisoned.keys().copied().collect());
        self.round
    }

    fn seal_ticket(&mut self, id: TicketId) {
        match self.machine.cache.seal(id) {
            Some((ticket, Some(delta))) => {
                let webhooks = webhook::of(&ticket, &delta.history, &self.machine.catalog);
                self.round.writes.push(Write { ticket, delta, webhooks });
            }
            Some((ticket, None)) => self.round.checks.push((id, ticket.revision())),
            None => {}
        }
    }
}
