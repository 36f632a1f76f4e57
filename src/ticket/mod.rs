//! Tickets: their state, and every transition of it.

mod work;

pub use work::*;
