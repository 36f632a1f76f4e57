//! Checks joins against the ways that a ticket can go.
//!
//! Each event gets the formula under which it fires. Its variables are the decisions upstream: whether each
//! `when` holds, whether each task with an `on_error` emit fails, and whether each with an `until` is withdrawn.
//! A bypass needs none, since it fires what a run with no true `when` would, nor does a `back_to`, which fires nothing.
//! A task needs no `join` if all that it awaits has one formula, and
//! `join: all` is refused if the formulas cannot hold together.

use rustc_hash::FxHashMap;

use super::formula::{Formula, Formulas};
use crate::workflow::ViolationCode::{AmbiguousBranch, FlowDirectionConflict};
use crate::workflow::violation::{ViolationReport, listing, quote};
use crate::workflow::{Condition, Definition, EventIndex, Join, Task, TaskIndex, UNLINKED, Workflow};

pub fn check(definition: &Definition, workflow: &Workflow, report: &mut ViolationReport) {
    let fires = workflow.events.iter().map(|event| event.emitter.is_none().then_some(Formula::ALWAYS)).collect();
    let mut branches = Branches { workflow, report, formulas: Formulas::new(), fires };
    for &task in &workflow.order {
        let written = &definition.tasks[task.0 as usize];
        let is_fully_linked = workflow[task].awaits.len() >= written.awaits.len() + written.after.len();
        if let Some(runs) = is_fully_linked.then(|| branches.runs(task, written.join)).flatten() {
            branches.emit(&workflow[task], runs);
        }
    }
}

struct Branches<'a> {
    workflow: &'a Workflow,
    report: &'a mut ViolationReport,
    formulas: Formulas,
    /// By event. None downstream of a cycle or an unknown id, where nothing can be said.
    fires: Vec<Option<Formula>>,
}

impl Branches<'_> {
    /// The formula under which a task runs. After a violation it is that of `join: any`, the likely fix.
    fn runs(&mut self, task: TaskIndex, join: Option<Join>) -> Option<Formula> {
        let awaited = self.workflow[task].awaits.iter().map(|&event| Some((self.fires[event.0 as usize]?, event)));
        let mut awaited = awaited.collect::<Option<Vec<_>>>()?;
        // Oldest first, so that each operand adds to the top of the diagram.
        awaited.sort_unstable();
        awaited.dedup_by_key(|&mut (formula, _)| formula);
        match (join, awaited.as_slice()) {
            (_, [(only, _)]) => return Some(*only),
            (Some(Join::All), _) => match self.all(&awaited) {
                Ok(all) => return Some(all),
                Err(exclusive) => self.refuse_exclusive(task, exclusive),
            },
            (None, _) => self.refuse_ambiguous(task, &awaited),
            (Some(Join::Any), _) => {}
        }
        Some(awaited.iter().fold(Formula::NEVER, |any, &(fires, _)| self.formulas.or(any, fires)))
    }

    /// The formula under which all fire, or else the first few that cannot fire together.
    fn all<'a>(&mut self, awaited: &'a [(Formula, EventIndex)]) -> Result<Formula, &'a [(Formula, EventIndex)]> {
        awaited.iter().enumerate().try_fold(Formula::ALWAYS, |all, (position, &(fires, _))| {
            Some(self.formulas.and(all, fires)).filter(|&all| all != Formula::NEVER).ok_or(&awaited[..=position])
        })
    }

    fn emit(&mut self, task: &Task, mut runs: Formula) {
        let formulas = &mut self.formulas;
        if !task.until.is_empty() {
            let (stays, _is_withdrawn) = formulas.choice();
            runs = formulas.and(runs, stays);
        }
        let (mut fails, mut succeeds) = (Formula::NEVER, runs);
        if task.emits.iter().any(|emit| matches!(emit.condition, Condition::OnError)) {
            let (yes, no) = formulas.choice();
            (fails, succeeds) = (formulas.and(runs, yes), formulas.and(runs, no));
        }
        // Within a task equal expressions are the same decision. Between tasks the data may have been patched.
        let mut holds = FxHashMap::default();
        let mut none_holds = succeeds;
        for emit in &task.emits {
            let Condition::When(expression) = &emit.condition else { continue };
            holds.entry(expression.source()).or_insert_with(|| {
                let (yes, no) = formulas.choice();
                none_holds = formulas.and(none_holds, no);
                formulas.and(succeeds, yes)
            });
        }
        for emit in task.emits.iter().filter(|emit| emit.event != UNLINKED) {
            self.fires[emit.event.0 as usize] = Some(match &emit.condition {
                Condition::Always => succeeds,
                Condition::When(expression) => holds[expression.source()],
                Condition::Otherwise => none_holds,
                Condition::OnError => fails,
            });
        }
    }

    fn refuse_exclusive(&mut self, task: TaskIndex, awaited: &[(Formula, EventIndex)]) {
        let nodes = nodes(self.workflow, task, awaited);
        let (id, ways) = (quote(nodes[0]), listing(&nodes[1..]));
        let message =
            format!("task {id} can never run: it has `join: all`, but {ways} exclude each other; use `join: any`");
        self.report.add(FlowDirectionConflict, task.pointer("join"), &nodes, message);
    }

    fn refuse_ambiguous(&mut self, task: TaskIndex, awaited: &[(Formula, EventIndex)]) {
        let advice = match self.all(awaited) {
            Ok(_) => "add `join: any` to run it if one happened, or `join: all` to run it only if all did",
            Err(_) => "they exclude each other, so add `join: any`",
        };
        let nodes = nodes(self.workflow, task, awaited);
        let (id, ways) = (quote(nodes[0]), listing(&nodes[1..]));
        let message = format!("task {id} waits for {ways}, and one can be skipped while another is not; {advice}");
        self.report.add(AmbiguousBranch, format!("/tasks/{}", task.0), &nodes, message);
    }
}

/// The task, then what it waits for.
fn nodes<'a>(workflow: &'a Workflow, task: TaskIndex, awaited: &[(Formula, EventIndex)]) -> Vec<&'a str> {
    [&*workflow[task].id].into_iter().chain(awaited.iter().map(|&(_, event)| &*workflow[event].id)).collect()
}
