//! Signed calls to engines and subscribers.
//!
//! Nothing here retries or remembers: a call is made once, ends within its timeout whatever the
//! other side does, and comes back as a verdict.

mod address;
mod engine;
mod exchange;
mod signature;
mod subscriber;
#[cfg(test)]
mod tests;

pub use address::check_url;
pub use engine::EngineCall;
pub use exchange::Client;
pub use signature::{check_secret, new_secret};
