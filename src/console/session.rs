//! Who has signed in.
//!
//! The cookie holds the key and an expiry, encrypted, so it is of no use against the API. Every
//! request decrypts it and checks the key anew: a session ends when its key is deleted.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use maud::{Markup, html};

use super::idempotency::Outcomes;
use super::layout::{self, HOME, PageError};
use super::workflow::BulkReport;
use crate::api::{Api, BulkOutcome, Code, Principal, Problem, Result, Viewer};
use crate::calendar::Zone;
use crate::value::{Span, Time};

pub const COOKIE: &str = "hooke_session=";
/// Set by `assets/live.js`.
const ZONE_COOKIE: &str = "hooke_zone=";
pub const LIFETIME: Span = Span::from_secs(12 * 3600);

/// What all requests to the console share.
pub struct Console {
    pub api: Api,
    pub cipher: CookieCipher,
    pub ticket_forms: Outcomes<()>,
    pub bulk_forms: Outcomes<BulkReport>,
    pub search_forms: Outcomes<BulkOutcome>,
}

/// A request from someone who has signed in.
#[derive(Clone)]
pub struct Session {
    pub console: Arc<Console>,
    pub api: Api,
    pub principal: Principal,
    pub viewer: Viewer,
    pub now: Time,
    /// The reader's, or UTC if their browser has not told it.
    pub zone: Zone,
    path: String,
}

impl FromRequestParts<Arc<Console>> for Session {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, PageError> {
        let (api, principal) = (console.api.clone(), signed_in(parts, console).await?);
        let viewer = principal.allowed().map_err(|_| PageError::NotForWorkers { is_home: parts.uri.path() == HOME })?;
        let (path, zone) = (parts.uri.path().into(), zone(&parts.headers));
        Ok(Self { console: console.clone(), viewer, principal, now: api.now(), api, path, zone })
    }
}

/// The holder of the session's key, whatever its role.
pub async fn signed_in(parts: &mut Parts, Console { api, cipher, .. }: &Console) -> Result<Principal, PageError> {
    let signed_out = PageError::SignedOut { next: parts.uri.path_and_query().map(ToString::to_string) };
    let Some(key) = cipher.key(&parts.headers, api.now()) else { return Err(signed_out) };
    match api.admit(&key, parts).await {
        Err(problem) if problem.code() == Code::Unauthorized => Err(signed_out),
        other => Ok(other?),
    }
}

pub fn zone(headers: &HeaderMap) -> Zone {
    cookie(headers, ZONE_COOKIE, |name| name.parse().ok()).unwrap_or_default()
}

impl Session {
    pub fn page(&self, title: &str, content: Markup) -> Response {
        layout::page(title, &self.path, &self.principal.scope, layout::account(&self.principal), content)
    }

    /// A page that keeps itself up to date.
    pub fn live_page(&self, title: &str, content: Markup) -> Response {
        let controls = html! { (layout::live_switch()) (layout::account(&self.principal)) };
        layout::page(title, &self.path, &self.principal.scope, controls, content)
    }
}

pub struct CookieCipher(RandomizedNonceKey);

impl CookieCipher {
    pub fn new(secret: &[u8]) -> Self {
        let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"console sessions");
        Self(RandomizedNonceKey::new(&AES_256_GCM, key.as_ref()).expect("SHA-256 gives the 32 bytes of an AES-256 key"))
    }

    pub fn encrypt(&self, key: &str, now: Time) -> Result<String> {
        let mut sealed = [&(now + LIFETIME).micros().to_be_bytes(), key.as_bytes()].concat();
        let nonce = self.0.seal_in_place_append_tag(Aad::empty(), &mut sealed).map_err(Problem::internal)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([nonce.as_ref().as_slice(), &sealed].concat()))
    }

    fn decrypt(&self, cookie: &str, now: Time) -> Option<String> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?;
        let (expiry, key) = plain.split_first_chunk()?;
        String::from_utf8(key.to_vec()).ok().filter(|_| now.micros() < i64::from_be_bytes(*expiry))
    }

    /// The key of the session that the request belongs to.
    fn key(&self, headers: &HeaderMap, now: Time) -> Option<String> {
        cookie(headers, COOKIE, |sealed| self.decrypt(sealed, now))
    }
}

/// The first cookie that starts with `prefix` and can be read.
fn cookie<T>(headers: &HeaderMap, prefix: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    // Other sites on the host may have set cookies that are not ASCII.
    let mut lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines.find_map(|line| line.split(';').find_map(|pair| read(pair.trim().strip_prefix(prefix)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_opens_only_under_its_secret_and_before_its_expiry() {
        let (cipher, now) = (CookieCipher::new(b"ours"), Time::from_micros(1));
        let cookie = cipher.encrypt("hk_key", now).unwrap();
        assert_eq!(CookieCipher::new(b"ours").decrypt(&cookie, now).as_deref(), Some("hk_key"));
        assert_eq!(CookieCipher::new(b"theirs").decrypt(&cookie, now), None);
        assert_eq!(cipher.decrypt(&cookie, now + LIFETIME), None);
        assert!((0..cookie.len()).all(|cut| cipher.decrypt(&cookie[..cut], now).is_none()));
    }
}
