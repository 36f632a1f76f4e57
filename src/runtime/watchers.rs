//! Requests that wait for a ticket to finish.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

use crate::ticket::Ticket;
use crate::value::TicketId;

type Senders = Vec<oneshot::Sender<Arc<Ticket>>>;

/// Gives the finished ticket, or closes if it finished elsewhere and has to be read.
pub(super) type Watch = oneshot::Receiver<Arc<Ticket>>;

#[derive(Default)]
pub(super) struct Watchers(Mutex<FxHashMap<TicketId, Senders>>);

impl Watchers {
    pub fn watch(&self, id: TicketId) -> Watch {
        let (sender, watch) = oneshot::channel();
        self.0.lock().entry(id).or_default().push(sender);
        watch
    }

    pub fn finished(&self, ticket: &Arc<Ticket>) {
        let senders = self.0.lock().remove(&ticket.id());
        for sender in senders.into_iter().flatten() {
            sender.send(ticket.clone()).ok();
        }
    }

    pub fn finished_elsewhere(&self, tickets: &[TicketId]) {
        let mut watched = self.0.lock();
        for id in tickets {
            watched.remove(id);
        }
    }

    /// Forgets the requests that have gone, and returns the tickets that are still watched.
    pub fn prune(&self) -> Vec<TicketId> {
        let mut watched = self.0.lock();
        watched.retain(|_, senders| {
            senders.retain(|sender| !sender.is_closed());
            !senders.is_empty()
        });
        watched.keys().copied().collect()
    }
}
