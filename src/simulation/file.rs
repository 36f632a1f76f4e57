//! A scenario as people write it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::calendar::CalendarDefinition;
use crate::value::{Name, Rfc3339, Span, TicketValue};

/// Reads a file that the scenario names.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> anyhow::Result<Vec<u8>>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scenario with workflows, engines and arrivals")]
pub struct ScenarioFile {
    /// Each is a definition, or the path of one.
    pub workflows: Vec<Value>,
    #[serde(default)]
    pub engines: Vec<EngineModel>,
    /// Programs or people that claim their tasks, each under the name of its key.
    #[serde(default)]
    pub workers: Vec<EngineModel>,
    pub arrivals: Vec<Source>,
    #[serde(default)]
    pub calendars: BTreeMap<Name, CalendarDefinition>,
    /// The pools that work by a calendar.
    #[serde(default)]
    pub pools: BTreeMap<Name, PoolModel>,
    /// The time at which the run starts, as calendars see it.
    pub start: Option<Rfc3339>,
    /// By `task` or `workflow.task`.
    #[serde(default)]
    pub tasks: BTreeMap<String, TaskModel>,
    /// The share of tickets on time that slots are sought for.
    pub target: Option<f64>,
    /// The time between a result and the next dispatch.
    pub overhead: Option<Span>,
    #[serde(default)]
    pub seed: u64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {calendar: office}")]
pub struct PoolModel {
    pub calendar: Name,
}

/// An engine, or a worker.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EngineModel {
    pub name: Name,
    #[serde(skip)]
    pub is_worker: bool,
    #[serde(default = "default_pool")]
    pub pool: Name,
    pub slots: u32,
    /// Whether it takes less time when it is given less.
    #[serde(default)]
    pub honours_budgets: bool,
    /// How many times longer than usual it takes.
    #[serde(default = "one")]
    pub slowdown: f64,
    /// The most by which a time varies either way, as a part of it.
    #[serde(default = "usual_jitter")]
    pub jitter: f64,
    /// How often its slots are set to its pool's `slots_needed`.
    pub autoscale: Option<Span>,
    #[serde(default)]
    pub changes: Vec<EngineChange>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EngineChange {
    pub at: Span,
    pub slots: Option<u32>,
    pub slowdown: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskModel {
    /// Its time with a full budget, or until its signal comes.
    pub takes: Option<Span>,
    /// Makes that time log-normal with this sigma and the same mean, in place of the engine's `jitter`.
    pub spread: Option<f64>,
    /// The share of attempts that take their full time and fail.
    #[serde(default)]
    pub fails: f64,
    /// Each run answers with one of these, at random.
    #[serde(default)]
    pub outputs: Vec<Value>,
}

/// Where some of the tickets come from. It has one of `rate`, `count` and `csv`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub workflow: Name,
    pub tenant: Option<Name>,
    /// Spreads the tickets at random over this many tenants, which are named after `tenant`.
    pub tenants: Option<u32>,
    /// Such as `100/s` or `30/5m`.
    pub rate: Option<String>,
    pub count: Option<u32>,
    pub csv: Option<Export>,
    #[serde(default)]
    pub from: Span,
    #[serde(rename = "for")]
    pub lasting: Option<Span>,
    /// One duration, or `{min, max}` for a log-uniform spread.
    pub deadline: Option<Value>,
    /// The workflow's `value` if absent.
    pub value: Option<TicketValue>,
    /// Each ticket gets one of these, at random.
    #[serde(default)]
    pub data: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spread {
    pub min: Span,
    pub max: Span,
}

/// A table that a ticket system has exported.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {file: tickets.csv, arrival: created_at}")]
pub struct Export {
    pub file: String,
    /// The column of arrival times.
    pub arrival: String,
    /// The column of deadlines, as times or durations.
    pub deadline: Option<String>,
    /// The column that names a case, in an event log that has several rows for each ticket.
    pub case: Option<String>,
    /// A `strptime` format, for times that are not ISO 8601.
    pub format: Option<String>,
}

fn default_pool() -> Name {
    "default".into()
}

fn one() -> f64 {
    1.0
}

fn usual_jitter() -> f64 {
    0.2
}
