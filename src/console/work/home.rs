//! What a person should do next: the task that they hold, or else the most urgent that waits, or one that they pick.

use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use maud::{Markup, html};
use serde::Deserialize;

use super::standing::time_left;
use super::task::draft_owner;
use super::{Person, reference, task_path, title};
use crate::api::{ClaimRequest, Claimant, Code, FormQuery, Paging, Problem, Result};
use crate::console::layout::{MY_WORK, PageResult};
use crate::console::parts::{self, Tone, badge, hidden};
use crate::console::text;
use crate::runtime::Call;
use crate::scheduler::QueuedView;
use crate::value::{AttemptId, Name, Span, TicketId, Time};

const SHOWN_TASKS: usize = 20;
/// What "Show more" gives.
const MOST_TASKS: usize = 200;
const POOLS_AT_A_TIME: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HomeQuery {
    finished: Option<AttemptId>,
    gave_back: bool,
    more: bool,
}

/// With nothing in it, it asks for the most urgent task.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TakeForm {
    pool: Option<Name>,
    ticket: Option<TicketId>,
    task: Option<Name>,
}

struct Waiting {
    pool: Name,
    entry: QueuedView,
    ticket_key: Option<String>,
}

pub async fn show(person: Person, query: Result<FormQuery<HomeQuery>>) -> PageResult {
    Ok(page(&person, &query?.0, None).await?)
}

pub async fn take(person: Person, body: Body) -> PageResult {
    let form: TakeForm = person.api.bodies.form(body).await?;
    // On a double click the browser gives up the first request, which would give its task back under the second.
    let taken = tokio::spawn(hold_one(person.clone(), form)).await.map_err(Problem::internal)?;
    match taken {
        Ok(attempt) => Ok(Redirect::to(&task_path(attempt)).into_response()),
        Err(problem) => Ok(page(&person, &HomeQuery::default(), Some(&problem)).await?),
    }
}

/// A person has one task at a time, so one that is held already comes before any other.
async fn hold_one(person: Person, form: TakeForm) -> Result<AttemptId> {
    let first_held = async || Ok::<_, Problem>(held(&person).await?.first().map(|call| call.job.attempt_id));
    if let Some(attempt) = first_held().await? {
        return Ok(attempt);
    }
    let pools = match &form.pool {
        Some(pool) => vec![pool.clone()],
        None => waiting(&person, 1).await?.into_iter().map(|head| head.pool).collect(),
    };
    for pool in pools {
        let request = ClaimRequest { ticket: form.ticket, task: form.task.clone(), ..ClaimRequest::default() };
        let by = person.principal.claimant(&pool)?;
        person.api.free_called_off(&by).await?;
        match person.api.claim(&by, request, Span::ZERO).await {
            Ok((claimed, _)) => match claimed.accept().first() {
                Some(call) => return Ok(call.job.attempt_id),
                // The slot may have been filled by the same click.
                None if let Some(attempt) = first_held().await? => return Ok(attempt),
                None => {}
            },
            Err(problem) if matches!(problem.code(), Code::NotClaimable | Code::NotFound) => {}
            Err(problem) => return Err(problem),
        }
    }
    let why = match form.ticket {
        Some(_) => "that task cannot be taken now. Someone else may have been quicker",
        None => "no task can be taken now. Someone else may have been quicker",
    };
    first_held().await?.ok_or_else(|| Problem::new(Code::NotClaimable, why))
}

async fn of_every_pool<T, F: Future<Output = Result<Vec<T>>>>(
    person: &Person,
    list: impl Fn(Claimant) -> F,
) -> Result<Vec<T>> {
    let lists: Result<Vec<_>> =
        person.principal.pools.iter().map(|pool| person.principal.claimant(pool).map(&list)).collect();
    stream::iter(lists?).buffered(POOLS_AT_A_TIME).try_concat().await
}

/// Only what was taken under the key's own name. A program that shares the key keeps its tasks to itself.
async fn held(person: &Person) -> Result<Vec<Call>> {
    let list = |by: Claimant| async move {
        let paging = Paging { limit: Some(SHOWN_TASKS), cursor: None };
        let page = person.api.held(&by, Some(by.name().clone()), &paging).await?;
        Ok(page.items.into_iter().map(|held| held.call).collect())
    };
    of_every_pool(person, list).await
}

/// The first `count` of each pool, most urgent first.
async fn waiting(person: &Person, count: usize) -> Result<Vec<Waiting>> {
    let list = |by: Claimant| async move {
        let entries = person.api.claimable(&by, &Paging { limit: Some(count), cursor: None }).await?.items;
        let keys = person.api.ticket_keys(entries.iter().map(|entry| entry.ticket).collect()).await?;
        let waiting = |entry: QueuedView| Waiting {
            pool: by.pool().clone(),
            ticket_key: keys.get(&entry.ticket).cloned(),
            entry,
        };
        Ok(entries.into_iter().map(waiting).collect())
    };
    let mut waiting = of_every_pool(person, list).await?;
    waiting.sort_by_key(|Waiting { entry, .. }| (entry.yielded, entry.deadline.0));
    Ok(waiting)
}

async fn page(person: &Person, query: &HomeQuery, problem: Option<&Problem>) -> Result<Response> {
    let shown = if query.more { MOST_TASKS } else { SHOWN_TASKS };
    let (held, mut waiting) = tokio::try_join!(held(person), waiting(person, shown + 1))?;
    let has_more = waiting.len() > shown;
    waiting.truncate(shown);
    let now = person.api.now();
    let count = text::number(waiting.len() as u64);
    let content = html! {
        @if let Some(attempt) = query.finished {
            p #done.notice.good role="status" data-finished=(draft_owner(person, attempt)) { "Finished. Your answer is saved." }
        } @else if query.gave_back {
            p #done.notice.idle role="status" { "You gave the task back." }
        }
        @if let Some(problem) = problem { (parts::refusal(problem)) }
        section #next.card.next {
            @if !held.is_empty() {
                h1 { "You are working on" }
                @for call in &held { (held_task(call, now)) }
            } @else if waiting.is_empty() {
                h1 { "Nothing is waiting" }
                p.faint { "New tasks appear here as they come in." }
            } @else {
                h1 { @if has_more { "Over " } (count) @if waiting.len() == 1 { " task is" } @else { " tasks are" } " waiting" }
                p.faint { "You get the one that is most urgent." }
                form #actions method="post" action=(MY_WORK) { button.primary autofocus { "Take the next task" } }
            }
        }
        @if !waiting.is_empty() {
            @let list = html! {
                ul.tasks.held { @for task in &waiting { (waiting_task(task, held.is_empty(), now)) } }
                (parts::more("Show more", (has_more && !query.more).then(|| "?more=true".into())))
            };
            @if held.is_empty() { (parts::card("waiting", "Or pick one", "", list)) }
            @else { (parts::card("waiting", "Waiting", "Finish your task or give it back to take another", list)) }
        }
    };
    Ok(parts::with_status(problem, person.page("My work", content)))
}

fn due(deadline: Option<Time>, now: Time) -> Markup {
    html! { @if let Some((tone, left)) = deadline.map(|due| time_left(due, now)) { (badge(tone, left)) } }
}

fn held_task(Call { job, .. }: &Call, now: Time) -> Markup {
    html! {
        p {
            b { (title(&job.task)) } " " (due(job.deadline.map(|deadline| deadline.0), now)) br;
            span.faint { (reference(&job.ticket.workflow, job.ticket.id, job.ticket.key.as_ref())) }
        }
        a.button.primary href=(task_path(job.attempt_id)) autofocus { "Continue" }
    }
}

fn waiting_task(Waiting { pool, entry, ticket_key }: &Waiting, can_take: bool, now: Time) -> Markup {
    let id = format!("task-{}-{}", entry.ticket, entry.task);
    html! {
        li id=(id) {
            div id={ (id) "-name" } {
                b { (title(&entry.task)) } @if entry.runs > 1 { " × " (entry.runs) }
                " " (due(entry.has_deadline.then_some(entry.deadline.0), now))
                @if entry.assignee.is_some() { " " (badge(Tone::Busy, "for you")) }
                div.faint.clipped { (reference(&entry.workflow, entry.ticket, ticket_key.as_ref())) }
            }
            @if can_take {
                form method="post" action=(MY_WORK) {
                    (hidden("pool", pool.as_str())) (hidden("ticket", entry.ticket.to_string())) (hidden("task", entry.task.as_str()))
                    button aria-describedby={ (id) "-name" } { "Take" }
                }
            }
        }
    }
}
