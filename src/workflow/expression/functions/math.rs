//! The functions under `math`.

use std::cmp::Ordering;

use super::overload::{CallResult, FunctionCall, Overload, function};
use crate::workflow::expression::number::Number;
use crate::workflow::expression::types::*;
use crate::workflow::expression::value::Shape;

pub const OVERLOADS: &[Overload] = &[
    function("math.round", &[NUMBER], NUMBER, |call| rounded(call, f64::round)),
    function("math.floor", &[NUMBER], NUMBER, |call| rounded(call, f64::floor)),
    function("math.ceil", &[NUMBER], NUMBER, |call| rounded(call, f64::ceil)),
    function("math.trunc", &[NUMBER], NUMBER, |call| rounded(call, f64::trunc)),
    function("math.abs", &[NUMBER], NUMBER, abs),
    function("math.sign", &[NUMBER], INT, sign),
    function("math.sqrt", &[NUMBER], DOUBLE, sqrt),
    function("math.least", &[LIST.or(NUMBER)], NUMBER, |call| extreme(call, Ordering::Less)),
    function("math.greatest", &[LIST.or(NUMBER)], NUMBER, |call| extreme(call, Ordering::Greater)),
];

/// An integer, since an engine that expects one may refuse `3.0`.
fn rounded(call: &FunctionCall<'_>, round: fn(f64) -> f64) -> CallResult {
    let number = match call.number(0) {
        Number::Double(double) => Number::Double(round(double)),
        int => int,
    };
    Ok(number.whole().map_or(number, Number::Int).into())
}

fn abs(call: &FunctionCall<'_>) -> CallResult {
    let number = call.number(0);
    Ok(if number.as_f64().is_sign_negative() { number.negated()? } else { number }.into())
}

fn sign(call: &FunctionCall<'_>) -> CallResult {
    let order = call.number(0).compare(Number::Int(0)).ok_or("NaN has no sign")?;
    Ok(Number::Int(order as i128).into())
}

fn sqrt(call: &FunctionCall<'_>) -> CallResult {
    match call.number(0) {
        number if number.as_f64() < 0.0 => Err(format!("{number} has no square root")),
        number => Ok(Number::Double(number.as_f64().sqrt()).into()),
    }
}

fn extreme(call: &FunctionCall<'_>, wanted: Ordering) -> CallResult {
    let items = if let Shape::List(items) = call.shapes[0] { items } else { call.values };
    call.fuel.spend(items.len())?;
    let mut best = items.first().ok_or("an empty list has no least or greatest number")?;
    for item in items {
        let shape = item.shape(call.fuel)?;
        let order = shape.compare(best.shape(call.fuel)?).filter(|_| shape.types().overlaps(NUMBER));
        if order.ok_or_else(|| format!("expected numbers that have an order, but got {}", shape.types()))? == wanted {
            best = item;
        }
    }
    Ok(best.clone())
}
