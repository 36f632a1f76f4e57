//! Random accepted graphs, under random outcomes, orders, commands and migrations.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::workflow::Kind;
use crate::workflow::definition::TaskDefinition;

impl Case {
    pub(super) fn random(rng: &mut Rng) -> (Self, Definition) {
        let definition = arbitrary::definition(rng);
        (Self::on(arbitrary::version(&definition, 1, 1).unwrap(), arbitrary::data(rng)), definition)
    }

    /// Does one thing that the world might do, and checks that nothing started before its predecessors.
    pub(super) fn stir(&mut self, rng: &mut Rng, interfere: bool) {
        let (before, known) = (self.ticket.clone(), self.history.len());
        let signal = rng.choice(&before.version().workflow.tasks).and_then(|task| match &task.kind {
            Kind::Signal { name, .. } => Some(name),
            _ => None,
        });
        let queued = rng.choice(self.queued());
        let permit = rng.choice(self.permits()).filter(|permit| permit.stage != PermitStage::Held);
        match (rng.u8(..12), queued, signal) {
            (0 | 1, ..) if let Some(permit) = permit => {
                self.order_permit(permit.serial, permit.stage == PermitStage::Waiting);
            }
            (0..4, Some(work), _) => self.send(&work),
            (0..9, ..) if !self.open.is_empty() => {
                let replies = [
                    rejected(),
                    broke(),
                    Reply::TimedOut,
                    Reply::Unreachable { message: "connection refused".into() },
                    Reply::Accepted,
                ];
                let reply = replies.get(rng.usize(..24)).cloned().unwrap_or(Reply::Succeeded(json("{}")));
                self.answer_call(rng.usize(..self.open.len()), &reply);
            }
            (0..10, _, Some(name)) => drop(self.signal(name, "{}", None)),
            (10, ..) if interfere => {
                let pause = Action::Pause { stop_clock: rng.bool() };
                let rare = if rng.bool() { Action::Cancel } else { Action::Undo };
                let actions =
                    [pause, Action::Resume, Action::Resume, Action::Retry, Action::Retry, Action::Retry, rare];
                self.act(rng.choice(actions).unwrap()).ok();
            }
            _ => self.wait(Span::from_millis(1 << rng.u8(..20))),
        }
        let (workflow, tasks) = (&self.ticket.version().workflow, self.view().tasks);
        let starts =
            self.history[known..].iter().filter(|e| matches!(e.kind, HistoryKind::Dispatched | HistoryKind::Waiting));
        let has_gone_back = self.history[known..].iter().any(|entry| entry.kind == HistoryKind::WentBack);
        for entry in starts.filter(|entry| entry.undo.is_none() && !has_gone_back) {
            let task = &workflow[workflow.task_named(entry.task.as_ref().unwrap()).unwrap()];
            for &index in &task.predecessors {
                let earlier = &workflow[index].id;
                assert!(self.ticket.tasks()[&index].exit.is_some(), "{} before {earlier}", task.id);
                assert!(before.status() != Status::Undoing && tasks[earlier].finished_at <= Some(entry.at));
            }
        }
    }

    pub(super) fn stir_to_the_end(&mut self, rng: &mut Rng) {
        for _ in 0..20_000 {
            if self.ticket.is_at_rest() {
                return self.assert_each_ran_once();
            }
            self.act(Action::Resume).ok();
            self.stir(rng, false);
        }
        panic!("it does not end: {:#?}", self.view());
    }

    fn assert_each_ran_once(&self) {
        let mut seen = BTreeSet::new();
        for entry in self.history.iter().filter(|entry| entry.kind == HistoryKind::Succeeded) {
            assert!(seen.insert((&entry.task, entry.pass, entry.item, entry.undo)), "twice: {entry:?}");
        }
        if self.ticket.status() == Status::Completed {
            let open = [TaskStatus::Waiting, TaskStatus::Ready, TaskStatus::Running];
            assert!(!self.outcome().is_empty() && self.view().tasks.values().all(|task| !open.contains(&task.status)));
        }
    }

    fn position(&self, kind: HistoryKind, task: &str, undo: bool) -> Option<usize> {
        let is_it = |e: &HistoryEntry| e.kind == kind && e.task.as_deref() == Some(task) && e.undo.is_some() == undo;
        self.history.iter().position(is_it)
    }

    fn assert_undone_in_reverse(&self) {
        let workflow = &self.ticket.version().workflow;
        for task in workflow.tasks.iter().filter(|task| task.undo.is_some()) {
            let undone = self.position(HistoryKind::TaskUndone, &task.id, false);
            assert!(
                undone.is_some() || self.position(HistoryKind::Succeeded, &task.id, false).is_none(),
                "{}",
                task.id
            );
            for &earlier in task.predecessors.iter().filter(|_| undone.is_some()) {
                let began = self.position(HistoryKind::Dispatched, &workflow[earlier].id, true);
                assert!(began.is_none() || began > undone, "{} was undone too early", workflow[earlier].id);
            }
        }
    }
}

pub(super) fn for_each_seed(usual: u64, test: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    for seed in arbitrary::seeds(usual) {
        assert!(std::panic::catch_unwind(|| test(&mut Rng::with_seed(seed))).is_ok(), "seed {seed}");
    }
}

#[test]
fn every_ticket_ends_with_each_task_run_at_most_once_and_in_order() {
    for_each_seed(300, |rng| {
        let (mut case, _) = Case::random(rng);
        case.world.quota = if rng.bool() { Quota::ONE_STEP } else { Quota::FULL };
        (0..rng.u8(..60)).for_each(|_| case.stir(rng, true));
        case.stir_to_the_end(rng);
        if case.ticket.header().undo_ends_in.is_some() && case.error_code() != Some(FailureCode::CompensationFailed) {
            case.assert_undone_in_reverse();
        }
    });
}

fn edited(definition: &Definition, rng: &mut Rng) -> Definition {
    let mut edited = definition.clone();
    let (index, other) = (rng.usize(..edited.tasks.len()), rng.choice(&definition.tasks).unwrap().id.clone());
    match rng.u8(..5) {
        // It shares the ids of tasks and events, and nothing else.
        0 => edited = arbitrary::definition(rng),
        1 => edited.tasks[index].after.push(other),
        2 => {
            let gone = edited.tasks.remove(index).id;
            edited.tasks.iter_mut().for_each(|task| task.after.retain(|id| *id != gone));
        }
        3 => edited.tasks[index].after.push("new".into()),
        _ => edited.tasks[index].after.clear(),
    }
    edited.tasks.push(TaskDefinition { id: "new".into(), ..TaskDefinition::default() });
    rng.shuffle(&mut edited.tasks);
    edited
}

fn migrate_to(case: &mut Case, target: Arc<Version>) -> Result<(), Refusal> {
    case.act(Action::Migrate(Migration::new(target, BTreeMap::new()).unwrap()))
}

#[test]
fn a_migration_is_refused_without_a_trace_or_the_ticket_goes_on_to_its_end() {
    for_each_seed(400, |rng| {
        let (mut case, definition) = Case::random(rng);
        case.world.quota = if rng.bool() { Quota::ONE_STEP } else { Quota::FULL };
        for number in 2..5 {
            (0..rng.u8(..12)).for_each(|_| case.stir(rng, true));
            let Some(target) = arbitrary::version(&edited(&definition, rng), number, number as u32) else { continue };
            let (before, mut copy) = (Json::of(&case.view()), case.ticket.clone());
            let action = Action::Migrate(Migration::new(target.clone(), BTreeMap::new()).unwrap());
            let dry_run = case.world.with(|cx| copy.act(&action, &"tester".into(), cx));
            assert_eq!(migrate_to(&mut case, target), dry_run);
            assert_eq!(Json::of(&case.view()) == before, dry_run.is_err());
        }
        case.stir_to_the_end(rng);
    });
}

#[test]
fn a_target_that_differs_only_ahead_is_always_accepted() {
    for_each_seed(300, |rng| {
        let (mut case, mut definition) = Case::random(rng);
        (0..rng.u8(..25)).for_each(|_| case.stir(rng, true));
        if case.ticket.may_cancel().is_err() {
            return;
        }
        let ahead = case.view().tasks.into_iter().filter(|(_, task)| task.status == TaskStatus::Waiting);
        let ahead: Vec<_> = ahead.map(|(id, _)| id).collect();
        let mut target = arbitrary::version(&definition, 2, 2).unwrap();
        if let Some(task) =
            definition.tasks.iter_mut().find(|task| ahead.contains(&task.id.as_str().into()) && rng.bool())
        {
            (task.bypass_if, task.deadline) = (None, Some(span("1h")));
            let after = vec![task.id.clone()];
            definition.tasks.insert(0, TaskDefinition { id: "new".into(), after, ..TaskDefinition::default() });
            target = arbitrary::version(&definition, 2, 2).unwrap_or(target);
        }
        assert_eq!(migrate_to(&mut case, target), Ok(()));
        case.stir_to_the_end(rng);
    });
}
