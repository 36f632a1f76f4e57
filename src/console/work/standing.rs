//! The line above a task's form: the time left, or why the task is over. It alone is refreshed while someone types.

use axum::response::{Html, IntoResponse};
use maud::{Markup, html};

use super::{Person, task_path};
use crate::api::{Path, Result};
use crate::calendar::Zone;
use crate::console::layout::{MY_WORK, PageResult};
use crate::console::parts::Tone;
use crate::console::text;
use crate::ticket::{Holding, HoldingEnd};
use crate::value::{AttemptId, Span, Time};

/// With less time left than this, it is counted in seconds and shown as a warning.
const SOON: Span = Span::from_secs(5 * 60);

pub async fn show(person: Person, attempt: Result<Path<AttemptId>>) -> PageResult {
    let Path(attempt) = attempt?;
    let holding = person.api.holding(&person.principal, attempt).await?;
    Ok(Html(line(&person, attempt, holding.as_ref()).into_string()).into_response())
}

pub fn line(person: &Person, attempt: AttemptId, holding: Option<&Holding>) -> Markup {
    let now = person.api.now();
    html! {
        div #standing data-refresh={ (task_path(attempt)) "/standing" } {
            @match holding.filter(|holding| holding.end.is_none()) {
                Some(holding) => {
                    (deadline(holding, now, &person.zone))
                    @if let Some(expiry) = holding.expires_at { (expiry_line(expiry - now)) }
                }
                None => (ended(holding)),
            }
        }
    }
}

fn deadline(holding: &Holding, now: Time, zone: &Zone) -> Markup {
    html! {
        @match holding.deadline {
            None => p #due.due.idle { strong { "No deadline" } },
            Some(_) if holding.is_clock_stopped => p #due.due.idle { strong { "The clock is stopped" } },
            Some(due) => {
                @let (tone, left) = time_left(due, now);
                p #due.due.(tone) {
                    strong { (left) } " "
                    time.faint datetime=(due) { "Due " (zone.local(due).strftime("%a %-d %b, %H:%M")) " " (zone.abbreviation(due)) }
                }
            }
        }
    }
}

fn expiry_line(left: Span) -> Markup {
    html! {
        p #expiry.expiry.(if left < SOON { Tone::Warn } else { Tone::Idle }) {
            "It is yours for another " b { (roughly(left.max(Span::ZERO))) } "."
        }
    }
}

fn ended(holding: Option<&Holding>) -> Markup {
    let end = holding.and_then(|holding| holding.end);
    let (verdict, advice) = match end {
        Some(HoldingEnd::Finished) => ("This task has been finished.", "There is nothing more to do."),
        Some(HoldingEnd::Cancelled) => ("This task was cancelled.", "You can stop working on it."),
        Some(HoldingEnd::Withdrawn) => ("This task is no longer needed.", "You can stop working on it."),
        Some(HoldingEnd::Reassigned) => ("This task was given to someone else.", "You can stop working on it."),
        Some(HoldingEnd::TimedOut) => ("Your time for this task ran out.", "If it is waiting, you can take it again."),
        Some(HoldingEnd::Released) => ("This task went back to the list.", "If it is waiting, you can take it again."),
        None => ("This task is not yours any more.", "It has been finished, or someone else has it."),
    };
    html! {
        div #ended.notice.ended.(if end == Some(HoldingEnd::Finished) { Tone::Good } else { Tone::Warn }) role="alert" {
            p { strong { (verdict) } " " (advice) }
            @if holding.is_some_and(|holding| holding.is_open) {
                form method="post" { button.primary name="action" value="put_away" { "Put it away" } }
            } @else {
                a.button href=(MY_WORK) { "Back to my work" }
            }
        }
    }
}

pub fn time_left(due: Time, now: Time) -> (Tone, String) {
    match due - now {
        left if left < Span::ZERO => (Tone::Bad, format!("{} overdue", roughly(now - due))),
        left => (if left < SOON { Tone::Warn } else { Tone::Good }, format!("{} left", roughly(left))),
    }
}

/// Seconds that tick away hurry a person, so they are shown only when they matter.
fn roughly(span: Span) -> String {
    let unit = if span < SOON { 1000 } else { 60_000 };
    text::millis((span.millis() / unit * unit).max(1000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_is_rounded_down() {
        let now = Time::from_micros(1 << 50);
        let left =
            [-61_500, 400, 59_900, 299_999, 359_000, 7_259_000].map(|it| time_left(now + Span::from_millis(it), now).1);
        assert_eq!(left, ["1 min 1 s overdue", "1 s left", "59 s left", "4 min 59 s left", "5 min left", "2 h left"]);
    }
}
