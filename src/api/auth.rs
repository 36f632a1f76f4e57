//! Who is calling, and what they may do.
//!
//! An operation asks for a [`Viewer`], a [`Client`] or an [`Admin`], and only a key with that role yields one.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};

use super::{Api, Code, Principal, Problem, Result};
use crate::store::Role;
use crate::value::Name;

/// Proof that the caller has at least the role of this rank.
#[derive(Clone, Debug)]
pub struct Allowed<const RANK: u8>(Principal);

pub type Viewer = Allowed<{ Role::Viewer as u8 }>;
pub type Client = Allowed<{ Role::Client as u8 }>;
pub type Admin = Allowed<{ Role::Admin as u8 }>;

impl<const RANK: u8> Allowed<RANK> {
    pub fn name(&self) -> &Name {
        &self.0.name
    }

    pub(super) fn role(&self) -> Role {
        self.0.role
    }
}

impl Principal {
    pub fn allowed<const RANK: u8>(&self) -> Result<Allowed<RANK>> {
        if (self.role as u8) < RANK {
            let needed = if RANK == Role::Admin as u8 { "admin" } else { "client or admin" };
            return Err(Problem::new(Code::Forbidden, format!("this needs a key with the role {needed}")));
        }
        Ok(Allowed(self.clone()))
    }
}

impl<const RANK: u8> FromRequestParts<Api> for Allowed<RANK> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        api.authenticate(bearer(&parts.headers)?).await?.allowed()
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Result<&str> {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Problem::new(Code::Unauthorized, "send the header `Authorization: Bearer KEY`")),
    }
}

impl Api {
    pub async fn authenticate(&self, key: &str) -> Result<Principal> {
        let holder = self.keyring.find(&self.store, key).await?;
        holder.ok_or_else(|| Problem::new(Code::Unauthorized, "the key is unknown or has been deleted"))
    }
}
