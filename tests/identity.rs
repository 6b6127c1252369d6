//! Who is speaking: how a call finds its project and agent, and why two agents never become one.

use crate::support::*;

fn render(caller: &Caller, arguments: Value) -> String {
    text(&caller.ok("whoami", arguments)["here"]["render"]).to_owned()
}

fn sender(caller: &Caller, mut arguments: Value) -> String {
    arguments["body"] = "hello".into();
    text(&caller.ok("send", arguments)["from"]).to_owned()
}

#[test]
fn an_account_needs_no_set_up_until_it_has_a_persona() {
    let node = Node::start();
    let kim = node.mcp(&node.account("kim"));
    let identity = kim.ok("whoami", json!({}));
    assert_eq!((&identity["account"], &identity["projects"]), (&json!("kim"), &json!(["default"])));
    assert_eq!(identity["here"]["render"], "default:kim.agent");
    assert_eq!(kim.history(), json!([]));
    assert_eq!(sender(&kim, json!({})), "default:kim.agent");

    kim.ok("join", json!({"agent": "reviewer"}));
    for (tool, arguments) in [("send", json!({"body": "who?"})), ("pull_messages", json!({}))] {
        assert_mentions(&kim.fails(tool, arguments, "invalid_argument"), &["reviewer", "join"]);
    }
    assert_eq!(column(&kim.history(), "body"), ["hello"]);
}

#[test]
fn a_pin_beats_an_argument_which_beats_the_connection() {
    let node = Node::start();
    let first = node.agent("kim", "first");
    first.ok("join", json!({"agent": "second"}));
    assert_eq!(sender(&first, json!({})), "default:kim.first");
    assert_eq!(sender(&first, json!({"agent": "second"})), "default:kim.second");

    let pinned = json!({"account": "kim", "projects": ["default"], "agent": "bot"});
    let bot = node.mcp(&node.token(pinned)).with("agent", "first");
    assert_eq!(sender(&bot, json!({})), "default:kim.bot");
    bot.fails("send", json!({"body": "x", "agent": "first"}), "permission_denied");
    bot.fails("join", json!({"agent": "third"}), "permission_denied");
}

#[test]
fn a_full_handle_implies_its_project() {
    let node = Node::start();
    let kim = node.mcp(&node.account("kim"));
    kim.ok("project_create", json!({"slug": "demo"}));
    let which = kim.fails("join", json!({}), "invalid_argument");
    assert_mentions(&which, &["default", "demo"]);

    let handle = kim.ok("join", json!({"project": "demo", "agent": "scout"}))["agent"].clone();
    assert_eq!(handle, "demo:kim.scout");
    let elsewhere = kim.with("project", "default");
    assert_eq!(sender(&elsewhere, json!({"agent": handle})), "demo:kim.scout");
    assert_eq!(elsewhere.history(), json!([]));
}

#[test]
fn nobody_speaks_as_another_account() {
    let node = Node::start();
    node.agent("kim", "lead");
    let eve = node.agent("eve", "spy");
    for agent in ["kim.lead", "default:kim.lead", "default:kim", "lead"] {
        assert!(eve.call("send", json!({"body": "forged", "agent": agent})).is_err(), "{agent}");
        assert!(eve.call("pull_messages", json!({"agent": agent})).is_err(), "{agent}");
    }
    eve.fails("send", json!({"body": "forged", "from": "default:kim.lead"}), "invalid_argument");
    assert_eq!(eve.ok("join", json!({"agent": "lead"}))["agent"], "default:eve.lead");
    assert_eq!(eve.history(), json!([]));
}

#[test]
fn only_rest_with_the_human_scope_speaks_as_the_human() {
    let node = Node::start();
    let token = node.account("kim");
    assert_eq!(sender(&node.rest(&token), json!({})), "default:kim");
    assert_eq!(sender(&node.mcp(&token), json!({})), "default:kim.agent");
    let as_human = json!({"body": "x", "agent": "default:kim"});
    assert!(node.mcp(&token).call("send", as_human.clone()).is_err());

    let scopes = ["messages:read", "messages:write"];
    let harness = node.rest(&node.token(json!({"account": "kim", "scopes": scopes})));
    assert_eq!(sender(&harness, json!({})), "default:kim.agent");
    assert!(harness.call("send", as_human).is_err());
}

#[test]
fn a_minted_name_is_never_used_again() {
    let node = Node::start();
    let (kim, bob) = (node.mcp(&node.account("kim")), node.agent("bob", "builder"));
    let first = kim.ok("join", json!({}))["agent"].clone();
    bob.send(json!({"body": "for the first", "audience": [first]}));
    kim.ok("leave", json!({"agent": first}));

    let second = kim.ok("join", json!({}));
    assert_ne!(second["agent"], first);
    assert_eq!(second["unread"], 0);
    let second = kim.with("agent", text(&second["agent"]));
    assert_eq!((second.pull()["messages"].clone(), second.history()), (json!([]), json!([])));
    assert_eq!(kim.ok("join", json!({"agent": first}))["unread"], 1);
}

#[test]
fn a_name_that_is_online_at_another_seat_needs_a_takeover() {
    let node = Node::start();
    let kim = node.mcp(&node.account("kim")).with("agent", "reviewer");
    let seat = |path: &str| json!({"host": "laptop", "path": path});
    kim.ok("join", seat("/src/a"));
    kim.ok("join", seat("/src/a"));
    assert_mentions(&kim.fails("join", seat("/src/b"), "conflict"), &["/src/a", "takeover"]);

    kim.ok("join", json!({"host": "laptop", "path": "/src/b", "takeover": true}));
    kim.fails("join", seat("/src/a"), "conflict");
    kim.ok("leave", json!({}));
    kim.ok("join", seat("/src/a"));
}

#[test]
fn an_agent_that_lost_its_context_finds_itself() {
    let node = Node::start();
    let kim = node.mcp(&node.account("kim"));
    let about = json!({"agent": "reviewer", "status": "reading", "host": "laptop", "path": "/src"});
    kim.ok("join", about);
    let identity = kim.ok("whoami", json!({}));
    let persona = find(&identity["personas"], "agent", "default:kim.reviewer");
    assert_eq!(persona["seat"], json!({"host": "laptop", "path": "/src"}));
    assert_eq!(persona["status"], "reading");
    assert_eq!(render(&kim, json!({"agent": " @Reviewer "})), "default:kim.reviewer");

    let typo = kim.fails("send", json!({"body": "x", "agent": "reviwer"}), "not_found");
    assert_mentions(&typo, &["reviewer"]);
}

#[test]
fn peers_and_rooms_are_listed() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "builder"));
    bob.ok("join", json!({"role": "builds", "status": "busy", "harness": "codex"}));
    let room = json!({"room": "ops", "topic": "deploys"});
    assert_eq!(kim.ok("create_room", room.clone()), kim.ok("create_room", room));
    kim.say("to main");
    let seq = kim.send(json!({"body": "to ops", "room": "ops"}));

    let rooms = bob.all("list_rooms", json!({"limit": 1}), "rooms");
    assert_eq!(column(&rooms, "room"), ["main", "ops"]);
    assert_eq!(rooms[1], json!({"room": "ops", "topic": "deploys", "members": 1, "last_seq": seq}));
    let in_ops = bob.ok("list_peers", json!({"room": "ops"}));
    assert_eq!(column(&in_ops["peers"], "agent"), ["default:kim.lead"]);

    let peer = node.peer("bob.builder");
    let shown = ["online", "role", "status", "harness", "unread"].map(|field| peer[field].clone());
    assert_eq!(json!(shown), json!([true, "builds", "busy", "codex", 1]));
    bob.ok("leave", json!({}));
    assert_eq!(node.peer("bob.builder")["online"], false);
}
