//! Signed calls to engines and subscribers.
//!
//! Nothing here retries: a call is made once, ends within its timeout whatever the other side does,
//! and returns what happened. Time that a response spends waiting for memory does not count towards the timeout.

mod address;
mod client;
mod engine;
mod headers;
mod memory;
mod redaction;
mod resolver;
mod route;
mod signature;
mod subscriber;
#[cfg(test)]
mod tests;

pub use address::check_url;
pub use client::HttpClient;
pub use engine::{CallBody, CallbackAddress, EngineCall};
pub use headers::{check_headers, check_one_authorization};
pub use redaction::HIDDEN;
pub use route::Route;
pub use signature::{check_secret, new_secret};
pub use subscriber::Declined;
