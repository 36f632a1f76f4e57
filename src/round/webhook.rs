//! Turns history into webhooks, which commit with the change that they report.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Subscription, Topic};
use crate::ticket::{Entry, Happening, Summary, Ticket};
use crate::value::{Json, Name, Rfc3339, TicketId};

#[derive(Debug)]
pub struct Delivery {
    pub ticket: TicketId,
    pub subscription: Name,
    pub body: Json,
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
    ticket: Summary,
    /// For `task.late`, the task's id.
    #[schema(value_type = Option<String>)]
    task: Option<Name>,
}

pub(super) fn deliveries(ticket: &Ticket, entry: &Entry, subscriptions: &[Subscription], into: &mut Vec<Delivery>) {
    let topic = match entry.what {
        Happening::Completed => Topic::TicketCompleted,
        Happening::Failed => Topic::TicketFailed,
        Happening::Cancelled => Topic::TicketCancelled,
        Happening::AtRisk => Topic::TicketAtRisk,
        Happening::Late => Topic::TicketLate,
        Happening::TaskLate => Topic::TaskLate,
        _ => return,
    };
    let body = std::cell::LazyCell::new(|| {
        let data = WebhookData { ticket: ticket.summary(entry.at.0), task: entry.task.clone() };
        Json::of(&Webhook { topic, timestamp: entry.at, data })
    });
    for Subscription { name, events, workflow, .. } in subscriptions {
        if events.contains(&topic) && workflow.as_ref().is_none_or(|workflow| *workflow == ticket.head().workflow) {
            into.push(Delivery { ticket: ticket.id(), subscription: name.clone(), body: body.clone() });
        }
    }
}
