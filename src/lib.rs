//! Hooke runs service tickets through versioned workflows and gets them done by their deadlines.
//!
//! Each module imports only from those above it. `value` to `simulation` are pure: they know
//! no clock, socket or database. `docs/architecture.md` gives the reasons.

pub mod value;

pub mod calendar;

pub mod report;

pub mod workflow;

pub mod ticket;

pub mod catalog;

pub mod schedule;

pub mod scheduler;

pub mod round;

pub mod replica;

pub mod simulation;

pub mod store;

pub mod bodies;

pub mod outbound;

pub mod runtime;

pub mod api;

pub mod console;

pub mod cli;
