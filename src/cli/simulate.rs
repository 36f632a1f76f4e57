//! `hooke simulate`: a scenario file in, a table, JSON or a chart out.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::simulation::{Outcome, Scenario, check_target};

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// A scenario in YAML or JSON: workflows, engines and arrivals
    file: PathBuf,

    /// What to print
    #[arg(long, value_enum, default_value_t = Output::Table)]
    format: Output,

    /// Also write the chart to this file
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,

    /// The share of tickets on time to seek slots for [default: the scenario's, or 0.99]
    #[arg(long, value_name = "SHARE")]
    target: Option<f64>,

    /// Compare and size a long scenario on all of it, not only on its busiest stretch
    #[arg(long)]
    full: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    Svg,
}

pub fn run(args: SimulateArgs) -> Result<()> {
    args.target.map(check_target).transpose()?;
    let folder = args.file.parent().unwrap_or(Path::new(""));
    let beside = |name: &str| read(&folder.join(name));
    let loaded = read(&args.file).and_then(|bytes| Scenario::load(&bytes, &beside));
    let mut scenario = loaded.with_context(|| args.file.display().to_string())?;
    scenario.target = args.target.unwrap_or(scenario.target);

    let progress = ProgressLine::new();
    let study = scenario.study(args.full, &|run, done| progress.show(run, done));
    progress.clear();

    match args.format {
        Output::Table => write!(io::stdout(), "{study}")?,
        Output::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&study)?)?,
        Output::Svg => writeln!(io::stdout(), "{}", study.svg())?,
    }
    if let Some(path) = &args.chart {
        fs::write(path, study.svg()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let Outcome { failed, total, .. } = study.outcome;
    ensure!(failed < total.tickets, "every ticket failed, so the figures say nothing of deadlines");
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    ensure!(read.context("cannot be read")? as u64 <= MAX_FILE_BYTES, "is larger than the limit of 1 GiB");
    Ok(bytes)
}

/// Shows the progress of a long run on standard error. On a terminal it rewrites one line, and otherwise it appends.
struct ProgressLine {
    is_terminal: bool,
    next: Mutex<Instant>,
}

impl ProgressLine {
    fn new() -> Self {
        Self { is_terminal: io::stderr().is_terminal(), next: Mutex::new(Instant::now() + Duration::from_secs(2)) }
    }

    fn show(&self, run: &str, done: f64) {
        let Some(mut next) = self.next.lock().ok().filter(|next| **next <= Instant::now()) else { return };
        let (pause_ms, end) = if self.is_terminal { (500, '\r') } else { (2_000, '\n') };
        *next = Instant::now() + Duration::from_millis(pause_ms);
        _ = write!(io::stderr(), "{:<40}{end}", format!("simulating {run}: {:.0}%", 100.0 * done));
    }

    fn clear(&self) {
        if self.is_terminal {
            _ = write!(io::stderr(), "{:40}\r", "");
        }
    }
}
