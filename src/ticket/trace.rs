//! W3C trace context: one trace follows a ticket from its caller to its engines.

use std::fmt;
use std::hash::BuildHasher;
use std::str::FromStr;

use rustc_hash::FxSeededState;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::value::{AttemptId, TicketId};

/// The value of a `traceparent` header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Trace {
    pub trace_id: u128,
    pub span_id: u64,
    pub flags: u8,
}

impl Trace {
    /// A ticket's own span, in its caller's trace if there is one. Any replica derives the same.
    pub fn of_ticket(ticket: TicketId, caller: Option<Self>) -> Self {
        let own_trace = (u128::from(ticket.0.unsigned_abs()) << 64) | u128::from(span_id(ticket, u32::MAX));
        Self {
            trace_id: caller.map_or(own_trace, |caller| caller.trace_id),
            span_id: span_id(ticket, 0),
            flags: caller.map_or(1, |caller| caller.flags),
        }
    }

    pub fn of_attempt(attempt: AttemptId, caller: Option<Self>) -> Self {
        Self { span_id: span_id(attempt.ticket, attempt.serial), ..Self::of_ticket(attempt.ticket, caller) }
    }
}

fn span_id(ticket: TicketId, serial: u32) -> u64 {
    FxSeededState::with_seed(1).hash_one((ticket, serial)).max(1)
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}

impl FromStr for Trace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut fields = text.split('-');
        let mut hex = |digits: usize| {
            let field = fields.next().filter(|field| field.len() == digits)?;
            u128::from_str_radix(field, 16).ok()
        };
        match (hex(2), hex(32), hex(16), hex(2)) {
            (Some(..0xff), Some(trace_id @ 1..), Some(span_id @ 1..), Some(flags)) => {
                Ok(Self { trace_id, span_id: span_id as u64, flags: flags as u8 })
            }
            _ => Err("not a traceparent"),
        }
    }
}
