//! The walk over an expression's tree.

use std::sync::Arc;

use indexmap::IndexMap;

use super::fuel::Fuel;
use super::functions::{field, key};
use super::tree::{Body, Loop, Node, Variable};
use super::value::{Shape, Value};
use super::{Documents, Scope};
use crate::workflow::violation::quote;

/// What it costs to set an error aside, which took its time to put into words.
const STEPS_PER_ERROR: usize = 16;

pub struct Evaluation<'a> {
    scope: &'a dyn Scope,
    documents: &'a mut Documents,
    fuel: &'a Fuel,
    /// What the scope has answered, so that it is asked once however often a loop goes round.
    variables: Vec<(&'a Variable, Value)>,
    locals: Vec<Value>,
}

impl<'a> Evaluation<'a> {
    pub fn new(scope: &'a dyn Scope, documents: &'a mut Documents, fuel: &'a Fuel) -> Self {
        Self { scope, documents, fuel, variables: Vec::new(), locals: Vec::new() }
    }

    pub fn evaluate(&mut self, node: &'a Node) -> Result<Value, String> {
        self.fuel.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(variable) => Ok(self.variable(variable)),
            Node::Field(owner, name) => field(self.evaluate(owner)?.shape(self.fuel)?, name),
            Node::Has(owner, name) => self.has(owner, name).map(truth),
            Node::List(items) => Ok(Shape::List(self.each(items)?.into()).into()),
            Node::Map(entries) => self.map(entries),
            Node::Logic { deciding, operands } => self.decide(*deciding, operands.iter(), Self::test).map(truth),
            Node::Conditional(parts) => {
                let [test, yes, no] = &**parts;
                let branch = if self.test(test)? { yes } else { no };
                self.evaluate(branch)
            }
            Node::Loop(fold) => self.fold(fold),
            Node::Matches(text, pattern) => self.matches(text, pattern).map(truth),
            Node::Call(function, operands) => function.apply(&self.each(operands)?, self.fuel),
        }
    }

    fn each(&mut self, nodes: &'a [Node]) -> Result<Vec<Value>, String> {
        nodes.iter().map(|node| self.evaluate(node)).collect()
    }

    fn test(&mut self, node: &'a Node) -> Result<bool, String> {
        self.evaluate(node)?.truth(self.fuel)
    }

    fn variable(&mut self, variable: &'a Variable) -> Value {
        if let Some((_, value)) = self.variables.iter().find(|(known, _)| *known == variable) {
            return value.clone();
        }
        let value = match variable {
            Variable::Local(position) => return self.locals[*position].clone(),
            Variable::Data => Some(self.documents.value_of(self.scope.data())),
            Variable::Output(task) => self.scope.output(task).map(|output| self.documents.value_of(output)),
            Variable::Ticket => Some(Value::of(self.scope.ticket())),
            Variable::Item => self.scope.item().map(|(_, item)| Value::of(item)),
            Variable::Index => self.scope.item().map(|(index, _)| Value::int(index)),
            Variable::Budget(task) => self.scope.budget_ms(task).map(Value::int),
        };
        let value = value.unwrap_or(Value::NULL);
        self.variables.push((variable, value.clone()));
        value
    }

    /// Null has no fields, so that `has(outputs.a.b)` can be asked of a task that was skipped.
    fn has(&mut self, owner: &'a Node, name: &str) -> Result<bool, String> {
        match self.evaluate(owner)?.shape(self.fuel)? {
            Shape::Map(members) => Ok(members.contains_key(name)),
            Shape::Null => Ok(false),
            other => field(other, name).map(|_| true),
        }
    }

    fn matches(&mut self, text: &'a Node, pattern: &regex::Regex) -> Result<bool, String> {
        match self.evaluate(text)?.shape(self.fuel)? {
            Shape::Text(text) => self.fuel.spend(text.len() / 2).map(|()| pattern.is_match(text)),
            other => Err(format!("`matches` takes a string, but got {}", other.type_name())),
        }
    }

    fn map(&mut self, entries: &'a [[Node; 2]]) -> Result<Value, String> {
        let mut members = IndexMap::with_capacity(entries.len());
        for [name, value] in entries {
            let name = key(self.evaluate(name)?.shape(self.fuel)?, self.fuel)?;
            if members.contains_key(&name) {
                return Err(format!("the key {} is given twice", quote(&name)));
            }
            members.insert(name, self.evaluate(value)?);
        }
        Ok(Shape::Map(Arc::new(members)).into())
    }

    /// CEL's logic: an operand with the deciding value settles the result, even if another has failed.
    fn decide<T>(
        &mut self,
        deciding: bool,
        operands: impl Iterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Result<bool, String>,
    ) -> Result<bool, String> {
        let mut undecided = Ok(!deciding);
        for operand in operands {
            match test(self, operand) {
                Ok(truth) if truth == deciding => return Ok(deciding),
                Ok(_) => {}
                Err(error) => undecided = self.fuel.spend(STEPS_PER_ERROR).map(|()| undecided.and(Err(error)))?,
            }
        }
        undecided
    }

    fn with<T>(&mut self, local: &Value, then: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(local.clone());
        let result = then(self);
        self.locals.pop();
        result
    }

    fn fold(&mut self, fold: &'a Loop) -> Result<Value, String> {
        let items = self.items(&fold.range)?;
        let passes = |this: &mut Self, item: &Value, test| this.with(item, |this| this.test(test));
        match &fold.body {
            Body::Quantifier { deciding, test } => {
                self.decide(*deciding, items.iter(), |this, item| passes(this, item, test)).map(truth)
            }
            Body::ExistsOne(test) => {
                let count: Result<usize, _> = items.iter().map(|item| passes(self, item, test).map(usize::from)).sum();
                Ok(truth(count? == 1))
            }
            Body::Collect { test, element } => {
                let mut list = Vec::new();
                for item in items.iter() {
                    if test.as_ref().map_or(Ok(true), |test| passes(self, item, test))? {
                        list.push(self.with(item, |this| this.evaluate(element))?);
                    }
                }
                Ok(Shape::List(list.into()).into())
            }
        }
    }

    /// The items of a list, or the keys of a map.
    fn items(&mut self, range: &'a Node) -> Result<Arc<[Value]>, String> {
        match self.evaluate(range)?.shape(self.fuel)? {
            Shape::List(items) => Ok(items.clone()),
            Shape::Map(members) => {
                self.fuel.spend(members.len())?;
                self.fuel.spend_on_bytes(members.keys().map(String::len).sum())?;
                Ok(members.keys().map(Value::text).collect())
            }
            other => Err(format!("expected a list or a map, but got {}", other.type_name())),
        }
    }
}

pub fn truth(truth: bool) -> Value {
    Shape::Bool(truth).into()
}
