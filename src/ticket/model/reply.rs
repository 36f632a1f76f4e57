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

impl Reply {
    /// What it says is wrong with the engine. An answer's body is left out, since it may be about one ticket's data.
    pub fn engine_error(&self) -> Option<String> {
        match self {
            Self::Busy { .. } => Some("busy (HTTP 429 or 503)".into()),
            Self::TimedOut => Some("no answer in time".into()),
            Self::Failed { status: Some(status), .. } => Some(format!("HTTP {status}")),
            Self::Unreachable { message } | Self::Failed { status: None, message } => Some(message.clone()),
            Self::Succeeded(_) | Self::Accepted | Self::Rejected { .. } | Self::Unusable { .. } => None,
        }
    }
}
