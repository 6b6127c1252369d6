//! How the cluster is doing, in terms an operator can act on.

use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use hubbub_proto::Kind;

use crate::{
    Group, GroupId, NodeId,
    membership::{Member, Roster, Standing},
    node::Node,
};

const REPORT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Status {
    pub cluster_id: Option<u64>,
    /// The cluster has formed and every group is healthy.
    pub healthy: bool,
    /// By name.
    pub nodes: Vec<NodeStatus>,
    /// By group id.
    pub groups: Vec<GroupStatus>,
}

#[derive(Clone, Debug)]
pub struct NodeStatus {
    pub name: String,
    pub address: Option<String>,
    pub zone: Option<String>,
    pub live: bool,
    /// Why it is to hold no replicas, if it is not.
    pub standing: Option<Standing>,
}

#[derive(Clone, Debug)]
pub struct GroupStatus {
    pub group: GroupId,
    pub leader: Option<String>,
    /// The voters, or the planned ones if no leader answers.
    pub replicas: Vec<String>,
    /// The replicas that lack entries of the leader's, and how many.
    pub lag: Vec<(String, u64)>,
    /// It has a leader and all of its planned voters, live and caught up.
    pub healthy: bool,
}

impl Node {
    pub fn readiness(&self) -> Result<(), String> {
        if self.stop.is_cancelled() {
            return Err("this node is stopping".into());
        }
        if let Some(failure) = self.failure.borrow().clone() {
            return Err(failure);
        }
        let topology = self.topology();
        let is_live = |id| self.directory().is_live(id);
        let has_no_leader =
            |group: &&Group| !group.leader.borrow().is_some_and(|leader| is_live(leader.node));
        let missing = topology.bootstrap_size.saturating_sub(topology.nodes.len());
        let cause = if !topology.nodes.contains_key(&self.id) {
            return Err(self
                .obstacle
                .lock()
                .clone()
                .unwrap_or_else(|| "this node has not joined a cluster yet".into()));
        } else if !topology.formed && missing > 0 {
            format!("waiting for {missing} of {} nodes to join", topology.bootstrap_size)
        } else if !topology.formed {
            "the cluster is forming".into()
        } else if !self.freshness.is_fresh() {
            let voters = topology.voters(GroupId::CONTROL);
            let silent: Vec<_> =
                voters.iter().filter(|&&id| !is_live(id)).map(|&id| topology.name(id)).collect();
            if silent.len() * 2 >= voters.len() {
                format!("no majority: this node cannot reach {}", silent.join(", "))
            } else {
                "this node has not caught up with a control leader".into()
            }
        } else if let Some(group) = self.groups.iter().find(has_no_leader) {
            format!("{} has no leader", group.id)
        } else {
            return Ok(());
        };
        Err([Some(cause), self.obstacle.lock().clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; "))
    }

    /// Each group's members according to its leader, by group id.
    pub async fn rosters(&self) -> Vec<Option<Roster>> {
        let report = async |group| {
            self.ask_leader(group, Kind::Report, Bytes::new(), REPORT_TIMEOUT).await.ok()
        };
        join_all(GroupId::all().map(report)).await
    }

    pub async fn status(&self) -> Status {
        let (caught_up, rosters) = tokio::join!(self.catch_up(REPORT_TIMEOUT), self.rosters());
        let (topology, directory) = (self.topology(), self.directory());
        let describe_group = |(group, roster): (GroupId, Option<Roster>)| {
            let planned = topology.voters(group);
            let voters = roster.as_ref().map_or(&planned, |roster| &roster.voters);
            let mut replicas: Vec<_> = voters.iter().map(|&id| topology.name(id)).collect();
            replicas.sort();
            let is_whole = |roster: &Roster| roster.is_whole(&planned);
            let leader = roster.as_ref().map(|roster| topology.name(roster.reporter));
            let lag = roster.iter().flat_map(|roster| &roster.lag);
            let lag = lag.map(|(&id, &entries)| (topology.name(id), entries)).collect();
            GroupStatus {
                group,
                leader,
                replicas,
                lag,
                healthy: roster.as_ref().is_some_and(is_whole),
            }
        };
        // The control leader hears from every node several times a second, which beats gossip.
        let vouched_for =
            rosters[GroupId::CONTROL.index()].as_ref().map(|roster| roster.caught_up.clone());
        let describe_node = |(&id, member): (&NodeId, &Member)| NodeStatus {
            name: member.name.clone(),
            address: directory.address(id),
            zone: member.zone.clone(),
            standing: topology.standings.get(&id).copied(),
            live: directory.is_live(id)
                || vouched_for.as_ref().is_some_and(|nodes| nodes.contains(&id)),
        };
        let mut nodes: Vec<_> = topology.nodes.iter().map(describe_node).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let groups: Vec<_> = GroupId::all().zip(rosters).map(describe_group).collect();
        let healthy = caught_up.is_ok() && groups.iter().all(|group| group.healthy);
        Status { cluster_id: directory.cluster_id.get().copied(), healthy, nodes, groups }
    }
}
