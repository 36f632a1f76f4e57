//! A study as an SVG chart.

use maud::{Markup, html};

use super::outcome::TIMELINE_STEPS;
use super::table::{percent, roughly};
use super::{Outcome, Study, Tally};

/// One per policy. They stay apart for colour-blind readers, and the dashes do in print.
const STROKES: [(&str, &str); 4] = [("#0072b2", "none"), ("#767676", "2 3"), ("#009e73", "8 3"), ("#d55e00", "4 3")];
const WIDTH: f64 = 720.0;
const LEFT: f64 = 100.0;
const PLOT_WIDTH: f64 = 540.0;
const BARS_TOP: f64 = 48.0;
const LINES_TOP: f64 = 204.0;
const LINES_HEIGHT: f64 = 180.0;
const NOTES_TOP: f64 = 436.0;
const LINE: f64 = 20.0;

impl Study {
    /// The share on time by policy, overall and by time of arrival, and the slots needed.
    pub fn svg(&self) -> String {
        let notes = self.sizing.to_string();
        let height = NOTES_TOP + LINE * notes.lines().count() as f64;
        let title = if self.compared.is_whole { "Tickets on time" } else { "Tickets on time in the busiest stretch" };
        let styled = || self.policies.iter().zip(STROKES);
        let markup = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (height) } width=(WIDTH) height=(height)
                role="img" font-family="sans-serif" font-size="13" fill="#222" {
                title { (title) }
                rect width=(WIDTH) height=(height) fill="#fff" {}
                text x=(LEFT) y="30" font-size="16" font-weight="bold" { (title) }
                @for (row, (outcome, (colour, _))) in styled().enumerate() {
                    (bar(outcome, BARS_TOP + 26.0 * row as f64, colour))
                }
                text x=(LEFT) y=(LINES_TOP - 16.0) font-weight="bold" { "By time of arrival" }
                (self.axes())
                @for (outcome, (colour, dashes)) in styled().rev() {
                    polyline points=(points(outcome)) fill="none" stroke=(colour) stroke-width="2"
                        stroke-dasharray=(dashes) { title { (outcome.policy.label()) } }
                }
                @for (row, note) in notes.lines().enumerate() {
                    text x=(LEFT) y=(NOTES_TOP + LINE * row as f64) { (note) }
                }
            }
        };
        markup.into_string()
    }

    fn axes(&self) -> Markup {
        let (from, until) = (self.compared.from_ms, self.compared.until_ms);
        html! {
            @for quarter in 0..=4 {
                @let (part, y) = (quarter as f64 / 4.0, height_of(quarter as f64 / 4.0));
                line x1=(LEFT) x2=(LEFT + PLOT_WIDTH) y1=(y) y2=(y) stroke="#ddd" {}
                text x=(LEFT - 8.0) y=(y + 4.0) text-anchor="end" { (25 * quarter) "%" }
                text x=(LEFT + PLOT_WIDTH * part) y=(height_of(0.0) + LINE) text-anchor="middle" {
                    (roughly(from + (until - from) * quarter / 4))
                }
            }
        }
    }
}

fn bar(outcome: &Outcome, y: f64, colour: &str) -> Markup {
    let width = (PLOT_WIDTH * outcome.on_time_share).round();
    html! {
        text x=(LEFT - 8.0) y=(y + 14.0) text-anchor="end" { (outcome.policy.label()) }
        rect x=(LEFT) y=(y) width=(width.max(2.0)) height="18" fill=(colour) {}
        text x=(LEFT + width + 8.0) y=(y + 14.0) { (percent(outcome.total.share())) }
    }
}

fn height_of(share: f64) -> f64 {
    LINES_TOP + LINES_HEIGHT * (1.0 - share)
}

fn points(outcome: &Outcome) -> String {
    let point = |(step, tally): (usize, &Tally)| {
        let x = LEFT + PLOT_WIDTH * (step as f64 + 0.5) / TIMELINE_STEPS as f64;
        Some(format!("{x:.1},{:.1} ", height_of(tally.share()?)))
    };
    outcome.timeline.iter().enumerate().filter_map(point).collect()
}
