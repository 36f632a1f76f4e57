//! Plans the documents that are stored with a `PUT`. The service checks each, and says what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Refusal, Service, Step};
use crate::cli::files::{Entry, Kind};
use crate::schedule::ScheduleDefinition;
use crate::value::{Json, TicketId, Time, limits};
use crate::workflow::{Evaluator, Version};

/// What earlier steps will store. The service cannot yet judge a reference to it.
#[derive(Default)]
pub(super) struct Ahead {
    pub calendars: BTreeSet<String>,
    /// Each one's next default version, or None if its file has a fault.
    pub workflows: BTreeMap<String, Option<Arc<Version>>>,
}

#[derive(Deserialize)]
struct Changes {
    changed: Vec<String>,
}

/// The step, unless the service matches the document already. The inner error is a fault of the document.
pub(super) async fn plan(service: &Service, entry: &Entry, ahead: &Ahead) -> Result<Result<Option<Step>, String>> {
    let Entry { kind, name, .. } = entry;
    let fields = Json::of(&entry.body).members().unwrap_or_default();
    let mut body = Json::of(&entry.body);
    // The API would keep headers that a file no longer has.
    if *kind == Kind::Engine && !fields.contains_key("headers") {
        body = body.merged(&Json::of(&serde_json::json!({"headers": {}})));
    }
    let field_ahead = match kind {
        Kind::Pool => {
            let is_ahead = |named: &Json| ahead.calendars.iter().any(|calendar| Json::of(calendar) == *named);
            // The service looks the calendar up last, and refuses one for a pool that has no slots.
            let is_staffed = fields.get("slots").is_some_and(|slots| slots.text() != "0");
            (is_staffed && fields.get("calendar").is_some_and(is_ahead)).then_some("calendar")
        }
        Kind::Schedule => match check_schedule(entry, ahead) {
            Ok(is_ahead) => is_ahead.then_some("ticket"),
            Err(fault) => return Ok(Err(fault)),
        },
        _ => None,
    };
    let path = format!("{kind}s/{name}");
    let changed = match service.send(Method::PUT, &format!("{path}?dry_run=true"), Some(&body)).await? {
        Ok(Changes { changed }) if changed.is_empty() => return Ok(Ok(None)),
        Ok(Changes { changed }) => changed,
        Err(Refusal { field: Some(field), .. }) if field.split('.').next() == field_ahead => vec![field],
        Err(Refusal { detail, .. }) => return Ok(Err(detail)),
    };
    let is_new = service.get::<IgnoredAny>(*kind, name).await?.is_none();
    let summary = match (is_new, kind) {
        (false, _) => changed.join(", "),
        (true, Kind::Engine | Kind::Subscription) if !fields.contains_key("secret") => {
            "to verify its signatures, give it a `secret`".into()
        }
        (true, _) => String::new(),
    };
    Ok(Ok(Some(Step { kind: *kind, name: name.clone(), is_new, summary, method: Method::PUT, path, body })))
}

/// Returns whether its tickets will be on a version that is yet to be published. If so, it is checked against that.
fn check_schedule(entry: &Entry, ahead: &Ahead) -> Result<bool, String> {
    let schedule: ScheduleDefinition = entry.parse()?;
    let now = Time::from_micros(jiff::Timestamp::now().as_microsecond());
    let request = schedule.request(&entry.name, now);
    let version = match ahead.workflows.get(&*request.workflow) {
        Some(Some(version)) if request.version.is_none_or(|pinned| pinned == version.number) => version,
        Some(None) => return Ok(true),
        _ => return Ok(false),
    };
    schedule.recurrence().and_then(|_| schedule.check_ticket()).map_err(|refusal| refusal.to_string())?;
    let admitted = request.check().and_then(|()| request.admit(version.clone()));
    let mut evaluator = Evaluator::default();
    evaluator.allow(limits::TASK_STEPS);
    let admitted = admitted.and_then(|new| new.choose_sla(TicketId::default(), &mut evaluator, now));
    admitted.map(|_| true).map_err(|refusal| format!("ticket: {refusal}"))
}
