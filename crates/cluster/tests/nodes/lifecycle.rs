//! Backing up, restoring and erasing.

use std::{fs, io, path::Path};

use futures::TryStreamExt;
use hubbub_cluster::{DataDir, GroupId, StartError, testing::Toy};

use crate::site::{SHARD, Site};

fn restore(folder: &Path, snapshots: &[Vec<u8>]) -> Result<(), StartError> {
    let mut dir = DataDir::open(folder)?;
    let machines = Toy::machines(&Toy::open_all(&dir).unwrap());
    dir.restore(&machines, || {
        let mut pairs = machines.iter().zip(snapshots);
        pairs.try_for_each(|(machine, bytes)| {
            machine.stage_snapshot(&mut io::Cursor::new(bytes))?.install()
        })
    })
}

#[tokio::test]
async fn a_backup_starts_a_new_cluster_that_can_grow() {
    let mut site = Site::running(3).await;
    site.write(3).await;
    site.write_to(SHARD, 3, &[7; 400_000]).await;
    let mut snapshots = Vec::new();
    for group in GroupId::all() {
        let stream = site.node(0).cluster.fetch_snapshot(group).await.unwrap();
        snapshots.push(stream.try_collect::<Vec<_>>().await.unwrap().concat());
    }
    let old_id = site.node(0).cluster.id();
    site.stop(0..3).await;
    assert!(matches!(restore(&site.folder(0), &snapshots), Err(StartError::NotEmpty(_))));

    (0..3).for_each(|index| fs::remove_dir_all(site.folder(index)).unwrap());
    assert!(restore(&site.folder(1), &snapshots[..4]).is_err());
    assert!(site.try_start(1).await.is_err(), "half a restore does not start");
    fs::remove_dir_all(site.folder(1)).unwrap();

    restore(&site.folder(0), &snapshots).unwrap();
    let peering = site.options[0].peering.take();
    site.start([0]).await;
    site.verify().await;
    site.write(1).await;
    assert_ne!(site.settle().await.cluster_id, old_id);

    site.stop([0]).await;
    site.options[0].peering = peering;
    site.start(0..3).await;
    site.expect_copies(2).await;
    assert_eq!(site.settle().await.groups[0].replicas[0], "n0");
}

#[tokio::test]
async fn a_scrub_erases_applied_entries_from_the_wal_and_spares_other_groups() {
    let mut site = Site::running(3).await;
    let wal_holds = |site: &Site, index, text| {
        let files = fs::read_dir(site.folder(index).join("wal")).unwrap();
        let mut logs =
            files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some());
        logs.any(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text))
    };
    site.write_to(SHARD, 3, b"hunter2").await;
    site.write_to(GroupId(2), 3, b"swordfish").await;
    for index in 0..3 {
        site.expect_copies(index).await;
        site.node(index).cluster.scrub(GroupId(2)).await.unwrap();
        assert!(wal_holds(&site, index, "hunter2") && !wal_holds(&site, index, "swordfish"));
        site.node(index).cluster.scrub(SHARD).await.unwrap();
        assert!(!wal_holds(&site, index, "hunter2"));
    }
    site.write(1).await;
    site.stop(0..3).await;
    site.start(0..3).await;
    site.verify().await;
    assert!((0..3).all(|index| !site.folder(index).join("damaged").exists()));
}
