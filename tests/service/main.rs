//! Hooke as its users meet it: the real binary, a real PostgreSQL, and engines on loopback.

mod harness;

mod api;
mod apply;
mod business_time;
mod check;
mod console;
mod docs;
mod engines;
mod faults;
mod isolation;
mod large_answers;
mod operators;
mod private_database;
mod quotes;
mod recipes;
mod released;
mod replicas;
mod reports;
mod retention;
mod schedules;
mod tenants;
mod testing;
mod tickets;
mod value;
mod webhooks;
mod workers;
