//! Calls tools with JSON in and out. It shares no code with the product's client and never retries.

use std::io::Write;
use std::net::TcpStream;
use std::sync::LazyLock;

use serde::Deserialize;
use ureq::http::Response;

use super::{Node, PATIENCE, Value, json, number, text};

/// A tool's error. The code is `no_answer` when the connection failed.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
}

impl Refusal {
    #[track_caller]
    fn read(body: &str) -> Self {
        let read = serde_json::from_str::<Value>(body);
        read.and_then(|body| Self::deserialize(&body["error"]))
            .unwrap_or_else(|_| panic!("not an error of hubbub's: {body}"))
    }
}

/// Anything that tools can be called through.
pub trait Tools {
    fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal>;

    /// The result of a call that must succeed.
    #[track_caller]
    fn ok(&self, tool: &str, arguments: Value) -> Value {
        match self.call(tool, arguments) {
            Ok(result) => result,
            Err(refusal) => panic!("{tool}: {refusal:?}"),
        }
    }

    /// The message of a call that must fail with `code`.
    #[track_caller]
    fn fails(&self, tool: &str, arguments: Value, code: &str) -> String {
        match self.call(tool, arguments) {
            Err(refusal) if refusal.code == code => refusal.message,
            other => panic!("{tool}: expected {code}, got {other:?}"),
        }
    }

    /// Sends a row and returns its `seq`.
    #[track_caller]
    fn send(&self, arguments: Value) -> u64 {
        number(&self.ok("send", arguments)["seq"])
    }

    /// Sends a row to `main` and returns its `seq`.
    #[track_caller]
    fn say(&self, body: &str) -> u64 {
        self.send(json!({"body": body}))
    }

    /// Opens a task and returns its id.
    #[track_caller]
    fn ask(&self, mut arguments: Value) -> String {
        arguments["act"] = "ask".into();
        text(&self.ok("send", arguments)["task_id"]).to_owned()
    }

    /// One row, by its `seq`.
    #[track_caller]
    fn row(&self, seq: u64) -> Value {
        self.ok("check_messages", json!({"seq": seq}))["messages"][0].take()
    }

    /// Stores a text file and returns its id.
    #[track_caller]
    fn upload(&self, content: &str) -> String {
        text(&self.ok("file_upload", json!({"name": "notes.txt", "text": content}))["id"])
            .to_owned()
    }

    /// The page that `pull_messages` gives with no arguments.
    #[track_caller]
    fn pull(&self) -> Value {
        self.ok("pull_messages", json!({}))
    }

    /// Acknowledges a page, and gives the next.
    #[track_caller]
    fn pull_after(&self, page: &Value) -> Value {
        self.ok("pull_messages", json!({"cursor": page["next_cursor"]}))
    }

    /// The items under `field` on every page of a list.
    #[track_caller]
    fn all(&self, tool: &str, mut arguments: Value, field: &str) -> Value {
        let mut all = Vec::new();
        loop {
            let mut page = self.ok(tool, arguments.clone());
            let items = page[field].as_array_mut().unwrap();
            let is_empty = items.is_empty();
            all.append(items);
            if page["truncated"] == false {
                return all.into();
            }
            assert!(!is_empty, "{tool} is stuck: {page}");
            arguments.as_object_mut().unwrap().remove("since");
            arguments["cursor"] = page["next_cursor"].take();
        }
    }

    /// Every row that the caller may read.
    #[track_caller]
    fn history(&self) -> Value {
        let from_the_start = json!({"since": "0", "limit": 1000, "max_bytes": 1 << 20});
        self.all("check_messages", from_the_start, "messages")
    }
}

/// Reads the result of an MCP `tools/call`, and checks the shape that every one must have.
#[track_caller]
pub fn tool_result(reply: &Value) -> Result<Value, Refusal> {
    let result = &reply["result"];
    assert!(result.is_object(), "no result in {reply}");
    let as_text = text(&result["content"][0]["text"]);
    if result["isError"] == true {
        assert_eq!(result.get("structuredContent"), None);
        return Err(Refusal::read(as_text));
    }
    assert_eq!(serde_json::from_str::<Value>(as_text).unwrap(), result["structuredContent"]);
    Ok(result["structuredContent"].clone())
}

/// A token at a node, over MCP or REST.
#[derive(Clone)]
pub struct Caller {
    url: String,
    is_mcp: bool,
    pub token: String,
    defaults: Vec<String>,
}

impl Caller {
    pub fn mcp(url: &str, token: &str) -> Self {
        Self { url: url.to_owned(), is_mcp: true, token: token.to_owned(), defaults: Vec::new() }
    }

    pub fn rest(url: &str, token: &str) -> Self {
        Self { is_mcp: false, ..Self::mcp(url, token) }
    }

    /// The same caller with a default for the connection, such as its `project` or `agent`.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.defaults.push(format!("{name}={value}"));
        caller
    }

    /// The same caller at another node.
    pub fn via(&self, node: &Node) -> Self {
        Self { url: node.url(), ..self.clone() }
    }

    /// A GET of a route, with its token and defaults.
    pub fn open(&self, route: &str, headers: &[(&str, &str)]) -> Response<ureq::Body> {
        let joint = if route.contains('?') { '&' } else { '?' };
        let url = format!("{}{route}{joint}{}", self.url, self.defaults.join("&"));
        let token = format!("Bearer {}", self.token);
        open("GET", &url, &[&[("authorization", token.as_str())], headers].concat(), &[])
    }

    /// The URL and the body of a call.
    pub fn request(&self, tool: &str, arguments: Value) -> (String, String) {
        let query = self.defaults.join("&");
        let at =
            |path: &str| format!("{}{path}?{query}", self.url).trim_end_matches('?').to_owned();
        if !self.is_mcp {
            return (at(&format!("/api/tools/{tool}")), arguments.to_string());
        }
        let params = json!({"name": tool, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        (at("/mcp"), call.to_string())
    }

    /// Makes a call on a connection of its own, and leaves the reply unread.
    pub fn begin(&self, tool: &str, arguments: Value) -> TcpStream {
        let (url, body) = self.request(tool, arguments);
        let (host, path) = (self.url.trim_start_matches("http://"), &url[self.url.len()..]);
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {}\r\n\
             content-type: application/json\r\naccept: application/json, text/event-stream\r\n\
             connection: close\r\ncontent-length: {}\r\n\r\n{body}",
            self.token,
            body.len()
        );
        let mut connection = TcpStream::connect(host).unwrap();
        connection.write_all(request.as_bytes()).unwrap();
        connection
    }
}

impl Tools for Caller {
    fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let (url, body) = self.request(tool, arguments);
        let reply = post(&url, &[("authorization", &format!("Bearer {}", self.token))], body)
            .map_err(|error| Refusal { code: "no_answer".into(), message: error.to_string() })?;
        if reply.status() != 200 {
            return Err(Refusal::read(reply.body()));
        }
        let reply = serde_json::from_str(reply.body()).unwrap();
        if self.is_mcp { tool_result(&reply) } else { Ok(reply) }
    }
}

static HTTP: LazyLock<ureq::Agent> = LazyLock::new(|| {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let config = config.max_idle_connections(256).max_idle_connections_per_host(32);
    config.max_redirects(0).timeout_global(Some(PATIENCE)).build().into()
});

pub fn get(url: &str) -> Result<Response<String>, ureq::Error> {
    read(HTTP.get(url).call()?)
}

/// Any request, with raw bytes both ways.
pub fn fetch(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Response<Vec<u8>> {
    let (head, mut body) = open(method, url, headers, body).into_parts();
    Response::from_parts(head, body.with_config().read_to_vec().unwrap())
}

/// The same, with the reply still to be read.
pub fn open(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Response<ureq::Body> {
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    HTTP.run(request.body(body).unwrap()).unwrap()
}

/// Posts JSON. `headers` add to the usual two, or replace them.
pub fn post(
    url: &str,
    headers: &[(&str, &str)],
    body: impl AsRef<[u8]>,
) -> Result<Response<String>, ureq::Error> {
    let usual =
        [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
    let is_kept =
        |usual: &&(&str, &str)| !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(usual.0));
    let all = usual.iter().filter(is_kept).chain(headers);
    read(
        all.fold(HTTP.post(url), |request, &(name, value)| request.header(name, value))
            .send(body.as_ref())?,
    )
}

fn read(reply: Response<ureq::Body>) -> Result<Response<String>, ureq::Error> {
    let (head, mut body) = reply.into_parts();
    Ok(Response::from_parts(head, body.read_to_string()?))
}
