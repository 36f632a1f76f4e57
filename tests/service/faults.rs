//! Crashes under load. Every acknowledged ticket must finish, with one result for each task.
//!
//! The full run: `KILLS=100 DATABASE_CRASHES=10 LOST_ANSWERS=100 cargo test --test service faults`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::harness::{Api, Database, Endpoint, Service, chain, text, until};

const TASKS: [&str; 3] = ["a", "b", "c"];
/// Between two requests of one client, and for which the engine holds a call.
const PACE: Duration = Duration::from_millis(25);

/// Clients that create tickets without pause, and an engine that never gives one output twice.
struct Load {
    engine: Endpoint,
    acknowledged: Arc<Mutex<Vec<String>>>,
    clients: JoinSet<()>,
    stop: CancellationToken,
}

impl Load {
    async fn start(replicas: &[&Api]) -> Self {
        let engine = Endpoint::start(async |call| {
            tokio::time::sleep(PACE).await;
            call.index.to_string()
        });
        let (acknowledged, clients, stop) = Default::default();
        let mut load = Self { engine: engine.await, acknowledged, clients, stop };
        replicas[0].publish(chain("flow", &TASKS)).await;
        replicas[0].register("engine", &load.engine, 64).await;
        for (client, &api) in replicas.iter().chain(replicas).enumerate() {
            load.clients.spawn(create_tickets(api.clone(), client, Arc::clone(&load.acknowledged), load.stop.clone()));
        }
        load.advanced().await;
        load
    }

    fn acknowledged(&self) -> Vec<String> {
        self.acknowledged.lock().unwrap().clone()
    }

    /// Waits until more tickets have been taken and more tasks have gone out.
    async fn advanced(&self) {
        let (tickets, calls) = (self.acknowledged.lock().unwrap().len(), self.engine.count());
        until("more tickets are taken", async || self.acknowledged.lock().unwrap().len() > tickets + 10).await;
        self.engine.call(calls + 10).await;
    }

    async fn end(&mut self) {
        self.stop.cancel();
        std::mem::take(&mut self.clients).join_all().await;
    }

    /// Each output is that of a call for this very task, and no successor was ever shown another.
    async fn verify(&mut self, api: &Api, database: &Database) {
        self.end().await;
        let mut tickets = HashMap::new();
        for id in self.acknowledged() {
            tickets.insert(id.clone(), api.finished(&id, "completed").await);
            let history = api.get(&format!("/v1/tickets/{id}/history?limit=1000")).await.expect(200);
            let results = history["items"].as_array().unwrap().iter().filter(|entry| entry["type"] == "succeeded");
            assert_eq!(results.map(|entry| text(&entry["task"])).collect::<Vec<_>>(), TASKS);
        }
        assert_eq!(database.number("SELECT count(*) FROM tickets").await, tickets.len() as i64);
        assert_eq!(database.number("SELECT count(*) FROM work").await, 0);

        let calls = self.engine.calls();
        let mut counted = 0;
        for call in &calls {
            let tasks = &tickets[&text(&call.body["ticket"]["id"])]["tasks"];
            for (predecessor, shown) in call.body["input"]["outputs"].as_object().unwrap() {
                assert_eq!(&tasks[predecessor]["output"], shown, "{}", call.body);
            }
            let winner = &calls[tasks[text(&call.body["task"])]["output"].as_u64().unwrap() as usize];
            assert_eq!(call.header("idempotency-key"), winner.header("idempotency-key"));
            assert_eq!(call.body["attempt"], 1, "a crash has used up an attempt");
            counted += usize::from(winner.index == call.index);
        }
        assert_eq!(counted, tickets.len() * TASKS.len());
        println!("{} tickets; {} of {} calls were repeats", tickets.len(), calls.len() - counted, calls.len());
    }
}

/// Repeats each request, under its key, until it is acknowledged.
async fn create_tickets(api: Api, client: usize, acknowledged: Arc<Mutex<Vec<String>>>, stop: CancellationToken) {
    for serial in (0..).take_while(|_| !stop.is_cancelled()) {
        let request = json!({"workflow": "flow", "key": format!("{client}-{serial}")});
        let answer = loop {
            tokio::time::sleep(PACE).await;
            match api.try_send(Method::POST, "/v1/tickets", request.clone()).await {
                Ok(answer) if ![429, 503].contains(&answer.status) => break answer,
                _ => {}
            }
        };
        assert!([200, 201].contains(&answer.status), "{answer:?}");
        acknowledged.lock().unwrap().push(text(&answer.body["id"]));
    }
}

fn count(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |count| count.parse().unwrap())
}

#[tokio::test]
async fn kills_and_database_crashes_lose_nothing() {
    let database = Database::start().await;
    let mut replicas = [Service::replica(&database.url()).await, Service::replica(&database.url()).await];
    let mut load = Load::start(&[&replicas[0], &replicas[1]]).await;

    let mut faults = vec![None; count("DATABASE_CRASHES", 1)];
    faults.extend((0..count("KILLS", 3)).map(|kill| Some(kill % replicas.len())));
    fastrand::Rng::with_seed(1).shuffle(&mut faults);
    for fault in faults {
        match fault {
            Some(replica) => replicas[replica].crash().await,
            None => database.crash().await,
        }
        load.advanced().await;
    }
    load.verify(&replicas[0], &database).await;
}

/// Relays one connection to the database, and hangs up in place of an answer while `cuts` are owed.
async fn relay(mut client: TcpStream, socket: PathBuf, cuts: Arc<AtomicUsize>) -> std::io::Result<()> {
    let (mut from_server, mut to_server) = UnixStream::connect(socket).await?.into_split();
    client.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let answers = async {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from_server.read(&mut buffer).await?;
            let take_one = || cuts.try_update(Ordering::Relaxed, Ordering::Relaxed, |owed| owed.checked_sub(1)).is_ok();
            if length == 0 || (fastrand::u8(..8) == 0 && take_one()) {
                return Ok(());
            }
            to_client.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        ended = answers => ended,
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
    }
}

#[tokio::test]
async fn commits_whose_answers_are_lost_count_once() {
    let database = Database::start().await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://hooke@{}/postgres?sslmode=disable", proxy.local_addr().unwrap());
    let cuts = Arc::new(AtomicUsize::new(0));
    let (socket, owed) = (database.socket(), Arc::clone(&cuts));
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            tokio::spawn(relay(client, socket.clone(), Arc::clone(&owed)));
        }
    });

    let service = Service::replica(&url).await;
    let mut load = Load::start(&[&service]).await;
    for _ in 0..count("LOST_ANSWERS", 10) {
        cuts.store(1, Ordering::Relaxed);
        until("an answer is lost", async || cuts.load(Ordering::Relaxed) == 0).await;
        load.advanced().await;
    }
    load.verify(&service, &database).await;
}

#[tokio::test]
async fn a_dump_taken_under_load_restores_to_a_service_that_finishes_its_tickets() {
    let service = Service::start().await;
    let mut load = Load::start(&[&service]).await;
    let (dump, copy) = (tempfile::NamedTempFile::new().unwrap(), Database::start().await);
    let run = async |program, database: &Database, flag| {
        let mut command = Command::new(database.server.program(program));
        let output =
            command.args(["--dbname", &database.url(), flag, "--file"]).arg(dump.path()).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let before_the_dump = load.acknowledged();
    run("pg_dump", service.database(), "--no-owner").await;
    load.end().await;
    drop(service);

    run("psql", &copy, "--set=ON_ERROR_STOP=1").await;
    let unfinished = async || copy.number("SELECT count(*) FROM tickets WHERE standing <> 'completed'").await;
    assert!(unfinished().await > 0);
    let restored = Service::replica(&copy.url()).await;
    until("every restored ticket has completed", async || unfinished().await == 0).await;
    for id in before_the_dump {
        restored.finished(&id, "completed").await;
    }
}
