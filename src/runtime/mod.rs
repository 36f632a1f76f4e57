//! The loops that join the pure core to the store and the network.

pub mod janitor;
pub mod webhooks;
