use std::{fs, path::Path, sync::atomic::Ordering::Relaxed, time::Duration};

use hubbub_cluster::StartError;

use crate::site::{SHARD, Site, eventually};

const LOG_FILE: &str = "wal/0000000000000001.raftlog";
const SNAPSHOT: &str = "groups/shard-1/snapshot";

fn flip_a_bit(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn cut_short(file: &Path) {
    let bytes = fs::read(file).unwrap();
    fs::write(file, &bytes[..bytes.len() - 1]).unwrap();
}

type Harm = fn(&Path);

/// Each is noticed at the start, given a snapshot of the shard with the WAL purged behind it.
const HARMS: [Harm; 6] = [
    |folder| cut_short(&last_log_file(folder)),
    |folder| fs::remove_dir_all(folder.join("wal")).unwrap(),
    |folder| flip_a_bit(&folder.join(SNAPSHOT)),
    |folder| fs::remove_dir_all(folder.join("groups")).unwrap(),
    |folder| flip_a_bit(&folder.join("node.json")),
    |folder| fs::remove_file(folder.join("node.json")).unwrap(),
];

fn last_log_file(folder: &Path) -> std::path::PathBuf {
    let files = fs::read_dir(folder.join("wal")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|kind| kind == "raftlog")).max().unwrap()
}

impl Site {
    async fn harm(&mut self, index: usize, harm: Harm) {
        self.write_to(SHARD, 2, b"").await;
        self.expect_copies(index).await;
        self.node(index).cluster.scrub(SHARD).await.unwrap();
        self.write_to(SHARD, 2, b"").await;
        self.expect_copies(index).await;
        self.stop([index]).await;
        harm(&self.folder(index));
    }

    async fn expect_rebuilt(&mut self, index: usize) {
        let id = self.any().cluster.id();
        self.start([index]).await;
        self.expect_copies(index).await;
        let status = self.settle().await;
        assert_eq!((self.node(index).cluster.id(), status.nodes.len()), (id, 3));
    }
}

#[tokio::test]
async fn a_damaged_node_rebuilds_from_its_peers() {
    let mut site = Site::running(3).await;
    site.write(2).await;
    for (harm, index) in HARMS.into_iter().zip((0..3).cycle()) {
        site.harm(index, harm).await;
        site.expect_rebuilt(index).await;
    }
    site.verify().await;
    let is_tidy = |index| !site.folder(index).join("damaged").exists();
    eventually(async || (0..3).all(is_tidy).then_some(()).ok_or("damaged files are kept")).await;
}

#[tokio::test]
async fn a_damaged_lone_node_stops_and_keeps_its_files() {
    for harm in HARMS {
        let mut site = Site::running(1).await;
        site.harm(0, harm).await;
        for _ in 0..2 {
            let refusal = site.try_start(0).await.unwrap_err();
            assert!(matches!(refusal, StartError::Damaged { .. }), "{refusal}");
        }
        assert!(!site.folder(0).join("damaged").exists());
    }
}

#[tokio::test]
async fn a_flipped_bit_in_an_old_entry_stops_a_lone_node() {
    let mut site = Site::running(1).await;
    site.write_to(SHARD, 3, &[7; 100_000]).await;
    site.stop([0]).await;
    flip_a_bit(&site.folder(0).join(LOG_FILE));
    assert!(site.try_start(0).await.unwrap_err().to_string().contains("restore a backup"));
}

#[tokio::test]
async fn a_wiped_node_joins_again_and_founds_nothing() {
    let mut site = Site::running(3).await;
    site.write(2).await;
    let id = site.any().cluster.id();
    site.stop(0..3).await;
    fs::remove_dir_all(site.folder(0)).unwrap();
    site.start([0]).await;
    site.expect_unready(0, "waiting for 2 of 3").await;
    site.start([1, 2]).await;
    site.expect_copies(0).await;
    assert_eq!(site.settle().await.cluster_id, id);
}

#[tokio::test]
async fn a_node_comes_back_at_a_new_address_with_or_without_its_files() {
    let mut site = Site::running(3).await;
    for is_wiped in [false, true] {
        site.stop([2]).await;
        site.write(2).await;
        if is_wiped {
            fs::remove_dir_all(site.folder(2)).unwrap();
        }
        site.peering(2).listen = site.new_address();
        site.expect_rebuilt(2).await;
    }
}

#[tokio::test]
async fn damage_that_the_application_reports_leads_to_a_rebuild() {
    let mut site = Site::running(3).await;
    site.write(2).await;
    site.node(1).cluster.report_damage("a row fails its checksum");
    let failure = site.node(1).cluster.failed().await;
    assert!(failure.contains("a row fails its checksum") && failure.contains("rebuilds"));
    site.stop([1]).await;
    let canary = site.folder(1).join("groups/canary");
    fs::write(&canary, "").unwrap();
    site.expect_rebuilt(1).await;
    assert!(!canary.exists());
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let mut site = Site::running(1).await;
    site.stop([0]).await;
    fs::write(site.folder(0).join("node.json"), r#"{"format": 99}"#).unwrap();
    assert!(matches!(site.try_start(0).await, Err(StartError::NewerFormat { found: 99, .. })));
}

#[tokio::test]
async fn a_wiped_founder_that_is_its_own_only_seed_rejoins() {
    let mut site = Site::new(3).await;
    let founder = site.peering(0).listen.to_string();
    for index in 0..3 {
        site.peering(index).seeds = vec![founder.clone()];
        site.peering(index).bootstrap_size = (index == 0).then_some(1);
    }
    site.start(0..3).await;
    let id = site.settle().await.cluster_id;
    site.write(1).await;
    site.stop([0]).await;
    std::fs::remove_dir_all(site.folder(0)).unwrap();
    site.start([0]).await;
    assert_eq!(site.settle().await.cluster_id, id);
    site.verify().await;
}

#[tokio::test]
async fn a_slow_transfer_is_followed_by_the_log_and_not_by_another_transfer() {
    let mut site = Site::new(3).await;
    site.options.iter_mut().for_each(|options| options.snapshot_after_entries = Some(8));
    site.start(0..3).await;
    site.settle().await;
    let late = (site.leader(SHARD).await + 1) % 3;
    site.stop([late]).await;
    site.write_to(SHARD, 20, b"").await;
    let leader = site.node(site.leader(SHARD).await).clone();
    leader.cluster.scrub(SHARD).await.unwrap();

    site.start([late]).await;
    let installs = site.node(late).toys[SHARD.index()].installs.clone();
    installs.are_stalled.store(true, Relaxed);
    eventually(async || installs.begun.load(Relaxed).checked_sub(1).ok_or("no transfer")).await;
    let term = *leader.cluster.group(SHARD).leadership().borrow();
    for _ in 0..4 {
        site.write_to(SHARD, 10, b"").await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    installs.are_stalled.store(false, Relaxed);
    let has_kept_the_lead = *leader.cluster.group(SHARD).leadership().borrow() == term;
    site.expect_copies(late).await;
    assert!(installs.begun.load(Relaxed) == 1 || !has_kept_the_lead);
}
