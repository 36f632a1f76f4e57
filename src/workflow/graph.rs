//! A workflow that has passed every check, as tickets and the scheduler read it.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::definition::{Percent, Tolerance};
use super::{DataSchema, Expression, RequestTemplate, Sla};
use crate::value::{Name, Span, TicketValue, VersionId};

/// A published workflow.
#[derive(Debug)]
pub struct Version {
    pub id: VersionId,
    /// Counts from 1 within its workflow.
    pub number: u32,
    pub workflow: Workflow,
}

/// An acyclic graph in which each event has at most one task on either side.
#[derive(Debug)]
pub struct Workflow {
    pub name: Name,
    pub deadline: Option<Span>,
    pub slas: Vec<Sla>,
    /// Those that its SLAs and sleeps name, each once.
    pub calendars: Vec<Name>,
    /// The signals that stop the ticket's clock while they wait.
    pub clock_stoppers: Vec<TaskIndex>,
    pub value: TicketValue,
    pub when_late: WhenLate,
    pub on_failure: OnFailure,
    pub data_schema: Option<DataSchema>,
    /// In the order of the definition.
    pub tasks: Vec<Task>,
    /// The declared events, then the private ones.
    pub events: Vec<Event>,
    /// Every task, after all that precede it.
    pub order: Vec<TaskIndex>,
    /// The tasks that await start events only.
    pub roots: Vec<TaskIndex>,
    pub task_by_id: FxHashMap<Name, TaskIndex>,
}

/// A task's position in its definition. Stored tickets refer to tasks by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskIndex(pub u32);

impl TaskIndex {
    /// The JSON Pointer to one of this task's fields in its definition.
    pub(super) fn pointer(self, field: impl std::fmt::Display) -> String {
        format!("/tasks/{}/{field}", self.0)
    }
}

/// An event's position in [`Workflow::events`]. It is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventIndex(pub u32);

/// Stands for an emit's event until the tasks are linked, and after that only if the event is unknown.
pub(super) const UNLINKED: EventIndex = EventIndex(u32::MAX);

#[derive(Debug)]
pub struct Task {
    pub id: Name,
    /// What a person who takes it is told to do.
    pub description: Option<Box<str>>,
    pub kind: Kind,
    /// Never empty: `after` and the private start event are among them.
    pub awaits: Vec<EventIndex>,
    /// The declared emits in their order, then the private ones.
    pub emits: Vec<Emit>,
    /// Its `back_to` emits, in their order. They are no edges of the graph.
    pub returns: Vec<Return>,
    /// The tasks whose passing on withdraws it, sorted.
    pub until: Vec<TaskIndex>,
    /// The tasks that name it in their `until`.
    pub withdraws: Vec<TaskIndex>,
    /// The tasks that emit what this one awaits, each once.
    pub predecessors: Vec<TaskIndex>,
    /// The tasks that await what this one emits, each once.
    pub successors: Vec<TaskIndex>,
    pub join: Join,
    pub bypass_if: Option<Expression>,
    pub input: Option<Mapping>,
    pub request: Option<RequestTemplate>,
    pub output_schema: Option<Arc<DataSchema>>,
    pub for_each: Option<Expression>,
    pub tolerate: Option<Tolerance>,
    pub pool_choice: Option<PoolChoice>,
    pub manual: bool,
    pub assignee: Option<Expression>,
    pub limit: Option<Limit>,
    pub duration: Option<Bounds>,
    pub interval: Interval,
    /// As declared, or else derived from `duration` and `interval`.
    pub elasticity: f64,
    pub deadline: Option<Span>,
    /// Per attempt. It and `retry` also hold for the task's compensation.
    pub timeout: Span,
    /// False for a manual task that states none. Its `undo` still has the default.
    pub has_timeout: bool,
    pub retry: Retry,
    pub undo: Option<Undo>,
}

/// The names and expressions of an `input`.
pub type Mapping = Vec<(String, Expression)>;

#[derive(Debug)]
pub enum Kind {
    /// If the task has a [`PoolChoice`], `pool` is the first of those, and stands in until a ticket has chosen.
    Engine {
        pool: Name,
    },
    Signal {
        name: Name,
        timeout: Option<Span>,
        early: bool,
        stop_clock: bool,
    },
    Sleep(Sleep),
    Call {
        workflow: Name,
    },
}

#[derive(Debug)]
pub enum Sleep {
    For(Span),
    Until(Expression),
    /// For so much of a calendar's open time.
    Open {
        span: Span,
        calendar: Name,
    },
    /// Until this part of the ticket's time is used.
    Sla(Percent),
}

#[derive(Debug)]
pub struct PoolChoice {
    pub choose: Expression,
    pub from: Vec<Name>,
}

#[derive(Debug)]
pub struct Limit {
    pub key: Expression,
    pub at_most: u32,
}

#[derive(Debug)]
pub struct Emit {
    pub event: EventIndex,
    pub condition: Condition,
}

#[derive(Debug)]
pub struct Return {
    pub target: TaskIndex,
    /// `When` or `OnError`.
    pub condition: Condition,
    pub at_most: u32,
    /// Its position among all of the task's written emits.
    pub(super) position: usize,
}

#[derive(Debug)]
pub enum Condition {
    Always,
    When(Expression),
    Otherwise,
    OnError,
}

#[derive(Debug)]
pub struct Event {
    /// A private start or end event is named as its task, and one made by `after` as the task that emits it.
    pub id: Name,
    /// Whether Hooke added it, for an `after` or for a task that nothing precedes or follows.
    pub private: bool,
    pub fails_ticket: bool,
    /// None for a start event.
    pub emitter: Option<TaskIndex>,
    /// None for an end event.
    pub awaiter: Option<TaskIndex>,
}

/// The execution time that a task can work within.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: Span,
    pub max: Span,
}

/// Bounds on the time between a task's dispatches.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = IntervalDefinition)]
pub struct Interval {
    /// A hard rate limit: it goes out no more often than this.
    pub min: Option<Span>,
    /// A guarantee: with work ready, it gets a slot at least this often.
    pub max: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    pub attempts: u32,
    pub backoff: Span,
    pub max_backoff: Span,
}

#[derive(Debug, PartialEq)]
pub struct Undo {
    pub task: Name,
    pub pool: Name,
    /// Whether it goes to the task's pool, for which `pool` only stands in if the task has a choice.
    pub follows_task: bool,
    pub input: Option<Mapping>,
    pub request: Option<RequestTemplate>,
}

/// Whether a task needs all of its awaited events to have fired, or any one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Join {
    #[default]
    All,
    Any,
}

/// What becomes of a ticket that cannot meet its deadline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WhenLate {
    /// Under overload it steps behind the tickets that can still make it.
    #[default]
    Yield,
    /// It keeps its place in deadline order.
    KeepPlace,
    /// It fails at its deadline.
    Fail,
}

/// What follows when a ticket fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// It waits for `retry` or `undo`.
    #[default]
    Hold,
    /// It is compensated at once.
    Undo,
}

impl Condition {
    pub fn expression(&self) -> Option<&Expression> {
        if let Self::When(expression) = self { Some(expression) } else { None }
    }

    /// The label of its edge in drawings and diffs. An unconditional emit has none.
    pub fn describe(&self) -> Option<String> {
        match self {
            Self::Always => None,
            Self::When(expression) => Some(format!("when {}", expression.source())),
            Self::Otherwise => Some("otherwise".into()),
            Self::OnError => Some("on error".into()),
        }
    }
}

impl std::fmt::Display for Sleep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::For(span) => span.fmt(f),
            Self::Until(time) => write!(f, "until {}", time.source()),
            Self::Open { span, calendar } => write!(f, "{span} of {calendar} hours"),
            Self::Sla(share) => write!(f, "until {share} of the SLA"),
        }
    }
}

impl Task {
    pub fn sleep(&self) -> Option<&Sleep> {
        if let Kind::Sleep(sleep) = &self.kind { Some(sleep) } else { None }
    }

    pub fn stops_clock(&self) -> bool {
        matches!(self.kind, Kind::Signal { stop_clock: true, .. })
    }

    /// The pools that it may run in. There are none unless an engine runs it.
    pub fn pools(&self) -> &[Name] {
        match (&self.kind, &self.pool_choice) {
            (Kind::Engine { .. }, Some(choice)) => &choice.from,
            (Kind::Engine { pool }, None) => std::slice::from_ref(pool),
            (Kind::Signal { .. } | Kind::Sleep(_) | Kind::Call { .. }, _) => &[],
        }
    }
}

impl Workflow {
    /// Whether a task that it names in `until` names it too.
    pub fn races(&self, task: TaskIndex) -> bool {
        self[task].until.iter().any(|&named| self[named].until.binary_search(&task).is_ok())
    }

    pub fn task_named(&self, id: &str) -> Option<TaskIndex> {
        self.task_by_id.get(id).copied()
    }

    /// The events that its author wrote, by name or by `after`, each with the condition under which it fires.
    pub fn written_events(&self) -> impl Iterator<Item = (&Event, &Condition)> {
        let starts =
            self.events.iter().filter(|event| event.emitter.is_none()).map(|event| (event, &Condition::Always));
        let emitted = self.tasks.iter().flat_map(|task| &task.emits).map(|emit| (&self[emit.event], &emit.condition));
        starts.chain(emitted).filter(|(event, _)| !event.private || event.emitter.and(event.awaiter).is_some())
    }

    pub fn indexed_tasks(&self) -> impl Iterator<Item = (TaskIndex, &Task)> {
        (0..).map(TaskIndex).zip(&self.tasks)
    }
}

impl Index<TaskIndex> for Workflow {
    type Output = Task;

    fn index(&self, index: TaskIndex) -> &Task {
        &self.tasks[index.0 as usize]
    }
}

impl Index<EventIndex> for Workflow {
    type Output = Event;

    fn index(&self, index: EventIndex) -> &Event {
        &self.events[index.0 as usize]
    }
}
