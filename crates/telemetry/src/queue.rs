//! The spans that wait for the collector, and the loop that takes them there.
//!
//! The SDK's own queue takes only spans that are built in full. Building them on a call's thread
//! and freeing them on another slows the calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Meter};
use opentelemetry_sdk::trace::SpanExporter;
use parking_lot::{Condvar, Mutex};

use crate::conventions::export_form;
use crate::span::Span;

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
    pub fn export_to(&self, exporter: &impl SpanExporter, node: &Arc<str>) {
        let (mut taken, mut is_failing, mut is_closed) = (Vec::new(), false, false);
        while !is_closed {
            is_closed = self.take_when_due(&mut taken);
            for batch in taken.chunks(self.batching.batch_max) {
                let spans = batch.iter().map(|span| export_form(span, node)).collect();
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
