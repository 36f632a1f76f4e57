//! One replica's part in the cluster: its pools, its polls, and its rounds from the read to the commit.
//!
//! It knows the database only as the trait [`Database`], and has no clock, socket or thread. So the seeded tests run
//! this very code, with their faults injected at every await. Whoever drives it calls [`Replica::join`], and then
//! again and again [`Replica::prepare`], [`commit`] and [`Replica::settle`].
//!
//! After an [`Interruption`] it calls [`Replica::disconnect`] and joins again. The replica keeps the engines' replies,
//! and rebuilds all else from the store. An attempt that is on record there but that no replica has in flight is sent
//! again.

mod commit;
mod database;
mod leases;
mod polling;
mod state;
#[cfg(test)]
mod tests;

pub use commit::{commit, halves};
pub use database::*;
pub use state::{Changed, Interruption, Owners, Replica, ReplicaSettings};
