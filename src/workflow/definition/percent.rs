//! A share, written as `10%`.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::ToSchema;

use crate::workflow::violation::quote;

/// Kept in parts of this, so that no rounding error makes 29% of 100 less than 29.
const WHOLE: i128 = 100_000_000;

/// A share such as `10%` or `0.5%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr, ToSchema)]
#[schema(value_type = String, example = "10%")]
pub struct Percent(u32);

impl Percent {
    pub const ALL: Self = Self(WHOLE as u32);

    /// Rounded down.
    pub fn of(self, whole: i64) -> i64 {
        (i128::from(whole) * i128::from(self.0) / WHOLE).try_into().unwrap_or(i64::MAX)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / (WHOLE / 100) as f64)
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim_end().parse::<f64>().ok());
        match number.filter(|number| (0.0..=1_000.0).contains(number)) {
            Some(number) => Ok(Self((number * (WHOLE / 100) as f64).round() as u32)),
            None => Err(format!("{} is not a share such as 10% or 0.5%", quote(text))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_exact_and_rounds_down() {
        let of = |share: &str, whole| share.parse::<Percent>().unwrap().of(whole);
        assert_eq!([of("29%", 100), of("25 %", 7), of("0.1%", 1_000), of("0%", 9)], [29, 1, 1, 0]);
        assert_eq!("33.30%".parse::<Percent>().unwrap().to_string(), "33.3%");
        assert!(["10", "-1%", "NaN%", "%"].iter().all(|text| text.parse::<Percent>().is_err()));
    }
}
