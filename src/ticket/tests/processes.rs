//! Random graphs with `until` and `back_to`, under random outcomes, commands and migrations.
//!
//! What must hold is checked against the history and the calls, and not against the ticket's own books.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::random::for_each_seed;
use super::*;
use crate::workflow::Workflow;
use crate::workflow::definition::TaskDefinition;

/// A task, its pass and its item.
type RunName = (Name, u32, Option<u32>);

fn run_of(entry: &HistoryEntry) -> RunName {
    (entry.task.clone().unwrap(), entry.pass.unwrap_or(1), entry.item)
}

fn downstream(workflow: &Workflow, task: TaskIndex) -> BTreeSet<Name> {
    let mut tasks = BTreeSet::from([task]);
    for &task in &workflow.order {
        if tasks.contains(&task) {
            tasks.extend(&workflow[task].successors);
        }
    }
    tasks.into_iter().map(|task| workflow[task].id.clone()).collect()
}

impl Case {
    fn rewind_or_migrate(&mut self, definition: &Definition, rng: &mut Rng) {
        if rng.bool() {
            let task = rng.choice(&definition.tasks).unwrap().id.as_str().into();
            return drop(self.act(Action::Rewind { task }));
        }
        let mut target = definition.clone();
        target.tasks.push(TaskDefinition { id: "new".into(), ..TaskDefinition::default() });
        rng.shuffle(&mut target.tasks);
        let number = self.ticket.header().version + 1;
        let target = arbitrary::version(&target, number as i32, number).unwrap();
        let could_migrate = self.ticket.may_migrate();
        assert_eq!(self.act(Action::Migrate(Migration::new(target, BTreeMap::new()).unwrap())), could_migrate);
    }

    /// A task starts only when each predecessor has ended since the last return that reached it.
    fn assert_no_earlier_pass_counts(&self) {
        let workflow = &self.ticket.version().workflow;
        let mut ended = BTreeMap::<Name, u32>::new();
        // The pass in which each task last ended before such a return.
        let mut stale = BTreeMap::<Name, u32>::new();
        for entry in self.history.iter().filter(|entry| entry.undo.is_none() && entry.task.is_some()) {
            let (id, pass, _) = run_of(entry);
            let Some(task) = workflow.task_named(&id) else { continue };
            let target = match entry.kind {
                HistoryKind::Rewound => task,
                HistoryKind::WentBack => {
                    workflow.task_named(entry.detail.as_ref().unwrap().split([' ', ',']).nth(1).unwrap()).unwrap()
                }
                HistoryKind::Dispatched | HistoryKind::Waiting => {
                    assert!(pass > stale.get(&id).copied().unwrap_or(0), "{id} goes on in pass {pass}");
                    // An empty `for_each` ends without an entry.
                    for earlier in workflow[task].predecessors.iter().filter(|&&it| workflow[it].for_each.is_none()) {
                        let earlier = &workflow[*earlier].id;
                        assert!(ended.get(earlier) > stale.get(earlier), "{id} started before {earlier} had ended");
                    }
                    continue;
                }
                HistoryKind::Succeeded
                | HistoryKind::TaskFailed
                | HistoryKind::TaskSkipped
                | HistoryKind::TaskBypassed
                | HistoryKind::TaskWithdrawn => {
                    let latest = ended.entry(id).or_default();
                    *latest = pass.max(*latest);
                    continue;
                }
                _ => continue,
            };
            stale
                .extend(downstream(workflow, target).into_iter().filter_map(|id| Some((id.clone(), *ended.get(&id)?))));
        }
    }

    /// Returns how many races were run.
    fn assert_one_winner_each(&self) -> usize {
        let (workflow, tasks) = (&self.ticket.version().workflow, self.view().tasks);
        let status = |task: TaskIndex| tasks[&workflow[task].id].status;
        let has_won = |task| matches!(status(task), TaskStatus::Succeeded | TaskStatus::Bypassed | TaskStatus::Failed);
        let mut races = 0;
        for (task, definition) in workflow.indexed_tasks() {
            for &rival in definition.until.iter().filter(|&&rival| workflow[rival].until.contains(&task)) {
                assert!(!(has_won(task) && has_won(rival)), "{} and its rival have both won", definition.id);
                if [task, rival].iter().all(|&it| workflow[it].until.len() == 1 && status(it) != TaskStatus::Skipped) {
                    assert!(has_won(task) || has_won(rival), "neither {} nor its rival has won", definition.id);
                    races += 1;
                }
            }
        }
        races
    }

    /// Returns how many effects of passes but the last were compensated.
    fn assert_effects_undone_once(&self) -> usize {
        let workflow = &self.ticket.version().workflow;
        let has_undo = |(id, ..): &RunName| workflow.task_named(id).is_some_and(|task| workflow[task].undo.is_some());
        let may_have_worked = |entry: &&HistoryEntry| match entry.kind {
            HistoryKind::Succeeded | HistoryKind::AttemptLost => true,
            HistoryKind::AttemptFailed => entry.error.as_ref().unwrap().code != FailureCode::EngineRejected,
            _ => false,
        };
        let (undos, forward): (Vec<_>, Vec<_>) = self.history.iter().partition(|entry| entry.undo.is_some());
        let mut owed: BTreeSet<_> =
            forward.iter().copied().filter(may_have_worked).map(run_of).filter(has_undo).collect();
        if self.ticket.header().undo_ends_in.is_none() {
            let withdrawals = forward.iter().filter(|entry| entry.kind == HistoryKind::TaskWithdrawn);
            let withdrawn: BTreeSet<_> = withdrawals.map(|entry| run_of(entry)).collect();
            owed.retain(|(id, pass, _)| withdrawn.contains(&(id.clone(), *pass, None)));
        }
        let mut undone: Vec<_> = undos.into_iter().filter(|it| it.kind == HistoryKind::Succeeded).map(run_of).collect();
        undone.sort();
        assert_eq!(undone, Vec::from_iter(owed));
        undone.iter().filter(|(id, pass, _)| *pass < self.task(id).pass).count()
    }

    fn assert_no_key_serves_two_runs(&self) {
        let mut runs = BTreeMap::new();
        for call in &self.sent {
            let run = (&call.job.task, call.job.pass, Json::of(&call.job.input));
            assert_eq!(*runs.entry(call.idempotency_key()).or_insert(run.clone()), run);
        }
    }
}

#[test]
fn every_ticket_ends_races_have_one_winner_no_earlier_pass_counts_and_effects_are_undone_once() {
    let counts = std::sync::Mutex::new([0; 3]);
    for_each_seed(400, |rng| {
        let definition = arbitrary::process(rng);
        let mut case = Case::on(arbitrary::version(&definition, 1, 1).unwrap(), arbitrary::data(rng));
        case.world.quota = if rng.bool() { Quota::ONE_STEP } else { Quota::FULL };
        for _ in 0..rng.u8(..120) {
            let interferes = rng.u8(..3) == 0;
            if rng.u8(..12) == 0 { case.rewind_or_migrate(&definition, rng) } else { case.stir(rng, interferes) }
        }
        case.stir_to_the_end(rng);
        // Whatever has failed, compensations too, is mended in the end.
        if case.ticket.status() == Status::Failed || rng.u8(..3) == 0 {
            case.act(Action::Undo).ok();
            case.run_out();
        }
        case.assert_no_earlier_pass_counts();
        case.assert_no_key_serves_two_runs();
        let undone = case.assert_effects_undone_once();
        let races = if case.ticket.status() == Status::Completed { case.assert_one_winner_each() } else { 0 };
        let seen = [case.count(HistoryKind::WentBack), races, undone];
        counts.lock().unwrap().iter_mut().zip(seen).for_each(|(count, seen)| *count += seen);
    });
    let counts = counts.into_inner().unwrap();
    assert!(counts.iter().all(|&count| count > 20), "too few returns, races or undone passes: {counts:?}");
}
