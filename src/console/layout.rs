//! What is around every page, and the page for a request that has failed.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};

use super::{parts, text};
use crate::api::{Principal, Problem, is_open_to};
use crate::value::Scope;

pub const HOME: &str = "/console";
pub const MY_WORK: &str = "/console/work";
const SECTIONS: [(&str, &str); 7] = [
    ("Overview", HOME),
    ("Tickets", "/console/tickets"),
    ("Pools", "/console/pools"),
    ("Workflows", "/console/workflows"),
    ("Calendars", "/console/calendars"),
    ("Schedules", "/console/schedules"),
    ("Reports", "/console/reports"),
];

/// The navigation bar marks the section that `path` lies in, and ends with `controls`.
pub fn page(title: &str, path: &str, scope: &Scope, controls: Markup, content: Markup) -> Response {
    let current = SECTIONS.into_iter().rfind(|(_, prefix)| path.starts_with(prefix));
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top {
            a.brand href=(HOME) { img src="/console/icon.svg" alt="" width="26" height="26"; "Hooke" }
            nav aria-label="Sections" {
                @for (name, href) in SECTIONS.into_iter().filter(|(_, href)| is_open_to(scope, href)) {
                    a href=(href) aria-current=[(current == Some((name, href))).then_some("page")] { (name) }
                }
                a href="/docs/" { "API" }
            }
            (controls)
        }
        main #main { (content) }
    };
    document(title, html! { body { (body) } })
}

/// A page of My work, which has no sections.
pub fn work_page(title: &str, controls: Markup, content: Markup) -> Response {
    let body = html! {
        body.work {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                a.brand href=(MY_WORK) { img src="/console/icon.svg" alt="" width="26" height="26"; "My work" }
                (controls)
            }
            main #main { (content) }
            script type="module" src="/console/drafts.js" {}
        }
    };
    document(title, body)
}

/// `assets/live.js` refreshes a page that has it.
pub fn live_switch() -> Markup {
    html! { label #switch title="Keep this page up to date" { input #live type="checkbox" checked; span { "Live" } } }
}

pub fn account(Principal { name, role, scope, .. }: &Principal) -> Markup {
    html! {
        form #who method="post" action="/console/sign-out" {
            span title=(name) { (name) @if let Some(tenant) = &scope.tenant { "@" (tenant) } } span.tag { (text::of(role)) } button.plain { "Sign out" }
        }
    }
}

pub fn document(title: &str, body: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Hooke" }
                link rel="icon" href="/console/icon.svg";
                link rel="stylesheet" href="/console/console.css";
                script type="module" src="/console/live.js" {}
            }
            (body)
        }
    };
    Html(page.into_string()).into_response()
}

pub type PageResult = Result<Response, PageError>;

pub enum PageError {
    SignedOut {
        next: Option<String>,
    },
    /// The key is a worker's, which opens My work alone.
    NotForWorkers {
        is_home: bool,
    },
    Refused(Problem),
}

impl From<Problem> for PageError {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        match self {
            Self::SignedOut { next } => {
                let next = [("next", next.as_deref().unwrap_or(HOME))];
                Redirect::to(&parts::link("/console/sign-in", next)).into_response()
            }
            Self::NotForWorkers { is_home: true } => Redirect::to(MY_WORK).into_response(),
            Self::NotForWorkers { .. } => {
                let content = html! {
                    div.lost { h1 { "This page is not for your key" } a.button href=(MY_WORK) { "Go to my work" } }
                };
                (StatusCode::FORBIDDEN, work_page("Forbidden", html! {}, content)).into_response()
            }
            Self::Refused(problem) => {
                let status = problem.code().status();
                let title = status.canonical_reason().expect("every status in use has a name");
                let content = html! {
                    div.lost {
                        h1 { (title) }
                        p.faint { (text::sentence(problem.detail())) }
                        a.button href=(HOME) { "Back to the start" }
                    }
                };
                (status, page(title, "", &Scope::default(), html! {}, content)).into_response()
            }
        }
    }
}
