//! Refuses a body or a query on an operation that declares none.
//!
//! A handler checks only what it reads, so without this `cancel` with `{"dry_run": true}` would cancel.
//! Going by the OpenAPI document covers every route, and none has to remember to ask.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use utoipa::openapi::OpenApi;
use utoipa::openapi::path::ParameterIn;

use super::body::Limit;
use super::document::{has_parameter_in, operations};
use super::extract::read_query;
use super::{Api, Code, Problem, Result, attempts};

/// What each operation takes, by its method and then its route.
pub struct Declarations(FxHashMap<Method, FxHashMap<String, Takes>>);

#[derive(Clone, Copy)]
struct Takes {
    body: bool,
    query: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

impl Declarations {
    pub fn of(mut document: OpenApi) -> Self {
        let mut routes = FxHashMap::<_, FxHashMap<_, _>>::default();
        for (path, method, operation) in operations(&mut document) {
            // Monitors add a query to a probe to get past caches, and a refusal would have the replica restarted.
            let is_probe = operation.security.is_none();
            let query = is_probe || has_parameter_in(operation, &ParameterIn::Query);
            let takes = Takes { body: operation.request_body.is_some(), query };
            routes.entry(method).or_default().insert(path.to_owned(), takes);
        }
        Self(routes)
    }

    fn takes(&self, request: &Request) -> Option<Takes> {
        let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
        self.0.get(method)?.get(request.extensions().get::<MatchedPath>()?.as_str()).copied()
    }
}

pub async fn refuse(
    State((api, declarations)): State<(Api, Arc<Declarations>)>,
    mut request: Request,
) -> Result<Request> {
    let Some(takes) = declarations.takes(&request) else { return Ok(request) };
    let Err(problem) = check(&api, takes, &mut request).await else { return Ok(request) };
    Box::pin(attempts::refuse(&api, &mut request.into_parts().0, problem)).await
}

async fn check(api: &Api, takes: Takes, request: &mut Request) -> Result<()> {
    if !takes.query
        && let Some(query) = request.uri().query()
    {
        let Nothing {} = read_query(query)?;
    }
    if !takes.body && !request.body().is_end_stream() {
        // Boxed, so that the future of every request does not carry a reader's worth of state.
        Box::pin(expect_nothing(api, std::mem::take(request.body_mut()))).await?;
    }
    Ok(())
}

/// Many clients cannot send a POST without a body, so `null` and `{}` pass.
async fn expect_nothing(api: &Api, body: Body) -> Result<()> {
    match api.bodies.optional(body, Limit::NOTHING).await {
        Err(problem) if problem.code() == Code::PastLimit => Err(Problem::new(Code::Invalid, "this takes no body")),
        read => read.map(|Nothing {}| ()),
    }
}
