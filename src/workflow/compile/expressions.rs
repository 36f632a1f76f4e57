//! The rules that each expression must meet by itself.

use crate::value::limits;
use crate::workflow::expression::{ExpressionChecker, Purpose};
use crate::workflow::schema_fields::SchemaFields;
use crate::workflow::violation::{ViolationReport, pointer_step, quote};
use crate::workflow::{Definition, Expression, Kind, Sleep, Task, TaskIndex, Workflow};

/// Where in a task an expression stands.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    BypassIf,
    ForEach,
    Choose,
    Assignee,
    LimitKey,
    SleepAt,
    Input(&'a str),
    UndoInput(&'a str),
    When(usize),
}

impl Field<'_> {
    pub fn pointer(self, task: TaskIndex) -> String {
        match self {
            Self::BypassIf => task.pointer("bypass_if"),
            Self::ForEach => task.pointer("for_each"),
            Self::Choose => task.pointer("pool/choose"),
            Self::Assignee => task.pointer("assignee"),
            Self::LimitKey => task.pointer("limit/key"),
            Self::SleepAt => task.pointer("sleep/at"),
            Self::Input(name) => task.pointer(format_args!("input/{}", pointer_step(name))),
            Self::UndoInput(name) => task.pointer(format_args!("undo/input/{}", pointer_step(name))),
            Self::When(position) => task.pointer(format_args!("emits/{position}/when")),
        }
    }

    fn purpose(self, has_item: bool) -> Purpose {
        match self {
            Self::BypassIf | Self::When(_) => Purpose::Condition,
            Self::ForEach => Purpose::Items,
            Self::Choose | Self::Assignee => Purpose::Name,
            Self::SleepAt => Purpose::Time { has_item },
            Self::Input(_) | Self::LimitKey => Purpose::Input { has_item },
            Self::UndoInput(_) => Purpose::UndoInput { has_item },
        }
    }
}

pub fn expressions(task: &Task) -> impl Iterator<Item = (Field<'_>, &Expression)> {
    let single = [
        (Field::BypassIf, task.bypass_if.as_ref()),
        (Field::ForEach, task.for_each.as_ref()),
        (Field::Choose, task.pool_choice.as_ref().map(|choice| &choice.choose)),
        (Field::Assignee, task.assignee.as_ref()),
        (Field::LimitKey, task.limit.as_ref().map(|limit| &limit.key)),
        (Field::SleepAt, if let Kind::Sleep(Sleep::Until(time)) = &task.kind { Some(time) } else { None }),
    ];
    let inputs = task.input.iter().flatten().map(|(name, expression)| (Field::Input(name), expression));
    let undo_inputs = task.undo.iter().flat_map(|undo| &undo.input).flatten();
    let undo_inputs = undo_inputs.map(|(name, expression)| (Field::UndoInput(name), expression));
    // The emits of events have the written positions that the returns leave free.
    let free = (0..).filter(|position| task.returns.binary_search_by_key(position, |back| back.position).is_err());
    let returns = task.returns.iter().map(|back| (back.position, &back.condition));
    let conditions = free.zip(task.emits.iter().map(|emit| &emit.condition)).chain(returns);
    let conditions = conditions.map(|(position, condition)| (Field::When(position), condition.expression()));
    let optional = single.into_iter().chain(conditions);
    optional.filter_map(|(field, expression)| Some((field, expression?))).chain(inputs).chain(undo_inputs)
}

pub fn check(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) {
    let all = workflow.tasks.iter().flat_map(expressions);
    if all.map(|(_, expression)| expression.source().len()).sum::<usize>() > limits::DEFINITION_EXPRESSION_BYTES {
        let message = "its expressions are more than the limit of 2 MiB in all; give part of the work to child tickets";
        return report.invalid("/tasks".into(), &[], message.into());
    }
    let sound_schema = definition.data_schema.as_ref().filter(|_| workflow.data_schema.is_some());
    let mut checker = ExpressionChecker::new(sound_schema.and_then(SchemaFields::of));
    for (position, sla) in workflow.slas.iter().enumerate() {
        if let Some(Err(fault)) = sla.when.as_ref().map(|when| when.check(Purpose::Condition, &mut checker)) {
            report.invalid(format!("/sla/{position}/when"), &[], format!("SLA {}: {fault}", quote(&sla.name)));
        }
    }
    for (index, task) in workflow.indexed_tasks() {
        for (field, expression) in expressions(task) {
            if let Err(fault) = expression.check(field.purpose(task.for_each.is_some()), &mut checker) {
                report.invalid(field.pointer(index), &[&task.id], format!("task {}: {fault}", quote(&task.id)));
            }
        }
    }
}
