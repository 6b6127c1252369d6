use hubbub_cluster::{CallError, GroupId};

use crate::site::{SHARD, Site};

#[tokio::test]
async fn two_nodes_carry_on_without_the_leader() {
    let mut site = Site::running(3).await;
    for group in [SHARD, GroupId::CONTROL] {
        site.write(3).await;
        let leader = site.leader(group).await;
        site.stop([leader]).await;
        site.write(3).await;
        site.verify().await;
        site.start([leader]).await;
        site.settle().await;
        site.expect_copies(leader).await;
    }
}

#[tokio::test]
async fn everything_survives_a_restart_of_all() {
    let mut site = Site::running(3).await;
    site.write(6).await;
    site.stop(0..3).await;
    site.start(0..3).await;
    site.verify().await;
}

#[tokio::test]
async fn a_node_without_a_majority_serves_nothing() {
    let mut site = Site::running(3).await;
    site.write(1).await;
    let leader = site.leader(SHARD).await;
    site.stop((0..3).filter(|&index| index != leader)).await;
    site.expect_unready(leader, "no majority").await;
    let node = site.node(leader);
    let (read, write) = tokio::join!(node.read(SHARD), node.write(SHARD, 99, b""));
    assert!(matches!(read, Err(CallError::Unavailable(_))), "{read:?}");
    assert!(matches!(write, Err(CallError::Unavailable(_))), "{write:?}");
}

#[tokio::test]
async fn a_node_far_behind_catches_up_from_a_snapshot() {
    let mut site = Site::new(3).await;
    site.options.iter_mut().for_each(|options| options.snapshot_after_entries = Some(20));
    site.start(0..3).await;
    site.settle().await;
    site.stop([2]).await;
    // Large enough for several chunks.
    site.write_to(SHARD, 100, &[7; 20_000]).await;
    site.options[2].snapshot_after_entries = None;
    site.start([2]).await;
    site.expect_copies(2).await;
    let toy = &site.node(2).toys[SHARD.index()];
    assert!(hubbub_cluster::Machine::snapshot_mark(toy).is_some(), "it took none of its own");
}
