//! A node that comes back harmed, with its options as before, needs no operator.

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::*;

fn lone_node() -> Node {
    Node::new().env(SNAPSHOT_AFTER_ENTRIES, "20").started()
}

/// Enough rows that some are sealed into a snapshot's segments. Returns the whole history.
fn fill(node: &Node) -> Value {
    (0..50).for_each(|number| _ = node.admin().say(&format!("{number:>9} ").repeat(400)));
    node.admin().history()
}

/// Harms every node in turn, so that at the end only healed copies are left.
fn heals_each_node(cluster: Cluster, mut harm: impl FnMut(&mut Cluster, usize)) {
    let mut cluster = cluster.env(SNAPSHOT_AFTER_ENTRIES, "20").started();
    let bob = cluster.nodes[0].agent("bob", "engineer");
    let (history, id) = (fill(&cluster.nodes[0]), cluster.status()["cluster_id"].clone());
    let page = bob.ok("pull_messages", json!({"limit": 1}));
    for index in 0..3 {
        assert!(cluster.nodes[index].stop().success());
        harm(&mut cluster, index);
        cluster.nodes[index].spawn();
        cluster.wait_healthy();
    }
    assert_eq!(cluster.status()["cluster_id"], id);
    assert!(bob.history() == history);
    assert!(bob.pull_after(&page)["messages"][0] == history[1]);
}

#[test]
fn wiped_nodes_rebuild_and_found_no_second_cluster() {
    heals_each_node(Cluster::new(), |cluster, index| cluster.nodes[index].wipe());
}

#[test]
fn damaged_nodes_rebuild() {
    let mut random = StdRng::seed_from_u64(1);
    heals_each_node(Cluster::new(), |cluster, index| {
        for part in [Part::Wal, Part::Sled, Part::Snapshot] {
            cluster.nodes[index].damage(part, Damage::FlippedBit, &mut random).unwrap();
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn nodes_are_found_at_new_addresses() {
    heals_each_node(Cluster::proxied(), |cluster, index| cluster.move_node(index, true));
}

#[test]
fn a_node_that_is_behind_the_purged_log_catches_up_from_a_snapshot() {
    let mut cluster = Cluster::new().env(SNAPSHOT_AFTER_ENTRIES, "20").started();
    cluster.nodes[2].kill();
    fill(&cluster.nodes[0]);
    cluster.nodes[2].spawn();
    cluster.wait_healthy();

    // Only the node that caught up has the last row, so it must lead, and answer from its copy.
    cluster.nodes[1].kill();
    cluster.nodes[0].admin().say("last");
    let history = cluster.nodes[0].admin().history();
    cluster.nodes[0].kill();
    cluster.nodes[1].restart();
    assert!(cluster.nodes[1].admin().history() == history);
}

#[test]
fn a_lone_node_rebuilds_sled() {
    let (mut node, mut random) = (lone_node(), StdRng::seed_from_u64(1));
    for damage in [Damage::FlippedBit, Damage::Truncated].repeat(2) {
        let history = fill(&node);
        assert!(node.stop().success());
        let file = node.damage(Part::Sled, damage, &mut random).unwrap();
        node.restart();
        assert!(node.admin().history() == history, "{damage:?} in {file:?}");
    }
}

#[test]
fn a_lone_node_that_cannot_rebuild_stops_and_says_why() {
    for part in [Part::Wal, Part::Snapshot] {
        let mut node = lone_node();
        fill(&node);
        assert!(node.stop().success());
        node.files_of(Part::Sled).into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
        let file = node.damage(part, Damage::FlippedBit, &mut StdRng::seed_from_u64(1)).unwrap();
        let damaged = std::fs::read(&file).unwrap();
        node.spawn();
        assert_eq!(node.process().wait().code(), Some(1));
        assert_mentions(&node.process().stderr(), &["damaged", node.data_dir().to_str().unwrap()]);
        assert!(std::fs::read(&file).unwrap().starts_with(&damaged), "{file:?} lost bytes");
    }
}

#[test]
fn a_full_disk_refuses_writes_serves_reads_and_recovers() {
    let node = Node::new().env("HUBBUB_SEND_RATE", "0");
    let Some(disk) = SmallDisk::under(&node, 256) else { return };
    let mut node = node.started();
    let (kim, bob) = (node.agent("kim", "lead"), node.agent("bob", "engineer"));
    let mut acknowledged = vec![kim.say("before")];
    disk.fill();
    let large = json!({"body": "x".repeat(60_000)});
    let refusal = until_some("a send is refused", || {
        let sent = kim.call("send", large.clone());
        sent.map(|sent| acknowledged.push(number(&sent["seq"]))).err()
    });
    let seqs = || Vec::from_iter(items(&bob.history()).iter().map(|row| number(&row["seq"])));
    assert_mentions(&kim.fails("send", large.clone(), "unavailable"), &["disk"]);
    assert_eq!(seqs(), acknowledged);
    assert_eq!(bodies(&bob.pull())[0], "before");

    // The node's reserve is enough for a start.
    node.kill();
    disk.fill_but(8 << 20);
    node.restart();
    assert!(seqs().starts_with(&acknowledged));

    // With even the reserve taken, it cannot start, and says so.
    node.kill();
    disk.fill();
    node.spawn();
    eventually("it answers", || node.status("/healthz") == Some(200));
    assert_mentions(&kim.fails("send", large.clone(), "unavailable"), &["disk"]);

    disk.free();
    let after = || kim.call("send", json!({"body": "after"})).ok();
    acknowledged.push(number(&until_some("a send is taken", after)["seq"]));
    node.restart();
    let mut stored = seqs();
    // The one write that met the full disk may have been in doubt.
    if refusal.code == "outcome_unknown" && stored.len() > acknowledged.len() {
        stored.remove(stored.len() - 2);
    }
    assert_eq!(stored, acknowledged);
}

#[test]
fn a_node_that_meets_damage_while_it_runs_starts_again_by_itself() {
    let mut node = Node::new().env("HUBBUB_SEND_RATE", "0").started();
    // More than sled's cache holds, so that reads reach the files.
    let (admin, body) = (node.admin(), "x".repeat(4100));
    std::thread::scope(|scope| {
        (0..16).for_each(|_| _ = scope.spawn(|| (0..250).for_each(|_| _ = admin.say(&body))));
    });
    let history = admin.history();
    assert!(node.stop().success());
    node.restart();
    for file in node.files_of(Part::Sled) {
        let length = std::fs::metadata(&file).unwrap().len();
        std::fs::write(file, vec![0x55; length as usize]).unwrap();
    }

    for rows in items(&history).chunks(100) {
        let read =
            json!({"since": number(&rows[0]["seq"]) - 1, "limit": 100, "max_bytes": 1 << 20});
        let page = until_some("it is read", || admin.call("check_messages", read.clone()).ok());
        assert!(items(&page["messages"]) == rows);
    }
    assert_mentions(&node.log(), &["starting again"]);
}
