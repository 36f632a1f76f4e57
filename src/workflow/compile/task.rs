//! The rules that each task must meet by itself.

use crate::value::{Span, limits};
use crate::workflow::definition::{
    BranchDefinition, EmitDefinition, Percent, PoolDefinition, ReturnDefinition, TaskDefinition, Tolerance,
};
use crate::workflow::violation::{ViolationReport, quote};
use crate::workflow::{Condition, Definition, Kind, Sleep, Task, TaskIndex, Undo, Workflow};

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
        checker.companions();
        checker.requests();
        checker.emits();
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
            ("pool", if let Some(PoolDefinition::Named(pool)) = &task.pool { Some(pool) } else { None }),
            ("signal/name", task.signal.as_ref().map(|signal| &signal.name)),
            ("call/workflow", task.call.as_ref().map(|call| &call.workflow)),
            ("undo/task", task.undo.as_ref().and_then(|undo| undo.task.as_ref())),
            ("undo/pool", task.undo.as_ref().and_then(|undo| undo.pool.as_ref())),
        ];
        for (field, text) in names.into_iter().filter_map(|(field, text)| Some((field, text?))) {
            self.report.check_name(text, || self.index.pointer(field));
        }
        if let Some(PoolDefinition::Chosen { from, .. }) = &task.pool {
            for (position, pool) in from.iter().enumerate() {
                self.report.check_name(pool, || self.index.pointer(format_args!("pool/from/{position}")));
            }
            if !(1..=limits::LISTED_NAMES).contains(&from.len()) {
                self.refuse("pool/from", "`pool.from` must list the pools to choose from, up to the limit of 100");
            }
        }
        if task.until.len() > limits::LISTED_NAMES {
            self.refuse("until", "`until` names more than the limit of 100 tasks; name one that follows them");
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
        let has_fixed_sleep = matches!(self.task.kind, Kind::Sleep(Sleep::For(_) | Sleep::Open { .. } | Sleep::Sla(_)));
        let timeout_advice = if kind == "signal" { "move it into `signal`" } else { engines_only };
        let fields = [
            ("sleep", task.sleep.is_some() && kind != "sleep", own_task),
            ("call", task.call.is_some() && kind != "call", own_task),
            ("timeout", task.timeout.is_some(), timeout_advice),
            ("retry", task.retry.is_some(), engines_only),
            ("interval", task.interval.is_some(), engines_only),
            ("request", task.request.is_some(), engines_only),
            ("limit", task.limit.is_some(), engines_only),
            ("manual", task.manual == Some(true), engines_only),
            (
                "output_schema",
                task.output_schema.is_some() && kind != "signal",
                "it is for engines and signals, so remove it",
            ),
            ("duration", task.duration.is_some() && has_fixed_sleep, "the sleep is its duration, so remove it"),
            ("input", task.input.is_some() && !input_is_received, "nothing receives it, so remove it"),
        ];
        for (field, _, advice) in fields.into_iter().filter(|&(_, unused, _)| unused) {
            self.refuse(field, format_args!("`{field}` cannot go with `{kind}`; {advice}"));
        }
    }

    /// Fields that mean nothing without another, or beside it.
    fn companions(&mut self) {
        let task = self.task;
        if task.tolerate.is_some() && task.for_each.is_none() {
            self.refuse("tolerate", "`tolerate` counts the items of a `for_each`; without one, use an `on_error` emit");
        }
        if task.assignee.is_some() && !task.manual {
            self.refuse("assignee", "`assignee` reserves a task for a person; add `manual: true`");
        }
        if task.request.is_some() && task.manual {
            self.refuse("request", "`request` cannot go with `manual`; give it a task of its own");
        }
    }

    fn requests(&mut self) {
        let undo = self.task.undo.iter().map(|undo| ("undo/request", &undo.request, &undo.input));
        for (field, request, input) in undo.chain([("request", &self.task.request, &self.task.input)]) {
            let has_field = |wanted: &str| input.iter().flatten().any(|(name, _)| name == wanted);
            if let Some(Err(fault)) = request.as_ref().map(|request| request.check(has_field)) {
                self.refuse(field, fault);
            }
        }
        let is_plain = |undo: &Undo| undo.request.is_none() && undo.follows_task;
        if self.task.request.is_some() && self.task.undo.as_ref().is_some_and(is_plain) {
            let fault =
                "the outside API would be sent Hooke's own call; give the `undo` a `request`, or a `pool` of engines";
            self.refuse("undo", fault);
        }
    }

    fn emits(&mut self) {
        for (position, emit) in self.written.emits.iter().enumerate() {
            match emit {
                EmitDefinition::Plain(_) => {}
                EmitDefinition::Branch(branch) => self.branch(position, branch),
                EmitDefinition::Return(back) => self.back_to(position, back),
            }
        }
        if let Some(second) =
            self.task.returns.iter().filter(|back| matches!(back.condition, Condition::OnError)).nth(1)
        {
            let fault = "only the first `back_to` with `on_error` would ever be taken; keep one";
            self.refuse(&format!("emits/{}", second.position), fault);
        }
    }

    fn back_to(&mut self, position: usize, back: &ReturnDefinition) {
        if back.when.is_some() == (back.on_error == Some(true)) {
            self.refuse(&format!("emits/{position}"), "a `back_to` takes exactly one of `when` and `on_error: true`");
        }
        if !(1..=limits::RETURNS).contains(&back.at_most) {
            self.refuse(&format!("emits/{position}/at_most"), "`at_most` must be from 1 to the limit of 100,000");
        }
    }

    fn branch(&mut self, position: usize, branch: &BranchDefinition) {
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
        if matches!(self.task.tolerate, Some(Tolerance::Share(share)) if share > Percent::ALL) {
            self.refuse("tolerate", "`tolerate` cannot be more than 100%");
        }
        if self.task.limit.as_ref().is_some_and(|limit| limit.at_most == 0) {
            self.refuse("limit/at_most", "with `at_most: 0` it could never run; write 1 for one at a time");
        }
        if self.task.retry.attempts == 0 {
            self.refuse("retry/attempts", "`retry.attempts` counts the first attempt too; write 1 for no retries");
        }
    }
}
