//! What is around every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::{HOME, words};
use crate::api::Principal;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Overview,
    Tickets,
    Pools,
    Workflows,
}

const SECTIONS: [(Section, &str, &str); 4] = [
    (Section::Overview, "Overview", HOME),
    (Section::Tickets, "Tickets", "/console/tickets"),
    (Section::Pools, "Pools", "/console/pools"),
    (Section::Workflows, "Workflows", "/console/workflows"),
];

pub struct Frame<'a> {
    pub title: &'a str,
    pub section: Option<Section>,
    /// Whether the page keeps itself up to date.
    pub live: bool,
}

impl Frame<'_> {
    pub fn around(self, principal: Option<&Principal>, content: Markup) -> Response {
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                a.brand href=(HOME) { img src="/console/icon.svg" alt="" width="26" height="26"; "Hooke" }
                nav aria-label="Sections" {
                    @for (section, name, path) in SECTIONS {
                        a href=(path) aria-current=[(self.section == Some(section)).then_some("page")] { (name) }
                    }
                    a href="/docs/" { "API" }
                }
                @if self.live {
                    label #switch title="Keep this page up to date" { input #live type="checkbox" checked; span { "Live" } }
                }
                @if let Some(Principal { name, role }) = principal {
                    form #who method="post" action="/console/sign-out" {
                        span title=(name) { (name) } span.tag { (words::of(role)) } button.plain { "Sign out" }
                    }
                }
            }
            main #main { (content) }
        };
        document(self.title, body)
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
            body { (body) }
        }
    };
    Html(page.into_string()).into_response()
}
