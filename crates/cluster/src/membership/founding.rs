//! Which of several empty nodes founds the cluster. Pure.
//!
//! Nodes may see different sets of each other, so "the lowest id that I see" could pick two. But
//! a node that has followed all seeds, and their seeds, has reached the part of the seed graph
//! from which no seed leads out. All nodes reach the same such part, so the founder comes from it.

use std::collections::{BTreeMap, BTreeSet};

use crate::NodeId;

/// An empty node that answered in this round.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub bootstrap_size: Option<usize>,
    /// Empty until all of its seeds have answered it.
    pub seeds: BTreeSet<NodeId>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Wait {
    #[error(
        "waiting for a seed that belongs to a cluster; to found one, \
         give the first nodes --bootstrap-size"
    )]
    NoFounder,
    #[error("waiting for {missing} of {size} nodes to found the cluster")]
    TooFew { missing: usize, size: usize },
    #[error("waiting for every node's seeds to answer before founding the cluster")]
    SilentSeed,
    #[error("waiting for another node to found the cluster")]
    OtherFounder,
}

/// The size of the cluster that `own` is to found now. `view` includes `own`.
pub fn decide(own: NodeId, view: &BTreeMap<NodeId, Candidate>) -> Result<usize, Wait> {
    let size = view.values().filter_map(|node| node.bootstrap_size).max().ok_or(Wait::NoFounder)?;
    if view.len() < size {
        return Err(Wait::TooFew { missing: size - view.len(), size });
    }
    if view
        .values()
        .any(|node| node.seeds.is_empty() || node.seeds.iter().any(|seed| !view.contains_key(seed)))
    {
        return Err(Wait::SilentSeed);
    }
    let reach: BTreeMap<_, _> = view.keys().map(|&id| (id, reachable(view, id))).collect();
    let is_in_sink = |id: &NodeId| reach[id].iter().all(|other| reach[other].contains(id));
    let founder = view.iter().find(|(id, node)| node.bootstrap_size.is_some() && is_in_sink(id));
    if *founder.ok_or(Wait::NoFounder)?.0 == own { Ok(size) } else { Err(Wait::OtherFounder) }
}

fn reachable(view: &BTreeMap<NodeId, Candidate>, from: NodeId) -> BTreeSet<NodeId> {
    let (mut reached, mut next) = (BTreeSet::new(), vec![from]);
    while let Some(id) = next.pop() {
        if reached.insert(id) {
            next.extend(&view[&id].seeds);
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::membership::seeded;

    /// Each node's seeds, and which nodes it happens to hear from.
    fn networks() -> impl Strategy<Value = Vec<(Vec<NodeId>, Vec<bool>)>> {
        (1..7usize)
            .prop_flat_map(|n| vec((vec(0..n as u64, 1..4), vec(prop::bool::weighted(0.85), n)), n))
    }

    fn graph(network: &[(Vec<NodeId>, Vec<bool>)], size: usize) -> BTreeMap<NodeId, Candidate> {
        let candidate = |seeds: &[NodeId]| Candidate {
            bootstrap_size: Some(size),
            seeds: seeds.iter().copied().collect(),
        };
        (0..).zip(network.iter().map(|(seeds, _)| candidate(seeds))).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

        #[test]
        fn partial_views_never_make_two_founders(network in networks(), size in 1..7usize) {
            let all = graph(&network, size);
            let leads_to_a_common_node =
                all.keys().any(|hub| all.keys().all(|&id| reachable(&all, id).contains(hub)));
            let founds = |&(own, (_, hears)): &(NodeId, &(_, Vec<bool>))| {
                let mut view = all.clone();
                view.retain(|&id, _| id == own || hears[id as usize]);
                decide(own, &view).is_ok()
            };
            if leads_to_a_common_node || size >= all.len() {
                prop_assert!((0..).zip(&network).filter(founds).count() <= 1);
            }
        }

        #[test]
        fn one_node_founds_once_all_have_answered(network in networks(), size in 1..7usize) {
            let all = graph(&network, size);
            let founders = all.keys().filter(|&&own| decide(own, &all).is_ok()).count();
            prop_assert_eq!(founders, usize::from(all.len() >= size));
        }
    }

    #[test]
    fn nodes_without_a_bootstrap_size_only_join() {
        let view = BTreeMap::from([(1, Candidate { bootstrap_size: None, seeds: [1].into() })]);
        assert_eq!(decide(1, &view), Err(Wait::NoFounder));
    }
}
