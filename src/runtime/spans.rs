//! Spans for tickets and for their calls.
//!
//! A ticket outlives any process, so no span is ever held open. Each is written whole at its end,
//! under the id that [`Trace`] derives and that engines have been sent as their parent.

use std::sync::Arc;
use std::time::SystemTime;

use opentelemetry::trace::{SpanContext, SpanKind, Status as SpanStatus, TraceFlags, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::{SpanData, SpanProcessor};

use super::meters::result_name;
use crate::round::Write;
use crate::ticket::{Dispatch, Happening, Reply, Trace};
use crate::value::Time;

/// Where finished spans go.
#[derive(Clone, Debug)]
pub struct Spans(pub Arc<dyn SpanProcessor>);

impl Spans {
    /// Writes the ticket's span, if this write finishes it.
    pub(super) fn written(&self, Write { ticket, delta }: &Write) {
        let head = ticket.head();
        let ends = |what| matches!(what, Happening::Completed | Happening::Failed | Happening::Cancelled);
        let Some(end) = delta.history.iter().rfind(|entry| ends(entry.what)) else { return };
        let (own, parent) = (Trace::of_ticket(ticket.id(), head.trace), head.trace.map_or(0, |caller| caller.span_id));
        let Some(span) = begin(own, parent, format!("ticket {}", head.workflow), head.created_at) else { return };
        let attributes = vec![
            KeyValue::new("hooke.ticket.id", ticket.id().to_string()),
            KeyValue::new("hooke.ticket.status", head.status.as_str()),
            KeyValue::new("hooke.ticket.late", head.late),
            KeyValue::new("hooke.workflow", head.workflow.to_string()),
            KeyValue::new("hooke.version", i64::from(head.version)),
        ];
        let status = if end.what == Happening::Failed { SpanStatus::error("failed") } else { SpanStatus::Unset };
        let parent_span_is_remote = head.trace.is_some() && head.parent.is_none();
        self.0.on_end(SpanData { end_time: system_time(end.at.0), attributes, status, parent_span_is_remote, ..span });
    }

    pub(super) fn begin_call(
        &self,
        Dispatch { engine, pool, trace, job, .. }: &Dispatch,
        now: Time,
    ) -> Option<Box<SpanData>> {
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

    /// Only the kind of a failure is told: its text may hold users' data.
    pub(super) fn end_call(&self, mut span: SpanData, reply: &Reply, now: Time) {
        span.attributes.push(KeyValue::new("hooke.result", result_name(reply)));
        if !matches!(reply, Reply::Succeeded(_) | Reply::Accepted) {
            span.status = SpanStatus::error(result_name(reply));
        }
        self.0.on_end(SpanData { end_time: system_time(now), ..span });
    }
}

/// None if the caller has chosen not to sample this trace.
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
