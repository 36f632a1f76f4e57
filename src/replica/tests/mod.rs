//! Real [`Replica`](super::Replica)s over a model of the database, in virtual time.

mod claims;
mod cluster;
mod family;
mod faults;
mod isolation;
mod limits;
mod store;
mod workers;
