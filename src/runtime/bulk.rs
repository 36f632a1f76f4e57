//! Operations on many tickets, as pages of ordinary commands. Each can simply be repeated.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::Serialize;
use utoipa::ToSchema;

use super::mailbox::AnswerWith;
use super::{Handle, Result, RuntimeError};
use crate::round::Command;
use crate::store::with_db_timeout;
use crate::ticket::{Action, Actor, Migration, Refusal, Status};
use crate::value::{Name, Span, TicketId};
use crate::workflow::{Violation, ViolationCode};

/// Small enough that other traffic gets its turn between pages.
const PAGE_TICKETS: i64 = 200;
const LISTED_REFUSALS: usize = 100;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct MigrationReport {
    /// Tickets that moved, or that would in a dry run. Those already on the target are not counted.
    pub migrated: u64,
    pub refused: u64,
    /// The first 100 of the refused.
    pub refusals: Vec<BulkRefusal>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BulkRefusal {
    pub ticket: TicketId,
    pub violations: Vec<Violation>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct RetryReport {
    pub retried: u64,
    /// Failed tickets that are beyond retry.
    pub refused: u64,
}

impl Handle {
    /// Looks up the target of a migration, and checks `rename` against it.
    pub async fn migration(&self, workflow: &str, to: u32, rename: BTreeMap<Name, Name>) -> Result<Migration> {
        Ok(Migration::new(self.version(workflow, Some(to)).await?, rename)?)
    }

    /// Migrates the workflow's running and paused tickets, or only those on the version `from`.
    pub async fn migrate_workflow(
        &self,
        migration: Migration,
        from: Option<u32>,
        actor: Actor,
        dry_run: bool,
    ) -> Result<MigrationReport> {
        let (workflow, target) = (migration.target.workflow.name.clone(), migration.target.number);
        self.version(&workflow, from).await?;
        let action = Action::Migrate(migration);
        let moves = |version| version != target && from.is_none_or(|from| version == from);
        let mut report = MigrationReport::default();
        let count = |ticket, result| {
            let violations = match result {
                Ok(changed) => return report.migrated += u64::from(changed),
                // It finished or went in the meantime.
                Err(Refusal::WrongStatus { .. } | Refusal::UnknownTicket(_)) => return,
                Err(Refusal::UnsafeMigration(violations)) => violations,
                Err(other) => vec![Violation {
                    code: ViolationCode::InvalidDefinition,
                    message: other.to_string(),
                    nodes: Vec::new(),
                    pointer: if matches!(other, Refusal::Invalid { field: "data", .. }) { "/sla" } else { "/rename" }
                        .into(),
                }],
            };
            report.refused += 1;
            if report.refusals.len() < LISTED_REFUSALS {
                report.refusals.push(BulkRefusal { ticket, violations });
            }
        };
        self.for_each_ticket(&workflow, &[Status::Running, Status::Paused], moves, (&action, &actor, dry_run), count)
            .await?;
        Ok(report)
    }

    pub async fn retry_workflow(&self, workflow: &str, actor: Actor) -> Result<RetryReport> {
        self.version(workflow, None).await?;
        let mut report = RetryReport::default();
        let count = |_, result| match result {
            Ok(_) => report.retried += 1,
            Err(_) => report.refused += 1,
        };
        self.for_each_ticket(workflow, &[Status::Failed], |_| true, (&Action::Retry, &actor, false), count).await?;
        Ok(report)
    }

    /// Whether each ticket has changed, or why it would not. They are sent a page at a time.
    pub async fn act_on_each(
        &self,
        tickets: &[TicketId],
        action: &Action,
        actor: &Actor,
        dry_run: bool,
    ) -> Result<Vec<Result<bool, Refusal>>> {
        let mut results = Vec::with_capacity(tickets.len());
        for page in tickets.chunks(PAGE_TICKETS as usize) {
            let command = |ticket| Command::Act { ticket, action: action.clone(), actor: actor.clone(), dry_run };
            let answers = page.iter().map(|&ticket| self.submit(command(ticket), AnswerWith::Nothing, None));
            for answer in join_all(answers).await {
                results.push(match answer {
                    Ok(acknowledgement) => Ok(acknowledgement.tickets.iter().any(|ticket| ticket.changed)),
                    Err(RuntimeError::Refused(refusal)) => Err(refusal),
                    Err(other) => return Err(other),
                });
            }
        }
        Ok(results)
    }

    /// Stops at the page that reaches tickets made after its start, so that it ends under any traffic.
    async fn for_each_ticket(
        &self,
        workflow: &str,
        statuses: &[Status],
        includes_version: impl Fn(u32) -> bool,
        (action, actor, dry_run): (&Action, &Actor, bool),
        mut count: impl FnMut(TicketId, Result<bool, Refusal>),
    ) -> Result<()> {
        let end = TicketId::first_at(self.now() + Span::from_millis(10));
        let versions = self.catalog().workflows.get(workflow).map_or(0, |published| published.versions.len());
        for version in (1..=versions as u32).filter(|&version| includes_version(version)) {
            let mut after = TicketId::default();
            while after < end {
                let page = self.0.store.ticket_page(workflow, version, statuses, after, PAGE_TICKETS);
                let tickets = with_db_timeout(page).await?;
                after = tickets.last().copied().unwrap_or(end);
                let results = self.act_on_each(&tickets, action, actor, dry_run).await?;
                tickets.into_iter().zip(results).for_each(|(ticket, result)| count(ticket, result));
            }
        }
        Ok(())
    }
}
