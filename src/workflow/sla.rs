//! What a workflow promises, and the calendars that it counts in.

use rustc_hash::FxHashMap;

use super::definition::SlaDefinition;
use super::expression::Patterns;
use super::violation::{ViolationReport, quote};
use super::{Expression, Sleep, TaskIndex, Violation, Workflow};
use crate::value::{Name, Span, TicketValue};

/// Its spans are readings of the ticket's clock.
#[derive(Debug)]
pub struct Sla {
    pub name: Name,
    pub when: Option<Expression>,
    pub within: Span,
    pub calendar: Option<Name>,
    pub value: Option<TicketValue>,
    /// By when some tasks are to be done.
    pub targets: FxHashMap<TaskIndex, Span>,
    /// By when the tasks that lead to those have to be done, going by the declared durations.
    pub needed_by: FxHashMap<TaskIndex, Span>,
}

impl Sla {
    pub(super) fn build(written: &SlaDefinition, workflow: &Workflow, patterns: &mut Patterns) -> Self {
        let targets = written.tasks.iter().flatten();
        let targets: FxHashMap<_, _> =
            targets.filter_map(|(id, within)| Some((workflow.task_named(id)?, within.span))).collect();
        let mut needed_by = FxHashMap::default();
        for &task in workflow.order.iter().rev().take_while(|_| !targets.is_empty()) {
            let start = |next: &TaskIndex| {
                let end = targets.get(next).into_iter().chain(needed_by.get(next)).min()?;
                Some(*end - workflow[*next].planned_duration())
            };
            let earliest = workflow[task].successors.iter().filter_map(start).min();
            needed_by.extend(earliest.map(|by: Span| (task, by)));
        }
        Self {
            name: written.name.as_str().into(),
            when: written.when.as_deref().map(|source| Expression::parse(source, patterns)),
            within: written.within.span,
            calendar: written.calendar.as_deref().map(Name::from),
            value: written.value,
            targets,
            needed_by,
        }
    }
}

impl Workflow {
    pub fn sla_named(&self, name: &str) -> Option<&Sla> {
        self.slas.iter().find(|sla| sla.name == name)
    }

    /// Each calendar that it names, with the JSON Pointer to the place.
    pub(super) fn calendar_uses(&self) -> impl Iterator<Item = (&Name, String)> {
        let of_slas = self.slas.iter().enumerate();
        let of_slas = of_slas.filter_map(|(at, sla)| Some((sla.calendar.as_ref()?, format!("/sla/{at}/calendar"))));
        of_slas.chain(self.indexed_tasks().filter_map(|(index, task)| match task.sleep()? {
            Sleep::Open { calendar, .. } => Some((calendar, index.pointer("sleep/calendar"))),
            Sleep::For(_) | Sleep::Until(_) | Sleep::Sla(_) => None,
        }))
    }

    pub fn check_calendars(&self, exists: impl Fn(&str) -> bool) -> Result<(), Vec<Violation>> {
        let mut report = ViolationReport::default();
        for (name, pointer) in self.calendar_uses().filter(|(name, _)| !exists(name)) {
            report.invalid(pointer, &[], format!("there is no calendar {}; make it first", quote(name)));
        }
        report.finish()
    }
}
