//! What several operations answer with.

use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::value::{Rfc3339, Time};

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// A resource after a write. It is sent with 201 if the write created it, and otherwise with 200.
pub struct Written<T> {
    pub value: T,
    pub created: bool,
}

impl<T: Serialize> IntoResponse for Written<T> {
    fn into_response(self) -> Response {
        let status = if self.created { StatusCode::CREATED } else { StatusCode::OK };
        (status, axum::Json(self.value)).into_response()
    }
}

pub fn time(micros: i64) -> Rfc3339 {
    Rfc3339(Time::from_micros(micros))
}
