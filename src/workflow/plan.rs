//! The critical path method: a forward and a backward pass over the graph.

use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Kind, Task, TaskIndex, Workflow};
use crate::value::{Name, Span};

impl Task {
    /// The time that the plan allows it.
    pub fn planned_duration(&self) -> Span {
        match self.kind {
            Kind::Sleep(span) => span,
            _ => self.duration.map_or(Span::ZERO, |bounds| bounds.max),
        }
    }
}

/// The longest paths to and from each task, for one choice of durations.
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
}

impl Paths {
    pub fn new(workflow: &Workflow, duration: impl Fn(TaskIndex) -> Span) -> Self {
        let timing = |(task, _)| TaskTiming { before: Span::ZERO, own: duration(task), after: Span::ZERO };
        let mut paths = Self { length: Span::ZERO, tasks: workflow.indexed_tasks().map(timing).collect() };
        for &task in &workflow.order {
            let ends = workflow[task].predecessors.iter().map(|&earlier| paths.earliest_end(earlier));
            paths.tasks[task.0 as usize].before = ends.max().unwrap_or_default();
            paths.length = paths.length.max(paths.earliest_end(task));
        }
        for &task in workflow.order.iter().rev() {
            let tails = workflow[task].successors.iter().map(|&later| paths.tail(later));
            paths.tasks[task.0 as usize].after = tails.max().unwrap_or_default();
        }
        paths
    }

    /// The length of the critical path.
    pub fn length(&self) -> Span {
        self.length
    }

    pub fn earliest_start(&self, task: TaskIndex) -> Span {
        self.tasks[task.0 as usize].before
    }

    pub fn latest_start(&self, task: TaskIndex) -> Span {
        self.length - self.tail(task)
    }

    /// The longest path after the task.
    pub fn after(&self, task: TaskIndex) -> Span {
        self.tasks[task.0 as usize].after
    }

    pub fn is_critical(&self, task: TaskIndex) -> bool {
        self.earliest_start(task) >= self.latest_start(task)
    }

    /// One longest path from a start to an end. Among equals, it takes the task that is defined first.
    pub fn critical_path(&self, workflow: &Workflow) -> Vec<TaskIndex> {
        let longest = |tasks: &[TaskIndex]| tasks.iter().rev().copied().max_by_key(|&task| self.tail(task));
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

/// When each task can and must start, by each `duration.max` and `sleep`. An absent duration counts as 0.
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
}
