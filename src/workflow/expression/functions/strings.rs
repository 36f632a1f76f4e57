//! Strings and bytes. A position in a string counts code points.

use cel::common::ast::operators as op;

use super::overload::{CallResult, FunctionCall, Overload, function, method};
use crate::value::limits;
use crate::workflow::expression::types::*;
use crate::workflow::expression::value::{Shape, Value};

pub const OVERLOADS: &[Overload] = &[
    function(op::ADD, &[STRING, STRING], STRING, join_strings),
    function(op::ADD, &[BYTES, BYTES], BYTES, join_bytes),
    method("contains", &[STRING, STRING], BOOL, |call| Ok(call.string(0).contains(call.string(1)).into())),
    method("startsWith", &[STRING, STRING], BOOL, |call| Ok(call.string(0).starts_with(call.string(1)).into())),
    method("endsWith", &[STRING, STRING], BOOL, |call| Ok(call.string(0).ends_with(call.string(1)).into())),
    method("lowerAscii", &[STRING], STRING, |call| Ok(Value::text(call.string(0).to_ascii_lowercase()))),
    method("upperAscii", &[STRING], STRING, |call| Ok(Value::text(call.string(0).to_ascii_uppercase()))),
    method("trim", &[STRING], STRING, |call| Ok(Value::text(call.string(0).trim()))),
    method("reverse", &[STRING], STRING, |call| Ok(Value::text(String::from_iter(call.string(0).chars().rev())))),
    method("charAt", &[STRING, NUMBER], STRING, char_at),
    method("substring", &[STRING, NUMBER], STRING, substring),
    method("substring", &[STRING, NUMBER, NUMBER], STRING, substring),
    method("indexOf", &[STRING, STRING], INT, index_of),
    method("indexOf", &[STRING, STRING, NUMBER], INT, index_of),
    method("lastIndexOf", &[STRING, STRING], INT, last_index_of),
    method("lastIndexOf", &[STRING, STRING, NUMBER], INT, last_index_of),
    method("replace", &[STRING, STRING, STRING], STRING, replace),
    method("replace", &[STRING, STRING, STRING, NUMBER], STRING, replace),
    method("split", &[STRING, STRING], LIST, split),
    method("split", &[STRING, STRING, NUMBER], LIST, split),
    method("join", &[LIST], STRING, join),
    method("join", &[LIST, STRING], STRING, join),
];

/// For the functions whose result can be longer than any operand, before they make it.
fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > limits::COLLECTED_BYTES {
        return Err(format!("it makes a string longer than the limit of {} MiB", limits::COLLECTED_BYTES >> 20));
    }
    Ok(())
}

fn join_strings(call: &FunctionCall<'_>) -> CallResult {
    check_length(call.shapes[0].bytes() + call.shapes[1].bytes())?;
    Ok(Value::text([call.string(0), call.string(1)].concat()))
}

fn join_bytes(call: &FunctionCall<'_>) -> CallResult {
    check_length(call.shapes[0].bytes() + call.shapes[1].bytes())?;
    Ok(Shape::Bytes([call.bytes(0), call.bytes(1)].concat().into()).into())
}

/// The byte at which the code point at `index` starts.
fn offset(text: &str, index: usize) -> usize {
    text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset)
}

/// The position of a match, or -1 for none.
fn position(text: &str, offset: Option<usize>) -> Value {
    offset.map_or(Value::int(-1), |offset| Value::count(text[..offset].chars().count()))
}

fn char_at(call: &FunctionCall<'_>) -> CallResult {
    let text = call.string(0);
    Ok(Value::text(String::from_iter(text.chars().nth(call.index(1, text.chars().count(), 0)?))))
}

fn substring(call: &FunctionCall<'_>) -> CallResult {
    let text = call.string(0);
    let range = call.range(text.chars().count())?;
    Ok(Value::text(&text[offset(text, range.start)..offset(text, range.end)]))
}

fn index_of(call: &FunctionCall<'_>) -> CallResult {
    let text = call.string(0);
    let start = offset(text, call.index(2, text.chars().count(), 0)?);
    Ok(position(text, text[start..].find(call.string(1)).map(|found| start + found)))
}

fn last_index_of(call: &FunctionCall<'_>) -> CallResult {
    let (text, wanted) = (call.string(0), call.string(1));
    let size = text.chars().count();
    let end = offset(text, call.index(2, size, size)? + wanted.chars().count());
    Ok(position(text, text[..end].rfind(wanted)))
}

fn replace(call: &FunctionCall<'_>) -> CallResult {
    let (text, old, new) = (call.string(0), call.string(1), call.string(2));
    let count =
        text.matches(old).take(call.limit(3)?).try_fold(0, |count, _| call.fuel.spend(1).map(|()| count + 1))?;
    call.fuel.spend_on_bytes(new.len().saturating_mul(count))?;
    check_length(text.len() - old.len() * count + new.len() * count)?;
    Ok(Value::text(text.replacen(old, new, count)))
}

fn split(call: &FunctionCall<'_>) -> CallResult {
    let (text, separator, limit) = (call.string(0), call.string(1), call.limit(2)?);
    if !separator.is_empty() {
        return Value::list(text.splitn(limit, separator).map(Value::text), call.fuel);
    }
    // Into code points, without the empty pieces that Rust finds at either end.
    let pieces = text.splitn(limit.saturating_add(1), "").filter(|piece| !piece.is_empty());
    Value::list(pieces.take(limit).map(Value::text), call.fuel)
}

fn join(call: &FunctionCall<'_>) -> CallResult {
    let separator = if call.has(1) { call.string(1) } else { "" };
    let pieces = call.list(0).iter().map(|item| match item.shape(call.fuel)? {
        Shape::Text(text) => {
            call.fuel.spend(1)?;
            call.fuel.spend_on_bytes(text.len() + separator.len()).map(|()| text.as_str())
        }
        other => Err(format!("`join` takes strings, but got {}; convert each with string()", other.types())),
    });
    let pieces = pieces.collect::<Result<Vec<_>, _>>()?;
    let separators = separator.len() * pieces.len().saturating_sub(1);
    check_length(pieces.iter().map(|piece| piece.len()).sum::<usize>() + separators)?;
    Ok(Value::text(pieces.join(separator)))
}
