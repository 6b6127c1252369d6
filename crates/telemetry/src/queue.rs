//! The spans that wait for the collector, and the loop that takes them there.
//!
//! The SDK's own queue takes only spans that are built in full. Building them on a call's thread
//! and freeing them on another slows the calls.

use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Meter};
use opentelemetry_sdk::trace::SpanExporter;
use parking_lot::{Condvar, Mutex};

use crate::conventions::Describer;
use crate::span::Span;

/// About 1 MiB of them. Collectors refuse a request of 4 MiB.
const BATCH_LINKS_MAX: usize = 16_384;

#[derive(Clone, Copy)]
pub(crate) struct Batching {
    pub queued_max: usize,
    pub batch_max: usize,
    /// How long a batch that is not full waits.
    pub delay: Duration,
}

pub(crate) struct Queue {
    batching: Batching,
    state: Mutex<State>,
    is_due: Condvar,
    outcomes: Counter<u64>,
}

#[derive(Default)]
struct State {
    spans: Vec<Span>,
    is_closed: bool,
}

impl Queue {
    pub fn new(batching: Batching, meter: &Meter) -> Self {
        let outcomes = meter.u64_counter("hubbub.exported.spans");
        let outcomes = outcomes.with_description("Spans meant for the collector.").build();
        let queue = Self { batching, state: Mutex::default(), is_due: Condvar::new(), outcomes };
        // A rise shows only in a series that was there before.
        ["ok", "failed", "dropped"].into_iter().for_each(|outcome| queue.count(0, outcome));
        queue
    }

    pub fn push(&self, span: Span) {
        let spans = &mut self.state.lock().spans;
        if spans.len() >= self.batching.queued_max {
            return self.count(1, "dropped");
        }
        spans.push(span);
        if spans.len() == self.batching.batch_max {
            self.is_due.notify_one();
        }
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.is_due.notify_one();
    }

    /// Blocks until the queue is closed and sent. An outage is logged once, not once a batch.
    pub fn export_to(&self, exporter: &impl SpanExporter, mut describer: Describer) {
        let (mut taken, mut is_failing, mut is_closed) = (Vec::new(), false, false);
        while !is_closed {
            is_closed = self.take_when_due(&mut taken);
            for batch in batches(&taken, self.batching.batch_max) {
                let spans = batch.iter().map(|span| describer.describe(span)).collect();
                let outcome = futures::executor::block_on(exporter.export(spans));
                self.count(batch.len(), if outcome.is_ok() { "ok" } else { "failed" });
                match (std::mem::replace(&mut is_failing, outcome.is_err()), outcome) {
                    (false, Err(error)) => tracing::warn!(%error, "the collector takes no spans"),
                    (true, Ok(())) => tracing::info!("the collector takes spans again"),
                    _ => {}
                }
            }
        }
    }

    /// Leaves the room of `taken` for the next spans. Returns whether these are the last.
    fn take_when_due(&self, taken: &mut Vec<Span>) -> bool {
        taken.clear();
        let Batching { batch_max, delay, .. } = self.batching;
        let mut state = self.state.lock();
        let may_wait = |state: &mut State| !state.is_closed && state.spans.len() < batch_max;
        self.is_due.wait_while_until(&mut state, may_wait, Instant::now() + delay);
        std::mem::swap(&mut state.spans, taken);
        state.is_closed
    }

    fn count(&self, spans: usize, outcome: &'static str) {
        self.outcomes.add(spans as u64, &[KeyValue::new("outcome", outcome)]);
    }
}

fn batches(mut spans: &[Span], spans_max: usize) -> impl Iterator<Item = &[Span]> {
    std::iter::from_fn(move || {
        let mut links = 0;
        let has_room = |span: &&Span| {
            let before = links;
            links += span.links.len();
            before < BATCH_LINKS_MAX
        };
        let count = spans.iter().take(spans_max).take_while(has_room).count();
        spans.split_off(..count).filter(|batch| !batch.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use hubbub_model::TraceContext;

    use super::*;
    use crate::span::{Kind, Link};

    #[test]
    fn a_batch_is_bounded_in_spans_and_in_links() {
        let sizes = |links: usize| {
            let to = TraceContext { trace_id: [1; 16], span_id: [1; 8], flags: 1 };
            let links = vec![Link { to, seq: None }; links];
            let spans = vec![Span { links, ..Span::begin(to, None, Kind::Commit) }; 300];
            batches(&spans, 200).map(<[Span]>::len).collect::<Vec<_>>()
        };
        assert_eq!(sizes(1), [200, 100]);
        assert_eq!(sizes(128), [128, 128, 44]);
    }
}
