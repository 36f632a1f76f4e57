//! Workflows: what users write, the rules it must meet, and the graph that it compiles to.
//!
//! Bytes become a [`Definition`], which is what is stored and shown. [`Workflow::compile`] checks it
//! and builds the graph that tickets run on. Either step refuses with every [`Violation`] that it finds.
//! [`Workflow::load`] builds the same graph from what was stored, and checks no rule.

#[cfg(test)]
pub mod arbitrary;
mod build;
mod calls;
mod compile;
mod data_schema;
pub mod definition;
mod diff;
mod drawing;
mod expression;
mod graph;
mod plan;
mod request;
mod schema_fields;
mod sla;
mod violation;
mod warnings;

pub use calls::call_cycle;
pub use data_schema::DataSchema;
pub use definition::{Definition, Document, Format, ParseError};
pub use diff::{Changes, Diff, Edge, EdgeChange, FieldChange, NodeChange};
pub use drawing::{Drawing, SVG_STYLE, draw, svg};
pub use expression::{Evaluator, Expression, Fact, Scope};
pub use graph::*;
pub use plan::{Paths, Plan, PlannedTask};
pub use request::{ApiRequest, Method, RequestTemplate};
pub use sla::Sla;
pub use violation::{Violation, ViolationCode};

/// The definition in `yaml`, with its graph.
#[cfg(test)]
pub(crate) fn accepted(yaml: &str) -> (Definition, Workflow) {
    let definition = Definition::parse(yaml.as_bytes(), Format::Yaml).unwrap();
    let workflow = Workflow::compile(&definition).unwrap();
    (definition, workflow)
}
