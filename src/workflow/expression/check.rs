//! Finds, before any ticket runs, the parts of an expression that can never work.
//!
//! Parts without variables are evaluated. Of the others only the possible types are known, and the part of `data`
//! that they stand for. Where that leaves any doubt, the part is accepted.

use cel::common::ast::operators as op;

use super::evaluate::Evaluation;
use super::fuel::Fuel;
use super::functions::Function;
use super::scope::{Documents, Fact};
use super::time::zone;
use super::tree::{Element, Loop, LoopKind, Node, Variable};
use super::types::*;
use super::value::{Shape, Value};
use crate::workflow::schema_fields::{DataStep, SchemaFields};
use crate::workflow::violation::{listing, quote};

const TICKET_FIELDS: [&str; 10] =
    ["id", "key", "workflow", "version", "tenant", "labels", "created_at", "opened_at", "deadline", "sla"];
/// The steps that evaluating one definition's constants may take. Any further constants are not evaluated here.
const MAX_STEPS: usize = 5_000_000;

/// What an expression's result is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Condition,
    Items,
    /// Of a pool or a person.
    Name,
    Time {
        has_item: bool,
    },
    Input {
        has_item: bool,
    },
    UndoInput {
        has_item: bool,
    },
}

/// Checks the expressions of one definition.
pub struct ExpressionChecker {
    schema: Option<SchemaFields>,
    steps: usize,
    /// Whether the current expression may read `item` and `index`.
    has_item: bool,
    /// Whether it may read `output`.
    has_output: bool,
    /// The variables of the loops around the current part.
    locals: Vec<Known>,
}

/// What is known of a part's value.
#[derive(Clone)]
struct Known {
    types: Types,
    constant: Option<Value>,
    /// Its path within `data`, if it is a part of that.
    path: Option<Vec<DataStep>>,
}

impl From<Types> for Known {
    fn from(types: Types) -> Self {
        Self { types, constant: None, path: None }
    }
}

impl Known {
    fn expect(self, wanted: Types) -> Result<Self, String> {
        match self.types {
            types if types.overlaps(wanted) => Ok(self),
            OPTIONAL => Err("this gives an optional; end it with .orValue(…)".into()),
            types => Err(format!("expected {wanted}, but this gives {types}")),
        }
    }

    /// What is known of one of its fields or items. Anything within `data` is JSON.
    fn within(&self, step: DataStep) -> Self {
        let path = self.path.as_ref().map(|path| [path, &[step][..]].concat());
        Self { types: if path.is_some() && self.types != OPTIONAL { JSON } else { ANY }, constant: None, path }
    }
}

impl ExpressionChecker {
    pub fn new(schema: Option<SchemaFields>) -> Self {
        Self { schema, steps: 0, has_item: false, has_output: false, locals: Vec::new() }
    }

    pub(super) fn check(&mut self, root: &Node, purpose: Purpose) -> Result<(), String> {
        self.has_item = match purpose {
            Purpose::Time { has_item } | Purpose::Input { has_item } | Purpose::UndoInput { has_item } => has_item,
            Purpose::Condition | Purpose::Items | Purpose::Name => false,
        };
        self.has_output = matches!(purpose, Purpose::UndoInput { .. });
        self.locals.clear();
        let Known { constant, .. } = self.node(root)?.expect(match purpose {
            Purpose::Condition => BOOL,
            Purpose::Items => LIST,
            Purpose::Name => STRING.or(NULL),
            Purpose::Time { .. } => STRING.or(TIMESTAMP),
            Purpose::Input { .. } | Purpose::UndoInput { .. } => JSON.or(BYTES).or(TIMESTAMP).or(DURATION),
        })?;
        let written = constant.and_then(|value| match purpose {
            Purpose::Items => self.metered(|fuel| value.to_items(fuel).map(drop)),
            Purpose::Time { .. } => self.metered(|fuel| value.to_time(fuel).map(drop)),
            _ => self.metered(|fuel| value.to_json(fuel).map(drop)),
        });
        written.unwrap_or(Ok(()))
    }

    fn metered<T>(&mut self, work: impl FnOnce(&Fuel) -> T) -> Option<T> {
        let fuel = Fuel::new(0, None);
        let result = (self.steps < MAX_STEPS).then(|| work(&fuel));
        self.steps = self.steps.saturating_add(fuel.spent());
        result
    }

    fn node(&mut self, node: &Node) -> Result<Known, String> {
        if let Some(value) = self.constant(node).transpose()? {
            return Ok(Known { types: value.shape(&Fuel::new(0, None))?.types(), constant: Some(value), path: None });
        }
        Ok(match node {
            Node::Constant(_) => ANY.into(),
            Node::Variable(variable) => self.variable(variable)?,
            Node::Field { owner, name, is_optional } => self.field(owner, name, *is_optional)?,
            Node::Has(owner, name) => self.field(owner, name, true).map(|_| BOOL.into())?,
            Node::List(items) => items.iter().try_for_each(|item| self.element(item)).map(|()| LIST.into())?,
            Node::Map(entries) => {
                entries.iter().try_for_each(|(key, _)| self.typed(key, KEY).map(drop))?;
                entries.iter().try_for_each(|(_, value)| self.element(value)).map(|()| MAP.into())?
            }
            Node::And(operands) | Node::Or(operands) => {
                self.typed(&operands[0], BOOL).and(self.typed(&operands[1], BOOL)).map(|_| BOOL.into())?
            }
            Node::Conditional(parts) => {
                self.typed(&parts[0], BOOL)?;
                self.node(&parts[1])?.types.or(self.node(&parts[2])?.types).into()
            }
            Node::OptionalOr(operands) => {
                self.typed(&operands[0], OPTIONAL)?;
                self.typed(&operands[1], OPTIONAL)?.types.into()
            }
            Node::OptionalOrValue(operands) => {
                let path = self.typed(&operands[0], OPTIONAL)?.path;
                self.node(&operands[1])?;
                // An empty list adds no items to those that the data may have.
                let is_empty = matches!(&operands[1], Node::List(it) if it.is_empty());
                Known { path: path.filter(|_| is_empty), ..ANY.into() }
            }
            Node::Loop(fold) => self.fold(fold)?,
            Node::Matches(text, _) => self.typed(text, STRING).map(|_| BOOL.into())?,
            Node::Call(function, operands) => self.call(function, operands)?,
        })
    }

    fn typed(&mut self, node: &Node, wanted: Types) -> Result<Known, String> {
        self.node(node)?.expect(wanted)
    }

    fn constant(&mut self, node: &Node) -> Option<Result<Value, String>> {
        let outer = self.locals.len();
        node.is_constant(outer).then(|| {
            let mut documents = Documents::default();
            self.metered(|fuel| Evaluation::new(None, outer, &mut documents, fuel).evaluate(node))
        })?
    }

    fn variable(&self, variable: &Variable) -> Result<Known, String> {
        Ok(match variable {
            Variable::Item | Variable::Index if !self.has_item => {
                return Err("`item` and `index` are known only in the `input`, `limit`, `sleep` and `undo` of a `for_each` task".into());
            }
            Variable::Output if !self.has_output => {
                return Err("`output` is known only in the `input` of an `undo`; elsewhere write outputs.TASK".into());
            }
            Variable::Data => Known { path: Some(Vec::new()), ..JSON.into() },
            Variable::Item | Variable::Output | Variable::Task(Fact::Output | Fact::Previous, _) => JSON.into(),
            Variable::Ticket => MAP.into(),
            Variable::Now => TIMESTAMP.into(),
            Variable::Index | Variable::Task(Fact::Pass, _) => INT.into(),
            Variable::Task(Fact::Budget, _) => INT.or(NULL).into(),
            Variable::Task(Fact::Error, _) => MAP.or(NULL).into(),
            Variable::Task(Fact::Worker, _) => STRING.or(NULL).into(),
            Variable::Local(position) => self.locals[*position].clone(),
        })
    }

    fn field(&mut self, owner: &Node, name: &str, is_optional: bool) -> Result<Known, String> {
        if matches!(owner, Node::Variable(Variable::Ticket)) && !TICKET_FIELDS.contains(&name) {
            return Err(format!("`ticket` has no field {}, only {}", quote(name), listing(&TICKET_FIELDS)));
        }
        let owner = self.node(owner)?;
        if !owner.types.overlaps(MAP.or(OPTIONAL).or(if is_optional { NULL } else { MAP })) {
            return Err(format!("{} has no field {}", owner.types, quote(name)));
        }
        let field = owner.within(DataStep::Field(name.into()));
        if let Some((schema, path)) = self.schema.as_ref().zip(field.path.as_ref()) {
            schema.check(path)?;
        }
        Ok(if is_optional || owner.types == OPTIONAL { Known { types: OPTIONAL, ..field } } else { field })
    }

    fn element(&mut self, element: &Element) -> Result<(), String> {
        self.typed(&element.value, if element.is_optional { OPTIONAL } else { ANY }).map(drop)
    }

    fn fold(&mut self, Loop { range, kind, body }: &Loop) -> Result<Known, String> {
        let is_optional = matches!(kind, LoopKind::OptMap | LoopKind::OptFlatMap);
        let range = self.typed(range, if is_optional { OPTIONAL } else { LIST.or(MAP) })?;
        self.locals.push(if is_optional {
            Known { types: ANY, constant: None, ..range.clone() }
        } else {
            range.within(DataStep::Item)
        });
        let own = Variable::Local(self.locals.len() - 1);
        let same_items = Known { path: range.path, ..LIST.into() };
        let result = match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => self.typed(body, BOOL).map(|_| BOOL.into())?,
            LoopKind::Map { filter } => {
                filter.iter().try_for_each(|test| self.typed(test, BOOL).map(drop))?;
                self.node(body)?;
                if matches!(body, Node::Variable(variable) if *variable == own) { same_items } else { LIST.into() }
            }
            LoopKind::SortBy => self.node(body).map(|_| same_items)?,
            LoopKind::OptMap => self.node(body).map(|_| OPTIONAL.into())?,
            LoopKind::OptFlatMap => self.typed(body, OPTIONAL).map(|_| OPTIONAL.into())?,
        };
        self.locals.pop();
        Ok(result)
    }

    fn call(&mut self, function: &Function, operands: &[Node]) -> Result<Known, String> {
        let operands = operands.iter().map(|operand| self.node(operand)).collect::<Result<Vec<_>, _>>()?;
        let types = function.result(&operands.iter().map(|operand| operand.types).collect::<Vec<_>>())?;
        for constant in operands.iter().skip(1).filter_map(|operand| operand.constant.as_ref()) {
            let argument = constant.shape(&Fuel::new(0, None))?;
            if !(function.name == op::INDEX && self.may_have_key(&operands[0], argument)) {
                check_argument(function.name, argument)?;
            }
        }
        Ok(match (function.name, operands.as_slice()) {
            (op::INDEX, [owner, _]) if owner.types != OPTIONAL => owner.within(DataStep::Item),
            (op::INDEX | op::OPT_INDEX, [owner, _]) => Known { types: OPTIONAL, ..owner.within(DataStep::Item) },
            _ => types.into(),
        })
    }

    /// Whether the owner may be a map with this key, which then need not be a position.
    fn may_have_key(&self, owner: &Known, key: &Shape) -> bool {
        let Ok(key) = key.key() else { return false };
        let path = owner.within(DataStep::Field(key.as_ref().into())).path;
        let is_ruled_out = self.schema.as_ref().zip(path).is_some_and(|(it, path)| it.check(&path).is_err());
        owner.types.overlaps(MAP.or(OPTIONAL)) && !is_ruled_out
    }
}

/// Refuses an argument with which a function fails whatever its first operand is.
fn check_argument(function: &str, argument: &Shape) -> Result<(), String> {
    match (function, argument) {
        (op::DIVIDE | op::MODULO, Shape::Number(divisor)) if divisor.as_f64() == 0.0 => Err("division by zero".into()),
        ("substring" | "slice" | "charAt" | "indexOf" | "lastIndexOf" | op::INDEX, Shape::Number(position))
            if position.as_index().is_none() =>
        {
            Err(format!("{position} is no position; they count from 0, and the last is size() - 1"))
        }
        (_, Shape::Text(name)) if function.starts_with("get") => zone(name).map(drop),
        _ => Ok(()),
    }
}
