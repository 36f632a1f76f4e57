//! A workflow as users write it. The comments on these types are the help that editors show.
//!
//! Their serde form is what is stored. What users send is read by `read`, which finds every fault at once.

mod document;
mod fields;
mod percent;
mod read;
mod sla;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{PartialSchema, ToSchema};

pub use self::document::Document;
pub use self::percent::Percent;
pub use self::sla::SlaDefinition;
use super::{Interval, Join, OnFailure, Violation, WhenLate};
use crate::calendar::OpenSpan;
use crate::value::{Json, Span, TicketValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// It is not JSON or YAML at all.
    #[error("{0}")]
    Malformed(String),
    #[error("{}", .0.iter().map(|violation| violation.message.as_str()).collect::<Vec<_>>().join("; "))]
    Invalid(Vec<Violation>),
}

/// A workflow: an acyclic graph of tasks and events.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// 1 to 128 letters of any script, digits, `_` or `-`, as are all names and ids.
    #[schema(example = "refund")]
    pub name: String,
    /// A note for people.
    pub description: Option<String>,
    /// The default deadline of its tickets, from their `opened_at`.
    pub deadline: Option<Span>,
    /// In place of `deadline`: a ticket gets the first of these whose `when` holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(max_items = 100)]
    pub sla: Vec<SlaDefinition>,
    /// The default value of its tickets. The default is 1.
    pub value: Option<TicketValue>,
    /// What becomes of a ticket that cannot meet its deadline. The default is `yield`.
    pub when_late: Option<WhenLate>,
    /// What follows when a ticket fails. The default is `hold`.
    pub on_failure: Option<OnFailure>,
    /// A JSON Schema that the data of its tickets must meet.
    pub data_schema: Option<Json>,
    /// The events that its tasks await and emit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventDefinition>,
    /// Its steps, in any order.
    #[schema(min_items = 1, max_items = 20_000)]
    pub tasks: Vec<TaskDefinition>,
}

/// A link from the one task that emits it to the one task that awaits it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventDefinition {
    /// Unique among the events.
    pub id: String,
    /// A note for people.
    pub description: Option<String>,
    /// The default is `intermediate`.
    pub kind: Option<EventKind>,
    /// Whether this end event fails the ticket.
    pub fail: Option<bool>,
}

/// A `start` event fires when the ticket is created, and an `end` event becomes part of its outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Start,
    #[default]
    Intermediate,
    End,
}

/// One step. An engine runs it, unless it has `signal`, `sleep` or `call`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskDefinition {
    /// Unique among the tasks. Engines receive it as `task`.
    #[schema(example = "assess")]
    pub id: String,
    /// A note for people.
    pub description: Option<String>,
    /// The pool whose engines and workers run it, or a choice among several. The default is `default`.
    pub pool: Option<PoolDefinition>,
    /// It is for a person: it is only ever claimed, and has no timeout unless it states one.
    pub manual: Option<bool>,
    /// CEL: the name of the key for whose holder a `manual` task is reserved, or null.
    pub assignee: Option<String>,
    /// The tasks that it follows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// The events that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaits: Vec<String>,
    /// Needed where one thing that it waits for can be skipped while another fires.
    pub join: Option<Join>,
    /// It is withdrawn as soon as one of these tasks has passed on. Two tasks that name each other race.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub until: Vec<String>,
    /// A CEL condition. If it holds, the task does not run, and its plain and `otherwise` emits fire.
    pub bypass_if: Option<String>,
    /// A CEL list. The task runs once for each item, and its output is the list of their outputs.
    pub for_each: Option<String>,
    /// How many items of its `for_each` may fail for good. All of them run, and a failed one's output is null.
    pub tolerate: Option<Tolerance>,
    /// Names and CEL expressions: what the engine or child ticket receives.
    pub input: Option<IndexMap<String, String>>,
    /// Call an API that knows nothing of Hooke, below the engine's `url`. `{name}` stands for that field of `input`.
    #[schema(example = "POST /customers/{id}/charges")]
    pub request: Option<String>,
    /// A JSON Schema that its output must meet, or that of each item.
    pub output_schema: Option<Json>,
    /// How many of its runs with an equal key may be under way at a time, over all tickets.
    pub limit: Option<LimitDefinition>,
    /// Wait for a signal, whose body is the output.
    pub signal: Option<SignalDefinition>,
    /// Wait for this long, for open hours, until a time, or until part of the ticket's time is used.
    pub sleep: Option<SleepDefinition>,
    /// Run a child ticket.
    pub call: Option<CallDefinition>,
    /// The execution time that it can work within. If absent, it is learned.
    pub duration: Option<DurationDefinition>,
    /// The time between its dispatches, over all tickets.
    pub interval: Option<Interval>,
    /// How readily it gives way under load; 0 is rigid.
    #[schema(minimum = 0)]
    pub elasticity: Option<f64>,
    /// Its own deadline, from when it becomes ready. Missing it is reported, and the task goes on.
    pub deadline: Option<Span>,
    /// The longest that one attempt may take. The default is the greater of 5m and twice the longest `duration`.
    pub timeout: Option<Span>,
    /// How failed attempts are repeated.
    pub retry: Option<RetryDefinition>,
    /// Its compensation.
    pub undo: Option<UndoDefinition>,
    /// The events that it fires.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub emits: Vec<EmitDefinition>,
}

/// A pool's name, or a choice among several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum PoolDefinition {
    Named(String),
    Chosen {
        /// CEL: one of the names in `from`. It is evaluated when the task becomes ready.
        choose: String,
        from: Vec<String>,
    },
}

/// A duration, a time, open hours, or a share of the ticket's time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum SleepDefinition {
    For(Span),
    Until {
        /// CEL: a timestamp, or an RFC 3339 time as text.
        at: String,
    },
    Open {
        /// The open time, in hours or less.
        #[serde(rename = "for")]
        #[schema(value_type = Span)]
        span: OpenSpan,
        calendar: String,
    },
    Sla {
        /// It ends when so much of the ticket's time is used, and is skipped if the ticket has no deadline.
        sla: Percent,
    },
}

/// A number of items, or a share of them that is rounded down.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Tolerance {
    Items(u32),
    Share(Percent),
}

/// The others wait in deadline order, and hold up nobody else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitDefinition {
    /// CEL, such as `data.customer`. `ticket.id` caps a `for_each`.
    pub key: String,
    #[schema(minimum = 1)]
    pub at_most: u32,
}

/// An event's id, to fire it on success; an event with a condition; or a return to an earlier task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum EmitDefinition {
    Plain(String),
    Branch(BranchDefinition),
    Return(ReturnDefinition),
}

/// Rework, with one of `when` and `on_error`. If it holds, no other emit of the task fires.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReturnDefinition {
    /// The task itself or one upstream. It and all that follow it start a new pass.
    pub back_to: String,
    /// A CEL condition. Of several that hold, the first counts.
    pub when: Option<String>,
    /// Go back if the task fails for good.
    pub on_error: Option<bool>,
    /// How often one ticket may take it. Once more fails the task.
    #[schema(minimum = 1, maximum = 100_000)]
    pub at_most: u32,
}

/// An event with one of `when`, `otherwise` and `on_error`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BranchDefinition {
    /// The event's id.
    pub event: String,
    /// A CEL condition. Every emit whose condition holds fires.
    pub when: Option<String>,
    /// Fire if no `when` of this task held.
    pub otherwise: Option<bool>,
    /// Fire if the task fails for good. The ticket then goes on by these events alone.
    pub on_error: Option<bool>,
}

/// One duration, or a range within which the scheduler sets each budget.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum DurationDefinition {
    Fixed(Span),
    Range {
        /// The least time in which it still does a useful job.
        min: Span,
        /// The time that it takes at full quality.
        max: Span,
    },
}

/// The pause before each new attempt doubles, with jitter.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryDefinition {
    /// How many attempts in all. The default is 8.
    #[schema(minimum = 1)]
    pub attempts: Option<u32>,
    /// The first pause. The default is 1s.
    pub backoff: Option<Span>,
    /// The longest pause. The default is 1m.
    pub max_backoff: Option<Span>,
}

/// A wait for a signal.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignalDefinition {
    /// The name under which it is sent.
    pub name: String,
    /// The task fails if no signal comes within this time.
    pub timeout: Option<Span>,
    /// Whether a signal that comes before the wait is kept (the default) or refused.
    pub early: Option<bool>,
    /// Whether the ticket's clock stands while the task waits. Timers run on.
    pub stop_clock: Option<bool>,
}

/// A child ticket, with the task's `input` as its data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CallDefinition {
    /// The child runs on this workflow's default version.
    pub workflow: String,
}

/// What is dispatched to take a task's effect back.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UndoDefinition {
    /// The task name that the engine receives. Only with a `request` may it be left out.
    pub task: Option<String>,
    /// The default is the task's own pool.
    pub pool: Option<String>,
    /// Names and CEL expressions, which also see the `output` of the run. The default is `{input, output}`.
    pub input: Option<IndexMap<String, String>>,
    /// As a task's `request`.
    pub request: Option<String>,
}

impl Format {
    /// By the file's extension. YAML reads JSON too, so it serves for any other.
    pub fn of_file(path: &std::path::Path) -> Self {
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) { Self::Json } else { Self::Yaml }
    }
}

impl Definition {
    /// The JSON Schema of the format, for editors.
    pub fn json_schema() -> String {
        let mut parts = Vec::new();
        Self::schemas(&mut parts);
        let mut schema = serde_json::json!(Self::schema());
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        schema["title"] = "Hooke workflow".into();
        schema["$defs"] = serde_json::json!(parts.into_iter().collect::<BTreeMap<_, _>>());
        format!("{schema:#}\n").replace("#/components/schemas/", "#/$defs/")
    }
}

impl EmitDefinition {
    /// None for a return.
    pub fn event(&self) -> Option<&str> {
        match self {
            Self::Plain(event) | Self::Branch(BranchDefinition { event, .. }) => Some(event),
            Self::Return(_) => None,
        }
    }
}

impl Tolerance {
    /// How many of so many items may fail.
    pub fn of(self, items: u32) -> u32 {
        match self {
            Self::Items(count) => count,
            Self::Share(share) => share.of(items.into()) as u32,
        }
    }
}
