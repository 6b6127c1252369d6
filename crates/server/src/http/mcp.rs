//! `POST /mcp`: stateless, with one JSON reply to each request.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use hubbub_model::{Code, Result};
use hubbub_telemetry::McpRequest;
use rmcp::ErrorData;
use rmcp::model::{JsonRpcError, ProtocolVersion, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;

use super::reply::{self, JSON, Refusal};
use super::{Shared, request};
use crate::mcp::direct::{self, ToolCall, VERSION_HEADER};
use crate::mcp::{Dispatcher, Embedded};

pub async fn answer(
    State(shared): State<Arc<Shared>>,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let token = shared.token(&head)?;
    let mut toolsets = None;
    let connection = request::defaults(&head, |name, value| match name {
        "tools" => request::set(&mut toolsets, name, value),
        _ => Err(request::unknown(name, "`project`, `agent` and `tools`")),
    })?;
    let caller = unless_unauthenticated(shared.bus.authenticate(token, connection).await)?;
    let (body, _share) = shared.bodies.read(body).await?;

    let Some(ToolCall { entry, arguments, parent, reply }) =
        direct::recognize(&head.headers, &body)
    else {
        let toolsets = toolsets.unwrap_or_default();
        let backend = Embedded { bus: shared.bus.clone(), caller: caller?, toolsets };
        // Boxed, so that its large future is not copied about with every direct call.
        return Ok(Box::pin(through_rmcp(backend, head, body)).await);
    };
    // These share the connection's read buffer, which can be used again once they are gone.
    drop((head, body));
    let (outcome, trace) = match &caller {
        Ok(caller) => {
            let request = McpRequest { id: &reply.id, parent };
            entry.answer(&shared.bus, caller, arguments, Some(request)).await
        }
        Err(error) => (Err(error.clone()), None),
    };
    Ok(reply::json(reply.write(&unless_unauthenticated(outcome)?, trace)?))
}

/// A bad token is for the harness to mend, so it is an HTTP error. Any other is for the model.
fn unless_unauthenticated<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.code == Code::Unauthenticated => Err(error),
        outcome => Ok(outcome),
    }
}

async fn through_rmcp(backend: Embedded, mut head: Parts, body: Bytes) -> Response {
    // Every message is JSON, so a client need not say so.
    head.headers.insert(CONTENT_TYPE, JSON);
    head.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let version = head.headers.get(&VERSION_HEADER).cloned();
    // The host and the size have been checked, as they are for REST.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX)
        .disable_allowed_hosts();
    let dispatcher = move || Ok(Dispatcher::new(backend.clone()));
    let service =
        StreamableHttpService::new(dispatcher, Arc::new(NeverSessionManager::default()), config);
    let response = service.handle(Request::from_parts(head, Body::from(body.clone()))).await;
    let is_plain_refusal = response.status() == StatusCode::BAD_REQUEST
        && response.headers().get(CONTENT_TYPE) != Some(&JSON);
    let explained = version.filter(|_| is_plain_refusal).and_then(|it| unknown_version(&it, &body));
    explained.unwrap_or_else(|| response.into_response())
}

/// rmcp refuses in plain text when only the header names an unknown version. A client needs the
/// error that lists the versions to choose from.
fn unknown_version(header: &HeaderValue, body: &[u8]) -> Option<Response> {
    #[derive(Deserialize)]
    struct Message {
        id: Option<RequestId>,
    }
    let known = ProtocolVersion::KNOWN_VERSIONS;
    let asked = serde_json::from_value(header.to_str().ok()?.into()).ok();
    let error =
        ErrorData::unsupported_protocol_version(asked.filter(|it| !known.contains(it))?, known);
    let error = JsonRpcError::new(serde_json::from_slice::<Message>(body).ok()?.id, error);
    Some((StatusCode::BAD_REQUEST, axum::Json(error)).into_response())
}
