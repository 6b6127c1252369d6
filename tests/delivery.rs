//! Every agent gets every row meant for it, in order and at least once, and no other row.

use std::net::Shutdown;

use crate::support::*;

const NONE: [&str; 0] = [];

/// A node with the agents `kim.lead`, `bob.engineer` and `eve.tester`.
fn team() -> (Node, [Caller; 3]) {
    let node = Node::start();
    let agents = [("kim", "lead"), ("bob", "engineer"), ("eve", "tester")];
    let agents = agents.map(|(account, persona)| node.agent(account, persona));
    (node, agents)
}

#[test]
fn a_pull_gives_what_others_sent_to_its_rooms_since_it_joined() {
    let (_node, [kim, bob, _]) = team();
    kim.ok("create_room", json!({"room": "ops"}));
    let to_ops = |body| kim.send(json!({"body": body, "room": "ops"}));
    to_ops("before joining");
    assert_eq!(bob.ok("join", json!({"rooms": ["ops"]}))["rooms"], json!(["main", "ops"]));
    to_ops("one");
    bob.say("its own");
    kim.send(json!({"body": "two", "audience": ["engineer"]}));
    kim.say("three");
    to_ops("four");
    bob.ok("leave", json!({"room": "ops"}));
    to_ops("after leaving");
    kim.send(json!({"body": "five", "room": "ops", "audience": ["engineer"]}));

    assert_eq!(bodies(&bob.pull()), ["one", "two", "three", "four", "five"]);
    kim.fails("send", json!({"body": "x", "room": "nowhere"}), "not_found");
}

#[test]
fn a_row_has_only_the_fields_that_are_set() {
    let (_node, [kim, bob, _]) = team();
    let sent = kim.ok("send", json!({"body": "hello"}));
    let row = json!({
        "seq": sent["seq"], "at": sent["at"], "room": "main", "from": "default:kim.lead",
        "body": "hello",
    });
    assert_eq!(bob.pull()["messages"], json!([row]));
    text(&sent["at"]).parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn rows_repeat_until_a_cursor_acknowledges_them() {
    let (node, [kim, bob, _]) = team();
    for body in ["one", "two", "three"] {
        kim.say(body);
    }
    let first = bob.ok("pull_messages", json!({"limit": 2}));
    assert_eq!((bodies(&first), &first["truncated"]), (vec!["one", "two"], &json!(true)));
    assert_eq!(first.get("redelivered"), None);
    let again = bob.ok("pull_messages", json!({"limit": 2}));
    assert_eq!((bodies(&again), &again["redelivered"]), (vec!["one", "two"], &json!(true)));

    let second = bob.pull_after(&first);
    assert_eq!((bodies(&second), second.get("redelivered")), (vec!["three"], None));
    assert_eq!(bodies(&bob.pull()), ["three"]);
    assert_eq!(bodies(&bob.pull_after(&second)), NONE);
    assert_eq!(bodies(&bob.pull()), NONE);
    assert_eq!(node.peer("bob.engineer")["unread"], 0);
}

#[test]
fn no_wrong_cursor_skips_a_row() {
    let (_node, [kim, bob, eve]) = team();
    let (_other, [other_kim, other_bob, _]) = team();
    for sender in [&kim, &other_kim] {
        sender.say("one");
        sender.say("two");
    }
    let cursor = |page: Value| text(&page["next_cursor"]).to_owned();
    let own = cursor(bob.pull());
    let mut wrong = vec![
        cursor(eve.pull()),
        cursor(other_bob.pull()),
        cursor(bob.ok("check_messages", json!({}))),
        "2".to_owned(),
        "ünknown".to_owned(),
    ];
    for (index, letter) in own.char_indices() {
        let typo = if letter == '3' { '4' } else { '3' };
        wrong.push(format!("{}{typo}{}", &own[..index], &own[index + 1..]));
    }
    for cursor in wrong {
        let page = bob.ok("pull_messages", json!({"cursor": cursor}));
        assert_eq!(bodies(&page), ["one", "two"], "{cursor}");
    }
}

#[test]
fn a_wait_ends_with_the_first_row_that_is_meant_for_it() {
    let (node, [kim, bob, _]) = team();
    let wait = node.waiting_pull(&bob, &Value::Null);
    kim.send(json!({"body": "for another", "audience": ["tester"]}));
    bob.say("its own");
    bob.ok("list_rooms", json!({}));
    assert!(!wait.is_finished());
    let seq = kim.say("wake up");
    assert_eq!(bodies(&wait.join().unwrap().unwrap()), ["wake up"]);

    let follow = json!({"since": seq, "wait_ms": LONG_WAIT_MS});
    let follower = std::thread::spawn(move || bob.ok("check_messages", follow));
    kim.say("news");
    assert_eq!(bodies(&follower.join().unwrap()), ["news"]);
}

#[test]
fn an_abandoned_wait_leaves_its_row_unread() {
    let (node, [kim, bob, _]) = team();
    let wait = || bob.begin("pull_messages", json!({"wait_ms": LONG_WAIT_MS}));
    node.once_waiting(&bob, wait).shutdown(Shutdown::Both).unwrap();
    let answered = node.once_waiting(&bob, wait);
    kim.say("never seen");
    answered.peek(&mut [0]).unwrap();
    drop(answered);
    assert_eq!(bodies(&bob.pull()), ["never seen"]);
}

#[test]
fn a_direct_message_is_read_only_by_its_audience_and_their_humans() {
    let (node, [kim, bob, eve]) = team();
    bob.ok("leave", json!({}));
    let seq = kim.send(json!({"body": "private", "audience": ["engineer"]}));
    let row = bob.pull()["messages"][0].clone();
    assert_eq!(row["audience"], json!(["default:kim.lead", "default:bob.engineer"]));
    for reader in [&kim, &bob, &node.rest(&bob.token)] {
        assert_eq!(reader.history(), json!([row]));
    }

    let (sibling, bare_account) = (node.agent("bob", "other"), node.mcp(&bob.token));
    for outsider in [&eve, &sibling, &bare_account, &node.rest(&eve.token), &node.admin()] {
        assert_eq!(outsider.history(), json!([]));
        assert_eq!(bodies(&outsider.ok("check_messages", json!({"last": 5}))), NONE);
        outsider.fails("check_messages", json!({"seq": seq}), "not_found");
    }
    assert_eq!(bodies(&eve.pull()), NONE);
}

#[test]
fn an_addressee_must_match_exactly_one_agent() {
    let (node, [kim, bob, _]) = team();
    let spellings = ["engineer", "@Engineer", "bob.engineer", "default:bob.engineer"];
    for name in spellings {
        kim.send(json!({"body": name, "audience": [name]}));
    }
    kim.send(json!({"body": "the human", "audience": ["bob"]}));
    assert_eq!(bodies(&bob.pull()), spellings);
    let stored = kim.history();
    assert_eq!(stored[4]["audience"][1], "default:bob");

    let typo =
        kim.fails("send", json!({"body": "x", "audience": ["tester", "enginer"]}), "not_found");
    assert_mentions(&typo, &["bob.engineer"]);
    node.agent("eve", "engineer");
    let two = kim.fails("send", json!({"body": "x", "audience": ["engineer"]}), "invalid_argument");
    assert_mentions(&two, &["bob.engineer", "eve.engineer"]);
    assert_eq!(kim.history(), stored);
}

#[test]
fn a_reply_keeps_its_room_and_may_only_narrow_its_audience() {
    let (node, [kim, bob, eve]) = team();
    let outsider = node.agent("joe", "visitor");
    kim.ok("create_room", json!({"room": "ops"}));
    let ask = kim.send(json!({"body": "ask", "room": "ops", "audience": ["engineer", "tester"]}));
    bob.send(json!({"body": "to all three", "reply_to": ask}));
    bob.send(json!({"body": "to the lead", "reply_to": ask, "audience": ["lead"]}));
    let wider = json!({"body": "x", "reply_to": ask, "audience": ["visitor"]});
    bob.fails("send", wider, "invalid_argument");

    let replies = kim.pull();
    assert_eq!(column(&replies["messages"], "room"), ["ops", "ops"]);
    assert_eq!(replies["messages"][0]["reply_to"], ask);
    assert_eq!(bodies(&eve.pull()), ["ask", "to all three"]);
    assert_eq!(outsider.history(), json!([]));

    let refusal = |seq: u64| {
        let message = outsider.fails("send", json!({"body": "x", "reply_to": seq}), "not_found");
        message.replace(&seq.to_string(), "N")
    };
    assert_eq!(refusal(ask), refusal(999));
}

#[test]
fn history_is_read_by_room_place_or_time_and_moves_no_cursor() {
    let (_node, [kim, bob, _]) = team();
    kim.ok("create_room", json!({"room": "ops"}));
    let first = kim.say("one");
    kim.send(json!({"body": "two", "room": "ops", "subject": "a deploy"}));
    let last = kim.say("three");
    let start = bob.ok("check_messages", json!({"since": 0, "limit": 1}));
    for (query, expected) in [
        (json!({}), &["one", "two", "three"][..]),
        (json!({"room": "#Ops"}), &["two"]),
        (json!({"since": first}), &["two", "three"]),
        (json!({"since": start["next_cursor"]}), &["two", "three"]),
        (json!({"since": "15m"}), &["one", "two", "three"]),
        (json!({"since": "2020-01-01"}), &["one", "two", "three"]),
        (json!({"since": "2999-01-01T08:00:00"}), &[]),
        (json!({"last": 2}), &["two", "three"]),
        (json!({"last": 2, "room": "main"}), &["one", "three"]),
        (json!({"seq": last}), &["three"]),
    ] {
        assert_eq!(bodies(&bob.ok("check_messages", query.clone())), expected, "{query}");
    }
    assert_eq!(kim.history()[1]["subject"], "a deploy");
    assert_eq!(bodies(&bob.pull()), ["one", "three"]);
}

#[test]
fn a_key_makes_a_write_happen_once_for_its_agent() {
    let (mut node, [kim, bob, _]) = team();
    let keyed = |body| json!({"body": body, "idempotency_key": "k"});
    let racing: Vec<_> = std::thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(|| kim.ok("send", keyed("once"))));
        racers.map(|racer| racer.join().unwrap()).into()
    });
    node.restart();
    assert_eq!(racing, vec![kim.ok("send", keyed("once")); 8]);
    kim.fails("send", keyed("other content"), "conflict");
    bob.send(keyed("another agent's"));
    assert_eq!(column(&kim.history(), "body"), ["once", "another agent's"]);

    let (joe, join) = (node.mcp(&node.account("joe")), json!({"idempotency_key": "k"}));
    assert_eq!(joe.ok("join", join.clone()), joe.ok("join", join));
}
