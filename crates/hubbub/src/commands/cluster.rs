//! `hubbub cluster status`.

use hubbub_model::ops::{ClusterInfo, ClusterStatus};

use super::{Format, Session};
use crate::terminal::{commas, or_dash, table, yes_no};

pub async fn status(format: Format) -> anyhow::Result<()> {
    let cluster = Session::new()?.call(ClusterStatus {}).await?;
    format.print(&cluster, || text(&cluster))
}

fn text(cluster: &ClusterInfo) -> String {
    let health = if cluster.healthy { "healthy" } else { "not healthy" };
    let nodes = cluster.nodes.iter().map(|node| {
        let (address, zone) = (or_dash(node.address.as_ref()), or_dash(node.zone.as_ref()));
        [node.name.clone(), yes_no(node.live), address, zone]
    });
    let groups = cluster.groups.iter().map(|group| {
        let leader = or_dash(group.leader.as_ref());
        [group.group.clone(), yes_no(group.healthy), leader, commas(&group.replicas)]
    });
    let projects = cluster.projects.iter().map(|project| {
        let (name, leader) = (project.project.to_string(), or_dash(project.leader.as_ref()));
        [name, project.group.clone(), leader, commas(&project.replicas)]
    });
    [
        format!("Cluster {} is {health}.", cluster.cluster_id),
        table(["NODE", "LIVE", "ADDRESS", "ZONE"], nodes),
        table(["GROUP", "HEALTHY", "LEADER", "REPLICAS"], groups),
        table(["PROJECT", "GROUP", "LEADER", "REPLICAS"], projects),
    ]
    .join("\n\n")
}
