//! What the forms that migrate one ticket and many have in common.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::parts::field;
use crate::api::{Problem, Result};
use crate::value::Name;

pub fn fields(version: &str, newest: u32, rename: &str) -> Markup {
    html! {
        (field("To version", html! {
            input type="number" name="version" min="1" max=(newest) required
                value=(if version.is_empty() { newest.to_string() } else { version.into() });
        }))
        (field("Renamed tasks, one a line", html! { textarea name="rename" rows="2" placeholder="old_id = new_id" { (rename) } }))
        div.buttons {
            button.primary name="action" value="dry_run" { "Dry run" }
            button name="action" value="migrate" { "Migrate" }
        }
    }
}

pub fn version_number(field: &str, text: &str) -> Result<u32> {
    text.trim().parse().map_err(|_| Problem::invalid(field, "give the number of a version"))
}

pub fn renames(text: &str) -> Result<BTreeMap<Name, Name>> {
    let mut renames = BTreeMap::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let refuse = |why| Problem::invalid("rename", format!("{line:?} {why}"));
        let (old, new) = line.split_once('=').ok_or_else(|| refuse("is not of the form old_id = new_id"))?;
        if renames.insert(old.trim().into(), new.trim().into()).is_some() {
            return Err(refuse("renames a task for the second time"));
        }
    }
    Ok(renames)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renames_are_read_as_a_browser_sends_them() {
        let read = renames("a = b\r\n\r\n c=d ").unwrap();
        assert_eq!(read, [("a".into(), "b".into()), ("c".into(), "d".into())].into());
        assert!(renames("a b").unwrap_err().detail().contains("old_id = new_id"));
        assert!(renames("a=b\na=c").unwrap_err().detail().contains("second time"));
    }
}
