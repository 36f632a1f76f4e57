//! Polls the store for what no request or reply announces.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::driver::Driver;
use crate::round::Command;
use crate::store::{News, Session, Since, StoreError};
use crate::value::{Span, Time};

const POLL: Duration = Duration::from_millis(250);
/// How much earlier than its commit a timer can be dated, unless the commit was unusually slow.
const COMMIT_SLACK: Span = Span::from_secs(2);
/// Every so often timers are sought from the beginning of time, for those that came later still.
const FULL_SEARCH: Span = Span::from_secs(10);

pub(super) struct Agenda {
    pub news_at: Instant,
    pub next_timer: Option<Time>,
    /// No timer was left due at this time.
    timers_clear_at: Time,
    searched_all_at: Time,
    last_heartbeat: Time,
}

impl Default for Agenda {
    fn default() -> Self {
        let long_ago = Time::default();
        Self {
            news_at: Instant::now(),
            next_timer: None,
            timers_clear_at: long_ago,
            searched_all_at: long_ago,
            last_heartbeat: long_ago,
        }
    }
}

impl Agenda {
    pub fn hurry(&mut self) {
        self.news_at = Instant::now();
    }

    pub fn reread_heartbeats(&mut self) {
        self.last_heartbeat = Time::default();
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.news_at <= Instant::now() || self.next_timer.is_some_and(|at| at <= now)
    }

    /// Notes a timer that was just committed. Returns whether it is too near for polling to find it in time.
    pub fn expect_timer(&mut self, at: Time, now: Time) -> bool {
        self.next_timer = Some(self.next_timer.map_or(at, |next| next.min(at)));
        (at - now).to_std() < 2 * POLL
    }

    fn timers_from(&self, now: Time) -> Time {
        if now - self.searched_all_at > FULL_SEARCH { Time::default() } else { self.timers_clear_at - COMMIT_SLACK }
    }

    fn note(&mut self, since: Since, news: &News) {
        (self.news_at, self.next_timer) = (Instant::now() + POLL, news.next_wake);
        if let Some(from) = since.timers.filter(|_| news.due.is_empty()) {
            self.timers_clear_at = news.now;
            if from == Time::default() {
                self.searched_all_at = news.now;
            }
        }
    }
}

impl Driver {
    pub async fn read_news(&mut self, session: &mut Session) -> Result<(), StoreError> {
        while self.read_page_of_news(session).await? {}
        Ok(())
    }

    /// Returns whether the inbox holds more.
    async fn read_page_of_news(&mut self, session: &mut Session) -> Result<bool, StoreError> {
        let shared = self.shared.clone();
        // One replica takes all timers and letters, since two would only undo each other's work.
        let leads = self.leases.leads();
        let (waking, delivering) =
            shared.core.lock().pending().fold((false, false), |(waking, delivering), command| {
                (waking || matches!(command, Command::Wake(_)), delivering || matches!(command, Command::Letter(..)))
            });
        let since = Since {
            timers: (leads && !waking).then(|| self.agenda.timers_from(shared.clock.now())),
            letters: leads && !delivering,
            heartbeats: self.agenda.last_heartbeat,
        };
        let asked_at = Instant::now();
        let news = session.news(since).await?;
        shared.clock.correct(news.now, asked_at);
        self.agenda.note(since, &news);
        if waking || !news.due.is_empty() {
            self.agenda.hurry();
        }
        if news.catalog_revision != shared.catalog.borrow().revision {
            let catalog = Arc::new(shared.store.catalog().await?);
            shared.core.lock().set_catalog(catalog.clone(), shared.clock.now());
            shared.catalog.send_replace(catalog);
            self.leases.hurry();
        }

        let (mut core, now) = (shared.core.lock(), shared.clock.now());
        news.notices.iter().for_each(|(version, notice)| core.hear(version, notice, now));
        news.due.into_iter().for_each(|id| core.submit(Command::Wake(id), None));
        news.letters.into_iter().for_each(|(row, letter)| core.submit(Command::Letter(row, letter), None));
        for (engine, running, at) in news.heartbeats {
            core.scheduler.heartbeat(&engine, running, at);
            self.agenda.last_heartbeat = self.agenda.last_heartbeat.max(at);
        }
        shared.progressed_at.store(now.micros(), Relaxed);
        Ok(news.more_notices)
    }
}
