//! Making tickets: from requests, all or none, and from a parent's message. A quote makes one and drops it.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::smallvec;

use super::{Decider, Decision, Postponed};
use crate::round::Touched;
use crate::ticket::{Admitted, Caller, NewTicket, Parent, Refusal, Start, Ticket, UniqueKey};
use crate::value::{TicketId, limits};

/// What one request of a creation comes to.
enum Creation<'a> {
    New(TicketId, Admitted<'a>),
    Repeat(TicketId),
}

/// For each key that a creation takes: the new ticket, and the fingerprint of its request.
type OwnKeys<'a> = HashMap<UniqueKey, (TicketId, Option<&'a String>)>;

impl<T> Decider<'_, T> {
    pub(super) fn create(&mut self, requests: &[NewTicket], caller: &Caller) -> Decision {
        let mut creations = Vec::with_capacity(requests.len());
        let mut own_keys = HashMap::new();
        for (index, request) in requests.iter().enumerate() {
            match self.admit(request, &mut own_keys)? {
                Ok(creation) => creations.push(creation),
                Err(refusal) => return Ok(Err(Refusal::InBatch { index, refusal: refusal.into() })),
            }
        }
        let new =
            || creations.iter().filter_map(|it| if let Creation::New(id, new) = it { Some((*id, new)) } else { None });
        if new().map(|(_, admitted)| admitted.version.workflow.tasks.len()).sum::<usize>() > limits::BATCH_TASKS {
            let cause = "have more than the limit of 500,000 tasks in all; send smaller batches".into();
            return Ok(Err(Refusal::PastLimit { field: "tickets", cause }));
        }
        if requests.len() > 1 {
            self.round.batches.push(new().map(|(id, _)| id).collect());
        }
        self.new_keys.extend(own_keys.into_keys());
        let made = creations.into_iter().map(|creation| match creation {
            Creation::New(id, admitted) => {
                self.make(id, admitted, caller, None);
                Touched { id, ticket: None, changed: true }
            }
            Creation::Repeat(id) => Touched { id, ticket: None, changed: false },
        });
        Ok(Ok(made.collect()))
    }

    /// The ticket goes only into the answer: it is not cached or written, and its work is not reported.
    pub(super) fn quote(&mut self, request: &NewTicket, caller: &Caller) -> Decision {
        Ok(self.admit(request, &mut HashMap::new())?.map(|creation| match creation {
            Creation::New(id, admitted) => {
                let (mut cx, _) = self.machine.context(self.now, self.quota);
                let ticket = cx.dry_run(|cx| Ticket::create(id, admitted, caller, None, cx));
                smallvec![Touched { id, ticket: Some(Arc::new(ticket)), changed: false }]
            }
            Creation::Repeat(id) => smallvec![Touched { id, ticket: None, changed: false }],
        }))
    }

    pub(super) fn create_child(&mut self, id: TicketId, start: &Start) -> Decision {
        let (request, caller) = start.request();
        let admitted = self.admit_to_version(&request)?;
        Ok(admitted.and_then(|new| new.choose_sla(id, &mut self.machine.evaluator, self.now)).map(|admitted| {
            self.make(id, admitted, &caller, Some(start.parent));
            smallvec![]
        }))
    }

    fn make(&mut self, id: TicketId, admitted: Admitted, caller: &Caller, parent: Option<Parent>) {
        let (mut cx, cache) = self.machine.context(self.now, self.slice.quota().beyond(admitted.data.bytes()));
        let ticket = Ticket::create(id, admitted, caller, parent, &mut cx);
        self.slice.charge(ticket.unsealed_bytes());
        cache.insert(ticket);
        self.report_changes(id);
    }

    fn admit<'r>(
        &mut self,
        request: &'r NewTicket,
        own_keys: &mut OwnKeys<'r>,
    ) -> Result<Result<Creation<'r>, Refusal>, Postponed> {
        let Some(slot) = request.unique_key() else { return self.admit_new(request) };
        let fingerprint = request.fingerprint();
        // Whether the earlier request in this round keeps the key is known only after the commit.
        if self.new_keys.contains(&slot) {
            return Err(Postponed);
        }
        let (ticket, theirs) = match (own_keys.get(&slot), self.loaded.keys.get(&slot).ok_or(Postponed)?) {
            (Some(&own), _) => own,
            (None, Some(holder)) => (holder.ticket, holder.fingerprint.as_ref()),
            (None, None) => {
                let admitted = self.admit_new(request)?;
                if let Ok(Creation::New(id, _)) = admitted {
                    own_keys.insert(slot, (id, fingerprint));
                }
                return Ok(admitted);
            }
        };
        Ok(match theirs == fingerprint {
            true => Ok(Creation::Repeat(ticket)),
            false => Err(Refusal::KeyTaken { key: slot.key, ticket }),
        })
    }

    fn admit_new<'r>(&mut self, request: &'r NewTicket) -> Result<Result<Creation<'r>, Refusal>, Postponed> {
        Ok(self.admit_to_version(request)?.and_then(|admitted| {
            match admitted.version.workflow.pool_among(&self.machine.full_pools) {
                Some(pool) => Err(Refusal::PoolFull(pool.clone())),
                None => {
                    let id = self.machine.ids.issue(self.now);
                    Ok(Creation::New(id, admitted.choose_sla(id, &mut self.machine.evaluator, self.now)?))
                }
            }
        }))
    }

    fn admit_to_version<'r>(&self, request: &'r NewTicket) -> Result<Result<Admitted<'r>, Refusal>, Postponed> {
        Ok(match self.machine.version_for(request).map(|id| self.loaded.versions.get(&id)) {
            Ok(Some(Ok(version))) => request.admit(version.clone()),
            Ok(Some(Err(damage))) => Err(Refusal::DamagedVersion(damage.clone())),
            Ok(None) => return Err(Postponed),
            Err(refusal) => Err(refusal),
        })
    }
}
