//! The OpenAPI document, and the pages that serve it.
//!
//! Handlers declare what is particular to them. The refusals that follow from an operation's shape are added here.

use std::iter::zip;
use std::sync::OnceLock;

use axum::Router;
use axum::http::{Method, header};
use axum::routing::get;
use utoipa::OpenApi as _;
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{Content, Header, ObjectBuilder, OpenApi, Ref, RefOr, Response, Schema, Type};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::calls::OutboundCalls;
use super::problem::{Details, MEDIA_TYPE};
use super::response::JSON;
use super::{Api, Code};
use crate::value::Json;

const PATH: &str = "/openapi.json";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Hooke", description = include_str!("introduction.md")),
    tags(
        (name = "engines", description = "HTTP endpoints that execute tasks."),
        (name = "workflows", description = "Immutable, numbered graphs of tasks and events."),
        (name = "tickets", description = "Business cases, each moving through one version of a workflow."),
        (name = "attempts", description = "Callbacks from workers, and from engines that answered a call with 202."),
        (name = "pools", description = "The engines and workers that can run the same tasks, and the load on them."),
        (name = "workers", description = "Programs and people that pull their tasks."),
        (name = "calendars", description = "The open hours that deadlines are counted in."),
        (name = "schedules", description = "Tickets that are made at set times."),
        (name = "reports", description = "How deadlines were kept, and where the time went."),
        (name = "subscriptions", description = "Signed, durable webhooks."),
        (name = "keys", description = "Who may do what."),
        (name = "operations", description = "Probes and metrics."),
    ),
    components(schemas(Details))
)]
struct Base;

const BEARERS: [(&str, &str); 3] = [
    ("key", "An API key. Each operation names the least role that it needs: `worker`, `viewer`, `client` or `admin`."),
    ("attempt_token", "The `callback.token` that came with the attempt. It works for that attempt only."),
    ("engine_secret", "The engine's own secret."),
];

/// Adds all that is not a route to the document of the routes.
pub(super) fn complete(routes: OpenApi) -> OpenApi {
    let mut calls = OutboundCalls::openapi();
    let webhooks = std::mem::take(&mut calls.paths);
    let mut document = Base::openapi().merge_from(routes).merge_from(calls);
    document.webhooks = Some(webhooks);
    let components = document.components.get_or_insert_default();
    for (name, description) in BEARERS {
        let scheme = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(description));
        components.add_security_scheme(name, SecurityScheme::Http(scheme.build()));
    }
    for (_, _, operation) in operations(&mut document) {
        add_refusals(operation);
        drop_null_bodies(operation);
    }
    document
}

pub(super) fn operations(document: &mut OpenApi) -> impl Iterator<Item = (&str, Method, &mut Operation)> {
    document.paths.paths.iter_mut().flat_map(|(path, item)| {
        let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        let operations = [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        zip(methods, operations).filter_map(|(method, operation)| Some((path.as_str(), method, operation.as_mut()?)))
    })
}

pub(super) fn has_parameter_in(operation: &Operation, location: &ParameterIn) -> bool {
    let mut parameters = operation.parameters.iter().flatten();
    parameters.any(|parameter| matches!(parameter, RefOr::T(parameter) if parameter.parameter_in == *location))
}

pub(super) fn pages(openapi: fn() -> OpenApi) -> Router<Api> {
    // Kept as text, and only once it is asked for: as a structure it takes megabytes.
    static TEXT: OnceLock<Json> = OnceLock::new();
    // Without this, the page would ask a public validator about the document.
    let config = Config::from(PATH).validator_url("none");
    let document =
        get(async move || ([(header::CONTENT_TYPE, JSON)], TEXT.get_or_init(|| Json::of(&openapi())).text()));
    Router::from(SwaggerUi::new("/docs").config(config)).route(PATH, document)
}

/// An optional body is one that is not required. If it may be null too, generated clients fail to leave it out.
fn drop_null_bodies(operation: &mut Operation) {
    let Some(RefOr::T(body)) = &mut operation.request_body else { return };
    for content in body.content.values_mut() {
        if let RefOr::T(Content { schema: Some(schema), .. }) = content
            && let RefOr::T(Schema::OneOf(choice)) = schema
            && let [named @ RefOr::Ref(_), RefOr::T(_)] = &choice.items[..]
        {
            *schema = named.clone();
        }
    }
}

fn add_refusals(operation: &mut Operation) {
    let secured = operation.security.is_some();
    let has_body = operation.request_body.is_some();
    let refusals = [
        (has_body, Code::Malformed, "The body cannot be parsed."),
        (secured, Code::Unauthorized, "The bearer is missing or unknown."),
        (secured, Code::Forbidden, "The key's role does not allow this."),
        (has_parameter_in(operation, &ParameterIn::Path), Code::NotFound, "Something that it names does not exist."),
        (has_body, Code::TooSlow, "The body came too slowly."),
        (has_body, Code::PastLimit, "The request is past a limit, which `detail` names."),
        (secured, Code::Invalid, "A field or parameter is unknown or has a value that cannot be used."),
        (has_body, Code::Overloaded, "There is too much to do. Nothing was changed."),
        (secured, Code::Unavailable, "The database is away, or the replica is stopping. A write may have been made."),
    ];
    let responses = &mut operation.responses.responses;
    for (_, code, description) in refusals.into_iter().filter(|&(applies, ..)| applies) {
        responses.entry(code.status().as_str().into()).or_insert_with(|| Response::new(description).into());
    }
    for (status, response) in responses.range_mut("400".to_owned()..) {
        let RefOr::T(response) = response else { continue };
        response.content.insert(MEDIA_TYPE.into(), Content::new(Some(Ref::from_schema_name("Problem"))).into());
        if matches!(status.as_str(), "429" | "503") {
            let seconds = ObjectBuilder::new().schema_type(Type::Integer).description(Some("Seconds to wait."));
            response.headers.insert("Retry-After".into(), Header::new(seconds).into());
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kept_document_is_current() {
        let kept = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/hooke.json")).unwrap();
        let current = crate::api::openapi().to_pretty_json().unwrap();
        assert!(kept.lines().eq(current.lines()), "stale; run `cargo run -- openapi > openapi/hooke.json`");
    }
}
