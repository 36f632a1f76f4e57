//! Crashes under load. Every acknowledged ticket must finish, with one result for each task.
//!
//! The full run: `KILLS=100 DATABASE_CRASHES=10 WORKER_KILLS=100 LOST_ANSWERS=100 cargo test --test service faults`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::harness::{ADMIN_KEY, Api, Call, Database, Endpoint, Service, Worker, chain, text, until};

const TASKS: [&str; 3] = ["a", "b", "c"];
/// Between two requests of one client, and for which the engine holds a call.
const PACE: Duration = Duration::from_millis(25);
const LEASE: &str = "5s";

/// Clients that create tickets without pause, and an engine that never gives one output twice.
struct Load {
    engine: Endpoint,
    /// If there are any, the engine is not registered, and they pass it what they claim.
    workers: Vec<Worker>,
    acknowledged: Arc<Mutex<Vec<String>>>,
    clients: JoinSet<()>,
    stop: CancellationToken,
}

#[derive(Clone, Copy)]
enum ServedBy {
    Engine,
    Workers,
}

impl Load {
    async fn start(replicas: &[&Api], served_by: ServedBy) -> Self {
        let engine = Endpoint::start(async |call| {
            tokio::time::sleep(PACE).await;
            call.index.to_string()
        });
        let (acknowledged, clients, stop) = Default::default();
        let mut load = Self { engine: engine.await, workers: Vec::new(), acknowledged, clients, stop };
        let mut flow = chain("flow", &TASKS);
        // Each death of a worker may cost a task an attempt.
        flow["tasks"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|task| task["retry"] = json!({"attempts": 99, "backoff": "10ms"}));
        replicas[0].publish(flow).await;
        match served_by {
            ServedBy::Engine => _ = replicas[0].register("engine", &load.engine, 64).await,
            ServedBy::Workers => replicas.iter().for_each(|api| load.add_workers(api)),
        }
        for (client, &api) in replicas.iter().chain(replicas).enumerate() {
            load.clients.spawn(create_tickets(api.clone(), client, Arc::clone(&load.acknowledged), load.stop.clone()));
        }
        load.advanced().await;
        load
    }

    /// One that calls back, and one that reports with its claims.
    fn add_workers(&mut self, api: &Api) {
        let program = ["curl", "--silent", "--fail", "--data-binary", "@-", &self.engine.url];
        self.workers.push(Worker::hooke(api, ADMIN_KEY, &["--slots", "4", "--lease", LEASE], &program));
        tokio::spawn(work_in_batches(api.clone(), Api::new(&self.engine.url, "")));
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
        // A worker that is killed as it starts its program leaves that without a call.
        for call in calls.iter().filter(|call| !call.body.is_null()) {
            let tasks = &tickets[&text(&call.body["ticket"]["id"])]["tasks"];
            for (predecessor, shown) in call.body["input"]["outputs"].as_object().unwrap() {
                assert_eq!(&tasks[predecessor]["output"], shown, "{}", call.body);
            }
            let winner = &calls[tasks[text(&call.body["task"])]["output"].as_u64().unwrap() as usize];
            assert_eq!(idempotency_key(call), idempotency_key(winner));
            assert!(call.body["attempt"] == 1 || !self.workers.is_empty(), "a crash has used up an attempt");
            counted += usize::from(winner.index == call.index);
        }
        assert_eq!(counted, tickets.len() * TASKS.len());
        println!("{} tickets; {} of {} calls were repeats", tickets.len(), calls.len() - counted, calls.len());
    }
}

fn idempotency_key(call: &Call) -> &str {
    call.body["idempotency_key"].as_str().unwrap_or_else(|| call.header("idempotency-key"))
}

/// Repeats its results until they are answered. What a lost answer held is left to its lease.
async fn work_in_batches(api: Api, engine: Api) {
    let mut results = Vec::new();
    loop {
        let claim = json!({"worker": api.url, "slots": 64, "lease": LEASE, "results": results});
        let answer = match api.try_send(Method::POST, "/v1/pools/default/claim?wait=5s", claim).await {
            Ok(answer) if answer.status == 200 => answer.body,
            _ => {
                tokio::time::sleep(PACE).await;
                continue;
            }
        };
        let work = async |engine: Api, call: Value| {
            let output = engine.post("", call.clone()).await.expect(200);
            json!({"attempt_id": call["attempt_id"], "token": call["callback"]["token"], "output": output})
        };
        let calls = answer["items"].as_array().unwrap().iter();
        results = calls.map(|call| work(engine.clone(), call.clone())).collect::<JoinSet<_>>().join_all().await;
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
    crash_at_random(ServedBy::Engine).await;
}

#[tokio::test]
async fn with_workers_that_are_killed_too_they_lose_nothing() {
    crash_at_random(ServedBy::Workers).await;
}

#[derive(Clone, Copy)]
enum Victim {
    Database,
    Replica(usize),
    Worker(usize),
}

async fn crash_at_random(served_by: ServedBy) {
    let database = Database::start().await;
    let mut replicas = [Service::replica(&database.url()).await, Service::replica(&database.url()).await];
    let mut load = Load::start(&[&replicas[0], &replicas[1]], served_by).await;

    let mut faults = vec![Victim::Database; count("DATABASE_CRASHES", 1)];
    faults.extend((0..count("KILLS", 3)).map(|kill| Victim::Replica(kill % replicas.len())));
    faults.extend((0..load.workers.len()).cycle().take(count("WORKER_KILLS", 4)).map(Victim::Worker));
    fastrand::Rng::with_seed(1).shuffle(&mut faults);
    for fault in faults {
        match fault {
            Victim::Database => database.crash().await,
            Victim::Replica(replica) => replicas[replica].crash().await,
            Victim::Worker(worker) => load.workers[worker].crash().await,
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
    lose_answers(ServedBy::Engine).await;
}

#[tokio::test]
async fn claims_whose_commits_get_no_answer_count_once() {
    lose_answers(ServedBy::Workers).await;
}

async fn lose_answers(served_by: ServedBy) {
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
    let mut load = Load::start(&[&service], served_by).await;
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
    let mut load = Load::start(&[&service], ServedBy::Engine).await;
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
