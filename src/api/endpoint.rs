//! What engines and subscriptions have in common: a URL that Hooke calls, and a secret that signs the calls.

use url::{Position, Url};

use super::{Problem, Result};
use crate::outbound::{self, HIDDEN};
use crate::store::Role;

pub fn checked_url(text: &str) -> Result<String> {
    let url = outbound::check_url(text).map_err(|why| Problem::invalid("url", why))?;
    if url.username() == HIDDEN || url.path().strip_prefix('/') == Some(HIDDEN) {
        return Err(Problem::invalid("url", format!("{HIDDEN} stands for a part that is hidden; give the whole URL")));
    }
    Ok(url.into())
}

/// The secret that was given, else the one in use, else a new one.
pub fn secret(given: Option<&str>, in_use: Option<&String>) -> Result<String> {
    match given {
        Some(given) => Ok(outbound::check_secret(given).map_err(|why| Problem::invalid("secret", why))?.0),
        None => Ok(in_use.cloned().unwrap_or_else(|| outbound::new_secret().0)),
    }
}

/// A token may be anywhere after the host, so only an admin sees more of a URL than that. Nobody sees its credentials.
pub fn redacted_url(text: &str, to: Role) -> String {
    let Ok(mut url) = Url::parse(text) else { return HIDDEN.into() };
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    if has_credentials && url.set_password(None).and(url.set_username(HIDDEN)).is_err() {
        return HIDDEN.into();
    }
    if to < Role::Admin && &url[Position::BeforePath..] != "/" {
        return format!("{}/{HIDDEN}", &url[..Position::BeforePath]);
    }
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_admin_sees_past_the_host() {
        for (url, viewer, admin) in [
            ("http://a:9/", "http://a:9/", "http://a:9/"),
            ("https://a/hooks/T0", "https://a/***", "https://a/hooks/T0"),
            ("https://a/?key=T0", "https://a/***", "https://a/?key=T0"),
            ("https://a/#T0", "https://a/***", "https://a/#T0"),
            ("https://T0@a/", "https://***@a/", "https://***@a/"),
            ("https://:T0@a/b", "https://***@a/***", "https://***@a/b"),
        ] {
            assert_eq!(
                [Role::Viewer, Role::Client, Role::Admin].map(|to| redacted_url(url, to)),
                [viewer, viewer, admin]
            );
            for shown in [viewer, admin] {
                assert_eq!(checked_url(shown).is_ok(), shown == url, "{shown}");
            }
        }
    }
}
