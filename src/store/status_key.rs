//! A ticket's status and how it stands to its deadline, as the one column, `standing`, that tickets are indexed by.
//!
//! There are only fifteen status keys. So any filter on these things is a few ranges of one index,
//! each in the order of ids, and no query has to pass over tickets that it does not want.

use crate::ticket::{Header, Status};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StatusKey {
    pub status: Status,
    pub late: bool,
    pub at_risk: bool,
}

impl StatusKey {
    pub(super) fn of(header: &Header) -> Self {
        Self { status: header.status, late: header.late, at_risk: header.is_at_risk() }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::all().find(|key| key.name() == name)
    }

    /// As it is stored, so a change needs a migration.
    pub(super) fn name(self) -> String {
        let remark = match self {
            Self { late: true, .. } => ", late",
            Self { at_risk: true, .. } => ", at risk",
            _ => "",
        };
        [self.status.as_str(), remark].concat()
    }

    /// The names of those that are `wanted`.
    pub fn names_where(wanted: impl Fn(Self) -> bool) -> Vec<String> {
        Self::all().filter(|&key| wanted(key)).map(Self::name).collect()
    }

    /// The combinations that a ticket can be in: a finished one is never at risk, and an unfinished late one always is.
    fn all() -> impl Iterator<Item = Self> {
        const FLAGS: [(bool, bool); 4] = [(false, false), (false, true), (true, false), (true, true)];
        let keys =
            Status::ALL.into_iter().flat_map(|status| FLAGS.map(|(late, at_risk)| Self { status, late, at_risk }));
        keys.filter(|key| key.at_risk == Header::counts_as_at_risk(key.status.is_finished(), key.late, key.at_risk))
    }
}
