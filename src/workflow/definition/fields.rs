//! Reads typed values out of a [`Document`]. Where serde would stop at the first fault, this reports it and goes on.

use std::cell::RefCell;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::de::value::{Error as ChoiceError, StrDeserializer};

use super::document::Document;
use super::{Format, Percent};
use crate::value::{Json, Span, TicketValue, excerpt};
use crate::workflow::violation::{ViolationReport, nearest, pointer_step, quote};

/// After a fault in one of these, the graph that was read is not the one that was meant, so its rules are not checked.
const GRAPH_FIELDS: [&str; 16] = [
    "name",
    "tasks",
    "events",
    "id",
    "kind",
    "after",
    "awaits",
    "join",
    "until",
    "for_each",
    "emits",
    "event",
    "back_to",
    "when",
    "otherwise",
    "on_error",
];

/// What has been found wrong with a document.
#[derive(Default)]
pub struct Faults {
    pub report: ViolationReport,
    /// Whether a fault is in one of the [`GRAPH_FIELDS`].
    pub affect_graph: bool,
}

/// A value in the document, with the path to it for messages.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub value: &'a Document,
    format: Format,
    faults: &'a RefCell<Faults>,
    parent: Option<&'a Cursor<'a>>,
    segment: Segment<'a>,
}

#[derive(Clone, Copy)]
enum Segment<'a> {
    Field(&'a str),
    Item(usize),
}

/// A map whose fields are being asked for. Those that are never asked for are unknown.
pub struct Fields<'a> {
    cursor: &'a Cursor<'a>,
    members: &'a [(String, Document)],
    known: Vec<&'static str>,
}

impl<'a> Cursor<'a> {
    /// A fault in the root counts as one in `tasks`, since no graph can be read then.
    pub fn root(value: &'a Document, format: Format, faults: &'a RefCell<Faults>) -> Self {
        Self { value, format, faults, parent: None, segment: Segment::Field("tasks") }
    }

    fn child(&'a self, segment: Segment<'a>, value: &'a Document) -> Self {
        Self { value, parent: Some(self), segment, ..*self }
    }

    fn pointer(&self) -> String {
        match (self.parent, self.segment) {
            (None, _) => String::new(),
            (Some(parent), Segment::Field(name)) => format!("{}/{}", parent.pointer(), pointer_step(name)),
            (Some(parent), Segment::Item(index)) => format!("{}/{index}", parent.pointer()),
        }
    }

    /// The path as messages show it, such as `tasks[2].retry`.
    fn path(&self) -> String {
        match (self.parent, self.segment) {
            (None, _) => "the definition".into(),
            (Some(Cursor { parent: None, .. }), Segment::Field(name)) => name.into(),
            (Some(parent), Segment::Field(name)) => {
                format!("{}.{}", parent.path(), excerpt(name, 64).escape_debug())
            }
            (Some(parent), Segment::Item(index)) => format!("{}[{index}]", parent.path()),
        }
    }

    fn field_name(&self) -> &str {
        match self.segment {
            Segment::Field(name) => name,
            Segment::Item(_) => self.parent.map_or("", Cursor::field_name),
        }
    }

    /// The id of the task or event that this is part of.
    fn node(&self) -> Option<&str> {
        let own = match self.value {
            Document::Map(members) => members.iter().take(32).find(|(name, _)| name == "id"),
            _ => None,
        };
        match (own, self.segment) {
            (Some((_, Document::Text(id))), Segment::Item(_)) => Some(id),
            _ => self.parent?.node(),
        }
    }

    fn report(&self, meant_field: &str, message: String) {
        let mut faults = self.faults.borrow_mut();
        faults.affect_graph |= GRAPH_FIELDS.contains(&meant_field);
        faults.report.invalid(self.pointer(), self.node().as_slice(), message);
    }

    pub fn refuse<T>(&self, fault: impl std::fmt::Display) -> Option<T> {
        self.report(self.field_name(), format!("{}: {fault}", self.path()));
        None
    }

    fn expected<T>(&self, wanted: &str) -> Option<T> {
        self.report(self.field_name(), format!("{} must be {wanted}, but is {}", self.path(), self.value.describe()));
        None
    }

    pub fn text(&self) -> Option<String> {
        match self.value {
            Document::Text(text) => Some(text.clone()),
            Document::Null => self.expected("text"),
            _ => self.expected("text in quotes"),
        }
    }

    pub fn expression(&self) -> Option<String> {
        match self.value {
            Document::Text(text) => Some(text.clone()),
            Document::Bool(value) => Some(value.to_string()),
            _ => self.expected("a CEL expression in quotes"),
        }
    }

    pub fn flag(&self) -> Option<bool> {
        match self.value {
            Document::Bool(value) => Some(*value),
            _ => self.expected("true or false"),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self.value {
            Document::Number(number) => number.as_f64(),
            _ => self.expected("a number"),
        }
    }

    pub fn ticket_value(&self) -> Option<TicketValue> {
        self.number()?.try_into().ok().or_else(|| self.expected("a number above 0, from 1e-18 to 1e18"))
    }

    pub fn count(&self) -> Option<u32> {
        match self.number()? {
            number if number == f64::from(number as u32) => Some(number as u32),
            _ => self.expected("a whole number from 1 to 4294967295"),
        }
    }

    pub fn percent(&self) -> Option<Percent> {
        match self.value {
            Document::Text(text) => text.parse().map_or_else(|fault| self.refuse(fault), Some),
            _ => self.expected("a share, such as 10%"),
        }
    }

    pub fn span(&self) -> Option<Span> {
        self.duration()
    }

    pub fn duration<T: std::str::FromStr<Err = String>>(&self) -> Option<T> {
        match self.value {
            Document::Text(text) => text.parse().map_or_else(|fault| self.refuse(fault), Some),
            _ => self.expected("a duration with its unit, such as 150ms, 1h 30m or 2d"),
        }
    }

    pub fn choice<T: DeserializeOwned>(&self) -> Option<T> {
        let text = self.text()?;
        let word = StrDeserializer::<ChoiceError>::new(excerpt(&text, 64));
        T::deserialize(word).map_or_else(|fault| self.refuse(fault.to_string().replacen("variant", "value", 1)), Some)
    }

    pub fn schema(&self) -> Option<Json> {
        match self.value {
            Document::Map(_) | Document::Bool(_) => Some(Json::of(self.value)),
            _ => self.expected("a JSON Schema, such as {type: object}"),
        }
    }

    pub fn list<T>(&self, read: impl Fn(&Cursor<'_>) -> Option<T>) -> Option<Vec<T>> {
        let Document::List(items) = self.value else { return self.expected("a list, such as [a, b]") };
        let items = items.iter().enumerate().take_while(|_| !self.faults.borrow().report.is_full());
        Some(items.filter_map(|(index, item)| read(&self.child(Segment::Item(index), item))).collect())
    }

    /// A map whose names are the user's own.
    pub fn map<T>(&self, read: impl Fn(&Cursor<'_>) -> Option<T>) -> Option<IndexMap<String, T>> {
        let Document::Map(members) = self.value else { return self.expected("a map") };
        let mut map = IndexMap::new();
        for (name, value) in members.iter().take_while(|_| !self.faults.borrow().report.is_full()) {
            let cursor = self.child(Segment::Field(name), value);
            if read(&cursor).and_then(|value| map.insert(name.clone(), value)).is_some() {
                cursor.repeated();
            }
        }
        Some(map)
    }

    fn repeated(&self) {
        self.report(self.field_name(), format!("{} is given twice; keep one", self.path()));
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Document::Map(_))
    }

    pub fn has_field(&self, field: &str) -> bool {
        matches!(self.value, Document::Map(members) if members.iter().any(|(name, _)| name == field))
    }

    /// Whether it has the field, with a value other than null.
    pub fn gives(&self, field: &str) -> bool {
        let is_given = |(name, value): &(String, Document)| name == field && !matches!(value, Document::Null);
        matches!(self.value, Document::Map(members) if members.iter().any(is_given))
    }

    /// A map of known fields. `read` must ask for all of them before it gives up.
    pub fn object<T>(&self, shape: &str, read: impl FnOnce(&mut Fields<'_>) -> Option<T>) -> Option<T> {
        let Document::Map(members) = self.value else { return self.expected(shape) };
        let mut fields = Fields { cursor: self, members, known: Vec::with_capacity(32) };
        let object = read(&mut fields);
        fields.refuse_unknown();
        object
    }
}

impl Fields<'_> {
    fn find(&mut self, name: &'static str) -> Option<Cursor<'_>> {
        self.known.push(name);
        let named = self.members.iter().filter(|(found, _)| found == name);
        let mut cursors = named.map(|(_, value)| self.cursor.child(Segment::Field(name), value));
        let first = cursors.next();
        cursors.next().inspect(Cursor::repeated);
        first
    }

    /// In JSON, null means absent. In YAML it is more likely a line left unfinished.
    pub fn optional<T>(&mut self, name: &'static str, read: impl FnOnce(&Cursor<'_>) -> Option<T>) -> Option<T> {
        match self.find(name)? {
            Cursor { value: Document::Null, format: Format::Json, .. } => None,
            cursor => read(&cursor),
        }
    }

    pub fn required<T>(&mut self, name: &'static str, read: impl FnOnce(&Cursor<'_>) -> Option<T>) -> Option<T> {
        if let Some(cursor) = self.find(name) {
            return read(&cursor);
        }
        self.cursor.report(name, format!("{} lacks the field `{name}`; add it", self.cursor.path()));
        None
    }

    pub fn list<T>(&mut self, name: &'static str, read: impl Fn(&Cursor<'_>) -> Option<T>) -> Vec<T> {
        let cursor = self.find(name).filter(|cursor| !matches!(cursor.value, Document::Null));
        cursor.and_then(|cursor| cursor.list(read)).unwrap_or_default()
    }

    fn refuse_unknown(&self) {
        // Only the first few are reported, because each costs a search for the nearest known field.
        let unknown = self.members.iter().filter(|(name, _)| !self.known.contains(&name.as_str())).take(32);
        for (name, value) in unknown {
            // These are what other workflow formats call `after`.
            let meant =
                if ["depends_on", "dependsOn", "needs", "requires"].contains(&name.as_str()) { "after" } else { name };
            let nearest = nearest(meant, self.known.iter().copied());
            let advice = match nearest {
                Some(nearest) => format!("the nearest known field is `{nearest}`"),
                None => format!("the known fields are `{}`", self.known.join("`, `")),
            };
            let message = format!("unknown field {} in {}; {advice}", quote(name), self.cursor.path());
            self.cursor.child(Segment::Field(name), value).report(nearest.unwrap_or_default(), message);
        }
    }
}
