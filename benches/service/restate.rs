//! The same five steps on Restate, from the same load generator.
//!
//! Restate looks for updates when it starts, so the scenario runs itself again inside a network
//! namespace that has only loopback.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::load::{fetch, until};
use crate::process::{Process, free_port};
use crate::rates::headline;
use crate::report;
use crate::service::{folder, small_data};

const ISOLATED: &str = "HOOKE_BENCH_ISOLATED";

pub fn is_isolated() -> bool {
    std::env::var_os(ISOLATED).is_some()
}

pub async fn chain() -> Result<()> {
    let home = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/restate");
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let server = home.join(format!("node_modules/@restatedev/restate-server-linux-{architecture}/bin/restate-server"));
    if !server.exists() {
        report("not installed; to install it", "npm install --ignore-scripts --prefix benches/restate");
        return Ok(());
    }
    if is_isolated() {
        return measure(&server, &home.join("worker.mjs")).await;
    }
    let mut again = Command::new("unshare");
    again.args([
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        r#"PATH=$PATH:/usr/sbin ip link set lo up && exec "$0" restate"#,
    ]);
    ensure!(again.arg(std::env::current_exe()?).env(ISOLATED, "1").status()?.success(), "Restate was not measured");
    Ok(())
}

async fn measure(server: &Path, worker: &Path) -> Result<()> {
    let (folder, worker_port) = (folder()?, free_port()?);
    let mut command = Command::new(server);
    command.envs([("RESTATE_DEFAULT_NUM_PARTITIONS", "1"), ("RESTATE_DISABLE_TELEMETRY", "true")]);
    let server = Process::spawn(command.env("RESTATE_LOG_FILTER", "error").current_dir(&folder))?;
    let mut command = Command::new("node");
    command.arg(worker).arg(worker_port.to_string()).envs([("RESTATE_LOGGING", "WARN"), ("NODE_ENV", "production")]);
    let worker = Process::spawn(&mut command)?;

    // Nothing else lives in this namespace, so its default ports are free.
    let client = reqwest::Client::builder().no_proxy().build()?;
    let deployment = json!({"uri": format!("http://127.0.0.1:{worker_port}")}).to_string();
    until(async || fetch(client.post("http://127.0.0.1:9070/deployments").body(deployment.clone())).await.is_ok())
        .await?;
    let run = async |serial: usize| {
        let request = client.post(format!("http://127.0.0.1:8080/chain/w{serial}/run"));
        let result = fetch(request.body(small_data(serial).to_string())).await?;
        ensure!(result.contains(r#""step":5"#), "not completed: {result}");
        Ok(())
    };
    until(async || run(usize::MAX).await.is_ok()).await?;
    headline(run).await?;
    report("memory of the server", server.memory()?);
    report("memory of its worker", worker.memory()?);
    Ok(())
}
