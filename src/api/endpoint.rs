//! What engines and subscriptions have in common: a URL that Hooke calls, and a secret that signs the calls.

use url::Url;

use super::Problem;
use crate::outbound;

pub fn checked_url(text: &str) -> Result<String, Problem> {
    outbound::check_url(text).map(String::from).map_err(|why| Problem::invalid("url", why))
}

/// The secret that was given, else the one in use, else a new one.
pub fn secret(given: Option<&str>, in_use: Option<&String>) -> Result<String, Problem> {
    match given {
        Some(given) => Ok(outbound::check_secret(given).map_err(|why| Problem::invalid("secret", why))?.0),
        None => Ok(in_use.cloned().unwrap_or_else(|| outbound::new_secret().0)),
    }
}

/// Hides the credentials in a URL.
pub fn shown_url(text: String) -> String {
    let Ok(mut url) = Url::parse(&text) else { return text };
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    if has_credentials && url.set_password(None).and(url.set_username("***")).is_ok() { url.into() } else { text }
}
