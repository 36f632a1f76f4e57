//! The scheduler, driven as a round drives it. Outcomes under load are tested in `simulation`.

mod engines;
mod load;
mod order;
mod outages;
mod reports;
mod workers;

use std::sync::Arc;

use super::*;
use crate::ticket::*;
use crate::value::*;
use crate::workflow::{Definition, Format, TaskIndex, Version, WhenLate, Workflow};

const POOL: &str = "default";

fn ms(millis: i64) -> Span {
    Span::from_millis(millis)
}

fn minutes(minutes: i64) -> Span {
    Span::from_secs(60 * minutes)
}

fn version(id: i32, name: &str, tasks: &str) -> Arc<Version> {
    let definition = Definition::parse(format!("{{name: {name}, tasks: {tasks}}}").as_bytes(), Format::Yaml).unwrap();
    Arc::new(Version { id: VersionId(id), number: 1, workflow: Workflow::compile(&definition).unwrap() })
}

/// A row of work.
#[derive(Clone)]
struct Row {
    ticket: TicketId,
    version: Arc<Version>,
    work: Work,
}

impl Row {
    fn queued(&self) -> Option<&Queued> {
        self.work.state.queued()
    }

    fn open(&self) -> Option<&Open> {
        if let WorkState::Open(open) = &self.work.state { Some(open) } else { None }
    }
}

/// A scheduler, and the rows that it mirrors.
struct Bench {
    scheduler: Scheduler,
    now: Time,
    rows: Vec<Row>,
    ids: TicketIds,
    serial: u32,
}

impl Bench {
    fn new(engines: &[(&str, u32)]) -> Self {
        let (now, ids) = (Time::from_micros(1_800_000_000_000_000), TicketIds::new(ReplicaId(1)));
        let mut bench = Self { scheduler: Scheduler::default(), now, rows: Vec::new(), ids, serial: 0 };
        bench.scheduler.set_engines(specs(engines), now);
        bench.scheduler.adopt(POOL.into(), None, now);
        bench
    }

    fn pass(&mut self, span: Span) {
        self.now = self.now + span;
    }

    /// A new ticket, with its first task ready.
    fn arrive(&mut self, version: &Arc<Version>, allowed: Span) -> TicketId {
        self.arrive_as(version, allowed, |_| ())
    }

    fn arrive_as(&mut self, version: &Arc<Version>, allowed: Span, edit: impl FnOnce(&mut Queued)) -> TicketId {
        let ticket = self.ids.issue(self.now);
        self.ready(version, ticket, 0, self.now + allowed, edit);
        ticket
    }

    fn ready(&mut self, version: &Arc<Version>, ticket: TicketId, task: u32, by: Time, edit: impl FnOnce(&mut Queued)) {
        let step = Step::forward(TaskIndex(task));
        let due = by - self.scheduler.time_after(version, step.task, self.now);
        let mut queued = Queued {
            due,
            deadline: Some(by),
            value: TicketValue::default(),
            when_late: WhenLate::Yield,
            runs: 1,
            avoid: None,
            assignee: None,
        };
        edit(&mut queued);
        let pool = step.route(&version.workflow).unwrap().1.clone();
        let work = Work { pool, version: version.id, step, tenant: None, state: WorkState::Queued(queued) };
        self.add(Row { ticket, version: version.clone(), work });
    }

    fn add(&mut self, row: Row) {
        let change = WorkChange { ticket: row.ticket, old: None, new: Some(row.work.clone()), ending: None };
        self.scheduler.apply(&row.version, &change, self.now);
        self.rows.push(row);
    }

    fn remove(&mut self, index: usize, ending: Option<Ending>) -> Row {
        let row = self.rows.remove(index);
        let change = WorkChange { ticket: row.ticket, old: Some(row.work.clone()), new: None, ending };
        self.scheduler.apply(&row.version, &change, self.now);
        row
    }

    fn propose(&mut self) -> Vec<Assignment> {
        self.scheduler.assign(self.now, usize::MAX, &|_| true).assignments
    }

    /// Starts all that can go out.
    fn dispatch(&mut self) -> Vec<Assignment> {
        let assignments = self.propose();
        for Assignment { ticket, step, engine, claim, budget_ms, .. } in assignments.iter().cloned() {
            let is_it = |row: &Row| (row.ticket, row.work.step) == (ticket, step) && row.queued().is_some();
            let row = self.remove(self.rows.iter().position(is_it).unwrap(), None);
            let with = |state| Row { work: Work { state, ..row.work.clone() }, ..row.clone() };
            if let Some(queued) = row.queued().filter(|queued| queued.runs > 1) {
                self.add(with(WorkState::Queued(Queued { runs: queued.runs - 1, ..queued.clone() })));
            }
            self.serial += 1;
            let (serial, started_at, sender) = (self.serial, self.now, claim.is_none().then_some(ReplicaId(1)));
            self.add(with(WorkState::Open(Open {
                serial,
                engine,
                started_at,
                budget_ms,
                sender,
                claimed: claim.is_some(),
            })));
        }
        assignments
    }

    /// Ends every open attempt.
    fn end(&mut self, ending: Ending) {
        while let Some(index) = self.rows.iter().position(|row| row.open().is_some()) {
            self.remove(index, Some(ending));
        }
    }

    /// Dispatches, and lets it all succeed after a while.
    fn serve(&mut self, takes: Span) -> Vec<Assignment> {
        let assignments = self.dispatch();
        self.pass(takes);
        self.end(Ending::Succeeded);
        assignments
    }

    /// The tickets in the order in which they are served.
    fn drain(&mut self, takes: Span) -> Vec<TicketId> {
        let batches = std::iter::repeat_with(|| self.serve(takes)).take_while(|batch| !batch.is_empty());
        batches.flatten().map(|assignment| assignment.ticket).collect()
    }

    fn forecast(&mut self, ticket: TicketId) -> Forecast {
        let row = self.rows.iter().find(|row| row.ticket == ticket).unwrap();
        forecast(&mut self.scheduler, row, self.now)
    }
}

fn forecast(scheduler: &mut Scheduler, row: &Row, now: Time) -> Forecast {
    let &Queued { due, deadline, value, when_late, runs, .. } = row.queued().unwrap();
    let front = vec![FrontierTask {
        step: row.work.step,
        pool: Some(row.work.pool.clone()),
        due,
        queued: runs,
        ..FrontierTask::default()
    }];
    scheduler.forecast(
        &Progress {
            ticket: row.ticket,
            version: &row.version,
            tenant: None,
            deadline,
            value,
            when_late,
            was_at_risk: false,
            is_stored: true,
            frontier: front,
        },
        now,
    )
}

/// An engine is in the pool that its name has before a dash, or else in the default one.
fn specs(engines: &[(&str, u32)]) -> Vec<EngineSpec> {
    let spec = |&(name, slots): &(&str, u32)| {
        let pool = name.split_once('-').map_or(POOL, |(pool, _)| pool);
        EngineSpec { name: name.into(), pool: pool.into(), url: name.into(), slots, draining: false }
    };
    engines.iter().map(spec).collect()
}
