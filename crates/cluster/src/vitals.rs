//! What this node can tell of itself without asking another, for metrics.

use crate::{Group, GroupId, node::Node};

#[derive(Clone, Debug)]
pub struct Vitals {
    pub nodes_live: usize,
    pub nodes_down: usize,
    pub groups: Vec<GroupVitals>,
}

#[derive(Clone, Debug)]
pub struct GroupVitals {
    pub group: GroupId,
    /// The leaderships that this node has won since it started, handed over or not.
    pub elections_won: u64,
    /// Commands that wait for the log.
    pub queued: usize,
    /// Only on the leader.
    pub replication: Option<Replication>,
}

#[derive(Clone, Debug)]
pub struct Replication {
    /// How many entries each other member lacks, by its name.
    pub lags: Vec<(String, u64)>,
    /// The planned voters that are silent, behind, or not voting yet.
    pub voters_missing: usize,
}

impl Node {
    pub fn vitals(&self) -> Vitals {
        let topology = self.topology();
        let replication = |group: &Group| {
            let roster = group.roster();
            let counts = |id: &&_| roster.voters.contains(*id) && roster.caught_up.contains(*id);
            let planned = topology.voters(group.id);
            Replication {
                lags: group.lags().into_iter().map(|(id, lag)| (topology.name(id), lag)).collect(),
                voters_missing: planned.len() - planned.iter().filter(counts).count(),
            }
        };
        let groups = self.groups.iter().map(|group| GroupVitals {
            group: group.id,
            elections_won: group.elections_won(),
            queued: group.queued(),
            replication: group.term().map(|_| replication(group)),
        });
        let nodes_live = topology.nodes.keys().filter(|id| self.directory().is_live(**id)).count();
        let nodes_down = topology.nodes.len() - nodes_live;
        Vitals { nodes_live, nodes_down, groups: groups.collect() }
    }
}
