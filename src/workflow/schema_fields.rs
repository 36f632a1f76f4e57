//! Which fields a `data_schema` rules out. A keyword that is not understood here rules out nothing.

use std::cell::Cell;

use regex::RegexBuilder;
use serde_json::{Map, Value};

use super::violation::{quote, suggestion};
use crate::value::{Json, Name};

/// The subschemas that are visited for one definition. After that, every field is taken as possible.
const MAX_VISITS: usize = 2_000_000;
const VISITS_PER_PATTERN: usize = 2_000;
const PATTERN_BYTES: usize = 1 << 16;
const MAX_DEPTH: usize = 200;

/// One step of a path into a ticket's data.
#[derive(Clone, Debug)]
pub enum DataStep {
    Field(Name),
    /// Any one of a list's items.
    Item,
}

pub struct SchemaFields {
    root: Value,
    /// Before draft 2019-09, what stands beside a `$ref` is ignored, and `unevaluatedProperties` is unknown.
    is_before_2019: bool,
    /// A subschema with an id or a draft of its own changes what references and keywords mean within it.
    is_one_resource: bool,
    visits_left: Cell<usize>,
}

/// The declared properties beside a field that is ruled out, for a "did you mean".
type AllowedFields<'a> = Option<&'a Map<String, Value>>;

impl SchemaFields {
    pub fn of(schema: &Json) -> Option<Self> {
        let root: Value = serde_json::from_str(schema.text()).ok()?;
        let is_before_2019 = root["$schema"].as_str().is_some_and(|draft| draft.contains("draft-0"));
        let is_one_resource = !root.as_object().is_some_and(|root| root.values().any(has_resource));
        Some(Self { root, is_before_2019, is_one_resource, visits_left: Cell::new(MAX_VISITS) })
    }

    /// Fails if no data that meets the schema has a value at the end of `path`.
    pub fn check(&self, path: &[DataStep]) -> Result<(), String> {
        let Some(DataStep::Field(name)) = path.last().filter(|_| self.is_one_resource) else { return Ok(()) };
        let Err(others) = self.allows(&self.root, path, 0) else { return Ok(()) };
        let others = others.filter(|others| self.spend(100 * others.len())).into_iter().flat_map(Map::keys);
        let guess = suggestion(name, others.map(String::as_str).filter(|other| *other != name.as_str()));
        Err(format!("`data_schema` rules out the field {}{guess}; mend the name, or the schema", quote(name)))
    }

    fn spend(&self, visits: usize) -> bool {
        self.visits_left.update(|left| left.saturating_sub(visits));
        self.visits_left.get() > 0
    }

    fn allows<'a>(&'a self, schema: &'a Value, path: &[DataStep], depth: usize) -> Result<(), AllowedFields<'a>> {
        if *schema == false {
            return Err(None);
        }
        if path.is_empty() || depth == MAX_DEPTH || !self.spend(1) {
            return Ok(());
        }
        let allows = |other| self.allows(other, path, depth + 1);
        if let Some(reference) = schema["$ref"].as_str() {
            reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)).map_or(Ok(()), allows)?;
            if self.is_before_2019 {
                return Ok(());
            }
        }
        let list = |keyword| schema[keyword].as_array().into_iter().flatten();
        list("allOf").try_for_each(allows)?;
        for keyword in ["anyOf", "oneOf"] {
            list(keyword).map(allows).reduce(Result::or).unwrap_or(Ok(()))?;
        }
        let within = |other| self.allows(other, &path[1..], depth + 1);
        match &path[0] {
            DataStep::Item if schema["type"] == "array" && schema["prefixItems"].is_null() => within(&schema["items"]),
            DataStep::Item => Ok(()),
            DataStep::Field(_) if !may_be_object(schema) => Err(None),
            DataStep::Field(name) => match self.field_schema(schema, name) {
                Some(Value::Bool(false)) => Err(schema["properties"].as_object()),
                field => field.map_or(Ok(()), within),
            },
        }
    }

    /// A subschema that is sure to apply to the field.
    fn field_schema<'a>(&self, schema: &'a Value, name: &str) -> Option<&'a Value> {
        const IN_PLACE: [&str; 9] = [
            "$ref",
            "$dynamicRef",
            "$recursiveRef",
            "allOf",
            "anyOf",
            "oneOf",
            "if",
            "dependentSchemas",
            "dependencies",
        ];
        if let Some(declared) = schema["properties"].get(name) {
            return Some(declared);
        }
        let mut patterns = schema["patternProperties"].as_object().into_iter().flat_map(Map::keys);
        if patterns.any(|pattern| self.may_match(pattern, name)) {
            return None;
        }
        let stands_alone = !self.is_before_2019 && IN_PLACE.iter().all(|keyword| schema.get(keyword).is_none());
        schema.get("additionalProperties").or(schema.get("unevaluatedProperties").filter(|_| stands_alone))
    }

    /// Says no only for an ASCII name, because only there do the dialects of regular expressions agree.
    fn may_match(&self, pattern: &str, name: &str) -> bool {
        let regex = || RegexBuilder::new(pattern).size_limit(PATTERN_BYTES).build();
        let is_affordable = self.spend(VISITS_PER_PATTERN + pattern.len() + name.len());
        !name.is_ascii() || !is_affordable || !regex().is_ok_and(|regex| !regex.is_match(name))
    }
}

fn may_be_object(schema: &Value) -> bool {
    match &schema["type"] {
        Value::String(only) => only == "object",
        Value::Array(types) => types.iter().any(|it| it == "object"),
        _ => true,
    }
}

fn has_resource(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(name, member)| {
            (matches!(name.as_str(), "$id" | "id" | "$schema") && member.is_string()) || has_resource(member)
        }),
        Value::Array(items) => items.iter().any(has_resource),
        _ => false,
    }
}
