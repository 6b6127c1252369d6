//! `tools/call` over HTTP, read by rmcp and run in the connection's own task. rmcp's transport
//! starts a service and several tasks for each request, which costs more than the bus does to
//! commit a row.
//!
//! Nothing is refused here. A request that the transport might not hand to the tool is left to it,
//! so the protocol's rules stay in one place. A test sends each call both ways and compares.

use http::{HeaderMap, HeaderName};
use hubbub_bus::{Json, unwritable};
use hubbub_model::ops::{FileRead, Operation};
use hubbub_model::schema::Object;
use hubbub_model::{Result, TraceContext};
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, ConstString, JsonRpcMessage, JsonRpcRequest,
    JsonRpcResponse, JsonRpcVersion2_0, ProtocolVersion, RequestId, RequestMetaObject,
};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{error_text, parent_in};
use crate::table::{self, Entry};

pub static VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
static NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");
const METHOD: &str = CallToolRequestMethod::VALUE;
/// Room in a reply for all but the result.
const ENVELOPE_BYTES: usize = 256;

pub struct ToolCall {
    pub entry: &'static Entry,
    pub arguments: Object,
    pub parent: Option<TraceContext>,
    pub reply: Reply,
}

/// What a reply must know of its request.
pub struct Reply {
    pub id: RequestId,
    /// The revision is one with no `initialize`, whose results name their type.
    typed: bool,
}

pub fn recognize(headers: &HeaderMap, body: &[u8]) -> Option<ToolCall> {
    // Checking the whole text at once is faster than letting the parser check each string.
    let message: JsonRpcMessage<CallToolRequest, (), ()> =
        serde_json::from_str(str::from_utf8(body).ok()?).ok()?;
    let JsonRpcMessage::Request(JsonRpcRequest { id, mut request, .. }) = message else {
        return None;
    };
    let meta = request.extensions.remove::<RequestMetaObject>().unwrap_or_default();
    let (params, name) = (&request.params, &*request.params.name);
    // The result of a `file_read` may have a picture.
    let plain = params.input_responses.is_none()
        && params.request_state.is_none()
        && name != FileRead::NAME;
    let says = |header, value: &str| headers.get_all(header).iter().eq([value]);
    let typed = match meta.protocol_version() {
        Some(version) => {
            let complete = version == ProtocolVersion::V_2026_07_28
                && meta.missing_required_keys(&version).is_empty()
                && says(&VERSION_HEADER, version.as_str())
                && says(&METHOD_HEADER, METHOD)
                && says(&NAME_HEADER, name);
            complete.then_some(true)?
        }
        None => {
            let mut older = ProtocolVersion::KNOWN_VERSIONS.iter().filter(|it| it.has_initialize());
            let known = !headers.contains_key(&VERSION_HEADER)
                || older.any(|version| says(&VERSION_HEADER, version.as_str()));
            known.then_some(false)?
        }
    };
    let entry = plain.then(|| table::find_tool(name).ok())??;
    Some(ToolCall {
        entry,
        arguments: request.params.arguments.unwrap_or_default(),
        parent: parent_in(&meta),
        reply: Reply { id, typed },
    })
}

/// As rmcp's, but with the result still the text that it was serialized to.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'a str>,
    content: [Content<'a>; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<&'a RawValue>,
    is_error: bool,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Meta>,
}

#[derive(Serialize)]
struct Meta {
    traceparent: TraceContext,
}

#[derive(Serialize)]
struct Content<'a> {
    r#type: &'a str,
    text: &'a str,
}

impl Reply {
    pub fn write(self, outcome: &Result<Json>, trace: Option<TraceContext>) -> Result<Vec<u8>> {
        let text = match outcome {
            Ok(result) => result.get(),
            Err(error) => &error_text(error),
        };
        let result = ToolResult {
            result_type: self.typed.then_some("complete"),
            content: [Content { r#type: "text", text }],
            structured_content: outcome.as_deref().ok(),
            is_error: outcome.is_err(),
            meta: trace.map(|traceparent| Meta { traceparent }),
        };
        // The result goes in twice, once with its quotes escaped.
        let mut reply = Vec::with_capacity(ENVELOPE_BYTES + text.len() * 9 / 4);
        let response = JsonRpcResponse { jsonrpc: JsonRpcVersion2_0, id: self.id, result };
        serde_json::to_writer(&mut reply, &response).map_err(unwritable)?;
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn is_taken(headers: &[(&'static str, &str)], params: Value) -> bool {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let call = json!({"jsonrpc": "2.0", "id": "a", "method": METHOD, "params": params});
        recognize(&headers.collect(), call.to_string().as_bytes()).is_some()
    }

    /// A call that fell back on rmcp's transport would still work, so no other test would notice.
    #[test]
    fn the_calls_that_harnesses_make_are_taken() {
        let meta = json!({"threadId": "t", "progressToken": 1});
        let older = json!({"name": "send", "arguments": {"body": "a\n界"}, "_meta": meta});
        assert!(is_taken(&[], older.clone()));
        assert!(is_taken(&[("mcp-protocol-version", "2025-06-18")], older));

        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"roots": {}},
        });
        let headers = [
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", METHOD),
            ("mcp-name", "whoami"),
        ];
        assert!(is_taken(&headers, json!({"name": "whoami", "_meta": meta})));
    }

    /// The test that compares the two ways relies on this.
    #[test]
    fn a_call_that_resumes_a_request_is_left_to_the_transport() {
        assert!(!is_taken(&[], json!({"name": "whoami", "requestState": "s"})));
    }
}
