//! Signed calls to engines and subscribers.
//!
//! Nothing here retries: a call is made once, ends within its timeout whatever the other side does,
//! and comes back as a verdict. Only the time that Hooke itself makes an answer wait is not counted.

mod address;
mod engine;
mod exchange;
mod redaction;
mod resolver;
mod rooms;
mod signature;
mod subscriber;
#[cfg(test)]
mod tests;

pub use address::check_url;
pub use engine::EngineCall;
pub use exchange::Client;
pub use redaction::HIDDEN;
pub use signature::{check_secret, new_secret};
pub use subscriber::Declined;
