//! Keeps a panic to the ticket that caused it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::value::{excerpt, limits};

/// Does `work`, or says why it panicked. Whatever it was changing must then be thrown away.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("Hooke failed on it: {}", excerpt(message.unwrap_or_default(), limits::ERROR_BYTES))
    })
}
