//! Claims, and the lists that go with them, on whichever replica they arrive.
//!
//! A claim's results are committed here. The rest of it goes to the pool's owner, which may be this replica too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::mailbox::{Delivery, DriverInput, Mailbox};
use super::pool_requests::{Call, PoolAnswer, PoolList, PoolRequest};
use super::{Handle, Result, RuntimeError};
use crate::replica::Owners;
use crate::round::{CLAIM_PATIENCE, Claim};
use crate::scheduler::{Holder, QueueCursor, QueuedView, WorkerView};
use crate::store::{DB_TIMEOUT, with_db_timeout};
use crate::ticket::{Callback, ClaimId, Refusal, Ticket};
use crate::value::{AttemptId, Name, Scope, check_name, limits};

/// How long a request waits for its pool to have an owner. It is enough for one that has crashed to be replaced.
const OWNER_TIMEOUT: Duration = Duration::from_secs(4);
/// A replica that has denied owning a pool is asked again after this long, if no other has been heard to own it.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// A list of calls ends once their inputs and their tickets have passed this size.
const HELD_BYTES: usize = 8 << 20;

/// What a claim has come to. If it is dropped before [`Self::accept`], its tasks are given back.
pub struct Claimed {
    /// What came of each result, in their order.
    pub results: Vec<Result<(), Refusal>>,
    delivery: Delivery,
}

impl Claimed {
    pub fn calls(&self) -> &[Call] {
        self.delivery.calls()
    }

    pub fn accept(self) -> Vec<Call> {
        if let PoolAnswer::Calls(calls) = self.delivery.accept() { calls } else { Vec::new() }
    }
}

/// A call that a worker holds, with its ticket.
pub struct Held {
    pub call: Call,
    pub ticket: Arc<Ticket>,
}

/// Ends a claim whose request is dropped.
struct Waiting<'a>(Option<(&'a Mailbox, ClaimId)>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some((mailbox, id)) = self.0 {
            mailbox.send(DriverInput::AbandonClaim(id)).ok();
        }
    }
}

impl Handle {
    /// Dropping the future ends the claim. Its results still count.
    pub async fn claim(&self, mut claim: Claim, results: Vec<(AttemptId, Callback)>) -> Result<Claimed> {
        if results.is_empty() && self.0.stopping.is_cancelled() {
            return Err(RuntimeError::Unavailable);
        }
        if !self.0.owners.borrow().pools.contains_key(&claim.by.pool) {
            Box::pin(self.check_pool(&claim.by.pool)).await?;
        }
        let (results, mut delivery) = self.claim_here(claim.clone(), results).await?;
        if matches!(delivery.answer, PoolAnswer::NotOwner) && claim.by.slots > 0 {
            if results.iter().any(|result| result.as_ref().is_err_and(Refusal::may_leave_attempt_open)) {
                claim.until = claim.until.min(self.now());
            }
            // Boxed, so that a claim which waits here does not carry this state.
            let elsewhere = Box::pin(self.0.stopping.run_until_cancelled(self.ask_owner(PoolRequest::Claim(claim))));
            delivery = elsewhere.await.transpose()?.unwrap_or(delivery);
        }
        match &delivery.answer {
            PoolAnswer::NotClaimable(why) => Err(Refusal::NotClaimable(why.clone()).into()),
            _ => Ok(Claimed { results, delivery }),
        }
    }

    /// With a `key`, only what its workers may take.
    pub async fn queue(
        &self,
        pool: &Name,
        key: Option<Name>,
        scope: Scope,
        after: Option<QueueCursor>,
        count: usize,
    ) -> Result<Vec<(QueueCursor, QueuedView)>> {
        let PoolAnswer::Queue(entries) = self.list(pool, PoolList::Queue { key, scope, after }, count).await? else {
            return Err(RuntimeError::Unavailable);
        };
        Ok(entries)
    }

    pub async fn workers(&self, pool: &Name, after: Name, count: usize) -> Result<Vec<WorkerView>> {
        let PoolAnswer::Workers(workers) = self.list(pool, PoolList::Workers { after }, count).await? else {
            return Err(RuntimeError::Unavailable);
        };
        Ok(workers)
    }

    /// Up to `count` of the calls that a key holds, or one of its processes, and where to go on if there are more.
    pub async fn held(
        &self,
        pool: &Name,
        holder: Holder,
        after: Option<AttemptId>,
        count: usize,
    ) -> Result<(Vec<Held>, Option<AttemptId>)> {
        let PoolAnswer::Held(attempts) = self.list(pool, PoolList::Held { holder, after }, count + 1).await? else {
            return Err(RuntimeError::Unavailable);
        };
        let (mut held, mut bytes, mut read) = (Vec::new(), 0, 0);
        for of_ticket in attempts[..attempts.len().min(count)].chunk_by(|a, b| a.ticket == b.ticket) {
            if bytes > HELD_BYTES {
                break;
            }
            let (ticket, prepared) = self.with_inputs(of_ticket).await?;
            if let Some(ticket) = ticket {
                bytes += ticket.bytes();
                // The owner may not have heard yet that an attempt has ended.
                for mut call in of_ticket[..prepared].iter().filter_map(|attempt| ticket.claimed_call(attempt.serial)) {
                    self.0.config.spans.iter().for_each(|spans| spans.sampler.decide(&mut call.trace));
                    bytes += call.job.input.bytes();
                    held.push(Held { call: call.into(), ticket: ticket.clone() });
                }
            }
            read += prepared;
            if prepared < of_ticket.len() {
                break;
            }
        }
        Ok((held, (read < attempts.len()).then(|| attempts[read - 1])))
    }

    /// Sends a heartbeat for each attempt of a holder, which frees the slots of those that have been called off.
    pub async fn heartbeat_all(&self, pool: &Name, holder: Holder) -> Result<()> {
        let held = self.list(pool, PoolList::Held { holder, after: None }, limits::PAGE_ITEMS).await?;
        let PoolAnswer::Held(attempts) = held else { return Err(RuntimeError::Unavailable) };
        join_all(attempts.into_iter().map(|attempt| self.callback(attempt, Callback::Heartbeat))).await;
        Ok(())
    }

    /// The ticket of some attempts, unless it has gone or cannot be read, with the inputs of the first few in memory.
    /// Also returns of how many, which is at least one.
    async fn with_inputs(&self, attempts: &[AttemptId]) -> Result<(Option<Arc<Ticket>>, usize)> {
        let id = attempts[0].ticket;
        let mut ticket = match self.ticket(id, None).await {
            Err(RuntimeError::Refused(_)) => return Ok((None, attempts.len())),
            live => Arc::unwrap_or_clone(live?.ticket),
        };
        let (mut prepared, mut bytes) = (0, 0);
        while let Some(&AttemptId { serial, .. }) = attempts.get(prepared).filter(|_| bytes <= HELD_BYTES) {
            if !ticket.prepare_call(serial) {
                let missing = ticket.take_required_blobs().into_iter().filter(|&blob| !ticket.has_loaded(blob));
                let missing: Vec<_> = missing.map(|blob| (id, blob.id)).collect();
                for (&(_, blob), value) in missing.iter().zip(with_db_timeout(self.0.store.blobs(&missing)).await?) {
                    ticket.load_blob(blob, value.map_err(|_| RuntimeError::Busy)?);
                }
                ticket.prepare_call(serial);
            }
            bytes += ticket.claimed_call(serial).map_or(0, |call| call.job.input.bytes());
            prepared += 1;
        }
        Ok((Some(ticket.into()), prepared))
    }

    async fn check_pool(&self, pool: &Name) -> Result<()> {
        if check_name(pool).is_err() || !with_db_timeout(self.0.store.has_pool(pool)).await? {
            return Err(Refusal::UnknownPool(pool.clone()).into());
        }
        Ok(())
    }

    async fn list(&self, pool: &Name, list: PoolList, count: usize) -> Result<PoolAnswer> {
        if !self.0.owners.borrow().pools.contains_key(pool) {
            self.check_pool(pool).await?;
        }
        Ok(self.ask_owner(PoolRequest::List { pool: pool.clone(), list, count }).await?.accept())
    }

    /// Follows the pool from owner to owner. A request that may have been served is never sent again.
    async fn ask_owner(&self, request: PoolRequest) -> Result<Delivery> {
        let (mut owners, mut unowned_since) = (self.0.owners.subscribe(), Instant::now());
        loop {
            let (own, owner) = {
                let owners = owners.borrow_and_update();
                (owners.own.ok_or(RuntimeError::Unavailable)?, owners.pools.get(request.pool()).copied().flatten())
            };
            if let Some(owner) = owner {
                let asked_at = Instant::now();
                let answer = if owner == own {
                    self.serve(request.clone()).await?
                } else {
                    let claim = if let PoolRequest::Claim(claim) = &request { Some(claim) } else { None };
                    let relayed = self.0.relay.ask(own, owner, request.clone());
                    timeout(self.patience(claim), relayed).await.map_err(|_| RuntimeError::Unavailable)??
                };
                if !matches!(answer.answer, PoolAnswer::NotOwner) {
                    return Ok(answer);
                }
                // The time for which it held the claim was not spent without an owner.
                unowned_since += asked_at.elapsed();
            }
            if unowned_since.elapsed() > OWNER_TIMEOUT {
                return Err(RuntimeError::Unavailable);
            }
            timeout(ASK_AGAIN_AFTER, owners.changed()).await.ok();
        }
    }

    /// Answers from this replica's own pools.
    pub(super) async fn serve(&self, request: PoolRequest) -> Result<Delivery> {
        let owns = |owners: &Owners| owners.pools.get(request.pool()) == Some(&owners.own);
        // The driver may have run its last round.
        if self.0.stopping.is_cancelled() && !owns(&self.0.owners.borrow()) {
            return Ok(Delivery::new(PoolAnswer::NotOwner, &self.0.mailbox));
        }
        match request {
            PoolRequest::Claim(claim) => Ok(self.claim_here(claim, Vec::new()).await?.1),
            PoolRequest::List { pool, list, count } => {
                // The caller may just have changed the pool through another replica.
                if self.0.owners.borrow().members.len() > 1 {
                    self.refresh().await;
                }
                let answer = self.ask_machine(move |machine, _| list.read(machine, &pool, count)).await?;
                Ok(Delivery::new(answer, &self.0.mailbox))
            }
        }
    }

    /// The driver ends the wait. Nothing is checked meanwhile, so that an idle claim costs no processor time.
    async fn claim_here(
        &self,
        claim: Claim,
        results: Vec<(AttemptId, Callback)>,
    ) -> Result<(Vec<Result<(), Refusal>>, Delivery)> {
        let (id, patience) = (ClaimId(self.0.claims_so_far.fetch_add(1, Relaxed)), self.patience(Some(&claim)));
        let (answer, answered) = oneshot::channel();
        let input = DriverInput::Claim { id, claim: Box::new(claim), results, answer };
        if !self.is_responsive() || self.0.mailbox.send(input).is_err() {
            return Err(RuntimeError::Unavailable);
        }
        let mut waiting = Waiting(Some((&self.0.mailbox, id)));
        let answer = timeout(patience, answered).await.ok().and_then(Result::ok).ok_or(RuntimeError::Unavailable)?;
        waiting.0 = None;
        Ok(answer)
    }

    /// After this long without an answer, the owner or the database is taken to be away.
    fn patience(&self, claim: Option<&Claim>) -> Duration {
        DB_TIMEOUT + claim.map_or(Duration::ZERO, |claim| (claim.until - self.now()).to_std() + CLAIM_PATIENCE.to_std())
    }
}
