//! W3C trace context: one trace follows a ticket from its caller to its engines.

use std::fmt;
use std::hash::BuildHasher;
use std::str::FromStr;

use rustc_hash::FxSeededState;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::value::{AttemptId, Name, TicketId};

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

/// The `tracestate` to pass on, from the values of that header. W3C Trace Context asks for 512 characters to be kept,
/// in whole members, and for those of over 128 to go first and then the last ones.
pub fn trace_state<'a>(values: impl Iterator<Item = &'a str>) -> Option<Name> {
    const MAX_CHARS: usize = 512;
    let members = values.flat_map(|value| value.split(',')).map(str::trim);
    let mut members: Vec<_> = members.filter(|member| !member.is_empty()).take(32).collect();
    while members.join(",").len() > MAX_CHARS {
        members.remove(members.iter().rposition(|member| member.len() > 128).unwrap_or(members.len() - 1));
    }
    (!members.is_empty()).then(|| members.join(",").into())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_state_is_joined_and_cut_at_whole_members() {
        assert_eq!(trace_state(["a=1, b=2", "", "c=3"].into_iter()).unwrap(), "a=1,b=2,c=3");
        assert_eq!(trace_state([" "].into_iter()), None);
        let (long, short) = (format!("long={}", "x".repeat(200)), format!("k={}", "y".repeat(98)));
        let values = std::iter::once(&*long).chain([&*short; 6]);
        assert_eq!(trace_state(values).unwrap(), [&*short; 5].join(","));
    }
}
