//! Who may take a queued run.
//!
//! Each step queue has one *audience*, and each audience has its own index of heads. A taker belongs to a few of them,
//! and merges only their indexes. So what is reserved for others costs it nothing, however much of that there is.
//! A tenant's step queue is in two indexes: that of the tenant's own workers, and that of the takers without a tenant.

use serde::{Deserialize, Serialize};

use crate::ticket::{Step, Work};
use crate::value::Name;
use crate::workflow::{Version, Workflow};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Audience {
    pub takers: Takers,
    /// That of its tickets.
    pub tenant: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Takers {
    /// Engines and workers.
    Anyone,
    /// Of a manual task.
    Workers,
    /// The workers whose key has this name.
    Assignee(Name),
}

impl Takers {
    pub fn of(workflow: &Workflow, step: Step, assignee: Option<&Name>) -> Self {
        match assignee {
            Some(assignee) => Self::Assignee(assignee.clone()),
            None if step.is_manual(workflow) => Self::Workers,
            None => Self::Anyone,
        }
    }

    pub fn assignee(&self) -> Option<&Name> {
        if let Self::Assignee(name) = self { Some(name) } else { None }
    }

    /// Whether the workers of this key are among them.
    pub fn include(&self, key: &str) -> bool {
        self.assignee().is_none_or(|assignee| assignee == key)
    }

    pub fn for_tenant(self, tenant: Option<&str>) -> Audience {
        Audience { takers: self, tenant: tenant.map(Name::from) }
    }
}

impl Audience {
    pub fn of_work(version: &Version, work: &Work) -> Self {
        let assignee = work.state.queued().and_then(|queued| queued.assignee.as_ref());
        Self { takers: Takers::of(&version.workflow, work.step, assignee), tenant: work.tenant.clone() }
    }

    /// The same takers without a tenant, if it has one.
    pub fn widened(&self) -> Option<Self> {
        self.tenant.as_ref().map(|_| self.takers.clone().for_tenant(None))
    }

    /// The groups of workers to serve when one of its heads changes. All workers of a tenant are [`Takers::Workers`].
    pub fn groups(&self) -> impl Iterator<Item = Self> {
        let takers = self.takers.assignee().map(|_| self.takers.clone()).into_iter().chain([Takers::Workers]);
        let groups = takers.map(|takers| takers.for_tenant(self.tenant.as_deref()));
        groups.flat_map(|group| group.widened().into_iter().chain([group]))
    }
}

/// Stands for an audience within one pool, for as long as it has a step queue there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AudienceId(u64);

impl AudienceId {
    pub const ANYONE: Self = Self(0);
    pub const WORKERS: Self = Self(1);

    /// Serials count from 1.
    pub fn new(serial: u64, takers: &Takers) -> Self {
        Self(2 * serial + u64::from(*takers != Takers::Anyone))
    }

    pub fn needs_worker(self) -> bool {
        self.0 % 2 == 1
    }
}

/// The part of the queue that a taker draws on.
#[derive(Clone, Copy)]
pub struct Audiences<'a> {
    /// Of [`Takers::Anyone`], of [`Takers::Workers`] and of an assignee, as far as it belongs to them.
    pub ids: [Option<AudienceId>; 3],
    /// If its key is limited to some. It has to pass over the heads of the others.
    pub workflows: Option<&'a [Name]>,
}

impl Audiences<'_> {
    pub fn without_manual_work(self) -> Self {
        Self { ids: [self.ids[0], None, None], ..self }
    }
}

pub const OF_ENGINES: Audiences = Audiences { ids: [Some(AudienceId::ANYONE), None, None], workflows: None };
/// Of those whose key is not limited, and who are not assignees.
pub const OF_WORKERS: Audiences =
    Audiences { ids: [Some(AudienceId::ANYONE), Some(AudienceId::WORKERS), None], workflows: None };
