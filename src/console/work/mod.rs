//! My work: the pages that a worker's key opens, and the only ones.
//!
//! They are for someone who knows their job and nothing of Hooke. A person is a worker with one slot: taking a task
//! is a claim, and finishing it or giving it back is a callback.

mod home;
mod standing;
mod task;

use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use super::layout::{self, MY_WORK, PageError};
use super::session::{self, Console};
use super::text;
use crate::api::{Api, Code, Principal, Problem};
use crate::calendar::Zone;
use crate::store::Role;
use crate::value::{AttemptId, TicketId};

pub fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route(MY_WORK, get(home::show).post(home::take))
        .route("/console/work/{attempt}", get(task::show).post(task::act))
        .route("/console/work/{attempt}/standing", get(standing::show))
}

/// A request from someone who has signed in with a worker's key.
#[derive(Clone)]
struct Person {
    console: Arc<Console>,
    api: Api,
    principal: Principal,
    zone: Zone,
}

impl FromRequestParts<Arc<Console>> for Person {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, PageError> {
        let principal = session::signed_in(parts, console).await?;
        if principal.role != Role::Worker {
            let why = "to take tasks, sign in with a key of the role worker. A pool's page leads to who holds what";
            return Err(Problem::new(Code::Forbidden, why).into());
        }
        Ok(Self { console: console.clone(), api: console.api.clone(), principal, zone: session::zone(&parts.headers) })
    }
}

impl Person {
    fn page(&self, title: &str, content: Markup) -> Response {
        layout::work_page(title, html! { (layout::live_switch()) (layout::account(&self.principal)) }, content)
    }
}

fn task_path(attempt: AttemptId) -> String {
    format!("{MY_WORK}/{attempt}")
}

/// The id of a task or the name of a workflow, as words.
fn title(name: &str) -> String {
    text::label(&name.replace('-', "_"))
}

/// Which ticket a task belongs to, as its holder would tell a colleague.
fn reference(workflow: &str, ticket: TicketId, key: Option<&String>) -> Markup {
    html! { (title(workflow)) " · " @if let Some(key) = key { bdi { (key) } } @else { span.id { (ticket) } } }
}
