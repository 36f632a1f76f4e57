//! Spans for tickets and for their calls.
//!
//! A ticket outlives any process, so no span is ever held open. Each is written whole at its end,
//! under the id that [`Trace`] derives and that engines have been sent as their parent.

use std::sync::Arc;
use std::time::SystemTime;

use opentelemetry::trace::{SpanContext, SpanKind, Status as SpanStatus, TraceFlags, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::{SamplingDecision, ShouldSample, SpanData, SpanProcessor};

use super::meters::result_name;
use crate::round::Write;
use crate::ticket::{Dispatch, HistoryKind, Reply, Trace};
use crate::value::{TicketId, Time};

#[derive(Clone, Debug)]
pub struct Spans {
    /// Where finished spans go. Without it none is made, but engines still learn what `sampler` has decided.
    pub processor: Option<Arc<dyn SpanProcessor>>,
    pub sampler: Sampler,
}

/// Decides which traces are recorded. It goes by the trace alone, so replicas agree and nothing is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    /// Whether a caller's own decision stands.
    pub parent_based: bool,
    /// The part of the other traces that is recorded.
    pub ratio: f64,
}

impl Sampler {
    /// Sets the trace's sampled flag.
    pub(super) fn decide(self, trace: &mut Trace) {
        // A trace that Hooke began has its first ticket's id in its upper half.
        let first = TicketId((trace.trace_id >> 64) as i64);
        if self.parent_based && Trace::of_ticket(first, None).trace_id != trace.trace_id {
            return;
        }
        let by_ratio = opentelemetry_sdk::trace::Sampler::TraceIdRatioBased(self.ratio);
        let decision = by_ratio.should_sample(None, trace.trace_id.into(), "", &SpanKind::Internal, &[], &[]).decision;
        trace.flags = TraceFlags::new(trace.flags).with_sampled(decision == SamplingDecision::RecordAndSample).to_u8();
    }
}

impl Spans {
    /// Writes the ticket's span, if this write finishes it.
    pub(super) fn written(&self, Write { ticket, delta, .. }: &Write) {
        let (header, Some(processor)) = (ticket.header(), &self.processor) else { return };
        let ends = |what| matches!(what, HistoryKind::Completed | HistoryKind::Failed | HistoryKind::Cancelled);
        let Some(end) = delta.history.iter().rfind(|entry| ends(entry.kind)) else { return };
        let (mut own, parent) =
            (Trace::of_ticket(ticket.id(), header.trace), header.trace.map_or(0, |caller| caller.span_id));
        self.sampler.decide(&mut own);
        let Some(span) = begin(own, parent, format!("ticket {}", header.workflow), header.created_at) else { return };
        let attributes = vec![
            KeyValue::new("hooke.ticket.id", ticket.id().to_string()),
            KeyValue::new("hooke.ticket.status", header.status.as_str()),
            KeyValue::new("hooke.ticket.late", header.late),
            KeyValue::new("hooke.workflow", header.workflow.to_string()),
            KeyValue::new("hooke.version", i64::from(header.version)),
        ];
        let status = if end.kind == HistoryKind::Failed { SpanStatus::error("failed") } else { SpanStatus::Unset };
        let parent_span_is_remote = header.trace.is_some() && header.parent.is_none();
        processor.on_end(SpanData {
            end_time: system_time(end.at.0),
            attributes,
            status,
            parent_span_is_remote,
            ..span
        });
    }

    /// Also marks the call's trace as sampled or not, for its engine.
    pub(super) fn begin_call(
        &self,
        Dispatch { engine, pool, trace, job, .. }: &mut Dispatch,
        now: Time,
    ) -> Option<Box<SpanData>> {
        self.sampler.decide(trace);
        self.processor.as_ref()?;
        let parent = Trace::of_ticket(job.ticket.id, None).span_id;
        let span = begin(*trace, parent, format!("task {}", job.task), now)?;
        let mut attributes = vec![
            KeyValue::new("hooke.ticket.id", job.ticket.id.to_string()),
            KeyValue::new("hooke.attempt", i64::from(job.attempt)),
            KeyValue::new("hooke.pool", pool.to_string()),
            KeyValue::new("hooke.engine", engine.to_string()),
        ];
        attributes.extend(job.budget_ms.map(|budget| KeyValue::new("hooke.budget_ms", budget)));
        Some(Box::new(SpanData { span_kind: SpanKind::Client, attributes, ..span }))
    }

    /// Only the kind of a failure is told: its text may hold users' data. A claim has no reply.
    pub(super) fn end_call(&self, mut span: SpanData, reply: Option<&Reply>, now: Time) {
        let result = reply.map_or("claimed", result_name);
        span.attributes.push(KeyValue::new("hooke.result", result));
        if !matches!(reply, None | Some(Reply::Succeeded(_) | Reply::Accepted)) {
            span.status = SpanStatus::error(result);
        }
        if let Some(processor) = &self.processor {
            processor.on_end(SpanData { end_time: system_time(now), ..span });
        }
    }
}

/// None if the trace is not sampled.
fn begin(own: Trace, parent: u64, name: String, start: Time) -> Option<SpanData> {
    let flags = TraceFlags::new(own.flags);
    flags.is_sampled().then(|| SpanData {
        span_context: SpanContext::new(own.trace_id.into(), own.span_id.into(), flags, false, TraceState::NONE),
        parent_span_id: parent.into(),
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: name.into(),
        start_time: system_time(start),
        end_time: system_time(start),
        attributes: Vec::new(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: SpanStatus::Unset,
        instrumentation_scope: InstrumentationScope::builder("hooke").build(),
    })
}

fn system_time(time: Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + (time - Time::default()).to_std()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_sampled(sampler: Sampler, mut trace: Trace) -> bool {
        sampler.decide(&mut trace);
        trace.flags & 1 == 1
    }

    #[test]
    fn a_ratio_holds_for_tickets_and_their_children_go_with_them() {
        let sampler = Sampler { parent_based: true, ratio: 0.1 };
        let first = TicketId::first_at(Time::from_micros(1_800_000_000_000_000)).0;
        for stride in [1, 1 << 12, 1 << 22, 1000 << 22] {
            let roots = (0..10_000).map(|n| Trace::of_ticket(TicketId(first + n * stride), None));
            let sampled = roots.filter(|&root| {
                let child = Trace::of_ticket(TicketId(1), Some(root));
                assert_eq!(is_sampled(sampler, child), is_sampled(sampler, root));
                is_sampled(sampler, root)
            });
            let count = sampled.count();
            assert!((850..1150).contains(&count), "{count} of 10,000, {stride} apart");
        }
    }

    #[test]
    fn a_caller_decides_only_for_a_parent_based_sampler() {
        for (flags, ratio) in [("01", 0.0), ("00", 1.0)] {
            let trace = format!("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-{flags}").parse().unwrap();
            assert_eq!(is_sampled(Sampler { parent_based: true, ratio }, trace), flags == "01");
            assert_eq!(is_sampled(Sampler { parent_based: false, ratio }, trace), ratio == 1.0);
        }
    }
}
