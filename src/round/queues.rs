//! The commands that wait for a round.
//!
//! Fairness has two levels. Each [`CommandClass`] has its own share of every round, so a flood of new tickets or of
//! timers holds up no result. Within a class, the [`FairnessGroup`]s take turns, so one workflow cannot starve another.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::claims::ClaimPart;
use super::{Command, WakeReason};
use crate::ticket::ClaimId;
use crate::value::{Name, TicketId};

/// The bytes that one class may bring to one commit. The command that crosses the line is still taken.
const CLASS_BYTES: usize = 4 << 20;
/// Past this many waiting wakes, only groups that have few get more. The store keeps the rest.
const MAX_WAKES: usize = 64_000;
const FEW_WAKES: usize = 32;
/// A wake that can only renew a forecast counts as this many. Rounds full of them would keep every slot waiting.
const BOOKKEEPING_WEIGHT: usize = 20;

/// In the order in which a round applies them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandClass {
    /// From callers, engines and workers.
    Commands,
    Creations,
    Messages,
    Timers,
    /// Tickets whose last transition was interrupted.
    Continuations,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum FairnessGroup {
    Ordinary,
    /// Large commands, and those for tickets that are large or could not be read at once.
    Slow,
    /// By workflow and tenant.
    Creations(Name, Option<Name>),
    /// By the sender's workflow, which keeps each sender's in order.
    Messages(Name),
    Wakes(Name, WakeReason),
}

pub(super) struct Pending<T> {
    pub command: Command,
    pub waiter: Option<Asker<T>>,
    pub group: FairnessGroup,
}

/// Who is told what came of a command.
pub(super) enum Asker<T> {
    Caller(T),
    Claim(ClaimId, ClaimPart),
}

pub(crate) struct Queues<T> {
    classes: [FairQueue<T>; CommandClass::ALL.len()],
    /// The commands of the coming round, in order.
    pub(super) selected: Vec<Pending<T>>,
    /// The wakes that wait, are selected or are being committed.
    wakes: FxHashSet<(TicketId, WakeReason)>,
}

struct FairQueue<T> {
    groups: FxHashMap<FairnessGroup, VecDeque<Pending<T>>>,
    /// Each group that has commands, once.
    turns: VecDeque<FairnessGroup>,
    len: usize,
}

impl CommandClass {
    const ALL: [Self; 5] = [Self::Commands, Self::Creations, Self::Messages, Self::Timers, Self::Continuations];

    pub(super) fn of(command: &Command) -> Self {
        match command {
            Command::Act { .. } | Command::Callback(..) | Command::Reply(..) | Command::Lost(..) => Self::Commands,
            Command::Pick(..) | Command::Undelivered(..) => Self::Commands,
            Command::Create { .. } | Command::Quote { .. } => Self::Creations,
            Command::Message(..) => Self::Messages,
            Command::Wake(_, WakeReason::Interrupted) => Self::Continuations,
            Command::Wake(..) => Self::Timers,
        }
    }

    /// Enough to make the wait for the disk a small part of a round. More would only take memory and delay answers.
    fn commands_per_round(self) -> usize {
        match self {
            Self::Commands | Self::Creations | Self::Messages => 512,
            Self::Timers => 256,
            Self::Continuations => 64,
        }
    }
}

impl<T> Default for Queues<T> {
    fn default() -> Self {
        let empty = |_| FairQueue { groups: FxHashMap::default(), turns: VecDeque::new(), len: 0 };
        Self { classes: CommandClass::ALL.map(empty), selected: Vec::new(), wakes: FxHashSet::default() }
    }
}

impl<T> Queues<T> {
    pub(super) fn push(&mut self, pending: Pending<T>) {
        self.classes[CommandClass::of(&pending.command) as usize].group(&pending.group).push_back(pending);
    }

    /// Queues a wake unless the same one waits. Returns false if too many wakes wait already.
    pub fn push_wake(&mut self, ticket: TicketId, workflow: Name, reason: WakeReason) -> bool {
        let (command, group) = (Command::Wake(ticket, reason), FairnessGroup::Wakes(workflow, reason));
        if self.wakes.contains(&(ticket, reason)) || self.wakes.contains(&(ticket, WakeReason::Interrupted)) {
            return true;
        }
        let queue = &self.classes[CommandClass::of(&command) as usize];
        if queue.len >= MAX_WAKES && queue.groups.get(&group).is_some_and(|wakes| wakes.len() >= FEW_WAKES) {
            return false;
        }
        self.wakes.insert((ticket, reason));
        self.push(Pending { command, waiter: None, group });
        true
    }

    /// Notes that a command has been committed.
    pub fn finish(&mut self, command: &Command) {
        if let &Command::Wake(ticket, reason) = command {
            self.wakes.remove(&(ticket, reason));
        }
    }

    /// Returns commands to the front of their groups. The group of the first has had a turn, and the others go next.
    pub(super) fn put_back(&mut self, commands: Vec<Pending<T>>) {
        let mut returned: [indexmap::IndexSet<FairnessGroup>; CommandClass::ALL.len()] = Default::default();
        for pending in &commands {
            returned[CommandClass::of(&pending.command) as usize].insert(pending.group.clone());
        }
        for pending in commands.into_iter().rev() {
            self.classes[CommandClass::of(&pending.command) as usize].group(&pending.group).push_front(pending);
        }
        for (queue, groups) in self.classes.iter_mut().zip(returned).filter(|(_, groups)| !groups.is_empty()) {
            queue.turns.retain(|group| !groups.contains(group));
            groups.iter().skip(1).rev().for_each(|group| queue.turns.push_front(group.clone()));
            queue.turns.extend(groups.into_iter().take(1));
        }
    }

    /// Takes the commands of the next round.
    pub fn select(&mut self) {
        if !self.selected.is_empty() {
            let selected = std::mem::take(&mut self.selected);
            self.put_back(selected);
        }
        for (queue, class) in self.classes.iter_mut().zip(CommandClass::ALL) {
            queue.select(class.commands_per_round(), &mut self.selected);
        }
    }

    /// How many commands of a class wait or are selected.
    pub fn len(&self, class: CommandClass) -> usize {
        let selected = self.selected.iter().filter(|pending| CommandClass::of(&pending.command) == class);
        self.classes[class as usize].len + selected.count()
    }

    /// The workflows whose tickets have sent messages that are yet to be decided.
    pub fn senders(&self) -> Vec<Name> {
        let senders = self.groups(CommandClass::Messages).filter_map(|group| match group {
            FairnessGroup::Messages(workflow) => Some(workflow.clone()),
            _ => None,
        });
        senders.collect::<FxHashSet<_>>().into_iter().collect()
    }

    pub fn has_wakes(&self, reason: WakeReason) -> bool {
        self.groups(CommandClass::Timers).any(|group| matches!(group, FairnessGroup::Wakes(_, its) if *its == reason))
    }

    /// The groups that wait in a class, and those of all selected commands.
    fn groups(&self, class: CommandClass) -> impl Iterator<Item = &FairnessGroup> {
        self.classes[class as usize].turns.iter().chain(self.selected.iter().map(|pending| &pending.group))
    }

    pub fn is_empty(&self) -> bool {
        self.selected.is_empty() && self.classes.iter().all(|queue| queue.len == 0)
    }

    pub(super) fn into_commands(self) -> impl Iterator<Item = Pending<T>> {
        self.selected.into_iter().chain(self.classes.into_iter().flat_map(|queue| queue.groups.into_values().flatten()))
    }
}

impl<T> FairQueue<T> {
    /// The queue to which one command of this group is about to be added.
    fn group(&mut self, group: &FairnessGroup) -> &mut VecDeque<Pending<T>> {
        self.len += 1;
        self.groups.entry(group.clone()).or_insert_with(|| {
            self.turns.push_back(group.clone());
            VecDeque::new()
        })
    }

    /// Round robin by size: a turn is one large command or many small ones.
    fn select(&mut self, max_commands: usize, into: &mut Vec<Pending<T>>) {
        // Small enough that each group gets some sixteen turns in a full round.
        let turn_bytes = CLASS_BYTES / 16 / self.turns.len().max(1);
        let turn_commands = max_commands.div_ceil(self.turns.len().max(1));
        let (mut commands_taken, mut bytes) = (0, 0);
        while commands_taken < max_commands && bytes < CLASS_BYTES {
            let Some(group) = self.turns.pop_front() else { return };
            let commands = self.groups.get_mut(&group).expect("a group with a turn has commands");
            let turn_ends = bytes + turn_bytes;
            let last_command = max_commands.min(commands_taken + turn_commands);
            while commands_taken < last_command
                && bytes <= turn_ends
                && let Some(pending) = commands.pop_front()
            {
                bytes += pending.command.estimated_bytes();
                let is_bookkeeping = matches!(pending.command, Command::Wake(_, WakeReason::Bookkeeping));
                commands_taken += if is_bookkeeping { BOOKKEEPING_WEIGHT } else { 1 };
                self.len -= 1;
                into.push(pending);
            }
            if commands.is_empty() {
                self.groups.remove(&group);
            } else {
                self.turns.push_back(group);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected_tickets(queues: &mut Queues<()>) -> Vec<i64> {
        queues.select();
        queues.selected.drain(..).filter_map(|pending| Some(pending.command.ticket()?.0)).collect()
    }

    #[test]
    fn a_flood_of_wakes_is_bounded_and_delays_no_other_group() {
        let mut queues = Queues::default();
        let taken = (1..100_000).filter(|&id| queues.push_wake(TicketId(id), "flood".into(), WakeReason::Bookkeeping));
        assert_eq!(taken.count(), MAX_WAKES);
        assert!(queues.push_wake(TicketId(-1), "flood".into(), WakeReason::Timer));
        assert!(queues.push_wake(TicketId(-2), "other".into(), WakeReason::Bookkeeping));
        let selected = selected_tickets(&mut queues);
        assert!(selected.contains(&-1) && selected.contains(&-2));
    }

    #[test]
    fn groups_take_turns_when_a_round_has_time_for_one_command() {
        let mut queues = Queues::<()>::default();
        for id in 0..30 {
            queues.push_wake(TicketId(id), (id / 10).to_string().into(), WakeReason::Interrupted);
        }
        let served = (0..6).map(|_| {
            queues.select();
            let first = queues.selected.remove(0);
            let rest = std::mem::take(&mut queues.selected);
            queues.put_back(rest);
            first.command.ticket().unwrap().0
        });
        assert_eq!(served.collect::<Vec<_>>(), [0, 10, 20, 1, 11, 21]);
    }
}
