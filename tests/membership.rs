//! A cluster grows and shrinks while it serves.

use std::collections::BTreeSet;

use crate::support::*;

fn names(list: &Value) -> BTreeSet<&str> {
    items(list).iter().map(text).collect()
}

/// Waits until every group has three replicas, and every node has replicas and leads a group.
fn wait_spread(cluster: &mut Cluster) {
    cluster.wait_healthy();
    eventually("replicas and leaders have spread", || {
        let status = cluster.status();
        let groups = items(&status["groups"]);
        let leaders: BTreeSet<_> = groups.iter().filter_map(|it| it["leader"].as_str()).collect();
        status["healthy"] == true
            && leaders.len() == cluster.nodes.len()
            && groups[1..].iter().all(|shard| names(&shard["replicas"]).len() == 3)
    });
}

fn add_node(cluster: &mut Cluster, zone: &str) {
    let mut node = cluster.newcomer().env("HUBBUB_ZONE", zone);
    node.spawn();
    cluster.nodes.push(node);
}

#[test]
fn one_node_grows_to_three() {
    let mut lone = Node::start();
    let kim = lone.agent("kim", "lead");
    kim.say("written alone");
    assert!(lone.stop().success());

    let mut cluster = Cluster::of_joiners();
    std::fs::rename(lone.data_dir(), cluster.nodes[0].data_dir()).unwrap();
    cluster.nodes.iter_mut().for_each(Node::spawn);
    wait_spread(&mut cluster);
    cluster.nodes[0].kill();
    let kim = kim.via(&cluster.nodes[1]);
    kim.say("written without it");
    assert_eq!(column(&kim.history(), "body"), ["written alone", "written without it"]);
}

#[test]
fn three_nodes_grow_to_five_across_zones_and_shrink_again() {
    let mut cluster = Cluster::new().env("HUBBUB_ZONE", "a").started();
    let kim = cluster.nodes[0].agent("kim", "lead");
    kim.say("on three");
    add_node(&mut cluster, "b");
    add_node(&mut cluster, "c");
    wait_spread(&mut cluster);
    eventually("every shard is in all three zones", || {
        let in_all = |shard: &Value| names(&shard["replicas"]).is_superset(&["n3", "n4"].into());
        let status = cluster.status();
        status["healthy"] == true && items(&status["groups"]).iter().all(in_all)
    });
    kim.say("on five");

    let shell = cluster.nodes[4].shell(ADMIN_TOKEN);
    shell.ok(&["cluster", "drain", "n0"]);
    let status = cluster.status();
    assert!(items(&status["groups"]).iter().all(|group| !names(&group["replicas"]).contains("n0")));
    kim.say("through a drained node");
    for name in ["n0", "n1"] {
        shell.ok(&["cluster", "remove", name]);
        cluster.nodes.remove(0).kill();
    }
    wait_spread(&mut cluster);
    let history = kim.via(&cluster.nodes[0]).history();
    assert_eq!(column(&history, "body"), ["on three", "on five", "through a drained node"]);
}

#[test]
fn a_step_that_would_lose_the_majority_is_refused() {
    let mut cluster = Cluster::start();
    cluster.nodes[2].kill();
    eventually("the node is missed", || cluster.status()["nodes"][2]["live"] == false);
    let shell = cluster.nodes[0].shell(ADMIN_TOKEN);
    for step in ["drain", "remove"] {
        assert_mentions(&shell.fails(&["cluster", step, "n1"]), &["majority"]);
    }
    cluster.nodes[1].admin().say("still a majority");

    shell.ok(&["cluster", "remove", "n2"]);
    cluster.nodes.pop();
    cluster.wait_healthy();
}
