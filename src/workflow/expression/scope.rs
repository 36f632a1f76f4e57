//! Where the values of variables come from.

use std::collections::VecDeque;

use super::value::Value;
use crate::value::{Json, Time, limits};

/// What an expression can see. It is asked only for what the expression names; `None` reads as null.
pub trait Scope {
    fn now(&self) -> Time;
    fn data(&self) -> Json;
    fn ticket(&self) -> Json;
    fn fact(&self, fact: Fact, task: &str) -> Option<Json>;
    /// The index and the item, in a run of a `for_each` task.
    fn item(&self) -> Option<(u32, Json)>;
    /// In the input of an `undo`, the output of the run that it takes back.
    fn output(&self) -> Option<Json>;
}

/// What can be read of a task, as in `outputs.assess`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    Output,
    Budget,
    Error,
    Pass,
    Previous,
    Worker,
}

impl Fact {
    pub(super) const ALL: [Self; 6] =
        [Self::Output, Self::Budget, Self::Error, Self::Pass, Self::Previous, Self::Worker];

    pub fn variable(self) -> &'static str {
        match self {
            Self::Output => "outputs",
            Self::Budget => "budgets",
            Self::Error => "errors",
            Self::Pass => "passes",
            Self::Previous => "previous",
            Self::Worker => "workers",
        }
    }

    pub(super) fn of_variable(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|fact| fact.variable() == name)
    }
}

/// An LRU cache of documents, as far as they have been parsed, so that the items of a `for_each` share that work.
#[derive(Default)]
pub struct Documents(VecDeque<(Json, Value)>);

impl Documents {
    pub const MAX_COUNT: usize = 8;
    const MAX_BYTES: usize = limits::COLLECTED_BYTES + 2 * limits::PAYLOAD_BYTES;

    pub fn value_of(&mut self, json: Json) -> Value {
        // A number or a name is not worth the place of a document.
        if !json.text().starts_with(['{', '[']) && json.bytes() <= limits::KEY_BYTES {
            return Value::of(json);
        }
        let known = self.0.iter().position(|(known, _)| known.is_clone_of(&json));
        let value = known.and_then(|at| self.0.remove(at)).map_or_else(|| Value::of(json.clone()), |(_, value)| value);
        self.0.push_front((json, value.clone()));
        let bytes = |documents: &Self| documents.0.iter().map(|(json, _)| json.bytes()).sum::<usize>();
        while self.0.len() > Self::MAX_COUNT || bytes(self) > Self::MAX_BYTES {
            self.0.pop_back();
        }
        value
    }
}
