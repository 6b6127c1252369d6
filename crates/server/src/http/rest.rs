//! REST: an operation's arguments in, its result out.

use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use hubbub_bus::{Caller, unwritable};
use hubbub_model::ops::{CheckMessages, Operation, SendMessage};
use hubbub_model::schema::Object;
use hubbub_model::{Error, PROCESS_HEADER, REQUEST_HEADER, Result, SEAT_HEADER, TRACEPARENT};

use super::reply::{self, Refusal};
use super::{Shared, request, session};
use crate::table::{self, Entry};

pub type Answer = Result<Response, Refusal>;

pub async fn call_tool(State(shared): State<Arc<Shared>>, request: Request) -> Answer {
    let path = request.uri().clone();
    post(&shared, path.path().rsplit('/').next().unwrap_or_default(), request).await
}

pub async fn send(State(shared): State<Arc<Shared>>, request: Request) -> Answer {
    post(&shared, SendMessage::NAME, request).await
}

pub async fn check_messages(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let (caller, arguments) = from_query(&shared, &head).await?;
    call(&shared, &caller, table::find(CheckMessages::NAME)?, arguments).await
}

/// The caller, and the arguments in the URL.
pub async fn from_query(shared: &Shared, head: &Parts) -> Result<(Caller, Object)> {
    let mut arguments = Object::new();
    let argument = |name: &str, value: &str| match arguments.insert(name.into(), value.into()) {
        Some(_) => Err(request::repeated(name)),
        None => Ok(()),
    };
    Ok((authenticate(shared, head, argument).await?, arguments))
}

/// A failure on the way breaks the connection, and leaves a backup that does not verify.
pub async fn backup(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let unknown = |name: &str, _: &str| Err(request::unknown(name, "no parameter"));
    let caller = authenticate(&shared, &head, unknown).await?;
    session::require_token(&head)?;
    let bytes = shared.bus.backup(&caller).await?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], Body::from_stream(bytes)).into_response())
}

/// The bearer has a ticket in place of a token.
pub async fn reset_admin(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let ended = shared.bus.reset_admin(shared.token(&head)?).await?;
    Ok(reply::json(serde_json::to_string(&ended).map_err(unwritable)?))
}

pub async fn post(shared: &Shared, tool: &str, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let unknown = |name: &str, _: &str| Err(request::unknown(name, "`project` and `agent`"));
    let caller = authenticate(shared, &head, unknown).await?;
    let (body, _share) = shared.bodies.read(body).await?;
    let tool = table::find(tool)?;
    if tool.needs_token {
        session::require_token(&head)?;
    }
    call(shared, &caller, tool, parse(&body)?).await
}

pub async fn call(shared: &Shared, caller: &Caller, tool: &Entry, arguments: Object) -> Answer {
    let (outcome, trace) = tool.answer(&shared.bus, caller, arguments, None).await;
    let reply = outcome.map(|result| reply::json(String::from(Box::<str>::from(result))));
    let trace = trace.map(|trace| [(TRACEPARENT, trace.to_string())]);
    Ok((trace, reply.map_err(Refusal::from)).into_response())
}

pub async fn authenticate(
    shared: &Shared,
    head: &Parts,
    other_parameter: impl FnMut(&str, &str) -> Result<()>,
) -> Result<Caller> {
    let session = shared.acting_session(head)?;
    let secret = session.map_or_else(|| shared.token(head), Ok)?;
    let mut connection = request::defaults(head, other_parameter)?;
    connection.request = header(head, REQUEST_HEADER)?;
    connection.process = header(head, PROCESS_HEADER)?;
    connection.seat = header(head, SEAT_HEADER)?.map(Box::new);
    // Behind a stdio front end there is a model.
    connection.may_be_human = connection.process.is_none();
    match session {
        Some(_) => shared.bus.resume_session(secret, connection).await,
        None => shared.bus.authenticate(secret, connection).await,
    }
}

fn header<T: FromStr<Err = Error>>(head: &Parts, name: &str) -> Result<Option<T>> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default().parse()).transpose()
}

/// The body is JSON whatever its `Content-Type` says, since `curl -d` calls it a form.
fn parse(body: &[u8]) -> Result<Object> {
    if body.trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    serde_json::from_slice(body).map_err(|error| {
        // The parser's words for a wrong type would repeat the value, however long.
        let why = if error.is_data() { "it is another type".to_owned() } else { error.to_string() };
        Error::invalid_argument(format!("The body must be a JSON object of arguments: {why}."))
    })
}
