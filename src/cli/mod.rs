//! The commands of the `hooke` program.

mod apply;
mod check;
mod demo;
mod env;
mod files;
mod health;
mod http;
mod serve;
mod simulate;
mod telemetry;
mod test;
mod work;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Runs service tickets through versioned workflows and gets them done by their deadlines.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the service
    Serve(serve::ServeArgs),
    /// Run the service with sample workflows, engines and traffic that swings into overload
    Demo(serve::ServeArgs),
    /// Make any program a worker: claim tasks from a pool, and run it for each
    Work(work::WorkArgs),
    /// Make a running service match files: workflows, engines, calendars, schedules, subscriptions and pools
    Apply(apply::ApplyArgs),
    /// Check definitions as publishing would, with no server, and print their critical paths
    Check(check::CheckArgs),
    /// Run tickets through definitions in virtual time, with no server, and compare how they end with what is expected
    Test(test::TestArgs),
    /// Run the real scheduler in virtual time: will these deadlines hold, and how many slots would it take?
    Simulate(simulate::SimulateArgs),
    /// Print the JSON Schema of a definition, for editors
    Schema,
    /// Exit with 0 if the service on this machine is ready, and with 1 if not
    Health(health::HealthArgs),
    /// Print the OpenAPI document of the HTTP API
    Openapi,
}

pub fn run() -> ExitCode {
    execute(Command::parse()).unwrap_or_else(|error| {
        eprintln!("hooke: {error:#}");
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Serve(args) => serve::run(&args, None)?,
        Command::Demo(args) => demo::run(args)?,
        Command::Work(args) => work::run(args)?,
        Command::Apply(args) => return apply::run(args),
        Command::Check(args) => return check::run(args),
        Command::Test(args) => return test::run(args),
        Command::Simulate(args) => simulate::run(args)?,
        Command::Schema => write!(std::io::stdout(), "{}", crate::workflow::Definition::json_schema())?,
        Command::Health(args) => health::run(&args)?,
        Command::Openapi => writeln!(std::io::stdout(), "{}", crate::api::openapi().to_pretty_json()?)?,
    }
    Ok(ExitCode::SUCCESS)
}
