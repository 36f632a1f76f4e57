//! The rules that each expression must meet by itself.

use crate::value::limits;
use crate::workflow::expression::{ExpressionChecker, Purpose};
use crate::workflow::schema_fields::SchemaFields;
use crate::workflow::violation::{ViolationReport, pointer_step, quote};
use crate::workflow::{Condition, Definition, Expression, Task, TaskIndex, Workflow};

/// Where in a task an expression stands.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    BypassIf,
    ForEach,
    Input(&'a str),
    When(usize),
}

impl Field<'_> {
    pub fn pointer(self, task: TaskIndex) -> String {
        match self {
            Self::BypassIf => task.pointer("bypass_if"),
            Self::ForEach => task.pointer("for_each"),
            Self::Input(name) => task.pointer(format_args!("input/{}", pointer_step(name))),
            Self::When(position) => task.pointer(format_args!("emits/{position}/when")),
        }
    }
}

pub fn expressions(task: &Task) -> impl Iterator<Item = (Field<'_>, &Expression)> {
    let named = [(Field::BypassIf, &task.bypass_if), (Field::ForEach, &task.for_each)];
    let named = named.into_iter().filter_map(|(field, expression)| Some((field, expression.as_ref()?)));
    let inputs = task.input.iter().flatten().map(|(name, expression)| (Field::Input(name), expression));
    let conditions = task.emits.iter().enumerate().filter_map(|(position, emit)| match &emit.condition {
        Condition::When(expression) => Some((Field::When(position), expression)),
        _ => None,
    });
    named.chain(inputs).chain(conditions)
}

pub fn check(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) {
    let all = workflow.tasks.iter().flat_map(expressions);
    if all.map(|(_, expression)| expression.source().len()).sum::<usize>() > limits::DEFINITION_EXPRESSION_BYTES {
        let message = "its expressions are more than the limit of 2 MiB in all; give part of the work to child tickets";
        return report.invalid("/tasks".into(), &[], message.into());
    }
    let sound_schema = definition.data_schema.as_ref().filter(|_| workflow.data_schema.is_some());
    let mut checker = ExpressionChecker::new(sound_schema.and_then(SchemaFields::of));
    for (index, task) in workflow.indexed_tasks() {
        for (field, expression) in expressions(task) {
            let purpose = match field {
                Field::BypassIf | Field::When(_) => Purpose::Condition,
                Field::ForEach => Purpose::Items,
                Field::Input(_) => Purpose::Input { has_item: task.for_each.is_some() },
            };
            if let Err(fault) = expression.check(purpose, &mut checker) {
                report.invalid(field.pointer(index), &[&task.id], format!("task {}: {fault}", quote(&task.id)));
            }
        }
    }
}
