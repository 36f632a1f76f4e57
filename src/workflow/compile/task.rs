//! The rules that each task must meet by itself.

use crate::value::Span;
use crate::workflow::definition::{EmitDefinition, TaskDefinition};
use crate::workflow::violation::{ViolationReport, quote};
use crate::workflow::{Definition, Kind, Task, TaskIndex, Workflow};

pub fn check(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) {
    if definition.tasks.is_empty() {
        report.invalid("/tasks".into(), &[], "a workflow needs at least one task under `tasks`".into());
    }
    for ((index, task), written) in workflow.indexed_tasks().zip(&definition.tasks) {
        let mut checker = TaskChecker { index, written, task, report };
        checker.names();
        checker.unused_fields();
        checker.times();
        checker.numbers();
        written.emits.iter().enumerate().for_each(|(position, emit)| checker.emit(position, emit));
        if workflow.task_named(&task.id) != Some(index) {
            let message = format!("two tasks have the id {}; rename one", quote(&task.id));
            report.invalid(index.pointer("id"), &[&task.id], message);
        }
    }
}

struct TaskChecker<'a> {
    index: TaskIndex,
    written: &'a TaskDefinition,
    task: &'a Task,
    report: &'a mut ViolationReport,
}

impl TaskChecker<'_> {
    fn refuse(&mut self, field: &str, fault: impl std::fmt::Display) {
        let id = &self.written.id;
        self.report.invalid(self.index.pointer(field), &[id], format!("task {}: {fault}", quote(id)));
    }

    fn names(&mut self) {
        let task = self.written;
        let names = [
            ("id", Some(&task.id)),
            ("pool", task.pool.as_ref()),
            ("signal/name", task.signal.as_ref().map(|signal| &signal.name)),
            ("call/workflow", task.call.as_ref().map(|call| &call.workflow)),
            ("undo/task", task.undo.as_ref().map(|undo| &undo.task)),
            ("undo/pool", task.undo.as_ref().and_then(|undo| undo.pool.as_ref())),
        ];
        for (field, text) in names.into_iter().filter_map(|(field, text)| Some((field, text?))) {
            self.report.check_name(text, || self.index.pointer(field));
        }
    }

    fn unused_fields(&mut self) {
        let kind = match self.task.kind {
            Kind::Engine { .. } => return,
            Kind::Signal { .. } => "signal",
            Kind::Sleep(_) => "sleep",
            Kind::Call { .. } => "call",
        };
        let task = self.written;
        let own_task = "give it a task of its own";
        let engines_only = "it is for tasks that engines run, so remove it";
        let input_is_received = kind == "call" || task.undo.is_some();
        let timeout_advice = if kind == "signal" { "move it into `signal`" } else { engines_only };
        let fields = [
            ("sleep", task.sleep.is_some() && kind != "sleep", own_task),
            ("call", task.call.is_some() && kind != "call", own_task),
            ("timeout", task.timeout.is_some(), timeout_advice),
            ("retry", task.retry.is_some(), engines_only),
            ("interval", task.interval.is_some(), engines_only),
            ("duration", task.duration.is_some() && kind == "sleep", "the sleep is its duration, so remove it"),
            ("input", task.input.is_some() && !input_is_received, "nothing receives it, so remove it"),
        ];
        for (field, _, advice) in fields.into_iter().filter(|&(_, unused, _)| unused) {
            self.refuse(field, format_args!("`{field}` cannot go with `{kind}`; {advice}"));
        }
    }

    fn emit(&mut self, position: usize, emit: &EmitDefinition) {
        let EmitDefinition::Branch(branch) = emit else { return };
        let stated = [branch.when.is_some(), branch.otherwise.is_some(), branch.on_error.is_some()];
        let conditions = [branch.when.is_some(), branch.otherwise == Some(true), branch.on_error == Some(true)];
        // A lone `otherwise: false` is refused too: it reads as "never", yet would fire always.
        if stated.contains(&true) && conditions.into_iter().filter(|&holds| holds).count() != 1 {
            let (event, choices) = (quote(&branch.event), "`when`, `otherwise: true` and `on_error: true`");
            let fault = format_args!("the emit of {event} takes exactly one of {choices}, or none of them");
            self.refuse(&format!("emits/{position}"), fault);
        }
    }

    fn times(&mut self) {
        let Task { duration, interval, timeout, retry, .. } = *self.task;
        if let Some(duration) = duration {
            self.ordered("duration", ["min", "max"], Some(duration.min), Some(duration.max));
        }
        self.ordered("interval", ["min", "max"], interval.min, interval.max);
        self.ordered("retry", ["backoff", "max_backoff"], Some(retry.backoff), Some(retry.max_backoff));
        self.positive("interval/max", interval.max);
        self.positive("timeout", Some(timeout));
        let is_written = self.written.timeout.is_some_and(|timeout| timeout > Span::ZERO);
        if let Some(least) = duration.map(|bounds| bounds.min).filter(|&least| is_written && timeout < least) {
            let fault = format_args!("`timeout` ({timeout}) is below the shortest `duration` ({least})");
            self.refuse("timeout", format_args!("{fault}, so every attempt would time out; raise it, or remove it"));
        }
    }

    fn positive(&mut self, field: &str, span: Option<Span>) {
        if span == Some(Span::ZERO) {
            self.refuse(field, format_args!("`{}` must be longer than zero", field.replace('/', ".")));
        }
    }

    fn ordered(&mut self, field: &str, names: [&str; 2], low: Option<Span>, high: Option<Span>) {
        if let Some((low, high)) = low.zip(high).filter(|(low, high)| low > high) {
            let [min, max] = names;
            self.refuse(field, format_args!("`{field}.{min}` ({low}) is above `{field}.{max}` ({high}); swap them"));
        }
    }

    fn numbers(&mut self) {
        const MAX_ELASTICITY: f64 = 1e6;
        if self.written.elasticity.is_some_and(|declared| !(0.0..=MAX_ELASTICITY).contains(&declared)) {
            self.refuse("elasticity", format_args!("`elasticity` must be from 0 (rigid) to {MAX_ELASTICITY}"));
        }
        if self.task.retry.attempts == 0 {
            self.refuse("retry/attempts", "`retry.attempts` counts the first attempt too; write 1 for no retries");
        }
    }
}
