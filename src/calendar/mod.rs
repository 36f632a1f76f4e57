//! Business time: when a desk is open, how much of its time a ticket has used, and when a schedule fires.
//!
//! Deadlines, timers, forecasts, reports and the simulator all count with [`Calendar`] and [`TicketClock`].

mod clock;
mod cron;
mod definition;
mod open_time;
mod recurrence;
#[cfg(test)]
mod tests;
mod timeline;
mod week;
mod zone;

pub use clock::TicketClock;
pub use cron::Cron;
pub use definition::{CalendarDefinition, Day, Holiday, Shift};
pub use open_time::{Calendar, Calendars, OpenSpan};
pub use recurrence::{CatchUp, Recurrence};
pub use zone::Zone;
