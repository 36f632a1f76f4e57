//! Values: computed ones, and parts of JSON documents that are read one level at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::fuel::Fuel;
use super::number::Number;
use super::time::{Duration, Timestamp};
use super::types::{self, Types};
use crate::value::{Json, JsonError, Time, limits};
use crate::workflow::violation::quote;

#[derive(Clone, Debug)]
pub enum Value {
    Computed(Shape),
    Written(Arc<Fragment>),
}

/// The top level of a value. The items of a list and the members of a map may still be unparsed.
#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    Bool(bool),
    Number(Number),
    Text(Arc<String>),
    List(Arc<[Value]>),
    Map(Arc<IndexMap<String, Value>>),
    Bytes(Arc<[u8]>),
    Timestamp(Timestamp),
    Duration(Duration),
    Optional(Option<Arc<Value>>),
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

macro_rules! from_scalars {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(scalar: $type) -> Self {
                Shape::$variant(scalar).into()
            }
        }
    )*};
}

from_scalars!(bool => Bool, Number => Number, Timestamp => Timestamp, Duration => Duration);

impl From<Option<Self>> for Value {
    fn from(value: Option<Self>) -> Self {
        Shape::Optional(value.map(Arc::new)).into()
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

    pub fn count(count: usize) -> Self {
        Self::int(count as u64)
    }

    /// Pays for each item as it comes.
    pub fn list(items: impl IntoIterator<Item = Self>, fuel: &Fuel) -> Result<Self, String> {
        let items = items.into_iter().map(|item| fuel.spend(1).map(|()| item));
        Ok(Shape::List(items.collect::<Result<_, _>>()?).into())
    }

    /// `items` in the order of their `keys`. Those with equal keys keep their order.
    pub fn sorted(items: &[Self], keys: &[Self], fuel: &Fuel) -> Result<Self, String> {
        let keys = keys.iter().map(|key| fuel.spend(1).and_then(|()| key.shape(fuel)));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let rounds = keys.len().max(1).ilog2() as usize + 1;
        fuel.spend(keys.len() * rounds)?;
        fuel.spend_on_bytes(keys.iter().map(|key| key.bytes()).sum::<usize>().saturating_mul(rounds))?;
        if let Some(odd) = keys.iter().find(|key| key.compare(keys[0]).is_none()) {
            return Err(format!("{} and {} cannot be put in order", keys[0].types(), odd.types()));
        }
        let mut pairs: Vec<_> = keys.into_iter().zip(items).collect();
        pairs.sort_by(|(a, _), (b, _)| a.compare(b).expect("keys that compare with the first compare with each other"));
        Self::list(pairs.into_iter().map(|(_, item)| item.clone()), fuel)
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
            other => Err(format!("expected true or false, but got {}", other.types())),
        }
    }

    pub fn to_time(&self, fuel: &Fuel) -> Result<Time, String> {
        match self.shape(fuel)? {
            Shape::Timestamp(timestamp) => Ok(timestamp.to_time()),
            Shape::Text(text) => Timestamp::parse(text).map(Timestamp::to_time),
            other => Err(format!("expected a timestamp or an RFC 3339 time, but this gives {}", other.types())),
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
                (Shape::Optional(Some(a)), Shape::Optional(Some(b))) => {
                    fuel.spend(1)?;
                    pending.push((a, b));
                    true
                }
                (Shape::Null, Shape::Null) | (Shape::Optional(None), Shape::Optional(None)) => true,
                (a, b) => {
                    fuel.spend_on_bytes(a.bytes().min(b.bytes()))?;
                    a.compare(b).is_some_and(|order| order.is_eq())
                }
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

    /// The items of a `for_each`, within its limit.
    pub fn to_items(&self, fuel: &Fuel) -> Result<Vec<Json>, String> {
        match self.shape(fuel)? {
            Shape::List(items) if items.len() > limits::FOR_EACH_ITEMS => {
                Err(format!("{} items are more than the limit of {}", items.len(), limits::FOR_EACH_ITEMS))
            }
            Shape::List(items) => items.iter().map(|item| item.to_json(fuel)).collect(),
            other => Err(format!("expected a list, but got {}", other.types())),
        }
    }

    fn write(&self, out: &mut String, depth: usize, fuel: &Fuel) -> Result<(), String> {
        let start = out.len();
        match self {
            _ if depth > limits::JSON_DEPTH => return Err(past_limit(JsonError::TooDeep)),
            _ if start > limits::PAYLOAD_BYTES => return Err(past_limit(JsonError::TooLarge(limits::PAYLOAD_BYTES))),
            Self::Written(fragment) => *out += fitting(fragment.text(), out)?,
            Self::Computed(Shape::Null) => *out += "null",
            Self::Computed(Shape::Bool(truth)) => *out += &truth.to_string(),
            Self::Computed(Shape::Number(number)) => *out += &number.to_string(),
            Self::Computed(Shape::Optional(_)) => return Err("the result holds an optional; use orValue".into()),
            Self::Computed(other @ (Shape::Text(_) | Shape::Bytes(_) | Shape::Timestamp(_) | Shape::Duration(_))) => {
                write_string(&other.to_text()?, out)?;
            }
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
                fuel.spend_on_bytes(write_string(name, out)?)?;
                out.push(':');
            }
            value.write(out, depth + 1, fuel)?;
        }
        out.push(close);
        Ok(())
    }
}

/// Gives the number of bytes written. Escapes can make a text six times as long, so it must fit before and after.
fn write_string(text: &str, out: &mut String) -> Result<usize, String> {
    let escaped = Json::of(&fitting(text, out)?);
    *out += fitting(escaped.text(), out)?;
    Ok(escaped.bytes())
}

fn fitting<'a>(text: &'a str, out: &str) -> Result<&'a str, String> {
    let fits = out.len() + text.len() <= limits::PAYLOAD_BYTES;
    if fits { Ok(text) } else { Err(past_limit(JsonError::TooLarge(limits::PAYLOAD_BYTES))) }
}

fn past_limit(error: JsonError) -> String {
    format!("the result {error}")
}

impl Shape {
    /// Its one type.
    pub fn types(&self) -> Types {
        match self {
            Self::Null => types::NULL,
            Self::Bool(_) => types::BOOL,
            Self::Number(Number::Int(_)) => types::INT,
            Self::Number(Number::Double(_)) => types::DOUBLE,
            Self::Text(_) => types::STRING,
            Self::List(_) => types::LIST,
            Self::Map(_) => types::MAP,
            Self::Bytes(_) => types::BYTES,
            Self::Timestamp(_) => types::TIMESTAMP,
            Self::Duration(_) => types::DURATION,
            Self::Optional(_) => types::OPTIONAL,
        }
    }

    /// The length of a string or of bytes: what it costs to look at.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// None for values that have no order between them.
    pub fn compare(&self, other: &Self) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Number(a), Self::Number(b)) => a.compare(*b),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Some(a.cmp(b)),
            (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// A scalar as text.
    pub fn to_text(&self) -> Result<Cow<'_, str>, String> {
        Ok(match self {
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8 text")?.into(),
            Self::Bool(truth) => truth.to_string().into(),
            Self::Number(Number::Int(int)) => int.to_string().into(),
            Self::Number(Number::Double(double)) => double.to_string().into(),
            Self::Timestamp(timestamp) => timestamp.to_string().into(),
            Self::Duration(duration) => duration.to_string().into(),
            other => return Err(format!("{} cannot be written as text", other.types())),
        })
    }

    /// Keys are strings, as in JSON. A whole number or a bool stands for its text.
    pub fn key(&self) -> Result<Cow<'_, str>, String> {
        match self {
            Self::Text(_) | Self::Bool(_) => self.to_text(),
            Self::Number(number) => Ok(number.whole()?.to_string().into()),
            other => Err(format!("a key must be a string, but is {}", other.types())),
        }
    }

    pub fn member(&self, name: &str) -> Result<Option<Value>, String> {
        match self {
            Self::Map(members) => Ok(members.get(name).cloned()),
            other => Err(format!("{} has no field {}", other.types(), quote(name))),
        }
    }

    /// A member that must be there.
    pub fn field(&self, name: &str) -> Result<Value, String> {
        self.member(name)?.ok_or_else(|| format!("no such key: {}; test for it with has()", quote(name)))
    }

    /// An item or a member, if it is there.
    pub fn get(&self, index: &Self) -> Result<Option<Value>, String> {
        match (self, index) {
            (Self::List(items), Self::Number(index)) => {
                Ok(usize::try_from(index.whole()?).ok().and_then(|index| items.get(index).cloned()))
            }
            _ => self.member(&index.key()?),
        }
    }

    /// An item or a member that must be there.
    pub fn at(&self, index: &Self) -> Result<Value, String> {
        match (self, index) {
            (Self::List(items), Self::Number(number)) => {
                self.get(index)?.ok_or_else(|| format!("a list of {} has no item at index {number}", items.len()))
            }
            _ => self.field(&index.key()?),
        }
    }

    /// What `has` and `.?` look into. Null is absent, so that they can be asked of a task that was skipped.
    pub fn present(&self, fuel: &Fuel) -> Result<Option<&Self>, String> {
        let shape = match self {
            Self::Optional(value) => value.as_ref().map(|value| value.shape(fuel)).transpose()?,
            other => Some(other),
        };
        Ok(shape.filter(|shape| !matches!(shape, Self::Null)))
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
                // The document is JSON, so only an escape that stands for no character can be at fault.
                let cause = "a string or a key has half of a surrogate pair, such as \\ud83d, and cannot be read";
                let shape =
                    self.read().map_err(|_| fuel.spend_on_bytes(self.range.len()).err().unwrap_or(cause.into()))?;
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
