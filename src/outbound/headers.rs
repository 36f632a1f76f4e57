//! Which headers an engine may add to its calls.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use url::Url;

use crate::value::excerpt;

const MAX_HEADERS: usize = 32;
/// Of all names and values together. Common servers refuse more.
pub(super) const HEADER_BYTES: usize = 8 << 10;
/// They frame the exchange, or carry what Hooke promises about each call.
const RESERVED: [&str; 18] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "idempotency-key",
    "keep-alive",
    "proxy-connection",
    "te",
    "traceparent",
    "tracestate",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// Gives the headers as they are stored: lines of `name: value`, by name in lower case. No message quotes a value.
pub fn check_headers(given: &BTreeMap<String, String>) -> Result<Vec<String>, String> {
    let bytes: usize = given.iter().map(|(name, value)| name.len() + value.len()).sum();
    if given.len() > MAX_HEADERS || bytes > HEADER_BYTES {
        return Err(format!("the limit is {MAX_HEADERS} headers, of {HEADER_BYTES} bytes in all"));
    }
    let mut checked = BTreeMap::new();
    for (name, value) in given {
        // Someone may have pasted a whole line, credential included, as the name.
        let start = excerpt(name.split([':', ' ']).next().unwrap_or_default(), 64);
        let name = HeaderName::from_bytes(name.as_bytes())
            .map_err(|_| format!("the name that starts {start:?} must have only letters, digits and such as - or _"))?;
        let value = value.trim_matches([' ', '\t']);
        if RESERVED.contains(&name.as_str()) {
            return Err(format!("Hooke controls {name}, so an engine cannot set it"));
        }
        if !value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            return Err(format!("the value of {name} must be printable ASCII, with no line break"));
        }
        if name == "content-type" && !is_json(value) {
            return Err("bodies are JSON, so content-type must be application/json or end in +json".into());
        }
        if checked.insert(name.to_string(), value).is_some() {
            return Err(format!("{name} is given twice; the case of a name does not matter"));
        }
    }
    Ok(checked.into_iter().map(|(name, value)| format!("{name}: {value}")).collect())
}

/// Credentials in a URL are sent as `Authorization` too, and a call can have only one.
pub fn check_one_authorization(url: &str, headers: &[String]) -> Result<(), String> {
    let has_credentials = Url::parse(url).is_ok_and(|url| !url.username().is_empty() || url.password().is_some());
    if has_credentials && headers.iter().any(|line| line.starts_with("authorization:")) {
        return Err("the URL has credentials and the headers have authorization; keep one of the two".into());
    }
    Ok(())
}

fn is_json(content_type: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence == "application/json" || essence.ends_with("+json")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(headers: &[(&str, &str)]) -> Result<Vec<String>, String> {
        check_headers(&headers.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn headers_are_stored_in_one_spelling() {
        let stored = check(&[("X-Key", " a: b "), ("content-type", "application/vnd.api+json; charset=utf-8")]);
        assert_eq!(stored.unwrap(), ["content-type: application/vnd.api+json; charset=utf-8", "x-key: a: b"]);
    }

    #[test]
    fn a_refusal_names_its_cause_and_quotes_no_value() {
        let long = "hunter2".repeat(HEADER_BYTES);
        let cases: [(&[(&str, &str)], &str); 8] = [
            (&[("Host", "hunter2")], "controls host"),
            (&[("Idempotency-Key", "hunter2")], "controls idempotency-key"),
            (&[("x-key", "hunter2\r\nx-other: 1")], "no line break"),
            (&[("x-key: hunter2", "")], "\"x-key\""),
            (&[("", "hunter2")], "letters"),
            (&[("x-key", "hunter2"), ("X-Key", "hunter2")], "twice"),
            (&[("content-type", "text/hunter2")], "JSON"),
            (&[("x-key", &long)], "limit"),
        ];
        for (headers, cause) in cases {
            let error = check(headers).unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
