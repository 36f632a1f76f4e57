//! What engines and children are given.

use indexmap::IndexMap;
use smol_str::format_smolstr;

use super::context::{Context, Interrupted};
use super::scope::TaskScope;
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, StoredPayload, Ticket};
use crate::value::{Json, Name, Time, limits};
use crate::workflow::{ApiRequest, Evaluator, Fact, TaskIndex};

/// When a run's stored input has to be read, so are those of this many items after it.
const READ_AHEAD_ITEMS: u32 = 64;
const READ_AHEAD_BYTES: usize = 4 << 20;

/// Where the input that expressions have made for a run is kept.
fn mapped_input(id: RunId) -> Part {
    if id.step.undo { Part::UndoInput(id.item) } else { Part::Input(id.item) }
}

impl Ticket {
    /// The payloads that go into a run's input.
    pub(super) fn input_payloads(&self, id: RunId) -> Vec<PayloadKey> {
        let RunId { step, item } = id;
        let task = step.task;
        let is_fixed = self.runs().get(&id).is_some_and(|run| run.key.is_some());
        let forward = RunId::new(Step::forward(task), item);
        let data = self.runs().get(&forward).map(|run| PayloadKey::Data(run.edition));
        let mut payloads = match self.mapping(step) {
            Some(fields) if !is_fixed => self.payloads_read(step, fields.iter().map(|(_, expression)| expression)),
            _ if is_fixed && self.has_part(task, mapped_input(id)) => {
                return vec![PayloadKey::Of(task, mapped_input(id))];
            }
            _ if step.undo && self.has_part(task, Part::Input(item)) => vec![PayloadKey::Of(task, Part::Input(item))],
            _ => self.upstream_payloads(task),
        };
        payloads.extend(data.filter(|_| is_fixed || step.undo));
        payloads.extend(step.undo.then(|| self.result_of(task, item)));
        payloads.extend(self.packed_items(task));
        payloads
    }

    /// Those of a default input's `outputs` and `errors`.
    fn upstream_payloads(&self, task: TaskIndex) -> Vec<PayloadKey> {
        let errors = self.failed_predecessors(task).map(|failed| PayloadKey::Of(failed, Part::Errors));
        let mut payloads: Vec<_> = errors.chain([PayloadKey::Of(task, Part::UpstreamErrors)]).collect();
        match self.has_part(task, Part::Upstream) {
            true => payloads.push(PayloadKey::Of(task, Part::Upstream)),
            false => payloads.extend(self.predecessors(task).iter().map(|&it| PayloadKey::Of(it, Part::Output))),
        }
        payloads
    }

    fn predecessors(&self, task: TaskIndex) -> &[TaskIndex] {
        self.definition(Step::forward(task)).map_or(&[], |task| &task.predecessors)
    }

    fn failed_predecessors(&self, task: TaskIndex) -> impl Iterator<Item = TaskIndex> {
        self.predecessors(task).iter().copied().filter(|&earlier| self.exit_of(earlier) == Some(&Exit::OnError))
    }

    /// Adds the blobs of the next items to those that are required, so that each does not wait for a read of its own.
    fn read_ahead(&mut self, RunId { step, item }: RunId) {
        let mut bytes_left = READ_AHEAD_BYTES;
        let parts = (item + 1..item + READ_AHEAD_ITEMS)
            .flat_map(|item| [Part::Input(item), Part::UndoInput(item), Part::Result(item)]);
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
        let (step, now) = (id.step, cx.now);
        let run = self.runs().get(&id);
        let (is_fixed, attempts) = (run.is_some_and(|run| run.key.is_some()), run.map_or(0, |run| run.attempts));
        let payloads = self.input_payloads(id);
        let is_mapped = !is_fixed && self.mapping(step).is_some();
        // What expressions make is charged to them. Any other input is as large as its parts.
        let parts = payloads.iter().filter(|payload| !matches!(payload, PayloadKey::Of(_, Part::Items)));
        let bytes =
            parts.filter_map(|payload| self.payloads().all().get(payload)).map(StoredPayload::bytes).sum::<usize>();
        if !is_mapped && !cx.quota.allows(bytes + self.data().bytes()) {
            return Err(cx.quota.interrupt());
        }
        let mapped = self.evaluate(payloads, cx, |ticket, evaluator| {
            if !is_fixed || !ticket.has_part(step.task, mapped_input(id)) {
                ticket.unpack_items(step.task);
            }
            if is_mapped { ticket.map_input(id, evaluator, now).map(Some) } else { Ok(None) }
        });
        let mapped = mapped.inspect_err(|_| self.read_ahead(id))?;
        self.take_run(id);
        Ok(if is_fixed { Ok(()) } else { mapped.and_then(|mapped| self.set_input(id, mapped, attempts)) })
    }

    fn set_input(&mut self, id: RunId, mapped: Option<Json>, attempts: u32) -> Result<(), Failure> {
        let task = id.step.task;
        match &mapped {
            Some(input) if self.has_part(task, Part::Items) && !id.step.undo => self.count_input(task, input)?,
            None if !id.step.undo => self.keep_upstream_errors(task),
            _ => {}
        }
        self.set_part(task, mapped_input(id), mapped);
        let key = self.idempotency_key(id, attempts);
        let edition = self.header().edition;
        self.edit_run(id, |run| (run.key, run.edition) = (Some(key), edition));
        Ok(())
    }

    /// It names the version, the task, the item, the attempts so far and any pass but the first. After a restore from a
    /// backup the same work gets the same key again, which a serial or a random number would not give.
    fn idempotency_key(&self, RunId { step, item }: RunId, attempts: u32) -> Name {
        let state = self.task(step.task);
        // The index of an earlier pass is used again by later ones.
        let origin = state.is_earlier_pass.then(|| self.defining_version(step)).flatten();
        let (version, TaskIndex(task)) =
            origin.map_or((self.header().version, step.task), |(version, step)| (version.number, step.task));
        let mark = if step.undo { "u" } else { "" };
        match self.pass(step.task) {
            1 => format_smolstr!("{version}.{task}{mark}.{item}.{attempts}"),
            pass => format_smolstr!("{version}.{task}{mark}.{item}.{attempts}.{pass}"),
        }
    }

    fn keep_upstream_errors(&mut self, task: TaskIndex) {
        if !self.has_part(task, Part::UpstreamErrors) && self.failed_predecessors(task).next().is_some() {
            let failed = self.failed_predecessors(task);
            let errors: IndexMap<_, _> = failed.map(|it| (self.task_id(it), self.fact(Fact::Error, it))).collect();
            self.set_part(task, Part::UpstreamErrors, Some(Json::of(&errors)));
        }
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

    fn map_input(&self, id: RunId, evaluator: &mut Evaluator, now: Time) -> Result<Json, Failure> {
        let scope = TaskScope::of_run(self, id, now);
        let (mut input, mut bytes) = (IndexMap::new(), 0);
        for (name, expression) in self.mapping(id.step).into_iter().flatten() {
            let value = evaluator.value(expression, &scope).map_err(Failure::of_expression)?;
            bytes += value.bytes();
            if bytes > limits::COLLECTED_BYTES {
                return Err(Failure::new(FailureCode::LimitExceeded, "the input is larger than the limit of 16 MiB"));
            }
            input.insert(name, value);
        }
        Ok(Json::of(&input))
    }

    /// The input of a run that [`Self::begin_run`] has just begun.
    pub(super) fn input(&self, id: RunId) -> Input {
        let RunId { step: Step { task, undo }, item } = id;
        if let Some(mapped) = self.part(task, mapped_input(id)) {
            return Input::Mapped(mapped.clone());
        }
        if undo {
            let output = self.payloads().get(self.result_of(task, item));
            let input = Box::new(self.input(RunId::new(Step::forward(task), item)));
            return Input::Undo { input, output: output.cloned().unwrap_or_else(Json::null) };
        }
        let element = self.items(task).map(|items| &items[item as usize]);
        Input::Default {
            data: self.data_of(id).clone(),
            outputs: self.upstream(task),
            errors: self.part(task, Part::UpstreamErrors).cloned(),
            item: element.cloned(),
            index: element.map(|_| item),
        }
    }

    /// The call to an outside API that such a run makes, if it makes one.
    pub(super) fn api_request(&self, id: RunId) -> Result<Option<Box<ApiRequest>>, Failure> {
        let task = self.definition(id.step).expect("a run that begins is defined");
        let template = if id.step.undo {
            task.undo.as_ref().and_then(|undo| undo.request.as_ref())
        } else {
            task.request.as_ref()
        };
        let filled = template.map(|template| match self.input(id) {
            Input::Mapped(input) => template.fill(&input, true),
            input => template.fill(&Json::of(&input), false),
        });
        Ok(filled.transpose().map_err(Failure::of_expression)?.map(Box::new))
    }

    pub(super) fn upstream(&self, task: TaskIndex) -> Outputs {
        if let Some(kept) = self.part(task, Part::Upstream) {
            return Outputs::Kept(kept.clone());
        }
        let outputs = self.predecessors(task).iter().map(|&task| (self.task_id(task), self.output(task).cloned()));
        Outputs::Current(outputs.collect())
    }

    /// Whether the input of a task's `undo` would hold its predecessors' outputs, and no copy of them is kept.
    fn undo_reads_upstream(&self, task: TaskIndex) -> bool {
        self.mapping(Step { task, undo: true }).is_none()
            && !self.has_part(task, Part::Upstream)
            && self.runs_of(Step::forward(task)).any(|(id, _)| !self.has_part(task, Part::Input(id.item)))
    }

    /// What has to be in memory for [`Self::keep_for_undo`] and for the end of the task's pass.
    pub(super) fn payloads_for_undo(&self, task: TaskIndex) -> Vec<PayloadKey> {
        if !self.has_undo(task) || !self.owes_undo(task) {
            return Vec::new();
        }
        let upstream = if self.undo_reads_upstream(task) { self.predecessors(task) } else { &[] };
        let outputs = upstream.iter().chain([&task]).map(|&task| PayloadKey::Of(task, Part::Output));
        outputs.chain(self.payloads_of_facts_for_undo(task)).collect()
    }

    /// Copies what a task's `undo` needs of other tasks, which are about to start a new pass.
    pub(super) fn keep_for_undo(&mut self, task: TaskIndex) {
        if !self.has_undo(task) || !self.owes_undo(task) {
            return;
        }
        if self.undo_reads_upstream(task) {
            self.set_part(task, Part::Upstream, Some(Json::of(&self.upstream(task))));
        }
        for (part, fact, source) in self.facts_for_undo(task).collect::<Vec<_>>() {
            self.set_part(task, part, self.fact(fact, source));
        }
    }
}
