//! `hubbub cluster status`, `ready`, `drain`, `resume` and `remove`.

use std::time::{Duration, Instant};

use hubbub_model::ops::{
    ClusterDrain, ClusterInfo, ClusterRemove, ClusterResume, ClusterStatus, NodeChange, Operation,
};
use hubbub_model::{Code, Error, parse_age};

use super::{Format, Session};
use crate::terminal::{self, commas, or_dash, table, yes_no};

/// Also how often a long move is reported.
const WAIT_MS: Option<u64> = Some(5000);
const HEALTH_POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct OnNode {
    /// The node's name in `hubbub cluster status`
    node: String,
    #[command(flatten)]
    format: Format,
}

pub async fn drain(OnNode { node, format }: OnNode) -> anyhow::Result<()> {
    let change = until_done(ClusterDrain { node, wait_ms: WAIT_MS }).await?;
    format.print(&change, || format!("{} holds no replicas now, and may be stopped", change.node))
}

pub async fn resume(OnNode { node, format }: OnNode) -> anyhow::Result<()> {
    let change = until_done(ClusterResume { node }).await?;
    format.print(&change, || format!("{} takes replicas again", change.node))
}

pub async fn remove(OnNode { node, format }: OnNode) -> anyhow::Result<()> {
    let change = until_done(ClusterRemove { node, wait_ms: WAIT_MS }).await?;
    format
        .print(&change, || format!("Removed {}. Stop it, and delete its data folder", change.node))
}

async fn until_done(
    step: impl Operation<Output = NodeChange> + Clone,
) -> anyhow::Result<NodeChange> {
    let session = Session::new()?;
    let mut change = session.call(step.clone()).await?;
    while !change.done {
        terminal::note(format!(
            "Replicas are moving off {}. Ctrl-C does not stop that.",
            change.node
        ));
        change = match session.call(step.clone()).await {
            // It has left between two calls.
            Err(error) if error.code == Code::NotFound => NodeChange { done: true, ..change },
            answer => answer?,
        };
    }
    Ok(change)
}

#[derive(clap::Args)]
pub struct Status {
    /// Wait up to this long until the cluster is healthy, and fail if it is not
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    wait: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

pub async fn status(Status { wait, format }: Status) -> anyhow::Result<()> {
    let (session, began) = (Session::new()?, Instant::now());
    let cluster = loop {
        let answer = session.call(ClusterStatus {}).await;
        let may_improve = match &answer {
            Ok(cluster) => !cluster.healthy,
            Err(error) => error.code == Code::Unavailable,
        };
        if !may_improve || began.elapsed() >= wait.unwrap_or_default() {
            break answer?;
        }
        tokio::time::sleep(HEALTH_POLL).await;
    };
    format.print(&cluster, || text(&cluster))?;
    if wait.is_some() && !cluster.healthy {
        return Err(Error::unavailable("The cluster did not become healthy in time.").into());
    }
    Ok(())
}

/// For the health check of an image that has no `curl`.
pub async fn ready() -> anyhow::Result<()> {
    let nodes = hubbub_client::local::variable("HUBBUB_URL")?.unwrap_or_default();
    hubbub_client::readiness(&nodes).await?;
    terminal::note(format!("{nodes} is ready"));
    Ok(())
}

fn text(cluster: &ClusterInfo) -> String {
    let health = if cluster.healthy { "healthy" } else { "not healthy" };
    let nodes = cluster.nodes.iter().map(|node| {
        let (address, zone) = (or_dash(node.address.as_ref()), or_dash(node.zone.as_ref()));
        [node.name.clone(), yes_no(node.live), address, zone, or_dash(node.standing.as_ref())]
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
        table(["NODE", "LIVE", "ADDRESS", "ZONE", "STANDING"], nodes),
        table(["GROUP", "HEALTHY", "LEADER", "REPLICAS"], groups),
        table(["PROJECT", "GROUP", "LEADER", "REPLICAS"], projects),
    ]
    .join("\n\n")
}
