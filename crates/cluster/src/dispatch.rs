//! Takes requests, from peers and from this node, to whatever answers them.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures::{StreamExt, future::BoxFuture};
use hubbub_proto::{Frame, Greeting, Intro, Kind};

use crate::{
    Group, GroupId, NodeId, Refusal,
    codec::{decode, encode},
    net::{FrameStream, Listener, Reply, respond},
    node::Node,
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
}

impl Listener for Node {
    fn hello(&self, greeting: Greeting) -> Greeting {
        let is_new = greeting
            .node
            .as_ref()
            .is_some_and(|sender| self.directory().address(sender.id).is_none());
        let met = self.meet(greeting.protocol, greeting.cluster_id, greeting.node.as_ref());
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
            return Err("is now another node".into());
        }
        if self.directory().cluster_id.get().is_none() {
            return Err("has not joined yet".into());
        }
        let peer = self.meet(intro.protocol, Some(intro.cluster_id), intro.sender.as_ref())?;
        let (listener, stopping) = (self.clone(), self.stop.clone().cancelled_owned());
        let requests =
            requests.inspect(move |_| listener.directory().hear(peer)).take_until(stopping);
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
        let node = self.clone();
        Some(async move {
            let Some(group) = node.groups.get(frame.group as usize) else {
                return Reply::Failed(format!("there is no group {}", frame.group));
            };
            match frame.kind() {
                kind @ (Kind::Call | Kind::Join | Kind::ReadIndex | Kind::Report) => {
                    node.lead(group, kind, frame.payload).await
                }
                Kind::Willing => Reply::Done(encode(&!*node.retiring.borrow())),
                // Boxed, so that each of many parked calls is not as large as Raft's futures.
                kind => match Box::pin(group.answer(kind, frame.payload)).await {
                    Ok(answer) => Reply::Done(answer),
                    Err(error) => Reply::Failed(error.to_string()),
                },
            }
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
            Kind::Join => match decode(&request) {
                Ok((id, member)) => {
                    Box::pin(self.admit(id, member)).await.map(|verdict| encode(&verdict))
                }
                Err(error) => return Reply::Failed(error.to_string()),
            },
            Kind::ReadIndex => Box::pin(group.read_index()).await.map(|index| encode(&index)),
            _ => Ok(encode(&group.roster())),
        };
        match outcome {
            Ok(answer) => Reply::Done(answer),
            Err(Refusal::NotLeader) => Reply::NotLeader(*group.leader.borrow()),
            Err(Refusal::Busy) => Reply::Busy,
            Err(Refusal::Unknown) => Reply::Failed("lost its leadership".into()),
        }
    }
}
