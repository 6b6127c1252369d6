//! Streams a fresh snapshot from a group's leader to any node, a chunk at a time.

use std::{collections::BTreeMap, io, time::Duration};

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use hubbub_proto::Kind;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    CallError, CallOptions, Group, GroupId, NodeId, Refusal,
    codec::{decode, encode},
    net::Lane,
    node::Node,
    raft::SnapshotReader,
};

const FIND_LEADER_TIMEOUT: Duration = Duration::from_secs(5);
const TAKE_SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(600);
/// A fetch that has not been read for this long is forgotten.
const IDLE_MAX: Duration = Duration::from_secs(300);
/// Beyond this many, the one idle the longest is.
const FETCHES_MAX: usize = 64;

/// Which node holds the snapshot, and under which id.
type Opened = Result<(NodeId, u64), String>;

/// The snapshots that are being read from this node.
#[derive(Default)]
pub struct Fetches(Mutex<BTreeMap<u64, (Instant, SnapshotReader)>>);

impl Fetches {
    fn keep(&self, id: u64, reader: SnapshotReader) {
        let mut open = self.0.lock();
        open.insert(id, (Instant::now(), reader));
        if open.len() > FETCHES_MAX {
            let idlest = open.iter().min_by_key(|(_, (read, _))| *read).map(|(id, _)| *id);
            idlest.map(|id| open.remove(&id));
        }
    }

    /// An empty chunk is the end.
    pub async fn next_chunk(&self, id: u64) -> io::Result<Bytes> {
        let gone = || io::Error::other("the snapshot was left unread for too long");
        let (_, reader) = self.0.lock().remove(&id).ok_or_else(gone)?;
        let (chunk, reader) = reader.next_chunk().await?;
        if !chunk.is_empty() {
            self.keep(id, reader);
        }
        Ok(chunk)
    }

    /// Never returns. An open snapshot would keep deleted bytes on the disk.
    pub async fn forget_idle(&self) {
        loop {
            tokio::time::sleep(IDLE_MAX / 10).await;
            self.0.lock().retain(|_, (read, _)| read.elapsed() < IDLE_MAX);
        }
    }
}

impl Node {
    pub async fn open_fetch(&self, group: &Group) -> Result<Opened, Refusal> {
        group.read_barrier().await?;
        let reader = match SnapshotReader::fresh(&group.replica(), self.host.alarm.clone()).await {
            Ok(reader) => reader,
            Err(error) => {
                return Ok(Err(format!("cannot take a snapshot of {}: {error}", group.id)));
            }
        };
        let id = rand::random();
        self.fetches.keep(id, reader);
        Ok(Ok((self.id, id)))
    }

    pub async fn fetch_snapshot(
        self: &std::sync::Arc<Self>,
        group: GroupId,
    ) -> Result<BoxStream<'static, io::Result<Bytes>>, CallError> {
        let options = CallOptions {
            writes: false,
            timeout: FIND_LEADER_TIMEOUT,
            wait: TAKE_SNAPSHOT_TIMEOUT,
        };
        let answer = self.call_leader(group, Kind::Fetch, Bytes::new, options).await?;
        let opened = decode::<Opened>(&answer).map_err(|error| error.to_string()).flatten();
        let (holder, id) = opened.map_err(CallError::Unavailable)?;
        let chunks = stream::try_unfold(self.clone(), move |node| async move {
            let chunk = if holder == node.id {
                node.fetches.next_chunk(id).await?
            } else {
                let session = node.peers.session(holder, Lane::Calls).await;
                session.map_err(io::Error::other)?.ask(Kind::FetchChunk, group, encode(&id)).await?
            };
            Ok((!chunk.is_empty()).then_some((chunk, node)))
        });
        Ok(chunks.boxed())
    }
}
