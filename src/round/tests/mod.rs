//! Replicas of the real [`Core`](super::Core) over a model of the store, in virtual time.

mod cluster;
mod family;
mod faults;
mod store;
