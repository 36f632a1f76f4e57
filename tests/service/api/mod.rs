//! The HTTP API's own work: keys, refusals, the catalog, lists and telemetry.

mod catalog;
mod demo;
mod document;
mod keys;
mod lists;
mod refusals;
mod telemetry;
