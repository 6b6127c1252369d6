//! `GET /api/openapi.json`, made from the operation table.

use std::sync::{Arc, LazyLock};

use axum::extract::State;
use http::request::Parts;
use hubbub_model::Code;
use hubbub_model::ops::{CheckMessages, FileUploadCommit, Hello, Operation, SendMessage};
use hubbub_model::schema::{self, Object};
use serde_json::{Value, json};

use super::rest::{self, Answer};
use super::{Shared, catalog, events, reply, request};
use crate::table::{self, Entry};

static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());

pub async fn serve(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    rest::authenticate(&shared, &head, |name, _| Err(request::unknown(name, "no parameter")))
        .await?;
    Ok(reply::json(DOCUMENT.as_str()))
}

fn document() -> Value {
    let tools = table::entries().iter();
    let mut paths: Object =
        tools.map(|it| (format!("/api/tools/{}", it.name), json!({"post": tool(it)}))).collect();
    let mut send = table::find(SendMessage::NAME).map(tool).unwrap_or_default();
    send["operationId"] = "post_message".into();
    let page = json_content(schema::output::<CheckMessages>());
    let read = operation(
        "get_messages",
        "check_messages, with its arguments in the query.",
        page,
        query(&[]),
    );
    paths.insert("/api/messages".into(), json!({"get": read, "post": send}));

    let mut parameters = query(&["seq", "offset", "wait_ms", "limit", "max_bytes"]);
    parameters.push(parameter("header", events::LAST_EVENT_ID));
    let summary = "Rows as server-sent events: the new ones, or those from `since` or `last` on.";
    let follow = operation("follow_events", summary, json!({"text/event-stream": {}}), parameters);
    paths.insert("/api/events".into(), json!({"get": follow}));
    let echo = json_content(schema::output::<Hello>());
    let hello = |id| operation(id, "The tool hello.", echo.clone(), Vec::new());
    paths.insert(
        "/api/hello".into(),
        json!({"get": hello("get_hello"), "post": hello("post_hello")}),
    );
    let parameters = catalog::SKILLS_PARAMETERS.map(|name| parameter("query", name)).into();
    let content = json!({"application/json": {}, "text/markdown": {}});
    let skills =
        operation("get_skills", "The skills, or with `name` a SKILL.md.", content, parameters);
    paths.insert("/api/skills".into(), json!({"get": skills}));
    paths.insert("/api/files/{id}".into(), files());
    let backup =
        operation("get_backup", "A backup of the whole cluster.", raw_content(), Vec::new());
    paths.insert("/api/backup".into(), json!({"get": backup}));

    let text = json!({"type": "string"});
    let fields = json!({"code": {"type": "string", "enum": Code::ALL}, "message": text});
    let error = json!({"type": "object", "required": ["code", "message"], "properties": fields});
    let refusal = json!({"type": "object", "required": ["error"], "properties": {"error": error}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "hubbub", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                "Refusal": {
                    "description": "The message says what to do next.",
                    "content": json_content(refusal)
                },
            },
        },
    })
}

fn tool(entry: &Entry) -> Value {
    let result = json_content((entry.output_schema)());
    let mut call = operation(entry.name, entry.description, result, Vec::new());
    let is_required = entry.input_schema.contains_key("required");
    call["requestBody"] =
        json!({"required": is_required, "content": json_content(entry.input_schema.clone())});
    call
}

fn files() -> Value {
    let named =
        |names: &[&str]| names.iter().map(|name| parameter("query", name)).collect::<Vec<_>>();
    let mut parameters = named(&["signature", "project", "agent"]);
    parameters.push(parameter("header", "range"));
    let summary = "A file's bytes. A signed URL from file_read needs no token.";
    let mut get = operation("get_file", summary, json!({"*/*": {}}), parameters);
    get["responses"]["206"] = json!({"description": "The range.", "content": {"*/*": {}}});
    get["responses"]["416"] = get["responses"]["400"].clone();
    let stored = json_content(schema::output::<FileUploadCommit>());
    let mut put =
        operation("put_file", "The `put_url` of file_upload_begin.", stored, named(&["signature"]));
    put["security"] = json!([]);
    put["requestBody"] = json!({"content": raw_content()});
    json!({"parameters": [parameter("path", "id")], "get": get, "put": put})
}

fn operation(id: &str, description: &str, content: Value, parameters: Vec<Value>) -> Value {
    let mut responses = json!({"200": {"description": "The result.", "content": content}});
    for code in Code::ALL {
        responses[code.http_status().to_string()] =
            json!({"$ref": "#/components/responses/Refusal"});
    }
    json!({
        "operationId": id,
        "description": description,
        "parameters": parameters,
        "responses": responses
    })
}

/// The arguments of check_messages, but for some.
fn query(except: &[&str]) -> Vec<Value> {
    let schema = schema::input::<CheckMessages>();
    let arguments = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let taken = arguments.filter(|(name, _)| !except.contains(&name.as_str()));
    taken.map(|(name, schema)| json!({"in": "query", "name": name, "schema": schema})).collect()
}

fn parameter(place: &str, name: &str) -> Value {
    json!({"in": place, "name": name, "required": place == "path", "schema": {"type": "string"}})
}

fn json_content(schema: impl Into<Value>) -> Value {
    json!({"application/json": {"schema": schema.into()}})
}

fn raw_content() -> Value {
    json!({"application/octet-stream": {}})
}
