//! Creating and reading tickets.

use std::fmt;
use std::iter::from_fn;
use std::pin::pin;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::body::{Limit, with_reservation};
use super::extract::{Path, Query};
use super::response::JSON;
use super::{Api, Client, Code, Problem, Result, Viewer, scope};
use crate::bodies::{Reservation, guarded};
use crate::runtime::{Committed, LiveTicket};
use crate::store::with_db_timeout;
use crate::ticket::{Caller, ForecastView, NewTicket, Summary, TicketView, trace_state};
use crate::value::{Rfc3339, Span, TicketId, limits};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(create_ticket)).routes(routes!(create_tickets)).routes(routes!(get_ticket))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TicketPath {
    /// The ticket's id.
    pub id: TicketId,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Hold the answer until the ticket finishes or this time is up, at most `5m`.
    #[param(value_type = Option<String>, example = "10s")]
    wait: Option<Span>,
}

impl Wait {
    fn checked(self) -> Result<Option<Span>> {
        if self.wait > Some(limits::WAIT) {
            return Err(Problem::invalid("wait", format!("the limit is {}", limits::WAIT)));
        }
        Ok(self.wait)
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CreateOptions {
    /// Hold the answer until the ticket finishes or this time is up, at most `5m`. A dry run does not wait.
    #[param(value_type = Option<String>, example = "10s")]
    wait: Option<Span>,
    /// Make every check and store nothing. The answer is a quote.
    dry_run: Option<bool>,
}

/// The deadline and forecast that a ticket would have if it were made now.
#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Quote {
    #[schema(required)]
    deadline: Option<Rfc3339>,
    forecast: ForecastView,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes an answer in the OpenAPI document")]
enum TicketOrQuote {
    Ticket(Box<TicketView>),
    Quote(Quote),
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    #[schema(max_items = 1000)]
    #[serde(deserialize_with = "up_to_a_batch")]
    tickets: Vec<NewTicket>,
}

/// Stops at the limit: a body of a million tiny tickets would take twenty times its size in memory.
fn up_to_a_batch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NewTicket>, D::Error> {
    struct Bounded;

    impl<'de> Visitor<'de> for Bounded {
        type Value = Vec<NewTicket>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of tickets")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let tickets = from_fn(|| list.next_element().transpose())
                .take(limits::BATCH_TICKETS)
                .collect::<Result<Vec<_>, _>>()?;
            if tickets.len() == limits::BATCH_TICKETS && list.next_element::<IgnoredAny>()?.is_some() {
                return Err(A::Error::custom(format!("the limit for a batch is {} tickets", limits::BATCH_TICKETS)));
            }
            Ok(tickets)
        }
    }

    deserializer.deserialize_seq(Bounded)
}

#[derive(ToSchema)]
struct Tickets {
    /// In the order of the request.
    #[schema(value_type = Vec<TicketView>)]
    items: Vec<Committed>,
}

impl Tickets {
    /// Streamed a ticket at a time: each lists all of its workflow's tasks, so a small batch can have a huge answer.
    fn into_response(self, api: Api) -> Response {
        let text = |text: &'static str| stream::iter([Ok(Bytes::from(text))]);
        let items = stream::iter(self.items).enumerate().then(move |(index, committed)| {
            let api = api.clone();
            let separator = if index == 0 { "" } else { "," };
            async move { api.json_of(api.runtime.snapshot(committed).await?, separator).await }
        });
        let items = items.map(|json| json.map_err(|problem| problem.detail().to_owned()));
        let body = Body::from_stream(text(r#"{"items":["#).chain(items).chain(text("]}")));
        (StatusCode::CREATED, [(header::CONTENT_TYPE, JSON)], body).into_response()
    }
}

impl Api {
    /// For the ticket that the route names.
    pub async fn ticket(&self, _: &Viewer, id: TicketId, wait: Option<Span>) -> Result<LiveTicket> {
        Ok(self.runtime.ticket(id, wait).await?)
    }

    /// Whether there is such a ticket for this key.
    pub async fn has_ticket(&self, by: &Viewer, id: TicketId) -> Result<bool> {
        Ok(with_db_timeout(self.store.is_in_scope(id, by.scope())).await?)
    }

    /// For lists, which leave out a ticket that has just been removed or cannot be read.
    pub async fn ticket_if_readable(&self, by: &Viewer, id: TicketId) -> Result<Option<LiveTicket>> {
        match self.ticket(by, id, None).await {
            Err(problem) if matches!(problem.code(), Code::NotFound | Code::Quarantined) => Ok(None),
            found => Ok(Some(found?).filter(|live| live.ticket.header().is_in(by.scope()))),
        }
    }

    /// What `render` makes of the ticket with all of its outputs. Keep the reservation until that has been sent.
    pub async fn view<T: Send + 'static>(
        &self,
        live: LiveTicket,
        render: impl FnOnce(&LiveTicket, TicketView) -> T + Send + 'static,
    ) -> Result<(T, Reservation)> {
        Ok(self.runtime.view(live, render).await?)
    }

    async fn json_of(&self, live: LiveTicket, prefix: &'static str) -> Result<Bytes> {
        let encode = move |live: &LiveTicket, view: TicketView| {
            let mut json = Vec::with_capacity(live.ticket.view_bytes() + 1024);
            json.extend(prefix.as_bytes());
            serde_json::to_writer(&mut json, &view).map(|()| json)
        };
        let (json, reservation) = self.view(live, encode).await?;
        Ok(guarded(json.map_err(Problem::internal)?, Some(reservation).filter(Reservation::is_taken)))
    }

    pub(super) async fn show(&self, live: LiveTicket) -> Result<Response> {
        Ok(([(header::CONTENT_TYPE, JSON)], self.json_of(live, "").await?).into_response())
    }
}

/// A `traceparent` that cannot be read is ignored, and its `tracestate` with it, as W3C Trace Context asks.
fn caller(by: &Client, headers: &HeaderMap) -> Caller {
    let traceparent = headers.get(const { HeaderName::from_static("traceparent") });
    let trace = traceparent.and_then(|value| value.to_str().ok()?.parse().ok());
    let state = headers.get_all(const { HeaderName::from_static("tracestate") });
    let trace_state = trace.and_then(|_| trace_state(state.iter().flat_map(|value| value.to_str())));
    Caller { actor: by.name().clone(), trace, trace_state }
}

/// Create a ticket
///
/// With a `key`, the request can be repeated safely. `traceparent` and `tracestate` are passed on to the engines.
///
/// With `dry_run`, it is refused as it would be otherwise. If it has made a ticket before, the quote is that ticket's.
#[utoipa::path(post, path = "/v1/tickets", tag = "tickets", security(("key" = ["client"])), params(CreateOptions),
    request_body(content = NewTicket, example = json!({"workflow": "refund", "data": {"amount": 120}, "deadline": "4h"})),
    responses((status = 201, description = "The ticket was made.", body = TicketView,
               headers(("Location" = String, description = "The ticket's path."))),
              (status = 200, description = "The ticket that the same request has made before, or a dry run's quote.",
               body = TicketOrQuote),
              (status = 404, description = "The workflow or its version does not exist."),
              (status = 409, description = "A different request has used this `key`.")))]
async fn create_ticket(
    api: Api,
    by: Client,
    Query(options): Query<CreateOptions>,
    request: Request,
) -> Result<Response> {
    let wait = Wait { wait: options.wait }.checked()?;
    let caller = caller(&by, request.headers());
    let (mut new, reservation) = api.new_ticket_bodies.object(request.into_body(), Limit::TICKET).await?;
    scope::stamp(by.scope(), &mut new)?;
    if options.dry_run == Some(true) {
        // Boxed, so that every creation does not carry this state.
        let live = with_reservation(reservation, Box::pin(api.runtime.quote(new, caller)).as_mut()).await?;
        let Summary { deadline, forecast, .. } = live.summary();
        return Ok(Json(Quote { deadline, forecast }).into_response());
    }
    let committed = with_reservation(reservation, pin!(api.runtime.create(new, caller, wait))).await?;
    let location = format!("/v1/tickets/{}", committed.id);
    let status = if committed.changed { StatusCode::CREATED } else { StatusCode::OK };
    let live = api.runtime.snapshot(committed).await?;
    Ok((status, [(header::LOCATION, location)], api.show(live).await?).into_response())
}

/// Create many tickets
///
/// All are made, or none. A request whose `key` has been used in the same way gives the ticket that it made then.
#[utoipa::path(post, path = "/v1/tickets/batch", tag = "tickets", security(("key" = ["client"])),
    request_body(content = Batch, example = json!({"tickets": [{"workflow": "refund", "data": {"amount": 120}},
                                                               {"workflow": "refund", "data": {"amount": 900}}]})),
    responses((status = 201, description = "All of the tickets exist.", body = Tickets),
              (status = 404, description = "A workflow or its version does not exist."),
              (status = 409, description = "A different request has used one of the keys.")))]
async fn create_tickets(api: Api, by: Client, headers: HeaderMap, body: Body) -> Result<Response> {
    let (Batch { mut tickets }, _reservation) = api.new_ticket_bodies.object(body, Limit::BATCH).await?;
    tickets.iter_mut().try_for_each(|new| scope::stamp(by.scope(), new))?;
    let items = api.runtime.create_batch(tickets, caller(&by, &headers)).await?;
    Ok(Tickets { items }.into_response(api))
}

/// Read a ticket
#[utoipa::path(get, path = "/v1/tickets/{id}", tag = "tickets", security(("key" = ["viewer"])), params(TicketPath, Wait),
    responses((status = 200, description = "The ticket, with its tasks.", body = TicketView)))]
async fn get_ticket(api: Api, by: Viewer, Path(path): Path<TicketPath>, Query(wait): Query<Wait>) -> Result<Response> {
    api.show(api.ticket(&by, path.id, wait.checked()?).await?).await
}
