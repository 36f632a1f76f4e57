//! Negation, equality, order and arithmetic.

use std::cmp::Ordering;

use cel::common::ast::operators as op;

use super::overload::{CallResult, FunctionCall, Overload, function};
use crate::workflow::expression::number::Arithmetic;
use crate::workflow::expression::types::*;

macro_rules! with_comparisons {
    ($($type:ident),*; $($others:expr,)*) => {&[
        $(
            function(op::LESS, &[$type, $type], BOOL, |call| compare(call, Ordering::is_lt)),
            function(op::LESS_EQUALS, &[$type, $type], BOOL, |call| compare(call, Ordering::is_le)),
            function(op::GREATER, &[$type, $type], BOOL, |call| compare(call, Ordering::is_gt)),
            function(op::GREATER_EQUALS, &[$type, $type], BOOL, |call| compare(call, Ordering::is_ge)),
        )*
        $($others,)*
    ]};
}

pub const OVERLOADS: &[Overload] = with_comparisons! {
    NUMBER, STRING, TIMESTAMP, DURATION, BOOL, BYTES;
    function(op::LOGICAL_NOT, &[BOOL], BOOL, |call| Ok((!call.values[0].truth(call.fuel)?).into())),
    function(op::EQUALS, &[ANY, ANY], BOOL, |call| Ok(equal(call)?.into())),
    function(op::NOT_EQUALS, &[ANY, ANY], BOOL, |call| Ok((!equal(call)?).into())),
    function(op::NEGATE, &[NUMBER], NUMBER, |call| Ok(call.number(0).negated()?.into())),
    function(op::ADD, &[NUMBER, NUMBER], NUMBER, |call| calculate(call, Arithmetic::Add)),
    function(op::SUBSTRACT, &[NUMBER, NUMBER], NUMBER, |call| calculate(call, Arithmetic::Subtract)),
    function(op::MULTIPLY, &[NUMBER, NUMBER], NUMBER, |call| calculate(call, Arithmetic::Multiply)),
    function(op::DIVIDE, &[NUMBER, NUMBER], NUMBER, |call| calculate(call, Arithmetic::Divide)),
    function(op::MODULO, &[NUMBER, NUMBER], NUMBER, |call| calculate(call, Arithmetic::Remainder)),
};

fn equal(call: &FunctionCall<'_>) -> Result<bool, String> {
    call.values[0].equals(&call.values[1], call.fuel)
}

/// No comparison with NaN holds.
fn compare(call: &FunctionCall<'_>, holds: fn(Ordering) -> bool) -> CallResult {
    Ok(call.shapes[0].compare(call.shapes[1]).is_some_and(holds).into())
}

fn calculate(call: &FunctionCall<'_>, operation: Arithmetic) -> CallResult {
    Ok(call.number(0).apply(operation, call.number(1))?.into())
}
