//! What a workflow promises, as users write it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::document::Document;
use super::fields::Cursor;
use crate::calendar::OpenSpan;
use crate::value::{Span, TicketValue, limits};

/// The time that some tickets have. It counts on the ticket's clock: from `opened_at`, less the time stopped.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SlaDefinition {
    /// Shown as the ticket's `sla`.
    #[schema(example = "P1")]
    pub name: String,
    /// A CEL condition over `data` and `ticket`. The last SLA has none, and every other has one.
    pub when: Option<String>,
    /// The time until the ticket's deadline. Beside a calendar, give it in hours or less.
    #[schema(value_type = Span)]
    pub within: OpenSpan,
    /// The calendar whose open hours count. Without one, all time does.
    pub calendar: Option<String>,
    /// Takes the place of the workflow's `value`.
    pub value: Option<TicketValue>,
    /// For some tasks, the time within which each is to be done.
    #[schema(value_type = Option<std::collections::BTreeMap<String, Span>>)]
    pub tasks: Option<IndexMap<String, OpenSpan>>,
}

pub(super) fn slas(cursor: &Cursor<'_>) -> Option<Vec<SlaDefinition>> {
    match cursor.value {
        Document::List(slas) if slas.len() > limits::SLAS => {
            cursor.refuse(format_args!("{} are more than the limit of {}", slas.len(), limits::SLAS))
        }
        // With one left out, the rules would judge the others by the wrong positions.
        Document::List(slas) => cursor.list(sla).filter(|read| read.len() == slas.len()),
        _ => cursor.list(sla),
    }
}

fn sla(cursor: &Cursor<'_>) -> Option<SlaDefinition> {
    cursor.object("an SLA, such as {name: P1, within: 4h}", |fields| {
        let name = fields.required("name", |it| it.text());
        let when = fields.optional("when", |it| it.expression());
        let within = fields.required("within", |it| it.duration());
        let calendar = fields.optional("calendar", |it| it.text());
        let value = fields.optional("value", |it| it.ticket_value());
        let tasks = fields.optional("tasks", |it| it.map(|it| it.duration()));
        Some(SlaDefinition { name: name?, when, within: within?, calendar, value, tasks })
    })
}
