use std::sync::LazyLock;

use serde_json::{Value, json};

use super::answer::Errors;
use super::*;
use crate::workflow::accepted;

static ZONE: LazyLock<Zone> = LazyLock::new(|| "Europe/Oslo".parse().unwrap());

fn schema(schema: Value) -> DataSchema {
    accepted(&json!({"name": "w", "data_schema": schema, "tasks": [{"id": "a"}]}).to_string()).1.data_schema.unwrap()
}

fn typed(pairs: &[(&str, &str)]) -> Typed {
    Typed(pairs.iter().map(|(pointer, text)| (format!("{ROOT}{pointer}"), (*text).into())).collect())
}

fn read(of: &DataSchema, pairs: &[(&str, &str)]) -> Result<String, Vec<String>> {
    let answer = answer::read(&Form::new(Some(of), &ZONE), &typed(pairs));
    let listed =
        |Errors(errors)| errors.iter().map(|(name, error)| format!("{}: {error}", &name[ROOT.len()..])).collect();
    answer.map(|json| json.text().into()).map_err(listed)
}

fn visit() -> DataSchema {
    schema(json!({
        "type": "object", "required": ["reply", "solved", "cost", "seen"],
        "$defs": {"address": {"required": ["city"], "properties": {"city": {"type": "string"}, "a/b": {"type": "integer"}}}},
        "properties": {
            "reply": {"type": "string", "minLength": 3},
            "solved": {"type": "boolean"},
            "cost": {"type": "number", "minimum": 0, "default": 5},
            "seen": {"type": ["string", "null"], "format": "date-time"},
            "cause": {"oneOf": [{"const": 1, "title": "Wear"}, {"const": "1"}]},
            "due": {"type": "string", "format": "date"},
            "parts": {"type": "array", "items": {"enum": ["fan", "disk"]}},
            "serials": {"type": "array", "items": {"type": "string", "maxLength": 4}},
            "address": {"anyOf": [{"$ref": "#/$defs/address"}, {"type": "null"}]},
            "readings": {"type": "array", "items": {"required": ["volts"]}}}}))
}

#[test]
fn every_kind_of_field_is_read_back() {
    let pairs = [
        ("/reply", " two\nlines"),
        ("/solved", "false"),
        ("/cost", " 012.50"),
        ("/seen", "2027-03-26T14:30"),
        ("/cause", "\"1\""),
        ("/due", "2027-03-26"),
        ("/parts", "\"fan\""),
        ("/parts", "\"disk\""),
        ("/serials", "a1\n\n b2"),
        ("/address/city", "Oslo"),
        ("/address/a~1b", "-3"),
        ("/readings", r#"[{"volts":1.10}]"#),
    ];
    let answer = concat!(
        r#"{"reply":" two\nlines","solved":false,"cost":12.50,"seen":"2027-03-26T13:30:00Z","cause":"1","due":"2027-03-26","#,
        r#""parts":["fan","disk"],"serials":["a1","b2"],"address":{"city":"Oslo","a/b":-3},"readings":[{"volts":1.10}]}"#
    );
    assert_eq!(read(&visit(), &pairs).unwrap(), answer);
}

#[test]
fn a_blank_field_is_left_out_or_null() {
    let pairs = [("/reply", "yes"), ("/solved", "true"), ("/cost", "0"), ("/cause", ""), ("/address/city", " ")];
    assert_eq!(read(&visit(), &pairs).unwrap(), r#"{"reply":"yes","solved":true,"cost":0,"seen":null}"#);
}

#[test]
fn all_faults_are_found_at_once_each_at_its_field() {
    let pairs = [
        ("/reply", "no"),
        ("/cost", "-1"),
        ("/cause", "2"),
        ("/due", "2027-02-30"),
        ("/serials", "abcde"),
        ("/address/a~1b", "1.5"),
        ("/readings", "[{}]"),
    ];
    let mut errors = read(&visit(), &pairs).unwrap_err();
    errors.sort();
    let expected = [
        "/address/a~1b: enter a whole number",
        "/address/city: fill this in",
        "/cause: choose one of these",
        "/cost: enter 0 or more",
        "/due: enter a date, such as 2027-03-26",
        "/readings: at 0/volts: fill this in",
        "/reply: use at least 3 characters",
        "/serials: use at most 4 characters",
        "/solved: choose one",
    ];
    assert_eq!(errors, expected);
}

#[test]
fn numbers_are_read_as_people_write_them() {
    let number = schema(json!({"type": "number"}));
    for (text, json) in [("+5", "5"), (".5", "0.5"), ("-007", "-7"), ("5.", "5"), ("0", "0"), ("1e3", "1e3")] {
        assert_eq!(read(&number, &[("", text)]).unwrap(), json);
    }
    for text in ["1,5", "-", ".", "five", "NaN", "1e999", "--1", "1 000", "true"] {
        assert!(read(&number, &[("", text)]).unwrap_err()[0].contains("a number"), "{text}");
    }
}

#[test]
fn a_refused_form_keeps_its_text_and_points_at_the_first_fault() {
    let (visit, typed) = (visit(), typed(&[("/reply", "\n</textarea>"), ("/solved", "false"), ("/cost", "\"lots\"")]));
    let form = Form::new(Some(&visit), &ZONE);
    assert!(form.show("f", None).0.contains(r#"name="output/cost" value="5""#));
    let shown = form.show("f", Some(&typed)).0;
    for piece in [">\n\n&lt;/textarea&gt;<", r#"value="false" checked"#, "value=\"&quot;lots&quot;\"", "Enter a number"]
    {
        assert!(shown.contains(piece), "{piece} is not in {shown}");
    }
    assert_eq!((shown.matches("autofocus").count(), shown.matches("aria-invalid").count()), (1, 1));
}

#[test]
fn a_condition_is_enforced_and_one_that_adds_members_is_typed_as_json() {
    let mut refusal = json!({"properties": {"ok": {"type": "boolean"}, "why": {"type": "string"}},
                             "if": {"properties": {"ok": {"const": false}}}, "then": {"required": ["why"]}});
    assert_eq!(read(&schema(refusal.clone()), &[("/ok", "false")]).unwrap_err(), ["/why: fill this in"]);
    refusal["then"]["required"] = json!(["other"]);
    assert!(read(&schema(refusal), &[("", r#"{"ok": false, "other": 1}"#)]).is_ok());
}

#[test]
fn a_schema_that_holds_itself_makes_a_bounded_form() {
    let members: Value = (0..20).map(|n| (format!("m{n}"), json!({"$ref": "#"}))).collect();
    let endless = schema(json!({"type": "object", "properties": members}));
    assert!((1..=300).contains(&Form::new(Some(&endless), &ZONE).show("f", None).0.matches("<textarea").count()));
}

#[test]
fn with_no_schema_it_takes_text_json_or_nothing() {
    let read = |text| Form::new(None, &ZONE).read(&typed(&[("", text)])).map(|json| json.text().to_owned()).ok();
    assert_eq!(["", "all done", "[1]"].map(|text| read(text).unwrap()), ["null", "\"all done\"", "[1]"]);
    assert_eq!(read("{\"ok\": "), None);
}
