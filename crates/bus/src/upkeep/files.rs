//! Keeps sled up to date, and looks for damage. A database that has failed is never mended in
//! place: the node starts again, and that rebuilds it.

use std::time::Duration;

use hubbub_store::Replica;
use tokio::time::{sleep, timeout};

use crate::node::Node;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const INSPECTION_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// Keeps a read that always fails from having the files read without a break.
const INSPECTION_PAUSE: Duration = Duration::from_secs(5);

pub async fn checkpoint(node: &Node) {
    let error = loop {
        let _ = timeout(CHECKPOINT_INTERVAL, node.replicas.checkpoint_due.notified()).await;
        // After one failed write, sled takes no more.
        if !node.cluster.is_disk_full()
            && let Err(error) = node
                .replicas
                .on_each((Replica::checkpoint_if_rested, Replica::checkpoint_if_rested))
                .await
        {
            break error;
        }
    };
    tracing::error!(%error, "cannot write a checkpoint; the WAL still has every write");
    // Reads go on until there is room for a new start.
    loop {
        sleep(CHECKPOINT_INTERVAL).await;
        if !node.cluster.is_disk_full() {
            let _ = node.failure.set(format!("cannot write a checkpoint: {error}"));
            return;
        }
    }
}

/// Reads the databases and the snapshots after the start, daily, and when a read has failed, so
/// that damage to one is found while the other can still mend it.
pub async fn inspect(node: &Node) {
    loop {
        if let Err(error) = node.replicas.on_each((Replica::verify, Replica::verify)).await {
            let _ = node.failure.set(format!("cannot read the stored rows: {error}"));
            return;
        }
        let mended = node.replicas.on_each((Replica::mend_snapshot, Replica::mend_snapshot)).await;
        if let Err(error) = mended {
            tracing::error!(%error, "cannot check or replace a snapshot");
        }
        let pause = sleep(INSPECTION_PAUSE);
        let _ = tokio::join!(pause, timeout(INSPECTION_INTERVAL, node.suspicion.notified()));
    }
}
