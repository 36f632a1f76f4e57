//! A task's `request`: the template for a call to an API that knows nothing of Hooke.

use std::fmt;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::violation::quote;
use crate::value::{Json, limits};

/// All but RFC 3986's unreserved characters, so that no value can end its segment or its parameter.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What a template itself may hold besides letters and digits.
const LITERALS: &str = "-._~!$&'()*+,;=:@/?%";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

/// Such as `POST /customers/{id}/charges`.
#[derive(Debug, PartialEq, Eq)]
pub struct RequestTemplate(pub(super) String);

/// A template that has been filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiRequest {
    pub method: Method,
    /// It starts with `/`, is percent-encoded, and ends with the query if there is one.
    pub path: String,
    pub body: Option<Json>,
}

/// Literal text, and the name in the braces that follow it.
type Piece<'a> = (&'a str, Option<&'a str>);

impl Method {
    const ALL: [Self; 5] = [Self::Get, Self::Post, Self::Put, Self::Patch, Self::Delete];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }

    fn has_body(self) -> bool {
        !matches!(self, Self::Get | Self::Delete)
    }
}

impl fmt::Display for RequestTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl RequestTemplate {
    /// Why it can never be filled in from an input with these fields.
    pub(super) fn check(&self, has_field: impl Fn(&str) -> bool) -> Result<(), String> {
        let (_, pieces) = self.parse()?;
        if let Some(name) = pieces.iter().filter_map(|(_, name)| *name).find(|name| !has_field(name)) {
            return Err(format!("`request` names {}, which `input` lacks; add it there", quote(name)));
        }
        let sample: Vec<_> = pieces.iter().map(|(literal, _)| *literal).collect();
        check_path(&sample.join("x"))
    }

    fn parse(&self) -> Result<(Method, Vec<Piece<'_>>), String> {
        let (method, path) = self.0.trim().split_once(char::is_whitespace).unwrap_or_default();
        let method = Method::ALL.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(method));
        let (Some(method), path) = (method.filter(|_| path.trim_start().starts_with('/')), path.trim_start()) else {
            let example = "GET, POST, PUT, PATCH or DELETE and then a path below the engine's `url`";
            return Err(format!("`request` must be {example}, as in `POST /orders/{{id}}`"));
        };
        let pieces = path.split_inclusive('}').map(|piece| {
            let named = piece.strip_suffix('}').and_then(|piece| piece.split_once('{'));
            let (literal, name) = named.map_or((piece, None), |(literal, name)| (literal, Some(name)));
            match literal.chars().find(|&c| !c.is_ascii_alphanumeric() && !LITERALS.contains(c)) {
                Some('{' | '}') => Err("`request` has a brace without its partner".to_owned()),
                Some(c) => Err(format!("`request` has {c:?} in its path; percent-encode it")),
                None => Ok((literal, name)),
            }
        });
        Ok((method, pieces.collect::<Result<_, _>>()?))
    }

    /// Puts the fields that it names into the path, and the others into the body or the query.
    /// An input that is not `mapped` by expressions is the body as it stands, and makes no query.
    pub fn fill(&self, input: &Json, is_mapped: bool) -> Result<ApiRequest, String> {
        let (method, pieces) = self.parse()?;
        let mut fields = is_mapped.then(|| input.members()).flatten().unwrap_or_default();
        let mut path = String::new();
        for &(literal, name) in &pieces {
            path += literal;
            if let Some(name) = name {
                path.extend(utf8_percent_encode(&segment(name, fields.get(name))?, RESERVED));
                check_length(&path)?;
            }
        }
        fields.retain(|field, _| !pieces.iter().any(|(_, name)| *name == Some(field)));
        let body = method.has_body().then(|| if is_mapped { Json::of(&fields) } else { input.clone() });
        if body.is_none() {
            add_query(&mut path, &fields)?;
        }
        check_path(&path).map(|()| ApiRequest { method, path, body })
    }
}

fn segment(name: &str, value: Option<&Json>) -> Result<String, String> {
    let unusable = |what: &str| Err(format!("{} is {what}, and so cannot stand in the request's path", quote(name)));
    match value.filter(|value| !value.is_null()) {
        None => unusable("null"),
        Some(value) if value.text().starts_with(['[', '{']) => unusable("a list or a map"),
        Some(value) => match text(value)?.as_str() {
            "" => unusable("empty"),
            dots @ ("." | "..") => unusable(&quote(dots)),
            text => Ok(text.to_owned()),
        },
    }
}

/// A string without its quotes, and anything else as JSON.
fn text(value: &Json) -> Result<String, String> {
    match value.text().starts_with('"') {
        true => serde_json::from_str(value.text()).map_err(|error| format!("a URL cannot hold this text: {error}")),
        false => Ok(value.text().to_owned()),
    }
}

/// A null is left out, and a list repeats its parameter.
fn add_query(path: &mut String, fields: &IndexMap<String, Json>) -> Result<(), String> {
    for (name, value) in fields {
        let values: Vec<Json> = serde_json::from_str(value.text()).unwrap_or_else(|_| vec![value.clone()]);
        for value in values.iter().filter(|value| !value.is_null()) {
            path.push(if path.contains('?') { '&' } else { '?' });
            path.extend(utf8_percent_encode(name, RESERVED));
            path.push('=');
            path.extend(utf8_percent_encode(&text(value)?, RESERVED));
            check_length(path)?;
        }
    }
    Ok(())
}

fn check_length(path: &str) -> Result<(), String> {
    match path.len() > limits::REQUEST_PATH_BYTES {
        true => Err("the request's path and query are longer than the limit of 8 KiB".into()),
        false => Ok(()),
    }
}

/// URL parsers resolve `.` and `..`, encoded or not, which could lead out from under the engine's `url`.
fn check_path(path: &str) -> Result<(), String> {
    check_length(path)?;
    let mut segments = path.split('?').take(1).flat_map(|path| path.split('/'));
    match segments.any(|segment| matches!(&*segment.to_ascii_lowercase().replace("%2e", "."), "." | "..")) {
        true => Err("the request's path has a segment that is `.` or `..`".into()),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(template: &str, input: &str) -> Result<String, String> {
        let request = RequestTemplate(template.into()).fill(&input.parse().unwrap(), true)?;
        let body = request.body.map_or(String::new(), |body| format!(" {}", body.text()));
        Ok(format!("{} {}{body}", request.method.as_str(), request.path))
    }

    #[test]
    fn named_fields_go_into_the_path_and_the_rest_into_the_body_or_the_query() {
        let filled = fill("put /a/{id}/{id}.json", r#"{"id": "x/y?é", "n": 1.10}"#).unwrap();
        assert_eq!(filled, r#"PUT /a/x%2Fy%3F%C3%A9/x%2Fy%3F%C3%A9.json {"n":1.10}"#);
        let input = r#"{"id": 9007199254740993, "q": "a&b c", "tag": [1, "x"], "none": null}"#;
        assert_eq!(fill("GET /a/{id}?v=2", input).unwrap(), "GET /a/9007199254740993?v=2&q=a%26b%20c&tag=1&tag=x");
        assert_eq!(fill("DELETE /{id}", r#"{"id": "%2e%2e"}"#).unwrap(), "DELETE /%252e%252e");
    }

    #[test]
    fn no_value_can_leave_its_segment() {
        for value in [r#""""#, r#"".""#, r#""..""#, "null", "[]", "{}", r#""\ud800""#] {
            assert!(fill("GET /a/{id}/b", &format!(r#"{{"id": {value}}}"#)).is_err(), "{value}");
        }
        assert!(fill("GET /a/%{id}", r#"{"id": "2E"}"#).is_err());
        assert!(fill("GET /a", &format!(r#"{{"q": "{}"}}"#, "x".repeat(9_000))).is_err());
    }

    #[test]
    fn a_template_that_cannot_work_is_refused() {
        let check = |template: &str| RequestTemplate(template.into()).check(|name| name == "id");
        assert_eq!(check("POST /a/{id}:cancel"), Ok(()));
        let faulty = ["/a", "POST", "SEND /a", "GET http://a/b", "GET /{id", "GET /id}", "GET /{other}", "GET /a b"];
        for template in faulty.into_iter().chain(["GET /a/../b", "GET /%2e%2E", "GET /a#b", r"GET /a\b"]) {
            assert!(check(template).is_err(), "{template}");
        }
    }
}
