//! What expressions see, and what engines and children are given.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_with::{As, Map, Same, skip_serializing_none};
use smol_str::format_smolstr;

use super::budget::Interrupted;
use super::flow::expression_failed;
use super::payloads::Slot;
use super::state::{Part, Payload, Phase, RunId};
use super::{Context, Failure, FailureCode, Step, Ticket};
use crate::value::{Json, Name, Rfc3339, TicketId, limits};
use crate::workflow::{Evaluator, Scope, TaskIndex};

/// When a run's stored input has to be read, so are those of this many items after it, up to this size.
const READ_AHEAD: (u32, usize) = (64, 4 << 20);

/// An input, as shared pieces that are put together only when it is sent.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Input {
    Mapped(Json),
    Default { data: Json, outputs: Outputs, item: Option<Json>, index: Option<u32> },
    Undo { input: Box<Input>, output: Json },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Outputs {
    Current(#[serde(with = "As::<Map<Same, Same>>")] Vec<(Name, Option<Json>)>),
    Kept(Json),
}

impl Input {
    /// Roughly its size when it is sent.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Mapped(input) => input.bytes(),
            Self::Undo { input, output } => input.bytes() + output.bytes(),
            Self::Default { data, outputs: Outputs::Kept(outputs), item, .. } => {
                [data, outputs].into_iter().chain(item).map(Json::bytes).sum()
            }
            Self::Default { data, outputs: Outputs::Current(outputs), item, .. } => {
                outputs.iter().flat_map(|(_, output)| output).chain([data]).chain(item).map(Json::bytes).sum()
            }
        }
    }
}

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
        self.ticket.data.clone()
    }

    fn ticket(&self) -> Json {
        #[derive(Serialize)]
        struct Facts<'a> {
            id: TicketId,
            key: &'a Option<String>,
            workflow: &'a str,
            version: u32,
            labels: &'a BTreeMap<String, String>,
            created_at: Rfc3339,
            deadline: Option<Rfc3339>,
        }
        let header = &self.ticket.header;
        Json::of(&Facts {
            id: self.ticket.id,
            key: &header.key,
            workflow: &header.workflow,
            version: header.version,
            labels: &header.labels,
            created_at: Rfc3339(header.created_at),
            deadline: header.deadline.map(Rfc3339),
        })
    }

    fn output(&self, task: &str) -> Option<Json> {
        let task = self.ticket.version.workflow.task_named(task)?;
        match self.has_run && task == self.task {
            true => self.ticket.part(task, Part::Output).cloned(),
            false => self.ticket.output(task).cloned(),
        }
    }

    fn budget_ms(&self, task: &str) -> Option<i64> {
        self.ticket.budget_ms(self.ticket.version.workflow.task_named(task)?)
    }

    fn item(&self) -> Option<(u32, Json)> {
        let index = self.item?;
        Some((index, self.ticket.item(self.task, index)?.clone()))
    }
}

impl Ticket {
    /// The output of a task that succeeded.
    pub(super) fn output(&self, task: TaskIndex) -> Option<&Json> {
        self.has_output(task).then(|| self.part(task, Part::Output))?
    }

    pub(super) fn has_output(&self, task: TaskIndex) -> bool {
        self.has_part(task, Part::Output) && !matches!(self.phase(task), Phase::Failed | Phase::Bypassed)
    }

    /// The budget of the task's last item.
    pub(super) fn budget_ms(&self, task: TaskIndex) -> Option<i64> {
        self.runs_of(Step::forward(task)).next_back()?.1.budget_ms
    }

    /// A list is split up only once its items go out, since that takes many times its size.
    fn unpack_items(&mut self, task: TaskIndex) {
        if !self.unpacked.contains_key(&task)
            && let Some(list) = self.part(task, Part::Items)
        {
            self.unpacked.insert(task, serde_json::from_str(list.text()).unwrap_or_default());
        }
    }

    fn item(&self, task: TaskIndex, index: u32) -> Option<&Json> {
        self.unpacked.get(&task)?.get(index as usize)
    }

    /// The payloads that go into a run's input.
    fn input_payloads(&self, id: RunId) -> Vec<Payload> {
        let RunId(Step { task, undo }, item) = id;
        let part = |part| Payload::Of(task, part);
        let forward = self.runs.get(&RunId(Step::forward(task), item));
        let is_pinned = undo || forward.is_some_and(|run| run.key.is_some());
        let definition = self.definition(Step::forward(task));
        let mut payloads = match definition.and_then(|task| task.input.as_ref()) {
            Some(fields) if !is_pinned => self.outputs_read(fields.iter().map(|(_, expression)| expression)),
            _ if is_pinned && self.has_part(task, Part::Input(item)) => vec![part(Part::Input(item))],
            _ => {
                let mut payloads = match definition.filter(|_| !self.has_part(task, Part::Upstream)) {
                    Some(task) => task.predecessors.iter().map(|&task| Payload::Of(task, Part::Output)).collect(),
                    None => vec![part(Part::Upstream)],
                };
                payloads.extend(forward.filter(|_| is_pinned).map(|run| Payload::Data(run.edition)));
                payloads
            }
        };
        if undo {
            payloads.push(part(if self.has_part(task, Part::Result(item)) {
                Part::Result(item)
            } else {
                Part::Output
            }));
        }
        if !self.unpacked.contains_key(&task) {
            payloads.push(part(Part::Items));
        }
        payloads
    }

    /// Adds the blobs of the next items to those that are required, so that each does not wait for a read of its own.
    fn read_ahead(&mut self, RunId(step, item): RunId) {
        let (items, mut bytes_left) = READ_AHEAD;
        let parts = (item + 1..item + items).flat_map(|item| [Part::Input(item), Part::Result(item)]);
        for blob in parts.filter_map(|part| self.payloads.blob(Payload::Of(step.task, part))) {
            let Some(left) = bytes_left.checked_sub(blob.bytes) else { return };
            bytes_left = left;
            self.required_blobs.insert(blob);
        }
    }

    /// Begins the run that is next in its step. Fixes its input and idempotency key, which then stay the same on every
    /// attempt.
    pub(super) fn pin(&mut self, id: RunId, cx: &mut Context) -> Result<Result<(), Failure>, Interrupted> {
        let RunId(step, item) = id;
        let run = self.runs.get(&id);
        let (is_pinned, attempts) = (run.is_some_and(|run| run.key.is_some()), run.map_or(0, |run| run.attempts));
        let payloads = self.input_payloads(id);
        let is_mapped = self.definition(step).is_some_and(|task| task.input.is_some()) && !is_pinned && !step.undo;
        // What expressions make is charged to them. Any other input is as large as its parts.
        let parts = payloads.iter().filter(|payload| !matches!(payload, Payload::Of(_, Part::Items)));
        let bytes = parts.filter_map(|payload| self.payloads.slots().get(payload)).map(Slot::bytes).sum::<usize>();
        if !is_mapped && !cx.budget.allows(bytes + self.data.bytes()) {
            return Err(cx.budget.interrupt());
        }
        let mapped = self.evaluate(payloads, cx, |ticket, evaluator| {
            ticket.unpack_items(step.task);
            if is_pinned || step.undo { Ok(None) } else { ticket.map_input(step.task, item, evaluator) }
        });
        let mapped = mapped.inspect_err(|_| self.read_ahead(id))?;
        self.take_run(id);
        Ok(if is_pinned { Ok(()) } else { mapped.and_then(|mapped| self.set_input(id, mapped, attempts)) })
    }

    fn set_input(&mut self, id: RunId, mapped: Option<Json>, attempts: u32) -> Result<(), Failure> {
        let RunId(step, item) = id;
        if !step.undo {
            if let Some(input) = mapped.as_ref().filter(|_| self.has_part(step.task, Part::Items)) {
                self.count_input(step.task, input)?;
            }
            self.set_part(step.task, Part::Input(item), mapped);
        }
        // Made of what the run is, not of a counter, so that a restored backup gives it the same key again.
        let mark = if step.undo { "u" } else { "" };
        let key = format_smolstr!("{}.{}{mark}.{item}.{attempts}", self.header.version, step.task.0);
        let edition = self.header.edition;
        self.edit_run(id, |run| (run.key, run.edition) = (Some(key), edition));
        Ok(())
    }

    /// Each item's input is stored.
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
        let Some(fields) = &self.version.workflow[task].input else { return Ok(None) };
        let scope = TaskScope { item: Some(item), ..TaskScope::new(self, task) };
        let (mut input, mut bytes) = (IndexMap::new(), 0);
        for (name, expression) in fields {
            let value = evaluator.value(expression, &scope).map_err(expression_failed)?;
            bytes += value.bytes();
            if bytes > limits::COLLECTED_BYTES {
                return Err(Failure::new(FailureCode::LimitExceeded, "the input is larger than the limit of 16 MiB"));
            }
            input.insert(name, value);
        }
        Ok(Some(Json::of(&input)))
    }

    /// The input of a run that has just been pinned.
    pub(super) fn input(&self, id: RunId) -> Input {
        let RunId(Step { task, undo }, item) = id;
        if undo {
            let output = self.part(task, Part::Result(item)).or_else(|| self.part(task, Part::Output));
            let input = Box::new(self.input(RunId(Step::forward(task), item)));
            return Input::Undo { input, output: output.cloned().unwrap_or_else(Json::null) };
        }
        if let Some(mapped) = self.part(task, Part::Input(item)) {
            return Input::Mapped(mapped.clone());
        }
        let edition = self.runs.get(&id).map_or(self.header.edition, |run| run.edition);
        let element = self.item(task, item);
        Input::Default {
            data: self.payloads.get(Payload::Data(edition)).unwrap_or(&self.data).clone(),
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
