//! Paths and queries, refused as problems. Neither can hold NUL, which PostgreSQL does not store.

use std::borrow::Cow;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::{Code, Problem, Result};

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(path) if !parts.uri.path().contains("%00") => Ok(Self(path.0)),
            _ => Err(Problem::nothing_at(&parts.uri)),
        }
    }
}

/// A query as a browser's form sends it, with the fields that were left blank.
pub struct FormQuery<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for FormQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        read_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

pub(super) fn read_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    if query.contains("%00") {
        return Err(Problem::new(Code::Invalid, "the query holds a NUL character"));
    }
    Ok(serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(query.as_bytes()))?)
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::read(parts.uri.query().unwrap_or_default())
    }
}

impl<T: DeserializeOwned> Query<T> {
    pub fn read(query: &str) -> Result<Self> {
        // Taking `dry_run=` as absent would turn an unset shell variable into a real run.
        let is_blank = |(name, value): &(Cow<str>, Cow<str>)| value.is_empty() && name != "cursor";
        if let Some((name, _)) = url::form_urlencoded::parse(query.as_bytes()).find(is_blank) {
            return Err(Problem::invalid(&name, "it has no value"));
        }
        read_query(query).map(Self)
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DryRun {
    /// Make every check, and change nothing. A `PUT` then answers `{changed: [field]}`, with the fields that differ.
    #[param(default = false, required = false)]
    #[serde(default)]
    pub dry_run: bool,
}

pub fn check_name(field: &str, name: &str) -> Result<()> {
    crate::value::check_name(name).map_err(|why| Problem::invalid(field, why))
}
