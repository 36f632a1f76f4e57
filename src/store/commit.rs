//! Writes a round, as the arguments of `commit_round`.

use serde::Serialize;

use super::schema::FORMAT;
use super::{Session, Standing, StoreError};
use crate::round::{Round, Verdict, Write};
use crate::ticket::{Letter, Status, WorkState};
use crate::value::{TicketId, Time};

/// A unique violation, a serialisation failure and a deadlock: another replica got there first.
const RACES: [&str; 3] = ["23505", "40001", "40P01"];

/// Declares a struct that is sent as a row of a composite type.
macro_rules! row {
    ($name:ident = $type_name:literal { $($field:ident: $type:ty),* $(,)? }) => {
        #[derive(sqlx::Type)]
        #[sqlx(type_name = $type_name)]
        struct $name { $($field: $type),* }
    };
}

row!(TicketRow = "ticket_write" {
    id: i64,
    finished_at: Option<i64>,
    wake_at: Option<i64>,
    root: Option<i64>,
    version: i32,
    workflow: String,
    standing: String,
    key: Option<String>,
    labels: Option<Vec<String>>,
    awaiting: Option<Vec<String>>,
    owes_compensation: bool,
    head: String,
    data: Option<String>,
});
row!(JournalRow = "journal_write" { ticket: i64, revision: i32, changes: String, history: Option<String> });
row!(WorkRow = "work_write" { ticket: i64, place: i32, pool: String, engine: Option<String>, body: String });
row!(Mark = "ticket_mark" { ticket: i64, number: i64 });
row!(NoticeRow = "new_notice" { ticket: i64, revision: i32, pool: String, body: String });
row!(MessageRow = "new_message" { ticket: i64, recipient: i64, body: String });
row!(DeliveryRow = "new_delivery" { ticket: i64, subscription: String, body: String });

#[derive(Default)]
struct Rows {
    created: Vec<TicketRow>,
    entries: Vec<JournalRow>,
    changed: Vec<TicketRow>,
    checks: Vec<Mark>,
    old_work: Vec<Mark>,
    new_work: Vec<WorkRow>,
    notices: Vec<NoticeRow>,
    read_messages: Vec<Mark>,
    sent_messages: Vec<MessageRow>,
    webhooks: Vec<DeliveryRow>,
}

impl Session {
    /// After an error nobody knows whether the round was committed.
    pub async fn commit(&mut self, round: &Round) -> Result<Verdict, StoreError> {
        let rows = Rows::of(round)?;
        let commit =
            sqlx::query_scalar("SELECT commit_round($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)")
                .bind(self.replica.0)
                .bind(self.number)
                .bind(round.catalog_revision)
                .bind(FORMAT)
                .bind(rows.created)
                .bind(rows.entries)
                .bind(rows.changed)
                .bind(rows.checks)
                .bind(rows.old_work)
                .bind(rows.new_work)
                .bind(rows.notices)
                .bind(rows.read_messages)
                .bind(rows.sent_messages)
                .bind(rows.webhooks);
        // All rows are fetched so that the answer ends with the commit's own success.
        let answer: Result<Vec<Option<Vec<i64>>>, _> = commit.fetch_all(&mut self.connection).await;
        match answer.map(|mut rows| rows.pop().flatten()) {
            Ok(Some(lost)) => Ok(Verdict::Committed(lost.into_iter().map(TicketId).collect())),
            Ok(None) => Ok(Verdict::Failed),
            Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| RACES.contains(&&*code)) => {
                tracing::debug!(%error, "a round lost a race");
                Ok(Verdict::Failed)
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Rows {
    fn of(round: &Round) -> serde_json::Result<Self> {
        let mut rows = Self::default();
        round.writes.iter().try_for_each(|write| rows.add(write))?;
        rows.checks.extend(round.checks.iter().map(|&(id, revision)| Mark { ticket: id.0, number: revision.into() }));
        rows.read_messages.extend(round.letters_read.iter().map(|&(id, row)| Mark { ticket: id.0, number: row }));
        round.bounces.iter().try_for_each(|letter| rows.send(TicketId::default(), letter))?;
        for notice in &round.notices {
            rows.notices.push(NoticeRow {
                ticket: notice.change.ticket.0,
                revision: notice.revision.cast_signed(),
                pool: notice.pool.to_string(),
                body: text(&notice.change)?,
            });
        }
        rows.webhooks.extend(round.deliveries.iter().map(|delivery| DeliveryRow {
            ticket: delivery.ticket.0,
            subscription: delivery.subscription.to_string(),
            body: delivery.body.text().to_owned(),
        }));
        Ok(rows)
    }

    fn add(&mut self, write: &Write) -> serde_json::Result<()> {
        let (Write { ticket, delta }, id) = (write, write.ticket.id());
        if delta.row_changed {
            let rows = if ticket.revision() == 1 { &mut self.created } else { &mut self.changed };
            rows.push(TicketRow::of(write)?);
        }
        self.entries.push(JournalRow {
            ticket: id.0,
            revision: ticket.revision().cast_signed(),
            changes: text(&delta.changes(ticket))?,
            history: (!delta.history.is_empty()).then(|| text(&delta.history)).transpose()?,
        });
        self.old_work.extend(delta.old_work().map(|place| Mark { ticket: id.0, number: place.0.into() }));
        for (place, work) in delta.new_work(ticket) {
            let engine = match &work.state {
                WorkState::Open(open) => Some(open.engine.to_string()),
                WorkState::Queued(_) => None,
            };
            let (pool, body) = (work.pool.to_string(), text(work)?);
            self.new_work.push(WorkRow { ticket: id.0, place: place.0, pool, engine, body });
        }
        delta.letters.iter().try_for_each(|letter| self.send(id, letter))
    }

    fn send(&mut self, sender: TicketId, letter: &Letter) -> serde_json::Result<()> {
        let body = text(&letter.message)?;
        self.sent_messages.push(MessageRow { ticket: sender.0, recipient: letter.recipient.0, body });
        Ok(())
    }
}

impl TicketRow {
    fn of(Write { ticket, delta }: &Write) -> serde_json::Result<Self> {
        let head = ticket.head();
        let unless_empty = |texts: Vec<String>| Some(texts).filter(|texts| !texts.is_empty());
        Ok(Self {
            id: ticket.id().0,
            finished_at: head.finished_at.map(Time::micros),
            wake_at: ticket.wake_at().map(Time::micros),
            root: head.parent.map(|parent| parent.root.0),
            version: head.version.cast_signed(),
            workflow: head.workflow.to_string(),
            standing: Standing::of(head).name(),
            key: head.key.clone(),
            labels: unless_empty(head.labels.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            awaiting: unless_empty(ticket.awaiting().map(ToString::to_string).collect()),
            owes_compensation: head.status == Status::Failed && ticket.owes_compensation(),
            head: text(head)?,
            data: delta.data_changed.then(|| ticket.data().text().to_owned()),
        })
    }
}

fn text(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value)
}
