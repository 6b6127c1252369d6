//! The control leader's duties: admitting nodes, declaring the cluster formed, and keeping the
//! plan in step with who is there.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use hubbub_proto::Contact;
use tokio::time::{Instant, timeout};

use super::{Member, Roster, Standing, Topology, placement::REPLICAS};
use crate::{GroupId, NodeId, Refusal, node::Node};

const BUSY_POLL: Duration = Duration::from_millis(25);
const IDLE_POLL: Duration = Duration::from_secs(1);

impl Node {
    /// Commits the topology that `edit` makes of the current one. The inner error is its refusal,
    /// in words for an operator.
    pub(super) async fn revise(
        &self,
        edit: impl FnOnce(&Topology) -> Result<Topology, String>,
    ) -> Result<Result<(), String>, Refusal> {
        if self.identity.lock().founding.is_some() {
            return Err(Refusal::NotLeader);
        }
        let control = self.group(GroupId::CONTROL);
        let _turn = self.planning.lock().await;
        control.read_barrier().await?;
        let current = self.topology();
        let next = match edit(&current) {
            Ok(next) if next != *current => Topology { version: current.version + 1, ..next },
            unchanged => return Ok(unchanged.map(drop)),
        };
        control.propose_topology(next.clone()).await?;
        // An earlier proposal whose caller left may have taken this version.
        if *self.topology() != next {
            return Err(Refusal::NotLeader);
        }
        next.log_changes_from(&current);
        Ok(Ok(()))
    }

    pub async fn admit(&self, id: NodeId, member: Member) -> Result<Result<(), String>, Refusal> {
        self.revise(|topology| topology.admit(id, member, &self.live_nodes(topology))).await
    }

    fn live_nodes(&self, topology: &Topology) -> BTreeSet<NodeId> {
        topology.nodes.keys().copied().filter(|&id| self.directory().is_live(id)).collect()
    }

    /// Whether every group has a leader whose roster passes `test`.
    pub(super) async fn all_rosters(&self, test: impl Fn(&Roster) -> bool) -> bool {
        let passes = |roster: &Roster| !roster.is_joint && test(roster);
        self.rosters().await.iter().all(|roster| roster.as_ref().is_some_and(passes))
    }

    async fn can_form(&self, topology: &Topology) -> bool {
        let size = if self.is_alone() { 1 } else { topology.bootstrap_size.max(1) };
        topology.nodes.len() >= size
            && self.all_rosters(|roster| roster.voters.len() >= size.min(REPLICAS)).await
    }
}

pub async fn run(node: &Node) {
    let mut leadership = node.group(GroupId::CONTROL).leadership();
    let mut changes = node.topology.subscribe();
    // Kept while others lead too, so that a change of leader does not restart the wait.
    let mut last_seen = BTreeMap::new();
    loop {
        let topology = changes.borrow_and_update().clone();
        let live = node.live_nodes(&topology);
        let seen = |&id: &NodeId| match last_seen.get(&id) {
            Some(&earlier) if !live.contains(&id) => (id, earlier),
            _ => (id, Instant::now()),
        };
        last_seen = topology.nodes.keys().map(seen).collect();
        let mut pause = IDLE_POLL;
        if leadership.borrow_and_update().is_some() && topology.version > 0 {
            let is_gone = |id: &NodeId| last_seen[id].elapsed() > node.replace_after;
            let gone = topology.nodes.keys().copied().filter(is_gone).collect();
            let leaving: Vec<_> = topology.with_standing(Standing::Leaving).collect();
            if !topology.formed && topology.nodes.len() >= topology.bootstrap_size
                || !leaving.is_empty()
            {
                pause = BUSY_POLL;
            }
            let forms = !topology.formed && node.can_form(&topology).await;
            let mut left = BTreeSet::new();
            for id in leaving {
                left.extend(node.is_relieved(id).await.then_some(id));
            }
            let review = |topology: &Topology| topology.review(forms, &live, &gone, &left);
            if review(&topology) != *topology {
                let is_current = |now: &Topology| now.version == topology.version;
                let edit =
                    |now: &Topology| Ok(if is_current(now) { review(now) } else { now.clone() });
                let _ = node.revise(edit).await;
            }
        }
        let news = async {
            tokio::select! {
                _ = changes.changed() => {}
                _ = leadership.changed() => {}
            }
        };
        let _ = timeout(pause, news).await;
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
