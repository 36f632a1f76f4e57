//! From one type to another.

use super::overload::{CallResult, FunctionCall, Overload, function, method};
use crate::workflow::expression::number::Number;
use crate::workflow::expression::types::*;
use crate::workflow::expression::value::{Shape, Value};
use crate::workflow::violation::quote;

pub const OVERLOADS: &[Overload] = &[
    function("int", &[NUMBER.or(STRING)], INT, |call| integer(call, i64::MAX as f64).map(Value::int)),
    function("int", &[TIMESTAMP], INT, |call| Ok(Value::int(call.timestamp(0).seconds()))),
    function("uint", &[NUMBER.or(STRING)], INT, uint),
    function("double", &[NUMBER], DOUBLE, |call| Ok(Number::Double(call.number(0).as_f64()).into())),
    function("double", &[STRING], DOUBLE, double),
    function("string", &[STRING], STRING, same),
    function("string", &[NUMBER.or(BOOL).or(BYTES).or(TIMESTAMP).or(DURATION)], STRING, string),
    function("bool", &[BOOL], BOOL, same),
    function("bool", &[STRING], BOOL, boolean),
    function("bytes", &[BYTES], BYTES, same),
    function("bytes", &[STRING], BYTES, |call| Ok(Shape::Bytes(call.string(0).as_bytes().into()).into())),
    function("timestamp", &[TIMESTAMP], TIMESTAMP, same),
    function("duration", &[DURATION], DURATION, same),
    function("dyn", &[ANY], ANY, same),
    method("dyn", &[ANY], ANY, same),
    function("type", &[ANY], STRING, type_name),
    method("type", &[ANY], STRING, type_name),
];

fn same(call: &FunctionCall<'_>) -> CallResult {
    Ok(call.values[0].clone())
}

/// A double must be within `end` of zero, as in CEL. Integers and their spellings have Hooke's wider range.
fn integer(call: &FunctionCall<'_>, end: f64) -> Result<i128, String> {
    if let Shape::Text(text) = call.shapes[0] {
        return text.parse().map_err(|_| format!("{} is not an integer of up to 38 digits", quote(text)));
    }
    match call.number(0) {
        Number::Int(int) => Ok(int),
        Number::Double(double) if double.abs() < end => Ok(double as i128),
        other => Err(format!("the double {other} is out of range for an integer")),
    }
}

fn uint(call: &FunctionCall<'_>) -> CallResult {
    let int = integer(call, u64::MAX as f64)?;
    if int < 0 || matches!(call.shapes[0], Shape::Number(number) if number.as_f64() < 0.0) {
        return Err("a negative number is out of range for `uint`".into());
    }
    Ok(Value::int(int))
}

fn double(call: &FunctionCall<'_>) -> CallResult {
    let text = call.string(0);
    // Rust reads digits that are out of range as infinity.
    let double = text.parse().ok().filter(|it: &f64| it.is_finite() || !text.contains(|it: char| it.is_ascii_digit()));
    double.map(|it| Number::Double(it).into()).ok_or_else(|| format!("{} is not a double", quote(text)))
}

fn string(call: &FunctionCall<'_>) -> CallResult {
    let text = call.shapes[0].to_text()?;
    call.fuel.spend_on_bytes(text.len()).map(|()| Value::text(text))
}

fn boolean(call: &FunctionCall<'_>) -> CallResult {
    match call.string(0) {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true.into()),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false.into()),
        other => Err(format!("{} is neither true nor false", quote(other))),
    }
}

fn type_name(call: &FunctionCall<'_>) -> CallResult {
    Ok(match call.shapes[0].types() {
        NULL => Value::text("null_type"),
        other => Value::text(other.to_string()),
    })
}
