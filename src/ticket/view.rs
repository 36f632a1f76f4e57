//! A ticket as the API shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::model::*;
use super::state::{Blob, Part, PayloadKey, Ticket};
use crate::calendar::Calendars;
use crate::value::{Json, Name, Rfc3339, TicketId, TicketValue, Time};
use crate::workflow::{TaskIndex, Version};

const SHOWN_FAILED_ITEMS: usize = 20;

/// A ticket without its tasks.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = TicketSummary)]
pub struct Summary {
    pub id: TicketId,
    pub key: Option<String>,
    #[schema(value_type = String)]
    pub workflow: Name,
    pub version: u32,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Name>,
    pub status: Status,
    pub data: Json,
    pub labels: BTreeMap<String, String>,
    pub created_at: Rfc3339,
    /// When its clock started.
    pub opened_at: Rfc3339,
    /// While its clock stands, what it would be if the clock started again now.
    pub deadline: Option<Rfc3339>,
    /// The name of its SLA.
    #[schema(value_type = Option<String>, required)]
    pub sla: Option<Name>,
    pub clock: ClockView,
    pub value: TicketValue,
    pub finished_at: Option<Rfc3339>,
    pub late: bool,
    /// The end events that fired. Lists and webhooks give them once the ticket has finished.
    #[schema(value_type = Vec<String>)]
    pub outcome: Vec<Name>,
    pub error: Option<Failure>,
    pub forecast: ForecastView,
    /// The ticket whose `call` task made this one.
    pub parent: Option<TicketId>,
    /// Why Hooke has set the ticket aside, if it has. `retry` tries it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarantined: Option<String>,
}

/// How much of its time a ticket has used.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Clock)]
pub struct ClockView {
    /// Whether it stands, as that of a finished ticket does. Outside open hours it counts nothing, but is not stopped.
    pub stopped: bool,
    /// The open time since `opened_at`, less the time stopped.
    pub used_ms: i64,
    /// The open time until the deadline, which is negative once that has passed. Null without a deadline.
    #[schema(required)]
    pub left_ms: Option<i64>,
    /// The calendar that it counts in. Without one it counts day and night.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub calendar: Option<Name>,
}

/// When the ticket is expected to finish, or when it did.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Forecast)]
pub struct ForecastView {
    /// Null while it waits in a pool that has no engine.
    #[schema(required)]
    pub finish_at: Option<Rfc3339>,
    /// The probability that it is on time. Once that is settled, 0 or 1.
    #[schema(minimum = 0, maximum = 1)]
    pub chance: f64,
    /// Whether it is unfinished and its `chance` is below one half.
    pub at_risk: bool,
    /// The pool or wait that costs it the most time. Null if none costs any.
    #[schema(required)]
    pub why: Option<Delay>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Ticket)]
pub struct TicketView {
    #[serde(flatten)]
    pub summary: Summary,
    /// By id, in the order of the definition.
    #[schema(value_type = BTreeMap<String, TaskView>)]
    pub tasks: IndexMap<Name, TaskView>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = TicketTask)]
pub struct TaskView {
    pub status: TaskStatus,
    /// Counts from 1. A `back_to` or a `rewind` starts the next.
    pub pass: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawal: Option<Withdrawal>,
    /// The pool that it chose, if it had a choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub pool: Option<Name>,
    /// Why a ready task has not gone out, or the compensation of a withdrawn one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<WaitingFor>,
    /// Over all items.
    pub attempts: u32,
    /// The engine or the worker of its last attempt.
    #[schema(value_type = Option<String>)]
    pub engine: Option<Name>,
    /// The name of the key that it is reserved for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub assignee: Option<Name>,
    pub budget_ms: Option<i64>,
    #[schema(value_type = Value)]
    pub output: Option<Json>,
    /// Why it failed, or else why its last attempt did.
    pub error: Option<Box<Failure>>,
    pub deadline: Option<Rfc3339>,
    pub started_at: Option<Rfc3339>,
    pub finished_at: Option<Rfc3339>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<ItemCounts>,
    /// The first 20 items of a `for_each` that have failed for good.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub failed_items: Vec<FailedItem>,
    /// The tickets that a `call` task has started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub children: Vec<TicketId>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FailedItem {
    pub index: u32,
    /// The ticket that it called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<TicketId>,
    pub error: Failure,
}

/// The progress of a `for_each` task.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct ItemCounts {
    pub total: u32,
    pub succeeded: u32,
    pub failed: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    #[default]
    Waiting,
    Ready,
    Running,
    Succeeded,
    Failed,
    Skipped,
    Bypassed,
    Withdrawn,
    Cancelled,
    Undone,
}

/// What a view needs besides the ticket.
#[derive(Clone, Debug, Default)]
pub struct LiveStatus {
    pub now: Time,
    pub calendars: Calendars,
    pub forecast: Option<Forecast>,
    pub waiting_for: BTreeMap<TaskIndex, WaitingFor>,
    /// The [`Ticket::unloaded_outputs`], by the ids of their blobs.
    pub outputs: BTreeMap<u32, Json>,
    pub quarantined: Option<String>,
}

impl Summary {
    /// With the stored forecast.
    pub fn new(id: TicketId, header: Header, data: Json, calendars: &Calendars, now: Time) -> Self {
        // A stop that began under Hooke 0.1 has no clock, and moves the deadline only when it ends, as it was promised to.
        let deadline =
            if header.clock.is_some() { header.deadline_if_restarted(calendars, now) } else { header.deadline };
        let opened_at = header.opened_at();
        let Reading { used, left } = header.reading(calendars, now);
        let clock = ClockView {
            stopped: header.clock_stopped_at().is_some() || !matches!(header.status, Status::Running | Status::Paused),
            used_ms: used.millis(),
            left_ms: left.map(|left| left.millis()),
            calendar: header.calendar.clone(),
        };
        let late = header.is_late(now);
        let at_risk = header.is_at_risk() || (late && header.finished_at.is_none());
        let Forecast { finish_at, chance, why, lacks_engine, .. } = header.forecast.unwrap_or_default();
        let is_lost = late || matches!(header.status, Status::Undoing | Status::Failed | Status::Cancelled);
        let forecast = ForecastView {
            finish_at: header.finished_at.or((!lacks_engine).then_some(finish_at.max(now))).map(Rfc3339),
            chance: if is_lost { 0.0 } else { chance.unwrap_or(u8::from(!at_risk).into()) },
            at_risk,
            why,
        };
        Self {
            id,
            key: header.key,
            workflow: header.workflow,
            version: header.version,
            tenant: header.tenant,
            status: header.status,
            data,
            labels: header.labels,
            created_at: Rfc3339(header.created_at),
            opened_at: Rfc3339(opened_at),
            deadline: deadline.map(Rfc3339),
            sla: header.sla,
            clock,
            finished_at: header.finished_at.map(Rfc3339),
            value: header.value,
            late,
            outcome: header.outcome,
            error: header.error,
            forecast,
            parent: header.parent.map(|parent| parent.ticket),
            quarantined: None,
        }
    }
}

impl Ticket {
    pub fn summary(&self, calendars: &Calendars, now: Time) -> Summary {
        Summary::new(self.id(), self.header().clone(), self.data().clone(), calendars, now)
    }

    /// The tasks that wait in a queue, or whose compensation does, each with its work as the scheduler knows it.
    pub fn queued_tasks(&self) -> impl Iterator<Item = (TaskIndex, &Arc<Version>, Work)> {
        self.index().steps().filter_map(|own| {
            let state = WorkState::Queued(self.queued(own)?);
            let (version, step) = self.defining_version(own)?;
            let (pool, tenant) = (self.pool_of(own)?.clone(), self.header().tenant.clone());
            Some((own.task, version, Work { pool, version: version.id, step, tenant, state }))
        })
    }

    /// When a task last became ready. Unlike its start, this moves with a retry.
    pub fn ready_at(&self, task: TaskIndex) -> Option<Time> {
        self.tasks().get(&task)?.ready_at
    }

    /// The outputs that a view shows and that are not in memory.
    pub fn unloaded_outputs(&self) -> Vec<Blob> {
        self.tasks_in_graph().filter_map(|(task, _)| self.unloaded_output(task)).collect()
    }

    fn unloaded_output(&self, task: TaskIndex) -> Option<Blob> {
        let blob = self.payloads().blob(PayloadKey::Of(task, Part::Output))?;
        (!self.payloads().is_loaded(blob) && self.has_output(task)).then_some(blob)
    }

    /// Roughly the size of its view as JSON.
    pub fn view_bytes(&self) -> usize {
        const PER_TASK: usize = 200;
        const PER_RUN: usize = 20;
        let parts = PER_TASK * self.version().workflow.tasks.len() + PER_RUN * self.runs().len();
        parts + self.data().bytes() + self.payloads().output_bytes()
    }

    /// With the forecast of this moment, and the end events that have fired so far.
    pub fn live_summary(&self, live_status: &LiveStatus) -> Summary {
        let forecast = live_status.forecast.as_ref().or(self.header().forecast.as_ref()).cloned();
        let header = Header { forecast, outcome: self.outcome(), ..self.header().clone() };
        let summary = Summary::new(self.id(), header, self.data().clone(), &live_status.calendars, live_status.now);
        Summary { quarantined: live_status.quarantined.clone(), ..summary }
    }

    pub fn view(&self, live_status: &LiveStatus) -> TicketView {
        let tasks = self.version().workflow.indexed_tasks().map(|(task, definition)| {
            let view = match self.tasks().get(&task) {
                Some(state) => self.task_view(task, state, live_status),
                None => TaskView { status: self.unreached(), pass: 1, ..TaskView::default() },
            };
            let deadline = self.shown_deadline(task, &live_status.calendars, live_status.now).map(Rfc3339);
            (definition.id.clone(), TaskView { deadline, ..view })
        });
        TicketView { summary: self.live_summary(live_status), tasks: tasks.collect() }
    }

    fn unreached(&self) -> TaskStatus {
        if self.header().undo_ends_in.is_some() { TaskStatus::Cancelled } else { TaskStatus::Waiting }
    }

    fn task_view(&self, task: TaskIndex, state: &TaskState, live_status: &LiveStatus) -> TaskView {
        let runs = || self.runs_of(Step::forward(task)).map(|(_, run)| run);
        let count = |wanted: fn(&RunState) -> bool| runs().filter(|run| wanted(&run.state)).count() as u32;
        // While a task is being compensated, it is the compensation that waits, runs or fails.
        let current = || self.runs_of(Step { task, undo: state.phase == Phase::Undoing }).map(|(_, run)| run);
        let under_way = |state: &RunState| {
            matches!(state, RunState::Open(_) | RunState::Child | RunState::Listening { .. } | RunState::Sleeping(_))
        };
        let status = match state.phase {
            Phase::Withdrawing | Phase::UndoDue | Phase::Withdrawn => TaskStatus::Withdrawn,
            _ if state.withdrawal.is_some() => TaskStatus::Withdrawn,
            Phase::Waiting | Phase::Enabled => self.unreached(),
            Phase::Undoing if self.status().is_finished() => TaskStatus::Failed,
            Phase::Active | Phase::Undoing if current().any(|run| under_way(&run.state)) => TaskStatus::Running,
            Phase::Active if state.runs_left == 0 => TaskStatus::Running,
            Phase::Active | Phase::Undoing => TaskStatus::Ready,
            Phase::Succeeded => TaskStatus::Succeeded,
            Phase::Failed => TaskStatus::Failed,
            Phase::Skipped => TaskStatus::Skipped,
            Phase::Bypassed => TaskStatus::Bypassed,
            Phase::Cancelled => TaskStatus::Cancelled,
            Phase::Undone => TaskStatus::Undone,
        };
        let backs_off =
            || current().any(|run| matches!(run.state, RunState::Backoff(_))).then_some(WaitingFor::Backoff);
        let is_parked =
            || self.index().parked.range(RunId::all_of(Step::forward(task))).next().map(|_| WaitingFor::Limit);
        let failed_items = self.failed_items(task).filter(|_| state.items.is_some()).take(SHOWN_FAILED_ITEMS);
        TaskView {
            status,
            pass: self.pass(task),
            withdrawal: state.withdrawal.clone(),
            pool: state.pool.clone(),
            failed_items: failed_items
                .map(|(index, run, error)| FailedItem { index, child: run.child, error: error.clone() })
                .collect(),
            waiting_for: match status {
                TaskStatus::Ready | TaskStatus::Withdrawn => {
                    live_status.waiting_for.get(&task).copied().or_else(is_parked).or_else(backs_off)
                }
                _ => None,
            },
            attempts: runs().fold(0, |sum: u32, run| sum.saturating_add(run.attempts)),
            assignee: self.assignee(Step::forward(task)).cloned(),
            engine: runs().next_back().and_then(|run| run.engine.clone()),
            budget_ms: self.budget_ms(task),
            output: match self.unloaded_output(task) {
                Some(blob) => live_status.outputs.get(&blob.id).cloned(),
                None => self.output(task).cloned(),
            },
            error: state.error.clone().or_else(|| current().find_map(|run| run.error.clone())),
            deadline: None,
            started_at: state.started_at.map(Rfc3339),
            finished_at: state.finished_at.map(Rfc3339),
            items: state.items.map(|total| ItemCounts {
                total,
                succeeded: count(|state| *state == RunState::Succeeded),
                failed: count(|state| *state == RunState::Failed),
            }),
            children: runs().filter_map(|run| run.child).collect(),
        }
    }
}
