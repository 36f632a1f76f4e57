//! Which engine gets a run.

use smallvec::SmallVec;

use super::engines::Engine;
use super::stats::{StatsByTask, TaskKey, TaskStats};
use super::step_queue::{Entry, QueueKey, StepQueue};
use crate::ticket::{Assignment, Choice};
use crate::value::{Span, TicketId, Time};

/// Mostly, runs go out one or two at a time.
type Few<T> = SmallVec<[T; 2]>;

/// A run that has won a slot.
pub struct Winner {
    ticket: TicketId,
    queue: QueueKey,
    pub task: TaskKey,
    entry: Entry,
    earliest_start: Span,
    slack: Span,
    budget_ms: Option<i64>,
}

impl Winner {
    pub fn new(queue: &StepQueue, ticket: TicketId, entry: Entry, budget_ms: Option<i64>) -> Self {
        let (earliest_start, slack) = (queue.path.earliest_start, queue.path.slack);
        Self { ticket, queue: queue.key, task: queue.task.clone(), entry, earliest_start, slack, budget_ms }
    }

    /// Gives it to an engine, and counts that in its task's stats.
    pub fn assign(&self, engine: &Engine, choice: Choice, stats: &mut StatsByTask) -> Assignment {
        let (engine, stats) = (engine.spec.name.clone(), stats.entry(self.task.clone()).or_default());
        stats.dispatches += 1;
        stats.engines.entry(engine.clone()).or_default().last_tried = stats.dispatches;
        let (version, step) = self.queue;
        Assignment { ticket: self.ticket, version, step, engine, budget_ms: self.budget_ms, choice }
    }
}

/// An engine as one run sees it.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    index: usize,
    engine: &'a Engine,
    is_free: bool,
    load: f64,
    cost: f64,
    needs_trial: bool,
}

/// Gives each run an engine. There must be as many free slots as runs.
pub fn place<'a>(
    runs: &[Winner],
    engines: impl Iterator<Item = &'a Engine>,
    stats: &mut StatsByTask,
    now: Time,
    assignments: &mut Vec<Assignment>,
) {
    // Each engine, with the slots that these runs have taken.
    let mut engines: Few<_> = engines.map(|engine| (engine, 0)).collect();
    let mut turns: Few<_> = runs.iter().enumerate().collect();
    if engines.len() > 1 {
        turns.sort_by_key(|(_, run)| (!run.entry.is_retry(), run.slack > Span::ZERO, run.earliest_start));
    }
    let mut placed = Few::from_elem(None, runs.len());
    let mut candidates = Few::new();
    for (turn, run) in turns {
        let known = stats.entry(run.task.clone()).or_default();
        candidates.clear();
        candidates.extend(engines.iter().enumerate().map(|(index, &engine)| candidate(index, engine, known, now)));
        let Some((chosen, choice)) = choose(run, &mut candidates, now) else { break };
        engines[chosen.index].1 += 1;
        placed[turn] = Some(run.assign(chosen.engine, choice, stats));
    }
    assignments.extend(placed.into_iter().flatten());
}

fn candidate<'a>(index: usize, (engine, taken): (&'a Engine, u32), stats: &TaskStats, now: Time) -> Candidate<'a> {
    let known = stats.engines.get(&engine.spec.name);
    Candidate {
        index,
        engine,
        is_free: engine.free(now) > taken,
        load: engine.load(now) + f64::from(taken) / f64::from(engine.spec.slots.max(1)),
        cost: known.map_or(f64::INFINITY, |known| known.cost()),
        needs_trial: engine.is_recovering() || known.is_none_or(|known| known.is_stale(stats.dispatches)),
    }
}

fn choose<'a>(run: &Winner, candidates: &mut Few<Candidate<'a>>, now: Time) -> Option<(Candidate<'a>, Choice)> {
    let by_cost = |a: &Candidate, b: &Candidate| a.cost.total_cmp(&b.cost).then(a.load.total_cmp(&b.load));
    let by_load = |a: &Candidate, b: &Candidate| a.load.total_cmp(&b.load).then(a.cost.total_cmp(&b.cost));
    let fastest_of_all = candidates.iter().copied().min_by(by_cost)?;

    let free = candidates.iter().filter(|candidate| candidate.is_free).count();
    let is_avoided = |candidate: &Candidate| free > 1 && run.entry.avoids(&candidate.engine.spec.name);
    candidates.retain(|candidate| candidate.is_free && !is_avoided(candidate));
    let fastest = candidates.iter().copied().min_by(by_cost)?;
    if run.entry.is_retry() && !run.entry.avoids(&fastest.engine.spec.name) {
        return Some((fastest, Choice::Elsewhere));
    }
    if fastest_of_all.engine.disagrees(now) && free > usize::from(fastest_of_all.is_free) {
        return Some((candidates.iter().copied().min_by(by_load)?, Choice::LeastLoaded));
    }
    if free == 1 {
        return Some((fastest, Choice::OnlyFree));
    }
    let untried = candidates.iter().filter(|candidate| candidate.needs_trial && !candidate.engine.disagrees(now));
    if let Some(trial) = untried.copied().min_by(by_load) {
        return Some((trial, Choice::Trial));
    }
    let fits_the_slack = |other: &&Candidate| {
        other.index != fastest.index && other.cost - fastest.cost < run.slack.secs_f64() && !other.engine.disagrees(now)
    };
    let leaves_it = run.slack > Span::ZERO && fastest.index == fastest_of_all.index;
    let second = candidates.iter().filter(fits_the_slack).copied().min_by(by_cost).filter(|_| leaves_it);
    Some(second.map_or((fastest, Choice::Fastest), |second| (second, Choice::Slack)))
}
