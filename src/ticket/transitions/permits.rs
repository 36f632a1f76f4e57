//! A ticket's side of a `limit`: each run asks for a *permit* for its key, and joins its pool's queue once it has one.
//!
//! Permits are granted by one replica, which sees them all as [`Work`] in [`PERMITS_POOL`].

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::context::{Context, Interrupted};
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Json, Name};
use crate::workflow::Evaluator;

impl Ticket {
    /// Whether a queued run may go out. If not, it now waits for a permit, or has failed because it has no key.
    ///
    /// The key is worked out again after a migration, and after a patch that will also go into the run's input.
    pub(super) fn ask_for_permit(&mut self, id: RunId, cx: &mut Context) -> Result<bool, Interrupted> {
        if id.step.undo || self.version().workflow[id.step.task].limit.is_none() {
            return Ok(true);
        }
        let run = self.runs().get(&id);
        let held = run.and_then(|run| run.permit.as_deref().cloned());
        let (basis, is_fixed) =
            ((self.header().version, self.header().edition), run.is_some_and(|run| run.key.is_some()));
        if held.as_ref().is_some_and(|held| held.basis == basis || (is_fixed && held.basis.0 == basis.0)) {
            return Ok(true);
        }
        let version = self.version().clone();
        let limit = version.workflow[id.step.task].limit.as_ref().expect("it has a limit");
        let key = self.evaluate_for_run(id, &limit.key, cx, Evaluator::value)?;
        let key = key.map(|key| digest(&key, self.header().tenant.as_deref()));
        self.take_run(id);
        match key {
            Ok(key) if held.is_some_and(|held| held.key == key) => return Ok(true),
            Ok(key) => {
                let permit = Permit { serial: self.next_serial(), key, stage: PermitStage::Waiting, basis };
                self.edit_run(id, |run| run.permit = Some(permit.into()));
            }
            Err(failure) => self.fail_run(id, failure, cx),
        }
        Ok(false)
    }

    /// Grants a permit or takes it back. Returns false, having changed nothing, unless it stands as the order expects.
    pub fn follow_permit_order(&mut self, order: &PermitOrder, cx: &mut Context) -> bool {
        let (from, to) = match order.is_grant {
            true => (PermitStage::Waiting, PermitStage::Granted),
            false => (PermitStage::Granted, PermitStage::Waiting),
        };
        let Some(&id) = self.index().permits.get(&order.serial) else { return false };
        if self.permit_work(id).is_none_or(|permit| permit.stage != from) {
            return false;
        }
        self.set_permit_stage(id, to);
        self.finish_transition(cx);
        true
    }

    pub(super) fn set_permit_stage(&mut self, id: RunId, stage: PermitStage) {
        if self.run(id).permit.as_ref().is_some_and(|permit| permit.stage != stage) {
            self.edit_run(id, |run| run.permit.iter_mut().for_each(|permit| permit.stage = stage));
        }
    }

    /// While the ticket was paused, failed or quarantined, others could take the key of each run that had no attempt open.
    pub(super) fn ask_for_permits_again(&mut self) {
        for id in self.index().permits.values().copied().collect::<Vec<_>>() {
            if !matches!(self.run(id).state, RunState::Open(_)) {
                self.set_permit_stage(id, PermitStage::Waiting);
            }
        }
    }

    /// After a migration, whose target may have dropped a limit or added one.
    pub(super) fn follow_limits(&mut self, cx: &mut Context) {
        for id in self.index().permits.values().copied().collect::<Vec<_>>() {
            if self.attempt_definition(id.step).is_none_or(|task| task.limit.is_none()) {
                self.edit_run(id, |run| run.permit = None);
            }
        }
        for task in self.index().active.clone() {
            if self.version().workflow[task].limit.is_some() {
                self.start_waits(task, cx);
            }
        }
    }
}

/// Short whatever the key's size, and the same however its JSON is laid out. Each tenant has keys of its own.
fn digest(key: &Json, tenant: Option<&str>) -> Name {
    let mut digest = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    // No JSON starts with an `@`, and no name holds one.
    tenant.inspect(|tenant| digest.update(format!("@{tenant}@").as_bytes()));
    key.canonical(&mut |piece| digest.update(piece.as_bytes()));
    BASE64_URL_SAFE_NO_PAD.encode(&digest.finish().as_ref()[..16]).into()
}
