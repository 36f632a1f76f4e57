//! Migrating and retrying all of a workflow's tickets, and deleting it.

use std::sync::Arc;

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::api::{Admin, Api, Principal, Result, WorkflowMigration, WorkflowVersion};
use crate::console::parts::{self, Tone, dialog, field, hidden};
use crate::console::{idempotency, migration, text, ticket};
use crate::runtime::BulkRefusal;
use crate::store::Role;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BulkButton {
    Retry,
    DryRun,
    Migrate,
    Delete,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BulkForm {
    action: BulkButton,
    /// Drawn anew for each page. It tells a second click from the same request made on a later page.
    #[serde(default = "idempotency::nonce")]
    nonce: u64,
    from: Option<u32>,
    #[serde(default)]
    version: String,
    #[serde(default)]
    rename: String,
    reason: Option<String>,
}

/// How many tickets a form has changed. It travels in the address of the page that shows it.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Counts {
    done: Option<u64>,
    #[serde(default)]
    refused: u64,
    /// The version that they moved to. None for a retry.
    pub to: Option<u32>,
}

#[derive(Clone)]
pub struct BulkReport {
    pub counts: Counts,
    pub refusals: Arc<[BulkRefusal]>,
}

impl BulkForm {
    pub fn is_dry_run(&self) -> bool {
        self.action == BulkButton::DryRun
    }

    pub fn deletes(&self) -> bool {
        self.action == BulkButton::Delete
    }

    pub async fn submit(self, api: Api, by: Admin, workflow: String) -> Result<BulkReport> {
        if self.deletes() {
            api.delete_workflow(&by, &workflow).await?;
            return Ok(BulkReport { counts: Counts::default(), refusals: Arc::default() });
        }
        if self.action == BulkButton::Retry {
            let report = api.retry_workflow(&by, &workflow, self.reason).await?;
            let counts = Counts { done: Some(report.retried), refused: report.refused, to: None };
            return Ok(BulkReport { counts, refusals: Arc::default() });
        }
        let version = migration::version_number("version", &self.version)?;
        let to = WorkflowMigration {
            version,
            from: self.from,
            rename: Some(migration::renames(&self.rename)?),
            reason: self.reason.clone(),
        };
        let report = api.migrate_workflow(&by, &workflow, to, self.is_dry_run()).await?;
        let counts = Counts { done: Some(report.migrated), refused: report.refused, to: Some(version) };
        Ok(BulkReport { counts, refusals: report.refusals.into() })
    }
}

impl Counts {
    pub fn query(self) -> [(&'static str, Option<u64>); 3] {
        [("done", self.done), ("refused", Some(self.refused)), ("to", self.to.map(u64::from))]
    }
}

impl BulkReport {
    pub fn notice(&self, dry_run: bool) -> Markup {
        let Counts { done: Some(done), refused: count, to } = self.counts else { return html! {} };
        let done = text::counted(done, "ticket");
        let refused = text::number(count);
        let rows = html! {
            @for refusal in self.refusals.iter() {
                tr { td { (parts::ticket_link(refusal.ticket)) } td.prose { (parts::violations(&refusal.violations)) } }
            }
        };
        html! {
            p #notice.notice.(if count == 0 { Tone::Good } else { Tone::Warn }) role="status" {
                @match to {
                    None => { "Retried " (done) ". Beyond retry: " (refused) "." }
                    Some(version) if dry_run => {
                        "Dry run: " b { (done) } " would move to version " (version) ", and " b { (refused) } " would be refused. Nothing was changed."
                    }
                    Some(version) => {
                        "Moved " b { (done) } " to version " (version) ", and refused " b { (refused) } "."
                        @if count > 0 && self.refusals.is_empty() { " A dry run says why." }
                    }
                }
            }
            @if !self.refusals.is_empty() {
                (parts::card("refusals", "Refused", format!("{} of {refused}", self.refusals.len()), parts::table(&["Ticket", "Why"], rows)))
            }
        }
    }
}

/// `sent` is the form that was just sent, so that a migration can follow its dry run unchanged.
pub fn buttons(principal: &Principal, shown: &WorkflowVersion, sent: Option<&BulkForm>) -> Markup {
    if principal.role < Role::Admin {
        return html! {};
    }
    let newest = shown.newest_version.cast_unsigned();
    let number = shown.version.to_string();
    let (from, version, rename) = sent.map_or((None, &*number, ""), |form| (form.from, &form.version, &form.rename));
    let nonce = hidden("nonce", idempotency::nonce());
    let reason = ticket::reason_field(sent.and_then(|form| form.reason.as_ref()));
    let migrate = html! {
        (nonce)
        p { "Each running or paused ticket moves if that is safe, and otherwise stays as it is." }
        (field("From version", html! { input type="number" name="from" min="1" max=(newest) value=[from] placeholder="any"; }))
        (reason)
        (migration::fields(version, newest, rename))
    };
    let retry = html! {
        (nonce)
        p { "Every failed ticket of this workflow resumes, and runs only its failed tasks again." }
        (reason)
        button.primary name="action" value="retry" { "Retry them" }
    };
    let delete = html! {
        (nonce)
        p { "All of its versions go for good. That is refused while a ticket, a schedule or another workflow needs it." }
        button.danger name="action" value="delete" { "Delete the workflow" }
    };
    html! {
        div #actions.buttons {
            @if newest > 1 { (dialog("migrate", "Migrate tickets", "Move tickets to another version", migrate)) }
            (dialog("retry", "Retry failed tickets", "Retry all failed tickets?", retry))
            (dialog("delete", "Delete", "Delete this workflow?", delete))
        }
    }
}
