//! Polls the database for what no request or reply announces: timers, messages, and other replicas' changes.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Database, InboxItem, Poll, TimerKey};
use crate::round::{Command, CommandClass, StateMachine, WakeReason};
use crate::value::{Span, TicketId, Time};

const POLL_INTERVAL: Span = Span::from_millis(250);
/// How much earlier than its commit a timer can be dated, unless the commit was unusually slow.
const COMMIT_SLACK: Span = Span::from_secs(2);
/// Every so often timers are sought from the beginning of time, for those that came later still.
const FULL_SWEEP_INTERVAL: Span = Span::from_secs(10);
/// A full sweep also finds the timers that the wake queue had to drop. It waits until fewer wakes than this are queued.
const FEW_WAKES: usize = 1_000;
/// The longest that a full sweep waits for that.
const FULL_SWEEP_DELAY: Span = Span::from_secs(20);
/// Each workflow whose messages wait holds up to a page of them in memory.
const MAX_SENDERS: usize = 8;

/// Spans here are readings of [`Database::uptime`].
#[derive(Default)]
pub(super) struct Polling {
    pub due_at: Span,
    pub next_timer: Option<Time>,
    last_heartbeat: Time,
    /// A *sweep* reads all timers that are due, a page with each poll. Their wakes then take turns by workflow, so a
    /// burst of one workflow's timers does not delay another's.
    sweep: Option<TimerKey>,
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
    fn sweep_from(&mut self, waiting_wakes: usize, now: Time, uptime: Span) -> TimerKey {
        self.sweep.unwrap_or_else(|| {
            let mut from = std::mem::replace(&mut self.swept_to, now);
            // While wakes wait, looking back mostly finds them again.
            if waiting_wakes == 0 || self.next_slack_sweep_at <= uptime {
                from = from - COMMIT_SLACK;
                self.next_slack_sweep_at = uptime + COMMIT_SLACK.times(0.5);
            }
            let is_owed = self.has_dropped_wakes || self.next_full_sweep_at <= uptime;
            if is_owed && (waiting_wakes < FEW_WAKES || self.next_full_sweep_at + FULL_SWEEP_DELAY <= uptime) {
                from = Time::MIN;
                self.has_dropped_wakes = false;
                self.next_full_sweep_at = uptime + FULL_SWEEP_INTERVAL;
            }
            (from, TicketId::default())
        })
    }

    /// Reads a page of everything, and hands it to the machine. Returns whether the table `inbox` holds more.
    ///
    /// Only the leader takes timers and messages, since two replicas would only undo each other's work.
    pub async fn poll_page<T, D: Database>(
        &mut self,
        machine: &mut StateMachine<T>,
        database: &mut D,
        is_leader: bool,
    ) -> Result<bool, D::Error> {
        let (now, uptime) = (database.now(), database.uptime());
        let poll = Poll {
            timers: is_leader.then(|| self.sweep_from(machine.queues.len(CommandClass::Timers), now, uptime)),
            messages: Some(machine.queues.senders()).filter(|senders| is_leader && senders.len() < MAX_SENDERS),
            held_children: (is_leader && !machine.queues.has_wakes(WakeReason::PoolHasRoom))
                .then(|| machine.full_pools.iter().cloned().collect()),
            heartbeats_after: self.last_heartbeat,
        };
        let polled = database.poll(&poll).await?;
        self.next_timer = polled.next_timer;
        self.sweep = polled.more_timers;
        self.due_at = if self.sweep.is_some() { database.uptime() } else { database.uptime() + POLL_INTERVAL };
        self.last_heartbeat = polled.heartbeats.iter().map(|beat| beat.at).fold(self.last_heartbeat, Time::max);
        if polled.catalog_revision != machine.catalog().revision {
            machine.set_catalog(Arc::new(database.catalog().await?), database.now());
        }

        apply_inbox(machine, polled.inbox, database.now());
        for (ticket, workflow, reason) in polled.wakes {
            self.has_dropped_wakes |= !machine.queues.push_wake(ticket, workflow, reason);
            if reason == WakeReason::PoolHasRoom {
                self.make_due();
            }
        }
        for (row, message) in polled.messages {
            machine.submit(Command::Message(row, message), None);
        }
        polled.damaged.into_iter().for_each(|(ticket, cause)| machine.quarantine(ticket, cause));
        polled.heartbeats.iter().for_each(|beat| machine.scheduler.heartbeat(&beat.engine, beat.running, beat.at));
        Ok(polled.more_inbox)
    }
}

fn apply_inbox<T>(machine: &mut StateMachine<T>, inbox: Vec<InboxItem>, now: Time) {
    // Forgetting searches the queues, so it is done for many tickets at once.
    let mut quarantined = FxHashSet::default();
    for item in inbox {
        match item {
            InboxItem::Quarantined(ticket) => drop(quarantined.insert(ticket)),
            InboxItem::WorkNotice(version, notice) => {
                if quarantined.contains(&notice.change.ticket) {
                    machine.forget(&std::mem::take(&mut quarantined), now);
                }
                machine.apply_notice(&version, &notice, now);
            }
        }
    }
    machine.forget(&quarantined, now);
}
