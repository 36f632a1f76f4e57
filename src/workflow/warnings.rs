//! What a definition may do, but its author hardly means.

use super::violation::quote;
use super::{Condition, Kind, TaskIndex, Workflow};
use crate::value::Span;

const MAX_WARNINGS: usize = 20;

pub fn of(workflow: &Workflow, critical_path: Span) -> Vec<String> {
    let too_long = workflow.deadline.filter(|&deadline| deadline < critical_path);
    let too_long = too_long.map(|deadline| format!("the critical path is past the deadline of {deadline}"));
    let too_short = workflow.slas.iter().filter(|sla| sla.within < critical_path);
    let too_short =
        too_short.map(|sla| format!("the critical path is past the {} of SLA {}", sla.within, quote(&sla.name)));
    let timers = side_timers(workflow).map(|task| {
        format!(
            "task {} sleeps beside other work and nothing withdraws it, so every ticket waits for it and then runs what \
             follows it; if it is a reminder or a time limit, give it `until: [the task that it watches]`",
            quote(&workflow[task].id)
        )
    });
    too_long.into_iter().chain(too_short).chain(timers).take(MAX_WARNINGS).collect()
}

/// The sleeps without `until` whose branch never joins another, and that either begin that branch or follow a reminder.
fn side_timers(workflow: &Workflow) -> impl Iterator<Item = TaskIndex> {
    let at = |task: TaskIndex| task.0 as usize;
    let is_sleep = move |task: TaskIndex| matches!(workflow[task].kind, Kind::Sleep(_));
    let mut joins = vec![false; workflow.tasks.len()];
    // Whether a task is sure to start two others.
    let mut forks = joins.clone();
    for &task in workflow.order.iter().rev() {
        let leads_to_a_join = |&next: &TaskIndex| workflow[next].predecessors.len() > 1 || joins[at(next)];
        joins[at(task)] = workflow[task].successors.iter().any(leads_to_a_join);
        let plain = workflow[task].emits.iter().filter(|emit| matches!(emit.condition, Condition::Always));
        forks[at(task)] = plain.filter(|emit| workflow[emit.event].awaiter.is_some()).count() > 1;
    }
    let mut follows_reminder = vec![false; workflow.tasks.len()];
    for &task in &workflow.order {
        if let [earlier] = workflow[task].predecessors[..] {
            let is_reminder = is_sleep(earlier) && !workflow[earlier].until.is_empty() && !workflow.races(earlier);
            follows_reminder[at(task)] = is_reminder || follows_reminder[at(earlier)];
        }
    }
    workflow.order.iter().copied().filter(move |&task| {
        let is_aside = match workflow[task].predecessors[..] {
            [] => workflow.roots.len() > 1,
            [earlier] => forks[at(earlier)] || follows_reminder[at(task)],
            _ => false,
        };
        let Some(timer) = Some(&workflow[task]).filter(|it| is_sleep(task) && it.until.is_empty()) else {
            return false;
        };
        !timer.withdraws.is_empty() || (is_aside && !joins[at(task)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workflow::accepted;

    fn noticed(tasks: &str) -> String {
        let (_, workflow) = accepted(&format!("{{name: w, tasks: [{tasks}]}}"));
        side_timers(&workflow).map(|task| &*workflow[task].id).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_side_timer_that_nothing_withdraws_is_noticed() {
        assert_eq!(noticed("{id: ask}, {id: nap, sleep: 1d}, {id: remind, after: [nap]}"), "nap");
        assert_eq!(noticed("{id: a}, {id: ask, after: [a]}, {id: nap, after: [a], sleep: 1d}"), "nap");
        assert_eq!(noticed("{id: work, until: [limit]}, {id: limit, sleep: 1d}"), "limit");
        let reminder = "{id: ask}, {id: nap, sleep: 1d, until: [ask]}, {id: remind, after: [nap]}";
        assert_eq!(noticed(&format!("{reminder}, {{id: again, after: [remind], sleep: 1d}}")), "again");
        assert_eq!(noticed(reminder), "");
    }

    #[test]
    fn a_sleep_that_is_part_of_the_work_is_not() {
        assert_eq!(noticed("{id: a}, {id: nap, after: [a], sleep: 1d}, {id: b, after: [nap]}"), "");
        assert_eq!(noticed("{id: a}, {id: cool_off, sleep: 1d}, {id: b, after: [a, cool_off]}"), "");
        let race = "{id: work, until: [limit]}, {id: limit, sleep: 1d, until: [work]}";
        assert_eq!(noticed(&format!("{race}, {{id: wait, after: [limit], sleep: 1d}}")), "");
    }
}
