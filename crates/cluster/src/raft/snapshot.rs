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
use futures::future;
use hubbub_proto::Kind;
use openraft::{Snapshot, raft::SnapshotResponse, type_config::alias::SnapshotMetaOf};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{
    Group, Replica, Types, Vote,
    apply::{Applied, SnapshotData, take_snapshot},
};
use crate::{
    GroupId, Mark, blocking,
    codec::encode,
    healing::{Alarm, is_damage, keep_first},
    machine::MachineGate,
    net::Session,
};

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

/// A machine's snapshot, being read.
pub struct SnapshotReader {
    mark: Mark,
    stream: Box<dyn Read + Send>,
    alarm: Arc<Alarm>,
}

impl SnapshotReader {
    pub async fn open(machine: &MachineGate, alarm: Arc<Alarm>) -> io::Result<Self> {
        let opened = machine.blocking(|machine| machine.read_snapshot()).await;
        let (mark, stream) = watched(opened, &alarm)?.ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { mark, stream, alarm })
    }

    /// One that holds all that is applied.
    pub async fn fresh(replica: &Replica, alarm: Arc<Alarm>) -> io::Result<Self> {
        take_snapshot(&replica.machine, &replica.snapshot_turn).await?;
        Self::open(&replica.machine, alarm).await
    }

    /// An empty chunk is the end.
    pub async fn next_chunk(mut self) -> io::Result<(Bytes, Self)> {
        blocking::run(move || {
            let mut bytes = Vec::new();
            watched(self.stream.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes), &self.alarm)?;
            Ok((bytes.into(), self))
        })
        .await
    }
}

fn watched<T>(read: io::Result<T>, alarm: &Alarm) -> io::Result<T> {
    if let Some(error) = read.as_ref().err().filter(|error| is_damage(error)) {
        keep_first(&alarm.snapshot, error.to_string());
    }
    read
}

pub async fn send(
    session: &Arc<Session>,
    group: GroupId,
    vote: Vote,
    mut reader: SnapshotReader,
) -> io::Result<SnapshotResponse<Types>> {
    let transfer = rand::random();
    let offer =
        Offer { transfer, vote, meta: Applied::from_mark(Some(reader.mark.clone()))?.meta() };
    let installed = session.ask(Kind::Snapshot, group, encode(&offer));
    let feeding = async {
        loop {
            let bytes;
            (bytes, reader) = reader.next_chunk().await?;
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
    if group.host.is_full() {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let replica = group.replica();
    let (sender, chunks) = mpsc::channel(2);
    group.transfers.0.lock().insert(offer.transfer, sender);
    let registration = Registration(&group.transfers, offer.transfer);
    let mut stream = blocking::reader(ReceiverStream::new(chunks)).await;
    let staged =
        replica.machine.blocking(move |machine| machine.stage_snapshot(&mut stream)).await?;
    drop(registration);
    tracing::info!(group = %group.id, "installing a snapshot from the leader");
    let snapshot = Snapshot { meta: offer.meta, snapshot: SnapshotData::Received(staged) };
    replica.raft.install_full_snapshot(offer.vote, snapshot).await.map_err(io::Error::other)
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
