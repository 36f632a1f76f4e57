//! A round: commands and loaded tickets in, writes and dispatches out.

mod catalog;

pub use catalog::*;
