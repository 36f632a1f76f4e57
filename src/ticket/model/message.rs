//! What parents and children tell each other. A transition changes only one ticket, so they go through an outbox.
//!
//! A message is stored in the commit of its sender's change, and deleted in that of its recipient's. Those of one sender
//! arrive in order but may arrive twice, so commands are numbered, and a report names the last one that was followed.

use serde::{Deserialize, Serialize};

use super::{Caller, Failure, FailureCode, NewTicket, Parent, Trace};
use crate::value::{Json, Name, TicketId, TicketValue, Time, When};

#[derive(Clone, Debug)]
pub struct Message {
    pub recipient: TicketId,
    pub body: MessageBody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageBody {
    /// Creates the recipient.
    Start(Box<Start>),
    #[serde(rename = "order")]
    Command {
        parent: TicketId,
        serial: u32,
        #[serde(rename = "order")]
        command: ChildCommand,
    },
    Report(Report),
    /// A child that had failed is under way again.
    Resumed {
        child: TicketId,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub parent: Parent,
    pub workflow: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Name>,
    pub data: Json,
    pub deadline: Option<Time>,
    #[serde(default, skip_serializing_if = "TicketValue::is_default")]
    pub value: TicketValue,
    pub trace: Trace,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_state: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildCommand {
    Pause { stop_clock: bool },
    Resume,
    Cancel,
    Retry,
    Undo,
    Deadline(Option<Time>),
    Value(TicketValue),
}

/// A child has finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub child: TicketId,
    #[serde(rename = "heard")]
    pub last_command: u32,
    pub result: Result<Json, Failure>,
    /// Whether it has done something that is not compensated.
    pub owes: bool,
}

impl Start {
    pub fn request(&self) -> (NewTicket, Caller) {
        let request = NewTicket {
            workflow: self.workflow.clone(),
            tenant: self.tenant.clone(),
            data: Some(self.data.clone()),
            deadline: self.deadline.map(When::At),
            value: Some(self.value),
            ..NewTicket::default()
        };
        let actor = self.parent.ticket.to_string().into();
        (request, Caller { actor, trace: Some(self.trace), trace_state: self.trace_state.clone() })
    }
}

impl Message {
    /// What to tell the sender when the recipient does not exist and cannot be made.
    pub fn bounce(&self, cause: &str) -> Option<Self> {
        let (recipient, last_command) = match self.body {
            MessageBody::Start(ref start) => (start.parent.ticket, start.parent.last_command),
            MessageBody::Command { parent, serial, command: ChildCommand::Retry | ChildCommand::Undo } => {
                (parent, serial)
            }
            MessageBody::Command { .. } | MessageBody::Report(_) | MessageBody::Resumed { .. } => return None,
        };
        let result = Err(Failure::new(FailureCode::ChildLost, cause));
        Some(Self {
            recipient,
            body: MessageBody::Report(Report { child: self.recipient, last_command, result, owes: false }),
        })
    }

    pub fn bytes(&self) -> usize {
        match &self.body {
            MessageBody::Start(start) => start.data.bytes(),
            MessageBody::Report(Report { result: Ok(output), .. }) => output.bytes(),
            MessageBody::Command { .. } | MessageBody::Report(_) | MessageBody::Resumed { .. } => 0,
        }
    }
}
