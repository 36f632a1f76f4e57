//! Tickets: their state, and every transition of it.

mod reply;
mod work;

pub use reply::Reply;
pub use work::*;
