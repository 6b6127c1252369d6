//! Where each group's replicas and leader belong. Pure.
//!
//! The plan starts from the previous one and makes only moves that improve it, so little moves.
//! Spreading a group across zones comes first, then an even load.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};

use super::Member;
use crate::{GroupId, NodeId};

pub const REPLICAS: usize = 3;
/// The control group has this many voters once there are as many nodes.
const CONTROL_VOTERS_MAX: usize = 5;

type Nodes = BTreeMap<NodeId, Member>;
type Voters = BTreeSet<NodeId>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub voters: Voters,
    /// Leads whenever it is able to.
    pub leader: NodeId,
}

/// A placement for each group, by id. A node that is not `live` keeps its replicas but gains none.
pub fn plan(nodes: &Nodes, previous: &[Placement], live: &Voters) -> Vec<Placement> {
    let kept = |group: GroupId| -> Voters {
        let voters =
            previous.get(group.index()).into_iter().flat_map(|placement| &placement.voters);
        voters.copied().filter(|id| nodes.contains_key(id)).collect()
    };
    let mut voters: Vec<Voters> = GroupId::all().map(kept).collect();
    let (control, shards) = voters.split_at_mut(1);
    spread(
        nodes,
        live,
        control,
        if nodes.len() >= CONTROL_VOTERS_MAX { CONTROL_VOTERS_MAX } else { REPLICAS },
    );
    spread(nodes, live, shards, REPLICAS);

    let with_leader = |(index, voters): (usize, Voters)| {
        let kept =
            previous.get(index).map(|placement| placement.leader).filter(|id| voters.contains(id));
        Placement { leader: kept.or(voters.first().copied()).unwrap_or_default(), voters }
    };
    let mut plan: Vec<Placement> = voters.into_iter().enumerate().map(with_leader).collect();
    even_out_leaders(nodes, &mut plan[1..]);
    plan
}

/// A node with no zone counts as a zone of its own.
fn zone_count(nodes: &Nodes, voters: impl IntoIterator<Item = NodeId>) -> usize {
    voters.into_iter().map(|id| nodes[&id].zone.as_ref().ok_or(id)).collect::<BTreeSet<_>>().len()
}

fn spread(nodes: &Nodes, live: &Voters, groups: &mut [Voters], size: usize) {
    let load =
        |groups: &[Voters], id: NodeId| groups.iter().filter(|voters| voters.contains(&id)).count();
    let outside = |voters: &Voters| {
        nodes
            .keys()
            .copied()
            .filter(|id| live.contains(id) && !voters.contains(id))
            .collect::<Vec<_>>()
    };
    let zones = |voters: &Voters, without: Option<NodeId>, with: Option<NodeId>| {
        zone_count(nodes, voters.iter().copied().filter(|id| Some(*id) != without).chain(with))
    };
    for index in 0..groups.len() {
        while groups[index].len() > size {
            let spare = groups[index].iter().copied().min_by_key(|id| live.contains(id));
            groups[index].retain(|id| Some(*id) != spare);
        }
        while groups[index].len() < size {
            let fit =
                |id: &NodeId| (Reverse(zones(&groups[index], None, Some(*id))), load(groups, *id));
            let Some(best) = outside(&groups[index]).into_iter().min_by_key(fit) else { break };
            groups[index].insert(best);
        }
    }
    loop {
        let mut improvements = Vec::new();
        for (index, voters) in groups.iter().enumerate() {
            for (from, to) in outside(voters)
                .into_iter()
                .flat_map(|to| voters.iter().map(move |&from| (from, to)))
            {
                let more_zones = zones(voters, Some(from), Some(to)) as isize
                    - zones(voters, None, None) as isize;
                let gain = (more_zones, load(groups, from) as isize - load(groups, to) as isize);
                if gain > (0, 1) {
                    improvements.push((gain, index, from, to));
                }
            }
        }
        let Some((_, index, from, to)) = improvements.into_iter().max() else { return };
        groups[index].remove(&from);
        groups[index].insert(to);
    }
}

fn even_out_leaders(nodes: &Nodes, shards: &mut [Placement]) {
    loop {
        let mut busiest_first: Vec<NodeId> = nodes.keys().copied().collect();
        busiest_first.sort_by_key(|&id| Reverse(leaderships(shards, id)));
        let improved = busiest_first.into_iter().any(|id| {
            let below = leaderships(shards, id).saturating_sub(1);
            pass_on_leadership(shards, id, below, &mut BTreeSet::from([id]))
        });
        if !improved {
            return;
        }
    }
}

/// Moves one leadership off `from` so that a node with fewer than `below` gains one. If no such
/// node shares a shard with `from`, those in between each take one and pass one on.
fn pass_on_leadership(
    shards: &mut [Placement],
    from: NodeId,
    below: usize,
    seen: &mut BTreeSet<NodeId>,
) -> bool {
    let led = shards.iter().enumerate().filter(|(_, shard)| shard.leader == from);
    let mut moves: Vec<_> =
        led.flat_map(|(index, shard)| shard.voters.iter().map(move |&to| (index, to))).collect();
    moves.sort_by_key(|&(_, to)| leaderships(shards, to));
    for (index, to) in moves {
        if seen.insert(to)
            && (leaderships(shards, to) < below || pass_on_leadership(shards, to, below, seen))
        {
            shards[index].leader = to;
            return true;
        }
    }
    false
}

fn leaderships(shards: &[Placement], id: NodeId) -> usize {
    shards.iter().filter(|shard| shard.leader == id).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{SHARDS, membership::seeded};

    fn member(zone: Option<u8>) -> Member {
        Member { zone: zone.map(|zone| zone.to_string()), ..Member::default() }
    }

    fn plan(nodes: &Nodes, previous: &[Placement]) -> Vec<Placement> {
        super::plan(nodes, previous, &nodes.keys().copied().collect())
    }

    fn replicas(plan: &[Placement], id: NodeId) -> usize {
        plan[1..].iter().filter(|shard| shard.voters.contains(&id)).count()
    }

    /// Adds each node, or removes it if it is there, and checks the plan after every step.
    fn churn(
        steps: Vec<(NodeId, Option<u8>)>,
        check: impl Fn(&Nodes, &[Placement], &[Placement], NodeId),
    ) {
        let mut nodes = Nodes::from([(0, member(None))]);
        let mut before = plan(&nodes, &[]);
        for (id, zone) in steps {
            if nodes.remove(&id).is_none() {
                nodes.insert(id, member(zone));
            }
            let after = plan(&nodes, &before);
            check(&nodes, &before, &after, id);
            before = after;
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn groups_are_full_and_span_zones(
            steps in prop::collection::vec((1..9u64, prop::option::of(0..3u8)), 1..14)
        ) {
            churn(steps, |nodes, _, after, _| {
                let zones = zone_count(nodes, nodes.keys().copied());
                for (index, group) in after.iter().enumerate() {
                    let size = if index == 0 && nodes.len() >= 5 { 5 } else { nodes.len().min(3) };
                    assert_eq!(group.voters.len(), size);
                    assert_eq!(zone_count(nodes, group.voters.iter().copied()), zones.min(size));
                    assert!(group.voters.contains(&group.leader));
                }
                assert_eq!(plan(nodes, after), after, "a settled plan stays as it is");
            });
        }

        #[test]
        fn load_is_even_and_little_moves(
            steps in prop::collection::vec((1..10u64, Just(None)), 1..14)
        ) {
            churn(steps, |nodes, before, after, changed| {
                let loads: BTreeSet<usize> = nodes.keys().map(|&id| replicas(after, id)).collect();
                assert!(loads.last().unwrap() - loads.first().unwrap() <= 1);
                let fair_share = usize::from(SHARDS).div_ceil(nodes.len());
                assert!(nodes.keys().all(|&id| leaderships(&after[1..], id) <= fair_share));

                let moved = |(old, new): (&Placement, &Placement)| {
                    new.voters.difference(&old.voters).count()
                };
                let copies: usize = before.iter().zip(after).skip(1).map(moved).sum();
                if nodes.contains_key(&changed) {
                    assert_eq!(
                        copies, replicas(after, changed), "only the newcomer receives copies"
                    );
                } else {
                    assert!(copies <= replicas(before, changed) + 2);
                }
            });
        }
    }
}
