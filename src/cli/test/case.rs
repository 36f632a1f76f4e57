//! Tests as people write them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::cli::files::read_json;
use crate::ticket::{Action, Reply, Settlement};
use crate::value::{Json, Name, Rfc3339, Span, Time, When};

/// A Monday: 2027-01-04T09:00:00Z.
const USUAL_START: Time = Time::from_micros(1_799_053_200_000_000);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFile {
    pub workflow: Name,
    /// Files and folders with workflows and calendars, from the folder of this file.
    #[serde(rename = "use", default, deserialize_with = "some_one_or_many")]
    pub sources: Option<Vec<PathBuf>>,
    /// What every test starts from.
    #[serde(default)]
    defaults: IndexMap<String, Json>,
    tests: Vec<IndexMap<String, Json>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(default = "usual_start")]
    pub start: Rfc3339,
    pub data: Option<Json>,
    /// The other fields of the request that makes the ticket.
    #[serde(default)]
    pub ticket: IndexMap<String, Json>,
    /// By `task` or `workflow.task`.
    #[serde(default)]
    pub tasks: BTreeMap<String, Answers>,
    #[serde(default)]
    pub commands: Vec<Command>,
    /// When to stop, if not once nothing more can happen.
    pub until: Option<When>,
    #[serde(default)]
    pub expect: Map<String, Value>,
}

fn usual_start() -> Rfc3339 {
    Rfc3339(USUAL_START)
}

impl TestFile {
    pub fn cases(&self) -> impl Iterator<Item = Result<Case, String>> {
        (1..).zip(&self.tests).map(|(number, own)| {
            let mut fields = self.defaults.clone();
            for (field, value) in own {
                // A map gains the test's entries, each of which replaces the default's as a whole.
                let both = fields.get(field).and_then(Json::members).zip(value.members());
                let merged = both.map(|(default, own)| default.into_iter().chain(own).collect::<IndexMap<_, _>>());
                fields.insert(field.clone(), merged.as_ref().map_or(value.clone(), Json::of));
            }
            read_json(&Json::of(&fields)).map_err(|fault| format!("test {number}: {fault}"))
        })
    }
}

/// What a task's attempts or waits get, in turn. The last one repeats. With none, nobody ever turns to it.
#[derive(Deserialize)]
pub struct Answers(#[serde(deserialize_with = "one_or_many")] pub Vec<Answer>);

fn one_or_many<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(from: D) -> Result<Vec<T>, D::Error> {
    let json = Json::deserialize(from)?;
    let read = if json.text().starts_with('[') { read_json(&json) } else { read_json(&json).map(|only| vec![only]) };
    read.map_err(D::Error::custom)
}

fn some_one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<PathBuf>>, D::Error> {
    one_or_many(from).map(Some)
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an answer, such as {output: {paid: true}, takes: 5m} or {error: declined}")]
pub struct Answer {
    #[serde(default, deserialize_with = "present")]
    pub output: Option<Json>,
    pub error: Option<String>,
    /// The HTTP status of the error.
    pub status: Option<u16>,
    pub takes: Option<Span>,
    /// The name of the key that claims it.
    pub by: Option<Name>,
    pub budget: Option<Span>,
}

/// Tells a null that is given from a field that is absent.
fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(from).map(Some)
}

impl Answer {
    pub fn fails(&self) -> bool {
        self.error.is_some() || self.status.is_some()
    }

    pub fn check(&self) -> Result<(), &'static str> {
        match self.status {
            _ if self.fails() && self.output.is_some() => Err("give an `output` or an `error`, and not both"),
            Some(429 | 503) => Err("429 and 503 only put an attempt off; say how long with `takes`"),
            Some(..400 | 600..) => Err("`status` is that of an error, from 400 to 599"),
            _ => Ok(()),
        }
    }

    pub fn output(&self) -> Json {
        self.output.clone().unwrap_or_else(Json::empty_object)
    }

    pub fn reply(&self) -> Reply {
        let message = self.error.clone().unwrap_or_else(|| "the test has it fail".into());
        match self.status.unwrap_or(500) {
            _ if !self.fails() => Reply::Succeeded(self.output()),
            status @ (408 | 500..) => Reply::Failed { status: Some(status), message },
            status => Reply::Rejected { status: Some(status), message },
        }
    }
}

/// Something that a client or an operator does to the ticket.
pub struct Command {
    pub at: When,
    pub verb: String,
    pub action: Action,
}

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Fields(IndexMap::deserialize(from)?).into_command().map_err(D::Error::custom)
    }
}

/// The fields of a command that have yet to be read.
struct Fields(IndexMap<String, Json>);

impl Fields {
    fn optional<T: serde::de::DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, String> {
        self.0.shift_remove(name).map(|value| read_json(&value).map_err(|fault| format!("{name}: {fault}"))).transpose()
    }

    fn required<T: serde::de::DeserializeOwned>(&mut self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("missing field `{name}`"))
    }

    fn into_command(mut self) -> Result<Command, String> {
        let (at, verb): (When, String) = (self.required("at")?, self.required("do")?);
        let action = match verb.as_str() {
            "signal" => Action::Signal {
                name: self.required("name")?,
                body: self.optional("body")?.unwrap_or_else(Json::null),
                task: self.optional("task")?,
                idempotency_key: None,
            },
            "patch" => Action::Patch(read_json(&Json::of(&std::mem::take(&mut self.0)))?),
            "pause" => Action::Pause { stop_clock: self.optional("stop_clock")?.unwrap_or_default() },
            "resume" => Action::Resume,
            "cancel" => Action::Cancel,
            "retry" => Action::Retry,
            "undo" => Action::Undo,
            "rewind" => Action::Rewind { task: self.required("task")? },
            "complete" => {
                let output = self.optional("output")?.unwrap_or_else(Json::null);
                Action::Settle { task: self.required("task")?, settlement: Settlement::Complete(output) }
            }
            "skip" => Action::Settle { task: self.required("task")?, settlement: Settlement::Skip },
            "fail" => {
                let settlement = Settlement::Fail { error: self.optional("error")? };
                Action::Settle { task: self.required("task")?, settlement }
            }
            _ => {
                let known = "signal, patch, pause, resume, cancel, retry, undo, rewind, complete, skip or fail";
                return Err(format!("do: {verb:?} is not one of {known}"));
            }
        };
        match self.0.keys().next() {
            Some(unknown) => Err(format!("`{verb}` takes no field `{unknown}`")),
            None => Ok(Command { at, verb, action }),
        }
    }
}
