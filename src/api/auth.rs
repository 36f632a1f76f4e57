//! Who is calling, and what they may do.
//!
//! An operation asks for a [`Viewer`], a [`Client`] or an [`Admin`], and only a key with that role yields one.
//! A worker's key yields none of them, but a [`Claimant`] for each of its pools.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};

use super::{Api, Code, Principal, Problem, Result};
use crate::store::Role;
use crate::ticket::WorkerName;
use crate::value::{Name, Scope};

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

    pub fn scope(&self) -> &Scope {
        &self.0.scope
    }

    pub(super) fn role(&self) -> Role {
        self.0.role
    }
}

impl Principal {
    pub fn allowed<const RANK: u8>(&self) -> Result<Allowed<RANK>> {
        if (self.role as u8) < RANK {
            let needed = ["viewer, client or admin", "client or admin", "admin"][usize::from(RANK) - 1];
            return Err(Problem::new(Code::Forbidden, format!("this needs a key with the role {needed}")));
        }
        Ok(Allowed(self.clone()))
    }

    /// A client may claim in any pool, since it can settle any task by hand as well.
    pub fn claimant(&self, pool: &str) -> Result<Claimant> {
        match self.role {
            Role::Worker if !self.pools.iter().any(|own| own == pool) => Err(Problem::new(
                Code::Forbidden,
                format!("this key works only in these pools: {}", self.pools.join(", ")),
            )),
            Role::Viewer => {
                Err(Problem::new(Code::Forbidden, "this needs a key with the role worker, client or admin"))
            }
            Role::Worker | Role::Client | Role::Admin => {
                Ok(Claimant { name: self.name.clone(), scope: self.scope.clone(), pool: pool.into() })
            }
        }
    }
}

/// Proof that the caller may claim in one pool.
#[derive(Clone, Debug)]
pub struct Claimant {
    name: Name,
    scope: Scope,
    pool: Name,
}

impl Claimant {
    /// The key's name. Keys with the same name and tenant are one person, or one fleet.
    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// One of the key's processes, or else the key itself.
    pub fn worker(&self, process: Option<&str>) -> WorkerName {
        WorkerName::new(&self.name, self.scope.tenant.as_deref(), process)
    }

    pub fn pool(&self) -> &Name {
        &self.pool
    }
}

impl FromRequestParts<Api> for Principal {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        api.admit(&Name::from(bearer(&parts.headers)?), parts).await
    }
}

impl<const RANK: u8> FromRequestParts<Api> for Allowed<RANK> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        Principal::from_request_parts(parts, api).await?.allowed()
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
