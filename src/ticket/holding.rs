//! A claimed attempt as its holder sees it: what the task is, and whether it is still theirs.

use std::sync::Arc;

use super::model::*;
use super::state::Ticket;
use crate::value::{AttemptId, Name, Time};
use crate::workflow::{Task, Version};

#[derive(Clone)]
pub struct Holding {
    pub attempt: AttemptId,
    pub pool: Name,
    /// As a call names it.
    pub task: Name,
    pub pass: u32,
    pub item: u32,
    pub ticket_key: Option<String>,
    pub deadline: Option<Time>,
    pub is_clock_stopped: bool,
    /// Whether it still takes its holder's slot. One that is called off may.
    pub is_open: bool,
    /// When it times out without a heartbeat.
    pub expires_at: Option<Time>,
    /// None while its result is wanted.
    pub end: Option<HoldingEnd>,
    version: Arc<Version>,
    step: Step,
}

/// Why the result of an attempt is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldingEnd {
    Finished,
    Cancelled,
    /// The ticket has gone on without the task.
    Withdrawn,
    Reassigned,
    TimedOut,
    Released,
}

impl Holding {
    pub fn workflow(&self) -> &Name {
        &self.version.workflow.name
    }

    /// None for a compensation, to which the task's description and schema do not apply.
    pub fn definition(&self) -> Option<&Task> {
        (!self.step.undo).then(|| &self.version.workflow[self.step.task])
    }
}

impl Ticket {
    /// None unless a key of this name claimed the attempt, and no later one has replaced it.
    pub fn holding(&self, serial: u32, by: &WorkerName) -> Option<Holding> {
        let is_holder =
            |run: &Run| run.claimed && run.engine.clone().is_some_and(|it| WorkerName(it).person() == by.person());
        let (&id, run) = self.runs().iter().find(|(_, run)| run.serial == serial && is_holder(run))?;
        let (version, step) = self.attempt_version(id.step)?;
        let (task, default_pool) = step.route(&version.workflow)?;
        let open = if let RunState::Open(attempt) = &run.state { Some(attempt) } else { None };
        Some(Holding {
            attempt: AttemptId { ticket: self.id(), serial },
            pool: open.map(|it| &it.pool).or(self.pool_of(id.step)).unwrap_or(default_pool).clone(),
            task: task.clone(),
            pass: self.pass(id.step.task),
            item: id.item,
            ticket_key: self.header().key.clone(),
            deadline: self.task(id.step.task).deadline.filter(|_| !id.step.undo),
            is_clock_stopped: self.header().clock_stopped_at().is_some(),
            is_open: open.is_some(),
            expires_at: open
                .and_then(|it| if let AttemptStage::Accepted(until) = it.stage { Some(until) } else { None }),
            end: self.holding_end(id, by.key()),
            version: version.clone(),
            step,
        })
    }

    fn holding_end(&self, RunId { step, item }: RunId, key: &str) -> Option<HoldingEnd> {
        let run = self.run(RunId { step, item });
        let has_timed_out = run.error.as_ref().is_some_and(|error| error.code == FailureCode::Timeout);
        Some(match run.state {
            RunState::Succeeded => HoldingEnd::Finished,
            _ if !step.undo && self.header().undo_ends_in.is_some() => HoldingEnd::Cancelled,
            RunState::Backoff(_) | RunState::Failed if has_timed_out => HoldingEnd::TimedOut,
            _ if !step.undo && (self.is_retired(step.task) || self.has_settled(step.task)) => HoldingEnd::Withdrawn,
            RunState::Open(_) => return None,
            RunState::Failed | RunState::Abandoned => HoldingEnd::Withdrawn,
            _ if self.assignee(step).is_some_and(|assignee| assignee != key) => HoldingEnd::Reassigned,
            _ if has_timed_out => HoldingEnd::TimedOut,
            _ => HoldingEnd::Released,
        })
    }
}
