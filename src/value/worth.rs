//! What a ticket is worth if it is on time.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

const EXPECTED: &str = "expected a number above 0, from 1e-18 to 1e18";

/// What it is worth to have a ticket on time, in any unit. It matters only when some ticket has to be late.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, ToSchema)]
#[schema(example = 20)]
pub struct TicketValue(f64);

impl TicketValue {
    pub fn get(self) -> f64 {
        self.0
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for TicketValue {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TryFrom<f64> for TicketValue {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        // Queues keep it in single precision, whose range this stays well inside.
        (1e-18..=1e18).contains(&value).then_some(Self(value)).ok_or(EXPECTED)
    }
}

impl<'de> Deserialize<'de> for TicketValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own message would ask for an "f64".
        f64::deserialize(deserializer).map_err(|_| EXPECTED).and_then(Self::try_from).map_err(D::Error::custom)
    }
}
