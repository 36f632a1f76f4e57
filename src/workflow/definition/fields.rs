//! Reads typed values out of a [`Document`]. Where serde would stop at the first fault, this reports it and goes on.

use std::cell::{Cell, RefCell};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::de::value::{Error as ChoiceError, StrDeserializer};

use super::Format;
use super::document::Document;
use crate::value::{Json, Span, excerpt};
use crate::workflow::Violation;
use crate::workflow::violation::{Report, nearest, pointer_step, quote};

/// With a fault in one of these, what was read is not the graph that was meant.
const GRAPH_FIELDS: [&str; 14] = [
    "name",
    "tasks",
    "events",
    "id",
    "kind",
    "after",
    "awaits",
    "join",
    "for_each",
    "emits",
    "event",
    "when",
    "otherwise",
    "on_error",
];

pub struct Reader {
    format: Format,
    report: RefCell<Report>,
    graph_is_intact: Cell<bool>,
}

/// A value, and the way to it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub value: &'a Document,
    reader: &'a Reader,
    parent: Option<&'a Place<'a>>,
    step: Step<'a>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Item(usize),
}

/// A map whose fields are being asked for. Those that are never asked for are unknown.
pub struct Fields<'a> {
    place: &'a Place<'a>,
    members: &'a [(String, Document)],
    known: Vec<&'static str>,
}

impl Reader {
    pub fn new(format: Format) -> Self {
        Self { format, report: RefCell::default(), graph_is_intact: Cell::new(true) }
    }

    pub fn root<'a>(&'a self, value: &'a Document) -> Place<'a> {
        Place { value, reader: self, parent: None, step: Step::Field("tasks") }
    }

    fn is_full(&self) -> bool {
        self.report.borrow().is_full()
    }

    pub fn graph_is_intact(&self) -> bool {
        self.graph_is_intact.get() && !self.is_full()
    }

    pub fn finish(self) -> Result<(), Vec<Violation>> {
        self.report.into_inner().finish()
    }
}

impl<'a> Place<'a> {
    fn child(&'a self, step: Step<'a>, value: &'a Document) -> Self {
        Self { value, reader: self.reader, parent: Some(self), step }
    }

    fn pointer(&self) -> String {
        match (self.parent, self.step) {
            (None, _) => String::new(),
            (Some(parent), Step::Field(name)) => format!("{}/{}", parent.pointer(), pointer_step(name)),
            (Some(parent), Step::Item(index)) => format!("{}/{index}", parent.pointer()),
        }
    }

    /// `tasks[2].retry`
    fn path(&self) -> String {
        match (self.parent, self.step) {
            (None, _) => "the definition".into(),
            (Some(Place { parent: None, .. }), Step::Field(name)) => name.into(),
            (Some(parent), Step::Field(name)) => format!("{}.{}", parent.path(), excerpt(name, 64).escape_debug()),
            (Some(parent), Step::Item(index)) => format!("{}[{index}]", parent.path()),
        }
    }

    fn field_name(&self) -> &str {
        match self.step {
            Step::Field(name) => name,
            Step::Item(_) => self.parent.map_or("", Place::field_name),
        }
    }

    /// The id of the task or event that this is part of.
    fn node(&self) -> Option<&str> {
        let own = match self.value {
            Document::Map(members) => members.iter().take(32).find(|(name, _)| name == "id"),
            _ => None,
        };
        match (own, self.step) {
            (Some((_, Document::Text(id))), Step::Item(_)) => Some(id),
            _ => self.parent?.node(),
        }
    }

    fn report(&self, meant_field: &str, message: String) {
        self.reader.graph_is_intact.update(|intact| intact && !GRAPH_FIELDS.contains(&meant_field));
        self.reader.report.borrow_mut().invalid(self.pointer(), self.node().as_slice(), message);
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

    pub fn count(&self) -> Option<u32> {
        match self.number()? {
            number if number == f64::from(number as u32) => Some(number as u32),
            _ => self.expected("a whole number from 1 to 4294967295"),
        }
    }

    pub fn span(&self) -> Option<Span> {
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

    pub fn list<T>(&self, read: impl Fn(&Place<'_>) -> Option<T>) -> Option<Vec<T>> {
        let Document::List(items) = self.value else { return self.expected("a list, such as [a, b]") };
        let items = items.iter().enumerate().take_while(|_| !self.reader.is_full());
        Some(items.filter_map(|(index, item)| read(&self.child(Step::Item(index), item))).collect())
    }

    /// A map whose names are the user's own.
    pub fn map<T>(&self, read: impl Fn(&Place<'_>) -> Option<T>) -> Option<IndexMap<String, T>> {
        let Document::Map(members) = self.value else { return self.expected("a map") };
        let mut map = IndexMap::new();
        for (name, value) in members.iter().take_while(|_| !self.reader.is_full()) {
            let place = self.child(Step::Field(name), value);
            if read(&place).and_then(|value| map.insert(name.clone(), value)).is_some() {
                place.repeated();
            }
        }
        Some(map)
    }

    fn repeated(&self) {
        self.report(self.field_name(), format!("{} is given twice; keep one", self.path()));
    }

    /// A map of known fields. `read` must ask for all of them before it gives up.
    pub fn object<T>(&self, shape: &str, read: impl FnOnce(&mut Fields<'_>) -> Option<T>) -> Option<T> {
        let Document::Map(members) = self.value else { return self.expected(shape) };
        let mut fields = Fields { place: self, members, known: Vec::with_capacity(32) };
        let object = read(&mut fields);
        fields.refuse_unknown();
        object
    }
}

impl Fields<'_> {
    fn find(&mut self, name: &'static str) -> Option<Place<'_>> {
        self.known.push(name);
        let named = self.members.iter().filter(|(found, _)| found == name);
        let mut places = named.map(|(_, value)| self.place.child(Step::Field(name), value));
        let first = places.next();
        places.next().inspect(Place::repeated);
        first
    }

    /// In JSON, null means absent. In YAML it is more likely a line left unfinished.
    pub fn optional<T>(&mut self, name: &'static str, read: impl FnOnce(&Place<'_>) -> Option<T>) -> Option<T> {
        match self.find(name)? {
            Place { value: Document::Null, reader: Reader { format: Format::Json, .. }, .. } => None,
            place => read(&place),
        }
    }

    pub fn required<T>(&mut self, name: &'static str, read: impl FnOnce(&Place<'_>) -> Option<T>) -> Option<T> {
        if let Some(place) = self.find(name) {
            return read(&place);
        }
        self.place.report(name, format!("{} lacks the field `{name}`; add it", self.place.path()));
        None
    }

    pub fn list<T>(&mut self, name: &'static str, read: impl Fn(&Place<'_>) -> Option<T>) -> Vec<T> {
        let place = self.find(name).filter(|place| !matches!(place.value, Document::Null));
        place.and_then(|place| place.list(read)).unwrap_or_default()
    }

    fn refuse_unknown(&self) {
        // A few faults to a map say all that there is to say, and each costs a search.
        let unknown = self.members.iter().filter(|(name, _)| !self.known.contains(&name.as_str())).take(32);
        for (name, value) in unknown {
            // What other workflow formats call it.
            let meant =
                if ["depends_on", "dependsOn", "needs", "requires"].contains(&name.as_str()) { "after" } else { name };
            let nearest = nearest(meant, self.known.iter().copied());
            let advice = match nearest {
                Some(nearest) => format!("the nearest known field is `{nearest}`"),
                None => format!("the known fields are `{}`", self.known.join("`, `")),
            };
            let message = format!("unknown field {} in {}; {advice}", quote(name), self.place.path());
            self.place.child(Step::Field(name), value).report(nearest.unwrap_or_default(), message);
        }
    }
}
