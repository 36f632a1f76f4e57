//! Sends committed attempts to their engines.

use std::pin::pin;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::mailbox::DriverInput;
use super::{Shared, holding};
use crate::bodies::{FREE_BYTES, Reservation, guarded};
use crate::catalog::Engine;
use crate::outbound::{CallBody, EngineCall, Route};
use crate::round::Command;
use crate::ticket::{Dispatch, Reply};
use crate::value::{AttemptId, Name, limits};

/// Calls take turns to begin, so that a burst to a quick engine reuses a few connections and does not open one
/// for each. A turn ends with its call or after this long, in which a core cannot begin many more than it has turns.
const TURN: Duration = Duration::from_millis(10);
const TURNS_PER_CORE: usize = 64;
/// An engine gets no more work while this much of its large inputs has yet to be written to it.
const MAX_UNSENT_BYTES: usize = 32 << 20;

pub(super) struct Dispatcher {
    shared: Arc<Shared>,
    /// By pool, so that none holds up another.
    turns: Mutex<FxHashMap<Name, Arc<Semaphore>>>,
    /// By engine.
    unsent_bytes: Mutex<FxHashMap<Name, usize>>,
    /// The memory that large replies take until they are committed.
    large_replies: Mutex<FxHashMap<AttemptId, Reservation>>,
}

impl Dispatcher {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, turns: Mutex::default(), unsent_bytes: Mutex::default(), large_replies: Mutex::default() }
    }

    fn turns(&self, pool: &Name) -> Arc<Semaphore> {
        let new = || Semaphore::new(TURNS_PER_CORE * available_parallelism().map_or(1, usize::from)).into();
        self.turns.lock().entry(pool.clone()).or_insert_with(new).clone()
    }

    pub fn is_congested(&self, engine: &str) -> bool {
        self.unsent_bytes.lock().get(engine).is_some_and(|&bytes| bytes > MAX_UNSENT_BYTES)
    }

    /// Frees the memory of replies that have been committed.
    pub fn recorded(&self, attempts: &[AttemptId]) {
        let mut large_replies = self.large_replies.lock();
        attempts.iter().for_each(|attempt| drop(large_replies.remove(attempt)));
    }

    /// Calls the engine on a task of its own, and puts the reply in the mailbox.
    pub fn send(self: &Arc<Self>, engine: Option<Arc<Engine>>, mut dispatch: Dispatch) {
        let dispatcher = self.clone();
        let unsent = Unsent::of(self, &dispatch);
        tokio::spawn(async move {
            let (shared, attempt) = (&dispatcher.shared, dispatch.job.attempt_id);
            let turns = dispatcher.turns(&dispatch.pool);
            let turn = turns.acquire().await.ok();
            let (meters, began) = (shared.meters.dispatched(&dispatch), shared.now());
            let span =
                shared.config.spans.as_ref().and_then(|spans| Some((spans, spans.begin_call(&mut dispatch, began)?)));
            let reply = holding(turn, TURN, pin!(call(shared, engine, dispatch, unsent))).await;
            let (reply, reservation) = reply.unwrap_or_else(|| {
                (Reply::Unreachable { message: "the engine has been removed".into() }, Reservation::default())
            });
            if reservation.is_taken() {
                dispatcher.large_replies.lock().insert(attempt, reservation);
            }
            let ended = shared.now();
            meters.called(&reply, (ended - began).to_std());
            if let Some((spans, span)) = span {
                spans.end_call(*span, Some(&reply), ended);
            }
            shared.mailbox.send(DriverInput::Command(Command::Reply(attempt, reply), None)).ok();
        });
    }
}

/// Counts a large input against its engine until it is dropped.
struct Unsent {
    dispatcher: Arc<Dispatcher>,
    engine: Name,
    bytes: usize,
}

impl Unsent {
    fn of(dispatcher: &Arc<Dispatcher>, dispatch: &Dispatch) -> Option<Self> {
        let bytes = Some(dispatch.job.input.bytes()).filter(|&bytes| bytes > FREE_BYTES)?;
        let unsent = Self { dispatcher: dispatcher.clone(), engine: dispatch.engine.clone(), bytes };
        unsent.count(|all| all + bytes);
        Some(unsent)
    }

    fn count(&self, change: impl FnOnce(usize) -> usize) {
        let mut unsent = self.dispatcher.unsent_bytes.lock();
        let all = unsent.entry(self.engine.clone()).or_default();
        let before = std::mem::replace(all, change(*all));
        if (before > MAX_UNSENT_BYTES) != (*all > MAX_UNSENT_BYTES) {
            self.dispatcher.shared.mailbox.send(DriverInput::Congestion(self.engine.clone())).ok();
        }
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.count(|all| all - self.bytes);
    }
}

async fn call(
    shared: &Shared,
    engine: Option<Arc<Engine>>,
    dispatch: Dispatch,
    unsent: Option<Unsent>,
) -> Option<(Reply, Reservation)> {
    let idempotency_key = dispatch.idempotency_key();
    let Dispatch { trace, trace_state, timeout, request, job, .. } = dispatch;
    let attempt = job.attempt_id;
    let (callback, timeout) = (shared.callback_address(attempt), timeout.expect("no engine gets a manual task"));
    let is_huge = job.input.bytes() > limits::PAYLOAD_BYTES;
    let route = request.as_deref().map(Route::from);
    let encode = move || match request {
        Some(request) => request.body.map_or_else(Vec::new, |body| body.text().into()),
        None => serde_json::to_vec(&CallBody::new(job, callback)).expect("a call is plain JSON"),
    };
    let body = guarded(if is_huge { spawn_blocking(encode).await.ok()? } else { encode() }, unsent);
    let now = shared.now();
    let call =
        EngineCall { attempt, idempotency_key, traceparent: trace.to_string(), trace_state, route, body, timeout, now };
    Some(shared.client.call_engine(engine.as_deref()?, call).await)
}
