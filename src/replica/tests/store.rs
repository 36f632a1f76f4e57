//! The tables and `commit_round`, in memory. All that is stored passes through its stored form.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::replica::{CommitResponse, InboxItem, Poll, PollResult};
use crate::round::{KeyHolder, MessageRow, Round, TicketRead, WakeReason, WorkNotice, Write};
use crate::ticket::{Header, HistoryEntry, JournalEntry, Message, StoredTicket, Ticket, UniqueKey, Work, WorkKey};
use crate::value::{Json, Name, ReplicaId, TicketId, Time, VersionId};
use crate::workflow::Version;

/// Few, so that sweeps take several pages.
const TIMERS_PER_PAGE: usize = 3;

#[derive(Default)]
pub struct Store {
    pub versions: BTreeMap<VersionId, Arc<Version>>,
    /// With whether each is leaving.
    pub replicas: BTreeMap<ReplicaId, bool>,
    pub owners: BTreeMap<Name, ReplicaId>,
    pub backlogs: BTreeMap<Name, usize>,
    pub tickets: BTreeMap<TicketId, Row>,
    pub blobs: BTreeMap<(TicketId, u32), Json>,
    pub work: BTreeMap<(TicketId, WorkKey), Work>,
    /// By pool. No notice means that the ticket is quarantined.
    pub inbox: Vec<(Name, TicketId, Option<WorkNotice>)>,
    pub messages: BTreeMap<i64, (Name, Message)>,
    pub quarantine: BTreeMap<TicketId, String>,
    /// Taking an entry out mends the ticket.
    pub damage: BTreeMap<TicketId, Damage>,
    last_message: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    Journal,
    Blobs,
    Work,
    Messages,
    /// No commit that writes the ticket goes through.
    Unstorable,
}

pub struct Row {
    version: VersionId,
    pub header: Header,
    data: Json,
    pub wake_at: Option<Time>,
    bookkeeping_only: bool,
    pub revision: u32,
    /// Since the last snapshot.
    pub journal: Vec<JournalEntry>,
    pub history: Vec<HistoryEntry>,
}

fn stored<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(Json::of(value).text()).unwrap()
}

impl Store {
    pub fn is_damaged(&self, ticket: TicketId, damage: Damage) -> bool {
        self.damage.get(&ticket) == Some(&damage)
    }

    fn stored(&self, id: TicketId, known: u32) -> Option<StoredTicket> {
        let row = self.tickets.get(&id)?;
        let first = row.revision - row.journal.len() as u32;
        let after = known.max(first);
        Some(StoredTicket {
            id,
            version: self.versions[&row.version].clone(),
            former_versions: row.header.former_versions.iter().map(|id| self.versions[id].clone()).collect(),
            header: row.header.clone(),
            data: row.data.clone(),
            wake_at: row.wake_at,
            bookkeeping_only: row.bookkeeping_only,
            after,
            journal: row.journal[(after - first) as usize..].to_vec(),
        })
    }

    pub fn read(&self, id: TicketId, known: u32) -> TicketRead {
        let stored = match self.stored(id, known) {
            Some(_) if self.is_damaged(id, Damage::Journal) => Err("its journal is damaged".into()),
            stored => Ok(stored.map(Box::new)),
        };
        TicketRead { id, quarantine: self.quarantine.get(&id).cloned(), stored }
    }

    pub fn blob(&self, ticket: TicketId, id: u32) -> Result<Json, u32> {
        let blob = self.blobs.get(&(ticket, id)).filter(|_| !self.is_damaged(ticket, Damage::Blobs));
        blob.cloned().ok_or(self.revision(ticket))
    }

    /// Whole, with all of its blobs and whatever the damage.
    pub fn ticket(&self, id: TicketId) -> Ticket {
        let mut ticket = Ticket::replay(self.stored(id, 0).unwrap(), None).unwrap();
        for (&(_, blob), value) in self.blobs.range((id, 0)..=(id, u32::MAX)) {
            assert!(ticket.has_blob(blob), "a blob is left behind");
            ticket.load_blob(blob, value.clone());
        }
        ticket
    }

    fn revision(&self, id: TicketId) -> u32 {
        self.tickets.get(&id).map_or(0, |row| row.revision)
    }

    pub fn key_holder(&self, key: &UniqueKey) -> Option<KeyHolder> {
        let holds = |row: &Row| {
            let header = &row.header;
            (header.key.as_ref(), &header.workflow, &header.tenant) == (Some(&key.key), &key.workflow, &key.tenant)
        };
        let (&ticket, row) = self.tickets.iter().find(|(_, row)| holds(row))?;
        Some(KeyHolder { ticket, fingerprint: row.header.fingerprint.clone() })
    }

    pub fn remove_replica(&mut self, id: ReplicaId) {
        self.replicas.remove(&id);
        self.owners.retain(|_, owner| *owner != id);
    }

    pub fn poll(&mut self, replica: ReplicaId, poll: &Poll, now: Time) -> PollResult {
        let mut polled = PollResult { catalog_revision: 1, ..PollResult::default() };
        for (_, ticket, notice) in self.inbox.extract_if(.., |(pool, ..)| self.owners.get(pool) == Some(&replica)) {
            polled.inbox.push(notice.map_or(InboxItem::Quarantined(ticket), |notice| {
                InboxItem::WorkNotice(self.versions[&notice.change.work().unwrap().version].clone(), notice.into())
            }));
        }
        let live = || self.tickets.iter().filter(|(id, _)| !self.quarantine.contains_key(id));
        let timers: BTreeSet<_> = live().filter_map(|(id, row)| Some((row.wake_at?, *id))).collect();
        polled.next_timer = timers.iter().map(|(at, _)| *at).find(|&at| at > now);
        let due = timers.into_iter().filter(|&timer| poll.timers.is_some_and(|after| after < timer) && timer.0 <= now);
        for (count, (at, id)) in (1..=TIMERS_PER_PAGE).zip(due) {
            let row = &self.tickets[&id];
            let reason = if row.bookkeeping_only { WakeReason::Bookkeeping } else { WakeReason::Timer };
            polled.wakes.push((id, row.header.workflow.clone(), reason));
            polled.more_timers = (count == TIMERS_PER_PAGE).then_some((at, id));
        }
        let has_room = |pool: &Name| poll.held_children.as_ref().is_some_and(|full| !full.contains(pool));
        let held = live().filter(|(_, row)| row.header.held_for.as_ref().is_some_and(has_room));
        polled.wakes.extend(held.map(|(id, row)| (*id, row.header.workflow.clone(), WakeReason::PoolHasRoom)));
        let is_asked_for = |workflow| poll.messages.as_ref().is_some_and(|pending| !pending.contains(workflow));
        for (&row, (workflow, message)) in self.messages.iter().filter(|(_, (workflow, _))| is_asked_for(workflow)) {
            match message.recipient {
                id if self.quarantine.contains_key(&id) => {}
                id if self.is_damaged(id, Damage::Messages) => polled.damaged.push((id, "a letter is damaged".into())),
                _ => polled.messages.push((MessageRow { id: row, workflow: workflow.clone() }, message.clone())),
            }
        }
        polled
    }

    pub fn commit(&mut self, replica: ReplicaId, round: &Round, only: Option<&FxHashSet<TicketId>>) -> CommitResponse {
        if !self.replicas.contains_key(&replica) {
            return CommitResponse::Stale;
        }
        let is_sent = |id: TicketId| only.is_none_or(|only| only.contains(&id));
        let writes = || round.writes.iter().filter(|write| is_sent(write.ticket.id()));
        let based_on = writes().map(|write| (write.ticket.id(), write.ticket.revision() - 1));
        let based_on = based_on.chain(round.checks.iter().copied().filter(|(id, _)| is_sent(*id)));
        let is_set_aside = |id| self.quarantine.contains_key(&id) && !round.released.contains(&id);
        let lost = based_on.filter(|&(id, base)| self.revision(id) != base || is_set_aside(id));
        let lost: Vec<_> = lost.map(|(id, _)| id).collect();
        for ticket in writes().map(|write| &write.ticket) {
            let Header { key, workflow, tenant, .. } = ticket.header().clone();
            let holder = key.and_then(|key| self.key_holder(&UniqueKey { key, workflow, tenant }));
            let is_duplicate = ticket.revision() == 1 && (self.tickets.contains_key(&ticket.id()) || holder.is_some());
            if is_duplicate || self.is_damaged(ticket.id(), Damage::Unstorable) {
                return CommitResponse::Refused { cause: "the store refuses it".into(), is_duplicate };
            }
        }

        let stands = |id: TicketId| is_sent(id) && !lost.contains(&id);
        for &id in round.released.iter().chain(&round.orphans).filter(|id| stands(**id)) {
            self.quarantine.remove(&id);
            self.work.retain(|(ticket, _), _| *ticket != id);
        }
        writes().filter(|write| stands(write.ticket.id())).for_each(|write| self.write(write));
        let notices = round.notices.iter().filter(|notice| stands(notice.change.ticket));
        self.inbox.extend(notices.map(|notice| (notice.pool.clone(), notice.change.ticket, Some(notice.clone()))));
        round.messages_read.iter().filter(|(id, _)| stands(*id)).for_each(|(_, row)| drop(self.messages.remove(row)));
        round.bounces.iter().filter(|(id, _)| stands(*id)).for_each(|(_, message)| self.send("", message));
        for (&id, cause) in round.quarantined.iter().filter(|(id, _)| is_sent(**id)) {
            self.quarantine.entry(id).or_insert(cause.clone());
            let rows = self.work.iter().filter(|((ticket, _), _)| *ticket == id);
            self.inbox.extend(rows.map(|(_, work)| (work.pool.clone(), id, None)));
        }
        CommitResponse::Done(lost)
    }

    fn write(&mut self, Write { ticket, delta, .. }: &Write) {
        let (id, version) = (ticket.id(), ticket.version().id);
        let row = self.tickets.entry(id).or_insert_with(|| Row {
            version,
            header: Header::default(),
            data: Json::null(),
            wake_at: None,
            bookkeeping_only: false,
            revision: 0,
            journal: Vec::new(),
            history: Vec::new(),
        });
        if delta.row_changed {
            (row.version, row.header) = (version, stored(ticket.header()));
            (row.wake_at, row.bookkeeping_only) = (ticket.wake_at(), ticket.wakes_for_bookkeeping_only());
        }
        if delta.data_changed {
            row.data = ticket.data().clone();
        }
        if delta.is_snapshot {
            row.journal.clear();
        }
        row.revision += 1;
        row.journal.push(stored(&ticket.journal_entry(delta)));
        row.history.extend(delta.history.iter().cloned());
        delta.old_blobs.iter().for_each(|&blob| assert!(self.blobs.remove(&(id, blob)).is_some()));
        delta
            .new_blobs
            .iter()
            .for_each(|(&blob, value)| assert!(self.blobs.insert((id, blob), value.clone()).is_none()));
        delta.old_work().for_each(|place| assert!(self.work.remove(&(id, place)).is_some()));
        ticket.new_work(delta).for_each(|(place, new)| assert!(self.work.insert((id, place), stored(new)).is_none()));
        delta.messages.iter().for_each(|message| self.send(&ticket.header().workflow, message));
    }

    fn send(&mut self, workflow: &str, message: &Message) {
        self.last_message += 1;
        self.messages
            .insert(self.last_message, (workflow.into(), Message { body: stored(&message.body), ..message.clone() }));
    }
}
