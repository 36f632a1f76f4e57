//! A form made from a JSON Schema.
//!
//! `fields` chooses a control for each part of the schema, `controls` shows them, and `answer` turns what was typed
//! into JSON. The schema itself has the last word on that JSON, so a keyword that has no control is still enforced.

mod answer;
mod controls;
mod fields;
#[cfg(test)]
mod tests;

use axum::body::Body;
use maud::{Markup, html};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::fields::Field;
use super::parts;
use crate::api::{Api, Code, Problem, Result};
use crate::calendar::Zone;
use crate::value::Json;
use crate::workflow::DataSchema;

/// A control's name is this, followed by the JSON pointer of its value.
const ROOT: &str = "output";

pub struct Form<'a> {
    schema: Option<&'a DataSchema>,
    root: Field,
    /// That in which times are typed.
    zone: &'a Zone,
}

impl<'a> Form<'a> {
    /// With no schema, it is one box that takes text or JSON, or nothing.
    pub fn new(schema: Option<&'a DataSchema>, zone: &'a Zone) -> Self {
        Self { schema, root: fields::of(schema.map(DataSchema::source)), zone }
    }

    /// `id` sets its elements apart from those of other forms on the page. It shows what was `typed` with its
    /// faults, or else its defaults.
    pub fn show(&self, id: &str, typed: Option<&Typed>) -> Markup {
        let errors = typed.and_then(|typed| answer::read(self, typed).err()).unwrap_or_default();
        controls::show(self, id, typed, &errors)
    }

    /// Shows what was typed into a form that is not finished yet.
    pub fn show_unchecked(&self, id: &str, typed: &Typed) -> Markup {
        controls::show(self, id, Some(typed), &answer::Errors::default())
    }

    pub fn read(&self, typed: &Typed) -> Result<Json> {
        answer::read(self, typed)
            .map_err(|_| Problem::new(Code::Invalid, "the answer was not sent. Correct what is marked below"))
    }
}

/// What was typed into the controls of a [`Form`], by their names.
#[derive(Clone, Default, Serialize)]
pub struct Typed(Vec<(String, String)>);

impl Typed {
    /// Reads a page's own fields, and beside them those that came from a schema.
    pub async fn receive<T: DeserializeOwned>(api: &Api, body: Body) -> Result<(T, Self)> {
        let pairs: Vec<(String, String)> = api.bodies.form(body).await?;
        let (typed, own): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(name, _)| name.starts_with(ROOT));
        let own = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(own).finish();
        let own = serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(own.as_bytes()))?;
        // Browsers send every line break as CR LF.
        Ok((own, Self(typed.into_iter().map(|(name, text)| (name, text.replace("\r\n", "\n"))).collect())))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(known, _)| known == name).map(|(_, text)| text.as_str())
    }

    fn text(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// For when there is no longer a form to put it back into.
    pub fn card(&self) -> Markup {
        let filled: Vec<_> = self.0.iter().filter(|(_, text)| !text.trim().is_empty()).collect();
        let list = html! {
            div.facts { dl { @for (name, text) in &filled { div { dt { (fields::label_of(name)) } dd.said { (text) } } } } }
        };
        html! { @if !filled.is_empty() { (parts::card("typed", "What you wrote", "Not sent", list)) } }
    }
}
