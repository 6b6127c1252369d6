//! Raft's messages between replicas: how they are sent, and how they are answered.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, future::BoxFuture, stream::BoxStream};
use hubbub_proto::Kind;
use openraft::{
    EmptyNode, RaftNetworkFactory, RaftNetworkV2,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::RPCOption,
    raft::{
        AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult,
        TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
    },
    type_config::alias::SnapshotOf,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::RwLock;

use super::{Group, SnapshotReader, Types, Vote, apply::SnapshotData, commands, snapshot};
use crate::{
    GroupId, NodeId,
    codec::{decode, encode},
    healing::Alarm,
    net::{Lane, Peers, Session},
};

/// Appends sent ahead of their answers, so that a replica catches up at the speed of its disk.
const APPENDS_IN_FLIGHT_MAX: usize = 4;
/// For a peer that is connected but stuck. Keep-alives find one that is gone much sooner.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Network {
    pub group: GroupId,
    pub peers: Arc<Peers>,
    pub alarm: Arc<Alarm>,
    /// Read-locked by each snapshot on its way to another replica.
    pub sending: Arc<RwLock<()>>,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Remote;

    async fn new_client(&mut self, target: NodeId, _: &EmptyNode) -> Remote {
        Remote { network: self.clone(), target }
    }
}

/// Another node's replica.
pub struct Remote {
    network: Network,
    target: NodeId,
}

impl Remote {
    async fn session(&self) -> Result<Arc<Session>, Unreachable<Types>> {
        self.network.peers.session(self.target, Lane::Raft).await.map_err(Unreachable::from_string)
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        kind: Kind,
        request: impl Serialize,
    ) -> Result<T, RPCError<Types>> {
        ask(&self.session().await?, kind, self.network.group, encode(&request)).await
    }
}

/// Queues the request before it returns, which keeps appends in order.
fn ask<T: DeserializeOwned>(
    session: &Arc<Session>,
    kind: Kind,
    group: GroupId,
    request: Bytes,
) -> impl Future<Output = Result<T, RPCError<Types>>> + Send + use<T> {
    let answer = tokio::time::timeout(ANSWER_TIMEOUT, session.ask(kind, group, request));
    answer.map(|answer| answer?).map_err(|error: io::Error| Unreachable::new(&error).into())
}

fn appended(result: StreamAppendResult<Types>) -> AppendResult<Types> {
    result.map_err(Into::into)
}

impl RaftNetworkV2<Types> for Remote {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        self.ask(Kind::Append, request).await.map(appended)
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<
        's,
        Result<BoxStream<'s, Result<AppendResult<Types>, RPCError<Types>>>, RPCError<Types>>,
    >
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        Box::pin(async move {
            let (session, group) = (self.session().await?, self.network.group);
            let send = move |request| {
                ask(&session, Kind::Append, group, encode(&request)).map_ok(appended)
            };
            let mut sent_through = None;
            let is_wanted = move |request: &AppendEntriesRequest<Types>| {
                let last = request.entries.last().map(|entry| entry.log_id).or(request.prev_log_id);
                let only_commits =
                    sent_through.replace(last) == Some(last) && request.entries.is_empty();
                // Nobody reads a shard's follower, so it can hear of a commit with the next entry
                // or heartbeat. That halves the messages.
                std::future::ready(group == GroupId::CONTROL || !only_commits)
            };
            Ok(requests.filter(is_wanted).map(send).buffered(APPENDS_IN_FLIGHT_MAX).boxed())
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask(Kind::Vote, request).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask(Kind::PreVote, request).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.ask(Kind::TransferLeader, request).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, SnapshotData>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let SnapshotData::Held(machine) = snapshot.snapshot else {
            return Err(Unreachable::from_string("only an installed snapshot can be sent").into());
        };
        let session = self.session().await?;
        let sending = async {
            let _keeps_the_log = self.network.sending.read().await;
            let reader = SnapshotReader::open(&machine, self.network.alarm.clone()).await?;
            snapshot::send(&session, self.network.group, vote, reader).await
        };
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = sending => sent.map_err(|error| {
                tracing::warn!(
                    group = %self.network.group, node = self.target, %error,
                    "cannot send a snapshot"
                );
                Unreachable::new(&error).into()
            }),
        }
    }
}

impl Group {
    /// Answers another replica.
    pub(crate) async fn answer(&self, kind: Kind, request: Bytes) -> io::Result<Bytes> {
        fn encoded(result: Result<impl Serialize, impl ToString>) -> io::Result<Bytes> {
            result
                .map(|answer| encode(&answer))
                .map_err(|error| io::Error::other(error.to_string()))
        }
        let replica = self.replica();
        let raft = &replica.raft;
        match kind {
            Kind::Append => {
                let request: AppendEntriesRequest<Types> = decode(&request)?;
                let bytes = request.entries.iter().flat_map(commands).map(Bytes::len).sum();
                // Without the control group this node could serve nothing at all.
                if self.id != GroupId::CONTROL && !replica.has_room_for(bytes, &self.host) {
                    return Err(io::ErrorKind::StorageFull.into());
                }
                let result = raft.append_entries(request).await;
                encoded(
                    result
                        .map(|result| -> StreamAppendResult<Types> { result.map_err(Into::into) }),
                )
            }
            Kind::Vote | Kind::PreVote => {
                let request: VoteRequest<Types> = decode(&request)?;
                if request.last_log_id < replica.floor {
                    return Err(io::Error::other("the candidate lacks entries that were here"));
                }
                encoded(match kind {
                    Kind::Vote => raft.vote(request).await,
                    _ => raft.pre_vote(request).await,
                })
            }
            Kind::TransferLeader => encoded(raft.handle_transfer_leader(decode(&request)?).await),
            Kind::Snapshot => encoded(snapshot::receive(self, decode(&request)?).await),
            Kind::SnapshotChunk => encoded(self.transfers.feed(decode(&request)?).await),
            _ => Err(io::Error::other(format!("{kind:?} is not a request"))),
        }
    }
}
