//! Makes API keys, and finds out who holds one.
//!
//! The table of keys is the truth; a replica remembers what it read there, and asks more than once a second whether any
//! key has been deleted since. Anybody can send a key, so the table is asked only about one that can be in it: one that
//! was there when the replica started, or one that ends in this installation's signature, as every new key does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Result;
use crate::store::{Role, Store, StoreError, with_db_timeout};
use crate::value::{Name, Scope};

const KEY_PREFIX: &str = "hk_";
/// In base64. The signature admits a key only to the lookup, so 72 bits are plenty.
const SIGNATURE_CHARS: usize = 12;
pub(super) const TRUSTED_FOR: Duration = Duration::from_millis(750);
const MAX_REMEMBERED: usize = 100_000;

/// Secrets are compared by their hashes, so the time that a comparison takes tells nothing of them.
pub(super) type Hash = [u8; 32];

pub(super) fn hash(secret: &str) -> Hash {
    digest(&SHA256, secret.as_bytes()).as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

/// Without a signature, it serves only as the operator's own admin key.
pub fn random_key() -> String {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).expect("AWS-LC aborts rather than return without randomness");
    format!("{KEY_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// The holder of a valid key.
#[derive(Clone, Debug)]
pub struct Principal {
    /// The key's name, which history shows as the actor.
    pub name: Name,
    pub role: Role,
    /// Those in which a worker may claim.
    pub pools: Arc<[Name]>,
    pub scope: Scope,
}

pub struct Keyring {
    /// The operator's own admin key, which is never stored.
    admin: Option<Hash>,
    signer: hmac::Key,
    stored_at_start: HashSet<Hash>,
    memory: Mutex<Memory>,
}

/// Each cell is filled by one query, which all requests that need it share.
#[derive(Default)]
struct Memory {
    /// When the revision of the keys was last asked for, and the answer.
    check: Option<(Instant, Arc<OnceCell<Result<i64>>>)>,
    /// The one that `holders` are true of.
    revision: i64,
    holders: HashMap<Hash, Arc<OnceCell<Option<Principal>>>>,
}

impl Memory {
    fn check(&mut self) -> Arc<OnceCell<Result<i64>>> {
        self.check.take_if(|(began, _)| began.elapsed() >= TRUSTED_FOR);
        self.check.get_or_insert_with(|| (Instant::now(), Arc::default())).1.clone()
    }

    fn holder(&mut self, hash: Hash, revision: i64) -> Arc<OnceCell<Option<Principal>>> {
        if std::mem::replace(&mut self.revision, revision) != revision || self.holders.len() >= MAX_REMEMBERED {
            self.holders.clear();
        }
        self.holders.entry(hash).or_default().clone()
    }
}

impl Keyring {
    pub async fn open(store: &Store, installation_secret: &[u8], admin_key: Option<&str>) -> Result<Self, StoreError> {
        let signer = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, installation_secret), b"API keys");
        Ok(Self {
            admin: admin_key.map(hash),
            signer: hmac::Key::new(hmac::HMAC_SHA256, signer.as_ref()),
            stored_at_start: store.key_hashes().await?.into_iter().collect(),
            memory: Mutex::default(),
        })
    }

    pub(super) fn new_key(&self) -> String {
        let key = random_key();
        format!("{key}{}", self.signature(&key))
    }

    pub(super) async fn find(&self, store: &Store, key: &str) -> Result<Option<Principal>> {
        let hash = hash(key);
        if self.admin == Some(hash) {
            let (pools, scope) = Default::default();
            return Ok(Some(Principal { name: "admin".into(), role: Role::Admin, pools, scope }));
        }
        if !self.stored_at_start.contains(&hash) && !self.is_signed(key) {
            return Ok(None);
        }
        let ask = async || {
            let row = with_db_timeout(store.key_with_hash(&hash)).await?;
            Ok(row.map(|row| Principal {
                name: row.name.into(),
                role: row.role,
                pools: row.pools.iter().map(Name::from).collect(),
                scope: Scope {
                    tenant: row.tenant.map(Name::from),
                    workflows: row.workflows.map(|names| names.iter().map(Name::from).collect()),
                },
            }))
        };
        // Boxed, so that the future of every request does not carry a query's worth of state.
        let check = self.memory.lock().check();
        let revision = check.get_or_init(|| Box::pin(async { Ok(with_db_timeout(store.key_revision()).await?) })).await;
        let holder = self.memory.lock().holder(hash, revision.clone()?);
        holder.get_or_try_init(|| Box::pin(ask())).await.cloned()
    }

    fn signature(&self, text: &str) -> String {
        let mut signature = BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.signer, text.as_bytes()));
        signature.truncate(SIGNATURE_CHARS);
        signature
    }

    fn is_signed(&self, key: &str) -> bool {
        key.split_at_checked(key.len().saturating_sub(SIGNATURE_CHARS)).is_some_and(|(text, signature)| {
            verify_slices_are_equal(self.signature(text).as_bytes(), signature.as_bytes()).is_ok()
        })
    }
}
