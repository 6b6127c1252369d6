//! What rows inherit from each other, delivery by tag, and receipts.

use crate::support::*;

fn team(node: &Node) -> [Caller; 3] {
    [("kim", "lead"), ("bob", "engineer"), ("eve", "tester")]
        .map(|(account, name)| node.agent(account, name))
}

#[test]
fn a_thread_carries_its_room_and_tags_and_a_tag_delivers() {
    let mut node = Node::start();
    let [kim, bob, eve] = team(&node);
    kim.ok("create_room", json!({"room": "work"}));
    let opening = json!({"body": "one", "room": "work", "subject_ref": "#46", "refs": "Other:#1", "tagsAdd": ["@Engineer", "urgent", "no body"]});
    let first = kim.row(kim.send(opening));
    assert_eq!(
        (&first["subject_ref"], &first["refs"]),
        (&json!("default:#46"), &json!(["other:#1"]))
    );
    node.restart();
    let second = kim.row(
        kim.send(json!({"body": "two", "subject_ref": "default:#46", "tags_remove": "URGENT"})),
    );
    assert_eq!(
        (&second["room"], &second["tags"]),
        (&json!("work"), &json!(["engineer", "no body"]))
    );
    kim.send(json!({"body": "three", "reply_to": second["seq"], "tags_remove": "engineer"}));
    kim.send(json!({"body": "private", "audience": "lead", "tags_add": "tester"}));

    assert_eq!((bodies(&bob.pull()), bodies(&eve.pull())), (vec!["one", "two"], vec![]));
    assert_eq!(node.peer("bob.engineer")["unread"], 2);
    assert_eq!(
        bodies(&eve.ok("check_messages", json!({"subject_ref": "#46", "last": 2}))),
        ["two", "three"]
    );
    assert_eq!(bodies(&eve.ok("check_messages", json!({"tag": "#Urgent"}))), ["one"]);
    assert_eq!(eve.ok("check_messages", json!({"tag": "tester"}))["messages"], json!([]));
    let many: Vec<_> = (0..33).map(|tag| tag.to_string()).collect();
    kim.fails("send", json!({"body": "x", "tags_add": many}), "too_large");
}

#[test]
fn a_reply_keeps_or_narrows_its_audience() {
    let node = Node::start();
    let [kim, bob, eve] = team(&node);
    let task = kim.ask(json!({"body": "secret", "audience": "engineer", "subject_ref": "plan", "tags_add": "hush"}));
    for thread in [json!({"task_id": task}), json!({"subject_ref": "plan"}), json!({"reply_to": 1})]
    {
        let mut reply = thread.clone();
        reply["body"] = "more".into();
        assert_eq!(
            bob.row(bob.send(reply.clone()))["audience"],
            json!(["default:kim.lead", "default:bob.engineer"])
        );
        reply["audience"] = "tester".into();
        assert_mentions(&bob.fails("send", reply, "invalid_argument"), &["widen"]);
    }
    kim.fails(
        "send",
        json!({"body": "x", "act": "delegate", "task_id": task, "assignee": "tester"}),
        "invalid_argument",
    );

    let outside = eve.row(eve.send(json!({"body": "public", "subject_ref": "plan"})));
    assert_eq!((outside.get("audience"), outside.get("tags")), (None, None));
    let unsure = bob.fails("send", json!({"body": "x", "subject_ref": "plan"}), "invalid_argument");
    assert_mentions(&unsure, &["`reply_to`", "`audience`"]);
    assert_eq!(
        bob.row(bob.send(json!({"body": "x", "reply_to": outside["seq"]}))).get("tags"),
        None
    );
}

#[test]
fn a_sender_sees_who_has_yet_to_read() {
    let node = Node::start();
    let [kim, bob, eve] = team(&node);
    let (public, direct) =
        (kim.say("all"), kim.send(json!({"body": "you", "audience": "engineer"})));
    node.agent("lee", "latecomer");
    let unread_by = |seq| kim.row(seq)["unread_by"].take();
    let page = bob.pull();
    assert_eq!(unread_by(public), json!(["default:bob.engineer", "default:eve.tester"]));
    assert_eq!(unread_by(direct), json!(["default:bob.engineer"]));
    bob.pull_after(&page);
    eve.ok("leave", json!({"room": "main"}));
    assert_eq!((unread_by(public), unread_by(direct)), (json!(["default:eve.tester"]), json!([])));
}
