//! Takes the edit of a calendar to the tickets that count in it.
//!
//! A ticket follows an edit at its next transition, whatever that is. So all this does is to wake each one. One replica
//! claims an edit and renews its claim as it goes. If it dies, another starts over, which changes no ticket twice.

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::mailbox::AnswerWith;
use super::{Handle, Result, RuntimeError};
use crate::round::{Command, WakeReason};
use crate::store::{CalendarEdit, with_db_timeout};
use crate::ticket::Status;
use crate::value::{Span, TicketId};

/// How soon it notices an edit that another replica has left unfinished.
const LOOK_INTERVAL: Span = Span::from_secs(2);
const CLAIM: Span = Span::from_secs(3);
/// Small enough that other traffic gets its turn between pages.
const PAGE_TICKETS: i64 = 200;

impl Handle {
    pub(super) async fn apply_calendar_edits(self) {
        let (mut catalog, mut failing) = (self.0.catalog.subscribe(), false);
        while !self.0.stopping.is_cancelled() {
            let applied = self.apply_an_edit().await;
            if let (Err(error), false) = (&applied, failing) {
                tracing::warn!(%error, "moving the deadlines of an edited calendar failed, and will be tried again");
            }
            failing = applied.is_err();
            if !applied.unwrap_or(false) {
                timeout(LOOK_INTERVAL.to_std(), catalog.changed()).await.ok();
            }
        }
    }

    /// Returns whether there was one.
    async fn apply_an_edit(&self) -> Result<bool> {
        if !self.is_ready() || self.catalog().calendars.is_empty() {
            return Ok(false);
        }
        let store = &self.0.store;
        let Some(edit) = with_db_timeout(store.claim_calendar_edit(self.now(), CLAIM)).await? else { return Ok(false) };
        let is_current = self.wake_tickets_of(&edit).await?;
        with_db_timeout(store.end_calendar_edit(&edit, is_current)).await?;
        Ok(true)
    }

    /// Gives up, and returns false, once a newer edit has come.
    async fn wake_tickets_of(&self, edit: &CalendarEdit) -> Result<bool> {
        let (store, mut renewed_at) = (&self.0.store, Instant::now());
        // Later tickets are made under the new calendar.
        let end = TicketId::first_at(self.now() + Span::from_secs(1));
        for (workflow, version) in &edit.versions {
            let mut after = TicketId::default();
            while after < end {
                if renewed_at.elapsed() > CLAIM.times(0.25).to_std() {
                    renewed_at = Instant::now();
                    if !with_db_timeout(store.renew_calendar_edit(edit, self.now() + CLAIM)).await? {
                        return Ok(false);
                    }
                }
                let unfinished = [Status::Running, Status::Paused];
                let page = store.ticket_page(workflow, version.cast_unsigned(), &unfinished, after, PAGE_TICKETS);
                let tickets = with_db_timeout(page).await?;
                after = tickets.last().copied().unwrap_or(end);
                let wake =
                    |&ticket| self.submit(Command::Wake(ticket, WakeReason::Calendar), AnswerWith::Nothing, None);
                for result in join_all(tickets.iter().map(wake)).await {
                    // One that is refused has gone, or follows the edit when it leaves quarantine.
                    if !matches!(result, Err(RuntimeError::Refused(_))) {
                        result?;
                    }
                }
            }
        }
        Ok(true)
    }
}
