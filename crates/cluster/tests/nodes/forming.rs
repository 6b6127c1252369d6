use std::{collections::BTreeSet, sync::Arc};

use hubbub_cluster::{
    CallError, DataDir, StartError,
    testing::{Toy, storage_suite},
};

use crate::site::{SHARD, Site};

#[tokio::test]
async fn the_wal_passes_openrafts_storage_suite() {
    storage_suite(|folder| Arc::new(Toy::open(folder).unwrap())).await;
}

#[tokio::test]
async fn one_node_is_a_whole_cluster() {
    let mut site = Site::running(1).await;
    site.write(3).await;
    let id = site.node(0).cluster.id();
    site.stop([0]).await;
    site.start([0]).await;
    site.verify().await;
    assert_eq!(site.settle().await.cluster_id, id);
}

#[tokio::test]
async fn a_folder_serves_one_process() {
    let site = Site::running(1).await;
    assert!(matches!(DataDir::open(&site.folder(0)), Err(StartError::Locked(_))));
}

#[tokio::test]
async fn three_nodes_form_one_cluster_in_any_order() {
    for [first, second, last] in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        let mut site = Site::new(3).await;
        site.start([first, second]).await;
        site.expect_unready(first, "waiting for 1 of 3 nodes").await;
        assert_eq!(site.node(first).cluster.id(), None);
        site.start([last]).await;
        let status = site.settle().await;
        assert!((0..3).all(|index| site.node(index).cluster.id() == status.cluster_id));
        assert!(status.groups.iter().all(|group| group.replicas == ["n0", "n1", "n2"]));
        site.write(3).await;
        site.verify().await;
    }
}

#[tokio::test]
async fn seeds_alone_only_join() {
    let mut site = Site::new(3).await;
    (0..3).for_each(|index| site.peering(index).bootstrap_size = None);
    site.start(0..3).await;
    site.expect_unready(0, "--bootstrap-size").await;
    let refused = site.node(0).write(SHARD, 1, b"").await;
    assert!(matches!(refused, Err(CallError::Unavailable(_))), "{refused:?}");
    let ids: BTreeSet<_> = (0..3).map(|index| site.node(index).cluster.id()).collect();
    assert_eq!(ids, [None].into());
}

#[tokio::test]
async fn a_node_with_the_wrong_secret_is_told_so() {
    let mut site = Site::new(4).await;
    site.start(0..3).await;
    site.settle().await;
    site.peering(3).secret = "open barley".into();
    site.start([3]).await;
    site.expect_unready(3, "has a different HUBBUB_CLUSTER_SECRET").await;
    assert_eq!(site.node(0).cluster.status().await.nodes.len(), 3);
}

#[tokio::test]
async fn a_member_does_not_start_without_its_peers_options() {
    let mut site = Site::running(3).await;
    site.write(3).await;
    site.stop([1]).await;
    site.options[1].peering = None;
    assert!(matches!(site.try_start(1).await, Err(StartError::NeedsPeers(_))));
}
