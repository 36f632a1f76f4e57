//! CEL expressions over a ticket.
//!
//! The `cel` crate parses them and supplies the functions on scalars. The walk over the tree is ours, because
//! expressions run inside the scheduler's loop and on users' documents. It meters every step and every byte,
//! so one ticket cannot stall the others. It reads JSON only as far as it must, and hands on the very text
//! that it was given. And it keeps maps in order, so the same expression always gives the same input.

mod evaluate;
mod fuel;
mod functions;
mod number;
mod patterns;
#[cfg(test)]
mod tests;
mod tree;
mod value;

use std::collections::VecDeque;

use self::evaluate::Evaluation;
use self::fuel::Fuel;
pub(super) use self::patterns::Patterns;
use self::tree::Tree;
use self::value::{Shape, Value};
use super::violation::quote;
use crate::value::{Json, Name, excerpt, limits};

#[derive(Debug)]
pub struct Expression {
    source: String,
    /// Or else why it does not parse.
    tree: Result<Box<Tree>, String>,
}

/// What an expression can see. It is asked only for what the expression names; `None` reads as null.
pub trait Scope {
    fn data(&self) -> Json;
    fn ticket(&self) -> Json;
    fn output(&self, task: &str) -> Option<Json>;
    fn budget_ms(&self, task: &str) -> Option<i64>;
    /// The index and the item, in a run of a `for_each` task.
    fn item(&self) -> Option<(u32, Json)>;
}

impl Expression {
    /// One that does not parse is refused by [`Self::check`], and fails when it is evaluated.
    pub(super) fn parse(source: &str, patterns: &mut Patterns) -> Self {
        Self { source: source.into(), tree: Tree::parse(source, patterns).map(Box::new) }
    }

    pub(super) fn check(&self, has_item: bool) -> Result<(), String> {
        let cause = match &self.tree {
            Ok(tree) if has_item || !tree.reads_item => return Ok(()),
            Ok(_) => "`item` and `index` are known only in the `input` of a `for_each` task",
            Err(cause) => cause,
        };
        Err(format!("in {}: {cause}", quote(&self.source)))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The tasks whose output or budget it reads, each once.
    pub fn tasks_read(&self) -> &[Name] {
        self.tree.as_ref().map_or(&[], |tree| &tree.tasks_read)
    }
}

/// Evaluates expressions. Errors quote the expression and give the cause.
#[derive(Default)]
pub struct Evaluator {
    documents: Documents,
    evaluations: u64,
    steps: usize,
}

impl Evaluator {
    /// The work that it has done since this was last asked.
    pub fn take_steps(&mut self) -> usize {
        std::mem::take(&mut self.steps)
    }

    pub fn test(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<bool, String> {
        self.run(expression, scope, |value, fuel| value.truth(fuel))
    }

    /// The result, within the limits of a payload.
    pub fn value(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<Json, String> {
        self.run(expression, scope, |value, fuel| value.to_json(fuel))
    }

    /// The items of a `for_each`, within its limit.
    pub fn list(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<Vec<Json>, String> {
        self.run(expression, scope, |value, fuel| match value.shape(fuel)? {
            Shape::List(items) if items.len() > limits::FOR_EACH_ITEMS => {
                Err(format!("{} items are more than the limit of {}", items.len(), limits::FOR_EACH_ITEMS))
            }
            Shape::List(items) => items.iter().map(|item| item.to_json(fuel)).collect(),
            other => Err(format!("expected a list, but got {}", other.type_name())),
        })
    }

    fn run<T>(
        &mut self,
        expression: &Expression,
        scope: &dyn Scope,
        finish: impl FnOnce(Value, &Fuel) -> Result<T, String>,
    ) -> Result<T, String> {
        self.evaluations += 1;
        let fuel = Fuel::new(self.evaluations);
        let tree = expression.tree.as_ref().map_err(String::clone);
        let value = tree.and_then(|tree| Evaluation::new(scope, &mut self.documents, &fuel).evaluate(&tree.root));
        let result = value.and_then(|value| finish(value, &fuel));
        self.steps = self.steps.saturating_add(fuel.spent());
        result.map_err(|cause| {
            let half = limits::ERROR_BYTES / 2 - 16;
            format!("`{}` failed: {}", excerpt(&expression.source, half), excerpt(&cause, half))
        })
    }
}

/// The documents used last, as far as they have been read, so that the items of a `for_each` share that work.
#[derive(Default)]
struct Documents(VecDeque<(Json, Value)>);

impl Documents {
    const MOST: usize = 8;
    const MOST_BYTES: usize = limits::COLLECTED_BYTES + 2 * limits::PAYLOAD_BYTES;

    fn value_of(&mut self, json: Json) -> Value {
        let known = self.0.iter().position(|(known, _)| known.is_clone_of(&json));
        let value = known.and_then(|at| self.0.remove(at)).map_or_else(|| Value::of(json.clone()), |(_, value)| value);
        self.0.push_front((json, value.clone()));
        while self.0.len() > Self::MOST || self.0.iter().map(|(json, _)| json.bytes()).sum::<usize>() > Self::MOST_BYTES
        {
            self.0.pop_back();
        }
        value
    }
}
