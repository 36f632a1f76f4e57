//! Moves a ticket to another version.
//!
//! What has started or finished is carried over to a copy of the ticket. The target's graph is then
//! replayed from its start events, which derives everything else and shows each contradiction. The
//! copy replaces the ticket only if there is none.

mod conflicts;
mod replay;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::trial::Trial;
use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Name, limits};
use crate::workflow::Version;

impl Migration {
    /// Checks `rename` against the target.
    pub fn new(target: Arc<Version>, rename: BTreeMap<Name, Name>) -> Result<Self, Refusal> {
        let mut taken = BTreeSet::new();
        for new in rename.values() {
            if target.workflow.task_named(new).is_none() {
                return Err(bad_rename(format!("version {} has no task {new:?}", target.number)));
            }
            if !taken.insert(new) {
                return Err(bad_rename(format!("two tasks are renamed to {new:?}")));
            }
        }
        Ok(Self { target, rename: Arc::new(rename) })
    }
}

fn bad_rename(cause: String) -> Refusal {
    Refusal::Invalid { field: "rename", cause }
}

impl Ticket {
    pub fn may_migrate(&self) -> Result<(), Refusal> {
        self.check_can_move_forward("and can no longer be migrated")
    }

    pub(super) fn migrate(&mut self, migration: &Migration, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        let (source, target) = (self.version(), &migration.target);
        self.may_migrate()?;
        if target.id == source.id {
            return Ok(());
        }
        // A misspelt id would make a finished task run again under its new one.
        let known = |id: &Name| source.workflow.task_named(id).is_some();
        if let Some((old, _)) = migration.rename.iter().find(|(old, new)| !known(old) && !known(new)) {
            return Err(bad_rename(format!("version {} has no task {old:?}", source.number)));
        }
        // A pair whose old id this version lacks is meant for tickets on other versions.
        let displaced = migration.rename.iter().filter(|(old, _)| known(old)).map(|(_, new)| new).collect();
        let sla = self.choose_sla(&target.workflow, self.header(), self.data(), cx)?;
        let new_sla = sla.filter(|sla| self.header().sla.as_ref() != Some(&sla.name));
        let new_sla = new_sla.map_or(String::new(), |sla| format!(", SLA {}", sla.name));
        let detail = format!("from version {} to {}{new_sla}", source.number, target.number);

        let mut trial = Trial::new(self, migration, displaced);
        trial.carry_over();
        cx.evaluator.allow(limits::TASK_STEPS);
        trial.replay(cx);
        trial.check();
        if !trial.violations.is_empty() {
            return Err(Refusal::UnsafeMigration(trial.violations));
        }
        *self = trial.new;
        self.record_by(HistoryKind::Migrated, actor, cx.now).detail = Some(detail);
        // Between two versions without SLAs, a ticket keeps its deadline and its value.
        if sla.is_some() || self.header().sla.is_some() {
            self.take_terms(sla, cx);
        }
        self.take_up_new_version(cx);
        Ok(())
    }

    fn take_up_new_version(&mut self, cx: &mut Context) {
        self.replan(cx);
        self.follow_signal_timeouts(cx.now);
        self.follow_earlier_passes();
        self.withdraw_all_due(cx);
        self.follow_limits(cx);
        if self.status() == Status::Failed {
            self.edit_header().outcome = self.outcome();
            return;
        }
        // Only a task that an earlier migration dropped, and this one brings back, can be failed here.
        self.enable_failed_tasks();
        if let Some(event) = self.fired_failing_end() {
            self.fail(self.failing_end(event), cx);
        }
    }
}
