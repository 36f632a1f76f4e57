//! Acting on all that a search finds. A page first says how many tickets that would touch.

use axum::body::Body;
use axum::extract::RawQuery;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::layout::PageResult;
use super::parts::{self, Tone, hidden};
use super::session::Session;
use super::tickets::SearchForm;
use super::{idempotency, text, ticket};
use crate::api::{Admin, BulkAction, BulkOutcome, BulkRequest, FormQuery, Path, Result, TicketFilter};
use crate::store::Role;
use crate::value::Rfc3339;

const ACTIONS: [BulkAction; 5] =
    [BulkAction::Retry, BulkAction::Pause, BulkAction::Resume, BulkAction::Cancel, BulkAction::Delete];

#[derive(Serialize, Deserialize)]
struct BulkForm {
    /// When the tickets were counted. Those made since are left alone.
    counted_at: Rfc3339,
    #[serde(default)]
    stop_clock: bool,
    reason: Option<String>,
}

/// What has been done. It travels in the address of the page that shows it.
#[derive(Deserialize)]
pub struct Done {
    changed: Option<u64>,
    #[serde(default)]
    refused: u64,
}

/// The action's name, what it makes of a ticket, and what follows from it.
fn words(action: BulkAction) -> [&'static str; 3] {
    match action {
        BulkAction::Retry => ["Retry", "retried", "Each resumes, and runs only its failed tasks again."],
        BulkAction::Pause => {
            ["Pause", "paused", "Nothing more goes out. Open attempts finish, and their results are kept."]
        }
        BulkAction::Resume => ["Resume", "resumed", "Each goes on from where it was paused."],
        BulkAction::Cancel => ["Cancel", "cancelled", "What each has done is compensated. They cannot run again."],
        BulkAction::Delete => {
            ["Erase", "erased", "Each goes for good, with its children, its history and its unsent webhooks."]
        }
    }
}

/// Nothing, unless the reader is an admin and has searched for something.
pub fn offers(session: &Session, search: &SearchForm) -> Markup {
    html! {
        @if session.principal.role == Role::Admin && search.whole_filter().is_ok() {
            p #bulk {
                span.faint { "All that match, on every page:" }
                @for action in ACTIONS {
                    " " a.tag href=(search.link_to(&format!("/console/bulk/{}", text::of(&action)), "")) { (words(action)[0]) "…" }
                }
            }
        }
    }
}

pub async fn show(
    session: Session,
    action: Result<Path<BulkAction>>,
    search: Result<FormQuery<SearchForm>>,
    done: Result<FormQuery<Done>>,
) -> PageResult {
    let (Path(action), FormQuery(search), FormQuery(done)) = (action?, search?, done?);
    let (by, [name, participle, consequence]): (Admin, _) = (session.principal.allowed()?, words(action));
    let report = |BulkOutcome { changed, refused }, verb: &str| {
        html! {
            p #notice.notice.(if refused == 0 { Tone::Good } else { Tone::Warn }) role="status" {
                b { (text::counted(changed, "ticket")) } " " (verb) " " (participle) "."
                @if refused > 0 { " The state of " (text::number(refused)) " more does not allow it." }
            }
        }
    };
    let step = match done.changed {
        Some(changed) => {
            report(BulkOutcome { changed, refused: done.refused }, if changed == 1 { "was" } else { "were" })
        }
        None => {
            let (counted_at, request) = (Rfc3339(session.now), BulkRequest { action, stop_clock: false, reason: None });
            let outcome = session.api.bulk(&by, made_before(counted_at, &search)?, request, true).await?;
            let is_final = matches!(action, BulkAction::Cancel | BulkAction::Delete);
            html! {
                (report(outcome, "would be"))
                @if outcome.changed > 0 {
                    form #actions.card.fields method="post" {
                        p { (consequence) } (hidden("counted_at", counted_at.to_string()))
                        @if action == BulkAction::Pause {
                            label { input type="checkbox" name="stop_clock" value="true"; " Stop their clocks, so that their deadlines move too" }
                        }
                        (ticket::reason_field(None))
                        div.buttons { button.danger[is_final].primary[!is_final] { (name) " " (text::counted(outcome.changed, "ticket")) } }
                    }
                }
            }
        }
    };
    let title = format!("{name} tickets");
    let content = html! {
        header.heading { div {
            h1 { (title) }
            p {
                span.faint { "All that match" }
                @for (field, value) in search.fields().filter(|(_, value)| !value.is_empty()) { " " span.tag { (if field == "q" { "key contains" } else { field }) ": " (value) } }
                " " a href=(search.link_to("/console/tickets", "")) { "Back to the search" }
            }
        } }
        (step)
    };
    Ok(session.page(&title, content))
}

pub async fn act(
    session: Session,
    action: Result<Path<BulkAction>>,
    search: Result<FormQuery<SearchForm>>,
    RawQuery(query): RawQuery,
    body: Body,
) -> PageResult {
    let (Path(action), FormQuery(search), by): (_, _, Admin) = (action?, search?, session.principal.allowed()?);
    let form: BulkForm = session.api.bodies.form(body).await?;
    let (sent, api) = (idempotency::fingerprint(&(action, query, by.name(), &form)), session.api.clone());
    let (filter, BulkForm { stop_clock, reason, .. }) = (made_before(form.counted_at, &search)?, form);
    let act = async move { api.bulk(&by, filter, BulkRequest { action, stop_clock, reason }, false).await };
    let BulkOutcome { changed, refused } = session.console.search_forms.once(&sent, act).await?;
    let counts = [("changed", changed.to_string()), ("refused", refused.to_string())];
    let query = search.fields().chain(counts.iter().map(|(name, count)| (*name, count.as_str())));
    Ok(Redirect::to(&parts::link(&format!("/console/bulk/{}", text::of(&action)), query)).into_response())
}

fn made_before(time: Rfc3339, search: &SearchForm) -> Result<TicketFilter> {
    let filter = search.whole_filter()?;
    Ok(TicketFilter { created_before: filter.created_before.into_iter().chain([time]).min(), ..filter })
}
