//! One run: the service's own [`StateMachine`], turned in virtual time, with a store that always commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::arrivals::Arrival;
use super::file::{EngineChange, EngineModel};
use super::fleet::Fleet;
use super::hours::next_change;
use super::judge::Judge;
use super::outcome::Outcome;
use super::policy::{LAST, Levels, Policy};
use super::scenario::{Behaviour, MAX_SLOTS, Modelled, Scenario};
use crate::catalog::{Catalog, Published, Staffing};
use crate::round::{
    Claim, Command, CommandResult, CommitOutcome, LeftOut, MessageRow, ReadResults, StateMachine, WakeReason, Write,
};
use crate::scheduler::Claimer;
use crate::ticket::{
    Action, Actor, Callback, Caller, ClaimId, Dispatch, FrontierTask, HistoryKind, NewTicket, PERMITS_POOL, Patch,
    Reply, Ticket, WorkerName,
};
use crate::value::{Json, Name, ReplicaId, Span, TicketId, Time, VersionId, When};
use crate::workflow::{Kind, Task, TaskIndex, Version, WhenLate, Workflow};

/// Progress is told once per this many rounds.
const TELL_EVERY: usize = 1_024;

pub struct Trial<'a> {
    pub scenario: &'a Scenario,
    /// Some of the scenario's, in order, and at least one.
    pub arrivals: &'a [Arrival],
    pub policy: Policy,
    /// For each of the scenario's pools.
    pub slots: &'a [(Name, u32)],
    /// The run is given up once more tickets than this have missed.
    pub most_missed: u64,
    /// Is told the share of the tickets that have finished.
    pub progress: &'a (dyn Fn(f64) + Sync),
}

enum Event {
    /// An attempt ends in this pool. A worker that has run out of time reports nothing.
    End(usize, Option<Command>),
    /// For one pass of a task.
    Signal(TicketId, TaskIndex, u32, Json),
    /// A rival policy looks whether the ticket is late.
    Expire(TicketId),
    HalfTime(TicketId),
    Autoscale(usize),
    /// The pool of this engine or worker may have opened or closed.
    Shift(usize),
    Change(usize, EngineChange),
}

struct Run<'a> {
    trial: &'a Trial<'a>,
    /// A creation waits under the index of its arrival.
    machine: StateMachine<usize>,
    loaded: ReadResults,
    fleet: Fleet,
    judge: Judge<'a>,
    levels: Levels,
    /// By time, then in the order in which they were planned.
    events: BTreeMap<(Span, u64), Event>,
    planned: u64,
    /// Each worker always has a claim open. They are kept by the worker's place in the fleet.
    claims: FxHashMap<usize, ClaimId>,
    claims_so_far: u64,
    /// When a ticket last changed.
    written_at: Span,
    /// Apart from the events, which are few and change at every step.
    wakes: BTreeSet<(Span, TicketId)>,
    wake_of: FxHashMap<TicketId, Span>,
    arrived: usize,
    rounds: usize,
    start: Time,
    now: Span,
    rng: Rng,
}

impl Trial<'_> {
    pub fn run(&self) -> Outcome {
        let mut run = Run::new(self);
        while let Some(next) = run.next_moment().filter(|_| run.judge.missed <= self.most_missed) {
            run.now = run.now.max(next);
            run.submit_what_is_due();
            run.round();
        }
        if run.judge.missed <= self.most_missed {
            for _ in 0..run.judge.unfinished() {
                run.judge.fail(|| "a ticket never finished, since no engine or worker could take its task".into());
            }
        }
        let usage = run.fleet.usage(run.judge.ended);
        run.judge.outcome(self.scenario, self.policy, usage)
    }
}

impl<'a> Run<'a> {
    fn new(trial: &'a Trial<'a>) -> Self {
        let (scenario, now) = (trial.scenario, trial.arrivals[0].at);
        let (mut catalog, mut loaded) = (Catalog::default(), ReadResults::default());
        for (id, modelled) in (0..).map(VersionId).zip(&scenario.workflows) {
            // A policy changes nothing that the checks look at.
            let Ok(workflow) = Workflow::compile(&trial.policy.adapt(&modelled.definition)) else { continue };
            catalog.workflows.insert(workflow.name.clone(), Published { default: 1, versions: vec![id] });
            loaded.versions.insert(id, Ok(Arc::new(Version { id, number: 1, workflow })));
        }
        let fleet = Fleet::new(scenario, trial.slots, now);
        catalog.calendars = scenario.hours.calendars.clone();
        for (pool, calendar) in &scenario.hours.pools {
            let workers = fleet.engines().iter().filter(|it| it.is_worker && it.pool == *pool);
            // The rivals know nothing of closed hours.
            let calendar = (trial.policy == Policy::Hooke).then(|| calendar.clone());
            catalog.staffing.insert(pool.clone(), Staffing { slots: workers.map(|it| it.slots).sum(), calendar });
        }
        let mut machine = StateMachine::new(ReplicaId::default(), usize::MAX, scenario.seed);
        machine.set_catalog(catalog.into(), scenario.start + now);
        machine.scheduler.set_engines(fleet.specs(), scenario.start + now);
        trial.slots.iter().for_each(|(pool, _)| machine.adopt(pool.clone(), None, scenario.start + now));
        machine.adopt(PERMITS_POOL, None, scenario.start + now);
        let mut run = Self {
            trial,
            machine,
            loaded,
            fleet,
            judge: Judge::new(scenario, trial.arrivals),
            levels: Levels::new(trial.arrivals),
            events: BTreeMap::new(),
            planned: 0,
            claims: FxHashMap::default(),
            claims_so_far: 0,
            written_at: now,
            wakes: BTreeSet::new(),
            wake_of: FxHashMap::default(),
            arrived: 0,
            rounds: 0,
            start: scenario.start,
            now,
            rng: Rng::with_seed(!scenario.seed),
        };
        for ((at, engine, _), change) in run.fleet.changes() {
            run.plan(at, Event::Change(engine, change));
        }
        for engine in (0..scenario.engines.len()).filter(|&engine| scenario.engines[engine].autoscale.is_some()) {
            run.plan(now, Event::Autoscale(engine));
        }
        (0..scenario.engines.len()).for_each(|index| run.follow_hours(index));
        run
    }

    /// Lets an engine or a worker take tasks if its pool is open now, and plans the next look at that.
    fn follow_hours(&mut self, index: usize) {
        let (EngineModel { name, pool, .. }, now) = (&self.fleet.engines()[index], self.start + self.now);
        let calendar = self.trial.scenario.hours.of_pool(pool);
        if calendar.definition().is_some() {
            self.machine.scheduler.set_congested(name, !calendar.is_open(now), now);
            self.plan(next_change(calendar, now) - self.start, Event::Shift(index));
        }
        self.claim(index);
    }

    /// Opens a new claim with the slots that it has now, if this one of the fleet is a worker and at work.
    fn claim(&mut self, index: usize) {
        let EngineModel { name, pool, slots, is_worker: true, .. } = &self.fleet.engines()[index] else { return };
        self.claims_so_far += 1;
        let (id, now) = (ClaimId(self.claims_so_far), self.start + self.now);
        if let Some(last) = self.claims.remove(&index) {
            self.machine.abandon_claim(last, now);
        }
        if *slots == 0 || !self.trial.scenario.hours.of_pool(pool).is_open(now) {
            return;
        }
        self.claims.insert(index, id);
        let by =
            Claimer { pool: pool.clone(), worker: WorkerName(name.clone()), slots: *slots, scope: Default::default() };
        self.machine.claim(id, Claim { by, lease: None, until: Time::MAX, pick: None }, Vec::new(), now);
    }

    fn plan(&mut self, at: Span, event: Event) {
        self.planned += 1;
        self.events.insert((at, self.planned), event);
    }

    fn next_moment(&self) -> Option<Span> {
        if self.machine.is_busy() {
            return Some(self.now);
        }
        let arrival = self.trial.arrivals.get(self.arrived).map(|arrival| arrival.at);
        let event = self.events.first_key_value().map(|((at, _), _)| *at);
        let wake = self.machine.next_wake().filter(|&at| at < Time::MAX).map(|at| at - self.start);
        let other = [arrival, self.wakes.first().map(|(at, _)| *at), wake].into_iter().flatten().min();
        let next =
            if other.is_none() && self.only_waits_in_vain() { None } else { other.into_iter().chain(event).min() };
        next.filter(|_| arrival.is_some() || self.judge.unfinished() > 0)
    }

    /// Whether all that is planned is autoscaling and shifts, each of which has been tried since the last change of a ticket.
    fn only_waits_in_vain(&self) -> bool {
        self.events.values().all(|event| match *event {
            Event::Autoscale(engine) => self.fleet.engines()[engine].autoscale < Some(self.now - self.written_at),
            Event::Shift(engine) => {
                let calendar = self.trial.scenario.hours.of_pool(&self.fleet.engines()[engine].pool);
                calendar.between(self.start + self.written_at, self.start + self.now) > Span::ZERO
            }
            _ => false,
        })
    }

    fn submit_what_is_due(&mut self) {
        while let Some(entry) = self.events.first_entry().filter(|entry| entry.key().0 <= self.now) {
            let event = entry.remove();
            if let Some(command) = self.command_for(event) {
                self.machine.submit(command, None);
            }
        }
        while let Some(&(_, ticket)) = self.wakes.first().filter(|(at, _)| *at <= self.now) {
            self.wakes.pop_first();
            self.machine.submit(Command::Wake(ticket, WakeReason::Timer), None);
        }
        let Trial { scenario, arrivals, policy, progress, .. } = *self.trial;
        while let Some(arrival) = arrivals.get(self.arrived).filter(|arrival| arrival.at <= self.now) {
            let request = NewTicket {
                workflow: scenario.workflows[arrival.workflow].workflow.name.clone(),
                tenant: arrival.tenant.map(|(index, member)| match (&scenario.tenants[index as usize], member) {
                    (name, 0) => name.clone(),
                    (name, member) => smol_str::format_smolstr!("{name}-{member}"),
                }),
                data: arrival.data.clone(),
                deadline: policy
                    .allowed(arrival, &self.levels, self.start)
                    .map(|allowed| When::At(self.start + self.now + allowed)),
                value: Some(arrival.value),
                ..NewTicket::default()
            };
            self.machine
                .submit(Command::Create { requests: vec![request], caller: Caller::default() }, Some(self.arrived));
            self.arrived += 1;
        }
        self.rounds += 1;
        if self.rounds.is_multiple_of(TELL_EVERY) {
            progress(self.arrived.saturating_sub(self.judge.unfinished()) as f64 / arrivals.len() as f64);
        }
    }

    fn command_for(&mut self, event: Event) -> Option<Command> {
        let act = |ticket, action| Command::Act { ticket, action, actor: Actor::default(), dry_run: false };
        match event {
            Event::End(pool, report) => {
                self.fleet.end(pool, self.now);
                report
            }
            Event::Signal(id, task, pass, body) => {
                let ticket = self.machine.ticket(id).filter(|ticket| ticket.pass(task) == pass)?;
                let Task { id: task, kind: Kind::Signal { name, .. }, .. } = &ticket.version().workflow[task] else {
                    return None;
                };
                Some(act(
                    id,
                    Action::Signal { name: name.clone(), body, task: Some(task.clone()), idempotency_key: None },
                ))
            }
            Event::Expire(ticket) => self.expire(ticket).map(|action| act(ticket, action)),
            Event::HalfTime(id) => {
                let ticket = self.machine.ticket(id)?.clone();
                let forecast = self.machine.live_status(&ticket, self.start + self.now).forecast?;
                self.judge.note_half_time(id, forecast.chance);
                None
            }
            Event::Autoscale(engine) => {
                let EngineModel { pool, autoscale, .. } = self.fleet.engines()[engine].clone();
                self.plan(self.now + autoscale?, event);
                let needed = self.machine.scheduler.pool(&pool, self.start + self.now).slots_needed;
                let slots = Some(needed.min(MAX_SLOTS.into()) as u32);
                self.command_for(Event::Change(engine, EngineChange { at: self.now, slots, slowdown: None }))
            }
            Event::Shift(engine) => {
                self.follow_hours(engine);
                None
            }
            Event::Change(engine, change) => {
                self.fleet.change(engine, change, self.now);
                self.machine.scheduler.set_engines(self.fleet.specs(), self.start + self.now);
                self.claim(engine);
                None
            }
        }
    }

    /// What a rival does with a ticket, whose true deadline the scheduler does not see, once it counts as late.
    fn expire(&mut self, id: TicketId) -> Option<Action> {
        let (arrival, ticket) = (self.judge.arrival_of(id)?, self.machine.ticket(id)?.clone());
        let deadline = arrival.deadline(&ticket, self.start, self.now)?;
        let is_late_at = deadline + Span::from_micros(1) - self.path_left(&ticket);
        if self.now < is_late_at {
            // The deadline of a clock that stands is always as far away, however near that is.
            let pause = ticket.header().clock_stopped_at().and(arrival.allowed).unwrap_or_default().times(0.05);
            self.plan(is_late_at.max(self.now + pause), Event::Expire(id));
            return None;
        }
        match ticket.header().when_late {
            WhenLate::Yield => Some(Action::Patch(Patch {
                deadline: Some(Some(When::At(self.start + LAST + deadline))),
                ..Patch::default()
            })),
            WhenLate::Fail => Some(Action::Cancel),
            WhenLate::KeepPlace => None,
        }
    }

    /// The time that a ticket needs if it never waits again, as far as the policy looks ahead.
    fn path_left(&self, ticket: &Ticket) -> Span {
        if self.trial.policy != Policy::Edf || ticket.header().when_late != WhenLate::Yield {
            return Span::ZERO;
        }
        let paths = &self.trial.scenario.workflows[ticket.version().id.0 as usize].paths;
        let left = |task: FrontierTask| match task.queued {
            0 => paths.after(task.step.task),
            _ => paths.length() - paths.latest_start(task.step.task),
        };
        ticket
            .progress(&self.trial.scenario.hours.calendars, self.start + self.now)
            .frontier
            .into_iter()
            .map(left)
            .max()
            .unwrap_or_default()
    }

    fn round(&mut self) {
        self.machine.select_commands();
        let round = self.machine.decide(self.start + self.now, &self.loaded, &|| Span::ZERO);
        let bounces = round.bounces.clone();
        let effects = self.machine.settle(round, &CommitOutcome::Committed(LeftOut::default()), self.start + self.now);
        effects.answers.into_iter().for_each(|(arrival, answer)| self.created(arrival, answer));
        for calls in effects.claims.into_iter().filter_map(|(_, answer)| answer.calls?.ok()) {
            for call in &calls {
                let workflows = &self.trial.scenario.workflows;
                let modelled = workflows.iter().find(|it| it.workflow.name == call.job.ticket.workflow);
                modelled.map(|modelled| self.dispatch(call, modelled));
            }
            // A claim without an end is answered only with a task.
            self.claim(self.fleet.index_of(&calls[0].engine));
        }
        effects.writes.into_iter().for_each(|write| self.act_on(write));
        bounces
            .into_iter()
            .for_each(|(_, message)| self.machine.submit(Command::Message(MessageRow::default(), message), None));
        // Every ticket that matters is in memory, so one that a command waits for has ended or is yet to be made.
        self.loaded.absent.clear();
        if self.machine.is_busy() {
            self.machine.select_commands();
            self.loaded.absent.extend(self.machine.read_plan().tickets.into_iter().map(|(ticket, _)| ticket));
        }
    }

    fn created(&mut self, index: usize, answer: CommandResult) {
        let arrival = &self.trial.arrivals[index];
        let made = answer.inspect_err(|refusal| self.judge.fail(|| refusal.to_string()));
        for ticket in made.into_iter().flatten().filter_map(|touched| touched.ticket) {
            self.judge.admit(&ticket, index);
            let (at, event) = match self.trial.policy {
                Policy::Hooke => (arrival.reaches(0.5, self.start), Event::HalfTime(ticket.id())),
                _ => (
                    arrival.reaches(1.0, self.start).map(|at| at - self.path_left(&ticket)),
                    Event::Expire(ticket.id()),
                ),
            };
            if let Some(at) = at {
                self.plan(at, event);
            }
        }
    }

    fn act_on(&mut self, Write { ticket, delta, .. }: Write) {
        let id = ticket.id();
        self.written_at = self.now;
        let modelled = &self.trial.scenario.workflows[ticket.version().id.0 as usize];
        delta.dispatches.iter().for_each(|dispatch| _ = self.dispatch(dispatch, modelled));
        delta
            .messages
            .into_iter()
            .for_each(|message| self.machine.submit(Command::Message(MessageRow::default(), message), None));
        if delta.row_changed || ticket.header().is_at_risk() {
            self.set_wake(&ticket);
        }
        if delta.row_changed {
            self.judge.see(&ticket, self.now);
        }
        for entry in delta.history.iter().filter(|entry| entry.kind == HistoryKind::Waiting) {
            if let Some(task) = entry.task.as_ref().and_then(|task| modelled.workflow.task_named(task))
                && let Some(signal) = modelled.signals.get(&modelled.workflow[task].id)
            {
                let (body, takes) = (self.output(signal), signal.draw(0.0, &mut self.rng));
                self.plan(self.now + takes, Event::Signal(id, task, entry.pass.unwrap_or(1), body));
            }
        }
    }

    /// Only a ticket's first warning is judged, so one that has had it can catch up on the rest at its next step.
    fn set_wake(&mut self, ticket: &Ticket) {
        let id = ticket.id();
        let wake =
            ticket.wake_at().filter(|_| !ticket.is_at_rest() && !ticket.only_runs_late()).map(|at| at - self.start);
        let replaced = match wake {
            Some(at) => {
                self.wakes.insert((at, id));
                self.wake_of.insert(id, at)
            }
            None => self.wake_of.remove(&id),
        };
        if let Some(at) = replaced.filter(|&at| Some(at) != wake) {
            self.wakes.remove(&(at, id));
        }
    }

    fn dispatch(&mut self, Dispatch { engine, claim, timeout, job, .. }: &Dispatch, modelled: &Modelled) -> Option<()> {
        let task = modelled.tasks.get(&job.task)?;
        let (pool, takes) = self.fleet.start(engine, task, job.budget_ms, self.now, &mut self.rng)?;
        let timeout = timeout.unwrap_or(takes);
        let reply = if takes > timeout {
            Reply::TimedOut
        } else if task.fails > 0.0 && self.rng.f64() < task.fails {
            Reply::Failed { status: Some(500), message: "it was drawn to fail".into() }
        } else {
            Reply::Succeeded(self.output(task))
        };
        let at = self.fleet.time_when_done(pool, takes.min(timeout), self.now) + self.trial.scenario.overhead;
        let call_back = |callback| Command::Callback(job.attempt_id, callback);
        let report = match reply {
            reply if claim.is_none() => Some(Command::Reply(job.attempt_id, reply)),
            Reply::Succeeded(output) => Some(call_back(Callback::Complete(output))),
            Reply::Failed { message, .. } => Some(call_back(Callback::Fail { error: message, retry: true })),
            _ => None,
        };
        self.plan(at, Event::End(pool, report));
        Some(())
    }

    fn output(&mut self, behaviour: &Behaviour) -> Json {
        self.rng.choice(&behaviour.outputs).cloned().unwrap_or_else(Json::empty_object)
    }
}
