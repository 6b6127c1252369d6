//! Takes requests, from peers and from this node, to whatever answers them.

use std::{
    io,
    sync::{Arc, Weak},
};

use bytes::Bytes;
use futures::{StreamExt, future::BoxFuture};
use hubbub_proto::{Frame, Greeting, Intro, Kind};

use crate::{
    Group, GroupId, NodeId, Refusal,
    codec::{decode, encode},
    net::{FrameStream, Listener, Reply, respond},
    node::Node,
    raft::Leader,
};

/// Answers [`Cluster::call_leader`](crate::Cluster::call_leader) on a group's leader.
pub trait Handler: Send + Sync + 'static {
    /// The future is dropped as soon as the caller gives up. All calls from one peer are polled by
    /// one task, so long work belongs elsewhere.
    fn handle(
        self: Arc<Self>,
        group: GroupId,
        request: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, Refusal>>;

    /// Answers [`Cluster::call_node`](crate::Cluster::call_node), on any node.
    fn handle_here(
        self: Arc<Self>,
        _: GroupId,
        _request: Bytes,
    ) -> BoxFuture<'static, io::Result<Bytes>> {
        Box::pin(std::future::ready(Err(io::ErrorKind::Unsupported.into())))
    }
}

impl Listener for Node {
    fn hello(&self, greeting: Greeting) -> Greeting {
        let is_new = greeting
            .node
            .as_ref()
            .is_some_and(|sender| self.directory().address(sender.id).is_none());
        let met = self.meet(
            greeting.protocol_min..=greeting.protocol,
            greeting.cluster_id,
            greeting.node.as_ref(),
        );
        let has_cluster = self.directory().cluster_id.get().is_some();
        if met.is_ok_and(|id| {
            is_new && self.directory().address(id).is_some() || greeting.cluster_id.is_some()
        }) && !has_cluster
        {
            self.newcomer.notify_one();
        }
        self.greeting()
    }

    fn accept(self: Arc<Self>, intro: Intro, requests: FrameStream) -> Result<FrameStream, String> {
        if intro.target_id != self.id {
            // An empty node may be a wiped member, which its old cluster is looking for.
            if let (None, Some(sender)) = (self.directory().cluster_id.get(), intro.sender) {
                self.directory().learn(sender);
            }
            return Err("is now another node".into());
        }
        if self.directory().cluster_id.get().is_none() {
            return Err("has not joined yet".into());
        }
        let peer = self.meet(
            intro.protocol_min..=intro.protocol,
            Some(intro.cluster_id),
            intro.sender.as_ref(),
        )?;
        let (listener, stopping) = (self.clone(), self.stop.clone().cancelled_owned());
        let requests = requests
            .inspect(move |_| {
                listener.directory().hear(peer);
                *listener.last_called.lock() = tokio::time::Instant::now();
            })
            .take_until(stopping);
        Ok(respond(requests.boxed(), move |frame| self.receive(peer, frame)))
    }
}

impl Node {
    fn receive(
        self: &Arc<Self>,
        peer: NodeId,
        frame: Frame,
    ) -> Option<impl Future<Output = Reply> + Send + use<>> {
        if frame.kind() == Kind::Gossip {
            let _ = self.gossip.try_send((peer, frame.payload));
            return None;
        }
        if frame.kind() == Kind::Leading {
            let (group, term) =
                (self.groups.get(frame.group as usize)?, decode(&frame.payload).ok()?);
            group.hear_of(Leader { term, node: peer });
            return None;
        }
        let node = self.clone();
        Some(async move {
            let Some(group) = node.groups.get(frame.group as usize) else {
                return Reply::Failed(format!("there is no group {}", frame.group));
            };
            // The rare ones are boxed, so that each of many parked calls is small.
            let answer = match frame.kind() {
                kind @ (Kind::Call
                | Kind::Join
                | Kind::ReadIndex
                | Kind::Report
                | Kind::Change
                | Kind::Fetch) => {
                    return node.lead(group, kind, frame.payload).await;
                }
                Kind::Willing => Ok(encode(&node.host.wants_to_lead())),
                Kind::Direct => Box::pin(node.answer_here(group.id, frame.payload)).await,
                Kind::Whole => Ok(encode(&Box::pin(group.is_whole()).await)),
                Kind::WhoLeads => Ok(encode(&*group.leader.borrow())),
                Kind::FetchChunk => {
                    let read = async { node.fetches.next_chunk(decode(&frame.payload)?).await };
                    Box::pin(read).await.map(|chunk| encode(&chunk))
                }
                kind => Box::pin(group.answer(kind, frame.payload)).await,
            };
            answer.map_or_else(|error| Reply::Failed(error.to_string()), Reply::Done)
        })
    }

    /// Answers a request that is for the group's leader.
    pub async fn lead(&self, group: &Group, kind: Kind, request: Bytes) -> Reply {
        let outcome = match kind {
            _ if group.term().is_none() => Err(Refusal::NotLeader),
            Kind::Call => match self
                .handler
                .get()
                .and_then(Weak::upgrade)
                .filter(|_| self.topology.borrow().formed)
            {
                Some(handler) => handler.handle(group.id, request).await,
                None => Err(Refusal::NotLeader),
            },
            _ => match Box::pin(self.lead_cluster(group, kind, request)).await {
                Ok(outcome) => outcome,
                Err(unreadable) => return Reply::Failed(unreadable.to_string()),
            },
        };
        match outcome {
            Ok(answer) => Reply::Done(answer),
            Err(Refusal::NotLeader) => Reply::NotLeader(*group.leader.borrow()),
            Err(Refusal::Busy) => Reply::Busy,
            Err(Refusal::DiskFull) => Reply::DiskFull,
            Err(Refusal::Unknown) => Reply::Failed("lost its leadership".into()),
        }
    }

    /// Answers one of the cluster's own requests to a leader.
    async fn lead_cluster(
        &self,
        group: &Group,
        kind: Kind,
        request: Bytes,
    ) -> io::Result<Result<Bytes, Refusal>> {
        fn encoded<T: serde::Serialize>(outcome: Result<T, Refusal>) -> Result<Bytes, Refusal> {
            outcome.map(|answer| encode(&answer))
        }
        Ok(match kind {
            Kind::Join => {
                let (id, member) = decode(&request)?;
                encoded(self.admit(id, member).await)
            }
            Kind::Change => encoded(self.decide(decode(&request)?).await),
            Kind::Fetch => encoded(self.open_fetch(group).await),
            Kind::ReadIndex => encoded(group.read_index().await),
            _ => {
                let whole = self.whole_replicas(group).await;
                encoded(Ok(group.roster().among(&whole)))
            }
        })
    }
}
