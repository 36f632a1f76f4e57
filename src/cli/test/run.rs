//! Takes one ticket and its children through their real transitions in virtual time.
//!
//! This file plays everything around them: engines, people and senders of signals, who answer as the test says, and a
//! scheduler with a free slot for every task.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::case::{Answer, Case, Command};
use super::expect::Record;
use super::library::Library;
use crate::calendar::Calendars;
use crate::cli::files::read_json;
use crate::scheduler::Scheduler;
use crate::ticket::*;
use crate::value::{AttemptId, Json, Name, ReplicaId, Span, TicketId, TicketIds, Time, limits};
use crate::workflow::{Evaluator, Kind, Workflow};

/// Far more than any test needs, and few enough to end within seconds.
const MAX_STEPS: usize = 1_000_000;

enum Event<'a> {
    Command(&'a Command),
    Reply(AttemptId, Reply),
    Callback(AttemptId, Callback),
    /// For one pass of a task.
    Signal {
        ticket: TicketId,
        task: Name,
        pass: u32,
        body: Json,
    },
    Message(Message),
    /// The end of a child that the test stands in for.
    StandInEnds(TicketId, Answer),
}

struct Run<'a> {
    case: &'a Case,
    library: &'a Library,
    world: World,
    /// The ticket under test is the first.
    tickets: BTreeMap<TicketId, Ticket>,
    /// By time, then in the order in which they were planned.
    events: BTreeMap<(Time, usize), Event<'a>>,
    planned: usize,
    /// The tickets that may have work to hand out.
    changed: BTreeSet<TicketId>,
    /// How many of its answers each entry of the test's `tasks` has given.
    given: HashMap<&'a str, usize>,
    /// The children that the test stands in for, each with its parent, and whether it is still under way.
    stand_ins: HashMap<TicketId, (TicketId, bool)>,
    history: Vec<(Option<Name>, HistoryEntry)>,
    inputs: BTreeMap<Name, Json>,
    faults: Vec<String>,
}

struct World {
    now: Time,
    scheduler: Scheduler,
    evaluator: Evaluator,
    ids: TicketIds,
    rng: fastrand::Rng,
    full_pools: BTreeSet<Name>,
    calendars: Calendars,
}

impl World {
    fn context(&mut self) -> Context<'_> {
        let Self { now, scheduler, evaluator, ids, rng, full_pools, calendars } = self;
        let (replica, connected_at, quota) = (ReplicaId::default(), Time::MIN, Quota::FULL);
        Context {
            now: *now,
            replica,
            connected_at,
            quota,
            full_pools,
            calendars,
            planner: scheduler,
            evaluator,
            ids,
            rng,
        }
    }
}

/// An error is a fault of the test itself.
pub fn run(case: &Case, library: &Library) -> Result<Record, String> {
    for (key, answers) in &case.tasks {
        library.check(key, answers).map_err(|fault| format!("tasks.{key}: {fault}"))?;
    }
    let (start, mut run) = (case.start.0, Run::new(case, library));
    let mut fields = case.ticket.clone();
    fields.insert("workflow".into(), Json::of(&library.subject.workflow.name));
    fields.extend(case.data.clone().map(|data| ("data".into(), data)));
    let request: NewTicket = read_json(&Json::of(&fields)).map_err(|fault| format!("ticket: {fault}"))?;
    let id = run.world.ids.issue(start);
    let caller = Caller { actor: "test".into(), ..Caller::default() };
    run.create(id, &request, &caller, None).map_err(|refusal| format!("the ticket is refused: {refusal}"))?;
    for command in &case.commands {
        run.plan(command.at.counted_from(start), Event::Command(command));
    }

    let end = case.until.map(|until| until.counted_from(start).max(start));
    if (0..MAX_STEPS).all(|_| run.step(end.unwrap_or(Time::LAST))) {
        run.faults.push(format!("it has not ended after {MAX_STEPS} steps"));
    }
    run.world.now = end.unwrap_or(run.world.now);
    run.apply(id, Ticket::wake);
    let view = run.tickets[&id].view(&LiveStatus {
        now: run.world.now,
        calendars: library.calendars.clone(),
        ..LiveStatus::default()
    });
    Ok(Record { start, end: run.world.now, view, history: run.history, inputs: run.inputs, faults: run.faults })
}

impl<'a> Run<'a> {
    fn new(case: &'a Case, library: &'a Library) -> Self {
        let mut scheduler = Scheduler::default();
        scheduler.set_calendars(library.calendars.clone(), Default::default());
        let (ids, rng) = (TicketIds::new(ReplicaId::default()), fastrand::Rng::with_seed(0));
        let (evaluator, full_pools) = Default::default();
        let world = World {
            now: case.start.0,
            scheduler,
            evaluator,
            ids,
            rng,
            full_pools,
            calendars: library.calendars.clone(),
        };
        let (tickets, events, planned, changed, given, stand_ins, history, inputs, faults) = Default::default();
        Self { case, library, world, tickets, events, planned, changed, given, stand_ins, history, inputs, faults }
    }

    fn plan(&mut self, at: Time, event: Event<'a>) {
        self.planned += 1;
        self.events.insert((at.max(self.world.now), self.planned), event);
    }

    /// Does the next thing that happens by `end`. Returns whether there was one.
    fn step(&mut self, end: Time) -> bool {
        if let Some(ticket) = self.changed.pop_first() {
            self.hand_out_work(ticket);
            return true;
        }
        // A timer that can only mark a ticket as late is no reason to go on.
        let timed = self.tickets.values().filter(|ticket| !ticket.wakes_for_bookkeeping_only());
        let due_at = |ticket: &Ticket| if ticket.is_interrupted() { Some(self.world.now) } else { ticket.wake_at() };
        let wake = timed.filter_map(|ticket| Some((due_at(ticket)?, ticket.id()))).min().filter(|(at, _)| *at <= end);
        let until = wake.map_or(end, |(at, _)| at);
        if let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= until) {
            let ((at, _), event) = next.remove_entry();
            self.world.now = self.world.now.max(at);
            self.happen(event);
        } else if let Some((at, ticket)) = wake {
            self.world.now = self.world.now.max(at);
            self.apply(ticket, Ticket::wake);
        } else {
            return false;
        }
        true
    }

    fn happen(&mut self, event: Event) {
        let (root, actor) = (*self.tickets.keys().next().expect("the ticket under test exists"), "test".into());
        let (what, result) = match event {
            Event::Command(Command { verb, action, .. }) => {
                (format!("`{verb}`"), self.apply(root, |ticket, cx| ticket.act(action, &actor, cx)))
            }
            Event::Reply(attempt, reply) => {
                return self.apply(attempt.ticket, |ticket, cx| ticket.handle_reply(attempt.serial, &reply, cx));
            }
            Event::Callback(attempt, callback) => {
                let result = self.apply(attempt.ticket, |it, cx| it.handle_callback(attempt.serial, &callback, cx));
                ("an answer".into(), result.or_else(|it| if it == Refusal::AttemptReplaced { Ok(()) } else { Err(it) }))
            }
            Event::Signal { ticket, task, pass, body } => {
                let (ticket, workflow) = (&self.tickets[&ticket], &self.tickets[&ticket].version().workflow);
                let Some(index) = workflow.task_named(&task).filter(|&it| ticket.pass(it) == pass) else { return };
                let Kind::Signal { name, .. } = &workflow[index].kind else { return };
                let signal = Action::Signal { name: name.clone(), body, task: Some(task), idempotency_key: None };
                match self.apply(ticket.id(), |ticket, cx| ticket.act(&signal, &actor, cx)) {
                    Err(Refusal::NotAwaitedBy { .. } | Refusal::WrongStatus { .. }) => return,
                    result => ("a signal".into(), result),
                }
            }
            Event::Message(message) => return self.deliver(&message),
            Event::StandInEnds(child, answer) => {
                return self.end_stand_in(child, if answer.fails() { Err(answer.error) } else { Ok(answer.output()) });
            }
        };
        if let Err(refusal) = result {
            self.faults.push(format!("at {}, {what} is refused: {refusal}", self.world.now - self.case.start.0));
        }
    }

    fn create(
        &mut self,
        id: TicketId,
        request: &NewTicket,
        by: &Caller,
        parent: Option<Parent>,
    ) -> Result<(), Refusal> {
        request.check()?;
        let version = self.library.versions.get(&request.workflow).cloned();
        let admitted = request.admit(version.ok_or_else(|| Refusal::UnknownWorkflow(request.workflow.clone()))?)?;
        self.world.evaluator.allow(limits::TASK_STEPS);
        let admitted = admitted.choose_sla(id, &mut self.world.evaluator, self.world.now)?;
        self.tickets.insert(id, Ticket::create(id, admitted, by, parent, &mut self.world.context()));
        self.apply(id, |_, _| ());
        Ok(())
    }

    fn deliver(&mut self, message: &Message) {
        let id = message.recipient;
        let cause = match &message.body {
            _ if self.tickets.contains_key(&id) => {
                return self.apply(id, |it, cx| it.handle_message(&message.body, cx));
            }
            MessageBody::Start(_) if self.stand_ins.contains_key(&id) => return,
            MessageBody::Start(start) => {
                let (request, caller) = start.request();
                let Err(refusal) = self.create(id, &request, &caller, Some(start.parent)) else { return };
                if let Refusal::UnknownWorkflow(_) = refusal {
                    self.faults.push(format!("{refusal}; `use` its file, or give answers to the task that calls it"));
                }
                refusal.to_string()
            }
            MessageBody::Command { command: ChildCommand::Cancel, .. } => {
                return self.end_stand_in(id, Err(Some("the child is cancelled".into())));
            }
            _ => "the test stands in for the child".into(),
        };
        message.bounce(&cause).into_iter().for_each(|bounce| self.plan(self.world.now, Event::Message(bounce)));
    }

    fn end_stand_in(&mut self, child: TicketId, result: Result<Json, Option<String>>) {
        let Some((parent, is_under_way @ true)) = self.stand_ins.get_mut(&child) else { return };
        *is_under_way = false;
        let failure = |message: Option<String>| Failure {
            code: FailureCode::ChildFailed,
            message: message.unwrap_or_default(),
            status: None,
            task: None,
        };
        let report = Report { child, last_command: u32::MAX, result: result.map_err(failure), owes: false };
        let message = Message { recipient: *parent, body: MessageBody::Report(report) };
        self.deliver(&message);
    }

    /// Runs a transition, and plans what follows from it.
    fn apply<R>(&mut self, id: TicketId, transition: impl FnOnce(&mut Ticket, &mut Context) -> R) -> R {
        let ticket = self.tickets.get_mut(&id).expect("only tickets that exist are changed");
        self.world.evaluator.allow(limits::TASK_STEPS);
        let result = transition(ticket, &mut self.world.context());
        let mut has_freed_a_permit = false;
        ticket.report_work_changes(|_, change| {
            has_freed_a_permit |= change.new.is_none() && change.work().is_some_and(|work| work.pool == PERMITS_POOL);
        });
        let (version, is_child) = (ticket.version().clone(), ticket.header().parent.is_some());
        let Some(delta) = ticket.seal() else { return result };
        self.changed.insert(id);
        self.changed.extend(self.tickets.keys().filter(|_| has_freed_a_permit));
        for entry in delta.history {
            self.answer_wait(id, &version.workflow, &entry);
            self.history.push((is_child.then(|| version.workflow.name.clone()), entry));
        }
        for message in delta.messages {
            if let MessageBody::Start(start) = &message.body {
                let started = self.history.iter().rfind(|(_, entry)| entry.child == Some(message.recipient));
                let task = started.and_then(|(_, entry)| entry.task.clone()).filter(|_| !is_child);
                self.inputs.extend(task.map(|task| (task, start.data.clone())));
            }
            self.plan(self.world.now, Event::Message(message));
        }
        for call in delta.dispatches {
            self.answer_call(&version.workflow, &call);
            self.inputs.extend((!is_child).then(|| (call.job.task, Json::of(&call.job.input))));
        }
        result
    }

    /// The test's entry for a task, or for the `task` of an undo.
    fn answers(&self, workflow: &Workflow, task: &str) -> Option<(&'a str, &'a [Answer])> {
        let own = self.case.tasks.get_key_value(task).filter(|_| workflow.name == self.library.subject.workflow.name);
        let (key, answers) = own.or(self.case.tasks.get_key_value(&format!("{}.{task}", workflow.name)))?;
        Some((key, &answers.0))
    }

    fn next_answer(&self, workflow: &Workflow, task: &str) -> Option<&'a Answer> {
        let (key, answers) = self.answers(workflow, task)?;
        answers.get(self.given.get(key).copied().unwrap_or(0)).or(answers.last())
    }

    /// The next answer, and how long it takes.
    fn take_answer(&mut self, workflow: &Workflow, task: &str) -> Option<(Answer, Span)> {
        let answer = self.next_answer(workflow, task)?.clone();
        *self.given.entry(self.answers(workflow, task)?.0).or_default() += 1;
        let takes = answer.takes.unwrap_or(usual_time(workflow, task));
        Some((answer, takes))
    }

    fn answer_wait(&mut self, ticket: TicketId, workflow: &Workflow, entry: &HistoryEntry) {
        let (Some(task), HistoryKind::Waiting | HistoryKind::ChildStarted) = (&entry.task, entry.kind) else { return };
        if let Some(child) = entry.child.filter(|_| self.answers(workflow, task).is_some()) {
            self.stand_ins.insert(child, (ticket, true));
        }
        let Some((answer, takes)) = self.take_answer(workflow, task) else { return };
        let event = match entry.child {
            Some(child) => Event::StandInEnds(child, answer),
            None => Event::Signal { ticket, task: task.clone(), pass: entry.pass.unwrap_or(1), body: answer.output() },
        };
        self.plan(self.world.now + takes, event);
    }

    fn answer_call(&mut self, workflow: &Workflow, Dispatch { job, claim, timeout, .. }: &Dispatch) {
        let usual = (Answer::default(), usual_time(workflow, &job.task));
        let ((answer, takes), attempt) = (self.take_answer(workflow, &job.task).unwrap_or(usual), job.attempt_id);
        let callback = |error, retry| Event::Callback(attempt, Callback::Fail { error, retry });
        let (takes, event) = match (claim, answer.reply(), *timeout) {
            (None, _, Some(timeout)) if takes > timeout => (timeout, Event::Reply(attempt, Reply::TimedOut)),
            (Some(_), Reply::Succeeded(output), _) => (takes, Event::Callback(attempt, Callback::Complete(output))),
            (Some(_), Reply::Failed { message, .. }, _) => (takes, callback(message, true)),
            (Some(_), Reply::Rejected { message, .. }, _) => (takes, callback(message, false)),
            (_, reply, _) => (takes, Event::Reply(attempt, reply)),
        };
        self.plan(self.world.now + takes, event);
    }

    /// Starts one of a ticket's queued runs, or else grants one of its permits.
    fn hand_out_work(&mut self, id: TicketId) {
        let assignment =
            self.tickets[&id].work().find_map(|(version, work)| self.assignment(id, &version.workflow, work));
        if let Some(assignment) = assignment {
            self.apply(id, |ticket, cx| ticket.start_attempt(&assignment, cx));
        } else if let Some(serial) = self.grantable_permit(&self.tickets[&id]) {
            self.apply(id, |it, cx| it.follow_permit_order(&PermitOrder { ticket: id, serial, is_grant: true }, cx));
        }
    }

    fn grantable_permit(&self, ticket: &Ticket) -> Option<u32> {
        if !ticket.version().workflow.has_limits() {
            return None;
        }
        let mut taken = HashMap::<_, u32>::new();
        for (_, work) in self.tickets.values().flat_map(Ticket::work) {
            if let WorkState::Permit(PermitWork { key, stage: PermitStage::Granted | PermitStage::Held, .. }) =
                &work.state
            {
                *taken.entry((work.version, work.step, key)).or_default() += 1;
            }
        }
        ticket.work().find_map(|(version, work)| {
            let WorkState::Permit(PermitWork { key, stage: PermitStage::Waiting, serial, .. }) = &work.state else {
                return None;
            };
            let at_most = version.workflow[work.step.task].limit.as_ref()?.at_most;
            (taken.get(&(work.version, work.step, key)).is_none_or(|&taken| taken < at_most)).then_some(*serial)
        })
    }

    /// None unless the work is queued, and somebody will turn to it.
    fn assignment(&self, ticket: TicketId, workflow: &Workflow, work: &Work) -> Option<Assignment> {
        let (queued, task, (name, _)) = (work.state.queued()?, &workflow[work.step.task], work.step.route(workflow)?);
        let (answer, is_manual) = (self.next_answer(workflow, name), task.manual && !work.step.undo);
        if answer.is_none() && (is_manual || self.answers(workflow, name).is_some()) {
            return None;
        }
        let worker = answer.and_then(|answer| answer.by.clone()).or(queued.assignee.clone());
        let worker = worker.or(is_manual.then(|| "somebody".into()));
        let full_budget = task.duration.filter(|_| !work.step.undo).map(|duration| duration.max);
        Some(Assignment {
            ticket,
            version: work.version,
            step: work.step,
            pool: work.pool.clone(),
            claim: worker.is_some().then_some(ClaimTerms { id: ClaimId(0), lease: None }),
            engine: worker.unwrap_or("engine".into()),
            budget_ms: answer.and_then(|answer| answer.budget).or(full_budget).map(Span::millis),
            choice: Choice::OnlyFree,
        })
    }
}

fn usual_time(workflow: &Workflow, task: &str) -> Span {
    workflow.task_named(task).and_then(|task| workflow[task].duration).map_or(Span::ZERO, |duration| duration.max)
}
