//! A request from someone who has signed in, and what they see if it fails.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;

use super::layout::Frame;
use super::{Console, HOME, parts, words};
use crate::api::{Api, Code, Principal, Problem, Viewer};
use crate::value::Time;

pub type Answer = Result<Response, Trouble>;
/// An extractor of the API, whose refusal the handler turns into a page.
pub type Given<T> = Result<T, Problem>;

#[derive(Clone)]
pub struct Visit {
    pub api: Api,
    pub principal: Principal,
    pub viewer: Viewer,
    pub now: Time,
}

impl FromRequestParts<Console> for Visit {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, Console { api, seal, .. }: &Console) -> Result<Self, Trouble> {
        let signed_out = || Trouble::SignedOut { next: parts.uri.path_and_query().map(ToString::to_string) };
        let key = seal.key(&parts.headers, api.now()).ok_or_else(signed_out)?;
        let principal = match api.authenticate(&key).await {
            Err(problem) if problem.code() == Code::Unauthorized => return Err(signed_out()),
            other => other?,
        };
        Ok(Self { api: api.clone(), viewer: principal.allowed()?, principal, now: api.now() })
    }
}

pub enum Trouble {
    SignedOut { next: Option<String> },
    Refused(Problem),
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        match self {
            Self::SignedOut { next } => {
                let next = [("next", next.as_deref().unwrap_or(HOME))];
                Redirect::to(&parts::link("/console/sign-in", next)).into_response()
            }
            Self::Refused(problem) => {
                let status = problem.code().status();
                let title = status.canonical_reason().unwrap_or_default();
                let body = html! {
                    div.lost {
                        h1 { (title) }
                        p.faint { (words::sentence(problem.detail())) }
                        a.button href=(HOME) { "Back to the overview" }
                    }
                };
                (status, Frame { title, section: None, live: false }.around(None, body)).into_response()
            }
        }
    }
}
