//! Grants and takes back the permits of limits.

use rustc_hash::FxHashSet;

use super::Decider;
use crate::round::catch_panic;
use crate::ticket::PermitOrder;
use crate::value::TicketId;

const ORDERS_PER_ROUND: usize = 512;

impl<T> Decider<'_, T> {
    /// Returns the tickets that have to be read first.
    ///
    /// This comes before any command. A permit that a command frees is thus granted only in the next round, when it is
    /// known that the command was committed.
    pub(super) fn follow_permit_orders(&mut self) -> Vec<TicketId> {
        let Some(permits) = self.machine.scheduler.permits.as_mut().filter(|permits| permits.has_orders()) else {
            return Vec::new();
        };
        let (mut wanted, mut changed) = (Vec::new(), FxHashSet::default());
        for orders in permits.orders(ORDERS_PER_ROUND) {
            let is_missing = |ticket: &TicketId| self.machine.cache.get(*ticket).is_none();
            let ready = orders.iter().take_while(|order| !is_missing(&order.ticket)).count();
            wanted.extend(orders[ready..].iter().map(|order| order.ticket).filter(is_missing));
            for order in &orders[..ready] {
                if self.slice.is_over() {
                    break;
                }
                // An earlier order may have let a timer fire that ended the run.
                let is_first = changed.insert(order.ticket);
                match catch_panic(|| self.follow(order)) {
                    Ok(false) if is_first => {
                        self.poison(order.ticket, "its stored permits do not match its state".into())
                    }
                    Ok(_) => {}
                    Err(cause) => self.poison(order.ticket, cause),
                }
            }
        }
        self.slice.restart();
        wanted
    }

    fn follow(&mut self, order: &PermitOrder) -> bool {
        let mut is_followed = false;
        self.quota = self.slice.quota();
        let _ = self.run_transition(order.ticket, |ticket, cx| is_followed = ticket.follow_permit_order(order, cx));
        is_followed
    }
}
