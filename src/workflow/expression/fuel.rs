//! The bound on one evaluation's time and memory. It counts work, not time, so every replica agrees on it.

use std::cell::Cell;

use crate::value::limits;

const MAX_STEPS: usize = 1_000_000;
const BYTES_PER_STEP: usize = 64;

pub struct Fuel {
    /// Tells this evaluation from earlier ones on the same documents.
    pub evaluation: u64,
    limit: usize,
    spent: Cell<usize>,
}

impl Fuel {
    /// `steps_left` is what earlier expressions have left of a limit that they share, if there is one.
    pub fn new(evaluation: u64, steps_left: Option<usize>) -> Self {
        Self { evaluation, limit: steps_left.map_or(MAX_STEPS, |left| left.min(MAX_STEPS)), spent: Cell::new(0) }
    }

    /// Once this has failed it always fails, so `||` and `exists` cannot pass over it.
    pub fn spend(&self, steps: usize) -> Result<(), String> {
        self.spent.update(|spent| spent.saturating_add(steps));
        let (context, limit) = match self.limit {
            limit if self.spent.get() <= limit => return Ok(()),
            MAX_STEPS => ("", MAX_STEPS),
            _ => ("with the expressions before it, ", limits::TASK_STEPS),
        };
        Err(format!("{context}it takes more than the limit of {limit} steps; let an engine do this work"))
    }

    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    pub fn spend_on_bytes(&self, bytes: usize) -> Result<(), String> {
        self.spend(bytes / BYTES_PER_STEP)
    }
}
