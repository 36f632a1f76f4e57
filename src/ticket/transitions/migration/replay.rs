//! Walks the target's graph in order, with the results that the ticket already has.

use std::collections::BTreeMap;

use super::trial::Trial;
use crate::ticket::model::{Exit, JoinCount, Phase, Step};
use crate::ticket::transitions::context::Context;
use crate::ticket::transitions::scope::TaskScope;
use crate::value::Name;
use crate::workflow::{Condition, TaskIndex, ViolationCode};

impl Trial<'_> {
    pub(super) fn replay(&mut self, cx: &mut Context) {
        let target = self.target();
        let mut counts: Vec<_> = target.tasks.iter().map(|task| JoinCount::new(target, task)).collect();
        for &task in &target.order {
            let Some(exit) = self.apply_join(task, counts[task.0 as usize], cx) else { continue };
            for (event, fired) in exit.events(&target[task]) {
                if let Some(next) = target[event].awaiter {
                    counts[next.0 as usize].count_event(fired);
                }
            }
            if self.new.tasks().get(&task).is_none_or(|state| state.exit.as_ref() != Some(&exit)) {
                self.new.edit_task(task, |state| state.exit = Some(exit));
            }
        }
    }

    /// Gives a task the state that its join implies. Returns its exit, if it has settled.
    fn apply_join(&mut self, task: TaskIndex, count: JoinCount, cx: &mut Context) -> Option<Exit> {
        let target = self.target();
        let verdict = count.verdict(target[task].join);
        if let Some(state) = self.new.tasks().get(&task).filter(|state| state.phase != Phase::Waiting) {
            let (started, exit) = (state.started_at.is_some(), state.exit.clone());
            if started || verdict == Some(true) {
                self.check_join(task, verdict, exit.is_some());
                return exit.map(|exit| self.decide_again(task, exit, cx));
            }
            self.new.reset_task(task, Phase::Waiting);
        }
        match verdict {
            Some(true) => self.new.edit_task(task, |state| state.phase = Phase::Enabled),
            Some(false) => self.new.edit_task(task, |state| state.phase = Phase::Skipped),
            None if count == JoinCount::new(target, &target[task]) => {}
            None => self.new.edit_task(task, |state| state.join = Some(count)),
        }
        (verdict == Some(false)).then_some(Exit::Skipped)
    }

    fn check_join(&mut self, task: TaskIndex, verdict: Option<bool>, finished: bool) {
        let target = self.target();
        let id = &target[task].id;
        match verdict {
            Some(true) => self.check_not_outdated(task),
            Some(false) => {
                let (code, has) = match finished {
                    true => (ViolationCode::TaskEventConflict, "has finished"),
                    false => (ViolationCode::FlowDirectionConflict, "has started"),
                };
                let message = format!(
                    "task {id:?} {has}, but would lie on a branch that the ticket did not take; keep it on its branch"
                );
                self.refuse(code, vec![id.clone()], message);
            }
            None => {
                let unsettled = |task: &&TaskIndex| !self.new.has_settled(**task);
                let earlier: Vec<_> =
                    target[task].predecessors.iter().filter(unsettled).map(|&task| target[task].id.clone()).collect();
                let message = format!(
                    "task {id:?} has started, but would follow {earlier:?}, which has not finished; \
                     put new tasks after those that have started, or name a renamed task in `rename`"
                );
                self.refuse(ViolationCode::TaskOrderConflict, [vec![id.clone()], earlier].concat(), message);
            }
        }
    }

    /// A task that a migration has dropped misses the passes that begin while it is away.
    fn check_not_outdated(&mut self, task: TaskIndex) {
        let (target, state) = (self.target(), self.new.task(task));
        let was_dropped = self.sources.get(&task).is_some_and(|&old| self.old.is_retired(old));
        let ran_again = |&&earlier: &&TaskIndex| {
            let theirs = self.new.task(earlier);
            theirs.passes.earlier > 0
                && (theirs.start_order > state.start_order || theirs.finished_at > state.started_at)
        };
        if let Some(&earlier) =
            target[task].predecessors.iter().find(ran_again).filter(|_| was_dropped && state.started_at.is_some())
        {
            let (id, earlier) = (target[task].id.clone(), target[earlier].id.clone());
            let message = format!(
                "task {id:?} ran before the latest pass of {earlier:?}, and would not run again; give it a new id"
            );
            self.refuse(ViolationCode::TaskOrderConflict, vec![id, earlier], message);
        }
    }

    /// The declared events of a finished task in the old version, and whether each fired.
    fn decisions(&self, task: TaskIndex, exit: &Exit) -> BTreeMap<Name, bool> {
        let source = &self.old.version().workflow;
        let before = self.sources.get(&task).and_then(|&old| self.old.definition(Step::forward(old)));
        let events = before.into_iter().flat_map(|before| exit.events(before));
        events
            .filter(|&(event, _)| !source[event].private)
            .map(|(event, fired)| (source[event].id.clone(), fired))
            .collect()
    }

    /// Decisions taken stand, and new `when` emits are evaluated on the stored outputs.
    fn decide_again(&mut self, task: TaskIndex, mut exit: Exit, cx: &mut Context) -> Exit {
        let target = self.target();
        let (id, decisions) = (&target[task].id, self.decisions(task, &exit));
        if let Exit::Success(held) = &mut exit {
            held.clear();
            for (position, emit) in (0..).zip(&target[task].emits) {
                let Condition::When(condition) = &emit.condition else { continue };
                let holds = match decisions.get(&target[emit.event].id) {
                    Some(&fired) => Ok(fired),
                    None if self.new.phase(task) == Phase::Bypassed => Ok(false),
                    None => cx.evaluator.test(condition, &TaskScope::new(&self.new, task, cx.now)),
                };
                match holds {
                    Ok(holds) => held.extend(holds.then_some(position)),
                    Err(cause) => {
                        let message = format!("a new emit of the finished task {id:?} cannot be evaluated: {cause}");
                        self.refuse(ViolationCode::DataFlowConflict, vec![id.clone()], message);
                    }
                }
            }
        }
        for (event, fires) in exit.events(&target[task]).map(|(event, fires)| (&target[event], fires)) {
            if !event.private && decisions.get(&event.id) == Some(&!fires) {
                let (did, would) = if fires { ("did not fire", "would") } else { ("fired", "would not") };
                let message = format!(
                    "task {id:?} {did} {:?}, and with its new emits it {would}; keep the decision that it took",
                    event.id
                );
                self.refuse(ViolationCode::TaskEventConflict, vec![id.clone(), event.id.clone()], message);
            }
        }
        exit
    }
}
