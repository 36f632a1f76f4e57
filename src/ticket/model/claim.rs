//! Workers, who pull their tasks: programs and people alike.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use crate::value::{Name, Span};

/// One process of one key. It is written `key/process`, or just `key` if the process has the key's name.
/// A tenant's key is written `key@tenant`.
///
/// It stands wherever an engine's name would: in an attempt, in history and in what is learned about a task.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorkerName(pub Name);

impl WorkerName {
    pub fn new(key: &str, tenant: Option<&str>, process: Option<&str>) -> Self {
        let person = tenant.map_or_else(|| key.into(), |tenant| format_smolstr!("{key}@{tenant}"));
        Self(process.filter(|&process| process != key).map_or(person.clone(), |it| format_smolstr!("{person}/{it}")))
    }

    /// Its key's name and tenant. Keys that agree in both are one person, or one fleet.
    pub fn person(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(person, _)| person)
    }

    pub fn key(&self) -> &str {
        self.person().split_once('@').map_or(self.person(), |(key, _)| key)
    }

    pub fn tenant(&self) -> Option<&str> {
        self.person().split_once('@').map(|(_, tenant)| tenant)
    }

    pub fn process(&self) -> &str {
        self.0.split_once('/').map_or(self.key(), |(_, process)| process)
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
