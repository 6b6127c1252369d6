//! The way to an OTLP collector. It has threads of its own and a queue of fixed size, so a slow
//! collector costs spans and nothing else.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hubbub_model::{Error, Result};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{Config, SpanExporter as _};
use tokio::runtime::Runtime;
use tonic::transport::{Certificate, ClientTlsConfig};

use crate::conventions::Describer;
use crate::environment::{Collector, Environment};
use crate::queue::Queue;
use crate::tracer::Tracer;
use crate::{NAME, Telemetry};

/// How long a stop waits for the collector.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Make it and [`finish`](Self::finish) it outside any async runtime, since both block.
pub struct Export {
    telemetry: Telemetry,
    spans: Option<JoinHandle<()>>,
    _grpc_runtime: Option<Runtime>,
}

/// The two exporters' builders have the same methods, and no trait for them.
macro_rules! exporter {
    ($exporter:ty, $collector:expr) => {
        match $collector {
            to if !to.is_grpc => {
                <$exporter>::builder().with_http().with_http_client(http(to)?).build()
            }
            to if !to.is_secure => <$exporter>::builder().with_tonic().build(),
            to => <$exporter>::builder().with_tonic().with_tls_config(grpc_tls(to)?).build(),
        }
        .map_err(unusable)?
    };
}

impl Export {
    /// Sets up what the `OTEL_*` variables ask for.
    pub fn from_environment(node: &str) -> Result<Self> {
        let environment = Environment(|name: &str| std::env::var(name).ok());
        let (traces, metrics) =
            (environment.collector("TRACES")?, environment.collector("METRICS")?);
        // This fails only when the program has chosen a provider already.
        #[allow(deprecated, reason = "ring has no post-quantum suites, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let needs_runtime = traces.iter().chain(&metrics).any(|collector| collector.is_grpc);
        let grpc_runtime = needs_runtime.then(runtime).transpose().map_err(unusable)?;
        let inside = grpc_runtime.as_ref().map(Runtime::enter);

        let service = environment.get("OTEL_SERVICE_NAME").map(|name| name.value);
        let resource = resource(node, service);
        let mut meters = SdkMeterProvider::builder().with_resource(resource.clone());
        if let Some(collector) = &metrics {
            meters = meters.with_periodic_exporter(exporter!(MetricExporter, collector));
        }
        let mut telemetry = Telemetry::new(meters);
        let mut spans = None;
        if let Some(collector) = &traces {
            let mut exporter = exporter!(SpanExporter, collector);
            exporter.set_resource(&resource);
            let queue = Queue::new(environment.batching()?, &telemetry.meter());
            let tracer = Arc::new(Tracer { config: Config::default(), queue });
            let describer = Describer::new(node);
            telemetry.tracer = Some(tracer.clone());
            let export = move || tracer.queue.export_to(&exporter, describer);
            spans =
                Some(thread::Builder::new().name("spans".into()).spawn(export).map_err(unusable)?);
        }
        drop(inside);
        Ok(Self { telemetry, spans, _grpc_runtime: grpc_runtime })
    }

    pub fn telemetry(&self) -> Telemetry {
        self.telemetry.clone()
    }

    /// Sends what is still queued, if the collector takes it soon.
    pub fn finish(self) {
        let (running, finished) = mpsc::channel::<()>();
        let Telemetry { meters, tracer, .. } = self.telemetry;
        tracer.inspect(|tracer| tracer.queue.close());
        let also_running = running.clone();
        thread::spawn(move || drop((meters.shutdown(), running)));
        thread::spawn(move || drop((self.spans.map(JoinHandle::join), also_running)));
        if finished.recv_timeout(FLUSH_TIMEOUT) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::warn!("the collector did not take the last spans and metrics in time");
        }
    }
}

fn runtime() -> std::io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("otlp").enable_all().build()
}

/// Later sources win.
fn resource(node: &str, service: Option<String>) -> Resource {
    let own = [
        KeyValue::new("service.name", NAME),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", node.to_owned()),
    ];
    (Resource::builder_empty().with_attributes(own))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(service.map(|name| KeyValue::new("service.name", name)))
        .build()
}

/// The file of authorities, as it is and parsed.
fn authorities(collector: &Collector) -> Result<Option<(Vec<u8>, Vec<reqwest::Certificate>)>> {
    let Some(file) = &collector.authorities else { return Ok(None) };
    let pem = std::fs::read(&file.value).map_err(|error| file.refuse(error))?;
    let parsed = reqwest::Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    Ok(Some((pem, parsed.ok_or_else(|| file.refuse("Name a file of PEM certificates"))?)))
}

fn grpc_tls(collector: &Collector) -> Result<ClientTlsConfig> {
    Ok(match authorities(collector)? {
        Some((pem, _)) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
        None => ClientTlsConfig::new().with_native_roots(),
    })
}

fn http(collector: &Collector) -> Result<reqwest::blocking::Client> {
    let mut client = reqwest::blocking::Client::builder().timeout(collector.timeout);
    let own = authorities(collector)?.map(|(_, parsed)| parsed);
    // A small image has no system roots, and plain HTTP needs none.
    if own.is_some() || !collector.is_secure {
        client = client.tls_certs_only(own.unwrap_or_default());
    }
    // The builder refuses to run where a runtime is entered.
    let built = thread::spawn(|| client.build()).join();
    built.map_err(|_| unusable("its HTTP client failed"))?.map_err(unusable)
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::invalid_argument(format!("Cannot export to OTEL_EXPORTER_OTLP_ENDPOINT: {why}."))
}
