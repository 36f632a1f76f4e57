//! Values that may be absent.

use cel::common::ast::operators as op;

use super::overload::{CallResult, FunctionCall, Overload, function, method};
use crate::workflow::expression::types::*;
use crate::workflow::expression::value::{Shape, Value};

pub const OVERLOADS: &[Overload] = &[
    function(op::OPT_INDEX, &[LIST, NUMBER], OPTIONAL, index),
    function(op::OPT_INDEX, &[MAP.or(NULL).or(OPTIONAL), KEY], OPTIONAL, index),
    function(op::INDEX, &[OPTIONAL, KEY], OPTIONAL, index),
    function("optional.none", &[], OPTIONAL, |_| Ok(None.into())),
    function("optional.of", &[ANY], OPTIONAL, |call| Ok(Some(call.values[0].clone()).into())),
    function("optional.ofNonZeroValue", &[ANY], OPTIONAL, unless_zero),
    method("hasValue", &[OPTIONAL], BOOL, |call| Ok(call.optional(0).is_some().into())),
    method("value", &[OPTIONAL], ANY, |call| Ok(call.optional(0).ok_or("the optional is empty; use orValue")?.clone())),
];

fn index(call: &FunctionCall<'_>) -> CallResult {
    Ok(call.shapes[0].present(call.fuel)?.map_or(Ok(None), |owner| owner.get(call.shapes[1]))?.into())
}

fn unless_zero(call: &FunctionCall<'_>) -> CallResult {
    let is_zero = match call.shapes[0] {
        Shape::Null => true,
        Shape::Bool(truth) => !truth,
        Shape::Number(number) => number.as_f64() == 0.0,
        Shape::Text(_) | Shape::Bytes(_) => call.shapes[0].bytes() == 0,
        Shape::List(items) => items.is_empty(),
        Shape::Map(members) => members.is_empty(),
        Shape::Duration(duration) => *duration == duration.negated(),
        Shape::Timestamp(_) | Shape::Optional(_) => false,
    };
    Ok(Value::from((!is_zero).then(|| call.values[0].clone())))
}
