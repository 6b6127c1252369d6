//! The control leader's duties: admitting nodes, and declaring the cluster formed.

use std::time::Duration;

use hubbub_proto::Contact;

use super::{Member, Roster, Topology, placement::REPLICAS};
use crate::{GroupId, NodeId, Refusal, node::Node};

const FORMATION_POLL: Duration = Duration::from_millis(25);

impl Node {
    /// The inner error is a refusal for the joining node's operator.
    pub async fn admit(&self, id: NodeId, member: Member) -> Result<Result<(), String>, Refusal> {
        if self.identity.lock().founding.is_some() {
            return Err(Refusal::NotLeader);
        }
        let control = self.group(GroupId::CONTROL);
        let _turn = self.planning.lock().await;
        control.read_barrier().await?;
        let topology = self.topology();
        if topology.nodes.get(&id) == Some(&member) {
            return Ok(Ok(()));
        }
        match topology.admit(id, member, |other| self.directory().is_live(other)) {
            Ok(next) => {
                tracing::info!(node = next.name(id), "admitting a node");
                control.propose_topology(next).await.map(Ok)
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

/// Whichever node leads the control group sets `formed` once every group has its replicas.
pub async fn await_formation(node: &Node) {
    let control = node.group(GroupId::CONTROL);
    let (mut leadership, mut changes) = (control.leadership(), node.topology.subscribe());
    let size = |topology: &Topology| if node.is_alone() { 1 } else { topology.bootstrap_size };
    loop {
        let _ = leadership.wait_for(Option::is_some).await;
        let _ = changes.wait_for(|topology| topology.nodes.len() >= size(topology).max(1)).await;
        let topology = node.topology();
        if topology.formed {
            return;
        }
        let is_full = |roster: &Roster| {
            !roster.is_joint && roster.voters.len() >= size(&topology).min(REPLICAS)
        };
        if node.rosters().await.iter().all(|roster| roster.as_ref().is_some_and(is_full)) {
            let _turn = node.planning.lock().await;
            let latest = Topology::clone(&node.topology());
            let _ = control
                .propose_topology(Topology { version: latest.version + 1, formed: true, ..latest })
                .await;
        }
        tokio::time::sleep(FORMATION_POLL).await;
    }
}

/// Offers the recorded addresses to the directory, for when nothing fresher is known.
pub async fn publish_addresses(node: &Node) {
    let mut changes = node.topology.subscribe();
    loop {
        for (&id, member) in &node.topology().nodes {
            node.directory()
                .suggest(Contact { id, address: member.address.clone().unwrap_or_default() });
        }
        let _ = changes.changed().await;
    }
}
