//! What a node tells its operators: spans over OTLP, and one set of instruments for both OTLP and
//! Prometheus.
//!
//! [`Telemetry::call`] wraps each call, and keeps its place in a trace for the task that runs it.
//! Code further in adds to that through [`current`], [`describe`] and [`Step`]. A call that is not
//! in a trace has no such place, and all of these then return at once.
//!
//! Spans are not bridged from `tracing`, so that the sampler decides before anything is built.

mod about;
mod call;
mod conventions;
mod environment;
mod export;
mod queue;
mod rows;
mod span;
mod tracer;

use std::io;
use std::sync::Arc;

use hubbub_model::Code;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter, MeterProvider};
use opentelemetry_prometheus_text_exporter::PrometheusExporter;
use opentelemetry_sdk::metrics::{MeterProviderBuilder, SdkMeterProvider};

pub use self::about::About;
pub use self::call::{Arrival, McpRequest, Step, current, describe};
pub use self::export::Export;
pub use self::rows::Append;
use self::tracer::Tracer;

/// The instrumentation scope, the messaging system, and the default service.
const NAME: &str = "hubbub";
/// The tool of a request that is refused before one is chosen.
const NO_TOOL: &str = "none";
const LATENCY_BOUNDS_S: [f64; 15] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0];

/// By default it exports nothing, and keeps metrics for [`scrape`](Self::scrape).
#[derive(Clone)]
pub struct Telemetry {
    tracer: Option<Arc<Tracer>>,
    meters: SdkMeterProvider,
    /// Locked, so that scrapes take one blocking thread between them.
    prometheus: Arc<tokio::sync::Mutex<PrometheusExporter>>,
    calls: Counter<u64>,
    call_duration: Histogram<f64>,
}

impl Default for Telemetry {
    fn default() -> Self {
        Self::new(SdkMeterProvider::builder())
    }
}

impl Telemetry {
    fn new(meters: MeterProviderBuilder) -> Self {
        let prometheus =
            PrometheusExporter::builder().without_scope_info().without_target_info().build();
        let meters = meters.with_reader(prometheus.clone()).build();
        let meter = meters.meter(NAME);
        let calls = meter.u64_counter("hubbub.calls").with_description("Calls, by how they ended.");
        let calls = calls.build();
        // A rise shows only in a series that was there before.
        for code in Code::ALL {
            calls.add(0, &[KeyValue::new("code", code.as_str()), KeyValue::new("tool", NO_TOOL)]);
        }
        Self {
            tracer: None,
            prometheus: Arc::new(prometheus.into()),
            calls,
            call_duration: latency(&meter, "hubbub.call.duration", "A call, its wait included."),
            meters,
        }
    }

    pub fn meter(&self) -> Meter {
        self.meters.meter(NAME)
    }

    /// Every metric, in Prometheus's text format.
    pub async fn scrape(&self) -> io::Result<Vec<u8>> {
        let prometheus = self.prometheus.clone().lock_owned().await;
        let write = move || {
            let mut text = Vec::new();
            prometheus.export(&mut text).map(|()| text)
        };
        tokio::task::spawn_blocking(write).await?
    }
}

/// A histogram of seconds.
pub fn latency(meter: &Meter, name: &'static str, description: &'static str) -> Histogram<f64> {
    let histogram = meter.f64_histogram(name).with_description(description).with_unit("s");
    histogram.with_boundaries(LATENCY_BOUNDS_S.into()).build()
}
