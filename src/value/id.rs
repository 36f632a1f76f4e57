//! Identities.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use utoipa::ToSchema;

use super::Time;

/// One run of one process. It is never used again, so it serves as the epoch of that process's leases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReplicaId(pub i32);

/// A published version. Later publications, of any workflow, have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VersionId(pub i32);

/// A ticket's id.
// The microsecond of creation, then the replica: ids sort by arrival, and a database restored
// from a backup never issues one that engines have already seen.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr, ToSchema,
)]
#[schema(value_type = String, example = "331e2b7a4c1d8001")]
pub struct TicketId(pub i64);

impl TicketId {
    /// The low bits, which hold the issuing replica's id modulo 2,048.
    pub const REPLICA_BITS: u32 = 11;

    /// When the id was issued, give or take the microseconds that set a batch's ids apart.
    pub fn issued_at(self) -> Time {
        Time::from_micros(self.0 >> Self::REPLICA_BITS)
    }

    /// The least id that can be issued at or after `time`.
    pub fn first_at(time: Time) -> Self {
        Self(time.micros().saturating_mul(1 << Self::REPLICA_BITS))
    }
}

impl fmt::Display for TicketId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for TicketId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match i64::from_str_radix(text, 16) {
            Ok(id) if text.len() == 16 && !text.starts_with(['+', '-']) => Ok(Self(id)),
            _ => Err("not a ticket id"),
        }
    }
}

/// Issues one replica's ticket ids, in rising order.
#[derive(Debug)]
pub struct TicketIds {
    replica: ReplicaId,
    last_micros: i64,
}

impl TicketIds {
    pub fn new(replica: ReplicaId) -> Self {
        Self { replica, last_micros: 0 }
    }

    pub fn issue(&mut self, now: Time) -> TicketId {
        self.last_micros = now.micros().max(self.last_micros + 1);
        TicketId(
            (self.last_micros << TicketId::REPLICA_BITS) | (i64::from(self.replica.0) % (1 << TicketId::REPLICA_BITS)),
        )
    }
}

/// One call to an engine. Serials count up within a ticket and survive migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct AttemptId {
    pub ticket: TicketId,
    pub serial: u32,
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ticket, self.serial)
    }
}

impl FromStr for AttemptId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('-');
        parts
            .and_then(|(ticket, serial)| Some(Self { ticket: ticket.parse().ok()?, serial: serial.parse().ok()? }))
            .ok_or("not an attempt id")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_rise_and_differ_between_replicas_within_one_microsecond() {
        let now = Time::from_micros(1_800_000_000_000_000);
        let (mut ours, mut theirs) = (TicketIds::new(ReplicaId(1)), TicketIds::new(ReplicaId(2)));
        let (first, second) = (ours.issue(now), ours.issue(now));
        assert!(TicketId::first_at(now) <= first && first < second);
        assert_ne!(first, theirs.issue(now));
        assert_eq!((first.issued_at(), first.to_string().parse()), (now, Ok(first)));
    }
}
