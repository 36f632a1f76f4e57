//! Values: computed ones, and parts of JSON documents that are read one level at a time.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::fuel::Fuel;
use super::functions;
use super::number::Number;
use crate::value::{Json, JsonError, limits};

#[derive(Clone, Debug)]
pub enum Value {
    Computed(Shape),
    Written(Arc<Fragment>),
}

#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    Bool(bool),
    Number(Number),
    Text(Arc<String>),
    List(Arc<[Value]>),
    Map(Arc<IndexMap<String, Value>>),
    /// Bytes, a timestamp or a duration, which only the `cel` crate looks into.
    Other(cel::Value),
}

/// One value within a document.
#[derive(Debug)]
pub struct Fragment {
    document: Json,
    range: Range<usize>,
    shape: OnceLock<Shape>,
    /// The last evaluation that paid to read it. Each pays once, so what was read before changes no result.
    paid_by: AtomicU64,
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        Self::Computed(shape)
    }
}

impl Value {
    pub const NULL: Self = Self::Computed(Shape::Null);

    pub fn of(document: Json) -> Self {
        Self::part(&document, document.text())
    }

    /// `text` is a slice of the document's own text.
    fn part(document: &Json, text: &str) -> Self {
        let start = text.as_ptr().addr() - document.text().as_ptr().addr();
        let (document, range) = (document.clone(), start..start + text.len());
        Self::Written(Arc::new(Fragment { document, range, shape: OnceLock::new(), paid_by: AtomicU64::new(0) }))
    }

    pub fn int(int: impl Into<i128>) -> Self {
        Shape::Number(Number::Int(int.into())).into()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Shape::Text(Arc::new(text.into())).into()
    }

    pub fn shape(&self, fuel: &Fuel) -> Result<&Shape, String> {
        match self {
            Self::Computed(shape) => Ok(shape),
            Self::Written(fragment) => fragment.shape(fuel),
        }
    }

    pub fn truth(&self, fuel: &Fuel) -> Result<bool, String> {
        match self.shape(fuel)? {
            Shape::Bool(truth) => Ok(*truth),
            other => Err(format!("expected true or false, but got {}", other.type_name())),
        }
    }

    pub fn equals(&self, other: &Self, fuel: &Fuel) -> Result<bool, String> {
        let mut pending = vec![(self, other)];
        while let Some((a, b)) = pending.pop() {
            let equal = match (a.shape(fuel)?, b.shape(fuel)?) {
                (Shape::List(a), Shape::List(b)) if a.len() == b.len() => {
                    fuel.spend(a.len())?;
                    pending.extend(a.iter().zip(b.iter()));
                    true
                }
                (Shape::Map(a), Shape::Map(b)) if a.len() == b.len() => {
                    fuel.spend(a.len())?;
                    fuel.spend_on_bytes(a.keys().map(String::len).sum())?;
                    a.iter().all(|(name, a)| b.get(name).map(|b| pending.push((a, b))).is_some())
                }
                (Shape::Null, Shape::Null) => true,
                (a, b) => a.compare(b, fuel)?.is_some_and(|order| order.is_eq()),
            };
            if !equal {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn to_json(&self, fuel: &Fuel) -> Result<Json, String> {
        let mut text = String::new();
        self.write(&mut text, 0, fuel)?;
        let json: Json = text.parse().map_err(|_| "the result holds a number that is not finite")?;
        json.check(limits::PAYLOAD_BYTES).map_err(past_limit)?;
        Ok(json)
    }

    fn write(&self, out: &mut String, depth: usize, fuel: &Fuel) -> Result<(), String> {
        let start = out.len();
        match self {
            _ if depth > limits::JSON_DEPTH => return Err(past_limit(JsonError::TooDeep)),
            _ if start > limits::PAYLOAD_BYTES => return Err(past_limit(JsonError::TooLarge(limits::PAYLOAD_BYTES))),
            Self::Written(fragment) => *out += fragment.text(),
            Self::Computed(Shape::Null) => *out += "null",
            Self::Computed(Shape::Bool(truth)) => *out += &truth.to_string(),
            Self::Computed(Shape::Number(number)) => *out += &number.to_string(),
            Self::Computed(Shape::Text(text)) => *out += Json::of(text).text(),
            Self::Computed(Shape::Other(other)) => *out += Json::of(&functions::as_text(other)?).text(),
            Self::Computed(Shape::List(items)) => {
                return Self::write_all(['[', ']'], items.iter().map(|item| (None, item)), out, depth, fuel);
            }
            Self::Computed(Shape::Map(members)) => {
                let members = members.iter().map(|(name, value)| (Some(name), value));
                return Self::write_all(['{', '}'], members, out, depth, fuel);
            }
        }
        fuel.spend_on_bytes(out.len() - start)
    }

    fn write_all<'a>(
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<&'a String>, &'a Self)>,
        out: &mut String,
        depth: usize,
        fuel: &Fuel,
    ) -> Result<(), String> {
        out.push(open);
        for (position, (name, value)) in members.enumerate() {
            fuel.spend(1)?;
            if position > 0 {
                out.push(',');
            }
            if let Some(name) = name {
                fuel.spend_on_bytes(name.len())?;
                out.extend([Json::of(name).text(), ":"]);
            }
            value.write(out, depth + 1, fuel)?;
        }
        out.push(close);
        Ok(())
    }
}

fn past_limit(error: JsonError) -> String {
    format!("the result {error}")
}

impl Shape {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "bool",
            Self::Number(Number::Int(_)) => "int",
            Self::Number(Number::Double(_)) => "double",
            Self::Text(_) => "string",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Other(cel::Value::Timestamp(_)) => "timestamp",
            Self::Other(cel::Value::Duration(_)) => "duration",
            Self::Other(_) => "bytes",
        }
    }

    /// The length of a string or of bytes: what it costs to look at.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Other(cel::Value::Bytes(bytes)) => bytes.len(),
            _ => 0,
        }
    }

    /// None for values that have no order between them.
    pub fn compare(&self, other: &Self, fuel: &Fuel) -> Result<Option<std::cmp::Ordering>, String> {
        fuel.spend_on_bytes(self.bytes().min(other.bytes()))?;
        Ok(match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Number(a), Self::Number(b)) => a.compare(*b),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Other(cel::Value::Bytes(a)), Self::Other(cel::Value::Bytes(b))) => Some(a.cmp(b)),
            (Self::Other(a), Self::Other(b)) => a.partial_cmp(b),
            _ => None,
        })
    }
}

impl Fragment {
    fn text(&self) -> &str {
        &self.document.text()[self.range.clone()]
    }

    fn shape(&self, fuel: &Fuel) -> Result<&Shape, String> {
        let unpaid = self.paid_by.swap(fuel.evaluation, Ordering::Relaxed) != fuel.evaluation;
        let shape = match self.shape.get() {
            Some(shape) => shape,
            None => {
                let shape = self.read().map_err(|error| {
                    fuel.spend_on_bytes(self.range.len()).err().unwrap_or(format!("a value cannot be read: {error}"))
                })?;
                self.shape.get_or_init(|| shape)
            }
        };
        if unpaid {
            fuel.spend_on_bytes(self.range.len())?;
            fuel.spend(match shape {
                Shape::List(items) => items.len(),
                Shape::Map(members) => members.len(),
                _ => 0,
            })?;
        }
        Ok(shape)
    }

    fn read(&self) -> serde_json::Result<Shape> {
        let text = self.text();
        let part = |raw: &RawValue| Value::part(&self.document, raw.get());
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
                Shape::Map(Arc::new(members.into_iter().map(|(name, raw)| (name, part(raw))).collect()))
            }
            Some(b'[') => Shape::List(serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(part).collect()),
            Some(b'"') => Shape::Text(serde_json::from_str(text)?),
            Some(b't' | b'f') => Shape::Bool(text == "true"),
            _ => Number::parse(text).map_or(Shape::Null, Shape::Number),
        })
    }
}
