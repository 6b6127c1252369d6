//! An operator's requests to drain, resume or remove a node.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use hubbub_proto::Kind;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::Standing;
use crate::{
    CallOptions, ChangeError, GroupId, NodeId, Refusal,
    codec::{decode, encode},
    net::Lane,
    node::Node,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const PROGRESS_POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Change {
    node: NodeId,
    standing: Option<Standing>,
}

impl Node {
    /// Records the node's new standing, and waits until it holds nothing if that is the aim.
    pub async fn change(
        &self,
        name: &str,
        standing: Option<Standing>,
        patience: Duration,
    ) -> Result<(), ChangeError> {
        let began = Instant::now();
        self.catch_up(REQUEST_TIMEOUT).await?;
        let node = self.topology().find(name).map_err(ChangeError::UnknownNode)?;
        let request: bytes::Bytes = encode(&Change { node, standing });
        let options = CallOptions { writes: true, timeout: REQUEST_TIMEOUT, wait: Duration::ZERO };
        let answer = self.call_leader(GroupId::CONTROL, Kind::Change, || request.clone(), options);
        let verdict =
            decode::<Result<(), String>>(&answer.await?).map_err(|error| error.to_string());
        verdict.flatten().map_err(ChangeError::Refused)?;
        if standing.is_none() {
            return Ok(self.catch_up(REQUEST_TIMEOUT).await?);
        }
        let has_left = async || {
            let is_outside = |roster: &super::Roster| !roster.members.contains(&node);
            self.all_rosters(is_outside).await
        };
        loop {
            let is_done = match standing {
                Some(Standing::Leaving) => has_left().await,
                _ => self.is_relieved(node).await,
            };
            if is_done {
                return Ok(());
            } else if self.stop.is_cancelled() || began.elapsed() >= patience {
                return Err(ChangeError::Unfinished);
            } else if self.read_control(REQUEST_TIMEOUT).await.is_ok()
                && self.topology().is_eligible(node)
            {
                return Err(ChangeError::Refused(format!("{name} was resumed meanwhile")));
            }
            sleep(PROGRESS_POLL).await;
        }
    }

    /// On the control leader.
    pub async fn decide(&self, change: Change) -> Result<Result<(), String>, Refusal> {
        let live = self.probe().await;
        self.revise(|topology| topology.change(change.node, change.standing, &live)).await
    }

    /// Whether the node neither votes in nor leads any group.
    pub(super) async fn is_relieved(&self, id: NodeId) -> bool {
        self.all_rosters(|roster| !roster.voters.contains(&id) && roster.reporter != id).await
    }

    /// Who answers right now. Gossip takes seconds to notice a death.
    async fn probe(&self) -> BTreeSet<NodeId> {
        let ask = async |id| {
            let session = self.peers.session(id, Lane::Raft).await.ok()?;
            session.ask::<bool>(Kind::Willing, GroupId::CONTROL, Default::default()).await.ok()
        };
        let answers = async |id| {
            (id == self.id || matches!(timeout(PROBE_TIMEOUT, ask(id)).await, Ok(Some(_))))
                .then_some(id)
        };
        let ids: Vec<_> = self.topology().nodes.keys().copied().collect();
        join_all(ids.into_iter().map(answers)).await.into_iter().flatten().collect()
    }
}
