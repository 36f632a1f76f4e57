//! What a ticket is worth if it is on time.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What it is worth to have a ticket on time, in any unit. It matters only when some ticket has to be late.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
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
        (1e-18..=1e18).contains(&value).then_some(Self(value)).ok_or("a value must be above 0: from 1e-18 to 1e18")
    }
}
