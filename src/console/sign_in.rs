//! Signing in and out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::layout::{self, HOME, MY_WORK, PageResult};
use super::session::{COOKIE, Console, LIFETIME};
use super::{parts, text};
use crate::api::{FormQuery, Problem, Result};
use crate::store::Role;
use crate::value::Span;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    key: String,
    /// The page that was asked for.
    next: String,
}

pub async fn show(query: Result<FormQuery<SignIn>>) -> PageResult {
    Ok(page(&query?.0.next, None))
}

pub async fn sign_in(State(console): State<Arc<Console>>, headers: HeaderMap, body: Body) -> PageResult {
    let Console { api, cipher, .. } = &*console;
    let SignIn { key, next } = api.bodies.form(body).await?;
    let home = match api.authenticate(key.trim()).await {
        Ok(principal) if principal.role == Role::Worker => MY_WORK,
        Ok(_) => HOME,
        Err(problem) => return Ok((problem.code().status(), page(&next, Some(&problem))).into_response()),
    };
    // Any other `next` would make this an open redirect.
    let is_ours = next.starts_with(HOME) && next.bytes().all(|byte| byte.is_ascii_graphic());
    let is_for_workers = next.strip_prefix(MY_WORK).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
    let next = if is_ours && is_for_workers == (home == MY_WORK) { &next } else { home };
    Ok(set_cookie(&headers, &cipher.encrypt(key.trim(), api.now())?, LIFETIME, next))
}

pub async fn sign_out(headers: HeaderMap) -> Response {
    set_cookie(&headers, "", Span::ZERO, "/console/sign-in")
}

fn set_cookie(request: &HeaderMap, value: &str, lifetime: Span, next: &str) -> Response {
    // The browser says which scheme it used, whatever proxies lie between.
    let is_https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let secure = if is_https { "; Secure" } else { "" };
    let seconds = lifetime.to_std().as_secs();
    let cookie = format!("{COOKIE}{value}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

fn page(next: &str, problem: Option<&Problem>) -> Response {
    let body = html! {
        main.door {
            form.card.fields method="post" action="/console/sign-in" {
                img src="/console/icon.svg" alt="" width="44" height="44";
                h1 { "Sign in to Hooke" }
                p.faint { "Use the key that you were given. It decides what you can do here." }
                @if let Some(problem) = problem {
                    p.notice.bad role="alert" { (text::sentence(problem.detail())) }
                }
                (parts::hidden("next", next))
                (parts::field("Key", html! {
                    input type="password" name="key" required autofocus autocomplete="current-password";
                }))
                button.primary { "Sign in" }
            }
        }
    };
    layout::document("Sign in", html! { body { (body) } })
}
