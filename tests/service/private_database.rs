//! `hooke serve` with no database given.

use std::os::unix::fs::PermissionsExt;

use hooke::store::private::{PrivateError, PrivatePostgres};
use rustix::process::Signal;
use serde_json::json;
use sqlx::ConnectOptions;

use crate::harness::{Endpoint, Service, chain, signal_postmaster, until_some};

async fn ask(server: &PrivatePostgres, sql: &'static str) -> Option<String> {
    sqlx::query_scalar(sql).fetch_one(&mut server.options().connect().await.ok()?).await.ok()
}

#[tokio::test]
async fn it_is_durable_in_a_closed_folder_with_a_long_odd_path() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
    let data_dir = folder.path().join("é \"x\",'$y".repeat(15));
    let server = PrivatePostgres::start(&data_dir).await.unwrap();
    let settings = "SELECT concat_ws(' ', current_setting('fsync'), current_setting('synchronous_commit'))";
    assert_eq!(ask(&server, settings).await.unwrap(), "on on");
    assert!(matches!(PrivatePostgres::start(&data_dir).await, Err(PrivateError::InUse(_))));
    server.stop().await;
    PrivatePostgres::start(&data_dir).await.unwrap().stop().await;
}

#[tokio::test]
async fn a_server_that_dies_is_started_again() {
    let folder = tempfile::tempdir().unwrap();
    let server = PrivatePostgres::start(folder.path()).await.unwrap();
    let started = async || ask(&server, "SELECT pg_postmaster_start_time()::text").await;
    let first = started().await;
    signal_postmaster(folder.path(), Signal::KILL);
    until_some("a new server answers", async || started().await.filter(|time| Some(time) != first.as_ref())).await;
    server.stop().await;
}

#[tokio::test]
async fn a_process_id_from_before_a_reboot_is_no_obstacle() {
    let folder = tempfile::tempdir().unwrap();
    PrivatePostgres::start(folder.path()).await.unwrap().stop().await;
    let pid_file = folder.path().join("postgres/postmaster.pid");
    std::fs::write(pid_file, format!("{}\n", std::process::id())).unwrap();
    PrivatePostgres::start(folder.path()).await.unwrap().stop().await;
}

#[tokio::test]
async fn a_copy_of_the_folder_is_a_backup() {
    let folder = tempfile::tempdir().unwrap();
    let (original, copy) = (folder.path().join("original"), folder.path().join("copy"));
    let identity = "SELECT system_identifier::text FROM pg_control_system()";
    let server = PrivatePostgres::start(&original).await.unwrap();
    let before = ask(&server, identity).await.unwrap();
    server.stop().await;
    assert!(std::process::Command::new("cp").arg("-R").args([&original, &copy]).status().unwrap().success());
    let server = PrivatePostgres::start(&copy).await.unwrap();
    assert_eq!(ask(&server, identity).await.unwrap(), before);
    server.stop().await;
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let folder = tempfile::tempdir().unwrap();
    PrivatePostgres::start(folder.path()).await.unwrap().stop().await;
    std::fs::write(folder.path().join("postgres/postgresql.conf"), "shared_buffers = plenty").unwrap();
    let error = PrivatePostgres::start(folder.path()).await.unwrap_err().to_string();
    assert!(error.contains("postgresql.conf"), "{error}");
}

#[tokio::test]
async fn the_server_outlives_a_killed_service_and_stops_with_a_stopped_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::spawn(&["--data-dir", folder.path().to_str().unwrap()]);
    service.ready().await;
    service.publish(chain("flow", &["a"])).await;
    let id = service.create("flow", json!({})).await;
    let pid_file = folder.path().join("postgres/postmaster.pid");
    let before = std::fs::read_to_string(&pid_file).unwrap();

    service.crash().await;
    assert_eq!(std::fs::read_to_string(&pid_file).unwrap(), before);
    service.register("engine", &Endpoint::succeeding().await, 1).await;
    service.finished(&id, "completed").await;

    service.signal(Signal::TERM);
    assert!(service.exited().await.success());
    assert!(!pid_file.exists());
}
