//! Arguments as models write them, and the bounds on what a caller may ask for.

use crate::support::*;

const PAGE_BYTES: usize = 10_000;

/// The whole body of a row that may have come cut.
fn whole_body(reader: &Caller, page: &Value, index: usize, max_bytes: usize) -> String {
    let row = &page["messages"][index];
    let (mut body, mut offset) = (text(&row["body"]).to_owned(), page["next_offset"].clone());
    while !offset.is_null() {
        let rest = json!({"seq": row["seq"], "offset": offset, "max_bytes": max_bytes});
        let rest = reader.ok("check_messages", rest);
        assert!(rest.to_string().len() <= max_bytes);
        body += bodies(&rest)[0];
        offset = rest["next_offset"].clone();
    }
    body
}

#[test]
fn sloppy_arguments_mean_the_obvious_thing() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("joe", "bob"));
    let first = kim.send(json!({"body": "[1]", "audience": "[\"bob\"]"}));
    kim.send(json!({"body": "null", "audience": "bob", "wait_for_previous": true}));
    kim.send(json!({"body": "50", "replyTo": first.to_string()}));
    let verbatim = "\u{feff} spaces,\r\nline ends and \0 stay\n";
    kim.send(json!({"body": verbatim, "audience": [], "room": "", "reply_to": null}));
    bob.ok("join", json!({"rooms": " #Ops ", "takeover": "true"}));

    let page = bob.ok("pull_messages", json!({"limit": "5", "waitMs": "0", "cursor": ""}));
    assert_eq!(bodies(&page), ["[1]", "null", "50", verbatim]);
    assert_eq!(column(&node.admin().history(), "body"), [verbatim]);
    assert_eq!(column(&kim.ok("list_rooms", json!({}))["rooms"], "room"), ["main", "ops"]);
}

#[test]
fn a_bad_call_is_told_its_fix_and_writes_nothing() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    for (tool, arguments, fix) in [
        ("send", json!({"body": "private", "to": "bob"}), "audience"),
        ("send", json!({"body": "x", "audiance": ["bob"]}), "audience"),
        ("send", json!({}), "body"),
        ("send", json!({"body": {"text": "x"}}), "body"),
        ("send", json!({"body": "x", "reply_to": -1}), "reply_to"),
        ("create_room", json!({"room": "Release Notes!"}), "release-notes"),
        ("join", json!({"rooms": ["fine", "../up"]}), "\"up\""),
        ("project_create", json!({"slug": "x".repeat(65)}), "64"),
        ("pull_messages", json!({"limit": "many"}), "limit"),
        ("check_messages", json!({"since": "yesterday-ish"}), "15m"),
    ] {
        assert_mentions(&kim.fails(tool, arguments, "invalid_argument"), &[fix]);
    }
    assert_eq!(kim.history(), json!([]));
    assert_eq!(column(&kim.ok("list_rooms", json!({}))["rooms"], "room"), ["main"]);
}

#[test]
fn a_call_past_a_limit_is_refused_by_name() {
    let node = Node::start();
    let kim = node.agent("kim", "lead");
    for (tool, name, largest, too_large) in [
        ("send", "body", json!("é".repeat(32 << 10)), json!("é".repeat(32 << 10) + "x")),
        ("pull_messages", "limit", json!(1000), json!(1001)),
        ("check_messages", "limit", json!(1000), json!(u64::MAX)),
        ("check_messages", "max_bytes", json!(1 << 20), json!((1 << 20) + 1)),
    ] {
        kim.ok(tool, json!({name: largest}));
        assert_mentions(&kim.fails(tool, json!({name: too_large}), "too_large"), &[name]);
    }
    assert_eq!(items(&kim.history()).len(), 1);
}

#[test]
fn a_node_with_lower_page_limits_gives_shorter_pages_to_the_usual_calls() {
    let node = Node::new().args(&["--page-rows-max", "2", "--page-bytes-max", "20000"]).started();
    let kim = node.agent("kim", "lead");
    for body in ["a", "b", "c"] {
        kim.say(body);
    }
    let page = kim.ok("check_messages", json!({"limit": 1000, "max_bytes": 1 << 20}));
    assert_eq!(column(&page["messages"], "body"), ["a", "b"]);
    assert_eq!(page["truncated"], true);
    kim.fails("check_messages", json!({"limit": 1001}), "too_large");
}

#[test]
fn a_long_wait_is_lowered() {
    let node = Node::new().env("HUBBUB_WAIT_MS_MAX", "100").started();
    let kim = node.agent("kim", "lead");
    for tool in ["pull_messages", "check_messages"] {
        for wait_ms in [120_000, u64::MAX] {
            assert_eq!(kim.ok(tool, json!({"wait_ms": wait_ms}))["messages"], json!([]));
        }
    }
}

#[test]
fn an_agent_past_its_send_rate_is_refused_and_others_are_not() {
    let node = Node::new().args(&["--send-rate", "1"]).started();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let mut accepted = 0;
    let refusal = until_some("a send is refused", || {
        kim.call("send", json!({"body": "more"})).inspect(|_| accepted += 1).err()
    });
    assert_eq!(refusal.code, "rate_limited");
    assert_mentions(&refusal.message.to_lowercase(), &["retry"]);
    assert_eq!(items(&kim.history()).len(), accepted);
    bob.say("unaffected");
    eventually("it may send again", || kim.call("send", json!({"body": "later"})).is_ok());
}

#[test]
fn a_backlog_comes_in_bounded_pages_with_no_gaps() {
    let node = Node::new().args(&["--send-rate", "0"]).started();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let small = (0..60).map(|number| number.to_string());
    let large = (0..500).map(|number| format!("{number:>9} ").repeat(2000));
    let sent: Vec<_> = small.chain(large).collect();
    sent.iter().for_each(|body| _ = kim.say(body));

    let (mut page, mut read) = (bob.pull(), Vec::new());
    assert_eq!(bodies(&page).len(), 50);
    while !bodies(&page).is_empty() {
        assert!(page.to_string().len() <= PAGE_BYTES);
        read.extend((0..bodies(&page).len()).map(|index| whole_body(&bob, &page, index, 1 << 20)));
        assert_eq!(page["truncated"], read.len() < sent.len());
        page = bob.pull_after(&page);
    }
    assert!(read == sent);
}

#[test]
fn text_is_never_cut_inside_a_character() {
    let node = Node::start();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let body = "é验🦀\"\n".repeat(100);
    let seq = kim.say(&body);
    for max_bytes in 500..513 {
        let page = bob.ok("pull_messages", json!({"max_bytes": max_bytes}));
        assert!(page["next_offset"].is_u64());
        assert_eq!(whole_body(&bob, &page, 0, max_bytes), body);
    }
    bob.fails("check_messages", json!({"seq": seq, "offset": 1}), "invalid_argument");

    // A refusal quotes the start of what it was given.
    for padding in ["", "x", "xx", "xxx"] {
        let long = format!("{padding}{}", "🦀".repeat(200));
        kim.fails("create_room", json!({"room": long}), "invalid_argument");
        kim.fails("check_messages", json!({"since": long}), "invalid_argument");
        kim.fails("send", json!({"body": "x", long: 1}), "invalid_argument");
    }
}
