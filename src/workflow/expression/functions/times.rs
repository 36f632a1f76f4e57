//! Timestamps and durations.

use cel::common::ast::operators as op;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::overload::{CallResult, FunctionCall, Overload, function, method};
use crate::workflow::expression::time::{Duration, Timestamp, zone};
use crate::workflow::expression::types::*;
use crate::workflow::expression::value::Value;

const STEPS_PER_ZONE: usize = 16;

macro_rules! with_parts {
    ($($name:literal: $part:expr,)*; $($others:expr,)*) => {&[
        $(
            method($name, &[TIMESTAMP], INT, |call| part(call, $part)),
            method($name, &[TIMESTAMP, STRING], INT, |call| part(call, $part)),
        )*
        $($others,)*
    ]};
}

pub const OVERLOADS: &[Overload] = with_parts! {
    "getFullYear": |time| time.year(),
    "getMonth": |time| time.month() - 1,
    "getDate": |time| time.day(),
    "getDayOfMonth": |time| time.day() - 1,
    "getDayOfYear": |time| time.day_of_year() - 1,
    "getDayOfWeek": |time| time.weekday().to_sunday_zero_offset(),
    "getHours": |time| time.hour(),
    "getMinutes": |time| time.minute(),
    "getSeconds": |time| time.second(),
    "getMilliseconds": |time| time.millisecond(),
    ;
    method("getHours", &[DURATION], INT, |call| Ok(Value::int(call.duration(0).millis() / 3_600_000))),
    method("getMinutes", &[DURATION], INT, |call| Ok(Value::int(call.duration(0).millis() / 60_000))),
    method("getSeconds", &[DURATION], INT, |call| Ok(Value::int(call.duration(0).millis() / 1_000))),
    // CEL defines this one as a part, and the other three as totals.
    method("getMilliseconds", &[DURATION], INT, |call| Ok(Value::int(call.duration(0).millis() % 1_000))),
    function("timestamp", &[STRING], TIMESTAMP, |call| Ok(Timestamp::parse(call.string(0))?.into())),
    function("timestamp", &[NUMBER], TIMESTAMP, |call| Ok(Timestamp::from_seconds(call.number(0).whole()?)?.into())),
    function("duration", &[STRING], DURATION, duration),
    function(op::ADD, &[TIMESTAMP, DURATION], TIMESTAMP, |call| Ok(call.timestamp(0).plus(call.duration(1))?.into())),
    function(op::ADD, &[DURATION, TIMESTAMP], TIMESTAMP, |call| Ok(call.timestamp(1).plus(call.duration(0))?.into())),
    function(op::ADD, &[DURATION, DURATION], DURATION, |call| Ok(call.duration(0).plus(call.duration(1))?.into())),
    function(op::NEGATE, &[DURATION], DURATION, |call| Ok(call.duration(0).negated().into())),
    function(op::SUBSTRACT, &[TIMESTAMP, TIMESTAMP], DURATION, |call| {
        Ok(call.timestamp(0).since(call.timestamp(1)).into())
    }),
    function(op::SUBSTRACT, &[TIMESTAMP, DURATION], TIMESTAMP, |call| {
        Ok(call.timestamp(0).plus(call.duration(1).negated())?.into())
    }),
    function(op::SUBSTRACT, &[DURATION, DURATION], DURATION, |call| {
        Ok(call.duration(0).plus(call.duration(1).negated())?.into())
    }),
};

fn duration(call: &FunctionCall<'_>) -> CallResult {
    // Every two bytes can be a number and its unit.
    let text = call.string(0);
    call.fuel.spend(text.len() / 2)?;
    Ok(Duration::parse(text)?.into())
}

fn part<T: Into<i128>>(call: &FunctionCall<'_>, part: fn(DateTime) -> T) -> CallResult {
    let zone = if call.has(1) { call.fuel.spend(STEPS_PER_ZONE).and(zone(call.string(1)))? } else { TimeZone::UTC };
    Ok(Value::int(part(call.timestamp(0).local(&zone)?)))
}
