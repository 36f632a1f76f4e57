//! The HTML of a form's fields.
//!
//! The browser is asked to enforce little, so that all faults show together, each beside its field. Numbers are typed
//! as text, because a number input drops what it cannot read.

use maud::{Markup, html};
use serde_json::Value;

use super::answer::Errors;
use super::fields::{Blank, Choice, Control, Field};
use super::{Form, Typed};
use crate::calendar::Zone;
use crate::console::text;

/// More choices than this go into a list that drops down.
const MAX_RADIO_BUTTONS: usize = 6;

pub fn show(Form { root, zone, .. }: &Form<'_>, id: &str, typed: Option<&Typed>, errors: &Errors) -> Markup {
    let mut defaults = Typed::default();
    fill_defaults(root, None, zone, &mut defaults);
    let mut sheet = Sheet { id, zone, typed: typed.unwrap_or(&defaults), errors, shown: 0, has_focused: false };
    match &root.control {
        Control::Group(members) => html! {
            @if let Some(help) = &root.help { p.help { (help) } }
            @if let Some(error) = errors.0.get(&root.name) { p.error { (text::sentence(error)) } }
            @for (_, member) in members { (sheet.field(member)) }
        },
        _ => sheet.field(root),
    }
}

/// What someone would have typed to give each field its default.
fn fill_defaults(field: &Field, from_group: Option<&Value>, zone: &Zone, typed: &mut Typed) {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let default = from_group.or(field.default.as_ref());
    let items = default.and_then(Value::as_array).into_iter().flatten();
    let texts = match (&field.control, default) {
        (Control::Group(members), _) => {
            return members
                .iter()
                .for_each(|(key, member)| fill_defaults(member, default.and_then(|it| it.get(key)), zone, typed));
        }
        (_, None) => return,
        (Control::SomeOf(_), _) => items.map(Value::to_string).collect(),
        (Control::Lines { .. }, _) => vec![items.map(plain).collect::<Vec<_>>().join("\n")],
        (Control::OneOf(_) | Control::Json, Some(value)) => vec![value.to_string()],
        (Control::DateTime, Some(value)) => {
            let local = plain(value).parse::<jiff::Timestamp>().and_then(|time| time.in_tz(&zone.to_string()));
            local.iter().map(|time| time.strftime("%Y-%m-%dT%H:%M").to_string()).collect()
        }
        (_, Some(value)) => vec![plain(value)],
    };
    typed.0.extend(texts.into_iter().map(|text| (field.name.clone(), text)));
}

struct Sheet<'a> {
    id: &'a str,
    zone: &'a Zone,
    typed: &'a Typed,
    errors: &'a Errors,
    /// How many fields have been shown. They are numbered, as a member's name need not be fit for an id.
    shown: usize,
    has_focused: bool,
}

/// What every kind of control says of its field.
struct Attributes<'a> {
    id: String,
    name: &'a str,
    notes: String,
    invalid: Option<&'static str>,
    required: Option<&'static str>,
    /// The first field that is wrong gets the focus.
    has_focus: bool,
}

impl Sheet<'_> {
    fn field(&mut self, field: &Field) -> Markup {
        self.shown += 1;
        let id = format!("{}-{}", self.id, self.shown);
        let error = self.errors.0.get(&field.name);
        let is_group = matches!(field.control, Control::Group(_));
        let it = Attributes {
            notes: format!("{id}-notes"),
            id,
            name: &field.name,
            invalid: error.map(|_| "true"),
            required: (field.when_blank == Blank::Refused).then_some("true"),
            has_focus: error.is_some() && !is_group && !std::mem::replace(&mut self.has_focused, true),
        };
        let label = html! { (field.label) @if it.required.is_none() { " " span.faint { "(optional)" } } };
        let notes = html! {
            div id=(it.notes) {
                @for help in field.help.iter().chain(&hint(&field.control, self.zone)) { p.help { (help) } }
                @if let Some(error) = error { p.error { (text::sentence(error)) } }
            }
        };
        let several = match &field.control {
            Control::Group(members) => html! { @for (_, member) in members { (self.field(member)) } },
            Control::OneOf(choices) if choices.len() <= MAX_RADIO_BUTTONS => self.options("radio", choices, &it),
            Control::SomeOf(choices) => self.options("checkbox", choices, &it),
            one => return html! { div.question { label for=(it.id) { (label) } (notes) (self.control(one, &it)) } },
        };
        html! { fieldset.question.group[is_group] aria-describedby=(it.notes) { legend { (label) } (notes) (several) } }
    }

    fn options(&self, kind: &str, choices: &[Choice], it: &Attributes<'_>) -> Markup {
        // A radio button cannot be unticked.
        let none = (kind == "radio" && it.required.is_none())
            .then(|| Choice { value: String::new(), label: "No answer".into() });
        html! {
            div.options {
                @for (index, Choice { value, label }) in choices.iter().chain(&none).enumerate() {
                    label {
                        input type=(kind) name=(it.name) value=(value) checked[self.typed.all(it.name).any(|text| text == value)]
                            aria-invalid=[it.invalid] autofocus[it.has_focus && index == 0];
                        (label)
                    }
                }
            }
        }
    }

    fn control(&self, control: &Control, it: &Attributes<'_>) -> Markup {
        let text = self.typed.text(it.name);
        let (kind, keypad) = match control {
            Control::OneOf(choices) => {
                return html! {
                    select id=(it.id) name=(it.name) aria-describedby=(it.notes) aria-invalid=[it.invalid]
                        aria-required=[it.required] autofocus[it.has_focus] {
                        option value="" { "Choose…" }
                        @for Choice { value, label } in choices { option value=(value) selected[value == text] { (label) } }
                    }
                };
            }
            Control::Line(kind) => (*kind, None),
            // A phone's keypad for numbers has no minus sign.
            Control::Number { is_signed: true, .. } => ("text", None),
            Control::Number { is_whole, .. } => ("text", Some(if *is_whole { "numeric" } else { "decimal" })),
            Control::Date => ("date", None),
            Control::DateTime => ("datetime-local", None),
            _ => {
                return html! {
                    textarea.code[matches!(control, Control::Json)] id=(it.id) name=(it.name) rows="3" aria-describedby=(it.notes)
                        aria-invalid=[it.invalid] aria-required=[it.required] autofocus[it.has_focus] {
                        // HTML drops a line break at the start of a text area.
                        "\n" (text)
                    }
                };
            }
        };
        html! {
            input type=(kind) id=(it.id) name=(it.name) value=(text) inputmode=[keypad] autocomplete="off"
                aria-describedby=(it.notes) aria-invalid=[it.invalid] aria-required=[it.required] autofocus[it.has_focus];
        }
    }
}

fn hint(control: &Control, zone: &Zone) -> Option<String> {
    match control {
        Control::DateTime => Some(format!("In the time zone {zone}.")),
        Control::Lines { .. } => Some("One on each line.".into()),
        Control::Json => Some("As JSON.".into()),
        Control::TextOrJson => Some("Text, or JSON.".into()),
        _ => None,
    }
}
