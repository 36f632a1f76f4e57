//! The one gate for keys that are limited to a tenant or to some workflows.
//!
//! Every request with such a key passes here, to the API or to the console, before its handler runs. A route is closed
//! to it unless it is named here, so a new one cannot leak by oversight.

use axum::extract::{FromRequestParts, MatchedPath, RawPathParams};
use axum::http::request::Parts;

use super::{Api, Code, Principal, Problem, Result};
use crate::store::with_db_timeout;
use crate::ticket::{NewTicket, Refusal};
use crate::value::{Scope, TicketId, excerpt, limits};

/// What a route is about.
enum Subject {
    /// One ticket, and whatever belongs to it.
    Ticket,
    Workflow,
    /// It hands the scope to the query that finds its tickets, or has nothing to do with any.
    Own,
    /// All tickets at once, or the set-up of the service.
    Everyone,
}

fn subject(route: &str) -> Subject {
    let segments: Vec<_> = route.split('/').skip(2).collect();
    match segments[..] {
        ["tickets", "{id}", ..] => Subject::Ticket,
        ["workflows", "{name}", ..] => Subject::Workflow,
        ["tickets"] | ["tickets", "batch"] | ["workflows"] | ["reports", ..] | ["calendars", ..] => Subject::Own,
        ["pools", "{name}", "claim" | "claims" | "queue"] | ["work", ..] => Subject::Own,
        [] if route == "/console" => Subject::Own,
        _ => Subject::Everyone,
    }
}

/// Whether a key with this scope can use a route at all.
pub fn is_open_to(scope: &Scope, route: &str) -> bool {
    !scope.is_limited() || !matches!(subject(route), Subject::Everyone)
}

impl Api {
    /// Who makes a request, if their key lets them.
    pub async fn admit(&self, key: &str, request: &mut Parts) -> Result<Principal> {
        let principal = self.authenticate(key).await?;
        if principal.scope.is_limited() {
            // Boxed, so that the future of every request does not carry a query's worth of state.
            Box::pin(self.check_route(&principal.scope, request)).await?;
        }
        Ok(principal)
    }

    async fn check_route(&self, scope: &Scope, request: &mut Parts) -> Result<()> {
        // A path that cannot be read is left to its handler, which refuses it.
        let parameters = RawPathParams::from_request_parts(request, &()).await.ok();
        let first = parameters.iter().flatten().next().map(|(_, value)| value);
        match (subject(request.extensions.get().map_or("", MatchedPath::as_str)), first) {
            (Subject::Ticket, Some(id)) if let Ok(id) = id.parse() => self.check_ticket(scope, id).await,
            (Subject::Workflow, Some(name)) => Ok(check_workflow(scope, name)?),
            (Subject::Ticket | Subject::Workflow | Subject::Own, _) => Ok(()),
            (Subject::Everyone, _) => {
                Err(Problem::new(Code::Forbidden, "this needs a key that is not limited to a tenant or to workflows"))
            }
        }
    }

    /// To a key, a ticket outside its scope is one that does not exist.
    pub(super) async fn check_ticket(&self, scope: &Scope, id: TicketId) -> Result<()> {
        if scope.is_limited() && !with_db_timeout(self.store.is_in_scope(id, scope)).await? {
            return Err(Refusal::UnknownTicket(id).into());
        }
        Ok(())
    }
}

pub(super) fn check_workflow(scope: &Scope, name: &str) -> Result<(), Refusal> {
    match scope.covers_workflow(name) {
        true => Ok(()),
        false => Err(Refusal::UnknownWorkflow(excerpt(name, limits::KEY_BYTES).into())),
    }
}

/// The tenant that a request is for: the key's own, or else the one that it names.
pub(super) fn tenant<'a>(scope: &'a Scope, named: Option<&'a str>) -> Result<Option<&'a str>> {
    match (scope.tenant.as_deref(), named) {
        (Some(own), Some(named)) if own != named => {
            Err(Problem::new(Code::Forbidden, format!("this key works only for the tenant {own:?}")))
        }
        (own, named) => Ok(own.or(named)),
    }
}

/// Gives a new ticket the key's tenant.
pub(super) fn stamp(scope: &Scope, request: &mut NewTicket) -> Result<()> {
    request.tenant = tenant(scope, request.tenant.as_deref())?.map(Into::into);
    Ok(check_workflow(scope, &request.workflow)?)
}
