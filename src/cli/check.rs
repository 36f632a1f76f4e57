//! `hooke check`: the checks of publishing, with no server.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rustc_hash::FxHashMap;

use crate::value::{Name, Span, limits};
use crate::workflow::{Definition, Drawing, Format, ParseError, Plan, Violation, Workflow, call_cycle, draw};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Definitions in YAML or JSON. Calls among them are checked too
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Print each workflow's graph in place of its critical path
    #[arg(long, value_name = "FORMAT", value_parser = drawing_parser())]
    draw: Option<Drawing>,
}

fn drawing_parser() -> impl TypedValueParser<Value = Drawing> {
    PossibleValuesParser::new(["svg", "dot", "mermaid"]).try_map(|name| serde_json::from_value(name.into()))
}

pub fn run(args: CheckArgs) -> anyhow::Result<ExitCode> {
    let loaded: Vec<_> = args.files.iter().map(|path| load(path)).collect();
    let mut calls: FxHashMap<&str, Vec<Name>> = FxHashMap::default();
    for workflow in loaded.iter().flatten() {
        calls.entry(&workflow.name).or_default().extend(workflow.calls());
    }
    let cycle = |workflow| call_cycle(workflow, |name| calls.get(name).cloned().unwrap_or_default());
    let mut out = io::stdout().lock();
    let mut code = ExitCode::SUCCESS;
    for (path, loaded) in args.files.iter().zip(&loaded) {
        let path = path.display();
        let faults = match loaded.as_ref().map(|workflow| (workflow, cycle(workflow))) {
            Ok((workflow, None)) => {
                let text = args.draw.map_or_else(|| format!("{path}: {}", summary(workflow)), |it| draw(workflow, it));
                writeln!(out, "{}", text.trim_end())?;
                continue;
            }
            Ok((_, Some(cycle))) => &vec![describe(&cycle)],
            Err(faults) => faults,
        };
        // With `--draw`, standard output is likely redirected to a file, where violations would go unseen.
        let to: &mut dyn Write = if args.draw.is_some() { &mut io::stderr() } else { &mut out };
        faults.iter().try_for_each(|fault| writeln!(to, "{path}: {fault}"))?;
        code = ExitCode::FAILURE;
    }
    Ok(code)
}

/// The workflow in a file, or a line for each thing that is wrong with it.
fn load(path: &Path) -> Result<Workflow, Vec<String>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limits::DEFINITION_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| vec![format!("cannot read it: {error}")])?;
    let definition = Definition::parse(&bytes, Format::of_file(path));
    definition.and_then(|definition| Workflow::compile(&definition).map_err(ParseError::Invalid)).map_err(describe_all)
}

pub(super) fn describe_all(error: ParseError) -> Vec<String> {
    match error {
        ParseError::Malformed(cause) => vec![cause],
        ParseError::Invalid(violations) => violations.iter().map(describe).collect(),
    }
}

pub(super) fn describe(Violation { code, message, pointer, .. }: &Violation) -> String {
    match pointer.as_str() {
        "" => format!("{code}: {message}"),
        _ => format!("{code} at {}: {message}", pointer.escape_debug()),
    }
}

fn summary(workflow: &Workflow) -> String {
    let plan = Plan::of(workflow);
    let length = Span::from_millis(plan.critical_path_ms);
    let summary = format!("{} is valid\n  critical path ({length}): {}", workflow.name, plan.critical_path.join(" → "));
    plan.warnings.iter().fold(summary, |summary, warning| format!("{summary}\n  warning: {warning}"))
}
