//! Migrating and retrying all of a workflow's tickets.

use maud::{Markup, html};
use serde::Deserialize;

use crate::api::{Admin, Api, Principal, Problem, WorkflowMigration, WorkflowVersion};
use crate::console::parts::{self, Tone, dialog, field};
use crate::console::{migration, words};
use crate::runtime::MigrationReport;

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Button {
    Retry,
    DryRun,
    Migrate,
}

#[derive(Deserialize)]
pub struct Form {
    action: Button,
    from: Option<u32>,
    #[serde(default)]
    version: String,
    #[serde(default)]
    rename: String,
}

impl Form {
    /// Returns the report.
    pub async fn submit(&self, api: &Api, by: &Admin, workflow: &str) -> Result<Markup, Problem> {
        if self.action == Button::Retry {
            let report = api.retry_workflow(by, workflow).await?;
            return Ok(html! {
                p #notice.notice.good role="status" {
                    "Retried " (words::counted(report.retried, "ticket")) ". Beyond retry: " (words::number(report.refused)) "."
                }
            });
        }
        let (version, dry_run) = (migration::version_number("version", &self.version)?, self.action == Button::DryRun);
        let to = WorkflowMigration { version, from: self.from, rename: Some(migration::renames(&self.rename)?) };
        Ok(report(&api.migrate_workflow(by, workflow, to, dry_run).await?, version, dry_run))
    }
}

fn report(report: &MigrationReport, version: u32, dry_run: bool) -> Markup {
    let (moved, refused) = (words::counted(report.migrated, "ticket"), words::number(report.refused));
    let rows = html! {
        @for refusal in &report.refusals {
            tr { td { (parts::ticket_link(refusal.ticket)) } td.prose { (parts::violations(&refusal.violations)) } }
        }
    };
    html! {
        p #notice.notice.(if report.refused == 0 { Tone::Good } else { Tone::Warn }) role="status" {
            @if dry_run {
                "Dry run: " b { (moved) } " would move to version " (version) ", and " b { (refused) } " would be refused. Nothing was changed."
            } @else {
                "Moved " b { (moved) } " to version " (version) ", and refused " b { (refused) } "."
            }
        }
        @if !report.refusals.is_empty() {
            (parts::card("refusals", "Refused", format!("{} of {refused}", report.refusals.len()), parts::table(&["Ticket", "Why"], rows)))
        }
    }
}

/// `sent` is the form that was just sent, so that a migration can follow its dry run unchanged.
pub fn offers(principal: &Principal, shown: &WorkflowVersion, sent: Option<&Form>) -> Markup {
    if principal.allowed().map(|_: Admin| ()).is_err() {
        return html! {};
    }
    let (newest, number) = (shown.newest_version.cast_unsigned(), shown.version.to_string());
    let (from, version, rename) = sent.map_or((None, &*number, ""), |form| (form.from, &form.version, &form.rename));
    let migrate = html! {
        p { "Each running or paused ticket moves if that is safe, and otherwise stays as it is." }
        (field("From version", html! { input type="number" name="from" min="1" max=(newest) value=[from] placeholder="any"; }))
        (migration::fields(version, newest, rename))
    };
    let retry = html! {
        p { "Every failed ticket of this workflow resumes, and runs only its failed tasks again." }
        button.primary name="action" value="retry" { "Retry them" }
    };
    html! {
        div #actions.buttons {
            @if newest > 1 { (dialog("migrate", "Migrate tickets", "Move tickets to another version", migrate)) }
            (dialog("retry", "Retry failed tickets", "Retry all failed tickets?", retry))
        }
    }
}
