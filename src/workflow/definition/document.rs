//! JSON or YAML as one plain tree. Unlike `serde_json::Value` it keeps repeated keys, so that they can be refused.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Serialize};
use serde_json::Number;
use serde_saphyr::granit_parser::Parser;

use super::{Format, ParseError};
use crate::value::{Json, JsonError, excerpt, limits};
use crate::workflow::violation::quote;
use crate::workflow::{Violation, ViolationCode};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Document {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Box<[Document]>),
    #[serde(serialize_with = "as_map")]
    Map(Box<[(String, Document)]>),
}

fn as_map<S: serde::Serializer>(members: &[(String, Document)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(members.iter().map(|(name, value)| (name, value)))
}

impl Document {
    pub fn parse(bytes: &[u8], format: Format) -> Result<Self, ParseError> {
        let text = Self::decode(bytes)?;
        match format {
            Format::Json => Self::from_json(&text),
            Format::Yaml => Self::from_yaml(&text, serde_saphyr::from_str_with_options),
        }
    }

    /// Reads a file in which YAML may have several documents, parted by `---`. Empty ones are left out.
    pub fn parse_all(bytes: &[u8], format: Format) -> Result<Vec<Self>, ParseError> {
        match format {
            Format::Json => Self::parse(bytes, format).map(|only| vec![only]),
            Format::Yaml => Self::from_yaml(&Self::decode(bytes)?, serde_saphyr::from_multiple_with_options),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, ParseError> {
        if bytes.len() > limits::DEFINITION_BYTES {
            return Err(past_limit(JsonError::TooLarge(limits::DEFINITION_BYTES)));
        }
        let (text, _, broken) = encoding_rs::UTF_8.decode(bytes);
        if broken {
            let line = text.split(char::REPLACEMENT_CHARACTER).take(1).flat_map(|good| good.split('\n')).count();
            return Err(ParseError::Malformed(format!("line {line} of the definition is not UTF-8; save it as UTF-8")));
        }
        Ok(text)
    }

    fn from_json(text: &str) -> Result<Self, ParseError> {
        let malformed = |error| ParseError::Malformed(format!("the definition is not JSON: {error}"));
        text.parse::<Json>().map_err(malformed)?.check(usize::MAX).map_err(past_limit)?;
        serde_json::from_str(text).map_err(malformed)
    }

    fn from_yaml<'a, T>(
        text: &'a str,
        read: impl FnOnce(&'a str, serde_saphyr::Options) -> Result<T, serde_saphyr::Error>,
    ) -> Result<T, ParseError> {
        // Aliases may expand a definition as far as it could have been written out, and no further.
        let max_nodes = limits::DEFINITION_BYTES / 4;
        let options = serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_nodes: max_nodes,
                max_events: 2 * max_nodes,
                max_merge_keys: max_nodes,
                max_total_scalar_bytes: limits::DEFINITION_BYTES,
                enforce_alias_anchor_ratio: false,
            },
        };
        let document = read(text, options).map_err(|error| {
            let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let line = error.location().and_then(|at| text.lines().nth((at.line() as usize).checked_sub(1)?));
            let (cause, advice) = (excerpt(&cause, limits::ERROR_BYTES), line.map(advise).unwrap_or_default());
            ParseError::Malformed(format!("the definition is not YAML: {cause}{advice}"))
        })?;
        refuse_tags(text).map(|()| document)
    }

    /// What this is, to finish "… but is".
    pub fn describe(&self) -> String {
        match self {
            Self::Null => "empty".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => format!("the number {number}"),
            Self::Text(text) => format!("the text {}", quote(excerpt(text, 64))),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a map".into(),
        }
    }
}

/// YAML takes the start of an unquoted `! data.ok` or `!data.ok` for a tag, and leaves it out of the value.
/// Only the tags that name one of JSON's types are sure to be meant as tags.
fn refuse_tags(text: &str) -> Result<(), ParseError> {
    const JSON_TAGS: [&str; 7] = ["!!str", "!!int", "!!float", "!!bool", "!!seq", "!!map", "!!merge"];
    let mut events = text.contains('!').then(|| Parser::new_from_str(text)).into_iter().flatten();
    events.try_for_each(|event| {
        let (event, span) =
            event.map_err(|error| ParseError::Malformed(format!("the definition is not YAML: {error}")))?;
        let Some(tag) = event.tag().map(|tag| tag.original()).filter(|tag| !JSON_TAGS.contains(&tag.as_str())) else {
            return Ok(());
        };
        let (line, tag) = (span.tag_start().unwrap_or(span.start).line(), quote(&tag));
        let advice = "an expression or a text that starts with `!` must be in quotes";
        Err(ParseError::Malformed(format!("YAML reads {tag} in line {line} of the definition as a tag; {advice}")))
    })
}

/// Shows a faulty line of YAML, in which a look-alike character is then plain to see.
fn advise(line: &str) -> String {
    let has_expression = ["when:", "bypass_if:", "for_each:", "data.", "outputs."].iter().any(|it| line.contains(it));
    let advice = match (line.split_once("${").is_some_and(|(before, _)| before.contains(['{', '['])), has_expression) {
        (true, _) => "; within brackets or braces, a text with `${…}` must be in quotes",
        (false, true) => "; an expression with `: `, `!`, `,` or brackets must be in quotes",
        (false, false) => "",
    };
    format!(", in {:?}{advice}", excerpt(line.trim_start_matches(' '), 120))
}

pub fn past_limit(error: JsonError) -> ParseError {
    let message = format!("the definition {error}");
    let code = ViolationCode::InvalidDefinition;
    ParseError::Invalid(vec![Violation { code, message, nodes: Vec::new(), pointer: String::new() }])
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Document, E> {
        Ok(Document::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Document, E> {
        Ok(Document::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Document, E> {
        Ok(Document::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Document, E> {
        Ok(Document::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Document, E> {
        Number::from_f64(value).map(Document::Number).ok_or_else(|| E::custom("a number must be finite"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Document, E> {
        Ok(Document::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Document, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Document::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Document, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Document::Map)
    }
}
