//! What admins have set up, as of one revision.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::calendar::Calendars;
use crate::ticket::Refusal;
use crate::value::{Name, Scope, Time, VersionId, excerpt, limits};

#[derive(Debug, Default)]
pub struct Catalog {
    pub revision: i64,
    pub workflows: BTreeMap<Name, Published>,
    pub engines: BTreeMap<Name, Arc<Engine>>,
    pub subscriptions: Vec<Subscription>,
    pub calendars: Calendars,
    /// By pool.
    pub staffing: BTreeMap<Name, Staffing>,
}

/// How a team of people is staffed. They are its pool's slots even while none of them is claiming.
#[derive(Clone, Debug)]
pub struct Staffing {
    pub slots: u32,
    /// When they work. Without one, always.
    pub calendar: Option<Name>,
}

#[derive(Debug)]
pub struct Published {
    pub default: u32,
    /// In the order of their numbers, from 1.
    pub versions: Vec<VersionId>,
}

impl Catalog {
    /// The calendar of each pool that has one, by the name of the pool.
    pub fn pool_calendars(&self) -> Calendars {
        let calendar = |staffing: &Staffing| self.calendars.get(staffing.calendar.as_ref()?).cloned();
        self.staffing.iter().filter_map(|(pool, staffing)| Some((pool.clone(), calendar(staffing)?))).collect()
    }

    /// A workflow's version with this number, or else its default one.
    pub fn version(&self, workflow: &str, number: Option<u32>) -> Result<VersionId, Refusal> {
        let name = || Name::from(excerpt(workflow, limits::KEY_BYTES));
        let published = self.workflows.get(workflow).ok_or_else(|| Refusal::UnknownWorkflow(name()))?;
        let number = number.unwrap_or(published.default);
        let id = number.checked_sub(1).and_then(|index| published.versions.get(index as usize));
        id.copied().ok_or_else(|| Refusal::UnknownVersion(name(), number))
    }
}

#[derive(Debug)]
pub struct Engine {
    pub name: Name,
    pub url: url::Url,
    pub pool: Name,
    pub slots: u32,
    pub secret: Secret,
    /// The secret before the last rotation, and when it was replaced.
    pub previous_secret: Option<(Secret, Time)>,
    /// Sent on each call. The names are in lower case.
    pub headers: Vec<(Name, Secret)>,
    pub draining: bool,
}

#[derive(Clone, Debug)]
pub struct Subscription {
    pub name: Name,
    pub url: url::Url,
    pub events: Vec<Topic>,
    pub scope: Scope,
    pub secret: Secret,
}

/// What a subscriber can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Topic {
    #[serde(rename = "ticket.completed")]
    TicketCompleted,
    #[serde(rename = "ticket.failed")]
    TicketFailed,
    #[serde(rename = "ticket.cancelled")]
    TicketCancelled,
    #[serde(rename = "ticket.at_risk")]
    TicketAtRisk,
    #[serde(rename = "ticket.late")]
    TicketLate,
    #[serde(rename = "task.late")]
    TaskLate,
}

/// A signing secret (`whsec_` and then base64), or the value of an engine's header. It does not print.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}
