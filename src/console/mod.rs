//! The web console: pages rendered on the server, from the same operations that the API offers.
//!
//! A session is an encrypted cookie, which any replica can read. A live page fetches
//! itself again and merges the answer in (`assets/live.js`); all else works without script.

mod bulk;
mod calendars;
mod facts;
mod form;
mod idempotency;
mod layout;
mod migration;
mod outage;
mod overview;
mod parts;
mod pools;
mod reports;
mod schedules;
mod session;
mod sign_in;
mod spring;
mod team;
mod text;
mod ticket;
mod tickets;
mod work;
mod workflow;

use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use axum::http::{HeaderName, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use tower_http::csrf::CsrfLayer;

use self::idempotency::Outcomes;
use self::layout::{HOME, PageError};
use self::session::{Console, CookieCipher};
use crate::api::{Api, Code, Problem};
use crate::workflow::SVG_STYLE;

const STYLE: &str =
    concat!(include_str!("assets/console.css"), include_str!("assets/forms.css"), include_str!("assets/work.css"));
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Pages may load nothing from other origins, may have no inline code but the style of graphs, and cannot be framed.
static CONTENT_POLICY: LazyLock<String> = LazyLock::new(|| {
    let graph_style = BASE64_STANDARD.encode(digest(&SHA256, SVG_STYLE.as_bytes()));
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{graph_style}'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )
});

/// `secret` must be the same on every replica.
pub fn router(api: Api, secret: &[u8]) -> Router {
    let console = Console {
        api,
        cipher: CookieCipher::new(secret),
        ticket_forms: Outcomes::new(),
        bulk_forms: Outcomes::new(),
        search_forms: Outcomes::new(),
    };
    let home = || get(async || Redirect::to(HOME));
    Router::new()
        .route("/", home())
        .route("/console/", home())
        .route(HOME, get(overview::show))
        .route("/console/sign-in", get(sign_in::show).post(sign_in::sign_in))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/pools", get(pools::list))
        .route("/console/pools/{name}", get(pools::show))
        .route("/console/pools/{name}/tickets", get(pools::tickets))
        .route("/console/pools/{name}/team", get(team::show).post(team::act))
        .route("/console/tickets", get(tickets::list))
        .route("/console/tickets/{id}", get(ticket::show).post(ticket::act))
        .route("/console/tickets/{id}/tasks/{task}", get(ticket::task::show).post(ticket::task::act))
        .route("/console/bulk/{action}", get(bulk::show).post(bulk::act))
        .route("/console/workflows", get(workflow::list))
        .route("/console/workflows/{name}", get(workflow::show).post(workflow::act))
        .route("/console/calendars", get(calendars::list).post(calendars::add))
        .route("/console/calendars/{name}", get(calendars::show).post(calendars::act))
        .route("/console/schedules", get(schedules::list))
        .route("/console/schedules/{name}", get(schedules::show).post(schedules::act))
        .route("/console/reports", get(reports::show))
        .merge(work::routes())
        .route("/console/console.css", asset("text/css; charset=utf-8", STYLE))
        .route("/console/live.js", asset(SCRIPT, include_str!("assets/live.js")))
        .route("/console/drafts.js", asset(SCRIPT, include_str!("assets/drafts.js")))
        .route("/console/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route("/console/{*rest}", get(async || PageError::from(Problem::new(Code::NotFound, "there is no such page"))))
        .route_layer(CsrfLayer::new())
        .route_layer(map_response(add_security_headers))
        .with_state(Arc::new(console))
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Arc<Console>> {
    get(async move || ([(header::CONTENT_TYPE, media_type)], text))
}

async fn add_security_headers(response: Response) -> impl IntoResponse {
    let headers: [(HeaderName, &str); 4] = [
        (header::CONTENT_SECURITY_POLICY, &CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}
