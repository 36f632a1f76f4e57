//! Claiming tasks, and the lists that workers go by.

use std::time::Instant;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::auth::bearer;
use super::body::{Limit, with_reservation};
use super::claim_forms::{ClaimRequest, ClaimedCall, Reported, ResultStatus};
use super::extract::{Path, Query};
use super::keyring::TRUSTED_FOR;
use super::response::JSON;
use super::{Api, Claimant, Page, Paging, Principal, Problem, Result, Viewer};
use crate::bodies::{FREE_BYTES, guarded};
use crate::round::Claim;
use crate::runtime::{Call, Claimed, Held};
use crate::scheduler::{Claimer, Holder, QueuedView, WorkerView};
use crate::store::Role;
use crate::ticket::Callback;
use crate::value::{AttemptId, Name, Scope, Span, limits};

/// Waits end at round times, up to this part of them late, so that many idle claims cost few wakes.
const WAIT_SLACK: f64 = 1.0 / 64.0;

pub fn routes() -> OpenApiRouter<Api> {
    let routes = [routes!(claim_tasks), routes!(list_claims), routes!(list_queue), routes!(list_workers)];
    routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct PoolPath {
    /// The pool's name.
    #[param(example = "default")]
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// If there is no task to take, wait this long for one, at most `5m`.
    #[param(value_type = Option<String>, example = "30s")]
    wait: Option<Span>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct HeldFilter {
    /// Only those of this process.
    #[param(value_type = Option<String>)]
    worker: Option<Name>,
    /// The most items on the page. A page of large items holds fewer.
    #[param(minimum = 1, maximum = 1000, default = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ClaimAnswer {
    /// The tasks that the worker has taken, most urgent first.
    items: Vec<ClaimedCall>,
    /// One for each of the request's, in their order.
    results: Vec<ResultStatus>,
}

impl Api {
    /// Reports the request's results, and then takes tasks. The statuses are those of the results.
    pub async fn claim(
        &self,
        by: &Claimant,
        request: ClaimRequest,
        wait: Span,
    ) -> Result<(Claimed, Vec<ResultStatus>)> {
        if wait > limits::WAIT {
            return Err(Problem::invalid("wait", format!("the limit is {}", limits::WAIT)));
        }
        let (slots, lease, pick) = (request.slots()?, request.lease()?, request.pick()?);
        let worker = by.worker(request.worker()?);
        let (wait, slack) = (if slots == 0 { Span::ZERO } else { wait }, wait.times(WAIT_SLACK));
        let until = if wait == Span::ZERO { self.now() } else { (self.now() + wait + slack).rounded_down(slack) };
        let by = Claimer { pool: by.pool().clone(), worker, slots, scope: by.scope().clone() };
        let claim = Claim { by, lease, until, pick };

        let (mut statuses, mut results) = (Vec::new(), Vec::new());
        for reported in request.into_results()? {
            let (attempt, (callback, problem)) = (reported.attempt_id, self.read_result(reported));
            statuses.push((attempt, callback.is_some(), problem));
            results.extend(callback.map(|callback| (attempt, callback)));
        }
        // A worker has to hear of a refused result before the attempt's lease runs out.
        let until = if statuses.iter().any(|(.., problem)| problem.is_some()) { self.now() } else { until };
        let mut claimed = self.runtime.claim(Claim { until, ..claim }, results).await?;
        let mut outcomes = std::mem::take(&mut claimed.results).into_iter();
        let statuses = statuses.into_iter().map(|(attempt, was_submitted, problem)| {
            let refusal = was_submitted.then(|| outcomes.next()?.err()).flatten();
            ResultStatus::new(attempt, problem.or(refusal.map(Problem::from)))
        });
        Ok((claimed, statuses.collect()))
    }

    /// What to tell its attempt, if anything, and why the result is refused, if it is.
    fn read_result(&self, reported: Reported) -> (Option<Callback>, Option<Problem>) {
        match self.check_token(reported.attempt_id, &reported.token).map(|()| reported.into_callback()) {
            Err(problem) => (None, Some(problem)),
            Ok(Err(problem)) => (Some(Callback::Refused(problem.detail().into())), Some(problem)),
            Ok(Ok(callback)) => (Some(callback), None),
        }
    }

    /// The calls that the key holds in the pool, or those of one of its processes.
    pub async fn held(&self, by: &Claimant, process: Option<Name>, paging: &Paging) -> Result<Page<Held>> {
        let holder = Holder { worker: by.worker(process.as_deref()), with_all_processes: process.is_none() };
        let (mut items, last) = self.runtime.held(by.pool(), holder, paging.cursor()?, paging.limit()?).await?;
        // Another key of the same person may have other workflows.
        items.retain(|held| held.ticket.header().is_in(by.scope()));
        Ok(Page { items, next_cursor: last.as_ref().map(AttemptId::to_string) })
    }

    /// A person sends no heartbeats, and so would never give up a task that was taken from them.
    pub async fn free_called_off(&self, by: &Claimant) -> Result<()> {
        Ok(self.runtime.heartbeat_all(by.pool(), Holder { worker: by.worker(None), with_all_processes: false }).await?)
    }

    /// The entries of the pool's queue that the key may take.
    pub async fn claimable(&self, by: &Claimant, paging: &Paging) -> Result<Page<QueuedView>> {
        self.queue_page(by.pool(), Some(by.name().clone()), by.scope(), paging).await
    }

    /// All entries of a pool's queue that the key may see.
    pub async fn queue(&self, by: &Viewer, pool: &str, paging: &Paging) -> Result<Page<QueuedView>> {
        self.queue_page(&pool.into(), None, by.scope(), paging).await
    }

    async fn queue_page(
        &self,
        pool: &Name,
        key: Option<Name>,
        scope: &Scope,
        paging: &Paging,
    ) -> Result<Page<QueuedView>> {
        let entries = self.runtime.queue(pool, key, scope.clone(), paging.cursor()?, paging.limit()? + 1).await?;
        let Page { items, next_cursor } = paging.page(entries.into_iter(), |(cursor, _)| cursor.to_string())?;
        Ok(Page { items: items.into_iter().map(|(_, entry)| entry).collect(), next_cursor })
    }

    /// Who holds what.
    pub async fn workers(&self, _: &Viewer, pool: &str, paging: &Paging) -> Result<Page<WorkerView>> {
        let (after, count) = paging.after_and_rows()?;
        let workers = self.runtime.workers(&pool.into(), after.into(), count).await?;
        paging.page(workers.into_iter(), |worker| worker.name.to_string())
    }

    /// Large inputs wait for memory, and are encoded on a thread that serves no request.
    async fn show_calls<T: Serialize + Send + 'static>(
        &self,
        input_bytes: usize,
        calls: impl FnOnce() -> Vec<Call>,
        answer: impl FnOnce(Vec<ClaimedCall>) -> T,
    ) -> Result<Response> {
        let reservation =
            if input_bytes > FREE_BYTES { Some(self.call_memory.reserve(input_bytes).await) } else { None };
        let show = |call: Call| ClaimedCall::new(self.runtime.callback_address(call.job.attempt_id), call);
        let answer = answer(calls().into_iter().map(show).collect());
        let encode = move || serde_json::to_vec(&answer).expect("calls are plain JSON");
        let body = match input_bytes > limits::PAYLOAD_BYTES {
            true => tokio::task::spawn_blocking(encode).await.map_err(Problem::internal)?,
            false => encode(),
        };
        Ok(([(header::CONTENT_TYPE, JSON)], guarded(body, reservation)).into_response())
    }
}

fn input_bytes<'a>(calls: impl IntoIterator<Item = &'a Call>) -> usize {
    calls.into_iter().map(|call| call.job.input.bytes()).sum()
}

/// Claim tasks
///
/// Reports the `results` of earlier attempts, and then takes the most urgent tasks for the worker's free slots. Each
/// is finished by a later claim's `results`, or by its callbacks. After an answer is lost, list the key's claims.
#[utoipa::path(post, path = "/v1/pools/{name}/claim", tag = "workers", security(("key" = ["worker"]), ("key" = ["client"])),
    params(PoolPath, Wait), request_body(content = Option<ClaimRequest>, example = json!({"worker": "host-1", "slots": 4})),
    responses((status = 200, description = "The tasks taken, which are none if the wait is over.", body = ClaimAnswer),
              (status = 409, description = "The task that `ticket` and `task` ask for cannot be had. The results still count.")))]
async fn claim_tasks(
    api: Api,
    by: Principal,
    Path(path): Path<PoolPath>,
    wait: Result<Query<Wait>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (by, began) = (by.claimant(&path.name)?, Instant::now());
    // A copy, since the headers would keep the whole buffer that they were read into through a long wait.
    let key = bearer(&headers)?.to_owned();
    drop(headers);
    let wait = wait?.0.wait.unwrap_or_default();
    let (request, reservation) = Box::pin(api.bodies.optional_object(body, Limit::CLAIM)).await?;
    let (claimed, results) = with_reservation(reservation, Box::pin(api.claim(&by, request, wait)).as_mut()).await?;
    // The key may have been deleted during the wait.
    if !claimed.calls().is_empty() && began.elapsed() > TRUSTED_FOR {
        api.authenticate(&key).await?;
    }
    Box::pin(api.show_calls(input_bytes(claimed.calls()), || claimed.accept(), |items| ClaimAnswer { items, results }))
        .await
}

/// List a key's claims
///
/// The calls that the key holds in the pool, as their claims gave them. So an answer that was lost strands no task.
#[utoipa::path(get, path = "/v1/pools/{name}/claims", tag = "workers", security(("key" = ["worker"]), ("key" = ["client"])),
    params(PoolPath, HeldFilter), responses((status = 200, description = "A page of calls, oldest ticket first.", body = Page<ClaimedCall>)))]
async fn list_claims(
    api: Api,
    by: Principal,
    Path(path): Path<PoolPath>,
    Query(filter): Query<HeldFilter>,
) -> Result<Response> {
    let paging = Paging { limit: filter.limit.or(Some(limits::PAGE_ITEMS)), cursor: filter.cursor };
    let Page { items, next_cursor } = api.held(&by.claimant(&path.name)?, filter.worker, &paging).await?;
    let calls: Vec<_> = items.into_iter().map(|held| held.call).collect();
    api.show_calls(input_bytes(&calls), || calls, |items| Page { items, next_cursor }).await
}

/// List a pool's queue
///
/// In the order of dispatch: by deadline, with the tasks that have yielded last. While deadlines are at risk, a task
/// may overtake a few of those before it. A worker's key sees only what it may take.
#[utoipa::path(get, path = "/v1/pools/{name}/queue", tag = "workers", security(("key" = ["worker"]), ("key" = ["viewer"])),
    params(PoolPath, Paging), responses((status = 200, description = "A page of the tasks that wait.", body = Page<QueuedView>)))]
async fn list_queue(
    api: Api,
    by: Principal,
    Path(path): Path<PoolPath>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<QueuedView>>> {
    match by.role {
        Role::Worker => api.claimable(&by.claimant(&path.name)?, &paging).await.map(Json),
        _ => api.queue(&by.allowed()?, &path.name, &paging).await.map(Json),
    }
}

/// List a pool's workers
///
/// Those that hold a task, wait for one, or did either in the last few seconds.
#[utoipa::path(get, path = "/v1/pools/{name}/workers", tag = "workers", security(("key" = ["viewer"])),
    params(PoolPath, Paging), responses((status = 200, description = "A page of workers, by name.", body = Page<WorkerView>)))]
async fn list_workers(
    api: Api,
    by: Viewer,
    Path(path): Path<PoolPath>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<WorkerView>>> {
    api.workers(&by, &path.name, &paging).await.map(Json)
}
