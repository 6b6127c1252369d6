//! REST, and the bounds that the HTTP server keeps for every route.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

use crate::support::*;

/// A connection that has sent `bytes`.
fn connect(node: &Node, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(node.url().trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream
}

/// The head of the admin's last request on a connection.
fn head(method_and_path: &str, header: &str) -> String {
    format!(
        "{method_and_path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: bearer {ADMIN_TOKEN}\r\n\
         Connection: close\r\n{header}\r\n\r\n"
    )
}

/// The status and the body of the response that ends a connection.
fn response(mut stream: impl Read) -> (u16, Value) {
    let mut all = String::new();
    stream.read_to_string(&mut all).unwrap();
    let (head, body) = all.trim_start().split_once("\r\n\r\n").expect("no response");
    (head["HTTP/1.1 ".len()..][..3].parse().unwrap(), serde_json::from_str(body).unwrap())
}

fn exchange(node: &Node, method_and_path: &str, headers: &str, body: &str) -> (u16, Value) {
    let head = head(method_and_path, &format!("{headers}Content-Length: {}", body.len()));
    response(connect(node, head + body))
}

/// A request that the node has begun to serve, and that lacks only its body.
fn begun(node: &Node, path: &str, body: &str) -> BufReader<TcpStream> {
    let headers = format!("Expect: 100-continue\r\nContent-Length: {}", body.len());
    let mut stream = BufReader::new(connect(node, head(&format!("POST {path}"), &headers)));
    let mut line = String::new();
    stream.read_line(&mut line).unwrap();
    assert_mentions(&line, &["100 Continue"]);
    stream
}

#[test]
fn messages_are_sent_and_read_at_one_route() {
    let node = Node::start();
    for body in [r#"{"body": "one"}"#, "\u{feff}{\"Body\": \"two\"}\r\n"] {
        let (status, sent) = exchange(&node, "POST /api/messages?project=default", "", body);
        assert_eq!((status, text(&sent["from"])), (200, "default:admin"));
    }
    let read = |query: &str| exchange(&node, &format!("GET /api/messages{query}"), "", "").1;
    assert_eq!(bodies(&read("")), ["one", "two"]);
    assert_eq!(bodies(&read("?project=default&room=%23Main&last=1&since=")), ["two"]);
    assert_mentions(text(&read("?channel=main")["error"]["message"]), &["`room`"]);
    assert_mentions(text(&read("?last=1&last=2")["error"]["message"]), &["twice"]);
    assert_eq!(exchange(&node, "POST /api/tools/whoami", "", "").1["account"], "admin");
}

#[test]
fn each_error_has_its_status_and_writes_nothing() {
    let node = Node::start();
    node.admin().send(json!({"body": "kept", "idempotency_key": "k"}));
    let long = json!({"body": "x".repeat(70_000)}).to_string();
    for (route, body, status, code) in [
        ("POST /api/tools/send", "body=hi", 400, "invalid_argument"),
        ("POST /api/tools/send", r#"["hi"]"#, 400, "invalid_argument"),
        ("POST /api/tools/send?to=kim", r#"{"body": "hi"}"#, 400, "invalid_argument"),
        ("POST /api/tools/send", r#"{"body": "hi", "room": "none"}"#, 404, "not_found"),
        ("POST /api/tools/sned", "{}", 404, "not_found"),
        ("POST /api", "{}", 404, "not_found"),
        ("GET /api/tools/send", "", 405, "invalid_argument"),
        ("POST /api/messages", r#"{"body": "hi", "idempotency_key": "k"}"#, 409, "conflict"),
        ("POST /api/messages", &long, 413, "too_large"),
    ] {
        let (got, refusal) = exchange(&node, route, "", body);
        assert_eq!((got, text(&refusal["error"]["code"])), (status, code), "{route}");
    }
    assert_eq!(node.status("/api/messages"), Some(401));
    assert_eq!(column(&node.admin().history(), "body"), ["kept"]);
}

#[test]
fn a_request_id_makes_a_retry_safe_and_a_front_end_is_never_the_human() {
    let node = Node::start();
    let send = |header: &str| {
        exchange(&node, "POST /api/tools/send", &format!("{header}\r\n"), r#"{"body": "hi"}"#)
    };
    assert_eq!(send("hubbub-request: a.1.0"), send("hubbub-request: a.1.0"));
    assert_eq!(items(&node.admin().history()).len(), 1);
    assert_eq!(send("hubbub-process: 7f").1["from"], "default:admin.agent");
    for header in ["hubbub-request: a.1", "hubbub-process: 界", "hubbub-process:"] {
        assert_eq!(send(header).0, 400, "{header}");
    }
}

#[test]
fn an_oversized_request_is_refused_before_its_end() {
    let node = Node::new().args(&["--request-bytes-max", "1000"]).started();
    for route in ["POST /api/tools/send", "POST /mcp"] {
        let declared = head(route, "Content-Length: 1001");
        let chunked = head(route, "Transfer-Encoding: chunked") + "3e9\r\n" + &" ".repeat(1001);
        for start in [declared, chunked] {
            let (status, refusal) = response(connect(&node, start));
            assert_eq!((status, text(&refusal["error"]["code"])), (413, "too_large"));
            assert_mentions(text(&refusal["error"]["message"]), &["1000 bytes"]);
        }
    }
    let padding = "x".repeat(70_000);
    let reply = post(&format!("{}/mcp", node.url()), &[("padding", &padding)], "").unwrap();
    assert_eq!(reply.status(), 431);
    // This client reads nothing until it has sent all.
    node.admin().fails("send", json!({"body": "x".repeat(9 << 20)}), "too_large");
}

#[test]
fn slow_headers_and_slow_bodies_are_cut_off() {
    let node = Node::new().args(&["--read-timeout-ms", "1000"]).started();
    let silent = [connect(&node, ""), connect(&node, "POST /mcp HTTP/1.1\r\nHost: local")];
    let slow_body = connect(&node, head("POST /api/tools/send", "Content-Length: 100") + "{");
    assert_mentions(text(&response(slow_body).1["error"]["message"]), &["within 1s"]);
    for mut stream in silent {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    // A wait is not a slow request.
    let wait = exchange(&node, "GET /api/messages?wait_ms=2000", "", "");
    assert_eq!((wait.0, bodies(&wait.1).len()), (200, 0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_that_never_reads_its_replies_is_cut_off() {
    let node = Node::new().args(&["--read-timeout-ms", "1000"]).started();
    node.admin().say(&"x".repeat(60_000));
    let request = head("GET /api/messages?max_bytes=100000", "Accept: */*");
    let request = request.replace("Connection: close\r\n", "");
    let mut stream = connect(&node, "");
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    let error =
        std::iter::repeat_with(|| stream.write_all(request.as_bytes())).find_map(Result::err);
    assert_ne!(error.unwrap().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn connections_are_bounded_and_one_that_hangs_up_on_a_wait_frees_its_place() {
    let mut node = Node::new().args(&["--connections-max", "1"]);
    node.spawn();
    eventually("the node is ready", || node.log().contains("is ready"));
    let status = || exchange(&node, "POST /api/tools/whoami", "", "");
    let (_, wait) = node.mcp("").request("check_messages", json!({"wait_ms": LONG_WAIT_MS}));
    let mut waiting = begun(&node, "/mcp", &wait);
    waiting.get_mut().write_all(wait.as_bytes()).unwrap();
    let (refused, refusal) = status();
    assert_eq!(refused, 503);
    assert_mentions(text(&refusal["error"]["message"]), &["1 connections"]);

    waiting.get_ref().shutdown(Shutdown::Write).unwrap();
    let mut rest = String::new();
    waiting.read_to_string(&mut rest).unwrap();
    assert_eq!(rest.trim(), "", "the wait ran to its end");
    eventually("the place is free", || status().0 == 200);
}

#[test]
fn a_stop_answers_the_requests_that_have_begun() {
    let mut node = Node::start();
    let _idle = connect(&node, "");
    let wait = json!({"wait_ms": LONG_WAIT_MS}).to_string();
    let mut waiting = begun(&node, "/api/tools/check_messages", &wait);
    waiting.get_mut().write_all(wait.as_bytes()).unwrap();
    let mut unfinished = begun(&node, "/api/tools/whoami", "{}");
    node.process().signal("TERM");
    eventually("the port is closed", || node.status("/healthz").is_none());
    unfinished.get_mut().write_all(b"{}").unwrap();
    for stream in [waiting, unfinished] {
        let (status, body) = response(stream);
        assert!(matches!(status, 200 | 503), "{body}");
    }
    assert!(node.process().wait().success());
}

#[test]
fn a_node_without_its_cluster_is_alive_but_not_ready() {
    let mut cluster = Cluster::new();
    let node = &mut cluster.nodes[0];
    node.spawn();
    eventually("the node is alive", || node.status("/healthz") == Some(200));
    assert_eq!(node.status("/readyz"), Some(503));
    for caller in [node.admin(), node.mcp(ADMIN_TOKEN)] {
        caller.fails("whoami", json!({}), "unavailable");
    }
}
