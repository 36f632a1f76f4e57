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

#[cfg(test)]
mod tests {
    use crate::workflow::{Definition, Format, ParseError, Plan, Workflow, accepted};

    fn pointers(yaml: &str) -> Vec<String> {
        let violations = match Definition::parse(format!("{{name: w, {yaml}}}").as_bytes(), Format::Yaml) {
            Ok(definition) => Workflow::compile(&definition).err().unwrap_or_default(),
            Err(ParseError::Invalid(violations)) => violations,
            Err(malformed) => panic!("{malformed}"),
        };
        violations.into_iter().map(|violation| violation.pointer).collect()
    }

    #[test]
    fn an_sla_that_cannot_work_is_refused_at_its_place() {
        let cases = [
            ("[{name: a, within: 1h}], deadline: 1h", "/deadline"),
            ("[{name: a, when: data.x, within: 1h}]", "/sla/0/when"),
            ("[{name: a, within: 1h}, {name: b, within: 2h}]", "/sla/0/when"),
            ("[{name: a, when: data.x, within: 1h}, {name: a, within: 2h}]", "/sla/1/name"),
            ("[{name: a, when: outputs.t.ok, within: 1h}, {name: b, within: 2h}]", "/sla/0/when"),
            ("[{name: a, when: data.x +, within: 1h}, {name: b, within: 2h}]", "/sla/0/when"),
            ("[{name: a, when: data.x, within: 1h}, {name: b, within: soon}]", "/sla/1/within"),
            ("[{name: a, within: 2d, calendar: c}]", "/sla/0/within"),
            ("[{name: a, within: 48h, calendar: c, tasks: {t: 1w}}]", "/sla/0/tasks/t"),
            ("[{name: a, within: 2d, tasks: {other: 1h}}]", "/sla/0/tasks/other"),
        ];
        for (slas, pointer) in cases {
            assert_eq!(pointers(&format!("tasks: [{{id: t}}], sla: {slas}")), [pointer], "{slas}");
        }
    }

    #[test]
    fn so_is_a_sleep() {
        let cases = [
            ("{for: 1d, calendar: c}", "/tasks/0/sleep/for"),
            ("{for: 1h, sla: 50%}", "/tasks/0/sleep"),
            ("{calendar: c}", "/tasks/0/sleep"),
            ("{sla: 80}", "/tasks/0/sleep/sla"),
        ];
        for (sleep, pointer) in cases {
            assert_eq!(pointers(&format!("tasks: [{{id: t, sleep: {sleep}}}]")), [pointer], "{sleep}");
        }
    }

    #[test]
    fn a_watch_on_the_sla_neither_lengthens_the_plan_nor_cuts_the_work_short() {
        let (_, workflow) = accepted(
            "{name: w, tasks: [{id: work, duration: 1h, until: [limit]}, {id: limit, sleep: {sla: 100%}, until: [work]},
                {id: escalate, after: [limit], duration: 5h}]}",
        );
        assert_eq!(Plan::of(&workflow).critical_path_ms, 3_600_000);
    }
}
