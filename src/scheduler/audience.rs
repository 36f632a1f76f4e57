//! Who may take a queued run.
//!
//! Each step queue has one *audience*, and each audience has its own index of heads. A taker belongs to a few of them,
//! and merges only their indexes. So what is reserved for others costs it nothing, however much of that there is.

use serde::{Deserialize, Serialize};

use crate::ticket::{Step, Work};
use crate::value::Name;
use crate::workflow::{Version, Workflow};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Engines and workers.
    Anyone,
    /// Of a manual task.
    Workers,
    /// The workers whose key has this name.
    Assignee(Name),
}

impl Audience {
    pub fn of(workflow: &Workflow, step: Step, assignee: Option<&Name>) -> Self {
        match assignee {
            Some(assignee) => Self::Assignee(assignee.clone()),
            None if step.is_manual(workflow) => Self::Workers,
            None => Self::Anyone,
        }
    }

    pub fn of_work(version: &Version, work: &Work) -> Self {
        Self::of(&version.workflow, work.step, work.state.queued().and_then(|queued| queued.assignee.as_ref()))
    }

    pub fn assignee(&self) -> Option<&Name> {
        if let Self::Assignee(name) = self { Some(name) } else { None }
    }

    /// Whether the workers of this key belong to it.
    pub fn includes(&self, key: &str) -> bool {
        self.assignee().is_none_or(|assignee| assignee == key)
    }
}

/// Stands for an audience within one pool, for as long as it has a step queue there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AudienceId(pub u64);

impl AudienceId {
    pub const ANYONE: Self = Self(0);
    pub const WORKERS: Self = Self(1);
}

/// The audiences that a taker belongs to.
pub type Audiences<'a> = &'a [AudienceId];

pub const OF_ENGINES: Audiences = &[AudienceId::ANYONE];
/// A worker may be an assignee as well.
pub const OF_WORKERS: Audiences = &[AudienceId::ANYONE, AudienceId::WORKERS];
