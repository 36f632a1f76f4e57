//! What came of one call to an engine.

use crate::value::{Json, Span};

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Succeeded(Json),
    /// The engine works on, and will call back.
    Accepted,
    /// Not taken: 429 or 503.
    Busy {
        retry_after: Option<Span>,
    },
    /// Not taken: the call never left.
    Unreachable {
        /// A short cause, such as "connection refused".
        message: String,
    },
    TimedOut,
    /// 408, other 5xx, or a broken connection, which has no status.
    Failed {
        status: Option<u16>,
        message: String,
    },
    /// Fails for good.
    Rejected {
        status: Option<u16>,
        message: String,
    },
    /// A 2xx whose body is not JSON or too large: fails for good, but the work was done.
    Unusable {
        message: String,
    },
}
