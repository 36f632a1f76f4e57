//! Who is calling, and what they may do.
//!
//! An operation asks for a [`Viewer`], a [`Client`] or an [`Admin`], and only a key with that role
//! yields one. The table of keys is the truth; a replica trusts what it read there for under a second.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tokio::sync::OnceCell;

use super::{Api, Code, Problem, promptly};
use crate::store::Role;
use crate::value::Name;

const KEY_PREFIX: &str = "hk_";
const TRUSTED_FOR: Duration = Duration::from_millis(750);
const MOST_LOOKUPS: usize = 4096;

/// The holder of a valid key.
#[derive(Clone, Debug)]
pub struct Principal {
    /// The key's name, which history shows as the actor.
    pub name: Name,
    pub role: Role,
}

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
    pub fn allowed<const RANK: u8>(&self) -> Result<Allowed<RANK>, Problem> {
        if (self.role as u8) < RANK {
            let needed = if RANK == Role::Admin as u8 { "admin" } else { "client or admin" };
            return Err(Problem::new(Code::Forbidden, format!("this needs a key with the role {needed}")));
        }
        Ok(Allowed(self.clone()))
    }
}

impl<const RANK: u8> FromRequestParts<Api> for Allowed<RANK> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        api.authenticate(bearer(&parts.headers)?).await?.allowed()
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Result<&str, Problem> {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Problem::new(Code::Unauthorized, "send the header `Authorization: Bearer KEY`")),
    }
}

/// Secrets are compared by their hashes, so the time that a comparison takes tells nothing of them.
pub(super) type Hash = [u8; 32];

pub(super) fn hash(secret: &str) -> Hash {
    let mut hash = Hash::default();
    hash.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
    hash
}

pub fn new_key() -> String {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).expect("AWS-LC aborts rather than return without randomness");
    format!("{KEY_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

pub(super) struct Keyring {
    /// The operator's own admin key, which is never stored.
    admin: Option<(Hash, Principal)>,
    lookups: Mutex<HashMap<Hash, Arc<Lookup>>>,
}

/// One question to the database, shared by all requests with the same key.
struct Lookup {
    began: Instant,
    answer: OnceCell<Result<Option<Principal>, Problem>>,
}

impl Keyring {
    pub fn new(admin_key: Option<&str>) -> Self {
        let admin = admin_key.map(|key| (hash(key), Principal { name: "admin".into(), role: Role::Admin }));
        Self { admin, lookups: Mutex::default() }
    }

    fn lookup(&self, hash: Hash) -> Arc<Lookup> {
        let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lookup) = lookups.get(&hash).filter(|lookup| lookup.began.elapsed() < TRUSTED_FOR) {
            return lookup.clone();
        }
        if lookups.len() >= MOST_LOOKUPS {
            lookups.clear();
        }
        let lookup = Arc::new(Lookup { began: Instant::now(), answer: OnceCell::new() });
        lookups.insert(hash, lookup.clone());
        lookup
    }
}

impl Api {
    pub async fn authenticate(&self, key: &str) -> Result<Principal, Problem> {
        let hash = hash(key);
        let holder = match &self.keyring.admin {
            Some((admin, principal)) if *admin == hash => Some(principal.clone()),
            _ if key.starts_with(KEY_PREFIX) => {
                // Boxed, so that the future of every request does not carry a query's worth of state.
                let ask = || Box::pin(self.holder_of(&hash));
                self.keyring.lookup(hash).answer.get_or_init(ask).await.clone()?
            }
            _ => None,
        };
        holder.ok_or_else(|| Problem::new(Code::Unauthorized, "the key is unknown or has been deleted"))
    }

    async fn holder_of(&self, hash: &Hash) -> Result<Option<Principal>, Problem> {
        let key = promptly(self.store.key_with_hash(hash)).await?;
        Ok(key.map(|key| Principal { name: key.name.into(), role: key.role }))
    }
}
