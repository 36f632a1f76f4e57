//! The tables and `commit_round`, in memory. All that is stored passes through its stored form.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::round::{Notice, Round, Verdict};
use crate::ticket::{Changes, Entry, Head, Letter, Place, Stored, Ticket, Work};
use crate::value::{Json, Name, ReplicaId, TicketId, Time, VersionId};
use crate::workflow::Version;

#[derive(Default)]
pub struct Store {
    pub versions: BTreeMap<VersionId, Arc<Version>>,
    pub replicas: BTreeSet<ReplicaId>,
    pub owners: BTreeMap<Name, ReplicaId>,
    pub tickets: BTreeMap<TicketId, Row>,
    pub work: BTreeMap<(TicketId, Place), Work>,
    pub inbox: Vec<Notice>,
    pub letters: BTreeMap<i64, Letter>,
    last_letter: i64,
}

pub struct Row {
    version: VersionId,
    pub head: Head,
    data: Json,
    pub wake_at: Option<Time>,
    journal: Vec<Changes>,
    pub history: Vec<Entry>,
}

fn stored<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(Json::of(value).text()).unwrap()
}

impl Store {
    pub fn read(&self, id: TicketId, after: u32) -> Option<Stored> {
        let row = self.tickets.get(&id)?;
        Some(Stored {
            id,
            version: self.versions[&row.version].clone(),
            former_versions: row.head.former_versions.iter().map(|id| self.versions[id].clone()).collect(),
            head: row.head.clone(),
            data: row.data.clone(),
            wake_at: row.wake_at,
            after,
            journal: row.journal[after as usize..].to_vec(),
        })
    }

    pub fn ticket(&self, id: TicketId) -> Ticket {
        Ticket::replay(self.read(id, 0).unwrap(), None).unwrap()
    }

    pub fn key_holder(&self, workflow: &str, key: &str) -> Option<TicketId> {
        let holds = |row: &Row| *row.head.workflow == *workflow && row.head.key.as_deref() == Some(key);
        self.tickets.iter().find(|(_, row)| holds(row)).map(|(id, _)| *id)
    }

    pub fn commit(&mut self, replica: ReplicaId, round: &Round) -> Verdict {
        let clashes = round.writes.iter().map(|write| &write.ticket).filter(|new| new.revision() == 1).any(|new| {
            let holder = new.head().key.as_ref().and_then(|key| self.key_holder(&new.head().workflow, key));
            self.tickets.contains_key(&new.id()) || holder.is_some()
        });
        if clashes || !self.replicas.contains(&replica) {
            return Verdict::Failed;
        }
        let based_on = round.writes.iter().map(|write| (write.ticket.id(), write.ticket.revision() - 1));
        let revision = |id| self.tickets.get(&id).map_or(0, |row| row.journal.len() as u32);
        let lost = based_on.chain(round.checks.iter().copied()).filter(|&(id, base)| revision(id) != base);
        let lost: FxHashSet<_> = lost.map(|(id, _)| id).collect();

        let mut letters = round.bounces.clone();
        for write in round.writes.iter().filter(|write| !lost.contains(&write.ticket.id())) {
            let (ticket, delta, id) = (&write.ticket, &write.delta, write.ticket.id());
            let (version, head, wake_at) = (ticket.version().id, stored(ticket.head()), ticket.wake_at());
            let blank =
                Row { version, head: Head::default(), data: Json::null(), wake_at, journal: vec![], history: vec![] };
            let row = self.tickets.entry(id).or_insert(blank);
            if delta.row_changed {
                (row.version, row.head, row.wake_at) = (version, head, wake_at);
            }
            if delta.data_changed {
                row.data = ticket.data().clone();
            }
            row.journal.push(stored(&delta.changes(ticket)));
            row.history.extend(delta.history.iter().cloned());
            delta.old_work().for_each(|place| assert!(self.work.remove(&(id, place)).is_some()));
            delta
                .new_work(ticket)
                .for_each(|(place, new)| assert!(self.work.insert((id, place), stored(new)).is_none()));
            letters.extend(delta.letters.iter().cloned());
        }
        self.inbox.extend(round.notices.iter().filter(|notice| !lost.contains(&notice.change.ticket)).cloned());
        self.letters.retain(|row, letter| {
            lost.contains(&letter.recipient) || !round.letters_read.contains(&(letter.recipient, *row))
        });
        for letter in letters {
            self.last_letter += 1;
            self.letters.insert(self.last_letter, Letter { message: stored(&letter.message), ..letter });
        }
        Verdict::Committed(lost)
    }
}
