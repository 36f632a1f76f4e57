//! The rules that one task must meet by itself, and its defaults.

use super::{name, pointer};
use crate::value::{Name, Span};
use crate::workflow::definition::{DurationDefinition, EmitDefinition, TaskDefinition};
use crate::workflow::expression::Patterns;
use crate::workflow::violation::{Report, pointer_step, quote};
use crate::workflow::{
    Bounds, Condition, Emit, EventIndex, Expression, Interval, Kind, Retry, Task, TaskIndex, Undo, ViolationCode,
};

const DEFAULT_POOL: &str = "default";
const DEFAULT_TIMEOUT: Span = Span::from_secs(300);
const DEFAULT_RETRY: Retry = Retry { attempts: 8, backoff: Span::from_secs(1), max_backoff: Span::from_secs(60) };

/// Stands for an emit's event until the tasks are linked, and after that only if the event is refused.
pub const UNLINKED: EventIndex = EventIndex(u32::MAX);

/// The task, not yet linked to any other.
pub fn compile(index: TaskIndex, written: &TaskDefinition, patterns: &mut Patterns, report: &mut Report) -> Task {
    TaskCompiler { index, written, patterns, report }.task()
}

struct TaskCompiler<'a> {
    index: TaskIndex,
    written: &'a TaskDefinition,
    patterns: &'a mut Patterns,
    report: &'a mut Report,
}

impl TaskCompiler<'_> {
    fn task(&mut self) -> Task {
        let written = self.written;
        let id = self.name("id", &written.id);
        let pool = self.name("pool", written.pool.as_deref().unwrap_or(DEFAULT_POOL));
        let (duration, interval) = (self.duration(), self.interval());
        Task {
            id,
            kind: self.kind(&pool),
            awaits: Vec::new(),
            emits: written.emits.iter().enumerate().map(|(position, emit)| self.emit(position, emit)).collect(),
            predecessors: Vec::new(),
            successors: Vec::new(),
            join: written.join.unwrap_or_default(),
            bypass_if: written.bypass_if.as_ref().map(|source| self.expression("bypass_if", source, false)),
            input: self.input(),
            for_each: written.for_each.as_ref().map(|source| self.expression("for_each", source, false)),
            duration,
            interval,
            elasticity: self.elasticity(duration, interval),
            deadline: written.deadline,
            timeout: self.positive("timeout", written.timeout).unwrap_or(DEFAULT_TIMEOUT),
            retry: self.retry(),
            undo: written.undo.as_ref().map(|undo| Undo {
                task: self.name("undo/task", &undo.task),
                pool: undo.pool.as_ref().map_or(pool, |own| self.name("undo/pool", own)),
            }),
        }
    }

    fn refuse(&mut self, field: &str, fault: impl std::fmt::Display) {
        let id = &self.written.id;
        let message = format!("task {}: {fault}", quote(id));
        self.report.add(ViolationCode::InvalidDefinition, pointer(self.index, field), &[id], message);
    }

    fn name(&mut self, field: &str, text: &str) -> Name {
        name(text, || pointer(self.index, field), self.report)
    }

    fn kind(&mut self, pool: &Name) -> Kind {
        let (field, kind) = match self.written {
            TaskDefinition { signal: Some(signal), .. } => {
                let name = self.name("signal/name", &signal.name);
                ("signal", Kind::Signal { name, timeout: signal.timeout, early: signal.early.unwrap_or(true) })
            }
            TaskDefinition { sleep: Some(span), .. } => ("sleep", Kind::Sleep(*span)),
            TaskDefinition { call: Some(call), .. } => {
                ("call", Kind::Call { workflow: self.name("call/workflow", &call.workflow) })
            }
            _ => return Kind::Engine { pool: pool.clone() },
        };
        self.refuse_fields_unused_by(field);
        kind
    }

    fn refuse_fields_unused_by(&mut self, kind: &str) {
        let task = self.written;
        let (own_task, engines_only) = ("give it a task of its own", "it is for tasks that engines run, so remove it");
        let timeout_advice = if kind == "signal" { "move it into `signal`" } else { engines_only };
        let fields = [
            ("sleep", task.sleep.is_some() && kind != "sleep", own_task),
            ("call", task.call.is_some() && kind != "call", own_task),
            ("timeout", task.timeout.is_some(), timeout_advice),
            ("retry", task.retry.is_some(), engines_only),
            ("interval", task.interval.is_some(), engines_only),
            ("duration", task.duration.is_some() && kind == "sleep", "the sleep is its duration, so remove it"),
            (
                "input",
                task.input.is_some() && kind != "call" && task.undo.is_none(),
                "nothing receives it, so remove it",
            ),
        ];
        for (field, _, advice) in fields.into_iter().filter(|&(_, unused, _)| unused) {
            self.refuse(field, format_args!("`{field}` cannot go with `{kind}`; {advice}"));
        }
    }

    fn expression(&mut self, field: &str, source: &str, has_item: bool) -> Expression {
        Expression::compile(source, has_item, self.patterns).unwrap_or_else(|fault| {
            self.refuse(field, fault);
            Expression::refused(source)
        })
    }

    fn input(&mut self) -> Option<Vec<(String, Expression)>> {
        let has_item = self.written.for_each.is_some();
        let members = self.written.input.as_ref()?.iter().map(|(name, source)| {
            (name.clone(), self.expression(&format!("input/{}", pointer_step(name)), source, has_item))
        });
        Some(members.collect())
    }

    fn emit(&mut self, position: usize, emit: &EmitDefinition) -> Emit {
        let EmitDefinition::Branch(branch) = emit else {
            return Emit { event: UNLINKED, condition: Condition::Always };
        };
        let field = format!("emits/{position}");
        let stated = [branch.when.is_some(), branch.otherwise.is_some(), branch.on_error.is_some()];
        let conditions = [branch.when.is_some(), branch.otherwise == Some(true), branch.on_error == Some(true)];
        // A lone `otherwise: false` is refused too: it reads as "never", yet would fire always.
        if stated.contains(&true) && conditions.into_iter().filter(|&holds| holds).count() != 1 {
            let (event, choices) = (quote(&branch.event), "`when`, `otherwise: true` and `on_error: true`");
            self.refuse(&field, format_args!("the emit of {event} takes exactly one of {choices}, or none of them"));
        }
        let condition = match (&branch.when, conditions) {
            (Some(source), _) => Condition::When(self.expression(&format!("{field}/when"), source, false)),
            (_, [_, true, _]) => Condition::Otherwise,
            (_, [_, _, true]) => Condition::OnError,
            _ => Condition::Always,
        };
        Emit { event: UNLINKED, condition }
    }

    fn positive(&mut self, field: &str, span: Option<Span>) -> Option<Span> {
        if span == Some(Span::ZERO) {
            self.refuse(field, format_args!("`{}` must be longer than zero", field.replace('/', ".")));
        }
        span
    }

    fn ordered(&mut self, field: &str, names: [&str; 2], low: Option<Span>, high: Option<Span>) {
        if let Some((low, high)) = low.zip(high).filter(|(low, high)| low > high) {
            let [min, max] = names;
            self.refuse(field, format_args!("`{field}.{min}` ({low}) is above `{field}.{max}` ({high}); swap them"));
        }
    }

    fn duration(&mut self) -> Option<Bounds> {
        let (DurationDefinition::Range { min, max } | DurationDefinition::Fixed(min @ max)) = self.written.duration?;
        self.ordered("duration", ["min", "max"], Some(min), Some(max));
        Some(Bounds { min, max })
    }

    fn interval(&mut self) -> Interval {
        let written = self.written.interval.unwrap_or_default();
        self.ordered("interval", ["min", "max"], written.min, written.max);
        Interval { min: written.min, max: self.positive("interval/max", written.max) }
    }

    fn elasticity(&mut self, duration: Option<Bounds>, interval: Interval) -> f64 {
        const MOST: f64 = 1e6;
        if let Some(declared) = self.written.elasticity {
            if !(0.0..=MOST).contains(&declared) {
                self.refuse("elasticity", format_args!("`elasticity` must be from 0 (rigid) to {MOST}"));
            }
            return declared;
        }
        let give = |min: Span, max: Span| if max > Span::ZERO { 1.0 - min.secs_f64() / max.secs_f64() } else { 0.0 };
        let in_duration = duration.map_or(0.0, |bounds| give(bounds.min, bounds.max));
        let in_interval = interval.max.map_or(1.0, |max| give(interval.min.unwrap_or_default(), max));
        in_duration.max(in_interval)
    }

    fn retry(&mut self) -> Retry {
        let written = self.written.retry.unwrap_or_default();
        if written.attempts == Some(0) {
            self.refuse("retry/attempts", "`retry.attempts` counts the first attempt too; write 1 for no retries");
        }
        self.ordered("retry", ["backoff", "max_backoff"], written.backoff, written.max_backoff);
        // A default gives way to the bound that is written.
        let max_backoff =
            written.max_backoff.unwrap_or(DEFAULT_RETRY.max_backoff.max(written.backoff.unwrap_or_default()));
        let backoff = written.backoff.unwrap_or(DEFAULT_RETRY.backoff.min(max_backoff));
        Retry { attempts: written.attempts.unwrap_or(DEFAULT_RETRY.attempts), backoff, max_backoff }
    }
}
