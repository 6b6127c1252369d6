//! The control group's record of the members and of where each group belongs. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::placement::{self, Placement, REPLICAS};
use crate::{GroupId, NodeId};

/// How many former members are remembered, so that they do not join again by themselves.
const FORMER_MAX: usize = 64;

type Nodes = BTreeSet<NodeId>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// 0 until this node has applied any.
    pub version: u64,
    pub nodes: BTreeMap<NodeId, Member>,
    /// The nodes that are to hold no replicas, and why.
    pub standings: BTreeMap<NodeId, Standing>,
    pub removed: Vec<NodeId>,
    /// By group id.
    pub plan: Vec<Placement>,
    pub bootstrap_size: usize,
    /// Set once every group first has its replicas. Until then the cluster serves nothing.
    pub formed: bool,
    /// The newest rules that every member knows. Never lowered.
    pub rules: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub address: Option<String>,
    pub zone: Option<String>,
    pub rules: u32,
}

/// Why a member is to hold no replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    /// Gone for too long. This ends when it returns.
    Absent,
    Drained,
    /// It stops being a member once it holds nothing.
    Leaving,
}

impl Topology {
    pub fn founded(id: NodeId, founder: Member, bootstrap_size: usize) -> Self {
        let (rules, nodes) = (founder.rules, BTreeMap::from([(id, founder)]));
        let (plan, formed) = (placement::plan(&nodes, &[], &[id].into()), bootstrap_size == 1);
        Self { version: 1, nodes, plan, bootstrap_size, formed, rules, ..Self::default() }
    }

    /// With this node added or updated. A newcomer replaces a node of the same name if that one is
    /// dead, or was at the address that the newcomer now has.
    pub fn admit(&self, id: NodeId, member: Member, live: &Nodes) -> Result<Self, String> {
        if self.removed.contains(&id) {
            return Err("this node was removed from its cluster; to add it again, empty its \
                        --data-dir"
                .into());
        }
        self.check_rules(member.rules)?;
        let mut next = self.clone();
        let is_namesake =
            |(other, known): &(&NodeId, &Member)| **other != id && known.name == member.name;
        if let Some((namesake, known)) = self.nodes.iter().find(is_namesake) {
            let is_elsewhere = live.contains(namesake) && known.address != member.address;
            if is_elsewhere || self.nodes.contains_key(&id) {
                return Err(format!(
                    "the cluster already has a live node named {:?}; stop that one, or choose \
                     another --node-name",
                    member.name
                ));
            }
            next.nodes.remove(namesake);
            next.standings.remove(namesake);
        }
        next.nodes.insert(id, member);
        Ok(next.replanned(&(live | &[id].into())))
    }

    pub fn check_rules(&self, known: u32) -> Result<(), String> {
        if known >= self.rules {
            return Ok(());
        }
        Err(format!(
            "the cluster follows version {} of the rules, but this hubbub knows only up to \
             {known}; run a newer hubbub",
            self.rules
        ))
    }

    /// With the standing that an operator asks for, unless that would cost a group its majority.
    pub fn change(
        &self,
        id: NodeId,
        standing: Option<Standing>,
        live: &Nodes,
    ) -> Result<Self, String> {
        let mut next = self.clone();
        match standing {
            _ if !self.nodes.contains_key(&id) => return Ok(next),
            None => next.standings.remove(&id),
            Some(standing) => next.standings.insert(id, standing),
        };
        let name = self.name(id);
        if next.eligible().is_empty() {
            return Err(format!("{name} is the last node that holds the data"));
        }
        let next = next.replanned(live);
        for group in GroupId::all().filter(|_| standing.is_some()) {
            for voters in [self.voters(group), next.voters(group)] {
                let dead = &voters - live;
                if dead.len() * 2 >= voters.len() {
                    let dead: Vec<_> = dead.into_iter().map(|id| self.name(id)).collect();
                    return Err(format!(
                        "without {name}, {group} would have no majority; first bring back or \
                         remove {}",
                        dead.join(", ")
                    ));
                }
            }
        }
        Ok(next)
    }

    /// In step with who is `live`, who has been `gone` for too long, and who has `left`.
    pub fn review(&self, forms: bool, live: &Nodes, gone: &Nodes, left: &Nodes) -> Self {
        let mut next = Self { formed: self.formed || forms, ..self.clone() };
        next.standings.retain(|id, standing| *standing != Standing::Absent || !live.contains(id));
        for id in left {
            next.nodes.remove(id);
            next.standings.remove(id);
            next.removed.push(*id);
        }
        next.removed.drain(..next.removed.len().saturating_sub(FORMER_MAX));
        // With too few others, a dead replica that may return is better than none.
        if (&next.eligible() & live).len() >= REPLICAS {
            for &id in gone.iter().filter(|id| next.nodes.contains_key(id)) {
                next.standings.entry(id).or_insert(Standing::Absent);
            }
        }
        next.replanned(live)
    }

    fn replanned(mut self, live: &Nodes) -> Self {
        if self.formed || self.nodes.len() >= self.bootstrap_size {
            let mut eligible = self.nodes.clone();
            eligible.retain(|&id, _| self.is_eligible(id));
            self.plan = placement::plan(&eligible, &self.plan, live);
        }
        let known_to_all = self.nodes.values().map(|member| member.rules).min();
        Self { rules: self.rules.max(known_to_all.unwrap_or(0)), ..self }
    }

    pub fn is_eligible(&self, id: NodeId) -> bool {
        self.nodes.contains_key(&id) && !self.standings.contains_key(&id)
    }

    fn eligible(&self) -> Nodes {
        self.nodes.keys().copied().filter(|&id| self.is_eligible(id)).collect()
    }

    pub fn with_standing(&self, wanted: Standing) -> impl Iterator<Item = NodeId> {
        self.standings.iter().filter(move |(_, standing)| **standing == wanted).map(|(id, _)| *id)
    }

    /// Whether the others keep a majority of every group without this node.
    pub fn can_spare(&self, id: NodeId) -> bool {
        self.plan.iter().all(|group| !group.voters.contains(&id) || group.voters.len() >= REPLICAS)
    }

    pub fn serves_through(&self, id: NodeId) -> bool {
        self.formed && self.nodes.contains_key(&id)
    }

    pub fn voters(&self, group: GroupId) -> Nodes {
        self.plan.get(group.index()).map(|placement| placement.voters.clone()).unwrap_or_default()
    }

    /// Who keeps a copy of the group. Every node keeps one of the control group.
    pub fn holders(&self, group: GroupId) -> Nodes {
        if group == GroupId::CONTROL {
            self.nodes.keys().copied().collect()
        } else {
            self.voters(group)
        }
    }

    pub fn name(&self, id: NodeId) -> String {
        self.nodes.get(&id).map_or_else(|| format!("#{id}"), |member| member.name.clone())
    }

    /// The node that an operator means. Letter case counts only where it has to.
    pub fn find(&self, name: &str) -> Result<NodeId, String> {
        let name = name.trim();
        let alike = self.nodes.iter().filter(|(_, member)| member.name.eq_ignore_ascii_case(name));
        alike.max_by_key(|(_, member)| member.name == name).map(|(id, _)| *id).ok_or_else(|| {
            let names: BTreeSet<_> = self.nodes.values().map(|member| &*member.name).collect();
            format!(
                "there is no node named {name:?}; the nodes are {}",
                Vec::from_iter(names).join(", ")
            )
        })
    }

    pub(super) fn log_changes_from(&self, before: &Self) {
        for id in before.nodes.keys().chain(self.nodes.keys()).collect::<BTreeSet<_>>() {
            let standing = self.standings.get(id);
            match (before.nodes.get(id), self.nodes.get(id)) {
                (None, Some(member)) => tracing::info!(node = member.name, "a node joined"),
                (Some(member), None) => tracing::info!(node = member.name, "a node left"),
                _ if standing != before.standings.get(id) => {
                    tracing::info!(node = self.name(*id), ?standing, "a node's standing changed");
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(name: NodeId, address: NodeId) -> Member {
        Member { name: format!("n{name}"), address: Some(address.to_string()), ..Member::default() }
    }

    fn nodes(ids: impl IntoIterator<Item = NodeId>) -> Nodes {
        ids.into_iter().collect()
    }

    fn cluster(size: NodeId) -> Topology {
        let admit =
            |topology: Topology, id| topology.admit(id, member(id, id), &nodes(1..id)).unwrap();
        (2..=size).fold(Topology::founded(1, member(1, 1), 1), admit)
    }

    fn holds_anything(topology: &Topology, id: NodeId) -> bool {
        GroupId::all().any(|group| topology.voters(group).contains(&id))
    }

    #[test]
    fn replicas_stay_on_the_founder_until_all_founding_nodes_are_in() {
        let live = nodes(1..=3);
        let two = Topology::founded(1, member(1, 1), 3).admit(2, member(2, 2), &live).unwrap();
        assert_eq!(two.voters(GroupId(1)), [1].into());
        assert_eq!(two.admit(3, member(3, 3), &live).unwrap().voters(GroupId(1)), live);
    }

    #[test]
    fn a_name_passes_to_a_newcomer_only_from_a_dead_node() {
        let heirs = |address, live| {
            Ok::<_, String>(
                cluster(2).admit(3, member(2, address), &nodes(live))?.holders(GroupId::CONTROL),
            )
        };
        assert!(heirs(3, 1..=2).unwrap_err().contains("--node-name"));
        assert_eq!(heirs(3, 1..=1), Ok([1, 3].into()));
        assert_eq!(heirs(2, 1..=2), Ok([1, 3].into()), "one address has one node");
    }

    #[test]
    fn no_step_costs_a_majority() {
        let drain =
            |size, id, live| cluster(size).change(id, Some(Standing::Drained), &nodes(live));
        assert!(drain(3, 1, 1..=2).unwrap_err().contains("first bring back or remove n3"));
        assert!(drain(1, 1, 1..=1).unwrap_err().contains("last node"));
        assert!(!holds_anything(&drain(3, 3, 1..=2).unwrap(), 3));
        assert!(!holds_anything(&drain(2, 1, 1..=2).unwrap(), 1));
    }

    #[test]
    fn a_node_long_gone_is_replaced_if_there_is_room_and_used_again_when_it_returns() {
        let none = Nodes::new();
        assert_eq!(cluster(3).review(false, &nodes(1..=2), &nodes([3]), &none), cluster(3));
        assert_eq!(cluster(4).review(false, &nodes(1..=3), &none, &none), cluster(4));
        let replaced = cluster(4).review(false, &nodes(1..=3), &nodes([4]), &none);
        assert!(GroupId::all().all(|group| replaced.voters(group) == nodes(1..=3)));
        assert!(holds_anything(&replaced.review(false, &nodes(1..=4), &none, &none), 4));
    }

    #[test]
    fn rules_rise_once_every_node_knows_them_and_never_fall() {
        let live = nodes(1..=2);
        let upgrade = |topology: Topology, id| {
            topology.admit(id, Member { rules: 1, ..member(id, id) }, &live).unwrap()
        };
        let half = upgrade(cluster(2), 1);
        assert_eq!(half.rules, 0);
        let whole = upgrade(half, 2);
        assert_eq!(whole.rules, 1);
        assert!(whole.admit(3, member(3, 3), &live).unwrap_err().contains("newer hubbub"));
    }

    #[test]
    fn names_are_found_as_typed() {
        assert_eq!(cluster(2).find(" N2\n"), Ok(2));
        assert!(cluster(2).find("n3").unwrap_err().contains("n1, n2"));
    }
}
