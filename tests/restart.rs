//! What a rolling restart waits for: the node that came back, and the health of the rest.

use crate::support::*;

const WAITING: &str = "before stopping";

/// Two nodes of three, of which the second has been told to stop and is waiting.
fn stopping_without_the_third(stop_wait: &str) -> Cluster {
    let mut cluster = Cluster::new().env("HUBBUB_STOP_WAIT", stop_wait).started();
    cluster.nodes[2].kill();
    eventually("the loss is noticed", || cluster.status()["healthy"] == false);
    cluster.nodes[1].process().signal("TERM");
    eventually("the node waits", || cluster.nodes[1].log().contains(WAITING));
    cluster
}

#[test]
fn a_node_that_is_told_to_stop_serves_until_the_rest_is_healthy() {
    let mut cluster = stopping_without_the_third("1h");
    let shell = cluster.nodes[1].shell(ADMIN_TOKEN);
    (0..5).for_each(|_| _ = shell.ok(&["send", "needs two nodes"]));
    assert_eq!(cluster.nodes[1].process().exited(), None);

    cluster.nodes[2].spawn();
    assert!(cluster.nodes[1].process().wait().success());
    cluster.nodes[2].shell(ADMIN_TOKEN).ok(&["send", "the other two are a majority"]);
}

#[test]
fn the_wait_ends_when_the_whole_cluster_is_told_to_stop() {
    let mut cluster = stopping_without_the_third("1h");
    assert!(cluster.nodes[0].stop().success());
    assert!(cluster.nodes[1].process().wait().success());
}

#[test]
fn the_wait_ends_when_its_time_is_up() {
    let mut cluster = stopping_without_the_third("3s");
    assert!(cluster.nodes[1].process().wait().success());
    assert_mentions(&cluster.nodes[1].log(), &["stopping although"]);
}

#[test]
fn the_status_command_waits_for_health_and_fails_without_it() {
    let mut cluster = Cluster::start();
    let shell = cluster.nodes[0].shell(ADMIN_TOKEN);
    cluster.nodes[2].kill();
    let status = |wait| shell.feed(&["cluster", "status", "--wait", wait], "").status.code();
    eventually("it says to try again", || status("1s") == Some(6));
    let mut waiting = shell.spawn(&["cluster", "status", "--wait", "1h"]);
    cluster.nodes[2].spawn();
    assert!(waiting.wait().success());
    assert_mentions(&waiting.stdout(), &["is healthy"]);
}

#[test]
fn a_wiped_node_is_not_caught_up_until_it_votes_in_every_group() {
    let mut cluster = Cluster::start();
    let wiped = &mut cluster.nodes[2];
    wiped.kill();
    std::fs::remove_dir_all(wiped.data_dir()).unwrap();
    wiped.spawn();
    eventually("it has caught up", || wiped.status("/readyz/caught-up") == Some(200));
    for group in items(&cluster.status()["groups"]) {
        assert_eq!(group["replicas"], json!(["n0", "n1", "n2"]));
    }
}
