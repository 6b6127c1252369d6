//! The cluster as an operator sees it.

use hubbub_cluster::{GroupStatus, NodeStatus};
use hubbub_model::Result;
use hubbub_model::ops::{ClusterInfo, ClusterStatus, GroupInfo, NodeInfo, ProjectPlacement};

use super::{Call, Perform};

impl Perform for ClusterStatus {
    async fn perform(self, call: Call<'_>) -> Result<ClusterInfo> {
        call.granted(|_| Ok(())).await?;
        let status = call.node.cluster.status().await;
        let node =
            |NodeStatus { name, live, address, zone, .. }| NodeInfo { name, live, address, zone };
        let group = |GroupStatus { group, healthy, leader, replicas, .. }| GroupInfo {
            group: group.to_string(),
            healthy,
            leader,
            replicas,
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
