//! Users' JSON, kept as the text that was received.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::{Bytes, DeserializeAs, Map, Same, de::DeserializeAsWrap};
use utoipa::ToSchema;

use super::limits;

/// Any JSON value. It passes through with the digits and characters that it came with.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = Value)]
pub struct Json(Arc<RawValue>);

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("is not JSON: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("nests deeper than the limit of {}", limits::JSON_DEPTH)]
    TooDeep,
}

impl Json {
    pub fn null() -> Self {
        static NULL: LazyLock<Json> = LazyLock::new(|| Json::of(&()));
        NULL.clone()
    }

    pub fn empty_object() -> Self {
        static EMPTY: LazyLock<Json> = LazyLock::new(|| Json::of(&IndexMap::<(), ()>::new()));
        EMPTY.clone()
    }

    /// Serialises one of our own values, none of which has a map with keys that JSON cannot hold.
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("our own values serialise to JSON").into())
    }

    /// Reads a request's or an answer's body, within the limits of a payload. An empty body is null.
    pub fn from_body(body: &[u8]) -> Result<Self, JsonError> {
        if body.len() > limits::PAYLOAD_BYTES {
            return Err(JsonError::TooLarge(limits::PAYLOAD_BYTES));
        }
        if body.trim_ascii().is_empty() {
            return Ok(Self::null());
        }
        let json: Self = serde_json::from_slice(body)?;
        json.check(limits::PAYLOAD_BYTES).map(|()| json)
    }

    /// The same, but a body that is not JSON is taken as a string.
    pub fn from_body_or_text(body: &[u8]) -> Result<Self, JsonError> {
        match Self::from_body(body) {
            Err(JsonError::Malformed(_)) => {
                let text = Self::of(&String::from_utf8_lossy(body));
                text.check(limits::PAYLOAD_BYTES).map(|()| text)
            }
            json => json,
        }
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn bytes(&self) -> usize {
        self.text().len()
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    /// Whether both share one allocation. This is a pointer comparison, and does not read the text.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Checks the size and the nesting.
    pub fn check(&self, max_bytes: usize) -> Result<(), JsonError> {
        if self.bytes() > max_bytes {
            return Err(JsonError::TooLarge(max_bytes));
        }
        let (mut depth, mut in_string) = (0, false);
        let mut bytes = self.text().bytes();
        while let Some(byte) = bytes.next() {
            match (byte, in_string) {
                (b'\\', _) => drop(bytes.next()),
                (b'"', _) => in_string = !in_string,
                (b'[' | b'{', false) if depth == limits::JSON_DEPTH => return Err(JsonError::TooDeep),
                (b'[' | b'{', false) => depth += 1,
                (b']' | b'}', false) => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    /// The members, if this is an object and no name has half of a surrogate pair, which a `String` cannot hold.
    pub fn members(&self) -> Option<IndexMap<String, Self>> {
        self.text().starts_with('{').then(|| serde_json::from_str(self.text()).ok())?
    }

    /// Writes a canonical form, which is the same whatever the spacing, escapes and order of members.
    /// A part with half of a surrogate pair is written as it came. Stored fingerprints depend on every byte of this.
    pub fn canonical(&self, write: &mut impl FnMut(&str)) {
        if let Some(members) = self.members() {
            write("{");
            for (name, value) in members.sorted_unstable_by(|a, _, b, _| a.cmp(b)) {
                write(Self::of(&name).text());
                value.canonical(write);
            }
        } else if self.text().starts_with('[')
            && let Ok(elements) = serde_json::from_str::<Vec<Self>>(self.text())
        {
            write("[");
            elements.iter().for_each(|element| element.canonical(write));
        } else if self.text().starts_with('"')
            && let Ok(string) = serde_json::from_str::<String>(self.text())
        {
            write(Self::of(&string).text());
        } else {
            write(self.text());
        }
        write(";");
    }

    /// Applies a JSON merge patch (RFC 7396). Working on text keeps the digits of every number.
    pub fn merged(&self, patch: &Self) -> Self {
        let Some(changes) = patch.raw_members() else { return patch.clone() };
        let members = self.raw_members().into_iter().flatten();
        let mut members: IndexMap<_, _> =
            members.map(|(name, (raw_name, value))| (name, (raw_name, Some(value)))).collect();
        for (name, (raw_name, change)) in changes {
            let (_, member) = members.entry(name).or_insert((raw_name, None));
            *member = (!change.is_null()).then(|| member.take().unwrap_or_else(Self::null).merged(&change));
        }
        let kept = members.values().filter_map(|(name, value)| Some([name.get(), value.as_ref()?.text()].join(":")));
        let text = format!("{{{}}}", kept.collect::<Vec<_>>().join(","));
        text.parse().expect("names and values that are JSON make an object that is JSON")
    }

    /// The members of any object, each with its name as it was written.
    fn raw_members(&self) -> Option<IndexMap<MemberName, (&RawValue, Self)>> {
        let members: DeserializeAsWrap<Vec<(&RawValue, Self)>, Map<Same, Same>> =
            serde_json::from_str(self.text()).ok()?;
        let named = |(name, value)| Some((Bytes::deserialize_as(name).ok()?, (name, value)));
        members.into_inner().into_iter().map(named).collect()
    }
}

/// A member's name with its escapes resolved. Unlike a `String`, it can hold half of a surrogate pair, as JSON allows.
type MemberName = Vec<u8>;

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.is_clone_of(other) || self.text() == other.text()
    }
}

impl std::str::FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_patch_keeps_digits() {
        let data: Json = r#"{"price":1.10,"gone":2,"deep":{"x":123456789012345678901234567890}}"#.parse().unwrap();
        let patch = r#"{"gone":null,"deep":{"y":2.50},"new":{"a":null}}"#.parse().unwrap();
        let merged = r#"{"price":1.10,"deep":{"x":123456789012345678901234567890,"y":2.50},"new":{}}"#;
        assert_eq!(data.merged(&patch).text(), merged);
    }

    #[test]
    fn a_merge_patch_takes_half_of_a_surrogate_pair_as_any_other_character() {
        let data: Json = r#"{"keep":1,"x\ud83d":{"\udc00\n":"\ud83d"},"x\ud83e":2,"\u00e9":3}"#.parse().unwrap();
        let merged = |patch: &str| data.merged(&patch.parse().unwrap()).text().to_owned();
        assert_eq!(merged(r#"{"n":4}"#), data.text().replace("3}", r#"3,"n":4}"#));
        assert_eq!(merged(r#"{"x\uD83D":null,"é":5}"#), r#"{"keep":1,"x\ud83e":2,"\u00e9":5}"#);
        assert_eq!(merged(r#"{"x\ud83d":{"a":null,"b":1}}"#), data.text().replace(r#"d"}"#, r#"d","b":1}"#));
    }

    #[test]
    fn the_canonical_spelling_is_that_of_stored_fingerprints() {
        let json: Json = r#"{"b": ["\u00e9", 1.10, "\uD83D"], "a": {"x\ud83d": 1, "k": 2}}"#.parse().unwrap();
        let mut form = String::new();
        json.canonical(&mut |piece| form += piece);
        assert_eq!(form, r#"{"a"{"x\ud83d": 1, "k": 2};"b"["é";1.10;"\uD83D";;;"#);
    }

    #[test]
    fn nesting_counts_brackets_outside_strings() {
        let nested = |depth| format!(r#"{}"[\"[{{"{}"#, "[".repeat(depth), "]".repeat(depth));
        assert!(Json::from_body(nested(100).as_bytes()).is_ok());
        for depth in [101, 100_000] {
            assert!(matches!(Json::from_body(nested(depth).as_bytes()), Err(JsonError::TooDeep)));
        }
    }
}
