//! One task, with its defaults filled in.

use indexmap::IndexMap;

use crate::value::{Name, Span};
use crate::workflow::definition::{
    BranchDefinition, DurationDefinition, EmitDefinition, PoolDefinition, RetryDefinition, SleepDefinition,
    TaskDefinition, UndoDefinition,
};
use crate::workflow::expression::Patterns;
use crate::workflow::{
    Bounds, Condition, Emit, Expression, Interval, Kind, Limit, Mapping, PoolChoice, RequestTemplate, Retry, Sleep,
    Task, UNLINKED, Undo,
};

const DEFAULT_POOL: &str = "default";
const MIN_DEFAULT_TIMEOUT: Span = Span::from_secs(300);
const DEFAULT_RETRY: Retry = Retry { attempts: 8, backoff: Span::from_secs(1), max_backoff: Span::from_secs(60) };

/// The task, not yet linked to any other, and without its schema.
pub fn build(written: &TaskDefinition, patterns: &mut Patterns) -> Task {
    let mut expression = |source: &str| Expression::parse(source, patterns);
    let (pool, pool_choice) = match &written.pool {
        None => (None, None),
        Some(PoolDefinition::Named(pool)) => (Some(pool), None),
        Some(PoolDefinition::Chosen { choose, from }) => {
            (from.first(), Some(PoolChoice { choose: expression(choose), from: from.iter().map(Name::new).collect() }))
        }
    };
    let pool = pool.map_or(DEFAULT_POOL, String::as_str);
    let duration = written.duration.map(bounds);
    let interval = written.interval.unwrap_or_default();
    let longest = duration.map_or(Span::ZERO, |bounds| bounds.max);
    let events = written.emits.iter().filter(|emit| emit.event().is_some());
    let emits = events.map(|emit| Emit { event: UNLINKED, condition: condition(emit, &mut expression) }).collect();
    Task {
        id: written.id.as_str().into(),
        kind: kind(written, pool, &mut expression),
        awaits: Vec::new(),
        emits,
        returns: Vec::new(),
        until: Vec::new(),
        withdraws: Vec::new(),
        predecessors: Vec::new(),
        successors: Vec::new(),
        join: written.join.unwrap_or_default(),
        bypass_if: written.bypass_if.as_deref().map(&mut expression),
        input: written.input.as_ref().map(|input| mapping(input, &mut expression)),
        request: written.request.clone().map(RequestTemplate),
        output_schema: None,
        for_each: written.for_each.as_deref().map(&mut expression),
        tolerate: written.tolerate,
        pool_choice,
        description: written.description.as_deref().map(Into::into),
        manual: written.manual.unwrap_or_default(),
        assignee: written.assignee.as_deref().map(&mut expression),
        limit: written.limit.as_ref().map(|limit| Limit { key: expression(&limit.key), at_most: limit.at_most }),
        duration,
        interval,
        elasticity: written.elasticity.unwrap_or_else(|| elasticity(duration, interval)),
        deadline: written.deadline,
        timeout: written.timeout.unwrap_or(MIN_DEFAULT_TIMEOUT.max(longest + longest)),
        has_timeout: written.timeout.is_some() || written.manual != Some(true),
        retry: retry(written.retry.unwrap_or_default()),
        undo: written.undo.as_ref().map(|it| undo(it, written, pool, expression)),
    }
}

fn mapping(input: &IndexMap<String, String>, mut expression: impl FnMut(&str) -> Expression) -> Mapping {
    input.iter().map(|(name, source)| (name.clone(), expression(source))).collect()
}

fn undo(undo: &UndoDefinition, task: &TaskDefinition, pool: &str, expression: impl FnMut(&str) -> Expression) -> Undo {
    Undo {
        task: undo.task.clone().unwrap_or_else(|| format!("undo-{}", task.id)).into(),
        pool: undo.pool.as_deref().unwrap_or(pool).into(),
        follows_task: undo.pool.is_none(),
        input: undo.input.as_ref().map(|input| mapping(input, expression)),
        request: undo.request.clone().map(RequestTemplate),
    }
}

fn kind(written: &TaskDefinition, pool: &str, expression: impl FnOnce(&str) -> Expression) -> Kind {
    match written {
        TaskDefinition { signal: Some(signal), .. } => {
            let name = signal.name.as_str().into();
            let (early, stop_clock) = (signal.early.unwrap_or(true), signal.stop_clock.unwrap_or(false));
            Kind::Signal { name, timeout: signal.timeout, early, stop_clock }
        }
        TaskDefinition { sleep: Some(sleep), .. } => Kind::Sleep(match sleep {
            SleepDefinition::For(span) => Sleep::For(*span),
            SleepDefinition::Until { at } => Sleep::Until(expression(at)),
            SleepDefinition::Open { span, calendar } => Sleep::Open { span: span.span, calendar: calendar.into() },
            SleepDefinition::Sla { sla } => Sleep::Sla(*sla),
        }),
        TaskDefinition { call: Some(call), .. } => Kind::Call { workflow: call.workflow.as_str().into() },
        _ => Kind::Engine { pool: pool.into() },
    }
}

fn condition(emit: &EmitDefinition, expression: impl FnOnce(&str) -> Expression) -> Condition {
    match emit {
        EmitDefinition::Branch(BranchDefinition { when: Some(source), .. }) => Condition::When(expression(source)),
        EmitDefinition::Branch(BranchDefinition { otherwise: Some(true), .. }) => Condition::Otherwise,
        EmitDefinition::Branch(BranchDefinition { on_error: Some(true), .. }) => Condition::OnError,
        _ => Condition::Always,
    }
}

fn bounds(written: DurationDefinition) -> Bounds {
    let (DurationDefinition::Range { min, max } | DurationDefinition::Fixed(min @ max)) = written;
    Bounds { min, max }
}

/// The default elasticity: the greater of the shares by which the duration and the interval may vary.
fn elasticity(duration: Option<Bounds>, interval: Interval) -> f64 {
    let slack = |min: Span, max: Span| if max > Span::ZERO { 1.0 - min.secs_f64() / max.secs_f64() } else { 0.0 };
    let in_duration = duration.map_or(0.0, |bounds| slack(bounds.min, bounds.max));
    let in_interval = interval.max.map_or(1.0, |max| slack(interval.min.unwrap_or_default(), max));
    in_duration.max(in_interval)
}

fn retry(written: RetryDefinition) -> Retry {
    // If only one bound is written, the default of the other is adjusted so as not to contradict it.
    let max_backoff = written.max_backoff.unwrap_or(DEFAULT_RETRY.max_backoff.max(written.backoff.unwrap_or_default()));
    let backoff = written.backoff.unwrap_or(DEFAULT_RETRY.backoff.min(max_backoff));
    Retry { attempts: written.attempts.unwrap_or(DEFAULT_RETRY.attempts), backoff, max_backoff }
}
