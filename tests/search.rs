//! Searching rows.

use crate::support::*;

fn found(caller: &Caller, arguments: Value) -> Vec<u64> {
    items(&caller.all("search_messages", arguments, "messages"))
        .iter()
        .map(|row| number(&row["seq"]))
        .collect()
}

#[test]
fn a_row_is_found_as_soon_as_it_is_sent_through_any_node_and_any_string_is_a_query() {
    let cluster = Cluster::start();
    let (kim, bob) =
        (cluster.nodes[0].agent("kim", "lead"), cluster.nodes[1].agent("bob", "engineer"));
    for (body, query) in [
        ("It fails in crates/model/src/parse_args.rs:12", "src/parse_args.rs"),
        ("Renamed to readHTTPHeader", "http header"),
        ("验证用户身份失败了", "用户身份"),
        ("The migrations were reverted", "Revert migration"),
        ("See getURLs", "url"),
        ("In 3f9a2c7d41b0e6a85c3f9a2c7d41b0e6a85c3f9a", "3f9a2c7"),
        ("At the cafe\u{301}", "caf\u{e9}"),
    ] {
        let seq = kim.say(body);
        assert_eq!(found(&bob, json!({"query": query})), [seq], "{query}");
    }
    for query in ["\"", "a AND (", "title:* OR -", "\\", "\0", " ", &"x ".repeat(5000)] {
        bob.ok("search_messages", json!({"query": query}));
    }
    kim.ok("create_room", json!({"room": "work"}));
    let padding = "filler ".repeat(2000);
    let long =
        kim.send(json!({"body": format!("{padding}a needle here {padding}"), "room": "work"}));
    let short = bob.say("needle");
    let hits = kim.ok("search_messages", json!({"query": "needles"}))["messages"].take();
    assert_eq!((&hits[0]["seq"], hits[1].get("body")), (&json!(short), None));
    assert!(
        text(&hits[1]["snippet"]).contains("a needle here")
            && text(&hits[1]["snippet"]).len() < 300
    );
    for (filter, value, seq) in [
        ("room", json!("work"), long),
        ("from", json!("engineer"), short),
        ("since", json!(long), short),
    ] {
        assert_eq!(found(&kim, json!({"query": "needle", filter: value})), [seq], "{filter}");
    }
    assert_mentions(
        &cluster.nodes[2].shell(ADMIN_TOKEN).ok(&["search", "needle"]),
        &["a needle here"],
    );
}

#[test]
fn an_index_that_is_behind_lost_or_stale_changes_no_result() {
    let mut node = Node::new().args(&["--send-rate", "0", "--index-on-demand"]).started();
    let (kim, eve) = (node.agent("kim", "lead"), node.agent("eve", "tester"));
    let (kept, erased) = (kim.say("zebracorn kept"), kim.say("zebracorn qwxyzzy"));
    let hidden = kim.send(json!({"body": "zebracorn for me", "audience": "lead"}));
    std::thread::scope(|scope| {
        (0..16).for_each(|_| _ = scope.spawn(|| (0..140).for_each(|_| _ = kim.say("filler"))))
    });
    let zebracorn = json!({"query": "zebracorn", "limit": 1});
    assert_eq!(found(&kim, zebracorn.clone()), [erased, kept, hidden]);
    assert_eq!(found(&eve, json!({"query": "filler", "limit": 1000})).len(), 16 * 140);

    node.admin().ok("redact", json!({"seq": erased}));
    assert!(found(&eve, json!({"query": "qwxyzzy"})).is_empty());
    eventually("the word is gone", || !node.files_hold("qwxyzz"));
    node.kill();
    std::fs::remove_dir_all(node.data_dir().join("groups/search")).unwrap();
    node.restart();
    assert_eq!(found(&eve, zebracorn), [kept]);
}
