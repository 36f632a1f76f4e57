//! The workflows and calendars that one file of tests runs with.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::case::{Answers, TestFile};
use crate::calendar::{Calendar, Calendars};
use crate::cli::files::{self, Entry, Faults, Kind};
use crate::value::{Name, VersionId};
use crate::workflow::{self, Version};

pub struct Library {
    /// The workflow under test.
    pub subject: Arc<Version>,
    /// That, and those of the workflows that it leads to which were found.
    pub versions: BTreeMap<Name, Arc<Version>>,
    pub calendars: Calendars,
}

impl Library {
    /// It looks in what the file says to `use`, then in what was `given` with it, and then beside it.
    pub fn load(entry: &Entry, file: &TestFile, given: &[Entry], faults: &mut Faults) -> Option<Self> {
        let folder = entry.file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let (faults_before, mut faults_beside) = (faults.0.len(), Faults::default());
        let used = files::read(&Vec::from_iter(file.sources.iter().flatten().map(|path| folder.join(path))), faults);
        let mut beside = files::contents(folder).ok().filter(|_| file.sources.is_none()).unwrap_or_default();
        beside.retain(|path| !path.is_dir());
        let beside = files::read(&beside, &mut faults_beside);
        let of_kind = |kind| used.iter().chain(given).chain(&beside).filter(move |entry| entry.kind == kind);

        let (mut versions, mut to_visit) = (BTreeMap::new(), vec![file.workflow.clone()]);
        while let Some(name) = to_visit.pop() {
            let found = of_kind(Kind::Workflow).find(|entry| entry.name == name && !versions.contains_key(&name));
            if let Some((_, workflow)) = found.and_then(|entry| entry.workflow(faults)) {
                to_visit.extend(workflow.calls());
                versions.insert(name, Arc::new(Version { id: VersionId(versions.len() as i32), number: 1, workflow }));
            }
        }
        let mut calendars = BTreeMap::new();
        for mut entry in of_kind(Kind::Calendar).cloned() {
            let definition = entry.fill_in_variables().and_then(|()| entry.parse());
            if let Some(definition) = faults.keep(&entry.origin, definition) {
                calendars.entry(Name::from(entry.name)).or_insert_with(|| Calendar::new(definition, 1));
            }
        }
        let named: BTreeSet<_> = versions.values().flat_map(|version| &version.workflow.calendars).collect();
        for name in named.into_iter().filter(|name| !calendars.contains_key(*name)) {
            faults.add(&entry.origin, format!("there is no calendar {name:?}; `use` the file that has it"));
        }
        if faults.0.len() > faults_before {
            return None;
        }
        let Some(subject) = versions.get(&file.workflow).cloned() else {
            // Files that the test does not name matter only if one of them may be the one that is missing.
            faults.0.append(&mut faults_beside.0);
            let advice = "workflow: give its name, and with `use` the file or folder that it is in";
            faults.add(&entry.origin, format!("there is no workflow {:?}; under {advice}", file.workflow));
            return None;
        };
        Some(Self { subject, versions, calendars: calendars.into_iter().collect() })
    }

    /// Refuses answers that no task would ever get, since a test with those would not test what it seems to.
    pub fn check(&self, key: &str, Answers(answers): &Answers) -> Result<(), String> {
        let (name, id) = key.split_once('.').unwrap_or((&self.subject.workflow.name, key));
        let workflow = &self.versions.get(name).ok_or_else(|| format!("there is no workflow {name:?}"))?.workflow;
        let is_undo = workflow.tasks.iter().any(|task| task.undo.as_ref().is_some_and(|undo| undo.task == id));
        match workflow.task_named(id).map(|task| &workflow[task].kind) {
            None if !is_undo => {
                let ids: Vec<_> = workflow.tasks.iter().map(|task| task.id.as_str()).collect();
                Err(format!("{name} has no such task; it has {}", ids.join(", ")))
            }
            Some(workflow::Kind::Sleep(_)) => Err("a sleep takes no answer".into()),
            Some(workflow::Kind::Signal { .. }) if answers.iter().any(|answer| answer.fails()) => {
                Err("a signal cannot fail; for one that never comes, give `[]`".into())
            }
            _ => Ok(answers.iter().try_for_each(|answer| answer.check())?),
        }
    }
}
