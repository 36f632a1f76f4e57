//! Compares how a test's ticket has ended with what the test expects, and tells its history.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::ticket::{HistoryEntry, HistoryKind, TicketView};
use crate::value::{Json, Name, Span, Time, excerpt};

const SHOWN_BYTES: usize = 2_000;

/// What came of a test's ticket.
pub struct Record {
    pub start: Time,
    pub end: Time,
    pub view: TicketView,
    /// An entry of a child comes with the name of its workflow.
    pub history: Vec<(Option<Name>, HistoryEntry)>,
    /// The last input of each task and undo.
    pub inputs: BTreeMap<Name, Json>,
    /// What the test asked for that could not be done.
    pub faults: Vec<String>,
}

impl Record {
    fn own_history(&self) -> impl Iterator<Item = (&Name, &HistoryEntry)> {
        let own = self.history.iter().filter(|(child, _)| child.is_none());
        own.filter_map(|(_, entry)| Some((entry.task.as_ref()?, entry)))
    }

    /// The tasks that succeeded or failed, once for each pass, in the order in which they ended.
    fn path(&self) -> Vec<&Name> {
        // An attempt may still answer after its task has been taken away. Each pass has whether it counts.
        let mut passes = IndexMap::new();
        for (task, entry) in self.own_history().filter(|(_, entry)| entry.undo.is_none()) {
            let counts = match entry.kind {
                HistoryKind::Succeeded | HistoryKind::Settled | HistoryKind::TaskFailed => true,
                HistoryKind::TaskWithdrawn | HistoryKind::TaskBypassed => false,
                _ => continue,
            };
            let counted = passes.shift_remove(&(task, entry.pass)).unwrap_or(true);
            passes.insert((task, entry.pass), counted && counts);
        }
        passes.into_iter().filter(|(_, counts)| *counts).map(|((task, _), _)| task).collect()
    }

    /// The ticket as the API shows it, and what only its history tells.
    fn shown(&self) -> Value {
        let tasks_with = |kind| self.own_history().filter(move |(_, entry)| entry.kind == kind).map(|(task, _)| task);
        let mut shown = to_value(&self.view);
        shown["path"] = json!(self.path());
        shown["undone"] = json!(tasks_with(HistoryKind::TaskUndone).collect::<Vec<_>>());
        shown["late_tasks"] = json!(tasks_with(HistoryKind::TaskLate).collect::<Vec<_>>());
        shown["took"] = json!(self.view.summary.finished_at.map_or(self.end, |at| at.0) - self.start);
        self.inputs.iter().for_each(|(task, input)| shown["tasks"][task.as_str()]["input"] = to_value(input));
        shown
    }

    pub fn history_in_words(&self) -> Vec<String> {
        // With no engines, forecasts say nothing.
        let told = self.history.iter().filter(|(_, entry)| entry.kind != HistoryKind::AtRisk);
        let line = |(child, entry): &(Option<Name>, HistoryEntry)| {
            let subject: Vec<_> = child.iter().chain(&entry.task).map(Name::as_str).collect();
            let mut words = if subject.is_empty() { "the ticket".into() } else { subject.join(".") };
            words.extend(entry.item.map(|item| format!("[{item}]")));
            words.extend(entry.pass.map(|pass| format!(" (pass {pass})")));
            words.extend(entry.undo.map(|_| " (undo)"));
            words += &format!(": {}", to_value(&entry.kind).as_str().unwrap_or_default().trim_start_matches("task_"));
            let more = entry.detail.iter().chain(entry.error.as_ref().map(|error| &error.message));
            words.extend(more.map(|more| format!(", {}", excerpt(more, SHOWN_BYTES))));
            format!("{:>12}  {words}", Span::from_millis((entry.at.0 - self.start).millis()).to_string())
        };
        told.map(line).collect()
    }
}

fn to_value(value: &impl Serialize) -> Value {
    serde_json::from_str(Json::of(value).text()).unwrap_or_default()
}

/// Each difference, in one or two lines.
pub fn differences(expect: &Map<String, Value>, record: &Record) -> Vec<String> {
    let mut expected = Value::Object(expect.clone());
    if !expect.contains_key("status") {
        expected["status"] = "completed".into();
    }
    let mut found = record.faults.clone();
    compare("", &expected, &record.shown(), &mut found);
    found
}

/// A map need only have the fields that are expected. A list must have the same items in the same order.
fn compare(path: &str, expected: &Value, actual: &Value, found: &mut Vec<String>) {
    let is_same = match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            for (field, expected) in expected {
                let path = if path.is_empty() { field.clone() } else { format!("{path}.{field}") };
                match actual.get(field) {
                    None if !expected.is_null() => {
                        let known: Vec<_> = actual.keys().map(String::as_str).collect();
                        found.push(format!("{path}: there is no such field, only: {}", known.join(", ")));
                    }
                    actual => compare(&path, expected, actual.unwrap_or(&Value::Null), found),
                }
            }
            return;
        }
        // The short forms: `tasks: {pay: failed}`, `error: timeout` and `outcome: paid`.
        (Value::String(_), Value::Object(fields)) => match path.split('.').collect::<Vec<_>>()[..] {
            ["tasks", _] if let Some(status) = fields.get("status") => return compare(path, expected, status, found),
            ["error"] | ["tasks", _, "error"] => return compare(path, expected, &actual["code"], found),
            _ => false,
        },
        (Value::String(_), Value::Array(_)) if !path.contains('.') => {
            return compare(path, &json!([expected]), actual, found);
        }
        (Value::Array(expected), Value::Array(actual)) => {
            let mut within = Vec::new();
            expected.iter().zip(actual).for_each(|(expected, actual)| compare("[].", expected, actual, &mut within));
            expected.len() == actual.len() && within.is_empty()
        }
        (Value::String(expected), Value::String(actual)) => {
            expected == actual
                || expected.parse::<Time>().is_ok_and(|time| actual.parse() == Ok(time))
                || (path == "took" && expected.parse::<Span>().is_ok_and(|span| actual.parse() == Ok(span)))
        }
        (Value::Number(expected), Value::Number(actual)) if expected.is_f64() || actual.is_f64() => {
            expected.as_f64() == actual.as_f64()
        }
        _ => expected == actual,
    };
    if !is_same {
        let [expected, actual] = [expected, actual].map(|value| excerpt(&in_words(value), SHOWN_BYTES).to_owned());
        found.push(format!(
            "{path}: expected {expected}\n{:indent$}  but got  {actual}",
            "",
            indent = path.chars().count()
        ));
    }
}

/// As it could be written in YAML.
fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) if text.starts_with(char::is_alphabetic) && crate::value::check_name(text).is_ok() => {
            if matches!(text.as_str(), "true" | "false" | "null") { value.to_string() } else { text.clone() }
        }
        Value::Array(items) => format!("[{}]", items.iter().map(in_words).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}
