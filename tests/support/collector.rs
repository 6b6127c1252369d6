//! An OTLP receiver for gRPC and HTTP/protobuf, on one port.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use data_encoding::HEXLOWER;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
pub use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use prost::Message;
use tokio::runtime::{Builder, Runtime};
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use super::{Pair, Port, until_some};

pub const OTLP_PROTOCOLS: [&str; 2] = ["grpc", "http/protobuf"];

#[derive(Debug, Clone)]
pub struct OtlpSpan {
    pub name: String,
    pub kind: SpanKind,
    /// Its own place, its parent's and those of its links, each as a sampled `traceparent`.
    pub place: String,
    pub parent: Option<String>,
    pub links: Vec<String>,
    pub during_ns: Range<u64>,
    pub has_failed: bool,
    /// With those of its resource.
    pub attributes: BTreeMap<String, String>,
}

#[derive(Default, Clone)]
pub struct Received {
    pub spans: Vec<OtlpSpan>,
    pub metrics: BTreeSet<String>,
    pub headers: HeaderMap,
    /// Every byte of every export.
    pub raw: String,
}

pub struct Collector {
    inbox: Inbox,
    pub port: Port,
    _runtime: Runtime,
}

impl Collector {
    pub fn start() -> Self {
        Self::at(Port::claim(), None)
    }

    /// With a certificate, it speaks only gRPC.
    pub fn at(port: Port, tls: Option<&Pair>) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let inbox = Inbox::default();
        let (spans, metrics) = (inbox.clone(), inbox.clone());
        let take_spans = async move |headers: HeaderMap, body: Bytes| {
            spans.take_spans(headers, Message::decode(body).unwrap());
        };
        let take_metrics =
            async move |body: Bytes| metrics.take_metrics(Message::decode(body).unwrap());
        let routes = Routes::new(TraceServiceServer::new(inbox.clone()))
            .add_service(MetricsServiceServer::new(inbox.clone()))
            .into_axum_router()
            .route("/v1/traces", post(take_spans))
            .route("/v1/metrics", post(take_metrics));
        let mut server = Server::builder().accept_http1(true);
        if let Some(Pair { certificate, key }) = tls {
            let identity = Identity::from_pem(certificate, key);
            server = server.tls_config(ServerTlsConfig::new().identity(identity)).unwrap();
        }
        let listener = runtime.block_on(tokio::net::TcpListener::bind(port.address())).unwrap();
        let incoming = TcpIncoming::from(listener);
        runtime.spawn(server.add_routes(routes.into()).serve_with_incoming(incoming));
        Self { inbox, port, _runtime: runtime }
    }

    pub fn received(&self) -> Received {
        self.inbox.0.lock().unwrap().clone()
    }

    /// Waits for a span.
    #[track_caller]
    pub fn span(&self, what: &str, is_it: impl Fn(&OtlpSpan) -> bool) -> OtlpSpan {
        until_some(&format!("{what} arrives"), || self.received().spans.into_iter().find(&is_it))
    }

    #[track_caller]
    pub fn span_at(&self, place: &str) -> OtlpSpan {
        self.span(place, |span| span.place == place)
    }

    #[track_caller]
    pub fn child(&self, parent: &str, name: &str) -> OtlpSpan {
        self.span(name, |span| span.name == name && span.parent.as_deref() == Some(parent))
    }
}

#[derive(Default, Clone)]
struct Inbox(Arc<Mutex<Received>>);

impl Inbox {
    fn take_spans(&self, headers: HeaderMap, export: ExportTraceServiceRequest) {
        let mut received = self.0.lock().unwrap();
        received.headers = headers;
        received.raw.push_str(&String::from_utf8_lossy(&export.encode_to_vec()));
        for source in export.resource_spans {
            let resource = source.resource.unwrap().attributes;
            for span in source.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                let parent = Some(&span.parent_span_id).filter(|id| !id.is_empty());
                received.spans.push(OtlpSpan {
                    kind: span.kind(),
                    place: place(&span.trace_id, &span.span_id),
                    parent: parent.map(|id| place(&span.trace_id, id)),
                    links: span.links.iter().map(|it| place(&it.trace_id, &it.span_id)).collect(),
                    during_ns: span.start_time_unix_nano..span.end_time_unix_nano,
                    has_failed: span.status.is_some_and(|status| status.code == 2),
                    attributes: resource.iter().chain(&span.attributes).map(as_text).collect(),
                    name: span.name,
                });
            }
        }
    }

    fn take_metrics(&self, export: ExportMetricsServiceRequest) {
        let scopes = export.resource_metrics.into_iter().flat_map(|source| source.scope_metrics);
        let names = scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name);
        self.0.lock().unwrap().metrics.extend(names);
    }
}

#[tonic::async_trait]
impl TraceService for Inbox {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.take_spans(request.metadata().clone().into_headers(), request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Inbox {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.take_metrics(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

fn place(trace_id: &[u8], span_id: &[u8]) -> String {
    format!("00-{}-{}-01", HEXLOWER.encode(trace_id), HEXLOWER.encode(span_id))
}

fn as_text(attribute: &KeyValue) -> (String, String) {
    let text = match attribute.value.clone().and_then(|value| value.value) {
        Some(Any::StringValue(text)) => text,
        Some(Any::IntValue(number)) => number.to_string(),
        other => format!("{other:?}"),
    };
    (attribute.key.clone(), text)
}
