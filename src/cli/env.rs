//! Settings from the environment.

/// A variable that is empty counts as not set, and one that was filled from a file may end in a newline.
pub fn non_blank(value: Option<&str>) -> Option<String> {
    value.map(str::trim).filter(|value| !value.is_empty()).map(String::from)
}

pub fn variable(name: &str) -> Option<String> {
    non_blank(std::env::var(name).ok().as_deref())
}
