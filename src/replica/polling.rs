//! Polls the database for what no request or reply announces: timers, letters, and other replicas' changes.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Database, InboxItem, Poll, PollResult, Replica};
use crate::round::{Command, CommandClass, WakeReason};
use crate::value::{Span, TicketId, Time};

const POLL_INTERVAL: Span = Span::from_millis(250);
/// How much earlier than its commit a timer can be dated, unless the commit was unusually slow.
const COMMIT_SLACK: Span = Span::from_secs(2);
/// Every so often timers are sought from the beginning of time, for those that came later still.
const FULL_SWEEP_INTERVAL: Span = Span::from_secs(10);
/// Such a search, which also finds the timers for which there was no room, waits until fewer wakes than this are left,
const FEW_WAKES: usize = 1_000;
/// but for no longer than this.
const FULL_SWEEP_DELAY: Span = Span::from_secs(20);
/// Each workflow whose letters wait holds up to a page of them in memory.
const MAX_SENDERS: usize = 8;

/// Spans here are readings of [`Database::uptime`].
#[derive(Default)]
pub(super) struct Polling {
    pub due_at: Span,
    pub next_timer: Option<Time>,
    last_heartbeat: Time,
    /// A *sweep* reads all timers that are due, a page with each poll. Their wakes then take turns by workflow, so a
    /// burst of one workflow's timers does not delay another's.
    sweep: Option<(Time, TicketId)>,
    /// Where the next sweep begins.
    swept_to: Time,
    next_slack_sweep_at: Span,
    next_full_sweep_at: Span,
    has_dropped_wakes: bool,
}

impl Polling {
    pub fn make_due(&mut self) {
        self.due_at = Span::ZERO;
    }

    pub fn reread_heartbeats(&mut self) {
        self.last_heartbeat = Time::default();
    }

    pub fn is_due(&self, now: Time, uptime: Span) -> bool {
        self.due_at <= uptime || self.next_timer.is_some_and(|at| at <= now)
    }

    /// Notes a timer that was just committed. Returns whether it is too near for polling to find it in time.
    pub fn expect_timer(&mut self, at: Time, now: Time) -> bool {
        self.next_timer = Some(self.next_timer.map_or(at, |next| next.min(at)));
        self.swept_to = self.swept_to.min(at);
        at - now < POLL_INTERVAL + POLL_INTERVAL
    }

    /// The timer after which this poll goes on.
    fn sweep_from(&mut self, waiting_wakes: usize, now: Time, uptime: Span) -> (Time, TicketId) {
        self.sweep.unwrap_or_else(|| {
            let mut from = std::mem::replace(&mut self.swept_to, now);
            // While wakes wait, looking back mostly finds them again.
            if waiting_wakes == 0 || self.next_slack_sweep_at <= uptime {
                (from, self.next_slack_sweep_at) = (from - COMMIT_SLACK, uptime + COMMIT_SLACK.times(0.5));
            }
            let is_owed = self.has_dropped_wakes || self.next_full_sweep_at <= uptime;
            if is_owed && (waiting_wakes < FEW_WAKES || self.next_full_sweep_at + FULL_SWEEP_DELAY <= uptime) {
                (from, self.has_dropped_wakes, self.next_full_sweep_at) =
                    (Time::MIN, false, uptime + FULL_SWEEP_INTERVAL);
            }
            (from, TicketId::default())
        })
    }

    fn note(&mut self, polled: &PollResult, uptime: Span) {
        (self.next_timer, self.sweep) = (polled.next_timer, polled.more_timers);
        self.due_at = if self.sweep.is_some() { uptime } else { uptime + POLL_INTERVAL };
        self.last_heartbeat = polled.heartbeats.iter().map(|beat| beat.at).fold(self.last_heartbeat, Time::max);
    }
}

impl<T> Replica<T> {
    /// Takes in all of the inbox, and a page of the rest.
    pub(super) async fn poll<D: Database>(&mut self, database: &mut D) -> Result<(), D::Error> {
        while self.poll_once(database).await? {}
        Ok(())
    }

    /// Returns whether the inbox holds more.
    async fn poll_once<D: Database>(&mut self, database: &mut D) -> Result<bool, D::Error> {
        // One replica takes all timers and letters, since two would only undo each other's work.
        let (is_leader, machine) = (self.leases.is_leader(), &mut self.machine);
        let (now, uptime) = (database.now(), database.uptime());
        let poll = Poll {
            timers: is_leader.then(|| self.polling.sweep_from(machine.pending(CommandClass::Timers), now, uptime)),
            messages: Some(machine.pending_senders()).filter(|senders| is_leader && senders.len() < MAX_SENDERS),
            held_children: (is_leader && !machine.has_wakes(WakeReason::PoolHasRoom))
                .then(|| machine.full_pools.iter().cloned().collect()),
            heartbeats_after: self.polling.last_heartbeat,
        };
        let polled = database.poll(&poll).await?;
        self.polling.note(&polled, database.uptime());
        if polled.catalog_revision != machine.catalog().revision {
            machine.set_catalog(Arc::new(database.catalog().await?), database.now());
            self.leases.make_due();
        }

        self.take_inbox(polled.inbox, database.now());
        for (ticket, workflow, reason) in polled.wakes {
            self.polling.has_dropped_wakes |= !self.machine.wake(ticket, workflow, reason);
            if reason == WakeReason::PoolHasRoom {
                self.polling.make_due();
            }
        }
        polled
            .messages
            .into_iter()
            .for_each(|(row, message)| self.machine.submit(Command::Message(row, message), None));
        polled.damaged.into_iter().for_each(|(ticket, cause)| self.machine.quarantine(ticket, cause));
        polled.heartbeats.iter().for_each(|beat| self.machine.scheduler.heartbeat(&beat.engine, beat.running, beat.at));
        Ok(polled.more_inbox)
    }

    fn take_inbox(&mut self, inbox: Vec<InboxItem>, now: Time) {
        // Forgetting searches the queues, so it is done for many tickets at once.
        let mut quarantined = FxHashSet::default();
        for item in inbox {
            match item {
                InboxItem::Quarantined(ticket) => drop(quarantined.insert(ticket)),
                InboxItem::WorkNotice(version, notice) => {
                    if quarantined.contains(&notice.change.ticket) {
                        self.machine.forget(&std::mem::take(&mut quarantined), now);
                    }
                    self.machine.apply_notice(&version, &notice, now);
                }
            }
        }
        self.machine.forget(&quarantined, now);
    }
}
