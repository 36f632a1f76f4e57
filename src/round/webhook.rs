//! Turns history into webhooks, which commit with the change that they report.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::catalog::{Catalog, Subscription, Topic};
use crate::ticket::{HistoryEntry, HistoryKind, Summary, Ticket};
use crate::value::{Json, Name, Rfc3339};

/// The webhooks of one write. They all show the ticket as that write leaves it, which is therefore stored only once.
#[derive(Debug)]
pub struct Webhooks {
    /// The end of every body.
    pub tail: String,
    /// The subscription, and the start of the body.
    pub deliveries: Vec<(Name, String)>,
}

/// What a subscriber is sent.
#[derive(Serialize, ToSchema)]
pub struct Webhook {
    #[serde(rename = "type")]
    topic: Topic,
    timestamp: Rfc3339,
    data: WebhookData,
}

#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct WebhookData {
    /// For `task.late`, the task's id.
    #[schema(value_type = Option<String>)]
    task: Option<Name>,
    /// The ticket, just after the event.
    // Last, and left as null until the body is put together.
    #[serialize_always]
    #[schema(value_type = Summary, required = true)]
    ticket: Option<Summary>,
}

pub(super) fn of(ticket: &Ticket, history: &[HistoryEntry], catalog: &Catalog) -> Option<Webhooks> {
    const NO_TICKET: &str = "null}}";
    let mut deliveries = Vec::new();
    for (entry, topic) in history.iter().filter_map(|entry| Some((entry, topic(entry.kind)?))) {
        let is_subscribed = |to: &&Subscription| to.events.contains(&topic) && ticket.header().is_in(&to.scope);
        for subscription in catalog.subscriptions.iter().filter(is_subscribed) {
            let data = WebhookData { task: entry.task.clone(), ticket: None };
            let body = Json::of(&Webhook { topic, timestamp: entry.at, data });
            deliveries.push((subscription.name.clone(), body.text().trim_end_matches(NO_TICKET).to_owned()));
        }
    }
    let now = history.last().filter(|_| !deliveries.is_empty())?.at.0;
    Some(Webhooks { tail: [Json::of(&ticket.summary(&catalog.calendars, now)).text(), "}}"].concat(), deliveries })
}

fn topic(kind: HistoryKind) -> Option<Topic> {
    match kind {
        HistoryKind::Completed => Some(Topic::TicketCompleted),
        HistoryKind::Failed => Some(Topic::TicketFailed),
        HistoryKind::Cancelled => Some(Topic::TicketCancelled),
        HistoryKind::AtRisk => Some(Topic::TicketAtRisk),
        HistoryKind::Late => Some(Topic::TicketLate),
        HistoryKind::TaskLate => Some(Topic::TaskLate),
        _ => None,
    }
}
