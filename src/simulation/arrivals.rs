//! When each ticket arrives, and how long it is allowed.

use anyhow::{Context, Result, anyhow, bail, ensure};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;

use super::export::{self, Row};
use super::file::{ReadFile, ScenarioFile, Source, Spread};
use crate::calendar::{Calendar, Calendars};
use crate::ticket::{Header, SlaScope, Ticket};
use crate::value::{Json, Name, Span, TicketId, TicketValue, Time, check_name};
use crate::workflow::{Evaluator, Workflow};

const MAX_TICKETS: usize = 10_000_000;
/// Monday, 1 January 2024, at 00:00 UTC.
const USUAL_START: Time = Time::from_micros(1_704_067_200_000_000);

#[derive(Clone, Debug)]
pub struct Arrival {
    /// From the start of the run.
    pub at: Span,
    /// An index into the scenario's workflows.
    pub workflow: usize,
    /// An index into the scenario's tenants, and which of the tenants of that name it is.
    pub tenant: Option<(u32, u32)>,
    /// On its clock.
    pub allowed: Option<Span>,
    /// Set if that comes from an SLA: the calendar in which it counts.
    pub sla_calendar: Option<Calendar>,
    pub value: TicketValue,
    pub data: Option<Json>,
}

impl Arrival {
    /// When this share of its time is used, if its clock never stops. `start` is that of the run.
    pub fn reaches(&self, share: f64, start: Time) -> Option<Span> {
        Some(self.calendar().after(start + self.at, self.allowed?.times(share)) - start)
    }

    /// Its true deadline, whatever the policy has told the ticket, after the stops that its clock has had.
    pub fn deadline(&self, ticket: &Ticket, start: Time, now: Span) -> Option<Span> {
        match &ticket.header().clock {
            Some(clock) => Some(clock.reaches(self.calendar(), self.allowed?, start + now) - start),
            None => self.reaches(1.0, start),
        }
    }

    fn calendar(&self) -> &Calendar {
        self.sla_calendar.as_ref().unwrap_or(Calendar::ALWAYS_OPEN)
    }
}

/// The start of the run, and all arrivals in order.
pub fn arrivals(
    file: &ScenarioFile,
    workflows: &[&Workflow],
    tenants: &[Name],
    calendars: &Calendars,
    read: ReadFile,
) -> Result<(Time, Vec<Arrival>)> {
    let exported = |source: &Source| match &source.csv {
        Some(csv) => read(&csv.file).and_then(|bytes| export::rows(&bytes, csv)).with_context(|| csv.file.clone()),
        None => Ok(Vec::new()),
    };
    let exports = file.arrivals.iter().map(exported).collect::<Result<Vec<_>>>()?;
    // Exports share one clock, which starts with the first ticket of any.
    let origin = exports.iter().flatten().map(|row| row.arrival).min().unwrap_or(USUAL_START);
    let start = file.start.map_or(origin, |start| start.0);
    let mut rng = Rng::with_seed(file.seed);
    let mut all = Vec::new();
    for (index, (source, rows)) in file.arrivals.iter().zip(&exports).enumerate() {
        let times = times(source, rows, origin, MAX_TICKETS - all.len(), &mut rng);
        let added = times.and_then(|times| tickets(source, times, workflows, tenants, calendars, start, &mut rng));
        all.extend(added.with_context(|| format!("arrivals[{index}]"))?);
    }
    ensure!(!all.is_empty(), "no ticket arrives");
    all.sort_by_key(|arrival| arrival.at);
    Ok((start, all))
}

/// When each ticket arrives, and the time allowed if its export gives one.
fn times(source: &Source, rows: &[Row], origin: Time, room: usize, rng: &mut Rng) -> Result<Vec<(Span, Option<Span>)>> {
    let count = match (&source.rate, source.count, &source.csv, source.lasting) {
        (Some(rate), None, None, Some(lasting)) => (per_second(rate)? * lasting.secs_f64()).round() as usize,
        (Some(_), None, None, None) => bail!("a `rate` needs `for`, the time that it lasts"),
        (None, Some(count), None, _) => count as usize,
        (None, None, Some(_), None) => rows.len(),
        (None, None, Some(_), Some(_)) => bail!("`for` does not go with `csv`, whose rows say when tickets arrive"),
        _ => bail!("give exactly one of `rate`, `count` and `csv`"),
    };
    ensure!(count <= room, "the scenario has more than the limit of {MAX_TICKETS} tickets");
    // A Poisson process, given its count, is that many uniform times. So every seed offers the same load.
    let time = |index| match rows.get(index) {
        Some(&Row { arrival, allowed }) => (source.from + (arrival - origin), allowed),
        None => (source.from + source.lasting.unwrap_or_default().times(rng.f64()), None),
    };
    Ok((0..count).map(time).collect())
}

fn tickets(
    source: &Source,
    times: Vec<(Span, Option<Span>)>,
    workflows: &[&Workflow],
    tenants: &[Name],
    calendars: &Calendars,
    start: Time,
    rng: &mut Rng,
) -> Result<Vec<Arrival>> {
    let Some(workflow) = workflows.iter().position(|workflow| workflow.name == source.workflow) else {
        bail!("{:?} is not among the workflows", source.workflow);
    };
    source.tenant.as_deref().map(check_name).transpose().map_err(|cause| anyhow!("tenant: {cause}"))?;
    ensure!(
        source.tenants.is_none_or(|count| count > 0 && source.tenant.is_some()),
        "`tenants` is at least 1, and needs a `tenant` to name them after"
    );
    let tenant = (0..).zip(tenants).find(|(_, name)| source.tenant.as_ref() == Some(name)).map(|(index, _)| index);
    // Apart from the other draws, so that the same tickets arrive however many tenants they have.
    let mut members = Rng::with_seed(rng.get_seed());
    let spread = source.deadline.as_ref().map(spread).transpose().context("deadline")?;
    let samples: Vec<_> = source.data.iter().map(Json::of).collect();
    let (graph, mut evaluator, no_data) = (workflows[workflow], Evaluator::default(), Json::empty_object());
    let header = Header { workflow: graph.name.clone(), version: 1, ..Header::default() };
    let ticket = |(at, allowed): (Span, Option<Span>)| {
        let drawn = spread.map(|Spread { min, max }| match min < max {
            true => min.times((max.secs_f64() / min.secs_f64()).powf(rng.f64())),
            false => min,
        });
        let (own, data, now) = (allowed.or(drawn), rng.choice(&samples).cloned(), start + at);
        let header = &Header { created_at: now, ..header.clone() };
        let scope = SlaScope { id: TicketId::default(), header, data: data.as_ref().unwrap_or(&no_data), now };
        let sla = scope.choose(graph, &mut evaluator)?.map(|position| &graph.slas[position]);
        Ok(Arrival {
            at,
            workflow,
            tenant: tenant.map(|index| (index, source.tenants.map_or(0, |count| members.u32(1..=count)))),
            allowed: own.or(sla.map(|sla| sla.within)).or(graph.deadline),
            sla_calendar: sla.filter(|_| own.is_none()).map(|sla| calendars.named(sla.calendar.as_ref()).clone()),
            value: source.value.or(sla.and_then(|sla| sla.value)).unwrap_or(graph.value),
            data,
        })
    };
    times.into_iter().map(ticket).collect()
}

fn spread(deadline: &Value) -> Result<Spread> {
    if !deadline.is_object() {
        return Ok(Span::deserialize(deadline).map(|span| Spread { min: span, max: span })?);
    }
    let spread = Spread::deserialize(deadline)?;
    ensure!(Span::ZERO < spread.min && spread.min <= spread.max, "min must be above zero, and no more than max");
    Ok(spread)
}

fn per_second(rate: &str) -> Result<f64> {
    let parse = || {
        let (count, period) = rate.split_once('/')?;
        let period = period.parse::<Span>().or_else(|_| format!("1{}", period.trim()).parse()).ok()?;
        Some(count.trim().parse::<f64>().ok()? / period.secs_f64()).filter(|rate| rate.is_finite() && *rate >= 0.0)
    };
    parse().ok_or_else(|| anyhow!("the rate {rate:?} is not a number per time, such as 100/s, 2.5/h or 30/5m"))
}
