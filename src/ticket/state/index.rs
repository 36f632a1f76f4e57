//! Lookups derived from a ticket's tasks and runs, so that no step scans the whole ticket.

use std::collections::{BTreeMap, BTreeSet};

use crate::ticket::model::{AttemptStage, Phase, Run, RunId, RunState, Step, TaskState};
use crate::value::{Name, TicketId, Time};
use crate::workflow::TaskIndex;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub enabled: BTreeSet<TaskIndex>,
    /// Enabled too, but waiting for the undo of an earlier pass.
    pub deferred: BTreeSet<TaskIndex>,
    pub active: BTreeSet<TaskIndex>,
    pub withdrawing: BTreeSet<TaskIndex>,
    pub undo_due: BTreeSet<TaskIndex>,
    pub undoing: BTreeSet<TaskIndex>,
    /// Active tasks that have their result, and whose emits are yet to be followed.
    pub finishing: BTreeSet<TaskIndex>,
    /// The items of all `for_each` tasks.
    pub items: usize,
    /// How many of its tasks are kept from earlier passes.
    pub earlier_passes: usize,
    /// How many runs have their input from each edition of the data but the first.
    pub editions: BTreeMap<u32, usize>,
    /// The items of each step that have failed for good.
    pub failed: BTreeMap<Step, BTreeSet<u32>>,
    /// The runs that wait for a permit.
    pub parked: BTreeSet<RunId>,
    /// Those and all others that have a permit and have not ended, by its serial.
    pub permits: BTreeMap<u32, RunId>,
    /// The items of each step that have a run and wait for a slot: those to be tried again, and compensations.
    pub queued: BTreeMap<Step, BTreeSet<u32>>,
    /// Runs that an engine or a child is working on.
    pub busy: BTreeSet<RunId>,
    /// The runs with an open attempt, by its serial.
    pub attempts: BTreeMap<u32, RunId>,
    /// The runs with an attempt that an operator has released, by its serial, and when each gives up its slot.
    pub released: BTreeMap<u32, RunId>,
    pub released_until: BTreeSet<(Time, u32)>,
    pub children: BTreeMap<TicketId, RunId>,
    pub listening: BTreeMap<Name, BTreeSet<RunId>>,
    /// Sleeps, backoffs and signal timeouts. They wait while the ticket's clock is stopped.
    pub timers: BTreeSet<(Time, Timer)>,
    /// Tasks' deadlines, which wait likewise and only mark a task as late.
    pub deadlines: BTreeSet<(Time, TaskIndex)>,
    /// When accepted attempts time out, whatever the ticket's clock does.
    pub expiries: BTreeSet<(Time, RunId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Run(RunId),
    Continue(TaskIndex),
    TaskDeadline(TaskIndex),
    TicketDeadline,
    Reforecast,
}

/// All that the lookups know of a task. Most edits leave it as it is.
#[derive(Clone, Copy, PartialEq)]
pub struct TaskEntries {
    phase: Phase,
    deadline: Option<Time>,
    continue_at: Option<Time>,
    finishing: bool,
    is_earlier_pass: bool,
    awaits_undo: bool,
    items: u32,
}

impl TaskEntries {
    pub fn of(state: &TaskState) -> Self {
        Self {
            phase: state.phase,
            deadline: state.deadline.filter(|_| !state.late),
            continue_at: state.continue_at,
            finishing: state.phase == Phase::Active && (state.runs_left == 0 || state.error.is_some()),
            is_earlier_pass: state.is_earlier_pass,
            awaits_undo: state.passes.awaits_undo,
            items: state.items.unwrap_or(0),
        }
    }
}

impl Index {
    /// Adds a task's entries, or removes them.
    pub fn set_task(&mut self, task: TaskIndex, entries: TaskEntries, present: bool) {
        match entries.phase {
            Phase::Enabled if entries.awaits_undo => set(&mut self.deferred, task, present),
            Phase::Enabled => set(&mut self.enabled, task, present),
            Phase::Active => set(&mut self.active, task, present),
            Phase::Withdrawing => set(&mut self.withdrawing, task, present),
            Phase::UndoDue => set(&mut self.undo_due, task, present),
            Phase::Undoing => set(&mut self.undoing, task, present),
            _ => {}
        }
        count(&mut self.items, entries.items as usize, present);
        count(&mut self.earlier_passes, entries.is_earlier_pass.into(), present);
        if entries.finishing {
            set(&mut self.finishing, task, present);
        }
        if entries.phase == Phase::Active {
            if let Some(deadline) = entries.deadline {
                set(&mut self.deadlines, (deadline, task), present);
            }
            if let Some(at) = entries.continue_at {
                set(&mut self.timers, (at, Timer::Continue(task)), present);
            }
        }
    }

    /// Adds a run's entries, or removes them.
    pub fn set_run(&mut self, id: RunId, run: &Run, present: bool) {
        if run.edition > 0 && count(self.editions.entry(run.edition).or_default(), 1, present) == 0 {
            self.editions.remove(&run.edition);
        }
        for released in &run.released {
            map(&mut self.released, released.work.serial, id, present);
            set(&mut self.released_until, (released.until, released.work.serial), present);
        }
        if let Some(permit) = &run.permit
            && matches!(run.state, RunState::Queued | RunState::Backoff(_) | RunState::Open(_))
        {
            map(&mut self.permits, permit.serial, id, present);
        }
        match &run.state {
            RunState::Queued if run.is_parked() => set(&mut self.parked, id, present),
            RunState::Queued => set_within(&mut self.queued, &id.step, id.item, present),
            RunState::Backoff(at) | RunState::Sleeping(at) => set(&mut self.timers, (*at, Timer::Run(id)), present),
            RunState::Open(attempt) => {
                set(&mut self.busy, id, present);
                map(&mut self.attempts, run.serial, id, present);
                if let AttemptStage::Accepted(at) = attempt.stage {
                    set(&mut self.expiries, (at, id), present);
                }
            }
            RunState::Listening { signal, until } => {
                set_within(&mut self.listening, signal, id, present);
                if let Some(at) = until {
                    set(&mut self.timers, (*at, Timer::Run(id)), present);
                }
            }
            RunState::Child => {
                set(&mut self.busy, id, present);
                if let Some(child) = run.child {
                    map(&mut self.children, child, id, present);
                }
            }
            RunState::Failed => set_within(&mut self.failed, &id.step, id.item, present),
            RunState::Succeeded | RunState::Abandoned => {}
        }
    }

    pub fn is_busy(&self, step: Step) -> bool {
        self.busy.range(RunId::all_of(step)).next().is_some()
    }

    /// The steps that are under way: those of active tasks, and compensations.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let undos = self.undoing.iter().map(|&task| Step { task, undo: true });
        self.active.iter().copied().map(Step::forward).chain(undos)
    }

    /// Whether some task has begun something that the ticket has to see to its end.
    pub fn is_under_way(&self) -> bool {
        [&self.active, &self.withdrawing, &self.undo_due, &self.undoing].iter().any(|tasks| !tasks.is_empty())
    }
}

fn count(total: &mut usize, amount: usize, present: bool) -> usize {
    *total = if present { *total + amount } else { *total - amount };
    *total
}

fn set<T: Ord>(set: &mut BTreeSet<T>, value: T, present: bool) {
    if present {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}

fn map<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: V, present: bool) {
    if present {
        map.insert(key, value);
    } else {
        map.remove(&key);
    }
}

fn set_within<K: Ord + Clone, T: Ord>(sets: &mut BTreeMap<K, BTreeSet<T>>, key: &K, value: T, present: bool) {
    let members = sets.entry(key.clone()).or_default();
    set(members, value, present);
    if members.is_empty() {
        sets.remove(key);
    }
}
