//! The real scheduler in virtual time: will these deadlines hold with these engines, and how many slots would it take?
//!
//! A [`Scenario`] fixes every arrival in advance. Each run then turns the same [`StateMachine`](crate::round::StateMachine) as
//! the service, from one event to the next, so the same file and seed always give the same [`Study`].

mod arrivals;
mod chart;
mod export;
mod file;
mod fleet;
mod hours;
mod judge;
mod outcome;
mod policy;
mod run;
mod scenario;
mod sizing;
mod study;
mod table;
#[cfg(test)]
mod tests;

pub use file::ReadFile;
pub use outcome::{Lateness, NamedTally, Outcome, PoolOutcome, Tally, Tenth, Warnings};
pub use policy::Policy;
pub use scenario::{Scenario, check_target};
pub use sizing::{PoolSize, Sizing};
pub use study::{Progress, Stretch, Study};
