//! MCP over HTTP, message by message. tests/interop drives it with the official clients.

use ureq::http::Response;

use crate::support::*;

const CURRENT: &str = "2026-07-28";
const VERSION: &str = "mcp-protocol-version";

type Headers<'a> = &'a [(&'a str, &'a str)];

fn post_as(token: &str, url: &str, headers: Headers, body: &str) -> Response<String> {
    let bearer = format!("Bearer {token}");
    post(url, &[&[("authorization", bearer.as_str())], headers].concat(), body).unwrap()
}

/// The status and the reply of a request. No reply opens a session or a stream.
fn ask(node: &Node, headers: Headers, method: &str, params: Value) -> (u16, Value) {
    let request = json!({"jsonrpc": "2.0", "id": "a\"b", "method": method, "params": params});
    let reply = post_as(ADMIN_TOKEN, &format!("{}/mcp", node.url()), headers, &request.to_string());
    assert_eq!(reply.headers()["content-type"], "application/json", "{}", reply.body());
    assert_eq!(reply.headers().get("mcp-session-id"), None);
    let message: Value = serde_json::from_str(reply.body()).unwrap();
    assert_eq!(message["id"], request["id"], "{message}");
    (reply.status().as_u16(), message)
}

fn meta(version: &str) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    })
}

fn ask_current(node: &Node, method: &str) -> Value {
    let headers = [(VERSION, CURRENT), ("mcp-method", method)];
    ask(node, &headers, method, json!({"_meta": meta(CURRENT)})).1["result"].take()
}

fn tools(node: &Node) -> Value {
    ask(node, &[], "tools/list", json!({})).1["result"]["tools"].take()
}

#[test]
fn every_initialize_revision_is_agreed_to_and_any_other_gets_the_last() {
    let node = Node::start();
    let known = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"].map(|it| (it, it));
    for (asked, agreed) in [&known[..], &[("1999-01-01", "2025-11-25")]].concat() {
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": asked, "capabilities": {}, "clientInfo": client});
        let result = ask(&node, &[], "initialize", hello).1["result"].take();
        assert_eq!(result["protocolVersion"], agreed);
        assert_eq!(result["capabilities"]["tools"], json!({"listChanged": false}));
        assert_eq!(result["capabilities"].get("logging"), None);
        assert_mentions(text(&result["instructions"]), &["join", "send", "pull_messages"]);
    }
    let initialized = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    assert_eq!(
        post_as(ADMIN_TOKEN, &format!("{}/mcp", node.url()), &[], initialized).status(),
        202
    );
}

#[test]
fn the_current_revision_is_discovered_and_its_lists_may_be_cached_privately() {
    let node = Node::start();
    let discovered = ask_current(&node, "server/discover");
    assert!(items(&discovered["supportedVersions"]).contains(&json!(CURRENT)));
    let list = ask_current(&node, "tools/list");
    assert_eq!((text(&list["resultType"]), text(&list["cacheScope"])), ("complete", "private"));
    assert!(number(&list["ttlMs"]) > 0);

    let unversioned = ask(&node, &[], "tools/list", json!({}));
    assert_eq!(unversioned, ask(&node, &[(VERSION, "2025-11-25")], "tools/list", json!({})));
    assert_eq!(unversioned.1["result"], json!({"tools": list["tools"]}));
}

#[test]
fn an_unknown_version_is_refused_with_the_known_ones() {
    let node = Node::start();
    let headers = [(VERSION, "2099-01-01"), ("mcp-method", "tools/call"), ("mcp-name", "whoami")];
    for params in
        [json!({"name": "whoami", "_meta": meta("2099-01-01")}), json!({"name": "whoami"})]
    {
        let (status, reply) = ask(&node, &headers, "tools/call", params);
        assert_eq!((status, &reply["error"]["code"]), (400, &json!(-32022)));
        assert!(items(&reply["error"]["data"]["supported"]).contains(&json!(CURRENT)));
    }
}

/// A `requestState`, which no tool reads, sends a call through rmcp's transport.
#[test]
fn a_call_gets_the_same_answer_directly_and_through_the_transport() {
    let node = Node::start();
    let current = [(VERSION, CURRENT), ("mcp-method", "tools/call"), ("mcp-name", "send")];
    let header_sets: [Headers; 9] = [
        &[],
        &[(VERSION, "2025-06-18")],
        &[(VERSION, "2025-06-18"), (VERSION, "2025-06-18")],
        &[(VERSION, "2099-01-01")],
        &current,
        &current[..2],
        &[current[0], current[2]],
        &[current[0], current[1], ("mcp-name", "whoami")],
        &[current[0], current[1], current[2], ("mcp-name", "whoami")],
    ];
    let metas = [
        json!({}),
        json!({"progressToken": 7, "threadId": "t"}),
        meta(CURRENT),
        meta("2025-06-18"),
        json!({"io.modelcontextprotocol/protocolVersion": CURRENT}),
        json!({"io.modelcontextprotocol/protocolVersion": 5}),
    ];
    let sends =
        [json!({"body": "\"界\"\n", "idempotency_key": "k"}), json!({"to": "x"}), json!(null)];
    let mut served = 0;
    for headers in header_sets {
        for (meta, arguments) in
            metas.iter().flat_map(|meta| sends.iter().map(move |it| (meta, it)))
        {
            let mut params = json!({"name": "send", "arguments": arguments, "_meta": meta});
            let short = ask(&node, headers, "tools/call", params.clone());
            params["requestState"] = "unused".into();
            assert_eq!(short, ask(&node, headers, "tools/call", params), "{headers:?} {meta}");
            served += usize::from(short.1["result"]["isError"] == false);
        }
    }
    assert!(served >= 5, "only {served} calls were served");
}

#[test]
fn the_core_tools_are_few_small_and_safe_to_run_unattended() {
    let tools = tools(&Node::start());
    let names = "join leave whoami list_peers list_rooms create_room project_create send \
                 pull_messages check_messages search_messages task_feed reserve_paths \
                 release_paths remember recall_project_memory list_memory memory_timeline \
                 forget file_upload file_read";
    assert_eq!(column(&tools, "name").join(" "), names);
    let size = |tool: &Value| {
        let schema = tool["inputSchema"].to_string();
        text(&tool["name"]).len() + text(&tool["description"]).len() + schema.len()
    };
    let bytes: usize = items(&tools).iter().map(size).sum();
    assert!(bytes <= 14_000, "every agent would pay for {bytes} bytes");
    for tool in items(&tools) {
        let hints = &tool["annotations"];
        assert_eq!(
            [&hints["destructiveHint"], &hints["openWorldHint"]],
            [tool["name"] == "forget", false]
        );
        let writes = tool["inputSchema"]["properties"].get("idempotency_key").is_some();
        assert_eq!(hints["readOnlyHint"], !writes);
    }
}

#[test]
fn schemas_keep_to_what_every_harness_accepts() {
    fn check(schema: &Value) {
        for keyword in schema.as_object().unwrap().keys() {
            let plain = ["type", "description", "properties", "required", "items"];
            assert!(plain.contains(&keyword.as_str()), "{keyword} in {schema}");
        }
        match text(&schema["type"]) {
            "object" => schema["properties"].as_object().unwrap().values().for_each(check),
            "array" => check(&schema["items"]),
            kind => assert!(["string", "integer", "number", "boolean"].contains(&kind), "{schema}"),
        }
    }
    for tool in items(&tools(&Node::start())) {
        check(&tool["inputSchema"]);
        check(&tool["outputSchema"]);
    }
}

#[test]
fn a_model_can_neither_make_a_token_nor_speak_as_the_human() {
    let node = Node::start();
    let (_, reply) = ask(&node, &[], "tools/call", json!({"name": "token_create"}));
    assert_eq!(reply["error"]["code"], -32602);
    assert_eq!(items(&node.admin().ok("token_list", json!({}))["tokens"]).len(), 1);
    assert_eq!(
        node.mcp(ADMIN_TOKEN).ok("send", json!({"body": "hi"}))["from"],
        "default:admin.agent"
    );

    let (_, reply) = ask(&node, &[], "tools/call", json!({"name": "pull_message"}));
    assert_mentions(text(&reply["error"]["message"]), &["Did you mean pull_messages?"]);
}

#[test]
fn the_url_gives_defaults_and_a_mistake_in_it_is_refused() {
    let node = Node::start();
    node.admin().ok("project_create", json!({"slug": "demo"}));
    let mcp = node.mcp(ADMIN_TOKEN).with("project", "Demo").with("tools", "Core,+all");
    let agent = mcp.with("agent", "%40Reviewer").with("agent", "");
    assert_eq!(agent.ok("join", json!({}))["agent"], "demo:admin.reviewer");
    assert_eq!(agent.ok("join", json!({"agent": "other"}))["agent"], "demo:admin.other");
    for (name, value, named) in [
        ("agnet", "a", "`agent`"),
        ("agent", "a+b", "a-b"),
        ("project", "default", "twice"),
        ("tools", "cor", "core, kv, catalog or all"),
    ] {
        assert_mentions(
            &mcp.with(name, value).fails("join", json!({}), "invalid_argument"),
            &[named],
        );
    }
}

#[test]
fn only_post_with_a_valid_token_is_served() {
    let node = Node::start();
    let url = format!("{}/mcp", node.url());
    let list = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let call = node.mcp("").request("whoami", json!({})).1;
    for body in [list, &call] {
        for reply in [post(&url, &[], body).unwrap(), post_as("wrong", &url, &[], body)] {
            assert_eq!(reply.status(), 401);
            assert!(reply.headers()["www-authenticate"].as_bytes().starts_with(b"Bearer"));
        }
        let as_curl = [("accept", "*/*"), ("content-type", "application/x-www-form-urlencoded")];
        assert_eq!(
            post_as(ADMIN_TOKEN, &url, &as_curl, &format!("\u{feff}{body}\r\n")).status(),
            200
        );
    }
    let reply = get(&url).unwrap();
    assert_eq!((reply.status().as_u16(), reply.headers()["allow"].as_bytes()), (405, &b"POST"[..]));
    for (body, code) in
        [("{", -32700), ("[]", -32600), (r#"["2.0",1,"tools/call",["whoami"]]"#, -32600)]
    {
        let reply: Value =
            serde_json::from_str(post_as(ADMIN_TOKEN, &url, &[], body).body()).unwrap();
        assert_eq!(reply["error"]["code"], code, "{body}");
    }
}

#[test]
fn a_page_of_another_site_is_kept_out() {
    let node = Node::new().args(&["--allowed-hosts", "bus.example, other.example"]).started();
    for caller in [node.mcp(ADMIN_TOKEN), node.admin()] {
        let (url, body) = caller.request("whoami", json!({}));
        for (header, status) in [
            (("host", "evil.example"), 403),
            (("origin", "https://evil.example"), 403),
            (("origin", "null"), 403),
            (("host", "Other.example:443"), 200),
            (("origin", "https://bus.example"), 200),
        ] {
            let reply = post_as(ADMIN_TOKEN, &url, &[header], &body);
            assert_eq!(reply.status(), status, "{url} {header:?}");
            assert_eq!(reply.body().contains("--allowed-hosts"), status == 403);
        }
    }
}
