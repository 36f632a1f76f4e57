mod office_hours;
mod outcomes;
mod people;
mod processes;
mod routes;
mod studies;
mod tenants;

use anyhow::{Context, Result};

use super::*;

const QUIET: Progress = &|_, _| ();

/// Files are named from the repository's folder of example scenarios.
fn load(text: &str) -> Result<Scenario> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/simulation");
    Scenario::load(text.as_bytes(), &|name| std::fs::read(folder.join(name)).context("cannot be read"))
}
