//! A workflow's versions, and the tickets that are on each.

use maud::{Markup, html};

use crate::api::{Paging, Result, VersionSummary, WorkflowVersion};
use crate::console::parts::{self, Tone, badge};
use crate::console::session::Session;
use crate::console::text;
use crate::store::Count;
use crate::ticket::Status;
use crate::value::Time;

const SHOWN_VERSIONS: i32 = 20;
/// Of the versions that failed tickets were left on.
const NAMED_VERSIONS: usize = 5;
/// Each with its `status` in a search.
const COLUMNS: [(&str, &[Status]); 3] = [
    ("unfinished", &[Status::Running, Status::Paused, Status::Undoing]),
    ("failed", &[Status::Failed]),
    ("completed", &[Status::Completed]),
];

pub struct Versions {
    /// Those around the one that is shown.
    listed: Vec<VersionSummary>,
    /// For each column, a count for each listed version.
    counts: Vec<Vec<Count>>,
    /// The versions that still have failed tickets, although tickets belong on another. Newest first.
    left_behind: Vec<(i32, Count)>,
}

impl Versions {
    /// Tickets belong on the version that a migration has just aimed at, or else on the default or a later one.
    pub async fn read(session: &Session, shown: &WorkflowVersion, migrated_to: Option<u32>) -> Result<Self> {
        let (Session { api, viewer, .. }, name) = (session, &shown.name);
        let after = ((shown.version + SHOWN_VERSIONS / 2).min(shown.newest_version) - SHOWN_VERSIONS).max(0);
        let around = Paging { limit: Some(SHOWN_VERSIONS as usize), cursor: Some(after.to_string()) };
        let listed = api.versions(viewer, name, &around).await?.items;
        let numbers: Vec<_> = listed.iter().map(|version| version.version).collect();
        let mut counts = Vec::new();
        for (_, statuses) in COLUMNS {
            counts.push(api.count_on_versions(viewer, name, &numbers, statuses).await?);
        }
        let is_left =
            |&number: &i32| migrated_to.map_or(number < shown.default_version, |to| number.cast_unsigned() != to);
        let left: Vec<_> = (1..=shown.newest_version).rev().filter(is_left).collect();
        let failed = api.count_on_versions(viewer, name, &left, &[Status::Failed]).await?;
        let left_behind = left.into_iter().zip(failed).filter(|(_, count)| count.at_least > 0).collect();
        Ok(Self { listed, counts, left_behind })
    }

    pub fn notices(&self, shown: &WorkflowVersion) -> Markup {
        let WorkflowVersion { name, version, default_version, newest_version, .. } = shown;
        let link = |number: i32| html! { a href={ "?version=" (number) } { "version " (number) } };
        html! {
            @if newest_version != version || default_version != version {
                p #newer.notice.busy {
                    @if newest_version != version { "There is a newer " (link(*newest_version)) ". " }
                    "New tickets start on " @if default_version == version { "this one" } @else { (link(*default_version)) }
                    ", which is the default."
                }
            }
            @if !self.left_behind.is_empty() {
                p #left-behind.notice.warn {
                    "Failed tickets stay on their version when a workflow's tickets are migrated: "
                    @for (index, &(number, count)) in self.left_behind.iter().take(NAMED_VERSIONS).enumerate() {
                        @if index > 0 { ", " }
                        a href=(tickets(name, number, "failed")) { (parts::count(count)) " on version " (number) }
                    }
                    @if self.left_behind.len() > NAMED_VERSIONS { ", and more on older ones" }
                    ". A retry runs them on that version, so migrate each from its own page first if it needs a fix."
                }
            }
        }
    }

    pub fn card(&self, shown: &WorkflowVersion, now: Time) -> Markup {
        let rows = html! {
            @for (row, version) in self.listed.iter().enumerate().rev() {
                tr aria-current=[(version.version == shown.version).then_some("true")] {
                    td {
                        a.tight href={ "?version=" (version.version) } { "Version " (version.version) }
                        @if version.is_default { " " (badge(Tone::Good, "default")) }
                        div.faint {
                            @if let Some(at) = version.published_at { (text::relative(at.0, now)) }
                            " by " (text::name(&version.published_by))
                        }
                    }
                    @for ((status, _), counts) in COLUMNS.iter().zip(&self.counts) {
                        td { a href=(tickets(&shown.name, version.version, status)) { (parts::count(counts[row])) } }
                    }
                }
            }
        };
        let table = parts::table(&["Version", "Under way", "Failed", "Completed"], rows);
        parts::card("versions", "Versions", "and their tickets", table)
    }
}

fn tickets(workflow: &str, version: i32, status: &str) -> String {
    parts::link("/console/tickets", [("workflow", workflow), ("version", &version.to_string()), ("status", status)])
}
