//! Tokens, scopes and membership.

use std::time::Duration;

use crate::support::*;

/// How soon every node honours a revocation.
const REVOKED_WITHIN: Duration = Duration::from_secs(2);

fn mint(maker: &Caller, arguments: Value) -> (String, Value) {
    let made = maker.ok("token_create", arguments);
    (text(&made["token"]).to_owned(), made["id"].clone())
}

#[test]
fn a_refusal_names_the_missing_scope() {
    let node = Node::start();
    let kim = node.mcp(&node.account("kim"));
    let scopes = kim.ok("whoami", json!({}))["scopes"].clone();
    assert_eq!(items(&scopes).len(), 8);
    assert!(!items(&scopes).contains(&json!("admin")));

    let only = |scope| node.mcp(&node.token(json!({"account": "kim", "scopes": [scope]})));
    let (reader, writer) = (only("messages:read"), only("messages:write"));
    for (caller, tool, arguments, scope) in [
        (&reader, "send", json!({"body": "x"}), "messages:write"),
        (&reader, "create_room", json!({"room": "x"}), "messages:write"),
        (&writer, "check_messages", json!({}), "messages:read"),
        (&writer, "pull_messages", json!({}), "messages:read"),
        (&writer, "project_create", json!({"slug": "x"}), "projects:write"),
        (&node.rest(&kim.token), "cluster_status", json!({}), "admin"),
    ] {
        assert_mentions(&caller.fails(tool, arguments, "permission_denied"), &[scope]);
    }
    writer.say("allowed");
    assert_eq!(column(&reader.history(), "body"), ["allowed"]);
}

#[test]
fn a_project_out_of_reach_looks_like_one_that_does_not_exist() {
    let node = Node::start();
    let kim = node.rest(&node.account("kim"));
    let calls = [
        ("send", json!({"project": "secret", "body": "x"})),
        ("check_messages", json!({"project": "secret"})),
        ("join", json!({"agent": "secret:kim.scout"})),
        ("member_list", json!({"project": "secret"})),
        ("member_add", json!({"project": "secret", "account": "kim"})),
        ("token_create", json!({"projects": ["secret"]})),
    ];
    let refusals = || calls.clone().map(|(tool, call)| kim.fails(tool, call, "not_found"));
    let before = refusals();
    node.admin().ok("project_create", json!({"slug": "secret"}));
    assert_eq!(refusals(), before);
}

#[test]
fn a_token_reaches_the_projects_that_it_names_or_creates() {
    let node = Node::start();
    let projects = |token: &str| node.mcp(token).ok("whoami", json!({}))["projects"].clone();
    let (named, sibling) = (node.account("kim"), node.account("kim"));
    let unnamed = node.token(json!({"account": "kim"}));
    let made = node.mcp(&named).ok("project_create", json!({"slug": "demo"}));
    assert_eq!(made["owners"], json!(["kim"]));

    assert_eq!(projects(&named), json!(["default", "demo"]));
    assert_eq!(projects(&unnamed), json!(["default", "demo"]));
    assert_eq!(projects(&sibling), json!(["default"]));
}

#[test]
fn a_member_mints_only_narrower_tokens_which_die_with_their_parent() {
    let node = Node::start();
    let scopes = ["messages:read", "messages:write"];
    let asked = json!({"account": "kim", "projects": ["default"], "scopes": scopes});
    let (parent, parent_id) = mint(&node.admin(), asked);
    let parent = node.rest(&parent);
    for wider in [json!({"account": "bob"}), json!({"scopes": "admin"}), json!({"scopes": "human"})]
    {
        parent.fails("token_create", wider, "permission_denied");
    }
    let child = node.rest(&mint(&parent, json!({"scopes": "messages:read"})).0);
    let grandchild = node.rest(&mint(&child, json!({})).0);
    grandchild.fails("send", json!({"body": "x"}), "permission_denied");
    child.fails("token_revoke", json!({"id": parent_id}), "not_found");
    let listed = node.admin().ok("token_list", json!({}))["tokens"].take();
    assert_eq!(
        [&listed[1]["made_by"], &listed[2]["made_by"]],
        [&listed[0]["id"], &listed[1]["id"]]
    );

    node.admin().ok("token_revoke", json!({"id": parent_id}));
    for dead in [parent, child, grandchild] {
        dead.fails("whoami", json!({}), "unauthenticated");
    }
}

#[test]
fn a_token_expires() {
    let node = Node::start();
    let lasting = |age| node.mcp(&node.token(json!({"account": "kim", "expires": age})));
    let (brief, long) = (lasting("1s"), lasting("1d"));
    std::thread::sleep(Duration::from_secs(1));
    assert_mentions(&brief.fails("whoami", json!({}), "unauthenticated"), &["expired"]);
    long.ok("whoami", json!({}));
}

#[test]
fn only_owners_add_and_remove_members() {
    let node = Node::start();
    let account = |name| node.rest(&node.token(json!({"account": name}))).with("project", "demo");
    let (kim, bob) = (account("kim"), account("bob"));
    kim.ok("project_create", json!({"slug": "demo"}));
    bob.fails("check_messages", json!({}), "not_found");

    kim.ok("member_add", json!({"account": "bob"}));
    bob.say("thanks");
    assert_eq!(column(&bob.ok("member_list", json!({}))["members"], "account"), ["kim", "bob"]);
    bob.fails("member_add", json!({"account": "admin"}), "permission_denied");
    bob.fails("member_remove", json!({"account": "kim"}), "permission_denied");
    kim.fails("member_remove", json!({"account": "kim"}), "conflict");

    kim.ok("member_remove", json!({"account": "bob"}));
    bob.fails("check_messages", json!({}), "not_found");
    assert_eq!(column(&kim.history(), "from"), ["demo:bob"]);
}

#[test]
fn lost_access_ends_calls_and_open_waits_on_every_node() {
    let cluster = Cluster::start();
    let (nodes, admin) = (&cluster.nodes, cluster.nodes[0].admin());
    let (token, id) = mint(&admin, json!({"account": "kim", "projects": ["default"]}));
    let mut waits = Vec::new();
    for (token, code) in [(token, "unauthenticated"), (nodes[0].account("bob"), "not_found")] {
        for (index, node) in nodes.iter().enumerate() {
            let agent = node.mcp(&token).with("agent", &format!("at-{index}"));
            agent.ok("join", json!({}));
            waits.push((node.waiting_pull(&agent, &Value::Null), agent, code));
        }
    }
    admin.ok("token_revoke", json!({"id": id}));
    admin.ok("member_remove", json!({"account": "bob"}));
    std::thread::sleep(REVOKED_WITHIN);
    admin.say("no longer for them");

    for (wait, agent, code) in waits {
        agent.fails("check_messages", json!({}), code);
        assert_eq!(wait.join().unwrap().map_err(|refusal| refusal.code), Err(code.to_owned()));
    }
}

#[test]
fn no_token_is_stored_logged_or_listed() {
    let mut node = Node::new().env("HUBBUB_LOG", "trace,openraft=debug,sled=info").started();
    let arguments = json!({"account": "kim", "projects": ["default"], "idempotency_key": "k"});
    let (token, wrong) = (node.token(arguments), "a-token-of-another-cluster");
    node.mcp(&token).say("a body that is found");
    node.mcp(wrong).fails("whoami", json!({}), "unauthenticated");
    let listed = node.admin().ok("token_list", json!({})).to_string();
    assert!(node.stop().success());

    let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    let stored: String = node.files().into_iter().map(read).collect();
    assert!(stored.contains("a body that is found"), "the search would find nothing");
    for (place, content) in [("disk", stored), ("log", node.log()), ("list", listed)] {
        for secret in [ADMIN_TOKEN, &token, wrong] {
            assert!(!content.contains(secret), "the {place} holds {secret}");
        }
    }
}

#[test]
fn a_token_neither_sees_nor_revokes_one_that_reaches_further() {
    let node = Node::start();
    node.admin().ok("project_create", json!({"slug": "secret"}));
    let other = node.admin().ok("token_create", json!({"account": "kim", "projects": ["secret"]}));
    let kim = node.rest(&node.account("kim"));
    assert!(!kim.ok("token_list", json!({})).to_string().contains("secret"));
    kim.fails("token_revoke", json!({"id": other["id"]}), "not_found");
}

#[test]
fn a_former_members_agents_are_not_addressees() {
    let node = Node::start();
    let (kim, _, _) = (node.agent("kim", "a"), node.agent("lee", "a"), node.agent("lee", "gone"));
    node.admin().ok("member_remove", json!({"account": "lee"}));
    let refusal = kim.fails("send", json!({"audience": "gone", "body": "x"}), "not_found");
    assert!(!refusal.contains("lee"), "{refusal}");
    kim.send(json!({"audience": "a", "body": "no longer ambiguous"}));
}

#[test]
fn a_reader_joins_rooms_but_creates_none() {
    let node = Node::start();
    let reader = node.mcp(&node.token(json!({"scopes": ["messages:read"]})));
    let refusal = reader.fails("join", json!({"rooms": ["new"]}), "permission_denied");
    assert_mentions(&refusal, &["messages:write"]);
    reader.ok("join", json!({"rooms": ["main"]}));
}
