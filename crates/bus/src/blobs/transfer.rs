//! Writing a blob to several nodes, and reading it from any.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::future::join_all;
use futures::stream::{self, BoxStream, FuturesUnordered};
use futures::{StreamExt, TryStreamExt};
use hubbub_cluster::{Cluster, GroupId, NodeId, Whereabouts};
use hubbub_model::{Error, ProjectId, Result};
use hubbub_store::blobs::{BlobId, CHUNK_BYTES};
use hubbub_store::codec;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::Ask;
use crate::node::Node;

const STEP_TIMEOUT: Duration = Duration::from_secs(10);

/// Why no node gave a chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    /// Every node has said that it lacks the blob.
    Lost,
    OutOfReach,
}

impl From<Unread> for Error {
    fn from(why: Unread) -> Self {
        match why {
            Unread::Lost => {
                Self::not_found("Every copy of this file is damaged or gone. Upload it again.")
            }
            Unread::OutOfReach => Self::unavailable("No node that has this file answers. Retry."),
        }
    }
}

async fn ask<T: DeserializeOwned>(
    cluster: &Cluster,
    node: NodeId,
    group: GroupId,
    request: Bytes,
) -> io::Result<T> {
    codec::decode(&timeout(STEP_TIMEOUT, cluster.call_node(node, group, request)).await??)
}

/// One blob on its way to several nodes. Dropping it discards what they have of it.
struct Tee {
    cluster: Cluster,
    group: GroupId,
    draft: u64,
    /// Those that have taken all of it so far.
    nodes: Vec<NodeId>,
    nodes_min: usize,
}

impl Tee {
    async fn step<T: DeserializeOwned>(&mut self, step: Ask) -> Result<T> {
        let request = codec::encode(&step);
        let each =
            self.nodes.iter().map(|node| ask(&self.cluster, *node, self.group, request.clone()));
        let (answers, mut result, mut problem) = (join_all(each).await, None, String::new());
        let mut answers = answers.into_iter();
        self.nodes.retain(|_| {
            let answer = answers.next().unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()));
            answer.map(|it| result = Some(it)).map_err(|why| problem = why.to_string()).is_ok()
        });
        result.filter(|_| self.nodes.len() >= self.nodes_min).ok_or_else(|| {
            Error::unavailable(format!("Too few nodes took the file. Of one: {problem}. Retry."))
        })
    }
}

impl Drop for Tee {
    fn drop(&mut self) {
        let (group, discard) = (self.group, codec::encode(&Ask::Discard { draft: self.draft }));
        for node in self.nodes.drain(..) {
            let (cluster, discard) = (self.cluster.clone(), discard.clone());
            tokio::spawn(async move { ask::<()>(&cluster, node, group, discard).await });
        }
    }
}

impl Node {
    /// Stores exactly `size` bytes on a majority of `nodes`, or more.
    pub async fn store_blob(
        &self,
        (group, nodes): (GroupId, Vec<NodeId>),
        project: ProjectId,
        size: u64,
        mut bytes: BoxStream<'_, Result<Bytes>>,
    ) -> Result<BlobId> {
        let (cluster, draft) = (self.cluster.clone(), rand::random());
        let mut tee = Tee { cluster, group, draft, nodes_min: nodes.len() / 2 + 1, nodes };
        tee.step::<()>(Ask::Begin { draft, size }).await?;
        let (mut pending, mut received) = (BytesMut::new(), 0);
        while let Some(piece) = bytes.try_next().await? {
            received += piece.len() as u64;
            if received > size {
                return Err(wrong_size("more", size));
            }
            pending.extend_from_slice(&piece);
            while pending.len() >= CHUNK_BYTES || (received == size && !pending.is_empty()) {
                let chunk = pending.split_to(CHUNK_BYTES.min(pending.len())).freeze();
                tee.step::<()>(Ask::Write { draft, chunk }).await?;
            }
        }
        if received < size {
            return Err(wrong_size(received, size));
        }
        tee.step(Ask::Keep { draft, project }).await.inspect(|_| tee.nodes.clear())
    }

    /// Whether a majority of the voters hold the blob. For the group's leader.
    pub async fn is_on_majority(&self, group: GroupId, id: &BlobId) -> bool {
        let (voters, request) =
            (self.cluster.group(group).voters(), codec::encode(&Ask::RelyOn(id.clone())));
        let holds = async |node| {
            (node, ask(&self.cluster, node, group, request.clone()).await.unwrap_or(false))
        };
        let everyone: BTreeSet<NodeId> = voters.iter().flatten().copied().collect();
        let mut answers: FuturesUnordered<_> = everyone.into_iter().map(holds).collect();
        let mut holders = BTreeSet::new();
        while let Some((node, holds)) = answers.next().await {
            holders.extend(holds.then_some(node));
            if voters.iter().all(|set| (set & &holders).len() > set.len() / 2) {
                return true;
            }
        }
        false
    }

    /// A blob's chunks from `first` on, each from the nearest node that has it whole.
    pub fn read_blob(
        &self,
        group: GroupId,
        id: BlobId,
        first: u64,
    ) -> BoxStream<'static, Result<Bytes, Unread>> {
        let Whereabouts { here, replicas, others } = self.cluster.whereabouts(group);
        let mut nodes = [replicas, others].concat();
        nodes.sort_by_key(|node| *node != here);
        let shared = Arc::new((self.cluster.clone(), id));
        let chunks = stream::try_unfold((first, nodes), move |(index, mut nodes)| {
            let shared = shared.clone();
            async move {
                let (cluster, id) = &*shared;
                if index >= id.chunks() {
                    return Ok(None);
                }
                let (request, mut why) =
                    (codec::encode(&Ask::Read(id.clone(), index)), Unread::Lost);
                for _ in 0..nodes.len() {
                    match ask(cluster, nodes[0], group, request.clone()).await {
                        Ok(Some(chunk)) => return Ok(Some((chunk, (index + 1, nodes)))),
                        Ok(None) => {}
                        Err(_) => why = Unread::OutOfReach,
                    }
                    nodes.rotate_left(1);
                }
                Err(why)
            }
        });
        chunks.boxed()
    }
}

pub fn wrong_size(sent: impl std::fmt::Display, size: u64) -> Error {
    Error::invalid_argument(format!(
        "The upload was begun with a `size` of {size} bytes, and has {sent}. Nothing was stored."
    ))
}
