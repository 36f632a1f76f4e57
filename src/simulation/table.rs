//! A study as text.

use std::fmt::{self, Display, Formatter};

use super::{Outcome, Sizing, Study};
use crate::value::Span;

pub(super) fn percent(share: Option<f64>) -> String {
    // Rounded down, so that 100% means all.
    share.map_or_else(|| "-".into(), |share| format!("{:.1}%", (share * 1e3 + 1e-6).floor() / 10.0))
}

/// A time from the start, without digits that say nothing.
pub(super) fn roughly(millis: i64) -> Span {
    let unit = [60_000, 1_000, 100].into_iter().find(|unit| millis >= 30 * unit).unwrap_or(1);
    Span::from_millis((millis + unit / 2) / unit * unit)
}

impl Display for Study {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let outcome = &self.outcome;
        let (total, ended) = (outcome.total, roughly(outcome.ended_after_ms as i64));
        let share = percent(total.share());
        writeln!(
            f,
            "{} of {} tickets on time ({share}); {} tasks in {ended}.",
            total.on_time, total.tickets, outcome.tasks
        )?;
        if let Some(cause) = &outcome.first_failure {
            writeln!(f, "{} tickets failed, the first with: {}", outcome.failed, cause.escape_debug())?;
        }
        let warnings = outcome.forecast;
        if warnings.late > 0 {
            let (late, early) = (warnings.late, warnings.late_flagged_by_half);
            writeln!(f, "Of the {late} late tickets, {early} were flagged at_risk by half their time.")?;
        }
        if !self.compared.is_whole {
            let (from, until) = (roughly(self.compared.from_ms), roughly(self.compared.until_ms));
            writeln!(
                f,
                "\nWhat follows is for the busiest stretch, from {from} to {until}; --full covers everything."
            )?;
        }
        writeln!(f)?;
        self.write_policies(f)?;
        write!(f, "\n{}", self.sizing)
    }
}

impl Study {
    fn write_policies(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let row = |title: &str, cell: &dyn Fn(&Outcome) -> String| {
            (title.to_owned(), self.policies.iter().map(cell).collect::<Vec<_>>())
        };
        let first = self.policies.first().unwrap_or(&self.outcome);
        let mut rows = vec![row("", &|outcome| outcome.policy.label().into())];
        rows.push(row("on time", &|outcome| percent(outcome.total.share())));
        for (index, workflow) in first.workflows.iter().enumerate().filter(|_| first.workflows.len() > 1) {
            rows.push(row(&format!("  {}", workflow.name), &|outcome| percent(outcome.workflows[index].tally.share())));
        }
        for (index, tenant) in first.tenants.iter().enumerate() {
            rows.push(row(&format!("  tenant {}", tenant.name), &|outcome| {
                percent(outcome.tenants[index].tally.share())
            }));
        }
        if self.policies.iter().any(|outcome| (outcome.value_on_time_share - outcome.on_time_share).abs() > 1e-9) {
            rows.push(row("value on time", &|outcome| percent(Some(outcome.value_on_time_share))));
        }
        let late_by = |millis: Option<i64>| millis.map_or("-".into(), |millis| roughly(millis).to_string());
        rows.push(row("late by, median", &|outcome| late_by(outcome.lateness.map(|late| late.median_ms))));
        rows.push(row("late by, 99%", &|outcome| late_by(outcome.lateness.map(|late| late.p99_ms))));
        rows.push(row("mean budget", &|outcome| percent(outcome.mean_budget)));
        rows.push(row("utilisation", &|outcome| percent(Some(outcome.utilisation))));
        for (index, pool) in first.pools.iter().enumerate().filter(|_| first.pools.len() > 1) {
            rows.push(row(&format!("  {}", pool.name), &|outcome| percent(Some(outcome.pools[index].utilisation))));
        }
        let width = rows.iter().map(|(title, _)| title.chars().count()).max().unwrap_or_default();
        for (title, cells) in rows {
            write!(f, "{title:width$}")?;
            cells.iter().try_for_each(|cell| write!(f, "{cell:>12}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Sizing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (target, reached) = (percent(Some(self.target)), percent(Some(self.on_time_share)));
        let Some(pools) = &self.pools else {
            return writeln!(f, "No number of slots gets {target} on time: unlimited slots get {reached}.");
        };
        writeln!(f, "The fewest slots for {target} on time (they get {reached}):")?;
        pools.iter().try_for_each(|pool| writeln!(f, "  {}: {} (now {})", pool.name, pool.needed, pool.slots))
    }
}
