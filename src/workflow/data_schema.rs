//! The JSON Schema that a ticket's data must meet.

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::value::{Json, excerpt, limits};

#[derive(Debug)]
pub struct DataSchema(Validator);

impl DataSchema {
    pub(super) fn compile(schema: &Json) -> Result<Self, String> {
        let schema: Value = serde_json::from_str(schema.text()).map_err(|error| format!("data_schema: {error}"))?;
        // This engine matches in linear time, at the price of look-around and back-references.
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        options.build(&schema).map(Self).map_err(|error| describe("data_schema", &error))
    }

    /// The first place at which `data` fails the schema, and why.
    pub fn check(&self, data: &Json) -> Result<(), String> {
        let data: Value = serde_json::from_str(data.text()).map_err(|error| format!("data: {error}"))?;
        self.0.validate(&data).map_err(|error| describe("data", &error))
    }
}

fn describe(root: &str, error: &ValidationError<'_>) -> String {
    let value = error.instance().to_string();
    let cause = error.masked_with(if value.len() <= 64 { &value } else { "the value" }).to_string();
    let half = limits::ERROR_BYTES / 2;
    format!("{root}{}: {}", excerpt(error.instance_path().as_str(), half), excerpt(&cause, half))
}
