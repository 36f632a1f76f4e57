//! Names, and the rule that they must meet.

use super::limits;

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
