//! The walk over an expression's tree.

use std::sync::Arc;

use indexmap::IndexMap;

use super::fuel::Fuel;
use super::patterns::{Pattern, Transitions};
use super::scope::{Documents, Scope};
use super::time::Timestamp;
use super::tree::{Element, Loop, LoopKind, Node, Variable};
use super::value::{Shape, Value};
use crate::workflow::violation::quote;

/// The cost of an error that `||`, `&&`, `all` or `exists` passes over. Formatting its message took time.
const STEPS_PER_ERROR: usize = 16;

pub struct Evaluation<'a> {
    scope: Option<&'a dyn Scope>,
    documents: &'a mut Documents,
    fuel: &'a Fuel,
    /// What the scope has answered, so that it is asked once however often a loop goes round.
    variables: Vec<(&'a Variable, Value)>,
    locals: Vec<Value>,
    transitions: Transitions,
}

impl<'a> Evaluation<'a> {
    /// A constant is evaluated without a scope. If it lies within `outer` loops, it reads none of their variables.
    pub fn new(scope: Option<&'a dyn Scope>, outer: usize, documents: &'a mut Documents, fuel: &'a Fuel) -> Self {
        let locals = vec![Value::NULL; outer];
        Self { scope, documents, fuel, variables: Vec::new(), locals, transitions: Transitions::default() }
    }

    pub fn evaluate(&mut self, node: &'a Node) -> Result<Value, String> {
        self.fuel.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(variable) => Ok(self.variable(variable)),
            Node::Field { owner, name, is_optional } => self.field(owner, name, *is_optional),
            Node::Has(owner, name) => {
                let owner = self.evaluate(owner)?;
                Ok(self.member(owner.shape(self.fuel)?, name)?.is_some().into())
            }
            Node::List(items) => {
                let items = items.iter().filter_map(|item| self.element(item).transpose());
                Ok(Shape::List(items.collect::<Result<_, _>>()?).into())
            }
            Node::Map(entries) => self.map(entries),
            Node::And(operands) => self.decide(false, operands.iter(), Self::test),
            Node::Or(operands) => self.decide(true, operands.iter(), Self::test),
            Node::Conditional(parts) => {
                let [test, yes, no] = &**parts;
                let branch = if self.test(test)? { yes } else { no };
                self.evaluate(branch)
            }
            Node::OptionalOrValue(operands) => match self.optional(&operands[0])? {
                None => self.evaluate(&operands[1]),
                Some(value) => Ok(value),
            },
            Node::OptionalOr(operands) => match self.optional(&operands[0])? {
                None => self.optional(&operands[1]).map(Value::from),
                present => Ok(present.into()),
            },
            Node::Loop(fold) => self.fold(fold),
            Node::Matches(text, pattern) => self.matches(text, pattern).map(Value::from),
            Node::Call(function, operands) => {
                let values: Result<Vec<_>, _> = operands.iter().map(|operand| self.evaluate(operand)).collect();
                function.apply(&values?, self.fuel)
            }
        }
    }

    fn test(&mut self, node: &'a Node) -> Result<bool, String> {
        self.evaluate(node)?.truth(self.fuel)
    }

    fn variable(&mut self, variable: &'a Variable) -> Value {
        if let Some((_, value)) = self.variables.iter().find(|(known, _)| *known == variable) {
            return value.clone();
        }
        let value = match (variable, self.scope) {
            (Variable::Local(position), _) => return self.locals[*position].clone(),
            (_, None) => None,
            (Variable::Data, Some(scope)) => Some(self.documents.value_of(scope.data())),
            (Variable::Task(fact, task), Some(scope)) => {
                scope.fact(*fact, task).map(|json| self.documents.value_of(json))
            }
            (Variable::Output, Some(scope)) => scope.output().map(Value::of),
            (Variable::Now, Some(scope)) => Some(Timestamp::of(scope.now()).into()),
            (Variable::Ticket, Some(scope)) => Some(Value::of(scope.ticket())),
            (Variable::Item, Some(scope)) => scope.item().map(|(_, item)| Value::of(item)),
            (Variable::Index, Some(scope)) => scope.item().map(|(index, _)| Value::int(index)),
        };
        let value = value.unwrap_or(Value::NULL);
        self.variables.push((variable, value.clone()));
        value
    }

    /// A field of an optional is optional too.
    fn field(&mut self, owner: &'a Node, name: &str, is_optional: bool) -> Result<Value, String> {
        match self.evaluate(owner)?.shape(self.fuel)? {
            owner if is_optional || matches!(owner, Shape::Optional(_)) => self.member(owner, name).map(Value::from),
            owner => self.fuel.spend_on_bytes(name.len()).and_then(|()| owner.field(name)),
        }
    }

    fn member(&self, owner: &Shape, name: &str) -> Result<Option<Value>, String> {
        self.fuel.spend_on_bytes(name.len())?;
        owner.present(self.fuel)?.map_or(Ok(None), |owner| owner.member(name))
    }

    fn optional(&mut self, node: &'a Node) -> Result<Option<Value>, String> {
        match self.evaluate(node)?.shape(self.fuel)? {
            Shape::Optional(value) => Ok(value.as_deref().cloned()),
            other => Err(format!("expected an optional, such as data.?note, but got {}", other.types())),
        }
    }

    fn element(&mut self, element: &'a Element) -> Result<Option<Value>, String> {
        if element.is_optional { self.optional(&element.value) } else { self.evaluate(&element.value).map(Some) }
    }

    fn matches(&mut self, text: &'a Node, pattern: &Pattern) -> Result<bool, String> {
        match self.evaluate(text)?.shape(self.fuel)? {
            Shape::Text(text) => pattern.is_match(text, &mut self.transitions, self.fuel),
            other => Err(format!("`matches` takes a string, but got {}", other.types())),
        }
    }

    fn map(&mut self, entries: &'a [(Node, Element)]) -> Result<Value, String> {
        let mut members = IndexMap::with_capacity(entries.len());
        for (name, element) in entries {
            let name = self.evaluate(name)?.shape(self.fuel)?.key()?.into_owned();
            self.fuel.spend_on_bytes(name.len())?;
            if members.contains_key(&name) {
                return Err(format!("the key {} is given twice", quote(&name)));
            }
            members.extend(self.element(element)?.map(|value| (name, value)));
        }
        Ok(Shape::Map(Arc::new(members)).into())
    }

    /// CEL's logic: an operand with the deciding value settles the result, even if another has failed.
    fn decide<T>(
        &mut self,
        deciding: bool,
        operands: impl Iterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Result<bool, String>,
    ) -> Result<Value, String> {
        let mut undecided = Ok(!deciding);
        for operand in operands {
            match test(self, operand) {
                Ok(truth) if truth == deciding => return Ok(deciding.into()),
                Ok(_) => {}
                Err(error) => undecided = self.fuel.spend(STEPS_PER_ERROR).map(|()| undecided.and(Err(error)))?,
            }
        }
        undecided.map(Value::from)
    }

    fn with<T>(&mut self, local: &Value, then: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(local.clone());
        let result = then(self);
        self.locals.pop();
        result
    }

    fn fold(&mut self, Loop { range, kind, body }: &'a Loop) -> Result<Value, String> {
        let items = match kind {
            LoopKind::OptMap | LoopKind::OptFlatMap => self.optional(range)?.into_iter().collect(),
            _ => self.items(range)?,
        };
        let passes = |this: &mut Self, item: &Value, test| this.with(item, |this| this.test(test));
        let result = |this: &mut Self, item: &Value| this.with(item, |this| this.evaluate(body));
        match kind {
            LoopKind::All => self.decide(false, items.iter(), |this, item| passes(this, item, body)),
            LoopKind::Exists => self.decide(true, items.iter(), |this, item| passes(this, item, body)),
            LoopKind::ExistsOne => {
                let count: Result<usize, _> = items.iter().map(|item| passes(self, item, body).map(usize::from)).sum();
                Ok((count? == 1).into())
            }
            LoopKind::Map { filter } => {
                let mut list = Vec::new();
                for item in items.iter() {
                    if filter.as_ref().map_or(Ok(true), |test| passes(self, item, test))? {
                        list.push(result(self, item)?);
                    }
                }
                Ok(Shape::List(list.into()).into())
            }
            LoopKind::SortBy => {
                let keys: Result<Vec<_>, _> = items.iter().map(|item| result(self, item)).collect();
                Value::sorted(&items, &keys?, self.fuel)
            }
            LoopKind::OptMap => items.first().map(|item| result(self, item)).transpose().map(Value::from),
            LoopKind::OptFlatMap => match items.first() {
                Some(item) => self.with(item, |this| this.optional(body)).map(Value::from),
                None => Ok(None.into()),
            },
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
            other => Err(format!("expected a list or a map, but got {}", other.types())),
        }
    }
}
