//! What expressions see, and what engines and children are given.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use smol_str::format_smolstr;

use super::context::{Context, Interrupted};
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, StoredPayload, Ticket};
use crate::value::{Json, Rfc3339, TicketId, limits};
use crate::workflow::{Evaluator, Scope, TaskIndex};

/// When a run's stored input has to be read, so are those of this many items after it.
const READ_AHEAD_ITEMS: u32 = 64;
const READ_AHEAD_BYTES: usize = 4 << 20;

/// The variables of one task's expressions.
pub(super) struct TaskScope<'a> {
    ticket: &'a Ticket,
    task: TaskIndex,
    item: Option<u32>,
    /// Its own emits may read a task's output before it counts as succeeded.
    has_run: bool,
}

impl<'a> TaskScope<'a> {
    pub fn new(ticket: &'a Ticket, task: TaskIndex) -> Self {
        Self { ticket, task, item: None, has_run: false }
    }

    pub fn after(ticket: &'a Ticket, task: TaskIndex) -> Self {
        Self { has_run: true, ..Self::new(ticket, task) }
    }
}

impl Scope for TaskScope<'_> {
    fn data(&self) -> Json {
        self.ticket.data().clone()
    }

    fn ticket(&self) -> Json {
        #[derive(Serialize)]
        struct TicketVariable<'a> {
            id: TicketId,
            key: &'a Option<String>,
            workflow: &'a str,
            version: u32,
            labels: &'a BTreeMap<String, String>,
            created_at: Rfc3339,
            deadline: Option<Rfc3339>,
        }
        let header = self.ticket.header();
        Json::of(&TicketVariable {
            id: self.ticket.id(),
            key: &header.key,
            workflow: &header.workflow,
            version: header.version,
            labels: &header.labels,
            created_at: Rfc3339(header.created_at),
            deadline: header.deadline.map(Rfc3339),
        })
    }

    fn output(&self, task: &str) -> Option<Json> {
        let task = self.ticket.version().workflow.task_named(task)?;
        match self.has_run && task == self.task {
            true => self.ticket.part(task, Part::Output).cloned(),
            false => self.ticket.output(task).cloned(),
        }
    }

    fn budget_ms(&self, task: &str) -> Option<i64> {
        self.ticket.budget_ms(self.ticket.version().workflow.task_named(task)?)
    }

    fn item(&self) -> Option<(u32, Json)> {
        let index = self.item?;
        Some((index, self.ticket.items(self.task)?[index as usize].clone()))
    }
}

impl Ticket {
    /// The payloads that go into a run's input.
    fn input_payloads(&self, id: RunId) -> Vec<PayloadKey> {
        let RunId { step: Step { task, undo }, item } = id;
        let part = |part| PayloadKey::Of(task, part);
        let forward = self.runs().get(&RunId::new(Step::forward(task), item));
        let is_fixed = undo || forward.is_some_and(|run| run.key.is_some());
        let definition = self.definition(Step::forward(task));
        let mut payloads = match definition.and_then(|task| task.input.as_ref()) {
            Some(fields) if !is_fixed => self.outputs_read(fields.iter().map(|(_, expression)| expression)),
            _ if is_fixed && self.has_part(task, Part::Input(item)) => vec![part(Part::Input(item))],
            _ => {
                let mut payloads = match definition.filter(|_| !self.has_part(task, Part::Upstream)) {
                    Some(task) => task.predecessors.iter().map(|&task| PayloadKey::Of(task, Part::Output)).collect(),
                    None => vec![part(Part::Upstream)],
                };
                payloads.extend(forward.filter(|_| is_fixed).map(|run| PayloadKey::Data(run.edition)));
                payloads
            }
        };
        if undo {
            let is_item = self.has_part(task, Part::Result(item));
            payloads.push(part(if is_item { Part::Result(item) } else { Part::Output }));
        }
        if self.items(task).is_none() {
            payloads.push(part(Part::Items));
        }
        payloads
    }

    /// Adds the blobs of the next items to those that are required, so that each does not wait for a read of its own.
    fn read_ahead(&mut self, RunId { step, item }: RunId) {
        let mut bytes_left = READ_AHEAD_BYTES;
        let parts = (item + 1..item + READ_AHEAD_ITEMS).flat_map(|item| [Part::Input(item), Part::Result(item)]);
        for part in parts {
            let Some(blob) = self.payloads().blob(PayloadKey::Of(step.task, part)) else { continue };
            let Some(left) = bytes_left.checked_sub(blob.bytes) else { return };
            bytes_left = left;
            self.prefetch(blob);
        }
    }

    /// Begins the run that is next in its step. Fixes its input and idempotency key, which then stay the same on every
    /// attempt. Only [`Run::renew`] lets them change.
    pub(super) fn begin_run(&mut self, id: RunId, cx: &mut Context) -> Result<Result<(), Failure>, Interrupted> {
        let RunId { step, item } = id;
        let run = self.runs().get(&id);
        let (is_fixed, attempts) = (run.is_some_and(|run| run.key.is_some()), run.map_or(0, |run| run.attempts));
        let payloads = self.input_payloads(id);
        let is_mapped = self.definition(step).is_some_and(|task| task.input.is_some()) && !is_fixed && !step.undo;
        // What expressions make is charged to them. Any other input is as large as its parts.
        let parts = payloads.iter().filter(|payload| !matches!(payload, PayloadKey::Of(_, Part::Items)));
        let bytes =
            parts.filter_map(|payload| self.payloads().all().get(payload)).map(StoredPayload::bytes).sum::<usize>();
        if !is_mapped && !cx.quota.allows(bytes + self.data().bytes()) {
            return Err(cx.quota.interrupt());
        }
        let mapped = self.evaluate(payloads, cx, |ticket, evaluator| {
            ticket.unpack_items(step.task);
            if is_fixed || step.undo { Ok(None) } else { ticket.map_input(step.task, item, evaluator) }
        });
        let mapped = mapped.inspect_err(|_| self.read_ahead(id))?;
        self.take_run(id);
        Ok(if is_fixed { Ok(()) } else { mapped.and_then(|mapped| self.set_input(id, mapped, attempts)) })
    }

    fn set_input(&mut self, id: RunId, mapped: Option<Json>, attempts: u32) -> Result<(), Failure> {
        let RunId { step, item } = id;
        if !step.undo {
            if let Some(input) = mapped.as_ref().filter(|_| self.has_part(step.task, Part::Items)) {
                self.count_input(step.task, input)?;
            }
            self.set_part(step.task, Part::Input(item), mapped);
        }
        // The key names the version, the task, the item and the attempts so far. After a restore from a backup the same
        // work gets the same key again, which a serial or a random number would not give.
        let mark = if step.undo { "u" } else { "" };
        let key = format_smolstr!("{}.{}{mark}.{item}.{attempts}", self.header().version, step.task.0);
        let edition = self.header().edition;
        self.edit_run(id, |run| (run.key, run.edition) = (Some(key), edition));
        Ok(())
    }

    /// Bounds the inputs of a `for_each` task in all, since each is stored.
    fn count_input(&mut self, task: TaskIndex, input: &Json) -> Result<(), Failure> {
        let bytes = self.edit_task(task, |state| {
            state.input_bytes += input.bytes();
            state.input_bytes
        });
        let message = "the inputs of this for_each task are larger than the limit of 256 MiB; \
                       leave out `input`, whose default is not stored for each item";
        if bytes > limits::FOR_EACH_INPUT_BYTES {
            Err(Failure::new(FailureCode::LimitExceeded, message))
        } else {
            Ok(())
        }
    }

    fn map_input(&self, task: TaskIndex, item: u32, evaluator: &mut Evaluator) -> Result<Option<Json>, Failure> {
        let Some(fields) = &self.version().workflow[task].input else { return Ok(None) };
        let scope = TaskScope { item: Some(item), ..TaskScope::new(self, task) };
        let (mut input, mut bytes) = (IndexMap::new(), 0);
        for (name, expression) in fields {
            let value = evaluator.value(expression, &scope).map_err(Failure::of_expression)?;
            bytes += value.bytes();
            if bytes > limits::COLLECTED_BYTES {
                return Err(Failure::new(FailureCode::LimitExceeded, "the input is larger than the limit of 16 MiB"));
            }
            input.insert(name, value);
        }
        Ok(Some(Json::of(&input)))
    }

    /// The input of a run that [`Self::begin_run`] has just begun.
    pub(super) fn input(&self, id: RunId) -> Input {
        let RunId { step: Step { task, undo }, item } = id;
        if undo {
            let output = self.part(task, Part::Result(item)).or_else(|| self.part(task, Part::Output));
            let input = Box::new(self.input(RunId::new(Step::forward(task), item)));
            return Input::Undo { input, output: output.cloned().unwrap_or_else(Json::null) };
        }
        if let Some(mapped) = self.part(task, Part::Input(item)) {
            return Input::Mapped(mapped.clone());
        }
        let edition = self.runs().get(&id).map_or(self.header().edition, |run| run.edition);
        let element = self.items(task).map(|items| &items[item as usize]);
        Input::Default {
            data: self.payloads().get(PayloadKey::Data(edition)).unwrap_or(self.data()).clone(),
            outputs: self.upstream(task),
            item: element.cloned(),
            index: element.map(|_| item),
        }
    }

    pub(super) fn upstream(&self, task: TaskIndex) -> Outputs {
        if let Some(kept) = self.part(task, Part::Upstream) {
            return Outputs::Kept(kept.clone());
        }
        let predecessors = self.definition(Step::forward(task)).map_or(&[][..], |task| &task.predecessors);
        Outputs::Current(predecessors.iter().map(|&task| (self.task_id(task), self.output(task).cloned())).collect())
    }
}
