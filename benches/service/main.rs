//! Measures the service from outside, with its own load generator and an engine that does nothing.
//!
//! `cargo bench` runs the quick scenarios, and `cargo bench -- NAME…` the ones named.

mod business_time;
mod engine;
mod load;
mod process;
mod processes;
mod rates;
mod restate;
mod scale;
mod service;
mod simulator;
mod tenants;
mod workers;

use anyhow::{Result, bail};

const QUICK: [&str; 19] = [
    "chain",
    "restate",
    "interfaces",
    "shapes",
    "payloads",
    "spread",
    "replicas",
    "for-each",
    "loops",
    "limits",
    "claims",
    "tenants",
    "timers",
    "migrate",
    "calendars",
    "schedules",
    "reports",
    "publish",
    "simulate",
];
/// Each takes ten minutes or more.
const LONG: [&str; 2] = ["large", "soak"];

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// One thread, to take as little as possible from what is measured.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let scenarios = if named.is_empty() { QUICK.map(String::from).to_vec() } else { named };
    for scenario in scenarios {
        if !restate::is_isolated() {
            println!("{scenario}");
        }
        match scenario.as_str() {
            "chain" => rates::chain().await,
            "restate" => restate::chain().await,
            "interfaces" => rates::interfaces().await,
            "shapes" => rates::shapes().await,
            "payloads" => rates::payloads().await,
            "spread" => rates::spread().await,
            "replicas" => rates::replicas().await,
            "for-each" => scale::for_each().await,
            "loops" => processes::loops().await,
            "limits" => processes::limits().await,
            "claims" => workers::claims().await,
            "tenants" => tenants::tenants().await,
            "timers" => scale::timers().await,
            "migrate" => scale::migrate().await,
            "calendars" => business_time::calendars().await,
            "schedules" => business_time::schedules().await,
            "reports" => business_time::reports().await,
            "publish" => scale::publish().await,
            "simulate" => simulator::simulate().await,
            "large" => scale::large().await,
            "soak" => rates::soak().await,
            _ => bail!("choose from {QUICK:?} and {LONG:?}"),
        }?;
    }
    Ok(())
}

fn report(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<56} {figure}");
}
