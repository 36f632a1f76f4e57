//! What callers ask of tickets, and why they may be refused.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use utoipa::ToSchema;

use super::{Status, Trace};
use crate::value::{Json, JsonError, Name, Rfc3339, TicketId, TicketValue, VersionId, When, check_name, limits};
use crate::workflow::{Version, Violation, WhenLate, Workflow};

/// Who asks.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub actor: Name,
    pub trace: Option<Trace>,
    pub trace_state: Option<Name>,
}

/// Who gives a command, and why. History keeps both.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    pub name: Name,
    pub reason: Option<Box<str>>,
}

impl Actor {
    pub fn new(name: Name, reason: Option<String>) -> Result<Self, Refusal> {
        if let Some(bytes) = reason.as_ref().map(String::len).filter(|&bytes| bytes > limits::REASON_BYTES) {
            let cause = format!("{bytes} bytes are more than the limit of {}", limits::REASON_BYTES);
            return Err(Refusal::PastLimit { field: "reason", cause });
        }
        Ok(Self { name, reason: reason.filter(|reason| !reason.trim().is_empty()).map(Into::into) })
    }
}

impl<T: Into<Name>> From<T> for Actor {
    fn from(name: T) -> Self {
        Self { name: name.into(), reason: None }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTicket {
    #[schema(value_type = String, example = "refund")]
    pub workflow: Name,
    /// The workflow's default version if absent.
    #[schema(minimum = 1)]
    pub version: Option<u32>,
    /// Any JSON, up to 1 MiB. `{}` if absent.
    #[schema(value_type = Value)]
    #[serde(default)]
    pub data: Option<Json>,
    /// A duration from now, or an RFC 3339 time. That of the workflow or its SLA if absent.
    #[schema(value_type = Option<String>, example = "4h")]
    pub deadline: Option<When>,
    /// When its clock started, as for a case that came in earlier. Now if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Rfc3339>,
    /// That of the workflow or its SLA if absent.
    pub value: Option<TicketValue>,
    /// The workflow's `when_late` if absent.
    pub when_late: Option<WhenLate>,
    /// Whose ticket it is. A key that has a tenant always gives its own.
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Name>,
    /// Unique within the workflow and the tenant. The same request again returns the same ticket.
    pub key: Option<String>,
    /// Strings to search by.
    pub labels: Option<BTreeMap<String, String>>,
    #[serde(skip)]
    pub fingerprint: OnceLock<String>,
    /// What one version's `data_schema` says of the data.
    #[serde(skip)]
    pub admission: OnceLock<Admission>,
}

/// What no two tickets share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UniqueKey {
    pub key: String,
    pub workflow: Name,
    pub tenant: Option<Name>,
}

type Admission = (VersionId, Result<(), Refusal>);

/// A JSON merge patch.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// Merged into the data; a member set to null goes. Runs that have gone out keep their input.
    #[schema(value_type = Value)]
    #[serde(default, with = "double_option")]
    pub data: Option<Option<Json>>,
    /// A duration from now, an RFC 3339 time, or null for none.
    #[schema(value_type = Option<String>, example = "30m")]
    #[serde(default, with = "double_option")]
    pub deadline: Option<Option<When>>,
    /// Null for that of the workflow or its SLA. Its children get it too.
    #[serde(default, with = "double_option")]
    pub value: Option<Option<TicketValue>>,
    /// Merged into the labels; one set to null goes.
    #[serde(default, with = "double_option")]
    pub labels: Option<Option<BTreeMap<String, Option<String>>>>,
    /// Why, for the ticket's history.
    pub reason: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Migration {
    pub target: Arc<Version>,
    /// From the old id of a task to its new one.
    pub rename: Arc<BTreeMap<Name, Name>>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Pause {
        stop_clock: bool,
    },
    Resume,
    Cancel,
    Retry,
    Undo,
    Patch(Patch),
    /// With a `task`, it is for that one alone, which has to be waiting.
    Signal {
        name: Name,
        body: Json,
        task: Option<Name>,
        idempotency_key: Option<String>,
    },
    Rewind {
        task: Name,
    },
    Assign {
        task: Name,
        assignee: Option<Name>,
    },
    Release {
        task: Name,
    },
    Settle {
        task: Name,
        settlement: Settlement,
    },
    Migrate(Migration),
}

/// How an operator ends a task.
#[derive(Clone, Debug)]
pub enum Settlement {
    Complete(Json),
    Skip,
    Fail { error: Option<String> },
}

impl Settlement {
    /// The status that it gives the task.
    pub(in crate::ticket) fn status(&self) -> &'static str {
        match self {
            Self::Complete(_) => "succeeded",
            Self::Skip => "bypassed",
            Self::Fail { .. } => "failed",
        }
    }
}

/// What an engine reports about an attempt that it has accepted, or a worker about one that it has claimed.
#[derive(Clone, Debug)]
pub enum Callback {
    Complete(Json),
    Fail {
        error: String,
        retry: bool,
    },
    Heartbeat,
    /// It gives the attempt back, undone.
    Release,
    /// It sent something that could not be taken, for this reason.
    Refused(String),
}

/// Why a request changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no ticket {0}")]
    UnknownTicket(TicketId),
    #[error("there is no workflow {0:?}")]
    UnknownWorkflow(Name),
    #[error("workflow {0:?} has no version {1}")]
    UnknownVersion(Name, u32),
    #[error("no task of this ticket's version waits for a signal {0:?}")]
    UnknownSignal(Name),
    #[error("this ticket's version has no task {0:?}")]
    UnknownTask(Name),
    #[error("there is no pool {0:?}")]
    UnknownPool(Name),
    #[error("{0}")]
    NotClaimable(String),
    #[error("the ticket cannot be erased: {0}")]
    InUse(String),
    #[error("{field}: {cause}")]
    Invalid { field: &'static str, cause: String },
    #[error("{field}: {cause}")]
    PastLimit { field: &'static str, cause: String },
    #[error("data does not meet the workflow's data_schema: {0}")]
    DataSchema(String),
    #[error("it does not meet the output_schema of task {task:?}: {cause}")]
    OutputSchema { task: Name, cause: String },
    #[error("key {key:?} belongs to ticket {ticket}, which a different request made")]
    KeyTaken { key: String, ticket: TicketId },
    #[error("the ticket is {}, {why}", status.as_str())]
    WrongStatus { status: Status, why: &'static str },
    #[error("task {task:?} {why}")]
    WrongTaskStatus { task: Name, why: &'static str },
    #[error("no task waits for signal {name:?} now, and {why}")]
    NotAwaited { name: Name, why: &'static str },
    #[error("task {task:?} does not wait for signal {name:?} now")]
    NotAwaitedBy { name: Name, task: Name },
    #[error("the migration would break the ticket")]
    UnsafeMigration(Vec<Violation>),
    #[error("this attempt has ended, or has been replaced or called off; stop working on it")]
    AttemptReplaced,
    #[error("pool {0:?} has reached its limit of queued tasks; try again when it has caught up")]
    PoolFull(Name),
    #[error("the ticket is quarantined, and takes only `retry`: {0}")]
    Quarantined(String),
    #[error("the stored version cannot be read: {0}")]
    DamagedVersion(String),
    #[error("the database refuses to store the ticket: {0}")]
    Unstorable(String),
    #[error("tickets[{index}]: {refusal}")]
    InBatch { index: usize, refusal: Box<Refusal> },
}

impl Refusal {
    pub fn not_claimable(why: &str) -> Self {
        Self::NotClaimable(format!("the task cannot be claimed: {why}"))
    }

    /// A worker has to hear of such a refusal of its result before the attempt's lease runs out.
    pub fn may_leave_attempt_open(&self) -> bool {
        *self != Self::AttemptReplaced
    }
}

impl NewTicket {
    /// Checks all that does not depend on the workflow.
    pub fn check(&self) -> Result<(), Refusal> {
        check_name(&self.workflow).map_err(|cause| Refusal::Invalid { field: "workflow", cause })?;
        self.tenant
            .as_deref()
            .map(check_name)
            .transpose()
            .map_err(|cause| Refusal::Invalid { field: "tenant", cause })?;
        self.data.as_ref().map(check_data).transpose()?;
        self.key.as_deref().map(|key| check_key("key", key)).transpose()?;
        // Worked out now, so that no round has to.
        self.fingerprint();
        self.labels.as_ref().map_or(Ok(()), check_labels)
    }

    pub fn unique_key(&self) -> Option<UniqueKey> {
        Some(UniqueKey { key: self.key.clone()?, workflow: self.workflow.clone(), tenant: self.tenant.clone() })
    }

    /// Of a request with a key: equal for those that differ only in the layout of their JSON.
    pub fn fingerprint(&self) -> Option<&String> {
        self.key.as_ref().map(|_| self.fingerprint.get_or_init(|| self.digest()))
    }

    fn digest(&self) -> String {
        let mut digest = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
        digest.update(Json::of(&(self.version, self.deadline, self.when_late, &self.labels)).text().as_bytes());
        // Only if it is given, so that requests from before there were values keep their fingerprints.
        if let Some(value) = self.value {
            digest.update(format!("value {} ", value.get()).as_bytes());
        }
        if let Some(opened_at) = self.opened_at {
            digest.update(format!("opened {opened_at} ").as_bytes());
        }
        if let Some(data) = &self.data {
            data.canonical(&mut |piece| digest.update(piece.as_bytes()));
        }
        digest.finish().as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }
}

pub(in crate::ticket) fn check_data(data: &Json) -> Result<(), Refusal> {
    let past_limit = |error: JsonError| Refusal::PastLimit { field: "data", cause: error.to_string() };
    data.check(limits::PAYLOAD_BYTES).map_err(past_limit)
}

pub fn check_key(field: &'static str, key: &str) -> Result<(), Refusal> {
    if key.is_empty() {
        return Err(Refusal::Invalid { field, cause: "is empty".into() });
    }
    check_searchable(field, key)
}

pub(in crate::ticket) fn check_labels(labels: &BTreeMap<String, String>) -> Result<(), Refusal> {
    let field = "labels";
    if labels.len() > limits::LABELS {
        return Err(Refusal::PastLimit { field, cause: format!("are more than the limit of {}", limits::LABELS) });
    }
    labels.iter().try_for_each(|(name, value)| {
        check_searchable(field, name)?;
        if name.is_empty() || name.contains('=') {
            return Err(Refusal::Invalid { field, cause: format!("the name {name:?} is empty or holds `=`") });
        }
        check_searchable(field, value)
    })
}

/// Text that PostgreSQL can index.
fn check_searchable(field: &'static str, text: &str) -> Result<(), Refusal> {
    if text.len() > limits::KEY_BYTES {
        let cause = format!("{} bytes are more than the limit of {}", text.len(), limits::KEY_BYTES);
        return Err(Refusal::PastLimit { field, cause });
    }
    match text.contains('\0') {
        true => Err(Refusal::Invalid { field, cause: format!("{text:?} holds a NUL character") }),
        false => Ok(()),
    }
}

/// A request that its version has admitted.
pub struct Admitted<'a> {
    pub request: &'a NewTicket,
    pub version: Arc<Version>,
    pub data: Json,
    /// The position of its SLA, once that is chosen.
    pub(in crate::ticket) sla: Option<usize>,
}

impl NewTicket {
    /// The outcome is remembered, so a large request can be checked before it reaches a round.
    pub fn admit(&self, version: Arc<Version>) -> Result<Admitted<'_>, Refusal> {
        let data = self.data.clone().unwrap_or_else(Json::empty_object);
        let check = || check_schema(&version.workflow, &data);
        match self.admission.get_or_init(|| (version.id, check())) {
            (checked, verdict) if *checked == version.id => verdict.clone()?,
            _ => check()?,
        }
        Ok(Admitted { request: self, version, data, sla: None })
    }
}

pub(in crate::ticket) fn check_schema(workflow: &Workflow, data: &Json) -> Result<(), Refusal> {
    workflow.data_schema.as_ref().map_or(Ok(()), |schema| schema.check(data).map_err(Refusal::DataSchema))
}
