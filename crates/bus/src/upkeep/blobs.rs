//! Keeps this node's blobs equal to its shards' records: it fetches the missing, deletes the
//! unneeded, and looks for damage.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use hubbub_cluster::GroupId;
use hubbub_model::{Error, ProjectId};
use hubbub_store::blobs::BlobId;
use hubbub_store::shard::ProjectRef;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::background;
use crate::blobs::Unread;
use crate::node::Node;
use crate::request::Request;

const TICK: Duration = Duration::from_secs(1);
/// Records and blobs are compared when their numbers change, and this often regardless.
const SURVEY_INTERVAL: Duration = Duration::from_secs(30);
const COLLECTION_INTERVAL: Duration = Duration::from_secs(5);
/// Far longer than a leader takes from hearing that a blob is here to proposing its record.
const UNUSED_MIN: Duration = Duration::from_secs(15);
const COLLECTED_AT_ONCE_MAX: usize = 10_000;
const INSPECTION_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// The blobs that the shard's records name. It takes a while, so it is not for the async runtime.
async fn needed(node: &Node, group: GroupId) -> HashSet<BlobId> {
    let replica = node.replicas.shard(group).clone();
    spawn_blocking(move || replica.state().blobs().collect()).await.unwrap_or_default()
}

pub async fn repair(node: &Node) {
    let (mut settled, mut surveyed) = (BTreeMap::new(), Instant::now());
    loop {
        sleep(TICK).await;
        if surveyed.elapsed() >= SURVEY_INTERVAL {
            (settled, surveyed) = (BTreeMap::new(), Instant::now());
        }
        for group in GroupId::shards() {
            let blobs = &node.replicas.annex(group).blobs;
            let counts = (node.replicas.shard(group).state().file_counts(), blobs.count());
            if settled.get(&group) == Some(&counts) {
                continue;
            }
            let mut is_settled = true;
            for id in needed(node, group).await.into_iter().filter(|id| !blobs.has(id)) {
                match fetch(node, group, &id).await {
                    Ok(()) => {}
                    Err(Unread::Lost) if blobs.lost.lock().insert(id.clone()) => {
                        tracing::error!(%group, sha256 = id.sha256, "no node has this file");
                    }
                    Err(why) => is_settled &= why == Unread::Lost,
                }
            }
            settled.extend(is_settled.then_some((group, counts)));
        }
    }
}

async fn fetch(node: &Node, group: GroupId, id: &BlobId) -> Result<(), Unread> {
    let mut chunks = node.read_blob(group, id.clone(), 0);
    let first = futures::stream::iter(chunks.try_next().await?.map(Ok));
    let here = (group, vec![node.cluster.whereabouts(group).here]);
    let stored = node.store_blob(
        here,
        id.project,
        id.size,
        first.chain(chunks).map_err(Error::from).boxed(),
    );
    (stored.await.as_ref() == Ok(id)).then_some(()).ok_or(Unread::OutOfReach)
}

pub async fn collect(node: &Arc<Node>) {
    loop {
        sleep(COLLECTION_INTERVAL).await;
        let owner = node.clone();
        let _ = spawn_blocking(move || owner.drafts.discard_idle()).await;
        for group in GroupId::shards() {
            let annex = node.replicas.annex(group).clone();
            let mut unused = annex.blobs.unused_for(UNUSED_MIN);
            if unused.is_empty() {
                continue;
            }
            let needed = needed(node, group).await;
            unused.retain(|id| !needed.contains(id));
            unused.truncate(COLLECTED_AT_ONCE_MAX);
            let unneeded = confirmed(node, group, unused).await;
            let delete = move || {
                unneeded.iter().try_for_each(|id| annex.blobs.delete_if_unused_for(id, UNUSED_MIN))
            };
            if let Ok(Err(error)) = spawn_blocking(delete).await {
                tracing::warn!(%group, %error, "cannot delete a file");
            }
        }
    }
}

/// This node may be behind, and the only holder of a blob whose record it has not seen. So the
/// leader has the last word.
async fn confirmed(node: &Node, group: GroupId, unused: Vec<BlobId>) -> Vec<BlobId> {
    let (mut by_project, mut unneeded) = (BTreeMap::<ProjectId, Vec<BlobId>>::new(), Vec::new());
    unused.into_iter().for_each(|id| by_project.entry(id.project).or_default().push(id));
    for (id, blobs) in by_project {
        let name = node.replicas.control.state().project(id).map(|project| project.name.clone());
        if let Some(name) = name {
            let request = Request::Unneeded(ProjectRef { id, name }, blobs);
            unneeded.extend(
                node.read::<Vec<_>>(group, &request, Duration::ZERO).await.unwrap_or_default(),
            );
        } else if node.replicas.control.state().deleted_projects().any(|(deleted, _)| deleted == id)
        {
            unneeded.extend(blobs);
        }
    }
    unneeded
}

/// Reads every blob at the start and daily. One that is damaged then counts as missing.
pub async fn inspect(node: &Node) {
    loop {
        for group in GroupId::shards() {
            for id in node.replicas.annex(group).blobs.unused_for(Duration::ZERO) {
                let annex = node.replicas.annex(group).clone();
                let read = move || {
                    (0..id.chunks())
                        .try_for_each(|index| annex.blobs.read_chunk(&id, index).map(drop))
                };
                let _: io::Result<()> = background::run(read).await;
            }
        }
        sleep(INSPECTION_INTERVAL).await;
    }
}
