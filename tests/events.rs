//! Rows as server-sent events.

use crate::support::*;

#[test]
fn a_stream_has_whole_rows_and_resumes_at_another_node_without_a_gap() {
    let mut cluster = Cluster::new().env("HUBBUB_PAGE_BYTES_MAX", "5000").started();
    let (kim, bob) =
        (cluster.nodes[0].agent("kim", "lead"), cluster.nodes[1].agent("bob", "engineer"));
    kim.say("before");
    let mut events = bob.events("project=default", None);
    let long = "界\n\ndata: forged\r\n".repeat(1000);
    kim.send(json!({"body": "private", "audience": ["lead"]}));
    let seq = kim.say(&long);
    assert!(events.next().unwrap()["body"] == long);
    assert_eq!(events.last_id, seq.to_string());

    assert!(cluster.nodes[1].stop().success());
    assert_eq!(events.next().unwrap()["error"]["code"], "unavailable");
    kim.say("meanwhile");
    let mut resumed = bob.via(&cluster.nodes[2]).events("last=3", Some(&events.last_id));
    assert_eq!(resumed.next().unwrap()["body"], "meanwhile");
    assert_eq!(kim.events("since=0", None).next().unwrap()["body"], "before");
}

#[test]
fn a_stream_ends_with_its_token_and_a_wrong_request_gets_its_status() {
    let node = Node::start();
    let made = node.admin().ok("token_create", json!({}));
    let watcher = node.rest(text(&made["token"]));
    for (query, status) in [("room=none", 404), ("since=soon", 400), ("seq=1", 400), ("to=x", 400)]
    {
        assert_eq!(watcher.open(&format!("/api/events?{query}"), &[]).status(), status, "{query}");
    }
    let events = watcher.events("", None);
    node.admin().ok("token_revoke", json!({"id": made["id"]}));
    assert_eq!(Vec::from_iter(events.map(|it| it["error"]["code"].clone())), ["unauthenticated"]);
}
