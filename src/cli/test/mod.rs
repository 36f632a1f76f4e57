//! `hooke test`: runs tickets in virtual time, with no server, and compares how they end with what is expected.

mod case;
mod expect;
mod library;
mod run;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use self::case::{Case, TestFile};
use self::library::Library;
use super::files::{self, Faults, Kind};
use crate::round::catch_panic;

/// A test that fails shows this many lines from the end of its history.
const SHOWN_HISTORY: usize = 40;

#[derive(clap::Args)]
pub struct TestArgs {
    /// Files of tests, or folders that hold them, with or without the workflows and calendars that they use
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Print the whole history of each test, also if it passes
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(args: TestArgs) -> Result<ExitCode> {
    let (mut faults, mut out) = (Faults::default(), io::stdout().lock());
    let (tests, given): (Vec<_>, Vec<_>) =
        files::read(&args.paths, &mut faults).into_iter().partition(|entry| entry.kind == Kind::Test);
    let (mut passed, mut failed) = (0, 0);
    for entry in &tests {
        let Some(file) = faults.keep(&entry.origin, entry.parse::<TestFile>()) else { continue };
        let Some(library) = Library::load(entry, &file, &given, &mut faults) else { continue };
        for case in file.cases() {
            let Some(case) = faults.keep(&entry.origin, case) else { continue };
            if args.only.as_ref().is_some_and(|only| !case.name.contains(only)) {
                continue;
            }
            let (differences, history) = judge(&case, &library);
            let verdict = if differences.is_empty() { "ok  " } else { "FAIL" };
            *if differences.is_empty() { &mut passed } else { &mut failed } += 1;
            writeln!(out, "{verdict} {}: {}", entry.origin, case.name)?;
            differences.iter().flat_map(|it| it.lines()).try_for_each(|line| writeln!(out, "     {line}"))?;
            if !history.is_empty() && (args.verbose || !differences.is_empty()) {
                let hidden = if args.verbose { 0 } else { history.len().saturating_sub(SHOWN_HISTORY) };
                writeln!(out, "     history{}:", if hidden > 0 { " (its end; --verbose shows all)" } else { "" })?;
                history[hidden..].iter().try_for_each(|line| writeln!(out, "       {line}"))?;
            }
        }
    }
    faults.0.iter().try_for_each(|fault| writeln!(out, "{fault}"))?;
    if passed + failed == 0 {
        bail!("no test was run");
    }
    let unread = if faults.0.is_empty() { "" } else { ", and some files have faults" };
    writeln!(out, "{passed} passed, {failed} failed{unread}")?;
    Ok(if failed == 0 && faults.0.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What differs from the expected, and the history in words.
fn judge(case: &Case, library: &Library) -> (Vec<String>, Vec<String>) {
    match catch_panic(|| run::run(case, library)).flatten() {
        Ok(record) => (expect::differences(&case.expect, &record), record.history_in_words()),
        Err(fault) => (vec![fault], Vec::new()),
    }
}
