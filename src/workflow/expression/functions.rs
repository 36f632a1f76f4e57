//! Operators and functions. Those that look into lists, maps and numbers are here; the rest go to the `cel` crate.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, IdedExpr, operators as op};
use cel::{Context, Env};

use super::evaluate::truth;
use super::fuel::Fuel;
use super::number::{Arithmetic, Number};
use super::value::{Shape, Value};
use crate::workflow::violation::{quote, suggestion};

/// CEL's standard functions, and those of its string extension whose work is linear.
const LIBRARY: &str = "int uint double string bytes bool timestamp duration contains startsWith endsWith \
    lowerAscii upperAscii trim substring getFullYear getMonth getDayOfYear getDayOfMonth getDate getDayOfWeek \
    getHours getMinutes getSeconds getMilliseconds";
const STEPS_PER_LIBRARY_CALL: usize = 16;

static ENV: LazyLock<Result<Arc<Env>, String>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).map_err(|error| error.to_string())?;
    Ok(Arc::new(env))
});

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Not,
    Negate,
    Equals,
    NotEquals,
    Compare(fn(Ordering) -> bool),
    Arithmetic(Arithmetic, &'static str),
    In,
    Index,
    Size,
    Type,
    Dyn,
    Library { name: &'static str, is_method: bool },
}

impl Function {
    /// `operands` counts a method's receiver.
    pub fn named(name: &str, is_method: bool, operands: usize) -> Result<Self, String> {
        Ok(match (name, operands) {
            (op::LOGICAL_NOT, 1) => Self::Not,
            (op::NEGATE, 1) => Self::Negate,
            (op::EQUALS, 2) => Self::Equals,
            (op::NOT_EQUALS, 2) => Self::NotEquals,
            (op::LESS, 2) => Self::Compare(Ordering::is_lt),
            (op::LESS_EQUALS, 2) => Self::Compare(Ordering::is_le),
            (op::GREATER, 2) => Self::Compare(Ordering::is_gt),
            (op::GREATER_EQUALS, 2) => Self::Compare(Ordering::is_ge),
            (op::ADD, 2) => Self::Arithmetic(Arithmetic::Add, op::ADD),
            (op::SUBSTRACT, 2) => Self::Arithmetic(Arithmetic::Subtract, op::SUBSTRACT),
            (op::MULTIPLY, 2) => Self::Arithmetic(Arithmetic::Multiply, op::MULTIPLY),
            (op::DIVIDE, 2) => Self::Arithmetic(Arithmetic::Divide, op::DIVIDE),
            (op::MODULO, 2) => Self::Arithmetic(Arithmetic::Remainder, op::MODULO),
            (op::IN, 2) => Self::In,
            (op::INDEX, 2) => Self::Index,
            ("size", 1) => Self::Size,
            ("type", 1) => Self::Type,
            ("dyn", 1) => Self::Dyn,
            _ => return Self::in_library(name, is_method, operands),
        })
    }

    fn in_library(name: &str, is_method: bool, operands: usize) -> Result<Self, String> {
        let env = ENV.as_ref()?;
        let mut overloads = env.function(name).into_iter().flat_map(|function| function.overloads());
        let fits = overloads.any(|it| it.is_member_function() == is_method && it.arg_types().len() == operands);
        let known =
            || LIBRARY.split(' ').chain("size type dyn matches has all exists exists_one map filter".split(' '));
        match known().find(|&known| known == name) {
            Some(name) if fits => Ok(Self::Library { name, is_method }),
            Some(_) => Err(format!("`{name}` is not called in this way; check its receiver and its arguments")),
            None => Err(format!("{} is not a function{}", quote(name), suggestion(name, known()))),
        }
    }

    pub fn apply(self, operands: &[Value], fuel: &Fuel) -> Result<Value, String> {
        let shapes = operands.iter().map(|operand| operand.shape(fuel)).collect::<Result<Vec<_>, _>>()?;
        match (self, shapes.as_slice()) {
            (Self::Not, _) => Ok(truth(!operands[0].truth(fuel)?)),
            (Self::Equals, _) => operands[0].equals(&operands[1], fuel).map(truth),
            (Self::NotEquals, _) => Ok(truth(!operands[0].equals(&operands[1], fuel)?)),
            (Self::Compare(holds), [a, b]) => {
                a.compare(b, fuel)?.map(|order| truth(holds(order))).ok_or_else(|| mismatch("a comparison", &shapes))
            }
            (Self::Negate, [Shape::Number(number)]) => calculate(Number::Int(0), Arithmetic::Subtract, *number),
            (Self::Negate, _) => call_library(op::NEGATE, false, &shapes, fuel),
            (Self::Arithmetic(operation, _), [Shape::Number(a), Shape::Number(b)]) => calculate(*a, operation, *b),
            (Self::Arithmetic(Arithmetic::Add, _), [Shape::List(a), Shape::List(b)]) => {
                fuel.spend(a.len() + b.len())?;
                Ok(Shape::List(a.iter().chain(b.iter()).cloned().collect()).into())
            }
            (Self::Arithmetic(_, name), _) => call_library(name, false, &shapes, fuel),
            (Self::In, [_, Shape::List(items)]) => contains(items, &operands[0], fuel).map(truth),
            (Self::In, [name, Shape::Map(members)]) => Ok(truth(members.contains_key(&key(name, fuel)?))),
            (Self::Index, [Shape::List(items), Shape::Number(index)]) => (index.as_index())
                .and_then(|index| items.get(index).cloned())
                .ok_or_else(|| format!("a list of {} has no item at index {index}", items.len())),
            (Self::Index, [owner @ Shape::Map(_), name]) => field(owner, &key(name, fuel)?),
            (Self::Size, [Shape::List(items)]) => Ok(Value::int(items.len() as u64)),
            (Self::Size, [Shape::Map(members)]) => Ok(Value::int(members.len() as u64)),
            (Self::Size, [Shape::Text(text)]) => {
                fuel.spend_on_bytes(text.len()).map(|()| Value::int(text.chars().count() as u64))
            }
            (Self::Size, _) => call_library("size", false, &shapes, fuel),
            (Self::Type, [Shape::Null]) => Ok(Value::text("null_type")),
            (Self::Type, [shape]) => Ok(Value::text(shape.type_name())),
            (Self::Dyn, _) => Ok(operands[0].clone()),
            // The library's integers end at 64 bits.
            (Self::Library { name: "string", .. }, [Shape::Number(Number::Int(int))]) => {
                Ok(Value::text(int.to_string()))
            }
            (Self::Library { name, is_method }, _) => call_library(name, is_method, &shapes, fuel),
            (Self::In, _) => Err(mismatch("`in`", &shapes)),
            _ => Err(mismatch("an index", &shapes)),
        }
    }
}

fn calculate(a: Number, operation: Arithmetic, b: Number) -> Result<Value, String> {
    Ok(Shape::Number(a.apply(operation, b)?).into())
}

fn contains(items: &[Value], wanted: &Value, fuel: &Fuel) -> Result<bool, String> {
    for item in items {
        fuel.spend(1)?;
        if item.equals(wanted, fuel)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn field(owner: &Shape, name: &str) -> Result<Value, String> {
    match owner {
        Shape::Map(members) => {
            members.get(name).cloned().ok_or_else(|| format!("no such key: {}; test for it with has()", quote(name)))
        }
        other => Err(format!("{} has no field {}", other.type_name(), quote(name))),
    }
}

/// Keys are strings, as in JSON. An integer or a bool stands for its spelling.
pub fn key(shape: &Shape, fuel: &Fuel) -> Result<String, String> {
    match shape {
        Shape::Text(text) => fuel.spend_on_bytes(text.len()).map(|()| text.to_string()),
        Shape::Number(Number::Int(int)) => Ok(int.to_string()),
        Shape::Bool(truth) => Ok(truth.to_string()),
        other => Err(format!("a key must be a string, but is {}", other.type_name())),
    }
}

fn mismatch(what: &str, shapes: &[&Shape]) -> String {
    let types: Vec<_> = shapes.iter().map(|shape| shape.type_name()).collect();
    format!("{what} does not work on {}", types.join(" and "))
}

/// How bytes, a timestamp or a duration is written in JSON.
pub fn as_text(other: &cel::Value) -> Result<Arc<String>, String> {
    match resolve("string", false, vec![other.clone()])? {
        Ok(cel::Value::String(text)) => Ok(text),
        _ => Err("the result holds bytes that are not text".into()),
    }
}

fn call_library(name: &str, is_method: bool, shapes: &[&Shape], fuel: &Fuel) -> Result<Value, String> {
    use cel::ExecutionError::{NoSuchOverload, UnsupportedBinaryOperator};
    fuel.spend(STEPS_PER_LIBRARY_CALL)?;
    fuel.spend_on_bytes(shapes.iter().map(|shape| shape.bytes()).sum())?;
    let mismatch = || mismatch(&format!("`{}`", name.trim_matches('_')), shapes);
    let operands = shapes.iter().map(|shape| scalar(shape)).collect::<Option<_>>().ok_or_else(mismatch)?;
    Ok(match resolve(name, is_method, operands)? {
        Ok(cel::Value::Bool(value)) => truth(value),
        Ok(cel::Value::Int(int)) => Value::int(int),
        Ok(cel::Value::UInt(int)) => Value::int(int),
        Ok(cel::Value::Float(double)) => Shape::Number(Number::Double(double)).into(),
        Ok(cel::Value::String(text)) => Shape::Text(text).into(),
        Ok(other) => Shape::Other(other).into(),
        Err(NoSuchOverload(_) | UnsupportedBinaryOperator(..)) => return Err(mismatch()),
        Err(error) => return Err(error.to_string()),
    })
}

fn scalar(shape: &Shape) -> Option<cel::Value> {
    Some(match shape {
        Shape::Null => cel::Value::Null,
        Shape::Bool(truth) => cel::Value::Bool(*truth),
        Shape::Number(Number::Int(int)) => (*int).try_into().map_or(cel::Value::Float(*int as f64), cel::Value::Int),
        Shape::Number(Number::Double(double)) => cel::Value::Float(*double),
        Shape::Text(text) => cel::Value::String(text.clone()),
        Shape::Other(other) => other.clone(),
        Shape::List(_) | Shape::Map(_) => return None,
    })
}

fn resolve(name: &str, is_method: bool, operands: Vec<cel::Value>) -> Result<cel::ResolveResult, String> {
    let mut context = Context::with_env(ENV.clone()?);
    let mut args = Vec::new();
    for (position, operand) in operands.into_iter().enumerate() {
        context.add_variable_from_value(format!("_{position}"), operand);
        args.push(IdedExpr { id: 0, expr: Expr::Ident(format!("_{position}")) });
    }
    let target = is_method.then(|| Box::new(args.remove(0)));
    Ok(context.resolve(&IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.into(), target, args }) }))
}
