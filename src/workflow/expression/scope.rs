//! Where the values of variables come from.

use std::collections::VecDeque;

use super::value::Value;
use crate::value::{Json, limits};

/// What an expression can see. It is asked only for what the expression names; `None` reads as null.
pub trait Scope {
    fn data(&self) -> Json;
    fn ticket(&self) -> Json;
    fn output(&self, task: &str) -> Option<Json>;
    fn budget_ms(&self, task: &str) -> Option<i64>;
    /// The index and the item, in a run of a `for_each` task.
    fn item(&self) -> Option<(u32, Json)>;
}

/// An LRU cache of documents, as far as they have been parsed, so that the items of a `for_each` share that work.
#[derive(Default)]
pub struct Documents(VecDeque<(Json, Value)>);

impl Documents {
    pub const MAX_COUNT: usize = 8;
    const MAX_BYTES: usize = limits::COLLECTED_BYTES + 2 * limits::PAYLOAD_BYTES;

    pub fn value_of(&mut self, json: Json) -> Value {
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
