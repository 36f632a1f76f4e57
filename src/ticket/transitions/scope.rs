//! What expressions see of a ticket.

use std::collections::BTreeMap;

use serde::Serialize;

use super::context::{Context, Interrupted};
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, Ticket};
use crate::value::{Json, Name, Rfc3339, TicketId, Time};
use crate::workflow::{Evaluator, Expression, Fact, Scope, TaskIndex};

/// The variables of one task's expressions.
pub(super) struct TaskScope<'a> {
    ticket: &'a Ticket,
    step: Step,
    item: Option<u32>,
    now: Time,
}

/// A failure as `errors` shows it.
#[derive(Serialize)]
pub(super) struct ErrorFact<'a> {
    pub code: FailureCode,
    pub message: &'a str,
    pub status: Option<u16>,
}

impl<'a> From<&'a Failure> for ErrorFact<'a> {
    fn from(failure: &'a Failure) -> Self {
        Self { code: failure.code, message: &failure.message, status: failure.status }
    }
}

impl<'a> TaskScope<'a> {
    pub fn new(ticket: &'a Ticket, task: TaskIndex, now: Time) -> Self {
        Self { ticket, step: Step::forward(task), item: None, now }
    }

    pub fn of_run(ticket: &'a Ticket, id: RunId, now: Time) -> Self {
        Self { ticket, step: id.step, item: Some(id.item), now }
    }
}

impl Scope for TaskScope<'_> {
    fn now(&self) -> Time {
        self.now
    }

    /// An `undo` sees the data that the run was made from.
    fn data(&self) -> Json {
        let undone = self.item.filter(|_| self.step.undo).map(|item| RunId::new(Step::forward(self.step.task), item));
        undone.map_or(self.ticket.data(), |id| self.ticket.data_of(id)).clone()
    }

    fn ticket(&self) -> Json {
        ticket_variable(self.ticket.id(), self.ticket.header())
    }

    fn fact(&self, fact: Fact, task: &str) -> Option<Json> {
        match self.ticket.source_of(self.step, fact, task)? {
            Source::Kept(payload) => self.ticket.payloads().get(payload).cloned(),
            // A task's emits and its undo read its output although it does not count as succeeded.
            Source::Task(task) if task == self.step.task && fact == Fact::Output => {
                self.ticket.part(task, Part::Output).cloned()
            }
            Source::Task(task) => self.ticket.fact(fact, task),
        }
    }

    fn item(&self) -> Option<(u32, Json)> {
        let index = self.item?;
        Some((index, self.ticket.items(self.step.task)?[index as usize].clone()))
    }

    fn output(&self) -> Option<Json> {
        self.ticket.payloads().get(self.ticket.result_of(self.step.task, self.item?)).cloned()
    }
}

pub(super) fn ticket_variable(id: TicketId, header: &Header) -> Json {
    #[derive(Serialize)]
    struct TicketVariable<'a> {
        id: TicketId,
        key: &'a Option<String>,
        workflow: &'a str,
        version: u32,
        tenant: &'a Option<Name>,
        labels: &'a BTreeMap<String, String>,
        created_at: Rfc3339,
        opened_at: Rfc3339,
        deadline: Option<Rfc3339>,
        sla: &'a Option<Name>,
    }
    Json::of(&TicketVariable {
        id,
        key: &header.key,
        workflow: &header.workflow,
        version: header.version,
        tenant: &header.tenant,
        labels: &header.labels,
        created_at: Rfc3339(header.created_at),
        opened_at: Rfc3339(header.opened_at()),
        deadline: header.deadline.map(Rfc3339),
        sla: &header.sla,
    })
}

/// Where a fact is found.
enum Source {
    Task(TaskIndex),
    /// In a copy that was made for an `undo`, when the graph that it reads from moved on.
    Kept(PayloadKey),
}

/// The payload that holds a fact about a task, if one does.
fn payload_of(fact: Fact, task: TaskIndex) -> Option<PayloadKey> {
    match fact {
        Fact::Output => Some(PayloadKey::Of(task, Part::Output)),
        Fact::Previous => Some(PayloadKey::Of(task, Part::Previous)),
        Fact::Error => Some(PayloadKey::Of(task, Part::Errors)),
        Fact::Budget | Fact::Pass | Fact::Worker => None,
    }
}

impl Ticket {
    pub(super) fn fact(&self, fact: Fact, task: TaskIndex) -> Option<Json> {
        match fact {
            Fact::Output => self.output(task).cloned(),
            Fact::Previous => self.part(task, Part::Previous).cloned(),
            Fact::Error => self.part(task, Part::Errors).cloned().or_else(|| {
                let failure = self.tasks().get(&task)?.error.as_deref()?;
                Some(Json::of(&ErrorFact::from(failure)))
            }),
            Fact::Budget => self.budget_ms(task).map(|budget| Json::of(&budget)),
            Fact::Pass => Some(Json::of(&self.pass(task))),
            Fact::Worker => self.claimed_by(task),
        }
    }

    fn source_of(&self, reader: Step, fact: Fact, id: &str) -> Option<Source> {
        if !reader.undo || self.task(reader.task).undo_from.is_none() {
            return self.version().workflow.task_named(id).map(Source::Task);
        }
        if fact != Fact::Previous && self.definition(reader)?.id == id {
            return Some(Source::Task(reader.task));
        }
        let (position, _) = self.undo_reads(reader.task).find(|(_, read)| read.0 == fact && read.1 == id)?;
        Some(Source::Kept(PayloadKey::Of(reader.task, Part::Read(position))))
    }

    /// What the `input` of a task's `undo` reads of tasks, numbered.
    fn undo_reads(&self, task: TaskIndex) -> impl Iterator<Item = (u32, &(Fact, Name))> {
        let expressions = self.mapping(Step { task, undo: true }).into_iter().flatten();
        (0..).zip(expressions.flat_map(|(_, expression)| expression.reads()))
    }

    /// The facts about other tasks that a task's `undo` reads, unless copies of them are kept already.
    pub(super) fn facts_for_undo(&self, task: TaskIndex) -> impl Iterator<Item = (Part, Fact, TaskIndex)> {
        let reads = self.undo_reads(task).filter(move |_| self.task(task).undo_from.is_none());
        reads.filter_map(move |(position, (fact, id))| {
            let source = self.version().workflow.task_named(id)?;
            (source != task || *fact == Fact::Previous).then_some((Part::Read(position), *fact, source))
        })
    }

    pub(super) fn payloads_of_facts_for_undo(&self, task: TaskIndex) -> impl Iterator<Item = PayloadKey> {
        self.facts_for_undo(task).filter_map(|(_, fact, source)| payload_of(fact, source))
    }

    /// The payloads that a step's expressions may read.
    pub(super) fn payloads_read<'a>(
        &self,
        reader: Step,
        expressions: impl IntoIterator<Item = &'a Expression>,
    ) -> Vec<PayloadKey> {
        let payload = |(fact, id): &(Fact, Name)| match self.source_of(reader, *fact, id)? {
            Source::Task(task) => payload_of(*fact, task),
            Source::Kept(payload) => Some(payload),
        };
        expressions.into_iter().flat_map(Expression::reads).filter_map(payload).collect()
    }

    /// Evaluates one expression that may read a run's item, as one step.
    pub(super) fn evaluate_for_run<T>(
        &mut self,
        id: RunId,
        expression: &Expression,
        cx: &mut Context,
        evaluate: fn(&mut Evaluator, &Expression, &dyn Scope) -> Result<T, String>,
    ) -> Result<Result<T, Failure>, Interrupted> {
        let mut payloads = self.payloads_read(id.step, [expression]);
        payloads.extend(self.packed_items(id.step.task));
        let now = cx.now;
        self.evaluate(payloads, cx, |ticket, evaluator| {
            ticket.unpack_items(id.step.task);
            evaluate(evaluator, expression, &TaskScope::of_run(ticket, id, now)).map_err(Failure::of_expression)
        })
    }
}
