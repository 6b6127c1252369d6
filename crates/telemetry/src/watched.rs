//! Counts the spans that the collector did not take, and logs an outage once, not once a batch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Meter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};

#[derive(Debug)]
pub struct Watched<E> {
    exporter: E,
    exported: Counter<u64>,
    is_failing: AtomicBool,
}

impl<E> Watched<E> {
    pub fn new(exporter: E, meter: &Meter) -> Self {
        let exported = meter.u64_counter("hubbub.exported.spans");
        let exported = exported.with_description("Spans offered to the collector.").build();
        let watched = Self { exporter, exported, is_failing: AtomicBool::new(false) };
        // A rise shows only in a series that was there before.
        watched.count(0, true);
        watched.count(0, false);
        watched
    }

    fn count(&self, spans: usize, were_taken: bool) {
        let outcome = if were_taken { "ok" } else { "failed" };
        self.exported.add(spans as u64, &[KeyValue::new("outcome", outcome)]);
    }
}

impl<E: SpanExporter> SpanExporter for Watched<E> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        let outcome = self.exporter.export(batch).await;
        self.count(spans, outcome.is_ok());
        match (self.is_failing.swap(outcome.is_err(), Ordering::Relaxed), outcome) {
            (false, Err(error)) => tracing::warn!(%error, "the collector takes no spans"),
            (true, Ok(())) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        Ok(())
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.exporter.force_flush()
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
