//! A JSON Schema that a ticket's data or a task's output must meet.
//!
//! The validator recurses along references, and to explain a failed `anyOf` or `oneOf` it tries every path
//! through the alternatives. So a schema's shape is bounded at publishing, and a failure is explained in full
//! only where that is known to be cheap.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ReferencingError, Registry, ValidationError, Validator, uri};
use jsonschema_graph::{Edge, Keyword, Position, SchemaGraph};
use serde_json::Value;

use crate::value::{Json, excerpt, limits};

const MAX_BYTES: usize = limits::PAYLOAD_BYTES;
const MAX_SUBSCHEMAS: usize = 5_000;
/// How many references and combinators may lie within each other before one steps into the data.
const MAX_IN_PLACE: usize = 16;
/// Alternatives are explained only if the paths through the schema, times the data's bytes, are at most this many.
const MAX_EXPLAIN_COST: usize = 16 << 20;
/// How often subschemas may be applied to the values of one piece of data. It is checked within a round.
const MAX_CHECKS: usize = 20_000_000;
const MAX_FAULTS: usize = 300;

#[derive(Debug)]
pub struct DataSchema {
    /// `data` or `output`. Messages name the value so, and the schema as that with `_schema`.
    subject: &'static str,
    source: Json,
    validator: Validator,
    graph: SubschemaGraph,
}

/// Which subschema applies which. The root is number 0.
#[derive(Debug)]
struct SubschemaGraph {
    /// Each after those that it applies in place.
    subschemas: Vec<Subschema>,
    has_alternatives: bool,
}

#[derive(Debug)]
struct Subschema {
    number: usize,
    /// Those that it applies to the same value.
    in_place: Vec<usize>,
    /// Those that it applies to members or items.
    within: Vec<usize>,
    /// Those among them that each apply to one name or position, and so never to the same value.
    exclusive: Vec<usize>,
}

impl DataSchema {
    pub(super) fn compile(subject: &'static str, schema: &Json) -> Result<Self, String> {
        schema.check(MAX_BYTES).map_err(|error| format!("{subject}_schema {error}"))?;
        Self::build(subject, schema, SubschemaGraph::check)
    }

    /// Compiles a stored version's schema, to which no limit applies.
    pub(super) fn load(subject: &'static str, schema: &Json) -> Result<Self, String> {
        Self::build(subject, schema, |_, _| Ok(()))
            .map_err(|cause| format!("the stored definition is damaged: {cause}"))
    }

    fn build(
        subject: &'static str,
        source: &Json,
        admit: impl FnOnce(&SubschemaGraph, &str) -> Result<(), String>,
    ) -> Result<Self, String> {
        let field = format!("{subject}_schema");
        let schema: Value = serde_json::from_str(source.text()).map_err(|error| format!("{field}: {error}"))?;
        let graph = SubschemaGraph::of(&schema)
            .map_err(|error| format!("{field} must hold all that it refers to: {}", brief(&error.to_string())))?;
        admit(&graph, &field)?;
        // This engine matches in linear time, at the price of look-around and back-references.
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        let validator = options.build(&schema).map_err(|error| describe(&field, &error))?;
        Ok(Self { subject, source: source.clone(), validator, graph })
    }

    pub fn source(&self) -> &Json {
        &self.source
    }

    /// The first place at which `data` fails the schema, and why.
    pub fn check(&self, data: &Json) -> Result<(), String> {
        let Some(value) = self.to_explain(data)? else { return Ok(()) };
        self.validator.validate(&value).map_err(|error| describe(self.subject, &error))
    }

    /// Shows `report` the first faults of `data`, for a form. It fails if they would cost too much to find.
    pub fn faults(&self, data: &Json, report: impl FnMut(ValidationError<'_>)) -> Result<(), String> {
        let Some(value) = self.to_explain(data)? else { return Ok(()) };
        if self.graph.path_count(depth(&value)) > MAX_EXPLAIN_COST / data.bytes() {
            self.validator.validate(&value).err().into_iter().for_each(report);
        } else {
            self.validator.iter_errors(&value).take(MAX_FAULTS).for_each(report);
        }
        Ok(())
    }

    /// None if `data` meets the schema.
    fn to_explain(&self, data: &Json) -> Result<Option<Value>, String> {
        let subject = self.subject;
        let value: Value = serde_json::from_str(data.text()).map_err(|error| format!("{subject}: {error}"))?;
        // No value takes less than a byte, so most data is cleared without a count.
        if data.bytes() * self.graph.subschemas.len() > MAX_CHECKS && self.graph.check_count(&value) > MAX_CHECKS {
            return Err(format!(
                "{subject}: checking it would apply subschemas to its values more than the limit of 20,000,000 \
                times; send less, or simplify the schema"
            ));
        }
        if self.validator.is_valid(&value) {
            return Ok(None);
        }
        if self.graph.has_alternatives && self.graph.path_count(depth(&value)) > MAX_EXPLAIN_COST / data.bytes() {
            return Err(format!("{subject}: it does not meet the schema, and is too large or deep to say where"));
        }
        Ok(Some(value))
    }
}

impl SubschemaGraph {
    fn of(schema: &Value) -> Result<Self, ReferencingError> {
        const BASE: &str = "json-schema:///";
        let registry = Registry::new().add(BASE, schema)?.prepare()?;
        let graph = SchemaGraph::build(registry.resolver(uri::from_str(BASE)?).lookup("")?)?;
        let is_in_place = |edge: &Edge<'_>| edge.position == Position::Instance;
        let components = graph.components_by(is_in_place);
        let mut nodes: Vec<_> = graph.nodes().collect();
        nodes.sort_by_key(|&node| components.of(node));
        let subschemas = nodes.iter().map(|&node| {
            let edges = |in_place| graph.edges(node).iter().filter(move |edge| is_in_place(edge) == in_place);
            let [in_place, within] = [true, false].map(|it| edges(it).map(|edge| edge.target.index()).collect());
            let exclusive =
                edges(false).filter(|edge| matches!(edge.keyword, Keyword::Properties | Keyword::PrefixItems));
            Subschema {
                number: node.index(),
                in_place,
                within,
                exclusive: exclusive.map(|edge| edge.target.index()).collect(),
            }
        });
        let mut edges = nodes.iter().flat_map(|&node| graph.edges(node));
        let has_alternatives = edges.any(|edge| matches!(edge.keyword, Keyword::AnyOf | Keyword::OneOf));
        Ok(Self { subschemas: subschemas.collect(), has_alternatives })
    }

    fn check(&self, field: &str) -> Result<(), String> {
        if self.subschemas.len() > MAX_SUBSCHEMAS {
            return Err(format!("{field} has more subschemas than the limit of {MAX_SUBSCHEMAS}; simplify it"));
        }
        // A subschema that is not measured yet is part of a loop, which is endlessly deep.
        let mut depths = vec![MAX_IN_PLACE; self.subschemas.len()];
        for subschema in &self.subschemas {
            depths[subschema.number] = subschema.in_place.iter().map(|&other| depths[other] + 1).max().unwrap_or(0);
        }
        if depths.iter().any(|&depth| depth > MAX_IN_PLACE) {
            let limit = format!("nest deeper than the limit of {MAX_IN_PLACE}");
            return Err(format!("the references and combinators of {field} loop, or {limit}; simplify them"));
        }
        Ok(())
    }

    /// How many paths lead from the root to a subschema, on data that nests this deep.
    fn path_count(&self, depth: usize) -> usize {
        let sum =
            |counts: &[usize], others: &[usize]| others.iter().map(|&it| counts[it]).fold(0, usize::saturating_add);
        let mut counts = vec![0; self.subschemas.len()];
        for _ in 0..=depth {
            let deeper = counts.clone();
            for Subschema { number, in_place, within, .. } in &self.subschemas {
                counts[*number] = sum(&counts, in_place).saturating_add(sum(&deeper, within)).saturating_add(1);
            }
        }
        counts[0]
    }

    /// At most how often a subschema is applied to a value of `data`. Every 16 bytes of a string count as a value more.
    fn check_count(&self, data: &Value) -> usize {
        // For each subschema, the applications that it leads to on one value of the current level.
        let mut per_value = vec![0; self.subschemas.len()];
        let (mut level, mut is_root, mut total) = (vec![data], true, 0);
        while !level.is_empty() {
            let above = per_value.clone();
            for Subschema { number, in_place, within, exclusive } in &self.subschemas {
                let sum = |counts: &[usize], others: &[usize]| others.iter().map(|&other| counts[other]).sum::<usize>();
                let one_exclusive = exclusive.iter().map(|&other| above[other]).max().unwrap_or(0);
                let below = sum(&above, within) - sum(&above, exclusive) + one_exclusive;
                per_value[*number] = (usize::from(is_root) + sum(&per_value, in_place) + below).min(above.len());
            }
            let values: usize = level.iter().map(|value| 1 + value.as_str().map_or(0, str::len) / 16).sum();
            total += values * per_value[0];
            let items = level.iter().filter_map(|value| value.as_array()).flatten();
            let members = level.iter().filter_map(|value| value.as_object()).flat_map(|members| members.values());
            (level, is_root) = (items.chain(members).collect(), false);
        }
        total
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn describe(root: &str, error: &ValidationError<'_>) -> String {
    let cause = match error.kind() {
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let causes: Vec<_> = context.iter().filter_map(|errors| errors.first()).take(4).map(cause).collect();
            format!("no alternative fits: {}", causes.join("; "))
        }
        _ => cause(error),
    };
    format!("{root}{}: {}", brief(error.instance_path().as_str()), brief(&cause))
}

fn cause(error: &ValidationError<'_>) -> String {
    let value = error.instance().to_string();
    error.masked_with(if value.len() <= 64 { &value } else { "the value" }).to_string()
}

fn brief(text: &str) -> &str {
    excerpt(text, limits::ERROR_BYTES / 2 - 16)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compile(schema: Value) -> Result<DataSchema, String> {
        DataSchema::compile("data", &Json::of(&schema))
    }

    /// Definitions that each refer to the next by `link`, ending in `last`.
    fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
        let links = (1..=length).map(|next| link(json!({"$ref": format!("#/$defs/d{next}")})));
        let definitions = links.chain([last]).enumerate().map(|(at, schema)| (format!("d{at}"), schema));
        json!({"$ref": "#/$defs/d0", "$defs": definitions.collect::<Value>()})
    }

    fn deepest_data() -> Json {
        format!("{}1{}", "[".repeat(limits::JSON_DEPTH), "]".repeat(limits::JSON_DEPTH)).parse().unwrap()
    }

    #[test]
    fn a_failure_names_its_path_and_cause_briefly() {
        let quantity = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
        let items = json!({"items": {"required": ["sku"], "properties": {"quantity": quantity}}, "type": "array"});
        let schema = compile(json!({"$id": "https://example.com/order", "properties": {"items": items}})).unwrap();
        let check = |items: Value| schema.check(&Json::of(&json!({"items": items})));
        assert_eq!(check(json!([{"sku": 1, "quantity": null}])), Ok(()));
        assert_eq!(check(json!([{"sku": 1}, {}])).unwrap_err(), r#"data/items/1: "sku" is a required property"#);
        assert!(
            check(json!([{"sku": 1, "quantity": "x"}]))
                .unwrap_err()
                .starts_with(r#"data/items/0/quantity: no alternative fits: "x" is not of type "integer""#)
        );
        assert_eq!(check("x".repeat(100_000).into()).unwrap_err(), r#"data/items: the value is not of type "array""#);
    }

    #[test]
    fn the_product_of_schema_and_data_is_bounded() {
        let bounds: Vec<_> = (0..4_000).map(|bound| json!({"minimum": -bound})).collect();
        let named: Value = (0..).map(|name: u32| name.to_string()).zip(bounds.clone()).collect();
        let [heavy, wide] =
            [json!({"allOf": bounds}), json!({"properties": named})].map(|it| compile(json!({"items": it})).unwrap());
        assert_eq!(heavy.check(&Json::of(&vec![1; 4_000])), Ok(()));
        assert!(heavy.check(&Json::of(&vec![1; 6_000])).unwrap_err().contains("limit of 20,000,000"));
        assert_eq!(wide.check(&Json::of(&vec![json!({"7": 1}); 100_000])), Ok(()));
    }

    #[test]
    fn older_drafts_work() {
        for draft in ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2019-09/schema"] {
            let schema = json!({"$schema": draft, "$ref": "#/definitions/n", "definitions": {"n": {"type": "number"}}});
            assert!(compile(schema).unwrap().check(&Json::null()).is_err());
        }
    }

    #[test]
    fn unsound_schemas_are_refused() {
        let cases = [
            (json!({"type": "strng"}), r#"data_schema/type: no alternative fits: "strng" is not one of"#),
            (json!({"$ref": "other.json"}), "must hold all"),
            (json!({"$ref": "#/$defs/missing"}), "must hold all"),
            (json!({"$ref": "#"}), "loop"),
            (chain(20, |next| next, json!(true)), "limit of 16"),
            (chain(3_000, |next| json!({"items": next}), json!(true)), "limit of 5000"),
        ];
        for (schema, cause) in cases {
            let error = compile(schema).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_worst_accepted_schemas_neither_overflow_nor_explode() {
        let again = json!({"type": "array", "items": {"$ref": "#/$defs/d0"}});
        let schemas = [
            chain(7, |next| json!({"anyOf": [next, next, next]}), again.clone()),
            chain(7, |next| json!({"oneOf": [next, next], "unevaluatedItems": false}), again.clone()),
            chain(7, |next| json!({"allOf": [next, next]}), again.clone()),
            chain(7, |next| json!({"if": next, "then": next, "else": next}), again),
            chain(2_400, |next| json!({"type": "array", "items": next}), json!(true)),
        ];
        for schema in schemas {
            assert!(compile(schema).unwrap().check(&deepest_data()).is_err());
        }
    }
}
