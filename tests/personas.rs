//! Templates, declared personas, handles and seats, and `hello`.

use crate::catalog::fetch;
use crate::support::*;

fn at(path: &str, mut arguments: Value) -> Value {
    (arguments["host"], arguments["path"]) = ("laptop".into(), path.into());
    arguments
}

fn human(name: &str) -> Value {
    json!({"name": name, "kind": "human"})
}

fn from(caller: &impl Tools, mut arguments: Value) -> Value {
    arguments["body"] = "hi".into();
    caller.ok("send", arguments)["from"].take()
}

#[test]
fn a_declared_persona_works_from_every_app_without_a_join() {
    let node = Node::start();
    let (kim, bob) = (node.mcp(&node.account("kim")), node.agent("bob", "builder"));
    let declare = json!({"name": "scribe", "role": "takes notes"});
    let declared = kim.ok("persona_declare", declare.clone());
    assert_eq!(
        (&declared["agent"], &node.peer("kim.scribe")["online"]),
        (&json!("default:kim.scribe"), &json!(false))
    );
    bob.send(json!({"body": "note this", "audience": ["scribe"]}));
    assert_eq!(kim.ok("persona_declare", declare), declared);

    let other_app = node.rest(&node.account("kim")).with("agent", "scribe");
    assert_eq!(bodies(&other_app.pull()), ["note this"]);
    assert_eq!(from(&other_app, json!({})), "default:kim.scribe");
}

#[test]
fn the_default_template_speaks_unnamed_and_never_rewrites_a_record() {
    let mut node = Node::start();
    let token = node.account("kim");
    let kim = node.mcp(&token);
    kim.ok("template_set", json!({"name": "critic", "role": "finds faults", "default": true}));
    kim.ok("template_set", json!({"name": "scribe", "role": "takes notes", "default": true}));
    assert_eq!(from(&kim, json!({})), "default:kim.scribe");
    assert_eq!(from(&node.rest(&token), json!({})), "default:kim");
    kim.fails("pull_messages", json!({}), "invalid_argument");

    kim.ok("template_set", json!({"name": "scribe", "role": "writes minutes"}));
    node.stop();
    node.restart();
    let minted = kim.ok("join", json!({}))["agent"].take();
    assert_ne!(minted, "default:kim.scribe");
    kim.ok("join", json!({"agent": "critic"}));
    assert_eq!(node.peer("kim.scribe")["role"], "takes notes");
    assert_eq!(node.peer("kim.critic")["role"], "finds faults");
    let templates = json!([
        {"name": "critic", "kind": "ai", "role": "finds faults", "default": false},
        {"name": "scribe", "kind": "ai", "role": "writes minutes", "default": true},
    ]);
    assert_eq!(kim.ok("whoami", json!({}))["templates"], templates);
    assert_eq!(node.admin().ok("whoami", json!({})).get("templates"), None);

    kim.ok("template_set", json!({"name": "boss", "kind": "human", "default": true}));
    kim.ok("project_create", json!({"slug": "demo"}));
    kim.ok("join", json!({"project": "demo", "agent": "other"}));
    let personas = kim.ok("whoami", json!({"project": "demo"}))["personas"].take();
    assert_eq!(find(&personas, "agent", "demo:boss.scribe")["role"], "writes minutes");
    assert_eq!(from(&kim, json!({"project": "default"})), "default:kim.scribe");
}

#[test]
fn a_handle_is_never_another_members_and_carries_no_mail_to_its_next_taker() {
    let mut node = Node::start();
    let (kim, bob) = (node.rest(&node.account("kim")), node.rest(&node.account("bob")));
    let lead = node.agent("kim", "lead");
    assert_eq!(kim.ok("persona_declare", human("Boss"))["agent"], "default:boss");
    assert_eq!(from(&lead, json!({"agent": "default:boss.lead"})), "default:boss.lead");
    for taken in ["boss", "kim", "admin"] {
        bob.fails("persona_declare", human(taken), "conflict");
    }
    let newcomer = json!({"account": "boss", "projects": ["default"]});
    assert_mentions(&node.admin().fails("token_create", newcomer, "conflict"), &["kim"]);
    node.token(json!({"account": "boss"}));
    node.admin().fails("member_add", json!({"account": "boss"}), "conflict");
    node.admin().send(json!({"body": "for kim", "audience": ["boss"]}));

    kim.ok("persona_declare", human("chief"));
    bob.ok("persona_declare", human("boss"));
    node.stop();
    node.restart();
    node.admin().send(json!({"body": "for bob", "audience": ["boss"]}));
    assert_eq!(column(&kim.history(), "body"), ["hi", "for kim"]);
    assert_eq!(column(&bob.history(), "body"), ["hi", "for bob"]);
    assert_eq!(from(&lead, json!({})), "default:chief.lead");
    lead.fails("send", json!({"body": "x", "agent": "boss.lead"}), "permission_denied");
    node.admin().ok("member_remove", json!({"account": "bob"}));
}

#[test]
fn an_agents_token_changes_nobody_else() {
    let node = Node::start();
    let bot =
        node.mcp(&node.token(json!({"account": "kim", "projects": ["default"], "agent": "bot"})));
    for (tool, arguments) in [
        ("persona_declare", json!({"name": "other"})),
        ("persona_declare", human("boss")),
        ("template_set", json!({"name": "bot", "default": true})),
        ("installation_assert", at("/src", json!({"persona": "other"}))),
    ] {
        assert_mentions(&bot.fails(tool, arguments, "permission_denied"), &["pinned"]);
    }
    assert_eq!(bot.ok("installation_assert", at("/src", json!({})))["agent"], "default:kim.bot");
    let harness = node.mcp(&node.token(json!({"account": "kim", "scopes": ["messages:write"]})));
    for tool in ["persona_declare", "template_set"] {
        assert_mentions(&harness.fails(tool, human("boss"), "permission_denied"), &["human scope"]);
    }
}

#[test]
fn a_seat_resolves_its_persona_and_several_are_named() {
    let mut node = Node::start();
    let (kim, bob) = (node.mcp(&node.account("kim")), node.mcp(&node.account("bob")));
    kim.ok("installation_assert", at("/src/a/", json!({"agent": "left"})));
    let minted = kim.ok("installation_assert", at("/src/b", json!({})));
    assert_eq!(kim.ok("installation_assert", at("/src/b", json!({}))), minted);
    node.stop();
    node.restart();

    assert_eq!(kim.ok("whoami", at("/src/a", json!({})))["here"]["render"], "default:kim.left");
    assert_eq!(from(&kim, at("/src/b", json!({}))), minted["agent"]);
    assert_eq!(from(&kim, at("/src/b", json!({"agent": "left"}))), "default:kim.left");
    kim.fails("send", at("/src/c", json!({"body": "x"})), "invalid_argument");
    assert_eq!(column(&kim.ok("whoami", json!({}))["installations"], "path"), ["/src/b", "/src/a"]);

    assert_eq!(from(&bob, at("/src/a", json!({}))), "default:bob.agent");
    for tool in ["whoami", "list_peers", "check_initialized", "check_messages"] {
        assert!(!bob.ok(tool, json!({})).to_string().contains("/src"), "{tool}");
    }

    kim.ok("installation_assert", at("/src/a", json!({"persona": "right"})));
    let here = kim.ok("whoami", at("/src/a", json!({})))["here"].take();
    assert_eq!(here.get("render"), None);
    assert_mentions(text(&here["hint"]), &["Several seats", "left, right"]);
    assert_eq!(
        kim.fails("send", at("/src/a", json!({"body": "x"})), "invalid_argument"),
        here["hint"]
    );
    kim.ok("installation_assert", at("/src/a", json!({"persona": "right", "replace": true})));
    assert_eq!(from(&kim, at("/src/a", json!({}))), "default:kim.right");
}

#[test]
fn over_stdio_the_seat_is_filled_in_and_outlives_the_process() {
    let node = Node::start();
    let shell = node.shell(&node.account("kim"));
    Stdio::start(&shell).ok("installation_assert", json!({"persona": "local"}));
    let stdio = Stdio::start(&shell);
    stdio.ok("template_set", json!({"name": "elsewhere", "default": true}));
    assert_eq!(from(&stdio, json!({})), "default:kim.local");
    assert_eq!(stdio.ok("hello", json!({}))["from"], "default:kim.local");
    node.admin().send(json!({"body": "for the tree", "audience": ["local"]}));
    assert_eq!(column(&stdio.history(), "body"), ["hi", "hello", "for the tree"]);
    stdio.fails("pull_messages", json!({}), "invalid_argument");
}

#[test]
fn hello_reads_a_row_back_and_disturbs_nobody() {
    let node = Node::start();
    let (bob, lead) = (node.agent("bob", "builder"), node.agent("kim", "lead"));
    let token = node.account("kim");
    let by_get = serde_json::from_str(fetch(&node, &token, "/api/hello").body()).unwrap();
    let bearer = format!("Bearer {token}");
    let by_post = post(&format!("{}/api/hello", node.url()), &[("authorization", &bearer)], "");
    let by_post = serde_json::from_str(by_post.unwrap().body()).unwrap();
    let echoes =
        [by_get, by_post, lead.ok("hello", json!({})), node.mcp(&token).ok("hello", json!({}))];

    let rows = node.rest(&token).history();
    assert_eq!(
        column(&rows, "from"),
        ["default:kim", "default:kim", "default:kim.lead", "default:kim.agent"]
    );
    for (echo, row) in echoes.iter().zip(items(&rows)) {
        assert_eq!(echo["seq"], row["seq"]);
        assert!((1..=number(&echo["round_trip_us"])).contains(&number(&echo["write_us"])));
    }
    assert_eq!(
        [&bob.history(), &bob.pull()["messages"], &lead.pull()["messages"]],
        [&json!([]); 3]
    );
    assert_eq!(fetch(&node, "wrong", "/api/hello").status(), 401);
}
