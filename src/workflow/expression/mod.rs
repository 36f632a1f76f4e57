//! CEL expressions over a ticket.
//!
//! The `cel` crate only parses them. The walk over the tree and the functions are ours, because
//! expressions run inside the scheduler's loop and on users' documents. It meters every step and every byte,
//! so one ticket cannot stall the others. It reads JSON only as far as it must, and hands on the very text
//! that it was given. And it keeps maps in order, so the same expression always gives the same input.

mod check;
mod evaluate;
mod fuel;
mod functions;
mod number;
mod parse;
mod patterns;
mod re2;
mod scope;
#[cfg(test)]
mod tests;
mod time;
mod tree;
mod types;
mod value;

pub(super) use self::check::{ExpressionChecker, Purpose};
use self::evaluate::Evaluation;
use self::fuel::Fuel;
pub(super) use self::patterns::Patterns;
use self::scope::Documents;
pub use self::scope::{Fact, Scope};
use self::tree::Tree;
use self::value::Value;
use super::violation::quote;
use crate::value::{Json, Name, Time, excerpt, limits};

#[derive(Debug)]
pub struct Expression {
    source: String,
    /// The error says why the source does not parse.
    tree: Result<Box<Tree>, String>,
}

impl Expression {
    /// One that does not parse is refused by [`Self::check`], and fails when it is evaluated.
    pub(super) fn parse(source: &str, patterns: &mut Patterns) -> Self {
        Self { source: source.into(), tree: Tree::parse(source, patterns).map(Box::new) }
    }

    /// Why it can never serve its purpose, if that can be told without a ticket.
    pub(super) fn check(&self, purpose: Purpose, checker: &mut ExpressionChecker) -> Result<(), String> {
        let checked = self.tree.as_ref().map_err(String::clone).and_then(|tree| checker.check(&tree.root, purpose));
        checked.map_err(|cause| format!("in {}: {cause}", quote(&self.source)))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// What it reads of tasks, each once.
    pub fn reads(&self) -> &[(Fact, Name)] {
        self.tree.as_ref().map_or(&[], |tree| &tree.reads)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// Evaluates expressions. Errors quote the expression and give the cause.
#[derive(Default)]
pub struct Evaluator {
    documents: Documents,
    evaluations: u64,
    /// For all evaluations since [`Self::allow`], if that has been called.
    allowed: Option<usize>,
    spent: usize,
}

impl Evaluator {
    /// Bounds the steps of the next evaluations together, besides those of each.
    pub fn allow(&mut self, steps: usize) {
        self.allowed = Some(steps);
        self.spent = 0;
    }

    /// The steps since [`Self::allow`]. They exceed the allowance if an evaluation has run out of steps.
    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn test(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<bool, String> {
        self.run(expression, scope, |value, fuel| value.truth(fuel))
    }

    /// The result, within the limits of a payload.
    pub fn value(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<Json, String> {
        self.run(expression, scope, |value, fuel| value.to_json(fuel))
    }

    pub fn time(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<Time, String> {
        self.run(expression, scope, |value, fuel| value.to_time(fuel))
    }

    /// The items of a `for_each`, within its limit.
    pub fn list(&mut self, expression: &Expression, scope: &dyn Scope) -> Result<Vec<Json>, String> {
        self.run(expression, scope, |value, fuel| value.to_items(fuel))
    }

    fn run<T>(
        &mut self,
        expression: &Expression,
        scope: &dyn Scope,
        finish: impl FnOnce(Value, &Fuel) -> Result<T, String>,
    ) -> Result<T, String> {
        self.evaluations += 1;
        let fuel = Fuel::new(self.evaluations, self.allowed.map(|allowed| allowed.saturating_sub(self.spent)));
        let tree = expression.tree.as_ref().map_err(String::clone);
        let value =
            tree.and_then(|tree| Evaluation::new(Some(scope), 0, &mut self.documents, &fuel).evaluate(&tree.root));
        let result = value.and_then(|value| finish(value, &fuel));
        self.spent = self.spent.saturating_add(fuel.spent());
        result.map_err(|cause| {
            let half = limits::ERROR_BYTES / 2 - 16;
            format!("`{}` failed: {}", excerpt(&expression.source, half), excerpt(&cause, half))
        })
    }
}
