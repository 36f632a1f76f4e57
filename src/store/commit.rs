//! Writes a round, as the arguments of `commit_round`.

use rustc_hash::FxHashSet;
use serde_json::to_string as to_json;

use super::error::rejection_cause;
use super::rows::composite;
use super::schema::FORMAT;
use super::{Result, Session, StatusKey, spent};
use crate::replica::CommitResponse;
use crate::round::{Round, Webhooks, Write};
use crate::ticket::{Message, Status, WorkState};
use crate::value::{TicketId, Time};

/// A serialisation failure and a deadlock: another replica was in the way.
const RACES: [&str; 2] = ["40001", "40P01"];
const UNIQUE_VIOLATION: &str = "23505";
/// Webhooks share their tail in a row of its own if that saves this much.
const SHARED_TAIL_BYTES: usize = 32 << 10;

composite!(TicketWrite = "ticket_write" {
    id: i64,
    finished_at: Option<i64>,
    wake_at: Option<i64>,
    root: Option<i64>,
    version: i32,
    bookkeeping_only: bool,
    owes_compensation: bool,
    workflow: String,
    // The column is named `standing`.
    status_key: String,
    key: Option<String>,
    held_for: Option<String>,
    labels: Option<Vec<String>>,
    awaiting: Option<Vec<String>>,
    header: String,
    data: Option<String>,
    sla: Option<String>,
    used: Option<i64>,
    spent: Option<Vec<u8>>,
    deadline: Option<i64>,
    tenant: Option<String>,
});
composite!(JournalWrite = "journal_write" { ticket: i64, revision: i32, changes: String, history: Option<String> });
composite!(WorkWrite = "work_write" { ticket: i64, key: i32, pool: String, engine: Option<String>, body: String });
composite!(NoticeWrite = "notice_write" { ticket: i64, revision: i32, pool: String, body: String });
composite!(MessageWrite = "message_write" { ticket: i64, recipient: i64, workflow: String, body: String });
composite!(DeliveryWrite = "delivery_write" { ticket: i64, tail_revision: Option<i32>, subscription: String, body: String });
composite!(TicketNumber = "ticket_number" { ticket: i64, number: i64 });
composite!(TicketText = "ticket_text" { ticket: i64, number: i32, body: String });

#[derive(Default)]
struct CommitArguments {
    created: Vec<TicketWrite>,
    entries: Vec<JournalWrite>,
    changed: Vec<TicketWrite>,
    checks: Vec<TicketNumber>,
    snapshots: Vec<TicketNumber>,
    old_blobs: Vec<TicketNumber>,
    new_blobs: Vec<TicketText>,
    old_work: Vec<TicketNumber>,
    new_work: Vec<WorkWrite>,
    notices: Vec<NoticeWrite>,
    read_messages: Vec<TicketNumber>,
    sent_messages: Vec<MessageWrite>,
    webhooks: Vec<DeliveryWrite>,
    tails: Vec<TicketText>,
    quarantined: Vec<TicketText>,
    released: Vec<i64>,
    orphans: Vec<i64>,
}

impl Session {
    pub(super) async fn commit_round(
        &mut self,
        round: &Round,
        only: Option<&FxHashSet<TicketId>>,
    ) -> Result<CommitResponse> {
        const COMMIT: &str = "SELECT commit_round(
            $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)";
        let rows = match CommitArguments::of(round, |ticket| only.is_none_or(|only| only.contains(&ticket))) {
            Ok(rows) => rows,
            Err(error) => return Ok(CommitResponse::Refused { cause: error.to_string(), is_duplicate: false }),
        };
        let commit = sqlx::query_scalar(COMMIT)
            .bind(self.lease.replica.0)
            .bind(self.lease.session)
            .bind(round.catalog_revision)
            .bind(FORMAT)
            .bind(rows.created)
            .bind(rows.entries)
            .bind(rows.changed)
            .bind(rows.checks)
            .bind(rows.snapshots)
            .bind(rows.old_blobs)
            .bind(rows.new_blobs)
            .bind(rows.old_work)
            .bind(rows.new_work)
            .bind(rows.notices)
            .bind(rows.read_messages)
            .bind(rows.sent_messages)
            .bind(rows.webhooks)
            .bind(rows.tails)
            .bind(rows.quarantined)
            .bind(rows.released)
            .bind(rows.orphans);
        // All rows are fetched so that the answer ends with the commit's own success.
        let answer: Result<Vec<Option<Vec<i64>>>, _> = commit.fetch_all(&mut self.connection).await;
        let error = match answer.map(|mut rows| rows.pop().flatten()) {
            Ok(Some(lost)) => return Ok(CommitResponse::Done(lost.into_iter().map(TicketId).collect())),
            Ok(None) => return Ok(CommitResponse::Stale),
            Err(error) => error,
        };
        let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default().into_owned();
        if RACES.contains(&code.as_str()) {
            tracing::debug!(%error, "a round lost a race");
            return Ok(CommitResponse::Stale);
        }
        Ok(CommitResponse::Refused { cause: rejection_cause(error)?, is_duplicate: code == UNIQUE_VIOLATION })
    }
}

impl CommitArguments {
    fn of(round: &Round, includes: impl Fn(TicketId) -> bool) -> serde_json::Result<Self> {
        let mut rows = Self::default();
        round.writes.iter().filter(|write| includes(write.ticket.id())).try_for_each(|write| rows.add(write))?;
        for &(id, revision) in round.checks.iter().filter(|(id, _)| includes(*id)) {
            rows.checks.push(TicketNumber { ticket: id.0, number: revision.into() });
        }
        for &(id, row) in round.messages_read.iter().filter(|(id, _)| includes(*id)) {
            rows.read_messages.push(TicketNumber { ticket: id.0, number: row });
        }
        for (id, message) in round.bounces.iter().filter(|(id, _)| includes(*id)) {
            rows.send(*id, "", message)?;
        }
        for notice in round.notices.iter().filter(|notice| includes(notice.change.ticket)) {
            rows.notices.push(NoticeWrite {
                ticket: notice.change.ticket.0,
                revision: notice.revision.cast_signed(),
                pool: notice.pool.to_string(),
                body: to_json(&notice.change)?,
            });
        }
        for (id, cause) in round.quarantined.iter().filter(|(id, _)| includes(**id)) {
            // The cause may quote the very character that PostgreSQL would not take.
            rows.quarantined.push(TicketText { ticket: id.0, number: 0, body: cause.replace('\0', "\\0") });
        }
        let ids = |tickets: &[TicketId]| tickets.iter().filter(|id| includes(**id)).map(|id| id.0).collect();
        Ok(Self { released: ids(&round.released), orphans: ids(&round.orphans), ..rows })
    }

    fn add(&mut self, write: &Write) -> serde_json::Result<()> {
        let Write { ticket, delta, webhooks } = write;
        let (id, revision) = (ticket.id().0, ticket.revision().cast_signed());
        if delta.row_changed {
            let rows = if revision == 1 { &mut self.created } else { &mut self.changed };
            rows.push(TicketWrite::of(write)?);
        }
        self.entries.push(JournalWrite {
            ticket: id,
            revision,
            changes: to_json(&ticket.journal_entry(delta))?,
            history: (!delta.history.is_empty()).then(|| to_json(&delta.history)).transpose()?,
        });
        self.snapshots.extend(delta.is_snapshot.then_some(TicketNumber { ticket: id, number: revision.into() }));
        self.old_blobs.extend(delta.old_blobs.iter().map(|&blob| TicketNumber { ticket: id, number: blob.into() }));
        for (blob, body) in &delta.new_blobs {
            self.new_blobs.push(TicketText { ticket: id, number: blob.cast_signed(), body: body.text().to_owned() });
        }
        self.old_work.extend(delta.old_work().map(|key| TicketNumber { ticket: id, number: key.0.into() }));
        for (key, work) in ticket.new_work(delta) {
            let engine = match &work.state {
                WorkState::Open(open) => (!open.claimed).then(|| open.engine.to_string()),
                WorkState::Queued(_) | WorkState::Permit(_) => None,
            };
            let (pool, body) = (work.pool.to_string(), to_json(work)?);
            self.new_work.push(WorkWrite { ticket: id, key: key.0, pool, engine, body });
        }
        webhooks.iter().for_each(|webhooks| self.add_webhooks(id, revision, webhooks));
        delta.messages.iter().try_for_each(|message| self.send(ticket.id(), &ticket.header().workflow, message))
    }

    fn add_webhooks(&mut self, ticket: i64, revision: i32, Webhooks { tail, deliveries }: &Webhooks) {
        let is_shared = tail.len() * (deliveries.len() - 1) >= SHARED_TAIL_BYTES;
        self.tails.extend(is_shared.then(|| TicketText { ticket, number: revision, body: tail.clone() }));
        self.webhooks.extend(deliveries.iter().map(|(subscription, start)| DeliveryWrite {
            ticket,
            tail_revision: is_shared.then_some(revision),
            subscription: subscription.to_string(),
            body: [start.as_str(), if is_shared { "" } else { tail }].concat(),
        }));
    }

    fn send(&mut self, sender: TicketId, workflow: &str, message: &Message) -> serde_json::Result<()> {
        let (workflow, body) = (workflow.to_owned(), to_json(&message.body)?);
        self.sent_messages.push(MessageWrite { ticket: sender.0, recipient: message.recipient.0, workflow, body });
        Ok(())
    }
}

impl TicketWrite {
    fn of(Write { ticket, delta, .. }: &Write) -> serde_json::Result<Self> {
        let header = ticket.header();
        let unless_empty = |texts: Vec<String>| Some(texts).filter(|texts| !texts.is_empty());
        Ok(Self {
            id: ticket.id().0,
            deadline: header.deadline.map(Time::micros),
            tenant: header.tenant.as_ref().map(ToString::to_string),
            finished_at: header.finished_at.map(Time::micros),
            wake_at: ticket.wake_at().map(Time::micros),
            root: header.parent.map(|parent| parent.root.0),
            version: header.version.cast_signed(),
            bookkeeping_only: ticket.wakes_for_bookkeeping_only(),
            owes_compensation: header.status == Status::Failed && ticket.owes_compensation(),
            workflow: header.workflow.to_string(),
            status_key: StatusKey::of(header).name(),
            key: header.key.clone(),
            held_for: header.held_for.as_ref().map(ToString::to_string),
            labels: unless_empty(header.labels.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            awaiting: unless_empty(ticket.awaiting().map(ToString::to_string).collect()),
            header: to_json(header)?,
            data: delta.data_changed.then(|| ticket.data().text().to_owned()),
            sla: header.sla.as_ref().map(ToString::to_string),
            used: header.final_reading.map(|reading| reading.used.micros()),
            spent: header.status.is_finished().then(|| spent::encode(ticket.time_spent())),
        })
    }
}
