//! Signing in and out.
//!
//! The cookie holds the key and an expiry, encrypted, so it is of no use against the API. Every
//! request opens it and checks the key anew: a session ends when its key is deleted.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use maud::html;
use serde::Deserialize;

use super::visit::{Answer, Given};
use super::{Console, HOME, layout, parts, words};
use crate::api::{FormQuery, Problem};
use crate::value::{Span, Time};

const COOKIE: &str = "hooke_session=";
const LIFETIME: Span = Span::from_secs(12 * 3600);

pub struct Seal(RandomizedNonceKey);

impl Seal {
    pub fn new(secret: &[u8]) -> Self {
        let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"console sessions");
        Self(RandomizedNonceKey::new(&AES_256_GCM, key.as_ref()).expect("SHA-256 gives the 32 bytes of an AES-256 key"))
    }

    fn close(&self, key: &str, now: Time) -> Result<String, Problem> {
        let mut sealed = [&(now + LIFETIME).micros().to_be_bytes(), key.as_bytes()].concat();
        let nonce = self.0.seal_in_place_append_tag(Aad::empty(), &mut sealed).map_err(Problem::internal)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([nonce.as_ref().as_slice(), &sealed].concat()))
    }

    fn open(&self, cookie: &str, now: Time) -> Option<String> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?;
        let (expiry, key) = plain.split_first_chunk()?;
        String::from_utf8(key.to_vec()).ok().filter(|_| now.micros() < i64::from_be_bytes(*expiry))
    }

    /// The key of the session that the request belongs to.
    pub fn key(&self, headers: &HeaderMap, now: Time) -> Option<String> {
        // Other sites on the host may have set cookies that are not ASCII.
        let mut lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        lines.find_map(|line| line.split(';').find_map(|pair| self.open(pair.trim().strip_prefix(COOKIE)?, now)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    key: String,
    /// The page that was asked for.
    next: String,
}

pub async fn ask(query: Given<FormQuery<SignIn>>) -> Answer {
    Ok(page(&query?.0.next, None).into_response())
}

pub async fn sign_in(State(Console { api, seal, .. }): State<Console>, headers: HeaderMap, body: Body) -> Answer {
    let SignIn { key, next } = api.form(body).await?;
    if let Err(problem) = api.authenticate(key.trim()).await {
        return Ok((problem.code().status(), page(&next, Some(&problem))).into_response());
    }
    let is_ours = next.starts_with(HOME) && next.bytes().all(|byte| byte.is_ascii_graphic());
    Ok(set_cookie(&headers, &seal.close(key.trim(), api.now())?, LIFETIME, if is_ours { &next } else { HOME }))
}

pub async fn sign_out(headers: HeaderMap) -> Response {
    set_cookie(&headers, "", Span::ZERO, "/console/sign-in")
}

fn set_cookie(request: &HeaderMap, value: &str, lifetime: Span, next: &str) -> Response {
    // The browser says which scheme it used, whatever proxies lie between.
    let is_https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let (seconds, secure) = (lifetime.to_std().as_secs(), if is_https { "; Secure" } else { "" });
    let cookie = format!("{COOKIE}{value}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

fn page(next: &str, problem: Option<&Problem>) -> impl IntoResponse + use<> {
    let body = html! {
        main.door {
            form.card.fields method="post" action="/console/sign-in" {
                img src="/console/icon.svg" alt="" width="44" height="44";
                h1 { "Sign in to Hooke" }
                p.faint { "Use an API key. Its role decides what you can do here." }
                @if let Some(problem) = problem {
                    p.notice.bad role="alert" { (words::sentence(problem.detail())) }
                }
                (parts::hidden("next", next))
                (parts::field("Key", html! {
                    input type="password" name="key" required autofocus autocomplete="current-password";
                }))
                button.primary { "Sign in" }
            }
        }
    };
    layout::document("Sign in", body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_opens_only_under_its_secret_and_before_its_expiry() {
        let (seal, now) = (Seal::new(b"ours"), Time::from_micros(1));
        let cookie = seal.close("hk_key", now).unwrap();
        assert_eq!(Seal::new(b"ours").open(&cookie, now).as_deref(), Some("hk_key"));
        assert_eq!(Seal::new(b"theirs").open(&cookie, now), None);
        assert_eq!(seal.open(&cookie, now + LIFETIME), None);
        assert!((0..cookie.len()).all(|cut| seal.open(&cookie[..cut], now).is_none()));
    }
}
