//! Fires schedules. Every replica does, and none has to be the only one.
//!
//! A replica claims the schedules that are due, makes one firing's ticket for each, and then moves them on. If it dies
//! in between, its claim runs out and the firing is repeated. The ticket's key, which names the firing, keeps that from
//! making a second ticket.

use futures_util::future::join_all;
use tokio::time::timeout;

use super::mailbox::AnswerWith;
use super::{Handle, Result, RuntimeError};
use crate::schedule::{Firing, ScheduleDefinition};
use crate::store::{FiringOutcome, FiringRecord, ScheduleRow, with_db_timeout};
use crate::ticket::{Caller, Refusal};
use crate::value::{Span, Time};

/// How soon it notices a schedule that another replica has stored and then not fired.
const LOOK_INTERVAL: Span = Span::from_secs(1);
/// If no replica has looked for longer, the firings in that time were missed. After a quicker restart they are made.
const OUTAGE: Span = Span::from_millis(2_500);
/// Also the pause before a firing that met a full pool is tried again.
const CLAIM: Span = Span::from_secs(3);
const PAGE_SCHEDULES: usize = 200;

impl Handle {
    /// Has this replica look at the schedules now.
    pub fn schedules_changed(&self) {
        self.0.schedules_changed.notify_one();
    }

    pub(super) async fn fire_schedules(self) {
        let mut failing = false;
        while !self.0.stopping.is_cancelled() {
            let next_wake = self.fire_due().await;
            if let (Err(error), false) = (&next_wake, failing) {
                tracing::warn!(%error, "firing schedules failed, and will be tried again");
            }
            failing = next_wake.is_err();
            let pause = (next_wake.ok().flatten().unwrap_or(Time::MAX) - self.now()).min(LOOK_INTERVAL);
            timeout(pause.to_std(), self.0.schedules_changed.notified()).await.ok();
        }
    }

    /// Fires a page of schedules, and returns when to look again.
    async fn fire_due(&self) -> Result<Option<Time>> {
        // A replica that could make no ticket must not count as watching.
        if !self.is_ready() {
            return Ok(None);
        }
        let store = &self.0.store;
        let (watch, now) = (with_db_timeout(store.watch_schedules(OUTAGE)).await?, self.now());
        if watch.next_wake.is_none_or(|wake| wake > now) {
            return Ok(watch.next_wake);
        }
        let due = with_db_timeout(store.claim_schedules(now, now + CLAIM, PAGE_SCHEDULES)).await?;
        if due.is_empty() {
            // Another replica is claiming them this moment, or an admin is editing one.
            return Ok(Some(now + Span::from_millis(20)));
        }
        let firings = join_all(due.into_iter().map(|row| self.fire(row, watch.since, now))).await;
        with_db_timeout(store.record_firings(&Vec::from_iter(firings.into_iter().flatten()))).await?;
        Ok(Some(now))
    }

    /// None if the firing has to be tried again.
    async fn fire(&self, row: ScheduleRow, watched_since: Time, now: Time) -> Option<FiringRecord> {
        let (name, claimed_at) = (&row.name, row.next_at?);
        let definition = serde_json::from_str::<ScheduleDefinition>(&row.definition).map_err(|error| error.to_string());
        let decided = definition.and_then(|schedule| {
            let firing = schedule.fire(name, claimed_at, row.last_ticket.as_ref(), watched_since, now);
            firing.map_err(|refusal| refusal.to_string())
        });
        let (outcome, next_at) = match decided {
            // It stays off until a `PUT` mends it.
            Err(cause) => (FiringOutcome::Refused(format!("the stored schedule is damaged: {cause}")), None),
            Ok((Firing::Missed, next_at)) => (FiringOutcome::Missed, next_at),
            Ok((Firing::Skip, next_at)) => (FiringOutcome::Skipped, next_at),
            Ok((Firing::Made, next_at)) => (FiringOutcome::Fired, next_at),
            Ok((Firing::Make(request), next_at)) => {
                let caller = Caller { actor: format!("schedule {name}").into(), ..Caller::default() };
                let made = self.create_all(vec![*request], caller, AnswerWith::Nothing).await;
                match made.map_err(RuntimeError::without_batch_index) {
                    // The key is taken if the schedule was edited between two tries of this firing.
                    Ok(_) | Err(RuntimeError::Refused(Refusal::KeyTaken { .. })) => (FiringOutcome::Fired, next_at),
                    Err(RuntimeError::Refused(Refusal::PoolFull(_))) => return None,
                    Err(RuntimeError::Refused(refusal)) => (FiringOutcome::Refused(refusal.to_string()), next_at),
                    Err(_) => return None,
                }
            }
        };
        if let (FiringOutcome::Refused(cause), None) = (&outcome, &row.last_error) {
            tracing::warn!(schedule = name, cause, "a schedule cannot make its ticket");
        }
        Some(FiringRecord { schedule: row.name, claimed_at, next_at, outcome })
    }
}
