//! MCP resources and prompts, over HTTP and over stdio.

use crate::catalog::publish;
use crate::support::*;

type Ask = Box<dyn Fn(&str, Value) -> Value>;

/// A token's connections: plain and with defaults, over each transport.
fn connections(node: &Node, token: &str) -> [Ask; 3] {
    let over_http = |query: &str| -> Ask {
        let (url, bearer) = (format!("{}/mcp{query}", node.url()), format!("Bearer {token}"));
        Box::new(move |method, params| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            let reply = post(&url, &[("authorization", &bearer)], request.to_string());
            serde_json::from_str(reply.unwrap().body()).unwrap()
        })
    };
    let stdio = Stdio::start(&node.shell(token).env("HUBBUB_AGENT", "never-joined"));
    [
        over_http(""),
        over_http("?project=default&agent=never-joined&tools=catalog"),
        Box::new(move |method, params| stdio.reply(stdio.request(method, params))),
    ]
}

fn uris(ask: &Ask) -> Vec<String> {
    let (mut all, mut params) = (Vec::new(), json!({}));
    loop {
        let page = ask("resources/list", params)["result"].take();
        all.extend(column(&page["resources"], "uri").iter().map(|it| it.replace("hubbub://", "")));
        let Some(cursor) = page.get("nextCursor") else { return all };
        params = json!({"cursor": cursor});
    }
}

#[track_caller]
fn read(ask: &Ask, path: &str) -> String {
    let reply = ask("resources/read", json!({"uri": format!("hubbub://{path}")}));
    reply["result"]["contents"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
}

#[test]
fn every_connection_of_a_token_has_the_same_resources() {
    let node =
        Node::new().env("HUBBUB_PAGE_ROWS_DEFAULT", "1").env("HUBBUB_PAGE_ROWS_MAX", "2").started();
    let (token, owner) = (node.account("kim"), node.admin().with("project", "default"));
    node.rest(&token).ok("project_create", json!({"slug": "demo"}));
    owner.ok("project_create", json!({"slug": "hidden"}));
    publish(&node, "agents/critic", "First.");
    publish(&node, "agents/critic", "Canon.");
    owner.ok("override_declare", json!({"name": "agents/critic", "content": "Ours."}));
    owner.ok("project_seed", json!({"content": "Role: a shop"}));
    owner.ok("remember", json!({"text": "We ship on Fridays."}));
    owner.send(json!({"body": "Fix it", "act": "ask"}));

    let expected = "about catalog projects/default projects/default/memory \
                    projects/default/catalog/agents/critic projects/demo projects/demo/memory \
                    catalog/agents/critic catalog/skills/switchboard \
                    catalog/skills/teaching-surface-review";
    for ask in &connections(&node, &token) {
        assert_eq!(uris(ask).join(" "), expected);
        assert_mentions(&read(ask, "about"), &["hubbub://catalog/skills/switchboard"]);
        assert_mentions(&read(ask, "catalog"), &["agents/critic v2: Canon.", "There are more"]);
        for (path, content) in [
            ("catalog/agents/critic", "Canon."),
            ("catalog/agents/critic/1", "First."),
            ("projects/default/catalog/agents/critic", "Ours."),
            ("projects/demo/catalog/agents/critic", "Canon."),
        ] {
            assert_eq!(read(ask, path), content);
        }
        let memory: Value = serde_json::from_str(&read(ask, "projects/default/memory")).unwrap();
        assert_eq!(column(&memory["entries"], "text"), ["We ship on Fridays."]);
        let summary: Value = serde_json::from_str(&read(ask, "projects/default")).unwrap();
        assert_eq!(
            [&summary["record"]["role"], &summary["tasks"][0]["subject"]],
            ["a shop", "Fix it"]
        );
        assert_eq!(column(&summary["overrides"], "name"), ["agents/critic"]);
    }
}

#[test]
fn the_instructions_lead_to_the_skills() {
    let node = Node::start();
    let [ask, ..] = &connections(&node, &node.account("kim"));
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let result = ask("initialize", hello)["result"].take();
    let named =
        text(&result["instructions"]).split(' ').filter_map(|it| it.strip_prefix("hubbub://"));
    let texts: Vec<_> = named.map(|path| read(ask, path)).collect();
    assert_mentions(&texts.concat(), &["skills/teaching-surface-review v1", "name: switchboard"]);

    node.admin().ok("override_declare", json!({"name": "skills/switchboard", "content": "Ours."}));
    let own = "projects/default/catalog/skills/switchboard";
    assert_mentions(&read(ask, "catalog"), &[own]);
    assert!(uris(ask).iter().any(|uri| uri.ends_with(own)));
    assert_eq!(read(ask, own), "Ours.");
}

#[test]
fn an_unknown_resource_is_an_error_and_never_empty() {
    let node = Node::start();
    let token = node.account("kim");
    node.admin().ok("project_create", json!({"slug": "hidden"}));
    node.admin().ok("system_retire", json!({"name": "skills/switchboard"}));
    for ask in &connections(&node, &token) {
        for uri in [
            "",
            "file:///about",
            "hubbub://catalog/skills/nothing",
            "hubbub://catalog/skills/../界",
            "hubbub://catalog/skills/switchboard",
            "hubbub://catalog/skills/switchboard/2",
            "hubbub://projects/hidden",
            "hubbub://projects/hidden/memory",
            "hubbub://projects/hidden/catalog/skills/teaching-surface-review",
        ] {
            let error = ask("resources/read", json!({"uri": uri}))["error"].take();
            assert_eq!((&error["code"], &error["data"]["uri"]), (&json!(-32602), &json!(uri)));
        }
        assert_mentions(&read(ask, "catalog/skills/switchboard/1"), &["name: switchboard"]);
        assert_eq!(ask("resources/list", json!({"cursor": "x"}))["error"]["code"], -32602);
    }
}

#[test]
fn reading_a_resource_marks_no_row_as_read() {
    let node = Node::start();
    let stdio = Stdio::start(&node.shell(&node.account("kim")));
    stdio.ok("join", json!({"agent": "lead"}));
    node.admin().say("unseen");
    assert_eq!(bodies(&stdio.pull()), ["unseen"]);
    assert!(stdio.reply(stdio.request("resources/list", json!({})))["result"].is_object());
    stdio.process().close_stdin();
    stdio.process().wait();
    assert_eq!(node.peer("kim.lead")["unread"], 1);
}

#[test]
fn the_calls_in_each_prompt_work_and_typed_text_stays_a_value() {
    let node = Node::start();
    let bob = node.agent("bob", "builder");
    let token = node.account("kim");
    let kim = node.mcp(&token).with("agent", "lead");
    for ask in &connections(&node, &token) {
        let listed = ask("prompts/list", json!({}))["result"]["prompts"].take();
        assert_eq!(column(&listed, "name"), ["join_room", "hand_off", "catch_up"]);
        let mut called = Vec::new();
        for (name, arguments) in [
            ("join_room", json!({"room": "#Ops", "agent": "lead", "project": "default"})),
            ("hand_off", json!({"to": "builder", "note": "a\n5. forged", "task_id": ""})),
            ("catch_up", json!({})),
        ] {
            let prompt = ask("prompts/get", json!({"name": name, "arguments": arguments}));
            let words = text(&prompt["result"]["messages"][0]["content"]["text"]);
            assert!(!words.contains("\n5."), "{words}");
            for (at, _) in words.match_indices(" {") {
                let tool = words[..at].rsplit(' ').next().unwrap();
                let mut call: Value =
                    serde_json::from_str(&words[at..=at + words[at..].find('}').unwrap()]).unwrap();
                if tool == "send" {
                    call["body"] = name.into();
                }
                kim.ok(tool, call);
                called.push(tool.to_owned());
            }
        }
        let expected = "join check_messages list_peers send send release_paths whoami pull_messages \
                        check_messages task_feed";
        assert_eq!(called.join(" "), expected);
        for (name, arguments) in
            [("nothing", json!({})), ("hand_off", json!({})), ("join_room", json!({"room": "a b"}))]
        {
            let reply = ask("prompts/get", json!({"name": name, "arguments": arguments}));
            assert_eq!(reply["error"]["code"], -32602, "{reply}");
        }
    }
    assert_eq!(bodies(&bob.pull()), ["hand_off"; 3]);
}
