//! Refusals, as RFC 9457 problems. Every error of the modules below becomes one here.

use std::fmt::{self, Display};

use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::runtime::RuntimeError;
use crate::store::StoreError;
use crate::ticket::{Refusal, Status};
use crate::value::{JsonError, excerpt};
use crate::workflow::Violation;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";
/// A detail may quote what was sent, so it needs a bound.
const DETAIL_BYTES: usize = 2048;

/// The kind of a problem. Programs can rely on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProblemCode)]
pub enum Code {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TooSlow,
    VersionConflict,
    KeyConflict,
    WrongState,
    MigrationRefused,
    NotAwaited,
    NotClaimable,
    AttemptReplaced,
    Quarantined,
    InUse,
    PastLimit,
    Invalid,
    InvalidData,
    InvalidDefinition,
    Overloaded,
    Internal,
    Unavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Malformed => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::VersionConflict
            | Self::KeyConflict
            | Self::WrongState
            | Self::MigrationRefused
            | Self::NotAwaited
            | Self::NotClaimable
            | Self::AttemptReplaced
            | Self::InUse
            | Self::Quarantined => StatusCode::CONFLICT,
            Self::PastLimit => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid | Self::InvalidData | Self::InvalidDefinition => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug)]
pub struct Problem(Box<Details>);

/// Why a request was refused (RFC 9457).
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct Details {
    /// The name of the HTTP status.
    #[schema(example = "Unprocessable Entity")]
    title: &'static str,
    #[schema(example = 422)]
    status: u16,
    code: Code,
    /// What is wrong, for people.
    #[schema(example = "deadline: \"soon\" is not a duration such as 150ms, 4h, 1h 30m, 2d or PT4H")]
    detail: String,
    /// The field or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "deadline")]
    field: Option<String>,
    /// With `wrong_state`: the status that the ticket has.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<Status>,
    /// With `invalid_definition` and `migration_refused`: every rule that is broken.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    violations: Vec<Violation>,
}

impl Problem {
    pub fn new(code: Code, detail: impl AsRef<str>) -> Self {
        let status = code.status().as_u16();
        let title = code.status().canonical_reason().expect("every status in use has a name");
        let detail = excerpt(detail.as_ref(), DETAIL_BYTES).into();
        Self(Box::new(Details { title, status, code, detail, field: None, state: None, violations: Vec::new() }))
    }

    pub fn invalid(field: &str, why: impl Display) -> Self {
        let field = excerpt(field, DETAIL_BYTES / 4);
        Self::new(Code::Invalid, format!("{field}: {why}")).at(field)
    }

    fn at(mut self, field: &str) -> Self {
        self.0.field = Some(field.into());
        self
    }

    /// For a problem with an object that is the field `parent` of the request.
    pub(super) fn within(self, parent: &str) -> Self {
        let field = self.0.field.as_ref().map_or(parent.into(), |field| format!("{parent}.{field}"));
        self.at(&field)
    }

    pub fn not_found(kind: &str, name: &str) -> Self {
        Self::new(Code::NotFound, format!("there is no {kind} {name:?}"))
    }

    pub(super) fn nothing_at(uri: &Uri) -> Self {
        Self::new(Code::NotFound, format!("there is nothing at {}", uri.path()))
    }

    pub(super) fn invalid_definition(violations: Vec<Violation>) -> Self {
        Self::with_violations(Code::InvalidDefinition, violations)
    }

    /// The cause goes to the log, and not to the caller.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(Code::Internal, "the request failed inside Hooke; its log has the cause")
    }

    fn with_violations(code: Code, violations: Vec<Violation>) -> Self {
        let mut problem = match violations.as_slice() {
            [first, more @ ..] if !more.is_empty() => {
                Self::new(code, format!("{} (and {} more in `violations`)", first.message, more.len()))
            }
            one => Self::new(code, one.first().map_or("", |only| &only.message)),
        };
        problem.0.violations = violations;
        problem
    }

    pub(super) fn unavailable() -> Self {
        Self::new(Code::Unavailable, "the database cannot be reached, or this replica is stopping; try again shortly")
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    pub fn violations(&self) -> &[Violation] {
        &self.0.violations
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let code = self.code();
        let mut response = (code.status(), [(header::CONTENT_TYPE, MEDIA_TYPE)], axum::Json(self.0)).into_response();
        let advice = match code {
            Code::Unauthorized => Some((header::WWW_AUTHENTICATE, "Bearer")),
            Code::Overloaded | Code::Unavailable => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response.extensions_mut().insert(code);
        response
    }
}

impl<E: Display> From<serde_path_to_error::Error<E>> for Problem {
    fn from(error: serde_path_to_error::Error<E>) -> Self {
        match error.path().iter().len() {
            0 => Self::new(Code::Invalid, error.inner().to_string()),
            _ => Self::invalid(&error.path().to_string(), error.inner()),
        }
    }
}

impl From<JsonError> for Problem {
    fn from(error: JsonError) -> Self {
        let code = match error {
            JsonError::Malformed(_) => Code::Malformed,
            JsonError::TooLarge(_) | JsonError::TooDeep => Code::PastLimit,
        };
        Self::new(code, format!("the body {error}"))
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Database(cause) => {
                tracing::warn!(%cause, "the database failed a request");
                Self::unavailable()
            }
            StoreError::Timeout => Self::unavailable(),
            other => Self::internal(other),
        }
    }
}

impl From<RuntimeError> for Problem {
    fn from(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Refused(refusal) => refusal.into(),
            RuntimeError::Store(error) => error.into(),
            RuntimeError::Unavailable => Self::unavailable(),
            RuntimeError::Busy => Self::new(Code::Unavailable, format!("{error}; try again shortly")),
            RuntimeError::DamagedOutput(_) | RuntimeError::Failed(_) => Self::internal(error),
            RuntimeError::Overloaded => Self::new(Code::Overloaded, format!("{error}; try again shortly")),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let detail = refusal.to_string();
        let with = |code| Self::new(code, &detail);
        match refusal {
            Refusal::UnknownTicket(_)
            | Refusal::UnknownWorkflow(_)
            | Refusal::UnknownVersion(..)
            | Refusal::UnknownTask(_)
            | Refusal::UnknownPool(_)
            | Refusal::UnknownSignal(_) => with(Code::NotFound),
            Refusal::Invalid { field, .. } => with(Code::Invalid).at(field),
            Refusal::PastLimit { field, .. } => with(Code::PastLimit).at(field),
            Refusal::DataSchema(_) => with(Code::InvalidData).at("data"),
            Refusal::OutputSchema { .. } => with(Code::InvalidData).at("output"),
            Refusal::WrongTaskStatus { .. } => with(Code::WrongState),
            Refusal::KeyTaken { .. } => with(Code::KeyConflict).at("key"),
            Refusal::NotAwaited { .. } | Refusal::NotAwaitedBy { .. } => with(Code::NotAwaited),
            Refusal::NotClaimable(_) => with(Code::NotClaimable),
            Refusal::InUse(_) => with(Code::InUse),
            Refusal::PoolFull(_) => with(Code::Overloaded),
            Refusal::Quarantined(_) => with(Code::Quarantined),
            Refusal::Unstorable(_) => with(Code::Invalid),
            Refusal::DamagedVersion(_) => with(Code::Internal),
            Refusal::AttemptReplaced => with(Code::AttemptReplaced),
            Refusal::UnsafeMigration(violations) => Self::with_violations(Code::MigrationRefused, violations),
            Refusal::WrongStatus { status, .. } => {
                Self(Box::new(Details { state: Some(status), ..*with(Code::WrongState).0 }))
            }
            Refusal::InBatch { index, refusal } => {
                let Details { code, field, .. } = *Self::from(*refusal).0;
                Self(Box::new(Details { field, ..*with(code).0 })).within(&format!("tickets[{index}]"))
            }
        }
    }
}
