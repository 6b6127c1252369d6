//! Three nodes form exactly one cluster, and any of them answers any request.

use crate::support::*;

fn status(node: &Node) -> Value {
    node.admin().ok("cluster_status", json!({}))
}

/// Starts a node that cannot serve yet, and waits until its log says `why`.
fn start_unready(node: &mut Node, why: &str) {
    node.spawn();
    eventually(why, || node.log().contains(why) && node.status("/healthz") == Some(200));
    assert_eq!(node.status("/readyz"), Some(503));
    node.admin().fails("send", json!({"body": "too early"}), "unavailable");
}

#[test]
fn agents_on_different_nodes_talk_and_read_on_after_every_node_is_killed() {
    let mut cluster = Cluster::start();
    let kim = cluster.nodes[0].agent("kim", "lead");
    let bob = Stdio::start(&cluster.nodes[1].shell(&cluster.nodes[1].account("bob")));
    bob.ok("join", json!({"agent": "engineer"}));
    let wait = bob.begin("pull_messages", json!({"wait_ms": LONG_WAIT_MS}));
    kim.say("over HTTP");
    assert_eq!(bodies(&tool_result(&bob.reply(wait)).unwrap()), ["over HTTP"]);
    bob.say("over stdio");
    let read_by_kim = kim.pull();
    assert_eq!(bodies(&read_by_kim), ["over stdio"]);

    kim.say("unread by bob");
    bob.say("unread by kim");
    let history = kim.history();
    cluster.nodes.iter_mut().for_each(Node::kill);
    let cluster = cluster.started();

    for node in &cluster.nodes {
        assert_eq!(kim.via(node).history(), history);
    }
    assert_eq!(bodies(&kim.pull_after(&read_by_kim)), ["unread by kim"]);
    assert_eq!(bodies(&bob.pull()), ["unread by bob"]);
}

#[test]
fn nodes_that_start_one_by_one_form_one_cluster() {
    let mut cluster = Cluster::new();
    start_unready(&mut cluster.nodes[2], "waiting for 2 of 3");
    start_unready(&mut cluster.nodes[0], "waiting for 1 of 3");
    cluster.nodes[1].spawn();
    cluster.wait_healthy();

    let first = cluster.nodes[2].shell(ADMIN_TOKEN).json(&["cluster", "status", "--json"]);
    assert_eq!(column(&first["nodes"], "name"), ["n0", "n1", "n2"]);
    assert!(items(&first["nodes"]).iter().all(|node| node["live"] == true));
    assert_eq!(first["projects"][0]["replicas"], json!(["n0", "n1", "n2"]));
    for node in &cluster.nodes {
        assert_eq!(status(node)["cluster_id"], first["cluster_id"]);
        assert_eq!(node.admin().history(), json!([]));
    }
}

#[test]
fn a_node_with_seeds_alone_only_joins_and_needs_the_secret() {
    let mut cluster = Cluster::new();
    let mut newcomer = cluster.newcomer();
    start_unready(&mut newcomer, "--bootstrap-size");
    cluster.nodes.iter_mut().for_each(Node::spawn);
    cluster.nodes.push(newcomer);
    cluster.wait_healthy();
    let kim = cluster.nodes[0].agent("kim", "lead");
    kim.via(&cluster.nodes[3]).say("through the newcomer");
    assert_eq!(column(&kim.history(), "body"), ["through the newcomer"]);

    let mut stranger = cluster.newcomer().env("HUBBUB_CLUSTER_SECRET", "another-secret-entirely");
    start_unready(&mut stranger, "different HUBBUB_CLUSTER_SECRET");
    assert_eq!(column(&cluster.status()["nodes"], "name"), ["n0", "n1", "n2", "n3"]);
    assert!(!(cluster.nodes[3].log() + &stranger.log()).contains(CLUSTER_SECRET));
}

#[test]
fn each_call_may_go_to_the_next_node_even_across_a_restart() {
    let mut cluster = Cluster::start();
    for round in 0..12 {
        if round == 6 {
            cluster.nodes[1].restart();
        }
        let mut nodes = cluster.nodes.iter().cycle().skip(round);
        let mut next = || nodes.next().unwrap();
        let project = format!("p{round}");
        next().admin().ok("project_create", json!({"slug": project}));
        let token = next().token(json!({"account": "kim", "projects": [project]}));
        let [lead, engineer] =
            [(); 2].map(|()| next().mcp(&token).ok("join", json!({}))["agent"].clone());
        let sent = next().mcp(&token).ok("send", json!({"agent": lead, "body": "seen at once"}));
        assert_eq!(sent["from"], lead);
        assert_eq!(column(&next().mcp(&token).history(), "body"), ["seen at once"]);

        let engineer = next().mcp(&token).with("agent", text(&engineer));
        let page = engineer.pull();
        assert_eq!(bodies(&page), ["seen at once"]);
        engineer.via(next()).pull_after(&page);
        assert_eq!(engineer.via(next()).pull()["messages"], json!([]));
    }
}

#[test]
fn a_retry_on_another_node_after_a_lost_reply_makes_no_second_row() {
    let mut cluster = Cluster::start();
    let leader = cluster.leader("default");
    let kim = cluster.nodes[leader].agent("kim", "lead");
    let send = json!({"body": "once", "idempotency_key": "k"});
    let unread_reply = kim.begin("send", send.clone());
    let seq = until_some("the row is committed", || kim.history()[0]["seq"].as_u64());
    cluster.nodes[leader].kill();
    drop(unread_reply);

    let kim = kim.via(&cluster.nodes[(leader + 1) % 3]);
    assert_eq!(kim.send(send), seq);
    assert_eq!(column(&kim.history(), "body"), ["once"]);
}
