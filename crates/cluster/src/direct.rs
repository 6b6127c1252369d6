//! Requests to one node, leader or not. They carry what is too large for the log.

use std::{collections::BTreeSet, io, sync::Weak, time::Duration};

use bytes::Bytes;
use futures::future::join_all;
use hubbub_proto::Kind;
use tokio::time::timeout;

use crate::{
    Group, GroupId, NodeId,
    net::{Lane, Reply},
    node::Node,
};

const WHOLE_TIMEOUT: Duration = Duration::from_millis(500);

/// Where a group's replicas are meant to be.
#[derive(Clone, Debug)]
pub struct Whereabouts {
    pub here: NodeId,
    pub replicas: Vec<NodeId>,
    /// The rest of the cluster, which may have a replica that is moving.
    pub others: Vec<NodeId>,
}

impl Node {
    pub fn whereabouts(&self, group: GroupId) -> Whereabouts {
        let topology = self.topology();
        let voters = topology.voters(group);
        let (replicas, others) = topology.nodes.keys().partition(|id| voters.contains(id));
        Whereabouts { here: self.id, replicas, others }
    }

    pub async fn call_node(
        &self,
        node: NodeId,
        group: GroupId,
        request: Bytes,
    ) -> io::Result<Bytes> {
        if node == self.id {
            return self.answer_here(group, request).await;
        }
        let session = self.peers.session(node, Lane::Bulk).await.map_err(io::Error::other)?;
        match session.call(Kind::Direct, group, request).await.map_err(io::Error::other)? {
            Reply::Done(answer) => Ok(answer),
            Reply::Failed(problem) => Err(io::Error::other(problem)),
            _ => Err(io::Error::other("it is overloaded")),
        }
    }

    pub async fn answer_here(&self, group: GroupId, request: Bytes) -> io::Result<Bytes> {
        let handler = self.handler.get().and_then(Weak::upgrade);
        handler.ok_or_else(|| io::Error::other("it is starting"))?.handle_here(group, request).await
    }

    /// Those of the group's caught-up members that say their machine is whole.
    pub async fn whole_replicas(&self, group: &Group) -> BTreeSet<NodeId> {
        let caught_up = group.roster().caught_up;
        if group.id == GroupId::CONTROL {
            return caught_up;
        }
        let ask = async |id| {
            if id == self.id {
                return Some(group.is_whole().await);
            }
            let session = self.peers.session(id, Lane::Raft).await.ok()?;
            session.ask(Kind::Whole, group.id, Bytes::new()).await.ok()
        };
        let if_whole =
            async |id| (timeout(WHOLE_TIMEOUT, ask(id)).await == Ok(Some(true))).then_some(id);
        join_all(caught_up.into_iter().map(if_whole)).await.into_iter().flatten().collect()
    }
}
