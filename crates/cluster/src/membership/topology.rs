//! The control group's record of the members and of where each group belongs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::placement::{self, Placement};
use crate::{GroupId, NodeId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// 0 until this node has applied any.
    pub version: u64,
    pub nodes: BTreeMap<NodeId, Member>,
    /// By group id.
    pub plan: Vec<Placement>,
    pub bootstrap_size: usize,
    /// Set once every group first has its replicas. Until then the cluster serves nothing.
    pub formed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub address: Option<String>,
    pub zone: Option<String>,
}

impl Topology {
    pub fn founded(id: NodeId, founder: Member, bootstrap_size: usize) -> Self {
        let nodes = BTreeMap::from([(id, founder)]);
        Self {
            version: 1,
            plan: placement::plan(&nodes, &[]),
            nodes,
            bootstrap_size,
            formed: bootstrap_size == 1,
        }
    }

    /// The next topology, with this node added or updated. A newcomer replaces a node of the same
    /// name unless that one is live.
    pub fn admit(
        &self,
        id: NodeId,
        member: Member,
        is_live: impl Fn(NodeId) -> bool,
    ) -> Result<Self, String> {
        let mut next = Self { version: self.version + 1, ..self.clone() };
        if let Some((&namesake, _)) =
            self.nodes.iter().find(|(other, known)| **other != id && known.name == member.name)
        {
            if is_live(namesake) || self.nodes.contains_key(&id) {
                return Err(format!(
                    "the cluster already has a live node named {:?}; stop that one, or choose another --node-name",
                    member.name
                ));
            }
            next.nodes.remove(&namesake);
        }
        next.nodes.insert(id, member);
        if self.formed || next.nodes.len() >= self.bootstrap_size {
            next.plan = placement::plan(&next.nodes, &self.plan);
        }
        Ok(next)
    }

    pub fn serves_through(&self, id: NodeId) -> bool {
        self.formed && self.nodes.contains_key(&id)
    }

    pub fn voters(&self, group: GroupId) -> BTreeSet<NodeId> {
        self.plan.get(group.index()).map(|placement| placement.voters.clone()).unwrap_or_default()
    }

    /// Who keeps a copy of the group. Every node keeps one of the control group.
    pub fn holders(&self, group: GroupId) -> BTreeSet<NodeId> {
        if group == GroupId::CONTROL {
            self.nodes.keys().copied().collect()
        } else {
            self.voters(group)
        }
    }

    pub fn name(&self, id: NodeId) -> String {
        self.nodes.get(&id).map_or_else(|| format!("#{id}"), |member| member.name.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Member {
        Member { name: name.into(), address: None, zone: None }
    }

    #[test]
    fn replicas_stay_on_the_founder_until_all_founding_nodes_are_in() {
        let two = Topology::founded(1, named("a"), 3).admit(2, named("b"), |_| true).unwrap();
        assert_eq!(two.voters(GroupId(1)), [1].into());
        assert_eq!(
            two.admit(3, named("c"), |_| true).unwrap().voters(GroupId(1)),
            [1, 2, 3].into()
        );
    }

    #[test]
    fn a_name_passes_to_a_newcomer_only_from_a_dead_node() {
        let two = Topology::founded(1, named("a"), 1).admit(2, named("b"), |_| true).unwrap();
        assert!(two.admit(3, named("b"), |_| true).unwrap_err().contains("--node-name"));
        assert_eq!(
            two.admit(3, named("b"), |_| false).unwrap().holders(GroupId::CONTROL),
            [1, 3].into()
        );
    }
}
