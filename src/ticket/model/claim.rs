//! Workers, who pull their tasks: programs and people alike.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use crate::value::{Name, Span};

/// One process of one key. It is written `key/process`, or just `key` if the process has the key's name.
///
/// It stands wherever an engine's name would: in an attempt, in history and in what is learned about a task.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorkerName(pub Name);

impl WorkerName {
    pub fn new(key: &Name, process: Option<&str>) -> Self {
        let process = process.filter(|process| process != key);
        Self(process.map_or_else(|| key.clone(), |process| format_smolstr!("{key}/{process}")))
    }

    /// The name of its key, which cannot hold a slash.
    pub fn key(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(key, _)| key)
    }

    pub fn process(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, process)| process)
    }
}

impl fmt::Display for WorkerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A worker's request for tasks, while a pool's owner holds it open. Later ones have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimId(pub u64);

/// The claim that an attempt goes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClaimTerms {
    pub id: ClaimId,
    /// Takes the place of the task's timeout.
    pub lease: Option<Span>,
}
