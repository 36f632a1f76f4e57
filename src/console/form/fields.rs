//! Chooses a control for each part of a schema. What no control fits is typed as JSON.

use serde_json::{Map, Value};

use super::ROOT;
use crate::console::text;
use crate::value::Json;

/// References can make a small schema describe an endless form. Past these bounds, a part is typed as JSON.
const MAX_FIELDS: usize = 300;
const MAX_DEPTH: usize = 5;
/// How many references and combinators are followed for one field.
const MAX_MERGED: usize = 32;
const MAX_OPTIONS: usize = 1_000;
/// A string that may be longer gets a box of several lines.
const MAX_LINE_CHARS: u64 = 200;

pub struct Field {
    /// The name of its control.
    pub name: String,
    pub label: String,
    pub help: Option<String>,
    pub default: Option<Value>,
    pub when_blank: Blank,
    pub control: Control,
}

/// What becomes of a field that is left blank.
#[derive(Clone, Copy, PartialEq)]
pub enum Blank {
    Refused,
    Null,
    LeftOut,
}

pub enum Control {
    /// With the `type` of its input.
    Line(&'static str),
    Text,
    Number {
        is_whole: bool,
        is_signed: bool,
    },
    Date,
    DateTime,
    OneOf(Vec<Choice>),
    SomeOf(Vec<Choice>),
    /// A list of strings or of numbers, one on each line.
    Lines {
        of_numbers: bool,
    },
    /// By the names of its members.
    Group(Vec<(String, Field)>),
    Json,
    /// The schema takes any value.
    TextOrJson,
}

pub struct Choice {
    /// As JSON, which is also what the browser sends.
    pub value: String,
    pub label: String,
}

pub fn of(schema: Option<&Json>) -> Field {
    let root = schema.and_then(|schema| serde_json::from_str(schema.text()).ok()).unwrap_or(Value::Bool(true));
    Builder { root: &root, fields_left: MAX_FIELDS }.field(ROOT.into(), &[&root], schema.is_some(), 0)
}

pub fn member_name(group: &str, key: &str) -> String {
    format!("{group}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// `output/postal_code` gives "Postal code".
pub fn label_of(name: &str) -> String {
    name.rsplit_once('/')
        .map_or_else(|| "Result".into(), |(_, last)| text::label(&last.replace("~1", "/").replace("~0", "~")))
}

/// The subschemas that all apply to one value, with references followed.
#[derive(Default)]
struct Merged<'a> {
    parts: Vec<&'a Map<String, Value>>,
    is_nullable: bool,
    /// A reference could not be followed, so there may be more to it than `parts`.
    is_partial: bool,
}

impl<'a> Merged<'a> {
    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.all(keyword).next()
    }

    fn text(&self, keyword: &str) -> Option<&'a str> {
        self.get(keyword)?.as_str()
    }

    fn items(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.all(keyword).filter_map(Value::as_array).flatten()
    }

    fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.all("properties").filter_map(Value::as_object).flatten()
    }

    fn required(&self) -> impl Iterator<Item = &'a str> {
        self.items("required").filter_map(Value::as_str)
    }

    /// Its one type, apart from null.
    fn kind(&self) -> Option<&'a str> {
        match self.get("type") {
            Some(Value::Array(kinds)) => sole(kinds.iter().filter(|kind| *kind != "null"))?.as_str(),
            Some(kind) => kind.as_str(),
            None => self.get("properties").or(self.get("required")).map(|_| "object"),
        }
    }
}

pub fn sole<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

struct Builder<'a> {
    root: &'a Value,
    fields_left: usize,
}

impl<'a> Builder<'a> {
    fn merge(&self, schemas: &[&'a Value]) -> Merged<'a> {
        let (mut merged, mut schemas) = (Merged::default(), schemas.to_vec());
        for at in 0..MAX_MERGED {
            let Some(schema) = schemas.get(at) else { return merged };
            let Some(part) = schema.as_object() else { continue };
            merged.parts.push(part);
            if let Some(reference) = part.get("$ref").and_then(Value::as_str) {
                let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
                merged.is_partial |= target.is_none();
                schemas.extend(target);
            }
            let list = |keyword| part.get(keyword).and_then(Value::as_array).into_iter().flatten();
            schemas.extend(list("allOf"));
            merged.is_nullable |= list("type").any(|kind| kind == "null") || list("enum").any(Value::is_null);
            // Generators write an optional value as "this, or null".
            let (nulls, others): (Vec<_>, Vec<_>) =
                list("anyOf").chain(list("oneOf")).partition(|it| it["type"] == "null");
            merged.is_nullable |= !nulls.is_empty();
            schemas.extend(sole(others.into_iter()));
        }
        Merged { is_partial: true, ..merged }
    }

    fn field(&mut self, name: String, schemas: &[&'a Value], is_required: bool, depth: usize) -> Field {
        let schema = self.merge(schemas);
        let control = self.control(&name, &schema, depth).unwrap_or(Control::Json);
        let when_blank = match (is_required, schema.is_nullable) {
            (false, _) => Blank::LeftOut,
            (true, true) => Blank::Null,
            (true, false) => Blank::Refused,
        };
        Field {
            label: schema.text("title").map_or_else(|| label_of(&name), Into::into),
            help: schema.text("description").map(Into::into),
            default: schema.get("default").or(schema.get("const")).filter(|value| !value.is_null()).cloned(),
            name,
            when_blank,
            control,
        }
    }

    fn control(&mut self, name: &str, schema: &Merged<'a>, depth: usize) -> Option<Control> {
        if let Some(choices) = choices(schema) {
            return Some(Control::OneOf(choices));
        }
        let says_nothing = || {
            let is_note =
                |keyword: &str| matches!(keyword, "title" | "description" | "default" | "examples" | "$schema");
            schema.parts.iter().flat_map(|part| part.keys()).all(|keyword| is_note(keyword))
        };
        Some(match schema.kind() {
            None if says_nothing() => Control::TextOrJson,
            Some("string") => string(schema),
            Some("boolean") => Control::OneOf([true, false].map(|it| choice(&it.into(), None)).into()),
            Some(kind @ ("integer" | "number")) => {
                let least = schema.get("minimum").or(schema.get("exclusiveMinimum")).and_then(Value::as_f64);
                Control::Number { is_whole: kind == "integer", is_signed: least.is_none_or(|least| least < 0.0) }
            }
            Some("array") if schema.get("prefixItems").is_none() => {
                let item = self.merge(&schema.all("items").collect::<Vec<_>>());
                match (choices(&item), item.kind()) {
                    (Some(choices), _) => Control::SomeOf(choices),
                    (_, Some(kind @ ("string" | "integer" | "number"))) => {
                        Control::Lines { of_numbers: kind != "string" }
                    }
                    _ => return None,
                }
            }
            Some("object") if depth < MAX_DEPTH && !schema.is_partial => self.group(name, schema, depth)?,
            _ => return None,
        })
    }

    fn group(&mut self, name: &str, schema: &Merged<'a>, depth: usize) -> Option<Control> {
        let mut members = indexmap::IndexMap::<&str, Vec<&Value>>::new();
        schema.properties().for_each(|(key, member)| members.entry(key).or_default().push(member));
        schema.required().for_each(|key| _ = members.entry(key).or_default());
        // A browser changes the line breaks in a control's name.
        if members.is_empty() || members.keys().any(|key| key.contains(char::is_control)) {
            return None;
        }
        // A member that only some branch asks for would have no control, and the form could then not be finished.
        let dependent = schema.all("dependentSchemas").filter_map(Value::as_object).flat_map(Map::values);
        let branches =
            schema.items("oneOf").chain(schema.items("anyOf")).chain(schema.all("then")).chain(schema.all("else"));
        for branch in branches.chain(dependent).map(|branch| self.merge(&[branch])) {
            if branch.properties().map(|(key, _)| &**key).chain(branch.required()).any(|key| !members.contains_key(key))
            {
                return None;
            }
        }
        members.retain(|_, schemas| !schemas.contains(&&Value::Bool(false)));
        self.fields_left = self.fields_left.checked_sub(members.len())?;
        let member = |(key, schemas): (&str, Vec<_>)| {
            let name = member_name(name, key);
            (key.into(), self.field(name, &schemas, schema.required().any(|required| required == key), depth + 1))
        };
        Some(Control::Group(members.into_iter().map(member).collect()))
    }
}

fn string(schema: &Merged<'_>) -> Control {
    let is_short = schema.get("maxLength").and_then(Value::as_u64).is_some_and(|most| most <= MAX_LINE_CHARS);
    match schema.text("format") {
        Some("date") => Control::Date,
        Some("date-time") => Control::DateTime,
        Some("email") => Control::Line("email"),
        Some("uri") => Control::Line("url"),
        format if format.is_some() || is_short || schema.get("pattern").is_some() => Control::Line("text"),
        _ => Control::Text,
    }
}

/// From `enum`, `const`, or alternatives that are each a `const` and may have a title.
fn choices(schema: &Merged<'_>) -> Option<Vec<Choice>> {
    let mut options: Vec<(&Value, Option<&str>)> = match (schema.get("const"), schema.get("enum")) {
        (Some(only), _) => vec![(only, None)],
        (_, Some(listed)) => listed.as_array()?.iter().map(|value| (value, None)).collect(),
        _ => {
            let alternatives = schema.items("oneOf").chain(schema.items("anyOf")).filter(|it| it["type"] != "null");
            alternatives.map(|it| Some((it.get("const")?, it["title"].as_str()))).collect::<Option<_>>()?
        }
    };
    options.retain(|(value, _)| !value.is_null());
    (1..=MAX_OPTIONS)
        .contains(&options.len())
        .then(|| options.into_iter().map(|(value, title)| choice(value, title)).collect())
}

fn choice(value: &Value, title: Option<&str>) -> Choice {
    let label = match (title, value) {
        (Some(title), _) => title.into(),
        (_, Value::Bool(yes)) => text::yes_or_no(*yes).into(),
        (_, Value::String(word)) if !word.trim().is_empty() => word.replace('_', " "),
        _ => value.to_string(),
    };
    Choice { value: value.to_string(), label }
}
