//! What becomes of a `for_each` task as its items end: the failures that it tolerates, and its output.

use serde::Serialize;

use super::context::{Context, Interrupted};
use super::scope::ErrorFact;
use crate::ticket::model::*;
use crate::ticket::state::{Part, PayloadKey, Ticket};
use crate::value::{Json, excerpt};
use crate::workflow::TaskIndex;

/// Of each item's message in `errors`, so that the list stays within what an expression can read.
const MESSAGE_BYTES: usize = 512;

impl Ticket {
    /// The items that have failed for good, each with its run and the cause.
    pub(in crate::ticket) fn failed_items(&self, task: TaskIndex) -> impl Iterator<Item = (u32, &Run, &Failure)> {
        let step = Step::forward(task);
        self.index().failed.get(&step).into_iter().flatten().filter_map(move |&item| {
            let run = self.run(RunId::new(step, item));
            Some((item, run, run.error.as_deref()?))
        })
    }

    /// Concludes an active task if each of its runs has ended.
    pub(super) fn conclude_if_done(&mut self, task: TaskIndex, cx: &mut Context) {
        let failed = self.index().failed.get(&Step::forward(task)).map_or(0, |items| items.len() as u32);
        let &TaskState { runs_left, items, .. } = self.task(task);
        if runs_left > failed || (runs_left > 0 && self.header().undo_ends_in.is_some()) {
            return self.wind_down(task, cx.now);
        }
        let first_failure = self.failed_items(task).next().map(|(item, _, failure)| (item, failure.clone()));
        if let Some((item, first)) = first_failure.filter(|_| runs_left > 0) {
            let total = items.unwrap_or(1);
            let tolerated = self.version().workflow[task].tolerate.map_or(0, |tolerance| tolerance.of(total));
            let message =
                format!("{failed} of {total} items failed, and {tolerated} may; item {item}: {}", first.message);
            let failure = Failure { status: first.status, ..Failure::new(first.code, message) };
            if failed > tolerated {
                return self.fail_task(task, failure, cx);
            }
            self.keep_item_errors(task, &failure);
            self.edit_task(task, |state| state.runs_left = 0);
        }
        self.conclude(task, cx);
    }

    /// Stores what `errors` shows of a `for_each` task, so that reading it costs the same as reading an output.
    pub(super) fn keep_item_errors(&mut self, task: TaskIndex, failure: &Failure) {
        #[derive(Serialize)]
        struct Errors<'a> {
            #[serde(flatten)]
            error: ErrorFact<'a>,
            items: Vec<ItemError<'a>>,
        }
        #[derive(Serialize)]
        struct ItemError<'a> {
            index: u32,
            #[serde(flatten)]
            error: ErrorFact<'a>,
        }
        let items = self.failed_items(task).map(|(index, _, failure)| {
            let error = ErrorFact { message: excerpt(&failure.message, MESSAGE_BYTES), ..failure.into() };
            ItemError { index, error }
        });
        let errors = Json::of(&Errors { error: failure.into(), items: items.collect() });
        self.set_part(task, Part::Errors, Some(errors));
    }

    /// Makes the output of a `for_each` task from those of its items.
    pub(super) fn collect_results(
        &mut self,
        task: TaskIndex,
        cx: &mut Context,
    ) -> Result<Result<(), Failure>, Interrupted> {
        let &TaskState { items, result_bytes, .. } = self.task(task);
        let Some(count) = items.filter(|_| !self.has_part(task, Part::Output)) else { return Ok(Ok(())) };
        let results = || (0..count).map(|item| PayloadKey::Of(task, Part::Result(item)));
        if !cx.quota.allows(result_bytes) || !self.require(results()) {
            return Err(cx.quota.interrupt());
        }
        let output = Json::of(&results().map(|result| self.payloads().get(result)).collect::<Vec<_>>());
        Ok(self.check_room_for(&output).map(|()| self.set_part(task, Part::Output, Some(output))))
    }
}
