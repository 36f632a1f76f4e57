//! Which engine or worker gets a run.

use smallvec::SmallVec;

use super::engines::Engine;
use super::stats::{StatsByTask, TaskKey, TaskStats};
use super::step_queue::{Entry, QueueKey, StepQueue};
use super::tuning::COMPARED_WORKERS;
use super::workers::Worker;
use crate::ticket::{Assignment, Choice, ClaimTerms, WorkerName};
use crate::value::{Name, Span, TicketId, Time};

/// Mostly, runs go out one or two at a time.
pub type Few<T> = SmallVec<[T; 2]>;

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

    fn needs_worker(&self) -> bool {
        self.queue.audience.needs_worker()
    }

    /// Gives it to a taker, and counts that in its task's stats.
    pub fn assign(&self, pool: &Name, taker: &Taker, choice: Choice, stats: &mut StatsByTask) -> Assignment {
        let (engine, stats) = (taker.name.clone(), stats.entry(self.task.clone()).or_default());
        stats.dispatches += 1;
        stats.engines.entry(engine.clone()).or_default().last_tried = stats.dispatches;
        let (QueueKey { version, step, .. }, &Self { ticket, budget_ms, .. }) = (self.queue, self);
        Assignment { ticket, version, step, pool: pool.clone(), engine, claim: taker.claim, budget_ms, choice }
    }
}

/// An engine, or a worker that waits.
#[derive(Default)]
pub struct Taker {
    name: Name,
    /// None for an engine.
    pub claim: Option<ClaimTerms>,
    pub free: u32,
    slots: u32,
    /// The part of its slots that is busy.
    load: f64,
    is_recovering: bool,
    /// See [`Engine::disagrees`].
    disagrees: bool,
}

impl Taker {
    pub fn of_engine(engine: &Engine, now: Time) -> Self {
        Self {
            name: engine.spec.name.clone(),
            claim: None,
            free: engine.free(now),
            slots: engine.spec.slots,
            load: engine.load(now),
            is_recovering: engine.is_recovering(),
            disagrees: engine.disagrees(now),
        }
    }

    pub fn of_worker(name: &WorkerName, worker: &Worker) -> Self {
        let (free, slots) = (worker.free(), worker.slots());
        let load = f64::from(worker.held()) / f64::from(slots);
        Self { name: name.0.clone(), claim: worker.claim(), free, slots, load, ..Self::default() }
    }

    pub fn of_claim(name: &WorkerName, claim: ClaimTerms) -> Self {
        Self { name: name.0.clone(), claim: Some(claim), ..Self::default() }
    }
}

/// A taker as one run sees it.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    index: usize,
    taker: &'a Taker,
    cost: f64,
    needs_trial: bool,
}

/// Gives each run a taker. There must be as many free slots as runs, and as many of workers as runs that need one.
pub fn place(
    pool: &Name,
    runs: &[Winner],
    mut takers: Few<Taker>,
    stats: &mut StatsByTask,
    assignments: &mut Vec<Assignment>,
) {
    let mut turns: Few<_> = runs.iter().enumerate().collect();
    if takers.len() > 1 {
        turns.sort_by_key(|(_, run)| match run.needs_worker() {
            true => None,
            false => Some((!run.entry.is_retry(), run.slack > Span::ZERO, run.earliest_start)),
        });
    }
    let mut placed = Few::from_elem(None, runs.len());
    for (turn, run) in turns {
        let chosen = match run.needs_worker() {
            true => longest_waiting(run, &takers),
            false => choose(run, candidates(&takers, stats.entry(run.task.clone()).or_default())),
        };
        let Some((index, choice)) = chosen else { break };
        let taker = &mut takers[index];
        taker.free -= 1;
        taker.load += f64::from(taker.slots).recip();
        placed[turn] = Some(run.assign(pool, taker, choice, stats));
    }
    assignments.extend(placed.into_iter().flatten());
}

/// People take turns, and are not ranked by their speed. One who has given the run back is the last to get it again.
fn longest_waiting(run: &Winner, takers: &[Taker]) -> Option<(usize, Choice)> {
    let workers = takers.iter().enumerate().filter(|(_, taker)| taker.claim.is_some() && taker.free > 0);
    let (index, _) = workers.min_by_key(|(_, taker)| (run.entry.avoids(&taker.name), taker.slots - taker.free))?;
    Some((index, Choice::LongestWaiting))
}

/// Every engine, and the first workers that are free.
fn candidates<'a>(takers: &'a [Taker], stats: &TaskStats) -> Few<Candidate<'a>> {
    let engines = takers.iter().enumerate().filter(|(_, taker)| taker.claim.is_none());
    let workers = takers.iter().enumerate().filter(|(_, taker)| taker.claim.is_some() && taker.free > 0);
    let candidate = |(index, taker): (usize, &'a Taker)| {
        let known = stats.engines.get(&taker.name);
        let needs_trial = taker.is_recovering || known.is_none_or(|known| known.is_stale(stats.dispatches));
        Candidate { index, taker, cost: known.map_or(f64::INFINITY, |known| known.cost()), needs_trial }
    };
    engines.chain(workers.take(COMPARED_WORKERS)).map(candidate).collect()
}

fn choose(run: &Winner, mut candidates: Few<Candidate>) -> Option<(usize, Choice)> {
    let by_cost = |a: &Candidate, b: &Candidate| a.cost.total_cmp(&b.cost).then(a.taker.load.total_cmp(&b.taker.load));
    let by_load = |a: &Candidate, b: &Candidate| a.taker.load.total_cmp(&b.taker.load).then(a.cost.total_cmp(&b.cost));
    let is_free = |candidate: &Candidate| candidate.taker.free > 0;
    let fastest_of_all = candidates.iter().copied().min_by(by_cost)?;

    let free = candidates.iter().filter(|candidate| is_free(candidate)).count();
    let is_avoided = |candidate: &Candidate| run.entry.avoids(&candidate.taker.name);
    // Two names can have the same fingerprint, so all that are free may seem to be the one to avoid.
    let has_other = candidates.iter().any(|candidate| is_free(candidate) && !is_avoided(candidate));
    candidates.retain(|candidate| is_free(candidate) && !(has_other && is_avoided(candidate)));
    let fastest = candidates.iter().copied().min_by(by_cost)?;
    if run.entry.is_retry() && has_other {
        return Some((fastest.index, Choice::Elsewhere));
    }
    if fastest_of_all.taker.disagrees && free > usize::from(is_free(&fastest_of_all)) {
        return Some((candidates.iter().copied().min_by(by_load)?.index, Choice::LeastLoaded));
    }
    if free == 1 {
        return Some((fastest.index, Choice::OnlyFree));
    }
    let untried = candidates.iter().filter(|candidate| candidate.needs_trial && !candidate.taker.disagrees);
    if let Some(trial) = untried.copied().min_by(by_load) {
        return Some((trial.index, Choice::Trial));
    }
    let fits_the_slack = |other: &&Candidate| {
        other.index != fastest.index && other.cost - fastest.cost < run.slack.secs_f64() && !other.taker.disagrees
    };
    let leaves_it = run.slack > Span::ZERO && fastest.index == fastest_of_all.index;
    let second = candidates.iter().filter(fits_the_slack).copied().min_by(by_cost).filter(|_| leaves_it);
    Some(second.map_or((fastest.index, Choice::Fastest), |second| (second.index, Choice::Slack)))
}
