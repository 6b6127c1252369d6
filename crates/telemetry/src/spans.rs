//! A row's spans: its append with the commit inside, and each delivery, which links back to it.

use std::ops::Range;
use std::time::{Instant, SystemTime};

use hubbub_model::{Row, TraceContext};
use opentelemetry::trace::{
    Span as _, SpanBuilder, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags,
    TraceId, TraceState,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::Span;

use crate::call::is_recorded;
use crate::{About, NAME, Telemetry, current};

/// The SDK's default limit for one span.
const LINKS_MAX: usize = 128;
/// Room for the attributes of a usual span, so that their list is allocated once.
const ATTRIBUTES_EXPECTED: usize = 13;

pub(crate) fn context_of(span: &Span) -> TraceContext {
    let context = span.span_context();
    TraceContext {
        trace_id: context.trace_id().to_bytes(),
        span_id: context.span_id().to_bytes(),
        flags: context.trace_flags().to_u8(),
    }
}

pub(crate) fn remote(TraceContext { trace_id, span_id, flags }: TraceContext) -> SpanContext {
    let (trace_id, span_id) = (TraceId::from_bytes(trace_id), SpanId::from_bytes(span_id));
    SpanContext::new(trace_id, span_id, TraceFlags::new(flags), true, TraceState::NONE)
}

fn as_messaging(span: &mut Span, (name, kind): (&'static str, &'static str), about: &About) {
    span.update_name([name, " ", &about.destination().unwrap_or_default()].concat());
    span.set_attributes([
        KeyValue::new("messaging.system", NAME),
        KeyValue::new("messaging.operation.name", name),
        KeyValue::new("messaging.operation.type", kind),
    ]);
}

/// A send at its room. This is the span whose context the row keeps.
pub struct Append {
    span: Span,
    commit: Option<(Span, SystemTime)>,
    pub about: About,
}

impl Append {
    pub fn context(&self) -> TraceContext {
        context_of(&self.span)
    }

    /// Links it to the `ask` of its task.
    pub fn follows(&mut self, ask: TraceContext) {
        if ask.is_sampled() && ask != self.context() {
            self.span.add_link(remote(ask), Vec::new());
        }
    }

    pub fn fail(&mut self, kind: &'static str) {
        self.span.set_attribute(KeyValue::new("error.type", kind));
        self.span.set_status(Status::error(kind));
    }
}

impl Drop for Append {
    fn drop(&mut self) {
        let attributes = self.about.attributes();
        if let Some((mut commit, ended)) = self.commit.take() {
            commit.set_attributes(attributes.iter().cloned());
            commit.end_with_timestamp(ended);
        }
        as_messaging(&mut self.span, ("append", "send"), &self.about);
        self.span.set_attributes(attributes);
    }
}

impl Telemetry {
    pub fn is_tracing(&self) -> bool {
        self.tracer.is_some()
    }

    /// `None` unless the sampler wants it.
    pub(crate) fn start(
        &self,
        name: &'static str,
        kind: SpanKind,
        parent: Option<TraceContext>,
        start_time: Option<SystemTime>,
    ) -> Option<Span> {
        let tracer = self.tracer.as_ref()?;
        let parent = parent.map(|parent| Context::new().with_remote_span_context(remote(parent)));
        let mut builder = SpanBuilder::from_name(name).with_kind(kind);
        builder.start_time = start_time;
        builder.attributes = Some(Vec::with_capacity(ATTRIBUTES_EXPECTED));
        let mut span = builder.start_with_context(tracer, &parent.unwrap_or_default());
        span.is_recording().then(|| {
            span.set_attribute(KeyValue::new("hubbub.node", self.node.clone()));
            span
        })
    }

    pub fn append(
        &self,
        parent: TraceContext,
        about: impl FnOnce() -> About,
    ) -> Option<Box<Append>> {
        let span = self.start("append", SpanKind::Producer, Some(parent), None)?;
        Some(Box::new(Append { span, commit: None, about: about() }))
    }

    /// Adds the time from the room's proposal until it was synced on a majority and applied.
    pub fn commit(&self, append: &mut Append, during: Range<Instant>) {
        let (now, instant) = (SystemTime::now(), Instant::now());
        let [began, ended] = [during.start, during.end].map(|then| now - (instant - then));
        let span = self.start("commit", SpanKind::Internal, Some(append.context()), Some(began));
        append.commit = span.map(|span| (span, ended));
    }

    /// Notes that the current call hands `rows` to a reader. If the call is not recorded, each
    /// recorded row gets the span in its own trace, so a sampled message is followed to its end.
    pub fn receive(&self, reader: &About, rows: &[Row]) {
        if !is_recorded() {
            for rows in rows.chunks(1) {
                if let Some(sent) = rows[0].traceparent.filter(TraceContext::is_sampled) {
                    self.receive_batch(Some(sent), reader, rows);
                }
            }
            return;
        }
        let alike = rows.chunk_by(|a, b| (&a.room, &a.task_id) == (&b.room, &b.task_id));
        for batch in alike.flat_map(|rows| rows.chunks(LINKS_MAX)) {
            self.receive_batch(current(), reader, batch);
        }
    }

    fn receive_batch(&self, parent: Option<TraceContext>, reader: &About, rows: &[Row]) {
        let Some(mut span) = self.start("receive", SpanKind::Client, parent, None) else { return };
        let about = reader.narrowed_to(rows);
        as_messaging(&mut span, ("receive", "receive"), &about);
        span.set_attributes(about.attributes());
        span.set_attribute(KeyValue::new("messaging.batch.message_count", rows.len() as i64));
        for (row, sent) in rows.iter().filter_map(|row| Some((row, row.traceparent?))) {
            let id = KeyValue::new("messaging.message.id", row.seq.to_string());
            span.add_link(remote(sent), vec![id]);
        }
    }
}
