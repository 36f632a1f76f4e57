//! Reports: the share on time by day and by group, and where the late tickets' time went.

use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::PageResult;
use super::parts::{self, Tone, card, empty, field, percent, tile};
use super::session::Session;
use super::text;
use crate::api::{FormQuery, Paging, Problem, Result, SlaQuery, SlaRow, TimeQuery, TimeRow};
use crate::value::{Rfc3339, Span};

const PATH: &str = "/console/reports";
const DEFAULT_DAYS: i64 = 14;
const MAX_DAYS: usize = 366;
/// With more days than this, the columns are too narrow for a figure each.
const LABELLED_DAYS: usize = 16;
const SHOWN_GROUPS: usize = 25;
const SHOWN_TASKS: usize = 12;
const OUTCOMES: [(Tone, &str); 4] =
    [(Tone::Good, "on time"), (Tone::Warn, "late"), (Tone::Bad, "failed"), (Tone::Idle, "cancelled")];
const TIMES: [(Tone, &str); 3] = [(Tone::Warn, "queued"), (Tone::Busy, "working"), (Tone::Idle, "waiting")];

/// A field that is left empty has its default.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReportForm {
    from: String,
    /// The last day that counts.
    to: String,
    workflow: String,
    group_by: String,
}

/// The form with its defaults filled in.
struct Choice {
    days: Vec<Date>,
    workflow: Option<String>,
    group_by: String,
}

impl ReportForm {
    fn choice(&self, today: Date) -> Result<Choice> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let date = |name, text: &str| {
            let invalid = |_| Problem::invalid(name, "it is not a date, such as 2027-01-31");
            given(text).map(|text| text.parse::<Date>().map_err(invalid)).transpose()
        };
        let last = date("to", &self.to)?.unwrap_or(today);
        let first = date("from", &self.from)?.unwrap_or(last.saturating_sub((DEFAULT_DAYS - 1).days()));
        let days: Vec<_> = first.series(1.day()).take_while(|&day| day <= last).take(MAX_DAYS + 1).collect();
        if !(1..=MAX_DAYS).contains(&days.len()) {
            return Err(Problem::invalid("from", format!("a report covers 1 to {MAX_DAYS} days")));
        }
        let workflow = given(&self.workflow);
        let group_by = given(&self.group_by).unwrap_or(if workflow.is_some() { "sla" } else { "workflow" }.into());
        Ok(Choice { days, workflow, group_by })
    }
}

pub async fn show(session: Session, form: Result<FormQuery<ReportForm>>) -> PageResult {
    let FormQuery(form) = form?;
    let choice = form.choice(session.zone.local(session.now).date());
    let days = choice.as_ref().ok().map(|choice| [choice.days[0], choice.days[choice.days.len() - 1]]);
    let [from, to] = days.map_or([form.from.clone(), form.to.clone()], |days| days.map(|day| day.to_string()));
    let report = async { report(&session, choice?).await }.await;
    let workflows = session.api.workflows(&session.viewer, &Paging::default()).await?.items;
    let content = html! {
        header.heading { div { h1 { "Reports" } p.faint { "Tickets by the day on which they finished, in " (session.zone) "." } } }
        form.card.filters.few action=(PATH) role="search" {
            (field("From", html! { input type="date" name="from" value=(from); }))
            (field("To", html! { input type="date" name="to" value=(to); }))
            (field("Workflow", html! { input name="workflow" value=(form.workflow) list="workflows" placeholder="all"; }))
            (field("Group by", html! { input name="group_by" value=(form.group_by) list="groups" placeholder="workflow, sla, tenant or label.NAME"; }))
            button.primary { "Show" }
            datalist #workflows { @for workflow in workflows { option value=(workflow.name) {} } }
            datalist #groups { @for group in ["workflow", "sla", "tenant", "label."] { option value=(group) {} } }
        }
        @match &report { Ok(report) => (report), Err(problem) => (parts::refusal(problem)) }
    };
    Ok(parts::with_status(report.as_ref().err(), session.page("Reports", content)))
}

async fn report(Session { api, viewer, zone, .. }: &Session, choice: Choice) -> Result<Markup> {
    let Choice { days, workflow, group_by } = choice;
    let bounds = [days[0], days[days.len() - 1].saturating_add(1.day())];
    let [from, to] = bounds.map(|day| Some(Rfc3339(zone.start_of(day))));
    let sla = |by: &str| {
        let (workflow, group_by, zone) = (workflow.clone(), vec![by.into()], Some(zone.clone()));
        api.sla_report(viewer, SlaQuery { from, to, workflow, tenant: None, group_by, zone })
    };
    let mut groups = sla(&group_by).await?;
    if groups.is_empty() {
        return Ok(html! { section.card { (empty("No ticket has finished on these days.")) } });
    }
    groups.sort_by_key(|row| std::cmp::Reverse(row.tickets));
    let by_day = sla("day").await?;
    let spent = api.time_report(viewer, TimeQuery { from, to, workflow, tenant: None, late: Some(true) }).await?;
    let total = groups.iter().map(counts).fold([0; 4], |sum, row| std::array::from_fn(|kind| sum[kind] + row[kind]));
    let [on_time, late, failed, cancelled] = total;
    let count =
        |name, tone, count, note| tile(name, if count == 0 { Tone::Idle } else { tone }, text::number(count), note);
    let (tone, share) = parts::share_on_time(on_time, on_time + late);
    Ok(html! {
        div #figures.tiles {
            (tile("On time", tone, share, format!("of {} completed", text::number(on_time + late))))
            (count("Late", Tone::Warn, late, "completed after the deadline"))
            (count("Failed", Tone::Bad, failed, "and not retried since"))
            (count("Cancelled", Tone::Idle, cancelled, "before they were done"))
        }
        (card("days", "On time, by day", legend(&OUTCOMES), day_chart(&days, &by_day)))
        (card("by-group", &format!("On time, by {group_by}"), "The times are on the tickets' clocks", group_table(&groups)))
        (card("time", "Where the late tickets' time went", legend(&TIMES), time_chart(&spent)))
    })
}

/// In the order of [`OUTCOMES`].
fn counts(row: &SlaRow) -> [u64; 4] {
    [row.on_time, row.late, row.failed, row.cancelled]
}

fn group_name(row: &SlaRow) -> Option<&str> {
    row.group.values().next()?.as_deref()
}

fn legend(layers: &[(Tone, &str)]) -> Markup {
    html! { @for (tone, name) in layers { span.key.(tone) { (name) } } }
}

/// Each layer with the sum of those before it, and its own amount.
fn stacked(layers: &[(Tone, &str)], amounts: impl IntoIterator<Item = u64>) -> Vec<(Tone, f64, f64)> {
    let stack = layers.iter().zip(amounts).scan(0.0, |sum, (&(tone, _), amount)| {
        Some((tone, std::mem::replace(sum, *sum + amount as f64), amount as f64))
    });
    stack.filter(|&(.., amount)| amount > 0.0).collect()
}

fn bar(layers: &[(Tone, &str)], amounts: impl IntoIterator<Item = u64>, whole: u64) -> Markup {
    html! {
        svg.stacked aria-hidden="true" {
            @for (tone, before, amount) in stacked(layers, amounts) {
                rect.(tone) x=(percent(before, whole as f64)) width=(percent(amount, whole as f64)) height="100%" {}
            }
        }
    }
}

/// A column for each day, as high as its number of tickets, with the share on time above it.
fn day_chart(days: &[Date], rows: &[SlaRow]) -> Markup {
    let peak = rows.iter().map(|row| row.tickets).max().unwrap_or_default() as f64;
    let is_labelled = days.len() <= LABELLED_DAYS;
    let date = |day: Date| day.strftime("%a %-d %b").to_string();
    html! {
        div.padded {
            ol.days.labelled[is_labelled] {
                @for &day in days {
                    @let row = rows.iter().find(|row| group_name(row) == Some(&day.to_string()));
                    @let counts @ [on_time, late, ..] = row.map(counts).unwrap_or_default();
                    @let ((tone, share), tickets) = (parts::share_on_time(on_time, on_time + late), counts.iter().sum());
                    li title={ (date(day)) ": " (text::counted(tickets, "ticket")) @if on_time + late > 0 { ", " (share) " on time" } } {
                        @if is_labelled { b.(tone) { (share) } }
                        svg.chart aria-hidden="true" {
                            @for (tone, below, amount) in stacked(&OUTCOMES, counts) {
                                rect.(tone) y=(percent(peak - below - amount, peak)) width="100%" height=(percent(amount, peak)) {}
                            }
                        }
                        @if is_labelled { span.faint { (day.strftime("%a %-d")) } }
                    }
                }
            }
            div.axis {
                span { (date(days[0])) }
                span { "up to " (text::counted(peak as u64, "ticket")) " a day" }
                span { (date(days[days.len() - 1])) }
            }
        }
    }
}

fn group_table(groups: &[SlaRow]) -> Markup {
    let rows = html! {
        @for row in groups.iter().take(SHOWN_GROUPS) {
            tr {
                td { @match group_name(row) { Some(name) => div.clipped { (name) }, None => span.faint { "none" } } }
                td { div.gauge { (bar(&OUTCOMES, counts(row), row.tickets)) b { (parts::share_on_time(row.on_time, row.on_time + row.late).1) } } }
                @for count in [row.tickets, row.late, row.failed] { td { (text::number(count)) } }
                @for time in [row.p50_ms, row.p95_ms] { td.tight { (time.map_or("–".into(), |millis| text::hours(Span::from_millis(millis)))) } }
            }
        }
    };
    html! {
        (parts::table(&["Group", "On time", "Tickets", "Late", "Failed", "Median", "95th percentile"], rows))
        (rest(groups.len(), SHOWN_GROUPS, "groups with the most tickets"))
    }
}

fn time_chart(tasks: &[TimeRow]) -> Markup {
    let times = |row: &TimeRow| [row.queued_ms, row.working_ms, row.waiting_ms].map(i64::unsigned_abs);
    let Some(longest) = tasks.iter().map(|row| times(row).iter().sum()).max() else {
        return empty("No ticket was late.");
    };
    let rows = html! {
        @for row in tasks.iter().take(SHOWN_TASKS) {
            tr {
                td { @if let Some(workflow) = &row.workflow { span.faint { (text::name(workflow)) " / " } } (text::name(&row.task)) }
                td { div.gauge.alone { (bar(&TIMES, times(row), longest)) } }
                td { (text::number(row.runs.unsigned_abs())) }
                @for time in times(row) { td.tight { @if time == 0 { "–" } @else { (text::millis(time.cast_signed())) } } }
            }
        }
    };
    html! {
        (parts::table(&["Task", "In all", "Runs", "Queued", "Working", "Waiting"], rows))
        (rest(tasks.len(), SHOWN_TASKS, "tasks with the most time"))
    }
}

fn rest(count: usize, shown: usize, which: &str) -> Markup {
    html! { @if count > shown { p.padded.faint { "These are the " (shown) " " (which) ". The API gives all " (text::number(count as u64)) "." } } }
}
