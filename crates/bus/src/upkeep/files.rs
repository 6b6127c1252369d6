//! Keeps sled up to date, and looks for damage. A database that has failed is never mended in
//! place: the node starts again, and that rebuilds it.

use std::time::Duration;

use hubbub_store::Replica;
use tokio::time::{sleep, timeout};

use crate::node::Node;

/// Also how long, at least, a row stays in memory after its checkpoint.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const INSPECTION_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// Keeps a read that always fails from having the files read without a break.
const INSPECTION_PAUSE: Duration = Duration::from_secs(5);

pub async fn checkpoint(node: &Node) {
    let error = loop {
        let _ = timeout(CHECKPOINT_INTERVAL, node.replicas.checkpoint_due.notified()).await;
        // After one failed write, sled takes no more.
        if !node.cluster.is_disk_full()
            && let Err(error) =
                node.replicas.on_each((Replica::checkpoint, Replica::checkpoint)).await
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

/// Reads the snapshots at the start and daily, so that damage is found while sled can still mend
/// it. sled was read at the start, and is read again when there is a reason.
pub async fn inspect(node: &Node) {
    loop {
        let mended = node.replicas.on_each((Replica::mend_snapshot, Replica::mend_snapshot)).await;
        if let Err(error) = mended {
            tracing::error!(%error, "cannot check or replace a snapshot");
        }
        if timeout(INSPECTION_INTERVAL, node.suspicion.notified()).await.is_ok() {
            if let Err(error) = node.replicas.on_each((Replica::verify, Replica::verify)).await {
                let _ = node.failure.set(format!("cannot read the stored rows: {error}"));
                return;
            }
            sleep(INSPECTION_PAUSE).await;
        }
    }
}
