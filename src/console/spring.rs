//! A task as a spring: its length is its budget, between the least and the most time that it can work with.

use maud::{Markup, html};

use super::parts::{Tone, meter};
use super::text;
use crate::scheduler::SpringView;

const TURNS: usize = 12;
/// Where the coil starts, and where its end is at the least and at the full budget.
const WALL: f64 = 4.0;
const SHORTEST: f64 = 100.0;
const LONGEST: f64 = 340.0;
/// The straight wire and the bend at either end of the coil.
const LEAD: f64 = 14.0;

/// From 0 at its full budget to 1 at its least. None for a task whose time is fixed or unknown.
pub fn compression(spring: &SpringView) -> Option<f64> {
    let (budget, min, max) = (spring.budget_ms?, spring.min_ms?, spring.max_ms?);
    (min < max).then(|| ((max - budget) as f64 / (max - min) as f64).clamp(0.0, 1.0))
}

pub fn row(spring: &SpringView, slots: u64) -> Markup {
    let scale = spring.demand.max(spring.load).max(slots as f64);
    let tone = match compression(spring) {
        Some(0.0) => Tone::Good,
        Some(1.0) => Tone::Bad,
        Some(_) => Tone::Warn,
        None => Tone::Idle,
    };
    html! {
        div.spring {
            div {
                strong { (spring.task) }
                div.faint {
                    a href={ "/console/workflows/" (spring.workflow) } { (spring.workflow) }
                    @if spring.elasticity > 0.0 { " · elasticity " (format!("{:.2}", spring.elasticity)) } @else { " · rigid" }
                }
            }
            (picture(spring, tone))
            div.loads {
                span.faint { "demand" } (meter(Tone::Idle, spring.demand, scale)) span { (format!("{:.1}", spring.demand)) }
                span.faint { "granted" } (meter(Tone::Busy, spring.load, scale)) span { (format!("{:.1} slots", spring.load)) }
            }
        }
    }
}

fn picture(spring: &SpringView, tone: Tone) -> Markup {
    let compression = compression(spring);
    let end = LONGEST - (LONGEST - SHORTEST) * compression.unwrap_or(0.0);
    let budget = spring.budget_ms.map_or_else(|| "no budget".into(), text::millis);
    let stops = [(SHORTEST, "min", spring.min_ms), (LONGEST, "max", spring.max_ms)];
    html! {
        svg.coil.(tone) viewBox="0 0 420 70" role="img" aria-label={ "Budget: " (budget) } {
            @if compression.is_some() {
                @for (x, name, millis) in stops {
                    path.stop d={ "M" (x) " 2V54" } {}
                    text x=(x) y="67" { (name) " " (text::millis(millis.unwrap_or_default())) }
                }
                path.wire d=(coil(end)) {}
            } @else {
                path.wire d={ "M" (WALL) " 27H" (end) } {}
                text x=((WALL + end) / 2.0) y="48" { @if spring.budget_ms.is_some() { "fixed duration" } @else { "no duration declared" } }
            }
            path.wall d={ "M" (WALL) " 6V48" } {}
            g.weight transform=(format!("translate({end:.1} 0)")) {
                rect y="12" width="78" height="30" rx="7" {}
                text x="39" y="31.5" { (budget) }
            }
        }
    }
}

/// Always the same commands, so that the browser can ease from one length to the next.
fn coil(end: f64) -> String {
    let half = (end - WALL - 2.0 * LEAD) / (2 * TURNS) as f64;
    let bulge = 4.0 + 0.6 * half;
    let turn = format!(
        "c{bulge:.2} 0 {:.2} 32 {half:.2} 32c-{bulge:.2} 0 {:.2} -32 {half:.2} -32",
        half + bulge,
        half - bulge
    );
    format!("M{WALL} 27h5c5 0 2 -16 9 -16{}c7 0 4 16 9 16h5", turn.repeat(TURNS))
}
