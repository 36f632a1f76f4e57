//! The critical path method: a forward and a backward pass over the graph.

use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Join, Kind, Sleep, Task, TaskIndex, Workflow, warnings};
use crate::value::{Name, Span};

impl Task {
    /// The time that the plan allows it.
    pub fn planned_duration(&self) -> Span {
        match self.kind {
            Kind::Sleep(Sleep::For(span) | Sleep::Open { span, .. }) => span,
            Kind::Signal { stop_clock: true, .. } => Span::ZERO,
            _ => self.duration.map_or(Span::ZERO, |bounds| bounds.max),
        }
    }
}

/// Withdrawing one branch can bring forward a task that withdraws another. That is followed this many times.
const MAX_WITHDRAWAL_ROUNDS: usize = 8;

/// The longest paths to and from each task, for one choice of durations.
///
/// A task that its `until` would cut short is *dropped*, and so is what then would be skipped. No other task's path
/// leads through those. Their own paths are as they would be if they ran after all.
#[derive(Clone, Debug)]
pub struct Paths {
    length: Span,
    tasks: Vec<TaskTiming>,
}

#[derive(Clone, Copy, Debug)]
struct TaskTiming {
    before: Span,
    own: Span,
    after: Span,
    is_dropped: bool,
}

impl Paths {
    pub fn new(workflow: &Workflow, duration: impl Fn(TaskIndex) -> Span) -> Self {
        let timing =
            |(task, _)| TaskTiming { before: Span::ZERO, own: duration(task), after: Span::ZERO, is_dropped: false };
        let mut paths = Self { length: Span::ZERO, tasks: workflow.indexed_tasks().map(timing).collect() };
        paths.pass_forward(workflow);
        for _ in 0..MAX_WITHDRAWAL_ROUNDS {
            let is_cut_short = |&task: &TaskIndex| !paths.is_dropped(task) && paths.is_cut_short(workflow, task);
            let cut_short: Vec<_> = workflow.order.iter().copied().filter(is_cut_short).collect();
            if cut_short.is_empty() {
                break;
            }
            cut_short.into_iter().for_each(|task| paths.tasks[task.0 as usize].is_dropped = true);
            paths.pass_forward(workflow);
        }
        for &task in workflow.order.iter().rev() {
            let followed = workflow[task].successors.iter().filter(|&&later| paths.follows(workflow, task, later));
            paths.tasks[task.0 as usize].after = followed.map(|&later| paths.tail(later)).max().unwrap_or_default();
        }
        paths
    }

    fn pass_forward(&mut self, workflow: &Workflow) {
        self.length = Span::ZERO;
        for &task in &workflow.order {
            let earlier = || workflow[task].predecessors.iter().copied();
            let is_skipped = match workflow[task].join {
                Join::All => earlier().any(|earlier| self.is_dropped(earlier)),
                Join::Any => earlier().next().is_some() && earlier().all(|earlier| self.is_dropped(earlier)),
            };
            let waited_for = earlier().filter(|&earlier| is_skipped || !self.is_dropped(earlier));
            let before = waited_for.map(|earlier| self.earliest_end(earlier)).max().unwrap_or_default();
            let timing = &mut self.tasks[task.0 as usize];
            timing.before = before;
            timing.is_dropped |= is_skipped;
            if !timing.is_dropped {
                self.length = self.length.max(self.earliest_end(task));
            }
        }
    }

    fn is_cut_short(&self, workflow: &Workflow, task: TaskIndex) -> bool {
        // A sleep on the SLA has no length of its own. The plan is that the work is done before it ends.
        let watches_sla = |task: TaskIndex| matches!(workflow[task].sleep(), Some(Sleep::Sla(_)));
        let is_earlier = |named| watches_sla(task) || self.earliest_end(named) < self.earliest_end(task);
        workflow[task].until.iter().any(|&named| !self.is_dropped(named) && !watches_sla(named) && is_earlier(named))
    }

    pub fn is_dropped(&self, task: TaskIndex) -> bool {
        self.tasks[task.0 as usize].is_dropped
    }

    /// Whether the path after a task leads through this successor.
    pub fn follows(&self, workflow: &Workflow, task: TaskIndex, successor: TaskIndex) -> bool {
        !self.is_dropped(successor) || (self.is_dropped(task) && !self.is_cut_short(workflow, successor))
    }

    /// The length of the critical path.
    pub fn length(&self) -> Span {
        self.length
    }

    pub fn earliest_start(&self, task: TaskIndex) -> Span {
        self.tasks[task.0 as usize].before
    }

    pub fn latest_start(&self, task: TaskIndex) -> Span {
        (self.length - self.tail(task)).max(self.earliest_start(task))
    }

    /// The longest path after the task.
    pub fn after(&self, task: TaskIndex) -> Span {
        self.tasks[task.0 as usize].after
    }

    pub fn is_critical(&self, task: TaskIndex) -> bool {
        !self.is_dropped(task) && self.earliest_start(task) >= self.latest_start(task)
    }

    /// One longest path from a start to an end. Among equals, it takes the task that is defined first.
    pub fn critical_path(&self, workflow: &Workflow) -> Vec<TaskIndex> {
        let longest = |tasks: &[TaskIndex]| {
            tasks.iter().rev().copied().filter(|&task| !self.is_dropped(task)).max_by_key(|&task| self.tail(task))
        };
        std::iter::successors(longest(&workflow.roots), |&task| longest(&workflow[task].successors)).collect()
    }

    pub fn earliest_end(&self, task: TaskIndex) -> Span {
        self.earliest_start(task) + self.tasks[task.0 as usize].own
    }

    /// The longest path from the start of the task.
    fn tail(&self, task: TaskIndex) -> Span {
        self.tasks[task.0 as usize].own + self.after(task)
    }
}

/// When each task can and must start, by each `duration.max` and `sleep`. An absent duration counts as 0, and a
/// branch that its `until` would withdraw does not count.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Plan {
    /// The length of the longest path.
    pub critical_path_ms: i64,
    /// The tasks of one longest path, in order.
    #[schema(value_type = Vec<String>)]
    pub critical_path: Vec<Name>,
    /// By task id.
    #[schema(value_type = IndexMap<String, PlannedTask>)]
    pub tasks: IndexMap<Name, PlannedTask>,
    /// What is allowed but hardly meant, and how to mend it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub warnings: Vec<String>,
}

/// A task's place in the plan, counted from the start of the ticket.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct PlannedTask {
    pub earliest_start_ms: i64,
    /// Starting any later makes the ticket longer.
    pub latest_start_ms: i64,
    /// Whether the two are equal.
    pub critical: bool,
}

impl Plan {
    pub fn of(workflow: &Workflow) -> Self {
        let paths = Paths::new(workflow, |task| workflow[task].planned_duration());
        let planned = |task| PlannedTask {
            earliest_start_ms: paths.earliest_start(task).millis(),
            latest_start_ms: paths.latest_start(task).millis(),
            critical: paths.is_critical(task),
        };
        Self {
            critical_path_ms: paths.length().millis(),
            critical_path: paths.critical_path(workflow).into_iter().map(|task| workflow[task].id.clone()).collect(),
            tasks: workflow.indexed_tasks().map(|(index, task)| (task.id.clone(), planned(index))).collect(),
            warnings: warnings::of(workflow, paths.length()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workflow::accepted;

    #[test]
    fn the_plan_counts_longest_durations_and_sleeps() {
        let (_, workflow) = accepted(
            "name: w\ntasks:
            - {id: end, after: [short, long, aside]}
            - {id: aside, duration: 1ms}
            - {id: short, after: [start], duration: 20ms}
            - {id: long, after: [start], sleep: 50ms}
            - {id: start, duration: {min: 1ms, max: 10ms}}",
        );
        let plan = Plan::of(&workflow);
        assert_eq!((plan.critical_path_ms, plan.critical_path.join(" ")), (60, "start long end".into()));
        let starts: Vec<_> =
            plan.tasks.values().map(|it| (it.earliest_start_ms, it.latest_start_ms, it.critical)).collect();
        assert_eq!(starts, [(60, 60, true), (0, 59, false), (10, 40, false), (10, 10, true), (0, 0, true)]);
    }

    #[test]
    fn a_branch_that_will_be_withdrawn_does_not_count() {
        let (_, workflow) = accepted(
            "name: w\ntasks:
            - {id: open, duration: 1m}
            - {id: work, after: [open], duration: 1h, until: [limit]}
            - {id: limit, after: [open], sleep: 2d, until: [work]}
            - {id: fallback, after: [limit], duration: 3h}
            - {id: close, after: [work, fallback], join: any, duration: 2m}
            - {id: nap, sleep: 1d, until: [close]}
            - {id: nudge, sleep: 10m, until: [close]}",
        );
        let plan = Plan::of(&workflow);
        assert_eq!((plan.critical_path_ms / 60_000, plan.critical_path.join(" ")), (63, "open work close".into()));
        let paths = Paths::new(&workflow, |task| workflow[task].planned_duration());
        let after = |id| paths.after(workflow.task_named(id).unwrap()).millis() / 60_000;
        assert_eq!([after("open"), after("limit"), after("fallback")], [62, 182, 2]);
        assert!(!plan.tasks["nap"].critical && !paths.is_dropped(workflow.task_named("nudge").unwrap()));
    }
}
