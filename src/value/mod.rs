//! The plain values that every other module speaks in.

mod id;
mod json;
pub mod limits;
mod time;

pub use id::{AttemptId, ReplicaId, TicketId, TicketIds, VersionId};
pub use json::{Json, JsonError};
pub use time::{Rfc3339, Span, Time, When};

/// The name of a workflow, task, event, signal, pool or engine. Most are short, and are cloned by a plain copy.
pub type Name = smol_str::SmolStr;

/// Checks that `text` is 1 to 128 letters of any script, digits, `_` or `-`.
pub fn check_name(text: &str) -> Result<(), String> {
    // Identifier characters include the combining marks that many scripts write their words with.
    let allowed = |c: char| c == '-' || unicode_ident::is_xid_continue(c);
    let length = text.chars().count();
    if !(1..=limits::NAME_CHARS).contains(&length) {
        return Err(format!("a name has 1 to {} characters, not {length}", limits::NAME_CHARS));
    }
    match text.chars().find(|&c| !allowed(c)) {
        Some(c) => Err(format!("{text:?} holds {c:?}; use only letters, digits, `_` and `-`")),
        None => Ok(()),
    }
}

/// The start of `text`, for quoting something of any length in a message.
pub fn excerpt(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_take_any_script_and_nothing_else() {
        for name in ["pay", "任务_1-é", "भुगतान्", "e\u{301}", "1st"] {
            assert_eq!(check_name(name), Ok(()), "{name}");
        }
        for name in ["", "a b", "a/b", "a.b", "a\0", "<b>", &"x".repeat(129)] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }
}
