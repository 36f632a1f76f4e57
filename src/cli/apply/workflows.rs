//! Plans the publishing of workflows: those that differ from their default version, each after those that it calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::settings::Ahead;
use super::{Service, Step};
use crate::cli::check::describe;
use crate::cli::files::{Entry, Faults, Kind};
use crate::value::{Json, Name, VersionId};
use crate::workflow::{Changes, Definition, Diff, FieldChange, NodeChange, Version, Workflow, call_cycle};

/// A workflow's default version.
struct Published {
    newest_version: u32,
    definition: Definition,
    workflow: Workflow,
}

async fn published(service: &Service, name: &str) -> Result<Option<Published>> {
    #[derive(Deserialize)]
    struct Answer {
        newest_version: u32,
        definition: Json,
    }
    let Some(Answer { newest_version, definition }) = service.get(Kind::Workflow, name).await? else { return Ok(None) };
    let unreadable = |cause| anyhow::anyhow!("the workflow {name}: {cause}; is the service newer than this program?");
    let workflow = Workflow::load(definition.text()).map_err(unreadable)?;
    Ok(Some(Published {
        newest_version,
        definition: Definition::load(definition.text()).map_err(unreadable)?,
        workflow,
    }))
}

pub(super) async fn plan(
    service: &Service,
    entries: &[Entry],
    ahead: &mut Ahead,
    faults: &mut Faults,
) -> Result<Vec<Step>> {
    let mut given = Vec::new();
    for entry in entries {
        match entry.workflow(faults) {
            Some((definition, workflow)) => given.push((entry, definition, workflow)),
            None => _ = ahead.workflows.insert(entry.name.clone(), None),
        }
    }
    let calls = given.iter().map(|(.., workflow)| (workflow.name.clone(), workflow.calls()));
    let calls = with_callees(service, calls.collect(), entries).await?;
    let order = callees_first(&calls);
    given.sort_by_key(|(.., workflow)| order.get_index_of(&workflow.name));

    let mut steps = Vec::new();
    for (entry, definition, workflow) in given {
        if let Some(cycle) = call_cycle(&workflow, |name| calls.get(name).cloned().unwrap_or_default()) {
            faults.add(&entry.origin, describe(&cycle));
        }
        let old = published(service, &entry.name).await?;
        let (body, newest) = (Json::of(&definition), old.as_ref().map_or(0, |old| old.newest_version));
        if old.as_ref().is_some_and(|old| Json::of(&old.definition) == body) {
            continue;
        }
        // With `base_version`, whatever someone else publishes in the meantime is not passed over unseen.
        let path = format!("workflows?base_version={newest}");
        let mut missing = Vec::new();
        for calendar in &workflow.calendars {
            missing.extend(service.get::<IgnoredAny>(Kind::Calendar, calendar).await?.is_none().then_some(calendar));
        }
        let will_exist = |name: &str| ahead.calendars.contains(name) || missing.iter().all(|missing| *missing != name);
        for violation in workflow.check_calendars(will_exist).err().unwrap_or_default() {
            faults.add(&entry.origin, describe(&violation));
        }
        // The service would miss calendars that are yet to come, and follow calls through versions that are to be replaced.
        if missing.is_empty() && (workflow.calls().is_empty() || ahead.workflows.is_empty()) {
            let tried = service.send::<IgnoredAny>(Method::POST, &format!("{path}&dry_run=true"), Some(&body)).await?;
            faults.keep(&entry.origin, tried.map_err(|refusal| refusal.detail));
        }
        let diff = old.map(|old| Diff::between(&old.definition, &old.workflow, &definition, &workflow));
        let (name, is_new, summary) = (entry.name.clone(), diff.is_none(), diff.map(summary).unwrap_or_default());
        let version = Version { id: VersionId(0), number: newest + 1, workflow };
        ahead.workflows.insert(name.clone(), Some(Arc::new(version)));
        steps.push(Step { kind: Kind::Workflow, name, is_new, summary, method: Method::POST, path, body });
    }
    Ok(steps)
}

/// Adds what the published workflows call that these lead to. The result is the graph of calls as it will be.
async fn with_callees(
    service: &Service,
    mut calls: BTreeMap<Name, Vec<Name>>,
    entries: &[Entry],
) -> Result<BTreeMap<Name, Vec<Name>>> {
    let mut to_visit: Vec<_> = calls.values().flatten().cloned().collect();
    while let Some(name) = to_visit.pop() {
        if calls.contains_key(&name) {
            continue;
        }
        let is_faulty = entries.iter().any(|entry| entry.name == name);
        let found = if is_faulty { None } else { published(service, &name).await? };
        if found.is_none() && !is_faulty {
            eprintln!("warning: the workflow {name} is called, but is neither published nor in these files");
        }
        let callees = found.map(|found| found.workflow.calls()).unwrap_or_default();
        to_visit.extend(callees.iter().cloned());
        calls.insert(name, callees);
    }
    Ok(calls)
}

/// It leaves out those that lead to a cycle.
fn callees_first(calls: &BTreeMap<Name, Vec<Name>>) -> IndexSet<&Name> {
    let (mut order, mut grew) = (IndexSet::new(), true);
    while std::mem::take(&mut grew) {
        for (name, callees) in calls {
            grew |= callees.iter().all(|callee| order.contains(callee)) && order.insert(name);
        }
    }
    order
}

fn summary(Diff { settings, tasks, events, .. }: Diff) -> String {
    let names = |fields: &[FieldChange]| fields.iter().map(|change| change.field.clone()).collect::<Vec<_>>();
    let mut parts = names(&settings);
    for (what, Changes { added, removed, changed }) in [("task", tasks), ("event", events)] {
        parts.extend(added.iter().map(|id| format!("{what} {id} added")));
        parts.extend(removed.iter().map(|id| format!("{what} {id} removed")));
        parts.extend(
            changed.iter().map(|NodeChange { id, fields }| format!("{what} {id} ({})", names(fields).join(", "))),
        );
    }
    if parts.is_empty() { "only its order or spelling".into() } else { parts.join(", ") }
}
