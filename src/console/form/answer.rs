//! Turns what was typed into JSON, or says what is wrong with each field.

use indexmap::IndexMap;
use jiff::civil::{Date, DateTime};
use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{JsonType, ValidationError};

use super::fields::{Blank, Choice, Control, Field, member_name, sole};
use super::{Form, ROOT, Typed};
use crate::calendar::Zone;
use crate::console::text;
use crate::value::{Json, excerpt, limits};

const WHOLE_NUMBER: &str = "enter a whole number";
const FILL_IN: &str = "fill this in";

/// The first fault of each control, by its name.
#[derive(Debug, Default)]
pub struct Errors(pub(super) IndexMap<String, String>);

impl Errors {
    fn add(&mut self, field: &Field, message: String) {
        self.0.entry(field.name.clone()).or_insert(message);
    }
}

pub fn read(Form { schema, root, zone }: &Form<'_>, typed: &Typed) -> Result<Json, Errors> {
    let mut errors = Errors::default();
    let answer = value(root, typed, zone, &mut errors).unwrap_or_else(Json::null);
    let is_whole = errors.0.is_empty();
    let mut add = |(name, message): (String, String)| {
        let field = closest(root, &name);
        match (&field.control, name[field.name.len()..].strip_prefix('/')) {
            // What is missing from a group may be just what could not be read.
            (Control::Group(_), _) if !is_whole => {}
            (Control::Json | Control::Group(_), Some(place)) => errors.add(field, format!("at {place}: {message}")),
            _ => errors.add(field, message),
        }
    };
    let report = |fault: ValidationError<'_>| causes(&fault).into_iter().map(explain).for_each(&mut add);
    let size = answer.check(limits::PAYLOAD_BYTES).map_err(|fault| format!("the answer {fault}"));
    if let Err(message) = size.and_then(|()| schema.map_or(Ok(()), |schema| schema.faults(&answer, report))) {
        errors.add(root, message);
    }
    if errors.0.is_empty() { Ok(answer) } else { Err(errors) }
}

/// Of "this, or null" only the first was meant, so the faults are those that it has.
fn causes<'a>(fault: &'a ValidationError<'a>) -> Vec<&'a ValidationError<'a>> {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) = fault.kind() else {
        return vec![fault];
    };
    let meant = sole(context.iter().filter(|faults| !faults.iter().any(wants_null)));
    meant.map_or_else(|| vec![fault], |faults| faults.iter().flat_map(|fault| causes(fault)).collect())
}

/// The name of the value at fault, and what to do about it.
fn explain(fault: &ValidationError<'_>) -> (String, String) {
    use ValidationErrorKind::*;
    let name = format!("{ROOT}{}", fault.instance_path().as_str());
    let message = match fault.kind() {
        Required { property } => return (member_name(&name, property.as_str().unwrap_or_default()), FILL_IN.into()),
        Minimum { limit } => format!("enter {limit} or more"),
        Maximum { limit } => format!("enter {limit} or less"),
        ExclusiveMinimum { limit } => format!("enter more than {limit}"),
        ExclusiveMaximum { limit } => format!("enter less than {limit}"),
        MinLength { limit } => format!("use at least {}", text::counted(*limit, "character")),
        MaxLength { limit } => format!("use at most {}", text::counted(*limit, "character")),
        MinItems { limit } => format!("give at least {limit}"),
        MaxItems { limit } => format!("give at most {limit}"),
        UniqueItems => "give each only once".into(),
        Type { .. } if fault.instance().is_f64() && fault.masked().to_string().contains("integer") => {
            WHOLE_NUMBER.into()
        }
        _ => excerpt(&fault.masked_with("this").to_string(), limits::ERROR_BYTES).into(),
    };
    (name, message)
}

fn wants_null(fault: &ValidationError<'_>) -> bool {
    matches!(fault.kind(), ValidationErrorKind::Type { kind: TypeKind::Single(JsonType::Null) })
}

/// The innermost field that holds the value with this name.
fn closest<'a>(field: &'a Field, name: &str) -> &'a Field {
    let Control::Group(members) = &field.control else { return field };
    let holds =
        |member: &&Field| name.strip_prefix(&member.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    members.iter().map(|(_, member)| member).find(holds).map_or(field, |member| closest(member, name))
}

fn is_blank(field: &Field, typed: &Typed) -> bool {
    match &field.control {
        Control::Group(members) => members.iter().all(|(_, member)| is_blank(member, typed)),
        _ => typed.all(&field.name).all(|text| text.trim().is_empty()),
    }
}

/// None for a field that is left out, or is wrong.
fn value(field: &Field, typed: &Typed, zone: &Zone, errors: &mut Errors) -> Option<Json> {
    let text = typed.text(&field.name);
    let read = match (&field.control, is_blank(field, typed).then_some(field.when_blank)) {
        (_, Some(Blank::LeftOut)) => return None,
        (_, Some(Blank::Null)) => Ok(Json::null()),
        (Control::Group(members), _) => {
            let members = members.iter().filter_map(|(key, member)| Some((key, value(member, typed, zone, errors)?)));
            Ok(Json::of(&members.collect::<IndexMap<_, _>>()))
        }
        (Control::SomeOf(choices), _) => list(typed.all(&field.name).map(|text| chosen(choices, text))),
        (Control::Lines { of_numbers }, _) => {
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
            list(lines.map(|line| if *of_numbers { number(line) } else { Ok(Json::of(&line)) }))
        }
        (Control::OneOf(_), Some(Blank::Refused)) => Err("choose one".into()),
        (_, Some(Blank::Refused)) => Err(FILL_IN.into()),
        (Control::OneOf(choices), _) => chosen(choices, text),
        (Control::Line(_), _) => Ok(Json::of(&text.trim())),
        (Control::Text, _) => Ok(Json::of(&text)),
        (Control::Number { is_whole: true, .. }, _) => number(text.trim()).map_err(|_| WHOLE_NUMBER.into()),
        (Control::Number { .. }, _) => number(text.trim()),
        (Control::Date, _) => (text.trim().parse::<Date>().map(|date| Json::of(&date)))
            .map_err(|_| "enter a date, such as 2027-03-26".into()),
        (Control::DateTime, _) => (text.trim().parse::<DateTime>().and_then(|time| time.in_tz(&zone.to_string())))
            .map(|time| Json::of(&time.timestamp()))
            .map_err(|_| "enter a date and a time, such as 2027-03-26 14:30".into()),
        (Control::TextOrJson, _) if !text.trim_start().starts_with(['{', '[']) => {
            Ok(json(text).unwrap_or_else(|_| Json::of(&text)))
        }
        (Control::Json | Control::TextOrJson, _) => json(text),
    };
    read.map_err(|message| errors.add(field, message)).ok()
}

fn list(items: impl Iterator<Item = Result<Json, String>>) -> Result<Json, String> {
    Ok(Json::of(&items.collect::<Result<Vec<_>, _>>()?))
}

fn chosen(choices: &[Choice], text: &str) -> Result<Json, String> {
    if choices.iter().any(|choice| choice.value == text) { json(text) } else { Err("choose one of these".into()) }
}

fn json(text: &str) -> Result<Json, String> {
    Json::from_body(text.as_bytes()).map_err(|fault| format!("this {fault}"))
}

/// Keeps the digits, and takes `+5`, `.5` and `007`, which JSON does not. A comma could mean two things, so it is refused.
fn number(text: &str) -> Result<Json, String> {
    let (sign, digits) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    let significant = digits.trim_start_matches('0');
    let zero = if significant.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    let spelled = format!("{sign}{zero}{}", significant.strip_suffix('.').unwrap_or(significant));
    let is_number = digits.contains(|c: char| c.is_ascii_digit()) && spelled.parse::<f64>().is_ok_and(f64::is_finite);
    spelled
        .parse()
        .ok()
        .filter(|_| is_number)
        .ok_or_else(|| "enter a number such as 12 or 1250.5, with no commas".into())
}
