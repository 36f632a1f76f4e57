//! Whether an engine works, judged by how its attempts end.
//!
//! An engine *cools down* when it cannot be reached, or lets several different tickets down in a row. Each cooldown is twice
//! as long as the last, and is followed by *probes*, one attempt at a time, until it takes one.
//!
//! Failures alone do not tell a broken engine from a broken task or ticket. So probes are made with other work, and
//! once the engine takes that, what failed before is *excused*: the same error there no longer counts against it,
//! for as long as it keeps taking work.
//!
//! Cooldowns begin at once, to spare the engine. *Trouble* is what people are told of, and waits until a blip is ruled out.
//! Trouble with too few tickets to blame the engine *lapses* once they have stopped coming back.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::stats::TaskKey;
use super::tuning::*;
use crate::ticket::Ending;
use crate::value::{Name, Rfc3339, Span, TicketId, Time};

/// How many tasks or tickets are remembered as having failed, and as being excused.
const REMEMBERED: usize = 64;

/// Why an engine is taken not to work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = EngineTrouble)]
pub struct Trouble {
    /// What came of the last call.
    #[schema(value_type = String, example = "HTTP 502")]
    pub error: Name,
    /// It has taken no task since.
    pub since: Rfc3339,
}

/// An attempt that an engine did not take, or did not finish.
pub struct FailedAttempt<'a> {
    pub task: &'a TaskKey,
    pub ticket: TicketId,
    pub started_at: Time,
    pub ending: Ending,
    pub error: Name,
}

#[derive(Default)]
pub struct Health {
    streak: Streak,
    excused_tasks: Recent<TaskKey>,
    excused_tickets: Recent<TicketId>,
    worked_at: Time,
}

/// What has happened since the engine last took a ticket.
#[derive(Default)]
struct Streak {
    tasks: Recent<TaskKey>,
    tickets: Recent<TicketId>,
    last_ending: Option<Ending>,
    cooldowns: u32,
    cooldown_until: Time,
    failures: usize,
    trouble: Option<Trouble>,
    /// From when `trouble` is more than a blip.
    troubled_at: Option<Time>,
    /// Since when it has had no attempt open. An attempt after the lapse does not bring the trouble back until it fails.
    idle_since: Option<Time>,
    longest_pause: Span,
}

/// Things that have failed, each with its last error. The latest is last.
struct Recent<T>(Vec<(T, Name)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Recent<T> {
    fn add(&mut self, item: T, error: Name) {
        self.remove(&item);
        if self.0.len() == REMEMBERED {
            self.0.remove(0);
        }
        self.0.push((item, error));
    }

    fn remove(&mut self, item: &T) {
        self.0.retain(|(known, _)| known != item);
    }

    fn holds(&self, item: &T, error: &Name) -> bool {
        self.0.iter().any(|known| (&known.0, &known.1) == (item, error))
    }

    /// How many others have failed since this one did.
    fn age(&self, item: &T) -> Option<usize> {
        self.0.iter().rev().position(|(known, _)| known == item)
    }

    /// Excuses what has failed, except for the one that has just worked.
    fn excuse(&mut self, failed: Self, worked: &T) {
        failed.0.into_iter().for_each(|(item, error)| self.add(item, error));
        self.remove(worked);
    }
}

impl Health {
    /// As a pool's last owner left it. An engine in trouble is probed at once.
    pub fn inherited(trouble: Option<Trouble>) -> Self {
        let (troubled_at, cooldowns) = (trouble.as_ref().map(|trouble| trouble.since.0), trouble.is_some().into());
        Self { streak: Streak { trouble, troubled_at, cooldowns, ..Streak::default() }, ..Self::default() }
    }

    pub fn cooldown_until(&self) -> Time {
        self.streak.cooldown_until
    }

    pub fn is_recovering(&self) -> bool {
        self.streak.cooldowns > 0
    }

    /// From when it counts as being in trouble, unless it takes a ticket first.
    pub fn troubled_at(&self, now: Time) -> Option<Time> {
        self.streak.troubled_at.filter(|_| !self.has_lapsed(now))
    }

    /// When its trouble ends, unless it is sent more work first.
    pub fn lapses_at(&self) -> Option<Time> {
        let streak = &self.streak;
        let may_be_the_work = matches!(streak.last_ending, Some(Ending::Failed | Ending::Busy { retry_after: None }));
        let idle_since = streak.idle_since.filter(|_| may_be_the_work && !self.is_recovering())?;
        Some(idle_since + streak.longest_pause.times(4.0).clamp(GRACE, MAX_LAPSE))
    }

    fn has_lapsed(&self, now: Time) -> bool {
        self.lapses_at().is_some_and(|at| at <= now)
    }

    /// An attempt has been opened.
    pub fn tried(&mut self, now: Time) {
        if self.streak.troubled_at.is_none() || !self.has_lapsed(now) {
            self.end_pause(now);
        }
    }

    /// Its last open attempt has been closed.
    pub fn left_idle(&mut self, now: Time) {
        if self.streak.trouble.is_some() {
            self.streak.idle_since.get_or_insert(now);
        }
    }

    fn end_pause(&mut self, at: Time) {
        let pause = self.streak.idle_since.take().map_or(Span::ZERO, |since| at - since);
        self.streak.longest_pause = self.streak.longest_pause.max(pause);
    }

    pub fn trouble(&self, now: Time) -> Option<&Trouble> {
        self.streak.trouble.as_ref().filter(|_| self.troubled_at(now).is_some_and(|at| at <= now))
    }

    /// How many different tickets it has let down in a row.
    pub fn tickets_let_down(&self) -> usize {
        self.streak.tickets.0.len()
    }

    /// Whether it has had to cool down for failures that may be the fault of the work.
    pub fn is_in_doubt(&self) -> bool {
        self.is_recovering() && self.streak.last_ending.is_some_and(|ending| ending != Ending::Unreachable)
    }

    /// How many other tasks have failed since this one did. None if it has not.
    pub fn failed_ago(&self, task: &TaskKey) -> Option<usize> {
        self.streak.tasks.age(task)
    }

    /// Whether a probe with this task is worth ending a cooldown for.
    pub fn wakes_for(&self, task: &TaskKey) -> bool {
        self.streak.tasks.0.len() < CONCLUSIVE_TASKS && self.failed_ago(task).is_none()
    }

    /// Whether this ticket may be what makes its attempts fail.
    pub fn suspects(&self, ticket: TicketId) -> bool {
        self.streak.last_ending == Some(Ending::Failed) && self.streak.tickets.age(&ticket).is_some()
    }

    pub fn end_cooldown(&mut self) {
        self.streak.cooldown_until = Time::default();
    }

    pub fn worked(&mut self, task: &TaskKey, ticket: TicketId, now: Time) {
        let streak = std::mem::take(&mut self.streak);
        self.excused_tasks.excuse(streak.tasks, task);
        self.excused_tickets.excuse(streak.tickets, &ticket);
        self.worked_at = now;
    }

    /// `is_working` says that it has other attempts open, so a refusal may only mean that it is full.
    pub fn failed(&mut self, failure: &FailedAttempt, is_working: bool, now: Time) {
        let &FailedAttempt { task, ticket, ending, ref error, .. } = failure;
        if self.has_lapsed(now) && self.streak.tickets.age(&ticket).is_none() {
            self.streak = Streak::default();
        }
        self.end_pause(failure.started_at);
        let is_known = self.excused_tasks.holds(task, error)
            || (ending == Ending::Failed && self.excused_tickets.holds(&ticket, error));
        let is_excused = is_known && now - self.worked_at <= EXCUSES_HOLD;
        match ending {
            Ending::Busy { retry_after: Some(wait) } if wait > Span::ZERO => {}
            Ending::Unreachable => self.cool_down(now),
            _ if is_excused && !self.is_recovering() => return,
            _ => {
                // The same one or two tickets, failing over and over, say nothing new.
                let is_new = self.streak.tickets.age(&ticket).is_none_or(|age| age >= STREAK - 1);
                self.streak.tasks.add(task.clone(), error.clone());
                self.streak.tickets.add(ticket, error.clone());
                if is_new && self.tickets_let_down() >= STREAK {
                    self.cool_down(now);
                }
            }
        }
        self.streak.last_ending = Some(ending);
        // A slow task that fails now and then may do so thrice in a row, on an engine that has worked since it began.
        let has_worked_since = ending == Ending::Failed && failure.started_at < self.worked_at;
        if !(has_worked_since || (is_working && matches!(ending, Ending::Busy { .. }))) {
            self.count_towards_trouble(failure, now);
        }
    }

    fn count_towards_trouble(&mut self, failure: &FailedAttempt, now: Time) {
        let streak = &mut self.streak;
        let first = Rfc3339(failure.started_at.max(self.worked_at));
        let since = streak.trouble.as_ref().map_or(first, |trouble| trouble.since);
        streak.trouble = Some(Trouble { error: failure.error.clone(), since });
        streak.failures += 1;
        let troubled_at = match failure.ending {
            _ if streak.failures >= STREAK && now - since.0 > BLIP => now,
            Ending::Busy { retry_after: Some(wait) } if wait > MAX_COOLDOWN.times(2.0) => now + BLIP,
            // With long backoffs, no further attempt may come to settle it.
            _ if streak.failures >= STREAK => since.0 + MAX_COOLDOWN,
            _ => return,
        };
        streak.troubled_at = Some(streak.troubled_at.map_or(troubled_at, |at| at.min(troubled_at)));
    }

    fn cool_down(&mut self, now: Time) {
        let streak = &mut self.streak;
        // The attempts that were open when a cooldown began do not prolong it.
        if now >= streak.cooldown_until {
            streak.cooldown_until =
                now + FIRST_COOLDOWN.times(f64::from(1 << streak.cooldowns.min(8))).min(MAX_COOLDOWN);
            streak.cooldowns = streak.cooldowns.saturating_add(1);
        }
    }
}
