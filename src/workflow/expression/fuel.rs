//! The bound on one evaluation's time and memory. It counts work, not time, so every replica agrees on it.

use std::cell::Cell;

use crate::value::limits;

const STEPS: usize = 1_000_000;
const BYTES_PER_STEP: usize = 64;

pub struct Fuel {
    /// Tells this evaluation from earlier ones on the same documents.
    pub evaluation: u64,
    limit: usize,
    spent: Cell<usize>,
}

impl Fuel {
    pub fn new(evaluation: u64) -> Self {
        Self { evaluation, limit: STEPS, spent: Cell::new(0) }
    }

    /// With no more than what other expressions have left of a common limit.
    pub fn at_most(self, steps_left: Option<usize>) -> Self {
        Self { limit: steps_left.map_or(STEPS, |left| left.min(STEPS)), ..self }
    }

    /// Once this has failed it always fails, so `||` and `exists` cannot pass over it.
    pub fn spend(&self, steps: usize) -> Result<(), String> {
        self.spent.update(|spent| spent.saturating_add(steps));
        if self.spent.get() > self.limit {
            return Err(match self.limit {
                STEPS => format!("it takes more than the limit of {STEPS} steps; let an engine do this work"),
                _ => format!(
                    "with the expressions before it, it takes more than the limit of {} steps; let an engine do this work",
                    limits::TASK_STEPS
                ),
            });
        }
        Ok(())
    }

    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    pub fn spend_on_bytes(&self, bytes: usize) -> Result<(), String> {
        self.spend(bytes / BYTES_PER_STEP)
    }
}
