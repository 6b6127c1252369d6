//! The cluster as an operator sees and changes it.

use hubbub_cluster::{ChangeError, GroupStatus, NodeStatus};
use hubbub_model::ops::{
    ClusterDrain, ClusterInfo, ClusterRemove, ClusterResume, ClusterStatus, GroupInfo, Lag,
    NodeChange, NodeInfo, ProjectPlacement,
};
use hubbub_model::{Error, Limits, Result};

use super::{Call, Perform};
use crate::node::failed_call;

impl Perform for ClusterStatus {
    async fn perform(self, call: Call<'_>) -> Result<ClusterInfo> {
        call.granted(|_| Ok(())).await?;
        let status = call.node.cluster.status().await;
        let node = |NodeStatus { name, live, address, zone, standing }| {
            let standing = standing.map(|standing| format!("{standing:?}").to_lowercase());
            NodeInfo { name, live, address, zone, standing }
        };
        let group = |GroupStatus { group, healthy, leader, replicas, lag, .. }| GroupInfo {
            group: group.to_string(),
            healthy,
            leader,
            replicas,
            lagging: lag.into_iter().map(|(node, entries)| Lag { node, entries }).collect(),
        };
        let groups: Vec<GroupInfo> = status.groups.into_iter().map(group).collect();
        let control = call.node.replicas.control.state();
        let projects = control.all_projects().filter_map(|project| {
            let GroupInfo { group, leader, replicas, .. } =
                groups.get(usize::from(project.shard))?.clone();
            Some(ProjectPlacement { project: project.name.clone(), group, leader, replicas })
        });
        Ok(ClusterInfo {
            cluster_id: status.cluster_id.map(|id| format!("{id:x}")).unwrap_or_default(),
            healthy: status.healthy,
            nodes: status.nodes.into_iter().map(node).collect(),
            projects: projects.collect(),
            groups,
        })
    }
}

impl Perform for ClusterDrain {
    async fn perform(self, call: Call<'_>) -> Result<NodeChange> {
        let patience = call.node.limits.wait(self.wait_ms);
        call.change(&self.node, call.node.cluster.drain_node(&self.node, patience)).await
    }
}

impl Perform for ClusterResume {
    async fn perform(self, call: Call<'_>) -> Result<NodeChange> {
        call.change(&self.node, call.node.cluster.resume_node(&self.node)).await
    }
}

impl Perform for ClusterRemove {
    async fn perform(self, call: Call<'_>) -> Result<NodeChange> {
        let patience = call.node.limits.wait(self.wait_ms);
        call.change(&self.node, call.node.cluster.remove_node(&self.node, patience)).await
    }
}

impl Call<'_> {
    async fn change(
        &self,
        node: &str,
        step: impl Future<Output = Result<(), ChangeError>>,
    ) -> Result<NodeChange> {
        Limits::check_label("node", Some(node))?;
        self.granted(|_| Ok(())).await?;
        let done = match step.await {
            Ok(()) => true,
            Err(ChangeError::Unfinished) => false,
            Err(ChangeError::UnknownNode(why)) => {
                return Err(Error::not_found(format!("Nothing was done: {why}.")));
            }
            Err(ChangeError::Refused(why)) => {
                return Err(Error::conflict(format!("Refused: {why}.")));
            }
            Err(ChangeError::Call(error)) => return Err(failed_call(error)),
        };
        Ok(NodeChange { node: node.trim().to_owned(), done })
    }
}
