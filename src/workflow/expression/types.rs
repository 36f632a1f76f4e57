//! The types of values, as sets: what a function takes, or what an expression may give.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u16);

pub const NULL: Types = Types(1);
pub const BOOL: Types = Types(1 << 1);
pub const INT: Types = Types(1 << 2);
pub const DOUBLE: Types = Types(1 << 3);
pub const STRING: Types = Types(1 << 4);
pub const BYTES: Types = Types(1 << 5);
pub const LIST: Types = Types(1 << 6);
pub const MAP: Types = Types(1 << 7);
pub const TIMESTAMP: Types = Types(1 << 8);
pub const DURATION: Types = Types(1 << 9);
pub const OPTIONAL: Types = Types(1 << 10);

/// In the order of their bits.
const NAMES: [&str; 11] =
    ["null", "bool", "int", "double", "string", "bytes", "list", "map", "timestamp", "duration", "optional"];

pub const ANY: Types = Types((1 << NAMES.len()) - 1);
pub const NUMBER: Types = INT.or(DOUBLE);
/// What JSON can hold.
pub const JSON: Types = NULL.or(BOOL).or(NUMBER).or(STRING).or(LIST).or(MAP);
pub const KEY: Types = STRING.or(NUMBER).or(BOOL);

impl Types {
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = (0..).zip(NAMES).filter(|(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name);
        match *self {
            ANY => f.write_str("any value"),
            JSON => f.write_str("a JSON value"),
            NUMBER => f.write_str("number"),
            _ => f.write_str(&names.collect::<Vec<_>>().join(" or ")),
        }
    }
}
