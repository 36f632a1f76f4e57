//! Callbacks from workers, and from engines that have accepted an attempt. Each attempt's token is good for that attempt alone.

use axum::Json;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouterExt};
use utoipa_axum::routes;

use super::auth::bearer;
use super::body::Limit;
use super::extract::Path;
use super::{Api, Code, Paging, Principal, Problem, Result};
use crate::runtime::RuntimeError;
use crate::store::with_db_timeout;
use crate::ticket::{Callback, Holding, Input, Refusal, WorkerName};
use crate::value::{self, AttemptId};

pub fn routes() -> OpenApiRouter<Api> {
    let callbacks =
        [routes!(complete_attempt), routes!(fail_attempt), routes!(extend_attempt), routes!(release_attempt)];
    callbacks.into_iter().fold(OpenApiRouter::new(), |all, one| all.routes(one.map(|it| it.fallback(wrong_method))))
}

async fn wrong_method(api: Api, mut parts: Parts) -> Result<()> {
    let problem = Problem::new(Code::MethodNotAllowed, format!("a callback takes POST, not {}", parts.method));
    refuse(&api, &mut parts, problem).await
}

/// Refuses a request before it reaches a handler. If it is a callback, its attempt records the refusal.
pub(super) async fn refuse<T>(api: &Api, parts: &mut Parts, problem: Problem) -> Result<T> {
    match OwnAttempt::from_request_parts(parts, api).await {
        Ok(attempt) => attempt.record_refusal(api, Err(problem)).await,
        Err(_) => Err(problem),
    }
}

/// The attempt in the path, whose token the caller has shown.
#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
struct OwnAttempt {
    /// The `attempt_id` of the call.
    #[param(value_type = String, example = "331e2b7a4c1d8001-1")]
    attempt: AttemptId,
}

impl FromRequestParts<Api> for OwnAttempt {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let Path(attempt) = Path::from_request_parts(parts, api).await?;
        api.check_token(attempt, bearer(&parts.headers)?).map(|()| Self { attempt })
    }
}

impl Api {
    pub(super) fn check_token(&self, attempt: AttemptId, token: &str) -> Result<()> {
        if !self.runtime.token_is_valid(attempt, token) {
            return Err(Problem::new(Code::Unauthorized, "the token is not this attempt's `callback.token`"));
        }
        Ok(())
    }

    /// An attempt that the key has claimed. Anyone else's is like one that does not exist.
    pub async fn holding(&self, by: &Principal, attempt: AttemptId) -> Result<Option<Holding>> {
        if by.scope.is_limited() && !with_db_timeout(self.store.is_in_scope(attempt.ticket, &by.scope)).await? {
            return Ok(None);
        }
        let ticket = match self.runtime.ticket(attempt.ticket, None).await {
            Err(RuntimeError::Refused(Refusal::UnknownTicket(_))) => return Ok(None),
            live => live?.ticket,
        };
        let worker = WorkerName::new(&by.name, by.scope.tenant.as_deref(), None);
        Ok(ticket.holding(attempt.serial, &worker).filter(|holding| by.claimant(&holding.pool).is_ok()))
    }

    /// None once the attempt has ended.
    pub async fn held_input(&self, by: &Principal, holding: &Holding) -> Result<Option<Input>> {
        let before = AttemptId { serial: holding.attempt.serial.saturating_sub(1), ..holding.attempt };
        let paging = Paging { limit: Some(1), cursor: Some(before.to_string()) };
        let held = self.held(&by.claimant(&holding.pool)?, None, &paging).await?.items.pop();
        Ok(held.map(|held| held.call.job).filter(|job| job.attempt_id == holding.attempt).map(|job| job.input))
    }

    /// A callback by the attempt's holder, who needs no token for it.
    pub async fn report_held(&self, holding: &Holding, callback: Callback) -> Result<()> {
        Ok(self.runtime.callback(holding.attempt, callback).await?)
    }
}

/// `error` is text, or any other JSON.
pub(super) fn failure(error: &value::Json, retry: Option<bool>) -> Callback {
    let error = serde_json::from_str(error.text()).unwrap_or_else(|_| error.text().into());
    Callback::Fail { error, retry: retry == Some(true) }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AttemptFailure {
    /// What went wrong: text, or any JSON. Its start is kept in the task's `error`.
    #[schema(value_type = Value, example = "out of stock")]
    error: value::Json,
    /// Whether another attempt may follow, as far as the task's `retry` allows. By default the task fails for good.
    retry: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Receipt {
    #[schema(value_type = String)]
    attempt_id: AttemptId,
}

impl OwnAttempt {
    async fn report(self, api: &Api, callback: Callback) -> Result<Json<Receipt>> {
        api.runtime.callback(self.attempt, callback).await?;
        Ok(Json(Receipt { attempt_id: self.attempt }))
    }

    /// Records a refusal with the attempt, and passes it on. Few engines look at the answer, and the attempt would
    /// otherwise end as a timeout that nobody can explain.
    async fn record_refusal<T>(&self, api: &Api, result: Result<T>) -> Result<T> {
        if let Err(problem) = &result {
            api.runtime.callback(self.attempt, Callback::Refused(problem.detail().into())).await.ok();
        }
        result
    }
}

/// Complete an attempt
///
/// It may come before the 202 that accepted the attempt, and it may be repeated.
#[utoipa::path(post, path = "/v1/attempts/{attempt}/complete", tag = "attempts", security(("attempt_token" = [])), params(OwnAttempt),
    request_body(content = Option<Value>, description = "The task's output: any JSON, up to 1 MiB.", example = json!({"paid": true})),
    responses((status = 200, description = "The output counts.", body = Receipt),
              (status = 409, description = "The attempt has ended or been replaced.")))]
async fn complete_attempt(api: Api, attempt: OwnAttempt, body: Body) -> Result<Json<Receipt>> {
    let (output, _reservation) = attempt.record_refusal(&api, api.bodies.payload(body).await).await?;
    attempt.report(&api, Callback::Complete(output)).await
}

/// Fail an attempt
#[utoipa::path(post, path = "/v1/attempts/{attempt}/fail", tag = "attempts", security(("attempt_token" = [])), params(OwnAttempt),
    request_body = AttemptFailure,
    responses((status = 200, description = "The failure counts.", body = Receipt),
              (status = 409, description = "The attempt has ended or been replaced.")))]
async fn fail_attempt(api: Api, attempt: OwnAttempt, body: Body) -> Result<Json<Receipt>> {
    let read = api.bodies.object(body, Limit::SETTINGS).await;
    let (AttemptFailure { error, retry }, _reservation) = attempt.record_refusal(&api, read).await?;
    attempt.report(&api, failure(&error, retry)).await
}

/// Restart an attempt's timeout
#[utoipa::path(post, path = "/v1/attempts/{attempt}/heartbeat", tag = "attempts", security(("attempt_token" = [])), params(OwnAttempt),
    responses((status = 200, description = "The timeout starts anew.", body = Receipt),
              (status = 409, description = "The attempt has ended or been replaced.")))]
async fn extend_attempt(api: Api, attempt: OwnAttempt) -> Result<Json<Receipt>> {
    attempt.report(&api, Callback::Heartbeat).await
}

/// Give an attempt back
///
/// For work that has not been done. The task is queued again, and no attempt is used up.
#[utoipa::path(post, path = "/v1/attempts/{attempt}/release", tag = "attempts", security(("attempt_token" = [])), params(OwnAttempt),
    responses((status = 200, description = "The task has been given back.", body = Receipt),
              (status = 409, description = "The attempt has ended or been replaced.")))]
async fn release_attempt(api: Api, attempt: OwnAttempt) -> Result<Json<Receipt>> {
    attempt.report(&api, Callback::Release).await
}
