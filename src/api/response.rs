//! What several operations answer with.

use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::value::{Json, Rfc3339, Time};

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

/// What a `PUT` answers with.
pub enum Put<T> {
    Written(Written<T>),
    /// After a dry run: the fields that differ from what is stored.
    Tried(Vec<String>),
}

impl<T> Put<T> {
    /// Compares two objects field by field. All that a new one sets counts as changed.
    pub fn tried<S: Serialize>(stored: Option<&S>, given: &S) -> Self {
        let canonical = |value: &Json| {
            let mut form = String::new();
            value.canonical(&mut |piece| form += piece);
            form
        };
        let stored = Json::of(&stored).members().unwrap_or_default();
        let differs = |(field, value): &(String, Json)| match stored.get(field) {
            Some(stored) => canonical(stored) != canonical(value),
            None => !value.is_null(),
        };
        Self::Tried(Json::of(given).members().into_iter().flatten().filter(differs).map(|(field, _)| field).collect())
    }
}

impl<T: Serialize> IntoResponse for Put<T> {
    fn into_response(self) -> Response {
        match self {
            Self::Written(written) => written.into_response(),
            Self::Tried(changed) => axum::Json(serde_json::json!({"changed": changed})).into_response(),
        }
    }
}

pub fn time(micros: i64) -> Rfc3339 {
    Rfc3339(Time::from_micros(micros))
}
