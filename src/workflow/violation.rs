//! Broken rules, and the wording that their messages share.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use crate::value::{Name, check_name, excerpt, limits};

/// A rule that a definition or a migration breaks.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Violation {
    pub code: ViolationCode,
    /// What is wrong, and how to mend it.
    pub message: String,
    /// The tasks, events or workflows concerned.
    #[schema(value_type = Vec<String>)]
    pub nodes: Vec<Name>,
    /// The place in the definition, as a JSON Pointer.
    #[schema(example = "/tasks/2/after/0")]
    pub pointer: String,
}

/// The kind of rule that is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ViolationCode {
    TaskEventConflict,
    TaskOrderConflict,
    FlowDirectionConflict,
    AmbiguousBranch,
    DataFlowConflict,
    InvalidDefinition,
}

impl fmt::Display for ViolationCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Messages cut names short at this length, which no valid name exceeds.
const NAME_BYTES: usize = 4 * limits::NAME_CHARS;
/// Two for each task of the largest definition. This bounds the memory that a refusal takes.
const MAX_VIOLATIONS: usize = 2 * limits::DEFINITION_TASKS;
/// Only the first violations get a "did you mean", because each costs a pass over all known names.
const MAX_SUGGESTIONS: usize = 20;

/// The violations found so far.
#[derive(Default)]
pub(super) struct ViolationReport(Vec<Violation>);

impl ViolationReport {
    pub fn add(&mut self, code: ViolationCode, pointer: String, nodes: &[&str], message: String) {
        if !self.is_full() {
            let nodes = nodes.iter().map(|node| excerpt(node, NAME_BYTES).into()).collect();
            self.0.push(Violation { code, message, nodes, pointer });
        }
    }

    /// Whether further violations would go unlisted, and so are not worth looking for.
    pub fn is_full(&self) -> bool {
        self.0.len() == MAX_VIOLATIONS
    }

    pub fn invalid(&mut self, pointer: String, nodes: &[&str], message: String) {
        self.add(ViolationCode::InvalidDefinition, pointer, nodes, message);
    }

    pub fn check_name(&mut self, name: &str, pointer: impl FnOnce() -> String) {
        if let Err(fault) = check_name(name) {
            self.invalid(pointer(), &[name], fault);
        }
    }

    /// ` (did you mean …?)`, or nothing if no known name is much like `unknown`.
    pub fn suggest<'a>(&self, unknown: &str, known: impl Iterator<Item = &'a str>) -> String {
        if self.0.len() < MAX_SUGGESTIONS { suggestion(unknown, known) } else { String::new() }
    }

    pub fn finish(self) -> Result<(), Vec<Violation>> {
        if self.0.is_empty() { Ok(()) } else { Err(self.0) }
    }
}

/// The known name that is most like `unknown`, if any is much like it.
pub(super) fn nearest<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.8;
    let unknown = excerpt(unknown, NAME_BYTES).to_lowercase();
    let rated = known.map(|name| (name, strsim::jaro_winkler(&unknown, &excerpt(name, NAME_BYTES).to_lowercase())));
    rated.filter(|&(_, score)| score > MIN_SIMILARITY).max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(name, _)| name)
}

pub(super) fn suggestion<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(unknown, known).map(|name| format!(" (did you mean {}?)", quote(name))).unwrap_or_default()
}

/// Users' text in backticks, cut short, with nothing left in it that a terminal or a log would act on.
pub(super) fn quote(text: &str) -> String {
    let start = excerpt(text, NAME_BYTES);
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("`{}{more}`", start.replace(char::is_control, " "))
}

/// Joins names as "`a`, `b` and `c`". Of a long list, only the first few are shown.
pub(super) fn listing(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    let mut parts: Vec<_> = names.iter().take(SHOWN).map(|name| quote(name)).collect();
    if names.len() > SHOWN {
        parts.push(format!("{} more", names.len() - SHOWN));
    }
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

/// A member's name as one step of a JSON Pointer.
pub(super) fn pointer_step(name: &str) -> String {
    excerpt(name, NAME_BYTES).replace('~', "~0").replace('/', "~1")
}
