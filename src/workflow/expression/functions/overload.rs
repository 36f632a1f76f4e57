//! One way to call a function, and what its body is given.

use crate::workflow::expression::fuel::Fuel;
use crate::workflow::expression::number::Number;
use crate::workflow::expression::time::{Duration, Timestamp};
use crate::workflow::expression::types::Types;
use crate::workflow::expression::value::{Shape, Value};

pub type CallResult = Result<Value, String>;
type Implementation = fn(&FunctionCall<'_>) -> CallResult;

#[derive(Debug)]
pub struct Overload {
    pub name: &'static str,
    pub is_method: bool,
    /// A method's receiver comes first.
    pub parameters: &'static [Types],
    pub result: Types,
    /// The strings and bytes among its operands are paid for. It pays for any other work before it does it.
    pub body: Implementation,
}

pub const fn function(
    name: &'static str,
    parameters: &'static [Types],
    result: Types,
    body: Implementation,
) -> Overload {
    Overload { name, is_method: false, parameters, result, body }
}

pub const fn method(name: &'static str, parameters: &'static [Types], result: Types, body: Implementation) -> Overload {
    Overload { name, is_method: true, parameters, result, body }
}

/// Operands that fit an overload's parameters.
pub struct FunctionCall<'a> {
    pub values: &'a [Value],
    pub shapes: &'a [&'a Shape],
    pub fuel: &'a Fuel,
}

macro_rules! operands {
    ($($name:ident -> $type:ty: $pattern:pat => $value:expr;)*) => {$(
        pub fn $name(&self, position: usize) -> $type {
            match self.shapes[position] {
                $pattern => $value,
                other => unreachable!("the overload was chosen by its parameters, yet got {}", other.types()),
            }
        }
    )*};
}

impl<'a> FunctionCall<'a> {
    operands! {
        number -> Number: Shape::Number(number) => *number;
        string -> &'a str: Shape::Text(text) => text;
        bytes -> &'a [u8]: Shape::Bytes(bytes) => bytes;
        list -> &'a [Value]: Shape::List(items) => items;
        timestamp -> Timestamp: Shape::Timestamp(timestamp) => *timestamp;
        duration -> Duration: Shape::Duration(duration) => *duration;
        optional -> Option<&'a Value>: Shape::Optional(value) => value.as_deref();
    }

    pub fn has(&self, position: usize) -> bool {
        position < self.shapes.len()
    }

    /// An operand as an index from 0 to `size`, or `absent` if it is left out.
    pub fn index(&self, position: usize, size: usize, absent: usize) -> Result<usize, String> {
        if !self.has(position) {
            return Ok(absent);
        }
        let number = self.number(position);
        let index = number.as_index().filter(|&index| index <= size);
        index.ok_or_else(|| format!("the position {number} is not a whole number from 0 to {size}"))
    }

    /// The indices from the second operand up to the third.
    pub fn range(&self, size: usize) -> Result<std::ops::Range<usize>, String> {
        match (self.index(1, size, 0)?, self.index(2, size, size)?) {
            (start, end) if start > end => Err(format!("the start, {start}, is after the end, {end}")),
            (start, end) => Ok(start..end),
        }
    }

    /// How often to do something. A count that is negative or left out sets no limit.
    pub fn limit(&self, position: usize) -> Result<usize, String> {
        let count = if self.has(position) { self.number(position).whole()? } else { -1 };
        Ok(count.try_into().unwrap_or(usize::MAX))
    }
}
