//! What publishing can tell of an expression without a ticket.

use serde_json::{Value, json};

use super::*;
use crate::workflow::schema_fields::SchemaFields;

fn check(source: &str, purpose: Purpose, schema: &Value) -> Result<(), String> {
    let mut checker = ExpressionChecker::new(SchemaFields::of(&Json::of(schema)));
    Expression::parse(source, &mut Patterns::default()).check(purpose, &mut checker)
}

const INPUT: Purpose = Purpose::Input { has_item: false };

#[test]
fn what_can_never_work_is_refused_and_fails_if_it_was_stored() {
    for (source, cause) in [
        ("duration('5months') > duration(data.text)", "months"),
        ("data.lines.map(l, timestamp('2027-13-01T00:00:00Z'))", "RFC 3339"),
        ("timestamp(ticket.created_at).getHours('Europe/Berln')", "not a time zone"),
        ("data.qty / (1 - 1)", "division by zero"),
        ("data.qty + int('x')", "not an integer"),
        ("data.lines.map(l, l)[-1]", "no position"),
        ("data.lines[0.5]", "no position"),
        ("data.text.substring(-1)", "no position"),
        ("data.text.startsWith(1)", "does not work on"),
        ("size(data.lines) > '1'", "does not work on int and string"),
        ("timestamp(ticket.created_at) + '1h'", "does not work on timestamp and string"),
        ("data.lines.all(l, 1)", "expected bool"),
        ("data.qty.orValue(1)", "expected optional"),
        ("data.?qty", "orValue"),
        ("ticket.created", "`created_at`"),
        ("lists.range(2000000)", "steps"),
        ("double('inf')", "not finite"),
        ("round(data.price)", "`math.round`"),
    ] {
        let error = check(source, INPUT, &json!(true)).unwrap_err();
        assert!(error.contains(cause), "{source}: {error}");
        let stored = Expression::parse(source, &mut Patterns::default());
        assert!(Evaluator::default().value(&stored, &Sample(DATA.parse().unwrap())).is_err(), "{source}");
    }
}

#[test]
fn a_negative_index_is_a_key_unless_its_owner_is_a_list() {
    assert_eq!(evaluate("data.by_offset[-1]", r#"{"by_offset": {"-1": 7}}"#).unwrap(), "7");
    let schema = json!({"properties": {"lines": {"type": "array"}, "by_offset": {"type": "object"}}});
    assert_eq!(check("data.by_offset[-1]", INPUT, &schema), Ok(()));
    assert!(check("data.lines[-1]", INPUT, &schema).unwrap_err().contains("no position"));
}

#[test]
fn a_result_must_be_able_to_serve_its_purpose() {
    let serves = |source, purpose| check(source, purpose, &json!(true)).is_ok();
    let conditions = ["data.ok", "true || data.n", "true || 1 / 0 > 0", "'true'", "size(data)", "data.?ok"];
    assert_eq!(conditions.map(|it| serves(it, Purpose::Condition)), [true, true, false, false, false, false]);
    let lists = ["data.ok ? [] : null", "lists.range(10000)", "lists.range(10001)", "{'a': data}", "data > 1"];
    assert_eq!(lists.map(|it| serves(it, Purpose::Items)), [true, true, false, false, false]);
}

#[test]
fn a_field_that_the_schema_rules_out_is_refused() {
    let closed = |properties| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let mut schema = closed(json!({
        "amount": {"type": "number"},
        "open": {"type": ["object", "null"]},
        "gone": false,
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "pay": {"oneOf": [closed(json!({"card": true})), closed(json!({"iban": true})), {"type": "null"}]},
        "both": {"allOf": [{"properties": {"a": true}}], "unevaluatedProperties": false},
        "alone": {"properties": {"a": true}, "unevaluatedProperties": false},
    }));
    schema["patternProperties"] = json!({"^x_": true});
    schema["$defs"] = json!({"line": closed(json!({"sku": true}))});
    let possible = "data.amount data.open.a.b data.x_1 data.lines[0].sku data.pay.iban data.both.a data.alone.a \
        outputs.a.other data.lines.map(l,{'n':l}).map(l,l.n) [{'n':data}].map(data,data.n)";
    for source in possible.split(' ') {
        assert_eq!(check(source, INPUT, &schema), Ok(()), "{source}");
    }
    let impossible = "data.other data['other'] has(data.other) data.?other.orValue(1) data.gone data.amount.cents \
        data.lines[0].qty data.lines.filter(l,true).map(l,l.qty) data.?lines.orValue([]).all(l,l.qty) \
        data.pay.cash data.alone.b";
    for source in impossible.split(' ') {
        assert!(check(source, INPUT, &schema).unwrap_err().contains("rules out"), "{source}");
    }
    assert!(check("data.amont", INPUT, &schema).unwrap_err().contains("did you mean `amount`?"));
}

#[test]
fn keywords_that_do_not_apply_rule_out_nothing() {
    let old = "http://json-schema.org/draft-07/schema#";
    let inner = json!({"$id": "inner", "$ref": "#/$defs/d", "$defs": {"d": true}});
    for schema in [
        json!({"$schema": old, "$ref": "#/definitions/d", "definitions": {"d": {}}, "additionalProperties": false}),
        json!({"$schema": old, "unevaluatedProperties": false}),
        json!({"properties": {"a": inner}, "$defs": {"d": false}}),
    ] {
        assert_eq!(check("data.a.b", INPUT, &schema), Ok(()), "{schema}");
    }
}
