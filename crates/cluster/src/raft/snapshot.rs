//! Moves a snapshot to a replica that is too far behind for the log, a chunk at a time.
//!
//! One request opens the transfer and stays pending until the install. The receiver's side lives
//! in that request's future, so a cancel or a lost connection discards what was staged.

use std::{
    collections::HashMap,
    io::{self, Read},
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, future};
use hubbub_proto::Kind;
use openraft::{Snapshot, raft::SnapshotResponse, type_config::alias::SnapshotMetaOf};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{
    Group, Types, Vote,
    apply::{Applied, SnapshotData},
};
use crate::{GroupId, codec::encode, machine::MachineGate, net::Session};

/// Small enough not to hold up the heartbeats that share its stream.
const CHUNK_BYTES: u64 = 512 << 10;

#[derive(Serialize, Deserialize)]
pub struct Offer {
    transfer: u64,
    vote: Vote,
    meta: SnapshotMetaOf<Types>,
}

/// An empty chunk ends the transfer.
#[derive(Serialize, Deserialize)]
pub struct Chunk {
    transfer: u64,
    bytes: Bytes,
}

pub async fn send(
    session: &Arc<Session>,
    group: GroupId,
    vote: Vote,
    machine: MachineGate,
) -> io::Result<SnapshotResponse<Types>> {
    let (mark, mut stream) = machine
        .blocking(|machine| machine.read_snapshot())
        .await?
        .ok_or(io::ErrorKind::NotFound)?;
    let transfer = rand::random();
    let offer = Offer { transfer, vote, meta: Applied::from_mark(Some(mark))?.meta() };
    let installed = session.ask(Kind::Snapshot, group, encode(&offer));
    let feeding = async {
        loop {
            let reading = machine.blocking(move |_| {
                let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
                stream.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)?;
                Ok((Bytes::from(bytes), stream))
            });
            let bytes;
            (bytes, stream) = reading.await?;
            if !session
                .ask::<bool>(Kind::SnapshotChunk, group, encode(&Chunk { transfer, bytes }))
                .await?
            {
                return future::pending().await;
            }
        }
    };
    tokio::select! {
        biased;
        installed = installed => installed,
        failed = feeding => failed,
    }
}

pub async fn receive(group: &Group, offer: Offer) -> io::Result<SnapshotResponse<Types>> {
    let (sender, chunks) = mpsc::channel(2);
    group.transfers.0.lock().insert(offer.transfer, sender);
    let registration = Registration(&group.transfers, offer.transfer);
    let mut stream =
        SyncIoBridge::new(StreamReader::new(ReceiverStream::new(chunks).map(io::Result::Ok)));
    let staged = group.machine.blocking(move |machine| machine.stage_snapshot(&mut stream)).await?;
    drop(registration);
    tracing::info!(group = %group.id, "installing a snapshot from the leader");
    let snapshot = Snapshot { meta: offer.meta, snapshot: SnapshotData::Received(staged) };
    group.raft.install_full_snapshot(offer.vote, snapshot).await.map_err(io::Error::other)
}

/// The snapshots that a group is receiving.
#[derive(Default)]
pub struct Transfers(Mutex<HashMap<u64, mpsc::Sender<Bytes>>>);

impl Transfers {
    /// Says whether more is wanted.
    pub async fn feed(&self, Chunk { transfer, bytes }: Chunk) -> io::Result<bool> {
        if bytes.is_empty() {
            self.0.lock().remove(&transfer);
        }
        let sender = self.0.lock().get(&transfer).cloned();
        Ok(match sender {
            Some(sender) => sender.send(bytes).await.is_ok(),
            None => false,
        })
    }
}

struct Registration<'a>(&'a Transfers, u64);

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
