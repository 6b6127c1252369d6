//! Begins the spans that the sampler wants, and queues them when they end.

use std::sync::Arc;
use std::time::SystemTime;

use hubbub_model::TraceContext;
use opentelemetry::Context;
use opentelemetry::trace::{SpanKind, TraceContextExt, TraceId};
use opentelemetry_sdk::trace::{Config, SamplingDecision};

use crate::conventions::span_context;
use crate::current;
use crate::queue::Queue;
use crate::span::{Kind, Parent, Span};

pub(crate) struct Tracer {
    /// The SDK's sampler and source of ids.
    pub config: Config,
    pub queue: Queue,
}

/// A span that ends when this is dropped, so that of a cancelled call is kept too.
pub(crate) struct Recording {
    tracer: Arc<Tracer>,
    pub span: Span,
    /// The spans inside it. They get all that it turns out to be about.
    parts: Vec<Span>,
}

impl Tracer {
    /// `None` unless the sampler wants it.
    pub fn begin(
        self: &Arc<Self>,
        parent: Option<TraceContext>,
        kind: impl FnOnce() -> Kind,
    ) -> Option<Recording> {
        let Config { sampler, id_generator, .. } = &self.config;
        let trace = parent.map_or_else(|| id_generator.new_trace_id().to_bytes(), |it| it.trace_id);
        let inside = parent.map(|it| Context::new().with_remote_span_context(span_context(it)));
        // The samplers that the variables can name look at the parent and the trace's id alone.
        let (id, any_kind) = (TraceId::from_bytes(trace), &SpanKind::Internal);
        let sampled = sampler.should_sample(inside.as_ref(), id, "", any_kind, &[], &[]);
        (sampled.decision == SamplingDecision::RecordAndSample).then(|| {
            let flags = parent.map_or(0, |it| it.flags) | TraceContext::SAMPLED;
            let span_id = id_generator.new_span_id().to_bytes();
            let is_remote = parent != current();
            let parent = parent.map(|it| Parent { span_id: it.span_id, is_remote });
            let span =
                Span::begin(TraceContext { trace_id: trace, span_id, flags }, parent, kind());
            Recording { tracer: self.clone(), span, parts: Vec::new() }
        })
    }
}

impl Recording {
    pub fn add_part(&mut self, ended: Span) {
        // There is seldom a second.
        self.parts.reserve_exact(1);
        self.parts.push(ended);
    }

    /// It counts once it is added.
    pub fn begin_part(&self, kind: Kind) -> Span {
        let outer = self.span.context;
        let span_id = self.tracer.config.id_generator.new_span_id().to_bytes();
        let parent = Parent { span_id: outer.span_id, is_remote: false };
        Span::begin(TraceContext { span_id, ..outer }, Some(parent), kind)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        for part in self.parts.drain(..) {
            self.tracer.queue.push(Span { about: self.span.about.clone(), ..part });
        }
        self.tracer.queue.push(Span { ended: SystemTime::now(), ..self.span.clone() });
    }
}
