//! The rules for SLAs, and for whatever else counts in a calendar.

use crate::calendar::OpenSpan;
use crate::value::limits;
use crate::workflow::definition::{SlaDefinition, SleepDefinition};
use crate::workflow::violation::{ViolationReport, pointer_step, quote};
use crate::workflow::{Definition, Sla, Workflow};

pub fn check(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) {
    if definition.deadline.is_some() && !definition.sla.is_empty() {
        let message = "`sla` takes the place of `deadline`; give that time as the last SLA's `within`";
        report.invalid("/deadline".into(), &[], message.into());
    }
    for (position, (written, sla)) in definition.sla.iter().zip(&workflow.slas).enumerate() {
        report.check_name(&sla.name, || format!("/sla/{position}/name"));
        let faults = [order_faults(position, sla, workflow), time_faults(written, workflow, report)];
        for (field, fault) in faults.into_iter().flatten() {
            report.invalid(format!("/sla/{position}/{field}"), &[], format!("SLA {}: {fault}", quote(&sla.name)));
        }
    }
    for ((index, task), written) in workflow.indexed_tasks().zip(&definition.tasks) {
        if let Some(SleepDefinition::Open { span, .. }) = &written.sleep
            && let Err(fault) = span.in_open_hours()
        {
            report.invalid(index.pointer("sleep/for"), &[&task.id], format!("task {}: {fault}", quote(&task.id)));
        }
    }
    workflow.calendar_uses().for_each(|(name, pointer)| report.check_name(name, || pointer));
    if workflow.calendars.len() > limits::SLAS {
        report.invalid("/tasks".into(), &[], format!("it names more than the limit of {} calendars", limits::SLAS));
    }
}

/// A field of an SLA, and what is wrong with it.
type Fault = (String, String);

/// Every ticket must get exactly one SLA, before any of its tasks has run.
fn order_faults(position: usize, sla: &Sla, workflow: &Workflow) -> Vec<Fault> {
    let is_last = position + 1 == workflow.slas.len();
    let reads_tasks = sla.when.as_ref().is_some_and(|when| !when.reads().is_empty());
    let faults = [
        (workflow.slas[..position].iter().any(|it| it.name == sla.name), "name", "another has this name; rename one"),
        (is_last && sla.when.is_some(), "when", "the last is for all other tickets; add one without `when`"),
        (!is_last && sla.when.is_none(), "when", "without `when` it hides those after it; add one, or put it last"),
        (reads_tasks, "when", "it is chosen before any task runs, so `when` can read only `data`, `ticket` and `now`"),
    ];
    faults.into_iter().filter(|(holds, ..)| *holds).map(|(_, field, fault)| (field.into(), fault.into())).collect()
}

fn time_faults(sla: &SlaDefinition, workflow: &Workflow, report: &ViolationReport) -> Vec<Fault> {
    const MAX_REPORTED: usize = 20;
    let in_days = |span: &OpenSpan| span.in_open_hours().err().filter(|_| sla.calendar.is_some());
    let unknown = |id: &str| {
        let advice = || report.suggest(id, workflow.tasks.iter().map(|task| &*task.id));
        workflow.task_named(id).is_none().then(|| format!("there is no task {}{}", quote(id), advice()))
    };
    let of_tasks = sla.tasks.iter().flatten().filter_map(|(id, within)| {
        unknown(id).or_else(|| in_days(within)).map(|fault| (format!("tasks/{}", pointer_step(id)), fault))
    });
    in_days(&sla.within).map(|fault| ("within".into(), fault)).into_iter().chain(of_tasks).take(MAX_REPORTED).collect()
}
