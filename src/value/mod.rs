//! The plain values that all other modules share.

mod excerpt;
mod id;
mod json;
pub mod limits;
mod name;
mod scope;
mod time;
mod worth;

pub use excerpt::excerpt;
pub use id::{AttemptId, ReplicaId, TicketId, TicketIds, VersionId};
pub use json::{Json, JsonError};
pub use name::{Name, check_name};
pub use scope::{Scope, Workflows};
pub use time::{Rfc3339, Span, Time, When};
pub use worth::TicketValue;
