//! A span's name and attributes, under the conventions for MCP, GenAI and messaging.

use std::borrow::Cow;
use std::sync::Arc;

use hubbub_model::{Name, TraceContext};
use opentelemetry::trace::{
    Link, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue, Value};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use crate::span::{Kind, Span};
use crate::{About, NAME};

/// Room for the attributes of a usual span, so that their list is allocated once.
const ATTRIBUTES_EXPECTED: usize = 10;

pub(crate) fn span_context(TraceContext { trace_id, span_id, flags }: TraceContext) -> SpanContext {
    let (trace_id, span_id) = (TraceId::from_bytes(trace_id), SpanId::from_bytes(span_id));
    SpanContext::new(trace_id, span_id, TraceFlags::new(flags), true, TraceState::NONE)
}

/// Makes OpenTelemetry's form of spans.
pub(crate) struct Describer {
    node: KeyValue,
    scope: InstrumentationScope,
    /// The last span's project and room, with their attributes, which the next one often shares.
    place: (Option<Name>, Option<Name>),
    of_place: Vec<KeyValue>,
    /// The room, by a name that no other project's has.
    destination: Option<Arc<str>>,
}

impl Describer {
    pub fn new(node: &str) -> Self {
        Self {
            node: KeyValue::new("hubbub.node", Arc::<str>::from(node)),
            scope: InstrumentationScope::builder(NAME).build(),
            place: (None, None),
            of_place: Vec::new(),
            destination: None,
        }
    }

    fn move_to(&mut self, about: &About) {
        let About { project, room, .. } = about;
        if (&self.place.0, &self.place.1) == (project, room) {
            return;
        }
        self.place = (project.clone(), room.clone());
        self.destination =
            room.as_ref().and_then(|it| in_project(about, it.as_str())).map(Arc::from);
        let shared = |name: &Option<Name>| name.as_ref().map(|name| Arc::from(name.as_str()));
        let values = [
            ("hubbub.project", shared(project)),
            ("hubbub.room", shared(room)),
            ("messaging.destination.name", self.destination.clone()),
        ];
        self.of_place = known(values).collect();
    }

    pub fn describe(&mut self, span: &Span) -> SpanData {
        self.move_to(&span.about);
        let mut attributes = Vec::with_capacity(ATTRIBUTES_EXPECTED);
        attributes.push(self.node.clone());
        attributes.extend_from_slice(&self.of_place);
        let destination = self.destination.as_deref().unwrap_or_default();
        let (span_kind, name) = describe_kind(&span.kind, destination, &mut attributes);
        describe_subject(&span.about, &mut attributes);
        // An error's message may quote its caller, so only the code is kept.
        let code = span.failure.map(|code| code.as_str());
        if let Some(code) = code {
            let is_mcp = matches!(span.kind, Kind::Call { request_id: Some(_), .. });
            attributes.push(KeyValue::new("error.type", if is_mcp { "tool_error" } else { code }));
            attributes.push(KeyValue::new("hubbub.error.code", code));
        }
        let mut links = SpanLinks::default();
        links.links.extend(span.links.iter().map(|link| {
            Link::new(span_context(link.to), link.seq.map(message_id).into_iter().collect(), 0)
        }));
        SpanData {
            span_context: span_context(span.context),
            parent_span_id: span
                .parent
                .map_or(SpanId::INVALID, |it| SpanId::from_bytes(it.span_id)),
            parent_span_is_remote: span.parent.is_some_and(|parent| parent.is_remote),
            span_kind,
            name,
            start_time: span.began,
            end_time: span.ended,
            attributes,
            dropped_attributes_count: 0,
            events: SpanEvents::default(),
            links,
            status: code.map_or(Status::Unset, Status::error),
            instrumentation_scope: self.scope.clone(),
        }
    }
}

fn describe_kind(
    kind: &Kind,
    destination: &str,
    attributes: &mut Vec<KeyValue>,
) -> (SpanKind, Cow<'static, str>) {
    let mut messaging = |name: &'static str, kind: &'static str| {
        attributes.extend([
            KeyValue::new("messaging.system", NAME),
            KeyValue::new("messaging.operation.name", name),
            KeyValue::new("messaging.operation.type", kind),
        ]);
        [name, " ", destination].concat().into()
    };
    match kind {
        Kind::Append => (SpanKind::Producer, messaging("append", "send")),
        Kind::Commit => (SpanKind::Internal, "commit".into()),
        Kind::Receive { rows } => {
            let name = messaging("receive", "receive");
            attributes.push(KeyValue::new("messaging.batch.message_count", *rows as i64));
            (SpanKind::Client, name)
        }
        Kind::Forward { group } => {
            attributes.push(KeyValue::new("hubbub.group", String::from(group.as_str())));
            (SpanKind::Client, "forward".into())
        }
        Kind::Call { tool, request_id } => {
            let operation = if request_id.is_some() { "tools/call" } else { "execute_tool" };
            attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
            attributes.push(KeyValue::new("gen_ai.tool.name", *tool));
            if let Some(id) = request_id {
                attributes.push(KeyValue::new("mcp.method.name", operation));
                attributes.push(KeyValue::new("jsonrpc.request.id", String::from(id.as_str())));
            }
            (SpanKind::Server, [operation, " ", tool].concat().into())
        }
    }
}

fn describe_subject(about: &About, attributes: &mut Vec<KeyValue>) {
    let conversation = about.task_id.as_ref().and_then(|id| in_project(about, id));
    let values = [
        ("hubbub.act", about.act.map(|act| act.to_string())),
        ("hubbub.task.id", about.task_id.as_deref().map(String::from)),
        ("gen_ai.agent.name", about.agent.as_deref().map(String::from)),
        ("messaging.message.conversation_id", conversation),
    ];
    attributes.extend(known(values).chain(about.seq.map(message_id)));
}

fn known<V: Into<Value>, const N: usize>(
    values: [(&'static str, Option<V>); N],
) -> impl Iterator<Item = KeyValue> {
    values.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?)))
}

fn message_id(seq: u64) -> KeyValue {
    KeyValue::new("messaging.message.id", seq.to_string())
}

fn in_project(about: &About, name: &str) -> Option<String> {
    Some([about.project.as_ref()?.as_str(), "/", name].concat())
}
