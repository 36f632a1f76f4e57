//! Workflows: what users write, the rules it must meet, and the graph that it compiles to.

mod graph;

pub use graph::*;

#[derive(Debug)]
pub struct Expression;
#[derive(Debug)]
pub struct DataSchema;
