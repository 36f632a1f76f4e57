//! Lists and maps.

use cel::common::ast::operators as op;

use super::overload::{CallResult, FunctionCall, Overload, function, method};
use crate::workflow::expression::types::*;
use crate::workflow::expression::value::{Shape, Value};

pub const OVERLOADS: &[Overload] = &[
    function(op::INDEX, &[LIST, NUMBER], ANY, |call| call.shapes[0].at(call.shapes[1])),
    function(op::INDEX, &[MAP, KEY], ANY, |call| call.shapes[0].at(call.shapes[1])),
    function(op::IN, &[ANY, LIST], BOOL, |call| Ok(contains(call.list(1), &call.values[0], call)?.into())),
    function(op::IN, &[KEY, MAP], BOOL, |call| Ok(call.shapes[1].get(call.shapes[0])?.is_some().into())),
    function(op::ADD, &[LIST, LIST], LIST, |call| copy(call.list(0).iter().chain(call.list(1)), call)),
    function("size", &[SIZED], INT, size),
    method("size", &[SIZED], INT, size),
    function("lists.range", &[NUMBER], LIST, range),
    method("slice", &[LIST, NUMBER, NUMBER], LIST, slice),
    method("reverse", &[LIST], LIST, |call| copy(call.list(0).iter().rev(), call)),
    method("flatten", &[LIST], LIST, flatten),
    method("distinct", &[LIST], LIST, distinct),
    method("sort", &[LIST], LIST, |call| Value::sorted(call.list(0), call.list(0), call.fuel)),
    method("first", &[LIST], OPTIONAL, |call| Ok(call.list(0).first().cloned().into())),
    method("last", &[LIST], OPTIONAL, |call| Ok(call.list(0).last().cloned().into())),
];

const SIZED: Types = LIST.or(MAP).or(STRING).or(BYTES);

fn size(call: &FunctionCall<'_>) -> CallResult {
    Ok(Value::count(match call.shapes[0] {
        Shape::List(items) => items.len(),
        Shape::Map(members) => members.len(),
        Shape::Text(text) => text.chars().count(),
        other => other.bytes(),
    }))
}

fn contains(items: &[Value], wanted: &Value, call: &FunctionCall<'_>) -> Result<bool, String> {
    for item in items {
        call.fuel.spend(1)?;
        if item.equals(wanted, call.fuel)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn copy<'a>(items: impl IntoIterator<Item = &'a Value>, call: &FunctionCall<'_>) -> CallResult {
    Value::list(items.into_iter().cloned(), call.fuel)
}

fn range(call: &FunctionCall<'_>) -> CallResult {
    let end = call.number(0);
    let end = end.as_index().ok_or_else(|| format!("a range cannot have {end} items"))?;
    Value::list((0..end).map(Value::count), call.fuel)
}

fn slice(call: &FunctionCall<'_>) -> CallResult {
    let items = call.list(0);
    copy(&items[call.range(items.len())?], call)
}

fn flatten(call: &FunctionCall<'_>) -> CallResult {
    let parts = call.list(0).iter().map(|item| {
        call.fuel.spend(1)?;
        Ok(if let Shape::List(inner) = item.shape(call.fuel)? { &inner[..] } else { std::slice::from_ref(item) })
    });
    copy(parts.collect::<Result<Vec<_>, String>>()?.into_iter().flatten(), call)
}

fn distinct(call: &FunctionCall<'_>) -> CallResult {
    let mut kept = Vec::new();
    for item in call.list(0) {
        if !contains(&kept, item, call)? {
            kept.push(item.clone());
        }
    }
    Value::list(kept, call.fuel)
}
