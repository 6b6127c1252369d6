//! A span's name and attributes, under the conventions for MCP, GenAI and messaging.

use std::borrow::Cow;
use std::sync::Arc;

use hubbub_model::{Name, TraceContext};
use opentelemetry::trace::{
    Link, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use crate::span::{Kind, Span};
use crate::{About, NAME};

/// Room for the attributes of a usual span, so that their list is allocated once.
const ATTRIBUTES_EXPECTED: usize = 12;

pub(crate) fn span_context(TraceContext { trace_id, span_id, flags }: TraceContext) -> SpanContext {
    let (trace_id, span_id) = (TraceId::from_bytes(trace_id), SpanId::from_bytes(span_id));
    SpanContext::new(trace_id, span_id, TraceFlags::new(flags), true, TraceState::NONE)
}

pub(crate) fn export_form(span: &Span, node: &Arc<str>) -> SpanData {
    let mut attributes = Vec::with_capacity(ATTRIBUTES_EXPECTED);
    attributes.push(KeyValue::new("hubbub.node", node.clone()));
    let (span_kind, name) = describe_kind(span, &mut attributes);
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
        parent_span_id: span.parent.map_or(SpanId::INVALID, |it| SpanId::from_bytes(it.span_id)),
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
        instrumentation_scope: InstrumentationScope::builder(NAME).build(),
    }
}

fn describe_kind(span: &Span, attributes: &mut Vec<KeyValue>) -> (SpanKind, Cow<'static, str>) {
    let mut messaging = |name: &'static str, kind: &'static str| {
        attributes.extend([
            KeyValue::new("messaging.system", NAME),
            KeyValue::new("messaging.operation.name", name),
            KeyValue::new("messaging.operation.type", kind),
        ]);
        [name, " ", &destination(&span.about).unwrap_or_default()].concat().into()
    };
    match &span.kind {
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
        ("hubbub.project", about.project.as_ref().map(Name::as_str).map(String::from)),
        ("hubbub.room", about.room.as_ref().map(Name::as_str).map(String::from)),
        ("hubbub.act", about.act.map(|act| act.to_string())),
        ("hubbub.task.id", about.task_id.as_deref().map(String::from)),
        ("gen_ai.agent.name", about.agent.as_deref().map(String::from)),
        ("messaging.destination.name", destination(about)),
        ("messaging.message.conversation_id", conversation),
    ];
    let known = values.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?)));
    attributes.extend(known.chain(about.seq.map(message_id)));
}

fn message_id(seq: u64) -> KeyValue {
    KeyValue::new("messaging.message.id", seq.to_string())
}

/// The room, by a name that no other project's has.
fn destination(about: &About) -> Option<String> {
    in_project(about, about.room.as_ref()?.as_str())
}

fn in_project(about: &About, name: &str) -> Option<String> {
    Some([about.project.as_ref()?.as_str(), "/", name].concat())
}
