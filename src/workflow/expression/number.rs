//! JSON has one kind of number, so integers and doubles mix freely here, unlike in plain CEL.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i128),
    Double(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    pub fn parse(json: &str) -> Option<Self> {
        json.parse().map(Self::Int).or_else(|_| json.parse().map(Self::Double)).ok()
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Double(double) => double,
        }
    }

    /// `2.0` is as whole as `2`.
    pub fn whole(self) -> Result<i128, String> {
        match self {
            Self::Int(int) => Ok(int),
            Self::Double(double) if double.fract() == 0.0 && double.abs() < i64::MAX as f64 => Ok(double as i128),
            Self::Double(_) => Err(format!("expected a whole number, but got {self}")),
        }
    }

    pub fn as_index(self) -> Option<usize> {
        self.whole().ok()?.try_into().ok()
    }

    /// By their exact values. None if one is NaN.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(&b)),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(&b),
            // A double that an integer rounds to is whole, so the tie can be settled between integers.
            (Self::Int(a), Self::Double(b)) => Some((a as f64).partial_cmp(&b)?.then(a.cmp(&(b as i128)))),
            (Self::Double(_), Self::Int(_)) => other.compare(self).map(Ordering::reverse),
        }
    }

    pub fn negated(self) -> Result<Self, String> {
        match self {
            Self::Int(_) => Self::Int(0).apply(Arithmetic::Subtract, self),
            Self::Double(double) => Ok(Self::Double(-double)),
        }
    }

    /// Integers stay exact. One that does not divide evenly gives a double, so 7 / 2 and 7.0 / 2 agree.
    pub fn apply(self, operation: Arithmetic, other: Self) -> Result<Self, String> {
        if matches!(operation, Arithmetic::Divide | Arithmetic::Remainder) && other.as_f64() == 0.0 {
            return Err("division by zero".into());
        }
        let (x, y) = (self.as_f64(), other.as_f64());
        let finite = |double: f64| double.is_finite().then_some(Self::Double(double));
        let result = match (self, operation, other) {
            (Self::Int(a), Arithmetic::Add, Self::Int(b)) => a.checked_add(b).map(Self::Int),
            (Self::Int(a), Arithmetic::Subtract, Self::Int(b)) => a.checked_sub(b).map(Self::Int),
            (Self::Int(a), Arithmetic::Multiply, Self::Int(b)) => a.checked_mul(b).map(Self::Int),
            (Self::Int(a), Arithmetic::Divide, Self::Int(b)) if a.checked_rem(b) == Some(0) => Some(Self::Int(a / b)),
            (Self::Int(a), Arithmetic::Remainder, Self::Int(b)) => a.checked_rem(b).map(Self::Int),
            (_, Arithmetic::Add, _) => finite(x + y),
            (_, Arithmetic::Subtract, _) => finite(x - y),
            (_, Arithmetic::Multiply, _) => finite(x * y),
            (_, Arithmetic::Divide, _) => finite(x / y),
            (_, Arithmetic::Remainder, _) => finite(x % y),
        };
        result.ok_or_else(|| "the result is too large a number".into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => int.fmt(f),
            Self::Double(double) => write!(f, "{double:?}"),
        }
    }
}
